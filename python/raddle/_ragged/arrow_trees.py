"""The Arrow methods of ``Ragged`` and ``Records``, which convert to and from Arrow's trees."""

from __future__ import annotations

from typing import Any, TypeVar

from raddle._interchange.arrow import loading, tree, writing
from raddle._raddle import Array
from raddle._ragged.nesting import Lists

_Lists = TypeVar("_Lists", bound=Lists)


def export(column: object, requested_schema: object) -> tuple[object, object]:
    return writing.export(_to_tree(column), requested_schema)


def export_stream(column: object, requested_schema: object) -> object:
    return writing.export_stream(_to_tree(column), requested_schema)


def _to_tree(column: Any) -> tree.Node:
    """Describes any column, and copies its values from a GPU to the CPU."""
    if isinstance(column, Array):
        return tree.Numbers(column.to_device("cpu"))
    if isinstance(column, Lists):
        return tree.Lists(column.segments, _to_tree(column.values))
    fields = {name: _to_tree(column[name]) for name in column.fields}
    return tree.Struct(len(column), fields, {name: column._logical_type(name) for name in fields})


def read_lists(kind: type[_Lists], source: object) -> _Lists:
    """Reads a column of lists of numbers, as lists of the class ``kind`` on the CPU."""

    def build(node: Any) -> _Lists:
        is_innermost = isinstance(node.items, tree.Numbers)
        return kind(node.items.values if is_innermost else build(node.items), node.segments)

    with loading.naming("Ragged.from_arrow"):
        return build(loading.load_lists(source))
