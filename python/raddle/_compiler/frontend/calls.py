"""Lowers a call: finds the lowering of a function that the compiler knows, or inlines the call."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Hashable
from types import FunctionType
from typing import Any

from raddle._compiler.frontend import debugging, scalar_functions, work_items
from raddle._compiler.frontend.builder import Builder
from raddle._compiler.frontend.compound import compounds_among
from raddle._compiler.frontend.errors import LoweringError
from raddle._compiler.frontend.extensions import Intrinsic
from raddle._compiler.frontend.values import describe

_LOWERINGS = work_items.LOWERINGS | debugging.LOWERINGS


def call(builder: Builder, function: Any, arguments: list[Any], keywords: dict[str, Any]) -> Any:
    if callable(function) and isinstance(function, Hashable):
        function = builder.dialect.substitutes.get(function, function)
    if isinstance(function, Intrinsic):
        return _lower(builder, function, function.lower, arguments, keywords)
    function = getattr(function, "py_func", function)
    for x in compounds_among(*arguments):
        if (result := x.call(builder, function, arguments, keywords)) is not NotImplemented:
            return result
    lowering = _LOWERINGS.get(function) if isinstance(function, Hashable) else None
    lowering = lowering or scalar_functions.lowering_of(function)
    if isinstance(function, FunctionType) and not lowering:
        return builder.inline(function, *arguments, **keywords)
    return _lower(builder, function, lowering, arguments, keywords)


def _lower(
    builder: Builder,
    function: Any,
    lowering: Callable[..., Any] | None,
    arguments: list[Any],
    keywords: dict[str, Any],
) -> Any:
    if lowering is None:
        raise LoweringError(f"{describe(function)} cannot be called in a kernel")
    try:
        inspect.signature(lowering).bind(builder, *arguments, **keywords)
    except TypeError as mistake:
        raise LoweringError(f"{describe(function)}: {mistake}") from None
    return lowering(builder, *arguments, **keywords)
