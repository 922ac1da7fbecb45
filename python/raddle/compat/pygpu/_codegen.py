"""Fragments of the C kernel that ``GpuElemwise`` generates: parameters and strided addressing.

Generated names start with ``ga_``, which users' argument names may not.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from raddle.compat.pygpu._gpu_array import GpuArray
from raddle.compat.pygpu._typecodes import SIZE, SSIZE, dtype_to_ctype

# A C declaration, its type for `GpuKernel`, and its value.
Parameter = tuple[str, Any, Any]
# The length of an axis, and each array's stride along that axis.
Axis = tuple[int, list[int]]


def axes_of(shape: Sequence[int], arrays: Sequence[GpuArray]) -> list[Axis]:
    strides = [x.array.broadcast_to(shape).strides for x in arrays]
    return [(length, [own[axis] for own in strides]) for axis, length in enumerate(shape)]


def checked_name(name: str) -> str:
    if not (name.isascii() and name.isidentifier()) or name.startswith("ga_"):
        raise ValueError(
            f"{name!r} cannot name an argument; use a C name that does not start with ga_"
        )
    return name


def _qualifier(array: GpuArray) -> str:
    return "" if array.array.flags.writeable else "const "


def array_parameters(arrays: Sequence[GpuArray]) -> list[Parameter]:
    return [
        parameter
        for nth, x in enumerate(arrays)
        for parameter in [
            (f"GLOBAL_MEM {_qualifier(x)}char* ga_buffer{nth}", GpuArray, x),
            (f"ga_ssize ga_start{nth}", SSIZE, x.offset),
        ]
    ]


def scalar_parameter(name: str, dtype: np.dtype[Any], value: Any) -> Parameter:
    return f"{dtype_to_ctype(dtype)} {name}", dtype, value


def check_array(name: str, dtype: np.dtype[Any], value: Any) -> GpuArray:
    if not isinstance(value, GpuArray) or value.dtype != dtype:
        found = f"one of {value.dtype}" if isinstance(value, GpuArray) else type(value).__name__
        raise TypeError(f"{name} must be a GpuArray of {dtype}, not {found}")
    return value


def element_offsets(
    axes: Sequence[Axis], arrays: Sequence[GpuArray]
) -> tuple[list[Parameter], list[str]]:
    """Returns the kernel parameters for the lengths and strides of ``axes``, and for each array a C
    expression for the byte offset of the element with flat index ``ga_i``."""
    parameters: list[Parameter] = []
    terms, rest = [["0"] for _ in arrays], "ga_i"
    for axis, (length, strides) in reversed(list(enumerate(axes))):
        coordinate = rest
        if axis:
            parameters.append((f"ga_size ga_length{axis}", SIZE, length))
            coordinate, rest = f"{rest} % ga_length{axis}", f"{rest} / ga_length{axis}"
        for nth, stride in enumerate(strides):
            # A literal stride lets the C compiler vectorize contiguous and broadcast accesses.
            is_literal = stride in (0, arrays[nth].itemsize)
            step = str(stride) if is_literal else f"ga_stride{axis}_{nth}"
            if not is_literal:
                parameters.append((f"ga_ssize {step}", SSIZE, stride))
            terms[nth].append(f"(ga_ssize)({coordinate}) * {step}")
    return parameters, [" + ".join(own) for own in terms]
