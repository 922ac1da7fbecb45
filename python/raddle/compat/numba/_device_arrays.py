"""Numba's device arrays, which its CUDA and HSA targets share.

Each device has one queue, so the ``stream`` arguments change nothing.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

import raddle as rd
from raddle._compiler.frontend.operations import outside
from raddle.compat._wrappers import reraised_as

Sizes = int | Sequence[int]
HostArray = npt.NDArray[Any]


class DeviceNDArray:
    """An array on a device. The attribute ``array`` is the underlying raddle array.

    It never shares memory with the NumPy array that it was copied from or to, even on the CPU.
    """

    __cuda_ndarray__ = True

    def __init__(self, array: rd.Array) -> None:
        self.array: Any = array
        self.shape, self.strides, self.dtype = array.shape, array.strides, array.dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    alloc_size = nbytes

    @property
    def flags(self) -> dict[str, bool]:
        return {"C_CONTIGUOUS": self.is_c_contiguous(), "F_CONTIGUOUS": self.is_f_contiguous()}

    def is_c_contiguous(self) -> bool:
        return bool(self.array.flags.c_contiguous)

    def is_f_contiguous(self) -> bool:
        return bool(self.array.flags.f_contiguous)

    def copy_to_host(self, ary: HostArray | None = None, stream: object = 0) -> HostArray:
        if ary is None:
            return self._host_copy()
        _check_shapes("copy_to_host", self.shape, ary.shape)
        np.copyto(ary, np.asarray(self._host_elements()).reshape(ary.shape))
        return ary

    def copy_to_device(self, ary: Any, stream: object = 0) -> None:
        source = ary if isinstance(ary, DeviceNDArray | rd.Array) else np.asarray(ary)
        _check_shapes("copy_to_device", source.shape, self.shape)
        if not np.can_cast(source.dtype, self.dtype, "same_kind"):
            raise TypeError(f"copy_to_device: incompatible dtype: {self.dtype} vs. {source.dtype}")
        self[...] = source if source.shape == self.shape else unwrapped(source).reshape(self.shape)

    def _host_elements(self) -> HostArray:
        """The elements on the host. On the CPU they share the array's memory."""
        elements: HostArray = self.array.numpy()
        return elements

    def _host_copy(self) -> HostArray:
        elements = self._host_elements()
        return elements.copy("K") if self.array.device == "cpu" else elements

    def __len__(self) -> int:
        return len(self.array)

    def __getitem__(self, key: Any) -> Any:
        """An element is copied to the host, and anything larger stays on the device."""
        chosen = self.array[unwrapped(key)]
        return DeviceNDArray(chosen) if chosen.ndim else chosen.numpy()[()]

    def __setitem__(self, key: Any, value: Any) -> None:
        self.array[unwrapped(key)] = unwrapped(value)

    def getitem(self, key: Any, stream: object = 0) -> Any:
        return self[key]

    def setitem(self, key: Any, value: Any, stream: object = 0) -> None:
        self[key] = value

    def reshape(self, *shape: Any, order: Any = "C") -> DeviceNDArray:
        # A shape of the wrong size fails here, so that the next error can only mean a copy.
        shape = np.broadcast_to(False, self.shape).reshape(*shape).shape
        with reraised_as(NotImplementedError, ValueError):
            return DeviceNDArray(self.array.reshape(shape, order=order, copy=False))

    def ravel(self, order: Any = "C", stream: object = 0) -> DeviceNDArray:
        if order in ("A", "K"):
            order = order_of(self)
        return self.reshape(self.size, order=order)

    def squeeze(self, axis: Sizes | None = None, stream: object = 0) -> DeviceNDArray:
        return DeviceNDArray(self.array.squeeze(axis))

    def view(self, dtype: Any) -> DeviceNDArray:
        return DeviceNDArray(self.array.view(numpy_dtype(dtype)))

    def transpose(self, axes: Sequence[int] | None = None) -> DeviceNDArray:
        """Returns a copy, unless the axes keep their order."""
        if axes is not None and list(axes) == list(range(self.ndim)):
            return self
        return DeviceNDArray(self.array.transpose(axes).copy())

    T = property(transpose)

    def split(self, section: int, stream: object = 0) -> Iterator[DeviceNDArray]:
        """Yields views of ``section`` elements each. The last may be shorter."""
        return (self[start : start + section] for start in range(0, len(self), section))

    def bind(self, stream: object = 0) -> DeviceNDArray:
        return self

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> HostArray:
        if copy is False:
            raise ValueError("a device array reaches the host only as a copy")
        return np.asarray(self._host_copy(), dtype)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        interface: dict[str, Any] = self.array.__cuda_array_interface__
        return interface

    def __repr__(self) -> str:
        return f"<DeviceNDArray of {self.dtype} with shape {self.shape} on {self.array.device}>"


class DeviceRecordArray(DeviceNDArray):
    """A 1-d array of a structured dtype. Its ``array`` is a ``Records``: one column per field."""

    def __init__(self, columns: dict[str, rd.Array], dtype: np.dtype[Any]) -> None:
        self.array, self._columns = rd.Records(columns), columns
        self.shape, self.strides, self.dtype = (len(self.array),), (dtype.itemsize,), dtype

    def is_c_contiguous(self) -> bool:
        return all(column.flags.c_contiguous for column in self._columns.values())

    is_f_contiguous = is_c_contiguous

    def _host_elements(self) -> HostArray:
        elements = np.zeros(self.shape, self.dtype)
        for name, column in self._columns.items():
            elements[name] = column.numpy()
        return elements

    _host_copy = _host_elements

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            return DeviceNDArray(self.array[key])
        if isinstance(key, int | np.integer):
            row = range(len(self))[key]
            # The record is a copy, so a write to it must fail instead of being lost.
            record = self[row : row + 1].copy_to_host()
            record.flags.writeable = False
            return record[0]
        columns = {name: column[unwrapped(key)] for name, column in self._columns.items()}
        return DeviceRecordArray(columns, self.dtype)

    def __setitem__(self, key: Any, value: Any) -> None:
        if isinstance(key, str):
            self.array[key][...] = unwrapped(value)
            return
        records = value.array if isinstance(value, DeviceNDArray) else np.asarray(value, self.dtype)
        for name, column in self._columns.items():
            column[unwrapped(key)] = records[name]


outside.unwrapped.register(DeviceNDArray, lambda value: value.array)


def unwrapped(value: Any) -> Any:
    """Replaces a device array, or those in a tuple, by raddle's own."""
    if isinstance(value, DeviceNDArray):
        return value.array
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(map(unwrapped, value))
    return value


def numpy_dtype(dtype: Any) -> np.dtype[Any]:
    """Takes one of Numba's number types, or anything that NumPy takes as a dtype."""
    is_numba_type = not isinstance(dtype, np.dtype) and isinstance(getattr(dtype, "name", 0), str)
    result: np.dtype[Any] = np.dtype(dtype.name if is_numba_type else dtype)
    return result


def _check_shapes(operation: str, source: tuple[int, ...], target: tuple[int, ...]) -> None:
    if [n for n in source if n != 1] != [n for n in target if n != 1]:
        raise ValueError(f"{operation}: incompatible shape: {source} vs. {target}")


def order_of(ary: Any) -> Any:
    """Returns "F" if the first axis varies fastest and the last slowest, and otherwise "C"."""
    steps = [abs(step) for step, n in zip(ary.strides, ary.shape, strict=True) if n > 1]
    return "F" if len(steps) > 1 and 0 < steps[0] < steps[-1] and steps == sorted(steps) else "C"


def checked_order(operation: str, shape: Sizes, dtype: Any, strides: Any, order: Any) -> Any:
    """Returns the order that ``strides`` stand for, or ``order`` if there are none."""
    if strides is None:
        return order
    lengths = np.atleast_1d(shape).tolist()
    for candidate, step in ("C", -1), ("F", 1):
        steps = np.cumprod([numpy_dtype(dtype).itemsize, *lengths[::step]])[:-1][::step]
        if np.array_equal(np.atleast_1d(strides), steps):
            return candidate
    raise ValueError(f"{operation}: strides must be those of the C or F order, not {strides}")


def device_array(
    shape: Sizes, dtype: Any = np.float64, strides: Any = None, order: Any = "C", stream: object = 0
) -> DeviceNDArray:
    dtype = numpy_dtype(dtype)
    if dtype.names is None:
        order = checked_order("device_array", shape, dtype, strides, order)
        return DeviceNDArray(rd.empty(shape, dtype.newbyteorder("="), order))
    lengths = np.atleast_1d(shape).tolist()
    if len(lengths) != 1 or any(dtype[name].base.names for name in dtype.names):
        raise TypeError(
            "device_array: an array of records must have one axis and fields of numbers, not the"
            f" shape {shape} and the dtype {dtype}"
        )
    columns = {
        name: rd.empty((*lengths, *dtype[name].shape), dtype[name].base.newbyteorder("="))
        for name in dtype.names
    }
    return DeviceRecordArray(columns, dtype)


def device_array_like(ary: Any, stream: object = 0) -> DeviceNDArray:
    return device_array(ary.shape, ary.dtype, order=order_of(ary))


def is_cuda_array(obj: object) -> bool:
    return isinstance(obj, DeviceNDArray | rd.Array) or hasattr(obj, "__cuda_array_interface__")


def as_cuda_array(obj: Any, sync: bool = True) -> DeviceNDArray:
    """Wraps, without a copy, a raddle array or an object with ``__cuda_array_interface__``."""
    if not is_cuda_array(obj):
        raise TypeError(
            f"as_cuda_array: {type(obj).__name__} is not a raddle array and has no"
            " __cuda_array_interface__; to_device copies a host array"
        )
    return obj if isinstance(obj, DeviceNDArray) else DeviceNDArray(rd.asarray(obj))


def to_device(
    obj: Any, stream: object = 0, copy: bool = True, to: DeviceNDArray | None = None
) -> DeviceNDArray:
    """Copies an array to the default device. As in Numba, a device array is not copied."""
    if to is None and is_cuda_array(obj) and not isinstance(obj, rd.Array):
        return as_cuda_array(obj)
    if to is None:
        obj = obj if isinstance(obj, rd.Array) else np.asarray(obj)
        to = device_array_like(obj)
    if copy:
        to.copy_to_device(obj)
    return to
