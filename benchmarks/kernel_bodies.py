"""The Python kernels that both the CPU's jobs and the GPU's time."""

import math
from typing import Any

import raddle as rd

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


def mandelbrot(out: Any, xs: Any, ys: Any) -> None:
    i, j = rd.global_id(0), rd.global_id(1)
    out[i, j] = escape_time(xs[j], ys[i])


def haversine(out: Any, a: Any, b: Any, c: Any, d: Any) -> None:
    i = rd.global_id(0)
    out[i] = distance(a[i], b[i], c[i], d[i])


def stencil(out: Any, x: Any) -> None:
    i, j = rd.global_id(0) + 1, rd.global_id(1) + 1
    out[i, j] = 0.2 * (x[i, j] + x[i - 1, j] + x[i + 1, j] + x[i, j - 1] + x[i, j + 1])


def sparse_product(out: Any, starts: Any, columns: Any, values: Any, x: Any) -> None:
    row, total = rd.global_id(0), 0.0
    for k in range(starts[row], starts[row + 1]):
        total += values[k] * x[columns[k]]
    out[row] = total
