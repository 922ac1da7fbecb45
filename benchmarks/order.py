"""Jobs for sorting and searching, and a tall matrix product."""

from typing import Any

import jax.numpy as jnp
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import raddle as rd
import torch

from benchmarks.harness import Job
from benchmarks.peers import M, NDArray, Rng, floats, jitted, tensors


def _sort(x: NDArray) -> Job:
    rx, (tx,) = rd.asarray(x), tensors(x)
    peers = {"NumPy": lambda: np.sort(x), "PyTorch": lambda: tx.sort().values}
    if x.ndim == 1:
        peers["Polars"] = pl.Series(x).sort
    return Job(lambda: rd.sort(rx), peers, 2 * x.nbytes)


def _argsort(x: NDArray) -> Job:
    rx, (tx,) = rd.asarray(x), tensors(x)
    peers = {
        "NumPy": lambda: np.argsort(x, stable=True),
        "PyTorch": lambda: tx.argsort(stable=True),
    }
    if x.ndim == 1:
        column = pa.array(x)
        peers |= {"Polars": pl.Series(x).arg_sort, "PyArrow": lambda: pc.array_sort_indices(column)}
    return Job(lambda: rd.argsort(rx), peers, x.nbytes + 8 * x.size)


def _sparse_keys(rng: Rng, count: int, distinct: int) -> NDArray:
    return rng.choice(rng.integers(0, 2**62, distinct), count)


def sort_floats(rng: Rng, scale: float = 1) -> Job:
    """`sort`, 4M float32"""
    return _sort(rng.standard_normal(int(4 * M * scale), np.float32))


def sort_integers(rng: Rng, scale: float = 1) -> Job:
    """`sort`, 3M int64"""
    return _sort(rng.integers(0, 2**62, int(3 * M * scale)))


def argsort_ids(rng: Rng, scale: float = 1) -> Job:
    """stable `argsort`, 2M ids below 300k"""
    return _argsort(rng.integers(0, int(300_000 * scale), int(2 * M * scale)))


def sort_rows(rng: Rng, scale: float = 1) -> Job:
    """`sort`, 50k rows of 60"""
    return _sort(floats(rng, int(50_000 * scale), 60))


def unique_inverse(rng: Rng, scale: float = 1) -> Job:
    """`unique` with inverse, 2M sparse keys of which 300k differ"""
    x = _sparse_keys(rng, int(2 * M * scale), int(300_000 * scale))
    rx, (tx,), series = rd.asarray(x), tensors(x), pl.Series(x)

    def with_polars() -> Any:
        values = series.unique().sort()
        return values, series.replace_strict(values, pl.int_range(len(values), eager=True))

    peers = {
        "NumPy": lambda: np.unique(x, return_inverse=True),
        "PyTorch": lambda: torch.unique(tx, return_inverse=True),
        "Polars": with_polars,
    }
    return Job(lambda: rd.unique(rx, return_inverse=True), peers, 2 * x.nbytes)


def gram_matrix(rng: Rng, scale: float = 1) -> Job:
    """`X.T @ X`, 300k x 48"""
    x = floats(rng, int(300_000 * scale), 48)
    rx, (tx,) = rd.asarray(x), tensors(x)
    peers = {
        "NumPy": lambda: x.T @ x,
        "PyTorch": lambda: tx.T @ tx,
        "JAX": jitted(lambda x: jnp.matmul(x.T, x), x),
    }
    return Job(lambda: rx.T @ rx, peers, x.nbytes, 1e-3)


def sort_few_values(rng: Rng, scale: float = 1) -> Job:
    """`sort`, 4M int32 of 20 values"""
    return _sort(rng.integers(0, 20, int(4 * M * scale), np.int32))


def argsort_floats(rng: Rng, scale: float = 1) -> Job:
    """stable `argsort`, 2M float64"""
    return _argsort(rng.standard_normal(int(2 * M * scale)))


def argsort_runs(rng: Rng, scale: float = 1) -> Job:
    """stable `argsort`, 2M float32 in four sorted runs"""
    return _argsort(np.sort(floats(rng, 4, int(M / 2 * scale))).ravel())


def argsort_rows(rng: Rng, scale: float = 1) -> Job:
    """stable `argsort`, 50k rows of 60"""
    return _argsort(floats(rng, int(50_000 * scale), 60))


def searchsorted(rng: Rng, scale: float = 1) -> Job:
    """`searchsorted`, 1M float64 among 1M"""
    table, x = np.sort(rng.random(int(M * scale))), rng.random(int(M * scale))
    ours, theirs = (rd.asarray(table), rd.asarray(x)), tensors(table, x)
    peers = {
        "NumPy": lambda: np.searchsorted(table, x),
        "PyTorch": lambda: torch.searchsorted(*theirs),
        "JAX": jitted(jnp.searchsorted, table, x),
    }
    return Job(lambda: rd.searchsorted(*ours), peers, 3 * x.nbytes)


def _isin(x: NDArray, members: NDArray) -> Job:
    ours, series, wanted = (rd.asarray(x), rd.asarray(members)), pl.Series(x), pl.Series(members)
    peers = {"NumPy": lambda: np.isin(x, members), "Polars": lambda: series.is_in(wanted.implode())}
    return Job(lambda: rd.isin(*ours), peers, x.nbytes + x.size)


def isin_three(rng: Rng, scale: float = 1) -> Job:
    """`isin`, 10M int64 among three values"""
    return _isin(rng.integers(0, 100, int(10 * M * scale)), np.array([3, 50, 77]))


def isin_many(rng: Rng, scale: float = 1) -> Job:
    """`isin`, 2M sparse keys among 100k"""
    x = _sparse_keys(rng, int(2 * M * scale), int(300_000 * scale))
    return _isin(x, x[: int(100_000 * scale)])


JOBS = [sort_floats, sort_integers, argsort_ids, sort_rows, unique_inverse, gram_matrix]
OTHER_SHAPES = [
    sort_few_values,
    argsort_floats,
    argsort_runs,
    argsort_rows,
    searchsorted,
    isin_three,
    isin_many,
]
