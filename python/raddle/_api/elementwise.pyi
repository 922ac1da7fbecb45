"""Written by scripts/write_stubs.py."""

from raddle._raddle import Function

__all__ = [
    "abs",
    "absolute",
    "acos",
    "acosh",
    "add",
    "arccos",
    "arccosh",
    "arcsin",
    "arcsinh",
    "arctan",
    "arctan2",
    "arctanh",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "bitwise_and",
    "bitwise_invert",
    "bitwise_left_shift",
    "bitwise_or",
    "bitwise_right_shift",
    "bitwise_xor",
    "cbrt",
    "ceil",
    "conj",
    "conjugate",
    "copysign",
    "cos",
    "cosh",
    "divide",
    "equal",
    "erf",
    "erfc",
    "exp",
    "exp2",
    "expm1",
    "floor",
    "floor_divide",
    "fmod",
    "gamma",
    "greater",
    "greater_equal",
    "hypot",
    "invert",
    "isfinite",
    "isinf",
    "isnan",
    "left_shift",
    "less",
    "less_equal",
    "lgamma",
    "log",
    "log1p",
    "log2",
    "log10",
    "logaddexp",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "maximum",
    "minimum",
    "mod",
    "multiply",
    "negative",
    "nextafter",
    "not_equal",
    "positive",
    "pow",
    "power",
    "reciprocal",
    "remainder",
    "right_shift",
    "rint",
    "sign",
    "signbit",
    "sin",
    "sinh",
    "sqrt",
    "square",
    "subtract",
    "tan",
    "tanh",
    "true_divide",
    "trunc",
]

_where: Function
abs: Function
"""The distance of `a` from zero."""
absolute: Function
"""The distance of `a` from zero."""
acos: Function
"""The inverse cosine of `a`, in radians."""
acosh: Function
"""The inverse hyperbolic cosine of `a`."""
add: Function
"""`a + b`. Integers wrap around; on booleans it is `or`."""
arccos: Function
"""The inverse cosine of `a`, in radians."""
arccosh: Function
"""The inverse hyperbolic cosine of `a`."""
arcsin: Function
"""The inverse sine of `a`, in radians."""
arcsinh: Function
"""The inverse hyperbolic sine of `a`."""
arctan: Function
"""The inverse tangent of `a`, in radians."""
arctan2: Function
"""The angle of the point with x = `b` and y = `a`, in radians."""
arctanh: Function
"""The inverse hyperbolic tangent of `a`."""
asin: Function
"""The inverse sine of `a`, in radians."""
asinh: Function
"""The inverse hyperbolic sine of `a`."""
atan: Function
"""The inverse tangent of `a`, in radians."""
atan2: Function
"""The angle of the point with x = `b` and y = `a`, in radians."""
atanh: Function
"""The inverse hyperbolic tangent of `a`."""
bitwise_and: Function
"""`a & b`, on integers or booleans."""
bitwise_invert: Function
"""`~a`, on integers or booleans."""
bitwise_left_shift: Function
"""`a << b`. A shift by the whole width or more gives 0."""
bitwise_or: Function
"""`a | b`, on integers or booleans."""
bitwise_right_shift: Function
"""`a >> b`, which keeps the sign."""
bitwise_xor: Function
"""`a ^ b`, on integers or booleans."""
cbrt: Function
"""The cube root of `a`."""
ceil: Function
"""The least whole number that is at least `a`."""
conj: Function
"""The complex conjugate of `a`."""
conjugate: Function
"""The complex conjugate of `a`."""
copysign: Function
"""The magnitude of `a` with the sign of `b`."""
cos: Function
"""The cosine of `a`, which is in radians."""
cosh: Function
"""The hyperbolic cosine of `a`."""
divide: Function
"""`a / b`, always in floating point."""
equal: Function
"""`a == b`."""
erf: Function
"""The error function of `a`."""
erfc: Function
"""`1 - erf(a)`, which is accurate for large `a`."""
exp: Function
"""e to the power of `a`."""
exp2: Function
"""2 to the power of `a`."""
expm1: Function
"""`exp(a) - 1`, which is accurate near zero."""
floor: Function
"""The greatest whole number that is at most `a`."""
floor_divide: Function
"""`a // b`, rounded down. An integer divided by zero gives 0."""
fmod: Function
"""The remainder of `a / b`, with the sign of `a`."""
gamma: Function
"""The gamma function of `a`."""
greater: Function
"""`a > b`."""
greater_equal: Function
"""`a >= b`."""
hypot: Function
"""`sqrt(a * a + b * b)`, without overflow."""
invert: Function
"""`~a`, on integers or booleans."""
isfinite: Function
"""Whether `a` is neither infinite nor NaN."""
isinf: Function
"""Whether `a` is infinite."""
isnan: Function
"""Whether `a` is NaN."""
left_shift: Function
"""`a << b`. A shift by the whole width or more gives 0."""
less: Function
"""`a < b`."""
less_equal: Function
"""`a <= b`."""
lgamma: Function
"""`log(abs(gamma(a)))`, without overflow."""
log: Function
"""The natural logarithm of `a`."""
log1p: Function
"""`log(1 + a)`, which is accurate near zero."""
log2: Function
"""The logarithm of `a` to base 2."""
log10: Function
"""The logarithm of `a` to base 10."""
logaddexp: Function
"""`log(exp(a) + exp(b))`, without overflow."""
logical_and: Function
"""Whether neither `a` nor `b` is zero."""
logical_not: Function
"""Whether `a` is zero."""
logical_or: Function
"""Whether `a` or `b` is not zero."""
logical_xor: Function
"""Whether exactly one of `a` and `b` is zero."""
maximum: Function
"""The greater of `a` and `b`. NaN propagates, and +0 is greater than -0."""
minimum: Function
"""The lesser of `a` and `b`. NaN propagates, and -0 is less than +0."""
mod: Function
"""`a % b`, with the sign of `b`. An integer divided by zero leaves 0."""
multiply: Function
"""`a * b`. Integers wrap around; on booleans it is `and`."""
negative: Function
"""`-a`."""
nextafter: Function
"""The float next to `a`, towards `b`."""
not_equal: Function
"""`a != b`."""
positive: Function
"""`+a`, which is a copy."""
pow: Function
"""`a ** b`. An integer cannot be raised to a negative power."""
power: Function
"""`a ** b`. An integer cannot be raised to a negative power."""
reciprocal: Function
"""`1 / a`, which is truncated for an integer."""
remainder: Function
"""`a % b`, with the sign of `b`. An integer divided by zero leaves 0."""
right_shift: Function
"""`a >> b`, which keeps the sign."""
rint: Function
"""The nearest whole number, with ties to even, as a float."""
sign: Function
"""-1, 0 or 1; for a complex number, `a / abs(a)`."""
signbit: Function
"""Whether `a` has a minus sign, as -0 does."""
sin: Function
"""The sine of `a`, which is in radians."""
sinh: Function
"""The hyperbolic sine of `a`."""
sqrt: Function
"""The square root of `a`."""
square: Function
"""`a * a`."""
subtract: Function
"""`a - b`. Integers wrap around."""
tan: Function
"""The tangent of `a`, which is in radians."""
tanh: Function
"""The hyperbolic tangent of `a`."""
true_divide: Function
"""`a / b`, always in floating point."""
trunc: Function
"""`a` without its fraction."""
