"""Converting between flat indices and coordinates."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

import numpy as np

from raddle._api.creation import empty
from raddle._api.placement import device_of
from raddle._everyday.shapes.dimensions import as_integers
from raddle._everyday.shapes.operands import Mode, as_indices, confine, operand
from raddle._raddle import Array, asarray, broadcast_shapes, count_nonzero, flatnonzero, stack

if TYPE_CHECKING:
    from raddle._api.argument_types import ArrayLike, Integers


def argwhere(a: ArrayLike) -> Array:
    """The coordinates of the elements that are not zero: one row for each element."""
    x = asarray(a)
    if x.ndim == 0:
        return empty((int(count_nonzero(x)), 0), np.int64, device=x.device)
    return flatnonzero(x).reshape(-1, 1) if x.ndim == 1 else stack(x.nonzero()).T


def _lengths(function: str, shape: Integers, order: str) -> tuple[int, ...]:
    lengths = as_integers(shape)
    if order not in ("C", "F"):
        raise ValueError(f'{function}: order must be "C" or "F", not {order!r}')
    if min(lengths, default=0) < 0 or math.prod(lengths) >= 2**63:
        raise ValueError(f"{function}: no array can have the shape {lengths}")
    return lengths


def _divide(x: Array, length: int, limit: int) -> tuple[Array, Array]:
    """Returns ``divmod(x, length)`` for integers in ``range(limit)``."""
    if not 0 < limit <= 2**31:
        return divmod(x, length)
    # No SIMD instruction divides integers. A product with the rounded-up reciprocal is exact, and
    # fits in 63 bits (Granlund and Montgomery, 1994).
    shift = 31 + (length - 1).bit_length()
    quotient = x * -(-(1 << shift) // length)
    quotient >>= shift
    remainder = quotient * -length
    remainder += x
    return quotient, remainder


def unravel_index(
    indices: ArrayLike, shape: Integers, order: Literal["C", "F"] = "C"
) -> tuple[Array, ...]:
    """The coordinates of flat indices into an array of this shape: one array for each axis."""
    lengths = _lengths("unravel_index", shape, order)
    rest = as_indices("unravel_index", asarray(indices), None)
    rest = confine("unravel_index", rest, math.prod(lengths), "raise")
    if not lengths and rest.ndim:
        raise ValueError("unravel_index: the shape () takes a single index, not an array of them")
    if len(lengths) < 2:
        return (+rest,) if lengths else ()
    coordinates = []
    for length in lengths[:0:-1] if order == "C" else lengths[:-1]:
        rest, coordinate = _divide(rest, length, math.prod(lengths))
        coordinates.append(coordinate)
    return (rest, *coordinates[::-1]) if order == "C" else (*coordinates, rest)


def ravel_multi_index(
    multi_index: Sequence[ArrayLike] | Array,
    dims: Integers,
    mode: Mode | Sequence[Mode] = "raise",
    order: Literal["C", "F"] = "C",
) -> Array:
    """The flat indices of coordinates, given as one array for each axis of the shape ``dims``."""
    function = "ravel_multi_index"
    lengths, given = _lengths(function, dims, order), list(multi_index)
    modes = list(mode) if isinstance(mode, list | tuple) else [mode] * len(lengths)
    if not len(given) == len(modes) == len(lengths):
        raise ValueError(
            f"{function}: dims has {len(lengths)} axes, but there are {len(given)} coordinates "
            f"and {len(modes)} modes"
        )
    device = device_of(*given)
    axes = [
        (confine(function, as_indices(function, operand(x, device), device), length, own), length)  # type: ignore[arg-type]
        for x, length, own in zip(given, lengths, modes, strict=True)
    ]
    if len(axes) < 2:
        return +(axes[0][0] if axes else asarray(0))
    (first, _), (second, length), *others = axes if order == "C" else axes[::-1]
    result = first.broadcast_to(broadcast_shapes(*(x.shape for x, _ in axes))) * length
    result += second
    for x, length in others:
        result *= length
        result += x
    return result
