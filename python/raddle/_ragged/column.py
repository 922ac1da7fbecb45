"""What the three kinds of column share. A *column* is an ``Array``, a ``Ragged`` or a ``Records``.

``Ragged`` and ``Records`` may each hold the other, so they reach their contents through the
functions here.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self, TypeAlias, TypeVar

from raddle._raddle import Array, Device, Segments, concat, segment_broadcast

if TYPE_CHECKING:
    from raddle._api.argument_types import DeviceLike

# Checked rows of a column: `slice(start, stop)` with `0 <= start <= stop <= len`, or a vector of
# int64 positions that are in bounds, are not negative, and are never written again.
Rows: TypeAlias = "slice | Array"


class Composite:
    """A column that is made of other columns."""

    __slots__ = ()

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

    @abstractmethod
    def _take(self, rows: Rows) -> Self:
        """Selects rows. A slice gives a view."""

    @abstractmethod
    def _concat(self, others: Sequence[Self]) -> Self:
        """Returns these rows, followed by those of other columns of the same class."""


Column: TypeAlias = "Array | Composite"
_Column = TypeVar("_Column", bound="Array | Composite")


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
    return concat(columns) if isinstance(first, Array) else first._concat(others)
