"""Takes the type and the buffers out of an object that has Arrow's PyCapsule interface."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from raddle._interchange.arrow.formats import LIST, MAP, NULL, RUNS, STRUCT
from raddle._interchange.logical import LogicalType
from raddle._raddle import Array, ArrowSource, _read_arrow_schema


class Chunk(NamedTuple):
    """An Arrow array, whose rows start at index ``offset`` of its buffers.

    ``buffers`` are those after the validity bitmap. A dictionary is its array's only child.
    """

    length: int
    buffers: Sequence[Array] = ()
    children: Sequence[Chunk] = ()
    offset: int = 0
    validity: Array | None = None


def is_column(source: object) -> bool:
    """Whether ``source`` has Arrow's PyCapsule interface."""
    return hasattr(source, "__arrow_c_array__") or hasattr(source, "__arrow_c_stream__")


class Source:
    """An array or a stream, whose type can be checked before its data is read."""

    def __init__(self, source: object) -> None:
        if not is_column(source):
            raise TypeError(f"{type(source).__name__} does not have Arrow's PyCapsule interface")
        self._source = ArrowSource(source)
        self.type = _as_type(self._source.raw_type)

    def read(self, chosen: LogicalType | None = None) -> list[Chunk]:
        """Returns the chunks. The type ``chosen`` may leave out or reorder fields of structs."""
        chosen = chosen or self.type
        raw_chunks = self._source.read(_layout(self.type, chosen))
        return [_as_chunk(raw, self.type, chosen) for raw in raw_chunks]


def read_schema(capsule: object) -> LogicalType:
    return _as_type(_read_arrow_schema(capsule))


def _as_type(raw: tuple[Any, ...]) -> LogicalType:
    format, name, flags, metadata, children, dictionaries = raw
    dictionary = _as_type(dictionaries[0]) if dictionaries else None
    inner = tuple(map(_as_type, children))
    return LogicalType(format, name, flags, tuple(metadata), inner, dictionary)


def _chosen_children(full: LogicalType, chosen: LogicalType) -> dict[int, LogicalType]:
    """Returns each child of ``chosen``, by its position among those of ``full``."""
    if chosen is full or full.format != STRUCT:
        return dict(enumerate(chosen.children))
    positions = {child.name: nth for nth, child in enumerate(full.children)}
    return {positions[child.name]: child for child in chosen.children}


def _layout(full: LogicalType, chosen: LogicalType) -> LogicalType:
    """Returns the type to validate the buffers against, in which a left-out field has no buffers.

    Libraries disagree on which parts of a map or of runs may be nullable, so only the layout stays.
    """
    kept = _chosen_children(full, chosen)
    children = tuple(
        _layout(child, kept[nth]) if nth in kept else LogicalType(NULL)
        for nth, child in enumerate(full.children)
    )
    if full.format == RUNS:
        children = tuple(child._replace(flags=0) for child in children)
    dictionary = (
        full.dictionary and chosen.dictionary and _layout(full.dictionary, chosen.dictionary)
    )
    format = LIST if full.format == MAP else full.format
    return LogicalType(format, full.name, children=children, dictionary=dictionary)


def _as_chunk(raw: tuple[Any, ...], full: LogicalType, chosen: LogicalType) -> Chunk:
    length, offset, validity, buffers, inner = raw
    if full.dictionary and chosen.dictionary:
        children = [_as_chunk(inner[0], full.dictionary, chosen.dictionary)]
    else:
        kept = _chosen_children(full, chosen).items() if inner else ()
        children = [_as_chunk(inner[nth], full.children[nth], child) for nth, child in kept]
    return Chunk(length, buffers, children, offset, validity)
