"""``allclose`` and ``array_equal``, which compare whole arrays."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from raddle._api.broadcasting import on_one_device
from raddle._api.elementwise import equal, isnan
from raddle._raddle import Array, isclose

if TYPE_CHECKING:
    from raddle._api.argument_types import ArrayLike


def allclose(
    a: ArrayLike, b: ArrayLike, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> bool:
    """Whether ``isclose`` holds for all elements."""
    # `isclose` returns a `Ragged` if an operand is one.
    close: Any = isclose(a, b, rtol, atol, equal_nan)
    return bool((close if isinstance(close, Array) else close._leaves).all())


def array_equal(a1: ArrayLike, a2: ArrayLike, equal_nan: bool = False) -> bool:
    """Whether the two arrays have the same shape and elements."""
    a, b = on_one_device([a1, a2])
    if a.shape != b.shape:
        return False
    return bool((equal(a, b) | isnan(a) & isnan(b) if equal_nan else equal(a, b)).all())
