"""Numba compiles in the values that a function's globals have when it is first compiled."""

from __future__ import annotations

import builtins
import contextlib
from collections.abc import Hashable, Iterator
from types import CellType, CodeType, FunctionType


class Snapshots:
    """Copies of a function, each with the globals and closure values of one moment."""

    def __init__(self, function: FunctionType, is_eager: bool) -> None:
        self.original = function
        # Numba compiles a function that has a signature as soon as it is defined.
        self._eager = _snapshot(function) if is_eager else None
        self._by_types: dict[Hashable, FunctionType] = {}

    @contextlib.contextmanager
    def for_types(self, argument_types: Hashable) -> Iterator[FunctionType]:
        """Yields the copy to compile. A new one is kept only if the compilation succeeds."""
        is_new = argument_types not in self._by_types
        if is_new:
            self._by_types[argument_types] = self._new_copy()
        try:
            yield self._by_types[argument_types]
        except BaseException:
            if is_new:
                del self._by_types[argument_types]
            raise

    def _new_copy(self) -> FunctionType:
        current = _snapshot(self.original)
        if self._eager is None:
            return current
        # Add the globals that were defined after the snapshot, such as the function itself.
        for name in current.__globals__.keys() - vars(builtins):
            self._eager.__globals__.setdefault(name, current.__globals__[name])
        return self._eager


def _snapshot(function: FunctionType) -> FunctionType:
    code, current = function.__code__, function.__globals__
    names = ["__builtins__", "__name__", *_names(code)]
    values = {name: current[name] for name in names if name in current}
    cells = tuple(map(_copied, function.__closure__ or ()))
    copy = FunctionType(code, values, function.__name__, function.__defaults__, cells)
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _copied(cell: CellType) -> CellType:
    try:
        return CellType(cell.cell_contents)
    except ValueError:
        return cell
