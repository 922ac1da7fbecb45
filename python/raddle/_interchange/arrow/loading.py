"""The three ways in from Arrow: for ``from_arrow``, ``Ragged.from_arrow`` and ``asarray``."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import numpy as np

from raddle._api.elementwise import _where
from raddle._interchange.arrow import formats, libraries, paths, reading, tree
from raddle._interchange.arrow.capsules import Source
from raddle._interchange.arrow.nulls import Choices, without_nulls
from raddle._interchange.arrow.tree import Lists, Node, Numbers, Struct
from raddle._raddle import Array


@contextmanager
def naming(operation: str) -> Iterator[None]:
    """Starts the message of a refusal with the name of the operation."""
    try:
        yield
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"{operation}: {error}") from None


def null_error(location: str) -> ValueError:
    return ValueError(f"there is a null at {location}; fill or drop the nulls first")


def load(source: object, columns: Iterable[str] | str | None, nulls: object) -> Node:
    """Reads the chosen columns of any Arrow data, and leaves no null in them."""
    names = None if columns is None else [columns] if isinstance(columns, str) else list(columns)
    opened = Source(libraries.prepared(source, names))
    chosen = opened.type
    if names is not None:
        chosen = paths.narrowed(chosen, paths.resolve(chosen, names, "columns"))
    paths.check_supported(chosen)
    choices = Choices(nulls, opened.type)
    chunks = opened.read(chosen)
    return without_nulls(reading.read(reading.with_categories(chosen, chunks), chunks), choices)


def load_lists(source: object) -> Node:
    """Reads a column of lists of numbers that has no nulls. The outermost level is a ``Lists``."""
    opened = Source(libraries.from_awkward(source))
    logical = opened.type
    if not formats.is_list(formats.decoded(logical)) or not formats.is_number(
        formats.element(logical)
    ):
        raise TypeError(
            f"the column holds {formats.describe(logical)}, but it takes one column of lists of"
            " numbers; rd.from_arrow takes other types"
        )
    node = reading.read(logical, opened.read())
    if isinstance(node, Numbers):
        length, size, *row = node.values.shape
        items = [None if own is None else own.reshape(length * size, *row) for own in node]
        node = Lists(reading.uniform_segments(length, size), Numbers(*items))  # type: ignore[arg-type]
    if place := _first_null(node):
        within = "".join(f"position {position} of " for position in reversed(place[1:]))
        raise null_error(f"{within}sequence {place[0]}")
    return node


def _first_null(node: Node) -> tuple[int, ...]:
    """The row of the first null, followed by its position in each list. It is empty if none is."""
    row = tree.first_true(tree.null_rows(node))
    places: list[tuple[int, ...]] = [] if row is None else [(row,)]
    if isinstance(node, Lists) and (inner := _first_null(node.items)):
        places.append((*tree.locate(node.segments, inner[0]), *inner[1:]))
    return min(places, default=())


def read_columns(opened: Source) -> list[Node]:
    """Reads each column of a table without null rows, or the one column of other data."""
    logical, chunks = opened.type, opened.read()
    if logical.format != formats.STRUCT or not logical.children:
        return [reading.read(logical, chunks)]
    # Numbers replace the names, which may repeat.
    fields = tuple(own._replace(name=str(nth)) for nth, own in enumerate(logical.children))
    table = reading.read(logical._replace(children=fields), chunks)
    check_no_nulls(table, "")
    return list(table.fields.values()) if isinstance(table, Struct) else [table]


def check_no_nulls(node: Node, name: str) -> None:
    if (row := tree.first_true(tree.null_rows(node))) is not None:
        raise null_error(f"position {row}" + f" of column {name!r}" * bool(name))


def dense(node: Numbers, name: str, nan_for_null: bool) -> Array:
    """Returns the numbers of a column. With ``nan_for_null``, a null among floats becomes NaN."""
    if node.nulls is not None and nan_for_null and node.values.dtype.kind == "f":
        return _where(node.nulls, np.nan, node.values)
    check_no_nulls(node, name)
    return node.values
