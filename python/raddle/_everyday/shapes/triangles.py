"""Triangular and identity matrices, and the indices of triangles and diagonals."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, SupportsIndex

from raddle._api.creation import arange, zeros
from raddle._everyday.shapes.dimensions import require_rank
from raddle._raddle import Array, asarray, eye

if TYPE_CHECKING:
    from raddle._api.argument_types import ArrayLike, DeviceLike, DTypeLike


def identity(
    n: SupportsIndex, dtype: DTypeLike | None = None, *, device: DeviceLike | None = None
) -> Array:
    """The identity matrix of ``n`` rows."""
    return eye(n, dtype=dtype, device=device)


def tri(
    N: SupportsIndex,
    M: SupportsIndex | None = None,
    k: SupportsIndex = 0,
    dtype: DTypeLike | None = float,
    *,
    device: DeviceLike | None = None,
) -> Array:
    """An ``N`` by ``M`` matrix of ones on and below diagonal ``k``, and zeros above it."""
    rows, columns = (max(operator.index(own), 0) for own in (N, N if M is None else M))
    # Each row is a window of one line of ones and then zeros, a step left of the row above.
    line = zeros(rows + columns, dtype, device=device)
    line[: max(rows + operator.index(k), 0)] = 1
    return line.as_strided((rows, columns), (line.itemsize, line.itemsize))[::-1].copy()


def tril_indices(
    n: SupportsIndex,
    k: SupportsIndex = 0,
    m: SupportsIndex | None = None,
    *,
    device: DeviceLike | None = None,
) -> tuple[Array, ...]:
    """The rows and the columns of the elements on and below diagonal ``k`` of a matrix."""
    return tri(n, m, k, bool, device=device).nonzero()


def triu_indices(
    n: SupportsIndex,
    k: SupportsIndex = 0,
    m: SupportsIndex | None = None,
    *,
    device: DeviceLike | None = None,
) -> tuple[Array, ...]:
    """The rows and the columns of the elements on and above diagonal ``k`` of a matrix."""
    return (~tri(n, m, operator.index(k) - 1, bool, device=device)).nonzero()


def diag_indices(n: int, ndim: int = 2, *, device: DeviceLike | None = None) -> tuple[Array, ...]:
    """The index of the main diagonal of an array that has ``ndim`` axes of length ``n``."""
    return (arange(n, device=device),) * ndim


def _matrix(function: str, arr: ArrayLike) -> Array:
    if (x := asarray(arr)).ndim != 2:
        raise ValueError(f"{function}: the array must be 2-d, not {x.ndim}-d")
    return x


def tril_indices_from(arr: ArrayLike, k: SupportsIndex = 0) -> tuple[Array, ...]:
    """``tril_indices`` for the shape and the device of a matrix."""
    x = _matrix("tril_indices_from", arr)
    return tril_indices(len(x), k, x.shape[1], device=x.device)


def triu_indices_from(arr: ArrayLike, k: SupportsIndex = 0) -> tuple[Array, ...]:
    """``triu_indices`` for the shape and the device of a matrix."""
    x = _matrix("triu_indices_from", arr)
    return triu_indices(len(x), k, x.shape[1], device=x.device)


def diag_indices_from(arr: ArrayLike) -> tuple[Array, ...]:
    """``diag_indices`` for the shape and the device of an array."""
    x = require_rank("diag_indices_from", asarray(arr), 2)
    if len(set(x.shape)) > 1:
        raise ValueError(f"diag_indices_from: the axes must be of equal length, not {x.shape}")
    return diag_indices(len(x), x.ndim, device=x.device)
