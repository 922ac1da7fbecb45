"""PyTorch 1.0's indexing rules.

Unlike NumPy, PyTorch first applies the integers and slices, and then indexes the resulting view
with the index tensors.
"""

from __future__ import annotations

import contextlib
import operator
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

import raddle as rd

# PyTorch treats a list of up to this many items as a tuple of indices, if any item is a sequence,
# a tensor, a slice, None or an ellipsis.
LONGEST_TUPLE = 31
ALL = slice(None)


def _parts(key: Any, device: rd.Device) -> list[Any]:
    def is_structured(part: Any) -> bool:
        return (
            part is None
            or part is ...
            or isinstance(part, Sequence | slice | np.ndarray)
            or hasattr(part, "array")
        )

    is_several = isinstance(key, tuple) or (
        isinstance(key, list) and len(key) <= LONGEST_TUPLE and any(map(is_structured, key))
    )
    return [_part(part, device) for part in (key if is_several else [key])]


def _part(part: Any, device: rd.Device) -> Any:
    """Converts one part of a key to ``None``, ``...``, a slice, a bool, an int, an int64 array or
    a mask."""
    if isinstance(part, list | tuple | range | np.ndarray):
        array = rd.asarray(part, device=device)
        part = array if array.dtype in (np.bool, np.uint8) else array.astype(np.int64, copy=False)
    part = getattr(part, "array", part)
    if isinstance(part, rd.Array):
        if part.dtype in (np.bool, np.uint8):
            return part.view(np.bool) if part.ndim else bool(part)
        if part.dtype != np.int64 and (part.ndim or part.dtype.kind == "f"):
            raise RuntimeError(
                f"tensors used as indices must be long or byte tensors, not {part.dtype}"
            )
        return part if part.ndim else int(part)
    if part is None or part is ... or isinstance(part, slice | bool):
        return part
    if isinstance(part, np.bool):
        return bool(part)
    if hasattr(part, "__index__"):
        return operator.index(part)
    raise IndexError(
        "only integers, slices (`:`), ellipsis (`...`), None and long or byte"
        f" Variables are valid indices (got {type(part).__name__})"
    )


def _axes_of(part: Any) -> int:
    if isinstance(part, rd.Array):
        return part.ndim if part.dtype == np.bool else 1
    return int(isinstance(part, slice | int) and not isinstance(part, bool))


def split(array: rd.Array, key: Any) -> tuple[rd.Array, tuple[Any, ...]]:
    """Returns the view that the integers and slices select, and the key to apply to that view.

    The returned key is empty if ``key`` has no index tensors.
    """
    parts = _parts(key, array.device)
    unindexed = array.ndim - sum(map(_axes_of, parts))
    if unindexed < 0:
        if isinstance(key, slice):
            raise RuntimeError("slice() cannot be applied to a 0-dim tensor.")
        if array.ndim == 0 and type(key) is int:
            raise IndexError(
                "invalid index of a 0-dim tensor. Use tensor.item() to"
                " convert a 0-dim tensor to a Python number"
            )
        raise IndexError(f"too many indices for tensor of dimension {array.ndim}")

    basic: list[Any] = []
    advanced: list[Any] = []
    axis = 0
    for part in parts:
        if isinstance(part, bool):
            basic.append(None)
            advanced.append(rd.zeros(int(part), np.int64, device=array.device))
        elif isinstance(part, int):
            if not -array.shape[axis] <= part < array.shape[axis]:
                raise IndexError(
                    f"index {part} is out of bounds for dimension"
                    f" {axis} with size {array.shape[axis]}"
                )
            basic.append(part)
        elif isinstance(part, rd.Array):
            _check_mask(part, array.shape, axis)
            basic += [ALL] * _axes_of(part)
            advanced.append(part)
        elif part is ...:
            basic += [ALL] * unindexed
            advanced += [ALL] * unindexed
            axis, unindexed = axis + unindexed, 0
        else:
            if part is not None and part.indices(0)[2] < 0:
                raise ValueError("negative step not yet supported")
            basic.append(part)
            advanced.append(ALL)
        axis += _axes_of(part)
    has_tensors = any(part is not ALL for part in advanced)
    return array[(*basic, ...)], tuple(advanced) if has_tensors else ()


def _check_mask(mask: rd.Array, shape: tuple[int, ...], first: int) -> None:
    for nth, length in enumerate(mask.shape if mask.dtype == np.bool else ()):
        if length != shape[first + nth]:
            raise RuntimeError(
                f"The shape of the mask {list(mask.shape)} at index {nth} does not match"
                f" the shape of the indexed tensor {list(shape)} at index {first + nth}"
            )


@contextlib.contextmanager
def reworded(key: tuple[Any, ...]) -> Iterator[None]:
    """Re-raises an error from indexing by ``key`` with the type and words that PyTorch uses."""
    try:
        yield
    except IndexError as error:
        raise RuntimeError(_index_message(error)) from None
    except ValueError as error:
        words = (
            "shape mismatch: value tensor cannot be broadcast to indexing result"
            if key
            else "the value cannot be expanded to the size of the tensor"
        )
        raise RuntimeError(f"{words} ({error})") from None


def _index_message(error: Any) -> str:
    if not hasattr(error, "index"):
        return f"shape mismatch: indexing tensors could not be broadcast together ({error})"
    message = (
        f"index {error.index} is out of bounds for dimension {error.axis} with size {error.size}"
    )
    return message if error.size else f"index is out of bounds for dim with size 0 ({message})"


def get(array: rd.Array, key: Any) -> rd.Array:
    view, advanced = split(array, key)
    with reworded(advanced):
        return view[advanced] if advanced else view


def put(array: rd.Array, key: Any, value: rd.Array, accumulate: bool = False) -> None:
    view, advanced = split(array, key)
    while value.shape[:1] == (1,):
        value = value[0, ...]
    with reworded(advanced):
        if accumulate:
            rd.add.at(view, advanced or ..., value)
        else:
            view[advanced or ...] = value


def key_along(
    operation: str, array: rd.Array, dim: int, index: rd.Array
) -> tuple[rd.Array, tuple[rd.Array, ...]]:
    """Returns ``array``, made at least 1-d, and the key that ``gather`` or ``scatter_`` applies.

    ``index`` may be shorter than ``array`` along any axis.
    """
    array, index = (
        array.reshape(array.shape or 1),
        checked_index(operation, index).reshape(index.shape or 1),
    )
    dim = axis_of(array, dim)
    lengths = [
        own if axis == dim else theirs
        for axis, (own, theirs) in enumerate(zip(array.shape, index.shape, strict=False))
    ]
    if index.ndim != array.ndim or any(map(operator.gt, lengths, array.shape)):
        raise RuntimeError(
            f"{operation}: an index of size {list(index.shape)} does not fit a tensor"
            f" of size {list(array.shape)} apart from dimension {dim}"
        )
    coordinates = [
        rd.arange(n, device=array.device).reshape([n] + [1] * (len(lengths) - 1 - axis))
        for axis, n in enumerate(index.shape)
    ]
    return array, (*coordinates[:dim], index, *coordinates[dim + 1 :])


def checked_index(operation: str, index: rd.Array) -> rd.Array:
    """Checks an index tensor for a gather or scatter, where PyTorch refuses negative indices."""
    if index.dtype != np.int64:
        raise RuntimeError(f"{operation}: index must be a long tensor, not one of {index.dtype}")
    if index.size and (least := int(index.min())) < 0:
        raise RuntimeError(f"{operation}: index {least} is out of bounds")
    return index


def axis_of(array: rd.Array, dim: int, extra: int = 0) -> int:
    count = max(array.ndim + extra, 1)
    if not -count <= dim < count:
        raise RuntimeError(
            f"Dimension out of range (expected to be in range of [{-count},"
            f" {count - 1}], but got {dim})"
        )
    return dim % count
