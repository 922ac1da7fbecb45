"""``sample`` and ``farthest_points``. This module converts the arguments."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, SupportsIndex

from raddle._raddle import Array, _farthest_points, _operand, _sample_rows
from raddle._ragged import Ragged
from raddle._ragged.column import take_rows
from raddle.neighbors._search import _clouds, _count

if TYPE_CHECKING:
    from raddle._api.argument_types import ArrayLike


def sample(graph: Ragged, k: SupportsIndex, *, seed: SupportsIndex) -> Ragged:
    """Up to ``k`` entries of each list, chosen uniformly and without replacement.

    The entries keep their order, and a list of at most ``k`` is kept whole. ``seed`` is an integer
    from 0 to ``2**64 - 1``. The choice depends only on it, ``k``, and each list's number and
    length, so columns that share their lists get matching samples.
    """
    if not isinstance(graph, Ragged):
        raise TypeError(f"sample: graph must be a Ragged, not {type(graph).__name__}")
    try:
        number = operator.index(seed)
    except TypeError:
        raise TypeError(f"sample: seed must be an integer, not {seed!r}") from None
    if not 0 <= number < 2**64:
        raise ValueError(f"sample: seed is {number}, but must be from 0 to 2**64 - 1")
    lists = graph._innermost
    rows = _sample_rows(lists.segments, _count(k, "sample", "k"), number)
    return graph._with_leaves(take_rows(lists.values, rows.values), rows.segments)


def farthest_points(
    points: ArrayLike | Ragged, count: ArrayLike, *, start: ArrayLike = 0
) -> Ragged:
    """For each cloud, the rows of ``count`` points, each as far as possible from those before it.

    ``points`` has shape ``(n, d)``, which gives one list, or is a ``Ragged`` of such clouds.
    ``start`` is the position of the first point within its cloud. It and ``count`` are integers, or
    have one for each cloud. A tie goes to the lowest row, no row is chosen twice, and a smaller
    cloud gives what it has.
    """
    if isinstance(count, int):
        count = _count(count, "farthest_points", "count")
    counts, starts = (x if isinstance(x, Array) else _operand(x, "cpu") for x in (count, start))
    clouds = _clouds("farthest_points", "points", points, None)
    return Ragged._of(_farthest_points(clouds, counts, starts))
