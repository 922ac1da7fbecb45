"""Reads the stand-in's counts, and makes its calls fail."""

import contextlib
import ctypes
import dataclasses
import gc


@dataclasses.dataclass
class Counts:
    """Calls that the driver accepted, from all threads and on all devices.

    The waits are the host's explicit ones. A download also waits, but counts only as a download.
    """

    launches: int = 0
    memsets: int = 0
    downloads: int = 0
    uploads: int = 0
    device_copies: int = 0
    stream_waits: int = 0
    context_waits: int = 0
    event_waits: int = 0
    allocations: int = 0
    frees: int = 0

    @property
    def waits(self):
        return self.stream_waits + self.context_waits + self.event_waits

    @property
    def launches_and_waits(self):
        """The two figures of a budget, in which a copy to or from the host counts as a wait."""
        return self.launches, self.waits + self.downloads + self.uploads


def _driver():
    return ctypes.CDLL("libcuda.so.1")


def _totals():
    totals = (ctypes.c_long * len(dataclasses.fields(Counts)))()
    _driver().standin_read_counts(totals)
    return totals


@contextlib.contextmanager
def counting():
    """Yields a `Counts`, which is filled in with the block's calls when the block ends."""
    # Collecting an earlier test's kernel or imported array would add a wait to the counts.
    gc.disable()
    counts, before = Counts(), _totals()
    try:
        yield counts
    finally:
        gc.enable()
    for field, start, end in zip(dataclasses.fields(Counts), before, _totals(), strict=True):
        setattr(counts, field.name, end - start)


@contextlib.contextmanager
def failing(status, function="", *, after=0, times=1):
    """In the block, `after` calls of `function` succeed, and then `times` calls fail with `status`.

    With no name, any call counts, except those that get or set the current context. A status that
    CUDA makes sticky disables the context, so test such a status in a separate process.
    """
    _driver().standin_fail(function.encode(), status, ctypes.c_long(after), ctypes.c_long(times))
    try:
        yield
    finally:
        _driver().standin_fail(b"", 0, ctypes.c_long(0), ctypes.c_long(0))
