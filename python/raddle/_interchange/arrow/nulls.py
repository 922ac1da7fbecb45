"""Carries out the ``nulls=`` argument of ``from_arrow``: refuses, fills or drops each null."""

from __future__ import annotations

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from raddle._api.creation import full
from raddle._api.elementwise import _where
from raddle._interchange.arrow import paths, tree
from raddle._interchange.arrow.paths import Path
from raddle._interchange.arrow.tree import Lists, Node, Numbers, Struct
from raddle._interchange.logical import LogicalType
from raddle._raddle import Array, Segments, flatnonzero, segment_broadcast, segment_reduce

ERROR, DROP = "error", "drop"


class NullError(ValueError):
    """A null that no choice covers. ``place`` serves callers that have no ``nulls=`` to advise."""

    def __init__(self, place: str, advice: str) -> None:
        super().__init__(f"{place}; {advice}")
        self.place = place


class Choices:
    """The choice for each column. A column without its own has that of the column around it."""

    def __init__(self, nulls: object, root: LogicalType) -> None:
        self._by_path: dict[Path, Any] = {(): ERROR}
        if not isinstance(nulls, Mapping):
            self._by_path[()] = _checked(nulls, "nulls")
            return
        for name, path in zip(nulls, paths.resolve(root, nulls, "nulls"), strict=True):
            self._by_path[path] = _checked(nulls[name], f"nulls[{name!r}]")

    def of(self, path: Path) -> Any:
        return self._by_path[path] if path in self._by_path else self.of(path[:-1])

    def any_inside(self, path: Path) -> bool:
        """Whether a field within the column has a choice of its own."""
        return any(len(own) > len(path) and own[: len(path)] == path for own in self._by_path)


def _checked(choice: object, argument: str) -> Any:
    if isinstance(choice, np.bool | np.integer | np.floating):
        choice = choice.item()
    if isinstance(choice, Real) or (isinstance(choice, str) and choice in (ERROR, DROP)):
        return choice
    kind = ValueError if isinstance(choice, str) else TypeError
    others = " or a dict of those by column" if argument == "nulls" else ""
    raise kind(f'{argument} must be "error", "drop" or a number{others}, not {choice!r}')


class _Place(NamedTuple):
    """Where a node is in its tree: its column, and the lists around it from the outside in."""

    path: Path = ()
    lists: tuple[Segments, ...] = ()

    def field(self, name: str) -> _Place:
        return _Place((*self.path, name), self.lists)

    def describe(self, row: int) -> str:
        positions: list[int] = []
        for segments in reversed(self.lists):
            row, position = tree.locate(segments, row)
            positions.insert(0, position)
        within = f", position {', '.join(map(str, positions))}" if positions else ""
        return f"{paths.column_name(self.path)} has a null at row {row}{within}"


def without_nulls(node: Node, choices: Choices) -> Node:
    """Returns the tree with no nulls. A part of it that had none keeps its memory."""
    return _resolve(node, _dropped(node, choices, ()), choices, _Place())


def _is_value(node: Node) -> bool:
    """Whether a null in this node can be dropped. A null list becomes an empty one instead."""
    return not isinstance(node, Lists) or node.is_string


def _dropped(node: Node, choices: Choices, path: Path) -> Array | None:
    """A mask of the rows to drop. A record goes as a whole if one of its fields does."""
    dropped = tree.null_rows(node) if _is_value(node) and choices.of(path) == DROP else None
    if isinstance(node, Struct):
        for name, field in node.fields.items():
            field = tree.with_nulls(field, node.nulls)
            dropped = tree.either(dropped, _dropped(field, choices, (*path, name)))
    return dropped


def _resolve(node: Node, dropped: Array | None, choices: Choices, place: _Place) -> Node:
    """Removes the rows that ``dropped`` marks, and deals with the nulls in the others."""
    choice = choices.of(place.path)
    kept = None if dropped is None or not dropped.any() else ~dropped
    nulls = tree.null_rows(node)
    first_null = tree.first_true(nulls if nulls is None or kept is None else nulls & kept)
    is_left_to_fields = isinstance(node, Struct) and choices.any_inside(place.path)
    if first_null is not None and choice == ERROR and not is_left_to_fields:
        raise NullError(place.describe(first_null), _advice(node, place.path))

    if isinstance(node, Numbers):
        values = node.values
        if first_null is not None and node.nulls is not None:
            values = _where(node.nulls, _filler(choice, values.dtype, place, first_null), values)
        return Numbers(values if kept is None else values[kept])
    if isinstance(node, Struct):
        fields = {
            name: _resolve(tree.with_nulls(field, nulls), dropped, choices, place.field(name))
            for name, field in node.fields.items()
        }
        return Struct(node.length if kept is None else int(kept.sum()), fields, node.types)

    segments, emptied = node.segments, tree.either(nulls, dropped)
    gone = None if emptied is None else segment_broadcast(emptied, segments)
    gone = tree.either(gone, _dropped(node.items, choices, place.path))
    items = _resolve(node.items, gone, choices, _Place(place.path, (*place.lists, segments)))
    lengths = None
    if gone is not None and items.length != node.items.length:
        lengths = segment_reduce(~gone, segments, "sum")
    if kept is not None:
        lengths = (segments.lengths if lengths is None else lengths)[flatnonzero(kept)]
    segments = segments if lengths is None else Segments.from_lengths(lengths)
    return Lists(segments, items, node.is_string)


def _advice(node: Node, path: Path) -> str:
    by_column = f", or choose for each column, as in nulls={{{paths.dotted(path)}: 0}}"
    if not _is_value(node):
        advice = 'with nulls="drop" or a number such as nulls=0, a null list becomes an empty one'
    elif isinstance(node, Lists):
        advice = 'pass nulls="drop" to remove such strings, or a number to make them empty'
    else:
        is_float = isinstance(node, Numbers) and node.values.dtype.kind == "f"
        example = "rd.nan" if is_float else "0"
        advice = (
            f'pass nulls="drop" to remove them, or a number such as nulls={example} to fill them'
        )
    return advice + by_column * bool(path)


def _filler(number: Any, dtype: np.dtype[Any], place: _Place, row: int) -> Array:
    """Returns ``number`` in ``dtype``. A float may be rounded, but must not overflow."""
    if dtype.kind == "f":
        fits = not float(np.finfo(dtype).max) < abs(number) < math.inf
    else:
        low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        fits = low <= number <= high and number == int(number)
    if not fits:
        raise ValueError(
            f"{place.describe(row)}, but the fill {number!r} does not fit its dtype, {dtype};"
            " give each column its own choice with a dict"
        )
    return full((), float(number) if dtype.kind == "f" else int(number), dtype, device="cpu")
