"""Splitting an array into views."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING, Any

from numpy.lib.array_utils import normalize_axis_index

from raddle._everyday.shapes.dimensions import along, require_rank
from raddle._raddle import Array, asarray

if TYPE_CHECKING:
    from raddle._api.argument_types import ArrayLike


def _split(function: str, x: Array, cuts: Any, axis: int, is_equal: bool = True) -> list[Array]:
    axis = normalize_axis_index(axis, x.ndim, function)
    cuts = cuts.tolist() if hasattr(cuts, "tolist") else cuts
    length = x.shape[axis]
    if hasattr(cuts, "__len__"):
        bounds = [0, *cuts, length]
    else:
        if is_equal and length % cuts:
            raise ValueError(
                f"{function}: a length of {length} has no equal division into {cuts} sections; "
                "array_split allows unequal ones"
            )
        if (count := int(cuts)) <= 0:
            raise ValueError(f"{function}: the number of sections must be positive, not {cuts}")
        each, longer = divmod(length, count)
        bounds = [nth * each + min(nth, longer) for nth in range(count + 1)]
    pieces = itertools.starmap(slice, itertools.pairwise(bounds))
    return [x[along(axis, piece) if axis else piece] for piece in pieces]


def split(ary: ArrayLike, indices_or_sections: ArrayLike, axis: int = 0) -> list[Array]:
    """Views of a number of equal sections, or of the sections between the given indices."""
    return _split("split", asarray(ary), indices_or_sections, axis)


def array_split(ary: ArrayLike, indices_or_sections: ArrayLike, axis: int = 0) -> list[Array]:
    """As ``split``, but the first sections are one longer if the length does not divide."""
    return _split("array_split", asarray(ary), indices_or_sections, axis, is_equal=False)


def hsplit(ary: ArrayLike, indices_or_sections: ArrayLike) -> list[Array]:
    """``split`` along the second axis, or along the only axis of a vector."""
    x = require_rank("hsplit", asarray(ary), 1)
    return _split("hsplit", x, indices_or_sections, min(1, x.ndim - 1))


def vsplit(ary: ArrayLike, indices_or_sections: ArrayLike) -> list[Array]:
    """``split`` along the first axis of an array that has at least two."""
    return _split("vsplit", require_rank("vsplit", asarray(ary), 2), indices_or_sections, 0)


def dsplit(ary: ArrayLike, indices_or_sections: ArrayLike) -> list[Array]:
    """``split`` along the third axis."""
    return _split("dsplit", require_rank("dsplit", asarray(ary), 3), indices_or_sections, 2)
