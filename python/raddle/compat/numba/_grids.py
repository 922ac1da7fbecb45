"""Converts Numba's launch configurations, whose first dimension varies fastest, to raddle's."""

from __future__ import annotations

import operator
from collections.abc import Sequence

Sizes = int | Sequence[int]


def listed(sizes: Sizes, ndim: int = 0) -> list[int]:
    """Returns a size for each dimension, padded with ones to ``ndim`` dimensions."""
    given = sizes if isinstance(sizes, Sequence) else [sizes]
    try:
        lengths = [*map(operator.index, given)]
    except TypeError:
        raise TypeError(f"launch: a size must be an integer or integers, not {sizes!r}") from None
    return lengths + [1] * (ndim - len(lengths))


def reversed_grid(groups: Sizes, group_size: Sizes) -> tuple[list[int], list[int]]:
    ndim = max(len(listed(groups)), len(listed(group_size)))
    return listed(groups, ndim)[::-1], listed(group_size, ndim)[::-1]
