"""Conversions to integers that raise, as Python's do, where a cast would change the value."""

from __future__ import annotations

from typing import TYPE_CHECKING

from raddle._compiler.frontend.values import BOOL, INDEX, INT, Number, Type, from_python
from raddle._compiler.ir.nodes import SIZES, integer_range, is_float, is_signed

if TYPE_CHECKING:
    from raddle._compiler.frontend.builder import Builder

# Below 2 to this power, a float holds every integer.
PRECISION = {"bfloat16": 8, "float16": 11, "float32": 24, "float64": 53}


def exact_integer(builder: Builder, x: Number, to: Type, only_if: Number | None = None) -> Number:
    """``x``, truncated if it is a float. The result is checked only where ``only_if`` holds."""
    require_unrounded(builder, x)
    # The builder refuses a literal that does not fit before anything runs.
    if x.type != INT or x.constant is None:
        low, high = integer_range(to.dtype)
        holds = _fits(builder, x, to.dtype)
        if only_if is not None:
            holds = builder.select(only_if, holds, from_python(True))
        message = f"{{}} is out of bounds for {to.dtype}, which holds {low} to {high}"
        builder.require(holds, OverflowError, message, x)
    return builder.unchecked_cast(x, to)


def _fits(builder: Builder, x: Number, dtype: str) -> Number:
    low, high = integer_range(dtype)
    holds: Number = from_python(x.constant is None or low - 1 < x.constant < high + 1)
    if x.constant is not None or x.type.dtype == "bool":
        return holds
    if is_float(x.type.dtype):
        x = Number(x.operand, Type(x.type.storage))
        is_exact = not is_signed(dtype) or 8 * SIZES[dtype] <= PRECISION[x.type.dtype]
        tests = [
            ("less", from_python(low - 1.0), x)
            if is_exact
            else ("less_equal", from_python(float(low)), x),
            ("less", x, from_python(float(high + 1))),
        ]
    else:
        own_low, own_high = integer_range(x.type.dtype)
        tests = [("less_equal", from_python(low), x)] * (own_low < low)
        tests += [("less_equal", x, from_python(high))] * (own_high > high)
    for test in tests:
        own = builder.compare(*test)
        holds = own if holds.constant else builder.let("and", BOOL, holds, own)
    return holds


def for_element(builder: Builder, x: Number, dtype: str) -> Number:
    """``x`` as an element of an array. NumPy lets its own integers wrap into an unsigned one."""
    to = Type(dtype)
    if is_float(dtype) or to == BOOL:
        return builder.cast(x, to)
    if is_float(x.type.dtype):
        return exact_integer(builder, x, to)
    if builder.follows_numba:
        return builder.unchecked_cast(x, to)
    if is_signed(dtype):
        return exact_integer(builder, x, to)
    require_python_int_fits(builder, x, to)
    return builder.unchecked_cast(x, to)


def require_python_int_fits(builder: Builder, x: Number, to: Type) -> None:
    """Checks the range of ``x`` only where Python would hold a plain int, as NumPy does."""
    if x.is_python_int.constant is not False:
        exact_integer(builder, x, to, x.is_python_int)


def require_unrounded(builder: Builder, x: Number) -> None:
    """Raises if ``x`` is a float in place of an int, and so large that it may have been rounded."""
    if x.is_whole and not x.is_exact:
        bits, dtype = PRECISION[x.type.dtype], x.type.dtype
        limit, size = from_python(2.0**bits), builder.let("abs", x.type, x)
        holds = builder.logical_not(builder.compare("less_equal", limit, size))
        message = (
            f"a {dtype} serves as an integer only below 2**{bits}, and this is {{}};"
            " apply int() before the arithmetic"
        )
        builder.require(holds, OverflowError, message, x)


def require_unrounded_if_widened(builder: Builder, to: Type, *numbers: Number) -> None:
    """A later check would use the limit of the wider type, and miss rounding in the narrower."""
    for x in numbers:
        if x.type.dtype != to.dtype:
            require_unrounded(builder, x)


def whole_float_as_index(builder: Builder, x: Number) -> Number:
    """Converts a float from ``math.floor`` or its like. It raises if that is NaN or too large."""
    bits, dtype = PRECISION[x.type.dtype], x.type.dtype
    holds = builder.compare("less", builder.let("abs", x.type, x), from_python(2.0**bits))
    message = f"a {dtype} serves as an integer only below 2**{bits}, and this is {{}}; use int()"
    builder.require(holds, OverflowError, message, x)
    return builder.unchecked_cast(x, INDEX)
