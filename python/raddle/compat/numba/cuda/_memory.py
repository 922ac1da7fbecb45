"""Shared, local and constant arrays."""

from __future__ import annotations

from typing import Any

import numpy as np

from raddle._compiler.frontend import calls, intrinsics
from raddle._compiler.frontend.builder import Builder
from raddle._compiler.frontend.complex_numbers import complex_array, part_dtype
from raddle._compiler.frontend.values import Number, View, as_dtype, dtype_in_memory, literal
from raddle._compiler.ir import Const
from raddle.compat.numba._dialect import CudaDialect, intrinsic

_DYNAMIC = "dynamic_shared"


def _allocate(builder: Builder, function: Any, shape: Any, dtype: Any) -> Any:
    if (part := part_dtype(dtype)) is None:
        return calls.call(builder, function, [shape, dtype], {})
    pairs = (*(shape if isinstance(shape, tuple) else [shape]), literal(2))
    return complex_array(builder, calls.call(builder, function, [pairs, np.dtype(part.value)], {}))


def _shared(builder: Builder, shape: Any, dtype: Any, alignment: Any = None) -> Any:
    match shape:
        case Number(constant=0) | (Number(constant=0),):
            return _dynamic_shared(builder, dtype)
    return _allocate(builder, intrinsics.shared, shape, dtype)


def _dynamic_shared(builder: Builder, dtype: Any) -> View:
    """Returns the launch's dynamic shared memory, which all such arrays have in common."""
    dialect, arrays, element = builder.dialect, builder.kernel.arrays, as_dtype(dtype)
    size = dialect.dynamic_shared_bytes if isinstance(dialect, CudaDialect) else 0
    memory = next((x for x in arrays if x.name.startswith(_DYNAMIC)), None)
    if memory is None:
        memory = calls.call(builder, intrinsics.shared, [literal(max(size, 1)), np.uint8], {}).array
    array = memory._replace(
        name=f"{_DYNAMIC}_{element}",
        dtype=dtype_in_memory(element),
        shape=(Const(size // element.size),),
        strides=(Const(element.size),),
    )
    if array not in arrays:
        arrays.append(array)
    return View(array, element)


def _local(builder: Builder, shape: Any, dtype: Any, alignment: Any = None) -> Any:
    return _allocate(builder, intrinsics.local, shape, dtype)


class shared:
    array = intrinsic("shared.array", _shared)


class local:
    array = intrinsic("local.array", _local)


class const:
    # A kernel already reads a global array as a read-only table.
    array_like = intrinsic("const.array_like", lambda builder, ndarray: ndarray)
