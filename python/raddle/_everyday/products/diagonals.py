"""``diagonal``, ``diag`` and ``trace``."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING

from numpy.lib.array_utils import normalize_axis_index

from raddle._api.creation import zeros
from raddle._api.placement import device_of
from raddle._raddle import Array, _operand, moveaxis

if TYPE_CHECKING:
    from raddle._api.argument_types import ArrayLike, DTypeLike


def diagonal(a: ArrayLike, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    """A read-only view of the elements ``[i, i + offset]`` of two axes, as the last axis."""
    a = _operand(a, None)
    if a.ndim < 2:
        raise ValueError(f"diagonal: the array is {a.ndim}-d, but needs at least two axes")
    axes = (
        normalize_axis_index(axis1, a.ndim, "axis1"),
        normalize_axis_index(axis2, a.ndim, "axis2"),
    )
    if axes[0] == axes[1]:
        raise ValueError(f"diagonal: axis1 and axis2 are both {axes[0]}, but must differ")
    return _of_last_axes(moveaxis(a, axes, (-2, -1)), operator.index(offset), writeable=False)


def _of_last_axes(a: Array, offset: int, *, writeable: bool) -> Array:
    corner = a[..., max(-offset, 0) :, max(offset, 0) :]
    return corner.as_strided(
        (*a.shape[:-2], min(corner.shape[-2:])),
        (*a.strides[:-2], sum(a.strides[-2:])),
        writeable=writeable,
    )


def diag(v: ArrayLike, k: int = 0) -> Array:
    """A matrix with the vector ``v`` on diagonal ``k``, or that diagonal of the matrix ``v``."""
    v, k = _operand(v, None), operator.index(k)
    if v.ndim == 2:
        return diagonal(v, k)
    if v.ndim != 1:
        raise ValueError(f"diag: the array is {v.ndim}-d, but must be 1- or 2-d")
    matrix = zeros((len(v) + abs(k),) * 2, v.dtype, device=v.device)
    _of_last_axes(matrix, k, writeable=True)[...] = v
    return matrix


def trace(
    a: ArrayLike,
    offset: int = 0,
    axis1: int = 0,
    axis2: int = 1,
    dtype: DTypeLike | None = None,
    out: ArrayLike | None = None,
) -> Array:
    """The sum of ``diagonal(a, offset, axis1, axis2)`` along its last axis."""
    return diagonal(_operand(a, device_of(a, out)), offset, axis1, axis2).sum(-1, dtype, out)
