"""The methods of ``Ragged`` that order each innermost list.

Each column of a list is ordered on its own. NaNs come last in either direction, and count as equal.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal, Self, SupportsIndex

from raddle._raddle import (
    Array,
    Segments,
    _list_quantiles,
    _list_rank,
    _list_sort,
    _list_top_k,
    _list_unique,
    asarray,
)
from raddle._ragged.nesting import Lists

if TYPE_CHECKING:
    from raddle._api.argument_types import ArrayLike


def quantile(
    values: Array,
    segments: Segments,
    q: ArrayLike,
    *,
    method: str,
    empty: ArrayLike | None,
    where: ArrayLike | None,
    skipna: bool,
) -> Array:
    """Returns one row for each segment, followed by the axes of ``q``."""
    fractions = asarray(q, float, "cpu")
    flat = fractions.ravel().tolist()
    found = _list_quantiles(values, segments, flat, method, where, empty, bool(skipna))
    return found.reshape(found.shape[:-1] + fractions.shape)


class Ordering(Lists):
    """Sorts, ranks and distinct values."""

    __slots__ = ()

    def sort(self, *, descending: bool = False) -> Self:
        """A copy in which each list is sorted. NaNs come last in either direction."""
        return self._with_leaves(_list_sort(*self._numbers("sort"), bool(descending), False))

    def argsort(self, *, descending: bool = False) -> Self:
        """The positions within each list that sort it. Equal values keep their order."""
        return self._with_leaves(_list_sort(*self._numbers("argsort"), bool(descending), True))

    def top_k(self, k: SupportsIndex) -> tuple[Self, Self]:
        """The ``k`` largest values of each list, largest first, and their positions in it.

        A shorter list gives what it has. Equal values keep their order, and NaNs come last.
        """
        values, positions, segments = _list_top_k(*self._numbers("top_k"), k)
        return self._with_leaves(values, segments), self._with_leaves(positions, segments)

    def rank(
        self,
        method: Literal["average", "min", "max", "dense", "ordinal"] = "average",
        *,
        descending: bool = False,
    ) -> Self:
        """Each value's place in its sorted list, from 1. ``method`` says what equal values get."""
        return self._with_leaves(_list_rank(*self._numbers("rank"), method, bool(descending)))

    def unique(self) -> Self:
        """The distinct values of each list, in ascending order. All NaNs count as one."""
        return self._with_leaves(*_list_unique(*self._numbers("unique")))
