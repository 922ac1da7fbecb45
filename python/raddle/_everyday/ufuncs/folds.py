"""The methods ``reduce``, ``accumulate`` and ``reduceat`` of the binary functions."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from raddle._api import elementwise
from raddle._api.creation import arange, full
from raddle._api.elementwise import _where, isnan
from raddle._api.placement import device_of
from raddle._everyday.ufuncs import loops
from raddle._everyday.ufuncs.operands import (
    Ufunc,
    around_axis,
    as_array,
    as_mask,
    as_target,
    cast,
    deliver,
    dtype_of,
    extreme_identity,
    loop_dtypes,
)
from raddle._raddle import Array, Segments, _list_scan, concat, segment_reduce

if TYPE_CHECKING:
    from raddle._api.argument_types import ArrayLike, DTypeLike, Integers

# The reduction, of arrays and of segments, that is the fold of each function.
_PRIMITIVES = {
    "add": "sum",
    "multiply": "prod",
    "maximum": "max",
    "minimum": "min",
    "logical_and": "all",
    "logical_or": "any",
}
_ON_BOOLS = {
    "add": elementwise.logical_or,
    "maximum": elementwise.logical_or,
    "bitwise_or": elementwise.logical_or,
    "multiply": elementwise.logical_and,
    "minimum": elementwise.logical_and,
    "bitwise_and": elementwise.logical_and,
    "bitwise_xor": elementwise.logical_xor,
}
# `fmax` and `fmin` differ from `maximum` and `minimum` only on NaN, which integers lack.
_WITHOUT_NANS = {"fmax": elementwise.maximum, "fmin": elementwise.minimum}
_RUNNING_EXTREMES = {"max": "cummax", "any": "cummax", "min": "cummin", "all": "cummin"}
_EXTREMES = ("maximum", "minimum", *_WITHOUT_NANS)
# These functions return magnitudes, so reducing a single negative element drops its sign.
_OF_MAGNITUDES = ("hypot", "gcd")


def identity(function: Ufunc) -> Any:
    """The result of reducing no elements, or ``None`` if the function has none."""
    return getattr(np, function.__name__, np.exp).identity


def _is_reorderable(function: Ufunc) -> bool:
    return identity(function) is not None or function.__name__ in _EXTREMES


def _prepare(
    name: str, function: Ufunc, x: Array, dtype: DTypeLike | None, out: Any
) -> tuple[Ufunc, np.dtype[Any]]:
    """Returns the function to fold with, and the dtype of the fold."""
    if function.nin != 2 or function.nout != 1:
        raise ValueError(f"{name}: the function must take two operands, and give one result")
    given = dtype_of(out), x.dtype, None
    left, right, result = loop_dtypes(function, given, dtype, reduction=True, casting="unsafe")
    if not left == right == result:
        raise TypeError(f"{name}: the result is {result}, so it cannot be an operand of {right}")
    if result.kind in "biu":
        function = _WITHOUT_NANS.get(function.__name__, function)
    return _ON_BOOLS.get(function.__name__, function) if result.kind == "b" else function, result


def _one_axis(name: str, x: Array, axis: Any) -> int:
    if not x.ndim:
        raise TypeError(f"{name}: the array needs at least one axis")
    axes = range(x.ndim) if axis is None else axis if isinstance(axis, tuple) else [axis]
    if len(axes) != 1:
        raise ValueError(f"{name}: it takes one axis, not {len(axes)}")
    return normalize_axis_index(axes[0], x.ndim)


def reduce(
    function: Ufunc,
    /,
    array: ArrayLike,
    axis: Integers | None = 0,
    dtype: DTypeLike | None = None,
    out: Any = None,
    keepdims: bool = False,
    initial: ArrayLike | None = None,
    where: ArrayLike = True,
) -> Any:
    """Folds the elements along ``axis`` with the function, starting from ``initial``.

    Only the elements at which ``where`` is true take part.
    """
    name = f"{function.__name__}.reduce"
    out = as_target(name, out)
    x = as_array(array, device_of(out, where, initial))
    neutral, is_reorderable = identity(function), _is_reorderable(function)
    function, dtype = _prepare(name, function, x, dtype, out)
    given: Any = range(x.ndim) if axis is None else axis
    axes = () if not x.ndim and axis in (0, -1) else normalize_axis_tuple(given, x.ndim)
    mask = as_mask(name, where, x.device)
    is_empty = not math.prod(x.shape[own] for own in axes)
    if len(axes) > 1 and not is_reorderable:
        raise ValueError(f"{name}: the order matters, so it takes one axis, not {len(axes)}")
    if initial is None and neutral is None and (is_empty or mask is not None):
        cause = "an empty axis" if mask is None else "where="
        raise ValueError(f"{name}: the function has no identity, so {cause} needs initial=")

    first = None if initial is None else full((), initial, dtype, device=x.device)
    mask = None if mask is None else mask.broadcast_to(x.shape)
    shape = [length for own, length in enumerate(x.shape) if own not in axes]
    if is_reorderable:
        filler: Any = first if neutral is None else np.array(neutral).astype(dtype)
        if is_empty:
            result = full(shape, filler if first is None else first, device=x.device)
        else:
            if mask is not None:
                x = _where(mask, cast(x, dtype), filler)
            result = _fold_in_any_order(function, x, axes, dtype).reshape(shape)
            if first is not None or function.__name__ in _OF_MAGNITUDES:
                result = function(filler if first is None else first, result)
    else:
        lines = _lines(cast(x, dtype), axes)
        if first is None:
            first, lines = lines[:, 0], lines[:, 1:]
        first = first.broadcast_to(lines.shape[::2])
        mask = None if mask is None else _lines(mask, axes)
        result = loops.fold_in_order(function, first, lines, mask).reshape(shape)
    return deliver(name, result.expand_dims(axes) if keepdims else result, out)


def _lines(x: Array, axes: tuple[int, ...]) -> Array:
    """Reshapes ``x`` to three axes. The middle one is the reduced axis, if there is one."""
    return around_axis(x, axes[0]) if axes else x.reshape(-1, 1, 1)


def _fold_in_any_order(
    function: Ufunc, x: Array, axes: tuple[int, ...], dtype: np.dtype[Any]
) -> Array:
    primitive = _PRIMITIVES.get(function.__name__)
    if primitive in ("sum", "prod"):
        x = cast(x, dtype) if x.dtype.kind == "c" else x
        return x.sum(axes, dtype) if primitive == "sum" else x.prod(axes, dtype)
    if primitive:
        result: Array = getattr(x if primitive in ("any", "all") else cast(x, dtype), primitive)(
            axes
        )
        return result
    if function is elementwise.logical_xor:
        return (cast(x, dtype).sum(axes) & 1).astype(dtype)
    folded = x = cast(x, dtype)
    if function.__name__ in _WITHOUT_NANS:
        return _extreme_of_numbers(function, x, axes)
    while (axis := loops.axis_to_slice(folded, axes)) is not None:
        folded = loops.fold_slices(function, folded, axis)
    return x.copy() if folded is x else folded


def _extreme_of_numbers(function: Ufunc, x: Array, axes: tuple[int, ...]) -> Array:
    """Reduces floats with ``fmax`` or ``fmin``: takes ``max`` or ``min`` with the NaNs replaced."""
    is_max = function.__name__ == "fmax"
    primitive = "max" if is_max else "min"
    if x.size >= loops.LARGE_SIZE and (axis := loops.axis_to_slice(x, axes)) is not None:
        x = loops.fold_slices(function, x, axis)
    # Usually no NaN is left, so try the plain reduction first. On a GPU, the test needs a wait.
    if x.device == "cpu":
        best: Array = getattr(x, primitive)(axes)
        if not isnan(best).any():
            return best
    nans = isnan(x)
    best = getattr(_where(nans, extreme_identity(x, is_max), x), primitive)(axes)
    return _where(nans.all(axes), math.nan, best)


def accumulate(
    function: Ufunc,
    /,
    array: ArrayLike,
    axis: int = 0,
    dtype: DTypeLike | None = None,
    out: Any = None,
) -> Any:
    """The running results of folding the elements along ``axis`` with the function."""
    name = f"{function.__name__}.accumulate"
    out = as_target(name, out)
    x = as_array(array, device_of(out))
    function, dtype = _prepare(name, function, x, dtype, out)
    axis, primitive = _one_axis(name, x, axis), _PRIMITIVES.get(function.__name__)
    if primitive in ("sum", "prod"):
        x = cast(x, dtype) if x.dtype.kind == "c" else x
        return deliver(name, (x.cumsum if primitive == "sum" else x.cumprod)(axis, dtype), out)
    lines = around_axis(cast(x, dtype), axis)
    outer, length, inner = lines.shape
    if not x.size:
        result = lines.copy()
    elif primitive and dtype.kind != "c":
        segments = Segments.from_offsets(arange(outer + 1, device=x.device) * length)
        result = _list_scan(lines.reshape(-1, inner), segments, _RUNNING_EXTREMES[primitive])
    elif function is elementwise.logical_xor:
        result = (lines.cumsum(1, np.uint8) & 1).view(dtype)
    elif _is_reorderable(function) and (x.device != "cpu" or (dtype.kind == "f" and inner == 1)):
        result = loops.scan_in_blocks(function, lines)
    else:
        # On the CPU, a sequential scan is faster if its steps are cheap or its columns use SIMD.
        result = loops.scan_in_order(function, lines)
    return deliver(name, result.reshape(x.shape), out)


def reduceat(
    function: Ufunc,
    /,
    array: ArrayLike,
    indices: ArrayLike,
    axis: int = 0,
    dtype: DTypeLike | None = None,
    out: Any = None,
) -> Any:
    """Folds the pieces of ``axis`` from each index to the next, and from the last to the end.

    If the next index is not greater, the piece is the one element at the index.
    """
    name = f"{function.__name__}.reduceat"
    out = as_target(name, out)
    x = as_array(array, device_of(out, indices))
    function, dtype = _prepare(name, function, x, dtype, out)
    axis = _one_axis(name, x, axis)
    starts = _checked_starts(name, indices, x, axis)
    shape = (*x.shape[:axis], len(starts), *x.shape[axis + 1 :])
    if not math.prod(shape):
        return deliver(name, full(shape, 0, dtype, device=x.device), out)
    primitive = _PRIMITIVES.get(function.__name__)
    # Sums and products of segments widen integers as they read them.
    is_widened = primitive in ("sum", "prod") and x.dtype.kind in "biu" and dtype.kind in "iu"
    lines = around_axis(x if is_widened else cast(x, dtype), axis)
    bounds = concat([starts, [x.shape[axis]]])
    # Complex numbers have no primitive for extremes, nor for pieces that overlap.
    if not primitive or (
        dtype.kind == "c" and (function.__name__ in _EXTREMES or (bounds[1:] < starts).any())
    ):
        result = loops.fold_pieces(function, lines, starts, bounds[1:])
    else:
        result = _reduce_pieces(primitive, lines, bounds)
    return deliver(name, cast(result, dtype).reshape(shape), out)


def _checked_starts(name: str, indices: ArrayLike, x: Array, axis: int) -> Array:
    starts, length = as_array(indices, x.device), x.shape[axis]
    if starts.ndim != 1:
        raise ValueError(f"{name}: indices has {starts.ndim} axes, but must have one")
    if starts.size and starts.dtype.kind not in "biu":
        raise TypeError(f"{name}: indices has dtype {starts.dtype}, but must hold integers")
    starts = starts.to_device(x.device).astype(np.int64, copy=False)
    is_outside = starts.view(np.uint64) >= length
    if is_outside.any():
        bad = starts[is_outside][0]
        raise IndexError(f"{name}: index {bad} is out of bounds for axis {axis} with size {length}")
    return starts


def _reduce_pieces(primitive: str, lines: Array, bounds: Array) -> Array:
    """Reduces the pieces of the middle axis as segments. The last bound is that axis's length."""
    outer, length, inner = lines.shape
    starts, lengths = bounds[:-1], bounds[1:] - bounds[:-1]
    shortest = int(lengths.min())
    if shortest < 0:
        # `per_segment` compiles a call of this NumPy function, and never runs it.
        rows, reduction = lines.swapaxes(0, 1), getattr(np, primitive)
        pieces: Array = loops.reduce_overlapping(starts, bounds[1:], rows=rows, reduction=reduction)
        return pieces.swapaxes(0, 1)
    if outer == 1:
        skipped = int(starts[0])
        segments = Segments.from_offsets(bounds - skipped if skipped else bounds)
        result = segment_reduce(lines[0, skipped:], segments, primitive, empty=0)[None]
    else:
        # Each line gets one more segment, for the elements before its first piece.
        each = concat([starts[:1], lengths]).broadcast_to((outer, len(bounds)))
        segments = Segments.from_lengths(each.ravel())
        result = segment_reduce(lines.reshape(outer * length, inner), segments, primitive, empty=0)
        result = result.reshape(outer, len(bounds), inner)[:, 1:].copy()
    if not shortest:
        (empty,) = (lengths == 0).nonzero()
        result[:, empty] = lines[:, starts[empty]]
    return result
