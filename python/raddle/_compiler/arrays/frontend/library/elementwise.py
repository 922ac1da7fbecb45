"""The elementwise functions, with NumPy's promotion and broadcasting."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from raddle._api.operation_table import BY_ANY_NAME, OPERATIONS
from raddle._compiler.arrays.frontend.library import half_floats
from raddle._compiler.arrays.frontend.library.conversions import (
    array,
    broadcast,
    cast,
    common_dtype,
    converted,
    rounded,
    tensor,
    with_derivative_of,
)
from raddle._compiler.arrays.frontend.library.registry import implements
from raddle._compiler.arrays.frontend.values import (
    Tensor,
    fixed,
    graph,
    held_as,
    to_dtype,
)
from raddle._compiler.arrays.ir import nodes
from raddle._compiler.arrays.ir.nodes import Node
from raddle._compiler.ir import DType, ops
from raddle._compiler.reading.errors import LoweringError

_BOOL, _INT64, _UINT64 = DType.BOOL, DType.INT64, DType.UINT64
_BFLOAT16_MAX = 2.0**128 - 2.0**120
_COMPARISONS = {"equal", "not_equal", "less", "less_equal", "greater", "greater_equal"}
_SWAPPED = {"greater": "less", "greater_equal": "less_equal"}
_ON_BOOLS = {"add": "bitwise_or", "maximum": "bitwise_or", "logical_or": "bitwise_or"}
_ON_BOOLS |= {"multiply": "bitwise_and", "minimum": "bitwise_and", "logical_and": "bitwise_and"}
_ON_BOOLS |= {"logical_xor": "bitwise_xor"}
_CONSTANT_ON_INTEGERS = {"isnan": False, "isinf": False, "isfinite": True}
_FLOAT_OF_SIZE = {1: DType.FLOAT16, 2: DType.FLOAT32, 4: DType.FLOAT64, 8: DType.FLOAT64}
# The operations whose result is one of the operands, or differs from one only in sign or fraction.
_EXACT = {"negative", "abs", "minimum", "maximum", "clip", "copysign", "floor", "ceil", "trunc"}


def on_bools(name: str) -> ops.Op:
    return ops.TABLE[_ON_BOOLS.get(name, name)]


def operand_dtype(name: str, operands: list[Tensor]) -> DType:
    """The dtype that NumPy converts the operands to."""
    dtype, promotion = common_dtype(*operands), OPERATIONS[name].promotion
    if promotion == "ToBool":
        return _BOOL
    if promotion == "BoolToInt8" and dtype is _BOOL:
        return DType.INT8
    if dtype.is_float or promotion not in ("ToFloat", "ToFloat64"):
        return dtype
    sizes = [x.dtype.size for x in operands if not x.is_weak]
    is_widest = dtype.size == 8 or promotion == "ToFloat64"
    return DType.FLOAT64 if is_widest else _FLOAT_OF_SIZE[max(sizes, default=1)]


def apply(name: str, *given: Any, dtype: Any = None) -> Tensor:
    """Calls the entry ``name`` of the table of operations."""
    operands = [*map(tensor, given)]
    if len(operands) == OPERATIONS[name].arity + 1:
        raise LoweringError(f"{name} takes its output only by keyword here; write out=")
    if len(operands) != OPERATIONS[name].arity:
        raise TypeError(f"{name} takes {OPERATIONS[name].arity} operands, not {len(operands)}")
    if name in _COMPARISONS:
        return _compare(name, *operands)
    dtype = operand_dtype(name, operands) if dtype is None else to_dtype(dtype)
    node = _compute(name, dtype, broadcast([cast(x, dtype) for x in operands]))
    if OPERATIONS[name].returns_bool:
        return Tensor(node)
    return Tensor(node, dtype) if name in _EXACT else rounded(node, dtype)


def _compute(name: str, dtype: DType, inputs: list[Node]) -> Node:
    emit, a = graph().map, inputs[0]
    if name in ("positive", "conj"):
        return a
    if name == "pow":
        return _power(*inputs)
    if dtype.is_float:
        if name.startswith("bitwise"):
            raise TypeError(f"{name} takes integers or booleans, not {dtype}")
        if name == "nextafter":
            return with_derivative_of(a, _next_after(dtype, *inputs))
        return emit(ops.TABLE[name], *inputs)
    if name in _CONSTANT_ON_INTEGERS:
        return graph().index(graph().constant(_CONSTANT_ON_INTEGERS[name], _BOOL), a.shape, ())
    if name in ("floor", "ceil", "trunc") or (name == "abs" and not dtype.is_signed):
        return a
    if name in ("bitwise_invert", "logical_not"):
        return emit(ops.XOR, a, nodes.identity(ops.AND, dtype))
    if dtype is _BOOL:
        if name == "clip":
            return emit(ops.AND, emit(ops.OR, a, inputs[1]), inputs[2])
        if on_bools(name) not in (ops.AND, ops.OR, ops.XOR):
            raise TypeError(f"{name} cannot take booleans; use ^ or ~, or cast to an integer")
        return emit(on_bools(name), *inputs)
    if name == "signbit":
        return emit(ops.LESS, a, 0)
    if name in ("negative", "abs"):
        negated = emit(ops.SUBTRACT, 0, a)
        return negated if name == "negative" else emit(ops.MAXIMUM, a, negated)
    return emit(ops.TABLE[name], *inputs)


def _next_after(dtype: DType, a: Node, b: Node) -> Node:
    emit, unsigned = graph().map, dtype.unsigned
    # A step from zero takes the sign of the goal.
    is_zero = emit(ops.EQUAL, a, 0)
    start = emit(ops.SELECT, is_zero, emit(ops.TABLE["copysign"], a, b), a)
    bits = (
        half_floats.encode(start, dtype) if dtype.is_half else emit(ops.BITCAST, start, to=unsigned)
    )
    grows = emit(ops.OR, is_zero, emit(ops.XOR, emit(ops.LESS, a, b), emit(ops.LESS, a, 0)))
    bits = emit(ops.SELECT, grows, emit(ops.ADD, bits, 1), emit(ops.SUBTRACT, bits, 1))
    moved = half_floats.decode(bits, dtype) if dtype.is_half else emit(ops.BITCAST, bits, to=dtype)
    differ = emit(ops.OR, emit(ops.LESS, a, b), emit(ops.LESS, b, a))
    return emit(ops.SELECT, differ, moved, emit(ops.SELECT, emit(ops.EQUAL, a, a), b, a))


def _compare(name: str, a: Tensor, b: Tensor) -> Tensor:
    """Integers compare by value, whatever their dtypes."""
    if name in _SWAPPED:
        name, a, b = _SWAPPED[name], b, a
    op, emit, dtype = ops.TABLE[name], graph().map, common_dtype(a, b)
    if not a.dtype.is_float and not b.dtype.is_float:
        if dtype.is_float or not all(_always_fits(x, dtype) for x in (a, b)):
            dtype = _UINT64 if _UINT64 in (a.dtype, b.dtype) else _INT64
        dtype = DType.UINT8 if dtype is _BOOL else dtype
        left, right = broadcast([a.node, b.node])
        result = emit(op, graph().cast(left, dtype), graph().cast(right, dtype))
        for x, if_negative in [(left, name != "equal"), (right, name == "not_equal")]:
            if dtype is _UINT64 and x.dtype.is_signed:
                result = emit(ops.SELECT, emit(ops.LESS, x, 0), if_negative, result)
        return Tensor(result)
    return Tensor(emit(op, *broadcast([cast(a, dtype), cast(b, dtype)])))


def _always_fits(x: Tensor, dtype: DType) -> bool:
    if not x.is_weak or x.dtype in (dtype, _BOOL):
        return True
    least, greatest = dtype.bounds
    return isinstance(x.node, nodes.Constant) and least <= x.node.value <= greatest


def _power(base: Node, exponent: Node) -> Node:
    emit = graph().map
    known = exponent.value if isinstance(exponent, nodes.Constant) else None
    one = graph().index(graph().constant(1, base.dtype), base.shape or exponent.shape, ())
    if base.dtype.is_float:
        if known == 0.5:
            return emit(ops.SQRT, base)
        if known in range(-ops.MAX_MULTIPLIED_POWER, 0):
            # Inverting first keeps a tiny result from becoming 0 through an infinite divisor.
            return _power(emit(ops.DIVIDE, 1, base), graph().constant(-(known or 0), base.dtype))
        if isinstance(base, nodes.Constant) and base.value == 2:
            return emit(ops.TABLE["exp2"], exponent)
        if known not in range(ops.MAX_MULTIPLIED_POWER + 1):
            return emit(ops.POW, base, exponent)
    elif exponent.dtype.is_signed:
        is_natural = emit(ops.LESS_EQUAL, 0, exponent)
        graph().require(
            graph().reduce(ops.AND, is_natural, range(len(is_natural.shape))),
            ValueError,
            "Integers to negative integer powers are not allowed.",
        )
    if known is None and isinstance(base, nodes.Constant) and base.value == 2:
        return emit(ops.LEFT_SHIFT, one, exponent)
    result = one
    for bit in range(exponent.dtype.bits if known is None else max(int(known), 0).bit_length()):
        if known is None:
            is_set = emit(ops.NOT_EQUAL, emit(ops.AND, exponent, 1 << bit), 0)
            result = emit(ops.SELECT, is_set, emit(ops.MULTIPLY, result, base), result)
        elif int(known) >> bit & 1:
            result = base if result is one else emit(ops.MULTIPLY, result, base)
        base = emit(ops.MULTIPLY, base, base)
    return result


for _alias, _entry in BY_ANY_NAME.items():
    implements(_alias)(functools.partial(apply, _entry.name))


def select(condition: Any, yes: Any, no: Any) -> Tensor:
    yes, no = tensor(yes), tensor(no)
    dtype = common_dtype(yes, no)
    inputs = broadcast([cast(tensor(condition), _BOOL), cast(yes, dtype), cast(no, dtype)])
    return Tensor(graph().map(ops.SELECT, *inputs, to=held_as(dtype)), dtype)


@implements("clip", ".clip")
def clip(x: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    x = array(x)
    result = x.like(x.node)
    for name, bound, other_name in [("maximum", a_min, min), ("minimum", a_max, max)]:
        bound = other_name if bound is None else bound
        # As in NumPy, a Python int that lies outside the dtype's range does not limit anything.
        if isinstance(bound, int) and result.dtype.is_integer:
            least, greatest = result.dtype.bounds
            if bound <= least if name == "maximum" else bound >= greatest:
                continue
        result = result if bound is None else apply(name, result, bound)
    return result


@implements("astype", ".astype")
def astype(x: Any, dtype: Any, copy: bool = True) -> Tensor:
    x = array(x)
    return x if not copy and x.dtype is to_dtype(dtype) else converted(x, to_dtype(dtype))


@implements("round", "around", ".round")
def round_(x: Any, decimals: Any = 0) -> Any:
    x, digits = array(x), fixed(decimals, "the number of decimals")
    if not x.dtype.is_float and digits >= 0:
        return x.like(x.node)
    scale = 10.0 ** abs(digits)
    if digits == 0:
        return apply("rint", x)
    up, down = ("multiply", "divide") if digits > 0 else ("divide", "multiply")
    scaled = apply(up, x, scale)
    result = select(apply("isfinite", scaled), apply(down, apply("rint", scaled), scale), x)
    return converted(result, x.dtype)


@implements("isclose")
def isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Any:
    left: Any = tensor(a)
    right: Any = apply("multiply", b, 1.0)
    is_near = (abs(left - right) <= atol + rtol * abs(right)) & apply("isfinite", right)
    result = is_near | (left == right)
    return result | (apply("isnan", left) & apply("isnan", right)) if equal_nan else result


@implements("nan_to_num")
def nan_to_num(x: Any, *, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    x = array(x)
    if not x.dtype.is_float:
        return x.like(x.node)
    greatest = _BFLOAT16_MAX if x.dtype is DType.BFLOAT16 else float(np.finfo(x.dtype.value).max)
    result = select(x == math.inf, greatest if posinf is None else posinf, x)
    result = select(x == -math.inf, -greatest if neginf is None else neginf, result)
    return converted(select(apply("isnan", x), nan, result), x.dtype)


def _ignoring_nan(name: str, a: Any, b: Any) -> Tensor:
    return select(apply("isnan", a), b, select(apply("isnan", b), a, apply(name, a, b)))


def _as_float(x: Any) -> Tensor:
    return converted(x, operand_dtype("sqrt", [tensor(x)]))


def _scaled(factor: float, x: Any) -> Tensor:
    floats = _as_float(x)
    return converted(converted(floats, held_as(floats.dtype)) * factor, floats.dtype)


implements("fmin")(functools.partial(_ignoring_nan, "minimum"))
implements("fmax")(functools.partial(_ignoring_nan, "maximum"))
implements("fabs")(lambda x: apply("abs", _as_float(x)))
implements("deg2rad", "radians")(functools.partial(_scaled, math.pi / 180))
implements("rad2deg", "degrees")(functools.partial(_scaled, 180 / math.pi))
implements("divmod")(lambda a, b: (apply("floor_divide", a, b), apply("remainder", a, b)))
implements("real")(array)
