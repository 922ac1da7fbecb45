"""Times each case of the sweep, and summarizes the results in a table."""

import contextlib
import functools
import math
import timeit
from dataclasses import dataclass
from statistics import geometric_mean

import numpy as np
import raddle as rd

from benchmarks import report
from benchmarks.harness import Call, settle
from benchmarks.peers import tensors
from benchmarks.sweep.cases import Case, cases
from benchmarks.sweep.primitives import PRIMITIVES, Primitive

# A case is tiny with at most TINY elements, and large with more than LARGE.
TINY, LARGE = 10**3, 10**6


@dataclass
class Timing:
    """The times of one case, in seconds. `torch` is infinite if PyTorch cannot run the case."""

    label: str
    case: Case
    ours: float
    one_thread: float
    numpy: float
    torch: float

    @property
    def ratio(self) -> float:
        return min(self.numpy, self.torch) / self.ours


def best_time(call: Call) -> float:
    first = timeit.timeit(call, number=1)
    loops = math.ceil(2e-4 / first)
    repeats = min(20, math.ceil(0.02 / (first * loops)) + (first < 0.05))
    return min(timeit.repeat(call, number=loops, repeat=repeats)) / loops


def on_one_thread(call: Call) -> float:
    threads = rd.get_num_threads()
    rd.set_num_threads(1)
    seconds = best_time(call)
    rd.set_num_threads(threads)
    return seconds


def measure(primitive: Primitive, case: Case) -> Timing:
    operands, twins = primitive.operands(case), primitive.operands(case)
    own = [rd.asarray(operand) for operand in operands]
    ours = functools.partial(primitive.ours, *own)
    answer, expected = ours(), primitive.numpy[0](*twins)
    answer, expected = (own[0], twins[0]) if answer is None else (answer, expected)
    if not np.array_equal(answer, expected):
        raise AssertionError(f"{primitive.label}, {case}: NumPy disagrees with raddle")
    del answer, expected, twins

    numpys, torches = [functools.partial(call, *operands) for call in primitive.numpy], []
    for implementation in primitive.torch:
        # PyTorch rejects negative strides and some dtypes.
        with contextlib.suppress(RuntimeError, ValueError):
            call = functools.partial(implementation, *tensors(*operands))
            call()
            torches.append(call)
    best = np.full(4, math.inf)
    # Small cases start no threads, so they get more rounds and need no wait between rounds.
    is_quick = case.size <= 10 * TINY
    for round_number in range(8 if is_quick else 4):
        # Time every library again only if raddle's lead is small enough for noise to matter.
        if round_number == 0 or min(best[2:]) < 1.3 * best[0] or best[2] < 1.1 * best[1]:
            if round_number == 0 or not is_quick:
                settle()
            times = [best_time(ours), on_one_thread(ours), min(map(best_time, numpys))]
            best = np.minimum(best, [*times, min(map(best_time, torches), default=math.inf)])
    return Timing(primitive.label, case, *best.tolist())


def summary_row(label: str, timings: list[Timing]) -> dict[str, str]:
    large = [timing for timing in timings if timing.case.size > LARGE]
    tiny = [timing.numpy / timing.ours for timing in timings if timing.case.size <= TINY]
    worst = min((c for c in timings if c.case.size > TINY), key=lambda c: c.numpy / c.ours)
    return {
        "primitive": label,
        "cases": str(len(timings)),
        "large": f"{geometric_mean(timing.ratio for timing in large):.1f}",
        "one thread": f"{geometric_mean(timing.numpy / timing.one_thread for timing in large):.1f}",
        "worst tiny": f"{min(tiny):.2f}",
        "worst other": f"{worst.numpy / worst.ours:.2f} ({worst.case})",
    }


def sweep(names: list[str]) -> str:
    """Times the named primitives, printing each case, and returns the summary as Markdown."""
    rows, everything = [], []
    for name in names:
        primitive, timings = PRIMITIVES[name], []
        for case in cases(primitive.factors, name):
            # Neither PyTorch nor raddle has a segment maximum of complex numbers.
            if name != "segment-max" or case.dtype != "complex128":
                timings.append(timing := measure(primitive, case))
                print(
                    f"{name:12} {timing.ours * 1e6:10.1f} us  "
                    f"NumPy {timing.numpy / timing.ours:6.2f}"
                    f"  on one thread {timing.numpy / timing.one_thread:6.2f}"
                    f"  PyTorch {timing.torch / timing.ours:6.2f}  {case}",
                    flush=True,
                )
        rows.append(summary_row(primitive.label, timings))
        everything += timings
    return report.markdown([*rows, summary_row("all", everything)])
