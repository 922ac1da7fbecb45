"""``cuda.atomic``. Each function returns the element's old value."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from raddle._compiler import ir
from raddle._compiler.frontend import intrinsics
from raddle._compiler.frontend.builder import Builder
from raddle._compiler.frontend.extensions import Intrinsic
from raddle._compiler.frontend.functions import calls
from raddle._compiler.frontend.operations.indexing import element_in_memory
from raddle._compiler.frontend.scalars.accesses import as_number, load
from raddle._compiler.frontend.scalars.arithmetic import compare, select
from raddle._compiler.frontend.scalars.conversions import assign, cast
from raddle._compiler.frontend.values import BOOL, Number, Type, View, describe, literal
from raddle._compiler.ir import Op, ops
from raddle._compiler.reading.errors import LoweringError
from raddle.compat.numba._dialect import CudaDialect, intrinsic

# Receives the builder, the element as a 0-d view, and the values in the element's type.
_Lowering = Callable[..., Number]
# Computes an element's new value from the builder, its old value and the operand.
_Formula = Callable[[Builder, Number, Number], Number]


def _lower(lowering: _Lowering, builder: Builder, array: Any, index: Any, *values: Any) -> Number:
    view = element_in_memory(builder, array, index)
    if view is None:
        raise LoweringError(
            f"an atomic needs one element, and an index for each axis of {describe(array)}"
        )
    operands = [cast(builder, as_number(builder, x), Type(view.dtype)) for x in values]
    return lowering(builder, view, *operands)


def _atomic(name: str, lowering: _Lowering) -> Intrinsic:
    def lower(builder: Builder, ary: Any, idx: Any, val: Any) -> Number:
        return _lower(lowering, builder, ary, idx, val)

    return intrinsic(f"atomic.{name}", lower)


def _native(function: Any, builder: Builder, view: View, *values: Number) -> Number:
    old: Number = calls.call(builder, function, [view, (), *values], {})
    return old


def _subtract(builder: Builder, view: View, x: Number) -> Number:
    if x.dtype.is_float:
        negated = builder.let(ops.NEGATIVE, x.type, x)
    else:
        negated = builder.let(ops.SUBTRACT, x.type, _constant(builder, 0, x), x)
    return _native(intrinsics.atomic.add, builder, view, negated)


def _unless_nan(function: Any, builder: Builder, view: View, x: Number) -> Number:
    """Numba's atomic ``max`` and ``min`` keep an element that is NaN. raddle's replace it."""
    if not x.dtype.is_float:
        return _native(function, builder, view, x)
    old = Number(builder.variable(x.dtype), x.type)
    assign(builder, old, load(builder, view))
    is_number = compare(builder, ops.EQUAL, old, old)
    branch = ir.If(is_number.operand, [], [], position=builder.position)
    with builder.into(branch.then):
        assign(builder, old, _native(function, builder, view, x))
    builder.body.append(branch)
    return old


def _retry(formula: _Formula, builder: Builder, view: View, x: Number) -> Number:
    """Repeats a compare-and-swap until no other thread has changed the element meanwhile."""
    if not x.dtype.is_integer:
        raise LoweringError(f"this atomic needs an array of integers, not of {x.dtype}")
    old = Number(builder.variable(x.dtype), x.type)
    assign(builder, old, load(builder, view))
    loop = ir.Loop([], trip_count=2, position=builder.position)
    done = builder.block(loop)
    with builder.into(loop.body):
        new = formula(builder, old, x)
        found = _native(intrinsics.atomic.compare_exchange, builder, view, old, new)
        builder.exit_if(builder.let(ops.EQUAL, BOOL, found, old), done)
        assign(builder, old, found)
    builder.body.append(done)
    return old


def _bitwise(op: Op) -> _Lowering:
    return functools.partial(_retry, lambda builder, old, x: builder.let(op, x.type, old, x))


def _constant(builder: Builder, value: int, like: Number) -> Number:
    return cast(builder, literal(value), like.type)


def _increment(builder: Builder, old: Number, limit: Number) -> Number:
    following = builder.let(ops.ADD, old.type, old, _constant(builder, 1, old))
    wraps = compare(builder, ops.GREATER_EQUAL, old, limit)
    return select(builder, wraps, _constant(builder, 0, old), following)


def _decrement(builder: Builder, old: Number, limit: Number) -> Number:
    previous = builder.let(ops.SUBTRACT, old.type, old, _constant(builder, 1, old))
    is_zero, is_above = (
        compare(builder, ops.EQUAL, old, literal(0)),
        compare(builder, ops.GREATER, old, limit),
    )
    return select(builder, builder.let(ops.OR, BOOL, is_zero, is_above), limit, previous)


def _locking(function: Any, builder: Builder, view: View, *values: Number) -> Number:
    """Lowers one of the atomics from which programs build spin locks."""
    if isinstance(builder.dialect, CudaDialect):
        builder.dialect.may_lock = True
    return _native(function, builder, view, *values)


def _cas(builder: Builder, ary: Any, idx: Any, old: Any, val: Any) -> Number:
    swap = functools.partial(_locking, intrinsics.atomic.compare_exchange)
    return _lower(swap, builder, ary, idx, old, val)


def _compare_and_swap(builder: Builder, ary: Any, old: Any, val: Any) -> Number:
    return _cas(builder, ary, literal(0), old, val)


class atomic:
    add = _atomic("add", functools.partial(_native, intrinsics.atomic.add))
    sub = _atomic("sub", _subtract)
    and_ = _atomic("and_", _bitwise(ops.AND))
    or_ = _atomic("or_", _bitwise(ops.OR))
    xor = _atomic("xor", _bitwise(ops.XOR))
    inc = _atomic("inc", functools.partial(_retry, _increment))
    dec = _atomic("dec", functools.partial(_retry, _decrement))
    max = _atomic("max", functools.partial(_unless_nan, intrinsics.atomic.max))
    min = _atomic("min", functools.partial(_unless_nan, intrinsics.atomic.min))
    nanmax = _atomic("nanmax", functools.partial(_native, intrinsics.atomic.max))
    nanmin = _atomic("nanmin", functools.partial(_native, intrinsics.atomic.min))
    exch = _atomic("exch", functools.partial(_locking, intrinsics.atomic.exchange))
    cas = intrinsic("atomic.cas", _cas)
    compare_and_swap = intrinsic("atomic.compare_and_swap", _compare_and_swap)
