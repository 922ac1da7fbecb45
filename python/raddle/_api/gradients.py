"""Vector-Jacobian products (VJPs) of the segment softmax, cumulative sum and broadcast."""

from __future__ import annotations

from typing import TYPE_CHECKING

from raddle._raddle import (
    Array,
    Segments,
    _operand,
    _softmax_backward,
    segment_broadcast,
    segment_cumsum,
    segment_reduce,
    segment_softmax,
)

if TYPE_CHECKING:
    from collections.abc import Callable

    from raddle._api.argument_types import ArrayLike

    _Backward = Callable[[ArrayLike], Array]


def segment_softmax_vjp(values: ArrayLike, segments: Segments) -> tuple[Array, _Backward]:
    """The result of ``segment_softmax``, and a function from its gradient to that of ``values``."""
    y = segment_softmax(values, segments)
    # Save a copy, because the caller may change the result before the backward pass.
    saved = y.copy()
    return y, lambda dy: _softmax_backward(saved, segments, dy)


def segment_cumsum_vjp(
    values: ArrayLike, segments: Segments, *, reverse: bool = False
) -> tuple[Array, _Backward]:
    """The result of ``segment_cumsum``, and a function from its gradient to that of ``values``."""
    y = segment_cumsum(values, segments, reverse=reverse)
    checked = _gradient_reader(y)
    return y, lambda dy: segment_cumsum(checked(dy), segments, reverse=not reverse)


def segment_broadcast_vjp(per_segment: ArrayLike, segments: Segments) -> tuple[Array, _Backward]:
    """The result of ``segment_broadcast``, and a function from its gradient to its input's."""
    y = segment_broadcast(per_segment, segments)
    checked = _gradient_reader(y)
    return y, lambda dy: segment_reduce(checked(dy), segments, "sum")


def _gradient_reader(y: Array) -> _Backward:
    """Returns a function that checks and casts a gradient of ``y``, without keeping ``y`` alive."""
    shape, device, dtype = y.shape, y.device, float if y.dtype.kind in "biu" else y.dtype
    is_complex = y.dtype.kind == "c"

    def read(dy: ArrayLike) -> Array:
        gradient = _operand(dy, device)
        if gradient.shape != shape:
            raise ValueError(
                f"backward: dy has shape {gradient.shape}, but the result has shape {shape}"
            )
        if gradient.dtype.kind == "c" and not is_complex:
            raise TypeError(f"backward: dy is {gradient.dtype}, but the result is real")
        return gradient.astype(dtype, copy=False)

    return read
