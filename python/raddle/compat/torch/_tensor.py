"""The ``Tensor`` class. ``_operations`` adds the methods that are also functions."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import numpy.typing as npt

import raddle as rd
from raddle._raddle import _address, _default_device, _whole_buffer
from raddle.compat._wrappers import mutable, unsupported_getattr
from raddle.compat.torch import _indexing, _types
from raddle.compat.torch._types import BY_NUMPY, COVERAGE, Size


class Tensor:
    """``Tensor(data)`` or ``Tensor(*sizes)``, of the default dtype.

    The attribute ``array`` is the raddle array that the tensor wraps.
    """

    __getattr__ = unsupported_getattr("torch.Tensor", COVERAGE)
    __array_priority__ = 1000
    requires_grad = False
    array: rd.Array

    def __init__(self, *args: Any) -> None:
        self.array = constructed(args, _types.get_default_dtype())

    @property
    def shape(self) -> Size:
        return Size(self.array.shape)

    @property
    def dtype(self) -> _types.dtype:
        return BY_NUMPY[self.array.dtype]

    @property
    def device(self) -> _types.device:
        return _types.device(str(self.array.device))

    @property
    def is_cuda(self) -> bool:
        return str(self.device).startswith("cuda")

    @property
    def data(self) -> Tensor:
        return wrap(self.array)

    @data.setter
    def data(self, other: Tensor) -> None:
        self.array = other.array

    def size(self, dim: int | None = None) -> Any:
        return self.shape if dim is None else self.shape[_indexing.axis_of(self.array, dim)]

    def stride(self, dim: int | None = None) -> Any:
        """Returns the strides in elements, not bytes."""
        strides = tuple(stride // self.array.itemsize for stride in self.array.strides)
        return strides if dim is None else strides[_indexing.axis_of(self.array, dim)]

    def dim(self) -> int:
        return self.array.ndim

    def numel(self) -> int:
        return self.array.size

    ndimension, nelement = dim, numel

    def element_size(self) -> int:
        return self.array.itemsize

    def storage_offset(self) -> int:
        return _whole_buffer(self.array)[1] // self.array.itemsize

    def data_ptr(self) -> int:
        """Returns the first element's address. OpenCL has no addresses, so there the number is
        only good for comparing."""
        return sum(_address(self.array))

    def is_contiguous(self) -> bool:
        return self.array.flags.c_contiguous

    def to(self, *args: Any, **options: Any) -> Tensor:
        """Casts to a dtype, or to another tensor's. A device is ignored."""
        for given in (*args, options.get("dtype")):
            dtype = given.dtype if isinstance(given, Tensor) else given
            if isinstance(dtype, _types.dtype) and dtype is not self.dtype:
                return wrap(self.array.astype(dtype.numpy, "C"))
        return wrap(self.array.copy()) if options.get("copy") else self

    cpu = cuda = type_as = to

    def type(self, dtype: Any = None) -> Any:
        """Casts to a dtype or a class such as ``LongTensor``, or else returns the class name."""
        names = {own: f"torch.{word.title()}Tensor" for word, own in _types.BY_C_NAME.items()}
        named = {name: own for own, name in names.items()}
        return (
            names[self.dtype]
            if dtype is None
            else self.to(named[dtype] if isinstance(dtype, str) else getattr(dtype, "dtype", dtype))
        )

    def detach(self) -> Tensor:
        return self.data

    def numpy(self) -> npt.NDArray[Any]:
        return self.array.numpy()

    def tolist(self) -> Any:
        return self.array.tolist()

    def item(self) -> Any:
        return self.array.item()

    def __getitem__(self, key: Any) -> Tensor:
        return wrap(_indexing.get(self.array, key))

    def __setitem__(self, key: Any, value: Any) -> None:
        _indexing.put(self.array, key, cast_like(self, value))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> npt.NDArray[Any]:
        return self.array.__array__(dtype, copy)

    def __len__(self) -> int:
        return len(self.array)

    def __contains__(self, element: Any) -> bool:
        return getattr(element, "array", element) in self.array

    def __iter__(self) -> Iterator[Tensor]:
        return (self[nth] for nth in range(len(self)))

    def __bool__(self) -> bool:
        if self.numel() != 1:
            raise RuntimeError(
                "bool value of Tensor with"
                f" {'more than one value' if self.numel() else 'no values'} is ambiguous"
            )
        return bool(self.array)

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __index__(self) -> int:
        if self.numel() != 1 or self.dtype.is_floating_point:
            raise TypeError("only integer tensors of a single element can be converted to an index")
        return int(self)

    def __format__(self, spec: str) -> str:
        return format(self.item() if self.dim() == 0 else str(self), spec)

    def __repr__(self) -> str:
        is_default = self.dtype in (_types.BY_C_NAME["long"], _types.get_default_dtype())
        numbers = np.array2string(self.numpy(), separator=", ", prefix="tensor(")
        return f"tensor({numbers})" if is_default else f"tensor({numbers}, dtype={self.dtype})"


def wrap(array: rd.Array) -> Tensor:
    """Wraps an array as a tensor. PyTorch 1.0 has no bool dtype, so bools become uint8."""
    tensor = Tensor.__new__(Tensor)
    array = mutable(array)
    tensor.array = array.view(np.uint8) if array.dtype == np.bool else array
    if tensor.array.dtype not in BY_NUMPY:
        raise TypeError(
            f"a tensor cannot hold {array.dtype}; it takes {', '.join(map(str, BY_NUMPY))}"
        )
    return tensor


def read(data: Any) -> rd.Array:
    """Converts a number, nested list, NumPy array or tensor to an array on the default device."""

    def unwrapped(item: Any) -> Any:
        return (
            [*map(unwrapped, item)]
            if isinstance(item, list | tuple)
            else getattr(item, "array", item)
        )

    return rd.asarray(unwrapped(data), device=_default_device())


def cast_like(tensor: Tensor, value: Any) -> rd.Array:
    """Casts ``value`` to the tensor's dtype without any check, as assignment does."""
    return read(value).astype(tensor.array.dtype, copy=False)


def operand(name: str, dtype: np.dtype[Any], value: Any) -> rd.Array:
    """Converts ``value`` to ``dtype``. A tensor that is not 0-d must already have that dtype.

    For an integer ``dtype``, a number is truncated and must be in range, and a 0-d tensor must keep
    its value.
    """
    array = wrap(read(value)).array
    if array.dtype == dtype:
        return array
    if array.ndim:
        raise RuntimeError(
            f"Expected object of scalar type {_scalar_type(dtype)} but got scalar type"
            f" {_scalar_type(array.dtype)} in {name}; cast one of the tensors"
        )
    if dtype.kind != "f":
        number, limits = array.item(), np.iinfo(dtype)
        if not limits.min - 1 < number < limits.max + 1:
            raise RuntimeError(
                f"value cannot be converted to type {dtype} without overflow: {number} in {name}"
            )
        if isinstance(value, Tensor | rd.Array) and number != int(number):
            raise RuntimeError(
                f"value cannot be converted to type {dtype} without loss: {number} in {name}"
            )
    return array.astype(dtype)


def _scalar_type(dtype: np.dtype[Any]) -> str:
    return next(word.title() for word, own in _types.BY_C_NAME.items() if own.numpy == dtype)


def constructed(args: tuple[Any, ...], dtype: _types.dtype) -> rd.Array:
    if len(args) == 1 and not isinstance(args[0], int | np.integer | Size):
        return read(args[0]).astype(dtype.numpy)
    return rd.empty(_types.sizes(args or (0,)), dtype.numpy)
