"""Calls anything that is not a function of the user's."""

from __future__ import annotations

import inspect
import math
from typing import Any

import ml_dtypes
import numpy as np

from raddle._api.operation_table import BY_ANY_NAME
from raddle._compiler.arrays.frontend.library import (  # noqa: F401 (these fill the registry)
    combinations,
    composites,
    creation,
    iterators,
    linear_algebra,
    products,
    sorting,
)
from raddle._compiler.arrays.frontend.library.conversions import (
    converted,
    numpy_operand,
    require_same_kind,
)
from raddle._compiler.arrays.frontend.library.elementwise import select
from raddle._compiler.arrays.frontend.library.python import Method, static_key
from raddle._compiler.arrays.frontend.library.registry import IMPLEMENTATIONS, find
from raddle._compiler.arrays.frontend.values import (
    LocalDict,
    LocalList,
    Tensor,
    graph,
    to_dtype,
    trace,
)
from raddle._compiler.reading.errors import LoweringError

# The functions that are called at compile time, since their results do not depend on any data.
_COMPILE_TIME = np.finfo, np.iinfo, np.dtype, np.issubdtype, np.result_type, ml_dtypes.finfo
_READING_METHODS = {"get", "items", "keys", "values", "index", "count", "_asdict", "_replace"}
_ADVICE = {
    "print": "call .py_func on one group to debug it",
    "set": "use np.unique",
    "isinstance": "pass a bool or a string that says which case it is",
    "split": "take slices",
    "next": "write a for loop with break",
    "map": "use a comprehension, or operations on whole arrays",
    "filter": "index with a mask",
}


def is_builtin(function: Any) -> bool:
    """Whether ``call_builtin`` handles a function, even if it is written in Python."""
    package = (getattr(function, "__module__", None) or "").partition(".")[0]
    return find(function) is not None or package in ("numpy", "raddle", "scipy")


def call_builtin(function: Any, arguments: list[Any], keywords: dict[str, Any]) -> Any:
    name = getattr(function, "__name__", repr(function))
    if isinstance(function, Method):
        name, arguments = function.name, [function.owner, *arguments]
        implementation = IMPLEMENTATIONS[f".{name}"]
    elif found := find(function):
        name, implementation = found[0].removeprefix("builtins."), found[1]
    else:
        return _call_other(name, function, arguments, keywords)
    if (out := keywords.pop("out", None)) is not None:
        mask = keywords.pop("where", True) if name in BY_ANY_NAME else True
        return _stored(
            call_builtin(function, arguments[isinstance(function, Method) :], keywords), out, mask
        )
    try:
        inspect.signature(implementation).bind(*arguments, **keywords)
    except TypeError as mistake:
        raise LoweringError(f"in {trace().subject}, {name}: {mistake}") from None
    except ValueError:
        # Some of Python's own callables have no signature, and check their arguments themselves.
        pass
    return implementation(*arguments, **keywords)


def _stored(result: Any, out: Any, mask: Any) -> Tensor:
    if not isinstance(result, Tensor) or not isinstance(out, Tensor) or not out.ndim:
        raise LoweringError("out= takes one array that has axes; assign the result instead")
    require_same_kind(result, out)
    out[...] = select(mask, converted(result, out.dtype), out)
    return out


def _call_other(name: str, function: Any, arguments: list[Any], keywords: dict[str, Any]) -> Any:
    if isinstance(function, type) and issubclass(function, np.generic | ml_dtypes.bfloat16):
        value = arguments[0] if arguments else 0
        return converted(function(value) if isinstance(value, str) else value, to_dtype(function))
    if isinstance(function, type) and hasattr(function, "_make"):
        return function(*arguments, **keywords)
    if any(function is own for own in _COMPILE_TIME):
        return function(*(numpy_operand(x) if isinstance(x, Tensor) else x for x in arguments))
    owner = getattr(function, "__self__", None)
    if isinstance(owner, dict) and name in ("get", "pop", "setdefault") and arguments:
        arguments = [static_key(arguments[0]), *arguments[1:]]
    if isinstance(owner, tuple | list | dict) and name in _READING_METHODS:
        return function(*arguments, **keywords)
    if isinstance(owner, LocalList | LocalDict):
        require_changeable(owner)
        return function(*arguments, **keywords)
    if (owner is math or isinstance(owner, str) or function is ord) and not any(
        isinstance(x, Tensor) for x in arguments
    ):
        return function(*arguments, **keywords)
    advice = _ADVICE.get(name, "write it with the functions that the manual lists")
    if name in IMPLEMENTATIONS:
        advice = f"use NumPy's or raddle's {name}"
    raise LoweringError(f"{trace().subject} cannot call {name}; {advice}")


def require_changeable(container: Any) -> None:
    if not isinstance(container, LocalList | LocalDict) or container.region is None:
        raise LoweringError(
            "a per_segment function may change only the arrays, lists and dicts that it made, and"
            " no list or dict that a branch has chosen; change a copy"
        )
    if container.region is not graph().region:
        raise LoweringError(
            "a list or dict cannot change in a branch or loop that depends on the data;"
            " store into an array from np.zeros, or select with a mask"
        )
