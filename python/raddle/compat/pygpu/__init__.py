"""pygpu's array API, on the contexts ``cudaN``, ``openclP:D`` and ``cpu``."""

from raddle.compat._wrappers import unsupported_getattr as _unsupported_getattr
from raddle.compat.pygpu import (
    _context,
    basic,
    dtypes,
    elemwise,
    gpuarray,
    operations,
    reduction,
    tools,
)
from raddle.compat.pygpu._array import ndgpuarray
from raddle.compat.pygpu.gpuarray import (
    array,
    asarray,
    ascontiguousarray,
    asfortranarray,
    empty,
    get_default_context,
    init,
    register_dtype,
    set_default_context,
    zeros,
)
from raddle.compat.pygpu.operations import (
    array_split,
    concatenate,
    dsplit,
    dstack,
    hsplit,
    hstack,
    split,
    vsplit,
    vstack,
)

__all__ = [
    "array",
    "array_split",
    "asarray",
    "ascontiguousarray",
    "asfortranarray",
    "basic",
    "concatenate",
    "dsplit",
    "dstack",
    "dtypes",
    "elemwise",
    "empty",
    "get_default_context",
    "gpuarray",
    "hsplit",
    "hstack",
    "init",
    "ndgpuarray",
    "operations",
    "reduction",
    "register_dtype",
    "set_default_context",
    "split",
    "tools",
    "vsplit",
    "vstack",
    "zeros",
]
# The pygpu release whose API this package implements.
__version__ = "0.7.6"
__getattr__ = _unsupported_getattr("pygpu", _context.COVERAGE)
