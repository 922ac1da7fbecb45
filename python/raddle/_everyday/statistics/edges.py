"""The edges of a histogram's bins, which are planned on the CPU from a few numbers."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from raddle._api.creation import arange
from raddle._everyday.statistics.binning import tally
from raddle._everyday.statistics.operands import widened
from raddle._everyday.statistics.quantiles import percentile
from raddle._raddle import Array, asarray, result_type

_MOST_BINS = 1 << 30


def are_edges(bins: Any) -> bool:
    return not isinstance(bins, str) and bool(getattr(bins, "ndim", hasattr(bins, "__len__")))


def given_edges(bins: Any) -> Array:
    edges = asarray(bins, device="cpu", copy=True)
    if edges.ndim != 1 or len(edges) > _MOST_BINS:
        raise ValueError(f"histogram: edges of shape {edges.shape} must be 1-d, and at most 2**30")
    if edges.dtype.kind == "c":
        raise TypeError(f"histogram: the edges must be real, not {edges.dtype}")
    if not (edges[:-1] <= edges[1:]).all():
        raise ValueError("histogram: the edges must increase monotonically, and hold no NaN")
    return edges


def equal_edges(values: Array, bins: Any, limits: Any) -> Array:
    """The edges of ``histogram``, for a number of bins or the name of an estimator."""
    if isinstance(bins, str):
        bins, limits = _estimate(values, bins, limits)
    count, (low, high) = bin_count(bins), outer_edges(values, limits)
    dtype = result_type(low, high, values.dtype)
    dtype = np.dtype(np.float64) if dtype.kind in "iu" else dtype
    edges = spaced(low, high, count).astype(dtype)
    if not (edges[:-1] < edges[1:]).all():
        raise ValueError(
            f"histogram: the range [{low}, {high}] is too narrow for {count} bins of {dtype}"
        )
    return edges


def bin_count(bins: Any) -> int:
    try:
        count = operator.index(bins)
    except TypeError:
        raise TypeError(f"histogram: bins must be an integer or the edges, not {bins!r}") from None
    if not 0 < count <= _MOST_BINS:
        raise ValueError(f"histogram: bins is {count}, but must be positive and at most 2**30")
    return count


def outer_edges(values: Array, limits: Any) -> tuple[Any, Any]:
    if limits is None:
        limits = (values.min(), values.max()) if len(values) else (0, 1)
    low, high = (x.to_device("cpu") if isinstance(x, Array) else x for x in limits)
    if low > high or not (math.isfinite(low) and math.isfinite(high)):
        raise ValueError(f"histogram: the range [{low}, {high}] must be finite, and not decrease")
    return (low - 0.5, high + 0.5) if low == high else (low, high)


def spaced(low: Any, high: Any, count: int) -> Array:
    """Returns the edges of ``count`` equal bins, with the same bits as NumPy's.

    NumPy rounds each operation in the limits' own float type. raddle's ``linspace`` rounds once.
    """
    dtype = result_type(low, high, 1.0, np.bool)
    first, last = (asarray(x, dtype, device="cpu") for x in (low, high))
    edges = arange(count + 1, device="cpu").astype(dtype) * ((last - first) / count) + first
    edges[-1] = last
    return edges


def _estimate(values: Array, name: str, limits: Any) -> tuple[int, Any]:
    """Returns the number of bins, rounded in the dtypes that NumPy uses, and the outer edges."""
    if name not in _WIDTHS:
        raise ValueError(f"histogram: {name!r} is not a valid estimator; use one of {[*_WIDTHS]}")
    if limits is not None:
        low, high = outer_edges(values, limits)
        values = values[(values >= _number(low)) & (values <= _number(high))]
    if not len(values):
        return 1, limits
    extremes = values.min(), values.max()
    outer = outer_edges(values, extremes if limits is None else limits)
    spread = _distance(*extremes)
    if not spread or not (width := _WIDTHS[name](values, spread, outer)):
        return 1, outer
    width = max(width, 1) if values.dtype.kind in "iu" else width
    return math.ceil(_distance(*outer) / width), outer


def _number(x: Any) -> Any:
    return x.numpy()[()] if isinstance(x, Array) else x


def _distance(low: Any, high: Any) -> Any:
    low, high = _number(low), _number(high)
    if all(isinstance(x, int | np.integer) for x in (low, high)):
        return np.float64(int(high) - int(low))
    return high - low


def _square_root(x: Array, spread: Any, _: Any) -> Any:
    return spread / np.float64(math.sqrt(len(x)))


def _sturges(x: Array, spread: Any, _: Any) -> Any:
    return spread / np.float64(math.log2(len(x)) + 1)


def _rice(x: Array, spread: Any, _: Any) -> Any:
    return spread / (2 * len(x) ** (1 / 3))


def _scott(x: Array, *_: Any) -> Any:
    return (24 * math.pi**0.5 / len(x)) ** (1 / 3) * _number(x.std())


def _freedman_diaconis(x: Array, *_: Any) -> Any:
    lower, upper = percentile(x, [25, 75]).tolist()
    return np.float64(2 * (upper - lower) * len(x) ** (-1 / 3))


def _auto(x: Array, spread: Any, outer: Any) -> Any:
    narrowest = _square_root(x, spread, outer) / 2
    return min(max(_freedman_diaconis(x), narrowest), _sturges(x, spread, outer))


def _doane(x: Array, spread: Any, _: Any) -> Any:
    size = len(x)
    if size <= 2 or not (deviation := x.std()) > 0:
        return 0
    scores = (x - x.mean()) / deviation
    skew = abs(float((scores * scores * scores).mean()))
    error = math.sqrt(6 * (size - 2) / ((size + 1) * (size + 3)))
    return spread / np.float64(1 + math.log2(size) + math.log2(1 + skew / error))


def _stone(x: Array, spread: Any, outer: Any) -> Any:
    """Tries each number of bins, and takes the one with the least cross-validated error."""
    size, wide = len(x), widened(x)

    def risk(count: int) -> Any:
        shares = tally(wide, equal_edges(x, count, outer)) / size
        return (2 - (size + 1) * np.float64(float(shares @ shares))) / (spread / count)

    return spread / min(range(1, max(100, math.isqrt(size)) + 1), key=risk)


# Each estimator gives a bin's width from the values, their spread, and the outer edges.
_WIDTHS: dict[str, Callable[[Array, Any, Any], Any]] = {
    "auto": _auto,
    "fd": _freedman_diaconis,
    "doane": _doane,
    "scott": _scott,
    "stone": _stone,
    "rice": _rice,
    "sturges": _sturges,
    "sqrt": _square_root,
}
