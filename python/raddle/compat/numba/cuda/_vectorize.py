"""``numba.vectorize`` and ``numba.guvectorize`` with ``target="cuda"``.

A result is a device array if any argument is one, and otherwise a NumPy array.
"""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import raddle as rd
from raddle._compiler.frontend.lower import KernelDefinition
from raddle._compiler.vectorize import Vectorized
from raddle.compat.numba import _signatures
from raddle.compat.numba._device_arrays import (
    DeviceNDArray,
    as_cuda_array,
    is_cuda_array,
    unwrapped,
)
from raddle.compat.numba._dialect import CudaDialect, DialectKernel, intrinsic
from raddle.compat.numba._signatures import Signature
from raddle.compat.numba.cuda._reduce import Reduce


class _ElementwiseKernel(DialectKernel):
    def _definition(self) -> KernelDefinition:
        return super()._definition()._replace(is_elementwise=True)


class _TypedVectorized(Vectorized):
    """Follows Numba's rules for numbers, and has the result type of one signature."""

    def __init__(self, function: Callable[..., Any], result: np.dtype[Any]) -> None:
        super().__init__(function)
        self._kernel = _ElementwiseKernel(self.py_func, CudaDialect(0, debug=False))  # type: ignore[assignment]
        self._result = result

    def _empty_result(self, operands: list[Any], names: tuple[str, ...], shape: Any) -> rd.Array:
        return rd.empty(shape, self._result, device=operands[0].device)


def _chosen(
    name: str,
    signatures: list[Signature],
    inputs: Sequence[Any],
    *last_resorts: Callable[..., bool],
) -> Signature:
    """Returns the signature that fits exactly, or else the first that takes safe casts."""
    dtypes = [x.dtype if hasattr(x, "dtype") else np.asarray(x).dtype for x in inputs]
    for fits in (_is_exact, _is_exact_or_number, _is_safe, *last_resorts):
        for signature in signatures:
            wanted = (declared.dtype for declared in signature.parameters)
            if all(map(fits, inputs, dtypes, wanted)):
                return signature
    raise TypeError(f"{name}: no signature takes arguments of {', '.join(map(str, dtypes))}")


def _is_exact(value: Any, own: np.dtype[Any], wanted: np.dtype[Any]) -> bool:
    return np.can_cast(own, wanted, "equiv")


def _is_exact_or_number(value: Any, own: np.dtype[Any], wanted: np.dtype[Any]) -> bool:
    """A number may lose precision, but a float may not become an integer."""
    if isinstance(value, int | float | complex | np.generic):
        return bool(np.result_type(own.type(value).item(), wanted) == wanted)
    return _is_exact(value, own, wanted)


def _is_safe(value: Any, own: np.dtype[Any], wanted: np.dtype[Any]) -> bool:
    return np.can_cast(own, wanted) or _is_exact_or_number(value, own, wanted)


def _is_wider(value: Any, own: np.dtype[Any], wanted: np.dtype[Any]) -> bool:
    """Whether ``own`` is a wider dtype of the wanted kind, which Numba's guvectorize narrows."""
    return np.can_cast(wanted, own) and np.can_cast(own, wanted, "same_kind")


def _on_device(
    values: Sequence[Any], signature: Signature, beside: Sequence[Any]
) -> list[rd.Array]:
    """Casts ``values``, and copies those on the host to the device of the other arguments."""
    arrays = (rd.asarray(unwrapped(x)) for x in (*values, *beside) if is_cuda_array(x))
    device = next((x.device for x in arrays), None)
    return [
        rd.asarray(unwrapped(x), declared.dtype, device=device)
        for x, declared in zip(values, signature.parameters, strict=False)
    ]


def _returned(result: rd.Array, out: Any, inputs: Sequence[Any]) -> Any:
    if out is None:
        return DeviceNDArray(result) if any(map(is_cuda_array, inputs)) else result.numpy()[()]
    if is_cuda_array(out):
        as_cuda_array(out).copy_to_device(result)
    else:
        DeviceNDArray(result).copy_to_host(out)
    return out


class CUDAUFunc:
    __name__: str

    def __init__(self, function: Callable[..., Any], signatures: list[Signature]) -> None:
        functools.update_wrapper(self, function)
        self._signatures = signatures
        self._by_result = {x.result: _TypedVectorized(function, x.result.dtype) for x in signatures}
        self._reduce = Reduce(function)

    def __call__(self, *args: Any, out: Any = None, stream: object = 0) -> Any:
        count = len(self._signatures[0].parameters)
        if len(args) != count:
            raise TypeError(f"{self.__name__} takes {count} arguments, not {len(args)}")
        signature = _chosen(self.__name__, self._signatures, args)
        result = self._by_result[signature.result](*_on_device(args, signature, [out]))
        return _returned(result, out, args)

    def reduce(self, arg: Any, stream: object = 0) -> Any:
        if len(arg) == 0:
            raise TypeError(f"{self.__name__}.reduce: the array is empty")
        return self._reduce(arg[1:], init=arg[0])


def _own_row(array: Any) -> Any:
    return array[rd.global_id(0)]


_own_rows = intrinsic(
    "guvectorize",
    lambda builder, arrays: tuple(builder.inline_call(builder, _own_row, [x], {}) for x in arrays),
)


class CUDAGUFunc:
    """Calls a function on the last axes of its arguments, once for each index of the others."""

    __name__: str

    def __init__(
        self, function: Callable[..., Any], signatures: list[Signature], layout: str
    ) -> None:
        functools.update_wrapper(self, function)
        self._signatures, self.signature = signatures, layout
        # The names of each argument's core axes.
        self._input_axes, self._output_axes = (
            [re.findall(r"\w+", axes) for axes in re.findall(r"\((.*?)\)", side)]
            for side in layout.partition("->")[::2]
        )
        known = {name for axes in self._input_axes for name in axes}
        if not all(known.issuperset(axes) for axes in self._output_axes):
            raise ValueError(f"guvectorize: an output of {layout} has an axis that no input has")
        if any(len(x.parameters) != len(self._input_axes + self._output_axes) for x in signatures):
            raise TypeError(f"guvectorize: each signature needs a type for each array of {layout}")

        def each_row(*arrays: Any) -> None:
            function(*_own_rows(arrays))

        self._kernel = DialectKernel(each_row, CudaDialect(0, debug=False))

    def __call__(self, *args: Any, out: Any = None, stream: object = 0) -> Any:
        count = len(self._input_axes)
        if len(args) > count and out is not None:
            raise ValueError("cannot specify argument 'out' as both positional and keyword")
        inputs, outs = args[:count], [*args[count:]] or [out] * len(self._output_axes)
        if len(inputs) != count or len(outs) != len(self._output_axes):
            raise TypeError(f"{self.__name__}: {len(args)} arguments do not fit {self.signature}")
        signature = _chosen(self.__name__, self._signatures, inputs, _is_wider)
        arrays = _on_device(inputs, signature, outs)
        loop_shape, lengths = self._shapes(arrays)
        results = []
        for axes, declared, given in zip(
            self._output_axes, signature.parameters[count:], outs, strict=True
        ):
            shape = (*loop_shape, *(lengths[name] for name in axes))
            results.append(rd.empty(shape, declared.dtype, device=arrays[0].device))
            if given is not None:
                # The function may leave some of the elements as they are.
                results[-1][...] = unwrapped(given)
        rows = []
        for x, axes, declared in zip(
            arrays + results,
            self._input_axes + self._output_axes,
            signature.parameters,
            strict=True,
        ):
            core = [lengths[name] for name in axes]
            whole = x if x.shape == (*loop_shape, *core) else x.broadcast_to((*loop_shape, *core))
            # A number that is declared as an array is passed as an array of one element.
            rows.append(whole.reshape(math.prod(loop_shape), *(core or [1] * bool(declared.ndim))))
        self._kernel.forall(math.prod(loop_shape))(*rows)
        returned = [_returned(*pair, args) for pair in zip(results, outs, strict=True)]
        return returned[0] if len(returned) == 1 else tuple(returned)

    def _shapes(self, arrays: list[rd.Array]) -> tuple[tuple[int, ...], dict[str, int]]:
        """Returns the shape that the outer axes broadcast to, and the length of each core axis."""
        outer_shapes, lengths = [], dict[str, int]()
        for x, axes in zip(arrays, self._input_axes, strict=True):
            outer = x.ndim - len(axes)
            core = zip(axes, x.shape[outer:], strict=True)
            if outer < 0 or any(lengths.setdefault(name, n) != n for name, n in core):
                shapes = ", ".join(str(x.shape) for x in arrays)
                raise ValueError(
                    f"{self.__name__}: the shapes {shapes} do not fit {self.signature}"
                )
            outer_shapes.append(x.shape[:outer])
        return rd.broadcast_shapes(*outer_shapes), lengths


def _required(decorator: str, signatures: Any) -> list[Signature]:
    if not signatures:
        raise TypeError(f"{decorator}: the target 'cuda' needs a list of signatures")
    return _signatures.parse_all(signatures)


def vectorize(ftylist_or_function: Any = (), **options: Any) -> Callable[..., CUDAUFunc]:
    signatures = _required("vectorize", ftylist_or_function)
    if any(x.result is None for x in signatures):
        raise TypeError("vectorize: each signature needs a result type, as in 'float32(float32)'")
    return functools.partial(CUDAUFunc, signatures=signatures)


def guvectorize(ftylist: Any, signature: str, **options: Any) -> Callable[..., CUDAGUFunc]:
    signatures = _required("guvectorize", ftylist)
    if any(x.result for x in signatures):
        raise TypeError("guvectorize: the result type must be void; write to an output array")
    return functools.partial(CUDAGUFunc, signatures=signatures, layout=signature)
