"""Helpers for the front end that are written in the kernel language, and inlined like user code."""

import math
from typing import Any

import numpy as np

from raddle._compiler.frontend.intrinsics import raise_outside_kernel
from raddle._compiler.ir import Op, ops


def primitive(op: Op, like: Any, x: Any) -> Any:
    """Applies a unary operation of the IR. ``like`` is the result's dtype, or a number of it."""
    raise_outside_kernel("primitive")


def integer_power(a: Any, b: Any) -> Any:
    result = 1
    while b > 0:
        result *= a if b & 1 else 1
        a *= a
        b >>= 1
    return result


def from_float16(bits: Any) -> Any:
    size = np.uint32(bits & 0x7FFF) << 13
    finite = primitive(ops.BITCAST, np.float32, size + 0x3800_0000)
    subnormal = primitive(ops.BITCAST, np.float32, size + 0x3880_0000) - 2.0**-14
    special = primitive(ops.BITCAST, np.float32, size | 0x7F80_0000)
    value = special if size >= 0x0F80_0000 else finite if size >= 0x80_0000 else subnormal
    return -value if bits >= 0x8000 else value


def to_float16(x: Any) -> Any:
    size = primitive(ops.BITCAST, np.uint32, abs(x))
    normal = size - 0x3800_0000 + 0xFFF + (size >> 13 & 1) >> 13
    # Just above 0.5, float32 has the spacing of float16's subnormals, so the addition rounds `x`.
    subnormal = primitive(ops.BITCAST, np.uint32, abs(x) + 0.5) - 0x3F00_0000
    special = 0x7E00 if size > 0x7F80_0000 else 0x7C00
    rounded = special if size >= 0x4780_0000 else normal if size >= 0x3880_0000 else subnormal
    return np.uint16(rounded | primitive(ops.BITCAST, np.uint32, x) >> 16 & 0x8000)


def from_bfloat16(bits: Any) -> Any:
    return primitive(ops.BITCAST, np.float32, np.uint32(bits) << 16)


def to_bfloat16(x: Any) -> Any:
    bits = primitive(ops.BITCAST, np.uint32, x)
    return np.uint16(
        (bits | 0x40_0000 if math.isnan(x) else bits + 0x7FFF + (bits >> 16 & 1)) >> 16
    )


def round_to_odd(x: Any) -> Any:
    """Narrows a float64 to a float32 that rounds to the same 16-bit float.

    Rounding to nearest twice could be wrong, so the dropped bits are kept as a sticky bit.
    """
    bits, dropped = primitive(ops.BITCAST, np.uint64, x), (1 << 40) - 1
    sticky = np.uint64(bits & dropped != 0) << 40
    return np.float32(primitive(ops.BITCAST, np.float64, bits >> 40 << 40 | sticky))


def power_of_ten(digits: Any) -> Any:
    scale = 1.0
    for _ in range(abs(digits)):
        scale *= 10
    return scale


def round_as_numpy(x: Any, digits: Any, scale: Any) -> Any:
    """Rounds as ``np.round`` does. ``scale`` is 10 to the power ``abs(digits)``."""
    scaled = x * scale if digits >= 0 else x / scale
    whole = primitive(ops.RINT, scaled, scaled)
    return x if not math.isfinite(scaled) else whole / scale if digits >= 0 else whole * scale


def round_as_python(x: Any, digits: Any, scale: Any) -> Any:
    """Rounds as Python does. If scaling rounded to a tie, its rounding error breaks the tie."""
    scaled = x * scale if digits >= 0 else x / scale
    if digits >= 0:
        excess = _product_error(x, scale)
    else:
        excess = x - scaled * scale - _product_error(scaled, scale)
    whole = primitive(ops.RINT, scaled, scaled)
    if abs(scaled - whole) == 0.5 and excess != 0:
        whole = math.copysign(scaled + math.copysign(0.5, excess), x)
    return x if not abs(scaled) < 2.0**53 else whole / scale if digits >= 0 else whole * scale


def _product_error(a: Any, b: Any) -> Any:
    """Returns the exact product minus the rounded product, by Dekker's method."""
    a_high, b_high = _high_half(a), _high_half(b)
    a_low, b_low = a - a_high, b - b_high
    return a_high * b_high - a * b + a_high * b_low + a_low * b_high + a_low * b_low


def _high_half(x: Any) -> Any:
    """Returns the top 26 bits of a float64, by Veltkamp's splitting."""
    scaled = x * (2.0**27 + 1)
    return scaled - (scaled - x)


def round_integer(x: Any, scale: Any) -> Any:
    """Returns the nearest multiple of ``scale``, with ties going to the even multiple."""
    count, rest = divmod(x, scale)
    goes_up = rest > scale - rest or (rest == scale - rest and count & 1 == 1)
    return (count + 1 if goes_up else count) * scale


def degrees(x: Any) -> Any:
    return x * (180 / math.pi)


def radians(x: Any) -> Any:
    return x * (math.pi / 180)


def modf(x: Any) -> Any:
    return math.copysign(0.0 if math.isinf(x) else x - math.trunc(x), x), math.trunc(x)


def ldexp(x: Any, exponent: Any) -> Any:
    # One power of two cannot span the range of float64, so the exponent is split into three.
    whole = min(max(int(exponent), -2200), 2200)
    last = min(max(whole, -1022), 1023)
    second = min(max(whole - last, -1022), 1023)
    scaled = np.float64(x) * _two_to(whole - last - second) * _two_to(second) * _two_to(last)
    return primitive(ops.CAST, x, scaled)


def _two_to(exponent: Any) -> Any:
    return primitive(ops.BITCAST, np.float64, np.int64(exponent + 1023) << 52)


def frexp(x: Any) -> Any:
    is_tiny = abs(np.float64(x)) < 2.0**-1022
    bits = primitive(ops.BITCAST, np.int64, np.float64(x) * (2.0**64 if is_tiny else 1.0))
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
    """Steps the bits by 1, since floats of one sign are ordered as their bits are."""
    start: Any = math.copysign(0.0, y) if x == 0 else x
    bits = start.view(bits_type) + (1 if x == 0 or (x < y) == (x > 0) else -1)
    return x + y if math.isnan(x) or math.isnan(y) else y if x == y else bits.view(x.dtype)


def ulp(x: Any) -> Any:
    above = math.nextafter(abs(x), math.inf)
    gap = abs(x) - math.nextafter(abs(x), 0) if math.isinf(above) else above - abs(x)
    return abs(x) if math.isinf(x) else gap


def isclose(a: Any, b: Any, *, rel_tol: float = 1e-9, abs_tol: float = 0.0) -> Any:
    return a == b or (
        np.isfinite(a - b) and abs(a - b) <= max(rel_tol * max(abs(a), abs(b)), abs_tol)
    )


def numpy_isclose(
    a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Any:
    is_near = (abs(a - b) <= atol + rtol * abs(b)) & np.isfinite(b) | (a == b)
    return is_near | np.isnan(a) & np.isnan(b) if equal_nan else is_near


def heaviside(x: Any, at_zero: Any) -> Any:
    return at_zero if x == 0 else 0.0 if x < 0 else 1.0 if x > 0 else x


def logaddexp2(a: Any, b: Any) -> Any:
    return max(a, b) + math.log1p(np.exp2(0.0 if a == b else -abs(a - b))) * (
        1 / 0.6931471805599453
    )


def spacing(x: Any) -> Any:
    """NumPy steps away from zero, except that it always steps a float16 upwards."""
    step = math.nextafter(x, -math.inf if x < 0 and x.dtype.itemsize > 2 else math.inf) - x
    return math.nan if math.isinf(x) else step


def sinc(x: Any) -> Any:
    return 1.0 if x == 0 else np.sin(math.pi * x) / (math.pi * x)


def is_integer(x: Any) -> Any:
    return math.isfinite(x) and np.trunc(x) == x


def bit_count(bits: Any) -> Any:
    """Counts the ones in a uint64, by adding neighbouring fields of 1, 2 and 4 bits."""
    pairs = bits - (bits >> 1 & 0x5555_5555_5555_5555)
    nibbles = (pairs & 0x3333_3333_3333_3333) + (pairs >> 2 & 0x3333_3333_3333_3333)
    return ((nibbles + (nibbles >> 4)) & 0x0F0F_0F0F_0F0F_0F0F) * 0x0101_0101_0101_0101 >> 56


def fill_low_bits(bits: Any) -> Any:
    """Sets every bit below the highest one of an unsigned integer."""
    bits |= bits >> 1
    bits |= bits >> 2
    bits |= bits >> 4
    bits |= bits >> 8
    bits |= bits >> 16
    return bits | bits >> 32


def gcd(a: Any, b: Any) -> Any:
    """Takes integers that are not negative, as ``lcm`` does."""
    while b:
        a, b = b, a % b
    return a


def lcm(a: Any, b: Any) -> Any:
    return a // max(gcd(a, b), 1) * b


def isqrt(n: Any) -> Any:
    """Takes a uint64. The square root of the nearest float64 is too large by at most 1."""
    root: Any = min(np.uint64(math.sqrt(n)), 2**32 - 1)
    return root - 1 if root * root > n else root


def arrangements(n: Any, k: Any, is_ordered: bool) -> Any:
    """Returns ``math.perm(n, k)`` or ``math.comb(n, k)``, or -1 if that exceeds int64."""
    if k > n:
        return 0
    count, result = k if is_ordered else min(k, n - k), 1
    for nth in range(1, count + 1):
        factor = n - count + nth
        if not is_ordered:
            # Dividing first keeps the product within range whenever the result is.
            common = gcd(result, nth)
            result, factor = result // common, factor // (nth // common)
        if result > (2**63 - 1) // factor:
            return -1
        result *= factor
    return result


def modular_power(base: Any, exponent: Any, modulus: Any) -> Any:
    """Returns ``base ** exponent % modulus``, for uint64 values with ``base < modulus < 2**63``."""
    result = 1 % modulus
    while exponent:
        if exponent & 1:
            result = _modular_product(result, base, modulus)
        base, exponent = _modular_product(base, base, modulus), exponent >> 1
    return result


def _modular_product(a: Any, b: Any, modulus: Any) -> Any:
    if modulus <= 2**32:
        return a * b % modulus
    result = np.uint64(0)
    while b:
        if b & 1:
            result = min(result + a, result + a - modulus)
        a, b = min(a + a, a + a - modulus), b >> 1
    return result
