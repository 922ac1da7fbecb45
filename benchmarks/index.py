"""Jobs that select by mask, gather, scatter and copy."""

import jax.numpy as jnp
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import raddle as rd
import torch
from thinc.api import NumpyOps

from benchmarks.harness import Job, updating
from benchmarks.peers import M, NDArray, Rng, floats, jitted, jitted_update, tensors


def mask_select(rng: Rng, scale: float = 1) -> Job:
    """`x[mask]`, 16M, half kept"""
    size = int(16 * M * scale)
    x, mask = floats(rng, size), rng.random(size) < 0.5
    rx, rmask, (tx, tmask) = rd.asarray(x), rd.asarray(mask), tensors(x, mask)
    px, pmask, ax, amask = pl.Series(x), pl.Series(mask), pa.array(x), pa.array(mask)
    peers = {
        "NumPy": lambda: np.compress(mask, x),
        "PyTorch": lambda: tx[tmask],
        "Polars": lambda: px.filter(pmask),
        "PyArrow": lambda: ax.filter(amask),
    }
    return Job(lambda: rx[rmask], peers, x.nbytes + mask.nbytes + 4 * int(mask.sum()))


def mask_rows(rng: Rng, scale: float = 1) -> Job:
    """`x[mask]`, 1024 x 640 mask over rows of 24"""
    rows = int(1024 * scale)
    x, mask = floats(rng, rows, 640, 24), rng.random((rows, 640)) < 0.5
    rx, rmask, (tx, tmask) = rd.asarray(x), rd.asarray(mask), tensors(x, mask)
    peers = {
        "NumPy": lambda: np.compress(mask.ravel(), x.reshape(-1, 24), axis=0),
        "PyTorch": lambda: tx[tmask],
        "PyTorch index_select": lambda: tx.view(-1, 24).index_select(
            0, tmask.view(-1).nonzero().view(-1)
        ),
    }
    return Job(lambda: rx[rmask], peers, mask.nbytes + 2 * 96 * int(mask.sum()))


def mask_fill(rng: Rng, scale: float = 1) -> Job:
    """`x[mask] = 0`, 16M"""
    size = int(16 * M * scale)
    x, mask = floats(rng, size), rng.random(size) < 0.5
    rmask, (tx, tmask) = rd.asarray(mask), tensors(x.copy(), mask)
    peers = {
        "NumPy": updating(x.copy(), lambda a: np.putmask(a, mask, 0)),
        "PyTorch": lambda: tx.masked_fill_(tmask, 0),
        "JAX": jitted_update(lambda a, m: jnp.where(m, 0, a), x, mask),
    }
    return Job(
        updating(rd.array(x), lambda a: a.__setitem__(rmask, 0)), peers, 2 * x.nbytes + mask.nbytes
    )


def nonzero(rng: Rng, scale: float = 1) -> Job:
    """`nonzero`, 16M, 30% set"""
    mask = rng.random(int(16 * M * scale)) < 0.3
    rmask, (tmask,), pmask, amask = rd.asarray(mask), tensors(mask), pl.Series(mask), pa.array(mask)
    peers = {
        "NumPy": lambda: np.flatnonzero(mask),
        "PyTorch": tmask.nonzero,
        "Polars": pmask.arg_true,
        "PyArrow": lambda: pc.indices_nonzero(amask),
    }
    return Job(lambda: rd.nonzero(rmask)[0], peers, mask.nbytes + 8 * int(mask.sum()))


def _take(x: NDArray, ids: NDArray, axis: int) -> Job:
    rx, (tx, tids) = rd.asarray(x), tensors(x, ids)
    key = (*[slice(None)] * axis, rd.asarray(ids))
    peers = {
        "NumPy": lambda: np.take(x, ids, axis),
        "PyTorch": lambda: tx.index_select(axis, tids),
        "JAX": jitted(lambda a, i: a[(*[slice(None)] * axis, i)], x, ids),
    }
    return Job(lambda: rx[key], peers, ids.nbytes + 2 * x.nbytes * ids.size // x.shape[axis])


def gather_scalars(rng: Rng, scale: float = 1) -> Job:
    """`x[i]`, 8M random from 16M"""
    size = int(16 * M * scale)
    x, ids = floats(rng, size), rng.integers(0, size, size // 2)
    px, pids, ax, aids = pl.Series(x), pl.Series(ids, dtype=pl.UInt32), pa.array(x), pa.array(ids)
    tx, tids = tensors(x, ids)
    job = _take(x, ids, 0)
    job.peers |= {
        "PyTorch take": lambda: tx.take(tids),
        "Polars": lambda: px.gather(pids),
        "PyArrow": lambda: ax.take(aids),
    }
    return job


def gather_rows(rng: Rng, scale: float = 1) -> Job:
    """`x[i]`, 200k rows of 128"""
    rows = int(200_000 * scale)
    return _take(floats(rng, rows, 128), rng.integers(0, rows, rows), 0)


def gather_columns(rng: Rng, scale: float = 1) -> Job:
    """`x[:, i]`, 2000 of 4000 columns"""
    return _take(floats(rng, int(4000 * scale), 4000), rng.integers(0, 4000, 2000), 1)


def gather_pairs(rng: Rng, scale: float = 1) -> Job:
    """`x[i, j]`, 4M pairs"""
    side = int(4000 * scale**0.5)
    x, (i, j) = floats(rng, side, side), rng.integers(0, side, (2, int(4 * M * scale)))
    rx, ri, rj = map(rd.asarray, (x, i, j))
    tx, ti, tj = tensors(x, i, j)
    peers = {
        "NumPy": lambda: x[i, j],
        "PyTorch": lambda: tx[ti, tj],
        "JAX": jitted(lambda a, p, q: a[p, q], x, i, j),
    }
    return Job(lambda: rx[ri, rj], peers, i.size * (16 + 8))


def scatter_rows(rng: Rng, scale: float = 1) -> Job:
    """`x[i] = v`, 200k rows of 64"""
    rows = int(200_000 * scale)
    x, ids = floats(rng, 2 * rows, 64), rng.permutation(2 * rows)[:rows]
    values = floats(rng, rows, 64)
    rids, rvalues, (tx, tids, tvalues) = (
        rd.asarray(ids),
        rd.asarray(values),
        tensors(x.copy(), ids, values),
    )
    peers = {
        "NumPy": updating(x.copy(), lambda a: a.__setitem__(ids, values)),
        "PyTorch": lambda: tx.index_copy_(0, tids, tvalues),
        "JAX": jitted_update(lambda a, i, v: a.at[i].set(v), x, ids, values),
    }
    ours = updating(rd.array(x), lambda a: a.__setitem__(rids, rvalues))
    return Job(ours, peers, ids.nbytes + 2 * values.nbytes)


def _add_at(x: NDArray, ids: NDArray, values: NDArray) -> Job:
    rids, rvalues, (tx, tids, tvalues) = (
        rd.asarray(ids),
        rd.asarray(values),
        tensors(x.copy(), ids, values),
    )
    peers = {
        "NumPy": updating(x.copy(), lambda a: np.add.at(a, ids, values)),
        "PyTorch": lambda: tx.index_add_(0, tids, tvalues),
        "JAX": jitted_update(lambda a, i, v: a.at[i].add(v), x, ids, values),
    }
    if x.ndim == 2:
        narrow_ids = ids.astype(np.int32)
        peers["Thinc"] = updating(x.copy(), lambda a: NumpyOps().scatter_add(a, narrow_ids, values))
    ours = updating(rd.array(x), lambda a: rd.add.at(a, rids, rvalues))
    return Job(ours, peers, ids.nbytes + values.nbytes + 2 * x.nbytes, tolerance=1e-5)


def add_at_scalars(rng: Rng, scale: float = 1) -> Job:
    """`add.at`, 8M values into 1M"""
    size = int(M * scale)
    return _add_at(floats(rng, size), rng.integers(0, size, 8 * size), floats(rng, 8 * size))


def add_at_rows(rng: Rng, scale: float = 1) -> Job:
    """`add.at`, 500k rows of 64 into 50k"""
    rows = int(50_000 * scale)
    return _add_at(
        floats(rng, rows, 64), rng.integers(0, rows, 10 * rows), floats(rng, 10 * rows, 64)
    )


def _permute(x: NDArray, axes: tuple[int, ...]) -> Job:
    rx, (tx,) = rd.asarray(x), tensors(x)
    peers = {
        "NumPy": lambda: x.transpose(axes).copy("C"),
        "PyTorch": lambda: tx.permute(axes).clone(memory_format=torch.contiguous_format),
        "JAX": jitted(lambda a: a.transpose(axes), x),
    }
    return Job(lambda: rx.transpose(axes).copy("C"), peers, 2 * x.nbytes)


def transpose(rng: Rng, scale: float = 1) -> Job:
    """`x.T.copy("C")`, 4096 x 4096"""
    return _permute(floats(rng, int(4096 * scale), 4096), (1, 0))


def channels_first(rng: Rng, scale: float = 1) -> Job:
    """64 uint8 images of 512 x 512, channels last to first"""
    return _permute(rng.integers(0, 256, (64, int(512 * scale), 512, 3), np.uint8), (0, 3, 1, 2))


JOBS = [
    mask_select,
    mask_rows,
    mask_fill,
    nonzero,
    gather_scalars,
    gather_rows,
    gather_columns,
    gather_pairs,
    scatter_rows,
    add_at_scalars,
    add_at_rows,
    transpose,
    channels_first,
]
