"""``Ragged.from_list``: nested Python lists, arrays and dicts as a ``Ragged``."""

from __future__ import annotations

import operator
import reprlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING, Any, Generic, SupportsIndex

import numpy as np

from raddle._interchange.lists import as_integers
from raddle._raddle import Array, Batch, Segments, _default_device, asarray
from raddle._ragged.column import Composite, concat_rows
from raddle._ragged.nesting import MAX_DEPTH, Lists, SomeLists
from raddle._ragged.records import Records

if TYPE_CHECKING:
    from raddle._api.argument_types import DeviceLike, DTypeLike

# Lists that nest deeper than this fit neither the levels of a `Ragged` nor the axes of an array.
_MOST_LEVELS = MAX_DEPTH + 64


@dataclass
class ListReader(Generic[SomeLists]):
    """Converts Python data to columns with one dtype and device, where those are given."""

    ragged_class: type[SomeLists]
    dtype: DTypeLike | None
    device: DeviceLike | None

    def read(self, sequences: Iterable[Any], depth: SupportsIndex | None) -> SomeLists:
        items = list(sequences)
        if depth is not None and not 1 <= operator.index(depth) <= MAX_DEPTH:
            raise ValueError(f"Ragged.from_list: depth is {depth}, but must be 1 to {MAX_DEPTH}")
        return self._lists(items, None if depth is None else operator.index(depth))

    def _lists(self, items: list[Any], depth: int | None) -> SomeLists:
        """Makes ``depth`` levels of lists, or by default as many as the lengths need."""
        if items and isinstance(items[0], Composite) and depth in (None, 1):
            return self._grouped(self._converted(concat_rows(items)), items)
        if depth in (None, 1) and not all(isinstance(item, list | tuple) for item in items):
            return self._joined_arrays(items)
        try:
            rows = list(chain.from_iterable(items))
        except TypeError:
            raise ValueError(
                "Ragged.from_list: a number stands where a list must be; check the depth"
            ) from None
        depth = depth or _needed_depth(rows)
        return self._grouped(self._lists(rows, depth - 1) if depth > 1 else self._rows(rows), items)

    def _grouped(self, values: Any, items: list[Any]) -> SomeLists:
        return self.ragged_class(values, Segments.from_lengths([len(item) for item in items]))

    def _joined_arrays(self, items: list[Any]) -> SomeLists:
        if joined := Batch.join_short(items):
            values, lengths = joined
            device = self.device
            if device is None and not isinstance(items[0], Array):
                device = _default_device()
            values = asarray(values, self.dtype, device)
            return self.ragged_class(values, Segments.from_lengths(lengths))
        return self.ragged_class._of(Batch.from_sequences([self._array(item) for item in items]))

    def _rows(self, rows: list[Any]) -> Array | Records:
        if not rows or not isinstance(rows[0], Mapping):
            return self._array(rows)
        names = rows[0].keys()
        for row in rows:
            if not isinstance(row, Mapping) or row.keys() != names:
                raise ValueError(
                    f"Ragged.from_list: every record needs the fields {list(names)}, but one is"
                    f" {reprlib.repr(row)}"
                )
        columns = {name: self._field([row[name] for row in rows]) for name in names}
        return Records._of(columns, {}, len(rows))

    def _field(self, rows: list[Any]) -> Array | Composite:
        return self._lists(rows, None) if _is_sequence(rows[0]) else self._rows(rows)

    def _array(self, items: Any) -> Array:
        """Like ``asarray``, but a mix of int64 and uint64 stays integer, not float64."""
        array = asarray(items, self.dtype, self.device)
        may_be_rounded = self.dtype is None and array.dtype == np.float64
        integers = as_integers(items) if may_be_rounded else None
        return array if integers is None else integers.to_device(array.device)

    def _converted(self, column: Any) -> Any:
        if self.dtype is not None:
            if not isinstance(column, Lists):
                raise TypeError("Ragged.from_list: Records take no dtype; cast their fields")
            column = column._with_leaves(column._numbers("Ragged.from_list")[0].astype(self.dtype))
        return column if self.device is None else column.to_device(self.device)


def _needed_depth(rows: list[Any]) -> int:
    """Returns the deepest level whose lists differ in length or hold records, given the rows of
    the first level. The levels below it become fixed axes."""
    depth = level = 1
    while rows and _is_sequence(rows[0]) and level <= _MOST_LEVELS:
        level += 1
        try:
            if len(set(map(len, rows))) > 1 or isinstance(rows[0], Composite):
                depth = level
        except TypeError:
            raise ValueError(
                f"Ragged.from_list: level {level} mixes lists with numbers or None"
            ) from None
        rows = list(chain.from_iterable(row for row in rows if isinstance(row, list | tuple)))
    if rows and isinstance(rows[0], Mapping):
        depth = level
    if depth > MAX_DEPTH or level > _MOST_LEVELS:
        raise ValueError(f"Ragged.from_list: lists nest to a depth of {MAX_DEPTH} at most")
    return depth


def _is_sequence(item: Any) -> bool:
    return isinstance(item, list | tuple | Composite) or getattr(item, "ndim", 0) > 0
