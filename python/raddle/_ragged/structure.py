"""Operations that make new lists from the rows of others: joins, products and combinations."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from itertools import accumulate
from typing import Any, SupportsIndex

from numpy.exceptions import AxisError

from raddle._api import combinations as of_range
from raddle._api.creation import arange
from raddle._raddle import Array, Batch, Segments, asarray, concat, segment_broadcast, stack
from raddle._ragged.column import Composite, concat_rows, repeat_rows, take_rows
from raddle._ragged.nesting import Lists, SomeLists
from raddle._ragged.operands import as_column, rows_like


def local_index(lists: SomeLists) -> SomeLists:
    return lists._with_leaves(Batch.runs(lists._innermost.segments, None, None))


def to_padded(lists: Lists, fill: Any, length: SupportsIndex | None) -> Any:
    lists._numbers("Ragged.to_padded")
    size = None if length is None else operator.index(length)
    if size is not None and not 0 <= size < 2**63:
        raise ValueError(f"Ragged.to_padded: length is {length}, but must be 0 to 2**63 - 1")
    return lists._with_innermost(lists._innermost._batch.to_padded(fill, size))


def with_fields(lists: SomeLists, columns: dict[str, Any]) -> SomeLists:
    if isinstance(lists._leaves, Array):
        raise TypeError("Ragged.with_fields: the lists hold numbers, not records")
    fields = {}
    for name, column in columns.items():
        if not isinstance(column, Lists):
            raise TypeError(
                f"Ragged.with_fields: {name!r} must be a Ragged; use r.broadcast(x) for a value per"
                " list, or Ragged(x, r.segments) for a value per row"
            )
        fields[name] = rows_like(column, lists)
    return lists._with_leaves(lists._leaves.with_fields(**fields))


def combinations(lists: SomeLists, k: SupportsIndex) -> tuple[SomeLists, ...]:
    """The combinations of the last ``n`` items are the last of all combinations, in
    ``itertools``' order. So the combinations of the longest list serve as a table for every list.
    """
    k, innermost = operator.index(k), lists._innermost
    if k == 1:
        every_row = arange(len(innermost.values), device=lists.device)
        return (lists._with_leaves(take_rows(innermost.values, every_row)),)
    lengths = innermost.segments.lengths
    longest = int(lengths.max()) if len(lengths) else 0
    if 1 < k <= of_range.MAX_SIZE and math.comb(longest, k) > of_range.MAX_COUNT:
        raise ValueError(
            f"Ragged.combinations: a list of {longest} rows has more than 2**48 combinations of {k}"
        )
    tables = of_range.combinations(longest, k, device=lists.device)
    counts = asarray([math.comb(n, k) for n in range(longest + 1)], device=lists.device)
    segments = Segments.from_lengths(counts[lengths])
    gives_numbers = not isinstance(innermost.values, Array)
    members = []
    for table in tables:
        rows = innermost._batch.pick_tails(segments, table - longest, gives_numbers).values
        leaves = take_rows(innermost.values, rows) if gives_numbers else rows
        members.append(lists._with_leaves(leaves, segments))
    return tuple(members)


def cartesian(
    a: SomeLists, b: SomeLists, /, *, nested: bool = False
) -> tuple[SomeLists, SomeLists]:
    """Pairs each row of a list of ``a`` with each row of the same list of ``b``.

    The result is two ``Ragged``, in the order of ``itertools.product``. With ``nested``, the pairs
    that share a row of ``a`` form one more level of lists.
    """
    if not (isinstance(a, Lists) and isinstance(b, Lists)):
        found = f"{type(a).__name__} and {type(b).__name__}"
        raise TypeError(f"cartesian: the operands must be Ragged, not {found}")
    if a.depth != b.depth:
        raise ValueError(f"cartesian: the operands have depths {a.depth} and {b.depth}")
    left, right = _matching_levels("cartesian", [a, b], a.depth)
    lengths = right.segments.lengths
    by_row = Segments.from_lengths(segment_broadcast(lengths, left.segments))
    starts = segment_broadcast(right.segments.offsets[:-1], left.segments)
    first, second = repeat_rows(left.values, by_row), _runs(right.values, starts, by_row)
    if nested:
        return a._with_leaves(type(a)(first, by_row)), a._with_leaves(type(a)(second, by_row))
    by_list = Segments.from_lengths(left.segments.lengths * lengths)
    return a._with_leaves(first, by_list), a._with_leaves(second, by_list)


def concat_columns(columns: Sequence[Any], axis: int | None, out: object) -> Any:
    """Implements ``concat`` for columns of which at least one is a ``Ragged`` or a ``Records``."""
    model = next(column for column in columns if isinstance(column, Composite))
    if out is not None or axis is None:
        raise TypeError(f"concat: a {type(model).__name__} takes neither out nor axis=None")
    if not isinstance(model, Lists):
        if axis not in (0, -1):
            raise ValueError(f"concat: axis is {axis}, but records join only along axis 0")
        return concat_rows(columns)
    parts = [_as_lists(column, model) for column in columns]
    if other := next((part.depth for part in parts if part.depth != model.depth), None):
        raise ValueError(f"concat: the operands have depths {model.depth} and {other}")
    axes = model.depth + (model._leaves.ndim if isinstance(model._leaves, Array) else 1)
    if not -axes <= axis < axes:
        raise AxisError(axis, axes, "concat")
    axis %= axes
    if axis == 0:
        return concat_rows(parts)
    if axis > model.depth:
        leaves = [rows_like(part, model) for part in parts]
        return model._with_leaves(concat(leaves, axis - model.depth))
    joined = _join_lists(_matching_levels("concat", parts, axis))
    for level in reversed([*model._levels()][: axis - 1]):
        joined = level._with_values(joined)
    return joined


def _as_lists(column: Any, model: Lists) -> Lists:
    """Reads an array's second axis as lists."""
    column = as_column(column, model)
    if isinstance(column, Lists):
        return column
    if not isinstance(column, Array) or column.ndim < 2:
        found = f"shape {column.shape}" if isinstance(column, Array) else type(column).__name__
        raise TypeError(f"concat: cannot join Ragged and {found}; an array needs two axes")
    count, length, *row = column.shape
    segments = Segments.from_offsets(arange(count + 1, device=column.device) * length)
    return type(model)(column.reshape((count * length, *row)), segments)


def _join_lists(parts: list[Lists]) -> Lists:
    """Joins the lists that have one number. The result takes a run of rows from each in turn."""
    are_arrays = all(isinstance(part.values, Array) and part.values.size for part in parts)
    if are_arrays and (batch := Batch.interleave_fused([part._batch for part in parts])):
        return parts[0]._of(batch)
    lengths = [part.segments.lengths for part in parts]
    bases = accumulate((len(part.values) for part in parts), initial=0)
    starts = [part.segments.offsets[:-1] + base for part, base in zip(parts, bases, strict=False)]
    runs = Segments.from_lengths(stack(lengths, 1).ravel())
    values = _runs(concat_rows([part.values for part in parts]), stack(starts, 1).ravel(), runs)
    return type(parts[0])(values, Segments.from_offsets(runs.offsets[:: len(parts)]))


def _runs(column: Any, starts: Array, segments: Segments) -> Any:
    """Fills each segment with consecutive rows of ``column``, from its own start on."""
    if isinstance(column, Array):
        return Batch.runs(segments, starts, column)
    return take_rows(column, Batch.runs(segments, starts, None))


def _matching_levels(operation: str, parts: list[Lists], level: int) -> list[Lists]:
    """Returns each operand's lists at ``level``, counted from 1. The levels above must agree."""
    for _ in range(level - 1):
        for part in parts[1:]:
            parts[0]._batch.check_same_lengths(part._batch)
        parts = [part.values for part in parts]
    for part in parts[1:]:
        if len(as_column(part, parts[0])) != len(parts[0]):
            raise ValueError(
                f"{operation}: one operand has {len(parts[0])} lists, and another {len(part)}"
            )
    return parts
