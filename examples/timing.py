"""A timer that the examples share."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def timed(label: str, job: Callable[[], T], repeats: int = 3) -> T:
    """Runs `job` several times, prints its best time, and returns its result."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        result = job()
        times.append(time.perf_counter() - started)
    print(f"{label:>24}: {min(times) * 1e3:8.1f} ms")
    return result
