"""Learns with one wait whether the checks of several launches have passed."""

from __future__ import annotations

import functools
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from raddle._api.creation import zeros
from raddle._raddle import Array, SegmentLauncher

# The layout of the status array, which ``loop_prelude.h`` defines.
STATUS_WORDS = 4
_HAS_FAULT, _DIFFERS = 1, 3
_MAX_COMPARING_WORK_ITEMS = 1 << 20

# For each device, the status arrays that are all zeros, and that no queued kernel uses.
_CLEAN_STATUSES: dict[str, list[Array]] = {}
# The status arrays that have not been read yet, by id. If a call fails first, its status is never
# freed, because a CUDA graph may have captured a kernel that writes there.
_UNREAD_STATUSES: dict[int, Array] = {}


@functools.cache
def _comparison(device: str, item_size: int) -> SegmentLauncher:
    source = (Path(__file__).parent / "compare.c").read_text()
    definitions = f"#define Item u{8 * item_size}\n#define DIFFERS {_DIFFERS}\n"
    return SegmentLauncher.for_gpu(device, definitions + source)


class Verdict:
    def __init__(self, device: str) -> None:
        self._device = device
        self._status: Array | None = None
        # Raises the error of the program that has been launched, if one of its checks has failed.
        self.report: Callable[[], NoReturn] | None = None
        self.is_known_failure = False

    def status(self) -> Array:
        """The array in which a kernel records a failure."""
        if self._status is None:
            try:
                self._status = _CLEAN_STATUSES[self._device].pop()
            except LookupError:
                self._status = zeros(STATUS_WORDS, "int64", device=self._device)
            _UNREAD_STATUSES[id(self._status)] = self._status
        return self._status

    def settle(self) -> None:
        """Raises the error of a failed check. It waits only if a kernel had a check."""
        self._settled_status()

    def are_equal(self, a: Array, b: Array) -> bool:
        """Compares contiguous vectors of one length and dtype, and settles with the same wait."""
        work_items = min(len(a), _MAX_COMPARING_WORK_ITEMS)
        _comparison(self._device, a.itemsize).launch(work_items, [a, b, self.status()])
        return not self._settled_status()[_DIFFERS]

    def _settled_status(self) -> list[int]:
        status, report, self._status, self.report = self._status, self.report, None, None
        words: list[int] = [0] * STATUS_WORDS if status is None else status.tolist()
        _UNREAD_STATUSES.pop(id(status), None)
        if report and (words[_HAS_FAULT] or self.is_known_failure):
            report()
        if status is not None and not any(words):
            _CLEAN_STATUSES.setdefault(self._device, []).append(status)
        return words
