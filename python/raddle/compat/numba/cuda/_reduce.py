"""``cuda.reduce``: the reduction of a vector by a user's function of two numbers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import raddle as rd
from raddle.compat.numba._device_arrays import DeviceNDArray, unwrapped
from raddle.compat.numba._dialect import CudaDialect, DialectKernel

# Each launch shortens the vector by this factor.
_FAN_IN = 16


class Reduce:
    """As in Numba, the function must be associative and commutative."""

    def __init__(self, functor: Callable[[Any, Any], Any]) -> None:
        def fold(totals: Any, values: Any, init: Any) -> None:
            i = rd.global_id(0)
            total = values[i]
            for j in range(i + len(totals), len(values), len(totals)):
                total = values.dtype(functor(total, values[j]))
            totals[i] = functor(total, init) if len(totals) == 1 else total

        self._fold = DialectKernel(fold, CudaDialect(0, debug=False))

    def __call__(
        self,
        arr: Any,
        size: int | None = None,
        res: DeviceNDArray | None = None,
        init: Any = 0,
        stream: object = 0,
    ) -> Any:
        """Reduces ``init`` and ``arr[:size]``, into the return value or ``res[0]``."""
        if arr.ndim != 1:
            raise TypeError(f"reduce: the array must be 1-d, not of shape {arr.shape}")
        values = rd.asarray(unwrapped(arr))[:size]
        init = values.dtype.type(init)
        result = self._reduced(values, init) if len(values) else init
        if res is None:
            return values.dtype.type(result.item())
        res[0] = result
        return None

    def _reduced(self, values: rd.Array, init: Any) -> rd.Array:
        while True:
            totals = rd.empty(-(-len(values) // _FAN_IN), values.dtype, device=values.device)
            self._fold.forall(len(totals))(totals, values, init)
            if len(totals) == 1:
                return totals[0]
            values = totals
