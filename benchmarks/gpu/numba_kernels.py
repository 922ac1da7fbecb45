"""The kernel jobs, written for Numba-CUDA. The fastest axis is ``x``, so accesses coalesce."""

import math
from typing import Any

import numpy as np
from numba import cuda

from benchmarks import kernel_bodies

_escape_time = cuda.jit(device=True)(kernel_bodies.escape_time)
# Python's float would make Numba compute in float64.
_ZERO, _FIFTH = np.float32(0), np.float32(0.2)


def mandelbrot(out: Any, xs: Any, ys: Any) -> None:
    j, i = cuda.grid(2)
    if i < out.shape[0] and j < out.shape[1]:
        out[i, j] = _escape_time(xs[j], ys[i])


def haversine(out: Any, a: Any, b: Any, c: Any, d: Any) -> None:
    i = cuda.grid(1)
    if i < out.shape[0]:
        across = math.cos(a[i]) * math.cos(c[i]) * math.sin((d[i] - b[i]) / 2) ** 2
        out[i] = 2 * 6371.0 * math.asin(math.sqrt(math.sin((c[i] - a[i]) / 2) ** 2 + across))


def stencil(out: Any, x: Any) -> None:
    j, i = cuda.grid(2)
    if 0 < i < x.shape[0] - 1 and 0 < j < x.shape[1] - 1:
        out[i, j] = _FIFTH * (x[i, j] + x[i - 1, j] + x[i + 1, j] + x[i, j - 1] + x[i, j + 1])


def sparse_product(out: Any, starts: Any, columns: Any, values: Any, x: Any) -> None:
    row, total = cuda.grid(1), _ZERO
    if row < out.shape[0]:
        for k in range(starts[row], starts[row + 1]):
            total += values[k] * x[columns[k]]
        out[row] = total


KERNELS = {f.__name__: cuda.jit(f) for f in (mandelbrot, haversine, stencil, sparse_product)}
