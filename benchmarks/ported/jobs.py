"""The data of the ported kernels. ``kernels`` may be any module with kernels of the same names."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numba
import numpy as np
import raddle as rd

from benchmarks.harness import Job, updating
from benchmarks.peers import M, NDArray, Rng, floats
from benchmarks.ported import kernels, loops

PEER = "Numba parallel"


def _job(
    ours: Callable[..., None], theirs: Callable[..., None], out: NDArray, *inputs: Any, **how: Any
) -> Job:
    """Numba gets Python's floats in the arrays' type, as raddle does by NumPy's rules."""
    arrays = [rd.asarray(x) if isinstance(x, np.ndarray) else x for x in inputs]
    real = next((x.dtype.type for x in inputs if isinstance(x, np.ndarray)), float)
    typed = [real(x) if isinstance(x, float) else x for x in inputs]
    peers = {PEER: updating(out.copy(), lambda own: theirs(own, *typed))}
    return Job(updating(rd.array(out), lambda own: ours(own, *arrays)), peers, compiles=True, **how)


def asian_option(rng: Rng) -> Job:
    """Monte Carlo price of an Asian option, 100k paths of 64 days, float64"""
    option, payoffs = kernels.Option(100.0, 90.0, 1e-4, 0.01, 64), np.zeros(100_000)
    own, threads = rd.array(payoffs), numba.get_num_threads()
    pool, parts, streams = (
        ThreadPoolExecutor(threads),
        np.array_split(payoffs, threads),
        rng.spawn(threads),
    )

    def ours() -> Any:
        kernels.asian_option.forall(len(own))(own, option, 1)
        return own.mean()

    def with_prange() -> Any:
        loops.asian_option(payoffs, option)
        return payoffs.mean()

    def with_generators() -> Any:
        list(pool.map(loops.asian_option_of_generator, parts, [option] * threads, streams))
        return payoffs.mean()

    # The streams differ, so the prices agree only within their standard error, which is 0.15%.
    peers = {PEER: with_prange, "Numba threads": with_generators}
    return Job(ours, peers, tolerance=0.01, compiles=True)


def complex_mandelbrot(rng: Rng) -> Job:
    """Mandelbrot with `complex` and `abs(z)`, 1M points, 200 steps"""
    image = np.zeros((1000, 1000), np.int32)
    launch = kernels.mandelbrot.forall(image.shape)
    # Fused multiply-adds change the escape times near the boundary.
    return _job(launch, loops.mandelbrot, image, -2 - 1.3j, 0.0026, may_differ=1e-3)


def gravity(rng: Rng, kernels: Any = kernels) -> Job:
    """gravity among 4,096 bodies, float64"""
    pos, mass = rng.normal(size=(4096, 3)), rng.random(4096) / 4096
    launch = kernels.gravity.forall(len(pos))
    return _job(launch, loops.gravity, np.zeros_like(pos), pos, mass, 0.01, tolerance=1e-9)


def density(rng: Rng, kernels: Any = kernels) -> Job:
    """SPH density of 100k particles with 30 neighbours each, from a cell list"""
    side, pos = 24, 0.999 * floats(rng, 100_000, 3)
    cells = np.ravel_multi_index(tuple((pos / (1 / side)).astype(int).T), (side,) * 3)
    starts = np.cumulative_sum(np.bincount(cells, minlength=side**3), include_initial=True)
    inputs, rho = (pos[np.argsort(cells)], starts, side, 1 / side), np.zeros(len(pos), np.float32)
    return _job(kernels.density.forall(len(pos)), loops.density, rho, *inputs, tolerance=1e-4)


def to_grid(rng: Rng, kernels: Any = kernels) -> Job:
    """mass and momentum of 250k particles onto a grid of 48 x 48 x 48"""
    side, pos, vel = 48, 0.1 + 0.8 * floats(rng, 250_000, 3), floats(rng, 250_000, 3)
    grids = np.zeros((side,) * 3 + (3,), np.float32), np.zeros((side,) * 3, np.float32)
    launch, arrays = kernels.to_grid.forall(len(pos)), [*map(rd.asarray, (pos, vel))]
    ours = updating(tuple(map(rd.array, grids)), lambda own: launch(*own, *arrays, float(side)))
    theirs = updating(grids, lambda own: loops.to_grid(*own, pos, vel, np.float32(side)))
    return Job(ours, {PEER: theirs}, tolerance=1e-4, compiles=True)


def _random_graph(rng: Rng, nodes: int, degree: int) -> tuple[NDArray, NDArray]:
    lengths = rng.geometric(1 / degree, nodes)
    starts = np.cumulative_sum(lengths, include_initial=True).astype(np.int32)
    return starts, rng.integers(0, nodes, starts[-1], np.int32)


def matvec(rng: Rng) -> Job:
    """CSR matrix x vector, 300k float64 rows of 20 on average, int32 indices"""
    starts, columns = _random_graph(rng, 300_000, 20)
    values, x = rng.random(len(columns)), rng.random(300_000)
    launch, inputs = kernels.matvec.forall(len(x)), (starts, columns, values, x)
    return _job(launch, loops.matvec, np.zeros_like(x), *inputs, tolerance=1e-9)


def breadth_first(rng: Rng) -> Job:
    """breadth-first search, 1M nodes with 8 edges each on average"""
    graph = _random_graph(rng, M, 8)
    depth, queue = np.zeros((2, M), np.int32)
    own_queue, end, own_graph = rd.array(queue), rd.zeros(1, "int32"), [*map(rd.asarray, graph)]

    def search(own: rd.Array) -> None:
        own[...] = -1
        own[0], own_queue[0], end[0], first = 0, 0, 1, 0
        while first < (stop := int(end[0])):
            kernels.expand.forall(stop - first)(own, own_queue, end, first, *own_graph)
            first = stop

    peers = {
        PEER: updating(depth, lambda own: loops.search_by_levels(own, *graph)),
        "Numba": updating(depth.copy(), lambda own: loops.search_with_queue(own, queue, *graph)),
    }
    return Job(updating(rd.array(depth), search), peers, compiles=True)


def binned(rng: Rng) -> Job:
    """histogram of 8M normal values, in 256 bins from -4 to 4"""
    x = rng.standard_normal(8 * M, np.float32)
    launch = kernels.histogram.forall(len(x))
    return _job(launch, loops.histogram, np.zeros(256, np.int64), x, -4.0, 4.0)


def ray_tracing(rng: Rng, kernels: Any = kernels) -> Job:
    """ray tracing of 32 spheres with shadows and reflections, 600 x 800"""
    spheres = rng.uniform([-5, -3.5, 7, 0.4], [5, 3.5, 13, 1.2], (32, 4)).astype(np.float32)
    image, colours = np.zeros((600, 800, 3), np.float32), floats(rng, 32, 3)
    launch = kernels.render.forall(image.shape[:2])
    # A few pixels may differ, since rounding decides whether a ray hits a sphere's edge.
    return _job(launch, loops.render, image, spheres, colours, tolerance=1e-2, may_differ=2e-3)


def soft_dtw(rng: Rng, kernels: Any = kernels) -> Job:
    """soft-DTW of 64 pairs of series of length 128, by antidiagonals"""
    a, b = rng.standard_normal((2, 64, 128), np.float32).cumsum(axis=2) / math.sqrt(128)
    table = np.full((64, 129, 129), np.inf, np.float32)
    table[:, 0, 0] = 0
    costs = (a[:, :, None] - b[:, None, :]) ** 2
    return _job(kernels.soft_dtw[64, 128], loops.soft_dtw, table, costs, 0.1, tolerance=1e-3)


JOBS: list[Callable[..., Job]] = [
    *(asian_option, complex_mandelbrot, gravity, density, to_grid),
    *(matvec, breadth_first, binned, ray_tracing, soft_dtw),
]
