"""Histograms and groups by key over ``Partitions``: each piece is summarized, and a tree merges
the summaries. The tree is fixed, so a result never depends on the schedule."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, SupportsIndex

import dask
import numpy as np
from dask.delayed import Delayed

import raddle as rd
from raddle._interchange.logical import LogicalType
from raddle._ragged.column import concat_rows
from raddle.dask._partial_reductions import (
    State,
    check_mergeable,
    final_rows,
    first_state,
    merged_state,
    result_dtype,
)
from raddle.dask._partitions import Partitions

if TYPE_CHECKING:
    from raddle._api.argument_types import ArrayLike

# The number of summaries that one task merges, and so holds in memory at once.
_FAN_IN = 8
# These reductions return one of a group's values, so a timestamp stays a timestamp.
_SELECTING = ("min", "max", "first", "last")

Histogram = tuple[rd.Array, rd.Array]
# The column and the reduction of each field of a result.
Aggregates = dict[str, tuple[str, str]]


def merge_in_tree(parts: list[Delayed], merge: Callable[[list[Any]], Any], fan_in: int) -> Delayed:
    """Merges neighbours, ``fan_in`` at a time, until one part is left."""
    step = dask.delayed(merge, name="merge", pure=False)
    while len(parts) > 1:
        parts = [step(parts[first : first + fan_in]) for first in range(0, len(parts), fan_in)]
    return parts[0]


def _check_partitions(operation: str, given: object) -> None:
    if not isinstance(given, Partitions):
        raise TypeError(f"{operation}: expected Partitions, not {type(given).__name__}")


def histogram(
    a: Partitions,
    bins: SupportsIndex | ArrayLike = 10,
    range: tuple[float, float] | None = None,
    *,
    weights: Partitions | None = None,
) -> Delayed:
    """``raddle.histogram`` of all pieces, which computes to the counts and the edges.

    All pieces must use the same bins, so give either ``range`` or the edges.
    """
    columns = [a] if weights is None else [a, weights]
    for column in columns:
        _check_partitions("histogram", column)
    if isinstance(bins, str):
        raise TypeError(f"histogram: bins is {bins!r}, but must be a number of bins or their edges")
    if range is None and np.ndim(bins) == 0:  # type: ignore[arg-type]
        raise ValueError("histogram: give range=, or the edges as bins, so that all pieces agree")
    # Report bad bins now, rather than from every piece.
    rd.histogram(rd.empty(0, device="cpu"), bins, range)
    parts = a.map(_piece_histogram, *columns[1:], bins=bins, range=range)
    return merge_in_tree(parts.to_delayed(), _merge_histograms, _FAN_IN)


def _piece_histogram(values: Any, weights: Any = None, **bins: Any) -> Histogram:
    return rd.histogram(values, weights=weights, **bins)


def _merge_histograms(parts: list[Histogram]) -> Histogram:
    counts, edges = zip(*parts, strict=True)
    if other := [own.dtype for own in edges if not rd.array_equal(own, edges[0])]:
        raise ValueError(
            f"histogram: the pieces have edges of {edges[0].dtype} and of {other[0]}, which differ;"
            " give the edges as bins"
        )
    return functools.reduce(rd.add, counts), edges[0]


class _Groups(NamedTuple):
    """The distinct keys of some pieces. Each aggregate has its state and its result's types."""

    keys: rd.Records
    states: dict[str, State]
    types: dict[str, tuple[np.dtype[Any], LogicalType | None]]


def group_by(table: Partitions, /, *keys: str, **aggregates: tuple[str, str]) -> Delayed:
    """Groups ``Records`` by the fields ``keys``, and computes to one ``Records``, sorted by key.

    The result has the keys, and a field for each ``name=(field, op)``, where ``op`` is a reduction
    of ``segment_reduce`` other than ``median`` and ``nunique``. It must fit in a worker's memory.
    """
    _check_partitions("group_by", table)
    if not keys or not all(isinstance(key, str) for key in keys):
        raise TypeError(f"group_by: the keys must be one or more names of fields, not {keys!r}")
    for name, aggregate in aggregates.items():
        if not isinstance(aggregate, tuple) or list(map(type, aggregate)) != [str, str]:
            raise TypeError(f"group_by: {name} is {aggregate!r}, but must be a pair (field, op)")
        if name in keys:
            raise ValueError(f"group_by: {name!r} names both a key and a result")
        check_mergeable("group_by", aggregate[1])
    parts = table.map(_group_piece, keys=list(keys), aggregates=aggregates).to_delayed()
    merged = merge_in_tree(parts, functools.partial(_merge_groups, aggregates), _FAN_IN)
    return dask.delayed(functools.partial(_as_table, aggregates), name="group_by")(merged)


def _group_piece(piece: Any, keys: list[str], aggregates: Aggregates) -> _Groups:
    if not isinstance(piece, rd.Records):
        raise TypeError(f"group_by: the pieces must be Records, not {type(piece).__name__}")
    groups = rd.Segments.from_keys(piece[keys])
    found = _Groups(groups.keys, {}, {})
    for name, (field, op) in aggregates.items():
        values = piece[field]
        if op == "count":
            found.states[name], found.types[name] = (groups.lengths,), (np.dtype(np.int64), None)
            continue
        if not isinstance(values, rd.Array):
            raise TypeError(
                f"group_by: {op} needs numbers, but the field {field!r} is {type(values).__name__}"
            )
        logical_type = piece._logical_type(field) if op in _SELECTING else None
        found.states[name] = first_state(values, groups, op)
        found.types[name] = result_dtype(values.dtype, op), logical_type
    return found


def _merge_groups(aggregates: Aggregates, parts: Sequence[_Groups]) -> _Groups:
    groups = rd.Segments.from_keys(concat_rows([part.keys for part in parts]))
    merged = _Groups(groups.keys, {}, {})
    for name, (_, op) in aggregates.items():
        state = tuple(map(rd.concat, zip(*(part.states[name] for part in parts), strict=True)))
        merged.states[name] = merged_state(state, groups, op)
        dtype = rd.result_type(*(part.types[name][0] for part in parts))
        merged.types[name] = dtype, parts[0].types[name][1]
    return merged


def _as_table(aggregates: Aggregates, groups: _Groups) -> rd.Records:
    columns = {name: groups.keys[name] for name in groups.keys.fields}
    types = {name: groups.keys._logical_type(name) for name in columns}
    for name, (_, op) in aggregates.items():
        dtype, types[name] = groups.types[name]
        columns[name] = final_rows(groups.states[name], op, dtype)
    return rd.Records._of(columns, types, len(groups.keys))
