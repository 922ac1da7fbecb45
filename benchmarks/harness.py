"""Checks that all contestants of a job agree, then times them."""

import ctypes
import gc
import math
import statistics
import sys
import time
import timeit
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import raddle as rd

Call = Callable[[], Any]

ROUNDS = 5
SECONDS_PER_ROUND = 0.15
# The other threads must have been idle for this long before a contestant starts.
QUIET_SECONDS = 0.02


@dataclass
class Job:
    """One task, spelled for raddle and for each peer. A call returns what it made or changed."""

    ours: Call
    peers: dict[str, Call]
    moved_bytes: int = 0
    """The least traffic that the task needs: all it must read, plus all it must write."""
    tolerance: float = 0.0
    inner_loops: int = 1


@dataclass
class Measurement:
    name: str
    ours: float
    peers: dict[str, float]
    limit: float
    first_call: float
    peak_bytes: float

    @property
    def fastest_peer(self) -> str:
        return min(self.peers, key=self.peers.__getitem__)

    @property
    def ratio(self) -> float:
        return self.peers[self.fastest_peer] / self.ours


def updating(target: Any, update: Callable[[Any], object]) -> Call:
    """A call that changes ``target`` and returns it."""

    def call() -> Any:
        update(target)
        return target

    return call


def settle() -> None:
    """Waits, for a second at most, until no thread pool spins. PyTorch's may for 200 ms.

    It does not sleep: a core that has idled is slow for whoever comes first.
    """
    for _ in range(round(1 / QUIET_SECONDS)):
        others, end = time.process_time() - time.thread_time(), time.monotonic() + QUIET_SECONDS
        while time.monotonic() < end:
            pass
        if time.process_time() - time.thread_time() - others < QUIET_SECONDS / 10:
            return


def measure(name: str, job: Job) -> Measurement:
    gc.collect()
    settle()
    rd.empty_cache()
    before = _reset_peak_memory()
    started = time.perf_counter()
    answer = job.ours()
    first_call = time.perf_counter() - started
    peak_bytes = _memory("VmHWM") - before
    for peer, call in job.peers.items():
        _compare(f"{name}: {peer}", call(), answer, job.tolerance)
    del answer

    source, target = (rd.ones(job.moved_bytes // 2, "uint8") for _ in range(2))
    calls = {"raddle": job.ours, **job.peers, "limit": lambda: target.__setitem__(..., source)}
    best = dict.fromkeys(calls, math.inf)
    # Tiny calls start no threads, so they can take turns quickly, which evens out a noisy machine.
    is_tiny = job.inner_loops > 1
    rounds, seconds = (20 * ROUNDS, 0.0) if is_tiny else (ROUNDS, SECONDS_PER_ROUND)
    for turn in range(rounds):
        for contestant, call in calls.items():
            # A peer that is far behind another needs no second look.
            is_outclassed = contestant in job.peers and best[contestant] > 2 * min(
                map(best.__getitem__, job.peers)
            )
            if turn == 0 or not is_outclassed:
                if not is_tiny:
                    settle()
                best[contestant] = min(
                    best[contestant], _median_time(call, job.inner_loops, seconds)
                )
    ours, limit = best.pop("raddle"), best.pop("limit")
    return Measurement(
        name, ours, best, limit if job.moved_bytes else math.nan, first_call, peak_bytes
    )


def _median_time(call: Call, loops: int, seconds: float) -> float:
    times: list[float] = []
    while len(times) < 3 or sum(times) < seconds:
        times.append(timeit.timeit(call, number=loops))
    return statistics.median(times) / loops


def _compare(label: str, theirs: Any, ours: Any, tolerance: float) -> None:
    if isinstance(ours, tuple):
        for pair in zip(theirs, ours, strict=True):
            _compare(label, pair[0], pair[1], tolerance)
        return
    theirs, ours = np.asarray(theirs).squeeze(), np.asarray(ours).squeeze()
    if theirs.shape != ours.shape or not np.allclose(theirs, ours, tolerance, tolerance):
        raise AssertionError(f"{label} disagrees with raddle")


def _reset_peak_memory() -> float:
    if sys.platform == "linux":
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")
    return _memory("VmRSS")


def _memory(key: str) -> float:
    if sys.platform != "linux":
        return math.nan
    return 1024 * int(Path("/proc/self/status").read_text().split(f"{key}:")[1].split()[0])
