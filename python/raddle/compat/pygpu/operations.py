"""Splitting and concatenating, with NumPy's rules. The parts of a split are views."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

import raddle as rd
from raddle.compat.pygpu._context import GpuContext
from raddle.compat.pygpu._creation import array, asarray
from raddle.compat.pygpu._gpu_array import GpuArray


def _at_least(ndim: int, ary: Any, context: GpuContext | None = None) -> GpuArray:
    padded = array(ary, copy=False, ndmin=min(ndim, 2), context=context)
    return padded[..., None] if padded.ndim < ndim else padded


def _each_at_least(ndim: int, arys: tuple[Any, ...]) -> Any:
    padded = [_at_least(ndim, ary) for ary in arys]
    return padded[0] if len(padded) == 1 else padded


def atleast_1d(*arys: Any) -> Any:
    return _each_at_least(1, arys)


def atleast_2d(*arys: Any) -> Any:
    return _each_at_least(2, arys)


def atleast_3d(*arys: Any) -> Any:
    return _each_at_least(3, arys)


def array_split(ary: GpuArray, indices_or_sections: Any, axis: int = 0) -> list[GpuArray]:
    axis, cuts = np.lib.array_utils.normalize_axis_index(axis, ary.ndim), indices_or_sections
    if np.ndim(cuts) == 0:
        count = int(cuts)
        if count < 1:
            raise ValueError(f"array_split: there are {count} sections, but must be at least 1")
        each, extra = divmod(ary.shape[axis], count)
        cuts = [nth * each + min(nth, extra) for nth in range(1, count)]
    return [
        ary[(*[slice(None)] * axis, slice(*ends))] for ends in itertools.pairwise([0, *cuts, None])
    ]


def split(ary: GpuArray, indices_or_sections: Any, axis: int = 0) -> list[GpuArray]:
    parts = array_split(ary, indices_or_sections, axis)
    if np.ndim(indices_or_sections) == 0 and ary.shape[axis] % len(parts):
        raise ValueError(f"split: a length of {ary.shape[axis]} has no {len(parts)} equal sections")
    return parts


def hsplit(ary: GpuArray, indices_or_sections: Any) -> list[GpuArray]:
    return split(ary, indices_or_sections, int(ary.ndim > 1))


def vsplit(ary: GpuArray, indices_or_sections: Any) -> list[GpuArray]:
    if ary.ndim < 2:
        raise ValueError(f"vsplit: the array has {ary.ndim} axes, but needs 2")
    return split(ary, indices_or_sections, 0)


def dsplit(ary: GpuArray, indices_or_sections: Any) -> list[GpuArray]:
    return split(ary, indices_or_sections, 2)


def concatenate(arys: Sequence[Any], axis: int = 0, context: GpuContext | None = None) -> GpuArray:
    parts = [asarray(ary, context=context) for ary in arys]
    return GpuArray._of(rd.concat([part.array for part in parts], axis), parts[0].context)


def vstack(tup: Sequence[Any], context: GpuContext | None = None) -> GpuArray:
    return concatenate([_at_least(2, ary, context) for ary in tup], 0)


def hstack(tup: Sequence[Any], context: GpuContext | None = None) -> GpuArray:
    parts = [_at_least(1, ary, context) for ary in tup]
    return concatenate(parts, int(any(part.ndim > 1 for part in parts)))


def dstack(tup: Sequence[Any], context: GpuContext | None = None) -> GpuArray:
    return concatenate([_at_least(3, ary, context) for ary in tup], 2)
