"""Pinned, mapped and managed arrays, all of which are ordinary host memory here.

A launch writes a host array in place, by way of a copy on a GPU, and so these behave as in Numba.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from raddle.compat.numba._device_arrays import (
    HostArray,
    Sizes,
    checked_order,
    numpy_dtype,
    order_of,
)


class MappedNDArray(np.ndarray[Any, Any]):
    """A host array that also has a device array's methods for copying."""

    def copy_to_host(self, ary: HostArray | None = None, stream: object = 0) -> HostArray:
        if ary is None:
            return np.array(self)
        np.copyto(ary, self)
        return ary

    def copy_to_device(self, ary: Any, stream: object = 0) -> None:
        np.copyto(self, np.asarray(ary))


def pinned_array(
    shape: Sizes, dtype: Any = np.float64, strides: Any = None, order: Any = "C"
) -> HostArray:
    order = checked_order("pinned_array", shape, dtype, strides, order)
    return np.empty(shape, numpy_dtype(dtype), order)


def mapped_array(
    shape: Sizes,
    dtype: Any = np.float64,
    strides: Any = None,
    order: Any = "C",
    stream: object = 0,
    portable: bool = False,
    wc: bool = False,
) -> MappedNDArray:
    return pinned_array(shape, dtype, strides, order).view(MappedNDArray)


def managed_array(
    shape: Sizes,
    dtype: Any = np.float64,
    strides: Any = None,
    order: Any = "C",
    stream: object = 0,
    attach_global: bool = True,
) -> MappedNDArray:
    return mapped_array(shape, dtype, strides, order)


def pinned_array_like(ary: Any) -> HostArray:
    return pinned_array(ary.shape, ary.dtype, order=order_of(ary))


def mapped_array_like(
    ary: Any, stream: object = 0, portable: bool = False, wc: bool = False
) -> MappedNDArray:
    return pinned_array_like(ary).view(MappedNDArray)


@contextlib.contextmanager
def pinned(*arrays: HostArray) -> Iterator[None]:
    yield


@contextlib.contextmanager
def mapped(*arrays: HostArray, stream: object = 0) -> Iterator[Any]:
    views = [array.view(MappedNDArray) for array in arrays]
    yield views[0] if len(views) == 1 else views
