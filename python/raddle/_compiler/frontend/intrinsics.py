"""What only a kernel can call. The compiler knows each of these by its identity."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn

from raddle._raddle import KernelError

if TYPE_CHECKING:
    from raddle._api.argument_types import DTypeLike, Integers


def _outside(name: str) -> NoReturn:
    raise KernelError(f"{name} only works inside a running kernel")


def global_id(d: int = 0, /) -> int:
    """This work-item's place among all, along dimension ``d`` of the launch."""
    _outside("global_id")


def local_id(d: int = 0, /) -> int:
    """This work-item's place in its group, along dimension ``d``."""
    _outside("local_id")


def group_id(d: int = 0, /) -> int:
    """The place of this work-item's group, along dimension ``d``."""
    _outside("group_id")


def global_size(d: int = 0, /) -> int:
    """The number of work-items along dimension ``d``."""
    _outside("global_size")


def local_size(d: int = 0, /) -> int:
    """The number of work-items in a group, along dimension ``d``."""
    _outside("local_size")


def num_groups(d: int = 0, /) -> int:
    """The number of groups along dimension ``d``."""
    _outside("num_groups")


def barrier() -> None:
    """Waits for the group's other work-items, and makes their writes visible."""
    _outside("barrier")


def shared(shape: Integers, dtype: DTypeLike) -> Any:
    """An array of constant shape that a group shares. Its elements start unspecified."""
    _outside("shared")


def local(shape: Integers, dtype: DTypeLike) -> Any:
    """An array of constant shape for this work-item alone. Its elements start unspecified."""
    _outside("local")


class atomic:
    """Updates of one element that no other work-item can interrupt. Each gives the old value."""

    @staticmethod
    def add(array: Any, index: Any, value: Any) -> Any:
        """``array[index] += value``."""
        _outside("atomic.add")

    @staticmethod
    def min(array: Any, index: Any, value: Any) -> Any:
        """Keeps the lesser. A NaN counts as missing."""
        _outside("atomic.min")

    @staticmethod
    def max(array: Any, index: Any, value: Any) -> Any:
        """Keeps the greater. A NaN counts as missing."""
        _outside("atomic.max")

    @staticmethod
    def exchange(array: Any, index: Any, value: Any) -> Any:
        """``array[index] = value``."""
        _outside("atomic.exchange")

    @staticmethod
    def compare_exchange(array: Any, index: Any, expected: Any, value: Any) -> Any:
        """Stores ``value`` if the element has the bits of ``expected``."""
        _outside("atomic.compare_exchange")


class Declared:
    """A function whose signature a kernel enforces. Each type is a dtype and a number of axes."""

    def __init__(
        self,
        function: Callable[..., Any],
        parameters: list[tuple[str, int]],
        result: tuple[str, int] | None,
    ) -> None:
        functools.update_wrapper(self, function)
        self.py_func, self.parameters, self.result = function, parameters, result

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        return self.py_func(*args, **keywords)


def launch_ndim() -> int:
    """The number of dimensions of the launch."""
    _outside("launch_ndim")


def narrow_launch(extent: tuple[int, ...]) -> None:
    """Makes ``global_size`` give these lengths, for a kernel whose other work-items return at
    once."""
    _outside("narrow_launch")


def fence() -> None:
    """Keeps this work-item's earlier accesses ahead of its later ones."""
    _outside("fence")


def primitive(op: str, dtype: Any, *operands: Any) -> Any:
    """One operation of the IR, with a result of ``dtype``, or of that number's type."""
    _outside("primitive")
