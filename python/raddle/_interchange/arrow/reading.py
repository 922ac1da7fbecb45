"""Reads Arrow's buffers into a tree, and checks their offsets and indices.

Each level is read for all chunks at once, and only as far as its parent reaches. The values are
shared unless they are packed, encoded, or in several chunks.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from raddle._api.creation import arange, ones, zeros
from raddle._api.elementwise import _where
from raddle._interchange.arrow import bits, formats, tree
from raddle._interchange.arrow.capsules import Chunk
from raddle._interchange.arrow.paths import Path, column_name
from raddle._interchange.arrow.tree import Lists, Node, Numbers, Struct
from raddle._interchange.logical import ORDERED, LogicalType
from raddle._raddle import Array, Segments, _unpack_string_views, concat, repeat, searchsorted


class Span(NamedTuple):
    """Consecutive rows of a chunk. ``start`` is an index into its buffers."""

    chunk: Chunk
    start: int
    length: int

    def numbers(self, dtype: Any, buffer: int = 0, extra: int = 0) -> Array:
        return self.chunk.buffers[buffer].view(dtype)[self.start :][: self.length + extra]

    def nulls(self) -> Array | None:
        validity = self.chunk.validity
        return None if validity is None else ~bits.unpack(validity, self.start, self.length)


def read(logical: LogicalType, chunks: Sequence[Chunk], path: Path = ()) -> Node:
    """Reads a whole column. A type that raddle cannot hold gives only its nulls."""
    return _read(logical, [Span(chunk, chunk.offset, chunk.length) for chunk in chunks], path)


def _read(logical: LogicalType, spans: list[Span], path: Path) -> Node:
    spans = [span for span in spans if span.length]
    length = sum(span.length for span in spans)
    nulls, node = _nulls(spans), None
    if logical.format == formats.NULL:
        nulls = ones(length, bool, device="cpu")
    if logical.dictionary:
        node = _dictionary(logical, logical.dictionary, spans, path)
    elif logical.format == formats.RUNS:
        node = _runs(logical, spans, path)
    elif logical.format == formats.STRUCT:
        fields = {
            field.name: _read(field, _child_spans(spans, nth), (*path, field.name))
            for nth, field in enumerate(logical.children)
        }
        node = Struct(length, fields, {field.name: field for field in logical.children})
    elif (size := formats.fixed_size(logical)) is not None:
        node = _fixed_size(logical, spans, size, path)
    elif logical.format in formats.LIST_VIEWS:
        node = _list_views(logical, spans, path)
    elif logical.format in formats.STRING_VIEWS:
        node = _string_views(spans, path)
    elif logical.format in formats.OFFSETS:
        node = _lists(logical, spans, path)
    elif logical.format == formats.BOOL:
        parts = [bits.unpack(span.chunk.buffers[0], span.start, span.length) for span in spans]
        node = Numbers(_joined(parts, bool))
    elif logical.format != formats.NULL and (dtype := formats.dtype_of(logical)) is not None:
        node = Numbers(_joined([span.numbers(dtype) for span in spans], dtype))
    return tree.with_nulls(node or Numbers(zeros(length, device="cpu")), nulls)


def _child_spans(spans: Sequence[Span], nth: int = 0, size: int = 1) -> list[Span]:
    """The rows of a child that has ``size`` rows for each row of its parent."""
    children = (span.chunk.children[nth] for span in spans)
    return [
        Span(child, child.offset + span.start * size, span.length * size)
        for child, span in zip(children, spans, strict=True)
    ]


def _joined(parts: Sequence[Array], dtype: Any) -> Array:
    if len(parts) == 1:
        return parts[0]
    return concat(parts) if parts else zeros(0, dtype, device="cpu")


def _invalid(path: Path, cause: object) -> ValueError:
    return ValueError(f"the Arrow data of {column_name(path)} is invalid: {cause}")


def _nulls(spans: Sequence[Span]) -> Array | None:
    masks = [span.nulls() for span in spans]
    if not any(mask is not None and mask.any() for mask in masks):
        return None
    parts = [
        zeros(span.length, bool, device="cpu") if mask is None else mask
        for span, mask in zip(spans, masks, strict=True)
    ]
    return _joined(parts, bool)


def _zero_if_null(span: Span, values: Array) -> Array:
    """Arrow lets a null row hold anything, so its index or size must not be used."""
    nulls = span.nulls()
    return values if nulls is None else _where(nulls.expand_dims(range(1, values.ndim)), 0, values)


def _segments(chunk_offsets: Sequence[Array], path: Path) -> Segments:
    """Joins the offsets of several chunks, each of which may start anywhere."""
    if len(chunk_offsets) == 1 and chunk_offsets[0][0] == 0:
        offsets = chunk_offsets[0]
    else:
        offsets = zeros(1 + sum(len(own) - 1 for own in chunk_offsets), np.int64, device="cpu")
        done = 0
        for own in chunk_offsets:
            shifted = offsets[done + 1 : done + len(own)]
            shifted[...] = own[1:]
            shifted += int(offsets[done]) - int(own[0])
            done += len(shifted)
    try:
        return Segments.from_offsets(offsets)
    except ValueError as error:
        raise _invalid(path, getattr(error, "detail", error)) from None


def _lists(logical: LogicalType, spans: list[Span], path: Path) -> Lists:
    """Reads lists or strings that have offsets."""
    offsets = [span.numbers(formats.OFFSETS[logical.format], extra=1) for span in spans]
    is_string = formats.is_string(logical)
    reached = []
    for span, own in zip(spans, offsets, strict=True):
        child = _bytes(span.chunk.buffers[1]) if is_string else span.chunk.children[0]
        first, end = int(own[0]), int(own[-1])
        if not 0 <= first <= end <= child.length:
            raise _invalid(path, f"its offsets reach {first} to {end} of {child.length} elements")
        reached.append(Span(child, child.offset + first, end - first))
    item = _BYTE if is_string else logical.children[0]
    return Lists(_segments(offsets, path), _read(item, reached, path), is_string)


_BYTE = LogicalType("C")


def _bytes(buffer: Array) -> Chunk:
    return Chunk(len(buffer), [buffer])


def _fixed_size(logical: LogicalType, spans: list[Span], size: int, path: Path) -> Node:
    """Reads fixed-size lists of numbers as an axis, and those of anything else as lists."""
    length, is_string = sum(span.length for span in spans), formats.is_string(logical)
    if is_string:
        parts = [
            Span(_bytes(own.chunk.buffers[0]), own.start * size, own.length * size) for own in spans
        ]
        items = _read(_BYTE, parts, path)
    else:
        items = _read(logical.children[0], _child_spans(spans, size=size), path)
    if is_string or not isinstance(items, Numbers):
        return Lists(uniform_segments(length, size), items, is_string)
    shape = (length, size, *items.values.shape[1:])
    nulls = None if items.nulls is None else items.nulls.reshape(shape)
    return Numbers(items.values.reshape(shape), nulls)


def uniform_segments(length: int, size: int) -> Segments:
    return Segments.from_offsets(arange(length + 1, device="cpu") * size)


def _string_views(spans: list[Span], path: Path) -> Lists:
    offsets, parts = [], []
    for span in spans:
        views, *buffers = span.chunk.buffers
        views = _zero_if_null(
            span, views.view(np.uint64).reshape(-1, 2)[span.start :][: span.length]
        )
        try:
            own_offsets, own_bytes = _unpack_string_views(views, buffers)
        except ValueError as error:
            raise _invalid(path, error) from None
        offsets.append(own_offsets)
        parts.append(own_bytes)
    return Lists(_segments(offsets, path), Numbers(_joined(parts, np.uint8)), is_string=True)


def _list_views(logical: LogicalType, spans: list[Span], path: Path) -> Lists:
    """Reads lists that have a start and a size each, which arrow-rs has checked."""
    dtype = formats.OFFSETS[logical.format]
    chunk_starts, chunk_sizes, reached, before = [], [], [], 0
    for span in spans:
        starts = span.numbers(dtype).astype(np.int64)
        sizes = _zero_if_null(span, span.numbers(dtype, 1))
        end = int(_where(sizes > 0, starts + sizes, 0).max())
        first = int(_where(sizes > 0, starts, end).min())
        child = span.chunk.children[0]
        reached.append(Span(child, child.offset + first, end - first))
        chunk_starts.append(starts + (before - first))
        chunk_sizes.append(sizes)
        before += end - first
    sizes = _joined(chunk_sizes, dtype)
    segments, items = Segments.from_lengths(sizes), _read(logical.children[0], reached, path)
    shifts = _joined(chunk_starts, np.int64) - segments.offsets[:-1]
    if shifts[sizes > 0].any():
        rows = repeat(shifts, sizes)
        items = tree.take(items, rows + arange(len(rows), device="cpu"))
    return Lists(segments, items)


def _identity(chunk: Chunk) -> Hashable:
    """Equal for chunks that are the same memory."""
    buffers = (own for own in (chunk.validity, *chunk.buffers) if own is not None)
    addresses = tuple(own.numpy().ctypes.data for own in buffers)
    return chunk.length, chunk.offset, addresses, tuple(map(_identity, chunk.children))


def _dictionary(logical: LogicalType, values: LogicalType, spans: list[Span], path: Path) -> Node:
    # Chunks often share one large dictionary, which is then read only once.
    keys = [_identity(span.chunk.children[0]) for span in spans]
    distinct = {key: span.chunk.children[0] for key, span in zip(keys, spans, strict=True)}
    lengths = (dictionary.length for dictionary in distinct.values())
    firsts = dict(zip(distinct, accumulate(lengths, initial=0), strict=False))
    entries, parts = read(values, list(distinct.values()), path), []
    for key, span in zip(keys, spans, strict=True):
        indices = _zero_if_null(span, span.numbers(formats.NUMBERS[logical.format]))
        size = distinct[key].length
        # Under a null struct, PyArrow writes the index 0 even if the dictionary is empty. Such a
        # row is read as a null.
        for index in (int(indices.min()), int(indices.max())):
            if not 0 <= index < max(size, 1):
                raise _invalid(path, f"index {index} is outside its dictionary of {size} values")
        if len(distinct) > 1:
            indices = indices.astype(np.int64) + (firsts[key] if size else -1)
        parts.append(indices)
    rows = _joined(parts, np.int8)
    if not entries.length:
        return tree.with_nulls(tree.blank(entries, len(rows)), ones(len(rows), bool, device="cpu"))
    if all(dictionary.length for dictionary in distinct.values()):
        return tree.take(entries, rows)
    return tree.with_nulls(tree.take(entries, _where(rows < 0, 0, rows)), rows < 0)


def _runs(logical: LogicalType, spans: list[Span], path: Path) -> Node:
    """Decodes run-end encoded values."""
    ends_type, values_type = logical.children
    counts, reached = [], []
    for span in spans:
        ends_chunk, values = span.chunk.children
        ends = Span(ends_chunk, ends_chunk.offset, ends_chunk.length).numbers(
            formats.NUMBERS[ends_type.format]
        )
        stop = span.start + span.length
        if not len(ends) or ends[-1] < stop:
            raise _invalid(path, f"its runs end before row {stop}")
        first, last = (int(searchsorted(ends, row, "right")) for row in (span.start, stop - 1))
        bounds = zeros(max(last - first, 0) + 2, np.int64, device="cpu")
        bounds[0], bounds[1:-1], bounds[-1] = span.start, ends[first:last], stop
        counts.append(bounds[1:] - bounds[:-1])
        if not first <= last < len(ends) or (bounds[1:] <= bounds[:-1]).any():
            raise _invalid(path, "the ends of its runs do not increase")
        reached.append(Span(values, values.offset + first, last + 1 - first))
    runs = _read(values_type, reached, path)
    return tree.take(runs, repeat(arange(runs.length, device="cpu"), _joined(counts, np.int64)))


def with_categories(logical: LogicalType, chunks: Sequence[Chunk]) -> LogicalType:
    """Adds to a type the values of its ordered dictionaries, whose order decoding would lose."""
    if not logical.dictionary:
        children = tuple(
            with_categories(child, [chunk.children[nth] for chunk in chunks])
            for nth, child in enumerate(logical.children)
        )
        return logical._replace(children=children)
    if not logical.flags & ORDERED or formats.decoded(logical).children:
        return logical
    dictionaries = {_identity(chunk.children[0]): chunk.children[0] for chunk in chunks}
    entries = read(logical.dictionary, list(dictionaries.values()))
    if entries.nulls is not None:
        entries = tree.take(entries, arange(entries.length, device="cpu")[~entries.nulls])
    categories = []
    if isinstance(entries, Numbers):
        categories = entries.values.tolist()
    elif isinstance(entries, Lists) and isinstance(entries.items, Numbers):
        text, offsets = entries.items.values.numpy().tobytes(), entries.segments.offsets.tolist()
        categories = [text[start:end] for start, end in pairwise(offsets)]
    return logical._replace(categories=tuple(dict.fromkeys(categories)))
