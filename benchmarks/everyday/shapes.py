"""Benchmarks against NumPy: joining, splitting, padding and converting indices."""

from collections.abc import Callable
from typing import Any

import numpy as np
import raddle as rd

from benchmarks.harness import Job
from benchmarks.peers import M, NDArray, Rng


def _job(call: Callable[..., Any], *arrays: NDArray) -> Job:
    """Times ``call``, whose first argument is the library."""
    ours = [rd.asarray(x) for x in arrays]
    moved = sum(x.nbytes for x in arrays) + np.asarray(call(np, *arrays)).nbytes
    return Job(lambda: call(rd, *ours), {"NumPy": lambda: call(np, *arrays)}, moved)


def stack_columns(rng: Rng, scale: float = 1) -> Job:
    """`column_stack`, three columns of 1M float64"""
    return _job(lambda xp, *columns: xp.column_stack(columns), *rng.random((3, int(M * scale))))


def pad_image(rng: Rng, scale: float = 1) -> Job:
    """`pad` by reflection, an image of 2k by 2k float32"""
    image = rng.random((int(2000 * scale), 2000), np.float32)
    return _job(lambda xp, x: xp.pad(x, 16, "reflect"), image)


def find_coordinates(rng: Rng, scale: float = 1) -> Job:
    """`argwhere`, 2M elements of a matrix, 30% true"""
    return _job(lambda xp, x: xp.argwhere(x), rng.random((int(2000 * scale), 1000)) < 0.3)


def unravel_indices(rng: Rng, scale: float = 1) -> Job:
    """`unravel_index`, 1M indices into three axes"""
    indices = rng.integers(0, 90 * 100 * 110, int(M * scale))
    return _job(lambda xp, x: xp.unravel_index(x, (90, 100, 110)), indices)


def select_cases(rng: Rng, scale: float = 1) -> Job:
    """`select`, two conditions on 2M float64"""
    x, y = rng.random((2, int(2 * M * scale)))
    return _job(lambda xp, x, y, *cases: xp.select(cases, [x, y]), x, y, x < 0.3, y < 0.5)


JOBS = [stack_columns, pad_image, find_coordinates, unravel_indices, select_cases]
