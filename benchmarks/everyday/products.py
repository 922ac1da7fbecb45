"""Benchmarks against NumPy: products, diagonals, convolution and interpolation."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import raddle as rd

from benchmarks.harness import Job
from benchmarks.peers import M, Rng


def _beside_numpy(name: str, *arguments: Any, **options: Any) -> Job:
    ours, theirs = (operator.attrgetter(name)(library) for library in (rd, np))
    shared = [rd.asarray(x) if isinstance(x, np.ndarray) else x for x in arguments]
    return Job(
        lambda: ours(*shared, **options),
        {"NumPy": lambda: theirs(*arguments, **options)},
        tolerance=1e-9,
        compiles=name in ("cross", "convolve", "interp"),
    )


def einsum_matrices(rng: Rng, scale: float = 1) -> Job:
    """`einsum("bij,bjk->bik")`, 100k pairs of 3 by 3 matrices"""
    return _beside_numpy("einsum", "bij,bjk->bik", *rng.random((2, int(100_000 * scale), 3, 3)))


def einsum_rows(rng: Rng, scale: float = 1) -> Job:
    """`einsum("ij,ij->i")`, 100k rows of 32"""
    return _beside_numpy("einsum", "ij,ij->i", *rng.random((2, int(100_000 * scale), 32)))


def cross_products(rng: Rng, scale: float = 1) -> Job:
    """`cross`, 1M pairs of vectors"""
    return _beside_numpy("cross", *rng.random((2, int(M * scale), 3)))


def row_norms(rng: Rng, scale: float = 1) -> Job:
    """`linalg.norm`, 1M rows of 3"""
    return _beside_numpy("linalg.norm", rng.random((int(M * scale), 3)), axis=1)


def smooth(rng: Rng, scale: float = 1) -> Job:
    """`convolve`, 1M values with 31 weights"""
    return _beside_numpy("convolve", rng.random(int(M * scale)), np.hanning(31), "same")


def resample(rng: Rng, scale: float = 1) -> Job:
    """`interp`, 4M ascending points among 100k samples"""
    xp, fp = rng.random((2, int(100_000 * scale)))
    return _beside_numpy("interp", np.linspace(0, 1, int(4 * M * scale)), np.sort(xp), fp)


def integrate(rng: Rng, scale: float = 1) -> Job:
    """`trapezoid`, 4M uneven samples"""
    y, steps = rng.random((2, int(4 * M * scale)))
    return _beside_numpy("trapezoid", y, steps.cumsum())


JOBS: list[Callable[..., Job]] = [
    einsum_matrices,
    einsum_rows,
    cross_products,
    row_norms,
    smooth,
    resample,
    integrate,
]
