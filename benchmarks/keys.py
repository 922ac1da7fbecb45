"""Sums by raw keys, beside the libraries for tables. The jobs belong to the group "ragged"."""

from dataclasses import dataclass
from typing import Any

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import raddle as rd

from benchmarks.harness import Call, Job
from benchmarks.peers import M, NDArray, Rng

ROWS = 4 * M


@dataclass
class Unordered:
    """A peer's table of keys and sums. It is sorted only for the comparison, which is not timed."""

    table: Any

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray:
        frame = pl.DataFrame(self.table)
        keys = [name for name in frame.columns if name.startswith("key")]
        return np.asarray(frame.sort(keys).drop(keys).to_series())


def _sum_by(rng: Rng, *columns: Any) -> Job:
    names = [f"key{nth}" for nth in range(len(columns))]
    table = pa.table([*columns, rng.random(len(columns[0]))], [*names, "x"])
    frame, database = pl.DataFrame(table), duckdb.connect()
    database.from_arrow(table).create("clicks")
    query = f"SELECT {', '.join(names)}, sum(x) FROM clicks GROUP BY ALL"
    lazy = frame.lazy().group_by(names).sum()
    peers: dict[str, Call] = {
        "Polars": lambda: Unordered(lazy.collect(engine="in-memory")),
        "Polars, streaming": lambda: Unordered(lazy.collect(engine="streaming")),
        "DuckDB": lambda: Unordered(pa.table(database.sql(query))),
        "PyArrow": lambda: Unordered(table.group_by(names).aggregate([("x", "sum")])),
    }
    ours = rd.from_arrow(table)

    def sums() -> rd.Array:
        groups = rd.Segments.from_keys(*(ours[name] for name in names))
        return rd.segment_reduce(ours.x, groups, "sum")

    return Job(sums, peers, table.nbytes, 1e-9)


def _sparse(rng: Rng, distinct: float, scale: float) -> NDArray:
    return rng.choice(rng.integers(0, 2**62, int(distinct)), int(ROWS * scale))


def _strings(rng: Rng, form: str, distinct: float, scale: float) -> Any:
    numbers = pl.DataFrame({"n": _sparse(rng, distinct, scale) % 10**10})
    return numbers.select(pl.format(form, "n")).to_series().to_arrow()


def sum_by_sparse_keys(rng: Rng, scale: float = 1) -> Job:
    """sum by 300k sparse int64 keys over 4M rows, from the raw keys"""
    return _sum_by(rng, _sparse(rng, 300_000 * scale, scale))


def sum_by_few_keys(rng: Rng, scale: float = 1) -> Job:
    """sum by 100 sparse int64 keys over 4M rows"""
    return _sum_by(rng, _sparse(rng, 100, scale))


def sum_by_distinct_keys(rng: Rng, scale: float = 1) -> Job:
    """sum by 4M int64 keys that are all distinct"""
    return _sum_by(rng, rng.integers(0, 2**62, int(ROWS * scale)))


def sum_by_two_columns(rng: Rng, scale: float = 1) -> Job:
    """sum by 10k sparse int64 keys and 30 days, over 4M rows"""
    days = rng.integers(20_000, 20_030, int(ROWS * scale), np.int32)
    return _sum_by(rng, _sparse(rng, 10_000 * scale, scale), days)


def sum_by_strings(rng: Rng, scale: float = 1) -> Job:
    """sum by 300k strings of 15 bytes, over 4M rows"""
    return _sum_by(rng, _strings(rng, "user_{}", 300_000 * scale, scale))


def sum_by_distinct_strings(rng: Rng, scale: float = 1) -> Job:
    """sum by 4M URLs of 40 bytes that are nearly all distinct"""
    return _sum_by(rng, _strings(rng, "https://example.org/pages/{}.htm", 10 * ROWS * scale, scale))


JOBS = [sum_by_sparse_keys]
OTHER_SHAPES = [
    sum_by_few_keys,
    sum_by_distinct_keys,
    sum_by_two_columns,
    sum_by_strings,
    sum_by_distinct_strings,
]
