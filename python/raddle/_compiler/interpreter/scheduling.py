"""Runs the work-items of one group in turn, each up to its next barrier.

Python can suspend an ordinary call only by keeping its thread. So the first work-item to reach a
barrier stays on the caller's thread, and waits there while each of the others runs on a thread of
its own. Only one thread runs at a time, and a kernel with no barrier starts no thread.
"""

from __future__ import annotations

import collections
import contextvars
import ctypes
import functools
import itertools
import sys
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import CodeType, FrameType
from typing import Any

import numpy as np

from raddle._compiler.frontend.intrinsics import RUNNING
from raddle._compiler.interpreter import folds
from raddle._raddle import KernelError

# The chain of calls from the kernel to an intrinsic.
Site = tuple[tuple[Any, int], ...]


@dataclass(frozen=True)
class Launch:
    groups: tuple[int, ...]
    group_size: tuple[int, ...]
    # Whether the user chose the groups, and did not launch with `forall`.
    has_groups: bool
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]
    array_type: type[np.ndarray[Any, Any]]


class _Cancelled(BaseException):
    """Unwinds a suspended work-item after another has failed."""


def indices(shape: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
    """Yields each index of a shape, without first listing a range that may be huge."""
    if not shape:
        yield ()
    elif all(shape):
        yield from ((*rest, last) for rest in indices(shape[:-1]) for last in range(shape[-1]))


class Group:
    def __init__(self, launch: Launch, ids: tuple[int, ...]) -> None:
        self.launch, self.ids = launch, ids
        self.shared: dict[Site, Any] = {}
        self.error: BaseException | None = None
        self._unstarted = enumerate(indices(launch.group_size))
        self._suspended: collections.deque[WorkItem] = collections.deque()
        # The barrier of this round, and the values that the work-items have brought to it.
        self._site: Site | None = None
        self._fold_name = ""
        self._values: dict[int, Any] = {}
        self._results: dict[int, Any] = {}

    def run(self) -> None:
        try:
            for nth, local_ids in self._unstarted:
                WorkItem(self, nth, local_ids).run()
                while self._suspended and not self.error:
                    self._finish_round()
                if self.error:
                    raise self.error
        finally:
            for item in self._suspended:
                item.cancel()

    def meet(self, item: WorkItem, site: Site, fold_name: str, value: Any) -> Any:
        """Returns once all other work-items have reached the barrier, or have returned."""
        if self._site not in (None, site):
            raise KernelError(
                "this barrier is inside a branch or loop whose condition differs within a group;"
                " an earlier work-item waits at another barrier"
            )
        self._site, self._fold_name, self._values[item.nth] = site, fold_name, value
        if item.thread:
            item.suspend()
        else:
            self._finish_round()
            if self.error:
                raise _Cancelled
        return self._results.get(item.nth)

    def _finish_round(self) -> None:
        """Runs each work-item that is not on the caller's thread up to its next barrier."""
        started = (WorkItem(self, *own) for own in self._unstarted)
        waiting = (self._suspended.popleft() for _ in range(len(self._suspended)))
        for item in itertools.chain(waiting, started):
            if item.resume():
                self._suspended.append(item)
            if self.error:
                return
        values, self._values, self._site = self._values, {}, None
        self._results = folds.fold(self._fold_name, values) if self._fold_name and values else {}


class WorkItem:
    """Implements ``intrinsics.WorkItem``."""

    def __init__(self, group: Group, nth: int, local_ids: tuple[int, ...]) -> None:
        self._group, self.nth, self.local_ids, self.group_ids = group, nth, local_ids, group.ids
        self.groups, self.group_size = group.launch.groups, group.launch.group_size
        self.ndim = len(local_ids)
        self.thread: threading.Thread | None = None
        self._is_finished = self._is_cancelled = False

    def run(self) -> None:
        group, launch, token = self._group, self._group.launch, RUNNING.set(self)
        try:
            if launch.function(*launch.arguments, **launch.keywords) is not None:
                raise KernelError("a kernel returns nothing; write the result to an array")
        except _Cancelled:
            pass
        except BaseException as error:  # noqa: BLE001
            error.add_note(f"in {self}")
            group.error = group.error or error
        finally:
            RUNNING.reset(token)

    def __str__(self) -> str:
        local, group = (x[0] if self.ndim == 1 else x for x in (self.local_ids, self.group_ids))
        has_groups = self._group.launch.has_groups
        return f"work-item {local} of group {group}" if has_groups else f"work-item {group}"

    def resume(self) -> bool:
        """Runs this work-item on its own thread, and returns whether it stopped at a barrier."""
        try:
            if self.thread:
                self._may_run.release()
            else:
                self._start()
            # An endless wait could miss a signal that arrives just before it.
            while not self._has_stopped.acquire(timeout=0.1):
                pass
        except KeyboardInterrupt:
            # Ctrl-C reaches only the main thread, and the work-item may be in an endless loop.
            if self.thread and self.thread.ident:
                ident, error = ctypes.c_ulong(self.thread.ident), ctypes.py_object(_Cancelled)
                ctypes.pythonapi.PyThreadState_SetAsyncExc(ident, error)
            self._is_cancelled = True
            self._may_run.release()
            raise
        return not self._is_finished

    def _start(self) -> None:
        self._may_run, self._has_stopped = threading.Semaphore(0), threading.Semaphore(0)
        # The thread inherits the debugger's breakpoints, and settings such as `np.errstate`.
        tracer, context = sys.gettrace(), contextvars.copy_context()

        def run() -> None:
            try:
                if sys.gettrace() is None:
                    sys.settrace(tracer)
                context.run(self.run)
            finally:
                self._is_finished = True
                self._has_stopped.release()

        self.thread = threading.Thread(target=run, name=str(self), daemon=True)
        self.thread.start()

    def suspend(self) -> None:
        if not self._is_cancelled:
            self._has_stopped.release()
            self._may_run.acquire()
        if self._is_cancelled:
            raise _Cancelled

    def cancel(self) -> None:
        self._is_cancelled = True
        self.resume()

    def barrier(self) -> None:
        self.combine("", None)

    def combine(self, name: str, value: Any) -> Any:
        return self._group.meet(self, self._site_in_group(), name, value)

    def allocate(self, shape: Any, dtype: Any, is_shared: bool) -> Any:
        if not is_shared:
            return self._unset_array(shape, dtype)
        site, arrays = self._site_in_group(), self._group.shared
        if site not in arrays:
            arrays[site] = self._unset_array(shape, dtype)
        return arrays[site]

    def _unset_array(self, shape: Any, dtype: Any) -> Any:
        """The elements start as NaN or a huge integer, so that reading one too early shows."""
        name = getattr(dtype, "name", None)
        dtype = np.dtype(name if isinstance(name, str) else dtype)
        value = np.iinfo(dtype).max if dtype.kind in "iu" else np.nan
        return np.full(shape, value, dtype).view(self._group.launch.array_type)

    def _site_in_group(self) -> Site:
        """Identifies a call that needs work-groups, as inlining the calls would."""
        if not self._group.launch.has_groups:
            raise KernelError(
                "this kernel needs work-groups; launch it as k.interpret[groups, group_size](...)"
            )
        site = []
        frame: FrameType | None = sys._getframe(1)
        while frame and frame.f_code is not WorkItem.run.__code__:
            # Python may specialize a call, and so move `f_lasti` within it. Its columns stay.
            site.append((frame.f_code, _position_number(frame.f_code, frame.f_lasti)))
            frame = frame.f_back
        return tuple(site)


@functools.lru_cache(1024)
def _position_number(code: CodeType, offset: int) -> int:
    """Returns the first instruction that has the same source span as the one at a byte offset."""
    positions = [*code.co_positions()]
    return positions.index(positions[offset // 2])
