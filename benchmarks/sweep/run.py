"""Times each case of the sweep, and summarizes the results in a table."""

import contextlib
import functools
import math
import timeit
from collections.abc import Callable
from dataclasses import dataclass, replace
from statistics import geometric_mean
from typing import Any

import numpy as np
import raddle as rd
import torch

from benchmarks import report
from benchmarks.harness import Call, settle
from benchmarks.sweep.cases import Case, cases
from benchmarks.sweep.primitive import Implementation, Primitive
from benchmarks.sweep.primitives import PRIMITIVES

# A case is tiny with at most TINY elements, and large with at least LARGE.
TINY, LARGE = 10**3, 300_000
# A ratio against NumPy that is below this is more than noise.
NOISE = 0.9
# The time to spend on repeats of one call, in each round.
REPEAT_SECONDS = 0.005


@dataclass
class Timing:
    """The times of one case, in seconds. `torch` is infinite if PyTorch cannot run the case."""

    case: Case
    description: str
    ours: float
    one_thread: float
    numpy: float
    torch: float

    @property
    def ratio(self) -> float:
        return min(self.numpy, self.torch) / self.ours


def best_time(call: Call) -> float:
    first = timeit.timeit(call, number=1)
    if first > 4 * REPEAT_SECONDS:
        return first
    loops = math.ceil(1e-4 / first)
    repeats = min(10, math.ceil(REPEAT_SECONDS / (first * loops)))
    return min(timeit.repeat(call, number=loops, repeat=repeats)) / loops


def on_one_thread(call: Call) -> float:
    threads = rd.get_num_threads()
    rd.set_num_threads(1)
    seconds = best_time(call)
    rd.set_num_threads(threads)
    return seconds


def applicable(implementations: list[Implementation], operands: Callable[[], Any]) -> list[Call]:
    """Returns calls to the implementations that accept the operands."""
    calls: list[Call] = []
    for implementation in implementations:
        # PyTorch rejects negative strides and some dtypes.
        with contextlib.suppress(RuntimeError, ValueError):
            call = functools.partial(implementation, *operands())
            call()
            calls.append(call)
    return calls


def measure(primitive: Primitive, case: Case, base: Case, with_torch: bool) -> Timing:
    operands = primitive.operands(case)
    own = [rd.asarray(operand) for operand in operands]
    ours = functools.partial(primitive.ours, *primitive.prepare(*own) if primitive.prepare else own)
    twin = operands[0].copy("K")
    answer, expected = ours(), primitive.numpy[0](twin, *operands[1:])
    answer, expected = (own[0], twin) if answer is None else (answer, expected)
    if not np.array_equal(answer, expected) and (
        answer.shape != expected.shape
        or not np.allclose(answer, expected, primitive.tolerance, primitive.tolerance)
    ):
        raise AssertionError(f"{primitive.label}, {case}: NumPy disagrees with raddle")
    del answer, expected, twin

    numpys: list[Call] = [functools.partial(primitive.numpy[0], *operands)]
    numpys += applicable(primitive.numpy[1:], lambda: operands)
    torches = applicable(
        primitive.torch if with_torch else [], lambda: [*map(torch.from_numpy, operands)]
    )
    best = np.full(4, math.inf)
    # Small cases start no threads, so they get more rounds and need no wait between rounds.
    is_quick = case.size <= 10 * TINY
    for round_number in range(6 if is_quick else 3):
        # Time every library again only if raddle's lead is small enough for noise to matter.
        if round_number == 0 or min(best[2:]) < 1.2 * best[0]:
            if torches and not is_quick:
                settle()
            times = [best_time(ours), on_one_thread(ours), min(map(best_time, numpys))]
            best = np.minimum(best, [*times, min(map(best_time, torches), default=math.inf)])
    return Timing(case, case.describe(base), *best.tolist())


def summary_row(label: str, timings: list[Timing]) -> dict[str, str]:
    large = [timing for timing in timings if timing.case.size >= LARGE]
    tiny = [timing.numpy / timing.ours for timing in timings if timing.case.size <= TINY]
    others = [timing for timing in timings if timing.case.size > TINY]
    worst = min(others, key=lambda timing: timing.numpy / timing.ours)
    return {
        "primitive": label,
        "cases": str(len(timings)),
        "large": f"{geometric_mean(timing.ratio for timing in large):.1f}",
        "one thread": f"{geometric_mean(timing.numpy / timing.one_thread for timing in large):.1f}",
        "worst tiny": f"{min(tiny):.2f}",
        "slower": str(sum(timing.numpy < NOISE * timing.ours for timing in others)),
        "worst other": f"{worst.numpy / worst.ours:.2f} ({worst.description})",
    }


def sweep(names: list[str], is_quick: bool = False) -> str:
    """Times the named primitives, printing each case, and returns the summary as Markdown.

    A quick sweep leaves out PyTorch, and reduces larger sizes to a million elements.
    """
    rows, everything, largest = [], [], 10**6 if is_quick else 10**9
    for name in names:
        primitive, timings = PRIMITIVES[name], []
        base = replace(primitive.base, size=min(primitive.base.size, largest))
        for case in cases(base, primitive.factors, name, largest):
            timings.append(timing := measure(primitive, case, base, with_torch=not is_quick))
            print(
                f"{name:14} {timing.ours * 1e6:10.1f} us  NumPy {timing.numpy / timing.ours:6.2f}"
                f"  on one thread {timing.numpy / timing.one_thread:6.2f}"
                f"  PyTorch {timing.torch / timing.ours:6.2f}  {timing.description}",
                flush=True,
            )
        rows.append(summary_row(primitive.label, timings))
        everything += timings
    return report.markdown([*rows, summary_row("all", everything)])
