"""Lowers Python's operators, by NumPy's rules for numbers."""

from __future__ import annotations

import contextlib
import functools
import operator
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from raddle._compiler.frontend.builder import Builder
from raddle._compiler.frontend.scalars import library
from raddle._compiler.frontend.scalars.conversions import (
    cast,
    implies,
    require_unrounded,
    require_unrounded_if_widened,
    unchecked_cast,
    whole_float_as_index,
)
from raddle._compiler.frontend.values import (
    BOOL,
    FALSE,
    FLOAT,
    INT,
    PYTHON_BOOL,
    TRUE,
    Number,
    Type,
    literal,
    promote,
)
from raddle._compiler.ir import Const, DType, Op, ops
from raddle._compiler.reading.errors import LoweringError

# Python's own operators, which fold constants.
BINARY_OPERATORS: dict[Op, Callable[[Any, Any], Any]] = {
    ops.ADD: operator.add,
    ops.SUBTRACT: operator.sub,
    ops.MULTIPLY: operator.mul,
    ops.DIVIDE: operator.truediv,
    ops.FLOOR_DIVIDE: operator.floordiv,
    ops.REMAINDER: operator.mod,
    ops.POW: operator.pow,
    ops.AND: operator.and_,
    ops.OR: operator.or_,
    ops.XOR: operator.xor,
    ops.LEFT_SHIFT: operator.lshift,
    ops.RIGHT_SHIFT: operator.rshift,
}
COMPARISONS: dict[Op, Callable[[Any, Any], Any]] = {
    ops.EQUAL: operator.eq,
    ops.NOT_EQUAL: operator.ne,
    ops.LESS: operator.lt,
    ops.LESS_EQUAL: operator.le,
    ops.GREATER: operator.gt,
    ops.GREATER_EQUAL: operator.ge,
}
_SWAPPED = {ops.GREATER: ops.LESS, ops.GREATER_EQUAL: ops.LESS_EQUAL}
BITWISE = (ops.AND, ops.OR, ops.XOR)
_SHIFTS = (ops.LEFT_SHIFT, ops.RIGHT_SHIFT)
_DIVISIONS = (ops.FLOOR_DIVIDE, ops.REMAINDER)
# The operations that give whole numbers from whole numbers.
_KEEP_WHOLE = (ops.ADD, ops.SUBTRACT, ops.MULTIPLY, *_DIVISIONS)


def compute_in(builder: Builder, op: Op, common: Type, *operands: Number) -> Number:
    """Casts the operands to one type, applies the operation, and rounds the result to that type."""
    result = builder.let(op, Type(common.storage), *[cast(builder, x, common) for x in operands])
    return cast(builder, result, common)


def select(builder: Builder, condition: Number, yes: Number, no: Number) -> Number:
    """Returns ``yes if condition else no``, in the type that both promote to."""
    common = promote(yes.type, no.type)
    is_whole = common.dtype.is_float and yes.serves_as_int and no.serves_as_int
    if is_whole:
        require_unrounded_if_widened(builder, common, yes, no)
    flag = _select_flag(builder, condition, yes.is_python_int, no.is_python_int)
    if condition.constant is not None:
        chosen = cast(builder, yes if condition.constant else no, common)
    else:
        yes = cast(builder, yes, common, condition)
        if no.type != common:
            no = cast(builder, no, common, logical_not(builder, condition))
        chosen = builder.let(ops.SELECT, common, condition, yes, no)
    return Number(chosen.operand, common, is_whole, python_int_flag=flag)


def _select_flag(builder: Builder, condition: Number, yes: Number, no: Number) -> Number:
    """Selects between two ``is_python_int`` flags. Library code never reads the result."""
    if condition.constant is not None:
        return yes if condition.constant else no
    if yes == no or builder.is_in_library:
        return no
    return builder.let(ops.SELECT, BOOL, condition, yes, no)


def binary(builder: Builder, op: Op, a: Number, b: Number) -> Number:
    """Lowers an arithmetic or bitwise operator, and tracks where Python would hold an int."""
    if builder.is_in_library:
        return _binary(builder, op, a, b)
    if op in BITWISE or op in _SHIFTS:
        a, b = (whole_float_as_index(builder, x) if x.is_whole else x for x in (a, b))
    is_whole = (a.is_whole or b.is_whole) and a.serves_as_int and b.serves_as_int
    is_whole = is_whole and (op in _KEEP_WHOLE or (op is ops.POW and (b.constant or 0) > 0))
    are_python_ints = _select_flag(builder, a.is_python_int, b.is_python_int, FALSE)
    common = promote(a.type, b.type)
    if op is ops.DIVIDE or (op in _DIVISIONS and common.dtype.is_float):
        require_nonzero_divisor(builder, b, are_python_ints)
    if is_whole:
        require_unrounded_if_widened(builder, common, a, b)
    if is_whole and op in _DIVISIONS and not a.is_exact:
        # Check the dividend now. A later check of the result, which can be small, would miss that
        # the dividend was rounded.
        require_unrounded(builder, replace(cast(builder, a, common), is_whole=True))
    result = _binary(builder, op, *builder.dialect.operands(builder, op, a, b))
    flag = None if op is ops.DIVIDE else are_python_ints
    return Number(result.operand, result.type, is_whole, python_int_flag=flag)


def _binary(builder: Builder, op: Op, a: Number, b: Number) -> Number:
    common = promote(a.type, b.type)
    if common == PYTHON_BOOL and op not in BITWISE:
        common = INT
    if (op in BITWISE or op in _SHIFTS) and common.dtype.is_float:
        raise LoweringError(
            f"bit operations need integers, but {a.dtype} and {b.dtype} make {common.dtype}"
        )
    if common.weakness and (folded := _fold(op, a, b)):
        return folded if folded.type == FLOAT or common == INT else cast(builder, folded, common)
    if common == BOOL:
        if op is ops.SUBTRACT:
            raise LoweringError("bool has no minus; use ^, or cast first")
        op = {ops.ADD: ops.OR, ops.MULTIPLY: ops.AND}.get(op, op)
        common = common if op in BITWISE else Type(DType.INT8)
    if op in _DIVISIONS and not common.dtype.is_float:
        require_nonzero_divisor(builder, b)
    if op in _SHIFTS and common.weakness:
        is_nonnegative = compare(builder, ops.LESS_EQUAL, literal(0), b)
        builder.require(is_nonnegative, ValueError, "the shift count {} is negative", b)
    if op is ops.DIVIDE and not common.dtype.is_float:
        common = FLOAT if common.weakness else Type(DType.FLOAT64)
    return _power(builder, a, b, common) if op is ops.POW else compute_in(builder, op, common, a, b)


def require_nonzero_divisor(
    builder: Builder, divisor: Number, only_if: Number | None = None
) -> None:
    is_needless = divisor.constant or (only_if and only_if.constant is False)
    if is_needless or not builder.dialect.checks_divisors:
        return
    is_allowed = implies(builder, only_if, cast(builder, divisor, BOOL))
    builder.require(is_allowed, ZeroDivisionError, "integer division by zero")


def _power(builder: Builder, a: Number, b: Number, common: Type) -> Number:
    most = ops.MAX_MULTIPLIED_POWER
    if b.constant and b.constant in range(-most if common.dtype.is_float else 0, most + 1):
        return _multiplied_power(builder, a, int(b.constant), common)
    if common.dtype.is_float and b.constant == 0.5:
        return compute_in(builder, ops.SQRT, common, a)
    if common.dtype.is_float and b.constant and b.constant - 0.5 in range(-most, most):
        return _multiplied_power(builder, a, b.constant, common)
    if common.dtype.is_float:
        return compute_in(builder, ops.POW, common, a, b)
    message = "an integer cannot be raised to the power {}; cast it to a float"
    if b.constant is not None and b.constant < 0:
        raise LoweringError(message.format(b.constant))
    if b.constant is None and b.dtype.is_signed:
        builder.require(compare(builder, ops.LESS_EQUAL, literal(0), b), ValueError, message, b)
    operands = [cast(builder, x, Type(common.dtype)) for x in (a, b)]
    return cast(builder, builder.inline(library.integer_power, *operands), common)


def _multiplied_power(builder: Builder, base: Number, exponent: float, common: Type) -> Number:
    """Raises to a constant multiple of 1/2, other than 0. A 16-bit float is rounded only once."""
    storage, whole = Type(common.storage), int(abs(exponent))
    squares = [Number(cast(builder, base, common).operand, storage)]
    while whole >> len(squares):
        squares.append(builder.let(ops.MULTIPLY, storage, squares[-1], squares[-1]))
    factors = [x for bit, x in enumerate(squares) if whole >> bit & 1]
    if exponent % 1:
        factors.append(builder.let(ops.SQRT, storage, squares[0]))
    result = functools.reduce(functools.partial(builder.let, ops.MULTIPLY, storage), factors)
    if exponent % 1:
        # The square root of -0.0 is -0.0, but its other fractional powers have no minus sign.
        result = builder.let(ops.ABS, storage, result)
    if exponent < 0:
        result = builder.let(ops.DIVIDE, storage, cast(builder, literal(1.0), storage), result)
    return cast(builder, builder.let(ops.COPY, storage, result), common)


def compare(builder: Builder, op: Op, a: Number, b: Number) -> Number:
    """Lowers a comparison. Integers are compared exactly, whatever their types."""
    a, b = builder.dialect.operands(builder, op, a, b)
    if op in _SWAPPED:
        op, a, b = _SWAPPED[op], b, a
    result = PYTHON_BOOL if a.type.weakness and b.type.weakness else BOOL
    return Number(_compare(builder, op, a, b).operand, result)


def _compare(builder: Builder, op: Op, a: Number, b: Number) -> Number:
    common = promote(a.type, b.type)
    if common.weakness and (folded := _fold(op, a, b)):
        return folded
    if a.dtype.is_float or b.dtype.is_float:
        return builder.let(op, BOOL, cast(builder, a, common), cast(builder, b, common))
    if common.dtype is DType.BOOL:
        common = Type(DType.UINT8)
    # Two integers promote to a float only if one of them is a uint64.
    low, high = (DType.UINT64 if common.dtype.is_float else common.dtype).bounds
    for x, sign in [(a, 1), (b, -1)]:
        # The result of the comparison if `x` is below the other operand, and if it is above.
        if_below, if_above = literal(COMPARISONS[op](0, sign)), literal(COMPARISONS[op](sign, 0))
        if x.type == INT and x.constant is not None:
            if not low <= x.constant <= high:
                return if_below if x.constant < low else if_above
        elif x.dtype.is_signed and DType.UINT64 in (a.dtype, b.dtype):
            bits = [unchecked_cast(builder, y, Type(DType.UINT64)) for y in (a, b)]
            as_unsigned = builder.let(op, BOOL, *bits)
            return select(builder, compare(builder, ops.LESS, x, literal(0)), if_below, as_unsigned)
        elif x.type == INT:
            common = Type(DType.INT64)
    return builder.let(op, BOOL, cast(builder, a, common), cast(builder, b, common))


def negative(builder: Builder, x: Number) -> Number:
    if x.type == BOOL:
        raise LoweringError("bool has no minus; use not, or cast first")
    x = positive(builder, x)
    if x.type.weakness and x.constant is not None:
        return replace(x, operand=literal(-x.constant).operand)
    if x.dtype.is_float:
        return replace(x, operand=builder.let(ops.NEGATIVE, x.type, x).operand)
    if not x.dtype.is_signed:
        # Negation wraps around in the number's own type, even in a dialect that widens operands.
        return _binary(builder, ops.SUBTRACT, literal(0), x)
    return binary(builder, ops.SUBTRACT, literal(0), x)


def positive(builder: Builder, x: Number) -> Number:
    """Lowers ``+x``, which turns a Python bool into an int."""
    return cast(builder, x, INT) if x.type == PYTHON_BOOL else x


def logical_not(builder: Builder, x: Number) -> Number:
    """Negates a bool, and keeps its type."""
    if x.constant is not None:
        return Number(Const(not x.constant, DType.BOOL), x.type)
    return builder.let(ops.XOR, x.type, x, TRUE)


def invert(builder: Builder, x: Number) -> Number:
    if x.type == BOOL:
        return logical_not(builder, x)
    x = whole_float_as_index(builder, x) if x.is_whole else x
    is_unsigned = x.dtype.is_integer and not x.dtype.is_signed
    return _binary(builder, ops.XOR, x, literal(x.dtype.bounds[1] if is_unsigned else -1))


def _fold(op: Op, a: Number, b: Number) -> Number | None:
    """Returns Python's result for two constants, or None if it would be an error or too large."""
    if a.constant is None or b.constant is None:
        return None
    if op in (ops.POW, ops.LEFT_SHIFT) and FLOAT not in (a.type, b.type) and abs(b.constant) > 1100:
        return None
    with contextlib.suppress(ArithmeticError, ValueError):
        result = (BINARY_OPERATORS.get(op) or COMPARISONS[op])(a.constant, b.constant)
        return None if isinstance(result, complex) else literal(result)
    return None
