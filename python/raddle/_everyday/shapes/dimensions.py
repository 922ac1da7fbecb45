"""Reading an array's shape, and views that add, reverse or turn its axes."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, SupportsIndex, overload

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from raddle._api.broadcasting import on_one_device
from raddle._raddle import Array, asarray

if TYPE_CHECKING:
    from raddle._api.argument_types import ArrayLike, Integers


def as_integers(given: Any) -> tuple[int, ...]:
    """Converts an integer, or a sequence of integers, to a tuple."""
    given = given.tolist() if hasattr(given, "tolist") else given
    return tuple(map(operator.index, given if hasattr(given, "__iter__") else [given]))


def along(axis: int, key: object) -> tuple[object, ...]:
    """Returns the index that applies ``key`` to one axis, which must not be negative."""
    return (*[slice(None)] * axis, key)


def layout_of(x: Array) -> Literal["C", "F"]:
    """Returns the order in which NumPy makes a changed copy of ``x``."""
    return "F" if x.flags.f_contiguous and not x.flags.c_contiguous else "C"


def with_rank(x: Array, rank: int) -> Array:
    """Returns ``x`` with leading axes of length one, so that it has at least ``rank`` axes."""
    return x if x.ndim >= rank else x.reshape((1,) * (rank - x.ndim) + x.shape)


def with_depth(x: Array) -> Array:
    """Returns ``x`` with at least three axes, of which the third is new if it had fewer."""
    return x if x.ndim >= 3 else with_rank(x, 2)[:, :, None]


def shape(a: ArrayLike) -> tuple[int, ...]:
    """The length of each axis."""
    if isinstance(a, list | tuple) and any(isinstance(item, Array) for item in a):
        inner, *others = {shape(item) for item in a}
        if others:
            raise ValueError(f"shape: the items have different shapes, {inner} and {others[0]}")
        return (len(a), *inner)
    return a.shape if isinstance(a, Array) else np.shape(a)


def ndim(a: ArrayLike) -> int:
    """The number of axes."""
    return len(shape(a))


def size(a: ArrayLike, axis: Integers | None = None) -> int:
    """The number of elements, in all or along the given axes."""
    lengths = shape(a)
    if axis is None:
        return math.prod(lengths)
    return math.prod(lengths[own] for own in normalize_axis_tuple(as_integers(axis), len(lengths)))


def _one_or_all(arrays: list[Array]) -> Array | tuple[Array, ...]:
    return arrays[0] if len(arrays) == 1 else tuple(arrays)


@overload
def atleast_1d(only: ArrayLike, /) -> Array: ...
@overload
def atleast_1d(*arys: ArrayLike) -> tuple[Array, ...]: ...
def atleast_1d(*arys: ArrayLike) -> Array | tuple[Array, ...]:
    """A view of each array with at least one axis."""
    return _one_or_all([with_rank(x, 1) for x in on_one_device(arys)])


@overload
def atleast_2d(only: ArrayLike, /) -> Array: ...
@overload
def atleast_2d(*arys: ArrayLike) -> tuple[Array, ...]: ...
def atleast_2d(*arys: ArrayLike) -> Array | tuple[Array, ...]:
    """A view of each array with at least two axes. A vector becomes a row."""
    return _one_or_all([with_rank(x, 2) for x in on_one_device(arys)])


@overload
def atleast_3d(only: ArrayLike, /) -> Array: ...
@overload
def atleast_3d(*arys: ArrayLike) -> tuple[Array, ...]: ...
def atleast_3d(*arys: ArrayLike) -> Array | tuple[Array, ...]:
    """A view of each array with at least three axes: ``(1, n, 1)`` or ``(m, n, 1)``."""
    return _one_or_all([with_depth(x) for x in on_one_device(arys)])


def require_rank(function: str, x: Array, rank: int) -> Array:
    """Returns ``x``, or raises ``ValueError`` if it has fewer than ``rank`` axes."""
    if x.ndim < rank:
        raise ValueError(f"{function}: the array must be at least {rank}-d, not {x.ndim}-d")
    return x


def fliplr(m: ArrayLike) -> Array:
    """A view with the columns in reverse order."""
    return require_rank("fliplr", asarray(m), 2).flip(1)


def flipud(m: ArrayLike) -> Array:
    """A view with the rows in reverse order."""
    return require_rank("flipud", asarray(m), 1).flip(0)


def rot90(m: ArrayLike, k: int = 1, axes: Sequence[SupportsIndex] = (0, 1)) -> Array:
    """A view turned by ``k`` right angles, from the first of ``axes`` towards the second."""
    x, plane = asarray(m), as_integers(axes)
    if len(plane) != 2:
        raise ValueError(f"rot90: axes must name two axes, not {len(plane)}")
    first, second = normalize_axis_tuple(plane, x.ndim, "axes")
    turns = k % 4
    if turns == 0:
        return x[...]
    if turns == 2:
        return x.flip((first, second))
    return x.flip(second if turns == 1 else first).swapaxes(first, second)
