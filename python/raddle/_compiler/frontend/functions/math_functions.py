"""Lowers Python's built-in and ``math`` functions, and the functions in the table of operations."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from raddle._compiler.frontend.builder import Builder
from raddle._compiler.frontend.operations import iteration
from raddle._compiler.frontend.scalars import arithmetic, library, nested
from raddle._compiler.frontend.scalars.accesses import as_index, as_number
from raddle._compiler.frontend.scalars.arithmetic import binary, compare, compute_in, select
from raddle._compiler.frontend.scalars.conversions import (
    cast,
    checked_integer,
    require_unrounded,
    require_unrounded_if_widened,
    unchecked_cast,
)
from raddle._compiler.frontend.values import (
    BOOL,
    FLOAT,
    INDEX,
    PYTHON_BOOL,
    TRUE,
    Nested,
    Number,
    Type,
    View,
    as_dtype,
    describe,
    literal,
    promote,
)
from raddle._compiler.ir import DType, Op, ops
from raddle._compiler.reading.errors import LoweringError

_UINT64 = Type(DType.UINT64)


def convert(to: Type, builder: Builder, value: Any, /) -> Number:
    """Lowers a call of a type, such as ``int(x)`` or ``rd.uint8(x)``."""
    if to == FLOAT and isinstance(value, str) and value.lstrip("+-") in ("inf", "nan"):
        value = literal(float(value))
    x = as_number(builder, value)
    if to == INDEX or (x.type == FLOAT and to.dtype.is_integer):
        return checked_integer(builder, x, to)
    if to.dtype.is_integer:
        require_unrounded(builder, x)
    # A Python int wraps around here, though NumPy raises, since hashes of ids rely on wrapping.
    return unchecked_cast(builder, x, to)


def table_function(op: Op, builder: Builder, *values: Any) -> Number:
    """Lowers NumPy's or raddle's function for an entry in the table of operations."""
    operands = [as_number(builder, x) for x in values]
    # Unlike Python's operators, these functions treat a Python bool as NumPy's.
    operands = [Number(x.operand, BOOL) if x.type == PYTHON_BOOL else x for x in operands]
    if op is ops.DIVIDE:
        # They also divide Python ints by zero without raising.
        common = _float_type(operands)
        return compute_in(builder, op, common, *operands)
    if op in arithmetic.BINARY_OPERATORS:
        return binary(builder, op, *operands)
    if op in arithmetic.COMPARISONS:
        return compare(builder, op, *operands)
    if lowering := _TABLE_LOWERINGS.get(op.name):
        return lowering(builder, *operands)
    result = _promote_and_apply(builder, op, operands)
    if op.name in _KEEP_WHOLE and result.dtype.is_float and all(x.serves_as_int for x in operands):
        require_unrounded_if_widened(builder, result.type, *operands)
        return replace(result, is_whole=True)
    return result


def _promote_and_apply(builder: Builder, op: Op, operands: list[Number]) -> Number:
    """Applies an operation in the type that its entry in the table promotes the operands to."""
    assert op.entry
    common, dtypes = common_type(operands), op.signature.dtypes
    if op.entry.promotion == "ToBool":
        common = BOOL
    elif common == BOOL and DType.INT8 in dtypes:
        result = _apply(builder, op, Type(DType.INT8), operands)
        return result if op.entry.promotion == "BoolToInt8" else cast(builder, result, BOOL)
    elif common.storage not in dtypes:
        common = _float_type(operands)
    return _apply(builder, op, common, operands)


def _apply(builder: Builder, op: Op, common: Type, operands: list[Number]) -> Number:
    if common.storage not in op.signature.dtypes:
        raise LoweringError(f"{op.name} cannot take {common.dtype} in a kernel")
    if op.signature.result is DType.BOOL:
        return builder.let(op, BOOL, *[cast(builder, x, common) for x in operands])
    return compute_in(builder, op, common, *operands)


def common_type(operands: list[Number]) -> Type:
    return functools.reduce(promote, (x.type for x in operands))


def _float_type(operands: list[Number]) -> Type:
    """Returns the operands' common type if that is a float, and otherwise float64."""
    common = common_type(operands)
    return common if common.dtype.is_float else promote(common, FLOAT)


def as_floats(builder: Builder, values: tuple[Any, ...], count: int) -> list[Number]:
    """Checks the number of a ``math`` function's arguments, and casts them to one float type."""
    if len(values) != count:
        raise LoweringError(f"this function takes {count} arguments in a kernel, not {len(values)}")
    operands = [as_number(builder, x) for x in values]
    return [cast(builder, x, _float_type(operands)) for x in operands]


def _as_python_result(builder: Builder, result: Any) -> Any:
    """The predicates of ``math`` return Python's bool, which unlike NumPy's adds as an integer."""
    is_bool = isinstance(result, Number) and result.type == BOOL
    return cast(builder, result, PYTHON_BOOL) if is_bool else result


def _math(op: Op, builder: Builder, *values: Any) -> Number:
    """Lowers a ``math`` function that the table of operations has."""
    operands = as_floats(builder, values, len(op.signature.operands))
    result: Number = _as_python_result(builder, _apply(builder, op, operands[0].type, operands))
    return result


def _from_library(
    function: Any, count: int, builder: Builder, *values: Any, **keywords: Any
) -> Any:
    """Lowers a ``math`` function that is written in the kernel language."""
    operands = as_floats(builder, values, count)
    return _as_python_result(builder, builder.inline(function, *operands, **keywords))


def _primitive(builder: Builder, op: Op, like: Any, x: Number) -> Number:
    result = like.type if isinstance(like, Number) else Type(as_dtype(like))
    if op is ops.CAST:
        return cast(builder, x, result)
    return builder.let(op, result, cast(builder, x, x.type))


def _len(builder: Builder, value: Any, /) -> Number:
    if isinstance(value, Nested):
        return nested.length(builder, value)
    if isinstance(value, View) and value.shape:
        return value.shape[0]
    if not isinstance(value, tuple):
        raise LoweringError(f"{describe(value)} has no length")
    return literal(len(value))


def _abs(builder: Builder, value: Any, /) -> Number:
    x = arithmetic.positive(builder, as_number(builder, value))
    if x.dtype.is_float:
        return replace(x, operand=builder.let(ops.ABS, x.type, x).operand)
    if x.type == BOOL:
        return x
    is_negative = compare(builder, ops.LESS, x, literal(0))
    return select(builder, is_negative, arithmetic.negative(builder, x), x)


def _min_or_max(is_better: Op, builder: Builder, first: Any, /, *others: Any) -> Number:
    """As in Python, a later number replaces the best so far only if it is strictly better."""
    candidates = (first, *others) if others else first
    if not isinstance(candidates, tuple) or not candidates:
        raise LoweringError(f"min and max take several numbers, not {describe(first)}")
    best, *rest = (as_number(builder, x) for x in candidates)
    for x in rest:
        best = select(builder, compare(builder, is_better, x, best), x, best)
    return best


def _round(builder: Builder, value: Any, /, ndigits: Any = None) -> Any:
    x = arithmetic.positive(builder, as_number(builder, value))
    if ndigits is None:
        if x.dtype.is_float:
            x = replace(x, operand=builder.let(ops.RINT, x.type, x).operand)
        return checked_integer(builder, x, INDEX)
    digits = as_index(builder, ndigits)
    if not x.dtype.is_float:
        digits = _min_or_max(ops.LESS, builder, digits, literal(0))
    # A float64 holds powers of ten exactly up to 10**22, and an int64 up to 10**18.
    most = 22 if x.dtype.is_float else 18
    for pair in [(literal(-most), digits), (digits, literal(most))]:
        message = f"round takes {-most} to {most} digits in a kernel, not {{}}"
        builder.require(compare(builder, ops.LESS_EQUAL, *pair), ValueError, message, digits)
    if not x.dtype.is_float:
        ten, exponent = as_index(builder, literal(10)), arithmetic.negative(builder, digits)
        scale = builder.inline(library.integer_power, ten, exponent)
        return unchecked_cast(builder, builder.inline(library.round_integer, x, scale), x.type)
    if digits.constant is None:
        scale = builder.inline(library.power_of_ten, digits)
    else:
        scale = literal(10.0 ** min(abs(digits.constant), most))
    rounding = library.round_as_python if x.type == FLOAT else library.round_as_numpy
    return builder.inline(rounding, x, digits, scale)


def _divmod(builder: Builder, a: Any, b: Any, /) -> tuple[Number, ...]:
    operands = as_number(builder, a), as_number(builder, b)
    return tuple(binary(builder, op, *operands) for op in (ops.FLOOR_DIVIDE, ops.REMAINDER))


def _pow(builder: Builder, base: Any, exp: Any, mod: Any = None) -> Number:
    if mod is None:
        return binary(builder, ops.POW, as_number(builder, base), as_number(builder, exp))
    exponent, modulus = _natural(builder, "pow's exponent", exp), _python_int(builder, mod)
    is_positive = compare(builder, ops.LESS, literal(0), modulus)
    builder.require(is_positive, ValueError, "pow's modulus must be positive, not {}", modulus)
    rest = binary(builder, ops.REMAINDER, _python_int(builder, base), modulus)
    operands = (unchecked_cast(builder, x, _UINT64) for x in (rest, exponent, modulus))
    return cast(builder, builder.inline(library.modular_power, *operands), INDEX)


def as_integer(builder: Builder, value: Any) -> Number:
    """Returns an integer or a bool with its own type, and a result of ``math.floor`` as an int."""
    x = as_number(builder, value)
    return as_index(builder, x) if x.dtype.is_float else x


def _python_int(builder: Builder, value: Any) -> Number:
    return checked_integer(builder, as_integer(builder, value), INDEX)


def _natural(builder: Builder, name: str, value: Any) -> Number:
    x = _python_int(builder, value)
    is_natural = compare(builder, ops.LESS_EQUAL, literal(0), x)
    builder.require(is_natural, ValueError, f"{name} must not be negative, but is {{}}", x)
    return x


def magnitude(builder: Builder, x: Number) -> Number:
    """Returns an integer's absolute value as an unsigned integer, which always holds it."""
    return unchecked_cast(builder, _abs(builder, x), Type(x.dtype.unsigned))


def bit_count(builder: Builder, value: Any) -> Number:
    bits = cast(builder, magnitude(builder, as_integer(builder, value)), _UINT64)
    return cast(builder, builder.inline(library.bit_count, bits), INDEX)


def _fold_integers(function: Any, first: int, builder: Builder, *values: Any) -> Number:
    """Lowers ``math.gcd`` or ``math.lcm``, whose result for no arguments is ``first``."""
    sizes = [cast(builder, magnitude(builder, as_integer(builder, x)), _UINT64) for x in values]
    result = functools.reduce(
        functools.partial(builder.inline, function), sizes or [literal(first)]
    )
    return checked_integer(builder, result, INDEX)


def _isqrt(builder: Builder, value: Any, /) -> Number:
    n = as_integer(builder, value)
    if n.dtype is not DType.UINT64:
        n = unchecked_cast(builder, _natural(builder, "isqrt's argument", n), _UINT64)
    return cast(builder, builder.inline(library.isqrt, n), INDEX)


def _arrangements(name: str, builder: Builder, n: Any, k: Any, /) -> Number:
    """Lowers ``math.comb``, ``perm`` or ``factorial``."""
    given = [_natural(builder, f"{name}'s argument", x) for x in (n, k)]
    result = cast(builder, builder.inline(library.arrangements, *given, name != "comb"), INDEX)
    message = f"{name} of {{}} does not fit int64; compute in floats, with math.lgamma"
    fits = compare(builder, ops.LESS_EQUAL, literal(0), result)
    builder.require(fits, OverflowError, message, given[0])
    return result


def _perm(builder: Builder, n: Any, k: Any = None, /) -> Number:
    return _arrangements("perm", builder, n, n if k is None else k)


def _factorial(builder: Builder, n: Any, /) -> Number:
    return _arrangements("factorial", builder, n, n)


def _listed(builder: Builder, sequence: Any) -> list[Number]:
    return [as_number(builder, x) for x in iteration.listed(builder, sequence)]


def _pairs(builder: Builder, p: Any, q: Any) -> list[tuple[Number, Number]]:
    a, b = _listed(builder, p), _listed(builder, q)
    if len(a) != len(b):
        raise LoweringError(f"the sequences must have one length, not {len(a)} and {len(b)}")
    return list(zip(a, b, strict=True))


def _prod(builder: Builder, sequence: Any, /, *, start: Any = None) -> Number:
    first = literal(1) if start is None else as_number(builder, start)
    multiply = functools.partial(binary, builder, ops.MULTIPLY)
    return functools.reduce(multiply, _listed(builder, sequence), first)


def _dist(builder: Builder, p: Any, q: Any, /) -> Number:
    pairs = [as_floats(builder, pair, 2) for pair in _pairs(builder, p, q)]
    return _hypot(builder, *[binary(builder, ops.SUBTRACT, *x) for x in pairs] or [literal(0.0)])


def _fmod(builder: Builder, a: Number, b: Number) -> Number:
    if not promote(a.type, b.type).dtype.is_float:
        arithmetic.require_nonzero_divisor(builder, b)
    return _promote_and_apply(builder, ops.FMOD, [a, b])


def _conj(builder: Builder, x: Number) -> Number:
    return cast(builder, x, Type(DType.INT8)) if x.type == BOOL else x


def _where(builder: Builder, condition: Number, yes: Number, no: Number) -> Number:
    return select(builder, cast(builder, condition, BOOL), yes, no)


def _to_whole(op: Op, builder: Builder, x: Number) -> Number:
    """Lowers NumPy's ``floor``, ``ceil`` or ``trunc``, which keep their argument's type."""
    return builder.let(op, x.type, x) if x.dtype.is_float else x


def _to_whole_as_int(op: Op, builder: Builder, value: Any, /) -> Number:
    """Lowers ``math.floor``, ``ceil`` or ``trunc``.

    Python returns an int. The kernel keeps a float argument's type, and marks the result as usable
    where an integer is needed.
    """
    given = as_number(builder, value)
    if given.is_whole:
        return given
    x = _to_whole(op, builder, given)
    if x.dtype.is_float:
        return replace(x, is_whole=True, is_exact=True, python_int_flag=TRUE)
    return x if x.dtype is DType.UINT64 else cast(builder, x, INDEX)


def _log(builder: Builder, x: Any, base: Any = None, /) -> Number:
    natural = _math(ops.LOG, builder, x)
    if base is None:
        return natural
    return binary(builder, ops.DIVIDE, natural, _math(ops.LOG, builder, base))


def _hypot(builder: Builder, first: Any, /, *others: Any) -> Number:
    hypot = functools.partial(_math, ops.HYPOT, builder)
    return functools.reduce(hypot, others, _math(ops.ABS, builder, first))


def _ldexp(builder: Builder, x: Any, exponent: Any, /) -> Any:
    return builder.inline(library.ldexp, *as_floats(builder, (x,), 1), as_index(builder, exponent))


def _nextafter(builder: Builder, x: Any, y: Any, /) -> Any:
    x, y = as_floats(builder, (x, y), 2)
    result = builder.inline(library.nextafter, x, y, np.dtype(f"i{x.dtype.size}"))
    return cast(builder, result, x.type)


# The entries, besides the operators, that give whole numbers from whole numbers.
_KEEP_WHOLE = ("minimum", "maximum", "clip", "sign", "square")
_ROUNDINGS = (ops.FLOOR, ops.CEIL, ops.TRUNC)

# The entries of the table that need more than `_promote_and_apply`, by name.
_TABLE_LOWERINGS: dict[str, Callable[..., Number]] = {
    "negative": arithmetic.negative,
    "positive": arithmetic.positive,
    "bitwise_invert": arithmetic.invert,
    "abs": _abs,
    "conj": _conj,
    "where": _where,
    "fmod": _fmod,
    "nextafter": _nextafter,
    **{op.name: functools.partial(_to_whole, op) for op in _ROUNDINGS},
}

# The lowering of each Python function. It receives the builder, and then the call's arguments.
# A `math` function computes the table's entry of the same name, unless a later line replaces that.
LOWERINGS: dict[Any, Callable[..., Any]] = {
    **{
        getattr(math, name): functools.partial(_math, op)
        for name, op in ops.TABLE.items()
        if hasattr(math, name)
    },
    **{getattr(math, op.name): functools.partial(_to_whole_as_int, op) for op in _ROUNDINGS},
    math.fabs: functools.partial(_math, ops.ABS),
    math.log: _log,
    math.hypot: _hypot,
    math.ldexp: _ldexp,
    math.nextafter: _nextafter,
    math.remainder: functools.partial(_from_library, library.ieee_remainder, 2),
    math.isclose: functools.partial(_from_library, library.isclose, 2),
    math.degrees: functools.partial(_from_library, library.degrees, 1),
    math.radians: functools.partial(_from_library, library.radians, 1),
    math.modf: functools.partial(_from_library, library.modf, 1),
    math.frexp: functools.partial(_from_library, library.frexp, 1),
    math.ulp: functools.partial(_from_library, library.ulp, 1),
    math.gcd: functools.partial(_fold_integers, library.gcd, 0),
    math.lcm: functools.partial(_fold_integers, library.lcm, 1),
    math.isqrt: _isqrt,
    math.comb: functools.partial(_arrangements, "comb"),
    math.perm: _perm,
    math.factorial: _factorial,
    math.prod: _prod,
    math.dist: _dist,
    int: functools.partial(convert, INDEX),
    float: functools.partial(convert, FLOAT),
    bool: functools.partial(convert, PYTHON_BOOL),
    len: _len,
    abs: _abs,
    min: functools.partial(_min_or_max, ops.LESS),
    max: functools.partial(_min_or_max, ops.GREATER),
    round: _round,
    divmod: _divmod,
    pow: _pow,
    library.primitive: _primitive,
}
