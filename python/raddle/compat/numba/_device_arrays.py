"""Numba's arrays on the default device."""

from __future__ import annotations

from typing import Any

import numpy as np
import numpy.typing as npt

import raddle as rd
from raddle.compat.numba._grids import Sizes


class DeviceNDArray:
    """An array on the default device. The attribute ``array`` is the underlying ``rd.Array``."""

    def __init__(self, array: rd.Array) -> None:
        self.array = array
        self.shape, self.strides, self.dtype = array.shape, array.strides, array.dtype
        self.size, self.ndim = array.size, array.ndim

    def copy_to_host(
        self, ary: npt.NDArray[Any] | None = None, stream: object = None
    ) -> npt.NDArray[Any]:
        if ary is None:
            return self.array.numpy().copy()
        ary[...] = self.array.numpy()
        return ary

    def copy_to_device(self, ary: Any, stream: object = None) -> None:
        self.array[...] = unwrapped(ary)

    def __len__(self) -> int:
        return len(self.array)


def to_device(
    obj: Any, stream: object = None, copy: bool = True, to: DeviceNDArray | None = None
) -> DeviceNDArray:
    to = to or device_array_like(np.asarray(obj))
    if copy:
        to.copy_to_device(obj)
    return to


def device_array(
    shape: Sizes, dtype: Any = np.float64, strides: None = None, order: Any = "C"
) -> DeviceNDArray:
    if strides is not None:
        raise ValueError("device_array: strides must be None; choose the layout with order")
    return DeviceNDArray(rd.empty(shape, dtype, order))


def device_array_like(ary: Any) -> DeviceNDArray:
    return device_array(ary.shape, ary.dtype)


def unwrapped(value: Any) -> Any:
    return value.array if isinstance(value, DeviceNDArray) else value
