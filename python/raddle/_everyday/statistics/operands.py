"""The arguments that the statistics share: arrays, axes, weights and ``out``."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeAlias, cast

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from raddle._api.placement import device_of
from raddle._raddle import Array, _operand
from raddle._ragged import Ragged

if TYPE_CHECKING:
    from raddle._api.argument_types import Integers

Axes: TypeAlias = "Integers | None"


def dense(function: str, x: Any, *others: Any) -> Array:
    """Converts ``x``, which follows the device of the first array among the ``others``."""
    if isinstance(x, Ragged):
        raise TypeError(
            f"{function}: a Ragged is not a dense array; use its own methods, its .values or"
            " to_padded()"
        )
    return _operand(x, device_of(x, *others))


def is_inexact(dtype: np.dtype[Any]) -> bool:
    """Whether a dtype has NaN. The kind of ``bfloat16`` is not ``"f"``."""
    return dtype.kind not in "biu"


def widened(x: Array) -> Array:
    """Casts 16-bit floats, which overflow early, to ``float32``."""
    return x.astype(np.float32) if x.itemsize == 2 and is_inexact(x.dtype) else x


def reduced_axes(x: Array, axis: Any) -> tuple[int, ...]:
    return tuple(range(x.ndim)) if axis is None else normalize_axis_tuple(axis, x.ndim, "axis")


def aligned_weights(function: str, weights: Any, x: Array, axis: Axes) -> Array:
    """Takes weights for each element or for the reduced axes, and gives them the axes of ``x``."""
    given = dense(function, weights, x)
    if given.shape == x.shape:
        return given
    shapes = f"{function}: weights has shape {given.shape}, and a has {x.shape}"
    if axis is None:
        raise TypeError(f"{shapes}. Axis must be specified when shapes of a and weights differ")
    axes = reduced_axes(x, axis)
    if given.shape != (needed := tuple(x.shape[nth] for nth in axes)):
        raise ValueError(f"{shapes}, so weights must have that shape or {needed}")
    in_order = given.transpose([axes.index(nth) for nth in sorted(axes)])
    return in_order.reshape([size if nth in axes else 1 for nth, size in enumerate(x.shape)])


def deliver(function: str, result: Array, out: Any = None) -> Array:
    """Stores a result in ``out``, or returns it, as a scalar if it has no axes."""
    if out is None:
        return result if result.ndim else result[()]
    if not isinstance(out, Array | np.ndarray):
        raise TypeError(f"{function}: out must be an array, not {type(out).__name__}")
    if out.shape != result.shape and (result.ndim or out.size != 1):
        raise ValueError(
            f"{function}: out has shape {out.shape}, but the result has {result.shape}"
        )
    out[...] = result if isinstance(out, Array) else result.numpy()
    return cast("Array", out)
