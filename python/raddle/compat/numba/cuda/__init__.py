"""The interface of ``numba.cuda``, on the default device."""

# ruff: noqa: F401
from raddle.compat._wrappers import unsupported_getattr as _unsupported_getattr
from raddle.compat.numba.cuda import _refusals, libdevice
from raddle.compat.numba.cuda._atomics import atomic
from raddle.compat.numba.cuda._dispatcher import jit
from raddle.compat.numba.cuda._host import *
from raddle.compat.numba.cuda._memory import const, local, shared
from raddle.compat.numba.cuda._numbers import brev, cbrt, clz, ffs, fma, fp16, popc, selp
from raddle.compat.numba.cuda._refusals import cg
from raddle.compat.numba.cuda._threads import (
    blockDim,
    blockIdx,
    grid,
    gridDim,
    gridsize,
    nanosleep,
    syncthreads,
    syncthreads_and,
    syncthreads_count,
    syncthreads_or,
    threadfence,
    threadfence_block,
    threadfence_system,
    threadIdx,
)
from raddle.compat.numba.types import SCALARS as _SCALARS

warpsize = 32
globals().update(_SCALARS)
globals().update({x: _refusals.refused(x, _refusals.NO_WARPS) for x in _refusals.WARP_FUNCTIONS})
__getattr__ = _unsupported_getattr("numba.cuda", "kernels, device arrays, streams and reductions")
