"""How a module outside the compiler, such as a compatibility layer, extends the kernel language."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from raddle._compiler.frontend.values import Type
from raddle._compiler.ir import Op


class Intrinsic:
    """A function with its own lowering, which any kernel can call.

    In a kernel, a call is compiled by ``lower(builder, *arguments, **keywords)``. Outside a kernel,
    the call runs the Python function.
    """

    def __init__(self, function: Callable[..., Any], lower: Callable[..., Any]) -> None:
        functools.update_wrapper(self, function)
        self.py_func, self.lower = function, lower

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        return self.py_func(*args, **keywords)


@dataclass(frozen=True)
class Dialect:
    """The ways in which one kernel's language differs from raddle's. The defaults are raddle's."""

    # Whether an integer that is narrowed wraps around, even where NumPy would raise an error.
    wraps_integers: bool = False
    # Returns the type to cast both operands of an arithmetic operation to, or None for no cast.
    operand_type: Callable[[Op, Type, Type], Type | None] | None = None
    # Maps a function to the function that the kernel calls in its place.
    substitutes: Mapping[Any, Any] = field(default_factory=dict)
