"""Streams and events. A device has one queue, so work runs in the order in which it was issued."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Awaitable, Callable, Iterator
from typing import Any, Self

import raddle as rd


class Stream:
    def synchronize(self) -> None:
        rd.synchronize()

    @contextlib.contextmanager
    def auto_synchronize(self) -> Iterator[Self]:
        yield self
        self.synchronize()

    def add_callback(self, callback: Callable[[Stream, int, Any], object], arg: Any = None) -> None:
        """Waits for the earlier work, and then calls ``callback(stream, 0, arg)``."""
        self.synchronize()
        callback(self, 0, arg)

    def async_done(self) -> Awaitable[Stream]:
        import asyncio

        def finish() -> Stream:
            self.synchronize()
            return self

        return asyncio.get_running_loop().run_in_executor(None, finish)


_DEFAULT_STREAM = Stream()


def default_stream() -> Stream:
    return _DEFAULT_STREAM


class Event:
    """A point in time. Recording it waits for the earlier work, and then reads the host's clock."""

    def __init__(self, timing: bool = True) -> None:
        self._seconds: float | None = None

    def record(self, stream: object = 0) -> None:
        rd.synchronize()
        self._seconds = time.perf_counter()

    def query(self) -> bool:
        return True

    def synchronize(self) -> None:
        """Returns at once, because ``record`` has waited."""

    def wait(self, stream: object = 0) -> None:
        """Returns at once, because ``record`` has waited."""

    def elapsed_time(self, evtend: Event) -> float:
        """The milliseconds from this event to ``evtend``."""
        if self._seconds is None or evtend._seconds is None:
            raise RuntimeError("elapsed_time: record both events first")
        return 1000 * (evtend._seconds - self._seconds)


def event_elapsed_time(evtstart: Event, evtend: Event) -> float:
    return evtstart.elapsed_time(evtend)
