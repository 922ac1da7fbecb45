"""GPU jobs that run Python kernels, with bounds checks on. These are the CPU's middle sizes."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import raddle as rd

from benchmarks import kernel_bodies
from benchmarks.gpu.job import (
    COMPILERS,
    JAX,
    NUMBA,
    TORCH,
    Bench,
    Job,
    M,
    NDArray,
    Spelling,
    ids_of,
)


@functools.cache
def _numba_launch(name: str, shape: tuple[int, ...]) -> Any:
    from benchmarks.gpu.numba_kernels import KERNELS

    block = (256,) if len(shape) == 1 else (32, 8)
    grid = tuple(-(-length // side) for length, side in zip(shape[::-1], block, strict=True))
    return KERNELS[name][grid, block]


def _job(bench: Bench, body: Callable[..., None], shape: Any, *arrays: NDArray) -> Job:
    """The first array is the kernel's output."""
    launch = rd.kernel(body).forall(shape)

    def ours(out: Any, *inputs: Any) -> Any:
        launch(out, *inputs)
        return out

    def with_numba(_: Any, out: Any, *inputs: Any) -> Any:
        _numba_launch(body.__name__, out.shape)(out, *inputs)
        return out

    moved = sum(array.nbytes for array in arrays)
    return Job(bench.ours(ours, *arrays), [Spelling([NUMBA], with_numba, arrays)], moved, 1e-5)


def mandelbrot(bench: Bench) -> Job:
    """Mandelbrot escape time, float64, 200 steps"""
    side = bench.size(1000, 0.5)
    out = np.zeros((side, side), np.int32)
    xs, ys = np.linspace(-2, 0.6, side), np.linspace(-1.2, 1.2, side)
    job = _job(bench, kernel_bodies.mandelbrot, out.shape, out, xs, ys)
    # Numba fuses multiplications with additions, which changes some points on the boundary.
    job.moved_bytes, job.may_differ = 0, 1e-3
    return job


def haversine(bench: Bench) -> Job:
    """haversine distance, float64"""
    count = bench.size(2 * M)
    angles = [bench.rng.uniform(-1.2, 1.2, count) for _ in range(4)]
    job = _job(bench, kernel_bodies.haversine, count, np.zeros(count), *angles)

    def fused(library: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
        return kernel_bodies.distance(a, b, c, d, library.xp)

    job.peers.append(Spelling(COMPILERS, fused, angles))
    return job


def stencil(bench: Bench) -> Job:
    """five-point stencil"""
    side = bench.size(2200, 0.5)
    x = bench.floats(side, side)
    job = _job(bench, kernel_bodies.stencil, (side - 2, side - 2), np.zeros_like(x), x)

    def fused(library: Any, x: Any) -> Any:
        inner = 0.2 * (x[1:-1, 1:-1] + x[:-2, 1:-1] + x[2:, 1:-1] + x[1:-1, :-2] + x[1:-1, 2:])
        if library.name == JAX:
            return library.xp.pad(inner, 1)
        return library.xp.nn.functional.pad(inner, (1, 1, 1, 1))

    job.peers.append(Spelling(COMPILERS, fused, [x]))
    return job


def sparse_product(bench: Bench) -> Job:
    """CSR matrix x vector, rows of 16 on average"""
    rows = bench.size(500_000)
    starts = np.cumulative_sum(bench.rng.poisson(16, rows), include_initial=True)
    matrix = starts, bench.rng.integers(0, rows, starts[-1]), bench.floats(starts[-1])
    x = bench.floats(rows)
    job = _job(bench, kernel_bodies.sparse_product, rows, np.zeros_like(x), *matrix, x)

    def with_torch(library: Any, starts: Any, columns: Any, values: Any, x: Any) -> Any:
        parts = starts, columns, values, (rows, rows)
        return library.xp.sparse_csr_tensor(*parts, check_invariants=False) @ x

    def with_jax(library: Any, ids: Any, columns: Any, values: Any, x: Any) -> Any:
        return library.segment_sum(values * x[columns], ids, rows)

    job.peers += [
        Spelling([TORCH], with_torch, [*matrix, x], "sparse"),
        Spelling([JAX], with_jax, [ids_of(np.diff(starts)), *matrix[1:], x]),
    ]
    return job


JOBS = [mandelbrot, haversine, stencil, sparse_product]
