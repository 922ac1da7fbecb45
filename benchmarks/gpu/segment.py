"""GPU jobs for segment reductions.

raddle's time includes building the ``Segments``, while the peers get their offsets and ids
ready-made.
"""

from typing import Any

import numpy as np
import raddle as rd

from benchmarks.gpu.job import (
    CUPY,
    JAX,
    SINGLE_CALLS,
    TORCH,
    Bench,
    Job,
    M,
    NDArray,
    Spelling,
    ids_of,
)


def _geometric(bench: Bench, rows: int, mean: int) -> NDArray:
    return bench.rng.geometric(1 / mean, bench.size(rows // mean))


def _bags(lengths: NDArray) -> list[NDArray]:
    """The rows and the starts with which ``embedding_bag`` reduces consecutive rows."""
    return [np.arange(lengths.sum()), np.cumsum(lengths) - lengths]


def _embedding_bag(op: str) -> Any:
    def pool(library: Any, rows: Any, starts: Any, table: Any) -> Any:
        return library.xp.nn.functional.embedding_bag(rows, table, starts, mode=op)

    return pool


def _pool(bench: Bench, lengths: NDArray, op: str, *row: int, tolerance: float = 1e-4) -> Job:
    x, count = bench.floats(lengths.sum(), *row), len(lengths)

    def ours(x: Any, lengths: Any) -> Any:
        return rd.segment_reduce(x, rd.Segments.from_lengths(lengths), op)

    def by_ids(library: Any, x: Any, ids: Any, sizes: Any) -> Any:
        totals = (library.segment_max if op == "max" else library.segment_sum)(x, ids, count)
        return totals / sizes if op == "mean" else totals

    def by_lengths(library: Any, x: Any, lengths: Any) -> Any:
        return library.xp.segment_reduce(x, op, lengths=lengths, unsafe=True)

    peers = [
        Spelling(SINGLE_CALLS, by_ids, [x, ids_of(lengths), lengths[:, None].astype("f4")]),
        Spelling([TORCH], by_lengths, [x, lengths], "segment_reduce"),
        Spelling(
            [TORCH], _embedding_bag(op), [*_bags(lengths), x.reshape(len(x), -1)], "embedding_bag"
        ),
    ]
    moved = x.nbytes + lengths.nbytes + count * x[0].nbytes
    return Job(bench.ours(ours, x, lengths), peers, moved, tolerance)


def pool_mean(bench: Bench) -> Job:
    """mean of rows of 96, mean length 25"""
    return _pool(bench, _geometric(bench, 400_000, 25), "mean", 96)


def pool_max(bench: Bench) -> Job:
    """max of rows of 96, mean length 25"""
    return _pool(bench, _geometric(bench, 400_000, 25), "max", 96)


def pool_scalars(bench: Bench) -> Job:
    """sum of scalars, mean length 8"""
    return _pool(bench, _geometric(bench, 16 * M, 8), "sum")


def pool_skewed(bench: Bench) -> Job:
    """sum of rows of 96, three quarters in one segment"""
    short = _geometric(bench, 100_000, 25)
    lengths = np.insert(short, len(short) // 4, bench.size(300_000))
    # The peers sum the long segment sequentially, so their rounding error needs a wider tolerance.
    return _pool(bench, lengths, "sum", 96, tolerance=1e-2)


def pool_bag(bench: Bench) -> Job:
    """embedding bag, rows of 64"""
    table, lengths = bench.floats(bench.size(500_000), 64), _geometric(bench, M, 25)
    ids = bench.rng.integers(0, len(table), lengths.sum())

    def ours(table: Any, ids: Any, lengths: Any) -> Any:
        return rd.segment_reduce(table, rd.Segments.from_lengths(lengths), "sum", indices=ids)

    def gathered(library: Any, table: Any, ids: Any, bags: Any) -> Any:
        return library.segment_sum(table[ids], bags, len(lengths))

    starts = np.cumsum(lengths) - lengths
    peers = [
        Spelling([TORCH], _embedding_bag("sum"), [ids, starts, table], "embedding_bag"),
        Spelling([CUPY, JAX], gathered, [table, ids, ids_of(lengths)]),
    ]
    moved = ids.nbytes + 256 * (len(ids) + len(lengths))
    return Job(bench.ours(ours, table, ids, lengths), peers, moved, 1e-4)


def pool_unsorted(bench: Bench) -> Job:
    """max by unsorted ids, rows of 64"""
    count, x = bench.size(50_000), bench.floats(bench.size(500_000), 64)
    ids = bench.rng.integers(0, count, len(x))

    def ours(x: Any, ids: Any) -> Any:
        return rd.segment_reduce(x, rd.Segments.from_ids(ids, count), "max", empty=-np.inf)

    def theirs(library: Any, x: Any, ids: Any) -> Any:
        return library.segment_max(x, ids, count, is_sorted=False)

    moved = x.nbytes + ids.nbytes + 256 * count
    return Job(bench.ours(ours, x, ids), [Spelling(SINGLE_CALLS, theirs, [x, ids])], moved)


def pool_backward(bench: Bench) -> Job:
    """max of rows of 96, forward and backward"""
    lengths = _geometric(bench, 400_000, 25)
    x, dy = bench.floats(lengths.sum(), 96), bench.floats(len(lengths), 96)

    def ours(x: Any, lengths: Any, dy: Any) -> Any:
        y, backward = rd.segment_reduce_vjp(x, rd.Segments.from_lengths(lengths), "max")
        return y, backward(dy)

    def with_jax(library: Any, ids: Any, x: Any) -> Any:
        return library.jax.ops.segment_max(x, ids, len(lengths), True)

    peers = [
        Spelling([TORCH], _embedding_bag("max"), [*_bags(lengths), x], "embedding_bag", dy=dy),
        Spelling([JAX], with_jax, [ids_of(lengths), x], dy=dy),
    ]
    # JAX divides a gradient among tied maxima.
    return Job(bench.ours(ours, x, lengths, dy), peers, 2 * (x.nbytes + dy.nbytes), may_differ=1e-5)


def pool_softmax(bench: Bench) -> Job:
    """softmax over rows of 8, mean length 16"""
    lengths = _geometric(bench, 2 * M, 16)
    x, ids = bench.floats(lengths.sum(), 8), ids_of(lengths)

    def ours(x: Any, lengths: Any) -> Any:
        return rd.segment_softmax(x, rd.Segments.from_lengths(lengths))

    def by_ids(library: Any, x: Any, ids: Any) -> Any:
        e = library.xp.exp(x - library.take(library.segment_max(x, ids, len(lengths)), ids))
        return e / library.take(library.segment_sum(e, ids, len(lengths)), ids)

    def by_lengths(library: Any, x: Any, ids: Any, lengths: Any) -> Any:
        def spread(values: Any, op: str) -> Any:
            pooled = library.xp.segment_reduce(values, op, lengths=lengths, unsafe=True)
            return pooled.index_select(0, ids)

        e = (x - spread(x, "max")).exp_()
        return e.div_(spread(e, "sum"))

    peers = [
        Spelling(SINGLE_CALLS, by_ids, [x, ids]),
        Spelling([TORCH], by_lengths, [x, ids, lengths], "segment_reduce"),
    ]
    return Job(bench.ours(ours, x, lengths), peers, 2 * x.nbytes, 1e-5)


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
