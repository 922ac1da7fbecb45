"""``broadcast_arrays`` and ``meshgrid``, which give several arrays one shape."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from raddle._api.placement import device_of
from raddle._raddle import Array, asarray, broadcast_shapes

if TYPE_CHECKING:
    from raddle._api.argument_types import ArrayLike


def on_one_device(objects: Sequence[ArrayLike]) -> list[Array]:
    """Converts each object that is not yet an array, onto the device of the first array."""
    device = device_of(*objects)
    return [item if isinstance(item, Array) else asarray(item, device=device) for item in objects]


def broadcast_arrays(*arrays: ArrayLike) -> tuple[Array, ...]:
    """The arrays, broadcast to their common shape. A view whose shape changed is read-only."""
    operands = on_one_device(arrays)
    shape = broadcast_shapes(*(x.shape for x in operands))
    return tuple(x if x.shape == shape else x.broadcast_to(shape) for x in operands)


def meshgrid(
    *arrays: ArrayLike,
    copy: bool = True,
    sparse: bool = False,
    indexing: Literal["xy", "ij"] = "xy",
) -> tuple[Array, ...]:
    """Coordinate grids, from one coordinate vector per axis. ``"xy"`` swaps the first two axes.

    A ``sparse`` grid has length one on the other axes. With ``copy=False``, the grids are views.
    """
    if indexing not in ("xy", "ij"):
        raise ValueError(f'meshgrid: indexing must be "xy" or "ij", not {indexing!r}')
    axes = list(range(len(arrays)))
    if indexing == "xy":
        axes[:2] = reversed(axes[:2])
    lines = [
        x.reshape([x.size if axis == own_axis else 1 for axis in range(len(arrays))])
        for x, own_axis in zip(on_one_device(arrays), axes, strict=True)
    ]
    return tuple(x.copy() if copy else x for x in (lines if sparse else broadcast_arrays(*lines)))
