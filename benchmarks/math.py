"""Jobs for elementwise functions, reductions and matrix products."""

from typing import Any

import jax
import numpy as np
import raddle as rd
import torch

from benchmarks.harness import Job
from benchmarks.peers import M, NDArray, Rng, floats, jitted, tensors


def _function(name: str, x: NDArray) -> Job:
    rx, (tx,) = rd.asarray(x), tensors(x)
    peers = {"PyTorch": lambda: getattr(torch, name)(tx), "JAX": jitted(getattr(jax.lax, name), x)}
    if hasattr(np, name):
        peers["NumPy"] = lambda: getattr(np, name)(x)
    return Job(lambda: getattr(rd, name)(rx), peers, 2 * x.nbytes, 1e-6)


def _reduction(name: str, x: NDArray, axis: int | None) -> Job:
    def reduce_with(xp: Any, array: Any) -> Any:
        return getattr(xp, name)(array, axis)

    rx, (tx,) = rd.asarray(x), tensors(x)
    in_torch = getattr(torch, {"max": "amax"}.get(name, name))
    options = {"correction": 0} if name == "var" else {}
    peers = {
        "NumPy": lambda: reduce_with(np, x),
        "PyTorch": lambda: in_torch(tx, axis, **options),
        "JAX": jitted(lambda a: reduce_with(jax.numpy, a), x),
    }
    # NumPy sums a tall array's rows sequentially, so its rounding error needs a wide tolerance.
    return Job(lambda: reduce_with(rd, rx), peers, x.nbytes, 1e-2 if len(x) > M else 1e-3)


def exp(rng: Rng, scale: float = 1) -> Job:
    """`exp`, 4M"""
    return _function("exp", rng.standard_normal(int(4 * M * scale), np.float32))


def erf(rng: Rng, scale: float = 1) -> Job:
    """`erf`, 4M"""
    return _function("erf", rng.standard_normal(int(4 * M * scale), np.float32))


def sin(rng: Rng, scale: float = 1) -> Job:
    """`sin`, 2M float64"""
    return _function("sin", rng.uniform(-10, 10, int(2 * M * scale)))


def log(rng: Rng, scale: float = 1) -> Job:
    """`log`, 2M float64"""
    return _function("log", rng.uniform(0.01, 100, int(2 * M * scale)))


def add_row(rng: Rng, scale: float = 1) -> Job:
    """a row of 12 added to 1M rows"""
    x, row = floats(rng, int(M * scale), 12), floats(rng, 12)
    (rx, rrow), (tx, trow) = map(rd.asarray, (x, row)), tensors(x, row)
    peers = {
        "NumPy": lambda: x + row,
        "PyTorch": lambda: tx + trow,
        "JAX": jitted(lambda a, b: a + b, x, row),
    }
    return Job(lambda: rx + rrow, peers, 2 * x.nbytes)


def sum_columns(rng: Rng, scale: float = 1) -> Job:
    """`sum(axis=0)` of 200k x 80"""
    return _reduction("sum", floats(rng, int(200_000 * scale), 80), 0)


def argmax_rows(rng: Rng, scale: float = 1) -> Job:
    """`argmax(axis=1)` of 200k x 80"""
    return _reduction("argmax", floats(rng, int(200_000 * scale), 80), 1)


def _other_function(name: str, dtype: str, low: float) -> Any:
    def job(rng: Rng, scale: float = 1) -> Job:
        return _function(name, rng.uniform(low, 4, int(2 * M * scale)).astype(dtype))

    job.__name__, job.__doc__ = f"{name}_{dtype}", f"`{name}`, 2M {dtype}"
    return job


def _other_reduction(
    name: str, shape: tuple[int, ...], axis: int | None, dtype: str = "float32"
) -> Any:
    def job(rng: Rng, scale: float = 1) -> Job:
        x = floats(rng, int(shape[0] * scale), *shape[1:])
        return _reduction(name, (100 * x).astype(dtype), axis)

    job.__name__, job.__doc__ = f"{name}_{axis}", f"`{name}(axis={axis})` of {shape} {dtype}"
    return job


def matmul(rng: Rng, scale: float = 1) -> Job:
    """`a @ b`, 1000 x 1000"""
    a, b = floats(rng, int(1000 * scale), 1000), floats(rng, 1000, 1000)
    (ra, rb), (ta, tb) = map(rd.asarray, (a, b)), tensors(a, b)
    return Job(lambda: ra @ rb, {"NumPy": lambda: a @ b, "PyTorch": lambda: ta @ tb}, 0, 1e-4)


def matrix_vector(rng: Rng, scale: float = 1) -> Job:
    """`a @ v`, 100k x 128"""
    a, v = floats(rng, int(100_000 * scale), 128), floats(rng, 128)
    (ra, rv), (ta, tv) = map(rd.asarray, (a, v)), tensors(a, v)
    return Job(
        lambda: ra @ rv, {"NumPy": lambda: a @ v, "PyTorch": lambda: ta @ tv}, a.nbytes, 1e-4
    )


JOBS = [exp, erf, sin, log, add_row, sum_columns, argmax_rows]
OTHER_SHAPES = [
    _other_function("exp", "float64", -4),
    _other_function("erf", "float64", -4),
    _other_function("sin", "float32", -4),
    _other_function("log", "float32", 0.01),
    _other_function("tanh", "float32", -4),
    _other_reduction("sum", (16 * M,), None),
    _other_reduction("sum", (4 * M, 3), 0),
    _other_reduction("sum", (4 * M, 3), 1),
    _other_reduction("sum", (200_000, 80), 1, "float64"),
    _other_reduction("max", (4000, 4000), 1, "int16"),
    _other_reduction("max", (4000, 4000), 0),
    _other_reduction("argmax", (200_000, 80), 0),
    _other_reduction("argmax", (4000, 4000), 1),
    _other_reduction("var", (200_000, 80), 1),
    matmul,
    matrix_vector,
]
