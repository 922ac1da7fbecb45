"""Records a call's tasks on one thread, and replays them on many imaginary workers."""

import heapq
import statistics
import time
import timeit
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import raddle as rd
from raddle._raddle import _record_tasks

# The pool's own settings: how long an idle worker spins, and how many workers one thread wakes.
SPIN_SECONDS = 100e-6
FAN_OUT = 4
# These two costs are assumed: opening and closing a region, and one level of the tree of wakes.
REGION_SECONDS = 3e-6
WAKE_SECONDS = 25e-6

REPEATS = 5


@dataclass
class Trace:
    """One call. ``serial[n]`` precedes the tasks in ``regions[n]``, and ``serial[-1]`` ends it."""

    serial: list[float]
    regions: list[list[float]]

    @property
    def work(self) -> float:
        return sum(self.serial) + sum(map(sum, self.regions))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.regions))


def record(call: Callable[[], object], threads: int) -> Trace:
    """Times the tasks into which ``call`` is divided for ``threads`` threads, in CPU time."""
    ends: list[float] = []

    def timed() -> None:
        ends.append(time.thread_time())
        call()
        ends.append(time.thread_time())

    previous = rd.get_num_threads()
    rd.set_num_threads(threads)
    try:
        regions = _record_tasks(timed)
    finally:
        rd.set_num_threads(previous)
    starts = [ends[0], *(region[-1] for region in regions)]
    stops = [*(region[0] for region in regions), ends[1]]
    serial = [stop - start for start, stop in zip(starts, stops, strict=True)]
    return Trace(serial, [np.diff(region).tolist() for region in regions])


def median_traces(call: Callable[[], object], thread_counts: list[int]) -> list[Trace]:
    """Returns a trace for each thread count, in which each time is the median of several calls."""
    # The counts alternate, so that a change in the machine's speed affects all. The first round
    # only warms the caches.
    rounds = [[record(call, threads) for threads in thread_counts] for _ in range(1 + REPEATS)]
    clock = min(timeit.repeat(time.thread_time, number=100, repeat=5)) / 100
    return [_median(list(traces), clock) for traces in zip(*rounds[1:], strict=True)]


def _median(traces: list[Trace], clock: float) -> Trace:
    """Merges traces, and subtracts the time of reading the clock from each interval."""

    def merged(samples: list[list[float]]) -> list[float]:
        return list(np.maximum(np.median(samples, axis=0) - clock, 0).tolist())

    usual = statistics.mode(trace.shape for trace in traces)
    traces = [trace for trace in traces if trace.shape == usual]
    regions = [merged([trace.regions[nth] for trace in traces]) for nth in range(len(usual))]
    return Trace(merged([trace.serial for trace in traces]), regions)


def replay(trace: Trace, workers: int) -> float:
    """Returns the time of a call that is repeated, on ``workers`` threads including the caller."""
    now, idle_since = 0.0, [0.0] * workers
    # The first call only finds out which workers are asleep when the second begins.
    for _ in range(2):
        start = now
        for serial, tasks in zip(trace.serial, trace.regions, strict=False):
            now = _replay_region(tasks, now + serial, idle_since) + REGION_SECONDS
        now += trace.serial[-1]
    return now - start


def _replay_region(tasks: list[float], start: float, idle_since: list[float]) -> float:
    """Follows the pool: each thread runs its own range of tasks, then steals from the next ones."""
    threads = min(len(idle_since), len(tasks))
    bounds = [nth * len(tasks) // threads for nth in range(threads + 1)]
    ranges = [deque(tasks[bounds[nth] : bounds[nth + 1]]) for nth in range(threads)]
    # A sleeping worker is woken by its parent in the tree, or by the caller if the parent is awake.
    woken = [start] * threads
    for thread in range(1, threads):
        if start - idle_since[thread] > SPIN_SECONDS:
            woken[thread] = woken[(thread - 1) // FAN_OUT] + WAKE_SECONDS
    ready, end = sorted(zip(woken, range(threads), strict=True)), start
    while ready:
        now, thread = heapq.heappop(ready)
        source = next(filter(None, ranges[thread:] + ranges[:thread]), None)
        if source is None:
            idle_since[thread] = now
        else:
            now += source.popleft()
            end = max(end, now)
            heapq.heappush(ready, (now, thread))
    return end
