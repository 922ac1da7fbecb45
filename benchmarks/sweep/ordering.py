"""The sweep's sorts and searches."""

import dataclasses

import numpy as np
import raddle as rd

from benchmarks.sweep.cases import KEYS, REALS, Case, Factors, NDArray
from benchmarks.sweep.primitive import Implementation, Primitive

BASE = Case(size=300_000)
SORTED = REALS | KEYS | {"size": [10**2, 10**4, 300_000, 3 * 10**6]}
FLAT: Factors = SORTED | {"width": [1], "view": ["contiguous", "stepped", "reversed"]}


def alone(case: Case) -> list[NDArray]:
    return [case.sort_keys()]


def with_queries(case: Case) -> list[NDArray]:
    """Returns a sorted array, and one query for every `length` of its elements."""
    queries = dataclasses.replace(case, size=max(case.size // case.length, 1), view="contiguous")
    return [case.laid_out(np.sort(case.spread_values(6))), queries.sort_keys()]


def with_members(case: Case) -> list[NDArray]:
    keys = case.sort_keys()
    return [keys, keys[:: case.length].copy()]


def sorting(label: str, factors: Factors, ours: Implementation, numpy: Implementation) -> Primitive:
    return Primitive(label, factors, alone, ours, [numpy], base=BASE)


SEARCHED = FLAT | {"length": [1, 8, 1000, 10**5]}
PRIMITIVES = {
    "sort": sorting("`sort`", SORTED, rd.sort, np.sort),
    "argsort": sorting(
        "stable `argsort`", SORTED, rd.argsort, lambda x: np.argsort(x, stable=True)
    ),
    "unique": sorting("`unique`", FLAT, rd.unique, np.unique),
    "searchsorted": Primitive(
        "`searchsorted`", SEARCHED, with_queries, rd.searchsorted, [np.searchsorted], base=BASE
    ),
    "isin": Primitive("`isin`", SEARCHED, with_members, rd.isin, [np.isin], base=BASE),
}
