"""``triu`` and ``tril``: the upper and lower triangles of a matrix."""

from collections.abc import Callable

import raddle as rd
from raddle.compat.pygpu._gpu_array import GpuArray


def _triangle(
    function: Callable[[rd.Array], rd.Array], matrix: GpuArray, inplace: bool
) -> GpuArray:
    if matrix.ndim != 2:
        raise ValueError(f"{function.__name__}: the array has {matrix.ndim} axes, but needs 2")
    result = matrix if inplace else matrix._empty_like_me()
    result.array[...] = function(matrix.array)
    return result


def triu(A: GpuArray, inplace: bool = True) -> GpuArray:
    return _triangle(rd.triu, A, inplace)


def tril(A: GpuArray, inplace: bool = True) -> GpuArray:
    return _triangle(rd.tril, A, inplace)
