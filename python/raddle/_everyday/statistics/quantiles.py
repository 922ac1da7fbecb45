"""Medians, quantiles and percentiles.

Each slice becomes one row of a matrix. A method names *places* in the sorted row, and the result
is the value at one place, or lies between the values at two.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from raddle._api.creation import full
from raddle._api.elementwise import ceil, floor, isnan, maximum, minimum, rint
from raddle._api.shape import where
from raddle._everyday.order import partition
from raddle._everyday.statistics.operands import (
    Axes,
    aligned_weights,
    deliver,
    dense,
    is_inexact,
    reduced_axes,
    widened,
)
from raddle._raddle import (
    Array,
    asarray,
    concat,
    count_nonzero,
    searchsorted,
    sort,
    stack,
    take_along_axis,
)

if TYPE_CHECKING:
    from raddle._api.argument_types import ArrayLike

# Hyndman and Fan's alpha and beta, for the methods that they define.
_PLOTTING_POSITIONS = {
    "interpolated_inverted_cdf": (0, 1),
    "hazen": (0.5, 0.5),
    "weibull": (0, 0),
    "median_unbiased": (1 / 3, 1 / 3),
    "normal_unbiased": (3 / 8, 3 / 8),
}
_ROUNDINGS = {"lower": floor, "higher": ceil, "nearest": rint}
_METHODS = (
    "linear",
    "midpoint",
    *_ROUNDINGS,
    "inverted_cdf",
    "averaged_inverted_cdf",
    "closest_observation",
    *_PLOTTING_POSITIONS,
)
# For more places than this, one sort is cheaper than selecting each.
_MOST_SELECTED = 32


def _as_rows(x: Array, axis: Axes, keepdims: bool) -> tuple[Array, tuple[int, ...]]:
    """Returns one row for each slice, and the shape of a reduction's result."""
    axes = sorted(reduced_axes(x, axis))
    kept = [nth for nth in range(x.ndim) if nth not in axes]
    shape = tuple(x.shape[nth] for nth in kept)
    rows = x.transpose(kept + axes).reshape(
        math.prod(shape), math.prod(x.shape[nth] for nth in axes)
    )
    if keepdims:
        shape = tuple(1 if nth in axes else size for nth, size in enumerate(x.shape))
    return rows, shape


def _counts(rows: Array, skips_nans: bool) -> Array:
    """Counts each row's usable values. A row of only NaNs gets 1, so that its quantile is NaN."""
    if skips_nans and is_inexact(rows.dtype):
        return maximum(rows.shape[1] - count_nonzero(isnan(rows), 1, keepdims=True), 1)
    return full((1, 1), rows.shape[1], np.int64, device="cpu")


def _values_at(rows: Array, places: list[Array], skips_nans: bool) -> list[Array]:
    """Returns the values at each matrix of places in the sorted rows.

    A matrix has a row of places for each of the ``rows``, or one row that they all share.
    """
    wanted, spreads_nans = concat(places, 1), is_inexact(rows.dtype) and not skips_nans
    if wanted.device == "cpu" and 0 < wanted.size < _MOST_SELECTED:
        last = [rows.shape[1] - 1] if spreads_nans else []
        ordered = partition(rows, sorted({*wanted.ravel().tolist(), *last}))
    else:
        ordered = sort(rows)
    # Transpose, so that the values of all rows at one place are contiguous for the interpolation.
    values = ordered.T[wanted[0]] if len(wanted) == 1 else take_along_axis(ordered.T, wanted.T, 0)
    if spreads_nans:
        values = where(isnan(greatest := ordered[:, -1].copy()), greatest, values)
    return list(values.reshape(len(places), places[0].shape[1], len(rows)))


def _median(function: str, a: Any, axis: Axes, out: Any, keepdims: bool) -> Array:
    skips_nans = function == "nanmedian"
    rows, shape = _as_rows(dense(function, a, out), axis, keepdims)
    if not rows.size:
        return deliver(function, rows.mean(1).reshape(shape), out)
    counts = _counts(rows, skips_nans)
    low, high = (
        widened(x) if is_inexact(x.dtype) else x.astype(np.float64)
        for x in _values_at(rows, [(counts - 1) >> 1, counts >> 1], skips_nans)
    )
    middle = where(low == high, low, (low + high) / 2)
    middle = middle.astype(rows.dtype, copy=False) if is_inexact(rows.dtype) else middle
    return deliver(function, middle.reshape(shape), out)


def _place(method: str, count: Array, q: Array) -> tuple[Array, Array | None]:
    """Returns the place at or below each quantile, and the weight of the next place, if any."""
    if method in _ROUNDINGS:
        return _ROUNDINGS[method]((count - 1) * q), None
    if method == "inverted_cdf":
        return ceil(count * q - 1), None
    if method == "closest_observation":
        # A tie goes to the even rank, and ranks count from 1.
        return rint(count * q) - 1, None
    if method in _PLOTTING_POSITIONS:
        alpha, beta = _PLOTTING_POSITIONS[method]
        exact = count * q + (alpha + q * (1 - alpha - beta)) - 1
    else:
        exact = count * q - 1 if method == "averaged_inverted_cdf" else (count - 1) * q
    below = floor(exact)
    if method == "midpoint":
        return below, ceil(exact - below) / 2
    if method == "averaged_inverted_cdf":
        return below, (ceil(exact - below) + 1) / 2
    return below, exact - below


def _unweighted(rows: Array, q: Array, method: str, is_weak: bool, skips_nans: bool) -> Array:
    """Returns a matrix whose element ``[i, j]`` is the quantile ``q[i]`` of ``rows[j]``.

    ``is_weak`` says that ``q`` was a Python number, which does not widen the dtype of floats.
    """
    counts = _counts(rows, skips_nans)
    fractions = (widened(q) if is_inexact(q.dtype) else q.astype(np.float64)).reshape(1, q.size)
    below, weight = _place(
        method, counts.astype(fractions.dtype), fractions.to_device(counts.device)
    )
    below = below.astype(np.int64)
    places = [minimum(maximum(place, 0), counts - 1) for place in (below, below + 1)]
    if weight is None or (method == "linear" and not is_inexact(q.dtype)):
        return _values_at(rows, places[:1], skips_nans)[0]
    if rows.dtype == np.bool:
        raise TypeError(f"quantile: method {method!r} interpolates, so a cannot be bool")
    low, high = _values_at(rows, places, skips_nans)
    weight = weight.T.astype(q.dtype) if is_inexact(q.dtype) else weight.T
    near, far = (
        (x.astype(rows.dtype) if is_weak and is_inexact(rows.dtype) else x).to_device(rows.device)
        for x in (weight, 1 - weight)
    )
    distance = high - low
    if rows.dtype.kind == "i":
        # The distance between two signed integers may fit only the unsigned type.
        distance = distance.view(f"u{rows.itemsize}")
    # Interpolate from the nearer end, so that rounding keeps the result monotonic in `q`.
    is_upper = (weight >= 0.5).to_device(rows.device)
    return where(is_upper, high - distance * far, low + distance * near)


def _weighted(function: str, rows: Array, q: Array, weights: Array) -> Array:
    """Returns, for each ``q``, the first value of each row at which that share of weight is met."""
    if (weights < 0).any():
        raise ValueError(f"{function}: Weights must be non-negative")
    order, skips_nans = rows.argsort(), function.startswith("nan")
    ordered, weights = take_along_axis(rows, order), take_along_axis(weights, order)
    if skips_nans:
        weights = where(isnan(ordered), 0, weights)
    shares = weights.cumsum(1, np.float64)
    shares /= shares[:, -1:].copy()
    is_void = isnan(ordered[:, 0 if skips_nans else -1])
    if (isnan(shares[:, -1]) & ~(is_void & skips_nans)).any():
        raise ValueError(f"{function}: Weights included NaN, inf or were all zero")
    shares = shares.astype(q.dtype, copy=False) if is_inexact(q.dtype) else shares
    # Values of no weight never count, even for a `q` of 0.
    shares, fractions = where(shares == 0, -1, shares), q.ravel().to_device(rows.device)
    if len(rows) == 1:
        places = searchsorted(shares[0], fractions)[:, None]
    else:
        places = stack([count_nonzero(shares < fraction, 1) for fraction in fractions])
    values = take_along_axis(ordered.T, minimum(places, rows.shape[1] - 1), 0)
    return where(is_void, ordered[:, -1], values)


def _quantile(
    function: str, a: Any, q: Any, axis: Axes, out: Any, method: str, keepdims: bool, weights: Any
) -> Array:
    x, fractions = dense(function, a, q, weights, out), asarray(q, device="cpu")
    if "c" in (x.dtype.kind, fractions.dtype.kind):
        raise TypeError(f"{function}: a and q must be real, not {x.dtype} and {fractions.dtype}")
    is_percent, skips_nans = function.endswith("percentile"), function.startswith("nan")
    fractions = fractions / 100 if is_percent else fractions
    if not ((fractions >= 0) & (fractions <= 1)).all():
        kind, most = ("Percentiles", 100) if is_percent else ("Quantiles", 1)
        raise ValueError(f"{function}: {kind} must be in the range [0, {most}], but q is {q}")
    if fractions.ndim > 2:
        raise ValueError(f"{function}: q has {fractions.ndim} dimensions, but may have at most 2")
    if method not in _METHODS:
        raise ValueError(f"{function}: method is {method!r}, but must be one of {_METHODS}")
    if weights is not None and method != "inverted_cdf":
        raise ValueError(f"{function}: Only method 'inverted_cdf' supports weights, not {method!r}")
    rows, shape = _as_rows(x, axis, keepdims)
    if skips_nans and not x.size:
        # NumPy leaves out the axes of `q` here.
        return deliver(function, rows.mean(1).reshape(shape), out)
    if not rows.shape[1]:
        raise IndexError(f"{function}: a has shape {x.shape}, so the reduced axes are empty")
    if weights is None or not fractions.size:
        found = _unweighted(rows, fractions, method, type(q) in (int, float), skips_nans)
    else:
        weights = aligned_weights(function, weights, x, axis).broadcast_to(x.shape)
        found = _weighted(function, rows, fractions, _as_rows(weights, axis, keepdims)[0])
    return deliver(function, found.reshape(fractions.shape + shape), out)


def median(
    a: ArrayLike,
    axis: Axes = None,
    out: Any = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
) -> Array:
    """The median along ``axis``. A slice with a NaN gives NaN. ``a`` is never overwritten."""
    return _median("median", a, axis, out, keepdims)


def nanmedian(
    a: ArrayLike,
    axis: Axes = None,
    out: Any = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
) -> Array:
    """The median of the elements that are not NaN along ``axis``, or NaN if there are none."""
    return _median("nanmedian", a, axis, out, keepdims)


def quantile(
    a: ArrayLike,
    q: ArrayLike,
    axis: Axes = None,
    out: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: ArrayLike | None = None,
) -> Array:
    """The quantiles ``q``, from 0 to 1, along ``axis``. The axes of ``q`` come first.

    ``method`` is any of NumPy's thirteen, and ``weights`` needs ``"inverted_cdf"``.
    """
    return _quantile("quantile", a, q, axis, out, method, keepdims, weights)


def percentile(
    a: ArrayLike,
    q: ArrayLike,
    axis: Axes = None,
    out: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: ArrayLike | None = None,
) -> Array:
    """``quantile``, with ``q`` from 0 to 100."""
    return _quantile("percentile", a, q, axis, out, method, keepdims, weights)


def nanquantile(
    a: ArrayLike,
    q: ArrayLike,
    axis: Axes = None,
    out: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: ArrayLike | None = None,
) -> Array:
    """``quantile`` of the elements that are not NaN, or NaN if there are none."""
    return _quantile("nanquantile", a, q, axis, out, method, keepdims, weights)


def nanpercentile(
    a: ArrayLike,
    q: ArrayLike,
    axis: Axes = None,
    out: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: ArrayLike | None = None,
) -> Array:
    """``nanquantile``, with ``q`` from 0 to 100."""
    return _quantile("nanpercentile", a, q, axis, out, method, keepdims, weights)
