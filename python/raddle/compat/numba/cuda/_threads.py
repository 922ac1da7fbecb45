"""A thread's position in the grid, and the ways in which threads synchronize."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from raddle._compiler.frontend import intrinsics
from raddle._compiler.frontend.builder import Builder
from raddle._compiler.frontend.compound import Compound
from raddle._compiler.frontend.functions import calls
from raddle._compiler.frontend.scalars.accesses import as_index, as_number
from raddle._compiler.frontend.scalars.arithmetic import compare, logical_not
from raddle._compiler.frontend.scalars.conversions import cast
from raddle._compiler.frontend.values import BOOL, Number, literal
from raddle._compiler.ir import ops
from raddle._compiler.reading.captures import MISSING
from raddle._compiler.reading.errors import LoweringError
from raddle.compat.numba._barriers import count_in_group
from raddle.compat.numba._dialect import intrinsic, lower_fence
from raddle.compat.numba._plain_python import along

_AXES = ("x", "y", "z")


def _along(builder: Builder, query: Callable[[int], int], axis: int) -> Any:
    """Lowers one of raddle's ids or sizes along CUDA's axis, of which x varies fastest."""
    ndim = builder.kernel.ndim
    return calls.call(builder, query, [literal(ndim - 1 - axis if axis < ndim else axis)], {})


class Dim3(Compound):
    """A value with the attributes ``x``, ``y`` and ``z``."""

    def __init__(self, name: str, query: Callable[[int], int]) -> None:
        self._name, self._query = name, query

    @property
    def description(self) -> str:
        return f"cuda.{self._name}"

    @property
    def static(self) -> Hashable:
        return self._name

    def attribute(self, builder: Builder, name: str) -> Any:
        return _along(builder, self._query, _AXES.index(name)) if name in _AXES else MISSING

    def __getattr__(self, name: str) -> int:
        if name not in _AXES or not intrinsics.RUNNING.get():
            raise AttributeError(f"{name}: a position has only x, y and z, and only in a kernel")
        return along(self._query, _AXES.index(name))


def _in_grid(query: Callable[[int], int], builder: Builder, ndim: Any) -> Any:
    count = as_index(builder, ndim).constant
    if count not in (1, 2, 3):
        raise LoweringError("the number of dimensions must be the constant 1, 2 or 3")
    values = tuple(_along(builder, query, axis) for axis in range(count))
    return values if count > 1 else values[0]


def _syncthreads(builder: Builder) -> None:
    calls.call(builder, intrinsics.barrier, [], {})


def _count(builder: Builder, predicate: Any) -> Number:
    return count_in_group(builder, cast(builder, as_number(builder, predicate), BOOL))


def _all(builder: Builder, predicate: Any) -> Any:
    fails = logical_not(builder, cast(builder, as_number(builder, predicate), BOOL))
    holds = compare(builder, ops.EQUAL, count_in_group(builder, fails), literal(0))
    return calls.call(builder, np.int32, [holds], {})


def _any(builder: Builder, predicate: Any) -> Any:
    holds = compare(builder, ops.NOT_EQUAL, _count(builder, predicate), literal(0))
    return calls.call(builder, np.int32, [holds], {})


threadIdx = Dim3("threadIdx", intrinsics.local_id)
blockIdx = Dim3("blockIdx", intrinsics.group_id)
blockDim = Dim3("blockDim", intrinsics.local_size)
gridDim = Dim3("gridDim", intrinsics.num_groups)
grid = intrinsic("grid", functools.partial(_in_grid, intrinsics.global_id))
gridsize = intrinsic("gridsize", functools.partial(_in_grid, intrinsics.global_size))

syncthreads = intrinsic("syncthreads", _syncthreads)
syncthreads_count = intrinsic("syncthreads_count", _count)
syncthreads_and = intrinsic("syncthreads_and", _all)
syncthreads_or = intrinsic("syncthreads_or", _any)
threadfence = intrinsic("threadfence", lower_fence)
threadfence_block = intrinsic("threadfence_block", lower_fence)
threadfence_system = intrinsic("threadfence_system", lower_fence)
# CUDA promises only an upper bound on the sleep.
nanosleep = intrinsic("nanosleep", lambda builder, ns: None)
