"""The ``unique`` functions. They sort their results, with NaNs last."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from numpy.lib.array_utils import normalize_axis_index

from raddle._api.unique_rows import unique_rows
from raddle._raddle import Array, _operand, _unique

if TYPE_CHECKING:
    from raddle._api.argument_types import ArrayLike


class UniqueAllResult(NamedTuple):
    values: Array
    indices: Array
    inverse_indices: Array
    counts: Array


class UniqueCountsResult(NamedTuple):
    values: Array
    counts: Array


class UniqueInverseResult(NamedTuple):
    values: Array
    inverse_indices: Array


def unique_values(x: ArrayLike, /) -> Array:
    """The distinct elements, ascending. Each NaN is distinct."""
    return _unique(x, False, (False, False, False))[0]


def unique_counts(x: ArrayLike, /) -> UniqueCountsResult:
    """The distinct elements, as in ``unique_values``, and how often each occurs."""
    return UniqueCountsResult(*_unique(x, False, (False, False, True)))


def unique_inverse(x: ArrayLike, /) -> UniqueInverseResult:
    """The distinct elements, as in ``unique_values``, and the indices into them that give ``x``."""
    return UniqueInverseResult(*_unique(x, False, (False, True, False)))


def unique_all(x: ArrayLike, /) -> UniqueAllResult:
    """The distinct elements, the index of each one's first occurrence, the indices into the
    distinct elements that give ``x``, and how often each occurs."""
    return UniqueAllResult(*_unique(x, False, (True, True, True)))


def unique(
    ar: ArrayLike,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    *,
    equal_nan: bool = True,
    sorted: bool = True,
) -> Any:
    """The distinct elements, or slices along ``axis``, followed by the requested parts of
    ``unique_all``. They always ascend. A slice with a NaN equals no other, as in NumPy."""
    wanted = (bool(return_index), bool(return_inverse), bool(return_counts))
    if axis is not None:
        ar = _operand(ar, None)
        axis = normalize_axis_index(axis, ar.ndim)
        if ar.ndim > 1:
            values, *others = unique_rows(ar, axis, wanted)
            return (values, *others) if others else values
    values, *others = _unique(ar, equal_nan, wanted)
    return (values, *others) if others else values
