"""``lexsort``: a stable sort by each key in turn, from the least significant."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from raddle._api.broadcasting import on_one_device
from raddle._api.unique_rows import small_digits
from raddle._raddle import Array, _operand, take_along_axis

if TYPE_CHECKING:
    from raddle._api.argument_types import ArrayLike

# For shorter keys, finding their ranges costs more than the sorts that it saves.
_MIN_PACKED = 2048


def lexsort(keys: Sequence[ArrayLike] | ArrayLike, axis: int = -1) -> Array:
    """The indices that sort by the last key, then by the one before it, and so on. Ties keep their
    order."""
    given: Any = keys if isinstance(keys, Sequence) else _operand(keys, None)
    if not len(given):
        raise TypeError("lexsort: at least one key is needed")
    columns = on_one_device(list(given))
    shape = columns[0].shape
    for nth, column in enumerate(columns):
        if column.shape != shape:
            raise ValueError(f"lexsort: key {nth} has shape {column.shape}, but key 0 has {shape}")
    axis = normalize_axis_index(axis, max(len(shape), 1))
    if not shape:
        return columns[0].argsort()[0]
    remaining = _sort_keys(columns)
    order = next(remaining).argsort(axis)
    for column in remaining:
        order = take_along_axis(order, take_along_axis(column, order, axis).argsort(axis), axis)
    return order


def _sort_keys(columns: list[Array]) -> Iterator[Array]:
    """Yields keys that give the same order as ``columns``, and are fewer if that pays."""
    for are_integers, run in itertools.groupby(columns, lambda own: own.dtype.kind in "biu"):
        own = list(run)
        yield from _packed(own) if are_integers and own[1:] and own[0].size >= _MIN_PACKED else own


def _packed(columns: list[Array]) -> Iterator[Array]:
    """Makes neighbouring keys the digits of one ``int64``, as far as their ranges allow."""
    number, count = None, 1
    for column in columns:
        digits, base = small_digits(column) or (None, 0)
        if number is not None and (digits is None or count * base > np.iinfo(np.int64).max):
            yield number
            number, count = None, 1
        if digits is None:
            yield column
            continue
        if number is not None:
            digits *= count
            digits += number
        number, count = digits, count * base
    if number is not None:
        yield number
