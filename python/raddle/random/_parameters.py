"""Converts and checks the arguments of a generator's methods."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from raddle._api.elementwise import isnan, signbit
from raddle._raddle import Array, asarray, broadcast_shapes
from raddle.random._discrete import LARGEST_MEAN

NUMBERS = (float, int, np.floating, np.integer, np.bool)


class Domain(NamedTuple):
    """The values that a parameter may have. As in NumPy, some domains let NaN through."""

    requirement: str
    # Says which values are invalid, for a Python number or an array.
    excludes: Callable[[Any], Any]
    dtype: str = "float64"


def _is_negative(x: Any) -> Any:
    """As in NumPy, -0.0 counts as negative."""
    return (x <= 0) & (signbit(x) if isinstance(x, Array) else math.copysign(1, x) < 0)


REAL = Domain("", lambda x: False)
NON_NEGATIVE = Domain("must not be negative", _is_negative)
POSITIVE = Domain("must be positive", lambda x: x <= 0)
POSITIVE_NUMBER = Domain("must be positive", lambda x: (x > 0) ^ True)
COUNT = Domain("must not be negative", lambda x: x < 0, "int64")
PROBABILITY = Domain("must be from 0 to 1", lambda x: ((x >= 0) & (x <= 1)) ^ True)
CHANCE = Domain("must be above 0 and at most 1", lambda x: ((x > 0) & (x <= 1)) ^ True)
MEAN_COUNT = Domain(
    f"must be from 0 to {LARGEST_MEAN:.4g}", lambda x: ((x >= 0) & (x <= LARGEST_MEAN)) ^ True
)


def device_of(default: Any, *values: Any) -> Any:
    """The device of the raddle arrays among the values, if there are any."""
    if Array not in map(type, values):
        return default
    devices = {str(x.device) for x in values if isinstance(x, Array)}
    if len(devices) > 1:
        raise ValueError(f"the parameters are on different devices: {', '.join(sorted(devices))}")
    return devices.pop() if devices else default


def parameter(method: str, name: str, value: Any, domain: Domain, device: Any) -> Any:
    """Returns a Python number, or an array that has at least one axis."""
    if not isinstance(value, NUMBERS):
        array = asarray(value, device=device)
        is_truncated = array.ndim and domain.dtype == "int64" and array.dtype.kind not in "biu"
        # NumPy truncates the floats of a list or a column, but not those of an array.
        if array.dtype.kind == "c" or (
            is_truncated and array.size and isinstance(value, Array | np.ndarray)
        ):
            raise TypeError(f"{method}: {name} cannot be cast from {array.dtype} to {domain.dtype}")
        if is_truncated and not (abs(array) < 2.0**63).all():
            error = ValueError if isnan(array).any() else OverflowError
            raise error(f"{method}: {name} holds a number that int64 cannot represent")
        if array.ndim:
            array = asarray(array, domain.dtype)
            if domain is not REAL and (is_excluded := domain.excludes(array)).any():
                first = array[is_excluded][0].item()
                raise ValueError(f"{method}: {name} holds {first}, but {domain.requirement}")
            return array
        value = array.item()
    number = float(value) if domain.dtype == "float64" else int(value)
    if domain.excludes(number):
        raise ValueError(f"{method}: {name} is {number}, but {domain.requirement}")
    return number


def is_anywhere(condition: Any) -> bool:
    return bool(condition.any() if isinstance(condition, Array) else condition)


def as_shape(size: Any) -> tuple[int, ...]:
    if size is None:
        return ()
    try:
        shape: tuple[int, ...] = (operator.index(size),)
    except TypeError:
        if not hasattr(size, "__iter__"):
            raise TypeError(f"size must be an integer or a tuple of them, not {size!r}") from None
        shape = tuple(map(operator.index, size))
    if shape and min(shape) < 0:
        raise ValueError(f"size is {size}, but negative dimensions are not allowed")
    return shape


def result_shape(method: str, size: Any, *shapes: tuple[int, ...]) -> tuple[int, ...]:
    """The shape of the draws, to which the shapes of the parameters must broadcast."""
    shape = broadcast_shapes(as_shape(size), *shapes)
    if size is not None and shape != as_shape(size):
        raise ValueError(f"{method}: size is {size}, but the parameters broadcast to {shape}")
    return shape


def float_dtype(method: str, dtype: Any) -> str:
    if dtype is np.float64:
        return "float64"
    own = np.dtype(dtype)
    if own not in (np.float32, np.float64):
        raise TypeError(f"{method}: dtype must be float32 or float64, not {own}")
    return f"float{8 * own.itemsize}"


def check_out(method: str, out: Any, size: Any, dtype: Any) -> None:
    if not isinstance(out, Array | np.ndarray) or out.dtype != dtype:
        raise TypeError(f"{method}: out must be an array of {np.dtype(dtype)}")
    if not (out.flags.writeable and (out.flags.c_contiguous or out.flags.f_contiguous)):
        raise ValueError(f"{method}: out must be contiguous and writeable")
    if size is not None and as_shape(size) != out.shape:
        raise ValueError(f"{method}: size is {size}, but out has the shape {out.shape}")


def check_width(width: Any) -> None:
    """Checks the ``high - low`` of ``uniform``."""
    if is_anywhere((abs(width) < math.inf) ^ True):
        raise OverflowError("uniform: high - low must be finite")
