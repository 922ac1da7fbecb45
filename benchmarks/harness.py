"""Checks that raddle and its peers give the same result for a job, then times them."""

import ctypes
import gc
import inspect
import math
import statistics
import sys
import time
import timeit
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import raddle as rd

Call = Callable[[], Any]

ROUNDS = 5
SECONDS_PER_ROUND = 0.15
# All other threads must have been idle for this long before a call is timed.
QUIET_SECONDS = 0.02
# Growth is measured from this fraction of a job's size to its full size.
SMALL_SCALE = 0.1
# Resident memory is too coarse to give the growth of a peak below this size.
LEAST_PEAK_BYTES = 1 << 19


@dataclass
class Job:
    """One benchmark, written for raddle and each peer. A call returns its result or target."""

    ours: Call
    peers: dict[str, Call]
    moved_bytes: int = 0
    """The minimum memory traffic of the job: the bytes it must read plus those it must write."""
    tolerance: float = 0.0
    inner_loops: int = 1
    may_differ: float = 0.0
    """The share of the results that may be outside the tolerance."""
    loop: Call | None = None
    """A hand-written loop, which is timed too but is not counted among the peers."""
    rounds: int = ROUNDS
    compiles: bool = False
    """Whether the first call runs a compiler. Peak memory is then taken from the second call."""

    @property
    def rivals(self) -> dict[str, Call]:
        return self.peers | ({"loop": self.loop} if self.loop else {})


@dataclass
class Measurement:
    """A job's times in seconds. `limit` is the time to copy the job's `moved_bytes`."""

    name: str
    ours: float
    peers: dict[str, float]
    limit: float
    first_call: float
    peak_bytes: float
    loop: float
    peer_peaks: dict[str, float]
    """The peak memory of each peer's first call, in bytes."""
    is_tiny: bool
    time_growth: float = math.nan
    """raddle's time at the full size, divided by its time at `SMALL_SCALE` of that size."""
    memory_growth: float = math.nan
    """The same ratio for raddle's peak memory."""

    @property
    def fastest_peer(self) -> str:
        return min(self.peers, key=self.peers.__getitem__)

    @property
    def ratio(self) -> float:
        return self.peers[self.fastest_peer] / self.ours

    @property
    def growth(self) -> str:
        factors = (self.time_growth, self.memory_growth)
        return ", ".join("-" if math.isnan(factor) else f"{factor:.0f}" for factor in factors)

    def list_peers(self, shows_all: bool) -> str:
        peers = sorted(self.peers, key=self.peers.__getitem__)[: None if shows_all else 1]
        return ", ".join(f"{peer} {duration(self.peers[peer])}" for peer in peers)


def duration(seconds: float) -> str:
    return f"{seconds * 1e3:.1f} ms" if seconds > 1e-4 else f"{seconds * 1e9:.0f} ns"


def mebibytes(size: float) -> str:
    return f"{max(size, 0) / 2**20:.0f}"


def updating(target: Any, update: Callable[[Any], object]) -> Call:
    """Returns a call that applies ``update`` to ``target``, and then returns ``target``."""

    def call() -> Any:
        update(target)
        return target

    return call


def settle() -> None:
    """Waits up to a second for other threads to go idle. PyTorch's workers may spin for 200 ms.

    This function busy-waits, because a core that has slept would slow down the next timed call.
    """
    for _ in range(round(1 / QUIET_SECONDS)):
        others, end = time.process_time() - time.thread_time(), time.monotonic() + QUIET_SECONDS
        while time.monotonic() < end:
            pass
        if time.process_time() - time.thread_time() - others < QUIET_SECONDS / 10:
            return


def measure_job(make: Callable[..., Job]) -> Measurement:
    """Measures the job that ``make(rng)`` returns, whose name is the docstring of ``make``.

    If ``make`` also takes a ``scale`` that multiplies the job's size, the result includes growth.
    """
    result = measure(str(make.__doc__), make(np.random.default_rng(0)))
    if "scale" not in inspect.signature(make).parameters:
        return result
    return with_growth(result, make(np.random.default_rng(0), scale=SMALL_SCALE))


def with_growth(result: Measurement, small: Job) -> Measurement:
    """Adds the growth from ``small``, which is the same job at ``SMALL_SCALE`` of its size."""
    seconds, peak_bytes = time_and_peak(small.ours)
    memory_growth = result.peak_bytes / peak_bytes if peak_bytes >= LEAST_PEAK_BYTES else math.nan
    return replace(result, time_growth=result.ours / seconds, memory_growth=memory_growth)


def time_and_peak(call: Call) -> tuple[float, float]:
    """Returns a call's time, and the peak memory of its first run."""
    peak_bytes = _first_call(call)[2]
    return min(_median_time(call, 1, SMALL_SCALE * SECONDS_PER_ROUND) for _ in range(3)), peak_bytes


def measure(name: str, job: Job) -> Measurement:
    gc.collect()
    answer, first_call, peak_bytes = _first_call(job.ours)
    peer_peaks = {}
    for rival, call in job.rivals.items():
        theirs, _, peer_peaks[rival] = _first_call(call)
        _compare(f"{name}: {rival}", theirs, answer, job.tolerance, job.may_differ)
        del theirs
    del answer
    if job.compiles:
        peak_bytes = _first_call(job.ours)[2]
        peer_peaks = {peer: _first_call(call)[2] for peer, call in job.peers.items()}
    peer_peaks.pop("loop", None)

    source, target = (rd.ones(job.moved_bytes // 2, "uint8") for _ in range(2))
    calls = {"raddle": job.ours, **job.rivals}
    if job.moved_bytes:
        calls["limit"] = lambda: target.__setitem__(..., source)
    best = dict.fromkeys(calls, math.inf)
    # Tiny calls start no threads, so the libraries can alternate in many short rounds, which
    # spreads the machine's noise evenly among them.
    is_tiny = job.inner_loops > 1
    rounds, seconds = (20 * job.rounds, 0.0) if is_tiny else (job.rounds, SECONDS_PER_ROUND)
    for round_number in range(rounds):
        for library, call in calls.items():
            # After the first round, skip a peer that takes over twice as long as the fastest peer.
            is_outclassed = library in job.peers and best[library] > 2 * min(
                map(best.__getitem__, job.peers)
            )
            if round_number == 0 or not is_outclassed:
                if not is_tiny:
                    settle()
                best[library] = min(best[library], _median_time(call, job.inner_loops, seconds))
    ours, limit, loop = (best.pop(key, math.nan) for key in ("raddle", "limit", "loop"))
    return Measurement(name, ours, best, limit, first_call, peak_bytes, loop, peer_peaks, is_tiny)


def check(name: str, job: Job, answer: Any) -> None:
    """Raises an ``AssertionError`` unless every rival agrees with raddle's ``answer``."""
    for rival, call in job.rivals.items():
        _compare(f"{name}: {rival}", call(), answer, job.tolerance, job.may_differ)


def _first_call(call: Call) -> tuple[Any, float, float]:
    """Returns a call's result, its time, and how far it raised the process's resident memory."""
    settle()
    rd.empty_cache()
    before = _reset_peak_memory()
    started = time.perf_counter()
    result = call()
    return result, time.perf_counter() - started, _memory("VmHWM") - before


def _median_time(call: Call, loops: int, seconds: float) -> float:
    times: list[float] = []
    while len(times) < 3 or sum(times) < seconds:
        times.append(timeit.timeit(call, number=loops))
    return statistics.median(times) / loops


def _compare(label: str, theirs: Any, ours: Any, tolerance: float, may_differ: float = 0) -> None:
    if isinstance(ours, tuple):
        for pair in zip(theirs, ours, strict=True):
            _compare(label, pair[0], pair[1], tolerance, may_differ)
        return
    theirs, ours = np.asarray(theirs).squeeze(), np.asarray(ours).squeeze()
    if theirs.shape != ours.shape:
        raise AssertionError(f"{label} gives the shape {theirs.shape}, and raddle {ours.shape}")
    wrong = np.count_nonzero(~np.isclose(theirs, ours, tolerance, tolerance, equal_nan=True))
    if wrong > math.ceil(may_differ * ours.size):
        raise AssertionError(f"{label} disagrees with raddle in {wrong} of {ours.size} values")


def _reset_peak_memory() -> float:
    if sys.platform == "linux":
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")
    return _memory("VmRSS")


def _memory(key: str) -> float:
    if sys.platform != "linux":
        return math.nan
    return 1024 * int(Path("/proc/self/status").read_text().split(f"{key}:")[1].split()[0])
