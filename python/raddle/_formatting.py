"""How arrays are shown. NumPy lays out the numbers, so its print options apply."""

import numpy as np

from raddle._raddle import Array


def array_repr(array: Array) -> str:
    prefix = "Array("
    details = [f"dtype={array.dtype}"]
    if array.size > np.get_printoptions()["threshold"] or (array.size == 0 and array.ndim > 1):
        details.insert(0, f"shape={array.shape}")
    if array.device != "cpu":
        details.append(f"device='{array.device}'")
    elements = np.array2string(array.numpy(), separator=", ", prefix=prefix)
    return f"{prefix}{elements}, {', '.join(details)})"
