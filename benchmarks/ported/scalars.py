"""The ported kernels that use small vectors, written again in scalars with the same arithmetic."""

import math
from typing import Any

import numpy as np
import raddle as rd

from benchmarks.ported.kernels import BOUNCES, LIGHT, SKY

(LX, LY, LZ), (SKY_RED, SKY_GREEN, SKY_BLUE) = LIGHT, SKY


@rd.kernel
def gravity(acceleration: Any, pos: Any, mass: Any, softening: float) -> None:
    i = rd.global_id(0)
    x, y, z = pos[i, 0], pos[i, 1], pos[i, 2]
    ax = ay = az = 0.0
    for j in range(len(pos)):
        dx, dy, dz = pos[j, 0] - x, pos[j, 1] - y, pos[j, 2] - z
        weight = mass[j] / (dx * dx + dy * dy + dz * dz + softening) ** 1.5
        ax += weight * dx
        ay += weight * dy
        az += weight * dz
    acceleration[i, 0], acceleration[i, 1], acceleration[i, 2] = ax, ay, az


@rd.kernel
def density(rho: Any, pos: Any, starts: Any, side: int, h: float) -> None:
    i = rd.global_id(0)
    px, py, pz = pos[i, 0], pos[i, 1], pos[i, 2]
    cx, cy, cz, total = int(px / h), int(py / h), int(pz / h), 0.0
    for x in range(max(cx - 1, 0), min(cx + 2, side)):
        for y in range(max(cy - 1, 0), min(cy + 2, side)):
            for z in range(max(cz - 1, 0), min(cz + 2, side)):
                cell = (x * side + y) * side + z
                for j in range(starts[cell], starts[cell + 1]):
                    dx, dy, dz = pos[j, 0] - px, pos[j, 1] - py, pos[j, 2] - pz
                    r2 = dx * dx + dy * dy + dz * dz
                    if r2 < h * h:
                        total += (h * h - r2) ** 3
    rho[i] = 315 / (64 * math.pi * h**9) * total


def _spline(f: Any, nth: int) -> Any:
    first, second, third = 0.5 * (1.5 - f) ** 2, 0.75 - (f - 1) ** 2, 0.5 * (f - 0.5) ** 2
    return first if nth == 0 else second if nth == 1 else third


@rd.kernel
def to_grid(momentum: Any, mass: Any, pos: Any, vel: Any, cells_per_unit: float) -> None:
    p = rd.global_id(0)
    px, py, pz = pos[p, 0] * cells_per_unit, pos[p, 1] * cells_per_unit, pos[p, 2] * cells_per_unit
    x, y, z = int(math.floor(px - 0.5)), int(math.floor(py - 0.5)), int(math.floor(pz - 0.5))  # noqa: RUF046
    vx, vy, vz = vel[p, 0], vel[p, 1], vel[p, 2]
    for i in range(3):
        for j in range(3):
            for k in range(3):
                weight = _spline(px - x, i) * _spline(py - y, j) * _spline(pz - z, k)
                momentum[x + i, y + j, z + k, 0] += weight * vx
                momentum[x + i, y + j, z + k, 1] += weight * vy
                momentum[x + i, y + j, z + k, 2] += weight * vz
                mass[x + i, y + j, z + k] += weight


def _nearest_hit(ox: Any, oy: Any, oz: Any, dx: Any, dy: Any, dz: Any, spheres: Any) -> Any:
    nearest, distance = -1, math.inf
    for nth in range(len(spheres)):
        x, y, z = spheres[nth, 0] - ox, spheres[nth, 1] - oy, spheres[nth, 2] - oz
        along = x * dx + y * dy + z * dz
        discriminant = along * along - (x * x + y * y + z * z) + spheres[nth, 3] ** 2
        if discriminant > 0:
            t = along - math.sqrt(discriminant)
            if 1e-3 < t < distance:
                nearest, distance = nth, t
    return nearest, distance


@rd.kernel
def render(image: Any, spheres: Any, colours: Any) -> None:
    row, column = rd.global_id(0), rd.global_id(1)
    height, width, _ = image.shape
    ox = oy = oz = red = green = blue = np.float32(0)
    dx, dy = np.float32((column - width / 2) / height), np.float32(0.5 - row / height)
    length = math.sqrt(dx * dx + dy * dy + 1)
    dx, dy, dz, share = dx / length, dy / length, 1 / length, np.float32(1)
    for _ in range(BOUNCES):
        hit, t = _nearest_hit(ox, oy, oz, dx, dy, dz, spheres)
        if hit < 0:
            red, green = red + share * SKY_RED, green + share * SKY_GREEN
            blue += share * SKY_BLUE
            break
        ox, oy, oz, radius = ox + t * dx, oy + t * dy, oz + t * dz, spheres[hit, 3]
        nx, ny = (ox - spheres[hit, 0]) / radius, (oy - spheres[hit, 1]) / radius
        nz = (oz - spheres[hit, 2]) / radius
        if _nearest_hit(ox, oy, oz, LX, LY, LZ, spheres)[0] < 0:
            lit = share * max(nx * LX + ny * LY + nz * LZ, 0)
            red, green = red + lit * colours[hit, 0], green + lit * colours[hit, 1]
            blue += lit * colours[hit, 2]
        twice = 2 * (dx * nx + dy * ny + dz * nz)
        dx, dy, dz = dx - twice * nx, dy - twice * ny, dz - twice * nz
        share *= 0.5
    image[row, column, 0], image[row, column, 1], image[row, column, 2] = red, green, blue


@rd.kernel
def soft_dtw(table: Any, costs: Any, gamma: float) -> None:
    pair, i = rd.group_id(0), rd.local_id(0)
    _, rows, columns = costs.shape
    for diagonal in range(rows + columns - 1):
        j = diagonal - i
        if 0 <= j < columns:
            r = table[pair]
            a, b, c = -r[i, j] / gamma, -r[i, j + 1] / gamma, -r[i + 1, j] / gamma
            top = max(a, b, c)
            total = math.exp(a - top) + math.exp(b - top) + math.exp(c - top)
            r[i + 1, j + 1] = costs[pair, i, j] - gamma * (math.log(total) + top)
        rd.barrier()
