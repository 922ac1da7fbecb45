"""``r_``, ``c_`` and ``s_``, which build arrays and keys from what stands in square brackets."""

from __future__ import annotations

from typing import Any

import numpy as np

from raddle._api.creation import arange, linspace
from raddle._everyday.shapes.dimensions import with_rank
from raddle._everyday.shapes.grids import slice_device, slice_numbers
from raddle._everyday.shapes.operands import is_python_number, operand, promoted
from raddle._raddle import Array, Device, concat, moveaxis

# NumPy's object returns the key that it is given, and touches no array.
s_ = np.s_


def _expand(item: Any, device: Device | None) -> Any:
    if not isinstance(item, slice):
        return item if is_python_number(item) else operand(item, device)
    start, stop, step, count = slice_numbers(item)
    if count is None:
        return arange(start, stop, step, device=device)
    return linspace(start, stop, count, device=device)


def _raised(x: Array, rank: int, position: int) -> Array:
    """Adds axes up to ``rank``. The old axes start at ``position``, or end there if negative."""
    if not 0 < x.ndim < rank:
        return with_rank(x, rank)
    added = rank - x.ndim
    first = position if position >= 0 else position + added + 1
    return moveaxis(with_rank(x, rank), range(added, rank), range(first, first + x.ndim))


class Joiner:
    """Joins arrays, numbers and ranges written as slices: ``r_`` end to end, ``c_`` as columns.

    A first item such as ``"0,2,1"`` gives the axis, the least rank, and where old axes go.
    """

    def __init__(self, axis: int, rank: int, position: int) -> None:
        self._settings = [axis, rank, position]

    def __getitem__(self, key: Any) -> Array:
        items, settings = list(key) if isinstance(key, tuple) else [key], list(self._settings)
        if items and isinstance(items[0], str):
            directive = items.pop(0)
            if directive in ("r", "c"):
                raise TypeError(f"the directive {directive!r} makes a matrix, which raddle lacks")
            try:
                numbers = [int(part) for part in directive.split(",")[:3]]
            except ValueError:
                raise ValueError(f"unknown special directive {directive!r}") from None
            settings[: len(numbers)] = numbers
        if any(isinstance(item, str) for item in items):
            raise ValueError("a special directive must be the first entry")
        axis, rank, position = settings
        device = slice_device(items)
        parts = promoted([_expand(item, device) for item in items], device)
        return concat([_raised(x, rank, position) for x in parts], axis)


r_, c_ = Joiner(axis=0, rank=1, position=-1), Joiner(axis=-1, rank=2, position=0)
