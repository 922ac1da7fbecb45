"""``partition`` and ``argpartition``. The CPU selects, and a GPU sorts."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from raddle._api.elementwise import isnan
from raddle._raddle import Array, _operand, _partition, count_nonzero, take_along_axis

if TYPE_CHECKING:
    from raddle._api.argument_types import ArrayLike


def partition(
    a: ArrayLike,
    kth: ArrayLike,
    axis: int | None = -1,
    kind: str = "introselect",
    order: None = None,
) -> Array:
    """A copy with the elements that a sort would put at the places ``kth``, and the lesser ones
    before them. The order between those places is unspecified, and may differ between devices."""
    x = _operand(a, None)
    x, axis = (x.reshape(-1), 0) if axis is None else (x, normalize_axis_index(axis, x.ndim))
    places = _places("partition", x, kth, axis, kind, order)
    if x.dtype.kind == "c":
        return take_along_axis(x, _positions(x, places, axis), axis)
    return _partition(x, places, axis, False)


def argpartition(
    a: ArrayLike,
    kth: ArrayLike,
    axis: int | None = -1,
    kind: str = "introselect",
    order: None = None,
) -> Array:
    """The indices that partition ``a``. They are those of a stable ``argsort``, except that their
    order between the places ``kth`` is unspecified, and may differ between devices."""
    x = _operand(a, None)
    x = x.reshape(-1) if axis is None or not x.ndim else x
    axis = normalize_axis_index(axis or 0, x.ndim)
    return _positions(x, _places("argpartition", x, kth, axis, kind, order), axis)


def _positions(x: Array, places: list[int], axis: int) -> Array:
    if x.dtype.kind == "c" and len(places) == 1 and x.device == "cpu" and not isnan(x).any():
        # Partitioning the real parts is enough, unless another element has the pivot's real part.
        real = x.real.copy()
        positions = _partition(real, places, axis, True)
        pivots = take_along_axis(real, positions.take(places, axis), axis)
        if count_nonzero(real == pivots) == pivots.size:
            return positions
    return _partition(x, places, axis, True)


def _places(name: str, x: Array, kth: ArrayLike, axis: int, kind: str, order: None) -> list[int]:
    """Checks the arguments, and returns the distinct places in ascending order."""
    if not isinstance(kind, str):
        raise TypeError(f"{name}: kind must be a string, not {type(kind).__name__}")
    if kind != "introselect":
        raise ValueError(f"{name}: kind must be 'introselect', not {kind!r}")
    if order is not None:
        raise ValueError(f"{name}: order is {order!r}, but the array has no fields")
    given = kth.numpy() if isinstance(kth, Array) else np.asarray(kth)
    if given.dtype.kind not in "iu":
        error = ValueError if given.dtype.kind == "b" else TypeError
        raise error(f"{name}: kth must be integers, not {given.dtype}")
    if given.ndim > 1:
        raise ValueError(f"{name}: kth must have at most one axis, but has shape {given.shape}")
    if not x.size:
        return []
    places, length = given.ravel().tolist(), x.shape[axis]
    for place in places:
        if not -length <= place < length:
            raise ValueError(
                f"{name}: kth {place} is out of bounds for axis {axis} of size {length}"
            )
    return sorted({place % length for place in places})
