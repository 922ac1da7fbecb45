"""Shared, local and constant arrays."""

from __future__ import annotations

from typing import Any

from raddle._compiler.frontend.builder import Builder
from raddle._compiler.frontend.scalars.scratch_arrays import allocate, declare
from raddle._compiler.frontend.values import Number, View, as_dtype, dtype_in_memory
from raddle._compiler.ir import Const, DType, Space
from raddle.compat.numba._dialect import CudaDialect, intrinsic

_DYNAMIC = "dynamic_shared"


def _shared(builder: Builder, shape: Any, dtype: Any, alignment: Any = None) -> Any:
    match shape:
        case Number(constant=0) | (Number(constant=0),):
            return _dynamic_shared(builder, as_dtype(dtype))
    return allocate(Space.SHARED, builder, shape, dtype)


def _dynamic_shared(builder: Builder, dtype: DType) -> View:
    """Returns the launch's dynamic shared memory, which all such arrays have in common."""
    dialect, arrays = builder.dialect, builder.kernel.arrays
    size = dialect.dynamic_shared_bytes if isinstance(dialect, CudaDialect) else 0
    memory = next((x for x in arrays if x.name.startswith(_DYNAMIC)), None)
    array = (memory or declare(builder, Space.SHARED, [size], DType.UINT8).array)._replace(
        name=f"{_DYNAMIC}_{dtype}",
        dtype=dtype_in_memory(dtype),
        shape=(Const(size // dtype.size),),
        strides=(Const(dtype.size),),
        label="the dynamic shared array",
    )
    if array not in arrays:
        arrays.append(array)
    return View(array, dtype)


def _local(builder: Builder, shape: Any, dtype: Any, alignment: Any = None) -> Any:
    return allocate(Space.LOCAL, builder, shape, dtype)


class shared:
    array = intrinsic("shared.array", _shared)


class local:
    array = intrinsic("local.array", _local)


class const:
    # A kernel already reads a global array as a read-only table.
    array_like = intrinsic("const.array_like", lambda builder, ndarray: ndarray)
