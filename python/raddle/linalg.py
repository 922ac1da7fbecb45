"""Norms, products and diagonals: the part of NumPy's ``linalg`` that needs no decomposition.

For ``svd``, ``solve`` and the like, call ``numpy.linalg``, which works on a CPU array's own memory.
"""

from __future__ import annotations

import math
import operator
from typing import TYPE_CHECKING, Any

from numpy.lib.array_utils import normalize_axis_tuple
from numpy.linalg import LinAlgError

from raddle._api.shape import matrix_transpose
from raddle._api.tensordot import tensordot
from raddle._everyday import products
from raddle._everyday.missing import missing_name
from raddle._everyday.products.operands import as_arrays, as_parts, scalar_or_array
from raddle._raddle import Array, _operand, _vector_norm, eye, matmul, vecdot

if TYPE_CHECKING:
    from raddle._api.argument_types import ArrayLike, DTypeLike, Integers

__all__ = [
    "LinAlgError",
    "cross",
    "diagonal",
    "matmul",
    "matrix_norm",
    "matrix_power",
    "matrix_transpose",
    "norm",
    "outer",
    "tensordot",
    "trace",
    "vecdot",
    "vector_norm",
]


def vector_norm(
    x: ArrayLike, /, *, axis: Integers | None = None, keepdims: bool = False, ord: float = 2
) -> Array:
    """``sum(abs(x) ** ord) ** (1 / ord)`` along ``axis`` or over all elements.

    An ``ord`` of 0 counts the nonzero elements. An ``ord`` of ``inf`` or ``-inf`` gives the
    greatest or least absolute value.
    """
    return _vector_norm(x, axis, keepdims, ord)


def matrix_norm(
    x: ArrayLike, /, *, keepdims: bool = False, ord: float | str | None = "fro"
) -> Array:
    """``norm`` of the matrices in the last two axes."""
    return norm(x, ord, (-2, -1), keepdims)


def norm(
    x: ArrayLike,
    ord: float | str | None = None,
    axis: int | tuple[int, ...] | None = None,
    keepdims: bool = False,
) -> Array:
    """``vector_norm`` along one axis, or a matrix norm over two: ``"fro"``, the greatest column sum
    (1) or row sum (``inf``), or the least (-1, ``-inf``). The default is the 2-norm of all
    elements."""
    x, keepdims = _operand(x, None), bool(keepdims)
    if axis is None and ord is None:
        is_complex = x.dtype.kind == "c" and not keepdims
        return _vector_norm(as_parts(x.ravel("K")) if is_complex else x, None, keepdims, 2)
    if axis is not None and not isinstance(axis, tuple):
        axis = (operator.index(axis),)
    axes = normalize_axis_tuple(range(x.ndim) if axis is None else axis, x.ndim)
    if len(axes) == 2:
        norms = _matrix_norms(x, ord, *axes)
        return norms if keepdims else scalar_or_array(norms.squeeze(axes))
    if len(axes) != 1:
        raise ValueError(f"norm: a norm of order {ord} takes one or two axes, not {len(axes)}")
    if isinstance(ord, str):
        raise ValueError(f"norm: the order {ord!r} is invalid for vectors")  # noqa: TRY004
    return _vector_norm(x, axes, keepdims, 2 if ord is None else ord)


def _matrix_norms(x: Array, ord: Any, rows: int, columns: int) -> Array:
    if ord in (None, "fro", "f"):
        return _vector_norm(x, (rows, columns), True, 2)
    if ord in (2, -2, "nuc"):
        # A TypeError lets `numpy.linalg.norm` of a raddle array go on to NumPy's own code.
        raise TypeError(
            f"norm: ord={ord!r} needs a matrix's singular values. Use numpy.linalg.norm, which"
            " works on a CPU array's own memory"
        )
    if ord not in (1, -1, math.inf, -math.inf):
        raise ValueError(f"norm: the order {ord!r} is invalid for matrices")
    summed, compared = (rows, columns) if abs(ord) == 1 else (columns, rows)
    sums = _vector_norm(x, summed, True, 1)
    return _vector_norm(sums, compared, True, math.copysign(math.inf, ord))


def matrix_power(a: ArrayLike, n: int) -> Array:
    """Each square matrix of the last two axes to the power ``n``, which may not be negative."""
    a = _operand(a, None)
    if a.ndim < 2 or a.shape[-1] != a.shape[-2]:
        raise LinAlgError(f"matrix_power: the last two axes of shape {a.shape} must be square")
    if (n := operator.index(n)) < 0:
        raise TypeError(
            f"matrix_power: n={n} needs an inverse. Use numpy.linalg.matrix_power, which works on a"
            " CPU array's own memory"
        )
    if n == 0:
        return eye(a.shape[-1], dtype=a.dtype, device=a.device).broadcast_to(a.shape).copy()
    power = a
    for bit in f"{n:b}"[1:]:
        power = power @ power @ a if bit == "1" else power @ power
    return power


def cross(x1: ArrayLike, x2: ArrayLike, /, *, axis: int = -1) -> Array:
    """The cross products of the vectors of three elements along ``axis``."""
    x1, x2 = as_arrays(x1, x2)
    if (lengths := (x1.shape[axis], x2.shape[axis])) != (3, 3):
        raise ValueError(f"cross: the vectors have lengths {lengths}, but both must be 3")
    return products.cross(x1, x2, axis=axis)


def outer(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """The matrix of ``x1[i] * x2[j]``, for two vectors."""
    x1, x2 = as_arrays(x1, x2)
    if (x1.ndim, x2.ndim) != (1, 1):
        raise ValueError(f"outer: the arrays are {x1.ndim}-d and {x2.ndim}-d, but must be 1-d")
    return products.outer(x1, x2)


def diagonal(x: ArrayLike, /, *, offset: int = 0) -> Array:
    """A read-only view of a diagonal of each matrix in the last two axes."""
    return products.diagonal(x, offset, -2, -1)


def trace(x: ArrayLike, /, *, offset: int = 0, dtype: DTypeLike | None = None) -> Array:
    """The sum of a diagonal of each matrix in the last two axes."""
    return products.trace(x, offset, -2, -1, dtype)


if not TYPE_CHECKING:

    def __getattr__(name):
        raise missing_name(__name__, name)
