"""Counts the outliers in each of many series, with raddle and with NumPy, and draws the result.

`make demo` installs Matplotlib and PyArrow, and runs this script. Without a file, the series are
generated sensor readings.
"""

import argparse
import inspect
import sys
import time
import timeit
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import raddle as rd
from matplotlib import rc_context
from matplotlib.figure import Figure
from numpy.typing import NDArray
from series import Series, UnusableFile, generate, read_parquet

OURS, THEIRS = "#b5432a", "#8a9099"
# NumPy is fastest on blocks of about this many values, whose temporaries stay in the cache.
BLOCK = 65_536


@rd.per_segment
def count_outliers(x: NDArray[np.float64]) -> Any:
    return (np.abs(x - x.mean()) > 3 * x.std()).sum()


def count_outliers_in_numpy(
    values: NDArray[np.float64], offsets: NDArray[np.int64], limit: float = 3
) -> NDArray[np.int64]:
    """`count_outliers` for all series at once. `reduceat` needs each series to have a value."""
    counts = np.empty(len(offsets) - 1, np.int64)
    cuts = np.unique(np.searchsorted(offsets, [*range(0, len(values), BLOCK), len(values)]))
    for first, last in pairwise(cuts):
        x = values[offsets[first] : offsets[last]]
        starts, lengths = offsets[first:last] - offsets[first], np.diff(offsets[first : last + 1])
        squares = x - np.repeat(np.add.reduceat(x, starts) / lengths, lengths)
        squares *= squares
        bounds = limit**2 * np.add.reduceat(squares, starts) / lengths
        outliers = np.flatnonzero(squares > np.repeat(bounds, lengths))
        counts[first:last] = np.diff(np.searchsorted(outliers, starts), append=len(outliers))
    return counts


def compare(counts: NDArray[np.int64], lists: rd.Ragged) -> str:
    in_numpy = partial(
        count_outliers_in_numpy, lists.values.numpy(), lists.segments.offsets.numpy()
    )
    different = np.count_nonzero(counts != in_numpy())
    if not different:
        return "Every count agrees with NumPy."
    # Rounding decides for a value that lies on the limit, as a single 1 among nine zeros does.
    if ((in_numpy(3 + 1e-6) <= counts) & (counts <= in_numpy(3 - 1e-6))).all():
        return (
            f"Every count agrees with NumPy, but for values on the limit in {different:,} series."
        )
    sys.exit(f"The counts of {different:,} series differ from NumPy's.")


def race(lists: rd.Ragged) -> dict[str, float]:
    """The best of five times for each side, in milliseconds."""

    def best(job: Any, *arguments: Any) -> float:
        return 1e3 * min(timeit.repeat(partial(job, *arguments), number=1, repeat=5))

    times = {
        "NumPy": best(count_outliers_in_numpy, lists.values.numpy(), lists.segments.offsets.numpy())
    }
    for threads in sorted({1, rd.get_num_threads()}):
        rd.set_num_threads(threads)
        times[f"raddle, {threads} thread{'s' * (threads > 1)}"] = best(count_outliers, lists)
    return times


def draw(series: Series, counts: NDArray[np.int64], times: dict[str, float], path: Path) -> None:
    figure = Figure((10, 5), layout="constrained")
    halves: Any = figure.subfigures(1, 2, width_ratios=[2, 1])
    left, right = halves
    left.suptitle(f"{series.name:.40}: the series with the most outliers")
    worst = np.argsort(-counts, stable=True)[:4]
    panels = left.subplots(len(worst), squeeze=False, sharex=True)[:, 0]
    for axes, i in zip(panels, worst, strict=True):
        x = series.lists[int(i)].numpy()
        outliers = np.flatnonzero(np.abs(x - x.mean()) > 3 * x.std())
        axes.axhspan(x.mean() - 3 * x.std(), x.mean() + 3 * x.std(), color=THEIRS, alpha=0.15, lw=0)
        axes.plot(x, color=THEIRS, linewidth=1, marker="." if len(x) < 50 else "")
        axes.plot(outliers, x[outliers], "o", color=OURS, markersize=4)
        axes.set_title(f"{series.label(i):.60}: {counts[i]:,} of {len(x):,}", loc="left", size=9)
    panels[-1].set_xlabel("position in the series; the band is 3 standard deviations each way")

    right.suptitle(f"Time for all {len(counts):,} series")
    axes = right.subplots()
    names = [name.replace(", ", "\n") for name in times]
    bars = axes.bar(names, times.values(), color=[THEIRS, OURS, OURS])
    axes.bar_label(bars, fmt="{:.3g} ms")
    axes.set_yticks([])
    axes.spines["left"].set_visible(False)
    figure.savefig(path, dpi=120)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, help="a Parquet file, or a folder of them")
    parser.add_argument("--values", metavar="COLUMN", help="numbers, or lists of numbers")
    parser.add_argument("--by", metavar="COLUMN", help="rows with the same key form a series")
    parser.add_argument("--output", type=Path, default=Path("demo.png"), help="the picture")
    options = parser.parse_args()
    if not options.file and (options.values or options.by):
        parser.error("--values and --by name the columns of a file, so give one")
    try:
        series = (
            read_parquet(options.file, options.values, options.by) if options.file else generate()
        )
    except UnusableFile as error:
        sys.exit(f"{options.file}: {error}")
    lists = series.lists
    print(
        f"{series.description}\n{len(lists):,} series of {int(lists.lengths.min()):,} to "
        f"{int(lists.lengths.max()):,} values, {len(lists.values):,} in all.\n"
    )
    print(inspect.getsource(count_outliers.py_func))

    started = time.perf_counter()
    counts = count_outliers(lists).numpy()
    first_call = time.perf_counter() - started
    print(f"Outliers: {counts.sum():,}, in {np.count_nonzero(counts):,} series.")
    print(compare(counts, lists), end="\n\n")

    times = race(lists)
    for name, own in times.items():
        note = (
            "reduceat, in blocks that fit the cache"
            if name == "NumPy"
            else f"{times['NumPy'] / own:.1f}x"
        )
        print(f"{name:>20} {own:9.2f} ms   {note}")
    print(f"{'its first call':>20} {1e3 * first_call:9.2f} ms   compiles, or loads from the cache")

    style = {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}
    try:
        with rc_context(style):
            draw(series, counts, times, options.output)
    except (OSError, ValueError) as error:
        sys.exit(f"Cannot write {options.output}: {error}")
    print(f"\nThe picture is in {options.output.resolve()}")


if __name__ == "__main__":
    main()
