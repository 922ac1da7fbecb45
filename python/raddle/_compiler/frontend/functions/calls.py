"""Lowers a call: finds the lowering of a function that the compiler knows, or inlines the call."""

from __future__ import annotations

import ast
import functools
import inspect
from collections.abc import Callable, Hashable
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from raddle._compiler.arrays.frontend.calls import is_builtin
from raddle._compiler.frontend.builder import Builder
from raddle._compiler.frontend.compound import compounds_among
from raddle._compiler.frontend.extensions import Intrinsic
from raddle._compiler.frontend.functions import debugging, group_folds, scalar_functions, work_items
from raddle._compiler.frontend.operations import choices, iteration, operators, recipes
from raddle._compiler.frontend.operations.array_choice import ArrayChoice
from raddle._compiler.frontend.operations.closures import Closure
from raddle._compiler.frontend.scalars import arithmetic
from raddle._compiler.frontend.scalars.accesses import as_number
from raddle._compiler.frontend.small_arrays import is_array, operations
from raddle._compiler.frontend.values import (
    PYTHON_BOOL,
    Number,
    View,
    describe,
    from_python,
    literal,
)
from raddle._compiler.ir import ops
from raddle._compiler.reading.errors import LoweringError

_LOWERINGS = (
    work_items.LOWERINGS | group_folds.LOWERINGS | debugging.LOWERINGS | iteration.LOWERINGS
)
_ADVICE = {
    "isinstance": "pass a bool or a string that says which case it is",
    "map": "use a comprehension",
    "filter": "write a for loop with if",
    "next": "write a for loop with break",
    "append": "a list cannot change; store into an array from np.zeros",
}


def call(builder: Builder, function: Any, arguments: list[Any], keywords: dict[str, Any]) -> Any:
    if is_array(builder, function):
        raise LoweringError(f"{describe(function)} cannot be called; index it with []")
    if isinstance(function, Closure):
        return builder.inline_call(builder, function, arguments, keywords)
    for nth, x in enumerate(arguments):
        if isinstance(x, ArrayChoice) and _needs_one_array(function):

            def with_view(view: View, nth: int = nth) -> Any:
                given = [*arguments[:nth], view, *arguments[nth + 1 :]]
                return call(builder, function, given, keywords)

            return choices.for_each_array(builder, x, with_view)
    function, arguments = builder.dialect.adapt_call(builder, function, arguments)
    if isinstance(function, Intrinsic):
        return _lower(builder, function, function.lower, arguments, keywords)
    function = getattr(function, "py_func", function)
    if isinstance(function, Hashable) and function in _LOWERINGS:
        return _lower(builder, function, _LOWERINGS[function], arguments, keywords)
    for x in compounds_among(*arguments):
        if (result := x.call(builder, function, arguments, keywords)) is not NotImplemented:
            return result
    if (result := _on_containers(builder, function, arguments, keywords)) is not NotImplemented:
        return result
    lowering, values = scalar_functions.lowering_of(function), [*arguments, *keywords.values()]
    # NumPy's functions read a tuple as an array, and only the array library knows their keywords.
    is_numpy = isinstance(function, np.ufunc) or _package(function) in ("numpy", "raddle")
    takes_arrays = operations.has_array(builder, *values) or (
        is_numpy and any(isinstance(x, tuple) for x in values)
    )
    if operations.is_in_library(function) and (takes_arrays or not lowering):
        return operations.call(builder, function, arguments, keywords)
    if (
        lowering
        and takes_arrays
        and isinstance(function, type)
        and issubclass(function, np.generic)
    ):
        return operations.call(builder, function, arguments, keywords)
    if lowering:
        return _lower(builder, function, lowering, arguments, keywords)
    if isinstance(function, MethodType) and isinstance(function.__func__, FunctionType):
        function, arguments = function.__func__, [function.__self__, *arguments]
    if isinstance(function, FunctionType) and (
        _package(function) == "raddle" or not is_builtin(function)
    ):
        return builder.inline(function, *arguments, **keywords)
    if is_builtin(function):
        return operations.call(builder, function, arguments, keywords)
    name = getattr(function, "__name__", "")
    advice = _ADVICE.get(name, "call it before the launch, and pass the result")
    raise LoweringError(f"{describe(function)} cannot be called in a kernel; {advice}")


def _needs_one_array(function: Any) -> bool:
    """Whether a function cannot take an ``ArrayChoice``, as loops and the user's functions can."""
    if any(function is own for own in iteration.LOWERINGS):
        return False
    return isinstance(function, Intrinsic) or is_builtin(function) or function is print


def _package(function: Any) -> str:
    return str(getattr(function, "__module__", "")).partition(".")[0]


def _lower(
    builder: Builder,
    function: Any,
    lowering: Callable[..., Any],
    arguments: list[Any],
    keywords: dict[str, Any],
) -> Any:
    try:
        inspect.signature(lowering).bind(builder, *arguments, **keywords)
    except TypeError as mistake:
        raise LoweringError(f"{describe(function)}: {mistake}") from None
    return lowering(builder, *arguments, **keywords)


def _on_containers(
    builder: Builder, function: Any, arguments: list[Any], keywords: dict[str, Any]
) -> Any:
    """Lowers the functions that make or read a tuple or a string, or returns ``NotImplemented``."""
    owner, name = getattr(function, "__self__", None), getattr(function, "__name__", "")
    if isinstance(owner, str) and name == "format":
        return recipes.formatted(builder, str.format, owner, *arguments, **keywords)
    is_named_tuple = isinstance(function, type) and hasattr(function, "_make")
    if is_named_tuple or (isinstance(owner, tuple) and name == "_replace"):
        try:
            result = function(*arguments, **keywords)
        except (TypeError, ValueError) as mistake:
            raise LoweringError(str(mistake)) from None
        return from_python(result)
    if function is len and len(arguments) == 1 and not isinstance(arguments[0], Number | tuple):
        return iteration.items_of(builder, arguments[0]).length
    is_fold = any(function is own for own in _FOLDS)
    if (
        is_fold
        and arguments
        and not is_array(builder, arguments[0])
        and not isinstance(arguments[0], Number)
    ):
        items = iteration.listed(builder, arguments[0])
        return _lower(builder, function, _FOLDS[function], [items, *arguments[1:]], keywords)
    return NotImplemented


def _sum(builder: Builder, items: tuple[Any, ...], /, start: Any = None) -> Any:
    def add(a: Any, b: Any) -> Any:
        result = operators.on_other_values(builder, ast.Add(), a, b)
        if result is not None:
            return result
        return arithmetic.binary(builder, ops.ADD, as_number(builder, a), as_number(builder, b))

    return functools.reduce(add, items, literal(0) if start is None else start)


def _any_or_all(is_all: bool, builder: Builder, items: tuple[Any, ...], /) -> Number:
    tests = [functools.partial(choices.truth, builder, x) for x in (literal(is_all), *items)]
    return Number(choices.short_circuit(builder, is_all, tests).operand, PYTHON_BOOL)


_FOLDS: dict[Any, Callable[..., Any]] = {
    sum: _sum,
    any: functools.partial(_any_or_all, False),
    all: functools.partial(_any_or_all, True),
}
