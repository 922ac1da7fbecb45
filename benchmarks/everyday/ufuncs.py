"""Benchmarks against NumPy: the methods and options of elementwise functions."""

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
    return Job(lambda: call(rd, *ours), peers, sum(x.nbytes for x in arrays), tolerance)


def sums_of_pieces(rng: Rng, scale: float = 1) -> Job:
    """`add.reduceat`, 4M float64 in pieces of about 20"""
    x = rng.random(int(4 * M * scale))
    starts = np.flatnonzero(rng.random(len(x)) < 0.05)
    return _job(lambda xp, x, starts: xp.add.reduceat(x, starts), x, starts, tolerance=1e-12)


def running_maximum(rng: Rng, scale: float = 1) -> Job:
    """`maximum.accumulate`, 2M float64"""
    walk = rng.standard_normal(int(2 * M * scale)).cumsum()
    return _job(lambda xp, x: xp.maximum.accumulate(x), walk)


def masked_sum(rng: Rng, scale: float = 1) -> Job:
    """`sum(where=)`, a random half of 2M float64"""
    x = rng.random(int(2 * M * scale))
    return _job(lambda xp, x, mask: xp.sum(x, where=mask), x, x < 0.5, tolerance=1e-10)


def guarded_division(rng: Rng, scale: float = 1) -> Job:
    """`divide(where=)`, 2M float64 of which a tenth are zero"""
    a, b = rng.random(int(2 * M * scale)), rng.integers(0, 10, int(2 * M * scale)) / 2
    return _job(lambda xp, a, b: xp.divide(a, b, out=xp.zeros_like(a), where=b != 0), a, b)


JOBS: list[Callable[..., Job]] = [sums_of_pieces, running_maximum, masked_sum, guarded_division]
