"""The members of ``Array`` and of the elementwise functions that are written in Python."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from types import GenericAlias, ModuleType
from typing import TYPE_CHECKING, Any

from raddle._api import elementwise
from raddle._everyday.ufuncs import calls, folds, reductions
from raddle._everyday.ufuncs.flat import Flat
from raddle._raddle import Array, Function, concat, stack

if TYPE_CHECKING:
    from raddle._api.argument_types import ArrayLike, Order

_WITH_OPTIONS: dict[str, Callable[..., Any]] = {
    "call": calls.call,
    "check_cast": calls.check_cast,
    "concat": partial(calls.join, concat),
    "stack": partial(calls.join, stack),
    "sum": partial(folds.reduce, elementwise.add),
    "prod": partial(folds.reduce, elementwise.multiply),
    "max": partial(reductions.extreme, elementwise.maximum),
    "min": partial(reductions.extreme, elementwise.minimum),
    "any": partial(reductions.truth, elementwise.logical_or),
    "all": partial(reductions.truth, elementwise.logical_and),
    "mean": reductions.mean,
    "var": partial(reductions.spread, "var"),
    "std": partial(reductions.spread, "std"),
}


def with_options(name: str, arguments: tuple[Any, ...]) -> Any:
    """Completes a call of the extension's function ``name``, which has a rare option."""
    return _WITH_OPTIONS[name](*arguments)


def install(raddle: ModuleType) -> None:
    """Adds the members to the extension's classes. Some call functions of the package ``raddle``,
    which is passed in because they belong to higher layers."""

    def function_form(name: str) -> Callable[..., Any]:
        def method(self: Array, /, *args: Any, **options: Any) -> Any:
            return getattr(raddle, name)(self, *args, **options)

        method.__name__, method.__qualname__ = name, f"Array.{name}"
        method.__doc__ = f"The same as ``raddle.{name}(self, ...)``."
        return method

    def compress(self: Array, /, condition: ArrayLike, *args: Any, **options: Any) -> Any:
        """The same as ``raddle.compress(condition, self, ...)``."""
        return raddle.compress(condition, self, *args, **options)

    def partition(self: Array, /, kth: ArrayLike, axis: int = -1, **options: Any) -> None:
        """Partitions the array in place, as ``raddle.partition`` does a copy."""
        self[...] = raddle.partition(self, kth, axis, **options)

    def put(self: Array, /, indices: ArrayLike, values: ArrayLike, mode: str = "raise") -> None:
        """The same as ``raddle.put(self, indices, values, mode)``."""
        raddle.put(self, indices, values, mode)

    array_members = {
        **{name: function_form(name) for name in ("argpartition", "choose", "diagonal", "trace")},
        "compress": compress,
        "partition": partition,
        "put": put,
        "flat": property(Flat, _fill_flat, doc=Flat.__doc__),
        "tobytes": _tobytes,
        "__class_getitem__": classmethod(GenericAlias),
    }
    function_members = {
        "reduce": folds.reduce,
        "accumulate": folds.accumulate,
        "reduceat": folds.reduceat,
        "outer": calls.outer,
        "identity": property(folds.identity),
        "nargs": property(lambda function: function.nin + 1),
        "nout": 1,
        "signature": None,
    }
    for owner, members in [(Array, array_members), (Function, function_members)]:
        for name, member in members.items():
            setattr(owner, name, member)


def _fill_flat(self: Array, values: ArrayLike) -> None:
    Flat(self)[...] = values


def _tobytes(self: Array, /, order: Order = "C") -> bytes:
    """The bytes of the elements, in ``order``."""
    return self.ravel("C" if order == "K" else order).numpy().tobytes()
