"""Arrays for irregular data: select, gather, scatter and pool, with NumPy's answers."""

import atexit as _atexit
from math import e, inf, nan, pi

from ml_dtypes import bfloat16
from numpy import bool as bool
from numpy import complex64, complex128, float16, float32, float64, int8, int16, int32, int64, uint8, uint16, uint32, uint64

from raddle import _elementwise, _methods, linalg
from raddle._elementwise import *  # noqa: F403
from raddle._combining import allclose, array_equal, broadcast_arrays, meshgrid, tensordot, unstack
from raddle._creation import arange, empty, empty_like, full, full_like, linspace, ones, ones_like, zeros, zeros_like
from raddle._dtypes import can_cast, finfo, iinfo, isdtype, __array_namespace_info__
from raddle._gradients import segment_broadcast_vjp, segment_cumsum_vjp, segment_softmax_vjp
from raddle._sorting import argsort, sort, unique, unique_all, unique_counts, unique_inverse, unique_values
from raddle._spellings import as_strided, ascontiguousarray, asfortranarray, astype, broadcast_to, copy, expand_dims, fill, flatten, flip, imag, matrix_transpose, may_share_memory, nonzero, permute_dims, ravel, real, reshape, squeeze, swapaxes, transpose, view, where
from raddle._statistics import all, any, argmax, argmin, count_nonzero, cumprod, cumsum, cumulative_prod, cumulative_sum, diff, max, mean, min, prod, std, sum, var
from raddle._raddle import Array, Device, KernelError, Segments, __version__, array, asarray, devices, empty_cache, flatnonzero, get_num_threads, get_simd_level, put_along_axis, segment_broadcast, segment_cumsum, segment_reduce, segment_reduce_vjp, segment_softmax, set_num_threads, set_simd_level, simd_levels, synchronize, take, take_along_axis, broadcast_shapes, concat, eye, moveaxis, repeat, roll, stack, tile, tril, triu, bincount, dot, isin, matmul, searchsorted, vecdot, from_dlpack, clip, isclose, result_type, round
from raddle._ragged import Ragged
from raddle._raw_kernel import RawKernel

__array_api_version__ = "2025.12"
newaxis = None
concatenate = concat

_methods.attach()
# A driver that is unloaded in the middle of its work can crash the process.
_atexit.register(synchronize)

__all__ = ['Array', 'Device', 'KernelError', 'Ragged', 'RawKernel', 'Segments', '__array_api_version__', '__array_namespace_info__', '__version__', 'all', 'allclose', 'any', 'arange', 'argmax', 'argmin', 'argsort', 'array', 'array_equal', 'as_strided', 'asarray', 'ascontiguousarray', 'asfortranarray', 'astype', 'bfloat16', 'bincount', 'bool', 'broadcast_arrays', 'broadcast_shapes', 'broadcast_to', 'can_cast', 'clip', 'complex128', 'complex64', 'concat', 'concatenate', 'copy', 'count_nonzero', 'cumprod', 'cumsum', 'cumulative_prod', 'cumulative_sum', 'devices', 'diff', 'dot', 'e', 'empty', 'empty_cache', 'empty_like', 'expand_dims', 'eye', 'fill', 'finfo', 'flatnonzero', 'flatten', 'flip', 'float16', 'float32', 'float64', 'from_dlpack', 'full', 'full_like', 'get_num_threads', 'get_simd_level', 'iinfo', 'imag', 'inf', 'int16', 'int32', 'int64', 'int8', 'isclose', 'isdtype', 'isin', 'linalg', 'linspace', 'matmul', 'matrix_transpose', 'max', 'may_share_memory', 'mean', 'meshgrid', 'min', 'moveaxis', 'nan', 'newaxis', 'nonzero', 'ones', 'ones_like', 'permute_dims', 'pi', 'prod', 'put_along_axis', 'ravel', 'real', 'repeat', 'reshape', 'result_type', 'roll', 'round', 'searchsorted', 'segment_broadcast', 'segment_broadcast_vjp', 'segment_cumsum', 'segment_cumsum_vjp', 'segment_reduce', 'segment_reduce_vjp', 'segment_softmax', 'segment_softmax_vjp', 'set_num_threads', 'set_simd_level', 'simd_levels', 'sort', 'squeeze', 'stack', 'std', 'sum', 'swapaxes', 'synchronize', 'take', 'take_along_axis', 'tensordot', 'tile', 'transpose', 'tril', 'triu', 'uint16', 'uint32', 'uint64', 'uint8', 'unique', 'unique_all', 'unique_counts', 'unique_inverse', 'unique_values', 'unstack', 'var', 'vecdot', 'view', 'where', 'zeros', 'zeros_like']
__all__ += _elementwise.__all__
