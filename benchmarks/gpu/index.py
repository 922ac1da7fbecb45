"""GPU jobs that select by mask, gather, scatter and copy."""

from typing import Any

import numpy as np
import raddle as rd

from benchmarks.gpu.job import (
    CUPY,
    EAGER,
    JAX,
    SINGLE_CALLS,
    TORCH,
    Bench,
    Job,
    M,
    NDArray,
    Spelling,
)


def _read(bench: Bench, x: NDArray, key: list[NDArray], moved_bytes: int, axis: int = 0) -> Job:
    def read(array: Any, *indices: Any) -> Any:
        return array[(*[slice(None)] * axis, *indices)]

    # JAX cannot compile a result whose size depends on a mask.
    is_mask, arrays = key[0].dtype == bool, [x, *key]
    peers = [Spelling(EAGER if is_mask else SINGLE_CALLS, lambda _, *own: read(*own), arrays)]
    if len(key) == 1 and not is_mask:
        peers += [
            Spelling([TORCH], lambda _, x, i: x.index_select(axis, i), arrays, "index_select"),
            Spelling([CUPY], lambda _, x, i: x.take(i, axis), arrays, "take"),
        ]
    return Job(bench.ours(read, *arrays), peers, moved_bytes + sum(part.nbytes for part in key))


def _assign(x: Any, key: Any, value: Any = 0) -> Any:
    x[key] = value
    return x


def mask_select(bench: Bench) -> Job:
    """`x[mask]`, half kept"""
    x, mask = bench.floats(bench.size(16 * M)), bench.mask(0.5, bench.size(16 * M))
    return _read(bench, x, [mask], x.nbytes + 4 * int(np.count_nonzero(mask)))


def mask_rows(bench: Bench) -> Job:
    """`x[mask]`, a 2-d mask over rows of 24"""
    mask = bench.mask(0.5, bench.size(1024), 640)
    return _read(bench, bench.floats(*mask.shape, 24), [mask], 2 * 96 * int(mask.sum()))


def mask_fill(bench: Bench) -> Job:
    """`x[mask] = 0`"""
    arrays = x, mask = bench.floats(bench.size(16 * M)), bench.mask(0.5, bench.size(16 * M))

    def with_cupy(library: Any, x: Any, mask: Any) -> Any:
        library.xp.copyto(x, 0.0, where=mask)
        return x

    peers = [
        Spelling([TORCH], lambda _, x, mask: x.masked_fill_(mask, 0), arrays),
        Spelling([CUPY], with_cupy, arrays),
        Spelling([JAX], lambda lib, x, mask: lib.xp.where(mask, 0, x), arrays, updates=True),
    ]
    return Job(bench.ours(_assign, *arrays), peers, 2 * x.nbytes + mask.nbytes)


def nonzero(bench: Bench) -> Job:
    """`nonzero`, 30% set"""
    mask = bench.mask(0.3, bench.size(16 * M))
    peers = [
        Spelling([TORCH], lambda _, mask: mask.nonzero(), [mask]),
        Spelling([CUPY], lambda _, mask: mask.nonzero()[0], [mask]),
    ]
    moved = mask.nbytes + 8 * int(np.count_nonzero(mask))
    return Job(bench.ours(lambda mask: mask.nonzero()[0], mask), peers, moved)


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
    return _take(bench, bench.floats(bench.size(4000), 4000), 2000, 1)


def gather_pairs(bench: Bench) -> Job:
    """`x[i, j]`"""
    side, count = bench.size(4000, 0.5), bench.size(4 * M)
    key = [*bench.rng.integers(0, side, (2, count))]
    return _read(bench, bench.floats(side, side), key, 8 * count)


def scatter_rows(bench: Bench) -> Job:
    """`x[i] = v`, rows of 64"""
    count = bench.size(200_000)
    ids, values = bench.rng.permutation(2 * count)[:count], bench.floats(count, 64)
    arrays = bench.floats(2 * count, 64), ids, values
    peers = [
        Spelling([TORCH], lambda _, x, i, v: x.index_copy_(0, i, v), arrays),
        Spelling([CUPY], lambda _, *own: _assign(*own), arrays),
        Spelling([JAX], lambda _, x, i, v: x.at[i].set(v), arrays, updates=True),
    ]
    return Job(bench.ours(_assign, *arrays), peers, ids.nbytes + 2 * values.nbytes)


def _add_at(bench: Bench, targets: int, count: int, *row: int, **options: bool) -> Job:
    x, values = bench.floats(bench.size(targets), *row), bench.floats(bench.size(count), *row)
    ids = bench.rng.integers(0, len(x), len(values))
    arrays = x, ids, values

    def ours(x: Any, ids: Any, values: Any) -> Any:
        rd.add.at(x, ids, values, **options)
        return x

    def with_cupy(library: Any, x: Any, ids: Any, values: Any) -> Any:
        library.xp.add.at(x, ids, values)
        return x

    peers = [
        Spelling([TORCH], lambda _, x, i, v: x.index_add_(0, i, v), arrays),
        Spelling([CUPY], with_cupy, arrays),
        Spelling([JAX], lambda _, x, i, v: x.at[i].add(v), arrays, updates=True),
    ]
    return Job(bench.ours(ours, *arrays), peers, ids.nbytes + values.nbytes + 2 * x.nbytes, 1e-5)


def add_at_scalars(bench: Bench) -> Job:
    """`add.at` in index order, 8 scalars to each"""
    return _add_at(bench, M, 8 * M)


def add_at_rows(bench: Bench) -> Job:
    """`add.at` in index order, 10 rows of 64 to each"""
    return _add_at(bench, 50_000, 500_000, 64)


def unordered_scalars(bench: Bench) -> Job:
    """`add.at` with `ordered=False`, 8 scalars to each"""
    return _add_at(bench, M, 8 * M, ordered=False)


def unordered_rows(bench: Bench) -> Job:
    """`add.at` with `ordered=False`, 10 rows of 64 to each"""
    return _add_at(bench, 50_000, 500_000, 64, ordered=False)


def _permute(bench: Bench, x: NDArray, axes: tuple[int, ...]) -> Job:
    peers = [
        Spelling([TORCH], lambda _, x: x.permute(axes).contiguous(), [x]),
        Spelling([CUPY], lambda _, x: x.transpose(axes).copy("C"), [x]),
        Spelling([JAX], lambda _, x: x.transpose(axes), [x]),
    ]
    return Job(bench.ours(lambda x: x.transpose(axes).copy("C"), x), peers, 2 * x.nbytes)


def transpose(bench: Bench) -> Job:
    """`x.T.copy("C")`"""
    return _permute(bench, bench.floats(bench.size(4096), 4096), (1, 0))


def channels_first(bench: Bench) -> Job:
    """uint8 images, channels last to first"""
    images = bench.rng.integers(0, 256, (64, bench.size(512), 512, 3), np.uint8)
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
# The peers always add with atomics, in any order. These jobs let raddle do the same.
UNORDERED = [unordered_scalars, unordered_rows]
