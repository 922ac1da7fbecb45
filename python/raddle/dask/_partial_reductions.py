"""The steps of a reduction across chunks.

``first_state`` reduces one chunk's groups, ``merged_state`` combines states, and ``final_rows``
gives the answer. ``reduce_chunk``, ``merge`` and ``finish`` do the same for groups by id.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

import raddle as rd

# With more than this many groups per row, sorting the ids is faster than a table of all groups.
MAX_GROUPS_PER_ROW = 8

# A reduction's state has these arrays, with a row for each group:
#   mean            the row count, and the sum
#   var, std        the row count, the mean, and the sum of squared deviations from the mean
#   argmax, argmin  the row count, the extreme, and its position within the group
#   any other       the reduction's own result
State = tuple[rd.Array, ...]
# The ids that occur, followed by their state.
Partial = tuple[rd.Array, ...]

_COUNTING = ("mean", "var", "std", "argmax", "argmin")
_MERGEABLE = (
    *_COUNTING,
    "count",
    "sum",
    "prod",
    "logsumexp",
    "min",
    "max",
    "first",
    "last",
    "any",
    "all",
)


def check_mergeable(operation: str, op: str) -> None:
    """Refuses a reduction, such as the median, that needs all of a group's rows at once."""
    if op not in _MERGEABLE:
        raise ValueError(
            f"{operation}: {op!r} is not a reduction that can be merged across chunks;"
            f" those are {', '.join(sorted(_MERGEABLE))}"
        )


def result_dtype(dtype: Any, op: str) -> np.dtype[Any]:
    """Finds a reduction's result dtype by reducing one element. Raises if raddle refuses ``op``."""
    return rd.segment_reduce(
        rd.ones(1, dtype, device="cpu"), rd.Segments.from_lengths([1]), op
    ).dtype


def _grouped(ids: rd.Array, count: int) -> tuple[rd.Array, rd.Segments]:
    """Returns the distinct ids in ascending order, and segments with one group for each of them."""
    if ids.dtype.kind not in "iu" and ids.size:
        raise TypeError(f"segment_reduce: ids must be integers, not {ids.dtype}")
    if ids.size and not 0 <= ids.min() <= ids.max() < count:
        raise ValueError(
            f"segment_reduce: an id is {ids[(ids < 0) | (ids >= count)][0]},"
            f" but there are {count} groups"
        )
    ids = ids.astype(np.int64, copy=False)
    if count > MAX_GROUPS_PER_ROW * ids.size:
        present, ranks = rd.unique_inverse(ids)
    else:
        occurs = rd.zeros(count, np.bool, device=ids.device)
        occurs[ids] = True
        present = rd.flatnonzero(occurs)
        ranks = ids if len(present) == count else (occurs.cumsum() - 1)[ids]
    return present, rd.Segments.from_ids(ranks, len(present))


def _per_row(vector: rd.Array, rows: rd.Array) -> rd.Array:
    """Reshapes and casts a vector with one number per row, to broadcast against ``rows``."""
    return vector.reshape(-1, *[1] * (rows.ndim - 1)).astype(rows.real.dtype, copy=False)


def first_state(values: rd.Array, groups: rd.Segments, op: str) -> State:
    """Reduces groups that are not empty."""
    if op in ("mean", "var", "std", "sum", "prod", "logsumexp"):
        # Widen the values, so that 16-bit floats are rounded only at the end, and the sum behind
        # a mean of integers cannot overflow.
        dtype = result_dtype(values.dtype, op)
        values = (
            values.astype(rd.result_type(dtype, np.float32), copy=False)
            if dtype.kind not in "iu"
            else values
        )
    if op not in _COUNTING:
        return (rd.segment_reduce(values, groups, op),)
    lengths = groups.lengths.to_device(values.device)
    if op in ("var", "std"):
        mean, variance = (rd.segment_reduce(values, groups, own) for own in ("mean", "var"))
        return lengths, mean, variance * _per_row(lengths, variance)
    ops = ["sum"] if op == "mean" else [op[3:], op]
    return lengths, *(rd.segment_reduce(values, groups, own) for own in ops)


def merged_state(state: State, groups: rd.Segments, op: str) -> State:
    """Combines the rows of states that were concatenated in the order of their chunks."""
    if op not in _COUNTING:
        return (rd.segment_reduce(state[0], groups, "sum" if op == "count" else op),)
    lengths, first, *rest = state
    total = rd.segment_reduce(lengths, groups, "sum")
    if op == "mean":
        return total, rd.segment_reduce(first, groups, "sum")
    if op in ("var", "std"):
        mean = rd.segment_reduce(first, groups, "mean", weights=lengths.astype(first.dtype))
        deviations = first - rd.segment_broadcast(mean, groups)
        squares = rest[0] + _per_row(lengths, deviations) * deviations * deviations
        return total, mean, rd.segment_reduce(squares, groups, "sum")
    extreme = rd.segment_reduce(first, groups, op[3:])
    wins = (first == rd.segment_broadcast(extreme, groups)) | rd.isnan(first)
    positions = rest[0] + _per_row(rd.segment_cumsum(lengths, groups) - lengths, rest[0])
    return total, extreme, rd.segment_reduce(rd.where(wins, positions, 2**62), groups, "min")


def final_rows(state: State, op: str, dtype: Any) -> rd.Array:
    """Returns the result of each group."""
    rows = state[-1]
    if op in ("mean", "var", "std"):
        rows = rows / _per_row(state[0], rows)
    return (rd.sqrt(rows) if op == "std" else rows).astype(dtype, copy=False)


def reduce_chunk(values: rd.Array, ids: Any, op: str, count: int) -> Partial:
    """Returns the partial result for one chunk of rows."""
    values = rd.asarray(values)
    present, groups = _grouped(rd.asarray(ids, device=values.device), count)
    return present, *first_state(values, groups, op)


def merge(partials: Sequence[Partial], op: str, count: int) -> Partial:
    """Combines partial results, which must be listed in the order of their chunks."""
    ids, *state = map(rd.concat, zip(*partials, strict=True))
    present, groups = _grouped(ids, count)
    return present, *merged_state(tuple(state), groups, op)


def finish(partial: Partial, op: str, count: int, dtype: Any, empty: Any) -> rd.Array:
    """Returns the result for all ``count`` groups, including those that have no rows."""
    ids, rows = partial[0], final_rows(partial[1:], op, dtype)
    # Each group now has one row or none. Reducing again lets raddle fill or refuse empty groups.
    result = rd.segment_reduce(rows, rd.Segments.from_ids(ids, count), op, empty=empty)
    if op in ("var", "std", "argmax", "argmin", "count"):
        # Unlike the other reductions, these do not return a group's only row unchanged.
        result[ids] = rows
    return result
