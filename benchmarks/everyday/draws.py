"""Benchmarks against NumPy: random draws.

The two libraries have different streams, so a job compares only the shape of its draws.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import raddle as rd

from benchmarks.harness import Job
from benchmarks.peers import M, Rng


def _draws(draw: Callable[[Any], Any]) -> Job:
    ours, theirs = rd.random.default_rng(0), np.random.default_rng(0)
    return Job(lambda: draw(ours), {"NumPy": lambda: draw(theirs)}, may_differ=1, compiles=True)


def uniform(rng: Rng) -> Job:
    """`Generator.random`, 4M float64"""
    return _draws(lambda own: own.random(4 * M))


def normal(rng: Rng) -> Job:
    """`Generator.normal`, 2M float64"""
    return _draws(lambda own: own.normal(1, 2, 2 * M))


def poisson(rng: Rng) -> Job:
    """`Generator.poisson`, 500k means from 0 to 50"""
    means = rng.uniform(0, 50, M // 2)
    return _draws(lambda own: own.poisson(means))


def permutation(rng: Rng) -> Job:
    """`Generator.permutation`, 2M"""
    return _draws(lambda own: own.permutation(2 * M))


JOBS: list[Callable[..., Job]] = [uniform, normal, poisson, permutation]
