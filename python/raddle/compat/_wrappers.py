"""What the layers share."""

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


def lacking(owner: str, coverage: str) -> Callable[..., NoReturn]:
    """A ``__getattr__``, for a module or a class, that says what there is instead."""

    def refuse(*self_and_name: Any) -> NoReturn:
        raise AttributeError(f"raddle's {owner} has no {self_and_name[-1]}; it covers {coverage}")

    return refuse


@contextlib.contextmanager
def raising(theirs: type[Exception], *ours: type[Exception]) -> Iterator[None]:
    """Turns our exceptions into the one that the other system raises."""
    try:
        yield
    except ours as error:
        raise theirs(str(error)) from None


def give_operators(
    cls: Any, apply: Callable[..., Any], functions: dict[str, Any], has_in_place: bool = True
) -> None:
    """Defines each operator through ``apply(self, function, a, b)``.

    Instances have an ``array``.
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
    """These systems have no immutable scalars: a 0-d result can be changed in place."""
    if array.ndim or array.flags.writeable:
        return array
    return array.reshape(1).copy().reshape(())


def has_dtype(data: Any) -> bool:
    """Whether it, or the first thing in nested lists, is more than a Python number."""
    return has_dtype(data[0]) if isinstance(data, list | tuple) and data else hasattr(data, "dtype")


def computed(function: Any, a: Any, b: Any, out: rd.Array | None) -> Any:
    """``function(a, b)``, which these systems store in ``out`` whatever its dtype."""
    if out is not None:
        with contextlib.suppress(TypeError):
            return function(a, b, out=out)
    result = function(a, b)
    if out is not None:
        out[...] = result
    return result
