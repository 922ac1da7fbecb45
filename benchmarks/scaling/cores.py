"""Times the benchmarks' jobs on one thread, a quarter of the cores, and all of them."""

import statistics
import timeit
from collections.abc import Iterable

import raddle as rd

from benchmarks.harness import Call, duration
from benchmarks.report import markdown

# The groups whose jobs are large enough to divide.
GROUPS = ("paths", "index", "segment", "math", "order", "kernel", "programs")
# A job gets a row of its own if its speed-up is below this share of the cores.
LISTED_BELOW = 0.55
LEAST_SECONDS = 0.03


def _seconds(call: Call, threads: int) -> float:
    """The best of two calls on one thread, or else the median of five. Short calls repeat more."""
    least_calls, choose = (2, min) if threads == 1 else (5, statistics.median)
    previous = rd.get_num_threads()
    rd.set_num_threads(threads)
    try:
        call()
        times: list[float] = []
        while len(times) < least_calls or sum(times) < LEAST_SECONDS:
            times.append(timeit.timeit(call, number=1))
    finally:
        rd.set_num_threads(previous)
    return float(choose(times))


def summary(calls: Iterable[tuple[str, str, Call]]) -> str:
    """A row for each group, and then a row for each job that gains little."""
    cores = rd.get_num_threads()
    counts = sorted({max(cores // 4, 2), cores})
    groups: dict[str, list[dict[int, float]]] = {}
    slow = []
    for group, name, call in calls:
        alone = _seconds(call, 1)
        speedups = {threads: alone / _seconds(call, threads) for threads in counts}
        groups.setdefault(group, []).append(speedups)
        if speedups[cores] < LISTED_BELOW * cores:
            cells = {f"{threads} threads": f"{gain:.1f}" for threads, gain in speedups.items()}
            slow.append({"job": name, "one thread": duration(alone), **cells})

    def mean_and_worst(speedups: list[float]) -> str:
        return f"{statistics.geometric_mean(speedups):.1f}, {min(speedups):.1f}"

    rows = [
        {"group": group, "jobs": str(len(jobs))}
        | {f"{n} threads: mean, worst": mean_and_worst([job[n] for job in jobs]) for n in counts}
        for group, jobs in groups.items()
    ]
    parts = [markdown(rows)]
    if slow:
        parts += ["The jobs that gain least:", markdown(slow)]
    return "\n\n".join(parts)
