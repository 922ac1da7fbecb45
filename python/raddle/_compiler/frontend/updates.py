"""Lowers ``a[j] += v`` and its like in two forms, plain and atomic. ``ownership`` picks one."""

from __future__ import annotations

from dataclasses import replace

from raddle._compiler.frontend import conversions as checks
from raddle._compiler.frontend.builder import Builder
from raddle._compiler.frontend.values import BOOL, INDEX, Number, Type, View, is_half, promote
from raddle._compiler.ir import nodes as ir
from raddle._compiler.ir.nodes import SIZES, Const, is_float


def update(builder: Builder, view: View, op: str, value: Number) -> None:
    if "int" in view.dtype and op != "divide" and not builder.follows_numba:
        # As in NumPy, a Python int must fit the element's type, and the result wraps around in it.
        checks.require_python_int_fits(builder, value, Type(view.dtype))
        if value.type == INDEX:
            value = builder.unchecked_cast(value, Type(view.dtype))
    branch = ir.If(Const(view.array.space == "local", "bool"), [], [])
    with builder.into(branch.then):
        builder.access("store", view, builder.arithmetic(op, builder.access("load", view), value))
    if view.array.space != "local":
        with builder.into(branch.otherwise):
            _update_atomically(builder, view, op, value)
        note_update(builder, view, branch)
    builder.body.append(branch)


def note_update(builder: Builder, view: View, branch: ir.If | None = None) -> None:
    indices = tuple(x.operand for x in view.indices)
    builder.kernel.updates.append(ir.Update(view.array, view.argument, indices, branch))


def _update_atomically(builder: Builder, view: View, op: str, value: Number) -> None:
    own = Type(view.dtype)
    keeps_type = promote(own, value.type) == own
    if op in ("add", "subtract") and keeps_type and SIZES[own.dtype] >= 4:
        value = builder.cast(value, own)
        builder.access("add", view, value if op == "add" else builder.negative(value))
    else:
        _retry_until_unchanged(builder, view, op, value)


def _retry_until_unchanged(builder: Builder, view: View, op: str, value: Number) -> None:
    """A compare-and-swap loop. It works on bits, since a NaN does not equal itself."""
    own, bits = Type(view.dtype), Type(f"uint{8 * SIZES[view.dtype]}")
    raw = replace(view, array=view.array._replace(dtype=bits.dtype), dtype=bits.dtype)
    is_wide_float = is_float(own.dtype) and not is_half(own.dtype)
    expected = Number(builder.variable(bits.dtype), bits)
    builder.assign(expected, builder.access("load", raw))
    # It goes round again only when another work-item has made progress.
    loop = ir.Loop([], turns=2)
    done = ir.Block([loop])
    with builder.into(loop.body):
        if is_half(own.dtype):
            old = builder.decode(expected, own.dtype)
        else:
            old = (
                builder.let("bitcast", own, expected)
                if is_wide_float
                else builder.cast(expected, own)
            )
        new = builder.stored(builder.arithmetic(op, old, value), own.dtype)
        new = builder.let("bitcast", bits, new) if is_wide_float else builder.cast(new, bits)
        found = builder.access("compare_exchange", raw, new, expected)
        builder.body.append(
            ir.If(builder.let("equal", BOOL, found, expected).operand, [ir.Exit(done)], [])
        )
        builder.assign(expected, found)
    builder.body.append(done)
