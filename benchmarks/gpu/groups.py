"""Lists the GPU benchmarks by group, with estimates of their memory use and running time."""

import importlib.util
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from benchmarks.gpu import index, kernel, math, order, segment
from benchmarks.gpu.job import Bench, Job


@dataclass(frozen=True)
class Group:
    jobs: Sequence[Callable[[Bench], Job]]
    gibibytes: float = 0.6
    """An estimate of the memory that the hungriest contestant needs, at a scale of 1."""
    weight: float = 1
    """The time that a job needs, compiling included, relative to a single call."""


GROUPS = {
    "index": Group(index.JOBS),
    "unordered": Group(index.UNORDERED),
    "segment": Group(segment.JOBS),
    "math": Group(math.JOBS),
    "order": Group(order.JOBS),
    "kernel": Group(kernel.JOBS, weight=2),
}
# The groups whose mean has a goal.
SINGLE_CALLS = ("index", "segment", "math", "order", "kernel")
# The featured programs are defined beside their Numba loops.
NEED_NUMBA = ("programs", "gradients")
if importlib.util.find_spec("numba"):
    from benchmarks.gpu import gradients, programs

    GROUPS["programs"] = Group(programs.JOBS, gibibytes=1, weight=4)
    GROUPS["gradients"] = Group(gradients.JOBS, gibibytes=1.8, weight=6)
