"""Converting operands and indices by NumPy's rules."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np

from raddle._raddle import Array, Device, asarray, result_type

if TYPE_CHECKING:
    from collections.abc import Sequence

    from raddle._api.argument_types import ArrayLike

Casting: TypeAlias = Literal["no", "equiv", "safe", "same_kind", "unsafe"]
Mode: TypeAlias = Literal["raise", "wrap", "clip"]


def operand(x: ArrayLike, device: Device | None, dtype: np.dtype[Any] | None = None) -> Array:
    """Converts ``x`` onto ``device``. An array stays where it is, so that mixing devices fails."""
    return asarray(x, dtype, None if isinstance(x, Array) else device)


def is_python_number(x: object) -> bool:
    """Whether ``x`` has no dtype of its own, and so takes that of the other operands."""
    return type(x) in (int, float, complex)


def promoted(objects: Sequence[Any], device: Device | None, wraps: bool = False) -> list[Array]:
    """Converts the objects to their common dtype, to whose precision Python numbers add nothing.

    A Python integer that does not fit raises ``OverflowError``, unless it ``wraps``.
    """
    given = [x if is_python_number(x) else operand(x, device) for x in objects]
    dtype = result_type(*given)
    return [operand(operand(x, device) if wraps else x, device, dtype) for x in given]


def as_indices(function: str, indices: ArrayLike, device: Device | None) -> Array:
    """Converts integers or bools to an array of integers. An empty list counts as integers."""
    x = operand(indices, device)
    if x.dtype.kind not in "iub" and (x.size or hasattr(indices, "dtype")):
        raise TypeError(f"{function}: the indices must be integers, not {x.dtype}")
    # The largest unsigned indices would become negative.
    return x if x.dtype == np.uint64 else x.astype(np.int64, copy=False)


def confine(function: str, indices: Array, length: int, mode: Mode) -> Array:
    """Returns int64 indices in ``range(length)``. The mode says what becomes of those outside."""
    if mode not in ("raise", "wrap", "clip"):
        raise ValueError(f'{function}: mode must be "raise", "wrap" or "clip", not {mode!r}')
    # Read as unsigned, a negative index is too large, so one pass checks both ends.
    if indices.size and int(indices.view(np.uint64).max()) >= length:
        if mode == "raise" or not length:
            first = int(indices[indices.view(np.uint64) >= length][0])
            raise ValueError(f"{function}: index {first} is out of bounds for size {length}")
        indices = indices % length if mode == "wrap" else indices.clip(0, length - 1)
    return indices.view(np.int64)
