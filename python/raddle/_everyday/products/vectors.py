"""The products of two arrays: ``outer``, ``inner``, ``vdot``, ``kron`` and ``cross``."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any, cast

from numpy.lib.array_utils import normalize_axis_index

from raddle._api.creation import empty
from raddle._api.elementwise import multiply, negative, subtract
from raddle._api.placement import device_of
from raddle._api.tensordot import tensordot
from raddle._compiler.frontend.intrinsics import global_id
from raddle._compiler.kernel import kernel
from raddle._everyday.products.operands import as_arrays, as_parts, scalar_or_array
from raddle._raddle import Array, _operand, broadcast_shapes, moveaxis, result_type, vecdot

if TYPE_CHECKING:
    from raddle._api.argument_types import ArrayLike

# Fewer elements than this repay neither a compilation nor more calls.
_MANY_ELEMENTS = 1 << 17


def outer(a: ArrayLike, b: ArrayLike, out: Any = None) -> Array:
    """The matrix of ``a[i] * b[j]``, after flattening both arrays."""
    device = device_of(a, b, out)
    column, row = _operand(a, device).reshape(-1, 1), _operand(b, device).reshape(-1)
    return cast(Array, multiply(column, row, out=out))


def inner(a: ArrayLike, b: ArrayLike, /) -> Array:
    """The sum of products over the last axis of each array, without conjugation."""
    a, b = as_arrays(a, b)
    return scalar_or_array(tensordot(a, b, (-1, -1))) if a.ndim and b.ndim else a * b


def vdot(a: ArrayLike, b: ArrayLike, /) -> Array:
    """The sum of ``conj(a) * b``, after flattening both arrays."""
    a, b = as_arrays(a, b)
    if a.size != b.size:
        raise ValueError(f"vdot: the arrays have {a.size} and {b.size} elements, which must agree")
    a, b = a.reshape(-1), b.reshape(-1)
    if a.dtype.kind != "c" or a.dtype != b.dtype or a.size < _MANY_ELEMENTS:
        return vecdot(a, b)
    # Products of the parts need no conjugated copy.
    result = empty((), a.dtype, device=a.device)
    sums = as_parts(a).reshape(-1, 2).T @ as_parts(b).reshape(-1, 2)
    result.real[...], result.imag[...] = sums[0, 0] + sums[1, 1], sums[0, 1] - sums[1, 0]
    return result[()]


def kron(a: ArrayLike, b: ArrayLike) -> Array:
    """The Kronecker product: a block ``a[i, j] * b`` in place of each element of ``a``."""
    a, b = as_arrays(a, b)
    if not (a.ndim and b.ndim):
        return a * b
    ndim = max(a.ndim, b.ndim)
    blocks, block = ((1,) * (ndim - x.ndim) + x.shape for x in (a, b))
    result = empty(tuple(map(operator.mul, blocks, block)), result_type(a, b), device=a.device)
    # Axes of length one are left out, so that twice the axes still fit in an array.
    pairs = [pair for m, n in zip(blocks, block, strict=True) for pair in [(m, 1), (1, n)]]
    left, right = ([pair[side] for pair in pairs if pair != (1, 1)] for side in (0, 1))
    multiply(a.reshape(left), b.reshape(right), out=result.reshape(broadcast_shapes(left, right)))
    return result


def cross(
    a: ArrayLike,
    b: ArrayLike,
    axisa: int = -1,
    axisb: int = -1,
    axisc: int = -1,
    axis: int | None = None,
) -> Array:
    """The cross products of the vectors along an axis of each array; the other axes broadcast.

    A vector of two elements has no third component. Two such vectors give only the third.
    """
    if axis is not None:
        axisa = axisb = axisc = axis
    a, b = as_arrays(a, b)
    if not (a.ndim and b.ndim):
        raise ValueError("cross: at least one array has zero dimensions, but each needs an axis")
    a = moveaxis(a, normalize_axis_index(axisa, a.ndim, "axisa"), -1)
    b = moveaxis(b, normalize_axis_index(axisb, b.ndim, "axisb"), -1)
    lengths = a.shape[-1], b.shape[-1]
    if not {*lengths} <= {2, 3}:
        raise ValueError(f"cross: the vectors have lengths {lengths}, but each must be 2 or 3")
    if lengths == (2, 2):
        return scalar_or_array(a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0])
    shape = (*broadcast_shapes(a.shape[:-1], b.shape[:-1]), 3)
    axisc = normalize_axis_index(axisc, len(shape), "axisc")
    result = empty(shape, result_type(a, b), device=a.device)
    if lengths == (3, 3) and result.size >= _MANY_ELEMENTS and result.dtype.kind != "b":
        operands = (x.astype(result.dtype, copy=False).broadcast_to(shape) for x in (a, b))
        _cross_rows.forall(result.size // 3)(*(x.reshape(-1, 3) for x in (result, *operands)))
    else:
        _cross_by_component(result, a, b)
    return moveaxis(result, -1, axisc)


@kernel(boundscheck=False)
def _cross_rows(out: Any, a: Any, b: Any) -> None:
    row = global_id(0)
    ax, ay, az, bx, by, bz = a[row, 0], a[row, 1], a[row, 2], b[row, 0], b[row, 1], b[row, 2]
    out[row, 0] = ay * bz - az * by
    out[row, 1] = az * bx - ax * bz
    out[row, 2] = ax * by - ay * bx


def _cross_by_component(result: Array, a: Array, b: Array) -> None:
    for nth, (i, j) in enumerate([(1, 2), (2, 0), (0, 1)]):
        if i >= a.shape[-1] or j >= b.shape[-1]:
            negative(a[..., j] * b[..., i], out=result[..., nth])
        elif j >= a.shape[-1] or i >= b.shape[-1]:
            multiply(a[..., i], b[..., j], out=result[..., nth])
        else:
            subtract(a[..., i] * b[..., j], a[..., j] * b[..., i], out=result[..., nth])
