"""Functions that give or compare several arrays."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, SupportsIndex, cast

from raddle._api.elementwise import equal, isnan
from raddle._raddle import Array, _tensordot, asarray, broadcast_shapes, isclose, moveaxis
from raddle._ragged import Ragged

if TYPE_CHECKING:
    from raddle._typing import ArrayLike, Integers


def _together(objects: Sequence[ArrayLike]) -> list[Array]:
    device = next((item.device for item in objects if isinstance(item, Array)), None)
    return [item if isinstance(item, Array) else asarray(item, device=device) for item in objects]


def broadcast_arrays(*arrays: ArrayLike) -> tuple[Array, ...]:
    """Each array as a view of the shape that all broadcast to. A stretched one is read-only."""
    operands = _together(arrays)
    shape = broadcast_shapes(*(x.shape for x in operands))
    return tuple(x if x.shape == shape else x.broadcast_to(shape) for x in operands)


def meshgrid(*arrays: ArrayLike, indexing: Literal["xy", "ij"] = "xy") -> tuple[Array, ...]:
    """The coordinates of a grid, from those along each axis. ``"xy"`` swaps the first two axes."""
    if indexing not in ("xy", "ij"):
        raise ValueError(f'meshgrid: indexing must be "xy" or "ij", not {indexing!r}')
    places = list(range(len(arrays)))
    if indexing == "xy":
        places[:2] = reversed(places[:2])
    lines = [
        x.reshape([x.size if axis == place else 1 for axis in range(len(arrays))])
        for x, place in zip(_together(arrays), places, strict=True)
    ]
    return tuple(x.copy() for x in broadcast_arrays(*lines))


def unstack(x: ArrayLike, /, *, axis: int = 0) -> tuple[Array, ...]:
    """A view of each slice along ``axis``, or the scalars of a vector."""
    return tuple(moveaxis(x, axis, 0))


def tensordot(
    x1: ArrayLike, x2: ArrayLike, /, axes: SupportsIndex | Sequence[Integers] = 2
) -> Array:
    """The sum of products over the last ``axes`` axes of ``x1`` and the first of ``x2``, or over a
    pair of lists of axes. The result has the other axes of ``x1``, then those of ``x2``."""
    if isinstance(axes, SupportsIndex) and not getattr(axes, "ndim", 0):
        if axes.__index__() < 0:
            raise ValueError(f"tensordot: axes is {axes}, but must be at least 0")
        axes = range(-axes.__index__(), 0), range(axes)
    pair = cast("Sequence[Integers]", axes)
    if len(pair) != 2:
        raise ValueError(f"tensordot: axes has {len(pair)} entries, but needs one for each array")
    return _tensordot(x1, x2, pair[0], pair[1])


def allclose(
    a: ArrayLike, b: ArrayLike, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> bool:
    """Whether ``isclose`` holds for all elements."""
    close: Array | Ragged = isclose(a, b, rtol, atol, equal_nan)
    return bool((close.values if isinstance(close, Ragged) else close).all())


def array_equal(a1: ArrayLike, a2: ArrayLike, equal_nan: bool = False) -> bool:
    """Whether the two have the same shape and elements."""
    a, b = _together([a1, a2])
    if a.shape != b.shape:
        return False
    return bool((equal(a, b) | isnan(a) & isnan(b) if equal_nan else equal(a, b)).all())
