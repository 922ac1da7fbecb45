"""NumPy's elementwise functions that the array API standard lacks."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from raddle._api import elementwise as ops
from raddle._api.creation import zeros_like
from raddle._api.shape import where
from raddle._compiler.vectorize import vectorize
from raddle._everyday.extras.composed_ufunc import ComposedUfunc, fused_if_large
from raddle._raddle import Array, asarray

if TYPE_CHECKING:
    from raddle._api.argument_types import ArrayLike


@fused_if_large
def _greater_number(a: Array, b: Array) -> Array:
    return where(ops.isnan(b), a, where(ops.isnan(a), b, ops.maximum(a, b)))


@fused_if_large
def _lesser_number(a: Array, b: Array) -> Array:
    return where(ops.isnan(b), a, where(ops.isnan(a), b, ops.minimum(a, b)))


@fused_if_large
def _step(x: Array, at_zero: Array) -> Array:
    return where(x == 0, at_zero, ops.maximum(ops.sign(x), 0))


@fused_if_large
def _fraction(x: Array) -> Array:
    return ops.copysign(where(ops.isinf(x), 0, x - ops.trunc(x)), x)


@fused_if_large
def _log2_of_sum(a: Array, b: Array) -> Array:
    gap = where(a == b, 0, abs(a - b))
    return ops.maximum(a, b) + ops.log1p(ops.exp2(-gap)) * 1.4426950408889634


@fused_if_large
def _sine_ratio(x: Array) -> Array:
    angle = x * math.pi
    return where(x == 0, 1, ops.sin(angle) / angle)


@vectorize
def _gcd(a: Any, b: Any) -> Any:
    return np.gcd(a, b)


@vectorize
def _lcm(a: Any, b: Any) -> Any:
    return np.lcm(a, b)


@vectorize
def _ldexp(x: Any, exponent: Any) -> Any:
    return np.ldexp(x, exponent)


@vectorize
def _mantissa(x: Any) -> Any:
    return np.frexp(x)[0]


@vectorize
def _exponent(x: Any) -> Any:
    return np.int32(np.frexp(x)[1])


@vectorize
def _spacing(x: Any) -> Any:
    return np.spacing(x)


fabs = ComposedUfunc(np.fabs, ops.abs, "The absolute value of a real number, as a float.")
fmax = ComposedUfunc(
    np.fmax,
    lambda a, b: ops.maximum(a, b) if a.dtype.kind in "biu" else _greater_number(a, b),
    "The greater operand. The result is NaN only if both are.",
)
fmin = ComposedUfunc(
    np.fmin,
    lambda a, b: ops.minimum(a, b) if a.dtype.kind in "biu" else _lesser_number(a, b),
    "The lesser operand. The result is NaN only if both are.",
)
gcd = ComposedUfunc(np.gcd, _gcd, "The greatest common divisor of two integers.")
lcm = ComposedUfunc(np.lcm, _lcm, "The least common multiple of two integers.")
logaddexp2 = ComposedUfunc(np.logaddexp2, _log2_of_sum, "``log2(2**a + 2**b)``, without overflow.")
divmod = ComposedUfunc(np.divmod, lambda a, b: (a // b, a % b), "The pair ``(a // b, a % b)``.")
float_power = ComposedUfunc(np.float_power, ops.pow, "``a ** b`` in double precision.")
heaviside = ComposedUfunc(
    np.heaviside,
    _step,
    "0 where ``a`` is negative, 1 where it is positive, and ``b`` where it is 0.",
)
modf = ComposedUfunc(
    np.modf, lambda x: (_fraction(x), ops.trunc(x)), "The fractional part and the whole part."
)
frexp = ComposedUfunc(
    np.frexp, lambda x: (_mantissa(x), _exponent(x)), "The mantissa and the exponent of 2."
)
ldexp = ComposedUfunc(np.ldexp, _ldexp, "``a * 2**b``, for an integer ``b``.")
spacing = ComposedUfunc(np.spacing, _spacing, "The step to the next float away from zero.")


def sinc(x: ArrayLike) -> Array:
    """``sin(pi * x) / (pi * x)``, which is 1 at 0."""
    x = asarray(x)
    result = _sine_ratio(asarray(x, np.float64) if x.dtype.kind in "biu" else x)
    return result if result.ndim else result[()]


def fix(x: ArrayLike, out: Array | None = None) -> Array:
    """Rounds towards zero."""
    return ops.trunc(x, out=out)


def isposinf(x: ArrayLike, out: Array | None = None) -> Array:
    """Whether each element is positive infinity."""
    return ops.equal(_signed(x, "isposinf"), math.inf, out=out)


def isneginf(x: ArrayLike, out: Array | None = None) -> Array:
    """Whether each element is negative infinity."""
    return ops.equal(_signed(x, "isneginf"), -math.inf, out=out)


def iscomplex(x: ArrayLike) -> Array:
    """Whether each element has an imaginary part other than zero."""
    x = asarray(x)
    result = x.imag != 0 if x.dtype.kind == "c" else zeros_like(x, dtype=bool)
    return result if result.ndim else result[()]


def isreal(x: ArrayLike) -> Array:
    """Whether each element has an imaginary part of zero."""
    return ~iscomplex(x)


def _signed(x: ArrayLike, name: str) -> Array:
    x = asarray(x)
    if x.dtype.kind == "c":
        raise TypeError(f"{name} is not supported for {x.dtype}, which has no sign")
    return x
