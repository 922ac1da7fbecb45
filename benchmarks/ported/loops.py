"""The ported kernels' jobs in Numba, written for a CPU: scalars, ``prange`` and private bins."""

import math
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba import prange

from benchmarks.ported.kernels import BOUNCES, LIGHT, SKY, STEPS

# Every fast-math flag but the two that assume away infinities and NaN, which some loops use.
_FAST = {"nsz", "arcp", "contract", "afn", "reassoc"}
f32 = np.float32


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    return numba.njit(error_model="numpy", **options)  # type: ignore[no-any-return]


parallel = compiled(parallel=True, fastmath=True)
parallel_with_infinity = compiled(parallel=True, fastmath=_FAST)


@parallel
def asian_option(payoffs: Any, option: Any) -> None:
    for path in prange(len(payoffs)):
        price, total = option.spot, 0.0
        for _ in range(option.days):
            price *= math.exp(option.drift + option.volatility * np.random.standard_normal())  # noqa: NPY002
            total += price
        payoffs[path] = max(total / option.days - option.strike, 0.0)


@compiled(nogil=True, fastmath=True)
def asian_option_of_generator(payoffs: Any, option: Any, rng: Any) -> None:
    """A ``Generator`` has a faster method for normals, but ``prange`` cannot share one."""
    for path in range(len(payoffs)):
        price, total = option.spot, 0.0
        for _ in range(option.days):
            price *= math.exp(option.drift + option.volatility * rng.standard_normal())
            total += price
        payoffs[path] = max(total / option.days - option.strike, 0.0)


@parallel
def mandelbrot(image: Any, corner: complex, pixel: float) -> None:
    for row in prange(len(image)):
        cy = corner.imag + row * pixel
        for column in range(image.shape[1]):
            cx, x, y, steps = corner.real + column * pixel, 0.0, 0.0, 0
            while steps < STEPS and x * x + y * y <= 4:
                x, y = x * x - y * y + cx, 2 * x * y + cy
                steps += 1
            image[row, column] = steps


@parallel
def gravity(acceleration: Any, pos: Any, mass: Any, softening: Any) -> None:
    x, y, z = pos[:, 0].copy(), pos[:, 1].copy(), pos[:, 2].copy()
    for i in prange(len(pos)):
        ax = ay = az = pos.dtype.type(0)
        for j in range(len(pos)):
            dx, dy, dz = x[j] - x[i], y[j] - y[i], z[j] - z[i]
            r2 = dx * dx + dy * dy + dz * dz + softening
            weight = mass[j] / (r2 * math.sqrt(r2))
            ax, ay, az = ax + weight * dx, ay + weight * dy, az + weight * dz
        acceleration[i, 0], acceleration[i, 1], acceleration[i, 2] = ax, ay, az


@parallel
def density(rho: Any, pos: Any, starts: Any, side: int, h: Any) -> None:
    for i in prange(len(pos)):
        px, py, pz = pos[i, 0], pos[i, 1], pos[i, 2]
        cx, cy, cz, total = int(px / h), int(py / h), int(pz / h), f32(0)
        for x in range(max(cx - 1, 0), min(cx + 2, side)):
            for y in range(max(cy - 1, 0), min(cy + 2, side)):
                for z in range(max(cz - 1, 0), min(cz + 2, side)):
                    cell = (x * side + y) * side + z
                    for j in range(starts[cell], starts[cell + 1]):
                        dx, dy, dz = pos[j, 0] - px, pos[j, 1] - py, pos[j, 2] - pz
                        gap = h * h - (dx * dx + dy * dy + dz * dz)
                        if gap > 0:
                            total += gap * gap * gap
        rho[i] = 315 / (64 * math.pi * h**9) * total


@compiled(fastmath=True)
def _spline(position: Any) -> Any:
    half = f32(0.5)
    base = np.floor(position - half)
    f = position - base
    a, b, c = f32(1.5) - f, f - f32(1), f - half
    return int(base), (half * a * a, f32(0.75) - b * b, half * c * c)


@parallel
def to_grid(momentum: Any, mass: Any, pos: Any, vel: Any, cells_per_unit: Any) -> None:
    parts, (width, height, depth) = numba.get_num_threads(), mass.shape
    private = np.zeros((parts, width, height, depth, 4), f32)
    for part in prange(parts):
        own = private[part]
        for p in range(part * len(pos) // parts, (part + 1) * len(pos) // parts):
            x, wx = _spline(pos[p, 0] * cells_per_unit)
            y, wy = _spline(pos[p, 1] * cells_per_unit)
            z, wz = _spline(pos[p, 2] * cells_per_unit)
            vx, vy, vz = vel[p, 0], vel[p, 1], vel[p, 2]
            for i in range(3):
                for j in range(3):
                    for k in range(3):
                        weight = wx[i] * wy[j] * wz[k]
                        own[x + i, y + j, z + k, 0] += weight * vx
                        own[x + i, y + j, z + k, 1] += weight * vy
                        own[x + i, y + j, z + k, 2] += weight * vz
                        own[x + i, y + j, z + k, 3] += weight
    for a in prange(width):
        for part in range(parts):
            for b in range(height):
                for c in range(depth):
                    for axis in range(3):
                        momentum[a, b, c, axis] += private[part, a, b, c, axis]
                    mass[a, b, c] += private[part, a, b, c, 3]


@compiled(parallel=True)
def matvec(out: Any, starts: Any, columns: Any, values: Any, x: Any) -> None:
    """With ``fastmath``, LLVM vectorizes the inner loop, which is slower."""
    for row in prange(len(out)):
        total = out.dtype.type(0)
        for k in range(starts[row], starts[row + 1]):
            total += values[k] * x[columns[k]]
        out[row] = total


@compiled()
def search_with_queue(depth: Any, queue: Any, starts: Any, neighbours: Any) -> None:
    depth[:] = -1
    depth[0], queue[0], first, end = 0, 0, 0, 1
    while first < end:
        node = queue[first]
        first += 1
        for other in neighbours[starts[node] : starts[node + 1]]:
            if depth[other] < 0:
                depth[other], queue[end] = depth[node] + 1, other
                end += 1


@parallel
def search_by_levels(depth: Any, starts: Any, neighbours: Any) -> None:
    """Numba has no atomics on a CPU, so each level scans all nodes. Racing writes are equal."""
    depth[:] = -1
    depth[0], level, found = 0, 0, 1
    while found:
        found = 0
        for node in prange(len(depth)):
            if depth[node] == level:
                for k in range(starts[node], starts[node + 1]):
                    if depth[neighbours[k]] < 0:
                        depth[neighbours[k]] = level + 1
                        found += 1
        level += 1


@parallel
def histogram(counts: Any, x: Any, low: Any, high: Any) -> None:
    parts, scale = numba.get_num_threads(), f32(len(counts) / (high - low))
    private, count = np.zeros((parts, len(counts)), counts.dtype), f32(len(counts))
    for part in prange(parts):
        own = private[part]
        for value in x[part * len(x) // parts : (part + 1) * len(x) // parts]:
            position = (value - low) * scale
            if 0 <= position < count:
                own[np.uint32(position)] += 1
    for part in range(parts):
        for k in range(len(counts)):
            counts[k] += private[part, k]


@compiled(fastmath=_FAST)
def _nearest_hit(ox: Any, oy: Any, oz: Any, dx: Any, dy: Any, dz: Any, spheres: Any) -> Any:
    nearest, distance = -1, f32(math.inf)
    for nth in range(len(spheres)):
        x, y, z = spheres[nth, 0] - ox, spheres[nth, 1] - oy, spheres[nth, 2] - oz
        along = x * dx + y * dy + z * dz
        discriminant = along * along - (x * x + y * y + z * z) + spheres[nth, 3] * spheres[nth, 3]
        if discriminant > 0:
            t = along - math.sqrt(discriminant)
            if f32(1e-3) < t < distance:
                nearest, distance = nth, t
    return nearest, distance


@parallel_with_infinity
def render(image: Any, spheres: Any, colours: Any) -> None:
    height, width, _ = image.shape
    lx, ly, lz = LIGHT[0], LIGHT[1], LIGHT[2]
    for row in prange(height):
        for column in range(width):
            ox = oy = oz = red = green = blue = f32(0)
            dx, dy = f32((column - width / 2) / height), f32(0.5 - row / height)
            dz = f32(1) / math.sqrt(dx * dx + dy * dy + f32(1))
            dx, dy, share = dx * dz, dy * dz, f32(1)
            for _ in range(BOUNCES):
                hit, t = _nearest_hit(ox, oy, oz, dx, dy, dz, spheres)
                if hit < 0:
                    red, green = red + share * SKY[0], green + share * SKY[1]
                    blue += share * SKY[2]
                    break
                ox, oy, oz, radius = ox + t * dx, oy + t * dy, oz + t * dz, spheres[hit, 3]
                nx, ny = (ox - spheres[hit, 0]) / radius, (oy - spheres[hit, 1]) / radius
                nz = (oz - spheres[hit, 2]) / radius
                if _nearest_hit(ox, oy, oz, lx, ly, lz, spheres)[0] < 0:
                    lit = share * max(nx * lx + ny * ly + nz * lz, f32(0))
                    red, green = red + lit * colours[hit, 0], green + lit * colours[hit, 1]
                    blue += lit * colours[hit, 2]
                twice = f32(2) * (dx * nx + dy * ny + dz * nz)
                dx, dy, dz = dx - twice * nx, dy - twice * ny, dz - twice * nz
                share *= f32(0.5)
            image[row, column, 0], image[row, column, 1], image[row, column, 2] = red, green, blue


@parallel_with_infinity
def soft_dtw(table: Any, costs: Any, gamma: Any) -> None:
    for pair in prange(len(costs)):
        r = table[pair]
        for i in range(costs.shape[1]):
            for j in range(costs.shape[2]):
                a, b, c = -r[i, j] / gamma, -r[i, j + 1] / gamma, -r[i + 1, j] / gamma
                top = max(a, b, c)
                total = math.exp(a - top) + math.exp(b - top) + math.exp(c - top)
                r[i + 1, j + 1] = costs[pair, i, j] - gamma * (math.log(total) + top)
