"""Descriptions of kernel arguments, and small helpers."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

import raddle as rd
from raddle._raddle import merge_axes
from raddle.compat.pygpu._gpu_array import GpuArray
from raddle.compat.pygpu._typecodes import dtype_to_ctype

__all__ = ["Argument", "ArrayArg", "ScalarArg", "as_argument", "check_args", "lru_cache", "prod"]


@dataclass(frozen=True)
class Argument:
    dtype: Any
    name: str

    def isarray(self) -> bool:
        return isinstance(self, ArrayArg)

    def ctype(self) -> str:
        return dtype_to_ctype(self.dtype)

    def decltype(self) -> str:
        return f"GLOBAL_MEM {self.ctype()} *" if self.isarray() else self.ctype()

    def expr(self) -> str:
        return f"{self.name}[i]" if self.isarray() else self.name

    def spec(self) -> Any:
        return GpuArray if self.isarray() else self.dtype


class ArrayArg(Argument):
    pass


class ScalarArg(Argument):
    pass


def as_argument(obj: Any, name: str) -> Argument:
    return (
        ArrayArg(obj.dtype, name)
        if isinstance(obj, GpuArray)
        else ScalarArg(np.asarray(obj).dtype, name)
    )


def check_args(
    args: Sequence[Any], collapse: bool | None = False, broadcast: bool = False
) -> tuple[int, int, tuple[int, ...], tuple[Any, ...], tuple[Any, ...]]:
    """Returns the arrays' common size, axis count and shape, then each argument's strides, then
    each argument's offset. A scalar's strides and offset are ``None``."""
    positions = [nth for nth, x in enumerate(args) if isinstance(x, GpuArray)]
    arrays = [args[nth] for nth in positions]
    if not arrays:
        raise TypeError("check_args: none of the arguments is an array")
    shapes = [x.shape for x in arrays]
    if len(set(map(len, shapes) if broadcast else shapes)) > 1:
        raise ValueError(f"the arrays' shapes differ: {', '.join(map(str, shapes))}")
    shape = rd.broadcast_shapes(*shapes)
    axes = [
        (n, [x.strides[axis] * (x.shape[axis] == n) for x in arrays])
        for axis, n in enumerate(shape)
    ]
    if collapse or collapse is None:
        axes = merge_axes(axes) or axes[:1]
    strides = {
        position: tuple(own[nth] for _, own in axes) for nth, position in enumerate(positions)
    }
    offsets = tuple(x.offset if isinstance(x, GpuArray) else None for x in args)
    return (
        prod(shape),
        len(axes),
        tuple(n for n, _ in axes),
        tuple(map(strides.get, range(len(args)))),
        offsets,
    )


def lru_cache(maxsize: int = 20) -> Callable[[Callable[..., Any]], Any]:
    """``functools.lru_cache``, with pygpu's ``clear`` and ``maxsize`` attributes."""

    def decorate(function: Callable[..., Any]) -> Any:
        cached: Any = functools.lru_cache(maxsize)(function)
        cached.clear, cached.maxsize = cached.cache_clear, maxsize
        return cached

    return decorate
