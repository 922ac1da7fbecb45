"""Applies the model to the benchmarks' jobs, and makes the tables."""

import statistics
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import raddle as rd

from benchmarks.harness import Call, Job, duration
from benchmarks.programs import tables as programs
from benchmarks.report import markdown
from benchmarks.scaling import model, paths

WORKERS = (16, 64)
# The speed-up on 16 workers that every job should reach.
GOAL = 12
PATHS = "hard to divide"


@dataclass
class Scaling:
    name: str
    alone: float
    """The measured time on one thread."""
    speedups: list[float]
    serial: float
    """The time outside parallel regions, when the call is divided for 16 workers."""
    work: float
    """That time, plus the time of all the tasks."""

    def cells(self) -> dict[str, str]:
        speedups = zip(WORKERS, self.speedups, strict=True)
        return {
            "job": self.name,
            "one thread": duration(self.alone),
            **{f"{workers} workers": f"{speedup:.1f}" for workers, speedup in speedups},
            "serial": f"{self.serial / self.alone:.1%}",
            "work": f"{self.work / self.alone:.2f}",
        }


def measure(name: str, call: Call, callers: int = 1) -> Scaling:
    """Models ``callers`` threads that make the same call, and so divide the workers evenly."""
    alone, *traces = model.median_traces(call, [1, *WORKERS])
    speedups = [
        callers * alone.work / model.replay(trace, workers // callers)
        for workers, trace in zip(WORKERS, traces, strict=True)
    ]
    return Scaling(name, alone.work, speedups, sum(traces[0].serial), traces[0].work)


def chosen_calls(
    groups: Mapping[str, Sequence[Callable[..., Job]]], is_chosen: Callable[[str, str], bool]
) -> Iterator[tuple[str, str, Call]]:
    """Yields the group, description and call of each job that ``is_chosen(group, name)`` keeps."""
    for name, call in paths.calls():
        if is_chosen("paths", name):
            yield PATHS, name, call
    for group, jobs in groups.items():
        for make in jobs:
            if is_chosen(group, make.__name__):
                job = make(np.random.default_rng(0))
                # Small calls never use threads.
                if job.inner_loops == 1:
                    yield group, str(make.__doc__), job.ours
    for group, members in programs.GROUPS.items():
        for program in members:
            if is_chosen(group, program.__name__):
                job = programs.make_job(program, scale=1, with_libraries=False)
                yield group, str(program.__doc__).split(":")[0], job.ours


def measure_all(
    groups: Mapping[str, Sequence[Callable[..., Job]]], is_chosen: Callable[[str, str], bool]
) -> Iterator[tuple[str, Scaling]]:
    for group, name, call in chosen_calls(groups, is_chosen):
        yield group, measure(name, call)
    if is_chosen("paths", "callers"):
        x = rd.linspace(0, 1, 4 * paths.M)
        yield PATHS, measure("`sin`, 4M float64, from four threads at once", lambda: rd.sin(x), 4)


def summary(results: Iterable[tuple[str, Scaling]]) -> str:
    """A row for each group, then for each call that is hard to divide or misses the goal."""
    groups: dict[str, list[Scaling]] = {}
    for group, result in results:
        groups.setdefault(group, []).append(result)
    hard = groups.get(PATHS, [])
    short = [
        result
        for group, members in groups.items()
        for result in members
        if group != PATHS and result.speedups[0] < GOAL
    ]
    parts = [markdown([_group_cells(group, members) for group, members in groups.items()])]
    for title, rows in [
        ("The calls that are hard to divide:", hard),
        (f"The other jobs that stay below {GOAL} on 16 workers:", short),
    ]:
        if rows:
            parts += [title, markdown([row.cells() for row in rows])]
    return "\n\n".join(parts)


def _group_cells(group: str, members: list[Scaling]) -> dict[str, str]:
    reached = sum(result.speedups[0] >= GOAL for result in members)
    row = {"group": group, f"jobs that reach {GOAL}": f"{reached} of {len(members)}"}
    for nth, workers in enumerate(WORKERS):
        speedups = [result.speedups[nth] for result in members]
        mean = statistics.geometric_mean(speedups)
        row[f"{workers} workers: mean, worst"] = f"{mean:.1f}, {min(speedups):.1f}"
    return row
