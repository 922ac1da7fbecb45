"""GPU jobs for segment reductions.

raddle's time includes building the ``Segments``, while the peers get their offsets and ids
ready-made.
"""

from typing import Any

import numpy as np
import raddle as rd
import torch
from torch.nn.functional import embedding_bag

from benchmarks.gpu.bench import Bench, NDArray
from benchmarks.harness import Job

M = 1 << 20


def _geometric(bench: Bench, rows: int, mean: int) -> NDArray:
    return bench.rng.geometric(1 / mean, bench.size(rows // mean))


def _ids(lengths: NDArray) -> NDArray:
    return np.repeat(np.arange(len(lengths)), lengths)


def _scattered(xp: Any, op: str, x: Any, ids: Any, count: int) -> Any:
    """Reduces by id with CuPy's atomic scatters, since CuPy has no segment reductions."""
    out = xp.full((count, *x.shape[1:]), -np.inf if op == "max" else 0, x.dtype)
    (xp.maximum if op == "max" else xp.add).at(out, ids, x)
    return out


def _pool(bench: Bench, lengths: NDArray, op: str, *row: int, tolerance: float = 1e-4) -> Job:
    x, starts = bench.floats(lengths.sum(), *row), np.cumsum(lengths) - lengths
    (rx, rlengths, *_), (tx, tlengths, tstarts, _), (cx, clengths, _, cids) = bench.upload(
        x, lengths, starts, _ids(lengths)
    )
    trows = torch.arange(len(x), device=bench.torch_device)

    def with_atomics() -> Any:
        totals = _scattered(bench.xp, op, cx, cids, len(lengths))
        return totals / clengths[:, None].astype("f4") if op == "mean" else totals

    peers = {
        "PyTorch embedding_bag": lambda: embedding_bag(
            trows, tx.view(len(x), -1), tstarts, mode=op
        ),
        "PyTorch segment_reduce": lambda: torch.segment_reduce(
            tx, op, lengths=tlengths, unsafe=True
        ),
        bench.xp_name: with_atomics,
    }
    moved = x.nbytes + lengths.nbytes + len(lengths) * x[0].nbytes
    return Job(
        lambda: rd.segment_reduce(rx, rd.Segments.from_lengths(rlengths), op),
        peers,
        moved,
        tolerance,
    )


def pool_mean(bench: Bench) -> Job:
    """mean of rows of 96, mean length 25"""
    return _pool(bench, _geometric(bench, 400_000, 25), "mean", 96)


def pool_max(bench: Bench) -> Job:
    """max of the same"""
    return _pool(bench, _geometric(bench, 400_000, 25), "max", 96)


def pool_scalars(bench: Bench) -> Job:
    """sum of scalars, mean length 8"""
    return _pool(bench, _geometric(bench, 16 * M, 8), "sum")


def pool_skewed(bench: Bench) -> Job:
    """sum of rows of 96, three quarters in one segment"""
    short = _geometric(bench, 100_000, 25)
    # The peers sum the long segment sequentially, so their rounding error needs a wider tolerance.
    return _pool(
        bench, np.insert(short, len(short) // 4, bench.size(300_000)), "sum", 96, tolerance=1e-2
    )


def pool_bag(bench: Bench) -> Job:
    """embedding bag, rows of 64"""
    table, lengths = bench.floats(bench.size(500_000), 64), _geometric(bench, M, 25)
    ids = bench.rng.integers(0, len(table), lengths.sum())
    (rtable, rids, rlengths, *_), (ttable, tids, _, tstarts, _), (ctable, cids, *_, cbags) = (
        bench.upload(table, ids, lengths, np.cumsum(lengths) - lengths, _ids(lengths))
    )
    peers = {
        "PyTorch embedding_bag": lambda: embedding_bag(tids, ttable, tstarts, mode="sum"),
        bench.xp_name: lambda: _scattered(bench.xp, "sum", ctable[cids], cbags, len(lengths)),
    }
    return Job(
        lambda: rd.segment_reduce(rtable, rd.Segments.from_lengths(rlengths), "sum", indices=rids),
        peers,
        ids.nbytes + 256 * (len(ids) + len(lengths)),
        1e-4,
    )


def pool_unsorted(bench: Bench) -> Job:
    """max by unsorted ids, rows of 64"""
    count, x = bench.size(50_000), bench.floats(bench.size(500_000), 64)
    ids = bench.rng.integers(0, count, len(x))
    (rx, rids), (tx, tids), (cx, cids) = bench.upload(x, ids)
    peers = {
        "PyTorch": lambda: tx.new_full((count, 64), -np.inf).scatter_reduce_(
            0, tids[:, None].expand(-1, 64), tx, "amax"
        ),
        bench.xp_name: lambda: _scattered(bench.xp, "max", cx, cids, count),
    }
    return Job(
        lambda: rd.segment_reduce(rx, rd.Segments.from_ids(rids, count), "max", empty=-np.inf),
        peers,
        x.nbytes + ids.nbytes + 256 * count,
    )


def pool_backward(bench: Bench) -> Job:
    """max of rows of 96, forward and backward"""
    lengths = _geometric(bench, 400_000, 25)
    x, dy = bench.floats(lengths.sum(), 96), bench.floats(len(lengths), 96)
    (rx, rdy, rlengths, _), (tx, tdy, _, tstarts), _ = bench.upload(
        x, dy, lengths, np.cumsum(lengths) - lengths
    )
    trows = torch.arange(len(x), device=bench.torch_device)

    def with_torch() -> Any:
        y = embedding_bag(trows, tx.requires_grad_(), tstarts, mode="max")
        return torch.autograd.grad(y, tx, tdy)[0]

    return Job(
        lambda: rd.segment_reduce_vjp(rx, rd.Segments.from_lengths(rlengths), "max")[1](rdy),
        {"PyTorch embedding_bag": with_torch},
        2 * (x.nbytes + dy.nbytes),
    )


def pool_softmax(bench: Bench) -> Job:
    """softmax over rows of 8, mean length 16"""
    lengths = _geometric(bench, 2 * M, 16)
    x = bench.floats(lengths.sum(), 8)
    (rx, rlengths, _), (tx, tlengths, tids), (cx, _, cids) = bench.upload(x, lengths, _ids(lengths))

    def with_torch() -> Any:
        e = (tx - torch.segment_reduce(tx, "max", lengths=tlengths).index_select(0, tids)).exp_()
        return e.div_(torch.segment_reduce(e, "sum", lengths=tlengths).index_select(0, tids))

    def with_atomics() -> Any:
        e = bench.xp.exp(cx - _scattered(bench.xp, "max", cx, cids, len(lengths))[cids])
        return e / _scattered(bench.xp, "sum", e, cids, len(lengths))[cids]

    peers = {"PyTorch": with_torch, bench.xp_name: with_atomics}
    return Job(
        lambda: rd.segment_softmax(rx, rd.Segments.from_lengths(rlengths)),
        peers,
        2 * x.nbytes,
        1e-5,
    )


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
