"""Computes ``rd.group``'s functions, in the order that compiled kernels follow."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from raddle._compiler.ir.fold_order import CUMSUM_CHAIN_LENGTH, SUM_CHAINS


def fold(name: str, given: dict[int, Any]) -> dict[int, Any]:
    """Maps each work-item's position in its group to its result. ``given`` has their values."""
    items = [np.asarray(x) if isinstance(x, tuple | list) else x for x in given.values()]
    # A Python number, such as the padding in `x[i] if i < n else 0`, takes the others' dtype.
    kinds = {(type(x), getattr(x, "dtype", None)): x for x in items}
    values = np.array(items, np.result_type(*kinds.values()))
    if name in ("max", "min"):
        return dict.fromkeys(given, _extreme(name, values))
    kind = values.dtype.kind
    result = np.dtype("uint64" if kind == "u" else "int64") if kind in "biu" else values.dtype
    working = np.dtype("float32") if result.itemsize == 2 else result
    width = SUM_CHAINS if name == "sum" else CUMSUM_CHAIN_LENGTH
    # Adding -0.0 changes nothing, so it stands for the work-items that are missing.
    identity = -np.zeros((), working)
    slots = np.full((max(given) // width + 1, width, *values.shape[1:]), identity)
    slots[np.divmod([*given], width)] = values
    with np.errstate(all="ignore"):
        if name == "sum":
            totals = functools.reduce(np.add, slots)
            while len(totals) > 1:
                totals = np.add(*np.split(totals, 2))
            return {nth: totals.astype(result)[0] for nth in given}
        running = np.cumsum(slots, axis=1)
        running[1:] += np.cumsum(running[:-1, -1:], axis=0)
        running = running.astype(result)
    return {nth: running[divmod(nth, width)] for nth in given}


def _extreme(name: str, values: np.ndarray[Any, Any]) -> Any:
    with np.errstate(invalid="ignore"):
        extreme = getattr(values, name)(axis=0)
    if values.dtype.kind in "biu":
        return extreme
    # NumPy may return either zero, but in a kernel 0.0 is greater than -0.0.
    signs = np.signbit(values)
    is_negative = signs.all(axis=0) if name == "max" else signs.any(axis=0)
    return np.where(is_negative, -abs(extreme), abs(extreme))[()]
