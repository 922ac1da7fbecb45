"""Random permutations, and samples of indices with and without replacement."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from raddle._api.creation import arange
from raddle._compiler.frontend.intrinsics import global_id
from raddle._compiler.kernel import kernel
from raddle._compiler.streams import high_product
from raddle._raddle import (
    Array,
    argsort,
    asarray,
    bincount,
    concat,
    count_nonzero,
    cumulative_sum,
    flatnonzero,
    searchsorted,
    sort,
)
from raddle.random import _continuous, _discrete
from raddle.random._integers import consecutive
from raddle.random._source import Source

# The mean number of elements that one work-item shuffles, when a row is longer than that.
_BUCKET = 4096


@kernel(boundscheck=False, lanes=1)
def _shuffle_buckets(order: Any, offsets: Any, bits: Any) -> None:
    """The Fisher-Yates shuffle. It skips rejection sampling, since the bias is below 2**-50."""
    start = offsets[global_id(0)]
    for i in range(start + 1, offsets[global_id(0) + 1]):
        j = start + np.int64(high_product(bits[i], np.uint64(np.uint32(i - start + 1))))
        order[i], order[j] = order[j], order[i]


def shuffled_rows(source: Source, rows: int, length: int, device: Any) -> Array:
    """Returns ``arange(rows * length)``, with each run of ``length`` elements shuffled.

    A long row is first dealt into buckets at random, which keeps the permutation uniform (Rao,
    1961). The buckets then fit in a cache, and are shuffled in parallel.
    """
    size, buckets = rows * length, length // _BUCKET
    if size == 0:
        return arange(0, device=device)
    if buckets <= 1:
        order, offsets = arange(size, device=device), arange(0, size + 1, length, device=device)
    else:
        dtype = "uint16" if rows * buckets < 2**16 else "int64"
        ids = consecutive(source, 0, buckets, (rows, length), dtype, device)
        if rows > 1:
            ids += arange(0, rows * buckets, buckets, dtype, device=device)[:, None]
        order = argsort(ids.ravel(), stable=True)
        counts = bincount(ids.ravel(), minlength=rows * buckets)
        offsets = cumulative_sum(counts, include_initial=True)
    bits = source.draw(_discrete.bits, (), size, "uint64", device)
    _shuffle_buckets.forall(len(offsets) - 1)(order, offsets, bits)
    return order


def distinct(source: Source, population: int, count: int, device: Any) -> Array:
    """Draws ``count`` different indices, in random order, in memory proportional to ``count``."""
    if population <= max(_BUCKET, 1.3 * count):
        return shuffled_rows(source, 1, population, device)[:count].copy()
    # Both methods give an unbiased set of at least `count` indices, which is then shuffled.
    find = _dense_subset if population <= 32 * count else _sparse_subset
    found = find(source, population, count, device)
    return found[shuffled_rows(source, 1, len(found), device)[:count]]


def _dense_subset(source: Source, population: int, count: int, device: Any) -> Array:
    """Finds at least ``count`` indices, by tossing a coin for each."""
    most = min(int(256 * (count + 4 * math.sqrt(count)) / population), 255)
    while True:
        found = flatnonzero(consecutive(source, 0, 256, population, "uint8", device) <= most)
        if len(found) >= count:
            return found


def _sparse_subset(source: Source, population: int, count: int, device: Any) -> Array:
    """Finds at least ``count`` indices, by drawing with replacement and dropping the repeats."""
    while True:
        drawn = sort(consecutive(source, 0, population, int(1.03 * count) + 16, "int64", device))
        found = concat([drawn[:1], drawn[1:][drawn[1:] != drawn[:-1]]])
        if len(found) >= count:
            return found


def probabilities(p: Any, population: int, device: Any) -> Array:
    """Checks the ``p`` of ``choice``, and returns it in float64."""
    given = asarray(p, device=device)
    if given.shape != (population,):
        raise ValueError(f"choice: p has the shape {given.shape}, but a has {population} items")
    result = asarray(given, "float64")
    total = float(result.sum())
    if math.isnan(total):
        raise ValueError("choice: the probabilities contain NaN")
    if population and (least := float(result.min())) < 0:
        raise ValueError(f"choice: the probabilities must be non-negative, but one is {least}")
    tolerance = 2.0 ** {2: -5, 4: -11.5}.get(given.itemsize, -26)
    if abs(total - 1) > tolerance:
        raise ValueError(f"choice: the probabilities sum to {total}, but must sum to 1")
    return result


def weighted(source: Source, p: Array, shape: tuple[int, ...]) -> Array:
    """Draws indices with replacement."""
    # Sums of integers are exact, and so are the same on every device.
    ends = cumulative_sum((p * 2.0**62).astype("int64"))
    points = consecutive(source, 0, int(ends[-1]), math.prod(shape), "int64", p.device)
    return searchsorted(ends, points, side="right").reshape(shape)


def weighted_distinct(source: Source, p: Array, count: int) -> Array:
    """Draws without replacement, as the first arrivals of a race (Efraimidis and Spirakis)."""
    if (possible := int(count_nonzero(p))) < count:
        raise ValueError(f"choice: size is {count}, but p has only {possible} non-zero entries")
    # An item arrives after an exponential time divided by `p`. This scale avoids an overflow.
    unit = 2.0**-100
    times = source.draw(_continuous.exponential, (unit,), p.shape, "float64", p.device) / abs(p)
    # Sort only the times below a cutoff. Too few lie below it if the weights are very uneven.
    early = flatnonzero(times < (2 * count + 32) * unit)
    if len(early) < count:
        return argsort(times, stable=True)[:count].copy()
    return early[argsort(times[early], stable=True)[:count]]
