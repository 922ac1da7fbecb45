"""Weighted means, ranges, covariances and correlations."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from raddle._api.creation import empty, full
from raddle._api.elementwise import conj, maximum, rint, sqrt
from raddle._everyday.statistics.operands import (
    Axes,
    aligned_weights,
    deliver,
    dense,
    is_inexact,
    reduced_axes,
)
from raddle._raddle import Array, clip, concat, result_type, vecdot

if TYPE_CHECKING:
    from raddle._api.argument_types import ArrayLike, DTypeLike


def ptp(a: ArrayLike, axis: Axes = None, out: Any = None, keepdims: bool = False) -> Array:
    """The maximum minus the minimum along ``axis``, in the dtype of ``a``."""
    x = dense("ptp", a, out)
    spread = x.max(axis, keepdims=keepdims) - x.min(axis, keepdims=keepdims)
    return deliver("ptp", spread, out)


def average(
    a: ArrayLike,
    axis: Axes = None,
    weights: ArrayLike | None = None,
    returned: bool = False,
    *,
    keepdims: bool = False,
) -> Any:
    """The mean along ``axis``, with ``weights`` for each element or for the reduced axes.

    With ``returned``, the result is a pair of the mean and the sum of the weights.
    """
    x = dense("average", a, weights)
    axes = reduced_axes(x, axis)
    if weights is None:
        mean = x.mean(axes, keepdims=keepdims)
        if not returned:
            return mean
        total = full((), x.size / mean.size, mean.dtype, device=x.device)
    else:
        factors = aligned_weights("average", weights, x, axis)
        dtype = result_type(x.dtype, factors.dtype, np.bool if is_inexact(x.dtype) else np.float64)
        factors = factors.astype(dtype, copy=False)
        total = factors.sum(axes, keepdims=keepdims)
        if (total == 0).any():
            raise ZeroDivisionError("average: the weights sum to zero")
        mean = _weighted_sum(x, factors, axes, keepdims) / total
    return (mean, deliver("average", total.broadcast_to(mean.shape).copy())) if returned else mean


def _weighted_sum(x: Array, weights: Array, axes: tuple[int, ...], keepdims: bool) -> Array:
    """Sums ``x * weights``. For real values and one axis, ``vecdot`` avoids the temporary array."""
    if x.dtype.kind == "c" or len(axes) != 1 or x.dtype != weights.dtype:
        return (x * weights).sum(axes, keepdims=keepdims)
    total = vecdot(x, weights.broadcast_to(x.shape), axis=axes[0])
    return total.expand_dims(axes) if keepdims else total


def cov(
    m: ArrayLike,
    y: ArrayLike | None = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: ArrayLike | None = None,
    aweights: ArrayLike | None = None,
    *,
    dtype: DTypeLike | None = None,
) -> Array:
    """The covariance matrix of the rows of ``m`` and ``y``, or of the columns if not ``rowvar``.

    ``fweights`` counts the repeats of each observation, and ``aweights`` gives its importance.
    """
    if ddof is not None and ddof != int(ddof):
        raise ValueError(f"cov: ddof is {ddof}, but must be an integer")
    lost = int(not bias) if ddof is None else int(ddof)
    x = _variables(dense("cov", m, y, fweights, aweights), y, rowvar, dtype)
    if not len(x):
        return empty((0, 0), device=x.device)
    if fweights is None and aweights is None:
        weighted = centered = x - x.mean(1, keepdims=True)
        freedom = max(x.shape[1] - lost, 0)
        scale: Any = 1 / freedom if freedom else np.inf
    else:
        importance = _observation_weights("aweights", aweights, x)
        weights = _observation_weights("fweights", fweights, x) * importance
        mean, total = average(x, 1, weights, returned=True, keepdims=True)
        centered, total = (x - mean).astype(x.dtype, copy=False), total[0, 0].real
        weighted = centered * weights
        share = 1 if aweights is None else (weights * importance).sum() / total
        scale = 1 / maximum(total - lost * share, 0)
    products = centered @ (conj(weighted) if x.dtype.kind == "c" else weighted).T
    products *= scale
    return products.squeeze()


def _variables(first: Array, second: Any, rowvar: bool, dtype: DTypeLike | None) -> Array:
    """Returns a matrix with one row for each variable."""
    parts = [first] if second is None else [first, dense("cov", second, first)]
    dtype = result_type(*(x.dtype for x in parts), np.float64) if dtype is None else dtype
    if not is_inexact(np.dtype(dtype)):
        raise TypeError(f"cov: dtype is {np.dtype(dtype)}, but must be a float or complex type")
    rows = []
    for name, x in zip("my", parts, strict=False):
        if x.ndim > 2:
            raise ValueError(f"cov: {name} has {x.ndim} dimensions, but may have at most 2")
        # NumPy takes a `y` of one row as one variable, whatever `rowvar` says.
        is_transposed = not rowvar and x.ndim == 2 and (name == "m" or len(x) != 1)
        matrix = x.T if is_transposed else x if x.ndim == 2 else x.reshape(1, x.size)
        rows.append(matrix.astype(dtype, copy=False))
    return concat(rows) if len(rows) == 2 and len(rows[0]) else rows[0]


def _observation_weights(name: str, given: Any, x: Array) -> Any:
    if given is None:
        return 1
    weights = dense("cov", given, x).astype(np.float64, copy=False)
    if name == "fweights" and (weights != rint(weights)).any():
        raise TypeError("cov: fweights must be integers")
    if weights.shape != x.shape[1:]:
        raise RuntimeError(f"cov: {name} has shape {weights.shape}, but needs {x.shape[1:]}")
    if (weights < 0).any():
        raise ValueError(f"cov: {name} cannot be negative")
    return weights


def corrcoef(
    x: ArrayLike, y: ArrayLike | None = None, rowvar: bool = True, *, dtype: DTypeLike | None = None
) -> Array:
    """The correlations of the rows of ``x`` and ``y``, or of the columns if not ``rowvar``."""
    matrix = cov(dense("corrcoef", x, y), y, rowvar, dtype=dtype)
    if not matrix.ndim:
        return matrix / matrix
    deviations = sqrt(matrix.ravel()[:: len(matrix) + 1].real)
    matrix /= deviations[:, None]
    matrix /= deviations
    for part in (matrix.real, matrix.imag) if matrix.dtype.kind == "c" else (matrix,):
        clip(part, -1, 1, out=part)
    return matrix
