"""The conversions that the functions of this package share."""

from typing import Any

import numpy as np

from raddle._api.placement import device_of
from raddle._raddle import Array, _operand


def as_arrays(*operands: Any) -> list[Array]:
    device = device_of(*operands)
    return [_operand(x, device) for x in operands]


def widened(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """``float32`` in place of a 16-bit float, which is too narrow for a partial sum."""
    return np.dtype(np.float32) if dtype.itemsize == 2 and dtype.kind not in "iu" else dtype


def as_parts(x: Array) -> Array:
    """The real and imaginary parts of a complex vector, in turn."""
    return x.ascontiguousarray().view(x.real.dtype)


def scalar_or_array(x: Array) -> Array:
    return x if x.ndim else x[()]
