"""Times each ported kernel that uses small vectors beside the same kernel in scalars."""

from dataclasses import replace

import numpy as np

from benchmarks.harness import duration, measure
from benchmarks.ported import jobs, scalars


def table() -> list[dict[str, str]]:
    rows = []
    for make in (jobs.gravity, jobs.density, jobs.to_grid, jobs.ray_tracing, jobs.soft_dtw):
        job, in_scalars = make(np.random.default_rng(0)), make(np.random.default_rng(0), scalars)
        result = measure(str(make.__doc__), replace(job, peers={"scalars": in_scalars.ours}))
        rows.append(
            {
                "job": result.name,
                "with vectors": duration(result.ours),
                "in scalars": duration(result.peers["scalars"]),
                "ratio": f"{result.ratio:.2f}",
            }
        )
    return rows
