"""GPU jobs for elementwise functions and reductions."""

from collections.abc import Callable
from typing import Any

import raddle as rd
import torch

from benchmarks.gpu.bench import Bench, NDArray
from benchmarks.harness import Job

M = 1 << 20


def _job(bench: Bench, compute: Callable[..., Any], passes: int, *arrays: NDArray) -> Job:
    ours, theirs, others = bench.upload(*arrays)
    peers = {
        "PyTorch": lambda: compute(torch, *theirs),
        bench.xp_name: lambda: compute(bench.xp, *others),
    }
    return Job(lambda: compute(rd, *ours), peers, passes * arrays[0].nbytes, 1e-3)


def exp(bench: Bench) -> Job:
    """`exp`"""
    return _job(bench, lambda xp, x: xp.exp(x), 2, bench.floats(bench.size(4 * M)))


def erf(bench: Bench) -> Job:
    """`erf`"""
    job = _job(bench, lambda xp, x: xp.erf(x), 2, 4 * bench.floats(bench.size(4 * M)))
    del job.peers[bench.xp_name]
    return job


def sin(bench: Bench) -> Job:
    """`sin`, float64"""
    return _job(bench, lambda xp, x: xp.sin(x), 2, bench.rng.uniform(-10, 10, bench.size(2 * M)))


def log(bench: Bench) -> Job:
    """`log`, float64"""
    return _job(bench, lambda xp, x: xp.log(x), 2, bench.rng.uniform(0.01, 100, bench.size(2 * M)))


def add_row(bench: Bench) -> Job:
    """a row of 12 added to every row"""
    return _job(
        bench, lambda _, x, row: x + row, 2, bench.floats(bench.size(M), 12), bench.floats(12)
    )


def sum_columns(bench: Bench) -> Job:
    """`sum(axis=0)`, rows of 80"""
    return _job(bench, lambda _, x: x.sum(0), 1, bench.floats(bench.size(200_000), 80))


def argmax_rows(bench: Bench) -> Job:
    """`argmax(axis=1)`, rows of 80"""
    return _job(bench, lambda _, x: x.argmax(1), 1, bench.floats(bench.size(200_000), 80))


JOBS = [exp, erf, sin, log, add_row, sum_columns, argmax_rows]
