"""What the three kinds of column share. A *column* is an ``Array``, a ``Ragged`` or a ``Records``.

``Ragged`` and ``Records`` may each hold the other, so they reach their contents through the
functions here.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self, TypeAlias, TypeVar

from raddle._raddle import Array, Device, Segments, _address, concat, segment_broadcast

if TYPE_CHECKING:
    from raddle._api.argument_types import DeviceLike

# Checked rows of a column: `slice(start, stop)` with `0 <= start <= stop <= len`, or a vector of
# int64 positions that are in bounds, are not negative, and are never written again.
Rows: TypeAlias = slice | Array

FIELD_ADVICE = (
    "use with_fields to add or replace a field, or write to its elements, as in x.pt[:] = 0"
)


class Composite:
    """A column that is made of other columns."""

    __slots__ = ()

    def __setattr__(self, name: str, value: Any) -> None:
        if name[:1] == "_":
            object.__setattr__(self, name, value)
        elif not is_same_column(getattr(self, name, None), value):
            raise AttributeError(f"{type(self).__name__}: cannot set {name!r}; {FIELD_ADVICE}")

    @abstractmethod
    def __len__(self) -> int: ...

    @property
    @abstractmethod
    def device(self) -> Device: ...

    @abstractmethod
    def to_device(self, device: DeviceLike) -> Self: ...

    @abstractmethod
    def copy(self) -> Self: ...

    @abstractmethod
    def tolist(self) -> list[Any]: ...

    def _is_same(self, other: Self) -> bool:
        """Whether both stand for the same memory."""
        return self is other

    @abstractmethod
    def _take(self, rows: Rows) -> Self:
        """Selects rows. A slice gives a view."""

    @abstractmethod
    def _concat(self, others: Sequence[Self]) -> Self:
        """Returns these rows, followed by those of other columns of the same class."""


Column: TypeAlias = Array | Composite
_Column = TypeVar("_Column", bound="Array | Composite")


def is_same_column(column: Any, other: Any) -> bool:
    """Whether assigning ``other`` in place of ``column`` would change nothing.

    ``x.pt *= 2`` ends with such an assignment. Refusing it would report a failure after the write.
    """
    if type(column) is not type(other):
        return False
    if isinstance(column, Array):
        mine, theirs = ((_address(x), x.shape, x.strides, x.dtype) for x in (column, other))
        return mine == theirs
    return isinstance(column, Composite) and column._is_same(other)


def take_rows(column: _Column, rows: Rows) -> _Column:
    """Selects rows of any column."""
    return column[rows] if isinstance(column, Array) else column._take(rows)  # type: ignore[return-value]


def repeat_rows(column: Any, segments: Segments) -> Any:
    """Repeats row ``i`` of any column once for each row of segment ``i``."""
    if isinstance(column, Array):
        return segment_broadcast(column, segments)
    return column._take(segments.ids)


def concat_rows(columns: Sequence[Any]) -> Any:
    """Joins one or more columns of one class end to end."""
    first, *others = columns
    for other in others:
        if type(other) is not type(first):
            raise TypeError(
                f"concat: cannot join {type(first).__name__} and {type(other).__name__}"
            )
    if not isinstance(first, Array):
        return first._concat(others)
    typed = next((x for x in columns if not _is_untyped(x)), first)
    return concat([x.astype(typed.dtype) if _is_untyped(x) else x for x in columns])


def _is_untyped(x: Array) -> bool:
    """Empty lists get float64 for lack of a dtype, which must not round the integers they join."""
    return x.size == 0 and x.dtype == "float64"
