"""How a module outside the compiler, such as a compatibility layer, extends the kernel language."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from raddle._compiler.frontend.values import Number, Type, promote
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


class Dialect:
    """raddle's kernel language. A subclass says how another library's language differs.

    Each ``builder`` is a ``Builder``, which this module cannot import without a cycle.
    """

    # Whether an integer that is narrowed wraps around, even where NumPy would raise an error.
    wraps_integers = False
    # Whether an integer that is divided by zero raises an error. Otherwise the result is NumPy's.
    checks_divisors = True
    # Whether a variable may be read where it may be unset. `finish` must then initialize it.
    allows_unset = False

    def merged_type(self, builder: Any, a: Type, b: Type) -> Type:
        """Returns the type of a variable or conditional expression with values of both types."""
        return promote(a, b)

    def operands(self, builder: Any, op: Op, a: Number, b: Number) -> tuple[Number, Number]:
        """Converts the operands of an operator or a comparison, before NumPy's rules apply."""
        return a, b

    def adapt_call(
        self, builder: Any, function: Any, arguments: list[Any]
    ) -> tuple[Any, list[Any]]:
        """Returns the function and the positional arguments to use in place of those written."""
        return function, arguments

    def finish(self, builder: Any) -> None:
        """Rewrites ``builder.kernel``, once all of it has been lowered."""
