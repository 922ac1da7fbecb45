"""Times the cells of the sweep, and sums them up."""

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

# Arrays up to the first size are tiny, and those past the second are large.
TINY, LARGE = 10**3, 10**6


@dataclass
class Cell:
    """Times in seconds. PyTorch's is infinite where it has no spelling."""

    label: str
    case: Case
    ours: float
    alone: float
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


def measure(primitive: Primitive, case: Case) -> Cell:
    operands, twins = primitive.operands(case), primitive.operands(case)
    own = [rd.asarray(operand) for operand in operands]
    ours = functools.partial(primitive.ours, *own)
    answer, expected = ours(), primitive.numpy[0](*twins)
    answer, expected = (own[0], twins[0]) if answer is None else (answer, expected)
    if not np.array_equal(answer, expected):
        raise AssertionError(f"{primitive.label}, {case}: NumPy disagrees with raddle")
    del answer, expected, twins

    numpys, torches = [functools.partial(call, *operands) for call in primitive.numpy], []
    for spelling in primitive.torch:
        # It refuses negative strides, and some dtypes.
        with contextlib.suppress(RuntimeError, ValueError):
            call = functools.partial(spelling, *tensors(*operands))
            call()
            torches.append(call)
    best = np.full(4, math.inf)
    # Tiny calls start no threads, so they can take turns quickly, which evens out a noisy machine.
    is_quick = case.size <= 10 * TINY
    for turn in range(8 if is_quick else 4):
        # A close result gets more turns, for all alike.
        if turn == 0 or min(best[2:]) < 1.3 * best[0] or best[2] < 1.1 * best[1]:
            if turn == 0 or not is_quick:
                settle()
            times = [best_time(ours), on_one_thread(ours), min(map(best_time, numpys))]
            best = np.minimum(best, [*times, min(map(best_time, torches), default=math.inf)])
    return Cell(primitive.label, case, *best.tolist())


def summary_row(label: str, cells: list[Cell]) -> dict[str, str]:
    large = [cell for cell in cells if cell.case.size > LARGE]
    tiny = [cell.numpy / cell.ours for cell in cells if cell.case.size <= TINY]
    worst = min((c for c in cells if c.case.size > TINY), key=lambda c: c.numpy / c.ours)
    return {
        "primitive": label,
        "cases": str(len(cells)),
        "large": f"{geometric_mean(cell.ratio for cell in large):.1f}",
        "one thread": f"{geometric_mean(cell.numpy / cell.alone for cell in large):.1f}",
        "worst tiny": f"{min(tiny):.2f}",
        "worst other": f"{worst.numpy / worst.ours:.2f} ({worst.case})",
    }


def sweep(names: list[str]) -> str:
    """Prints each cell as it goes, and gives the summary."""
    rows, everything = [], []
    for name in names:
        primitive, cells = PRIMITIVES[name], []
        for case in cases(primitive.factors, name):
            # Complex numbers have no maximum in PyTorch, or in raddle's segments.
            if name != "segment-max" or case.dtype != "complex128":
                cells.append(cell := measure(primitive, case))
                print(
                    f"{name:12} {cell.ours * 1e6:10.1f} us  NumPy {cell.numpy / cell.ours:6.2f}"
                    f"  on one thread {cell.numpy / cell.alone:6.2f}"
                    f"  PyTorch {cell.torch / cell.ours:6.2f}  {case}",
                    flush=True,
                )
        rows.append(summary_row(primitive.label, cells))
        everything += cells
    return report.markdown([*rows, summary_row("all", everything)])
