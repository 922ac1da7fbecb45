"""Numbers that are evenly spaced on a logarithmic scale."""

from __future__ import annotations

from typing import TYPE_CHECKING, SupportsIndex

import numpy as np

from raddle._api.creation import linspace
from raddle._api.elementwise import log10, power, sign
from raddle._api.placement import device_of
from raddle._everyday.shapes.dimensions import with_rank
from raddle._everyday.shapes.operands import is_python_number, operand
from raddle._raddle import Array, Device, moveaxis, result_type

if TYPE_CHECKING:
    from raddle._api.argument_types import ArrayLike, DeviceLike, DTypeLike


def _finish(x: Array, dtype: DTypeLike | None, axis: int) -> Array:
    return moveaxis(x if dtype is None else x.astype(dtype, copy=False), 0, axis)


def logspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: SupportsIndex = 50,
    endpoint: bool = True,
    base: ArrayLike = 10.0,
    dtype: DTypeLike | None = None,
    axis: int = 0,
    *,
    device: DeviceLike | None = None,
) -> Array:
    """``base`` raised to ``num`` evenly spaced powers from ``start`` to ``stop``."""
    place = device_of(start, stop, base) if device is None else Device(device)
    if not is_python_number(base) and (base := operand(base, place)).ndim:
        start, stop = (with_rank(operand(end, place), base.ndim) for end in (start, stop))
    return _finish(power(base, linspace(start, stop, num, endpoint, device=place)), dtype, axis)


def geomspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: SupportsIndex = 50,
    endpoint: bool = True,
    dtype: DTypeLike | None = None,
    axis: int = 0,
    *,
    device: DeviceLike | None = None,
) -> Array:
    """``num`` numbers from ``start`` to ``stop``, each a constant multiple of the one before."""
    place = device_of(start, stop) if device is None else Device(device)
    first, last = operand(start, place), operand(stop, place)
    if not (first.all() and last.all()):
        raise ValueError("geomspace: a geometric sequence cannot include zero")
    working = result_type(first, last, 1.0, np.dtype(dtype))
    # Divide out the sign or phase of the start, so that its logarithm is real.
    direction = sign(first.astype(working))
    first, last = first / direction, last / direction
    result = power(10.0, linspace(log10(first), log10(last), num, endpoint, device=first.device))
    if len(result):
        result[-1] = last if endpoint else result[-1]
        result[0] = first
    result *= direction
    return _finish(result, dtype, axis)
