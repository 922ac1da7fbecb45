"""``combinations``: the index arrays of all ways to choose ``k`` of ``n`` items."""

from __future__ import annotations

import math
import operator
from typing import TYPE_CHECKING, SupportsIndex

from raddle._api.creation import arange
from raddle._raddle import Array, cumsum, repeat

if TYPE_CHECKING:
    from raddle._api.argument_types import DeviceLike

MAX_SIZE = 8
MAX_COUNT = 2**48


def combinations(
    n: SupportsIndex, k: SupportsIndex, /, *, device: DeviceLike | None = None
) -> tuple[Array, ...]:
    """``k`` int64 arrays that list the ways to choose ``k`` of ``range(n)``.

    The order is that of ``itertools.combinations``. ``k`` may be 1 to 8.
    """
    n, k = operator.index(n), operator.index(k)
    if not 1 <= k <= MAX_SIZE:
        raise ValueError(f"combinations: k is {k}, but must be 1 to {MAX_SIZE}")
    if n < 0 or math.comb(n, k) > MAX_COUNT:
        raise ValueError(f"combinations: n is {n}, but must be at least 0, and give at most 2**48")
    columns = [arange(max(n - k + 1, 0), device=device)]
    for nth in range(1, k):
        # Each prefix continues with every greater item that leaves room for the rest.
        counts = n - k + nth - columns[-1]
        firsts = repeat(columns[-1] + 1 - (cumsum(counts) - counts), counts)
        columns = [repeat(column, counts) for column in columns]
        columns.append(firsts + arange(len(firsts), device=device))
    return tuple(columns)
