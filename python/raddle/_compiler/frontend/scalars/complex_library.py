"""Complex functions in the kernel language. Each takes and returns real and imaginary parts.

The formulas are those of the array functions, in ``crates/raddle/src/elementwise/complex.rs``. The
last argument of each function gives the limits of the parts' dtype.
"""

import math
from typing import Any, NamedTuple

import numpy as np

LN_2, LN_10 = math.log(2), math.log(10)
# Python and NumPy multiply for a whole exponent of up to this magnitude.
MAX_MULTIPLIED_POWER = 100


class Limits(NamedTuple):
    """The magnitudes at which a formula switches to another form."""

    # Above this magnitude, adding 1 to a number is lost to rounding.
    large: float
    # Above this magnitude, or below its reciprocal, a value is rescaled.
    huge: float
    # `exp` of a greater number may overflow.
    exp_overflow: float
    # Above this magnitude, `tanh` rounds to 1.
    saturation: float


FLOAT32_LIMITS = Limits(2.0**24, 2.0**100, 88.0, 12 * LN_2 + 1)
FLOAT64_LIMITS = Limits(2.0**53, 2.0**960, 709.0, 26.5 * LN_2 + 1)


def divide(a: Any, b: Any, c: Any, d: Any, is_python: bool) -> Any:
    """Divides by Smith's method. NumPy multiplies by a reciprocal where Python divides."""
    is_wide = abs(c) >= abs(d)
    larger, smaller = (c, d) if is_wide else (d, c)
    ratio = smaller / larger
    re, im = (a + b * ratio, b - a * ratio) if is_wide else (a * ratio + b, b * ratio - a)
    re, im, divisor = (a, b, 0.0) if c == 0 and d == 0 else (re, im, larger + smaller * ratio)
    if is_python:
        return re / divisor, im / divisor
    scale = 1.0 / divisor
    return re * scale, im * scale


def whole_power(x: Any, y: Any, n: Any, is_python: bool) -> Any:
    re, im, rest = 1.0, 0.0, abs(n)
    while rest:
        if rest & 1:
            re, im = re * x - im * y, re * y + im * x
        x, y, rest = x * x - y * y, x * y + y * x, rest >> 1
    return divide(1.0, 0.0, re, im, is_python) if n < 0 else (re, im)


def power(x: Any, y: Any, a: Any, b: Any, is_python: bool, limits: Limits) -> Any:
    if b == 0 and abs(a) <= MAX_MULTIPLIED_POWER and a == np.rint(a):
        return whole_power(x, y, np.int32(a), is_python)
    size, angle = log(x, y, limits)
    re, im = exp(a * size - b * angle, b * size + a * angle, limits)
    return (0.0, 0.0) if x == 0 and y == 0 and a > 0 else (re, im)


def sign(x: Any, y: Any, limits: Limits) -> Any:
    size = math.hypot(x, y)
    if math.isinf(x) != math.isinf(y):
        return (math.copysign(1.0, x), 0.0) if math.isinf(x) else (0.0, math.copysign(1.0, y))
    return (0.0, 0.0) if size == 0 else (x / size, y / size)


def _scale(x: Any, y: Any, limits: Limits) -> Any:
    """Returns a power of four that moves a value away from overflow and underflow."""
    size, one = np.maximum(abs(x), abs(y)), abs(math.copysign(1.0, x))
    return 0.25 if size > limits.huge else limits.large**2 if size < 1 / limits.huge else one


def sqrt(x: Any, y: Any, limits: Limits) -> Any:
    scale = _scale(x, y, limits)
    larger = math.sqrt((abs(x * scale) + math.hypot(x * scale, y * scale)) * 0.5) / math.sqrt(scale)
    smaller = 0.0 if larger == 0 else abs(y) / (larger * 2.0)
    re, im = (smaller, larger) if x < 0 else (larger, smaller)
    return (math.inf, y) if math.isinf(y) else (re, math.copysign(im, y))


def _exp_times(x: Any, cos: Any, sin: Any, limits: Limits) -> Any:
    """Returns ``exp(x) * cos`` and ``exp(x) * sin``, which may be finite if ``exp(x)`` is not."""
    is_split = x > limits.exp_overflow
    size = math.exp(x * 0.5 if is_split else x)
    second_factor = size if is_split else 1.0
    return size * cos * second_factor, size * sin * second_factor


def exp(x: Any, y: Any, limits: Limits) -> Any:
    re, im = _exp_times(x, math.cos(y), math.sin(y), limits)
    if math.isinf(x) and not math.isfinite(y):
        re, im = (x, im) if x > 0 else (0.0, math.copysign(0.0, y))
    return re, y if y == 0 else im


def exp2(x: Any, y: Any, limits: Limits) -> Any:
    return exp(x * LN_2, y * LN_2, limits)


def expm1(x: Any, y: Any, limits: Limits) -> Any:
    re, im = exp(x, y, limits)
    if abs(x) < 1:
        half_sine = math.sin(y * 0.5)
        return math.expm1(x) * math.cos(y) - 2.0 * half_sine * half_sine + 0.0, im
    return re - 1.0, im


def _log_abs(x: Any, y: Any, limits: Limits) -> Any:
    scale = _scale(x, y, limits)
    size = math.log(math.hypot(x * scale, y * scale))
    return size if scale == 1 else size - math.log(scale)


def log(x: Any, y: Any, limits: Limits) -> Any:
    larger, smaller, angle = np.maximum(abs(x), abs(y)), min(abs(x), abs(y)), math.atan2(y, x)
    if 0.6 < larger < 1.5:
        return math.log1p((larger - 1.0) * (larger + 1.0) + smaller * smaller) * 0.5, angle
    return _log_abs(x, y, limits), angle


def log2(x: Any, y: Any, limits: Limits) -> Any:
    re, im = log(x, y, limits)
    return re * (1 / LN_2), im * (1 / LN_2)


def log10(x: Any, y: Any, limits: Limits) -> Any:
    re, im = log(x, y, limits)
    return re * (1 / LN_10), im * (1 / LN_10)


def log1p(x: Any, y: Any, limits: Limits) -> Any:
    re, im = log(x + 1.0, y, limits)
    return math.log1p(x * (x + 2.0) + y * y) * 0.5 if math.hypot(x, y) < 0.5 else re, im


def sinh(x: Any, y: Any, limits: Limits) -> Any:
    if abs(x) > limits.exp_overflow:
        re, im = _exp_times(abs(x), math.cos(y) * 0.5, math.sin(y) * 0.5, limits)
        re *= math.copysign(1.0, x)
    else:
        re, im = math.sinh(x) * math.cos(y), math.cosh(x) * math.sin(y)
    keeps_x = not math.isfinite(y) and (x == 0 or math.isinf(x))
    return x if keeps_x else re, y if y == 0 else im


def cosh(x: Any, y: Any, limits: Limits) -> Any:
    if abs(x) > limits.exp_overflow:
        re, im = _exp_times(abs(x), math.cos(y) * 0.5, math.sin(y) * 0.5, limits)
        im *= math.copysign(1.0, x)
    else:
        re, im = math.cosh(x) * math.cos(y), math.sinh(x) * math.sin(y)
    if not math.isfinite(y):
        re, im = math.inf if math.isinf(x) else re, 0.0 if x == 0 else im
    return re, y * math.copysign(1.0, x) if y == 0 else im


def tanh(x: Any, y: Any, limits: Limits) -> Any:
    tan = math.tan(y)
    secant_squared = 1.0 + tan * tan
    if math.isinf(x):
        re, im = math.copysign(1.0, x), math.copysign(0.0, y)
    elif abs(x) > limits.saturation and math.isfinite(y):
        re, im = math.copysign(1.0, x), 4.0 * tan / secant_squared * math.exp(abs(x) * -2.0)
    else:
        sine = math.sinh(x)
        divisor = 1.0 + secant_squared * sine * sine
        re, im = secant_squared * math.cosh(x) * sine / divisor, tan / divisor
    return x if x == 0 else re, y if y == 0 else im


def asin(x: Any, y: Any, limits: Limits) -> Any:
    if math.hypot(x, y) > limits.large:
        adjacent, size = abs(y), _log_abs(x, y, limits) + LN_2
    else:
        (a, b), (c, d) = sqrt(1.0 - x, -y, limits), sqrt(1.0 + x, y, limits)
        adjacent, size = a * c - b * d, math.asinh(a * d - b * c)
    return x if x == 0 else math.atan2(x, adjacent), math.copysign(size, y)


def acos(x: Any, y: Any, limits: Limits) -> Any:
    if math.hypot(x, y) > limits.large:
        angle, size = math.atan2(abs(y), x), _log_abs(x, y, limits) + LN_2
    else:
        (a, b), (c, d) = sqrt(1.0 - x, -y, limits), sqrt(1.0 + x, y, limits)
        angle, size = 2.0 * math.atan2(a, c), math.asinh(a * d - b * c)
    return math.pi / 2 if x == 0 else angle, -math.copysign(size, y)


def acosh(x: Any, y: Any, limits: Limits) -> Any:
    re, im = acos(x, y, limits)
    return abs(im), math.copysign(re, y)


def atanh(x: Any, y: Any, limits: Limits) -> Any:
    a, size = abs(x), math.hypot(x, y)
    gap = 1.0 - a
    if size > limits.large:
        re = 0.0 if math.isinf(size) else a / size / size
    elif a == 1 and abs(y) < 1 / limits.large:
        re = 0.5 * (LN_2 - math.log(abs(y)))
    else:
        re = 0.25 * math.log1p(4.0 * a / (gap * gap + y * y))
    if size > limits.large and not math.isnan(y):
        im = math.copysign(math.pi / 2, y)
    else:
        im = 0.5 * math.atan2(2.0 * y, gap * (1.0 + a) - y * y)
    return x if x == 0 else math.copysign(re, x), im


def cos(x: Any, y: Any, limits: Limits) -> Any:
    return cosh(-y, x, limits)


def rect(r: Any, angle: Any) -> Any:
    if not math.isfinite(angle) and (r == 0 or math.isinf(r)):
        # These are the values in the table of special cases of Python's `cmath`.
        return abs(r), r - r
    return r * math.cos(angle), math.copysign(1.0, r) * angle if angle == 0 else r * math.sin(angle)


_DIRECT = sign, sqrt, exp, exp2, expm1, log, log2, log10, log1p, sinh, cosh, tanh, cos
# The functions of one complex number, by their names in the table of operations.
FUNCTIONS = {function.__name__: function for function in (*_DIRECT, asin, acos, acosh, atanh)}
# Each of these is another function, with the parts of both its argument and its result swapped.
SWAPPED_FUNCTIONS = {"sin": sinh, "tan": tanh, "asinh": asin, "atan": atanh}
