"""Lowers calls to the built-in, ``math``, NumPy and raddle functions that a kernel may use."""

from __future__ import annotations

import functools
import inspect
import math
from collections.abc import Callable
from dataclasses import replace
from types import FunctionType
from typing import Any

import numpy as np

from raddle._compiler.frontend import conversions as checks
from raddle._compiler.frontend import intrinsics, library, updates
from raddle._compiler.frontend.builder import Builder
from raddle._compiler.frontend.source import Refusal
from raddle._compiler.frontend.values import (
    BOOL,
    FLOAT,
    INDEX,
    PYTHON_BOOL,
    Number,
    Type,
    View,
    describe,
    from_python,
    is_half,
    promote,
)
from raddle._compiler.ir import nodes as ir
from raddle._compiler.ir.nodes import SIZES, Argument, Const, Id, is_float
from raddle._raddle import Function

# The most that every device offers.
SPACE_LIMITS = {"shared": 32 << 10, "local": 16 << 10}

Handler = Callable[..., Any]
# By function, or by name for those of NumPy's and ours that differ from `math`'s.
HANDLERS: dict[Any, Handler] = {}


def call(builder: Builder, function: Any, arguments: list[Any], keywords: dict[str, Any]) -> Any:
    if isinstance(function, intrinsics.Declared):
        return _call_declared(builder, function, arguments, keywords)
    function = getattr(function, "py_func", function)
    if is_numpys := isinstance(function, np.ufunc | Function):
        if len(arguments) != function.nin or keywords:
            raise Refusal(f"{function.__name__} takes {function.nin} numbers in a kernel")
        name = function.__name__.replace("arc", "a")
        handler = HANDLERS.get(name) or HANDLERS.get(getattr(math, name, None))
    else:
        handler = HANDLERS.get(function) if callable(function) else None
    if _named_dtype(function) or (isinstance(function, type) and issubclass(function, np.generic)):
        handler = functools.partial(_convert, Type(dtype_name(function)))
    if handler is None:
        if isinstance(function, FunctionType):
            return builder.inline(function, *arguments, **keywords)
        raise Refusal(f"{describe(function)} cannot be called in a kernel")
    try:
        inspect.signature(handler).bind(builder, *arguments, **keywords)
    except TypeError as mistake:
        raise Refusal(f"{describe(function)}: {mistake}") from None
    result = handler(builder, *arguments, **keywords)
    if is_numpys and isinstance(result, Number):
        # NumPy's functions give NumPy's scalars, even for Python's numbers.
        if result.type.weakness:
            return builder.cast(result, Type(result.type.dtype))
        return replace(result, python_int_flag=None)
    return result


def _call_declared(
    builder: Builder, declared: intrinsics.Declared, arguments: list[Any], keywords: dict[str, Any]
) -> Any:
    def converted(value: Any, dtype: str, ndim: int) -> Any:
        if ndim == 0:
            return builder.cast(number(builder, value), Type(dtype))
        if not isinstance(value, View) or (value.dtype, len(value.shape)) != (dtype, ndim):
            own = f" of {value.dtype}" if isinstance(value, View) else ""
            raise Refusal(
                f"the signature has a {ndim}-d array of {dtype}, not {describe(value)}{own}"
            )
        return value

    def convert(values: list[Any]) -> list[Any]:
        if len(values) != len(declared.parameters):
            raise Refusal(
                f"the signature has {len(declared.parameters)} arguments, not {len(values)}"
            )
        return [converted(x, *own) for x, own in zip(values, declared.parameters, strict=True)]

    result = builder.inline_call(builder, declared.py_func, arguments, keywords, convert=convert)
    return converted(result, *declared.result) if declared.result else result


def number(builder: Builder, value: Any) -> Number:
    """A 0-d array counts as its element."""
    if isinstance(value, View) and not value.shape:
        return builder.access("load", value)
    if not isinstance(value, Number):
        raise Refusal(f"a number is needed here, not {describe(value)}")
    return value


def indexed(builder: Builder, value: Any, key: Any) -> View:
    if not isinstance(value, View):
        raise Refusal(f"an array is needed here, not {describe(value)}")
    indices = [
        builder.index(number(builder, x)) for x in (key if isinstance(key, tuple) else [key])
    ]
    if len(indices) > len(value.shape):
        raise Refusal(f"{len(indices)} indices are too many for {describe(value)}")
    return View(value.array, value.dtype, value.argument, (*value.indices, *indices))


def element(builder: Builder, value: Any, key: Any) -> View:
    view = indexed(builder, value, key)
    if view.shape:
        raise Refusal(
            f"a kernel writes one element at a time, and {describe(value)} needs more indices"
        )
    return view


def _named_dtype(value: Any) -> str:
    """NumPy's dtypes have their name as an attribute, and so do Numba's types."""
    name = getattr(value, "name", None)
    return name if isinstance(name, str) and name in SIZES else ""


def dtype_name(value: Any) -> str:
    try:
        name = np.dtype(value).name if isinstance(value, type | str) else _named_dtype(value)
    except (TypeError, ValueError, SyntaxError):
        name = ""
    if name not in SIZES:
        raise Refusal(f"{describe(value)} is not a real dtype")
    return name


def _handles(*functions: Any) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        HANDLERS.update(dict.fromkeys(functions, handler))
        return handler

    return register


def _convert(to: Type, builder: Builder, x: Any, /) -> Number:
    if to == FLOAT and isinstance(x, str) and x.lstrip("+-") in ("inf", "nan"):
        x = from_python(float(x))
    x = number(builder, x)
    if to == INDEX or (x.type == FLOAT and "int" in to.dtype):
        return checks.exact_integer(builder, x, to)
    if "int" in to.dtype:
        checks.require_unrounded(builder, x)
    # A Python int wraps around here, though NumPy raises, since hashes of ids rely on that.
    return builder.unchecked_cast(x, to)


HANDLERS |= {
    kind: functools.partial(_convert, to)
    for kind, to in [(int, INDEX), (float, FLOAT), (bool, PYTHON_BOOL)]
}


def _place(name: str, builder: Builder, d: Any = None, /) -> Number:
    """An id or size along dimension ``d``. Beyond the launch's dimensions, these are 0 and 1."""

    def along(axis: int) -> Number:
        groups, size = (Number(Argument(first + axis), INDEX) for first in (0, 3))
        if name.endswith("_id"):
            return Number(Id(name.removesuffix("_id"), axis), INDEX)
        if name == "global_size":
            return (
                builder.extent[-1 - axis]
                if builder.extent
                else builder.arithmetic("multiply", groups, size)
            )
        return size if name == "local_size" else groups

    d = builder.index(from_python(0) if d is None else number(builder, d))
    result = Number(Const(int(not name.endswith("_id")), "int64"), INDEX)
    builder.highest_dimension = max(builder.highest_dimension, d.constant or 0)
    for own in range(builder.ndim):
        if d.constant in (None, own):
            result = builder.select(
                builder.compare("equal", d, from_python(own)), along(builder.ndim - 1 - own), result
            )
    return result


for _name in ("global_id", "local_id", "group_id", "global_size", "local_size", "num_groups"):
    HANDLERS[getattr(intrinsics, _name)] = functools.partial(_place, _name)
HANDLERS[intrinsics.launch_ndim] = lambda builder: from_python(builder.ndim)
HANDLERS[intrinsics.narrow_launch] = lambda builder, extent: setattr(builder, "extent", extent)
HANDLERS[intrinsics.fence] = lambda builder: builder.body.append(ir.Fence())


@_handles(intrinsics.barrier)
def _barrier(builder: Builder) -> None:
    builder.kernel.group_site = builder.kernel.group_site or builder.site
    builder.body.append(ir.Barrier(builder.site))


def _allocate(space: str, builder: Builder, shape: Any, dtype: Any) -> View:
    kernel, dtype = builder.kernel, dtype_name(dtype)
    lengths = [
        builder.index(number(builder, x)).constant
        for x in (shape if isinstance(shape, tuple) else [shape])
    ]
    if not all(length is not None and length > 0 for length in lengths):
        raise Refusal(f"a {space} array needs a shape of positive constants")
    start = kernel.space_bytes[space]
    kernel.space_bytes[space] += -(-math.prod(lengths) * SIZES[dtype] // 16) * 16
    if kernel.space_bytes[space] > SPACE_LIMITS[space]:
        raise Refusal(
            f"the {space} arrays take {kernel.space_bytes[space]} bytes;"
            f" the limit is {SPACE_LIMITS[space]}"
        )
    if space == "shared":
        kernel.group_site = kernel.group_site or builder.site
    strides = [SIZES[dtype] * math.prod(lengths[axis + 1 :]) for axis in range(len(lengths))]
    own_shape, own_strides = (
        tuple(Const(n, "int64") for n in numbers) for numbers in (lengths, strides)
    )
    name, stored = f"{space}{len(kernel.arrays)}", "uint16" if is_half(dtype) else dtype
    kernel.arrays.append(ir.Array(name, stored, space, own_shape, own_strides, start))
    return View(kernel.arrays[-1], dtype)


HANDLERS[intrinsics.shared] = functools.partial(_allocate, "shared")
HANDLERS[intrinsics.local] = functools.partial(_allocate, "local")


def _atomic(
    op: str, builder: Builder, array: Any, index: Any, value: Any, *, expected: Any = None
) -> Number:
    view = element(builder, array, index)
    if SIZES[view.dtype] < 4 or view.array.space == "local":
        raise Refusal(
            "atomics need an argument or shared array of 32 or 64 bits,"
            f" not a {view.array.space} one of {view.dtype}"
        )
    updates.note_update(builder, view)
    return builder.access(
        op, view, *(number(builder, x) for x in (value, expected) if x is not None)
    )


for _name in ("add", "min", "max", "exchange"):
    HANDLERS[getattr(intrinsics.atomic, _name)] = functools.partial(_atomic, _name)


@_handles(intrinsics.atomic.compare_exchange)
def _compare_exchange(
    builder: Builder, array: Any, index: Any, expected: Any, value: Any
) -> Number:
    return _atomic(
        "compare_exchange", builder, array, index, value, expected=number(builder, expected)
    )


@_handles(intrinsics.primitive)
def _primitive(builder: Builder, op: str, dtype: Any, *operands: Number) -> Number:
    result = dtype.type if isinstance(dtype, Number) else Type(dtype_name(dtype))
    if op == "cast":
        return builder.cast(operands[0], result)
    return builder.let(op, result, *(builder.cast(x, operands[0].type) for x in operands))


@_handles(len)
def _len(builder: Builder, value: Any, /) -> Any:
    if isinstance(value, View) and value.shape:
        return value.shape[0]
    if not isinstance(value, tuple):
        raise Refusal(f"{describe(value)} has no length")
    return from_python(len(value))


@_handles(abs, "abs", "absolute")
def _abs(builder: Builder, value: Any, /) -> Number:
    x = builder.positive(number(builder, value))
    if is_float(x.type.dtype):
        return replace(x, operand=builder.let("abs", x.type, x).operand)
    return (
        x
        if x.type == BOOL
        else builder.select(builder.compare("less", x, from_python(0)), builder.negative(x), x)
    )


def _extreme(is_least: bool, builder: Builder, first: Any, /, *others: Any) -> Number:
    """As in Python, a later number replaces an earlier one only if it compares beyond it."""
    candidates = (first, *others) if others else first
    if not isinstance(candidates, tuple) or not candidates:
        raise Refusal(f"min and max take several numbers, not {describe(first)}")
    best, *rest = (number(builder, x) for x in candidates)
    for x in rest:
        best = builder.select(
            builder.compare("less", *((x, best) if is_least else (best, x))), x, best
        )
    return best


HANDLERS |= {min: functools.partial(_extreme, True), max: functools.partial(_extreme, False)}


@_handles(round)
def _round(builder: Builder, value: Any, /, ndigits: Any = None) -> Any:
    x = builder.positive(number(builder, value))
    if ndigits is None:
        if is_float(x.type.dtype):
            x = replace(x, operand=builder.let("rint", x.type, x).operand)
        return checks.exact_integer(builder, x, INDEX)
    digits = builder.index(number(builder, ndigits))
    if not is_float(x.type.dtype):
        digits = _extreme(True, builder, digits, from_python(0))
    # Greater powers of ten are not exact.
    most = 22 if is_float(x.type.dtype) else 18
    for pair in [(from_python(-most), digits), (digits, from_python(most))]:
        message = f"round takes {-most} to {most} digits in a kernel, not {{}}"
        builder.require(builder.compare("less_equal", *pair), ValueError, message, digits)
    if not is_float(x.type.dtype):
        scale = builder.inline(
            library.power, builder.index(from_python(10)), builder.negative(digits)
        )
        return builder.unchecked_cast(builder.inline(library.round_integer, x, scale), x.type)
    if digits.constant is None:
        scale = builder.inline(library.power_of_ten, digits)
    else:
        scale = from_python(10.0 ** min(abs(digits.constant), most))
    rounding = library.round_as_python if x.type == FLOAT else library.round_as_numpy
    return builder.inline(rounding, x, digits, scale)


@_handles(divmod)
def _divmod(builder: Builder, a: Any, b: Any, /) -> tuple[Number, ...]:
    operands = number(builder, a), number(builder, b)
    return tuple(builder.arithmetic(op, *operands) for op in ("floor_divide", "remainder"))


@_handles(pow, "pow", "power")
def _pow(builder: Builder, a: Any, b: Any, /) -> Number:
    return builder.arithmetic("pow", number(builder, a), number(builder, b))


@_handles("remainder")
def _remainder(builder: Builder, a: Any, b: Any, /) -> Number:
    return builder.arithmetic("remainder", number(builder, a), number(builder, b))


@_handles("fmod")
def _fmod(builder: Builder, *values: Any) -> Any:
    operands = [number(builder, x) for x in values]
    common = promote(*(x.type for x in operands))
    if is_float(common.dtype):
        return _math("fmod", 2, builder, *operands)
    builder.require_divisor(operands[1])
    return builder.inline(library.fmod, *(builder.cast(x, common) for x in operands))


def _floats(builder: Builder, values: tuple[Any, ...], count: int) -> list[Number]:
    """The operands in their common type, which is float64 for integers."""
    if len(values) != count:
        raise Refusal(f"this function takes {count} arguments in a kernel, not {len(values)}")
    numbers = [number(builder, x) for x in values]
    common = functools.reduce(promote, (x.type for x in numbers))
    return [
        builder.cast(x, common if is_float(common.dtype) else promote(common, FLOAT))
        for x in numbers
    ]


def _math(op: str, count: int, builder: Builder, *values: Any) -> Number:
    operands = _floats(builder, values, count)
    return builder.rounded(op, operands[0].type, *operands)


def _whole(op: str, builder: Builder, value: Any, /) -> Number:
    """NumPy's ``floor``, ``ceil`` or ``trunc``."""
    x = number(builder, value)
    return builder.let(op, x.type, x) if is_float(x.type.dtype) else x


def _whole_as_int(op: str, builder: Builder, value: Any, /) -> Number:
    """``math.floor``, ``ceil`` or ``trunc``.

    Python returns an int. The kernel keeps a float argument's type, and marks the result as usable
    where an integer is needed.
    """
    given = number(builder, value)
    if given.is_whole:
        return given
    x = _whole(op, builder, given)
    if is_float(x.type.dtype):
        yes = Number(Const(True, "bool"), BOOL)
        return replace(x, is_whole=True, is_exact=True, python_int_flag=yes)
    return x if x.type.dtype == "uint64" else builder.cast(x, INDEX)


def _from_library(
    function: Any, count: int, builder: Builder, *values: Any, **keywords: Any
) -> Any:
    result = builder.inline(function, *_floats(builder, values, count), **keywords)
    is_bool = isinstance(result, Number) and result.type == BOOL
    return builder.cast(result, PYTHON_BOOL) if is_bool else result


for _op, _count in (ir.MATH | {"sqrt": 1, "abs": 1, "copysign": 2}).items():
    if _op not in ("floor_divide", "remainder"):
        HANDLERS[getattr(math, {"tgamma": "gamma", "abs": "fabs"}.get(_op, _op))] = (
            functools.partial(_math, _op, _count)
        )
for _op in ("floor", "ceil", "trunc"):
    HANDLERS[_op] = functools.partial(_whole, _op)
    HANDLERS[getattr(math, _op)] = functools.partial(_whole_as_int, _op)
for _name in ("isnan", "isinf", "isfinite", "degrees", "radians", "modf", "frexp", "ulp"):
    HANDLERS[getattr(math, _name)] = functools.partial(_from_library, getattr(library, _name), 1)
HANDLERS[math.remainder] = functools.partial(_from_library, library.ieee_remainder, 2)
HANDLERS[math.isclose] = functools.partial(_from_library, library.isclose, 2)


@_handles(math.log)
def _log(builder: Builder, x: Any, base: Any = None, /) -> Number:
    natural = _math("log", 1, builder, x)
    return (
        natural
        if base is None
        else builder.arithmetic("divide", natural, _math("log", 1, builder, base))
    )


@_handles(math.hypot)
def _hypot(builder: Builder, first: Any, /, *others: Any) -> Number:
    return functools.reduce(
        functools.partial(_math, "hypot", 2, builder), others, _math("abs", 1, builder, first)
    )


@_handles(math.ldexp)
def _ldexp(builder: Builder, x: Any, exponent: Any, /) -> Any:
    return builder.inline(
        library.ldexp, *_floats(builder, (x,), 1), builder.index(number(builder, exponent))
    )


@_handles(math.nextafter)
def _nextafter(builder: Builder, x: Any, y: Any, /) -> Any:
    x, y = _floats(builder, (x, y), 2)
    if is_half(x.type.dtype):
        raise Refusal(f"nextafter and ulp need float32 or float64, not {x.type.dtype}")
    return builder.inline(library.nextafter, x, y, np.dtype(f"i{SIZES[x.type.dtype]}"))
