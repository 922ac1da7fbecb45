"""Grids of indices and of evenly spaced coordinates."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from raddle._api.broadcasting import on_one_device
from raddle._api.creation import arange, empty
from raddle._api.placement import device_of
from raddle._everyday.shapes.dimensions import as_integers
from raddle._raddle import Array, Device, flatnonzero, result_type

if TYPE_CHECKING:
    from raddle._api.argument_types import ArrayLike, DeviceLike, DTypeLike, Integers

# NumPy's iterator yields tuples of Python integers, and touches no array.
ndindex = np.ndindex


def _crossed(lines: Sequence[Array]) -> tuple[Array, ...]:
    """Returns a view of each vector along an axis of its own."""
    axes = range(len(lines))
    return tuple(lines[own].expand_dims([axis for axis in axes if axis != own]) for own in axes)


def _dense(lines: Sequence[Array], dtype: DTypeLike | None, device: DeviceLike | None) -> Array:
    result = empty((len(lines), *map(len, lines)), dtype, device=device)
    for axis, line in enumerate(_crossed(lines)):
        result[axis] = line
    return result


def indices(
    dimensions: Integers,
    dtype: DTypeLike | None = int,
    sparse: bool = False,
    *,
    device: DeviceLike | None = None,
) -> Any:
    """The index of each element along each axis: one array, or a tuple that broadcasts to it."""
    lengths = as_integers(dimensions)
    if min(lengths, default=0) < 0:
        raise ValueError(f"indices: the lengths must be non-negative, not {lengths}")
    lines = [arange(length, dtype=dtype, device=device) for length in lengths]
    return _crossed(lines) if sparse else _dense(lines, dtype, device)


def ix_(*args: ArrayLike) -> tuple[Array, ...]:
    """An index that chooses every combination of the given indices or masks, one for each axis."""
    lines = []
    for given, x in zip(args, on_one_device(args), strict=True):
        if x.ndim != 1:
            raise ValueError(f"ix_: each index must be 1-d, not {x.ndim}-d")
        is_mask = x.dtype == bool or (x.size == 0 and not hasattr(given, "dtype"))
        lines.append(flatnonzero(x) if is_mask else x)
    return _crossed(lines)


def slice_numbers(key: slice) -> tuple[Any, Any, Any, int | None]:
    """Returns the start, stop and step as host numbers, and the count that a complex step gives."""
    if not isinstance(key, slice) or key.stop is None:
        raise TypeError(f"expected a slice with a stop, such as 0:5, not {key!r}")
    start, stop, step = (
        default if x is None else x.numpy()[()] if isinstance(x, Array) else x
        for x, default in [(key.start, 0), (key.stop, None), (key.step, 1)]
    )
    if isinstance(step, complex | np.complexfloating):
        count: Any = abs(step)
        return start, stop, count, int(count)
    return start, stop, step, None


def slice_device(keys: Sequence[Any]) -> Device | None:
    """Returns the device of the first array among the keys and the bounds of their slices."""
    return device_of(
        *(
            x
            for key in keys
            for x in ((key.start, key.stop, key.step) if isinstance(key, slice) else [key])
        )
    )


class Grid:
    """Coordinate grids from slices. A step such as ``5j`` means 5 points, including the stop.

    ``mgrid`` gives one array with a grid for each slice, and ``ogrid`` vectors that broadcast.
    """

    def __init__(self, is_sparse: bool) -> None:
        self._is_sparse = is_sparse

    def __getitem__(self, key: slice | Sequence[slice]) -> Any:
        keys = [key] if isinstance(key, slice) else key
        device, axes = slice_device(keys), [slice_numbers(own) for own in keys]
        if isinstance(key, slice) and axes[0][3] is None:
            return arange(*axes[0][:3], device=device)
        dtype = result_type(0, *(number for own in axes for number in own[:3]))
        lines = []
        for start, stop, step, count in axes:
            if count is None:
                count = math.ceil((stop - start) / step)
            elif count != 1:
                step = (stop - start) / float(count - 1)
            lines.append(arange(count, dtype=dtype, device=device) * step + start)
        if isinstance(key, slice):
            return lines[0]
        return _crossed(lines) if self._is_sparse else _dense(lines, dtype, device)


mgrid, ogrid = Grid(is_sparse=False), Grid(is_sparse=True)
