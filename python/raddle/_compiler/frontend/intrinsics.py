"""The functions that only a kernel can call.

``work_items`` holds the lowering of each. The bodies here run only under ``k.interpret``.
"""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, NoReturn, Protocol

import numpy as np

from raddle._raddle import KernelError

if TYPE_CHECKING:
    from raddle._api.argument_types import DTypeLike, Integers


class WorkItem(Protocol):
    """A work-item that runs as plain Python. The last entry of each tuple varies fastest."""

    ndim: int
    local_ids: tuple[int, ...]
    group_ids: tuple[int, ...]
    group_size: tuple[int, ...]
    groups: tuple[int, ...]

    def barrier(self) -> None: ...
    def combine(self, name: str, value: Any) -> Any: ...
    def allocate(self, shape: Any, dtype: Any, is_shared: bool) -> Any: ...


RUNNING: ContextVar[WorkItem | None] = ContextVar("work_item", default=None)


def raise_outside_kernel(name: str) -> NoReturn:
    raise KernelError(f"{name} only works inside a running kernel")


def running(name: str) -> WorkItem:
    """Returns the work-item that the interpreter is running. ``name`` is the function that asks."""
    return RUNNING.get() or raise_outside_kernel(name)


def _along(numbers: tuple[int, ...], d: int, beyond: int) -> int:
    return numbers[d] if 0 <= d < len(numbers) else beyond


def global_id(d: int = 0, /) -> int:
    """This work-item's index among all work-items, along dimension ``d`` of the launch."""
    item = running("global_id")
    return item.group_ids[d] * item.group_size[d] + item.local_ids[d] if 0 <= d < item.ndim else 0


def local_id(d: int = 0, /) -> int:
    """This work-item's index within its group, along dimension ``d``."""
    return _along(running("local_id").local_ids, d, 0)


def group_id(d: int = 0, /) -> int:
    """The index of this work-item's group, along dimension ``d``."""
    return _along(running("group_id").group_ids, d, 0)


def global_size(d: int = 0, /) -> int:
    """The number of work-items along dimension ``d``."""
    item = running("global_size")
    return _along(item.groups, d, 1) * _along(item.group_size, d, 1)


def local_size(d: int = 0, /) -> int:
    """The number of work-items in a group, along dimension ``d``."""
    return _along(running("local_size").group_size, d, 1)


def num_groups(d: int = 0, /) -> int:
    """The number of groups along dimension ``d``."""
    return _along(running("num_groups").groups, d, 1)


def barrier() -> None:
    """Waits for the group's other work-items, and makes their writes visible."""
    running("barrier").barrier()


def shared(shape: Integers, dtype: DTypeLike) -> Any:
    """An array that a group shares, of a shape that the launch fixes. It starts unspecified."""
    return running("shared").allocate(shape, dtype, is_shared=True)


def local(shape: Integers, dtype: DTypeLike) -> Any:
    """An array for one work-item, of a shape that the launch fixes. It starts unspecified."""
    return running("local").allocate(shape, dtype, is_shared=False)


def _update(name: str, array: Any, index: Any, value: Any, new: Callable[[Any, Any], Any]) -> Any:
    """Only one interpreted work-item runs at a time, so a read and a write are atomic."""
    running(f"atomic.{name}")
    old = array[index]
    # Storing the value converts it to the array's dtype, with the checks of an ordinary store.
    array[index] = value
    with np.errstate(all="ignore"):
        array[index] = new(old, array[index])
    return old


class atomic:
    """Updates of one element that no other work-item can interrupt. Each returns the old value."""

    @staticmethod
    def add(array: Any, index: Any, value: Any) -> Any:
        """``array[index] += value``."""
        return _update("add", array, index, value, np.add)

    @staticmethod
    def min(array: Any, index: Any, value: Any) -> Any:
        """Stores the lesser of the element and ``value``, ignoring a NaN as ``np.fmin`` does."""
        return _update("min", array, index, value, np.fmin)

    @staticmethod
    def max(array: Any, index: Any, value: Any) -> Any:
        """Stores the greater of the element and ``value``, ignoring a NaN as ``np.fmax`` does."""
        return _update("max", array, index, value, np.fmax)

    @staticmethod
    def exchange(array: Any, index: Any, value: Any) -> Any:
        """``array[index] = value``."""
        return _update("exchange", array, index, value, lambda _, new: new)

    @staticmethod
    def compare_exchange(array: Any, index: Any, expected: Any, value: Any) -> Any:
        """Stores ``value`` if the element has the bits of ``expected``."""

        def chosen(old: Any, new: Any) -> Any:
            return new if old.dtype.type(expected).tobytes() == old.tobytes() else old

        return _update("compare_exchange", array, index, value, chosen)


class group:
    """Functions of one value from each work-item of a group. Each also acts as a barrier.

    Work-items that have returned contribute nothing.
    """

    @staticmethod
    def sum(value: Any, /) -> Any:
        """The sum of the group's values, with the dtype that ``np.sum`` gives."""
        return running("group.sum").combine("sum", value)

    @staticmethod
    def max(value: Any, /) -> Any:
        """The greatest of the group's values, or NaN if any is NaN."""
        return running("group.max").combine("max", value)

    @staticmethod
    def min(value: Any, /) -> Any:
        """The least of the group's values, or NaN if any is NaN."""
        return running("group.min").combine("min", value)

    @staticmethod
    def cumsum(value: Any, /) -> Any:
        """The sum of the values of this work-item and those before it in the group."""
        return running("group.cumsum").combine("cumsum", value)
