"""``r[key]`` and ``r[key] = value``.

A key has an entry for the lists, then one for each level within them, and then one for each fixed
axis of the leaves. Each level passes row numbers to the next, so only the selected leaves move.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, SupportsIndex

from raddle._api.creation import arange, empty
from raddle._raddle import Array, Batch, Segments, _operand, tile
from raddle._ragged.column import FIELD_ADVICE, is_same_column, take_rows
from raddle._ragged.nesting import Lists
from raddle._ragged.operands import assignable, repeat_kept, rows_like

# Iteration reads the offsets of up to this many lists at a time, which on a GPU means a wait.
_ITERATION_BLOCK = 1024
_ALL = slice(None)


def read(lists: Lists, key: Any) -> Any:
    if _names_fields(key):
        return _fields(lists, key)
    first, *rest = _entries(lists, key)
    if _is_integer(first):
        one = _one_list(lists, first)
        return one[rest[0] if len(rest) == 1 else tuple(rest)] if rest else one
    while rest and _is_all(rest[-1]):
        rest.pop()
    if not rest and not isinstance(first, Lists):
        return lists._take(first)
    walk = _Walk(lists, [first, *rest], copies=True)
    column = walk.column if walk.rows is None else take_rows(walk.column, walk.rows)
    return walk.wrap(column.oindex[_ALL, *walk.rest] if walk.rest else column)


def write(lists: Lists, key: Any, value: Any) -> None:
    if _names_fields(key):
        is_field = not isinstance(lists._leaves, Array) and key in lists._leaves.fields
        if is_field and is_same_column(_fields(lists, key), value):
            return
        raise TypeError(f"Ragged.setitem: {FIELD_ADVICE}")
    leaves, _ = lists._numbers("Ragged.setitem")
    first, *rest = _entries(lists, key)
    if _is_integer(first):
        _one_list(lists, first)[tuple(rest) or _ALL] = value
        return
    is_ragged = isinstance(first, Lists)
    is_mask_of_leaves = is_ragged and not rest and _is_mask(first) and first.depth == lists.depth
    if is_mask_of_leaves and (not hasattr(value, "__len__") or getattr(value, "ndim", 1) == 0):
        # A number needs neither the lengths nor the row numbers of the selection.
        leaves[rows_like(_on_device(first, lists), lists)] = value
        return
    unnamed_levels = lists.depth - len(rest) - (first.depth if is_ragged else 0)
    walk = _Walk(lists, [first, *rest, *[_ALL] * unnamed_levels], copies=False)
    if walk.levels:
        count = len(leaves if walk.rows is None else walk.rows)
        model = walk.wrap(empty((count, 0), bool, device=lists.device))
        value = assignable(value, model, leaves[:0].oindex[_ALL, *walk.rest].ndim)
    rows = _ALL if walk.rows is None else walk.rows
    if walk.rest:
        leaves.oindex[rows, *walk.rest] = value
    else:
        leaves[rows] = value


def iterate(lists: Lists) -> Iterator[Any]:
    first = 0
    while first < len(lists):
        count = min(first + 16, _ITERATION_BLOCK)
        block, first = lists._take(slice(first, first + count)), first + count
        values = block.values
        for start, end in pairwise(block.segments.offsets.tolist()):
            yield values[start:end]


class _Walk:
    """Follows a key down the levels of lists. The key's first entry is not an integer.

    Afterwards, ``rows`` selects from ``column``, or is ``None`` for all of it. ``levels`` has the
    segments of the result, and ``rest`` the entries for fixed axes. With ``copies``, the step that
    reaches an array copies its rows instead of listing them.
    """

    def __init__(self, lists: Lists, entries: list[Any], copies: bool) -> None:
        self._lists, self._copies, self._has_kept_axis = lists, copies, False
        self.column: Any = lists
        self.rows: Any = None
        self.levels: list[Segments] = []
        first, *self.rest = entries
        self._has_index_array = not isinstance(first, slice | Lists)
        if isinstance(first, Lists):
            self._follow_ragged(_on_device(first, lists))
        elif not _is_all(first):
            self.rows = first
        while self.rest and isinstance(self.column, Lists):
            self._follow(self.rest.pop(0))

    def wrap(self, column: Any) -> Any:
        """Groups the selected rows into the lists of the result."""
        for segments in reversed(self.levels):
            column = type(self._lists)(column, segments)._marked(self._has_kept_axis)
        return column

    @property
    def _gives_numbers(self) -> bool:
        return not (self._copies and isinstance(self.column.values, Array))

    def _descend(self, picked: Array, segments: Segments | None) -> None:
        if segments is not None:
            self.levels.append(segments)
        below = self.column.values
        self.column, self.rows = (below, picked) if self._gives_numbers else (picked, None)

    def _keep_level(self) -> None:
        self.levels.append(self.column.segments)
        self._has_kept_axis = self.column._has_kept_axis
        self.column = self.column.values

    def _follow(self, entry: Any) -> None:
        batch: Batch = self.column._batch
        if _is_integer(entry):
            self._descend(batch.pick_at(entry, self.rows, self._gives_numbers), None)
        elif _is_all(entry) and self.rows is None:
            self._keep_level()
        elif isinstance(entry, slice):
            picked = batch.pick_slice(entry, self.rows, self._gives_numbers)
            self._descend(picked.values, picked.segments)
        else:
            self._follow_positions(entry)

    def _follow_ragged(self, key: Lists) -> None:
        for _ in range(key.depth - 1):
            self.column._batch.check_same_lengths(key._batch)
            self._keep_level()
            key = key.values
        if key._has_kept_axis and _is_mask(key):
            key = key._of(Batch(repeat_kept(key, self.column), self.column.segments))
        self._has_kept_axis = key._has_kept_axis and self.column.depth == 1
        picked = self.column._batch.pick_by(key._batch, None, self._gives_numbers)
        self._descend(picked.values, picked.segments)

    def _follow_positions(self, entry: Any) -> None:
        """Takes the same positions from every list, or after an index array, one from each."""
        device = self._lists.device
        positions = _operand(entry, device).to_device(device)
        if positions.ndim != 1 or (positions.dtype.kind not in "iu" and positions.size):
            raise IndexError(
                "Ragged.getitem: a key within lists is an integer, a slice, a vector of integers or"
                f" a Ragged, not {positions.dtype} of shape {positions.shape}"
            )
        lists = empty((len(self.column), 0), bool, device=device)
        count = len(lists if self.rows is None else lists[self.rows])
        is_paired, self._has_index_array = self._has_index_array, True
        if is_paired and (self.levels or len(positions) not in (1, count)):
            raise IndexError(
                "Ragged.getitem: two index arrays pair up, so they must be adjacent and equally"
                " long; otherwise apply them one after the other, as in r[rows][:, positions]"
            )
        each = 1 if is_paired else len(positions)
        if not is_paired or len(positions) == 1:
            positions = tile(positions, count)
        key = Batch(positions, Segments.from_offsets(arange(count + 1, device=device) * each))
        picked = self.column._batch.pick_by(key, self.rows, self._gives_numbers)
        self._descend(picked.values, None if is_paired else picked.segments)


def _entries(lists: Lists, key: Any) -> list[Any]:
    """Returns at least one entry, with ``...`` replaced by slices."""
    entries = list(key or [_ALL]) if isinstance(key, tuple) else [key]
    if len(entries) == 1 and type(entries[0]) in (int, slice, Array):
        return entries
    if any(isinstance(entry, Lists) for entry in entries[1:]):
        raise IndexError("Ragged.getitem: a Ragged must be the first entry of a key")
    if sum(entry is ... for entry in entries) > 1:
        raise IndexError("Ragged.getitem: a key may have only one ellipsis")
    leaves = lists._leaves
    axes = lists.depth + (leaves.ndim if isinstance(leaves, Array) else 1)
    named = sum(_axes_of(entry) for entry in entries)
    if named > axes:
        raise IndexError(f"Ragged.getitem: the key covers {named} axes, but there are {axes}")
    expanded: list[Any] = []
    for entry in entries:
        if entry is None and sum(map(_axes_of, expanded)) <= lists.depth:
            raise IndexError("Ragged.getitem: a new axis must come after all the levels of lists")
        expanded += [_ALL] * (axes - named) if entry is ... else [entry]
    return expanded


def _axes_of(entry: Any) -> int:
    if isinstance(entry, Lists):
        if not isinstance(entry._leaves, Array):
            raise IndexError("Ragged.getitem: a ragged key holds bools or integers, not records")
        return entry.depth + 1
    return entry is not None and entry is not ...


def _fields(lists: Lists, key: str | list[str]) -> Lists:
    if isinstance(lists._leaves, Array):
        raise IndexError(f"Ragged.getitem: the lists hold numbers, so there is no field {key!r}")
    return lists._with_leaves(lists._leaves[key])


def _one_list(lists: Lists, nth: SupportsIndex) -> Any:
    if isinstance(lists.values, Array):
        return lists._batch.sequence(nth)
    return take_rows(lists.values, slice(*lists._batch.rows_of(nth)))


def _on_device(key: Lists, lists: Lists) -> Lists:
    """An index may be on the CPU, wherever the lists are."""
    return key.to_device(lists.device) if key.device == "cpu" != lists.device else key


def _names_fields(key: Any) -> bool:
    return isinstance(key, str) or (type(key) is list and bool(key) and isinstance(key[0], str))


def _is_integer(entry: Any) -> bool:
    if type(entry) in (int, slice):
        return type(entry) is int
    if not hasattr(type(entry), "__index__") or getattr(entry, "ndim", 0) != 0:
        return False
    return not isinstance(entry, bool) and getattr(entry, "dtype", None) != "bool"


def _is_all(entry: Any) -> bool:
    return isinstance(entry, slice) and entry.start is entry.stop is entry.step is None


def _is_mask(key: Lists) -> bool:
    return bool(key._leaves.dtype == bool)
