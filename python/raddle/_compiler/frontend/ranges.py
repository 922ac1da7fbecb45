"""Lowers the counting of ``for ... in range(...)``."""

from __future__ import annotations

from raddle._compiler.frontend import conversions as checks
from raddle._compiler.frontend import library
from raddle._compiler.frontend.builder import Builder
from raddle._compiler.frontend.source import Refusal
from raddle._compiler.frontend.values import BOOL, INDEX, Number, from_python
from raddle._compiler.ir import nodes as ir


class Counter:
    """The state of one loop. No turn is added or lost where the count passes the end of int64."""

    def __init__(self, builder: Builder, given: list[Number], is_read: bool) -> None:
        """Unless the loop's variable ``is_read``, only the number of turns matters."""
        self._builder = builder
        zero, one = from_python(0), from_python(1)
        start, stop, step = (zero, *given, one) if len(given) == 1 else (*given, one)[:3]
        if not is_read and "uint64" in (start.type.dtype, stop.type.dtype):
            start, stop = zero, self._distance(start, stop)
        start, stop, step = self._bounds = [self._fixed(x) for x in (start, stop, step)]
        if step.constant == 0:
            raise Refusal("the step of a range cannot be zero")
        is_nonzero = builder.compare("not_equal", step, zero)
        builder.require(is_nonzero, ValueError, "the step of a range cannot be zero")

        known = [x.constant for x in self._bounds]
        self.turns = None if None in known else max(0, -((known[0] - known[1]) // known[2]))
        self._next = Number(builder.variable("int64"), INDEX)
        builder.assign(self._next, start)
        self._has_next: Number | None = None
        may_wrap = None in known[1:] or abs(known[1] + known[2]) >= 2**63
        if may_wrap and step.constant not in (1, -1):
            self._limit = builder.inline(library.range_limit, stop, step)
            self._has_next = Number(builder.variable("bool"), BOOL)
            builder.assign(self._has_next, builder.inline(library.precedes, start, stop, step))

    def _fixed(self, x: Number) -> Number:
        """An int64 that the loop's body cannot change."""
        builder = self._builder
        x = checks.exact_integer(builder, x, INDEX) if x.type.dtype == "uint64" else x
        x = builder.index(x)
        return builder.let("copy", INDEX, x) if isinstance(x.operand, ir.Var) else x

    def _distance(self, start: Number, stop: Number) -> Number:
        builder = self._builder
        start, stop = (x if x.type.dtype == "uint64" else builder.index(x) for x in (start, stop))
        bits = (builder.unchecked_cast(x, INDEX) for x in (stop, start))
        distance = builder.let("subtract", INDEX, *bits)
        signs = (
            builder.compare("less", distance, from_python(0)),
            builder.compare("less", stop, start),
        )
        message = "a range over uint64 must span less than 2**63"
        builder.require(builder.compare("equal", *signs), OverflowError, message)
        return distance

    def goes_on(self) -> Number:
        _, stop, step = self._bounds
        return self._has_next or self._builder.inline(library.precedes, self._next, stop, step)

    def advance(self) -> Number:
        """This turn's value."""
        builder, (start, stop, step) = self._builder, self._bounds
        value = builder.let("copy", INDEX, self._next)
        builder.kernel.ranges[value.operand] = ir.Range(start.operand, stop.operand, step.operand)
        if self._has_next:
            follows = builder.inline(library.precedes, self._next, self._limit, step)
            builder.assign(self._has_next, follows)
        builder.assign(self._next, builder.arithmetic("add", self._next, step))
        return value
