"""Elementary functions of float64 for kernels, with the same bits on every device.

They use only correctly rounded operations, as ``streams.log`` does.
"""

from typing import Any

import numpy as np

from raddle._compiler import streams


def log(x: Any) -> Any:
    """The natural logarithm of a positive, normal float."""
    return streams.log(x, 64)


def log1p(x: Any) -> Any:
    """``log(1 + x)`` for ``x > -1``. The quotient cancels the rounding error of the sum."""
    rounded = 1.0 + x
    return x if rounded == 1.0 else log(rounded) * (x / (rounded - 1.0))


def exp(x: Any) -> Any:
    x = np.minimum(np.maximum(x, -746.0), 710.0)
    power = np.floor(x * 1.4426950408889634 + 0.5)
    # log(2) is split in two. The first part has so few bits that its product with `power` is exact.
    r = x - power * 0.6931471803691238 - power * 1.9082149292705877e-10
    r2 = r * r
    r4 = r2 * r2
    low = 1 / 2 + r * (1 / 6) + r2 * (1 / 24 + r * (1 / 120))
    middle = 1 / 720 + r * (1 / 5040) + r2 * (1 / 40_320 + r * (1 / 362_880))
    high = 1 / 3_628_800 + r * (1 / 39_916_800) + r2 * (1 / 479_001_600 + r * (1 / 6_227_020_800))
    series = 1.0 + (r + r2 * (low + r4 * (middle + r4 * high)))
    # Scale in two halves, since `2**power` alone may not be a normal float.
    half = np.floor(power * 0.5)
    return series * _power_of_two(half) * _power_of_two(power - half)


def _power_of_two(exponent: Any) -> Any:
    return (np.float64(exponent + (2.0**52 + 1023)).view(np.uint64) << 52).view(np.float64)
