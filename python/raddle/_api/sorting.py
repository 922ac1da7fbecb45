"""Sorting, and distinct elements. NaNs come last, and complex numbers go by their real parts."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from raddle._raddle import Array, _sort, _unique

if TYPE_CHECKING:
    from raddle._typing import ArrayLike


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


def sort(
    x: ArrayLike,
    /,
    axis: int | None = -1,
    kind: str | None = None,
    *,
    descending: bool = False,
    stable: bool | None = True,
) -> Array:
    """A copy that is sorted along ``axis``, or flattened.

    ``kind`` and ``stable`` change nothing: -0.0 always comes before 0.0.
    """
    return _sort(x, axis, descending, False)


def argsort(
    x: ArrayLike,
    /,
    axis: int | None = -1,
    kind: str | None = None,
    order: None = None,
    *,
    descending: bool = False,
    stable: bool | None = True,
) -> Array:
    """The positions that sort ``x`` along ``axis``. Equal elements always keep their order."""
    return _sort(x, axis, descending, True)


def unique_values(x: ArrayLike, /) -> Array:
    """The distinct elements, ascending. Each NaN is distinct."""
    return _unique(x, False, (False, False, False))[0]


def unique_counts(x: ArrayLike, /) -> UniqueCountsResult:
    """``unique_values``, and how often each occurs."""
    return UniqueCountsResult(*_unique(x, False, (False, False, True)))


def unique_inverse(x: ArrayLike, /) -> UniqueInverseResult:
    """``unique_values``, and the positions in those that rebuild ``x``."""
    return UniqueInverseResult(*_unique(x, False, (False, True, False)))


def unique_all(x: ArrayLike, /) -> UniqueAllResult:
    """``unique_values``, their first positions, the positions that rebuild ``x``, and counts."""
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
    """The distinct elements, ascending, with those parts of ``unique_all`` that are asked for."""
    values, *others = _unique(x, equal_nan, (return_index, return_inverse, return_counts))
    return (values, *others) if others else values
