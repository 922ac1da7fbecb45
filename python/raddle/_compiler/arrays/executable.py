"""One program of the array IR, compiled for a device."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn, TypeVar

from raddle._compiler import ir
from raddle._compiler.arrays import explanation, gpu_launch, pipeline
from raddle._compiler.arrays.ir.nodes import Program
from raddle._compiler.arrays.lowering.writer import TYPICAL_LENGTH
from raddle._compiler.interrupts import interruptibly
from raddle._compiler.ir.vectors import MemoryKind
from raddle._raddle import Array, SegmentLauncher

T = TypeVar("T")

# The thread pool measures work in bytes moved. It moves about this many in one cycle.
_BYTES_PER_CYCLE = 8
# Compiling a source of more characters than this may take long enough to need Ctrl-C.
_LONG_SOURCE = 200_000


class Executable:
    def __init__(self, program: Program, device: str, level: str, position: ir.Position) -> None:
        self._name, self._device, self._level = program.name, device, level
        self._lowered, self.source = pipeline.generate(program, device, level, position)
        loops = self._lowered.loops
        self._checks = loops.kernel.checks
        self._buffer_count = sum(x.kind is MemoryKind.SCRATCH for x in loops.memories)

    def explain(self) -> Iterator[str]:
        """Describes the loops. This works only before ``load``, which frees them."""
        return explanation.explain(self._lowered)

    def load(self, has_rows: bool, is_heavy: bool = False) -> None:
        """``has_rows`` says whether the lengths of the mapped sequences predict a group's work.

        If the program ``is_heavy``, each item of a launch is worth a task of its own.
        """
        cost = math.ceil((1e9 if is_heavy else min(self._lowered.cost, 1e9)) * _BYTES_PER_CYCLE)
        del self._lowered
        if self._device != "cpu":
            self._launcher = self._wait_for(
                lambda: SegmentLauncher.for_gpu(self._device, self.source)
            )
            return
        # This import loads llvmlite, which GPUs do not need.
        from raddle._compiler.cpu import jit

        entry = jit.load(self._wait_for(lambda: jit.object_code(self.source, self._level)), self)
        costs = (cost // 4, 1 + cost // TYPICAL_LENGTH) if has_rows else (cost, 0)
        self._launcher = SegmentLauncher.for_cpu(entry, self._buffer_count, *costs)

    def _wait_for(self, work: Callable[[], T]) -> T:
        return interruptibly(work) if len(self.source) > _LONG_SOURCE else work()

    def run(self, count: int, arguments: list[Any], summed: Sequence[Array] = ()) -> None:
        """``summed`` has the arguments that the program adds into."""
        launcher, device = self._launcher, self._device
        if device == "cpu":
            fault = launcher.launch(count, arguments)
        else:
            fault = gpu_launch.launch(
                launcher, device, count, arguments, self._buffer_count, summed
            )
        if fault:
            self._report(*fault)

    def _report(self, check: int, segment: int, *shown: int) -> NoReturn:
        position, error, message, dtype = self._checks[check]
        first = shown[0] % 2**64 if dtype is ir.DType.UINT64 else shown[0]
        text = f"{self._name}: in segment {segment}, {message.format(first, shown[1])}"
        raise error(position.describe(text))
