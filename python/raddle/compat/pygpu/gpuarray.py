"""Contexts, arrays and C kernels."""

from raddle.compat._wrappers import unsupported_getattr
from raddle.compat.pygpu._context import (
    COVERAGE,
    GpuArrayException,
    GpuContext,
    UnsupportedException,
    count_devices,
    count_platforms,
    get_default_context,
    init,
    set_default_context,
)
from raddle.compat.pygpu._creation import (
    array,
    asarray,
    ascontiguousarray,
    asfortranarray,
    empty,
    zeros,
)
from raddle.compat.pygpu._flags import flags
from raddle.compat.pygpu._gpu_array import GpuArray, may_share_memory
from raddle.compat.pygpu._gpu_kernel import GpuKernel
from raddle.compat.pygpu._typecodes import (
    SIZE,
    SSIZE,
    dtype_to_ctype,
    dtype_to_typecode,
    register_dtype,
)

__all__ = [
    "SIZE",
    "SSIZE",
    "GpuArray",
    "GpuArrayException",
    "GpuContext",
    "GpuKernel",
    "UnsupportedException",
    "abi_version",
    "api_version",
    "array",
    "asarray",
    "ascontiguousarray",
    "asfortranarray",
    "count_devices",
    "count_platforms",
    "dtype_to_ctype",
    "dtype_to_typecode",
    "empty",
    "flags",
    "get_default_context",
    "init",
    "may_share_memory",
    "register_dtype",
    "set_default_context",
    "zeros",
]
__getattr__ = unsupported_getattr("pygpu.gpuarray", COVERAGE)


def api_version() -> tuple[int, int]:
    return 2, 0


def abi_version() -> tuple[int, int]:
    return 3, 0
