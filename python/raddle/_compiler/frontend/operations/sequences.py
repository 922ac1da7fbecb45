"""Lowers the indexing and the operators of tuples and lists."""

from __future__ import annotations

import ast
import functools
from typing import Any

import numpy as np

from raddle._compiler.frontend.builder import Builder
from raddle._compiler.frontend.operations.choices import choose
from raddle._compiler.frontend.scalars import accesses
from raddle._compiler.frontend.scalars.arithmetic import binary, compare, select
from raddle._compiler.frontend.scalars.conversions import cast
from raddle._compiler.frontend.small_arrays.values import MAX_SHORT_AXIS, compiled_in
from raddle._compiler.frontend.values import (
    BOOL,
    ListValue,
    Number,
    describe,
    like,
    literal,
    promote,
)
from raddle._compiler.ir import ops
from raddle._compiler.reading.errors import LoweringError

# The most items that a tuple may be repeated to, and that a loop is unrolled for.
MAX_UNROLLED = 256


def fixed(builder: Builder, value: Any, what: str) -> int:
    """Returns an integer that is known at compile time. An argument is compiled in."""
    known = compiled_in(builder, accesses.as_index(builder, value), MAX_UNROLLED).constant
    if known is None:
        raise LoweringError(f"{what} must be a constant; use an array")
    return int(known)


def item(builder: Builder, items: tuple[Any, ...], key: Any) -> Any:
    if isinstance(key, slice):
        parts = (key.start, key.stop, key.step)
        bounds = [x if x is None else fixed(builder, x, "a tuple's slice") for x in parts]
        if bounds[2] == 0:
            raise LoweringError("slice step cannot be zero")
        return (ListValue if isinstance(items, ListValue) else tuple)(items[slice(*bounds)])
    given, count = accesses.as_index(builder, key), len(items)
    message = f"index {{}} is out of range for {describe(items)}"
    if not items:
        raise LoweringError("an empty tuple has no items")
    if given.constant is not None:
        # A bad index raises only if it runs, since an unrolled loop may guard it with a condition.
        builder.require(literal(-count <= given.constant < count), IndexError, message, given)
        return items[given.constant % count]
    is_negative = compare(builder, ops.LESS, given, literal(0))
    nth = select(builder, is_negative, binary(builder, ops.ADD, given, literal(count)), given)
    if builder.checks_bounds:
        tests = (
            compare(builder, ops.LESS, *pair)
            for pair in [(literal(-1), nth), (nth, literal(count))]
        )
        builder.require(
            cast(builder, binary(builder, ops.AND, *tests), BOOL), IndexError, message, given
        )
    return picked(builder, items, nth)


def picked(builder: Builder, items: tuple[Any, ...], nth: Number) -> Any:
    """Returns the item at a position that is in range."""
    first = items[0]
    if nth.constant is not None:
        return items[nth.constant]
    if all(isinstance(x, tuple) and len(x) == len(first) for x in items):
        return like(first, (picked(builder, column, nth) for column in zip(*items, strict=True)))
    if len(items) > MAX_SHORT_AXIS and all(getattr(x, "constant", None) is not None for x in items):
        own = functools.reduce(promote, (x.type for x in items))
        values = [cast(builder, x, own).constant for x in items]
        table = builder.capture_array(np.array(values, own.storage.value))
        return Number(accesses.load(builder, accesses.subarray(builder, table, nth)).operand, own)

    def among(start: int, stop: int) -> Any:
        if stop - start == 1:
            return items[start]
        middle = (start + stop) // 2
        is_before = compare(builder, ops.LESS, nth, literal(middle))
        return choose(builder, is_before, lambda: among(start, middle), lambda: among(middle, stop))

    return among(0, len(items))


def operate(builder: Builder, op: ast.operator, left: Any, right: Any) -> tuple[Any, ...]:
    """Joins or repeats, as Python does."""
    items, other = (left, right) if isinstance(left, tuple) else (right, left)
    kind: type[tuple[Any, ...]] = ListValue if isinstance(items, ListValue) else tuple
    if isinstance(op, ast.Add) and isinstance(other, tuple):
        result = kind((*left, *right))
    elif isinstance(op, ast.Mult) and isinstance(other, Number) and other.dtype.is_integer:
        count = fixed(builder, other, "the count of a repeated tuple")
        if count * len(items) > MAX_UNROLLED:
            raise LoweringError(f"a tuple may be repeated to {MAX_UNROLLED} items; use np.full")
        result = kind((*items,) * count)
    else:
        raise LoweringError(
            f"{describe(items)} has no arithmetic; make an array of it with np.array"
        )
    return result
