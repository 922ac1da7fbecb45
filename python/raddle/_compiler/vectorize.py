"""The ``vectorize`` decorator, which applies a function of numbers to arrays."""

from __future__ import annotations

import functools
import inspect
import itertools
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from raddle._api.elementwise import logical_or, positive
from raddle._api.placement import device_of
from raddle._compiler.arguments import Launch
from raddle._compiler.frontend.intrinsics import RUNNING
from raddle._compiler.kernel import Kernel, python_function
from raddle._compiler.locks import COMPILING
from raddle._raddle import (
    Array,
    _allocate,
    _is_kernel_constant,
    _operand,
    asarray,
    broadcast_shapes,
    merge_axes,
)
from raddle._ragged import Ragged
from raddle._ragged.operands import map_rows

if TYPE_CHECKING:
    from raddle._compiler.frontend.lower import KernelDefinition
    from raddle._raddle import Bindings

# If the fastest axis is shorter than this, most SIMD lanes would idle, so the axes are reordered.
SHORT_AXIS = 16

# The most result dtypes that are remembered for operands of the same types.
_DTYPES_KEPT = 8

_NUMBER = int | float | complex | np.generic


class _KnownDtype(NamedTuple):
    """The dtype of a function's result, and the constant arguments and globals that led to it."""

    constants: list[Any]
    dtype: str
    bindings: Bindings

    def holds_for(self, constants: list[Any]) -> bool:
        are_same = not constants or all(
            map(self.bindings.are_equivalent, self.constants, constants)
        )
        return are_same and self.bindings.are_current()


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
        self._dtypes: dict[tuple[Any, ...], list[_KnownDtype]] = {}

    def __call__(self, /, *args: Any, out: Any = None, **keywords: Any) -> Any:
        if RUNNING.get() and out is None:
            return self.py_func(*args, **keywords)
        return self._apply(*self._bind(args, keywords), out)

    def _bind(
        self, args: tuple[Any, ...], keywords: dict[str, Any]
    ) -> tuple[Sequence[Any], tuple[str, ...]]:
        """Returns all arguments, and the names of the last ones, which are keyword-only."""
        if not keywords:
            return args, ()
        bound = inspect.signature(self.py_func).bind(*args, **keywords)
        bound.apply_defaults()
        return [*bound.args, *bound.kwargs.values()], tuple(bound.kwargs)

    def _apply(self, args: Sequence[Any], names: tuple[str, ...], out: Any) -> Any:
        if any(isinstance(x, Ragged) for x in args):
            return self._apply_to_rows(args, names, out)
        device = device_of(*args, out)
        operands = [
            x if isinstance(x, Array) or _is_uniform(x) else _operand(x, device) for x in args
        ]
        shape = broadcast_shapes(*(x.shape for x in operands if isinstance(x, Array)))
        result = self._empty_result(operands, names, shape)
        for *arguments, grid in _launches([result, *operands], shape):
            positional, keywords = _split(arguments, names)
            self._kernel.forall(grid)(*positional, **keywords)
        if out is None:
            return result if shape else result[()]
        return (
            positive(result, out=out)
            if result.dtype != np.bool
            else logical_or(result, False, out=out)
        )

    def _apply_to_rows(self, args: Sequence[Any], names: tuple[str, ...], out: Any) -> Any:
        def on_leaves(*leaves: Any, out: Any = None) -> Any:
            rest = iter(leaves)
            return self._apply(
                [x if _is_kernel_constant(x) else next(rest) for x in args], names, out
            )

        return map_rows(on_leaves, [x for x in args if not _is_kernel_constant(x)], out)

    def source(self, /, *args: Any, **keywords: Any) -> str:
        """The code for these arguments, if they are 1-d: LLVM's IR on the CPU, and C on a GPU."""
        given, names = self._bind(args, keywords)
        operands = [x if _is_uniform(x) else asarray(x).ravel() for x in given]
        positional, keywords = _split(operands, names)
        return self._kernel.source(self._empty_result(operands, names, 1), *positional, **keywords)

    def _empty_result(self, operands: list[Any], names: tuple[str, ...], shape: Any) -> Array:
        """Allocates an array of the dtype that the function returns for these operands."""
        # A number stands in for the result, which is the kernel's first argument.
        structure, values, _ = self._kernel._take_apart(*_split([0, *operands], names))
        request = self._kernel.forall(1)._request(self._kernel, structure, values)
        device, level, _, parameters, *_ = request
        elements = tuple(
            (form.replace("array", "scalar"), dtype, 0, False) for form, dtype, *_ in parameters
        )
        nodes, constants = structure.parts()
        key = elements, *nodes
        known = next((x for x in self._dtypes.get(key, ()) if x.holds_for(constants)), None)
        if known is None:
            with COMPILING:
                from raddle._compiler.frontend.lower import result_dtype

                launch = Launch.of((device, level, 1, elements, structure, ()))
                known = _KnownDtype(constants, *result_dtype(self.py_func, launch))
            self._dtypes[key] = [known, *self._dtypes.get(key, ())][:_DTYPES_KEPT]
        return _allocate("empty", shape, known.dtype, "C", device, None)

    def __reduce__(self) -> str:
        return self.__qualname__

    def __repr__(self) -> str:
        return f"<raddle.vectorize {self.__qualname__}>"


def _is_uniform(x: Any) -> bool:
    """Whether an operand is the same for all elements, as a number or a function is."""
    return isinstance(x, _NUMBER) or _is_kernel_constant(x)


def _split(arguments: list[Any], names: tuple[str, ...]) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """Returns the positional arguments, and the last ones by these names."""
    if not names:
        return tuple(arguments), {}
    return tuple(arguments[: -len(names)]), dict(zip(names, arguments[-len(names) :], strict=True))


def _launches(operands: list[Any], shape: tuple[int, ...]) -> list[list[Any]]:
    """Returns each launch as a list of its arguments followed by its shape.

    Axes are merged where the strides allow. More than three remaining axes need several launches.
    """
    if len(shape) == 1 and all(x.shape == shape for x in operands if isinstance(x, Array)):
        return [[*operands, shape]] if shape[0] else []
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


def vectorize(function: Callable[..., Any], /, **numpy_options: Any) -> Vectorized:
    """Turns a function of numbers, in the kernel language, into a function of arrays."""
    if numpy_options or not isinstance(getattr(function, "py_func", function), FunctionType):
        cause = f"takes no {next(iter(numpy_options))}=" if numpy_options else f"got {function!r}"
        raise TypeError(
            f"vectorize {cause}; it compiles a Python function of numbers, and infers the dtype."
            " numpy.vectorize takes any function, and calls it in a loop"
        )
    return Vectorized(function)
