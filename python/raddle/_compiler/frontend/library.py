"""The operations that the back ends lack, in the kernel language. Both operands have one type."""

import math
from typing import Any

import numpy as np

from raddle._compiler.frontend.intrinsics import primitive


def floor_divide(a: Any, b: Any) -> Any:
    """The least integer divided by -1 wraps around. Only an idle lane can divide by zero."""
    is_odd_one = b == 0 or b == -1
    quotient = primitive("quotient", a, a, 1 if is_odd_one else b)
    rest = a - quotient * b
    return a * b if is_odd_one else quotient - 1 if rest != 0 and rest ^ b < 0 else quotient


def remainder(a: Any, b: Any) -> Any:
    return 0 if b == 0 else a - floor_divide(a, b) * b


def fmod(a: Any, b: Any) -> Any:
    rest = a % b
    return rest - b if rest != 0 and (rest < 0) != (a < 0) else rest


def power(a: Any, b: Any) -> Any:
    result = 1
    while b > 0:
        result *= a if b & 1 else 1
        a *= a
        b >>= 1
    return result


def precedes(a: Any, b: Any, step: Any) -> Any:
    return a < b if step > 0 else b < a


def range_limit(stop: Any, step: Any) -> Any:
    """``stop - step``, saturated. A value of a range has a successor if it precedes this."""
    return (max(stop, -(2**63) + step) if step > 0 else min(stop, 2**63 - 1 + step)) - step


def shift_left(a: Any, b: Any, width: int) -> Any:
    return primitive("shift_left", a, a, b & width - 1) if 0 <= b < width else 0


def shift_right(a: Any, b: Any, width: int) -> Any:
    sign = ~(a ^ a) if a < 0 else 0
    return primitive("shift_right", a, a, b & width - 1) if 0 <= b < width else sign


def from_float16(bits: Any) -> Any:
    size = np.uint32(bits & 0x7FFF) << 13
    finite = primitive("bitcast", np.float32, size + 0x3800_0000)
    subnormal = primitive("bitcast", np.float32, size + 0x3880_0000) - 2.0**-14
    special = primitive("bitcast", np.float32, size | 0x7F80_0000)
    value = special if size >= 0x0F80_0000 else finite if size >= 0x80_0000 else subnormal
    return -value if bits >= 0x8000 else value


def to_float16(x: Any) -> Any:
    size = primitive("bitcast", np.uint32, abs(x))
    normal = size - 0x3800_0000 + 0xFFF + (size >> 13 & 1) >> 13
    # Next to 0.5 a float32 has the spacing of the subnormals, so the addition rounds for us.
    subnormal = primitive("bitcast", np.uint32, abs(x) + 0.5) - 0x3F00_0000
    special = 0x7E00 if size > 0x7F80_0000 else 0x7C00
    rounded = special if size >= 0x4780_0000 else normal if size >= 0x3880_0000 else subnormal
    return np.uint16(rounded | primitive("bitcast", np.uint32, x) >> 16 & 0x8000)


def from_bfloat16(bits: Any) -> Any:
    return primitive("bitcast", np.float32, np.uint32(bits) << 16)


def to_bfloat16(x: Any) -> Any:
    bits = primitive("bitcast", np.uint32, x)
    return np.uint16(
        (bits | 0x40_0000 if math.isnan(x) else bits + 0x7FFF + (bits >> 16 & 1)) >> 16
    )


def for_rounding(x: Any) -> Any:
    """A float32 that rounds to the same 16-bit float as a float64 does."""
    bits, dropped = primitive("bitcast", np.uint64, x), (1 << 40) - 1
    sticky = np.uint64(bits & dropped != 0) << 40
    return np.float32(primitive("bitcast", np.float64, bits >> 40 << 40 | sticky))


def power_of_ten(digits: Any) -> Any:
    scale = 1.0
    for _ in range(abs(digits)):
        scale *= 10
    return scale


def round_as_numpy(x: Any, digits: Any, scale: Any) -> Any:
    """``scale`` is 10 to the power ``abs(digits)``."""
    scaled = x * scale if digits >= 0 else x / scale
    whole = primitive("rint", scaled, scaled)
    return x if not math.isfinite(scaled) else whole / scale if digits >= 0 else whole * scale


def round_as_python(x: Any, digits: Any, scale: Any) -> Any:
    """Where scaling has rounded to a tie, the exact value says which way to go."""
    scaled = x * scale if digits >= 0 else x / scale
    if digits >= 0:
        excess = _product_error(x, scale)
    else:
        excess = x - scaled * scale - _product_error(scaled, scale)
    whole = primitive("rint", scaled, scaled)
    if abs(scaled - whole) == 0.5 and excess != 0:
        whole = math.copysign(scaled + math.copysign(0.5, excess), x)
    return x if not abs(scaled) < 2.0**53 else whole / scale if digits >= 0 else whole * scale


def _product_error(a: Any, b: Any) -> Any:
    """The exact product less the rounded one, by Dekker's method."""
    a_high, b_high = _high_half(a), _high_half(b)
    a_low, b_low = a - a_high, b - b_high
    return a_high * b_high - a * b + a_high * b_low + a_low * b_high + a_low * b_low


def _high_half(x: Any) -> Any:
    spread = x * (2.0**27 + 1)
    return spread - (spread - x)


def round_integer(x: Any, scale: Any) -> Any:
    """The nearest multiple of ``scale``, and the even one of two."""
    count, rest = divmod(x, scale)
    goes_up = rest > scale - rest or (rest == scale - rest and count & 1 == 1)
    return (count + 1 if goes_up else count) * scale


def isnan(x: Any) -> Any:
    return primitive("not_equal", np.bool, x, x)


def isinf(x: Any) -> Any:
    return abs(x) == math.inf


def isfinite(x: Any) -> Any:
    return abs(x) < math.inf


def degrees(x: Any) -> Any:
    return x * (180 / math.pi)


def radians(x: Any) -> Any:
    return x * (math.pi / 180)


def modf(x: Any) -> Any:
    return math.copysign(0.0 if math.isinf(x) else x - math.trunc(x), x), math.trunc(x)


def ldexp(x: Any, exponent: Any) -> Any:
    # Three steps reach any result.
    whole = min(max(int(exponent), -2200), 2200)
    last = min(max(whole, -1022), 1023)
    second = min(max(whole - last, -1022), 1023)
    scaled = np.float64(x) * _two_to(whole - last - second) * _two_to(second) * _two_to(last)
    return primitive("cast", x, scaled)


def _two_to(exponent: Any) -> Any:
    return primitive("bitcast", np.float64, np.int64(exponent + 1023) << 52)


def frexp(x: Any) -> Any:
    is_tiny = abs(np.float64(x)) < 2.0**-1022
    bits = primitive("bitcast", np.int64, np.float64(x) * (2.0**64 if is_tiny else 1.0))
    exponent = (
        int((bits >> 52 & 0x7FF) - (1086 if is_tiny else 1022))
        if math.isfinite(x) and x != 0
        else 0
    )
    return math.ldexp(x, -exponent), exponent


def ieee_remainder(x: Any, y: Any) -> Any:
    size = abs(y)
    rest = math.fmod(abs(x), size + size)
    is_odd = rest >= size
    rest -= size if is_odd else 0
    rest -= size if rest > size - rest or (rest == size - rest and is_odd) else 0
    return math.copysign(1.0, x) * rest


def nextafter(x: Any, y: Any, bits_type: Any) -> Any:
    """Floats of one sign are in the order of their bits."""
    start = math.copysign(0.0, y) if x == 0 else x
    bits = primitive("bitcast", bits_type, start) + (1 if x == 0 or (x < y) == (x > 0) else -1)
    return (
        x + y if math.isnan(x) or math.isnan(y) else y if x == y else primitive("bitcast", x, bits)
    )


def ulp(x: Any) -> Any:
    above = math.nextafter(abs(x), math.inf)
    gap = abs(x) - math.nextafter(abs(x), 0) if math.isinf(above) else above - abs(x)
    return abs(x) if math.isinf(x) else gap


def isclose(a: Any, b: Any, *, rel_tol: float = 1e-9, abs_tol: float = 0.0) -> Any:
    return a == b or (
        math.isfinite(a - b) and abs(a - b) <= max(rel_tol * max(abs(a), abs(b)), abs_tol)
    )
