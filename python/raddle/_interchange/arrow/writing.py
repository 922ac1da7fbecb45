"""Exports a tree without nulls, sharing its contiguous values.

Each level takes the first of these types that has its structure: the one that the consumer
requests, the column's own logical type, and the plain type of its values. The PyCapsule interface
leaves any other request to the consumer, which then casts the result.
"""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np

from raddle._api.creation import arange
from raddle._interchange.arrow import bits, formats
from raddle._interchange.arrow.capsules import Chunk, read_schema
from raddle._interchange.arrow.casts import Misfit, cast, in_unit
from raddle._interchange.arrow.dictionaries import encode
from raddle._interchange.arrow.loading import naming
from raddle._interchange.arrow.tree import Lists, Node, Numbers, Struct
from raddle._interchange.logical import NULLABLE, LogicalType
from raddle._raddle import Array, _export_arrow, _export_arrow_stream, _pack_string_views, asarray

Written = tuple[LogicalType, Chunk]
_FORMATS = {dtype: format for format, dtype in formats.NUMBERS.items()}


def export_array(values: Array, requested_schema: object) -> tuple[object, object]:
    """Returns the capsules of an array. Each axis after the first becomes a fixed-size list."""
    if values.ndim == 0:
        raise TypeError("Arrow: a 0-d array is not a column")
    return export(Numbers(values.to_device("cpu")), requested_schema)


def export(node: Node, requested_schema: object) -> tuple[object, object]:
    """Returns the schema capsule and the array capsule."""
    with naming("Arrow"):
        return _export_arrow(*_write_root(node, requested_schema))


def export_stream(node: Node, requested_schema: object) -> object:
    """Returns the capsule of a stream that has one chunk."""
    with naming("Arrow"):
        return _export_arrow_stream(*_write_root(node, requested_schema))


def _write_root(node: Node, requested_schema: object) -> Written:
    return _write(node, None, None if requested_schema is None else read_schema(requested_schema))


def _write(
    node: Node, own: LogicalType | None, wanted: LogicalType | None, name: str = ""
) -> Written:
    plain_own = own and formats.decoded(own)
    if wanted and own:
        wanted = wanted._replace(categories=own.categories)
    for target in (wanted, own, plain_own):
        if target is None or not _has_structure(node, target):
            continue
        try:
            written, chunk = _write_as(node, target, plain_own, is_request=target is wanted)
        except Misfit as error:
            if target is wanted:
                raise ValueError(error) from None
            # Filling nulls or joining columns can outgrow the type that a column came with.
            continue
        # The metadata may name an extension type, which is only valid with its own storage.
        is_intact = _storage(written) == _storage(target)
        return written if is_intact else written._replace(metadata=()), chunk
    label = wanted or own
    target = LogicalType(_plain_format(node, plain_own), label.name if label else name)
    return _write_as(node, target, plain_own, is_request=False)


def _storage(logical: LogicalType) -> Hashable:
    return logical.format, tuple((child.name, _storage(child)) for child in logical.children)


def _is_vector(node: Node) -> bool:
    return isinstance(node, Numbers) and node.values.ndim == 1


def _items(node: Lists | Numbers) -> Node:
    if isinstance(node, Lists):
        return node.items
    length, size, *row = node.values.shape
    return Numbers(node.values.reshape(length * size, *row))


def _has_structure(node: Node, target: LogicalType) -> bool:
    """Whether the outermost level of ``target`` suits that of ``node``."""
    if target.dictionary:
        is_flat = not target.dictionary.children and (isinstance(node, Lists) or _is_vector(node))
        return is_flat and _has_structure(node, target.dictionary)
    if target.format == formats.RUNS:
        return len(target.children) == 2 and _has_structure(node, target.children[1])
    if isinstance(node, Struct):
        return target.format == formats.STRUCT
    if _is_vector(node):
        has_room = target.format != formats.NULL or node.length == 0
        return has_room and formats.dtype_of(target) is not None
    if formats.is_string(target):
        values = node.values if isinstance(node, Numbers) else getattr(node.items, "values", None)
        ndim = 2 if isinstance(node, Numbers) else 1
        return values is not None and (values.dtype, values.ndim) == (np.uint8, ndim)
    if target.format == formats.MAP and formats.is_list(target):
        items = node.items if isinstance(node, Lists) else None
        return (
            isinstance(items, Struct) and len(items.fields) == len(target.children[0].children) == 2
        )
    return formats.is_list(target)


def _plain_format(node: Node, own: LogicalType | None) -> str:
    if isinstance(node, Struct):
        return formats.STRUCT
    if own and formats.is_string(own) and _has_structure(node, own):
        return formats.LARGE_STRING if formats.is_text(own) else formats.LARGE_BINARY
    if isinstance(node, Lists):
        return formats.LARGE_LIST
    if node.values.ndim > 1:
        return f"{formats.FIXED_LIST}{node.values.shape[1]}"
    if node.values.dtype not in _FORMATS:
        raise TypeError(f"Arrow has no {node.values.dtype}; cast the values first")
    return _FORMATS[node.values.dtype]


def _write_as(
    node: Node, target: LogicalType, own: LogicalType | None, is_request: bool
) -> Written:
    """Writes one level as ``target``. Only a request applies to the levels below as well."""
    if target.dictionary:
        indices, entries = encode(node, target.categories)
        indices = cast(indices, formats.NUMBERS[target.format], "dictionary index")
        dictionary, chunk = _write(entries, own, target.dictionary if is_request else None)
        return target._replace(dictionary=dictionary), Chunk(node.length, [indices], [chunk])
    if target.format == formats.RUNS:
        # Each row is a run of its own, so that the values need no copy.
        ends_type, values_type = target.children
        ends = arange(1, node.length + 1, device="cpu")
        ends = cast(ends, formats.NUMBERS[ends_type.format], "end of a run")
        written, chunk = _write(node, own, values_type if is_request else None, values_type.name)
        children = (ends_type._replace(flags=0), written)
        runs = Chunk(node.length, children=[Chunk(node.length, [ends]), chunk])
        return target._replace(children=children), runs
    if isinstance(node, Struct):
        return _write_struct(node, target, is_request)
    if isinstance(node, Numbers) and node.values.ndim == 1:
        if (
            not is_request
            and formats.NUMBERS.get(target.format, node.values.dtype) != node.values.dtype
        ):
            raise Misfit("the column was joined with one of a wider dtype")
        return target, Chunk(node.length, _value_buffers(node.values, own or target, target))
    return _write_lists(node, target, own, is_request)


def _value_buffers(values: Array, own: LogicalType, target: LogicalType) -> list[Array]:
    dtype = formats.dtype_of(target)
    if dtype is None or target.format == formats.NULL:
        return []
    values = cast(in_unit(values, own, target), dtype)
    return [bits.pack(values) if dtype == np.bool else asarray(values, order="C")]


def _write_struct(node: Struct, target: LogicalType, is_request: bool) -> Written:
    requests = [(own.name, own) for own in target.children]
    types, chunks = [], []
    for name, wanted in requests if is_request else [(name, None) for name in node.fields]:
        if name not in node.fields:
            raise ValueError(f"{name!r} was requested, but the fields are {list(node.fields)}")
        with naming(f"field {name!r}"):
            written, chunk = _write(node.fields[name], node.types.get(name), wanted)
        types.append(written._replace(name=name))
        chunks.append(chunk)
    return target._replace(children=tuple(types)), Chunk(node.length, children=chunks)


def _write_lists(
    node: Lists | Numbers, target: LogicalType, own: LogicalType | None, is_request: bool
) -> Written:
    """Writes lists or strings. The second axis of an array counts as a level of lists."""
    buffers, items = _list_buffers(node, target), _items(node)
    if isinstance(items, Numbers) and formats.is_string(target):
        text = asarray(items.values, order="C")
        is_views = target.format in formats.STRING_VIEWS
        buffers = _pack_string_views(buffers[0], text) if is_views else [*buffers, text]
        return target, Chunk(node.length, buffers)
    own_item = own.children[0] if own and formats.is_list(own) else None
    wanted = target.children[0] if is_request else None
    if target.format == formats.MAP and isinstance(items, Struct):
        # A map's two fields are known by their positions.
        names = [field.name for field in target.children[0].children]
        types = [items.types.get(name) for name in items.fields]
        fields = dict(zip(names, items.fields.values(), strict=True))
        items = Struct(items.length, fields, dict(zip(names, types, strict=True)))
    item, chunk = _write(items, own_item, wanted, "item")
    if target.format == formats.MAP:
        key, value = item.children
        item = item._replace(flags=0, children=(key._replace(flags=key.flags & ~NULLABLE), value))
    return target._replace(children=(item,)), Chunk(node.length, buffers, [chunk])


def _list_buffers(node: Lists | Numbers, target: LogicalType) -> list[Array]:
    """Returns the buffers that say where each list or string is."""
    size = formats.fixed_size(target)
    if isinstance(node, Lists):
        offsets = node.segments.offsets.to_device("cpu")
    elif size == node.values.shape[1]:
        return []
    else:
        offsets = arange(node.length + 1, device="cpu") * node.values.shape[1]
    if size is not None:
        lengths = offsets[1:] - offsets[:-1]
        if len(others := lengths[lengths != size]):
            raise Misfit(f"lists of length {size} were requested, but one has length {others[0]}")
        return []
    dtype = formats.OFFSETS.get(target.format, offsets.dtype)
    cast(offsets[-1:], dtype, "offset")
    offsets = offsets.astype(dtype, copy=False)
    is_views = target.format in formats.LIST_VIEWS
    return [offsets[:-1], offsets[1:] - offsets[:-1]] if is_views else [offsets]
