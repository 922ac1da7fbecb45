"""Writes a kernel in the C that CUDA and OpenCL share. It is always launched along one dimension.

``prelude.h`` says what becomes of barriers.
"""

from __future__ import annotations

import itertools
import math
import struct
from pathlib import Path

from raddle._compiler.ir import nodes as ir
from raddle._compiler.ir.nodes import (
    SIZES,
    Access,
    Argument,
    Barrier,
    Block,
    Const,
    Exit,
    Id,
    If,
    Let,
    Loop,
    Operand,
    Require,
    Statement,
    is_float,
)

SYMBOLS = {
    "add": "+",
    "subtract": "-",
    "multiply": "*",
    "divide": "/",
    "quotient": "/",
    "and": "&",
    "or": "|",
    "xor": "^",
    "shift_left": "<<",
    "shift_right": ">>",
    "less": "<",
    "less_equal": "<=",
    "equal": "==",
    "not_equal": "!=",
}
SPACES = {"global": "GLOBAL", "shared": "LOCAL", "local": "PRIVATE"}


def c_type(dtype: str) -> str:
    return "bool" if dtype == "bool" else f"{dtype[0]}{8 * SIZES[dtype]}"


def _from_bits(dtype: str, bits: str) -> str:
    if dtype == "bool":
        return f"((u8){bits} != 0)"
    return f"{c_type(dtype)}_of_bits({bits})" if is_float(dtype) else f"({c_type(dtype)}){bits}"


def _to_bits(dtype: str, x: str) -> str:
    return f"bits_of_{c_type(dtype)}({x})" if is_float(dtype) else f"(u{8 * SIZES[dtype]}){x}"


def _operand(x: Operand) -> str:
    if isinstance(x, Argument):
        return _from_bits(
            x.dtype,
            f"(u{max(8 * SIZES[x.dtype], 32)})numbers.at[{x.slot}]"
            if x.dtype != "int64"
            else f"numbers.at[{x.slot}]",
        )
    if isinstance(x, Id):
        return f"{x.kind}{x.axis}"
    if not isinstance(x, Const):
        return x.name
    if not is_float(x.dtype):
        digits = int(x.value) if abs(x.value) < 2**31 else hex(int(x.value) % 2**64)
        return f"({c_type(x.dtype)}){digits}"
    if math.isfinite(x.value):
        return f"({float(x.value)!r}{'f' * (x.dtype == 'float32')})"
    return _from_bits(
        x.dtype, "0x" + struct.pack(">f" if x.dtype == "float32" else ">d", x.value).hex()
    )


def _expression(let: Let) -> str:
    op, result, dtype = let.op, let.target.dtype, let.operands[0].dtype
    a, *others = map(_operand, let.operands)
    if op == "copy":
        return a
    if op == "select":
        return f"{a} ? {others[0]} : {others[1]}"
    if op == "bitcast":
        return _from_bits(result, _to_bits(dtype, a))
    if op == "cast" and is_float(dtype) and not is_float(result):
        bounds = ", ".join(_operand(Const(bound, result)) for bound in ir.integer_range(result))
        return f"SATURATE({c_type(result)}, {c_type(dtype)}, {a}, {bounds})"
    if op in ("cast", "negative"):
        return f"({c_type(result)}){a}" if op == "cast" else f"-{a}"
    if op in ("add", "subtract", "multiply", "shift_left") and not is_float(dtype):
        # Only unsigned arithmetic is sure to wrap around.
        wide = "u64" if SIZES[dtype] == 8 else "u32"
        return f"({c_type(dtype)})(({wide}){a} {SYMBOLS[op]} ({wide}){others[0]})"
    if op in SYMBOLS:
        return f"{a} {SYMBOLS[op]} {others[0]}"
    name = {"abs": "fabs"}.get(op, op)
    if op in ("floor_divide", "remainder"):
        name += f"_{c_type(dtype)}"
    return f"{name}({', '.join([a, *others])})"


def _has_barrier(body: list[Statement]) -> bool:
    return any(isinstance(statement, Barrier) for statement in ir.walk(body))


class Emitter:
    def __init__(self, kernel: ir.Kernel, ndim: int) -> None:
        self._kernel, self._ndim = kernel, ndim
        self._lines: list[str] = []
        self._depth, self._count = 1, itertools.count()
        self._labels: dict[Block, str] = {}
        self._has_barriers = _has_barrier(kernel.top.body)
        self._return = "RETURN;" if self._has_barriers else "return;"

    def source(self) -> str:
        kernel = self._kernel
        self._declare()
        self._write(*["BEGIN_ROUNDS"] * self._has_barriers)
        self._statements(kernel.top.body)
        self._write(*["END_ROUNDS"] * self._has_barriers)
        blocks = "".join(
            f"GLOBAL char* {array.name}, " for array in kernel.arrays if array.space == "global"
        )
        return "\n".join(
            [
                (Path(__file__).parent / "prelude.h").read_text(),
                f"typedef struct {{ i64 at[{kernel.slots}]; }} Numbers;\n",
                f"KERNEL void BOUNDS run({blocks}GLOBAL i64* record, const Numbers numbers) {{",
                *self._lines,
                "}\n",
            ]
        )

    def _write(self, *lines: str) -> None:
        for line in lines:
            self._depth -= line.startswith("}")
            self._lines.append("    " * self._depth + line)
            self._depth += line.endswith("{")

    def _declare(self) -> None:
        kernel = self._kernel
        for space, qualifier in [("shared", "SHARED "), ("local", "")]:
            if kernel.space_bytes[space]:
                self._write(f"{qualifier}u64 {space}_memory[{kernel.space_bytes[space] // 8}];")
        for array in kernel.arrays:
            if array.space == "global":
                self._write(f"{array.name} += numbers.at[{array.start}];")
            else:
                pointer = f"{SPACES[array.space]} char*"
                self._write(
                    f"{pointer} const {array.name} ="
                    f" ({pointer}){array.space}_memory + {array.start};"
                )

        def split(kind: str, whole: str, lengths: list[str]) -> None:
            for axis in range(self._ndim):
                rest = whole + "".join(f" / {length}" for length in lengths[:axis])
                self._write(
                    f"const i64 {kind}{axis} ="
                    f" {rest}{f' % {lengths[axis]}' * (axis + 1 < self._ndim)};"
                )

        groups, sizes = (
            [f"numbers.at[{first + axis}]" for axis in range(self._ndim)] for first in (0, 3)
        )
        if kernel.group_site:
            split("group", "group_id(0)", groups)
            split("local", "local_id(0)", sizes)
            self._write(
                *(
                    f"const i64 global{axis} = group{axis} * {size} + local{axis};"
                    for axis, size in enumerate(sizes)
                )
            )
        else:
            self._write(f"if (global_id(0) >= {' * '.join(groups + sizes)}) return;")
            split(
                "global",
                "global_id(0)",
                [f"({count} * {size})" for count, size in zip(groups, sizes, strict=True)],
            )
            self._write(
                *(
                    (
                        f"const i64 group{axis} = global{axis} / {size},"
                        f" local{axis} = global{axis} % {size};"
                    )
                    for axis, size in enumerate(sizes)
                )
            )
        # A goto may not pass a declaration.
        targets = (
            s.target for s in ir.walk(kernel.top.body) if isinstance(s, Let | Access) and s.target
        )
        self._write(*(f"{c_type(x.dtype)} {x.name} = 0;" for x in dict.fromkeys(targets)))

    def _statements(self, body: list[Statement]) -> None:
        for statement in body:
            match statement:
                case Let(target):
                    self._write(f"{target.name} = {_expression(statement)};")
                case Access():
                    self._access(statement)
                case Require(condition, check, shown):
                    number = _operand(shown)
                    number = _to_bits(shown.dtype, number) if is_float(shown.dtype) else number
                    report = f"report(record, {check}, (i64){number}, 0); {self._return}"
                    self._write(f"if (!{_operand(condition)}) {{ {report} }}")
                case If(condition, then, otherwise):
                    self._write(f"if ({_operand(condition)}) {{")
                    self._statements(then)
                    self._write(*["} else {"] * bool(otherwise))
                    self._statements(otherwise)
                    self._write("}")
                case Block(inner):
                    self._labels[statement] = f"end{next(self._count)}"
                    self._statements(inner)
                    self._write(f"{self._labels[statement]}:;")
                case Loop(inner) if _has_barrier(inner):
                    nth = next(self._count) + 1
                    self._write(f"BEGIN_LOOP({nth})")
                    self._statements(inner)
                    self._write(f"END_LOOP({nth})")
                case Loop(inner):
                    self._write("for (;;) {")
                    self._statements(inner)
                    self._write("}")
                case Exit(block):
                    self._write(
                        self._return
                        if block is self._kernel.top
                        else f"goto {self._labels[block]};"
                    )
                case Barrier():
                    self._write(f"BARRIER({next(self._count) + 1});")
                case ir.Fence():
                    self._write("fence();")

    def _access(self, access: Access) -> None:
        array, dtype = access.array, access.array.dtype
        self._write("{")
        at = array.name
        for axis, operands in enumerate(
            zip(access.indices, array.shape, array.strides, strict=True)
        ):
            index, length, stride = map(_operand, operands)
            self._write(f"const i64 at{axis} = {index} < 0 ? {index} + {length} : {index};")
            if access.check is not None:
                report = f"report(record, {access.check + axis}, {index}, {length});"
                self._write(f"if ((u64)at{axis} >= (u64){length}) {{ {report} {self._return} }}")
            at += f" + at{axis} * {stride}"

        def pointer(to: str) -> str:
            return f"({SPACES[array.space]} {'u8' if to == 'bool' else to}*)({at})"

        element, values = pointer(c_type(dtype)), [*map(_operand, access.values)]
        if access.target is None:
            self._write(f"*{element} = {values[0]};")
        elif access.op == "load":
            self._write(f"{access.target.name} = *{element};")
        elif SIZES[dtype] < 4:
            new, expected = values
            self._write(
                f"NARROW_COMPARE_EXCHANGE({SPACES[array.space]}, {c_type(dtype)},"
                f" {access.target.name}, {at}, {expected}, {new})"
            )
        else:
            self._atomic(
                access.op,
                dtype,
                access.target.name,
                element,
                pointer(f"u{8 * SIZES[dtype]}"),
                values,
            )
        self._write("}")

    def _atomic(
        self, op: str, dtype: str, old: str, element: str, bits_at: str, values: list[str]
    ) -> None:
        bits, x = f"u{8 * SIZES[dtype]}", values[0]
        if op == "compare_exchange":
            found = (
                f"compare_exchange_{bits}({bits_at},"
                f" {_to_bits(dtype, values[1])}, {_to_bits(dtype, x)})"
            )
            return self._write(f"{old} = {_from_bits(dtype, found)};")
        if not is_float(dtype) and op != "exchange":
            operands = f"{bits_at}, ({bits}){x}" if op == "add" else f"{element}, {x}"
            return self._write(
                f"{old} = {'atom' if SIZES[dtype] == 8 else 'atomic'}_{op}({operands});"
            )
        new = {"add": f"{old} + {x}", "exchange": x}.get(op, f"f{op}({old}, {x})")
        if op == "add":
            # The instruction for float32 flushes subnormals, which only a tiny addend would show.
            is_safe = f"!(fabs({x}) < 1e-30f)" if dtype == "float32" else "true"
            native = f"if ({is_safe}) {old} = atomicAdd({element}, {x}); else"
            self._write("#if __CUDA_ARCH__ >= 600", native, "#endif")
        self._write(
            f"for ({bits} seen = 0, expected = 1; seen != expected;) {{",
            "expected = seen;",
            f"{old} = {_from_bits(dtype, 'expected')};",
        )
        self._write(
            f"seen = compare_exchange_{bits}({bits_at}, expected, {_to_bits(dtype, f'({new})')});",
            "}",
        )
