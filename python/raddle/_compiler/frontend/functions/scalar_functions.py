"""Finds the lowering of a function of numbers, and of a number's attributes."""

from __future__ import annotations

import cmath
import functools
import inspect
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from raddle._api.operation_table import BY_ANY_NAME
from raddle._compiler import streams
from raddle._compiler.frontend import small_arrays
from raddle._compiler.frontend.builder import Builder
from raddle._compiler.frontend.extensions import Intrinsic
from raddle._compiler.frontend.functions import (
    complex_functions,
    math_functions,
    numpy_functions,
    random_streams,
)
from raddle._compiler.frontend.scalars import arithmetic, complex_numbers, library
from raddle._compiler.frontend.scalars.accesses import as_number
from raddle._compiler.frontend.scalars.complex_numbers import is_complex, part_dtype
from raddle._compiler.frontend.scalars.conversions import cast, decode_half, to_element
from raddle._compiler.frontend.values import (
    FLOAT,
    INDEX,
    PYTHON_BOOL,
    Number,
    Type,
    View,
    as_dtype,
    dtype_in_memory,
    named_dtype,
)
from raddle._compiler.ir import DType, Op, ops
from raddle._compiler.reading.captures import MISSING
from raddle._compiler.reading.errors import LoweringError
from raddle._raddle import Function

Lowering = Callable[..., Any]


def lowering_of(function: Any) -> Lowering | None:
    """Returns a function that takes the builder and then the call's arguments, or None."""
    if function is not complex and (part := part_dtype(function)):
        return functools.partial(complex_functions.convert, Type(part))
    if named_dtype(function) or (isinstance(function, type) and issubclass(function, np.generic)):
        return functools.partial(numpy_functions.convert, Type(as_dtype(function)))
    if not callable(function) or not isinstance(function, Hashable):
        return None
    if function in math_functions.LOWERINGS:
        return functools.partial(_python_function, function)
    if random_streams.is_host_generator(function):
        return random_streams.refuse_host_generator
    return _LOWERINGS.get(function) or _array_function_lowering(function)


def _call(name: str, lowering: Lowering, builder: Builder, /, *values: Any, **keywords: Any) -> Any:
    try:
        inspect.signature(lowering).bind(builder, *values, **keywords)
    except TypeError as mistake:
        raise LoweringError(f"{name}: {mistake}") from None
    return lowering(builder, *values, **keywords)


def _python_function(function: Any, builder: Builder, /, *values: Any, **keywords: Any) -> Any:
    """Lowers a built-in or ``math`` function."""
    name, lowering = function.__name__, math_functions.LOWERINGS[function]
    if any(map(is_complex, values)):
        if function not in complex_functions.BUILTINS:
            cure = f"cmath.{name}" if hasattr(cmath, name) else "z.real or abs(z)"
            raise LoweringError(f"{name} cannot take a complex number; use {cure}")
        lowering = complex_functions.BUILTINS[function]
    return _call(name, lowering, builder, *values, **keywords)


def _array_function_lowering(function: Any) -> Lowering | None:
    """Returns the lowering of one of NumPy's or raddle's elementwise functions, or None."""
    name = getattr(function, "__name__", "")
    if isinstance(function, np.ufunc | Function):
        if entry := BY_ANY_NAME.get(name):
            lowering = functools.partial(numpy_functions.table_function, ops.TABLE[entry.name])
            return functools.partial(_ufunc, function, lowering)
        is_known = name in numpy_functions.LOWERINGS and function is getattr(np, name)
        return (
            functools.partial(_ufunc, function, numpy_functions.LOWERINGS[name])
            if is_known
            else None
        )
    if function is not getattr(np, name, None) and not str(
        getattr(function, "__module__", "")
    ).startswith("raddle._"):
        return None
    if name in ("real", "imag"):
        return numpy_functions.real if name == "real" else numpy_functions.imag
    return functools.partial(_array_function, name) if name in numpy_functions.LOWERINGS else None


def _ufunc(
    function: Any, lowering: Lowering, builder: Builder, /, *values: Any, **keywords: Any
) -> Any:
    if len(values) != function.nin or keywords:
        raise LoweringError(f"{function.__name__} takes {function.nin} numbers in a kernel")
    return _elementwise(builder, functools.partial(lowering, builder), values)


def _array_function(name: str, builder: Builder, /, *values: Any, **keywords: Any) -> Any:
    lowering = functools.partial(_call, name, numpy_functions.LOWERINGS[name], builder, **keywords)
    return _elementwise(builder, lowering, values)


def _elementwise(builder: Builder, lowering: Lowering, values: tuple[Any, ...]) -> Any:
    """Applies a function to numbers, or to each element of small arrays, which are broadcast."""
    if not any(small_arrays.is_array(builder, x) for x in values):
        return numpy_functions.as_numpy_scalar(builder, lowering(*values))
    operands = []
    for x in values:
        is_array = small_arrays.is_array(builder, x)
        items, shape = small_arrays.as_numbers(builder, x) if is_array else ([x], [])
        operands.append(np.fromiter(items, object).reshape(shape))
    try:
        broadcast = np.broadcast(*operands)
    except ValueError as mistake:
        raise LoweringError(str(mistake)) from None
    results = [numpy_functions.as_numpy_scalar(builder, lowering(*items)) for items in broadcast]
    if not results or isinstance(results[0], complex_numbers.Complex):
        raise LoweringError("the result would be an empty or complex array; loop over the elements")
    make = functools.partial(small_arrays.from_numbers, builder, shape=broadcast.shape)
    is_pair = isinstance(results[0], tuple)
    return tuple(map(make, zip(*results, strict=True))) if is_pair else make(results)


def _operator(op: Op, builder: Builder, a: Any, b: Any, /) -> Any:
    """Lowers a function of the ``operator`` module."""
    if is_complex(a) or is_complex(b):
        return complex_numbers.binary(builder, op, a, b)
    apply = arithmetic.compare if op in arithmetic.COMPARISONS else arithmetic.binary
    return apply(builder, op, as_number(builder, a), as_number(builder, b))


def attribute(builder: Builder, owner: Number | View, name: str) -> Any:
    """Returns an attribute that numbers or real arrays have, such as ``real``, or ``MISSING``."""
    if name == "real":
        return numpy_functions.real(builder, owner)
    if isinstance(owner, View) and owner.shape:
        return MISSING
    if name == "imag":
        return numpy_functions.imag(builder, owner)
    if name == "dtype":
        return np.dtype(owner.dtype.value)
    if name not in _METHODS:
        return MISSING

    def method(builder: Builder, /, *values: Any, **keywords: Any) -> Any:
        return _call(name, _METHODS[name], builder, as_number(builder, owner), *values, **keywords)

    return Intrinsic(method, method)


def _view(builder: Builder, x: Number, dtype: Any) -> Number:
    to = as_dtype(dtype)
    if to.size != x.dtype.size or DType.BOOL in (to, x.dtype):
        raise LoweringError(
            f"view needs a number type of the same size; {x.dtype} is not like {to}"
        )
    bits = to_element(builder, x, x.dtype)
    result = builder.let(ops.BITCAST, Type(dtype_in_memory(to)), bits)
    return decode_half(builder, result, to) if to.is_half else result


def _item(builder: Builder, x: Number) -> Number:
    to = FLOAT if x.dtype.is_float else PYTHON_BOOL if x.dtype is DType.BOOL else INDEX
    return math_functions.convert(to, builder, x)


def _is_integer(builder: Builder, x: Number) -> Number:
    return cast(builder, builder.inline(library.is_integer, x), PYTHON_BOOL)


def _bit_length(builder: Builder, x: Number) -> Number:
    size = math_functions.magnitude(builder, math_functions.as_integer(builder, x))
    return math_functions.bit_count(builder, builder.inline(library.fill_low_bits, size))


_METHODS: dict[str, Lowering] = {
    "conjugate": numpy_functions.real,
    "conj": numpy_functions.real,
    "astype": numpy_functions.astype,
    "round": numpy_functions.LOWERINGS["round"],
    "clip": numpy_functions.LOWERINGS["clip"],
    "view": _view,
    "item": _item,
    "is_integer": _is_integer,
    "bit_count": math_functions.bit_count,
    "bit_length": _bit_length,
}
_OPERATORS = arithmetic.BINARY_OPERATORS | arithmetic.COMPARISONS
_LOWERINGS: dict[Any, Lowering] = {
    **complex_functions.LOWERINGS,
    **{function: functools.partial(_operator, op) for op, function in _OPERATORS.items()},
    streams.stream: random_streams.stream,
    streams.Stream: random_streams.stream,
}
