"""The ``unique`` functions. They sort their results, with NaNs last."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from raddle._raddle import Array, _unique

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
    x: ArrayLike,
    /,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    *,
    equal_nan: bool = True,
) -> Any:
    """The distinct elements, ascending, followed by the requested parts of ``unique_all``."""
    values, *others = _unique(x, equal_nan, (return_index, return_inverse, return_counts))
    return (values, *others) if others else values
