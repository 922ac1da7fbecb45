"""Jobs for segment reductions. Every timed call includes building the ``Segments``."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import polars as pl
import pyarrow as pa
import raddle as rd
import torch
from thinc.api import NumpyOps
from torch.nn.functional import embedding_bag

from benchmarks.harness import Call, Job
from benchmarks.peers import M, NDArray, Rng, floats, jitted, tensors


def _geometric(rng: Rng, rows: float, mean: int) -> NDArray:
    return rng.geometric(1 / mean, int(rows) // mean)


def _ids(lengths: NDArray) -> NDArray:
    return np.repeat(np.arange(len(lengths)), lengths)


def _pool(x: NDArray, lengths: NDArray, op: str, tolerance: float = 1e-4) -> Job:
    offsets, narrow = np.cumulative_sum(lengths, include_initial=True), lengths.astype(np.int32)
    matrix, ufunc = x.reshape(len(x), -1), np.maximum if op == "max" else np.add
    divisor = lengths[:, None].astype(x.dtype) if op == "mean" else None
    rx, rlengths = rd.asarray(x), rd.asarray(lengths)
    tx, tlengths, tstarts, trows = tensors(matrix, lengths, offsets[:-1], np.arange(len(x)))
    reduce_in_jax = jax.ops.segment_max if op == "max" else jax.ops.segment_sum

    def finish(totals: Any) -> Any:
        return totals if divisor is None else totals / divisor

    def with_thinc() -> Any:
        result = getattr(NumpyOps(), f"reduce_{op}")(matrix, narrow)
        return result[0] if op == "max" else result

    peers: dict[str, Call] = {
        "NumPy": lambda: finish(ufunc.reduceat(x, offsets[:-1])),
        "PyTorch embedding_bag": lambda: embedding_bag(trows, tx, tstarts, mode=op),
        "PyTorch segment_reduce": lambda: torch.segment_reduce(
            tx, op, lengths=tlengths, unsafe=True
        ),
        "Thinc": with_thinc,
    }
    if x.dtype == np.float32:
        peers["JAX"] = jitted(
            lambda a, i: finish(reduce_in_jax(a, i, len(lengths), True)), x, _ids(lengths)
        )
    if x.ndim == 1:
        peers["Polars"] = getattr(pl.Series(pa.LargeListArray.from_arrays(offsets, x)).list, op)
    moved = x.nbytes + lengths.nbytes + len(lengths) * matrix[0].nbytes
    return Job(
        lambda: rd.segment_reduce(rx, rd.Segments.from_lengths(rlengths), op),
        peers,
        moved,
        tolerance,
    )


def _pool_geometric(rng: Rng, op: str, rows: float, mean: int, *row: int, dtype: str = "f4") -> Job:
    lengths = _geometric(rng, rows, mean)
    return _pool(floats(rng, lengths.sum(), *row).astype(dtype), lengths, op)


def pool_mean(rng: Rng, scale: float = 1) -> Job:
    """mean of 400k rows of 96, mean length 25"""
    return _pool_geometric(rng, "mean", 400_000 * scale, 25, 96)


def pool_max(rng: Rng, scale: float = 1) -> Job:
    """max of the same"""
    return _pool_geometric(rng, "max", 400_000 * scale, 25, 96)


def pool_scalars(rng: Rng, scale: float = 1) -> Job:
    """sum of 16M scalars, mean length 8"""
    return _pool_geometric(rng, "sum", 16 * M * scale, 8)


def pool_skewed(rng: Rng, scale: float = 1) -> Job:
    """sum of 400k rows of 96, three quarters in one segment"""
    lengths = np.insert(_geometric(rng, 100_000 * scale, 25), int(1000 * scale), 300_000 * scale)
    # The peers sum the long segment sequentially, so their rounding error needs a wider tolerance.
    return _pool(floats(rng, lengths.sum(), 96), lengths, "sum", tolerance=1e-3)


def pool_bag(rng: Rng, scale: float = 1) -> Job:
    """embedding bag: 1M ids into 500k rows of 64"""
    table, lengths = floats(rng, int(500_000 * scale), 64), _geometric(rng, M * scale, 25)
    ids = rng.integers(0, len(table), lengths.sum())
    rtable, rids, rlengths = map(rd.asarray, (table, ids, lengths))
    ttable, tids, tstarts = tensors(table, ids, np.cumsum(lengths) - lengths)
    peers = {
        "PyTorch embedding_bag": lambda: embedding_bag(tids, ttable, tstarts, mode="sum"),
        "JAX": jitted(
            lambda t, i, s: jax.ops.segment_sum(t[i], s, len(lengths), True),
            table,
            ids,
            _ids(lengths),
        ),
    }
    return Job(
        lambda: rd.segment_reduce(rtable, rd.Segments.from_lengths(rlengths), "sum", indices=rids),
        peers,
        ids.nbytes + 256 * (len(ids) + len(lengths)),
        1e-4,
    )


def pool_unsorted(rng: Rng, scale: float = 1) -> Job:
    """max by unsorted ids, 500k rows of 64 into 50k"""
    count = int(50_000 * scale)
    x, ids = floats(rng, 10 * count, 64), rng.integers(0, count, 10 * count)
    rx, rids, (tx, tids) = rd.asarray(x), rd.asarray(ids), tensors(x, ids)
    peers = {
        "JAX": jitted(lambda a, i: jax.ops.segment_max(a, i, count), x, ids),
        "PyTorch": lambda: torch.full((count, 64), -np.inf).scatter_reduce_(
            0, tids[:, None].expand(-1, 64), tx, "amax"
        ),
    }
    return Job(
        lambda: rd.segment_reduce(rx, rd.Segments.from_ids(rids, count), "max", empty=-np.inf),
        peers,
        x.nbytes + ids.nbytes + 256 * count,
    )


def pool_backward(rng: Rng, scale: float = 1) -> Job:
    """max of 400k rows of 96, forward and backward"""
    lengths = _geometric(rng, 400_000 * scale, 25)
    x, dy, narrow = (
        floats(rng, lengths.sum(), 96),
        floats(rng, len(lengths), 96),
        lengths.astype(np.int32),
    )
    rx, rdy, rlengths = map(rd.asarray, (x, dy, lengths))
    tx, tdy, tstarts, trows = tensors(x, dy, np.cumsum(lengths) - lengths, np.arange(len(x)))

    def ours() -> Any:
        y, backward = rd.segment_reduce_vjp(rx, rd.Segments.from_lengths(rlengths), "max")
        return y, backward(rdy)

    def with_thinc() -> Any:
        y, which = NumpyOps().reduce_max(x, narrow)
        return y, NumpyOps().backprop_reduce_max(dy, which, narrow)

    def with_torch() -> Any:
        y = embedding_bag(trows, tx.requires_grad_(), tstarts, mode="max")
        return y.detach(), torch.autograd.grad(y, tx, tdy)[0]

    return Job(
        ours, {"Thinc": with_thinc, "PyTorch embedding_bag": with_torch}, 2 * (x.nbytes + dy.nbytes)
    )


def pool_softmax(rng: Rng, scale: float = 1) -> Job:
    """softmax over 2M rows of 8, mean length 16"""
    lengths = _geometric(rng, 2 * M * scale, 16)
    x, ids = floats(rng, lengths.sum(), 8), _ids(lengths)
    rx, rlengths, (tx, tlengths, tids) = (
        rd.asarray(x),
        rd.asarray(lengths),
        tensors(x, lengths, ids),
    )

    def with_jax(a: Any, i: Any) -> Any:
        e = jnp.exp(a - jax.ops.segment_max(a, i, len(lengths), True)[i])
        return e / jax.ops.segment_sum(e, i, len(lengths), True)[i]

    def with_torch() -> Any:
        e = (tx - torch.segment_reduce(tx, "max", lengths=tlengths).index_select(0, tids)).exp_()
        return e.div_(torch.segment_reduce(e, "sum", lengths=tlengths).index_select(0, tids))

    peers = {"JAX": jitted(with_jax, x, ids), "PyTorch": with_torch}
    return Job(
        lambda: rd.segment_softmax(rx, rd.Segments.from_lengths(rlengths)),
        peers,
        2 * x.nbytes,
        1e-5,
    )


def narrow_points(rng: Rng, scale: float = 1) -> Job:
    """mean of 4M rows of 3, mean length 10"""
    return _pool_geometric(rng, "mean", 4 * M * scale, 10, 3)


def narrow_eights(rng: Rng, scale: float = 1) -> Job:
    """max of 2M rows of 8, mean length 16"""
    return _pool_geometric(rng, "max", 2 * M * scale, 16, 8)


def narrow_doubles(rng: Rng, scale: float = 1) -> Job:
    """sum of 8M float64 scalars, mean length 8"""
    return _pool_geometric(rng, "sum", 8 * M * scale, 8, dtype="f8")


def wide_doubles(rng: Rng, scale: float = 1) -> Job:
    """mean of 300k float64 rows of 50, mean length 25"""
    return _pool_geometric(rng, "mean", 300_000 * scale, 25, 50, dtype="f8")


JOBS = [
    pool_mean,
    pool_max,
    pool_scalars,
    pool_skewed,
    pool_bag,
    pool_unsorted,
    pool_backward,
    pool_softmax,
]
OTHER_SHAPES = [narrow_points, narrow_eights, narrow_doubles, wide_doubles]
