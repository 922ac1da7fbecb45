"""A ``per_segment`` function's code for one signature, and the launches that make its results."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from types import FunctionType
from typing import Any

import numpy as np

from raddle._api.creation import empty
from raddle._compiler import ir
from raddle._compiler.arrays import pipeline
from raddle._compiler.arrays.executable import compile_program
from raddle._compiler.arrays.frontend.tracing import Traced, trace_function
from raddle._compiler.arrays.frontend.values import to_numpy
from raddle._compiler.arrays.ir.nodes import Dim
from raddle._compiler.arrays.signature import Argument, Source
from raddle._raddle import Array, Batch, Segments, _operand, asarray
from raddle._ragged import Ragged


def _is_immutable(x: object) -> bool:
    while isinstance(x, np.ndarray):
        x = x.base
    return type(x) is bytes


class _Pass:
    """One pass over the groups, which either counts the lengths of results or computes them."""

    def __init__(self, traced: Traced, device: str, level: str, position: ir.Position) -> None:
        self.traced, self._device, program = traced, device, traced.program
        # The position among the launch's arguments of the array that has each variable length.
        positions = {f"{source.value}{nth}": at for at, (source, nth) in enumerate(traced.sources)}
        self._owners = {x.shape[0]: positions[x.name] for x in program.parameters if x.shape}
        self._prologues = [
            (compile_program(own.program, device, level, position), own.result, own.group_count)
            for own in pipeline.optimize(program)
        ]
        self._main = compile_program(program, device, level, position)
        self._captured = [(x, x.shape, x.dtype) for x in traced.captured]
        # The device's copy of each captured array that cannot change, such as a built-in table.
        self._immutable: dict[int, Array] = {}

    @property
    def sources(self) -> list[str]:
        return [*(executable.source for executable, _, _ in self._prologues), self._main.source]

    def explain(self, goal: str) -> Iterator[str]:
        for executable, result, _ in self._prologues:
            yield f"Once for all groups, a {result.dtype} array is stored by:"
            yield from executable.explain()
        yield f"{goal}, each group runs:"
        yield from self._main.explain()

    def load(self, has_rows: bool) -> None:
        for executable, _, _ in self._prologues:
            executable.load(has_rows=False)
        self._main.load(has_rows)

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
                arguments.append(self._captured_operand(nth))
            else:
                arguments.append(made[key])
        if self._prologues and count:
            self._run_prologues(arguments)
        self._main.run(count, arguments)

    def _captured_operand(self, nth: int) -> Array:
        if (array := self._immutable.get(nth)) is None:
            given = self.traced.captured[nth]
            array = asarray(_operand(given, self._device), device=self._device, order="C")
            if _is_immutable(given):
                self._immutable[nth] = array
        return array

    def _run_prologues(self, arguments: list[Any]) -> None:
        """Appends their results to the arguments."""

        def known(length: Dim) -> int:
            return length if isinstance(length, int) else len(arguments[self._owners[length]])

        for _, result, _ in self._prologues:
            shape = tuple(map(known, result.shape))
            arguments.append(empty(shape, result.dtype.value, device=self._device))
        # A prologue has groups of its own, so the call's segments must not balance its work.
        unmapped = [x.segments if type(x) is Batch else x for x in arguments]
        for executable, _, count in self._prologues:
            executable.run(known(count), unmapped)


class Variant:
    def __init__(
        self,
        function: FunctionType,
        device: str,
        level: str,
        arguments: Sequence[Argument],
        sizes: Sequence[Any],
    ) -> None:
        self._device = device
        position = ir.Position.of(function.__code__)
        traced = trace_function(function, arguments, sizes, counts=False)
        self._has_rows = any(source is Source.OFFSETS for source, _ in traced.sources)
        self._main, self._counting = _Pass(traced, device, level, position), None
        if traced.counted_lengths:
            counting = trace_function(function, arguments, sizes, counts=True)
            self._counting = _Pass(counting, device, level, position)
        self._specialized = [(nth, repr(x)) for nth, x in traced.specialized.items()]
        self._bindings = traced.captures.bindings()
        self._outputs = [(to_numpy(dtype), shape, own) for dtype, shape, own in traced.outputs]
        self._passes = [own for own in (self._counting, self._main) if own]

    @property
    def source(self) -> str:
        return "\n".join(source for own in self._passes for source in own.sources)

    def explain(self) -> str:
        lines = (
            self._counting.explain("To count the lengths of the results") if self._counting else ()
        )
        return "\n".join([*lines, *self._main.explain("For the results")])

    def load(self) -> Variant:
        for own in self._passes:
            own.load(self._has_rows)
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
            made = {
                (Source.LENGTHS, nth): empty(count, np.int64, device=self._device)
                for nth in numbers
            }
            self._counting.run(count, values, made)
            for nth in numbers:
                made[Source.RESULT_OFFSETS, nth] = Segments.from_lengths(made[Source.LENGTHS, nth])
        results: list[Any] = []
        for nth, (dtype, row_shape, origin) in enumerate(self._outputs):
            segments, rows = None, count
            if origin in made:
                segments, rows = made[origin], made[origin]._row_count
            elif origin:
                segments, rows = values[origin[1]].segments, len(values[origin[1]].values)
            array = made[Source.RESULT, nth] = empty((rows, *row_shape), dtype, device=self._device)
            results.append(array if segments is None else Ragged(array, segments))
        self._main.run(count, values, made)
        return self._main.traced.assemble(results)
