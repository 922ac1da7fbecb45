"""Copies with slices inserted, deleted or repeated."""

from __future__ import annotations

import math
import operator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from raddle._api.creation import arange, empty, ones, zeros
from raddle._api.placement import device_of
from raddle._api.shape import where
from raddle._everyday.shapes.dimensions import along, as_integers, layout_of, with_rank
from raddle._everyday.shapes.operands import operand
from raddle._raddle import Array, asarray, flatnonzero, moveaxis, tile

if TYPE_CHECKING:
    from raddle._api.argument_types import ArrayLike, Integers


def _with_axis(function: str, x: Array, axis: int | None) -> tuple[Array, int]:
    return (x.ravel(), 0) if axis is None else (x, normalize_axis_index(axis, x.ndim, function))


def _with_length(x: Array, axis: int, length: int) -> Array:
    lengths = (*x.shape[:axis], length, *x.shape[axis + 1 :])
    return empty(lengths, x.dtype, layout_of(x), device=x.device)


def _splice(x: Array, axis: int, start: int, stop: int, gap: int) -> Array:
    """Returns a copy of ``x`` with ``gap`` unset slices in place of ``start:stop``."""
    result = _with_length(x, axis, x.shape[axis] - (stop - start) + gap)
    result[along(axis, slice(start))] = x[along(axis, slice(start))]
    result[along(axis, slice(start + gap, None))] = x[along(axis, slice(stop, None))]
    return result


def _position(function: str, index: int, axis: int, length: int, last: int) -> int:
    if not -length <= index <= last:
        raise IndexError(
            f"{function}: index {index} is out of bounds for axis {axis} with size {length}"
        )
    return index + length if index < 0 else index


def delete(arr: ArrayLike, obj: ArrayLike | slice, axis: int | None = None) -> Array:
    """A copy without the slices that an index, a slice, indices or a mask choose."""
    x, axis = _with_axis("delete", operand(arr, device_of(obj)), axis)
    length = x.shape[axis]
    key: Any = obj
    if isinstance(obj, slice):
        chosen = range(length)[obj]
        if len(chosen) < 2 or abs(chosen.step) == 1:
            start = min(chosen[0], chosen[-1]) if chosen else 0
            return _splice(x, axis, start, start + len(chosen), 0)
    else:
        key = operand(obj, x.device)
        if key.dtype == bool:
            if key.shape != (length,):
                raise ValueError(f"delete: the mask has the shape {key.shape}, not ({length},)")
            return x[along(axis, ~key)]
        if key.size == 1 and key.dtype.kind in "iu":
            start = _position("delete", key.item(), axis, length, length - 1)
            return _splice(x, axis, start, start + 1, 0)
        if key.size == 0 and not hasattr(obj, "dtype"):
            key = slice(0)
    kept = ones(length, bool, device=x.device)
    kept[key] = False
    return x[along(axis, kept)]


def insert(
    arr: ArrayLike, obj: ArrayLike | slice, values: ArrayLike, axis: int | None = None
) -> Array:
    """A copy with ``values`` inserted before the given indices."""
    x, axis = _with_axis("insert", operand(arr, device_of(obj, values)), axis)
    length, new = x.shape[axis], operand(values, x.device, x.dtype)
    if isinstance(obj, slice):
        places = arange(*obj.indices(length), device=x.device)
    else:
        places = operand(obj, x.device)
    if places.ndim > 1 or (places.dtype == bool and places.ndim == 0):
        raise ValueError(f"insert: obj must be an index or a vector, not of shape {places.shape}")
    if places.dtype == bool:
        places = flatnonzero(places)
    if places.size == 1:
        start = _position("insert", operator.index(places.item()), axis, length, length)
        new = with_rank(new, x.ndim)
        # With a lone index, the first axis of the values counts the new slices.
        new = new if places.ndim else moveaxis(new, 0, axis)
        result = _splice(x, axis, start, start, new.shape[axis])
        result[along(axis, slice(start, start + new.shape[axis]))] = new
        return result
    if places.dtype.kind not in "iu" and (places.size or hasattr(obj, "dtype")):
        raise IndexError(f"insert: the indices must be integers, not {places.dtype}")
    for extreme in (places.min(), places.max()) if places.size else ():
        _position("insert", int(extreme), axis, length, length)
    places = places.astype(np.int64, copy=False)
    places = where(places < 0, places + length, places)
    # Each new slice moves up by the number of new slices before it.
    places[places.argsort()] += arange(len(places), device=x.device)
    result = _with_length(x, axis, length + len(places))
    is_old = ones(result.shape[axis], bool, device=x.device)
    is_old[places] = False
    result[along(axis, places)] = new
    result[along(axis, is_old)] = x
    return result


def cycled(x: Array, count: int) -> Array:
    """Returns a vector of ``count`` elements that repeats ``x`` as needed. It may be a view."""
    flat = x.ravel()
    return (flat if count <= len(flat) else tile(flat, -(-count // len(flat))))[:count]


def resize(a: ArrayLike, new_shape: Integers) -> Array:
    """A new array of this shape, filled with repeated copies of the elements of ``a``."""
    x, lengths = asarray(a), as_integers(new_shape)
    if min(lengths, default=0) < 0:
        raise ValueError(f"resize: the lengths must be non-negative, not {lengths}")
    if x.size == 0:
        return zeros(lengths, x.dtype, device=x.device)
    result = cycled(x, math.prod(lengths)).reshape(lengths)
    return result.copy() if result.size <= x.size else result
