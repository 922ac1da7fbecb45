"""Numba's types of numbers, arrays and tuples, for programs that run without Numba."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Signature:
    return_type: Type
    args: tuple[Type, ...]


class Type:
    def __getitem__(self, axes: Any) -> Array:
        """``float32[:, ::1]`` is the type of a 2-d array with contiguous rows."""
        steps = [axis.step for axis in (axes if isinstance(axes, tuple) else [axes])]
        return Array(self, len(steps), "C" if steps[-1] == 1 else "F" if steps[0] == 1 else "A")

    def __call__(self, *args: Any) -> Any:
        return Signature(self, args)


@dataclass(frozen=True, repr=False)
class Scalar(Type):
    name: str

    @property
    def bitwidth(self) -> int:
        return 8 * np.dtype(self.name).itemsize

    @property
    def underlying_float(self) -> Scalar:
        return from_dtype(np.finfo(self.name).dtype)

    def __call__(self, *args: Any) -> Any:
        """Casts a number, or makes a signature from the arguments' types."""
        if len(args) == 1 and not isinstance(args[0], Type):
            return np.dtype(self.name).type(args[0])
        return super().__call__(*args)

    def __repr__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Array(Type):
    dtype: Type
    ndim: int
    layout: str
    readonly: bool = False


class Tuple(Type):
    def __init__(self, types: Any) -> None:
        self.types = tuple(types)


class UniTuple(Tuple):
    def __init__(self, dtype: Type, count: int) -> None:
        super().__init__([dtype] * count)


void = none = Scalar("none")
boolean = bool_ = b1 = Scalar("bool")
int8 = i1 = char = Scalar("int8")
int16 = i2 = short = Scalar("int16")
int32 = i4 = intc = Scalar("int32")
int64 = i8 = intp = int_ = long_ = longlong = ssize_t = Scalar("int64")
uint8 = u1 = byte = uchar = Scalar("uint8")
uint16 = u2 = ushort = Scalar("uint16")
uint32 = u4 = uintc = Scalar("uint32")
uint64 = u8 = uintp = uint = ulong = ulonglong = size_t = Scalar("uint64")
float16 = f2 = Scalar("float16")
float32 = f4 = float_ = Scalar("float32")
float64 = f8 = double = Scalar("float64")
complex64 = c8 = Scalar("complex64")
complex128 = c16 = Scalar("complex128")

SCALARS = {name: value for name, value in list(globals().items()) if isinstance(value, Scalar)}


def from_dtype(dtype: Any) -> Scalar:
    name = np.dtype(dtype).name
    if name != "bool" and name not in SCALARS:
        raise NotImplementedError(f"from_dtype: raddle's Numba layer has no type for {dtype}")
    return Scalar(name)
