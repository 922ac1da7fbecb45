"""What a loop can run over: ranges, tuples, arrays and lists, and the built-ins that wrap them."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from raddle._compiler.arrays.frontend.calls import call_builtin
from raddle._compiler.arrays.frontend.library import python, shapes
from raddle._compiler.frontend.builder import Builder
from raddle._compiler.frontend.compound import Compound
from raddle._compiler.frontend.operations import indexing, sequences
from raddle._compiler.frontend.operations.array_choice import ArrayChoice
from raddle._compiler.frontend.operations.choices import for_each_array
from raddle._compiler.frontend.operations.sequences import MAX_UNROLLED
from raddle._compiler.frontend.scalars import accesses, arithmetic, nested
from raddle._compiler.frontend.scalars.conversions import cast
from raddle._compiler.frontend.scalars.ranges import Range
from raddle._compiler.frontend.small_arrays import SmallArray, is_array, tracing
from raddle._compiler.frontend.small_arrays.values import (
    MAX_SHORT_AXIS,
    Registers,
    advanced,
    as_array,
    compiled_in,
    constant,
    snapshot,
)
from raddle._compiler.frontend.values import BOOL, INDEX, ListValue, Nested, Number, describe
from raddle._compiler.ir import ops
from raddle._compiler.reading.errors import LoweringError


@dataclass(frozen=True, eq=False)
class Items:
    """The items of an iterable, by position."""

    length: Number
    item: Callable[[Number], Any]
    # Whether a loop over the items is better unrolled, since constant positions make them cheaper.
    prefers_constants: bool = False


describe.register(Items, lambda _: "an iterator")


def items_of(builder: Builder, value: Any) -> Items:
    if isinstance(value, Items):
        return value
    if isinstance(value, tuple):
        # A long tuple of constants is a table, which a loop can index.
        is_table = len(value) > 2 * MAX_SHORT_AXIS and _is_constant(value)
        pick = functools.partial(sequences.picked, builder, value)
        return Items(constant(len(value)), pick, prefers_constants=not is_table)
    if isinstance(value, Range):
        return _range_items(builder, value)
    item = functools.partial(indexing.item, builder, value)
    if isinstance(value, ArrayChoice):
        return Items(for_each_array(builder, value, lambda view: view.shape[0]), item)
    if isinstance(value, Nested):
        return Items(snapshot(builder, nested.length(builder, value)), item)
    if is_array(builder, value):
        in_registers = isinstance(value, SmallArray) and isinstance(value.source, Registers)
        return Items(snapshot(builder, value.shape[0]), item, in_registers)
    if (
        isinstance(value, Compound)
        and (length := value.call(builder, len, [value], {})) is not NotImplemented
    ):
        return Items(length, item)
    raise LoweringError(
        f"{describe(value)} has no items; a loop runs over a range, a tuple or an array"
    )


def _is_constant(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_constant, value))
    return isinstance(value, Number) and value.constant is not None


def _range_items(builder: Builder, value: Range) -> Items:
    given = [snapshot(builder, accesses.as_index(builder, x)) for x in value.arguments]
    start, _, step = (
        (constant(0), *given, constant(1)) if len(given) == 1 else (*given, constant(1))[:3]
    )
    length = tracing.run(builder, lambda *bounds: python.len_(python.range_(*bounds)), *given)

    def item(nth: Number) -> Number:
        if step.constant is not None:
            return advanced(builder, start, step.constant, nth)
        return advanced(builder, start, 1, builder.let(ops.MULTIPLY, INDEX, nth, step))

    return Items(cast(builder, length, INDEX), item)


def listed(builder: Builder, value: Any, expected: int | None = None) -> tuple[Any, ...]:
    """The items of an iterable. If their number varies, it must be ``expected`` at run time."""
    if isinstance(value, tuple):
        return tuple(value)
    items = items_of(builder, value)
    length = compiled_in(builder, items.length, MAX_UNROLLED)
    count = expected if length.constant is None else length.constant
    if count is None or count > MAX_UNROLLED:
        raise LoweringError(
            f"this needs a fixed number of items, at most {MAX_UNROLLED}, unlike {describe(value)};"
            " write a for loop, or use operations on whole arrays"
        )
    is_right = cast(builder, arithmetic.compare(builder, ops.EQUAL, length, constant(count)), BOOL)
    builder.require(is_right, ValueError, f"cannot unpack {{}} values into {count} names", length)
    return tuple(items.item(constant(nth)) for nth in range(count))


def _range(builder: Builder, *arguments: Any) -> Range:
    if not 1 <= len(arguments) <= 3:
        raise LoweringError(f"range takes 1 to 3 arguments, not {len(arguments)}")
    return Range(tuple(accesses.as_number(builder, x) for x in arguments))


def _enumerate(builder: Builder, iterable: Any, start: Any = None) -> Items:
    items = items_of(builder, iterable)
    first = constant(0) if start is None else snapshot(builder, accesses.as_index(builder, start))

    def item(nth: Number) -> tuple[Number, Any]:
        return advanced(builder, first, 1, nth), items.item(nth)

    return Items(items.length, item, items.prefers_constants)


def _zip(builder: Builder, first: Any, /, *others: Any, strict: Any = None) -> Items:
    parts = [items_of(builder, x) for x in (first, *others)]
    prefers_constants, length = any(x.prefers_constants for x in parts), parts[0].length
    for part in parts[1:]:
        pair = [compiled_in(builder, x, MAX_SHORT_AXIS) for x in (length, part.length)]
        if strict is not None and sequences.fixed(builder, cast(builder, strict, INDEX), "strict"):
            are_equal = cast(builder, arithmetic.compare(builder, ops.EQUAL, *pair), BOOL)
            builder.require(are_equal, ValueError, "the arguments of zip have different lengths")
        length = arithmetic.select(builder, arithmetic.compare(builder, ops.LESS, *pair), *pair)
    return Items(length, lambda nth: tuple(part.item(nth) for part in parts), prefers_constants)


def _reversed(builder: Builder, iterable: Any, /) -> Items | Range:
    if isinstance(iterable, Items):
        raise LoweringError("an iterator cannot be reversed; reverse its arguments instead")
    if isinstance(iterable, Range) and len(iterable.arguments) < 3:
        bounds = [accesses.as_index(builder, x) for x in (constant(0), *iterable.arguments)[-2:]]
        stop, start = (advanced(builder, x, -1, constant(1)) for x in bounds)
        return Range((start, stop, constant(-1)))
    items = items_of(builder, iterable)
    last = advanced(builder, items.length, -1, constant(1))
    return Items(
        items.length,
        lambda nth: items.item(advanced(builder, last, -1, nth)),
        items.prefers_constants,
    )


def _from_library(function: Any, builder: Builder, /, *arguments: Any, **keywords: Any) -> Items:
    """Asks the array library for an iterator's length, and then for each item that is needed."""

    if function in (itertools.product, itertools.combinations):
        # These read all the items first. The rows of a matrix remain views.
        arguments = tuple(
            tracing.run(builder, shapes.copy, x)
            if is_array(builder, x) and len(as_array(builder, x).shape) == 1
            else x
            for x in arguments
        )

    def ask(question: Callable[..., Any], *more: Any) -> Any:
        def traced(arguments: list[Any], keywords: dict[str, Any], *more: Any) -> Any:
            return question(call_builtin(function, arguments, keywords), *more)

        return tracing.run(builder, traced, ListValue(arguments), keywords, *more, keeps_rows=True)

    length = cast(builder, ask(python.len_), INDEX)
    item = functools.partial(ask, lambda items, nth: items.item(nth))
    has_tuple = function is not np.ndindex and any(isinstance(x, tuple) for x in arguments)
    return Items(length, item, prefers_constants=has_tuple)


# The lowering of each built-in. It receives the builder, and then the call's arguments.
LOWERINGS: dict[Any, Callable[..., Any]] = {
    range: _range,
    enumerate: _enumerate,
    zip: _zip,
    reversed: _reversed,
    **{
        function: functools.partial(_from_library, function)
        for function in (itertools.product, itertools.combinations, itertools.pairwise, np.ndindex)
    },
    tuple: lambda builder, iterable=(), /: listed(builder, iterable),
    list: lambda builder, iterable=(), /: ListValue(listed(builder, iterable)),
}
