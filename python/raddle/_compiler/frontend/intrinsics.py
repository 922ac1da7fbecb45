"""The functions that only a kernel can call. ``work_items`` holds the lowering of each."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NoReturn

from raddle._raddle import KernelError

if TYPE_CHECKING:
    from raddle._api.argument_types import DTypeLike, Integers


def raise_outside_kernel(name: str) -> NoReturn:
    raise KernelError(f"{name} only works inside a running kernel")


def global_id(d: int = 0, /) -> int:
    """This work-item's index among all work-items, along dimension ``d`` of the launch."""
    raise_outside_kernel("global_id")


def local_id(d: int = 0, /) -> int:
    """This work-item's index within its group, along dimension ``d``."""
    raise_outside_kernel("local_id")


def group_id(d: int = 0, /) -> int:
    """The index of this work-item's group, along dimension ``d``."""
    raise_outside_kernel("group_id")


def global_size(d: int = 0, /) -> int:
    """The number of work-items along dimension ``d``."""
    raise_outside_kernel("global_size")


def local_size(d: int = 0, /) -> int:
    """The number of work-items in a group, along dimension ``d``."""
    raise_outside_kernel("local_size")


def num_groups(d: int = 0, /) -> int:
    """The number of groups along dimension ``d``."""
    raise_outside_kernel("num_groups")


def barrier() -> None:
    """Waits for the group's other work-items, and makes their writes visible."""
    raise_outside_kernel("barrier")


def shared(shape: Integers, dtype: DTypeLike) -> Any:
    """An array of constant shape that a group shares. Its elements start unspecified."""
    raise_outside_kernel("shared")


def local(shape: Integers, dtype: DTypeLike) -> Any:
    """An array of constant shape for this work-item alone. Its elements start unspecified."""
    raise_outside_kernel("local")


class atomic:
    """Updates of one element that no other work-item can interrupt. Each returns the old value."""

    @staticmethod
    def add(array: Any, index: Any, value: Any) -> Any:
        """``array[index] += value``."""
        raise_outside_kernel("atomic.add")

    @staticmethod
    def min(array: Any, index: Any, value: Any) -> Any:
        """Stores the lesser of the element and ``value``, ignoring a NaN as ``np.fmin`` does."""
        raise_outside_kernel("atomic.min")

    @staticmethod
    def max(array: Any, index: Any, value: Any) -> Any:
        """Stores the greater of the element and ``value``, ignoring a NaN as ``np.fmax`` does."""
        raise_outside_kernel("atomic.max")

    @staticmethod
    def exchange(array: Any, index: Any, value: Any) -> Any:
        """``array[index] = value``."""
        raise_outside_kernel("atomic.exchange")

    @staticmethod
    def compare_exchange(array: Any, index: Any, expected: Any, value: Any) -> Any:
        """Stores ``value`` if the element has the bits of ``expected``."""
        raise_outside_kernel("atomic.compare_exchange")
