"""Jobs on lists of different lengths, beside the libraries for nested tables."""

from operator import add
from typing import Any

import awkward as ak
import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import raddle as rd

from benchmarks.harness import Call, Job
from benchmarks.peers import M, NDArray, Rng

VALUES = 3 * M


class Lists:
    """One column of lists, as each library holds it. DuckDB has it as `x` in a table of its own."""

    def __init__(self, values: NDArray, lengths: NDArray) -> None:
        self.ours = rd.Ragged(rd.asarray(values), rd.Segments.from_lengths(lengths))
        column = pa.LargeListArray.from_arrays(np.append(0, np.cumsum(lengths)), values)
        self.polars = pl.Series(column).list
        self.awkward = ak.unflatten(values, lengths)
        self.nbytes = values.nbytes + lengths.nbytes
        self._database = duckdb.connect()
        self._database.from_arrow(pa.table({"x": column})).create("lists")

    def sql(self, expression: str) -> Any:
        """Evaluates an expression of `x` with DuckDB, into an Arrow column."""
        return pa.table(self._database.sql(f"SELECT {expression} FROM lists"))[0]


def flat(lists: Any) -> Any:
    """Returns the values of a Polars or Arrow column of lists, which needs no copy."""
    return pc.list_flatten(lists.to_arrow() if isinstance(lists, pl.Series) else lists)


def geometric_lengths(rng: Rng, mean: float, scale: float) -> NDArray:
    """Returns lengths of at least 1, with about `scale * VALUES` rows in all."""
    return rng.geometric(1 / mean, int(scale * VALUES / mean))


def _floats(rng: Rng, lengths: NDArray, dtype: Any = np.float32) -> Lists:
    return Lists(rng.standard_normal(lengths.sum(), dtype), lengths)


def _sort(lists: Lists) -> Job:
    peers: dict[str, Call] = {
        "Polars": lambda: flat(lists.polars.sort()),
        "DuckDB": lambda: flat(lists.sql("list_sort(x)")),
        "Awkward": lambda: ak.flatten(ak.sort(lists.awkward)),
    }
    return Job(lambda: lists.ours.sort().values, peers, 2 * lists.nbytes)


def _top_k(lists: Lists, k: int) -> Job:
    # The peers give only the values, and raddle their positions too.
    best = pl.element().top_k(k).sort(descending=True)
    peers: dict[str, Call] = {
        "Polars": lambda: flat(lists.polars.sort(descending=True).list.head(k)),
        "Polars, eval": lambda: flat(lists.polars.eval(best)),
        "DuckDB": lambda: flat(lists.sql(f"list_reverse_sort(x)[:{k}]")),
        "Awkward": lambda: ak.flatten(ak.sort(lists.awkward, ascending=False)[:, :k]),
    }
    return Job(lambda: lists.ours.top_k(k)[0].values, peers, lists.nbytes)


def _median(lists: Lists) -> Job:
    peers: dict[str, Call] = {
        "Polars": lists.polars.median,
        "DuckDB": lambda: lists.sql("list_median(x)"),
    }
    return Job(lambda: lists.ours.median(empty=rd.nan), peers, lists.nbytes, 1e-6)


def _nunique(lists: Lists) -> Job:
    peers: dict[str, Call] = {
        "Polars": lists.polars.n_unique,
        "DuckDB": lambda: lists.sql("list_unique(x)"),
        "Awkward": lambda: ak.num(ak.run_lengths(ak.sort(lists.awkward))),
    }
    return Job(lists.ours.nunique, peers, lists.nbytes)


def _rolling_mean(lists: Lists, window: int) -> Job:
    mean = pl.element().rolling_mean(window, min_samples=1)
    peers: dict[str, Call] = {"Polars": lambda: flat(lists.polars.eval(mean))}
    return Job(lambda: lists.ours.rolling(window, "mean").values, peers, 2 * lists.nbytes, 1e-9)


def sort_lists(rng: Rng, scale: float = 1) -> Job:
    """`sort`, 3M float32 in lists of mean length 20"""
    return _sort(_floats(rng, geometric_lengths(rng, 20, scale)))


def top_three(rng: Rng, scale: float = 1) -> Job:
    """`top_k(3)`, 3M float32 in lists of mean length 50"""
    return _top_k(_floats(rng, geometric_lengths(rng, 50, scale)), 3)


def median_of_lists(rng: Rng, scale: float = 1) -> Job:
    """`median`, 3M float64 in lists of mean length 30"""
    return _median(_floats(rng, geometric_lengths(rng, 30, scale), np.float64))


def nunique_of_lists(rng: Rng, scale: float = 1) -> Job:
    """`nunique`, 3M int64 below 1,000 in lists of mean length 12"""
    lengths = geometric_lengths(rng, 12, scale)
    return _nunique(Lists(rng.integers(0, 1000, lengths.sum()), lengths))


def first_two_of_lists(rng: Rng, scale: float = 1) -> Job:
    """`r[:, :2]`, 3M float32 in lists of mean length 6"""
    lists = _floats(rng, geometric_lengths(rng, 6, scale))
    peers: dict[str, Call] = {
        "Polars": lambda: flat(lists.polars.head(2)),
        "DuckDB": lambda: flat(lists.sql("x[:2]")),
        "Awkward": lambda: ak.flatten(lists.awkward[:, :2]),
    }
    return Job(lambda: lists.ours[:, :2].values, peers, lists.nbytes)


def pairs_within_lists(rng: Rng, scale: float = 1) -> Job:
    """`combinations(2)` and the sum of each pair, 1M float32 in lists of mean length 3"""
    lists = _floats(rng, geometric_lengths(rng, 3, scale / 3))
    peers: dict[str, Call] = {
        "Awkward": lambda: ak.flatten(add(*ak.unzip(ak.combinations(lists.awkward, 2)))),
    }
    return Job(lambda: add(*lists.ours.combinations(2)).values, peers, 3 * lists.nbytes)


def sort_short_lists(rng: Rng, scale: float = 1) -> Job:
    """`sort`, 3M float64 in lists of mean length 6"""
    return _sort(_floats(rng, geometric_lengths(rng, 6, scale), np.float64))


def sort_skewed_lists(rng: Rng, scale: float = 1) -> Job:
    """`sort`, one list of 2M float32 among 2M lists that are mostly empty"""
    lengths = rng.poisson(0.5, int(2 * M * scale))
    lengths[len(lengths) // 2] = len(lengths)
    return _sort(_floats(rng, lengths))


def top_hundred_of_one_list(rng: Rng, scale: float = 1) -> Job:
    """`top_k(100)`, one list of 3M float32"""
    return _top_k(_floats(rng, np.array([int(VALUES * scale)])), 100)


def median_of_one_list(rng: Rng, scale: float = 1) -> Job:
    """`median`, one list of 3M float64"""
    return _median(_floats(rng, np.array([int(VALUES * scale)]), np.float64))


def nunique_of_long_lists(rng: Rng, scale: float = 1) -> Job:
    """`nunique`, 3M sparse int64 keys in lists of mean length 5,000"""
    lengths = geometric_lengths(rng, 5000, scale)
    return _nunique(Lists(rng.choice(rng.integers(0, 2**62, 2000), lengths.sum()), lengths))


def rolling_mean_of_lists(rng: Rng, scale: float = 1) -> Job:
    """`rolling(50, "mean")`, 3M float64 in lists of mean length 1,000"""
    return _rolling_mean(_floats(rng, geometric_lengths(rng, 1000, scale), np.float64), 50)


JOBS = [sort_lists, top_three, median_of_lists, nunique_of_lists, first_two_of_lists]
OTHER_SHAPES = [
    pairs_within_lists,
    sort_short_lists,
    sort_skewed_lists,
    top_hundred_of_one_list,
    median_of_one_list,
    nunique_of_long_lists,
    rolling_mean_of_lists,
]
