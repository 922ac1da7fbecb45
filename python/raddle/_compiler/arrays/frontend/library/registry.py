"""The table of the functions and methods that a ``per_segment`` function can call."""

from __future__ import annotations

import builtins
import functools
import itertools
import math
import sys
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

F = TypeVar("F", bound=Callable[..., Any])

# The implementations by name: "sum" and "linalg.norm" for NumPy's and raddle's functions, ".sum"
# for a method, and "math.exp" and "builtins.len" for Python's.
IMPLEMENTATIONS: dict[str, Callable[..., Any]] = {}


def implements(*names: str) -> Callable[[F], F]:
    def register(function: F) -> F:
        IMPLEMENTATIONS.update(dict.fromkeys(names, function))
        return function

    return register


@functools.cache
def _names_by_identity() -> dict[int, tuple[Any, str]]:
    found: dict[int, tuple[Any, str]] = {}
    for name in IMPLEMENTATIONS:
        first, _, rest = name.partition(".")
        python_module = {"math": math, "builtins": builtins, "itertools": itertools}.get(first)
        for module in [python_module] if python_module else [np, sys.modules["raddle"]]:
            path = (rest if python_module else name).split(".")
            real: object = module
            for part in path:
                real = getattr(real, part, None)
            if real is not None:
                found.setdefault(id(real), (real, name))
    return found


def is_joiner(x: object) -> bool:
    """Whether ``x`` is NumPy's or raddle's ``r_``."""
    return x is np.r_ or x is sys.modules["raddle"].r_


def find(function: Any) -> tuple[str, Callable[..., Any]] | None:
    """Returns the name and the implementation of a real function, if it has one."""
    names = _names_by_identity()
    _, name = names.get(id(function), (None, ""))
    # A method of a ufunc, such as `np.maximum.accumulate`, is a new object at each access.
    if not name and id(owner := getattr(function, "__self__", None)) in names:
        owner_name = names[id(owner)][1]
        if method := IMPLEMENTATIONS.get(f"ufunc.{function.__name__}"):
            return f"{owner_name}.{function.__name__}", functools.partial(method, owner_name)
    return (name, IMPLEMENTATIONS[name]) if name else None
