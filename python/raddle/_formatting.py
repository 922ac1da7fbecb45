"""How arrays are shown. NumPy lays out the numbers, so its print options apply."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from raddle._raddle import Array
    from raddle._ragged import Ragged

# Sequences shown at each end of a long batch.
EDGE = 3


def array_repr(array: Array) -> str:
    prefix = "Array("
    details = [f"dtype={array.dtype}"]
    if array.size > np.get_printoptions()["threshold"] or (array.size == 0 and array.ndim > 1):
        details.insert(0, f"shape={array.shape}")
    if array.device != "cpu":
        details.append(f"device='{array.device}'")
    elements = np.array2string(array.numpy(), separator=", ", prefix=prefix)
    return f"{prefix}{elements}, {', '.join(details)})"


def ragged_repr(ragged: Ragged) -> str:
    prefix, count = "Ragged([", len(ragged)

    def show(nth: int) -> str:
        return np.array2string(ragged[nth].numpy(), separator=", ", prefix=prefix, threshold=20)

    details = [f"dtype={ragged.dtype}"]
    if count > 4 * EDGE:
        lines = [*map(show, range(EDGE)), "...", *map(show, range(-EDGE, 0))]
        details.insert(0, f"len={count}")
    else:
        lines = [*map(show, range(count))]
    if ragged.device != "cpu":
        details.append(f"device='{ragged.device}'")
    body = ", ".join(lines)
    if len(body) > 50 or "\n" in body:
        body = (",\n" + " " * len(prefix)).join(lines)
    return f"{prefix}{body}], {', '.join(details)})"
