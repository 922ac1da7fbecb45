"""Reductions by id over some rows, in a form that can be merged with those over later rows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

import raddle as rd

# With more ids than this for each row, sorting the rows beats a table of all ids.
SPARSE = 8

# The ids that occur, their numbers of rows, and for each what the reduction needs: its own result,
# the sum for a mean, the mean and summed squares, or an extreme and its position.
Partial = tuple[rd.Array, ...]


def result_dtype(dtype: Any, op: str) -> np.dtype[Any]:
    return rd.segment_reduce(
        rd.ones(1, dtype, device="cpu"), rd.Segments.from_lengths([1]), op
    ).dtype


def _grouped(ids: rd.Array, count: int) -> tuple[rd.Array, rd.Segments]:
    """The ids that occur, and a group for each."""
    if ids.dtype.kind not in "iu" and ids.size:
        raise TypeError(f"segment_reduce: ids must be integers, not {ids.dtype}")
    if ids.size and not 0 <= ids.min() <= ids.max() < count:
        raise ValueError(
            f"segment_reduce: an id is {ids[(ids < 0) | (ids >= count)][0]},"
            f" but there are {count} groups"
        )
    ids = ids.astype(np.int64, copy=False)
    if count > SPARSE * ids.size:
        present, ranks = rd.unique_inverse(ids)
    else:
        occurs = rd.zeros(count, np.bool, device=ids.device)
        occurs[ids] = True
        present = rd.flatnonzero(occurs)
        ranks = ids if len(present) == count else (occurs.cumsum() - 1)[ids]
    return present, rd.Segments.from_ids(ranks, len(present))


def _per_row(vector: rd.Array, rows: rd.Array) -> rd.Array:
    return vector.reshape(-1, *[1] * (rows.ndim - 1)).astype(rows.real.dtype, copy=False)


def of_rows(values: rd.Array, ids: Any, op: str, count: int) -> Partial:
    values = rd.asarray(values)
    present, groups = _grouped(rd.asarray(ids, device=values.device), count)
    lengths = groups.lengths.to_device(values.device)
    if op in ("mean", "var", "std", "sum", "prod", "logsumexp"):
        # Only the last step rounds to 16 bits, and the mean of integers must not overflow.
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
    """They must be in the order of their rows."""
    ids, lengths, first, *rest = map(rd.concat, zip(*partials, strict=True))
    present, groups = _grouped(ids, count)
    merged = present, rd.segment_reduce(lengths, groups, "sum")
    if op in ("var", "std"):
        mean = rd.segment_reduce(first, groups, "mean", weights=lengths.astype(first.dtype))
        gaps = first - rd.segment_broadcast(mean, groups)
        return (
            *merged,
            mean,
            rd.segment_reduce(rest[0] + _per_row(lengths, gaps) * gaps * gaps, groups, "sum"),
        )
    if op.startswith("arg"):
        extreme = rd.segment_reduce(first, groups, op[3:])
        wins = (first == rd.segment_broadcast(extreme, groups)) | rd.isnan(first)
        positions = rest[0] + _per_row(rd.segment_cumsum(lengths, groups) - lengths, rest[0])
        return *merged, extreme, rd.segment_reduce(rd.where(wins, positions, 2**62), groups, "min")
    return *merged, rd.segment_reduce(first, groups, "sum" if op == "mean" else op)


def finish(partial: Partial, op: str, count: int, dtype: Any, empty: Any) -> rd.Array:
    ids, lengths, *_, rows = partial
    if op in ("mean", "var", "std"):
        rows = rows / _per_row(lengths, rows)
    rows = (rd.sqrt(rows) if op == "std" else rows).astype(dtype, copy=False)
    # Each group now has one row or none, so this only applies the rule for empty groups.
    has_identity = op in ("sum", "prod", "logsumexp", "any", "all")
    is_refused = empty is None and len(ids) < count
    rule = op if has_identity or is_refused else "first"
    return rd.segment_reduce(rows, rd.Segments.from_ids(ids, count), rule, empty=empty)
