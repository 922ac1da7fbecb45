"""The ported kernels. They use vectors, complex numbers, streams and tables, and are not tuned."""

import math
from typing import Any, NamedTuple

import numpy as np
import raddle as rd

STEPS, BOUNCES = 200, 3
LIGHT = np.array([0.48, 0.8, -0.36], np.float32)
SKY = np.array([0.5, 0.7, 1.0], np.float32)


class Option(NamedTuple):
    spot: float
    strike: float
    # The mean and the standard deviation of one day's logarithmic return.
    drift: float
    volatility: float
    days: int


@rd.kernel
def asian_option(payoffs: Any, option: Option, seed: int) -> None:
    path = rd.global_id(0)
    rng = rd.random.stream(seed, path)
    price, total = option.spot, 0.0
    for _ in range(option.days):
        price *= math.exp(option.drift + option.volatility * rng.standard_normal())
        total += price
    payoffs[path] = max(total / option.days - option.strike, 0.0)


@rd.kernel
def mandelbrot(image: Any, corner: complex, pixel: float) -> None:
    row, column = rd.global_id(0), rd.global_id(1)
    c = corner + complex(column, row) * pixel
    z, steps = 0j, 0
    while steps < STEPS and abs(z) <= 2:
        z = z * z + c
        steps += 1
    image[row, column] = steps


@rd.kernel
def gravity(acceleration: Any, pos: Any, mass: Any, softening: float) -> None:
    i = rd.global_id(0)
    total = np.zeros(3, pos.dtype)
    for j in range(len(pos)):
        d = pos[j] - pos[i]
        total += mass[j] / (d @ d + softening) ** 1.5 * d
    acceleration[i] = total


@rd.kernel
def density(rho: Any, pos: Any, starts: Any, side: int, h: float) -> None:
    """The particles are sorted by their cells, which have the width ``h``."""
    i = rd.global_id(0)
    cx, cy, cz = (pos[i] / h).astype(np.int64)
    total = 0.0
    for x in range(max(cx - 1, 0), min(cx + 2, side)):
        for y in range(max(cy - 1, 0), min(cy + 2, side)):
            for z in range(max(cz - 1, 0), min(cz + 2, side)):
                cell = (x * side + y) * side + z
                for j in range(starts[cell], starts[cell + 1]):
                    d = pos[j] - pos[i]
                    r2 = d @ d
                    if r2 < h * h:
                        total += (h * h - r2) ** 3
    rho[i] = 315 / (64 * math.pi * h**9) * total


@rd.kernel
def to_grid(momentum: Any, mass: Any, pos: Any, vel: Any, cells_per_unit: float) -> None:
    """Spreads each particle over 27 nodes with quadratic B-splines, as the material point method
    does."""
    p = rd.global_id(0)
    base = np.floor(pos[p] * cells_per_unit - 0.5)
    f = pos[p] * cells_per_unit - base
    w = (0.5 * (1.5 - f) ** 2, 0.75 - (f - 1) ** 2, 0.5 * (f - 0.5) ** 2)
    x, y, z = base.astype(np.int64)
    for i in range(3):
        for j in range(3):
            for k in range(3):
                weight = w[i][0] * w[j][1] * w[k][2]
                momentum[x + i, y + j, z + k] += weight * vel[p]
                mass[x + i, y + j, z + k] += weight


@rd.kernel
def matvec(out: Any, starts: Any, columns: Any, values: Any, x: Any) -> None:
    row = rd.global_id(0)
    start, stop = starts[row], starts[row + 1]
    total = 0.0
    for column, value in zip(columns[start:stop], values[start:stop]):  # noqa: B905
        total += value * x[column]
    out[row] = total


@rd.kernel
def expand(depth: Any, queue: Any, end: Any, first: int, starts: Any, neighbours: Any) -> None:
    """Appends the unvisited neighbours of one level of a breadth-first search to the queue."""
    node = queue[first + rd.global_id(0)]
    level = depth[node] + 1
    for other in neighbours[starts[node] : starts[node + 1]]:
        if depth[other] < 0 and rd.atomic.compare_exchange(depth, other, -1, level) == -1:
            queue[rd.atomic.add(end, 0, 1)] = other


@rd.kernel
def histogram(counts: Any, x: Any, low: float, high: float) -> None:
    nth = math.floor((x[rd.global_id(0)] - low) / (high - low) * len(counts))
    if 0 <= nth < len(counts):
        counts[nth] += 1


def nearest_hit(origin: Any, direction: Any, spheres: Any) -> tuple[int, Any]:
    """Returns the first sphere on a ray, or -1, and the distance to it."""
    nearest, distance = -1, math.inf
    for nth, sphere in enumerate(spheres):
        offset = sphere[:3] - origin
        along = offset @ direction
        discriminant = along * along - offset @ offset + sphere[3] ** 2
        if discriminant > 0:
            t = along - math.sqrt(discriminant)
            if 1e-3 < t < distance:
                nearest, distance = nth, t
    return nearest, distance


@rd.kernel
def render(image: Any, spheres: Any, colours: Any) -> None:
    row, column = rd.global_id(0), rd.global_id(1)
    height, width, _ = image.shape
    origin, colour = np.zeros(3, np.float32), np.zeros(3, np.float32)
    direction = np.array([(column - width / 2) / height, 0.5 - row / height, 1], np.float32)
    direction /= np.linalg.norm(direction)
    share = np.float32(1)
    for _ in range(BOUNCES):
        hit, distance = nearest_hit(origin, direction, spheres)
        if hit < 0:
            colour += share * SKY
            break
        origin = origin + distance * direction
        normal = (origin - spheres[hit, :3]) / spheres[hit, 3]
        if nearest_hit(origin, LIGHT, spheres)[0] < 0:
            colour += share * max(normal @ LIGHT, 0) * colours[hit]
        direction = direction - 2 * (direction @ normal) * normal
        share *= 0.5
    image[row, column] = colour


@rd.kernel
def soft_dtw(table: Any, costs: Any, gamma: float) -> None:
    """One group aligns a pair of series. Each work-item owns a row, and all sweep the
    antidiagonals together."""
    pair, i = rd.group_id(0), rd.local_id(0)
    _, rows, columns = costs.shape
    for diagonal in range(rows + columns - 1):
        j = diagonal - i
        if 0 <= j < columns:
            r = table[pair]
            before = -np.array([r[i, j], r[i, j + 1], r[i + 1, j]]) / gamma
            top = before.max()
            smallest = -gamma * (math.log(np.exp(before - top).sum()) + top)
            r[i + 1, j + 1] = costs[pair, i, j] + smallest
        rd.barrier()
