"""Transposed plans, which list the uses of each row of a table.

The gradient of a gathered row is the sum over its uses. A graph's indices are the same at every
step of training, so their transposed plan is cached.
"""

from __future__ import annotations

import weakref
from typing import Any, NamedTuple

import torch
from torch import Tensor

import raddle as rd
from raddle.torch._memory import as_array, rows_in_bounds

# Fewer indices than this are planned in about the time that a look-up takes.
_FEWEST_CACHED = 4096
_CACHE_BYTES = 1 << 30


class Uses:
    """The positions in a vector of indices, grouped by the table row that they name."""

    def __init__(self, order: rd.Array, segments: rd.Segments) -> None:
        # The positions, sorted by table row, and the consecutive groups that they form.
        self.order, self.segments = order, segments
        self._groups: tuple[weakref.ref[rd.Segments], rd.Array] | None = None

    def groups_in(self, plan: rd.Segments) -> rd.Array:
        """Returns ``plan.ids[order]``, which is kept for the latest plan."""
        known = self._groups
        if known is None or known[0]() is not plan:
            ids = plan.ids.to_device(self.order.device)
            known = self._groups = weakref.ref(plan), rows_in_bounds(ids, self.order)
        return known[1]


def without_negatives(indices: rd.Array, table_rows: int) -> rd.Array:
    """Returns ``indices`` as int64 that count from the start of the table."""
    indices = indices.astype(rd.int64, copy=False)
    if len(indices) and indices.min() < 0:
        return rd.where(indices < 0, indices + table_rows, indices)
    return indices


def uses_of_all_rows(indices: rd.Array, table_rows: int) -> Uses:
    """Returns a group for every row of the table."""
    plan = rd.Segments.from_ids(without_negatives(indices, table_rows), table_rows)
    positions = rd.Ragged(rd.arange(len(indices), device=indices.device), plan)
    return Uses(positions.values, positions.segments)


def uses_of_used_rows(indices: rd.Array, table_rows: int) -> tuple[rd.Array, Uses]:
    """Returns the rows that ``indices`` names, in ascending order, and a group for each.

    The cost does not depend on ``table_rows``.
    """
    indices = without_negatives(indices, table_rows)
    order = rd.argsort(indices, stable=True)
    ascending = rows_in_bounds(indices, order)
    is_boundary = rd.ones(len(indices) + 1, rd.bool, device=indices.device)
    is_boundary[1:-1] = ascending[1:] != ascending[:-1]
    offsets = rd.flatnonzero(is_boundary)
    return rows_in_bounds(ascending, offsets[:-1]), Uses(order, rd.Segments.from_offsets(offsets))


class _Entry(NamedTuple):
    # Version counters miss writes through `.numpy()` and `.data`, so a look-up compares the values.
    indices: rd.Array
    uses: Uses
    nbytes: int
    # Removes the entry when the memory of the indices is freed.
    owner: weakref.ref[Any]


# The least recently used entry comes first. A key names memory, not a tensor, because an
# expression such as `edges[0]` makes a new tensor at every step.
_CACHE: dict[tuple[Any, ...], _Entry] = {}


def is_worth_caching(indices: Tensor) -> bool:
    return bool(indices.numel() >= _FEWEST_CACHED)


def cached_uses(indices: Tensor, table_rows: int, device: torch.device) -> Uses:
    """Returns ``uses_of_all_rows`` on ``device``, and reuses it while ``indices`` is unchanged."""
    array = as_array(indices.to(device))
    if not is_worth_caching(indices):
        return uses_of_all_rows(array, table_rows)
    key = device, indices.data_ptr(), indices.dtype, array.shape, indices.stride(), table_rows
    entry = _CACHE.pop(key, None)
    if entry is None or not (entry.indices == array).all():
        # The plan has two int64 for each index, and one for each row of the table.
        nbytes = array.nbytes + 8 * (2 * len(array) + table_rows)
        if nbytes > _CACHE_BYTES:
            return uses_of_all_rows(array, table_rows)
        _make_room(nbytes)
        copy, forget = array.copy(), _CACHE.pop
        owner = weakref.ref(indices.untyped_storage(), lambda _: forget(key, None))
        entry = _Entry(copy, uses_of_all_rows(copy, table_rows), nbytes, owner)
    _CACHE[key] = entry
    return entry.uses


def _make_room(nbytes: int) -> None:
    # Iterate over a copy, because another thread or the garbage collector may remove entries.
    for key, entry in reversed(_CACHE.copy().items()):
        nbytes += entry.nbytes
        if nbytes > _CACHE_BYTES:
            _CACHE.pop(key, None)
