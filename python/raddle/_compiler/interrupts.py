"""Lets Ctrl-C end the wait for a native compiler, which cannot itself be interrupted."""

from __future__ import annotations

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")


def interruptibly(work: Callable[[], T]) -> T:
    """Runs ``work`` on a new thread, so that the waiting main thread can still handle Ctrl-C."""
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
        # Python cannot start a thread while the interpreter shuts down.
        return work()
    return result.result()
