"""``GpuArray``."""

from __future__ import annotations

import operator
from typing import Any, Self

import numpy as np
import numpy.typing as npt

import raddle as rd
from raddle._raddle import _address, _whole_buffer
from raddle.compat._wrappers import reraised_as, unsupported_getattr
from raddle.compat.pygpu import _flags
from raddle.compat.pygpu._context import (
    COVERAGE,
    GpuContext,
    ShapeError,
    Unpicklable,
    context_or_default,
)
from raddle.compat.pygpu._typecodes import as_dtype, dtype_to_typecode


class GpuArray(Unpicklable):
    """An array in a context, which wraps the raddle ``array``. It never shares NumPy's memory."""

    __getattr__ = unsupported_getattr("GpuArray", COVERAGE)
    __hash__ = None  # type: ignore[assignment]
    array: rd.Array
    context: GpuContext
    base = None

    def __init__(self) -> None:
        raise RuntimeError("a GpuArray is made by pygpu.array, empty or zeros")

    @classmethod
    def _of(cls, array: rd.Array, context: GpuContext) -> Self:
        self = object.__new__(cls)
        self.array, self.context = array, context
        return self

    def _wrap(self, array: rd.Array) -> Self:
        return self._of(array, self.context)

    def _wrap_in_c_order(self, result: rd.Array) -> Self:
        """pygpu returns results in C order, and users' kernels rely on that layout."""
        return self._wrap(rd.asarray(result, order="C"))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.array.shape

    @shape.setter
    def shape(self, shape: Any) -> None:
        with reraised_as(ShapeError, ValueError):
            self.array = self.array.reshape(shape, copy=False)

    @property
    def strides(self) -> tuple[int, ...]:
        return self.array.strides

    @strides.setter
    def strides(self, strides: Any) -> None:
        self.array = self.array.as_strided(self.shape, strides)

    @property
    def size(self) -> int:
        return self.array.size

    @property
    def ndim(self) -> int:
        return self.array.ndim

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.array.dtype

    @property
    def typecode(self) -> int:
        return dtype_to_typecode(self.dtype)

    @property
    def itemsize(self) -> int:
        return self.array.itemsize

    @property
    def flags(self) -> _flags.flags:
        return _flags.flags(self.array)

    @property
    def T(self) -> Self:
        return self.transpose()

    @property
    def offset(self) -> int:
        """The distance in bytes from the start of the buffer to the first element."""
        return _whole_buffer(self.array)[1]

    @property
    def gpudata(self) -> int:
        """The address of the first element."""
        if self.context.kind == b"opencl":
            raise TypeError("gpudata: an OpenCL array has no address; see base_data")
        return _address(self.array)[0]

    @property
    def base_data(self) -> int:
        """The handle of the array's OpenCL buffer."""
        if self.context.kind != b"opencl":
            raise TypeError("base_data: only OpenCL arrays have a buffer handle; see gpudata")
        return _address(self.array)[0]

    @property
    def data(self) -> int:
        if self.offset:
            raise ValueError(f"data: the array has an offset of {self.offset}; see base_data")
        return self.base_data

    def _empty_like_me(self, dtype: Any = None, order: str = "C") -> Self:
        return self._wrap(
            rd.empty_like(
                self.array, None if dtype is None else as_dtype(dtype), parse_order(order)
            )
        )

    def copy(self, order: str = "C") -> Self:
        return self._wrap(self.array.copy(parse_order(order)))

    def view(self, cls: type[GpuArray] | None = None) -> GpuArray:
        return (cls or GpuArray)._of(self.array, self.context)

    def astype(self, dtype: Any, order: str = "A", copy: bool = True) -> Self:
        cast = self.array.astype(as_dtype(dtype), parse_order(order), copy=copy)
        return self if cast is self.array else self._wrap(cast)

    def reshape(self, shape: Any, order: str = "C") -> Self:
        with reraised_as(ShapeError, ValueError):
            return self._wrap(self.array.reshape(shape, order=parse_order(order)))

    def transpose(self, *params: Any) -> Self:
        return self._wrap(self.array.transpose(*params))

    def take1(self, idx: GpuArray) -> Self:
        """Gathers along the first axis, with the vector of indices ``idx``."""
        if idx.ndim != 1:
            raise ValueError(f"take1: idx has {idx.ndim} dimensions, but needs 1")
        return self._wrap(rd.take(self.array, idx.array, 0))

    def transfer(self, new_ctx: GpuContext) -> Self:
        return self._of(
            rd.asarray(self.array, device=context_or_default(new_ctx).device, copy=True), new_ctx
        )

    def sync(self) -> None:
        rd.synchronize()

    def _in_memory_order(self, operation: str, host: npt.NDArray[Any]) -> tuple[rd.Array, Any]:
        """Returns a flat view of this array, and the memory order that ``host`` needs to match."""
        own = self.flags
        if not own.forc:
            raise ValueError(f"{operation}: the GpuArray is not contiguous")
        if (host.dtype.newbyteorder("="), host.size) != (self.dtype, self.size):
            raise ValueError(
                f"{operation}: the host has {host.size} of {host.dtype},"
                f" but the GpuArray {self.size} of {self.dtype}"
            )
        order: Any = "F" if own.fnc else "A" if own.f_contiguous else "C"
        return self.array.ravel(order), order

    def write(self, src: npt.NDArray[Any]) -> None:
        """Copies from a NumPy array of the same dtype and size."""
        flat, order = self._in_memory_order("write", src)
        flat[...] = rd.asarray(src, device=flat.device).ravel(order)

    def read(self, dst: npt.NDArray[Any]) -> None:
        """Copies to a writeable NumPy array of the same dtype, size and order."""
        flat, order = self._in_memory_order("read", dst)
        if not dst.flags.writeable or not dst.flags["FORC" if order == "A" else order]:
            raise ValueError("read: dst must be writeable, and contiguous in the GpuArray's order")
        dst.ravel(order)[...] = flat.numpy()

    def _view_at(self, key: Any) -> rd.Array:
        is_several = isinstance(key, tuple) or (
            isinstance(key, list) and any(isinstance(part, slice) for part in key)
        )
        parts = tuple(key) if is_several else (key,)
        if any(isinstance(part, list) for part in parts):
            raise NotImplementedError("fancy indexing not supported; use take1, or index x.array")
        for part in parts:
            if not (
                part is None or part is ... or isinstance(part, slice) or hasattr(part, "__index__")
            ):
                raise IndexError(f"cannot index with: {part!r}")
        parts = tuple(
            operator.index(part) if hasattr(part, "__index__") else part for part in parts
        )
        # The added ellipsis makes even a single element a view, not a scalar.
        return self.array[parts if ... in parts else (*parts, ...)]

    def __getitem__(self, key: Any) -> Self:
        return self._wrap(self._view_at(key))

    def __setitem__(self, key: Any, value: Any) -> None:
        self._view_at(key)[...] = unwrapped(value)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> npt.NDArray[Any]:
        if copy is False:
            raise ValueError("copy=False, but a GpuArray is always copied to NumPy")
        return rd.asarray(
            self.array, dtype, "cpu", copy=True, order="F" if self.flags.fnc else "C"
        ).numpy()

    def __len__(self) -> int:
        return len(self.array)

    def __bool__(self) -> bool:
        return self.size > 0 and bool(self.array)

    def __copy__(self) -> Self:
        return self.copy("K")

    def __deepcopy__(self, memo: object) -> Self:
        return self.copy("K")

    def __str__(self) -> str:
        return str(self.array)

    def __repr__(self) -> str:
        return f"gpuarray.{np.asarray(self)!r}"


def parse_order(order: str | None) -> Any:
    return (order or "A").upper()


def unwrapped(value: Any) -> Any:
    return value.array if isinstance(value, GpuArray) else value


def may_share_memory(a: GpuArray, b: GpuArray) -> bool:
    return a.array.may_share_memory(b.array)
