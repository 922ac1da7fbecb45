"""One program of the array IR, compiled for a device."""

from __future__ import annotations

import math
from typing import Any, NoReturn

from raddle._compiler import ir
from raddle._compiler.arrays import explanation, gpu_launch, pipeline
from raddle._compiler.arrays.ir.nodes import Program
from raddle._compiler.arrays.lowering.writer import TYPICAL_LENGTH
from raddle._compiler.interrupts import interruptibly
from raddle._compiler.ir.vectors import MemoryKind
from raddle._compiler.locks import IN_LLVM
from raddle._raddle import SegmentLauncher

# The thread pool measures work in bytes moved. It moves about this many in one cycle.
_BYTES_PER_CYCLE = 8
# Compiling a source of more characters than this may take long enough to need Ctrl-C.
_LONG_SOURCE = 200_000


class Executable:
    def __init__(self, program: Program, device: str, level: str, position: ir.Position) -> None:
        self._name, self._device, self._level = program.name, device, level
        lowered, self.source = pipeline.generate(program, device, level, position)
        self.explanation = list(explanation.explain(lowered))
        self._checks, self._cost = lowered.loops.kernel.checks, lowered.cost
        self._buffer_count = sum(x.kind is MemoryKind.SCRATCH for x in lowered.loops.memories)

    def load(self, has_rows: bool) -> None:
        """``has_rows`` says whether the lengths of the mapped sequences predict a group's work."""
        if len(self.source) > _LONG_SOURCE:
            compiled = interruptibly(self._compile)
        else:
            compiled = self._compile()
        if isinstance(compiled, SegmentLauncher):
            self._launcher = compiled
            return
        from raddle._compiler.cpu import jit

        cost = math.ceil(min(self._cost, 1e9) * _BYTES_PER_CYCLE)
        costs = (cost // 4, 1 + cost // TYPICAL_LENGTH) if has_rows else (cost, 0)
        self._launcher = SegmentLauncher.for_cpu(
            jit.load(compiled, self), self._buffer_count, *costs
        )

    def _compile(self) -> bytes | SegmentLauncher:
        if self._device != "cpu":
            return SegmentLauncher.for_gpu(self._device, self.source)
        # This import loads llvmlite, which GPUs do not need.
        from raddle._compiler.cpu import jit

        with IN_LLVM:
            return jit.object_code(self.source, self._level)

    def run(self, count: int, arguments: list[Any]) -> None:
        launcher, device = self._launcher, self._device
        if device == "cpu":
            fault = launcher.launch(count, arguments)
        else:
            fault = gpu_launch.launch(launcher, device, count, arguments, self._buffer_count)
        if fault:
            self._report(*fault)

    def _report(self, check: int, segment: int, *shown: int) -> NoReturn:
        position, error, message, dtype = self._checks[check]
        first = shown[0] % 2**64 if dtype is ir.DType.UINT64 else shown[0]
        text = f"{self._name}: in segment {segment}, {message.format(first, shown[1])}"
        raise error(position.describe(text))
