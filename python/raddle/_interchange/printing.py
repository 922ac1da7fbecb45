"""The ``str`` and ``repr`` of arrays. NumPy formats the numbers, so its print options apply."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from raddle._raddle import Array


def format_elements(array: Array, threshold: int | None = None, **options: Any) -> str:
    """Formats the elements. Only those that are shown are downloaded from a GPU."""
    defaults = np.get_printoptions()
    if array.size <= (threshold or defaults["threshold"]):
        return np.array2string(array.numpy(), threshold=array.size, **options)
    edge = defaults["edgeitems"]
    for axis, length in enumerate(array.shape):
        if length > 2 * edge:
            array = array.take([*range(edge + 1), *range(-edge, 0)], axis)
    return np.array2string(array.numpy(), threshold=0, **options)


def array_str(array: Array) -> str:
    return format_elements(array) if array.ndim else str(array.numpy())


def array_repr(array: Array) -> str:
    prefix = "Array("
    details = [f"dtype={array.dtype}"]
    if array.size > np.get_printoptions()["threshold"] or (array.size == 0 and array.ndim > 1):
        details.insert(0, f"shape={array.shape}")
    if array.device != "cpu":
        details.append(f"device='{array.device}'")
    elements = format_elements(array, separator=", ", prefix=prefix)
    return f"{prefix}{elements}, {', '.join(details)})"
