"""Jobs in which a careless plan or temporary array would take far more memory than the result."""

import tempfile
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import raddle as rd
import raddle.torch as rt
import torch
from torch.nn.functional import embedding_bag

from benchmarks.harness import Call, Job
from benchmarks.peers import NDArray, Rng, floats, tensors

ROWS = 10_000_000


def _job(ours: Call, peer: str, theirs: Call, tolerance: float = 0.0) -> Job:
    return Job(ours, {peer: theirs}, tolerance=tolerance, rounds=1)


def _lengths(rng: Rng, rows: float, mean: int) -> NDArray:
    return rng.geometric(1 / mean, int(rows) // mean)


def memory_sparse_backward(rng: Rng, scale: float = 1) -> Job:
    """sparse gradient for 1,000 ids in a table of 10M rows of 4"""
    table, dy = floats(rng, int(ROWS * scale), 4), floats(rng, 100, 4)
    ids = rng.integers(0, len(table), 1000)
    segments = rd.Segments.from_lengths([10] * 100)
    _, backward = rd.segment_reduce_vjp(table, segments, "sum", indices=ids)
    ttable, tids, tdy = tensors(table, ids.reshape(100, 10), dy)
    y = embedding_bag(tids, ttable.requires_grad_(), mode="sum", sparse=True)

    def with_torch() -> Any:
        gradient = torch.autograd.grad(y, ttable, tdy, retain_graph=True)[0].coalesce()
        return gradient.indices(), gradient.values()

    return _job(lambda: backward(dy, sparse=True), "PyTorch", with_torch, 1e-6)


def memory_take(rng: Rng, scale: float = 1) -> Job:
    """`take` of 32 rows from a big-endian memory map of 1 GB"""
    with tempfile.TemporaryFile() as file:
        table = np.memmap(file, ">f4", "w+", shape=(int(ROWS * scale), 25))
    ids = rng.integers(0, len(table), 32)
    table[ids] = floats(rng, 32, 25)
    return _job(lambda: rd.take(table, ids, axis=0), "NumPy", lambda: table.take(ids, 0))


def memory_scatter_sum(rng: Rng, scale: float = 1) -> Job:
    """`raddle.torch.scatter_sum` of 10M scalars into 1M"""
    count = int(ROWS * scale) // 10
    x, ids = tensors(floats(rng, 10 * count), rng.integers(0, count, 10 * count))
    # A new tensor of ids keeps the call from reusing a cached plan.
    return _job(
        lambda: rt.scatter_sum(x, torch.from_numpy(ids.numpy()), dim_size=count),
        "PyTorch",
        lambda: torch.zeros(count).index_add_(0, ids, x),
        1e-5,
    )


def memory_permutation(rng: Rng, scale: float = 1) -> Job:
    """`r[permutation]`, 10M uint16 in lists of mean length 50"""
    lengths = _lengths(rng, ROWS * scale, 50)
    x, order = rng.integers(0, 2**16, lengths.sum(), np.uint16), rng.permutation(len(lengths))
    ragged = rd.Ragged(x, rd.Segments.from_lengths(lengths))
    series = pl.Series(pa.LargeListArray.from_arrays(ragged.segments.offsets.numpy(), x))
    return _job(
        lambda: ragged[order].values, "Polars", lambda: series.gather(order).to_arrow().values
    )


def memory_from_list(rng: Rng, scale: float = 1) -> Job:
    """`Ragged.from_list`, 10M values in NumPy arrays of mean length 10"""
    lengths = _lengths(rng, ROWS * scale, 10)
    x, ends = floats(rng, lengths.sum()), lengths.cumsum()
    arrays = [
        x[start:end] for start, end in zip((ends - lengths).tolist(), ends.tolist(), strict=True)
    ]
    return _job(lambda: rd.Ragged.from_list(arrays).values, "NumPy", lambda: np.concatenate(arrays))


def memory_isin(rng: Rng, scale: float = 1) -> Job:
    """`isin` of 10M int64 with three values"""
    x, wanted = rng.integers(0, 1000, int(ROWS * scale)), np.array([3, 500, 10**9])
    return _job(lambda: rd.isin(x, wanted), "NumPy", lambda: np.isin(x, wanted))


def memory_product(rng: Rng, scale: float = 1) -> Job:
    """gradient of `prod`, 10M scalars, mean length 8"""
    lengths = _lengths(rng, ROWS * scale, 8)
    x, dy = 0.9 + floats(rng, lengths.sum()) / 5, floats(rng, len(lengths))
    _, backward = rd.segment_reduce_vjp(x, rd.Segments.from_lengths(lengths), "prod")
    tx, tlengths, tdy = tensors(x, lengths, dy)
    y = torch.segment_reduce(tx.requires_grad_(), "prod", lengths=tlengths)
    return _job(
        lambda: backward(dy),
        "PyTorch",
        lambda: torch.autograd.grad(y, tx, tdy, retain_graph=True)[0],
        1e-4,
    )


def _bag(rng: Rng, scale: float, op: str) -> Job:
    lengths, size = _lengths(rng, ROWS * scale / 5, 25), int(200_000 * scale) * 32
    # With distinct values, no maximum is tied between two table rows.
    table = rng.permutation(size).reshape(-1, 32).astype(np.float32) / size
    ids, dy = rng.integers(0, len(table), lengths.sum()), floats(rng, len(lengths), 32)
    weights = floats(rng, len(ids)) if op == "sum" else None
    segments = rd.Segments.from_lengths(lengths)
    _, backward = rd.segment_reduce_vjp(table, segments, op, indices=ids, weights=weights)
    tids, tstarts, tdy = tensors(ids, lengths.cumsum() - lengths, dy)
    leaves = [torch.from_numpy(x).requires_grad_() for x in (table, weights) if x is not None]
    tweights = None if weights is None else leaves[1]
    y = embedding_bag(tids, leaves[0], tstarts, mode=op, per_sample_weights=tweights)

    def with_torch() -> Any:
        gradients = torch.autograd.grad(y, leaves, tdy, retain_graph=True)
        return gradients[0] if weights is None else gradients

    return _job(lambda: backward(dy), "PyTorch", with_torch, 1e-4)


def memory_weighted_bag(rng: Rng, scale: float = 1) -> Job:
    """gradients of a weighted bag: 2M ids into 200k rows of 32"""
    return _bag(rng, scale, "sum")


def memory_max_bag(rng: Rng, scale: float = 1) -> Job:
    """gradient of a `max` bag of the same"""
    return _bag(rng, scale, "max")


def memory_iteration(rng: Rng, scale: float = 1) -> Job:
    """`next(iter(r))`, 1M lists"""
    lengths = _lengths(rng, ROWS * scale, 10)
    ragged = rd.Ragged(floats(rng, lengths.sum()), rd.Segments.from_lengths(lengths))
    lists = pa.array(ragged)
    return _job(lambda: next(iter(ragged)), "PyArrow", lambda: next(iter(lists)).values)


JOBS = [
    memory_sparse_backward,
    memory_take,
    memory_scatter_sum,
    memory_permutation,
    memory_from_list,
    memory_isin,
    memory_product,
    memory_weighted_bag,
    memory_max_bag,
    memory_iteration,
]
