"""The options ``where=``, ``initial=`` and ``mean=`` of ``sum`` and the other reductions."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from raddle._api.dtypes import isdtype
from raddle._api.elementwise import _where, maximum, sqrt
from raddle._api.placement import device_of
from raddle._everyday.ufuncs.folds import reduce
from raddle._everyday.ufuncs.operands import as_array, as_mask, cast, deliver
from raddle._raddle import Array, Function, count_nonzero, result_type

if TYPE_CHECKING:
    from raddle._api.argument_types import ArrayLike, DTypeLike, Integers


def extreme(function: Function, x: ArrayLike, axis: Integers | None, *rest: Any) -> Any:
    """``max`` or ``min``, which have no ``dtype``."""
    return reduce(function, x, axis, None, *rest)


def truth(
    function: Function, x: ArrayLike, axis: Integers | None, out: Any, keepdims: bool, where: Any
) -> Any:
    """``any`` or ``all``."""
    return reduce(function, x, axis, bool, out, keepdims, None, where)


def _dtypes(x: Array, dtype: DTypeLike | None) -> tuple[np.dtype[Any], np.dtype[Any]]:
    """The dtype of a mean, and the one in which to compute it."""
    if dtype is None:
        dtype = np.float64 if x.dtype.kind in "biu" else x.dtype
    is_half = isdtype(np.dtype(dtype), "real floating") and np.dtype(dtype).itemsize == 2
    return np.dtype(dtype), np.dtype(np.float32 if is_half else dtype)


def _average(
    x: Array,
    mask: Array | None,
    axis: Integers | None,
    dtype: np.dtype[Any],
    keepdims: bool,
    correction: float = 0.0,
) -> Array:
    """The sum of the chosen elements, divided by their number less ``correction``."""
    chosen = (as_array(True, x.device) if mask is None else mask).broadcast_to(x.shape)
    total = (x if mask is None else _where(chosen, x, False)).sum(axis, dtype, None, keepdims)
    count = count_nonzero(chosen, axis, keepdims=keepdims)
    return total / maximum(count.astype(result_type(total.real, 1.0)) - correction, 0)


def mean(
    x: ArrayLike,
    axis: Integers | None,
    dtype: DTypeLike | None,
    out: Any,
    keepdims: bool,
    where: ArrayLike,
) -> Any:
    x = as_array(x, device_of(out, where))
    dtype, working = _dtypes(x, dtype)
    result = _average(x, as_mask("mean", where, x.device), axis, working, keepdims)
    return deliver("mean", cast(result, dtype), out)


def spread(
    name: str,
    x: ArrayLike,
    axis: Integers | None,
    dtype: DTypeLike | None,
    out: Any,
    correction: float,
    keepdims: bool,
    where: ArrayLike | None,
    center: ArrayLike | None,
) -> Any:
    """``var`` or ``std``, as ``name`` says. ``center`` is the mean, if the caller has it."""
    x = as_array(x, device_of(out, where, center))
    mask, (natural, working) = as_mask(name, where, x.device), _dtypes(x, dtype)
    if center is None:
        center = _average(x, mask, axis, working, True)
    offsets = x - center
    squares = offsets.real**2 + offsets.imag**2 if offsets.dtype.kind == "c" else offsets * offsets
    if dtype is None and natural.kind == "c":
        natural = working = squares.dtype
    result = _average(squares, mask, axis, working, keepdims, correction)
    return deliver(name, cast(sqrt(result) if name == "std" else result, natural), out)
