"""Reads Arrow columns as arrays or as ragged rows. A null is never silently dropped."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from raddle._api.creation import arange, ones, zeros
from raddle._api.elementwise import _where
from raddle._interchange.arrow.schema import (
    BOOL,
    DTYPES,
    NULL,
    Chunk,
    Field,
    bit_values,
    is_column,
    load,
)
from raddle._raddle import Array, Segments, concat, flatnonzero, searchsorted

_NO_ROWS = Chunk(0, 0, None, None, [], None)


def null_error(location: str) -> ValueError:
    return ValueError(f"there is a null at {location}; fill or drop the nulls first")


def from_awkward(source: Any) -> Any:
    """Converts an Awkward array to a PyArrow array, and returns any other object unchanged."""
    awkward = sys.modules.get("awkward")
    is_awkward = awkward and isinstance(source, awkward.Array)
    return awkward.to_arrow(source, extensionarray=False) if awkward and is_awkward else source


def read_dense(field: Field, chunks: list[Chunk], nan_for_null: bool) -> Array:
    """Reads a column of a dense type. With ``nan_for_null``, a null among floats becomes NaN."""
    parts, rows_before = [], 0
    for chunk in chunks or [_NO_ROWS]:
        values, nulls = _rows(field, chunk, 0, chunk.length)
        if nulls is not None and nan_for_null and values.dtype.kind == "f":
            values = _where(nulls, np.nan, values)
        elif (row := _first_row(nulls)) is not None:
            column = f" of column {field.name!r}" if field.name else ""
            raise null_error(f"position {rows_before + row}{column}")
        parts.append(values)
        rows_before += chunk.length
    return parts[0] if len(parts) == 1 else concat(parts)


def split_table(field: Field, chunks: list[Chunk]) -> list[tuple[Field, list[Chunk]]]:
    """Returns the type and chunks of each column of a table, or of an array of structs."""
    check_no_nulls(chunks)

    def column_of(chunk: Chunk, nth: int) -> Chunk:
        column = chunk.children[nth]
        _check_range(column, chunk.offset, chunk.length)
        return column._replace(length=chunk.length, offset=column.offset + chunk.offset)

    return [
        (column, [column_of(chunk, nth) for chunk in chunks])
        for nth, column in enumerate(field.children)
    ]


def check_no_nulls(chunks: list[Chunk]) -> None:
    """Raises ``ValueError`` if the column has a null row. The column may have any type."""
    rows_before = 0
    for chunk in chunks:
        if (row := _first_row(_null_mask(chunk, 0, chunk.length))) is not None:
            raise null_error(f"position {rows_before + row}")
        rows_before += chunk.length


def read_lists(source: Any) -> tuple[Array, Segments]:
    """Reads a column of lists. Returns the rows of all lists, and one segment for each list."""
    source = from_awkward(source)
    if not is_column(source):
        raise TypeError(f"{type(source).__name__} does not have Arrow's PyCapsule interface")
    field, chunks = load(source)
    if not field.is_list or not field.children[0].is_dense:
        raise TypeError(
            f"the column holds {field.describe()}, but it takes one column of lists"
            " of numbers or of fixed-size lists"
        )
    values, offsets, lists_before, rows_before = [], [zeros(1, np.int64, device="cpu")], 0, 0
    for chunk in chunks:
        own_offsets, rows = _lists(field, chunk, lists_before)
        values += [rows] if len(rows) else []
        offsets.append(own_offsets[1:] + rows_before)
        lists_before, rows_before = lists_before + chunk.length, rows_before + len(rows)
    values = values or [read_dense(field.children[0], [], nan_for_null=False)]
    return values[0] if len(values) == 1 else concat(values), Segments.from_offsets(concat(offsets))


def _lists(field: Field, chunk: Chunk, lists_before: int) -> tuple[Array, Array]:
    """Returns a chunk's offsets, shifted to start at 0, and the rows of its lists."""
    if field.fixed_size is not None:
        positions = arange(chunk.offset, chunk.offset + chunk.length + 1, device="cpu")
        offsets = positions * field.fixed_size
    else:
        offsets = _buffer(chunk)[chunk.offset :].astype(np.int64)
    first, count = int(offsets[0]), int(offsets[-1]) - int(offsets[0])
    offsets -= first
    rows, null_rows = _rows(field.children[0], chunk.children[0], first, count)

    # Each entry is (list index, position in that list). Position -1 means that the list is null.
    nulls = []
    if (nth := _first_row(_null_mask(chunk, 0, chunk.length))) is not None:
        nulls.append((nth, -1))
    if (row := _first_row(null_rows)) is not None:
        nth = int(searchsorted(offsets, row, "right")) - 1
        nulls.append((nth, row - int(offsets[nth])))
    if nulls:
        nth, position = min(nulls)
        within = f"position {position} of " if position >= 0 else ""
        raise null_error(f"{within}sequence {lists_before + nth}")
    return offsets, rows


def _rows(field: Field, chunk: Chunk, first: int, count: int) -> tuple[Array, Array | None]:
    """Returns ``count`` rows of a dense column, and a mask of their nulls or ``None``."""
    _check_range(chunk, first, count)
    start, nulls, inner_nulls = chunk.offset + first, _null_mask(chunk, first, count), None
    if (size := field.fixed_size) is not None:
        child = chunk.children[0] if count else _NO_ROWS
        inner_start = start * size if count else 0
        elements, inner_nulls = _rows(field.children[0], child, inner_start, count * size)
        values = elements.reshape(count, size, *elements.shape[1:])
    elif field.format == NULL:
        values = zeros(count, DTYPES[NULL], device="cpu")
        nulls = ones(count, np.bool, device="cpu")
    elif count == 0:
        values = zeros(0, DTYPES[field.format], device="cpu")
    elif field.format == BOOL:
        values = _bits(_buffer(chunk), start, count)
    else:
        values = _buffer(chunk)[start : start + count]
    if field.dictionary:
        values, inner_nulls = _decoded(field.dictionary, chunk.dictionary, values, nulls)

    if nulls is not None:
        nulls = nulls.expand_dims(range(1, values.ndim)).broadcast_to(values.shape)
    if inner_nulls is not None:
        inner_nulls = inner_nulls.reshape(values.shape)
        nulls = inner_nulls if nulls is None else nulls | inner_nulls
    return values, nulls


def _decoded(
    field: Field, dictionary: Chunk | None, indices: Array, nulls: Array | None
) -> tuple[Array, Array | None]:
    """Returns the dictionary's entries at ``indices``, and a mask of their nulls or ``None``."""
    dictionary = dictionary or _NO_ROWS
    entries, null_entries = _rows(field, dictionary, 0, dictionary.length)
    if nulls is not None:
        # A null row may hold any index, even if the dictionary is empty, so do not look it up.
        if nulls.all():
            return zeros((len(indices), *entries.shape[1:]), entries.dtype, device="cpu"), None
        indices = _where(nulls, 0, indices)
    return entries[indices], None if null_entries is None else null_entries[indices]


def _check_range(chunk: Chunk, first: int, count: int) -> None:
    if not 0 <= first <= first + count <= chunk.length:
        raise ValueError(f"the lists reach {first} to {first + count} of {chunk.length} elements")


def _buffer(chunk: Chunk) -> Array:
    if chunk.buffer is None:
        raise ValueError(f"an Arrow array of length {chunk.length} lacks its buffer")
    return chunk.buffer


def _null_mask(chunk: Chunk, first: int, count: int) -> Array | None:
    if chunk.validity is None:
        return None
    nulls = ~_bits(chunk.validity, chunk.offset + first, count)
    return nulls if nulls.any() else None


def _first_row(mask: Array | None) -> int | None:
    """Returns the index of the first row of ``mask`` with a true element, or ``None``."""
    found = [] if mask is None else flatnonzero(mask.any(tuple(range(1, mask.ndim))))[:1].tolist()
    return found[0] if found else None


def _bits(packed: Array, first: int, count: int) -> Array:
    """Unpacks ``count`` bits to bools, starting at bit ``first``."""
    used = packed[first // 8 : -(-(first + count) // 8)]
    return (used[:, None] & bit_values() != 0).ravel()[first % 8 :][:count]
