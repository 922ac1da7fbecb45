"""Exports arrays and ragged rows as Arrow columns, in the type that the consumer requests."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from raddle._api.creation import arange, zeros
from raddle._interchange.arrow.schema import (
    BOOL,
    DTYPES,
    FIXED_LIST,
    LARGE_LIST,
    LIST,
    NULL,
    Field,
    bit_values,
    load_schema,
)
from raddle._raddle import Array, _export_arrow, asarray, concat


class Level(NamedTuple):
    """One nesting level of a column. If ``format`` is ``None``, the buffer's dtype gives it."""

    format: str | None
    name: str
    nullable: bool
    length: int
    buffer: Array | None


def export(values: Array, offsets: Array | None, requested_schema: object) -> tuple[object, object]:
    """Returns the schema and array capsules for ``values``, cut into lists at any ``offsets``.

    Each axis after the first becomes a fixed-size list. A requested type is honoured if it has
    the same depth of lists.
    """
    if values.ndim == 0:
        raise TypeError("Arrow: a 0-d array is not a column")
    values = asarray(values, device="cpu", order="C")
    # For each level of lists: the number of lists, and their offsets or their fixed size.
    lists: list[tuple[int, Array | int]] = [
        (math.prod(values.shape[:axis]), values.shape[axis]) for axis in range(1, values.ndim)
    ]
    if offsets is not None:
        lists.insert(0, (len(offsets) - 1, offsets.to_device("cpu")))
    fields = _requested_fields(requested_schema, len(lists)) or [
        Field("", "item" if depth else "", True, [], None) for depth in range(len(lists) + 1)
    ]
    levels = [_list_level(field, *own) for field, own in zip(fields, lists, strict=False)]
    return _export_arrow([*levels, _value_level(fields[-1], values.ravel())])


def _requested_fields(capsule: object, depth: int) -> list[Field] | None:
    """Returns the requested type of each level, or ``None`` unless the request is for numbers
    inside ``depth`` levels of lists."""
    if capsule is None:
        return None
    fields = [load_schema(capsule)]
    while fields[-1].is_list:
        fields.append(fields[-1].children[0])
    element = fields[-1]
    is_number = element.format in DTYPES and element.format != NULL and not element.dictionary
    return fields if is_number and len(fields) == depth + 1 else None


def _list_level(field: Field, count: int, bounds: Array | int) -> Level:
    if isinstance(bounds, int) and field.format in ("", f"{FIXED_LIST}{bounds}"):
        return Level(f"{FIXED_LIST}{bounds}", field.name, field.nullable, count, None)
    offsets = arange(count + 1, device="cpu") * bounds if isinstance(bounds, int) else bounds
    if field.fixed_size is not None:
        lengths = offsets[1:] - offsets[:-1]
        if len(others := lengths[lengths != field.fixed_size]):
            raise ValueError(
                f"Arrow: lists of length {field.fixed_size} were requested,"
                f" but one has length {others[0]}"
            )
        return Level(field.format, field.name, field.nullable, count, None)
    offsets = _cast(offsets, np.dtype(np.int32 if field.format == LIST else np.int64), "offset")
    return Level(field.format or LARGE_LIST, field.name, field.nullable, count, offsets)


def _value_level(field: Field, values: Array) -> Level:
    values = _cast(values, DTYPES.get(field.format, values.dtype), "value")
    if values.dtype != np.bool:
        return Level(None, field.name, field.nullable, values.size, values)
    padded = concat([values, zeros(-values.size % 8, np.bool, device="cpu")])
    packed = (padded.reshape(-1, 8) * bit_values()).sum(1, np.uint8)
    return Level(BOOL, field.name, field.nullable, values.size, packed)


def _cast(vector: Array, dtype: np.dtype[np.generic], what: str) -> Array:
    """Casts as Arrow does: a float may be rounded, but any other change of value is an error."""
    if vector.dtype == dtype:
        return vector
    if vector.dtype.kind == "c":
        raise TypeError(f"Arrow: {vector.dtype} values cannot be stored as the requested {dtype}")
    cast = vector.astype(dtype)
    if dtype.kind in "iu" or (dtype.kind == "f" and vector.dtype.kind in "iu"):
        changed = vector[(cast != vector) | (cast.astype(vector.dtype) != vector)]
        if len(changed):
            raise ValueError(f"Arrow: the {what} {changed[0]} does not fit the requested {dtype}")
    return cast
