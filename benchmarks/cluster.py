"""Times a mean by id on a Dask cluster of two worker processes, at two data sizes."""

import time
from typing import Any

import dask.array as da
import distributed
import raddle as rd
import raddle.dask

CHUNK, WIDTH, GROUPS = 500_000, 16, 10_000


def rows_for(numbers: Any) -> Any:
    return (rd.asarray(numbers) % 7).astype(rd.float32)[:, None] + rd.ones(WIDTH, rd.float32)


def seconds(rows: int) -> float:
    numbers = da.arange(rows, chunks=CHUNK)
    values = numbers.map_blocks(
        rows_for, new_axis=1, chunks=(CHUNK, WIDTH), meta=rd.empty((0, 0), rd.float32)
    )
    started = time.perf_counter()
    means = raddle.dask.segment_reduce(values, numbers * 7919 % GROUPS, "mean", GROUPS).compute()
    elapsed = time.perf_counter() - started
    assert rd.allclose(means, 4, atol=0.05)
    return elapsed


def table() -> list[dict[str, str]]:
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "memory_limit": "500MB",
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster):
        times = {rows: min(seconds(rows) for _ in range(2)) for rows in (20_000_000, 200_000_000)}
    return [
        {
            "rows": f"{rows // 10**6}M",
            "data": f"{rows * WIDTH * 4 / 1e9:.1f} GB",
            "time": f"{own:.1f} s",
        }
        for rows, own in times.items()
    ]
