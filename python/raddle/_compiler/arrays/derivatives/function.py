"""A ``per_segment`` function's computations for one signature, and the operands that they take."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from types import FunctionType
from typing import Any

import numpy as np

from raddle._api.creation import empty
from raddle._compiler import ir
from raddle._compiler.arrays.derivatives import execution
from raddle._compiler.arrays.derivatives.preparation import prepare
from raddle._compiler.arrays.frontend.tracing import Builder, Traced, trace_function
from raddle._compiler.arrays.frontend.values import held_as, to_dtype
from raddle._compiler.arrays.signature import Argument, Sizes, Source
from raddle._raddle import Array, Segments, _operand, asarray

SourceKey = tuple[Source, int]


def widened(x: Array, copy: bool | None = None) -> Array:
    """Converts an array to an operand: contiguous, with 16-bit floats as float32."""
    return asarray(x, held_as(to_dtype(x.dtype)).value, order="C", copy=copy)


def _input_sources(traced: Traced) -> list[SourceKey]:
    return [key for key in traced.sources if key[0] not in (Source.RESULT, Source.LENGTHS)]


class DifferentiableVariant:
    """It does not depend on the device. Each computation compiles when it first runs on one."""

    def __init__(
        self,
        function: FunctionType | Builder,
        arguments: Sequence[Argument],
        sizes: Sizes,
        partitioned: Collection[int] = (),
    ) -> None:
        """``partitioned`` lists the keyword arguments of which no row is gathered twice."""
        self.traced = traced = trace_function(function, arguments, sizes, False, True)
        code = (function.build if isinstance(function, Builder) else function).__code__
        position = ir.Position.of(code)
        self.forward = prepare(traced, arguments, position, partitioned)
        # Where each input of `forward` comes from. `LENGTHS` means an array of shape (rows, 0).
        self.sources = _input_sources(traced)
        self.sources += [(Source.LENGTHS, nth) for nth in range(traced.counted_lengths)]
        self._counting = None
        if traced.counted_lengths:
            counting = trace_function(function, arguments, sizes, True, True)
            self._counting = counting, prepare(counting, arguments, position, partitioned)
        self._specialized = [(nth, repr(x)) for nth, x in traced.specialized.items()]
        self._bindings = traced.captures.bindings()
        self._captured = [(x, x.shape, x.dtype) for x in traced.captured]

    def suits(self, sizes: Sizes) -> bool:
        """Whether everything that was compiled in still has the same value."""
        return (
            all(repr(sizes[nth]) == text for nth, text in self._specialized) and self.is_current()
        )

    def is_current(self) -> bool:
        return self._bindings.are_current() and all(
            x.shape == shape and x.dtype == dtype for x, shape, dtype in self._captured
        )

    def own_operands(self, given: Callable[[SourceKey], Any], device: str) -> dict[SourceKey, Any]:
        """Makes the operands that are not arguments: copies of globals, and results' segments."""

        def operand(traced: Traced, key: SourceKey) -> Any:
            if key[0] is not Source.CAPTURED:
                return given(key)
            return widened(_operand(traced.captured[key[1]], device).to_device(device), copy=True)

        made = {key: operand(self.traced, key) for key in self.sources if key[0] is Source.CAPTURED}
        if self._counting:
            traced, counting = self._counting
            operands = [operand(traced, key) for key in _input_sources(traced)]
            for nth, lengths in enumerate(execution.run(counting, operands, device)):
                made[Source.RESULT_OFFSETS, nth] = Segments.from_lengths(lengths)
                made[Source.LENGTHS, nth] = empty((int(lengths.sum()), 0), np.bool, device=device)
        return made
