"""A nested column on the CPU that may still hold nulls, as a tree with a node for each level."""

from __future__ import annotations

from typing import NamedTuple, TypeAlias

from raddle._api.creation import arange, zeros
from raddle._interchange.logical import LogicalType
from raddle._raddle import Array, Batch, Segments, flatnonzero, searchsorted


class Numbers(NamedTuple):
    """Rows of numbers. ``nulls`` has the shape of ``values``, or is ``None`` if there are none."""

    values: Array
    nulls: Array | None = None

    @property
    def length(self) -> int:
        return len(self.values)


class Lists(NamedTuple):
    """Lists of the rows of ``items``, or strings of its bytes. A null list may have items."""

    segments: Segments
    items: Node
    is_string: bool = False
    nulls: Array | None = None

    @property
    def length(self) -> int:
        return len(self.segments)


class Struct(NamedTuple):
    length: int
    fields: dict[str, Node]
    types: dict[str, LogicalType | None]
    nulls: Array | None = None


Node: TypeAlias = Numbers | Lists | Struct


def either(first: Array | None, second: Array | None) -> Array | None:
    """The union of two masks, each of which may be absent."""
    return second if first is None else first if second is None else first | second


def with_nulls(node: Node, rows: Array | None) -> Node:
    """Marks more rows as null."""
    if rows is None:
        return node
    if isinstance(node, Numbers):
        rows = rows.expand_dims(range(1, node.values.ndim)).broadcast_to(node.values.shape)
    return node._replace(nulls=either(node.nulls, rows))


def null_rows(node: Node) -> Array | None:
    """A mask of the rows that are null. A row of several numbers is null if any of them is."""
    nulls = node.nulls
    return nulls if nulls is None or nulls.ndim == 1 else nulls.any(tuple(range(1, nulls.ndim)))


def first_true(mask: Array | None) -> int | None:
    return int(flatnonzero(mask)[0]) if mask is not None and mask.any() else None


def locate(segments: Segments, item: int) -> tuple[int, int]:
    """Returns which list holds an item, and the item's position in it."""
    offsets = segments.offsets
    nth = int(searchsorted(offsets, item, "right")) - 1
    return nth, item - int(offsets[nth])


def take(node: Node, rows: Array) -> Node:
    """Selects rows by positions that are in bounds."""
    nulls = None if node.nulls is None else node.nulls[rows]
    if isinstance(node, Numbers):
        return Numbers(node.values[rows], nulls)
    if isinstance(node, Struct):
        fields = {name: take(field, rows) for name, field in node.fields.items()}
        return Struct(len(rows), fields, node.types, nulls)
    if isinstance(node.items, Numbers) and node.items.nulls is None:
        chosen = Batch(node.items.values, node.segments).select(rows)
        return Lists(chosen.segments, Numbers(chosen.values), node.is_string, nulls)
    chosen = Batch(arange(node.items.length, device="cpu"), node.segments).select(rows)
    return Lists(chosen.segments, take(node.items, chosen.values), node.is_string, nulls)


def blank(model: Node, length: int) -> Node:
    """Rows of zeros or empty lists, with the type of ``model``, which has no rows."""
    if isinstance(model, Numbers):
        return Numbers(zeros((length, *model.values.shape[1:]), model.values.dtype, device="cpu"))
    if isinstance(model, Struct):
        fields = {name: blank(field, length) for name, field in model.fields.items()}
        return Struct(length, fields, model.types)
    return model._replace(segments=Segments.from_lengths(zeros(length, "int8", device="cpu")))
