"""What Numba's intrinsics do under ``interpret``, where only one thread runs at a time."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from raddle._compiler.frontend import intrinsics


@dataclass
class DynamicSharedMemory:
    size: int
    # The block that is running, and its memory.
    block: tuple[int, ...] | None = None
    memory: Any = None


DYNAMIC_SHARED: ContextVar[DynamicSharedMemory] = ContextVar("dynamic_shared")


def along(query: Callable[[int], int], axis: int) -> int:
    """Returns one of raddle's ids or sizes along CUDA's axis, of which x varies fastest."""
    ndim = intrinsics.running("a thread's position").ndim
    return query(ndim - 1 - axis if axis < ndim else axis)


def _in_grid(query: Callable[[int], int], ndim: int) -> Any:
    return along(query, 0) if ndim == 1 else tuple(along(query, axis) for axis in range(ndim))


def _count(predicate: Any) -> Any:
    return np.int32(intrinsics.group.sum(bool(predicate)))


def _shared(shape: Any, dtype: Any, alignment: Any = None) -> Any:
    if shape not in (0, (0,)):
        return intrinsics.shared(shape, dtype)
    dynamic, block = DYNAMIC_SHARED.get(), intrinsics.running("shared.array").group_ids
    if dynamic.block != block:
        dynamic.block, dynamic.memory = block, intrinsics.local(dynamic.size, np.uint8)
    element = np.asarray(intrinsics.local(0, dtype)).dtype
    return dynamic.memory[: dynamic.size - dynamic.size % element.itemsize].view(element)


def _atomic(formula: Callable[[Any, Any], Any], ary: Any, idx: Any, val: Any) -> Any:
    old, elements = ary[idx], np.asarray(ary)
    elements[idx] = formula(elements[idx], np.asarray(val).astype(elements.dtype)[()])
    return old


def _cas(ary: Any, idx: Any, old: Any, val: Any) -> Any:
    return _atomic(lambda found, new: new if found == type(found)(old) else found, ary, idx, val)


_FORMULAS: dict[str, Callable[[Any, Any], Any]] = {
    "add": operator.add,
    "sub": operator.sub,
    "and_": operator.and_,
    "or_": operator.or_,
    "xor": operator.xor,
    "inc": lambda old, limit: 0 if old >= limit else old + 1,
    "dec": lambda old, limit: limit if old == 0 or old > limit else old - 1,
    "max": max,
    "min": min,
    "nanmax": np.fmax,
    "nanmin": np.fmin,
    "exch": lambda old, new: new,
}


def _of_digits(function: Callable[[str], int], x: Any) -> Any:
    """``function`` receives the integer's binary digits, of which the first is the highest."""
    dtype = np.asarray(x).dtype
    bits = 8 * dtype.itemsize
    return np.uint64(function(f"{int(x) % 2**bits:0{bits}b}")).astype(dtype)


def _fma(a: Any, b: Any, c: Any) -> Any:
    if not all(map(math.isfinite, (a, b, c, a * b + c))):
        return a * b + c
    exact = Fraction(float(a)) * Fraction(float(b)) + Fraction(float(c))
    return np.result_type(a, b, c, 0.0).type(float(exact))


def _nothing(*args: Any) -> None:
    pass


# The behaviour of each intrinsic, by its name.
BEHAVIOURS: dict[str, Callable[..., Any]] = {
    "grid": functools.partial(_in_grid, intrinsics.global_id),
    "gridsize": functools.partial(_in_grid, intrinsics.global_size),
    "syncthreads": intrinsics.barrier,
    "syncthreads_count": _count,
    "syncthreads_and": lambda predicate: np.int32(_count(not predicate) == 0),
    "syncthreads_or": lambda predicate: np.int32(_count(predicate) != 0),
    **dict.fromkeys(["threadfence", "threadfence_block", "threadfence_system"], _nothing),
    "nanosleep": _nothing,
    "shared.array": _shared,
    "local.array": lambda shape, dtype, alignment=None: intrinsics.local(shape, dtype),
    "const.array_like": lambda ndarray: ndarray,
    **{f"atomic.{name}": functools.partial(_atomic, own) for name, own in _FORMULAS.items()},
    "atomic.cas": _cas,
    "atomic.compare_and_swap": lambda ary, old, val: _cas(ary, 0, old, val),
    "popc": functools.partial(_of_digits, lambda digits: digits.count("1")),
    "brev": functools.partial(_of_digits, lambda digits: int(digits[::-1], 2)),
    "clz": functools.partial(_of_digits, lambda digits: (digits + "1").index("1")),
    "ffs": functools.partial(_of_digits, lambda digits: digits[::-1].find("1") + 1),
    "fma": _fma,
    "selp": lambda test, a, b: a if test else b,
}
