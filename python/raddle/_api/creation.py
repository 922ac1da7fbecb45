"""New arrays, with NumPy's signatures."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal, SupportsIndex

from raddle._raddle import Array, _allocate, _allocate_like, _arange, _linspace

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


def linspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: SupportsIndex = 50,
    endpoint: bool = True,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
) -> Array:
    """``num`` evenly spaced numbers from ``start`` to ``stop``, which must be scalars."""
    return _linspace(start, stop, num, bool(endpoint), dtype, device)
