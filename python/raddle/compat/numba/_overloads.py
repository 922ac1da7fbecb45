"""Refuses a call for which Numba would compile code that ``numba.extending`` has registered.

Such code is chosen by Numba's own types. The function's Python body, which raddle would compile
instead, is often a stub.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from types import FunctionType
from typing import Any

from raddle._compiler.arrays.frontend.calls import is_builtin
from raddle._compiler.frontend.values import describe
from raddle._compiler.reading.errors import LoweringError
from raddle.compat.numba._signatures import type_in_kernel

CURE = "write the implementation as a device function, and call that instead"


def refuse_if_extended(function: Any, arguments: list[Any]) -> None:
    # Numba's `intrinsic` wraps the function that it decorates.
    is_python = isinstance(getattr(function, "__wrapped__", function), FunctionType)
    is_users = is_python and not is_builtin(function) and not _is_numbas(function)
    for template in _templates(function):
        overload = getattr(template, "_overload_func", None)
        # Numba's overloads keep Python's meaning. That includes the one from `register_jitable`.
        if _is_numbas(overload):
            continue
        # Other packages overload built-ins such as `len` for their own types. Such an overload
        # matters only if it accepts these arguments.
        if is_users or (overload and _accepts(overload, arguments)):
            raise LoweringError(
                f"{describe(function)} is implemented through numba.extending, which raddle does"
                f" not compile; {CURE}"
            )


def _templates(function: Any) -> Iterator[Any]:
    """Yields the typing templates that Numba has registered for a function, one per overload."""
    if module := sys.modules.get("numba.core.typing.templates"):
        for value, numba_type in module.builtin_registry.globals:
            if value is function:
                yield from getattr(numba_type, "templates", ())


def _is_numbas(function: Any) -> bool:
    return str(getattr(function, "__module__", "")).partition(".")[0] == "numba"


def _accepts(overload: Any, arguments: list[Any]) -> bool:
    """Whether an overload has an implementation for these arguments."""
    types = [*map(_numba_type, arguments)]
    try:
        return overload(*types) is not None
    except Exception:  # noqa: BLE001
        # An overload may decline by raising any exception.
        return False


def _numba_type(value: Any) -> Any:
    numba = sys.modules["numba"]
    if isinstance(value, tuple):
        return numba.types.Tuple([*map(_numba_type, value)])
    if (declared := type_in_kernel(value)) is None:
        return numba.types.none if value is None else numba.types.unknown
    element = numba.from_dtype(declared.dtype)
    return element if declared.ndim is None else numba.types.Array(element, declared.ndim, "C")
