"""Random streams, in code that runs as plain Python and is also inlined into kernels.

``frontend/random_streams.py`` replaces ``Stream`` in a kernel. The functions below that class are
shared, so they must mean the same for Python's ints as for uint64. They use only correctly rounded
operations, since functions such as ``log`` differ between devices.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

LOW_32, LOW_64 = 2**32 - 1, 2**64 - 1
# A seed or key is an int64 or a uint64, and only its bits count.
LEAST_KEY = -(2**63)

NOT_A_FLOAT = "{}: dtype must be float32 or float64, not {}"
NOT_AN_INTEGER = "integers: dtype must be an integer type or bool, not {}"
OUT_OF_BOUNDS = "integers: {} is {}, which is out of bounds for {}"
EMPTY_RANGE = "integers: no integer lies between low and high, which is {}"


class Stream:
    """A sequence of random draws that depends only on a seed and a key.

    The methods have the signatures of ``numpy.random.Generator``'s. Their parameters are numbers,
    not arrays. With a ``size``, they return an array of successive draws.
    """

    def __init__(self, seed: int, key: int = 0) -> None:
        self.seed, self.key = _bits_of("seed", seed), _bits_of("key", key)
        # The number of 32-bit words that have been drawn, and the two halves of the last block.
        self._position = self._low = self._high = 0
        # The number of whole blocks that have been drawn from the far end of the counter's range.
        self._far_blocks = 0
        # For each width, whether a second normal value is waiting to be drawn, and that value.
        self._has_normal32 = self._has_normal64 = False
        self._normal32 = self._normal64 = 0.0

    def _set(self, **fields: Any) -> None:
        """Assigns attributes, for which the kernel language has no statement."""
        vars(self).update(fields)

    def random(self, size: Any = None, dtype: Any = np.float64) -> Any:
        """Draws a float from 0 up to, but not including, 1."""
        return self._floats("random", size, dtype)

    def uniform(
        self, low: float = 0.0, high: float = 1.0, size: Any = None, dtype: Any = np.float64
    ) -> Any:
        """Draws ``low + (high - low) * random()``."""
        return self._floats("uniform", size, dtype, low, high)

    def standard_normal(self, size: Any = None, dtype: Any = np.float64) -> Any:
        """Draws from the normal distribution with mean 0 and standard deviation 1."""
        return self._floats("standard_normal", size, dtype)

    def normal(
        self, loc: float = 0.0, scale: float = 1.0, size: Any = None, dtype: Any = np.float64
    ) -> Any:
        """Draws ``loc + scale * standard_normal()``."""
        return self._floats("normal", size, dtype, loc, scale)

    def integers(
        self,
        low: int,
        high: int | None = None,
        size: Any = None,
        dtype: Any = np.int64,
        endpoint: bool = False,
    ) -> Any:
        """Draws from ``range(low, high)`` or ``range(low)``. ``endpoint`` includes the bound."""
        own = np.dtype(dtype)
        if own.kind not in "biu":
            raise TypeError(NOT_AN_INTEGER.format(own))
        low, high = map(operator.index, (0, low) if high is None else (low, high))
        least, most = (0, 1) if own.kind == "b" else (np.iinfo(own).min, np.iinfo(own).max)
        last = high if endpoint else high - 1
        if low < least:
            raise ValueError(OUT_OF_BOUNDS.format("low", low, own))
        if last > most:
            raise ValueError(OUT_OF_BOUNDS.format("high", high, own))
        if last < low:
            raise ValueError(EMPTY_RANGE.format(high))
        convert = dtype if dtype is int or dtype is bool else own.type
        return _repeat(lambda: convert(low + integer(self, last - low)), size, own)

    def _floats(self, method: str, size: Any, dtype: Any, *parameters: float) -> Any:
        own = np.dtype(dtype)
        if own not in (np.float32, np.float64):
            raise TypeError(NOT_A_FLOAT.format(method, own))
        convert: Any = np.float32 if own.itemsize == 4 else float
        given = [convert(float(x)) for x in parameters]
        return _repeat(lambda: FLOAT_DRAWS[method](self, 8 * own.itemsize, *given), size, own)

    def __repr__(self) -> str:
        return f"<raddle.random.Stream with seed {self.seed} and key {self.key}>"


def stream(seed: int, key: int = 0) -> Stream:
    """Starts a random stream, in a kernel or in plain Python. Each pair gives independent draws."""
    return Stream(seed, key)


def _bits_of(name: str, value: int) -> int:
    if not LEAST_KEY <= operator.index(value) <= LOW_64:
        raise OverflowError(f"stream: the {name} is {value}, but must fit in 64 bits")
    return operator.index(value) & LOW_64


def _repeat(draw: Callable[[], Any], size: Any, dtype: Any) -> Any:
    if size is None:
        return draw()
    shape = np.broadcast_shapes(size)
    return np.fromiter((draw() for _ in range(math.prod(shape))), dtype).reshape(shape)


def philox(seed: Any, key: Any, block: Any) -> Any:
    """Returns the low and high half of a block of Philox4x32-10, as ``RandomStream`` in Rust does.

    Each word is held in 64 bits, of which the upper 32 are ignored. SIMD code then needs no
    shuffles, since its widening multiplication reads the same 32 bits.
    """
    start = block, block >> 32, key, key >> 32, seed & LOW_32, seed >> 32
    a, b, c, d, _, _ = _five_rounds(*_five_rounds(*start))
    return a & LOW_32 | b << 32 & LOW_64, c & LOW_32 | d << 32 & LOW_64


def _five_rounds(a: Any, b: Any, c: Any, d: Any, low_seed: Any, high_seed: Any) -> Any:
    """Applies five rounds, unrolled by hand so that LLVM broadcasts their seeds only once."""
    return _round(*_round(*_round(*_round(*_round(a, b, c, d, low_seed, high_seed)))))


def _round(a: Any, b: Any, c: Any, d: Any, low_seed: Any, high_seed: Any) -> Any:
    from_a, from_c = (a & LOW_32) * 0xD251_1F53, (c & LOW_32) * 0xCD9E_8D57
    first, third = from_c >> 32 ^ (b ^ low_seed), from_a >> 32 ^ (d ^ high_seed)
    return first, from_c, third, from_a, low_seed + 0x9E37_79B9, high_seed + 0xBB67_AE85


def next_bits(rng: Any, width: int) -> Any:
    """Draws 32 or 64 bits. A draw of 64 starts at an even word, so it may skip one."""
    position = rng._position if width == 32 else (rng._position + 1) >> 1 << 1
    if position & 3 == 0:
        low, high = philox(rng.seed, rng.key, position >> 2)
        rng._set(_low=low, _high=high)
    rng._set(_position=position + width // 32)
    half = rng._high if position & 2 else rng._low
    return half if width == 64 else half >> 32 if position & 1 else half & LOW_32


def far_block(rng: Any) -> Any:
    """Draws 128 bits, and leaves the position of ``next_bits`` as it is."""
    rng._set(_far_blocks=rng._far_blocks + 1)
    return philox(rng.seed, rng.key, LOW_64 - (rng._far_blocks - 1))


def fraction(bits: Any, width: int) -> Any:
    """Makes a float in [0, 1) from the top 24 of 32 bits, or the top 52 of 64."""
    if width == 32:
        return np.float32(np.int32(bits >> 8)) * 2.0**-24
    # Few processors convert 64-bit integers in SIMD lanes, so the bits become a float in [1, 2).
    return float(np.uint64(bits >> 12 | 0x3FF << 52).view(np.float64)) - 1.0


def _random(rng: Any, width: int) -> Any:
    return fraction(next_bits(rng, width), width)


def _uniform(rng: Any, width: int, low: Any, high: Any) -> Any:
    return low + (high - low) * _random(rng, width)


def _normal(rng: Any, width: int, loc: Any, scale: Any) -> Any:
    return loc + scale * _standard_normal(rng, width)


def _standard_normal(rng: Any, width: int) -> Any:
    if width == 32:
        value = rng._normal32
        if not rng._has_normal32:
            value, second = _normal_pair(rng, 32)
            rng._set(_normal32=second)
        rng._set(_has_normal32=not rng._has_normal32)
        return value
    wide = rng._normal64
    if not rng._has_normal64:
        wide, second = _normal_pair(rng, 64)
        rng._set(_normal64=second)
    rng._set(_has_normal64=not rng._has_normal64)
    return float(wide)


def _normal_pair(rng: Any, width: int) -> Any:
    """Draws two independent normal values, by the Box-Muller transform."""
    if width == 32:
        bits = next_bits(rng, 64)
        radius_bits, angle_bits = bits & LOW_32, bits >> 32
        # Small values make the tails, so they get more bits than `fraction` has.
        uniform = (np.float32(np.int32(radius_bits >> 1)) + 0.5) * 2.0**-31
    else:
        radius_bits, angle_bits = far_block(rng)
        uniform = 1.0 - fraction(radius_bits, 64)
    radius = np.sqrt(log(uniform, width) * -2.0)
    # The series converge fast on a quarter of the circle. Doubling the angle makes that a half, and
    # the sign of the radius, from a bit that `fraction` ignores, makes it the whole.
    sin, cos = _sin_and_cos((fraction(angle_bits, width) - 0.5) * (math.pi / 2), width)
    signed = -radius if angle_bits & 1 else radius
    return signed * ((cos - sin) * (cos + sin)), signed * ((sin + sin) * cos)


def log(x: Any, width: int) -> Any:
    """Returns the natural logarithm of a positive, normal float, by the series of ``atanh``."""
    exponent: Any
    # Subtracting the bits of `sqrt(1/2)` splits `x` into a power of two and a factor near 1.
    if width == 32:
        bits = x.view(np.int32)
        power = (bits - 0x3F35_04F3) >> 23
        exponent, factor = np.float32(power), (bits - (power << 23)).view(np.float32)
    else:
        shifted = np.float64(x).view(np.uint64) + (0x3FF0_0000_0000_0000 - 0x3FE6_A09E_667F_3BCD)
        exponent = (shifted >> 52 | 0x433 << 52).view(np.float64) - (2.0**52 + 1023)
        factor = ((shifted & 2**52 - 1) + 0x3FE6_A09E_667F_3BCD).view(np.float64)
    s = (factor - 1.0) / (factor + 1.0)
    z = s * s
    return exponent * 0.6931471805599453 + s * (2.0 + z * atanh_series(z, width))


def atanh_series(z: Any, width: int) -> Any:
    """Returns ``(2 * atanh(s) / s - 2) / z`` for ``z = s * s``, where ``abs(s) < 0.172``."""
    z2 = z * z
    z4 = z2 * z2
    series = 2 / 3 + z * (2 / 5) + z2 * (2 / 7 + z * (2 / 9))
    if width == 64:
        series = series + z4 * (
            2 / 11 + z * (2 / 13) + z2 * (2 / 15 + z * (2 / 17)) + z4 * (2 / 19)
        )
    return series


def _sin_and_cos(x: Any, width: int) -> Any:
    """Sums Taylor's series, for ``abs(x) <= pi / 4``."""
    z = x * x
    z2 = z * z
    sin = -1 / 6 + z * (1 / 120) + z2 * (-1 / 5040 + z * (1 / 362_880))
    cos = -1 / 2 + z * (1 / 24) + z2 * (-1 / 720 + z * (1 / 40_320))
    if width == 64:
        z4 = z2 * z2
        sin = sin + z4 * (-1 / 39_916_800 + z * (1 / 6_227_020_800) - z2 * (1 / 1_307_674_368_000))
        cos = cos + z4 * (-1 / 3_628_800 + z * (1 / 479_001_600) - z2 * (1 / 87_178_291_200))
    return x + x * z * sin, 1.0 + z * cos


def integer(rng: Any, last: Any) -> Any:
    """Draws an integer from 0 to ``last`` without bias, by Lemire's method."""
    bits, count = next_bits(rng, 64), (last + 1) & LOW_64
    if bits * count & LOW_64 < count:
        # Replacements come from the stream's far end. Taking the next draw would leave this SIMD
        # lane out of step, so that it needs its blocks at other times than its neighbours.
        while bits * count & LOW_64 < (LOW_64 - last) % count:
            bits, _ = far_block(rng)
    return bits if count == 0 else high_product(bits, count)


def high_product(a: Any, b: Any) -> Any:
    """Returns the upper 64 bits of a 128-bit product."""
    a_low, a_high, b_low, b_high = a & LOW_32, a >> 32, b & LOW_32, b >> 32
    middle = a_high * b_low + (a_low * b_low >> 32)
    return a_high * b_high + (middle >> 32) + ((a_low * b_high + (middle & LOW_32)) >> 32)


# Each function takes the stream, the float's width in bits, and the method's parameters.
FLOAT_DRAWS: dict[str, Callable[..., Any]] = {
    "random": _random,
    "uniform": _uniform,
    "standard_normal": _standard_normal,
    "normal": _normal,
}
