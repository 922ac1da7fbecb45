"""GPU jobs that select by mask, gather, scatter and copy."""

from typing import Any

import numpy as np
import raddle as rd
import torch

from benchmarks.gpu.bench import Bench, NDArray
from benchmarks.harness import Job, updating

M = 1 << 20


def _read(bench: Bench, x: NDArray, key: list[NDArray], moved_bytes: int, axis: int = 0) -> Job:
    def reader(array: Any, *indices: Any) -> Any:
        return lambda: array[(*[slice(None)] * axis, *indices)]

    ours, theirs, others = bench.upload(x, *key)
    peers = {"PyTorch": reader(*theirs), bench.xp_name: reader(*others)}
    if len(key) == 1 and key[0].dtype != bool:
        peers["PyTorch index_select"] = lambda: theirs[0].index_select(axis, theirs[1])
    return Job(reader(*ours), peers, moved_bytes + sum(index.nbytes for index in key))


def mask_select(bench: Bench) -> Job:
    """`x[mask]`, half kept"""
    x, mask = bench.floats(bench.size(16 * M)), bench.mask(0.5, bench.size(16 * M))
    return _read(bench, x, [mask], x.nbytes + 4 * int(mask.sum()))


def mask_rows(bench: Bench) -> Job:
    """`x[mask]`, a 2-d mask over rows of 24"""
    mask = bench.mask(0.5, bench.size(1024), 640)
    return _read(bench, bench.floats(*mask.shape, 24), [mask], 2 * 96 * int(mask.sum()))


def mask_fill(bench: Bench) -> Job:
    """`x[mask] = 0`"""
    x, mask = bench.floats(bench.size(16 * M)), bench.mask(0.5, bench.size(16 * M))
    (rx, rmask), (tx, tmask), (cx, cmask) = bench.upload(x, mask)
    peers = {
        "PyTorch": lambda: tx.masked_fill_(tmask, 0),
        bench.xp_name: updating(cx, lambda a: bench.xp.copyto(a, 0, where=cmask)),
    }
    return Job(updating(rx, lambda a: a.__setitem__(rmask, 0)), peers, 2 * x.nbytes + mask.nbytes)


def nonzero(bench: Bench) -> Job:
    """`nonzero`, 30% set"""
    mask = bench.mask(0.3, bench.size(16 * M))
    (ours,), (theirs,), (others,) = bench.upload(mask)
    peers = {"PyTorch": theirs.nonzero, bench.xp_name: lambda: others.nonzero()[0]}
    return Job(lambda: ours.nonzero()[0], peers, mask.nbytes + 8 * int(mask.sum()))


def _take(bench: Bench, x: NDArray, count: int, axis: int = 0) -> Job:
    ids = bench.rng.integers(0, x.shape[axis], count)
    return _read(bench, x, [ids], 2 * x.nbytes * count // x.shape[axis], axis)


def gather_scalars(bench: Bench) -> Job:
    """`x[i]`, random scalars"""
    return _take(bench, bench.floats(bench.size(16 * M)), bench.size(8 * M))


def gather_rows(bench: Bench) -> Job:
    """`x[i]`, rows of 128"""
    return _take(bench, bench.floats(bench.size(200_000), 128), bench.size(200_000))


def gather_columns(bench: Bench) -> Job:
    """`x[:, i]`, half of the columns"""
    side = bench.size(4000, 0.5)
    return _take(bench, bench.floats(side, side), side // 2, 1)


def gather_pairs(bench: Bench) -> Job:
    """`x[i, j]`"""
    side, count = bench.size(4000, 0.5), bench.size(4 * M)
    return _read(
        bench, bench.floats(side, side), [*bench.rng.integers(0, side, (2, count))], 8 * count
    )


def scatter_rows(bench: Bench) -> Job:
    """`x[i] = v`, rows of 64"""
    count = bench.size(200_000)
    ids, values = bench.rng.permutation(2 * count)[:count], bench.floats(count, 64)
    (rx, *ours), (tx, *theirs), (cx, *others) = bench.upload(
        bench.floats(2 * count, 64), ids, values
    )
    peers = {
        "PyTorch": lambda: tx.index_copy_(0, *theirs),
        bench.xp_name: updating(cx, lambda a: a.__setitem__(*others)),
    }
    return Job(updating(rx, lambda a: a.__setitem__(*ours)), peers, ids.nbytes + 2 * values.nbytes)


def _add_at(bench: Bench, targets: int, count: int, *row: int) -> Job:
    x, values = bench.floats(bench.size(targets), *row), bench.floats(bench.size(count), *row)
    ids = bench.rng.integers(0, len(x), len(values))
    (rx, *ours), (tx, *theirs), (cx, *others) = bench.upload(x, ids, values)
    peers = {
        "PyTorch": lambda: tx.index_add_(0, *theirs),
        bench.xp_name: updating(cx, lambda a: bench.xp.add.at(a, *others)),
    }
    moved = ids.nbytes + values.nbytes + 2 * x.nbytes
    return Job(updating(rx, lambda a: rd.add.at(a, *ours)), peers, moved, 1e-5)


def add_at_scalars(bench: Bench) -> Job:
    """`add.at`, 8 scalars to each"""
    return _add_at(bench, M, 8 * M)


def add_at_rows(bench: Bench) -> Job:
    """`add.at`, 10 rows of 64 to each"""
    return _add_at(bench, 50_000, 500_000, 64)


def _permute(bench: Bench, x: NDArray, axes: tuple[int, ...]) -> Job:
    (ours,), (theirs,), (others,) = bench.upload(x)
    peers = {
        "PyTorch": lambda: theirs.permute(axes).clone(memory_format=torch.contiguous_format),
        bench.xp_name: lambda: others.transpose(axes).copy("C"),
    }
    return Job(lambda: ours.transpose(axes).copy("C"), peers, 2 * x.nbytes)


def transpose(bench: Bench) -> Job:
    """`x.T.copy("C")`"""
    return _permute(bench, bench.floats(*[bench.size(4096, 0.5)] * 2), (1, 0))


def channels_first(bench: Bench) -> Job:
    """uint8 images, channels last to first"""
    images = bench.rng.integers(0, 256, (bench.size(64), 512, 512, 3), np.uint8)
    return _permute(bench, images, (0, 3, 1, 2))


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
