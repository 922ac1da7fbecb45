"""Lets Ctrl-C end the wait for a native compiler, which cannot itself be interrupted."""

from __future__ import annotations

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")


def interruptibly(work: Callable[[], T]) -> T:
    """Only the main thread hears Ctrl-C, so it leaves the work to another thread, and waits."""
    if threading.current_thread() is not threading.main_thread():
        return work()
    result: Future[T] = Future()

    def run() -> None:
        try:
            result.set_result(work())
        except BaseException as error:  # noqa: BLE001 (the waiting thread raises it)
            result.set_exception(error)

    try:
        threading.Thread(target=run, name="raddle compiler", daemon=True).start()
    except RuntimeError:
        # No thread can start while Python exits.
        return work()
    return result.result()
