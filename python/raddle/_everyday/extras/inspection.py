"""Questions about an object's kind, memory and elements."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from raddle._api.broadcasting import on_one_device
from raddle._api.shape import may_share_memory
from raddle._raddle import Array, broadcast_shapes

if TYPE_CHECKING:
    from raddle._api.argument_types import ArrayLike


def isscalar(element: object) -> bool:
    """Whether ``element`` is a number, a string, or a scalar result such as ``x.sum()``."""
    if isinstance(element, Array):
        return element.ndim == 0 and not element.flags.writeable
    return np.isscalar(element)


def array_equiv(a1: ArrayLike, a2: ArrayLike) -> bool:
    """Whether the arrays can be broadcast together, and are then equal."""
    a, b = on_one_device([a1, a2])
    try:
        broadcast_shapes(a.shape, b.shape)
    except ValueError:
        return False
    return bool((a == b).all())


def shares_memory(a: ArrayLike, b: ArrayLike, /, max_work: int = -1) -> bool:
    """Whether the arrays have a byte in common. On a GPU, use ``may_share_memory``."""
    if not may_share_memory(a, b):
        return False
    if isinstance(a, Array) and a.device != "cpu":
        raise TypeError(
            f"shares_memory cannot compare addresses on {a.device}; use may_share_memory"
        )
    # NumPy solves for a common address from the strides, and reads no element.
    solve: Any = np.shares_memory
    return bool(solve(np.asarray(a), np.asarray(b), max_work))
