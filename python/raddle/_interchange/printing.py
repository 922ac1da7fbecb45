"""The ``str`` and ``repr`` of arrays. NumPy formats the numbers, so its print options apply."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from raddle._raddle import Array, Batch

# The number of sequences shown at each end of a long `Ragged`.
EDGE = 3


def _show(array: Array, threshold: int | None = None, **options: Any) -> str:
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
    return _show(array) if array.ndim else str(array.numpy())


def array_repr(array: Array) -> str:
    prefix = "Array("
    details = [f"dtype={array.dtype}"]
    if array.size > np.get_printoptions()["threshold"] or (array.size == 0 and array.ndim > 1):
        details.insert(0, f"shape={array.shape}")
    if array.device != "cpu":
        details.append(f"device='{array.device}'")
    elements = _show(array, separator=", ", prefix=prefix)
    return f"{prefix}{elements}, {', '.join(details)})"


def ragged_repr(batch: Batch) -> str:
    prefix, count = "Ragged([", len(batch.segments)

    def show(nth: int) -> str:
        return _show(batch.sequence(nth), separator=", ", prefix=prefix, threshold=20)

    details = [f"dtype={batch.values.dtype}"]
    if count > 4 * EDGE:
        lines = [*map(show, range(EDGE)), "...", *map(show, range(-EDGE, 0))]
        details.insert(0, f"len={count}")
    else:
        lines = [*map(show, range(count))]
    if batch.values.device != "cpu":
        details.append(f"device='{batch.values.device}'")
    body = ", ".join(lines)
    if len(body) > 50 or "\n" in body:
        body = (",\n" + " " * len(prefix)).join(lines)
    return f"{prefix}{body}], {', '.join(details)})"
