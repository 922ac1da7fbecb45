"""raddle's time and peak memory at each job's size, and at ten times that size."""

import numpy as np

from benchmarks import adl, keys, neighbors, ragged
from benchmarks.harness import LEAST_PEAK_BYTES, duration, mebibytes, time_and_peak

JOBS = [
    *ragged.JOBS,
    *keys.JOBS,
    *adl.JOBS,
    *neighbors.JOBS,
    neighbors.knn_with_duplicates,
    neighbors.knn_with_outliers,
    neighbors.knn_in_tiny_clouds,
]


def table() -> list[dict[str, str]]:
    rows = []
    for make in JOBS:
        # A first call compiles, which would count as memory.
        make(np.random.default_rng(0), 0.1).ours()
        (time, peak), (long, large) = (
            time_and_peak(make(np.random.default_rng(0), scale).ours) for scale in (1, 10)
        )
        memory_growth = f"{large / peak:.1f}" if peak >= LEAST_PEAK_BYTES else "-"
        rows.append(
            {
                "job": str(make.__doc__),
                "time": f"{duration(time)} to {duration(long)}",
                "peak MiB": f"{mebibytes(peak)} to {mebibytes(large)}",
                "growth: time, memory": f"{long / time:.1f}, {memory_growth}",
            }
        )
    return rows
