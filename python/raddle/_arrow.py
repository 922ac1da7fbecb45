"""``Ragged`` to and from Arrow's lists. The extension moves the buffers."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from raddle._creation import arange, empty, zeros
from raddle._raddle import (
    Array,
    Segments,
    _export_arrow,
    _import_arrow,
    asarray,
    concat,
    flatnonzero,
    searchsorted,
)

if TYPE_CHECKING:
    from raddle._ragged import Ragged

FIXED = "+w:"
# Arrow's null type has no values, so any dtype will do for it.
DTYPES = dict(zip("bcCsSiIlLefgn", "?bBhHiIqQefdd", strict=True))


class Level(NamedTuple):
    format: str
    length: int
    offset: int
    validity: Array | None
    buffer: Array | None


def read(source: Any) -> tuple[Array, Segments]:
    if type(source).__module__.startswith("awkward."):
        import awkward

        source = awkward.to_arrow(source, extensionarray=False)
    if not hasattr(source, "__arrow_c_array__") and not hasattr(source, "__arrow_c_stream__"):
        raise TypeError(
            f"Ragged.from_arrow: {type(source).__name__} does not have Arrow's PyCapsule interface"
        )
    try:
        formats, chunks = _import_arrow(source)
    except TypeError as error:
        raise TypeError(
            f"Ragged.from_arrow: {error}; it takes one column of lists of numbers"
        ) from None
    if len(formats) < 2 or not all(inner.startswith(FIXED) for inner in formats[1:-1]):
        raise TypeError(
            "Ragged.from_arrow: it takes lists of numbers or of fixed-size lists,"
            f" not Arrow's {' of '.join(formats)}"
        )
    row = [int(inner.removeprefix(FIXED)) for inner in formats[1:-1]]
    nothing = empty((0, *row), np.dtype(np.dtype(DTYPES[formats[-1]]).name), device="cpu")

    values, offsets, sequences, rows = [], [zeros(1, np.int64, device="cpu")], 0, 0
    for chunk in chunks:
        levels = [*map(Level._make, chunk)]
        if levels[0].length:
            own, elements = _read_chunk(levels, row, sequences)
            values += [] if elements is None else [elements.reshape(-1, *row)]
            offsets.append(own[1:] + rows)
            sequences, rows = sequences + levels[0].length, rows + int(own[-1])
    if not values:
        values = [nothing.reshape(rows, *row)]
    joined = values[0] if len(values) == 1 else concat(values)
    return joined, Segments.from_offsets(concat(offsets))


def _read_chunk(
    levels: list[Level], row: list[int], sequences_before: int
) -> tuple[Array, Array | None]:
    """Its offsets from 0, and its elements if it has any."""
    lists, *inner = levels
    if lists.buffer is None:
        size = int(lists.format.removeprefix(FIXED))
        offsets = arange(lists.offset, lists.offset + lists.length + 1, device="cpu") * size
    else:
        offsets = lists.buffer[lists.offset :].astype(np.int64)
    first, count = int(offsets[0]), int(offsets[-1] - offsets[0])
    offsets -= first

    nulls = [(nth, -1) for nth in _first_null(lists, lists.offset, lists.length)]
    for depth, level in enumerate(inner):
        if not 0 <= first <= first + count <= level.length:
            raise ValueError(
                f"Ragged.from_arrow: the lists reach {first} to"
                f" {first + count} of {level.length} elements"
            )
        first += level.offset
        for nth in _first_null(level, first, count):
            own_row = nth // math.prod(row[:depth])
            sequence = int(searchsorted(offsets, own_row, "right")) - 1
            nulls.append((sequence, own_row - int(offsets[sequence])))
        if depth < len(row):
            first, count = first * row[depth], count * row[depth]
    if nulls:
        sequence, position = min(nulls)
        place = (
            f"position {position} of " * (position >= 0) + f"sequence {sequences_before + sequence}"
        )
        raise ValueError(
            f"Ragged.from_arrow: there is a null at {place}; fill or drop the nulls first"
        )
    buffer = inner[-1].buffer
    if buffer is None or count == 0:
        return offsets, None
    if inner[-1].format == "b":
        return offsets, _bits(buffer, first, count)
    return offsets, buffer[first : first + count]


def _first_null(level: Level, first: int, count: int) -> list[int]:
    if level.validity is None:
        return [0] if level.format == "n" and count else []
    found: list[int] = flatnonzero(~_bits(level.validity, first, count))[:1].tolist()
    return found


def _bit_values() -> Array:
    return asarray([1 << bit for bit in range(8)], np.uint8, "cpu")


def _bits(packed: Array, first: int, count: int) -> Array:
    used = packed[first // 8 : -(-(first + count) // 8)]
    return (used[:, None] & _bit_values() != 0).ravel()[first % 8 :][:count]


def export(ragged: Ragged) -> tuple[object, object]:
    values = asarray(ragged.values, device="cpu", order="C")
    levels: list[tuple[str | None, int, Array | None]] = [
        ("+L", len(ragged), asarray(ragged.segments.offsets, np.int64, "cpu", order="C"))
    ]
    levels += [
        (f"{FIXED}{size}", math.prod(values.shape[:axis]), None)
        for axis, size in enumerate(values.shape[1:], 1)
    ]
    if values.dtype != np.bool:
        return _export_arrow([*levels, (None, values.size, values)])
    padded = concat([values.ravel(), zeros(-values.size % 8, np.bool, device="cpu")])
    packed = (padded.reshape(-1, 8) * _bit_values()).sum(1, np.uint8)
    return _export_arrow([*levels, ("b", values.size, packed)])
