"""The steps of a reduction by id across chunks.

``reduce_chunk`` gives a partial result for one chunk, ``merge`` combines partial results, and
``finish`` turns the last partial result into the answer.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

import raddle as rd

# With more than this many groups per row, sorting the ids is faster than a table of all groups.
MAX_GROUPS_PER_ROW = 8

# The ids that occur, the row count of each id, and then the reduction's state for each id:
#   mean            the sum
#   var, std        the mean, and the sum of squared deviations from the mean
#   argmax, argmin  the extreme, and its position within the group
#   any other       the reduction's own result
Partial = tuple[rd.Array, ...]


def result_dtype(dtype: Any, op: str) -> np.dtype[Any]:
    """Finds a reduction's result dtype by reducing one element. Raises if raddle refuses ``op``."""
    if op in ("median", "nunique"):
        raise ValueError(f"segment_reduce: {op} needs whole groups, so chunks cannot be merged")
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


def reduce_chunk(values: rd.Array, ids: Any, op: str, count: int) -> Partial:
    """Returns the partial result for one chunk of rows."""
    values = rd.asarray(values)
    present, groups = _grouped(rd.asarray(ids, device=values.device), count)
    lengths = groups.lengths.to_device(values.device)
    if op in ("mean", "var", "std", "sum", "prod", "logsumexp"):
        # Widen the values, so that 16-bit floats are rounded only in `finish`, and the sum behind
        # a mean of integers cannot overflow.
        dtype = result_dtype(values.dtype, op)
        values = (
            values.astype(rd.result_type(dtype, np.float32), copy=False)
            if dtype.kind not in "iu"
            else values
        )
    if op in ("var", "std"):
        mean, variance = (rd.segment_reduce(values, groups, own) for own in ("mean", "var"))
        return present, lengths, mean, variance * _per_row(lengths, variance)
    ops = [op[3:], op] if op.startswith("arg") else ["sum" if op == "mean" else op]
    return present, lengths, *(rd.segment_reduce(values, groups, own) for own in ops)


def merge(partials: Sequence[Partial], op: str, count: int) -> Partial:
    """Combines partial results, which must be listed in the order of their chunks."""
    ids, lengths, first, *rest = map(rd.concat, zip(*partials, strict=True))
    present, groups = _grouped(ids, count)
    merged = present, rd.segment_reduce(lengths, groups, "sum")
    if op in ("var", "std"):
        mean = rd.segment_reduce(first, groups, "mean", weights=lengths.astype(first.dtype))
        deviations = first - rd.segment_broadcast(mean, groups)
        return (
            *merged,
            mean,
            rd.segment_reduce(
                rest[0] + _per_row(lengths, deviations) * deviations * deviations, groups, "sum"
            ),
        )
    if op.startswith("arg"):
        extreme = rd.segment_reduce(first, groups, op[3:])
        wins = (first == rd.segment_broadcast(extreme, groups)) | rd.isnan(first)
        positions = rest[0] + _per_row(rd.segment_cumsum(lengths, groups) - lengths, rest[0])
        return *merged, extreme, rd.segment_reduce(rd.where(wins, positions, 2**62), groups, "min")
    return *merged, rd.segment_reduce(first, groups, "sum" if op in ("mean", "count") else op)


def finish(partial: Partial, op: str, count: int, dtype: Any, empty: Any) -> rd.Array:
    """Returns the result for all ``count`` groups, including those that have no rows."""
    ids, lengths, *_, rows = partial
    if op in ("mean", "var", "std"):
        rows = rows / _per_row(lengths, rows)
    rows = (rd.sqrt(rows) if op == "std" else rows).astype(dtype, copy=False)
    # Each group now has one row or none. Reducing again lets raddle fill or refuse empty groups.
    result = rd.segment_reduce(rows, rd.Segments.from_ids(ids, count), op, empty=empty)
    if op in ("var", "std", "argmax", "argmin", "count"):
        # Unlike the other reductions, these do not return a group's only row unchanged.
        result[ids] = rows
    return result
