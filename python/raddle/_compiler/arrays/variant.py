"""A ``per_segment`` function's code for one signature, and the launches that make its results."""

from __future__ import annotations

import math
from collections.abc import Sequence
from types import FunctionType
from typing import Any, NoReturn

import numpy as np

from raddle._compiler import ir
from raddle._compiler.arrays import explanation, gpu_launch, pipeline
from raddle._compiler.arrays.frontend.tracing import trace_function
from raddle._compiler.arrays.frontend.values import to_numpy
from raddle._compiler.arrays.lowering.writer import TYPICAL_LENGTH
from raddle._compiler.arrays.signature import Argument, Kind, Source
from raddle._compiler.interrupts import interruptibly
from raddle._compiler.ir.vectors import MemoryKind
from raddle._compiler.locks import IN_LLVM
from raddle._raddle import Array, Batch, SegmentLauncher, Segments, _allocate, _operand, asarray
from raddle._ragged import Ragged

# The thread pool measures work in bytes moved. It moves about this many in one cycle.
_BYTES_PER_CYCLE = 8
# Compiling a source of more characters than this may take long enough to need Ctrl-C.
_LONG_SOURCE = 200_000


class _Launch:
    """One program: the one that counts the lengths of results, or the one that computes them."""

    def __init__(
        self, function: FunctionType, device: str, level: str, *trace_arguments: Any, counts: bool
    ) -> None:
        code = function.__code__
        self._name, self._device, self._level = code.co_name, device, level
        self.traced = trace_function(function, *trace_arguments, counts)
        pipeline.optimize(self.traced.program)
        position = ir.Position(code.co_filename, code.co_firstlineno, code.co_name)
        self.lowered, self.source = pipeline.generate(self.traced.program, device, level, position)
        self._checks = self.lowered.loops.kernel.checks
        self._slot_count = sum(x.kind is MemoryKind.SCRATCH for x in self.lowered.loops.memories)
        self._captured = [(x, x.shape, x.dtype) for x in self.traced.captured]

    def load(self, has_rows: bool) -> None:
        run = interruptibly if len(self.source) > _LONG_SOURCE else lambda work: work()
        if self._device != "cpu":
            self._launcher = run(lambda: SegmentLauncher.for_gpu(self._device, self.source))
        else:
            # This import loads llvmlite, which GPUs do not need.
            from raddle._compiler.cpu import jit

            def compile_to_object() -> bytes:
                with IN_LLVM:
                    return jit.object_code(self.source, self._level)

            cost = math.ceil(min(self.lowered.cost, 1e9) * _BYTES_PER_CYCLE)
            costs = (cost // 4, 1 + cost // TYPICAL_LENGTH) if has_rows else (cost, 0)
            entry = jit.load(run(compile_to_object), self)
            self._launcher = SegmentLauncher.for_cpu(entry, self._slot_count, *costs)
        del self.lowered

    def has_same_captures(self) -> bool:
        """An array's shape and dtype can be changed in place."""
        return all(x.shape == shape and x.dtype == dtype for x, shape, dtype in self._captured)

    def run(self, count: int, values: Sequence[Any], made: dict[tuple[Source, int], Any]) -> None:
        arguments = []
        for key in self.traced.sources:
            source, nth = key
            if source is Source.ARGUMENT:
                x = values[nth]
                arguments.append(x.values if type(x) is Batch else x)
            elif source is Source.OFFSETS:
                arguments.append(values[nth])
            elif source is Source.SHARED_OFFSETS:
                arguments.append(values[nth].segments)
            elif source is Source.CAPTURED:
                array = _operand(self.traced.captured[nth], self._device)
                arguments.append(asarray(array, device=self._device, order="C"))
            else:
                arguments.append(made[key])
        if self._device == "cpu":
            fault = self._launcher.launch(count, arguments)
        else:
            fault = gpu_launch.launch(
                self._launcher, self._device, count, arguments, self._slot_count
            )
        if fault:
            self._report(*fault)

    def _report(self, check: int, segment: int, *shown: int) -> NoReturn:
        position, error, message, dtype = self._checks[check]
        first = shown[0] % 2**64 if dtype is ir.DType.UINT64 else shown[0]
        text = f"{self._name}: in segment {segment}, {message.format(first, shown[1])}"
        raise error(position.describe(text))


class Variant:
    def __init__(
        self,
        function: FunctionType,
        device: str,
        level: str,
        arguments: Sequence[Argument],
        sizes: Sequence[Any],
    ) -> None:
        self._device, self._has_rows = device, any(x.kind is Kind.SEQUENCES for x in arguments)
        self._main = _Launch(function, device, level, arguments, sizes, counts=False)
        traced, self._counting = self._main.traced, None
        if traced.counted_lengths:
            self._counting = _Launch(function, device, level, arguments, sizes, counts=True)
        self._specialized = [(nth, repr(x)) for nth, x in traced.specialized.items()]
        self._bindings = traced.captures.bindings()
        self._outputs = [(to_numpy(dtype), shape, own) for dtype, shape, own in traced.outputs]
        self._launches = [own for own in (self._counting, self._main) if own]

    @property
    def source(self) -> str:
        return "\n".join(launch.source for launch in self._launches)

    def explain(self) -> str:
        lines = []
        for launch in self._launches:
            goal = (
                "To count the lengths of the results"
                if launch is self._counting
                else "For the results"
            )
            lines += [f"{goal}, each group runs:", *explanation.explain(launch.lowered)]
        return "\n".join(lines)

    def load(self) -> Variant:
        for launch in self._launches:
            launch.load(self._has_rows)
        return self

    def suits(self, sizes: Sequence[Any]) -> bool:
        """Whether everything that was compiled in still has the same value."""
        for nth, text in self._specialized:
            if repr(sizes[nth]) != text:
                return False
        return self._bindings.are_current() and self._main.has_same_captures()

    def __call__(self, count: int, values: Sequence[Any]) -> Any:
        made: dict[tuple[Source, int], Any] = {}
        if self._counting:
            numbers = range(self._main.traced.counted_lengths)
            made = {(Source.LENGTHS, nth): self._empty((count,), np.int64) for nth in numbers}
            self._counting.run(count, values, made)
            for nth in numbers:
                made[Source.RESULT_OFFSETS, nth] = Segments.from_lengths(made[Source.LENGTHS, nth])
        results: list[Any] = []
        for nth, (dtype, row_shape, origin) in enumerate(self._outputs):
            segments, rows = None, count
            if origin in made:
                segments, rows = made[origin], int(made[Source.LENGTHS, origin[1]].sum())
            elif origin:
                segments, rows = values[origin[1]].segments, len(values[origin[1]].values)
            array = made[Source.RESULT, nth] = self._empty((rows, *row_shape), dtype)
            results.append(array if segments is None else Ragged(array, segments))
        self._main.run(count, values, made)
        return self._main.traced.assemble(results)

    def _empty(self, shape: tuple[int, ...], dtype: Any) -> Array:
        return _allocate("empty", shape, dtype, None, self._device, None)
