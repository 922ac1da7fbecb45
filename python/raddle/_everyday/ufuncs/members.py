"""The members of ``Array`` and of the elementwise functions that are written in Python."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import TYPE_CHECKING, Any

from raddle._api import elementwise
from raddle._everyday.ufuncs import calls, folds, reductions
from raddle._everyday.ufuncs.flat import Flat
from raddle._raddle import Array, concat, stack

if TYPE_CHECKING:
    from raddle._api.argument_types import Order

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


def _tobytes(x: Array, /, order: Order = "C") -> bytes:
    return x.ravel("C" if order == "K" else order).numpy().tobytes()


_MEMBERS: dict[str, Callable[..., Any]] = {
    "reduce": folds.reduce,
    "accumulate": folds.accumulate,
    "reduceat": folds.reduceat,
    "outer": calls.outer,
    "identity": folds.identity,
    "flat": Flat,
    "tobytes": _tobytes,
}


def call_member(
    raddle: ModuleType, name: str, owner: Any, args: tuple[Any, ...], options: dict[str, Any] | None
) -> Any:
    """Implements a member. Most of ``Array``'s call the function of their name in the package
    ``raddle``, which is passed in because those belong to higher layers."""
    options = options or {}
    if name in _MEMBERS:
        return _MEMBERS[name](owner, *args, **options)
    if name == "compress":
        if not args:
            return raddle.compress(a=owner, **options)
        return raddle.compress(args[0], owner, *args[1:], **options)
    if name == "put":
        options = {{"indices": "ind", "values": "v"}.get(key, key): x for key, x in options.items()}
    result = getattr(raddle, name)(owner, *args, **options)
    if name != "partition":
        return result
    owner[...] = result
    return None
