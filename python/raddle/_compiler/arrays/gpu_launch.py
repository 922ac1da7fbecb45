"""Launches a ``per_segment`` program on a GPU, with the heap and status of ``loop_prelude.h``."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from raddle._api.creation import empty, zeros
from raddle._raddle import Array, SegmentLauncher, argmin, flatnonzero

_STATUS_WORDS = _FAULT_WORDS = 4
_HEAP_UNIT = 64
# More groups than this are shared among this many work-items, which bounds the scratch memory.
# ``loop_prelude.h`` relies on this limit and on ``_MAX_HEAP``.
_MAX_WORK_ITEMS = 1 << 16
_FIRST_BUFFER_BYTES = 1024
# A heap grows to this size before fewer work-items share it.
_LARGE_HEAP = 1 << 28
_MAX_HEAP = _HEAP_UNIT << 31


def launch(
    launcher: SegmentLauncher,
    device: str,
    count: int,
    arguments: list[Any],
    buffer_count: int,
    summed: Sequence[Array],
) -> list[int] | None:
    """Returns the failed check of the lowest group that has one.

    If the scratch memory runs out, the launch is repeated with a larger heap or fewer work-items.
    The program adds into the ``summed`` arrays, so they are restored first.
    """
    before = [(array, array.copy()) for array in summed if buffer_count]
    work_items = min(count, _MAX_WORK_ITEMS)
    heap_bytes = min(work_items * buffer_count * _FIRST_BUFFER_BYTES, _LARGE_HEAP) + _HEAP_UNIT
    while count:
        status = zeros(_STATUS_WORDS + _FAULT_WORDS * work_items, "int64", device=device)
        heap = empty(heap_bytes, "uint8", device=device)
        launcher.launch(work_items, [*arguments, status, heap, count])
        _, has_fault, wanted = status[:3].tolist()
        del heap
        if not wanted:
            return _first_fault(status) if has_fault else None
        for array, copy in before:
            array[...] = copy
        if heap_bytes >= _LARGE_HEAP and work_items > 1 and 2 * wanted < heap_bytes:
            work_items = max(1, work_items // 8)
        else:
            heap_bytes += max(2 * wanted, min(3 * heap_bytes, _LARGE_HEAP))
        if heap_bytes > _MAX_HEAP:
            raise MemoryError(f"per_segment: one group needs over {_MAX_HEAP} bytes on {device}")
    return None


def _first_fault(status: Array) -> list[int]:
    rows = status[_STATUS_WORDS:].reshape(-1, _FAULT_WORDS)
    failed = rows[flatnonzero(rows[:, 0])]
    check, *rest = failed[int(argmin(failed[:, 1]))].tolist()
    return [check - 1, *rest]
