"""Jobs that run Python kernels, with bounds checks on, against Numba and others."""

import math
from collections.abc import Callable
from typing import Any

import jax
import numba
import numpy as np
import raddle as rd
import scipy.sparse

from benchmarks.harness import Job, updating
from benchmarks.peers import M, NDArray, Rng, floats, jitted

STEPS = 200


def escape_time(cx: Any, cy: Any) -> int:
    x = y = 0.0
    for step in range(STEPS):
        if x * x + y * y > 4:
            return step
        x, y = x * x - y * y + cx, 2 * x * y + cy
    return STEPS


def distance(lat1: Any, lon1: Any, lat2: Any, lon2: Any, xp: Any = math) -> Any:
    across = xp.cos(lat1) * xp.cos(lat2) * xp.sin((lon2 - lon1) / 2) ** 2
    return 2 * 6371.0 * xp.asin(xp.sqrt(xp.sin((lat2 - lat1) / 2) ** 2 + across))


def _job(
    ours: Callable[..., None],
    theirs: Callable[..., None],
    shape: Any,
    out: NDArray,
    *inputs: NDArray,
) -> Job:
    launch, arrays = rd.kernel(ours).forall(shape), [*map(rd.asarray, inputs)]
    peers = {}
    for name, is_parallel in [("Numba parallel", True), ("Numba", False)]:
        compiled = numba.njit(theirs, parallel=is_parallel)
        peers[name] = updating(out.copy(), lambda own, run=compiled: run(own, *inputs))  # type: ignore[misc]
    moved = out.nbytes + sum(x.nbytes for x in inputs)
    return Job(updating(rd.array(out), lambda own: launch(own, *arrays)), peers, moved, 1e-5)


def mandelbrot(rng: Rng) -> Job:
    """Mandelbrot escape time, 1M float64 points, 200 steps"""

    def ours(out: Any, xs: Any, ys: Any) -> None:
        i, j = rd.global_id(0), rd.global_id(1)
        out[i, j] = escape_time(xs[j], ys[i])

    compiled = numba.njit(escape_time, inline="always")

    def theirs(out: Any, xs: Any, ys: Any) -> None:
        for i in numba.prange(len(ys)):
            for j in range(len(xs)):
                out[i, j] = compiled(xs[j], ys[i])

    xs, ys = np.linspace(-2, 0.6, 1000), np.linspace(-1.2, 1.2, 1000)
    return _job(ours, theirs, (1000, 1000), np.zeros((1000, 1000), np.int32), xs, ys)


def _haversine(rng: Rng, dtype: str) -> Job:
    def ours(out: Any, a: Any, b: Any, c: Any, d: Any) -> None:
        i = rd.global_id(0)
        out[i] = distance(a[i], b[i], c[i], d[i])

    def theirs(out: Any, a: Any, b: Any, c: Any, d: Any) -> None:
        for i in numba.prange(len(out)):
            across = math.cos(a[i]) * math.cos(c[i]) * math.sin((d[i] - b[i]) / 2) ** 2
            out[i] = 2 * 6371.0 * math.asin(math.sqrt(math.sin((c[i] - a[i]) / 2) ** 2 + across))

    angles = [rng.uniform(-1.2, 1.2, 2 * M).astype(dtype) for _ in range(4)]
    job = _job(ours, theirs, 2 * M, np.zeros(2 * M, dtype), *angles)
    job.peers["JAX"] = jitted(lambda a, b, c, d: distance(a, b, c, d, jax.numpy), *angles)
    return job


def haversine(rng: Rng) -> Job:
    """haversine distance, 2M float64"""
    return _haversine(rng, "float64")


def _stencil(x: NDArray) -> Job:
    def ours(out: Any, x: Any) -> None:
        i, j = rd.global_id(0) + 1, rd.global_id(1) + 1
        out[i, j] = 0.2 * (x[i, j] + x[i - 1, j] + x[i + 1, j] + x[i, j - 1] + x[i, j + 1])

    fifth = x.dtype.type(0.2)

    def theirs(out: Any, x: Any) -> None:
        for i in numba.prange(1, x.shape[0] - 1):
            for j in range(1, x.shape[1] - 1):
                out[i, j] = fifth * (
                    x[i, j] + x[i - 1, j] + x[i + 1, j] + x[i, j - 1] + x[i, j + 1]
                )

    return _job(ours, theirs, (x.shape[0] - 2, x.shape[1] - 2), np.zeros_like(x), x)


def stencil(rng: Rng) -> Job:
    """five-point stencil, 2000 x 2000"""
    return _stencil(floats(rng, 2000, 2000))


def _sparse_product(rng: Rng, rows: int, per_row: int, dtype: str) -> Job:
    def ours(out: Any, starts: Any, columns: Any, values: Any, x: Any) -> None:
        row, total = rd.global_id(0), 0.0
        for k in range(starts[row], starts[row + 1]):
            total += values[k] * x[columns[k]]
        out[row] = total

    zero = np.dtype(dtype).type(0)

    def theirs(out: Any, starts: Any, columns: Any, values: Any, x: Any) -> None:
        for row in numba.prange(len(out)):
            total = zero
            for k in range(starts[row], starts[row + 1]):
                total += values[k] * x[columns[k]]
            out[row] = total

    starts = np.cumulative_sum(rng.poisson(per_row, rows), include_initial=True)
    columns, values, x = (
        rng.integers(0, rows, starts[-1]),
        rng.random(starts[-1]).astype(dtype),
        rng.random(rows).astype(dtype),
    )
    job = _job(ours, theirs, rows, np.zeros(rows, dtype), starts, columns, values, x)
    matrix = scipy.sparse.csr_array((values, columns, starts), (rows, rows))
    job.peers["SciPy"] = lambda: matrix @ x
    return job


def sparse_product(rng: Rng) -> Job:
    """CSR matrix x vector, 500k rows of 16 on average"""
    return _sparse_product(rng, 500_000, 16, "float32")


def narrow_haversine(rng: Rng) -> Job:
    """haversine distance, 2M float32"""
    return _haversine(rng, "float32")


def narrow_stencil(rng: Rng) -> Job:
    """five-point stencil, 40k x 50 float64"""
    return _stencil(rng.random((40_000, 50)))


def long_sparse_rows(rng: Rng) -> Job:
    """CSR matrix x vector, 20k float64 rows of 200"""
    return _sparse_product(rng, 20_000, 200, "float64")


def warm_launch(rng: Rng) -> Job:
    """a warm launch on 64 elements, beside `x + x`"""

    @rd.kernel
    def double(out: Any, x: Any) -> None:
        out[rd.global_id(0)] = x[rd.global_id(0)] + x[rd.global_id(0)]

    x = floats(rng, 64)
    own, out = rd.asarray(x), rd.empty(64, "float32")

    def launch() -> rd.Array:
        double.forall(64)(out, own)
        return out

    return Job(launch, {"NumPy": lambda: x + x}, inner_loops=200)


JOBS = [mandelbrot, haversine, stencil, sparse_product]
OTHER_SHAPES = [narrow_haversine, narrow_stencil, long_sparse_rows]
