"""The operator ``torch.ops.raddle.sum_by_ids``, which adds each row directly to its group's total.

For rows of one number, a plan would be larger than the rows, and slower to make than the sums.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

import raddle as rd
from raddle.torch._groups import fake_count
from raddle.torch._memory import as_array
from raddle.torch._registration import differentiate_by, operator

# Rows are added in blocks of about this many, which bounds the memory of casts and partitions.
_BLOCK_ROWS = 1 << 17
# The length of a piece in a segment sum. A longer group needs more than one running total.
_SHORT_ROWS = 256


def _total_dtype(dtype: torch.dtype) -> torch.dtype:
    if dtype.is_floating_point or dtype.is_complex:
        return torch.promote_types(dtype, torch.float32)
    return torch.uint64 if dtype == torch.uint64 else torch.int64


def _fake_sum_by_ids(values: Tensor, ids: Tensor, groups: Tensor | None) -> Tensor:
    shape = (fake_count(ids, groups), *values.shape[1:])
    return values.new_empty(shape, dtype=_total_dtype(values.dtype))


@operator(_fake_sum_by_ids, columnwise=["values"])
def sum_by_ids(values: Tensor, ids: Tensor, groups: Tensor | None) -> Tensor:
    """Sums the rows that have each id, in at least float32 or in 64-bit integers.

    ``groups`` is the number of groups, encoded by ``count_as_shape``.
    """
    numbers, given = as_array(ids), None if groups is None else len(groups)
    # Read as unsigned, a negative id is huge, so one maximum checks both bounds.
    needed = int(numbers.view(f"u{numbers.itemsize}").max()) + 1 if len(numbers) else 0
    count = needed if given is None else given
    if needed > min(count, np.iinfo(numbers.dtype).max + 1) or count >= 1 << 40:
        # Planning raises the error that names the bad id, or the impossible count.
        rd.Segments.from_ids(numbers, given)
    totals = values.new_empty((count, *values.shape[1:]), dtype=_total_dtype(values.dtype))
    _store_sums(as_array(totals), as_array(values), numbers)
    return totals


def _store_sums(totals: rd.Array, values: rd.Array, ids: rd.Array) -> None:
    if totals.size == 0:
        return
    if totals.dtype.kind in "iu" or _are_groups_short(ids, len(totals), scratch=totals):
        totals.fill(0)
        for block in _blocks(len(ids), _BLOCK_ROWS * rd.get_num_threads() // 2):
            rd.add.at(totals, ids[block], values[block])
        return
    # One running total would lose the precision of a long group, so add up blocks in float64.
    wide = rd.zeros_like(totals, dtype=rd.result_type(totals, rd.float64))
    blocks = _blocks(len(ids), max(_BLOCK_ROWS, len(totals)))
    if wide.dtype != totals.dtype:
        for block in blocks:
            rd.add.at(wide, ids[block], values[block])
    else:
        for block in blocks:
            totals.fill(0)
            rd.add.at(totals, ids[block], values[block])
            wide += totals
    totals[...] = wide


def _blocks(rows: int, step: int) -> list[slice]:
    return [slice(first, first + step) for first in range(0, rows, step)]


def _are_groups_short(ids: rd.Array, count: int, scratch: rd.Array) -> bool:
    """Whether no group has many more than ``_SHORT_ROWS`` rows, to judge by a fixed sample."""
    if not _SHORT_ROWS <= len(ids) < _SHORT_ROWS * count:
        return len(ids) < _SHORT_ROWS
    thinning = 16 if len(ids) > _BLOCK_ROWS else 1
    if thinning > 1:
        ids = ids[: len(ids) // 1024 * 1024].reshape(-1, 1024)[:, : 1024 // thinning]
    counts = scratch.reshape(-1).view(rd.uint8)[:count]
    counts.fill(0)
    rd.add.at(counts, ids, 1)
    # Counts of one byte add up to the number of ids unless one of them has overflowed.
    return int(counts.sum()) == ids.size and int(counts.max()) < _SHORT_ROWS // thinning


def _save(ctx: Any, result: Tensor, values: Tensor, ids: Tensor, groups: Tensor | None) -> None:
    ctx.values_dtype = values.dtype
    ctx.save_for_backward(ids)
    ctx.save_for_forward(ids, groups)


def _vjp(ctx: Any, dy: Tensor, needed: Sequence[bool]) -> tuple[Tensor | None, ...]:
    (ids,) = ctx.saved_tensors
    return dy.index_select(0, ids.to(dy.device, torch.int64)).to(ctx.values_dtype), None, None


differentiate_by(
    sum_by_ids, _save, _vjp, lambda ctx, saved, d_values, *_: sum_by_ids(d_values, *saved)
)
