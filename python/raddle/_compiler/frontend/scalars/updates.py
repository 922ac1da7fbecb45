"""Lowers augmented assignments to array elements, such as ``a[j] += v``.

Each becomes an ``Update`` with an atomic and a non-atomic form. The ownership pass keeps one.
"""

from __future__ import annotations

from dataclasses import replace

from raddle._compiler import ir
from raddle._compiler.frontend.builder import Builder
from raddle._compiler.frontend.scalars import accesses, arithmetic, conversions
from raddle._compiler.frontend.scalars.conversions import cast
from raddle._compiler.frontend.values import BOOL, INDEX, Number, Type, View, promote
from raddle._compiler.ir import AccessKind, Op, ops


def update(builder: Builder, view: View, op: Op, value: Number) -> None:
    if view.dtype.is_integer and op is not ops.DIVIDE and not builder.dialect.wraps_integers:
        # As in NumPy, a Python int must fit the element's type, and the result wraps around.
        conversions.require_python_int_fits(builder, value, Type(view.dtype))
        if value.type == INDEX:
            value = conversions.unchecked_cast(builder, value, Type(view.dtype))
    if view.array.space is ir.Space.LOCAL:
        return _update_non_atomically(builder, view, op, value)
    statement = ir.Update(view.array, [], [], position=builder.position)
    with builder.into(statement.non_atomic):
        _update_non_atomically(builder, view, op, value)
    with builder.into(statement.atomic):
        _update_atomically(builder, view, op, value)
    builder.body.append(statement)


def _update_non_atomically(builder: Builder, view: View, op: Op, value: Number) -> None:
    result = arithmetic.binary(builder, op, accesses.load(builder, view), value)
    accesses.store(builder, view, result)


def _update_atomically(builder: Builder, view: View, op: Op, value: Number) -> None:
    own = Type(view.dtype)
    keeps_type = promote(own, value.type) == own
    if op in (ops.ADD, ops.SUBTRACT) and keeps_type and own.dtype.size >= 4:
        value = cast(builder, value, own)
        addend = value if op is ops.ADD else arithmetic.negative(builder, value)
        accesses.access(builder, AccessKind.ATOMIC_ADD, view, addend)
    else:
        _compare_and_swap_loop(builder, view, op, value)


def _compare_and_swap_loop(builder: Builder, view: View, op: Op, value: Number) -> None:
    """Updates an element atomically, by retrying a compare-and-swap until it succeeds.

    The loop compares bits and not values, since a NaN does not equal itself.
    """
    own, bits = Type(view.dtype), Type(view.dtype.unsigned)
    raw = replace(view, array=view.array._replace(dtype=bits.dtype), dtype=bits.dtype)
    needs_bitcast = own.dtype.is_float and not own.dtype.is_half
    expected = Number(builder.variable(bits.dtype), bits)
    conversions.assign(builder, expected, accesses.load(builder, raw))
    # The loop repeats only if another work-item has just written the element, which is rare.
    loop = ir.Loop([], trip_count=2, position=builder.position)
    done = builder.block(loop)
    with builder.into(loop.body):
        if own.dtype.is_half:
            old = conversions.decode_half(builder, expected, own.dtype)
        elif needs_bitcast:
            old = builder.let(ops.BITCAST, own, expected)
        else:
            old = cast(builder, expected, own)
        new = conversions.to_element(builder, arithmetic.binary(builder, op, old, value), own.dtype)
        new = builder.let(ops.BITCAST, bits, new) if needs_bitcast else cast(builder, new, bits)
        found = accesses.access(builder, AccessKind.ATOMIC_COMPARE_EXCHANGE, raw, new, expected)
        builder.exit_if(builder.let(ops.EQUAL, BOOL, found, expected), done)
        conversions.assign(builder, expected, found)
    builder.body.append(done)
