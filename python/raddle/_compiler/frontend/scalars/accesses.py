"""Lowers indexing, and the loads, stores and atomics of single elements."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from raddle._compiler import ir
from raddle._compiler.frontend.builder import Builder
from raddle._compiler.frontend.scalars import conversions
from raddle._compiler.frontend.scalars.arithmetic import compare, select
from raddle._compiler.frontend.values import INDEX, Number, Type, View, describe, literal
from raddle._compiler.ir import AccessKind, DType, ops
from raddle._compiler.reading.errors import LoweringError


def loaded(builder: Builder, value: Any) -> Any:
    """Loads the element of a 0-d view, and returns any other value unchanged."""
    return load(builder, value) if isinstance(value, View) and not value.shape else value


def as_number(builder: Builder, value: Any) -> Number:
    """Returns a number as it is, and loads the element of a 0-d array."""
    if not isinstance(value := loaded(builder, value), Number):
        has_items = isinstance(value, tuple) or hasattr(value, "shape")
        cure = "; index it, or reduce it as with np.sum" if has_items else ""
        cure = "; take z.real or abs(z)" if hasattr(value, "imag") else cure
        raise LoweringError(f"a number is needed here, not {describe(value)}{cure}")
    return value


def as_index(builder: Builder, value: Any) -> Number:
    """Converts an integer of any type to int64."""
    x = as_number(builder, value)
    if x.is_whole and x.constant is None:
        return conversions.whole_float_as_index(builder, x)
    if not x.dtype.is_integer and not x.is_whole:
        raise LoweringError(f"an integer is needed here, not {x.dtype}; use int()")
    if x.dtype is DType.UINT64:
        # Without this clamp, a huge index would become negative, and count from the end.
        most = literal(2**63 - 1)
        x = select(builder, compare(builder, ops.LESS, x, most), x, most)
    return conversions.cast(builder, x, INDEX)


def subarray(builder: Builder, value: Any, key: Any) -> View:
    """Returns the view ``value[key]``, without accessing memory."""
    if not isinstance(value, View):
        wanted = "an argument or a shared array" if hasattr(value, "shape") else "an array"
        raise LoweringError(f"{wanted} is needed here, not {describe(value)}")
    indices = [as_index(builder, x) for x in (key if isinstance(key, tuple) else [key])]
    if len(indices) > len(value.shape):
        raise LoweringError(f"{len(indices)} indices are too many for {describe(value)}")
    return replace(value, indices=(*value.indices, *indices))


def load(builder: Builder, view: View) -> Number:
    x = access(builder, AccessKind.LOAD, view)
    return conversions.decode_half(builder, x, view.dtype) if view.dtype.is_half else x


def store(builder: Builder, view: View, value: Number) -> None:
    access(builder, AccessKind.STORE, view, value)


def access(builder: Builder, kind: AccessKind, view: View, *values: Number) -> Number:
    """Accesses the element of a 0-d view. Any access but a store returns the old value."""
    checks, array = builder.kernel.checks, view.array
    operands = tuple(conversions.to_element(builder, x, view.dtype).operand for x in values)
    first_check = len(checks) if builder.checks_bounds and view.indices else None
    if first_check is not None:
        for axis in range(-view.hidden_axes, len(view.indices) - view.hidden_axes):
            message = f"index {{}} is out of bounds for axis {axis} with size {{}}"
            checks.append(ir.Check(builder.position, IndexError, message))
    indices, old = tuple(x.operand for x in view.indices), builder.variable(array.dtype)
    target = None if kind is AccessKind.STORE else old
    builder.body.append(
        ir.Access(kind, array, indices, operands, target, first_check, position=builder.position)
    )
    return Number(old, Type(array.dtype))
