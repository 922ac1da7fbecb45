"""Inspection of dtypes and devices, as the array API standard defines it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import ml_dtypes
import numpy as np

from raddle._raddle import Array, Device, _default_device, _has_float64, devices, result_type

if TYPE_CHECKING:
    from raddle._api.argument_types import DeviceLike, DTypeLike

    Kinds: TypeAlias = DTypeLike | tuple[DTypeLike, ...]

_SIGNED = ("int8", "int16", "int32", "int64")
_UNSIGNED = ("uint8", "uint16", "uint32", "uint64")
_HALVES = ("float16", "bfloat16")
_REAL, _COMPLEX = (*_HALVES, "float32", "float64"), ("complex64", "complex128")
_KINDS = {
    "bool": ("bool",),
    "signed integer": _SIGNED,
    "unsigned integer": _UNSIGNED,
    "integral": _SIGNED + _UNSIGNED,
    "real floating": _REAL,
    "complex floating": _COMPLEX,
    "numeric": _SIGNED + _UNSIGNED + _REAL + _COMPLEX,
}


@dataclass(frozen=True)
class FloatInfo:
    """The limits of a float dtype, or of each part of a complex one."""

    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    smallest_subnormal: float
    tiny: float
    dtype: np.dtype[Any]


def finfo(type: DTypeLike | Array, /) -> FloatInfo:
    """The limits of a float or complex dtype, or of an array's dtype."""
    dtype = result_type(type)
    if not isdtype(dtype, ("real floating", "complex floating")):
        raise ValueError(f"finfo: {dtype} is not a float; iinfo takes integers")
    info = ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call]
    limits = info.eps, info.max, info.min, info.smallest_normal, info.smallest_subnormal, info.tiny
    eps, most, least, normal, subnormal, tiny = map(float, limits)
    return FloatInfo(int(info.bits), eps, most, least, normal, subnormal, tiny, info.dtype)


def iinfo(type: DTypeLike | Array, /) -> np.iinfo[Any]:
    """The ``bits``, ``min`` and ``max`` of an integer dtype, or of an array's dtype."""
    dtype = result_type(type)
    if not isdtype(dtype, "integral"):
        raise ValueError(f"iinfo: {dtype} is not an integer; finfo takes floats")
    return np.iinfo(dtype)


def can_cast(from_: DTypeLike | Array, to: DTypeLike, casting: Any = "safe") -> bool:
    """Whether the dtype ``from_``, or that array's dtype, promotes to ``to``.

    Any other rule of ``casting``, such as ``"same_kind"``, means what it does in NumPy.
    """
    if casting != "safe":
        return np.can_cast(result_type(from_), result_type(to), casting)
    return bool(result_type(from_, to) == result_type(to))


def isdtype(dtype: DTypeLike, kind: Kinds) -> bool:
    """Whether ``dtype`` matches ``kind``: a dtype, a name such as ``"integral"``, or a tuple."""
    if isinstance(kind, tuple):
        return any(isdtype(dtype, one) for one in kind)
    if not isinstance(kind, str):
        return bool(result_type(dtype) == result_type(kind))
    if kind not in _KINDS:
        raise ValueError(f"isdtype: {kind!r} is not a kind; choose from {', '.join(_KINDS)}")
    return result_type(dtype).name in _KINDS[kind]


class __array_namespace_info__:
    """The array API standard's inspection namespace."""

    def capabilities(self) -> dict[str, bool | int]:
        """The optional parts of the standard that raddle supports."""
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": 64}

    def default_device(self) -> Device:
        """The device on which arrays are created by default."""
        return _default_device()

    def devices(self) -> tuple[Device, ...]:
        """The devices that can be used."""
        return tuple(devices())

    def default_dtypes(self, *, device: DeviceLike | None = None) -> dict[str, np.dtype[Any]]:
        """The default dtypes for Python numbers, which are the same on every device."""
        names = {
            "real floating": "f8",
            "complex floating": "c16",
            "integral": "i8",
            "indexing": "i8",
        }
        return {kind: np.dtype(name) for kind, name in names.items()}

    def dtypes(
        self, *, device: DeviceLike | None = None, kind: Kinds | None = None
    ) -> dict[str, np.dtype[Any]]:
        """The standard's dtypes that a device can compute in, by name."""
        unsupported = () if _has_float64(device or _default_device()) else ("float64", "complex128")
        names = (name for name in ("bool", *_KINDS["numeric"]) if name not in _HALVES + unsupported)
        return {name: np.dtype(name) for name in names if kind is None or isdtype(name, kind)}
