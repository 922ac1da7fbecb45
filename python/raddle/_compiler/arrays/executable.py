"""Compiles one program of the array IR for a device, and runs it on the CPU."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

from raddle._compiler import ir
from raddle._compiler.arrays import explanation, pipeline
from raddle._compiler.arrays.gpu.executable import GpuExecutable
from raddle._compiler.arrays.ir.nodes import Program
from raddle._compiler.arrays.launching import Executable, report, wait_for_compiler
from raddle._compiler.arrays.lowering.writer import TYPICAL_LENGTH
from raddle._compiler.ir.vectors import MemoryKind
from raddle._raddle import SegmentLauncher

# The thread pool measures work in bytes moved. It moves about this many in one cycle.
_BYTES_PER_CYCLE = 8


def compile_program(program: Program, device: str, level: str, position: ir.Position) -> Executable:
    if device == "cpu":
        return _CpuExecutable(program, level, position)
    return GpuExecutable(program, device, position)


class _CpuExecutable:
    def __init__(self, program: Program, level: str, position: ir.Position) -> None:
        self._name, self._level = program.name, level
        self._lowered, self.source = pipeline.generate_for_cpu(program, level, position)
        loops = self._lowered.loops
        self._checks = loops.kernel.checks
        self._buffer_count = sum(x.kind is MemoryKind.SCRATCH for x in loops.memories)

    def explain(self) -> Iterator[str]:
        return explanation.explain(self._lowered)

    def load(self, has_rows: bool, is_heavy: bool = False) -> None:
        # This import loads llvmlite, which GPUs do not need.
        from raddle._compiler.cpu import jit

        cost = math.ceil((1e9 if is_heavy else min(self._lowered.cost, 1e9)) * _BYTES_PER_CYCLE)
        del self._lowered
        code = wait_for_compiler(self.source, lambda: jit.object_code(self.source, self._level))
        costs = (cost // 4, 1 + cost // TYPICAL_LENGTH) if has_rows else (cost, 0)
        self._launcher = SegmentLauncher.for_cpu(jit.load(code, self), self._buffer_count, *costs)

    def run(self, count: int, arguments: list[Any]) -> None:
        if fault := self._launcher.launch(count, arguments):
            report(self._name, self._checks, fault)
