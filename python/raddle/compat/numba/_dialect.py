"""Where the kernel languages of Numba's targets differ from raddle's."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from raddle._compiler import ir
from raddle._compiler.frontend import intrinsics
from raddle._compiler.frontend.builder import Builder
from raddle._compiler.frontend.extensions import Dialect, Intrinsic
from raddle._compiler.frontend.functions import calls, math_functions
from raddle._compiler.frontend.lower import KernelDefinition
from raddle._compiler.frontend.scalars import arithmetic
from raddle._compiler.frontend.scalars.conversions import cast, unchecked_cast
from raddle._compiler.frontend.values import BOOL, INDEX, INT, PYTHON_BOOL, Number, Type, promote
from raddle._compiler.ir import DType, ops
from raddle._compiler.ir.liveness import Liveness
from raddle._compiler.kernel import Kernel
from raddle.compat.numba import _barriers, _overloads
from raddle.compat.numba._plain_python import BEHAVIOURS

_FENCE_IN_C = """#ifdef __CUDACC__
__threadfence();
#else
mem_fence(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
#endif"""
_INT64, _UINT64 = Type(DType.INT64), Type(DType.UINT64)
# The functions that convert several arguments to one type.
_PROMOTING = {min, max, math.atan2, math.copysign, math.fmod, math.hypot, math.pow, math.remainder}
# The ufuncs whose result may not fit the type of their integer operands.
_WRAPPING: dict[np.ufunc, ir.Op] = {
    np.add: ops.ADD,
    np.subtract: ops.SUBTRACT,
    np.multiply: ops.MULTIPLY,
    np.power: ops.POW,
    np.left_shift: ops.LEFT_SHIFT,
}


def intrinsic(
    name: str, lower: Callable[..., Any], interpreted: Callable[..., Any] | None = None
) -> Intrinsic:
    """Returns a function that only kernels can call. Under ``interpret`` it is plain Python."""

    def function(*args: Any, **keywords: Any) -> Any:
        intrinsics.running(name)
        if behaviour := interpreted or BEHAVIOURS.get(name):
            return behaviour(*args, **keywords)
        raise NotImplementedError(f"interpret cannot run {name}")

    function.__name__ = function.__qualname__ = name
    return Intrinsic(function, lower)


def lower_fence(builder: Builder) -> None:
    """Orders this work-item's earlier memory accesses before its later ones."""
    builder.body.append(ir.InlineCode("fence seq_cst", _FENCE_IN_C, position=builder.position))


class WideIntegers(Dialect):
    """Numba does integer arithmetic in 64 bits, and an integer that is narrowed wraps around."""

    wraps_integers = True

    def operands(self, builder: Builder, op: ir.Op, a: Number, b: Number) -> tuple[Number, Number]:
        common = promote(a.type, b.type)
        stays_bool = common == BOOL and op in arithmetic.BITWISE
        is_wide = common.weakness or common.dtype.is_float or common.dtype.size == 8
        if is_wide or stays_bool or op in arithmetic.COMPARISONS:
            return a, b
        to = _UINT64 if _is_unsigned(a) and _is_unsigned(b) else _INT64
        return cast(builder, a, to), cast(builder, b, to)

    def adapt_call(
        self, builder: Builder, function: Any, arguments: list[Any]
    ) -> tuple[Any, list[Any]]:
        if not builder.is_in_library:
            _overloads.refuse_if_extended(function, arguments)
        return function, arguments


class CudaDialect(WideIntegers):
    """All of Numba's typing, in which a Python number is an int64 or a float64 like any other."""

    allows_unset = True

    def __init__(self, dynamic_shared_bytes: int, debug: bool) -> None:
        self.dynamic_shared_bytes, self.checks_divisors = dynamic_shared_bytes, debug
        # Whether the kernel may take a lock, and so wait for another work-item.
        self.may_lock = False

    def merged_type(self, builder: Builder, a: Type, b: Type) -> Type:
        if builder.is_in_library or (a.weakness and b.weakness):
            return promote(a, b)
        return promote(*(x if x == PYTHON_BOOL else Type(x.dtype) for x in (a, b)))

    def operands(self, builder: Builder, op: ir.Op, a: Number, b: Number) -> tuple[Number, Number]:
        if self.checks_divisors and op in (ops.DIVIDE, ops.FLOOR_DIVIDE, ops.REMAINDER):
            builder.require(cast(builder, b, BOOL), ZeroDivisionError, "division by zero")
        if builder.is_in_library or (a.type.weakness and b.type.weakness):
            return a, b
        if op is ops.POW and a.dtype.is_float and not b.dtype.is_float:
            return a, cast(builder, b, Type(a.dtype))
        if a.dtype.is_float or b.dtype.is_float:
            if op in arithmetic.COMPARISONS and (_holds(a.dtype, b) or _holds(b.dtype, a)):
                return a, b
            to = self.merged_type(builder, a.type, b.type)
        elif op in arithmetic.COMPARISONS or op is ops.DIVIDE or a.dtype is b.dtype is DType.BOOL:
            return super().operands(builder, op, a, b)
        elif op in (ops.LEFT_SHIFT, ops.RIGHT_SHIFT):
            to = _UINT64 if _is_unsigned(a) else _INT64
        else:
            to = _UINT64 if _is_unsigned(a) and _is_unsigned(b) else _INT64
        return unchecked_cast(builder, a, to), unchecked_cast(builder, b, to)

    def adapt_call(
        self, builder: Builder, function: Any, arguments: list[Any]
    ) -> tuple[Any, list[Any]]:
        function, arguments = super().adapt_call(builder, function, arguments)
        if isinstance(function, np.ufunc) and len(arguments) == function.nin + 1 == function.nargs:
            return intrinsic(function.__name__, _lower_into), [function, *arguments]
        if builder.is_in_library or not all(isinstance(x, Number) for x in arguments):
            return function, arguments
        if function is range or getattr(function, "__name__", None) == "prange":
            return range, [
                cast(builder, x, INDEX) if x.dtype.is_float and not x.is_whole else x
                for x in arguments
            ]
        if function is int and len(arguments) == 1 and _is_unsigned(arguments[0]):
            return np.dtype(arguments[0].dtype.unsigned.value).type, arguments
        are_single = {x.type for x in arguments} == {Type(DType.FLOAT32)}
        if are_single and (function is float or function is complex):
            return np.float32 if function is float else np.complex64, arguments
        if function is round and len(arguments) == 2 and arguments[0].dtype.is_float:
            return intrinsic("round", _lower_round), arguments
        are_typed_integers = all(x.dtype.is_integer and not x.type.weakness for x in arguments)
        if isinstance(function, np.ufunc) and function in _WRAPPING and are_typed_integers:
            return intrinsic(function.__name__, _lower_wrapping), [function, *arguments]
        promotes = isinstance(function, np.ufunc) or (
            callable(function) and isinstance(function, Hashable) and function in _PROMOTING
        )
        if promotes and not all(x.type.weakness for x in arguments):
            return function, [
                cast(builder, x, Type(x.dtype)) if x.type.weakness else x for x in arguments
            ]
        return function, arguments

    def finish(self, builder: Builder) -> None:
        kernel = builder.kernel
        # `a[j] += v` is a load and a store in CUDA.
        ir.rewrite(kernel.top.body, lambda s: s.non_atomic if isinstance(s, ir.Update) else [s])
        _barriers.make_uniform(builder)
        kernel.top.body[:0], builder.prologue = builder.prologue, []
        _initialize_unset(kernel)


def _lower_round(builder: Builder, x: Number, digits: Number) -> Number:
    """Numba scales and rounds in float64, whatever the number's type."""
    rounded = math_functions.LOWERINGS[round](
        builder, cast(builder, x, Type(DType.FLOAT64)), digits
    )
    return cast(builder, rounded, x.type)


def _lower_into(builder: Builder, ufunc: np.ufunc, /, *arguments: Any) -> Any:
    """Numba takes a ufunc's output as its last positional argument."""
    *inputs, out = arguments
    keywords = {"out": out}
    dtypes = [x.dtype for x in inputs if isinstance(getattr(x, "dtype", None), DType)]
    if len(dtypes) == ufunc.nin and all(dtype.size == 1 for dtype in dtypes):
        result = ufunc.resolve_dtypes((*(np.dtype(dtype.value) for dtype in dtypes), None))[-1]
        # NumPy takes the sine of a byte in float16, for which Numba has no loop.
        keywords |= {"dtype": np.float32} if result == np.float16 else {}
    return calls.call(builder, ufunc, inputs, keywords)


def _lower_wrapping(builder: Builder, ufunc: np.ufunc, a: Number, b: Number) -> Number:
    """Unlike its operator, a ufunc wraps around in the type of its operands."""
    result = arithmetic.binary(builder, _WRAPPING[ufunc], a, b)
    return unchecked_cast(builder, result, promote(a.type, b.type))


def _is_unsigned(x: Number) -> bool:
    """Numba types a literal as uint64 only if int64 cannot hold it."""
    if x.type == INT and x.constant is not None:
        return bool(x.constant >= 2**63)
    return x.dtype.is_integer and not x.dtype.is_signed


def _holds(dtype: DType, x: Number) -> bool:
    """Whether ``x`` is a literal that float32 holds, so that a comparison needs no float64."""
    is_literal = x.type.weakness is not None and x.constant is not None and abs(x.constant) < 2**24
    return dtype is DType.FLOAT32 and is_literal and float(np.float32(x.constant)) == x.constant


def _initialize_unset(kernel: ir.Kernel) -> None:
    """Sets each variable to zero that some path reads before assigning it."""
    start = ir.Block([], position=kernel.top.position)
    kernel.top.body.insert(0, start)
    unset = sorted(Liveness(kernel).after[start], key=lambda x: x.name)
    kernel.top.body[:1] = [
        ir.Let(
            x,
            ops.COPY,
            (ir.Const(np.zeros((), x.dtype.value).item(), x.dtype),),
            position=start.position,
        )
        for x in unset
    ]


class DialectKernel(Kernel):
    def __init__(self, function: Callable[..., Any], dialect: Dialect) -> None:
        super().__init__(function)
        self._dialect = dialect

    def _definition(self) -> KernelDefinition:
        return super()._definition()._replace(dialect=self._dialect)
