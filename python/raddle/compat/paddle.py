"""PaddlePaddle's indexing API, on the default device. Execution is always eager."""

from __future__ import annotations

import builtins
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

import raddle as rd
from raddle.compat._wrappers import (
    ARITHMETIC,
    COMPARISONS,
    define_operators,
    has_dtype,
    mutable,
    unsupported_getattr,
)

_COVERAGE = (
    "to_tensor, astype, numpy, operators, indexing, masked_select,"
    " gather, gather_nd, index_select and index_put"
)
__getattr__ = unsupported_getattr("paddle layer", _COVERAGE)

_DTYPES = "bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64 complex64 complex128"
globals().update({name: np.dtype(name) for name in _DTYPES.split()})


def enable_static() -> None:
    """Does nothing: execution is always eager."""


def disable_static(place: object = None) -> None:
    """Does nothing: execution is always eager."""


def in_dynamic_mode() -> builtins.bool:
    """True: execution is always eager."""
    return True


class Tensor:
    """A Paddle tensor. The attribute ``array`` is the raddle array that it wraps."""

    __getattr__ = unsupported_getattr("paddle.Tensor", _COVERAGE)
    __array_priority__ = 100

    def __init__(self, array: rd.Array) -> None:
        self.array = mutable(array)

    @property
    def shape(self) -> list[int]:
        return list(self.array.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.array.dtype

    @property
    def ndim(self) -> int:
        return self.array.ndim

    @property
    def size(self) -> int:
        return self.array.size

    def astype(self, dtype: Any) -> Tensor:
        return Tensor(self.array.astype(_dtype(dtype), copy=False))

    cast = astype

    def clone(self) -> Tensor:
        return Tensor(self.array.copy())

    def reshape(self, shape: Sequence[int]) -> Tensor:
        """Reshapes as Paddle does: a 0 in ``shape`` keeps the current length of that axis."""
        return Tensor(self.array.reshape([n or self.shape[axis] for axis, n in enumerate(shape)]))

    def numpy(self) -> npt.NDArray[Any]:
        """Returns a copy. As in Paddle, bfloat16 is returned as its bits, in uint16."""
        host = rd.asarray(self.array, device="cpu", copy=True).numpy()
        return host.view(np.uint16) if host.dtype == rd.bfloat16 else host

    def tolist(self) -> Any:
        return self.array.tolist()

    def item(self, *position: int) -> Any:
        return self.array.item(*position)

    def __getitem__(self, key: Any) -> Tensor:
        return Tensor(self.array[_key(key)])

    def __setitem__(self, key: Any, value: Any) -> None:
        is_bits = self.dtype == rd.bfloat16 and getattr(value, "dtype", None) == np.uint16
        self.array[_key(key)] = _unwrapped(to_tensor(value) if is_bits else value)

    def __array__(self, dtype: Any = None, copy: builtins.bool | None = None) -> npt.NDArray[Any]:
        return np.asarray(self.numpy(), dtype)

    def __len__(self) -> int:
        return len(self.array)

    def __iter__(self) -> Iterator[Tensor]:
        return map(Tensor, rd.unstack(self.array))

    def __bool__(self) -> builtins.bool:
        return builtins.bool(self.array)

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __index__(self) -> int:
        return self.array.reshape(()).__index__()

    def __neg__(self) -> Tensor:
        return Tensor(-self.array)

    def __invert__(self) -> Tensor:
        return Tensor(~self.array)

    def __repr__(self) -> str:
        return (
            f"Tensor(shape={self.shape}, dtype={self.dtype},"
            f" place={self.array.device},\n{self.array})"
        )


def _dtype(dtype: Any) -> np.dtype[Any]:
    own: np.dtype[Any] = np.dtype(dtype)
    return np.dtype(rd.bfloat16) if own == np.uint16 else own


def _unwrapped(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [*map(_unwrapped, value)]
    return value.array if isinstance(value, Tensor) else value


def _key(key: Any) -> tuple[Any, ...]:
    """Unwraps the tensors in a key, and adds an ellipsis so that even one element gives a view."""
    parts = [*map(_unwrapped, key if isinstance(key, tuple) else [key])]
    return (*parts, *[...] * all(part is not ... for part in parts))


def to_tensor(
    data: Any, dtype: Any = None, place: object = None, stop_gradient: builtins.bool = True
) -> Tensor:
    """Copies ``data`` to the default device, ignoring ``place``. Python floats become float32."""
    if not stop_gradient:
        raise NotImplementedError("to_tensor: raddle's paddle layer has no gradients")
    array = rd.array(_unwrapped(data))
    if array.dtype == np.uint16:
        array = array.view(rd.bfloat16)
    if dtype is None and not has_dtype(data):
        dtype = {"float64": "float32", "complex128": "complex64"}.get(array.dtype.name)
    return Tensor(array) if dtype is None else Tensor(array).astype(dtype)


def masked_select(x: Tensor, mask: Tensor, name: object = None) -> Tensor:
    if mask.dtype != np.bool:
        raise TypeError(f"masked_select: the mask must be bool, not {mask.dtype}")
    values, kept = rd.broadcast_arrays(x.array, mask.array)
    return Tensor(values[kept])


def _positions(operation: str, index: Tensor) -> rd.Array:
    if index.dtype.kind != "i":
        raise TypeError(f"{operation}: index must be int32 or int64, not {index.dtype}")
    return index.array


def gather(
    x: Tensor, index: Tensor, axis: int | Tensor | None = None, name: object = None
) -> Tensor:
    """``index`` is 0-d, 1-d or a column."""
    if index.shape[1:] not in ([], [1]):
        raise ValueError(f"gather: index has shape {index.shape}, but must be 0-d, 1-d or a column")
    positions = _positions("gather", index).reshape(index.shape[:1])
    return Tensor(rd.take(x.array, positions, 0 if axis is None else int(axis)))


def index_select(x: Tensor, index: Tensor, axis: int = 0, name: object = None) -> Tensor:
    if index.ndim == 0:
        raise ValueError("index_select: index is 0-d, but must be 1-d")
    return gather(x, index, axis)


def gather_nd(x: Tensor, index: Tensor, name: object = None) -> Tensor:
    """The last axis of ``index`` holds coordinates along the first axes of ``x``."""
    if index.ndim == 0 or index.shape[-1] > x.ndim:
        raise ValueError(
            f"gather_nd: index has shape {index.shape}, but must end in a length of up to {x.ndim}"
        )
    if index.shape[-1] == 0:
        return Tensor(x.array.broadcast_to(index.shape[:-1] + x.shape).copy())
    coordinates = rd.unstack(_positions("gather_nd", index)[None], axis=-1)
    return Tensor(x.array[coordinates][0, ...])


def index_put_(
    x: Tensor,
    indices: Sequence[Tensor],
    value: Any,
    accumulate: builtins.bool = False,
    name: object = None,
) -> Tensor:
    """Writes or adds ``value`` at ``indices``. A narrowing cast is refused, unlike in assignment.

    A Python number takes the dtype of ``x``.
    """
    if not has_dtype(value):
        given = np.asarray(value).dtype
        if given.kind in "fc" and not np.can_cast(given, x.dtype, "same_kind"):
            raise TypeError(f"index_put: x is {x.dtype}, which cannot hold {value!r}")
        value = Tensor(rd.asarray(value, x.dtype))
    value = value if isinstance(value, Tensor) else to_tensor(value)
    if not np.can_cast(value.dtype, x.dtype):
        raise TypeError(f"index_put: x is {x.dtype}, which cannot hold every {value.dtype} value")
    if accumulate:
        rd.add.at(x.array, tuple(_unwrapped(indices)), value.array)
    else:
        x[tuple(indices)] = value
    return x


def index_put(
    x: Tensor,
    indices: Sequence[Tensor],
    value: Any,
    accumulate: builtins.bool = False,
    name: object = None,
) -> Tensor:
    return index_put_(x.clone(), indices, value, accumulate)


def _apply(self: Tensor, function: Any, a: Any, b: Any) -> Tensor:
    return Tensor(function(_unwrapped(a), _unwrapped(b)))


define_operators(Tensor, _apply, ARITHMETIC | COMPARISONS, has_in_place=False)
for _function in (masked_select, gather, gather_nd, index_select, index_put, index_put_):
    setattr(Tensor, _function.__name__, _function)
