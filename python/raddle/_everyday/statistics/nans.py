"""Reductions and scans that skip NaN, and ``nan_to_num``."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from raddle._api.dtypes import finfo
from raddle._api.elementwise import isnan, sqrt
from raddle._api.shape import where as select
from raddle._everyday.extras.elementwise import fmax, fmin
from raddle._everyday.statistics.operands import (
    Axes,
    deliver,
    dense,
    is_inexact,
    widened,
)
from raddle._everyday.ufuncs.operands import extreme_identity
from raddle._raddle import Array, asarray, count_nonzero
from raddle._ragged import Ragged

if TYPE_CHECKING:
    from raddle._api.argument_types import ArrayLike, DTypeLike


def _skipped(function: str, x: Array, where: Any = True) -> Array | None:
    """Marks the NaNs and the elements that ``where`` leaves out, if there can be any."""
    nans = isnan(x) if is_inexact(x.dtype) else None
    if where is True:
        return nans
    kept = dense(function, where, x)
    if kept.dtype != np.bool and hasattr(where, "dtype"):
        raise TypeError(f"{function}: where is {kept.dtype}, but must be bool")
    left_out = (~kept.astype(np.bool, copy=False)).broadcast_to(x.shape)
    return left_out if nans is None else nans | left_out


def _filled(x: Array, skipped: Array | None, value: Any) -> Array:
    return x if skipped is None else select(skipped, x.dtype.type(value), x)


def _without_nans(function: str, a: Any, value: int, out: Any, where: Any = True) -> Array:
    x = dense(function, a, out, where)
    return _filled(x, _skipped(function, x, where), value)


def nansum(
    a: ArrayLike,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: ArrayLike = True,
) -> Array:
    """The sum along ``axis``, in which NaN counts as 0."""
    x = _without_nans("nansum", a, 0, out, where)
    if initial is None:
        return x.sum(axis, dtype, out, keepdims)
    total = x.sum(axis, dtype, keepdims=keepdims)
    return deliver("nansum", total + asarray(initial, total.dtype, x.device), out)


def nanprod(
    a: ArrayLike,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: ArrayLike = True,
) -> Array:
    """The product along ``axis``, in which NaN counts as 1."""
    x = _without_nans("nanprod", a, 1, out, where)
    if initial is None:
        return x.prod(axis, dtype, out, keepdims)
    product = x.prod(axis, dtype, keepdims=keepdims)
    return deliver("nanprod", product * asarray(initial, product.dtype, x.device), out)


def nancumsum(
    a: ArrayLike, axis: int | None = None, dtype: DTypeLike | None = None, out: Any = None
) -> Array:
    """The cumulative sum along ``axis``, in which NaN counts as 0."""
    return _without_nans("nancumsum", a, 0, out).cumsum(axis, dtype, out)


def nancumprod(
    a: ArrayLike, axis: int | None = None, dtype: DTypeLike | None = None, out: Any = None
) -> Array:
    """The cumulative product along ``axis``, in which NaN counts as 1."""
    return _without_nans("nancumprod", a, 1, out).cumprod(axis, dtype, out)


def _moment_dtype(function: str, x: Array, dtype: DTypeLike | None, out: Any) -> np.dtype[Any]:
    if not is_inexact(x.dtype):
        return np.dtype(np.float64 if dtype is None else dtype)
    chosen = x.dtype if dtype is None else np.dtype(dtype)
    for name, own in ("dtype", chosen), ("out", getattr(out, "dtype", chosen)):
        if not is_inexact(own):
            raise TypeError(f"{function}: a is {x.dtype}, so {name} cannot be {own}")
    return chosen


def _accumulator(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return np.dtype(np.float32) if dtype.itemsize == 2 and is_inexact(dtype) else dtype


def _count(x: Array, skipped: Array, axis: Axes, keepdims: bool) -> Array:
    missing = count_nonzero(skipped, axis, keepdims=keepdims)
    return x.size // max(missing.size, 1) - missing


def _per(total: Array, count: Array) -> Array:
    """Divides without widening, so that single precision needs no ``float64`` on the device."""
    return total / (count.astype(total.real.dtype) if is_inexact(total.dtype) else count)


def nanmean(
    a: ArrayLike,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    keepdims: bool = False,
    *,
    where: ArrayLike = True,
) -> Array:
    """The mean of the elements that are not NaN along ``axis``, or NaN if there are none."""
    x = dense("nanmean", a, out, where)
    if (skipped := _skipped("nanmean", x, where)) is None:
        return x.mean(axis, dtype, out, keepdims)
    dtype = _moment_dtype("nanmean", x, dtype, out)
    total = _filled(x, skipped, 0).sum(axis, _accumulator(dtype), keepdims=keepdims)
    return deliver("nanmean", _per(total, _count(x, skipped, axis, keepdims)).astype(dtype), out)


def _spread(
    function: str,
    x: Array,
    axis: Axes,
    dtype: DTypeLike | None,
    out: Any,
    ddof: float,
    keepdims: bool,
    where: Any,
    mean: Any,
    correction: float | None,
) -> Array:
    if correction is not None and ddof != 0:
        raise ValueError(f"{function}: ddof and correction can't be provided simultaneously.")
    ddof = ddof if correction is None else correction
    if (skipped := _skipped(function, x, where)) is None:
        if mean is None:
            return (x.std if function == "nanstd" else x.var)(axis, dtype, out, ddof, keepdims)
        skipped = asarray(False, device=x.device).broadcast_to(x.shape)
    chosen = _moment_dtype(function, x, dtype, out)
    wide, count = _accumulator(chosen), _count(x, skipped, axis, True)
    if mean is None:
        mean = _per(_filled(x, skipped, 0).sum(axis, wide, keepdims=True), count)
    deviations = widened(x) - mean
    if deviations.dtype.kind == "c":
        squares = deviations.real * deviations.real + deviations.imag * deviations.imag
    else:
        squares = deviations
        squares *= deviations
    if dtype is None and chosen.kind == "c":
        wide = chosen = x.real.dtype
    total = _filled(squares, skipped, 0).sum(axis, wide, keepdims=keepdims)
    count = count.reshape(total.shape)
    freedom = count - (int(ddof) if ddof == int(ddof) else ddof)
    variance = select(freedom > 0, _per(total, freedom), math.nan)
    result = sqrt(variance) if function == "nanstd" else variance
    return deliver(function, result.astype(chosen, copy=False), out)


def nanvar(
    a: ArrayLike,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: ArrayLike = True,
    mean: ArrayLike | None = None,
    correction: float | None = None,
) -> Array:
    """The variance of the elements that are not NaN, or NaN if there are ``ddof`` or fewer."""
    x = dense("nanvar", a, out, where, mean)
    return _spread("nanvar", x, axis, dtype, out, ddof, keepdims, where, mean, correction)


def nanstd(
    a: ArrayLike,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: ArrayLike = True,
    mean: ArrayLike | None = None,
    correction: float | None = None,
) -> Array:
    """The square root of ``nanvar``."""
    x = dense("nanstd", a, out, where, mean)
    return _spread("nanstd", x, axis, dtype, out, ddof, keepdims, where, mean, correction)


def _extreme(
    function: str, a: Any, axis: Axes, out: Any, keepdims: bool, initial: Any, where: Any
) -> Array:
    fold = (fmax if function == "nanmax" else fmin).reduce
    best = fold(dense(function, a, out, where), axis, None, None, keepdims, initial, where)
    return deliver(function, best, out)


def nanmax(
    a: ArrayLike,
    axis: Axes = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: ArrayLike = True,
) -> Array:
    """The maximum of the elements that are not NaN along ``axis``, or NaN if there are none."""
    return _extreme("nanmax", a, axis, out, keepdims, initial, where)


def nanmin(
    a: ArrayLike,
    axis: Axes = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: ArrayLike = True,
) -> Array:
    """The minimum of the elements that are not NaN along ``axis``, or NaN if there are none."""
    return _extreme("nanmin", a, axis, out, keepdims, initial, where)


def _position(function: str, a: Any, axis: int | None, out: Any, keepdims: bool) -> Array:
    x, is_max = dense(function, a, out), function == "nanargmax"
    skipped = _skipped(function, x)
    if skipped is not None and x.size and skipped.all(axis).any():
        raise ValueError(f"{function}: All-NaN slice encountered")
    x = _filled(x, skipped, extreme_identity(x, is_max))
    return (x.argmax if is_max else x.argmin)(axis, out, keepdims=keepdims)


def nanargmax(
    a: ArrayLike, axis: int | None = None, out: Any = None, *, keepdims: bool = False
) -> Array:
    """``argmax``, in which NaN counts as ``-inf``. A slice of only NaNs is a ``ValueError``."""
    return _position("nanargmax", a, axis, out, keepdims)


def nanargmin(
    a: ArrayLike, axis: int | None = None, out: Any = None, *, keepdims: bool = False
) -> Array:
    """``argmin``, in which NaN counts as ``inf``. A slice of only NaNs is a ``ValueError``."""
    return _position("nanargmin", a, axis, out, keepdims)


def nan_to_num(
    x: ArrayLike | Ragged,
    copy: bool | None = True,
    nan: ArrayLike = 0.0,
    posinf: ArrayLike | None = None,
    neginf: ArrayLike | None = None,
) -> Any:
    """Replaces NaN and the infinities, by default with 0 and the largest finite numbers.

    With ``copy=False``, an array is changed in place.
    """
    if isinstance(x, Ragged):
        return x._with_leaves(nan_to_num(x._leaves, copy, nan, posinf, neginf))
    given = dense("nan_to_num", x, nan, posinf, neginf)
    if not is_inexact(given.dtype):
        result = given.copy("K") if copy else given
    elif given.dtype.kind == "c":
        result = given.copy("K")
        for part in result.real, result.imag:
            part[...] = _finite(part, nan, posinf, neginf)
    else:
        result = _finite(given, nan, posinf, neginf)
    if not copy and result is not given and isinstance(x, Array | np.ndarray) and x.ndim:
        return deliver("nan_to_num", result, x)
    return deliver("nan_to_num", result)


def _finite(x: Array, nan: Any, posinf: Any, neginf: Any) -> Array:
    def cast(value: Any) -> Array:
        return asarray(value, x.dtype, x.device).broadcast_to(x.shape)

    largest = float(finfo(x.dtype).max)
    finite = x.clip(-largest, largest)
    for infinity, value in (math.inf, posinf), (-math.inf, neginf):
        if value is not None:
            finite = select(x == infinity, cast(value), finite)
    return select(isnan(x), cast(nan), finite)
