"""Converting angles, and the angle of a complex number."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from raddle._api.elementwise import atan2, multiply
from raddle._raddle import Array, asarray
from raddle._ragged import Ragged

if TYPE_CHECKING:
    from raddle._api.argument_types import ArrayLike, DTypeLike


def _rescale(
    function: str, x: Any, ratio: tuple[float, float], dtype: DTypeLike | None, **options: Any
) -> Array:
    x = x if isinstance(x, Ragged) else asarray(x)
    dtype = np.dtype(x.dtype if dtype is None else dtype)
    if "c" in (dtype.kind, x.dtype.kind):
        raise TypeError(f"{function}: angles must be real, not complex")
    if dtype.kind in "iub":
        dtype = np.promote_types(dtype, np.float16)
    # NumPy divides the two constants in the working precision, which is at least float32.
    working = np.float64 if dtype == np.float64 else np.float32
    factor = working(ratio[0]) / working(ratio[1])
    result: Array = multiply(x if x.dtype == dtype else x.astype(dtype), factor, **options)
    return result if dtype == working or options["out"] is not None else result.astype(dtype)


def degrees(
    x: ArrayLike, /, out: Any = None, *, dtype: DTypeLike | None = None, **options: Any
) -> Array:
    """Converts radians to degrees. The other options are those of ``multiply``."""
    return _rescale("degrees", x, (180, math.pi), dtype, out=out, **options)


def radians(
    x: ArrayLike, /, out: Any = None, *, dtype: DTypeLike | None = None, **options: Any
) -> Array:
    """Converts degrees to radians. The other options are those of ``multiply``."""
    return _rescale("radians", x, (math.pi, 180), dtype, out=out, **options)


rad2deg, deg2rad = degrees, radians


def angle(z: ArrayLike, deg: bool = False) -> Array:
    """The angle of each complex number from the positive real axis, between -pi and pi."""
    x: Any = z if isinstance(z, Ragged) else asarray(z)
    result: Array = atan2(x.imag, x.real) if x.dtype.kind == "c" else atan2(0, x)
    if deg:
        result *= 180 / math.pi
    return result
