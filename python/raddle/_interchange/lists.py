"""Prepares Python lists and iterators for conversion to arrays."""

from collections.abc import Callable, Iterator, ValuesView
from collections.abc import Set as AbstractSet
from typing import Any

import numpy as np

from raddle._raddle import Array, asarray


def map_items(function: Callable[[Any], Any], nested: Any) -> Any:
    """Applies ``function`` to each leaf of nested lists or tuples, and returns nested lists."""
    if isinstance(nested, list | tuple):
        return [map_items(function, item) for item in nested]
    return function(nested)


def without_arrays(nested: Any) -> Any:
    """Returns nested lists with each raddle array replaced by a NumPy array."""
    return map_items(lambda item: item.numpy() if isinstance(item, Array) else item, nested)


def listed(items: Any, is_unordered: bool = False) -> Any:
    """Collects an iterator or a dict's values into a list, and a set too if ``is_unordered``."""
    if is_unordered and isinstance(items, AbstractSet | Iterator | ValuesView):
        items = list(items)
        integers = as_integers(items)
        # Return a NumPy array, because that moves to the other operands' device, as a list does.
        return items if integers is None else integers.numpy()
    return list(items) if isinstance(items, Iterator | ValuesView) else items


def as_integers(nested: Any) -> Array | None:
    """Converts nested lists of integers to int64, or uint64 if needed. Others give ``None``.

    NumPy promotes a mix of signed and unsigned 64-bit integers to floats, which rounds large ones.
    """
    if not _holds_only_integers(nested):
        return None
    exact = np.array(map_items(lambda item: np.asarray(item).tolist(), nested), object)
    if exact.size == 0:
        return None
    is_large = max(exact.flat) > np.iinfo(np.int64).max
    return asarray(exact.tolist(), np.uint64 if is_large else np.int64, "cpu")


def _holds_only_integers(nested: Any) -> bool:
    if isinstance(nested, list | tuple):
        return all(map(_holds_only_integers, nested))
    if isinstance(nested, Array | np.ndarray | np.generic):
        return nested.dtype.kind in "iu"
    return isinstance(nested, int) and not isinstance(nested, bool)
