"""Lowers the fields, lengths and indexing of ``Ragged`` and ``Records`` arguments.

The launch passes the offsets in place of lists, and the length in place of records.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from raddle._compiler.columns import position_of
from raddle._compiler.frontend.builder import Builder
from raddle._compiler.frontend.scalars import accesses
from raddle._compiler.frontend.scalars.arithmetic import binary, compare, select
from raddle._compiler.frontend.scalars.conversions import cast
from raddle._compiler.frontend.values import BOOL, INDEX, Nested, Number, View, describe, literal
from raddle._compiler.ir import ops
from raddle._compiler.reading.errors import LoweringError


def argument(builder: Builder, nth: int) -> Any:
    """The value of a whole argument or column."""
    return _rows(builder, nth, (), ())


def _rows(builder: Builder, nth: int, path: tuple[str, ...], indices: tuple[Number, ...]) -> Any:
    """Rows of a column, after following as much of ``path`` as leads through records."""
    while path and builder.layout[nth].form == "records":
        nth, path = position_of(builder.layout, nth, path[0]), path[1:]
    form, passed = builder.layout[nth].form, builder.arguments[nth]
    if form == "plain" and len(indices) < 2:
        return replace(passed, indices=indices) if indices else passed
    if form == "lists" and len(indices) == 1:
        after = binary(builder, ops.ADD, indices[0], literal(1))
        start, end = (_offset(builder, passed, at) for at in (indices[0], after))
        span = start, binary(builder, ops.SUBTRACT, end, start)
        return _rows(builder, position_of(builder.layout, nth, None), path, span)
    return Nested(nth, path, indices)


def _offset(builder: Builder, offsets: View, at: Number) -> Number:
    """Loads an offset of a list whose index has been checked."""
    checks_bounds, builder.checks_bounds = builder.checks_bounds, False
    loaded = accesses.load(builder, replace(offsets, indices=(at,)))
    builder.checks_bounds = checks_bounds
    return cast(builder, loaded, INDEX)


def length(builder: Builder, x: Nested) -> Number:
    if len(x.indices) == 1:
        raise LoweringError("a record has no length")
    if x.indices:
        return x.indices[1]
    passed = builder.arguments[x.column]
    if isinstance(passed, Number):
        return passed
    return binary(builder, ops.SUBTRACT, passed.shape[0], literal(1))


def _fields(builder: Builder, x: Nested) -> tuple[str, ...]:
    """The fields of the records below any lists."""
    nth, path = x.column, list(x.path)
    while (form := builder.layout[nth].form) == "lists" or path:
        nth = position_of(builder.layout, nth, None if form == "lists" else path.pop(0))
    return builder.layout[nth].fields


def field(builder: Builder, x: Nested, name: str) -> Any:
    if name not in (fields := _fields(builder, x)):
        known = f"; its fields are {list(fields)}" if fields else ""
        raise LoweringError(f"{describe(x)} has no {name} in a kernel{known}")
    return _rows(builder, x.column, (*x.path, name), x.indices)


def attribute(builder: Builder, x: Nested, name: str) -> Any:
    form, passed = builder.layout[x.column].form, builder.arguments[x.column]
    if form == "lists" and name == "values":
        values = position_of(builder.layout, x.column, None)
        if not x.indices:
            return _rows(builder, values, x.path, ())
        bounds = x.indices[0], binary(builder, ops.ADD, *x.indices)
        start, end = (_offset(builder, passed, at) for at in bounds)
        return _rows(builder, values, x.path, (start, binary(builder, ops.SUBTRACT, end, start)))
    if form == "plain" and name == "shape":
        return x.indices[1], *passed.shape[1:]
    return field(builder, x, name)


def item(builder: Builder, x: Any, key: Any) -> Any:
    """``x[key]`` for a nested value or an array, without accessing an element."""
    keys = list(key) if isinstance(key, tuple) else [key]
    while keys and isinstance(x, Nested):
        first = keys.pop(0)
        x = field(builder, x, first) if isinstance(first, str) else _row(builder, x, first)
    return x if isinstance(x, Nested) else accesses.subarray(builder, x, tuple(keys))


def _row(builder: Builder, x: Nested, key: Any) -> Any:
    count, given = length(builder, x), accesses.as_index(builder, key)
    is_negative = compare(builder, ops.LESS, given, literal(0))
    nth = select(builder, is_negative, binary(builder, ops.ADD, given, count), given)
    if builder.checks_bounds:
        bounds = (
            compare(builder, ops.LESS_EQUAL, literal(0), nth),
            compare(builder, ops.LESS, nth, count),
        )
        is_within = cast(builder, binary(builder, ops.AND, *bounds), BOOL)
        builder.require(is_within, IndexError, "index {} is out of bounds for axis 0", given)
    row = binary(builder, ops.ADD, x.indices[0], nth) if x.indices else nth
    return _rows(builder, x.column, x.path, (row,))
