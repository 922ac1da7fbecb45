"""Benchmarks against NumPy: histograms, quantiles, moments, and reductions that skip NaN."""

from collections.abc import Callable
from typing import Any

import numpy as np
import raddle as rd

from benchmarks.harness import Job
from benchmarks.peers import M, NDArray, Rng


def _job(call: Callable[..., Any], *arrays: NDArray, tolerance: float = 0.0) -> Job:
    """`call` takes the library and then the arrays."""
    ours = [rd.asarray(x) for x in arrays]
    peers = {"NumPy": lambda: call(np, *arrays)}
    moved = sum(x.nbytes for x in arrays)
    return Job(lambda: call(rd, *ours), peers, moved, tolerance, compiles=True)


def _with_nans(rng: Rng, *shape: int) -> NDArray:
    return np.where(rng.random(shape) < 0.1, np.nan, rng.standard_normal(shape))


def uneven_histogram(rng: Rng, scale: float = 1) -> Job:
    """`histogram`, 2M float64 in 100 logarithmic bins"""
    edges = np.geomspace(1e-3, 1e3, 101)
    return _job(lambda xp, x: xp.histogram(x, edges)[0], rng.lognormal(0, 2, int(2 * M * scale)))


def histogram_2d(rng: Rng, scale: float = 1) -> Job:
    """`histogram2d`, 500k points in 100 by 100 bins"""
    points = rng.standard_normal((2, int(M / 2 * scale)))
    return _job(lambda xp, x, y: xp.histogram2d(x, y, 100)[0], *points)


def quartiles(rng: Rng, scale: float = 1) -> Job:
    """`percentile`, the quartiles of 1M float64"""
    return _job(lambda xp, x: xp.percentile(x, [25, 50, 75]), rng.standard_normal(int(M * scale)))


def column_deviations(rng: Rng, scale: float = 1) -> Job:
    """`nanstd`, the columns of 40k rows of 50"""
    x = _with_nans(rng, int(40_000 * scale), 50)
    return _job(lambda xp, x: xp.nanstd(x, axis=0), x, tolerance=1e-9)


def correlations(rng: Rng, scale: float = 1) -> Job:
    """`corrcoef`, 20 variables of 100k observations"""
    x = rng.standard_normal((int(100_000 * scale), 20))
    return _job(lambda xp, x: xp.corrcoef(x, rowvar=False), x, tolerance=1e-9)


JOBS: list[Callable[..., Job]] = [
    uneven_histogram,
    histogram_2d,
    quartiles,
    column_deviations,
    correlations,
]
