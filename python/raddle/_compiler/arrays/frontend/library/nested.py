"""``Ragged`` and ``Records`` inside a function: their fields, lengths, selections and joins.

A selection only changes the positions of a ``Nested``. Reading a field indexes that one column.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from raddle._compiler.arrays.frontend.library import reductions, shapes
from raddle._compiler.arrays.frontend.library.conversions import array, same_length, tensor
from raddle._compiler.arrays.frontend.library.registry import implements
from raddle._compiler.arrays.frontend.values import (
    ListColumn,
    Nested,
    RecordColumn,
    Tensor,
    graph,
)
from raddle._compiler.arrays.ir import nodes
from raddle._compiler.arrays.ir.nodes import Coordinate, Dim, Node, Shape
from raddle._compiler.ir import ops
from raddle._compiler.reading.errors import LoweringError


def whole(column: ListColumn | RecordColumn) -> Nested:
    return Nested(column, Tensor(graph().iota(column.length)))


def length_of_nested(x: Nested) -> Dim:
    if not x.positions.ndim:
        raise TypeError("a record has no length, and is not iterable")
    return x.positions.shape[0]


def rows_at(x: Tensor | Nested, shape: Shape, first: Coordinate) -> Any:
    """Selects rows by a coordinate over the domain ``shape``. It must be in bounds."""
    if isinstance(x, Nested):
        return _selection(x.column, rows_at(x.positions, shape, first))
    domain = (*shape, *x.shape[1:])
    ndim, own_axes = len(domain), range(len(shape))
    indices = first.indices and graph().arrange(first.indices, domain, own_axes)
    steps = (*first.steps, *[0] * (x.ndim - 1))
    others = [graph().along(axis, ndim) for axis in range(len(shape), ndim)]
    return x.view(domain, [Coordinate(first.offset, steps, indices), *others])


def _selection(column: ListColumn | RecordColumn, positions: Tensor) -> Any:
    """Returns ``column[positions]``. A single position in lists gives that list's rows."""
    x = Nested(column, positions)
    if isinstance(column, ListColumn) and not positions.ndim:
        return rows_between(column, _coordinate(x).offset)
    return x


def _coordinate(x: Nested) -> Coordinate:
    """Where the rows lie in their column. A range of rows stays a range, and needs no gather."""
    node = x.positions.node
    if isinstance(node, nodes.Iota):
        return graph().along(0, 1)
    if isinstance(node, nodes.Index) and isinstance(node.inputs[0], nodes.Iota):
        return node.coordinates[0]
    # Positions that come out of a branch or a loop are undefined on a path that has failed.
    checked = graph().checked_index(node, x.column.length, nodes.ARGUMENT_CHANGED)
    return graph().at(checked, x.positions.ndim)


def span_of(lists: ListColumn, nth: Node, count: Dim = 1) -> tuple[Node, Node]:
    """The first row and the number of rows of ``count`` lists from ``nth`` on, which must exist."""
    start, end = (
        graph().index(lists.offsets.node, (), [graph().at(at, 0)])
        for at in (nth, graph().map(ops.ADD, nth, count))
    )
    return start, graph().map(ops.SUBTRACT, end, start)


def rows_between(lists: ListColumn, nth: Node, count: Dim = 1) -> Any:
    start, length = span_of(lists, nth, count)
    return rows_at(lists.values, (length,), graph().along(0, 1, start))


def fields_of(x: Any) -> tuple[str, ...]:
    """The fields of the records below any lists."""
    if not isinstance(x, Nested):
        return ()
    return fields_of(x.column.values) if isinstance(x.column, ListColumn) else x.column.fields


def field_of(x: Nested, name: str) -> Any:
    if name not in (fields := fields_of(x)):
        raise LoweringError(f"{x!r} has no field {name!r}; its fields are {list(fields)}")
    if isinstance(column := x.column, RecordColumn):
        return rows_at(column.read(name), x.positions.shape, _coordinate(x))
    lists = ListColumn(column.length, graph().region, column.offsets, field_of(column.values, name))
    return Nested(lists, x.positions)


def item_of_nested(x: Nested, key: Any) -> Any:
    if isinstance(key, str):
        return field_of(x, key)
    if isinstance(key, list) and key and all(isinstance(name, str) for name in key):
        return _with_only(x, tuple(dict.fromkeys(key)))
    length = length_of_nested(x)
    if isinstance(key, tuple | Nested) or key is None or key is ...:
        raise LoweringError(f"{x!r} takes one index here; write x[i][j], or choose a field first")
    if not isinstance(key, slice) and (index := tensor(key)).ndim > 1:
        raise IndexError(f"a mask or indices of {x!r} must be 1-d, not {index!r}")
    if isinstance(key, slice) or index.ndim or not index.dtype.is_integer:
        return _selection(x.column, x.positions[key])
    noun = "a Ragged of {} sequences" if isinstance(x.column, ListColumn) else "{} records"
    nth = graph().checked_index(index.node, length, f"index {{}} is out of bounds for {noun}")
    return rows_at(x, (), graph().at(nth, 0))


def _with_only(x: Nested, names: tuple[str, ...]) -> Nested:
    for name in names:
        if name not in fields_of(x):
            field_of(x, name)
    column, region = x.column, graph().region
    if isinstance(column, RecordColumn):
        return Nested(RecordColumn(column.length, region, names, column.read), x.positions)
    values = _with_only(column.values, names)
    return Nested(ListColumn(column.length, region, column.offsets, values), x.positions)


def attribute_of_nested(x: Nested, name: str) -> Any:
    if name == "fields" and fields_of(x):
        return list(fields_of(x))
    if isinstance(column := x.column, RecordColumn):
        return field_of(x, name)
    if name in ("values", "lengths", "offsets"):
        return _attribute_of_lists(x, column, name)
    if name in fields_of(x):
        return field_of(x, name)
    raise LoweringError(
        f"a Ragged has values, lengths and offsets, but no {name}; take one list at a time, as in"
        " np.array([x.sum() for x in lists])"
    )


def _attribute_of_lists(x: Nested, lists: ListColumn, name: str) -> Any:
    first, (length,) = _coordinate(x), x.positions.shape
    if isinstance(x.positions.node, nodes.Iota):
        return reductions.diff(lists.offsets) if name == "lengths" else getattr(lists, name)
    if name == "lengths":
        after = first._replace(offset=graph().map(ops.ADD, first.offset, 1))
        return rows_at(lists.offsets, (length,), after) - rows_at(lists.offsets, (length,), first)
    if first.indices or first.steps != (1,):
        raise LoweringError(f"only consecutive lists have {name} here; loop over the lists")
    if name == "values":
        return rows_between(lists, first.offset, length)
    offsets = rows_at(lists.offsets, (graph().dim(ops.ADD, length, 1),), first)
    return offsets - offsets[0]


def _frozen(x: Tensor) -> Tensor:
    """The current elements of an array, as a field."""
    field = x.like(x.node)
    field.storage.read_only = "the fields of records"
    return field


@implements(".with_fields")
def with_fields(x: Any, /, **given: Any) -> Nested:
    if not isinstance(x, Nested) or not isinstance(x.column, RecordColumn) or not x.positions.ndim:
        raise LoweringError(f"with_fields takes a list of records here, not {x!r}")
    length, added = length_of_nested(x), dict[str, Any]()
    for name, column in given.items():
        added[name] = own = column if isinstance(column, Nested) else _frozen(array(column))
        shape = (own.positions if isinstance(own, Nested) else own).shape
        if not shape:
            raise ValueError(f"with_fields: {name} is {own!r}, but needs one for each row")
        same_length(shape[0], length, "with_fields: a field has {} rows, but the others have {}")

    def read(name: str) -> Any:
        return added[name] if name in added else field_of(x, name)

    names = tuple(dict.fromkeys([*fields_of(x), *added]))
    return whole(RecordColumn(length, graph().region, names, read))


@implements("concatenate", "concat")
def concatenate(arrays: Any, axis: Any = 0, *, dtype: Any = None) -> Any:
    if not isinstance(arrays, tuple | list) or not any(isinstance(x, Nested) for x in arrays):
        return shapes.concatenate(arrays, axis, dtype=dtype)
    if axis != 0 or dtype is not None:
        raise LoweringError("records are joined along axis 0, and keep their dtypes")
    return _joined(tuple(arrays))


def _joined(parts: Sequence[Any]) -> Any:
    if not any(isinstance(x, Nested) for x in parts):
        return _frozen(shapes.concatenate(parts))
    for x in parts:
        if not isinstance(x, Nested) or not isinstance(x.column, RecordColumn):
            raise LoweringError(f"concat joins either arrays or records here, not {x!r}")
        if odd := sorted(set(fields_of(x)) ^ set(fields_of(parts[0]))):
            raise ValueError(
                f"concat: only some of the records have the field {odd[0]!r};"
                " choose the same fields of each, as in x[['a', 'b']]"
            )

    def read(name: str) -> Any:
        return _joined([field_of(x, name) for x in parts])

    length = functools.reduce(functools.partial(graph().dim, ops.ADD), map(length_of_nested, parts))
    return whole(RecordColumn(length, graph().region, fields_of(parts[0]), read))
