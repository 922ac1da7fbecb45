"""The operations on sets of numbers. A NaN equals nothing, so it is never in both sets."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from raddle._api.broadcasting import on_one_device
from raddle._api.unique import unique
from raddle._raddle import Array, asarray, concat, flatnonzero, isin, result_type, sort

if TYPE_CHECKING:
    from raddle._api.argument_types import ArrayLike


def intersect1d(
    ar1: ArrayLike, ar2: ArrayLike, assume_unique: bool = False, return_indices: bool = False
) -> Any:
    """The distinct elements that are in both arrays, ascending. ``return_indices`` adds the index
    of their first occurrences in each flattened array."""
    first, second = _vectors(ar1, ar2)
    dtype = result_type(first, second)
    first, second = first.astype(dtype, copy=False), second.astype(dtype, copy=False)
    if return_indices:
        values, in_first = _first_members(first, second)
        return values, in_first, _first_members(second, values)[1]
    shorter, longer = sorted([first, second], key=len)
    return unique(longer[isin(longer, shorter)])


def union1d(ar1: ArrayLike, ar2: ArrayLike) -> Array:
    """The distinct elements that are in either array, ascending."""
    # A Python number takes the other operand's dtype, as it does in NumPy's `concatenate`.
    if isinstance(ar1, int | float | complex):
        ar1, ar2 = ar2, ar1
    if isinstance(ar2, int | float | complex):
        ar1 = asarray(ar1)
        ar2 = asarray(ar2, result_type(ar1, ar2), ar1.device)
    return _distinct(concat(_vectors(ar1, ar2)))


def setdiff1d(ar1: ArrayLike, ar2: ArrayLike, assume_unique: bool = False) -> Array:
    """The distinct elements of ``ar1`` that are not in ``ar2``, ascending. With ``assume_unique``
    they keep their order."""
    first, second = _vectors(ar1, ar2)
    rest = first[isin(first, second, invert=True)]
    return rest if assume_unique else _distinct(rest)


def setxor1d(ar1: ArrayLike, ar2: ArrayLike, assume_unique: bool = False) -> Array:
    """The distinct elements that are in exactly one of the arrays, ascending."""
    both = sort(concat([x if assume_unique else _distinct(x) for x in _vectors(ar1, ar2)]))
    if len(both) < 2:
        return both
    differs = both[1:] != both[:-1]
    return both[concat([differs[:1], differs[1:] & differs[:-1], differs[-1:]])]


def _vectors(*arrays: ArrayLike) -> list[Array]:
    return [x.reshape(-1) for x in on_one_device(arrays)]


def _distinct(x: Array) -> Array:
    values: Array = unique(x)
    return values


def _first_members(x: Array, members: Array) -> tuple[Array, Array]:
    """Returns the distinct elements of ``x`` that are members, and their first indices."""
    found = flatnonzero(isin(x, members))
    values, first = unique(x[found], return_index=True)
    return values, found[first]
