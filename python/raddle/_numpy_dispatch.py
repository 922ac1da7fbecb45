"""What happens when a NumPy ufunc, or an operator of a NumPy array, meets one of our arrays."""

from typing import Any

import numpy as np

import raddle
from raddle._raddle import Array, Function


def array_ufunc(ufunc: np.ufunc, method: str, inputs: tuple[Any, ...], **options: Any) -> Any:
    ours: Any = getattr(raddle, ufunc.__name__, None)
    operands = (inputs[0], *inputs[2:]) if method == "at" else inputs + options.get("out", ())
    if (
        (isinstance(ours, Function) or ufunc in (np.matmul, np.vecdot))
        and ufunc is getattr(np, ufunc.__name__, None)
        and all(map(_is_numeric, operands))
    ):
        if method == "at" and ufunc.__name__ in _UPDATES:
            return ours.at(*inputs)
        if method == "__call__" and options.keys() <= {"out"}:
            return ours(*inputs, *options.get("out", ()))

    # The caller asked for a function of NumPy's that raddle lacks, so NumPy runs it.
    outputs = options.get("out", ())
    options = {name: _for_numpy(ufunc, value) for name, value in options.items()}
    result = getattr(ufunc, method)(*_for_numpy(ufunc, inputs), **options)
    return outputs[0] if len(outputs) == 1 else result


def without_arrays(nested: Any) -> Any:
    """Nested lists with each of our arrays replaced by NumPy's."""
    if isinstance(nested, list | tuple):
        return [without_arrays(item) for item in nested]
    return nested.numpy() if isinstance(nested, Array) else nested


_UPDATES = {"add", "subtract", "multiply", "maximum", "minimum"}


def _is_numeric(operand: object) -> bool:
    """Subclasses such as masked arrays, and other libraries' types, keep their own rules."""
    if type(operand) is np.ndarray or isinstance(operand, np.generic):
        return operand.dtype.char in "?bhilqBHILQefdFD" or operand.dtype.name == "bfloat16"
    return isinstance(operand, Array | int | float | complex | list | tuple)


def _for_numpy(ufunc: np.ufunc, value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(_for_numpy(ufunc, item) for item in value)
    if not isinstance(value, Array):
        return value
    if value.device != "cpu":
        raise TypeError(
            f"numpy.{ufunc.__name__} cannot run on {value.device}; pass x.numpy() to use the host"
        )
    return value.numpy()
