"""Casts between types, with the range checks that Python and NumPy make."""

from __future__ import annotations

from raddle._compiler.frontend.builder import Builder
from raddle._compiler.frontend.scalars import library
from raddle._compiler.frontend.values import BOOL, INDEX, INT, TRUE, Number, Type, literal
from raddle._compiler.ir import Const, DType, Let, Op, Var, ops
from raddle._raddle import asarray

# Each float dtype holds every integer below 2 to this power.
PRECISION = {DType.BFLOAT16: 8, DType.FLOAT16: 11, DType.FLOAT32: 24, DType.FLOAT64: 53}


def cast(builder: Builder, x: Number, to: Type, only_if: Number | None = None) -> Number:
    """Converts implicitly. A Python int must fit an integer type, wherever ``only_if`` holds."""
    narrows = x.type in (INT, INDEX) and to.dtype.is_integer and to.dtype is not DType.INT64
    if narrows and not builder.dialect.wraps_integers and not builder.is_in_library:
        return checked_integer(builder, x, to, only_if)
    return unchecked_cast(builder, x, to)


def unchecked_cast(builder: Builder, x: Number, to: Type) -> Number:
    """Converts as ``astype`` does: an integer wraps around, a float saturates, and NaN gives 0."""
    if x.constant is not None:
        return _cast_constant(builder, x, to)
    if x.dtype is to.dtype or (x.dtype.is_half and to.dtype is DType.FLOAT32):
        return Number(x.operand, to)
    if to.dtype is DType.BOOL:
        return builder.let(ops.NOT_EQUAL, to, x, _cast_constant(builder, literal(0), x.type))
    if to.dtype.is_half:
        rounded = decode_half(builder, _encode_half(builder, x, to.dtype), to.dtype)
        return Number(rounded.operand, to)
    return builder.let(ops.CAST, to, x)


def _cast_constant(builder: Builder, x: Number, to: Type) -> Number:
    value = x.constant
    if x.type == INT and to.dtype.is_integer:
        low, high = to.dtype.bounds
        if builder.dialect.wraps_integers:
            value = (value - low) % (high - low + 1) + low
        elif not low <= value <= high:
            message = f"{value} is out of bounds for {to.dtype}, which holds {low} to {high}"
            builder.overflow, value = builder.overflow or builder.position.error(message), 1
    elif x.dtype is not to.dtype:
        exact = float(value) if x.type == INT and abs(value) >> 63 else value
        array = asarray(exact, None if x.type == INT else x.dtype.value, "cpu")
        value = array.astype(to.dtype.value).item()
    return Number(Const(value, to.storage), to)


def _encode_half(builder: Builder, x: Number, half: DType) -> Number:
    """Returns the bits of the 16-bit float that is nearest to ``x``."""
    if x.dtype.size == 8 or (x.dtype.size == 4 and not x.dtype.is_float):
        x = builder.inline(library.round_to_odd, cast(builder, x, Type(DType.FLOAT64)))
    encode = library.to_float16 if half is DType.FLOAT16 else library.to_bfloat16
    bits: Number = builder.inline(encode, cast(builder, x, Type(DType.FLOAT32)))
    return bits


def decode_half(builder: Builder, bits: Number, half: DType) -> Number:
    """Returns the 16-bit float that has these bits."""
    decode = library.from_float16 if half is DType.FLOAT16 else library.from_bfloat16
    return Number(builder.inline(decode, bits).operand, Type(half))


def assign(builder: Builder, target: Number, value: Number) -> None:
    """Casts the value to the type of a variable, and assigns it."""
    assert isinstance(target.operand, Var)
    if target.is_whole:
        require_unrounded_if_widened(builder, target.type, value)
    source = cast(builder, value, target.type).operand
    builder.body.append(Let(target.operand, ops.COPY, (source,), position=builder.position))


def to_element(builder: Builder, x: Number, dtype: DType) -> Number:
    """Converts ``x`` for a store into an array. For a 16-bit float, the result is its bits."""
    to = Type(dtype)
    if dtype.is_half:
        return _encode_half(builder, x, dtype)
    if not dtype.is_integer:
        return cast(builder, x, to)
    if x.dtype.is_float:
        return checked_integer(builder, x, to)
    if builder.dialect.wraps_integers:
        return unchecked_cast(builder, x, to)
    if dtype.is_signed:
        return checked_integer(builder, x, to)
    # As in NumPy, a typed integer may wrap around in an unsigned array, but a Python int must fit.
    require_python_int_fits(builder, x, to)
    return unchecked_cast(builder, x, to)


def checked_integer(builder: Builder, x: Number, to: Type, only_if: Number | None = None) -> Number:
    """Truncates ``x`` to an integer type. The value must fit, wherever ``only_if`` holds."""
    require_unrounded(builder, x)
    # A literal that does not fit is a compile error, which `_cast_constant` reports.
    if x.type != INT or x.constant is None:
        low, high = to.dtype.bounds
        message = f"{{}} is out of bounds for {to.dtype}, which holds {low} to {high}"
        fits = implies(builder, only_if, _fits(builder, x, to.dtype))
        builder.require(fits, OverflowError, message, x)
    return unchecked_cast(builder, x, to)


def implies(builder: Builder, premise: Number | None, conclusion: Number) -> Number:
    """Returns the bool ``not premise or conclusion``. A missing premise counts as true."""
    if premise is None or premise.constant or conclusion.constant:
        return conclusion
    if premise.constant is not None:
        return TRUE
    return builder.let(ops.SELECT, BOOL, premise, conclusion, TRUE)


def _compare_with_bound(builder: Builder, op: Op, a: Number | float, b: Number | float) -> Number:
    """Compares a number with a Python number that is within the range of the number's type."""
    own = next(x.type for x in (a, b) if isinstance(x, Number))
    operands = (
        x if isinstance(x, Number) else _cast_constant(builder, literal(x), own) for x in (a, b)
    )
    return builder.let(op, BOOL, *operands)


def _fits(builder: Builder, x: Number, dtype: DType) -> Number:
    """Returns a bool that says whether ``x``, once truncated, is in an integer dtype's range."""
    low, high = dtype.bounds
    if x.constant is not None:
        return literal(low - 1 < x.constant < high + 1)
    tests: list[tuple[Op, Number | float, Number | float]] = []
    if x.dtype.is_float:
        x = Number(x.operand, Type(x.type.storage))
        # The test is `low - 1 < x`. If the float dtype is too coarse to hold `low - 1`, it holds
        # nothing between that and `low` either, so `low <= x` is equivalent.
        if dtype.is_signed and dtype.bits > PRECISION[x.dtype]:
            tests.append((ops.LESS_EQUAL, float(low), x))
        else:
            tests.append((ops.LESS, low - 1.0, x))
        tests.append((ops.LESS, x, float(high + 1)))
    else:
        if x.dtype.bounds[0] < low:
            tests.append((ops.LESS_EQUAL, low, x))
        if x.dtype.bounds[1] > high:
            tests.append((ops.LESS_EQUAL, x, high))
    results = [_compare_with_bound(builder, *test) for test in tests] or [TRUE]
    return results[0] if len(results) == 1 else builder.let(ops.AND, BOOL, *results)


def require_python_int_fits(builder: Builder, x: Number, to: Type) -> None:
    """Checks the range of ``x`` only where Python would hold an ``int``, as NumPy does."""
    if x.is_python_int.constant is not False:
        checked_integer(builder, x, to, x.is_python_int)


def require_unrounded(builder: Builder, x: Number) -> None:
    """Rejects a float that stands for an int, if it is so large that it may have been rounded."""
    if x.is_whole and not x.is_exact:
        bits, size = PRECISION[x.dtype], builder.let(ops.ABS, x.type, x)
        is_too_large = _compare_with_bound(builder, ops.LESS_EQUAL, 2.0**bits, size)
        message = (
            f"a {x.dtype} serves as an integer only below 2**{bits}, and this is {{}};"
            " apply int() before the arithmetic"
        )
        builder.require(builder.let(ops.XOR, BOOL, is_too_large, TRUE), OverflowError, message, x)


def require_unrounded_if_widened(builder: Builder, to: Type, *numbers: Number) -> None:
    """Applies ``require_unrounded`` to each number that is about to be cast to a wider type.

    A later check would use the limit of the wider type, and miss rounding in the narrower type.
    """
    for x in numbers:
        if x.dtype is not to.dtype:
            require_unrounded(builder, x)


def whole_float_as_index(builder: Builder, x: Number) -> Number:
    """Converts a float that stands for an int. A NaN or too large a value raises an error."""
    bits = PRECISION[x.dtype]
    fits = _compare_with_bound(builder, ops.LESS, builder.let(ops.ABS, x.type, x), 2.0**bits)
    message = f"a {x.dtype} serves as an integer only below 2**{bits}, and this is {{}}; use int()"
    builder.require(fits, OverflowError, message, x)
    return unchecked_cast(builder, x, INDEX)
