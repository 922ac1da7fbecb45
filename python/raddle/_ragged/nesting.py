"""``Lists``: the levels of a ``Ragged``, without its public methods.

The modules that implement those methods depend on this class, so ``ragged.py`` can import them.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Self, TypeVar

from raddle._api.creation import arange, empty
from raddle._raddle import Array, Batch, Device, Segments, concat
from raddle._ragged.column import Column, Composite, Rows, concat_rows, is_same_column, take_rows

if TYPE_CHECKING:
    from raddle._api.argument_types import ArrayLike, DeviceLike

MAX_DEPTH = 32


class Lists(Composite):
    """Lists of the rows of a column, which may itself be lists.

    The *leaves* are the array or the records below the innermost lists. ``_batch`` holds the
    segments, with the values if those are an array, and otherwise with rows of no elements.

    ``_has_kept_axis`` marks the innermost lists that ``keepdims`` makes. Each has at most one row,
    which broadcasts against a list of any length.
    """

    __slots__ = ("_batch", "_depth", "_has_kept_axis", "_values")
    _batch: Batch
    _depth: int
    _has_kept_axis: bool
    _values: Any

    def __init__(self, values: ArrayLike | Composite, segments: Segments) -> None:
        self._depth, self._has_kept_axis = 1, False
        if not isinstance(values, Composite):
            self._batch = Batch(values, segments)
            self._values = self._batch.values
            return
        if isinstance(values, Lists):
            self._depth += values._depth
            if self._depth > MAX_DEPTH:
                raise ValueError(f"Ragged: lists nest to a depth of {MAX_DEPTH} at most")
        count, device = len(values), values.device
        is_consecutive = Batch.is_consecutive(segments)
        if count != segments._row_count:
            raise ValueError(
                f"Ragged: the segments cover {segments._row_count} rows, but values has {count}"
            )
        if not is_consecutive:
            order = Batch(arange(count, device=device), segments)
            values, segments = values._take(order.values), order.segments
        self._batch, self._values = Batch(empty((count, 0), bool, device=device), segments), values

    @classmethod
    def _of(cls, batch: Batch) -> Self:
        lists = cls.__new__(cls)
        lists._batch, lists._values = batch, batch.values
        lists._depth, lists._has_kept_axis = 1, False
        return lists

    @property
    def values(self) -> Any:
        """The rows of all lists: an ``Array``, a ``Ragged`` or a ``Records``."""
        return self._values

    @property
    def segments(self) -> Segments:
        """Which rows of ``values`` belong to which of the outermost lists."""
        return self._batch.segments

    @property
    def depth(self) -> int:
        """The number of levels of lists."""
        return self._depth

    @property
    def device(self) -> Device:
        """The device that holds the values."""
        device: Device = self._values.device
        return device

    def __len__(self) -> int:
        return len(self.segments)

    def copy(self) -> Self:
        """A copy in new memory."""
        return self._with_values(self._values.copy())

    def to_device(self, device: DeviceLike) -> Self:
        """The same lists on ``device``."""
        return self._with_values(self._values.to_device(device))

    def tolist(self) -> list[Any]:
        """Nested Python lists."""
        rows = self._values.tolist()
        return [rows[start:end] for start, end in pairwise(self.segments.offsets.tolist())]

    def _levels(self) -> Iterator[Self]:
        """The lists of each level, from the outermost."""
        lists = self
        for _ in range(self._depth):
            yield lists
            lists = lists._values

    @property
    def _innermost(self) -> Self:
        """The lists whose values are the leaves."""
        lists = self
        while lists._depth > 1:
            lists = lists._values
        return lists

    @property
    def _leaves(self) -> Any:
        return self._innermost._values

    def _numbers(self, operation: str) -> tuple[Array, Segments]:
        """The values and segments of the innermost lists, which must not hold records."""
        lists = self._innermost
        if not isinstance(lists._values, Array):
            raise TypeError(
                f"{operation}: the lists hold records; choose one of the fields"
                f" {', '.join(map(repr, lists._values.fields))}"
            )
        return lists._values, lists.segments

    def _with_values(self, values: Column) -> Self:
        """The same outermost lists, with other rows."""
        return type(self)(values, self.segments)._marked(self._has_kept_axis)

    def _marked(self, has_kept_axis: bool) -> Self:
        """Sets ``_has_kept_axis`` on lists that have just been made."""
        self._has_kept_axis = has_kept_axis and self._depth == 1
        return self

    def _with_innermost(self, column: Column) -> Any:
        """Replaces each innermost list by one row of ``column``, and keeps the outer levels."""
        if self._depth == 1:
            return column
        return self._with_values(self._values._with_innermost(column))

    def _with_leaves(self, leaves: Column, segments: Segments | None = None) -> Self:
        """Replaces the leaves. ``segments`` gives the innermost lists new lengths."""
        if self._depth > 1:
            return self._with_values(self._values._with_leaves(leaves, segments))
        return self._with_values(leaves) if segments is None else type(self)(leaves, segments)

    def _per_list(
        self, operation: str, reduce: Callable[[Array, Segments], Array], keepdims: bool
    ) -> Any:
        """Reduces each innermost list to one row, or with ``keepdims`` to a list of that row."""
        values, segments = self._numbers(operation)
        if not keepdims:
            return self._with_innermost(reduce(values, segments))
        try:
            rows = reduce(values, segments)
            kept = Segments.from_offsets(arange(len(rows) + 1, device=self.device))
        except ValueError as refusal:
            # An empty list that has no result can stay empty, since it needs no value to broadcast.
            has_rows = segments.lengths > 0
            try:
                rows = reduce(values, Segments.from_lengths(segments.lengths[has_rows]))
            except ValueError:
                raise refusal from None
            kept = Segments.from_lengths(has_rows.view("uint8"))
        return self._with_innermost(type(self)(rows, kept)._marked(True))

    def _is_same(self, other: Self) -> bool:
        has_same_lists = self._batch.shares_segments(other._batch)
        return has_same_lists and is_same_column(self._values, other._values)

    def _take(self, rows: Rows) -> Self:
        """Selects lists by any slice, mask or vector of indices."""
        if isinstance(self._values, Array):
            return self._of(self._batch.select(rows))._marked(self._has_kept_axis)
        if isinstance(rows, slice) and rows.step in (None, 1):
            chosen, start = self._batch.select(rows), rows.indices(len(self))[0]
            first = self._batch.rows_of(start)[0] if len(chosen.segments) else 0
            values = take_rows(self._values, slice(first, first + len(chosen.values)))
        else:
            chosen = self._batch.pick_slice(slice(None), rows, True)
            values = take_rows(self._values, chosen.values)
        return type(self)(values, chosen.segments)._marked(self._has_kept_axis)

    def _concat(self, others: Sequence[Self]) -> Self:
        parts = [self, *others]
        lengths = concat([part.segments.lengths for part in parts])
        values = concat_rows([part._values for part in parts])
        joined = type(self)(values, Segments.from_lengths(lengths))
        return joined._marked(all(part._has_kept_axis for part in parts))


SomeLists = TypeVar("SomeLists", bound=Lists)
