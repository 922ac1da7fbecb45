"""GPU jobs for elementwise functions and reductions."""

from collections.abc import Callable
from typing import Any

import numpy as np
import raddle as rd

from benchmarks.gpu.job import CUPY, JAX, SINGLE_CALLS, TORCH, Bench, Job, M, NDArray, Spelling


def _job(bench: Bench, compute: Callable[..., Any], passes: int, *arrays: NDArray) -> Job:
    """``compute`` takes a module with NumPy's names, and then the arrays."""
    peers = [Spelling(SINGLE_CALLS, lambda library, *own: compute(library.xp, *own), arrays)]
    ours = bench.ours(lambda *own: compute(rd, *own), *arrays)
    return Job(ours, peers, passes * arrays[0].nbytes, 1e-5)


def _normal(bench: Bench) -> NDArray:
    return bench.rng.standard_normal(bench.size(4 * M), np.float32)


def exp(bench: Bench) -> Job:
    """`exp`"""
    return _job(bench, lambda xp, x: xp.exp(x), 2, _normal(bench))


def erf(bench: Bench) -> Job:
    """`erf`"""
    x = _normal(bench)
    peers = [
        Spelling([TORCH], lambda _, x: x.erf(), [x]),
        Spelling([CUPY, JAX], lambda library, x: library.scipy("special").erf(x), [x]),
    ]
    return Job(bench.ours(rd.erf, x), peers, 2 * x.nbytes, 1e-5)


def sin(bench: Bench) -> Job:
    """`sin`, float64"""
    return _job(bench, lambda xp, x: xp.sin(x), 2, bench.rng.uniform(-10, 10, bench.size(2 * M)))


def log(bench: Bench) -> Job:
    """`log`, float64"""
    return _job(bench, lambda xp, x: xp.log(x), 2, bench.rng.uniform(0.01, 100, bench.size(2 * M)))


def add_row(bench: Bench) -> Job:
    """a row of 12 added to every row"""
    x, row = bench.floats(bench.size(M), 12), bench.floats(12)
    return _job(bench, lambda _, x, row: x + row, 2, x, row)


def sum_columns(bench: Bench) -> Job:
    """`sum(axis=0)`, rows of 80"""
    job = _job(bench, lambda _, x: x.sum(0), 1, bench.floats(bench.size(200_000), 80))
    # A peer may add the rows one after another.
    job.tolerance = 1e-3
    return job


def argmax_rows(bench: Bench) -> Job:
    """`argmax(axis=1)`, rows of 80"""
    return _job(bench, lambda _, x: x.argmax(1), 1, bench.floats(bench.size(200_000), 80))


JOBS = [exp, erf, sin, log, add_row, sum_columns, argmax_rows]
