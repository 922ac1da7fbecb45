"""New arrays, with NumPy's signatures."""

from __future__ import annotations

import math
import operator
from typing import TYPE_CHECKING, Literal, SupportsIndex, overload

from raddle._api.elementwise import floor
from raddle._api.placement import device_of
from raddle._raddle import (
    Array,
    _allocate,
    _allocate_like,
    _arange,
    _linspace,
    asarray,
    moveaxis,
    result_type,
)

if TYPE_CHECKING:
    from raddle._api.argument_types import ArrayLike, DeviceLike, DTypeLike, Integers, Order


def empty(
    shape: Integers,
    dtype: DTypeLike | None = None,
    order: Literal["C", "F"] = "C",
    *,
    device: DeviceLike | None = None,
) -> Array:
    """An array whose elements are unspecified; float64 unless ``dtype`` is given."""
    return _allocate("empty", shape, dtype, order, device, None)


def empty_like(
    a: ArrayLike,
    dtype: DTypeLike | None = None,
    order: Order = "K",
    *,
    shape: Integers | None = None,
    device: DeviceLike | None = None,
) -> Array:
    """As ``empty``, with the shape, dtype, order and device of ``a``."""
    return _allocate_like("empty_like", a, dtype, order, shape, device, None)


def zeros(
    shape: Integers,
    dtype: DTypeLike | None = None,
    order: Literal["C", "F"] = "C",
    *,
    device: DeviceLike | None = None,
) -> Array:
    """An array of zeros; float64 unless ``dtype`` is given."""
    return _allocate("zeros", shape, dtype, order, device, None)


def zeros_like(
    a: ArrayLike,
    dtype: DTypeLike | None = None,
    order: Order = "K",
    *,
    shape: Integers | None = None,
    device: DeviceLike | None = None,
) -> Array:
    """As ``zeros``, with the shape, dtype, order and device of ``a``."""
    return _allocate_like("zeros_like", a, dtype, order, shape, device, None)


def ones(
    shape: Integers,
    dtype: DTypeLike | None = None,
    order: Literal["C", "F"] = "C",
    *,
    device: DeviceLike | None = None,
) -> Array:
    """An array of ones; float64 unless ``dtype`` is given."""
    return _allocate("ones", shape, dtype, order, device, 1.0)


def ones_like(
    a: ArrayLike,
    dtype: DTypeLike | None = None,
    order: Order = "K",
    *,
    shape: Integers | None = None,
    device: DeviceLike | None = None,
) -> Array:
    """As ``ones``, with the shape, dtype, order and device of ``a``."""
    return _allocate_like("ones_like", a, dtype, order, shape, device, 1.0)


def full(
    shape: Integers,
    fill_value: ArrayLike,
    dtype: DTypeLike | None = None,
    order: Literal["C", "F"] = "C",
    *,
    device: DeviceLike | None = None,
) -> Array:
    """An array filled with ``fill_value``; its dtype is that value's, unless ``dtype`` is given."""
    return _allocate("full", shape, dtype, order, device, fill_value)


def full_like(
    a: ArrayLike,
    fill_value: ArrayLike,
    dtype: DTypeLike | None = None,
    order: Order = "K",
    *,
    shape: Integers | None = None,
    device: DeviceLike | None = None,
) -> Array:
    """As ``full``, with the shape, dtype, order and device of ``a``."""
    return _allocate_like("full_like", a, dtype, order, shape, device, fill_value)


def arange(
    start: ArrayLike | None = None,
    stop: ArrayLike | None = None,
    step: ArrayLike | None = 1,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike | None = None,
) -> Array:
    """``start``, ``start + step`` and so on, up to but excluding ``stop``.

    A single argument is taken as ``stop``.
    """
    if stop is None:
        start, stop = 0, start
    if stop is None:
        raise TypeError("arange: stop is missing")
    return _arange(0 if start is None else start, stop, 1 if step is None else step, dtype, device)


@overload
def linspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: SupportsIndex = 50,
    endpoint: bool = True,
    retstep: Literal[False] = False,
    dtype: DTypeLike | None = None,
    axis: int = 0,
    *,
    device: DeviceLike | None = None,
) -> Array: ...
@overload
def linspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: SupportsIndex = 50,
    endpoint: bool = True,
    *,
    retstep: Literal[True],
    dtype: DTypeLike | None = None,
    axis: int = 0,
    device: DeviceLike | None = None,
) -> tuple[Array, Array]: ...
def linspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: SupportsIndex = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: DTypeLike | None = None,
    axis: int = 0,
    *,
    device: DeviceLike | None = None,
) -> Array | tuple[Array, Array]:
    """``num`` evenly spaced numbers from ``start`` to ``stop``, and with ``retstep`` their spacing.

    If the ends are arrays, the numbers run along a new ``axis``.
    """
    has_axes = any(
        isinstance(end, list | tuple) or getattr(end, "ndim", 0) for end in (start, stop)
    )
    if not (has_axes or retstep or axis):
        return _linspace(start, stop, num, bool(endpoint), dtype, device)
    device = device or device_of(start, stop)
    natural = result_type(
        *(asarray(end) if isinstance(end, list | tuple) else end for end in (start, stop)), 1.0
    )
    first, last = asarray(start, natural, device), asarray(stop, natural, device)
    if (count := operator.index(num)) < 0:
        raise ValueError(f"linspace: num is {count}, but must be at least 0")
    span, steps = last - first, count - 1 if endpoint else count
    step = span / steps if steps > 0 else asarray(math.nan, device=device)[()]
    if has_axes:
        ramp = arange(count, device=device).astype(natural).reshape(count, *[1] * span.ndim)
        # A step that underflows to zero would lose the span.
        is_fine = steps > 0 and bool(step.all())
        points = (ramp * step if is_fine else ramp / max(steps, 1) * span) + first
        if endpoint and count > 1:
            points[-1] = last
        if dtype is not None:
            points = (floor(points) if result_type(dtype).kind in "iu" else points).astype(dtype)
    else:
        points = _linspace(start, stop, num, bool(endpoint), dtype, device)
    points = moveaxis(points, 0, axis)
    return (points, step) if retstep else points
