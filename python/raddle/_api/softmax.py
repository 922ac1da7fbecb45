"""``softmax`` and ``logsumexp``, which shift by the maximum so that ``exp`` does not overflow."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from raddle._api.creation import zeros
from raddle._api.elementwise import exp, isfinite, log
from raddle._api.shape import where
from raddle._raddle import Array, asarray

if TYPE_CHECKING:
    from raddle._api.argument_types import ArrayLike

Axes = int | tuple[int, ...] | None


def _as_floats(name: str, x: ArrayLike) -> tuple[Array, np.dtype[np.generic]]:
    """Returns the array in the dtype to compute in, and the dtype of the result."""
    array = asarray(x)
    if array.dtype.kind == "c":
        raise TypeError(f"{name}: x is {array.dtype}, but must be real")
    dtype = np.dtype(np.float64) if array.dtype.kind in "biu" else array.dtype
    return array.astype(np.float32 if dtype.itemsize < 4 else dtype, copy=False), dtype


def softmax(x: ArrayLike, /, axis: Axes = None) -> Array:
    """``exp(x)``, scaled to sum to 1 along ``axis``. The default is all axes."""
    array, dtype = _as_floats("softmax", x)
    terms = exp(array - array.max(axis, keepdims=True)) if array.size else array
    return (terms / terms.sum(axis, keepdims=True)).astype(dtype, copy=False)


def logsumexp(x: ArrayLike, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """``log(sum(exp(x)))`` along ``axis``, without overflow. The default is all axes."""
    array, dtype = _as_floats("logsumexp", x)
    if not array.size:
        return log(array.sum(axis, keepdims=keepdims)).astype(dtype, copy=False)
    greatest = array.max(axis, keepdims=True)
    shift = where(isfinite(greatest), greatest, zeros((), array.dtype, device=array.device))
    total = exp(array - shift).sum(axis, keepdims=keepdims)
    return (log(total) + shift.reshape(total.shape)).astype(dtype, copy=False)
