"""Benchmarks of further elementwise functions, each timed against NumPy."""

from collections.abc import Callable

import numpy as np
import raddle as rd

from benchmarks.harness import Job
from benchmarks.peers import M, Rng


def sinc(rng: Rng, scale: float = 1) -> Job:
    """`sinc`, 1M float64"""
    x = rng.standard_normal(int(M * scale))
    rx = rd.asarray(x)
    peers = {"NumPy": lambda: np.sinc(x)}
    return Job(lambda: rd.sinc(rx), peers, 2 * x.nbytes, tolerance=1e-12, compiles=True)


def divmod_integers(rng: Rng, scale: float = 1) -> Job:
    """`divmod`, 2M int64 by a number"""
    x = rng.integers(0, 10**9, int(2 * M * scale))
    rx = rd.asarray(x)
    return Job(lambda: rd.divmod(rx, 3600), {"NumPy": lambda: np.divmod(x, 3600)}, 3 * x.nbytes)


JOBS: list[Callable[..., Job]] = [sinc, divmod_integers]
