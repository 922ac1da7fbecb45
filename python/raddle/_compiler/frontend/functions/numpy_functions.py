"""Lowers NumPy's and raddle's elementwise functions that are not in the table of operations.

A function that is not here falls back to the library of ``per_segment``. That library has a few of
these too, but takes neither complex numbers nor the floats that stand for integers.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

from raddle._compiler.frontend.builder import Builder
from raddle._compiler.frontend.functions import complex_functions, math_functions
from raddle._compiler.frontend.scalars import library
from raddle._compiler.frontend.scalars.accesses import as_number
from raddle._compiler.frontend.scalars.arithmetic import binary, compare
from raddle._compiler.frontend.scalars.complex_numbers import (
    Complex,
    ComplexArray,
    as_scalar,
    is_complex,
    part_dtype,
)
from raddle._compiler.frontend.scalars.conversions import cast, unchecked_cast
from raddle._compiler.frontend.values import (
    BOOL,
    FALSE,
    FLOAT,
    INT,
    PYTHON_BOOL,
    Number,
    Type,
    View,
    as_dtype,
    literal,
)
from raddle._compiler.ir import DType, Op, ops
from raddle._compiler.reading.errors import LoweringError

_ZERO = literal(0)


def table_function(op: Op, builder: Builder, *values: Any) -> Any:
    """Lowers an entry in the table of operations, for real or complex numbers."""
    # The type of `where`'s condition does not affect its result.
    if op.name == "where":
        values = complex_functions.truth(builder, values[0]), *values[1:]
    if any(map(is_complex, values)):
        return complex_functions.apply(op, builder, *values)
    return math_functions.table_function(op, builder, *values)


def as_numpy_scalar(builder: Builder, x: Any) -> Any:
    """Turns a Python number, or each one in a tuple, into a NumPy scalar."""
    if isinstance(x, tuple):
        return tuple(as_numpy_scalar(builder, own) for own in x)
    if isinstance(x, Complex):
        return x.with_parts(as_numpy_scalar(builder, x.parts))
    return Number(cast(builder, x, Type(x.dtype)).operand, Type(x.dtype), x.is_whole, x.is_exact)


def astype(builder: Builder, x: Any, dtype: Any, /) -> Any:
    if part := part_dtype(dtype):
        return complex_functions.convert(Type(part), builder, x)
    return convert(Type(as_dtype(dtype)), builder, x)


def convert(to: Type, builder: Builder, value: Any, /) -> Number:
    """Lowers a cast to a type that is not complex, such as ``rd.uint8(x)``."""
    if is_complex(value) and to.dtype is not DType.BOOL:
        raise LoweringError(f"a complex number is not a {to.dtype}; take z.real or abs(z)")
    given = complex_functions.truth(builder, value) if is_complex(value) else value
    return math_functions.convert(to, builder, given)


def real(builder: Builder, val: Any) -> Any:
    if isinstance(val, View | ComplexArray) and val.shape:
        return val.real if isinstance(val, ComplexArray) else val
    x = as_scalar(builder, val)
    return (
        x.real if isinstance(x, Complex) else cast(builder, x, INT) if x.type == PYTHON_BOOL else x
    )


def imag(builder: Builder, val: Any) -> Any:
    if isinstance(val, ComplexArray) and val.shape:
        return val.imag
    x = as_scalar(builder, val)
    return x.imag if isinstance(x, Complex) else cast(builder, _ZERO, real(builder, x).type)


def _floats(function: Any, builder: Builder, *values: Any) -> Any:
    """Inlines a function of floats. A 16-bit float is computed in float32, and rounded once."""
    operands = math_functions.as_floats(builder, values, len(values))
    own = operands[0].type
    result = builder.inline(function, *(cast(builder, x, Type(own.storage)) for x in operands))
    if isinstance(result, tuple):
        return tuple(
            cast(builder, x, own if x.dtype.is_float else Type(DType.INT32)) for x in result
        )
    return cast(builder, result, own if result.dtype.is_float else BOOL)


def _integers(function: Any, builder: Builder, a: Any, b: Any) -> Number:
    """Inlines a function of the magnitudes of two integers."""
    operands = [math_functions.as_integer(builder, x) for x in (a, b)]
    common = math_functions.common_type(operands)
    if not common.dtype.is_integer:
        raise LoweringError(f"integers are needed here, not {common.dtype}; cast them first")
    sizes = (math_functions.magnitude(builder, cast(builder, x, common)) for x in operands)
    return unchecked_cast(builder, builder.inline(function, *sizes), common)


def _bitwise_count(builder: Builder, x: Any) -> Number:
    return cast(builder, math_functions.bit_count(builder, x), Type(DType.UINT8))


def _float_power(builder: Builder, *values: Any) -> Any:
    wide = [astype(builder, x, complex if is_complex(x) else float) for x in values]
    return table_function(ops.POW, builder, *wide)


def _spacing(builder: Builder, value: Any) -> Any:
    return builder.inline(library.spacing, *math_functions.as_floats(builder, (value,), 1))


def _round(builder: Builder, a: Any, decimals: Any = _ZERO) -> Any:
    x = as_numpy_scalar(builder, as_scalar(builder, a))
    if isinstance(x, Complex):
        return Complex(*(_round(builder, part, decimals) for part in x.parts))
    if isinstance(decimals, Number) and decimals.constant == 0:
        return x if x.serves_as_int or x.dtype.is_integer else builder.let(ops.RINT, x.type, x)
    return math_functions.LOWERINGS[round](builder, x, decimals)


def _clip(
    builder: Builder,
    a: Any,
    a_min: Any = None,
    a_max: Any = None,
    *,
    min: Any = None,
    max: Any = None,
) -> Any:
    x = as_number(builder, a)
    bounds = [min if a_min is None else a_min, max if a_max is None else a_max]
    low, high = (None if own is None else as_number(builder, own) for own in bounds)
    # As in NumPy, a literal bound that every value of the dtype satisfies need not fit the dtype.
    if x.dtype.is_integer:
        least, most = x.dtype.bounds
        if low and low.type == INT and low.constant is not None and low.constant <= least:
            low = None
        if high and high.type == INT and high.constant is not None and high.constant >= most:
            high = None
    if low and high:
        return table_function(ops.TABLE["clip"], builder, x, low, high)
    if low or high:
        return table_function(ops.MAXIMUM if low else ops.MINIMUM, builder, x, low or high)
    return x


def _where(builder: Builder, condition: Any, x: Any, y: Any, /) -> Any:
    return table_function(ops.TABLE["where"], builder, condition, x, y)


def _isclose(builder: Builder, a: Any, b: Any, *tolerances: Any, **keywords: Any) -> Any:
    x, y = as_scalar(builder, a), as_scalar(builder, b)
    if isinstance(y, Number) and not y.dtype.is_float:
        y = cast(builder, y, FLOAT if y.type.weakness else Type(DType.FLOAT64))
    return builder.inline(library.numpy_isclose, x, y, *tolerances, **keywords)


def _angle(builder: Builder, z: Any, deg: Any = FALSE) -> Any:
    angle = table_function(ops.TABLE["atan2"], builder, imag(builder, z), real(builder, z))
    if as_number(builder, deg).constant is None:
        raise LoweringError("angle: deg must be a constant; apply np.degrees instead")
    return binary(builder, ops.MULTIPLY, angle, literal(180 / math.pi)) if deg.constant else angle


def _sinc(builder: Builder, x: Any) -> Any:
    return builder.inline(library.sinc, as_scalar(builder, x))


def _has_imag(op: Op, builder: Builder, x: Any) -> Number:
    return compare(builder, op, imag(builder, as_scalar(builder, x)), _ZERO)


def _is_infinity(infinity: float, builder: Builder, x: Any) -> Number:
    return (
        compare(builder, ops.EQUAL, as_number(builder, x), literal(infinity))
        if as_number(builder, x).dtype.is_float
        else FALSE
    )


def _fix(builder: Builder, x: Any) -> Any:
    return table_function(ops.TRUNC, builder, x)


# The lowering of each function, by its name in NumPy or raddle.
LOWERINGS: dict[str, Callable[..., Any]] = {
    "heaviside": functools.partial(_floats, library.heaviside),
    "logaddexp2": functools.partial(_floats, library.logaddexp2),
    "modf": functools.partial(_floats, library.modf),
    "frexp": functools.partial(_floats, library.frexp),
    "ldexp": math_functions.LOWERINGS[math.ldexp],
    "gcd": functools.partial(_integers, library.gcd),
    "lcm": functools.partial(_integers, library.lcm),
    "bitwise_count": _bitwise_count,
    "float_power": _float_power,
    "spacing": _spacing,
    "round": _round,
    "around": _round,
    "clip": _clip,
    "where": _where,
    "isclose": _isclose,
    "angle": _angle,
    "sinc": _sinc,
    "isreal": functools.partial(_has_imag, ops.EQUAL),
    "iscomplex": functools.partial(_has_imag, ops.NOT_EQUAL),
    "isposinf": functools.partial(_is_infinity, math.inf),
    "isneginf": functools.partial(_is_infinity, -math.inf),
    "fix": _fix,
    "astype": astype,
}
