"""GPU jobs for sorting, and a tall matrix product."""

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


def _sort(bench: Bench, x: NDArray) -> Job:
    peers = [
        Spelling([TORCH], lambda _, x: x.sort().values, [x]),
        Spelling([CUPY, JAX], lambda library, x: library.xp.sort(x), [x]),
    ]
    return Job(bench.ours(rd.sort, x), peers, 2 * x.nbytes)


def sort_floats(bench: Bench) -> Job:
    """`sort`, float32"""
    return _sort(bench, bench.rng.standard_normal(bench.size(4 * M), np.float32))


def sort_integers(bench: Bench) -> Job:
    """`sort`, int64"""
    return _sort(bench, bench.rng.integers(0, 2**62, bench.size(3 * M)))


def argsort_ids(bench: Bench) -> Job:
    """stable `argsort`, 7 ids of each value"""
    x = bench.rng.integers(0, bench.size(300_000), bench.size(2 * M))
    peers = [
        Spelling([TORCH, JAX], lambda library, x: library.xp.argsort(x, stable=True), [x]),
        Spelling([CUPY], lambda library, x: library.xp.argsort(x, kind="stable"), [x]),
    ]
    return Job(bench.ours(rd.argsort, x), peers, 2 * x.nbytes)


def sort_rows(bench: Bench) -> Job:
    """`sort`, rows of 60"""
    return _sort(bench, bench.floats(bench.size(50_000), 60))


def unique_inverse(bench: Bench) -> Job:
    """`unique` with inverse, 7 sparse keys of each value"""
    x = bench.rng.choice(bench.rng.integers(0, 2**62, bench.size(300_000)), bench.size(2 * M))
    peers = [Spelling(EAGER, lambda library, x: library.xp.unique(x, return_inverse=True), [x])]
    return Job(bench.ours(lambda x: rd.unique(x, return_inverse=True), x), peers, 2 * x.nbytes)


def gram_matrix(bench: Bench) -> Job:
    """`X.T @ X`, rows of 48"""
    x = bench.floats(bench.size(300_000), 48)
    peers = [Spelling(SINGLE_CALLS, lambda _, x: x.T @ x, [x])]
    return Job(bench.ours(lambda x: x.T @ x, x), peers, x.nbytes, 2e-3)


JOBS = [sort_floats, sort_integers, argsort_ids, sort_rows, unique_inverse, gram_matrix]
