"""Operators between a raddle array and a foreign type that implements the operator itself."""

import operator
from typing import Any

from raddle._api.creation import full_like
from raddle._raddle import Array

# For each raddle function, the names of its operator method and of the reflected method.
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
    """Evaluates ``own op other``, or if ``reflected``, ``other op own``, which ``other`` declined.

    Returning ``NotImplemented`` is not enough: if both operands decline ``==``, Python returns a
    single ``False`` instead of comparing the elements.
    """
    forward, reflection = _OPERATORS[name]
    is_equality, is_array = forward in ("eq", "ne"), hasattr(other, "shape")
    if not reflected and (method := getattr(type(other), f"__{reflection}__", None)):
        result = method(other, own)
        if result is not NotImplemented and not (is_array and isinstance(result, bool)):
            return result
    if is_array and hasattr(other, "__array_priority__") and own.device == "cpu":
        # Types such as Dask's arrays and np.matrix accept only NumPy arrays as operands.
        operands = (other, own.numpy()) if reflected else (own.numpy(), other)
        return getattr(operator, f"__{forward}__")(*operands)
    if not is_equality:
        return NotImplemented
    if is_array:
        raise TypeError(
            f"an array on {own.device} cannot be compared with {type(other).__name__};"
            " convert one of them"
        )
    # As in NumPy, no element equals an unrelated object.
    return full_like(own, forward == "ne", bool)[()]
