"""Jobs that run Python kernels, with bounds checks on, against Numba and others."""

import math
from collections.abc import Callable
from typing import Any

import jax
import numba
import numpy as np
import raddle as rd
import scipy.sparse

from benchmarks import kernel_bodies
from benchmarks.harness import Job, updating
from benchmarks.kernel_bodies import distance, escape_time
from benchmarks.peers import M, NDArray, Rng, floats, jitted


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


def _mandelbrot(side: int) -> Job:
    compiled = numba.njit(escape_time, inline="always")

    def theirs(out: Any, xs: Any, ys: Any) -> None:
        for i in numba.prange(len(ys)):
            for j in range(len(xs)):
                out[i, j] = compiled(xs[j], ys[i])

    xs, ys = np.linspace(-2, 0.6, side), np.linspace(-1.2, 1.2, side)
    return _job(
        kernel_bodies.mandelbrot, theirs, (side, side), np.zeros((side, side), np.int32), xs, ys
    )


def small_mandelbrot(rng: Rng) -> Job:
    """Mandelbrot escape time, 40k float64 points, 200 steps"""
    return _mandelbrot(200)


def mandelbrot(rng: Rng) -> Job:
    """Mandelbrot escape time, 1M float64 points, 200 steps"""
    return _mandelbrot(1000)


def large_mandelbrot(rng: Rng) -> Job:
    """Mandelbrot escape time, 3M float64 points, 200 steps"""
    return _mandelbrot(1750)


def _haversine(rng: Rng, count: int, dtype: str) -> Job:
    def theirs(out: Any, a: Any, b: Any, c: Any, d: Any) -> None:
        for i in numba.prange(len(out)):
            across = math.cos(a[i]) * math.cos(c[i]) * math.sin((d[i] - b[i]) / 2) ** 2
            out[i] = 2 * 6371.0 * math.asin(math.sqrt(math.sin((c[i] - a[i]) / 2) ** 2 + across))

    angles = [rng.uniform(-1.2, 1.2, count).astype(dtype) for _ in range(4)]
    job = _job(kernel_bodies.haversine, theirs, count, np.zeros(count, dtype), *angles)
    job.peers["JAX"] = jitted(lambda a, b, c, d: distance(a, b, c, d, jax.numpy), *angles)
    return job


def small_haversine(rng: Rng) -> Job:
    """haversine distance, 100k float64"""
    return _haversine(rng, 100_000, "float64")


def haversine(rng: Rng) -> Job:
    """haversine distance, 2M float64"""
    return _haversine(rng, 2 * M, "float64")


def large_haversine(rng: Rng) -> Job:
    """haversine distance, 6M float64"""
    return _haversine(rng, 6 * M, "float64")


def _stencil(x: NDArray) -> Job:
    fifth = x.dtype.type(0.2)

    def theirs(out: Any, x: Any) -> None:
        for i in numba.prange(1, x.shape[0] - 1):
            for j in range(1, x.shape[1] - 1):
                out[i, j] = fifth * (
                    x[i, j] + x[i - 1, j] + x[i + 1, j] + x[i, j - 1] + x[i, j + 1]
                )

    return _job(
        kernel_bodies.stencil, theirs, (x.shape[0] - 2, x.shape[1] - 2), np.zeros_like(x), x
    )


def small_stencil(rng: Rng) -> Job:
    """five-point stencil, 700 x 700"""
    return _stencil(floats(rng, 700, 700))


def stencil(rng: Rng) -> Job:
    """five-point stencil, 2200 x 2200"""
    return _stencil(floats(rng, 2200, 2200))


def large_stencil(rng: Rng) -> Job:
    """five-point stencil, 4096 x 4096"""
    return _stencil(floats(rng, 4096, 4096))


def _sparse_product(rng: Rng, rows: int, per_row: int, dtype: str) -> Job:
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
    job = _job(
        kernel_bodies.sparse_product,
        theirs,
        rows,
        np.zeros(rows, dtype),
        starts,
        columns,
        values,
        x,
    )
    matrix = scipy.sparse.csr_array((values, columns, starts), (rows, rows))
    job.peers["SciPy"] = lambda: matrix @ x
    return job


def small_sparse_product(rng: Rng) -> Job:
    """CSR matrix x vector, 30k rows of 16 on average"""
    return _sparse_product(rng, 30_000, 16, "float32")


def sparse_product(rng: Rng) -> Job:
    """CSR matrix x vector, 500k rows of 16 on average"""
    return _sparse_product(rng, 500_000, 16, "float32")


def large_sparse_product(rng: Rng) -> Job:
    """CSR matrix x vector, 2M rows of 16 on average"""
    return _sparse_product(rng, 2 * M, 16, "float32")


def narrow_haversine(rng: Rng) -> Job:
    """haversine distance, 2M float32"""
    return _haversine(rng, 2 * M, "float32")


def narrow_stencil(rng: Rng) -> Job:
    """five-point stencil, 40k x 50 float64"""
    return _stencil(rng.random((40_000, 50)))


def long_sparse_rows(rng: Rng) -> Job:
    """CSR matrix x vector, 20k float64 rows of 200"""
    return _sparse_product(rng, 20_000, 200, "float64")


def closest_triple(x: Any, start: int, stop: int) -> float:
    best = math.inf
    for a in range(start, stop):
        for b in range(a + 1, stop):
            for c in range(b + 1, stop):
                total = x[a] + x[b] + x[c]
                best = min(best, abs(math.sqrt(total * total + x[a] * x[b]) - 1.5))
    return best


def triples(rng: Rng) -> Job:
    """the best triple in each of 1M lists of 2 on average"""

    def ours(out: Any, starts: Any, x: Any) -> None:
        i = rd.global_id(0)
        out[i] = closest_triple(x, starts[i], starts[i + 1])

    compiled = numba.njit(closest_triple, inline="always")

    def theirs(out: Any, starts: Any, x: Any) -> None:
        for i in numba.prange(len(out)):
            out[i] = compiled(x, starts[i], starts[i + 1])

    starts = np.cumulative_sum(rng.poisson(2, M), include_initial=True)
    return _job(ours, theirs, M, np.zeros(M), starts, rng.random(starts[-1]))


def integer_powers(rng: Rng) -> Job:
    """`4 * (r**12 - r**6)`, 1M float64"""

    def ours(out: Any, r: Any) -> None:
        i = rd.global_id(0)
        out[i] = 4 * (r[i] ** 12 - r[i] ** 6)

    def theirs(out: Any, r: Any) -> None:
        for i in numba.prange(len(out)):
            out[i] = 4 * (r[i] ** 12 - r[i] ** 6)

    return _job(ours, theirs, M, np.zeros(M), rng.uniform(0.5, 0.9, M))


def periodic_neighbours(rng: Rng) -> Job:
    """`x[(i - 1) % n] + x[(i + 1) % n]`, 1M float32"""

    def ours(out: Any, x: Any) -> None:
        i, n = rd.global_id(0), len(x)
        out[i] = x[(i - 1) % n] + x[(i + 1) % n]

    def theirs(out: Any, x: Any) -> None:
        n = len(x)
        for i in numba.prange(n):
            out[i] = x[(i - 1) % n] + x[(i + 1) % n]

    return _job(ours, theirs, M, np.zeros(M, np.float32), floats(rng, M))


def forces(rng: Rng) -> Job:
    """`F[i, 0] += f` over all pairs of 2,000 bodies"""

    def ours(out: Any, p: Any) -> None:
        i = rd.global_id(0)
        for j in range(len(p)):
            dx, dy = p[j, 0] - p[i, 0], p[j, 1] - p[i, 1]
            weight = 1 / (dx * dx + dy * dy + 0.01)
            out[i, 0] += weight * dx
            out[i, 1] += weight * dy

    def theirs(out: Any, p: Any) -> None:
        for i in numba.prange(len(p)):
            fx = fy = 0.0
            for j in range(len(p)):
                dx, dy = p[j, 0] - p[i, 0], p[j, 1] - p[i, 1]
                weight = 1 / (dx * dx + dy * dy + 0.01)
                fx += weight * dx
                fy += weight * dy
            out[i, 0] += fx
            out[i, 1] += fy

    return _job(ours, theirs, 2000, np.zeros((2000, 2)), rng.random((2000, 2)))


def histogram(rng: Rng) -> Job:
    """`bins[int(x[i] * 64)] += 1`, 4M float32"""

    def ours(bins: Any, x: Any) -> None:
        bins[int(x[rd.global_id(0)] * 64)] += 1

    parts = numba.get_num_threads()

    def theirs(bins: Any, x: Any) -> None:
        private = np.zeros((parts, len(bins)), bins.dtype)
        for part in numba.prange(parts):
            for value in x[part * len(x) // parts : (part + 1) * len(x) // parts]:
                private[part, int(value * np.float32(64))] += 1
        for part in range(parts):
            for k in range(len(bins)):
                bins[k] += private[part, k]

    return _job(ours, theirs, 4 * M, np.zeros(64, np.int64), floats(rng, 4 * M))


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


JOBS = [
    *(small_mandelbrot, mandelbrot, large_mandelbrot),
    *(small_haversine, haversine, large_haversine),
    *(small_stencil, stencil, large_stencil),
    *(small_sparse_product, sparse_product, large_sparse_product),
]
OTHER_SHAPES = [
    *(narrow_haversine, narrow_stencil, long_sparse_rows),
    *(triples, integer_powers, periodic_neighbours, forces, histogram),
]
