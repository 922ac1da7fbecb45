"""Lowers the arguments of ``range`` to the bounds of a counted loop."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

from raddle._compiler import ir
from raddle._compiler.frontend.builder import Builder
from raddle._compiler.frontend.compound import Compound
from raddle._compiler.frontend.scalars.accesses import as_index
from raddle._compiler.frontend.scalars.arithmetic import compare
from raddle._compiler.frontend.scalars.conversions import checked_integer, unchecked_cast
from raddle._compiler.frontend.values import INDEX, Number, literal
from raddle._compiler.ir import DType, ops
from raddle._compiler.reading.errors import LoweringError


@dataclass(frozen=True)
class Range(Compound):
    # The arguments of `range`, as they were given.
    arguments: tuple[Number, ...]

    description = "a range"

    @property
    def parts(self) -> tuple[Any, ...]:
        return self.arguments

    def with_parts(self, parts: tuple[Any, ...]) -> Self:
        return type(self)(parts)


def counted_loop(builder: Builder, arguments: list[Number], is_counter_read: bool) -> ir.For:
    """Returns a loop over ``range(*arguments)`` with an empty body, and does not append it."""
    zero, one = literal(0), literal(1)
    start, stop, step = (zero, *arguments, one) if len(arguments) == 1 else (*arguments, one)[:3]
    # If only the number of iterations matters, uint64 bounds need not fit int64.
    if not is_counter_read and DType.UINT64 in (start.dtype, stop.dtype):
        start, stop = zero, _distance(builder, start, stop)
    start, stop, step = (_bound(builder, x) for x in (start, stop, step))
    message = "the step of a range cannot be zero"
    if step.constant == 0:
        raise LoweringError(message)
    builder.require(compare(builder, ops.NOT_EQUAL, step, zero), ValueError, message)
    counter = builder.variable(DType.INT64, "counter")
    return ir.For(counter, start.operand, stop.operand, step.operand, [], position=builder.position)


def _bound(builder: Builder, x: Number) -> Number:
    """Converts to int64. A variable is copied, since the loop's body may assign the original."""
    x = as_index(builder, checked_integer(builder, x, INDEX) if x.dtype is DType.UINT64 else x)
    return builder.let(ops.COPY, INDEX, x) if isinstance(x.operand, ir.Var) else x


def _distance(builder: Builder, start: Number, stop: Number) -> Number:
    """Returns ``stop - start`` as an int64, and checks that it has not wrapped around."""
    start, stop = (x if x.dtype is DType.UINT64 else as_index(builder, x) for x in (start, stop))
    bits = [unchecked_cast(builder, x, INDEX) for x in (stop, start)]
    distance = builder.let(ops.SUBTRACT, INDEX, *bits)
    is_negative = compare(builder, ops.LESS, distance, literal(0))
    has_right_sign = compare(
        builder, ops.EQUAL, is_negative, compare(builder, ops.LESS, stop, start)
    )
    builder.require(has_right_sign, OverflowError, "a range over uint64 must span less than 2**63")
    return distance
