"""Lowers ``complex``, ``cmath``, and the table's functions of complex numbers."""

from __future__ import annotations

import cmath
import functools
from collections.abc import Callable
from typing import Any

from raddle._compiler.frontend.builder import Builder
from raddle._compiler.frontend.functions.math_functions import table_function
from raddle._compiler.frontend.scalars import arithmetic, complex_library, complex_numbers, library
from raddle._compiler.frontend.scalars.accesses import as_number
from raddle._compiler.frontend.scalars.complex_numbers import (
    Complex,
    as_complex,
    as_scalar,
    from_library,
)
from raddle._compiler.frontend.scalars.conversions import cast
from raddle._compiler.frontend.values import BOOL, FLOAT, PYTHON_BOOL, Number, Type, literal
from raddle._compiler.ir import Op, ops
from raddle._compiler.reading.errors import LoweringError


def convert(part: Type, builder: Builder, real: Any = None, imag: Any = None) -> Complex:
    """Lowers a call of a complex type."""
    if imag is None:
        return as_complex(builder, literal(0) if real is None else real, part)
    parts = literal(0) if real is None else real, imag
    return Complex(*(cast(builder, as_number(builder, x), part) for x in parts))


def truth(builder: Builder, value: Any) -> Number:
    x = as_scalar(builder, value)
    return x.truth(builder) if isinstance(x, Complex) else cast(builder, x, BOOL)


def apply(op: Op, builder: Builder, *values: Any) -> Any:
    """Lowers an entry in the table of operations, with its operands taken as complex numbers."""
    name = op.name
    if name.startswith("logical_"):
        return table_function(op, builder, *(truth(builder, x) for x in values))
    if name == "where":
        condition, sides = truth(builder, values[0]), complex_numbers.promoted(builder, *values[1:])
        pairs = zip(*(z.parts for z in sides), strict=True)
        return Complex(*(arithmetic.select(builder, condition, *pair) for pair in pairs))
    if len(values) == 2:
        return complex_numbers.binary(builder, op, *values)
    z = as_complex(builder, values[0])
    match name:
        case "negative" | "positive":
            return z.unary(builder, op)
        case "conj":
            return z.conjugate(builder)
        case "abs":
            return builder.let(ops.HYPOT, z.part_type, *z.parts)
        case "square":
            return complex_numbers.binary(builder, ops.MULTIPLY, z, z)
        case "reciprocal":
            return complex_numbers.binary(builder, ops.DIVIDE, literal(1), z)
        case "rint":
            return Complex(*(table_function(op, builder, x) for x in z.parts))
        case "isnan" | "isinf" | "isfinite":
            tests = (table_function(op, builder, x) for x in z.parts)
            return arithmetic.binary(builder, ops.AND if name == "isfinite" else ops.OR, *tests)
    if function := complex_library.FUNCTIONS.get(name):
        return from_library(builder, z.part_type, function, *z.parts, z.limits)
    if function := complex_library.SWAPPED_FUNCTIONS.get(name):
        swapped = from_library(builder, z.part_type, function, z.imag, z.real, z.limits)
        return Complex(swapped.imag, swapped.real)
    raise LoweringError(
        f"{name} is not defined for complex numbers; apply it to abs(z), z.real or z.imag"
    )


def phase(builder: Builder, value: Any, /) -> Number:
    z = as_complex(builder, value)
    return table_function(ops.TABLE["atan2"], builder, z.imag, z.real)


def _unary(op: Op, builder: Builder, value: Any, /) -> Any:
    result = apply(op, builder, value)
    return cast(builder, result, PYTHON_BOOL) if op.entry and op.entry.returns_bool else result


def _log(builder: Builder, value: Any, base: Any = None, /) -> Any:
    if base is None:
        return apply(ops.LOG, builder, value)
    logarithms = [apply(ops.LOG, builder, x) for x in (value, base)]
    return complex_numbers.binary(builder, ops.DIVIDE, *logarithms)


def _polar(builder: Builder, value: Any, /) -> tuple[Number, Number]:
    return apply(ops.ABS, builder, value), phase(builder, value)


def _rect(builder: Builder, r: Any, phi: Any, /) -> Complex:
    given = [as_number(builder, x) for x in (r, phi)]
    part = complex_numbers.common_part_type(builder, *given)
    return from_library(
        builder, part, complex_library.rect, *(cast(builder, x, part) for x in given)
    )


def _isclose(builder: Builder, a: Any, b: Any, **tolerances: Any) -> Number:
    pair = complex_numbers.promoted(builder, a, b)
    return cast(builder, builder.inline(library.isclose, *pair, **tolerances), PYTHON_BOOL)


def _pow(builder: Builder, a: Any, b: Any, /) -> Any:
    return complex_numbers.binary(builder, ops.POW, a, b)


def _bool(builder: Builder, value: Any, /) -> Number:
    return cast(builder, truth(builder, value), PYTHON_BOOL)


# The lowering of each function that takes its arguments as complex numbers, even if they are real.
LOWERINGS: dict[Any, Callable[..., Any]] = {
    **{
        getattr(cmath, name): functools.partial(_unary, op)
        for name, op in ops.TABLE.items()
        if hasattr(cmath, name)
    },
    cmath.log: _log,
    cmath.phase: phase,
    cmath.polar: _polar,
    cmath.rect: _rect,
    cmath.isclose: _isclose,
    complex: functools.partial(convert, FLOAT),
}
# The lowering of each built-in function, for a call with a complex argument.
BUILTINS: dict[Any, Callable[..., Any]] = {
    abs: functools.partial(_unary, ops.ABS),
    pow: _pow,
    bool: _bool,
}
