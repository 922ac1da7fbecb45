"""Writes operands and operations as C expressions."""

from __future__ import annotations

import math
import struct

from raddle._api.operation_table import c_functions
from raddle._compiler import ir
from raddle._compiler.ir import Argument, Const, DType, Id, Let, Op, Operand, Var, ops

_PRIMITIVE_OPERATORS = {
    ops.UNCHECKED_DIVIDE: "/",
    ops.UNCHECKED_LEFT_SHIFT: "<<",
    ops.UNCHECKED_RIGHT_SHIFT: ">>",
}
_MAY_OVERFLOW = (ops.ADD, ops.SUBTRACT, ops.MULTIPLY, ops.UNCHECKED_LEFT_SHIFT)


def c_type(dtype: DType) -> str:
    return "bool" if dtype is DType.BOOL else f"{dtype.value[0]}{dtype.bits}"


def from_bits(dtype: DType, bits: str) -> str:
    if dtype is DType.BOOL:
        return f"((u8){bits} != 0)"
    return f"{c_type(dtype)}_of_bits({bits})" if dtype.is_float else f"({c_type(dtype)}){bits}"


def to_bits(dtype: DType, x: str) -> str:
    return f"bits_of_{c_type(dtype)}({x})" if dtype.is_float else f"(u{dtype.bits}){x}"


def operand(x: Operand) -> str:
    match x:
        case Var(name):
            return name
        case Id(kind, axis):
            return f"{kind.value}{axis}"
        case Argument(slot, DType.INT64):
            return f"numbers.at[{slot}]"
        case Argument(slot, dtype):
            return from_bits(dtype, f"(u{max(dtype.bits, 32)})numbers.at[{slot}]")
    return _constant(x)


def _constant(x: Const) -> str:
    value, is_float32 = x.value, x.dtype is DType.FLOAT32
    if not x.dtype.is_float:
        digits = int(value) if abs(value) < 2**31 else hex(int(value) % 2**64)
        return f"({c_type(x.dtype)}){digits}"
    if math.isfinite(value):
        return f"({float(value)!r}{'f' * is_float32})"
    return from_bits(x.dtype, "0x" + struct.pack(">f" if is_float32 else ">d", value).hex())


def _operator(op: Op) -> str | None:
    return op.entry.operator if op.entry else _PRIMITIVE_OPERATORS.get(op)


def expression(let: Let) -> str:
    op, result, dtype = let.op, let.target.dtype, let.operands[0].dtype
    a, *others = map(operand, let.operands)
    if op is ops.COPY:
        return a
    if op is ops.SELECT:
        return f"{a} ? {others[0]} : {others[1]}"
    if op is ops.FMA:
        return f"fma({a}, {others[0]}, {others[1]})"
    if op is ops.BITCAST:
        return from_bits(result, to_bits(dtype, a))
    if op is ops.CAST and dtype.is_float and not result.is_float:
        bounds = ", ".join(_constant(Const(bound, result)) for bound in result.bounds)
        return f"SATURATE({c_type(result)}, {c_type(dtype)}, {a}, {bounds})"
    if op is ops.CAST:
        return f"({c_type(result)}){a}"
    symbol = _operator(op)
    if symbol is None:
        return f"apply_{op.name}_{c_type(dtype)}({', '.join([a, *others])})"
    if op in _MAY_OVERFLOW and not dtype.is_float:
        # Signed overflow is undefined in C, but unsigned arithmetic wraps around.
        wide = "u64" if dtype.size == 8 else "u32"
        return f"({c_type(dtype)})(({wide}){a} {symbol} ({wide}){others[0]})"
    return f"{a} {symbol} {others[0]}" if others else f"{symbol}{a}"


def narrow_expression(let: Let) -> str:
    """Writes an int64 operation whose result is known to fit in 32 bits."""
    if let.op not in (ops.ADD, ops.SUBTRACT, ops.MULTIPLY):
        return expression(let)
    a, b = map(operand, let.operands)
    return f"(i32)((u32){a} {_operator(let.op)} (u32){b})"


def called_functions(kernel: ir.Kernel) -> list[str]:
    """Returns the definitions of the ``apply_`` functions that the kernel's expressions call."""
    calls = {
        (s.op.entry, s.operands[0].dtype)
        for s in ir.walk(kernel.top.body)
        if isinstance(s, Let) and s.op.entry and not s.op.entry.operator
    }
    definitions = []
    for dtype in (DType.FLOAT32, DType.FLOAT64):
        if entries := [entry for entry, used in calls if used is dtype]:
            definitions.append(c_functions(entries, "f32" if dtype.size == 4 else "f64"))
    return definitions
