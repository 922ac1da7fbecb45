"""Prints a Markdown table for each group of jobs."""

import argparse
import platform
import statistics
from importlib.metadata import version
from math import isnan

import numpy as np
import raddle as rd

from benchmarks import index, kernel, latency, math, segment, small
from benchmarks.harness import Measurement, measure

GROUPS = {
    "index": index.JOBS,
    "small": small.JOBS,
    "segment": segment.JOBS,
    "other-segments": segment.OTHER_SHAPES,
    "math": math.JOBS,
    "other-math": math.OTHER_SHAPES,
    "kernel": kernel.JOBS,
    "other-kernels": kernel.OTHER_SHAPES,
    "launch": [kernel.warm_launch],
}
PACKAGES = ["numpy", "torch", "jax", "numba", "polars", "pyarrow", "thinc"]


def duration(seconds: float) -> str:
    return f"{seconds * 1e3:.1f} ms" if seconds > 1e-4 else f"{seconds * 1e9:.0f} ns"


def cells(result: Measurement, shows_all: bool) -> dict[str, str]:
    peers = sorted(result.peers, key=result.peers.__getitem__)[: None if shows_all else 1]
    row = {
        "job": result.name,
        "raddle": duration(result.ours),
        "fastest peer": ", ".join(f"{peer} {duration(result.peers[peer])}" for peer in peers),
        "ratio": f"{result.ratio:.2f}",
    }
    if not isnan(result.limit):
        row["over limit"] = f"{result.ours / result.limit:.1f}"
        row["first call"] = duration(result.first_call)
        row["peak MiB"] = f"{result.peak_bytes / 2**20:.0f}"
    return row


def main() -> None:
    parser = argparse.ArgumentParser(prog="make bench ARGS=", description=__doc__)
    parser.add_argument("names", nargs="*", help="groups, or parts of jobs' function names")
    parser.add_argument("--all-peers", action="store_true", help="show every peer's time")
    options = parser.parse_args()

    print(f"{platform.machine()}, {rd.get_simd_level()}, {rd.get_num_threads()} threads")
    print(f"Python {platform.python_version()},", ", ".join(f"{p} {version(p)}" for p in PACKAGES))
    for group, jobs in GROUPS.items():
        ratios: list[float] = []
        for job in jobs:
            if options.names and not any(
                name == group or name in job.__name__ for name in options.names
            ):
                continue
            result = measure(str(job.__doc__), job(np.random.default_rng(0)))
            row = cells(result, options.all_peers)
            if not ratios:
                print(f"\n| {' | '.join(row)} |\n{'|---' * len(row)}|")
            print(f"| {' | '.join(row.values())} |", flush=True)
            ratios.append(result.ratio)
        if ratios:
            mean = statistics.geometric_mean(ratios)
            print(f"\n{group}: geometric mean {mean:.2f}, worst {min(ratios):.2f}")
    if not options.names or "latency" in options.names:
        latency.report()


main()
