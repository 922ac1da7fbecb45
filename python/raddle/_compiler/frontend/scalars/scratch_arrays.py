"""Declares shared and local arrays, within the device's limits."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from raddle._compiler import ir
from raddle._compiler.frontend.builder import Builder
from raddle._compiler.frontend.scalars.accesses import as_index
from raddle._compiler.frontend.scalars.complex_numbers import complex_array, part_dtype
from raddle._compiler.frontend.scalars.launch_constants import launch_constant
from raddle._compiler.frontend.values import View, as_dtype, dtype_in_memory
from raddle._compiler.ir import Const, DType, Space
from raddle._compiler.reading.errors import LoweringError

# The shared memory that barriers need for themselves on OpenCL; see `gpu/prelude.h`.
_OPENCL_RESERVED = 32
# The bytes of local arrays that every device offers to each work-item.
LOCAL_LIMIT = 16 << 10


def allocate(space: Space, builder: Builder, shape: Any, dtype: Any) -> Any:
    """Lowers ``rd.shared`` or ``rd.local``."""
    lengths = _lengths(builder, space, shape)
    if part := part_dtype(dtype):
        return complex_array(builder, declare(builder, space, [*lengths, 2], part))
    return declare(builder, space, lengths, as_dtype(dtype))


def _lengths(builder: Builder, space: Space, shape: Any) -> list[int]:
    lengths = []
    for x in shape if isinstance(shape, tuple) else [shape]:
        length = launch_constant(builder, as_index(builder, x))
        if length is None:
            raise LoweringError(
                f"a {space.value} array needs a shape that the launch fixes: compute it from"
                " constants, group sizes, lengths and integer arguments of 0 or more, with no loop"
            )
        if length < 0:
            raise LoweringError(f"a {space.value} array cannot have the length {length}")
        lengths.append(length)
    return lengths


def declare(builder: Builder, space: Space, lengths: Sequence[int], dtype: DType) -> View:
    kernel = builder.kernel
    start = kernel.space_bytes[space]
    # Each array's size is rounded up to a multiple of 16 bytes, which keeps the next one aligned.
    kernel.space_bytes[space] += -(-max(math.prod(lengths), 1) * dtype.size // 16) * 16
    limit = LOCAL_LIMIT
    if space is Space.SHARED:
        limit = builder.shared_limit - _OPENCL_RESERVED * builder.device.startswith("opencl")
    if kernel.space_bytes[space] > limit:
        cure = "use smaller tiles or groups" if space is Space.SHARED else "pass an array for them"
        raise LoweringError(
            f"the {space.value} arrays take {kernel.space_bytes[space]} bytes, but the limit on"
            f" {builder.device} is {limit}; {cure}"
        )
    if space is Space.SHARED:
        kernel.first_group_use = kernel.first_group_use or builder.position
    strides = [dtype.size * math.prod(lengths[axis + 1 :]) for axis in range(len(lengths))]
    array = ir.Array(
        f"{space.value}{len(kernel.arrays)}",
        dtype_in_memory(dtype),
        space,
        tuple(map(Const, lengths)),
        tuple(map(Const, strides)),
        start,
        label=f"rd.{space.value}(...)",
    )
    kernel.arrays.append(array)
    return View(array, dtype)
