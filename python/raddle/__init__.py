"""Arrays for irregular data: select, gather, scatter and pool, with NumPy's answers."""

import sys as _sys
from math import e, inf, nan, pi
from typing import TYPE_CHECKING as _TYPE_CHECKING

from ml_dtypes import bfloat16
from numpy import bool as bool
from numpy import (
    complex64,
    complex128,
    float16,
    float32,
    float64,
    int8,
    int16,
    int32,
    int64,
    uint8,
    uint16,
    uint32,
    uint64,
)

from raddle import _hooks, linalg, neighbors, random, testing
from raddle._api import elementwise as _elementwise
from raddle._api.broadcasting import broadcast_arrays, meshgrid
from raddle._api.combinations import combinations
from raddle._api.comparison import allclose, array_equal
from raddle._api.creation import (
    arange,
    empty,
    empty_like,
    full,
    full_like,
    linspace,
    ones,
    ones_like,
    zeros,
    zeros_like,
)
from raddle._api.differences import diff
from raddle._api.dtypes import __array_namespace_info__, can_cast, finfo, iinfo, isdtype
from raddle._api.elementwise import *
from raddle._api.gradients import segment_broadcast_vjp, segment_cumsum_vjp, segment_softmax_vjp
from raddle._api.raw_kernel import RawKernel
from raddle._api.shape import (
    as_strided,
    ascontiguousarray,
    asfortranarray,
    astype,
    broadcast_to,
    copy,
    expand_dims,
    fill,
    flatten,
    flip,
    imag,
    matrix_transpose,
    may_share_memory,
    nonzero,
    permute_dims,
    ravel,
    real,
    reshape,
    squeeze,
    swapaxes,
    transpose,
    unstack,
    view,
    where,
)
from raddle._api.softmax import logsumexp, softmax
from raddle._api.tensordot import tensordot
from raddle._api.unique import (
    unique,
    unique_all,
    unique_counts,
    unique_inverse,
    unique_values,
)
from raddle._compiler.frontend.intrinsics import (
    atomic,
    barrier,
    global_id,
    global_size,
    group,
    group_id,
    local,
    local_id,
    local_size,
    num_groups,
    shared,
)
from raddle._compiler.kernel import Kernel, kernel
from raddle._compiler.per_segment import PerSegment, per_segment
from raddle._compiler.vectorize import vectorize
from raddle._compiler.vjp import vjp
from raddle._everyday import extras as _extras
from raddle._everyday import order as _order
from raddle._everyday import products as _products
from raddle._everyday import shapes as _shapes
from raddle._everyday import statistics as _statistics
from raddle._everyday import ufuncs as _ufuncs
from raddle._everyday.extras import *
from raddle._everyday.missing import missing_name as _missing_name
from raddle._everyday.order import *
from raddle._everyday.products import *
from raddle._everyday.shapes import *
from raddle._everyday.statistics import *
from raddle._everyday.ufuncs import *
from raddle._raddle import (
    Array,
    Device,
    KernelError,
    Segments,
    __version__,
    all,
    any,
    argmax,
    argmin,
    argsort,
    array,
    asarray,
    bincount,
    broadcast_shapes,
    clip,
    concat,
    count_nonzero,
    cumprod,
    cumsum,
    cumulative_prod,
    cumulative_sum,
    devices,
    dot,
    empty_cache,
    eye,
    flatnonzero,
    from_dlpack,
    get_num_threads,
    get_simd_level,
    isclose,
    isin,
    matmul,
    max,
    mean,
    min,
    moveaxis,
    prod,
    put_along_axis,
    repeat,
    result_type,
    roll,
    round,
    searchsorted,
    segment_broadcast,
    segment_cumsum,
    segment_reduce,
    segment_reduce_vjp,
    segment_softmax,
    set_num_threads,
    set_simd_level,
    simd_levels,
    sort,
    stack,
    std,
    sum,
    synchronize,
    take,
    take_along_axis,
    tile,
    tril,
    triu,
    var,
    vecdot,
)
from raddle._ragged import Ragged, Record, Records, from_arrow
from raddle._ragged.structure import cartesian

__array_api_version__ = "2025.12"
newaxis = None
concatenate = concat

# A type checker that saw this function would accept every misspelled name.
if not _TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        raise _missing_name(__name__, name)


_hooks.install(_sys.modules[__name__])

__all__ = [
    "Array",
    "Device",
    "Kernel",
    "KernelError",
    "PerSegment",
    "Ragged",
    "RawKernel",
    "Record",
    "Records",
    "Segments",
    "__array_api_version__",
    "__array_namespace_info__",
    "__version__",
    "all",
    "allclose",
    "any",
    "arange",
    "argmax",
    "argmin",
    "argsort",
    "array",
    "array_equal",
    "as_strided",
    "asarray",
    "ascontiguousarray",
    "asfortranarray",
    "astype",
    "atomic",
    "barrier",
    "bfloat16",
    "bincount",
    "bool",
    "broadcast_arrays",
    "broadcast_shapes",
    "broadcast_to",
    "can_cast",
    "cartesian",
    "clip",
    "combinations",
    "complex64",
    "complex128",
    "concat",
    "concatenate",
    "copy",
    "count_nonzero",
    "cumprod",
    "cumsum",
    "cumulative_prod",
    "cumulative_sum",
    "devices",
    "diff",
    "dot",
    "e",
    "empty",
    "empty_cache",
    "empty_like",
    "expand_dims",
    "eye",
    "fill",
    "finfo",
    "flatnonzero",
    "flatten",
    "flip",
    "float16",
    "float32",
    "float64",
    "from_arrow",
    "from_dlpack",
    "full",
    "full_like",
    "get_num_threads",
    "get_simd_level",
    "global_id",
    "global_size",
    "group",
    "group_id",
    "iinfo",
    "imag",
    "inf",
    "int8",
    "int16",
    "int32",
    "int64",
    "isclose",
    "isdtype",
    "isin",
    "kernel",
    "linalg",
    "linspace",
    "local",
    "local_id",
    "local_size",
    "logsumexp",
    "matmul",
    "matrix_transpose",
    "max",
    "may_share_memory",
    "mean",
    "meshgrid",
    "min",
    "moveaxis",
    "nan",
    "neighbors",
    "newaxis",
    "nonzero",
    "num_groups",
    "ones",
    "ones_like",
    "per_segment",
    "permute_dims",
    "pi",
    "prod",
    "put_along_axis",
    "random",
    "ravel",
    "real",
    "repeat",
    "reshape",
    "result_type",
    "roll",
    "round",
    "searchsorted",
    "segment_broadcast",
    "segment_broadcast_vjp",
    "segment_cumsum",
    "segment_cumsum_vjp",
    "segment_reduce",
    "segment_reduce_vjp",
    "segment_softmax",
    "segment_softmax_vjp",
    "set_num_threads",
    "set_simd_level",
    "shared",
    "simd_levels",
    "softmax",
    "sort",
    "squeeze",
    "stack",
    "std",
    "sum",
    "swapaxes",
    "synchronize",
    "take",
    "take_along_axis",
    "tensordot",
    "testing",
    "tile",
    "transpose",
    "tril",
    "triu",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "unique",
    "unique_all",
    "unique_counts",
    "unique_inverse",
    "unique_values",
    "unstack",
    "var",
    "vecdot",
    "vectorize",
    "view",
    "vjp",
    "where",
    "zeros",
    "zeros_like",
]
__all__ += _elementwise.__all__
__all__ += _extras.__all__
__all__ += _order.__all__
__all__ += _products.__all__
__all__ += _shapes.__all__
__all__ += _statistics.__all__
__all__ += _ufuncs.__all__
