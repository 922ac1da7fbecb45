"""Groups rows by the index that they gather, and caches the result, because graphs recur."""

from __future__ import annotations

import threading
from typing import NamedTuple

from raddle._api.creation import arange
from raddle._compiler.arrays.gpu.verdict import Verdict
from raddle._raddle import Array, Batch, Segments, segment_broadcast

_MAX_ENTRIES, _MAX_BYTES = 8, 1 << 29


class Inversion(NamedTuple):
    # For each row of the gathered table, the rows that gather it, in their order.
    rows: Batch
    # The group of each of those rows.
    groups: Array


class _Entry(NamedTuple):
    indices: Array
    table_length: int
    segments: Batch | None
    inversion: Inversion

    @property
    def size(self) -> int:
        return self.indices.nbytes + 2 * self.inversion.groups.nbytes + 8 * self.table_length

    def serves(
        self, indices: Array, table_length: int, segments: Batch | None, verdict: Verdict | None
    ) -> bool:
        own, kept = self.segments, self.indices
        return (
            (kept.shape, kept.dtype, kept.device) == (indices.shape, indices.dtype, indices.device)
            and self.table_length == table_length
            and (own.shares_segments(segments) if own and segments else own is segments)
            and (verdict.are_equal(kept, indices) if verdict else bool((kept == indices).all()))
        )


_ENTRIES: list[_Entry] = []
_LOCK = threading.Lock()


def invert(
    indices: Array, table_length: int, segments: Batch | None, verdict: Verdict | None
) -> Inversion:
    """``segments`` groups the rows, or else each is a group of its own.

    A negative index counts from the end, and an index of ``table_length`` is left out. A GPU's
    verdict is settled before the indices are trusted.
    """
    serving = (x for x in [*_ENTRIES] if x.serves(indices, table_length, segments, verdict))
    if (entry := next(serving, None)) is None:
        if verdict:
            verdict.settle()
        kept = indices.copy()
        entry = _Entry(kept, table_length, segments, _inverted(kept, table_length, segments))
    with _LOCK:
        recent = [entry, *(x for x in _ENTRIES if x is not entry)][:_MAX_ENTRIES]
        # On a GPU, an inversion takes several times as long as the gradient that needs it. So the
        # latest one stays whatever its size, which is about twice that of the caller's indices.
        while sum(x.size for x in recent[bool(verdict) :]) > _MAX_BYTES:
            recent.pop()
        _ENTRIES[:] = recent
    return entry.inversion


def clear() -> None:
    with _LOCK:
        _ENTRIES.clear()


def _inverted(indices: Array, table_length: int, segments: Batch | None) -> Inversion:
    device, group_count = indices.device, len(segments.segments) if segments else 0
    if len(indices) and int(indices.min()) < 0:
        indices = indices + (indices < 0) * table_length
    by_index = Segments.from_ids(indices, table_length + 1)
    rows = Batch(arange(len(indices), dtype="int32", device=device), by_index)
    rows = rows.select(slice(table_length))
    if segments is None:
        return Inversion(rows, rows.values)
    groups = segment_broadcast(arange(group_count, dtype="int32", device=device), segments.segments)
    return Inversion(rows, groups[rows.values])
