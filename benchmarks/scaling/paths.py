"""Calls that are hard to divide among threads, beyond those of the other groups."""

from collections.abc import Iterator

import numpy as np
import raddle as rd

from benchmarks.harness import Call

M = 1 << 20


def calls() -> Iterator[tuple[str, Call]]:
    rng = np.random.default_rng(0)
    x = rd.asarray(rng.random(16 * M, np.float32))
    values, rows = x[: 4 * M], x.reshape(-1, 128)
    uniform = rd.asarray(rng.integers(0, 100_000, 4 * M))
    skewed = rd.asarray(rng.permutation(4 * M)[rng.zipf(1.2, 4 * M) % (4 * M)])
    few, row_ids = uniform % 1000, uniform[: len(rows)] % 20_000
    small, large, table = (rd.zeros(shape, "float32") for shape in (100_000, 4 * M, (20_000, 128)))

    yield "`add.at`, 4M values into 100k", lambda: rd.add.at(small, uniform, values)
    yield "the same with `ordered=False`", lambda: rd.add.at(small, uniform, values, ordered=False)
    yield "`x[i] = v`, 4M values into 100k", lambda: small.__setitem__(uniform, values)
    yield "`bincount`, 4M ids below 1000", lambda: rd.bincount(few)
    yield "`bincount` with weights, 4M ids below 1000", lambda: rd.bincount(few, values)
    yield "`add.at`, 4M Zipf indices into 4M", lambda: rd.add.at(large, skewed, values)
    yield "the same with `ordered=False`", lambda: rd.add.at(large, skewed, values, ordered=False)
    yield "`x[i] = v`, 4M Zipf indices into 4M", lambda: large.__setitem__(skewed, values)
    yield "`add.at`, 128k rows of 128 into 20k", lambda: rd.add.at(table, row_ids, rows)

    ids = rd.asarray(rng.integers(0, M, 4 * M, np.int32))
    # Reading the lengths makes `from_ids` sort the rows, which a sum of a vector does not.
    yield "`Segments.from_ids`, 4M rows in 1M groups", lambda: rd.Segments.from_ids(ids, M).lengths
    yield (
        "`from_ids` and a sum of the same",
        lambda: rd.segment_reduce(values, rd.Segments.from_ids(ids, M), "sum"),
    )
    yield "stable `argsort`, 4M float32", lambda: rd.argsort(values)
    yield "`unique_inverse`, 4M int32", lambda: rd.unique_inverse(ids)
    yield "`sort`, 16M float32", lambda: rd.sort(x)
    yield "`unique_values`, 4M Zipf keys", lambda: rd.unique_values(skewed)
    yield "`isin`, 4M float32 among 100k", lambda: rd.isin(values, x[-100_000:])

    segments = rd.Segments.from_lengths([12 * M, 3 * M, M])
    yield "`cumsum`, 16M", x.cumsum
    yield "`cumsum(axis=0)` of 4M x 4", lambda: x.reshape(-1, 4).cumsum(0)
    yield "`segment_cumsum`, 16M in three segments", lambda: rd.segment_cumsum(x, segments)
    yield "`X.T @ Y`, 128k x 64 each", lambda: rows[:, :64].T @ rows[:, 64:]
