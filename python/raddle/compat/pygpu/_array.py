"""``ndgpuarray``."""

from __future__ import annotations

from typing import Any, Self

import numpy as np

import raddle as rd
from raddle.compat._wrappers import ARITHMETIC, COMPARISONS, apply_binary, define_operators
from raddle.compat.pygpu._gpu_array import GpuArray, unwrapped
from raddle.compat.pygpu.reduction import reduce1


class ndgpuarray(GpuArray):
    """A ``GpuArray`` with NumPy's operators and reductions."""

    # A priority above NumPy's makes `ndarray + ndgpuarray` call this class's reflected operator.
    __array_priority__ = 1

    def _apply(self, function: Any, a: Any, b: Any, out: rd.Array | None = None) -> Self:
        result = apply_binary(function, unwrapped(a), unwrapped(b), out)
        return self._wrap_in_c_order(result) if out is None else self

    def __divmod__(self, other: Any) -> tuple[Self, Self]:
        return self._apply(rd.floor_divide, self, other), self._apply(rd.remainder, self, other)

    def __rdivmod__(self, other: Any) -> tuple[Self, Self]:
        return self._apply(rd.floor_divide, other, self), self._apply(rd.remainder, other, self)

    def __neg__(self) -> Self:
        return self._wrap_in_c_order(-self.array)

    def __pos__(self) -> Self:
        return self.copy()

    def __abs__(self) -> Self:
        return self._wrap_in_c_order(abs(self.array))

    def all(self, axis: Any = None, out: GpuArray | None = None) -> GpuArray:
        return reduce1(self, "&&", 1, np.bool, axis, out)

    def any(self, axis: Any = None, out: GpuArray | None = None) -> GpuArray:
        return reduce1(self, "||", 0, np.bool, axis, out)

    def sum(self, axis: Any = None, dtype: Any = None, out: GpuArray | None = None) -> GpuArray:
        return reduce1(self, "+", 0, dtype, axis, out)

    def prod(self, axis: Any = None, dtype: Any = None, out: GpuArray | None = None) -> GpuArray:
        return reduce1(self, "*", 1, dtype, axis, out)


define_operators(ndgpuarray, ndgpuarray._apply, ARITHMETIC | COMPARISONS)
