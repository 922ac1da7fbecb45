"""Uniform integers between bounds that are numbers or arrays."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from raddle._compiler.streams import EMPTY_RANGE, NOT_AN_INTEGER, OUT_OF_BOUNDS
from raddle._raddle import Array, asarray
from raddle.random import _discrete
from raddle.random._parameters import NUMBERS, as_shape, device_of, result_shape
from raddle.random._source import Source

# Up to this count, 32 random bits are so seldom rejected that they are faster than 64.
_NARROW_COUNT = 2**25


def integers(
    source: Source, low: Any, high: Any, size: Any, dtype: Any, endpoint: bool, device: Any
) -> Any:
    if high is None:
        low, high = 0, low
    own, least, most = _limits(dtype)
    beyond = 0 if endpoint else 1
    if size is not None and 0 in as_shape(size):
        return source.draw(_discrete.bits, (), size, own, device_of(device, low, high))
    if type(low) is not int or type(high) is not int:
        device = device_of(device, low, high)
        low, high = _bound(low, device), _bound(high, device)
        if isinstance(low, Array) or isinstance(high, Array):
            return _between_arrays(source, low, high, size, own, beyond, device)
    if low < least:
        raise ValueError(OUT_OF_BOUNDS.format("low", low, own))
    if high - beyond > most:
        raise ValueError(OUT_OF_BOUNDS.format("high", high, own))
    if (count := high - beyond - low + 1) <= 0:
        raise ValueError(EMPTY_RANGE.format(high))
    if size is not None:
        return consecutive(source, low, count, size, own, device)
    value = low + source.below(count)
    return value if dtype is int else bool(value) if dtype is bool else own.type(value)


def consecutive(
    source: Source, first: int, count: int, size: Any, dtype: Any, device: Any
) -> Array:
    """Draws from ``range(first, first + count)``."""
    if count & (count - 1) == 0 and np.dtype(dtype).itemsize <= 2:
        return _masked(source, first, count, as_shape(size), np.dtype(dtype), device)
    if count <= _NARROW_COUNT:
        numbers = _signed(first), count, 2**32 % count
        return source.draw(_discrete.narrow_integer, numbers, size, dtype, device)
    return source.draw(_discrete.integer, (_signed(first), _signed(count - 1)), size, dtype, device)


def _masked(
    source: Source, first: int, count: int, shape: tuple[int, ...], dtype: Any, device: Any
) -> Array:
    """Cuts several small integers from each draw, where ``count`` is a power of two."""
    size = math.prod(shape)
    words = source.draw(_discrete.bits, (), -(-size * dtype.itemsize // 8), "uint64", device)
    result = words.view(f"u{dtype.itemsize}")[:size] & (count - 1)
    if first:
        result += first % 256**dtype.itemsize
    return result.view(dtype).reshape(shape)


@functools.lru_cache(64)
def _limits(dtype: Any) -> tuple[np.dtype[Any], int, int]:
    own = np.dtype(dtype)
    if own.kind not in "biu":
        raise TypeError(NOT_AN_INTEGER.format(own))
    return (own, 0, 1) if own.kind == "b" else (own, np.iinfo(own).min, np.iinfo(own).max)


def _signed(x: int) -> int:
    """The int64 that equals ``x`` modulo 2**64."""
    return (x + 2**63) % 2**64 - 2**63


def _bound(value: Any, device: Any) -> Any:
    if isinstance(value, NUMBERS):
        return int(value)
    array = asarray(value, device=device)
    return array if array.ndim else int(array.item())


def _between_arrays(
    source: Source, low: Any, high: Any, size: Any, dtype: Any, beyond: int, device: Any
) -> Array:
    shape = result_shape("integers", size, *(x.shape for x in (low, high) if isinstance(x, Array)))
    if 0 in shape:
        return source.draw(_discrete.bits, (), shape, dtype, device)
    _, least, most = _limits(dtype)
    (least_low, most_low), (least_high, most_high) = _extremes(low), _extremes(high)
    if least_low < least:
        raise ValueError(OUT_OF_BOUNDS.format("low", least_low, dtype))
    if most_high - beyond > most:
        raise ValueError(OUT_OF_BOUNDS.format("high", most_high, dtype))
    if most_low > most or least_high - beyond < least:
        raise ValueError(EMPTY_RANGE.format(least_high))
    # Both ends now fit in `wide`, though `high` itself may wrap around on its way there.
    wide = "uint64" if dtype == np.uint64 else "int64"
    first, last = _wrapped(low, wide, device), _wrapped(high, wide, device) - beyond
    if (first > last).any():
        raise ValueError("integers: low must be less than high, or equal to it with endpoint=True")
    return source.draw(_discrete.integer, (), shape, dtype, device, (first, last - first))


def _extremes(x: Any) -> tuple[int, int]:
    return (int(x.min()), int(x.max())) if isinstance(x, Array) else (x, x)


def _wrapped(x: Any, dtype: str, device: Any) -> Array:
    return (x if isinstance(x, Array) else asarray([_signed(x)], device=device)).astype(dtype)
