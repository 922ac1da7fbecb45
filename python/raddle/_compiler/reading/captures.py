"""Records the globals, closure values and attributes that a kernel reads.

Their values are compiled in as constants, so each launch checks that they have not changed.
"""

from __future__ import annotations

from types import CellType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from raddle._raddle import Bindings

MISSING = object()


class Table(NamedTuple):
    """A global array, which each launch passes to the code as a hidden argument.

    ``crates/raddle-py/src/kernel/hidden.rs`` reads these fields.
    """

    source: Any
    label: str
    dtype: str
    shape: tuple[int, ...]
    is_contiguous: bool


class Contents:
    """Wraps a list, set or dict, so that each call can detect that its items have changed."""

    def __init__(self, container: list[Any] | set[Any] | dict[Any, Any]) -> None:
        self._container = container

    @property
    def items(self) -> tuple[Any, ...]:
        container = self._container
        return tuple(container.items() if isinstance(container, dict) else container)


class CaptureRecorder:
    """Reads globals, closure values and attributes, and remembers how to read them again."""

    def __init__(self) -> None:
        self._reads: dict[tuple[int, str], tuple[str, Any, str, Any]] = {}

    def item(self, holder: dict[str, Any], name: str) -> Any:
        """Returns ``holder[name]``, or ``MISSING``."""
        return self._record("item", holder, name, holder.get(name, MISSING))

    def field(self, holder: Any, name: str) -> Any:
        """Returns a built-in attribute of a function or a closure cell."""
        return self._record("field", holder, name, getattr(holder, name))

    def attribute(self, holder: Any, name: str) -> Any:
        """Returns an attribute of any object, or ``MISSING``."""
        if type(holder) is ModuleType and name in vars(holder):
            return self.item(vars(holder), name)
        if isinstance(holder, tuple) and name in getattr(holder, "_fields", ()):
            # A named tuple's field cannot change.
            return getattr(holder, name)
        return self._record("attribute", holder, name, getattr(holder, name, MISSING))

    def _record(self, lookup: str, holder: Any, name: str, value: Any) -> Any:
        """Records a read and returns its value.

        A repeated read returns the first value, even if another thread has since changed it.
        """
        return self._reads.setdefault((id(holder), name), (lookup, holder, name, value))[-1]

    def bindings(self) -> Bindings:
        return Bindings(list(self._reads.values()), MISSING, are_equivalent)


def are_equivalent(a: Any, b: Any, assumed: tuple[tuple[int, int], ...] = ()) -> bool:
    """Whether two values compile to the same code. 1 and 1.0 do not, nor do 0.0 and -0.0.

    ``assumed`` has the ids of the functions that are being compared, which may refer to themselves.
    """
    if a is b:
        return True
    if type(a) is not type(b):
        return False
    if isinstance(a, tuple):
        return len(a) == len(b) and all(
            x is y or are_equivalent(x, y, assumed) for x, y in zip(a, b, strict=True)
        )
    if isinstance(a, np.generic):
        return bool(a.tobytes() == b.tobytes())
    if isinstance(a, float):
        return a.hex() == float.hex(b)
    if isinstance(a, complex):
        return are_equivalent((a.real, a.imag), (b.real, b.imag))
    if isinstance(a, FunctionType):
        # Each evaluation of a `def` or a `lambda` makes a new function of the same code.
        if a.__code__ is not b.__code__ or a.__globals__ is not b.__globals__:
            return False
        pair = id(a), id(b)
        return pair in assumed or are_equivalent(_state(a), _state(b), (*assumed, pair))
    return isinstance(a, int | str | np.dtype) and bool(a == b)


def _state(function: FunctionType) -> tuple[Any, ...]:
    """Returns all that may differ between two functions of one code object and one module."""
    return (
        function.__name__,
        function.__defaults__,
        *map(_contents, function.__closure__ or ()),
        *(function.__kwdefaults__ or {}).items(),
        None,
        *vars(function).items(),
    )


def _contents(cell: CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return MISSING


def record_definition(captures: CaptureRecorder, function: FunctionType) -> None:
    """Records a function's code and defaults, which reloaders such as IPython's change in place."""
    captures.field(function, "__code__")
    if function.__defaults__:
        captures.field(function, "__defaults__")
    if function.__kwdefaults__:
        defaults = captures.field(function, "__kwdefaults__")
        for name in defaults:
            captures.item(defaults, name)
