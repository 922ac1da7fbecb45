"""Finds the lowering of a function of numbers, and of a number's attributes."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from raddle._api.operation_table import BY_ANY_NAME
from raddle._compiler import streams
from raddle._compiler.frontend import math_functions, random_streams
from raddle._compiler.frontend.accesses import as_number
from raddle._compiler.frontend.builder import Builder
from raddle._compiler.frontend.captures import MISSING
from raddle._compiler.frontend.conversions import cast
from raddle._compiler.frontend.errors import LoweringError
from raddle._compiler.frontend.extensions import Intrinsic
from raddle._compiler.frontend.values import Number, Type, View, as_dtype, named_dtype
from raddle._compiler.ir import ops
from raddle._raddle import Function

_LOWERINGS = math_functions.LOWERINGS | {streams.stream: random_streams.stream}


def lowering_of(function: Any) -> Callable[..., Any] | None:
    """Returns a function that takes the builder and then the call's arguments, or None."""
    if (count := _array_function_arity(function)) is not None:
        if entry := BY_ANY_NAME.get(function.__name__):
            lowering: Any = functools.partial(math_functions.table_function, ops.TABLE[entry.name])
        else:
            lowering = _LOWERINGS.get(getattr(math, function.__name__, None))
        return lowering and functools.partial(_array_function, function.__name__, count, lowering)
    if named_dtype(function) or (isinstance(function, type) and issubclass(function, np.generic)):
        return functools.partial(math_functions.convert, Type(as_dtype(function)))
    return (
        _LOWERINGS.get(function) if callable(function) and isinstance(function, Hashable) else None
    )


def attribute(builder: Builder, owner: Number | View, name: str) -> Any:
    """Returns an attribute that numbers or real arrays have, such as ``real``, or ``MISSING``."""
    if name == "view" and isinstance(owner, Number):
        return Intrinsic(
            np.generic.view,
            lambda builder, dtype: builder.let(
                ops.BITCAST, Type(as_dtype(dtype)), as_number(builder, owner)
            ),
        )
    return MISSING


def _array_function(name: str, count: int, lowering: Any, builder: Builder, *values: Any) -> Any:
    if len(values) != count:
        raise LoweringError(f"{name} takes {count} numbers in a kernel")
    x = lowering(builder, *values)
    if not isinstance(x, Number):
        return x
    return cast(builder, x, Type(x.dtype)) if x.type.weakness else replace(x, python_int_flag=None)


def _array_function_arity(function: Any) -> int | None:
    if isinstance(function, np.ufunc | Function):
        return function.nin
    name, module = getattr(function, "__name__", None), getattr(function, "__module__", None)
    if name in ("where", "clip") and str(module).partition(".")[0] in ("numpy", "raddle"):
        return len(ops.TABLE[name].signature.operands)
    return None
