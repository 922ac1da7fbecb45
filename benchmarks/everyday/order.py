"""Benchmarks against NumPy: partial sorts, sorts by several keys, and sets."""

from collections.abc import Callable

import numpy as np
import raddle as rd

from benchmarks.harness import Job
from benchmarks.peers import M, Rng


def partition(rng: Rng, scale: float = 1) -> Job:
    """`partition` at the middle, 4M float64"""
    x = rng.standard_normal(int(4 * M * scale))
    rx, k = rd.asarray(x), len(x) // 2
    peers = {"NumPy": lambda: np.partition(x, k)[k : k + 1]}
    return Job(lambda: rd.partition(rx, k)[k : k + 1], peers, 2 * x.nbytes)


def nearest_in_rows(rng: Rng, scale: float = 1) -> Job:
    """`argpartition` for the 10 least, 1000 rows of 4000 float32"""
    x = rng.random((max(int(1000 * scale), 1), 4000), np.float32)
    rx = rd.asarray(x)
    peers = {"NumPy": lambda: np.sort(np.take_along_axis(x, np.argpartition(x, 10)[:, :10], 1))}
    return Job(
        lambda: rd.sort(rd.take_along_axis(rx, rd.argpartition(rx, 10)[:, :10], 1)),
        peers,
        3 * x.nbytes,
    )


def lexsort(rng: Rng, scale: float = 1) -> Job:
    """`lexsort`, 100k rows of two integers and a float"""
    count = int(100_000 * scale)
    keys = rng.random(count), rng.integers(0, 365, count), rng.integers(0, 1000, count)
    ours = tuple(map(rd.asarray, keys))
    return Job(lambda: rd.lexsort(ours), {"NumPy": lambda: np.lexsort(keys)}, 32 * count)


def unique_rows(rng: Rng, scale: float = 1) -> Job:
    """`unique(axis=0)`, 40k rows of 3 integers"""
    x = rng.integers(0, 30, (int(40_000 * scale), 3))
    rx = rd.asarray(x)
    return Job(lambda: rd.unique(rx, axis=0), {"NumPy": lambda: np.unique(x, axis=0)}, x.nbytes)


def intersect(rng: Rng, scale: float = 1) -> Job:
    """`intersect1d`, twice 500k float64"""
    x, y = rng.integers(0, M, (2, int(500_000 * scale))) / 4
    rx, ry = rd.asarray(x), rd.asarray(y)
    peers = {"NumPy": lambda: np.intersect1d(x, y)}
    return Job(lambda: rd.intersect1d(rx, ry), peers, 2 * x.nbytes)


JOBS: list[Callable[..., Job]] = [partition, nearest_in_rows, lexsort, unique_rows, intersect]
