"""``tensordot``. The other products, such as ``matmul``, are defined in the extension."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, SupportsIndex, cast

from raddle._raddle import Array, _tensordot

if TYPE_CHECKING:
    from raddle._api.argument_types import ArrayLike, Integers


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
