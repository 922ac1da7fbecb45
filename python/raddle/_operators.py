"""Operators between one of our arrays and a type that handles them itself."""

import operator
from typing import Any

from raddle._api.creation import full_like
from raddle._raddle import Array

# For each of our functions, its operator and the method that the right operand answers it with.
_OPERATORS = {
    "add": ("add", "radd"),
    "subtract": ("sub", "rsub"),
    "multiply": ("mul", "rmul"),
    "divide": ("truediv", "rtruediv"),
    "floor_divide": ("floordiv", "rfloordiv"),
    "remainder": ("mod", "rmod"),
    "pow": ("pow", "rpow"),
    "matmul": ("matmul", "rmatmul"),
    "bitwise_and": ("and", "rand"),
    "bitwise_or": ("or", "ror"),
    "bitwise_xor": ("xor", "rxor"),
    "bitwise_left_shift": ("lshift", "rlshift"),
    "bitwise_right_shift": ("rshift", "rrshift"),
    "equal": ("eq", "eq"),
    "not_equal": ("ne", "ne"),
    "less": ("lt", "gt"),
    "less_equal": ("le", "ge"),
    "greater": ("gt", "lt"),
    "greater_equal": ("ge", "le"),
}


def defer(name: str, own: Array, other: Any, reflected: bool) -> Any:
    """``own op other``, or if ``reflected``, ``other op own`` after ``other`` has declined it.

    Python would answer an ``==`` that both sides decline with a plain ``False``.
    """
    plain, mirrored = _OPERATORS[name]
    is_equality, is_array = plain in ("eq", "ne"), hasattr(other, "shape")
    if not reflected and (method := getattr(type(other), f"__{mirrored}__", None)):
        result = method(other, own)
        if result is not NotImplemented and not (is_array and isinstance(result, bool)):
            return result
    if is_array and hasattr(other, "__array_priority__") and own.device == "cpu":
        # Types such as Dask's arrays and np.matrix know only NumPy's arrays.
        operands = (other, own.numpy()) if reflected else (own.numpy(), other)
        return getattr(operator, f"__{plain}__")(*operands)
    if not is_equality:
        return NotImplemented
    if is_array:
        raise TypeError(
            f"an array on {own.device} cannot be compared with {type(other).__name__};"
            " convert one of them"
        )
    # As in NumPy, no element equals an unrelated object.
    return full_like(own, plain == "ne", bool)[()]
