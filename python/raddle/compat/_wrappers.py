"""Helpers for the layers' array classes, each of which wraps a raddle array as ``array``."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import raddle as rd

ARITHMETIC: dict[str, Any] = {
    "add": rd.add,
    "sub": rd.subtract,
    "mul": rd.multiply,
    "truediv": rd.divide,
    "floordiv": rd.floor_divide,
    "mod": rd.remainder,
    "pow": rd.pow,
    "and": rd.bitwise_and,
    "or": rd.bitwise_or,
    "xor": rd.bitwise_xor,
    "lshift": rd.bitwise_left_shift,
    "rshift": rd.bitwise_right_shift,
}
COMPARISONS: dict[str, Any] = {
    "lt": rd.less,
    "le": rd.less_equal,
    "eq": rd.equal,
    "ne": rd.not_equal,
    "ge": rd.greater_equal,
    "gt": rd.greater,
}


def unsupported_getattr(owner: str, coverage: str) -> Callable[..., NoReturn]:
    """Returns a ``__getattr__``, for a module or a class, whose error lists what is supported."""

    def refuse(*self_and_name: Any) -> NoReturn:
        raise AttributeError(f"raddle's {owner} has no {self_and_name[-1]}; it covers {coverage}")

    return refuse


@contextlib.contextmanager
def reraised_as(theirs: type[Exception], *ours: type[Exception]) -> Iterator[None]:
    """Re-raises raddle's exception types ``ours`` as the other library's type ``theirs``."""
    try:
        yield
    except ours as error:
        raise theirs(str(error)) from None


def define_operators(
    cls: Any, apply: Callable[..., Any], functions: dict[str, Any], has_in_place: bool = True
) -> None:
    """Adds an operator method to ``cls`` for each entry of ``functions``.

    Each method calls ``apply(self, function, a, b)``. In-place methods add ``out=self.array``.
    """

    def define(name: str, function: Any) -> None:
        def in_place(self: Any, other: Any) -> Any:
            apply(self, function, self, other, out=self.array)
            return self

        setattr(cls, f"__{name}__", lambda self, other: apply(self, function, self, other))
        if name not in COMPARISONS:
            setattr(cls, f"__r{name}__", lambda self, other: apply(self, function, other, self))
            if has_in_place:
                setattr(cls, f"__i{name}__", in_place)

    for pair in functions.items():
        define(*pair)


def mutable(array: rd.Array) -> rd.Array:
    """Copies an immutable scalar, because the other libraries' 0-d results are writeable."""
    if array.ndim or array.flags.writeable:
        return array
    return array.reshape(1).copy().reshape(())


def has_dtype(data: Any) -> bool:
    """Whether ``data``, or the first item of nested lists, has a ``dtype`` attribute."""
    return has_dtype(data[0]) if isinstance(data, list | tuple) and data else hasattr(data, "dtype")


def apply_binary(function: Any, a: Any, b: Any, out: rd.Array | None) -> Any:
    """Returns ``function(a, b)``. As in the other libraries, ``out`` may need an unsafe cast."""
    if out is not None:
        with contextlib.suppress(TypeError):
            return function(a, b, out=out)
    result = function(a, b)
    if out is not None:
        out[...] = result
    return result
