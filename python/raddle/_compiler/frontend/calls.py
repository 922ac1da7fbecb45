"""Lowers a call: finds the lowering of a function that the compiler knows, or inlines the call."""

from __future__ import annotations

import functools
import inspect
import math
from collections.abc import Callable, Hashable
from dataclasses import replace
from types import FunctionType
from typing import Any

import numpy as np

from raddle._api.operation_table import BY_ANY_NAME
from raddle._compiler.frontend import debugging, math_functions, work_items
from raddle._compiler.frontend.builder import Builder
from raddle._compiler.frontend.compound import compounds_among
from raddle._compiler.frontend.conversions import cast
from raddle._compiler.frontend.errors import LoweringError
from raddle._compiler.frontend.extensions import Intrinsic
from raddle._compiler.frontend.values import Number, Type, as_dtype, describe, named_dtype
from raddle._compiler.ir import ops
from raddle._raddle import Function

_LOWERINGS = math_functions.LOWERINGS | work_items.LOWERINGS | debugging.LOWERINGS


def call(builder: Builder, function: Any, arguments: list[Any], keywords: dict[str, Any]) -> Any:
    if callable(function) and isinstance(function, Hashable):
        function = builder.dialect.substitutes.get(function, function)
    if isinstance(function, Intrinsic):
        return _lower(builder, function, function.lower, arguments, keywords)
    function = getattr(function, "py_func", function)
    for x in compounds_among(*arguments):
        if (result := x.call(builder, function, arguments, keywords)) is not NotImplemented:
            return result
    if (operand_count := _array_function_arity(function)) is not None:
        if len(arguments) != operand_count or keywords:
            raise LoweringError(f"{function.__name__} takes {operand_count} numbers in a kernel")
        result = _lower(builder, function, _array_function_lowering(function), arguments, {})
        return _as_numpy_scalar(builder, result) if isinstance(result, Number) else result
    if named_dtype(function) or (isinstance(function, type) and issubclass(function, np.generic)):
        convert = functools.partial(math_functions.convert, Type(as_dtype(function)))
        return _lower(builder, function, convert, arguments, keywords)
    is_known = callable(function) and isinstance(function, Hashable) and function in _LOWERINGS
    if isinstance(function, FunctionType) and not is_known:
        return builder.inline(function, *arguments, **keywords)
    return _lower(
        builder, function, _LOWERINGS[function] if is_known else None, arguments, keywords
    )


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


def _array_function_arity(function: Any) -> int | None:
    """Returns the operand count of an elementwise function of NumPy or raddle, or else None."""
    if isinstance(function, np.ufunc | Function):
        return function.nin
    # `where` and `clip` are in the table, but neither library makes them a ufunc.
    name, module = getattr(function, "__name__", None), getattr(function, "__module__", None)
    if name in ("where", "clip") and str(module).partition(".")[0] in ("numpy", "raddle"):
        return len(ops.TABLE[name].signature.operands)
    return None


def _array_function_lowering(function: Any) -> Callable[..., Any] | None:
    if entry := BY_ANY_NAME.get(function.__name__):
        return functools.partial(math_functions.table_function, ops.TABLE[entry.name])
    # A few of NumPy's functions, such as `degrees`, are in `math` but not in the table.
    return _LOWERINGS.get(getattr(math, function.__name__, None))


def _as_numpy_scalar(builder: Builder, x: Number) -> Number:
    """NumPy's functions return NumPy scalars, even when their operands are Python numbers."""
    return cast(builder, x, Type(x.dtype)) if x.type.weakness else replace(x, python_int_flag=None)
