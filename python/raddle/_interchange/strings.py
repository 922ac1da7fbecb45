"""Converts Python's and NumPy's strings to lists of UTF-8 bytes on the CPU."""

from __future__ import annotations

from collections.abc import Sequence
from math import isnan
from typing import Any, SupportsIndex

import numpy as np

from raddle._raddle import Batch, Segments, asarray

_LAST_ASCII = 127


def is_null(item: object) -> bool:
    """Whether ``item`` is one of the objects that stand for a missing string."""
    return item is None or type(item).__name__ == "NAType" or (type(item) is float and isnan(item))


def null_error(null: object, row: SupportsIndex) -> ValueError:
    return ValueError(f"there is a null ({null}) at position {row}; fill or drop the nulls first")


def from_items(items: Sequence[Any]) -> Batch:
    """Copies a sequence that is not empty, and holds only ``str`` or only ``bytes``."""
    kind = str if isinstance(items[0], str) else bytes
    try:
        joined = kind().join(items)
    except TypeError:
        row, item = next(own for own in enumerate(items) if not isinstance(own[1], kind))
        if is_null(item):
            raise null_error(item, row) from None
        raise TypeError(
            f"it mixes {kind.__name__} with {type(item).__name__}, at position {row}"
        ) from None
    if isinstance(joined, str):
        items = items if joined.isascii() else list(map(str.encode, items))
        joined = joined.encode()
    lengths = asarray(np.fromiter(map(len, items), np.int64, len(items)), device="cpu")
    return Batch(asarray(joined, np.uint8, "cpu"), Segments.from_lengths(lengths))


def from_numpy(array: np.ndarray[Any, Any]) -> Batch:
    """Copies a vector of any of NumPy's three string dtypes."""
    if not array.size:
        return Batch(asarray(b"", np.uint8, "cpu"), Segments.from_lengths([]))
    if array.dtype.kind != "T" and array.itemsize:
        native = np.ascontiguousarray(array, array.dtype.newbyteorder("="))
        unit = np.uint8 if array.dtype.kind == "S" else np.uint32
        padded = asarray(native.view(unit).reshape(len(array), -1), device="cpu")
        if unit is np.uint8 or padded.max() <= _LAST_ASCII:
            lengths = asarray(np.strings.str_len(native), device="cpu")
            return Batch.from_padded(padded.astype(np.uint8, copy=False), lengths)
    return from_items(array.tolist())
