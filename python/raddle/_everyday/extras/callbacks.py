"""Functions that loop in Python, or call a function of the user's."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from raddle._api.broadcasting import meshgrid
from raddle._api.creation import arange, empty
from raddle._raddle import Array, asarray, moveaxis

if TYPE_CHECKING:
    from raddle._api.argument_types import ArrayLike, DeviceLike, DTypeLike


def apply_along_axis(
    func1d: Callable[..., Any], axis: int, arr: ArrayLike, *args: Any, **kwargs: Any
) -> Array:
    """Calls ``func1d`` on each 1-d slice along ``axis``. The axes of its results replace that axis.

    This is a loop in Python; ``per_segment`` compiles one.
    """
    x = asarray(arr)
    axis = normalize_axis_index(axis, x.ndim)
    slices = moveaxis(x, axis, -1)
    outer = slices.shape[:-1]
    results = None
    for index in np.ndindex(outer):
        result = asarray(func1d(slices[index], *args, **kwargs), device=x.device)
        if results is None:
            results = empty(outer + result.shape, result.dtype, device=x.device)
        results[index] = result
    if results is None:
        raise ValueError(f"apply_along_axis: shape {x.shape} has no slice along axis {axis}")
    added = range(results.ndim - len(outer))
    return moveaxis(results, [len(outer) + n for n in added], [axis + n for n in added])


def fromfunction(
    function: Callable[..., Any],
    shape: Sequence[int],
    *,
    dtype: DTypeLike = float,
    device: DeviceLike | None = None,
    **kwargs: Any,
) -> Any:
    """Calls ``function`` once, with one array of coordinates for each axis of ``shape``."""
    axes = [arange(length, device=device).astype(dtype) for length in shape]
    return function(*meshgrid(*axes, indexing="ij"), **kwargs)


def fromiter(
    iter: Iterable[Any], dtype: DTypeLike, count: int = -1, *, device: DeviceLike | None = None
) -> Array:
    """An array of the first ``count`` items of an iterable, or of all of them."""
    return asarray(np.fromiter(iter, dtype, count), device=device)


def ndenumerate(arr: ArrayLike) -> Iterator[tuple[tuple[int, ...], Array]]:
    """Yields the index and the value of each element, in C order."""
    x = asarray(arr)
    return ((index, x[index]) for index in np.ndindex(x.shape))
