"""The ``vectorize`` decorator, which applies a function of numbers to arrays."""

from __future__ import annotations

import functools
import inspect
import itertools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from raddle._api.elementwise import logical_or, positive
from raddle._compiler.kernel import Kernel, python_function
from raddle._compiler.locks import COMPILING
from raddle._raddle import Array, _allocate, _operand, asarray, broadcast_shapes, merge_axes
from raddle._ragged import Ragged
from raddle._ragged.operands import map_rows

if TYPE_CHECKING:
    from raddle._compiler.frontend.lower import KernelDefinition
    from raddle._raddle import Bindings

# If the fastest axis is shorter than this, most SIMD lanes would idle, so the axes are reordered.
SHORT_AXIS = 16


class _ElementwiseKernel(Kernel):
    """Stores the function's result for each element. The first argument is the output array."""

    def _definition(self) -> KernelDefinition:
        return super()._definition()._replace(is_elementwise=True)


class Vectorized:
    """A function of numbers, applied to each element of arrays in one pass."""

    __qualname__: str

    def __init__(self, function: Callable[..., Any]) -> None:
        self.py_func = python_function(function, "vectorize")
        functools.update_wrapper(self, self.py_func)
        # Bounds checks stay on, because the function may index a local array.
        self._kernel = _ElementwiseKernel(self.py_func)
        self._dtypes: dict[tuple[Any, ...], tuple[str, Bindings]] = {}

    def __call__(self, *args: Any, out: Any = None, **keywords: Any) -> Any:
        if keywords:
            bound = inspect.signature(self.py_func).bind(*args, **keywords)
            bound.apply_defaults()
            if bound.kwargs:
                raise TypeError(
                    f"{self.py_func.__name__}: keyword-only arguments keep their defaults"
                )
            args = bound.args
        if any(isinstance(x, Ragged) for x in args):
            return map_rows(self, args, out)
        device = next((x.device for x in (*args, out) if isinstance(x, Array)), None)
        operands = [
            x if isinstance(x, Array | int | float | np.generic) else _operand(x, device)
            for x in args
        ]
        shape = broadcast_shapes(*(x.shape for x in operands if isinstance(x, Array)))
        device_name, _, _, parameters = self._kernel._signature(1, tuple(operands))
        result = _allocate("empty", shape, self._dtype(parameters), "C", device_name, None)
        for *arguments, grid in _launches([result, *operands], shape):
            self._kernel.forall(grid)(*arguments)
        if out is None:
            return result if shape else result[()]
        return (
            positive(result, out=out)
            if result.dtype != np.bool
            else logical_or(result, False, out=out)
        )

    def source(self, *args: Any) -> str:
        """The code for these arguments, if they are 1-d: LLVM's IR on the CPU, and C on a GPU."""
        operands = [
            x if isinstance(x, int | float | np.generic) else asarray(x).ravel() for x in args
        ]
        device, _, _, parameters = self._kernel._signature(1, tuple(operands))
        return self._kernel.source(
            _allocate("empty", 1, self._dtype(parameters), "C", device, None), *operands
        )

    def _dtype(self, parameters: tuple[Any, ...]) -> str:
        """Returns the dtype of the function's result for one element of each operand."""
        key = tuple(
            (form.replace("array", "scalar"), dtype, 0, False) for form, dtype, *_ in parameters
        )
        known = self._dtypes.get(key)
        if known is None or not known[1].are_current():
            with COMPILING:
                from raddle._compiler.frontend.lower import Parameter, result_dtype

                dtype, bindings = result_dtype(self.py_func, [*map(Parameter._make, key)])
            known = self._dtypes[key] = dtype.value, bindings
        return known[0]

    def __reduce__(self) -> str:
        return self.__qualname__

    def __repr__(self) -> str:
        return f"<raddle.vectorize {self.__qualname__}>"


def _launches(operands: list[Any], shape: tuple[int, ...]) -> list[list[Any]]:
    """Returns each launch as a list of its arguments followed by its shape.

    Axes are merged where the strides allow. More than three remaining axes need several launches.
    """
    # A 0-d operand is not broadcast, so that the kernel loads it once for all SIMD lanes.
    array_positions = [
        nth for nth, x in enumerate(operands) if isinstance(x, Array) and (x.ndim or nth == 0)
    ]
    arrays = [
        operands[nth] if operands[nth].shape == shape else operands[nth].broadcast_to(shape)
        for nth in array_positions
    ]
    axes = merge_axes(
        [(n, strides) for n, *strides in zip(shape, *(x.strides for x in arrays), strict=True)]
    )
    axes = axes or [(1, [0] * len(arrays))]
    if axes[-1][0] < SHORT_AXIS or len(axes) > 3:
        axes.sort(key=lambda axis: axis[0])
    lengths = [length for length, _ in axes]
    views = [
        x.as_strided(lengths, [strides[nth] for _, strides in axes]) for nth, x in enumerate(arrays)
    ]
    launches = []
    for outer in itertools.product(*map(range, lengths[:-3])) if 0 not in lengths else []:
        parts = dict(zip(array_positions, (x[outer] for x in views), strict=True))
        launches.append([*(parts.get(nth, x) for nth, x in enumerate(operands)), lengths[-3:]])
    return launches


def vectorize(function: Callable[..., Any], /) -> Vectorized:
    """Turns a function of numbers, in the kernel language, into a function of arrays."""
    return Vectorized(function)
