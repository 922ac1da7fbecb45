"""Vector norms. This is not the array API standard's ``linalg`` extension."""

from __future__ import annotations

from typing import TYPE_CHECKING

from raddle._raddle import Array, _vector_norm

if TYPE_CHECKING:
    from raddle._api.argument_types import ArrayLike, Integers

__all__ = ["vector_norm"]


def vector_norm(
    x: ArrayLike, /, *, axis: Integers | None = None, keepdims: bool = False, ord: float = 2
) -> Array:
    """``sum(abs(x) ** ord) ** (1 / ord)`` along ``axis`` or over all elements.

    An ``ord`` of 0 counts the nonzero elements. An ``ord`` of ``inf`` or ``-inf`` gives the
    greatest or least absolute value.
    """
    return _vector_norm(x, axis, keepdims, ord)
