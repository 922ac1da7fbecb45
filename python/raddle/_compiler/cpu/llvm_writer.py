"""Writes LLVM's textual IR for single operations, on scalars or on vectors of lanes."""

from __future__ import annotations

import struct
from typing import NamedTuple

from raddle._compiler.ir.nodes import SIZES, Const, is_float, is_signed

ARITHMETIC = {
    "add": "add",
    "subtract": "sub",
    "multiply": "mul",
    "divide": "div",
    "and": "and",
    "or": "or",
    "xor": "xor",
    "shift_left": "shl",
}
PREDICATES = {"less": "lt", "less_equal": "le", "equal": "eq", "not_equal": "ne"}
INTRINSICS = {"abs": "fabs", "rint": "roundeven"} | {
    name: name for name in ("sqrt", "floor", "ceil", "trunc", "copysign")
}


class Value(NamedTuple):
    name: str
    dtype: str
    # 0 for a scalar.
    lanes: int = 0

    @property
    def type(self) -> str:
        return type_of(self.dtype, self.lanes)

    def __str__(self) -> str:
        return f"{self.type} {self.name}"


def type_of(dtype: str, lanes: int = 0) -> str:
    """Besides the IR's dtypes it takes LLVM's own names, such as ``ptr``."""
    named = {"bool": "i1", "float32": "float", "float64": "double"}
    scalar = named.get(dtype) or (f"i{8 * SIZES[dtype]}" if dtype in SIZES else dtype)
    return f"<{lanes} x {scalar}>" if lanes else scalar


def mangled(dtype: str, lanes: int) -> str:
    return f"v{lanes}" * bool(lanes) + (
        f"f{8 * SIZES[dtype]}" if is_float(dtype) else type_of(dtype)
    )


def constant(value: Const) -> Value:
    if is_float(value.dtype):
        return Value("0x" + struct.pack(">d", value.value).hex(), value.dtype)
    return Value(str(int(value.value)), value.dtype)


def integer(value: int, dtype: str = "int64") -> Value:
    return Value(str(value), dtype)


class Writer:
    def __init__(self) -> None:
        self.entry: list[str] = []
        self.lines: list[str] = []
        self.declarations: dict[str, None] = {}
        # The type of each value that an instruction gives.
        self.types: dict[str, str] = {}
        self._count = 0

    def label(self) -> str:
        self._count += 1
        return f"b{self._count}"

    def start(self, label: str) -> None:
        """Goes on at a new label, which the code before falls into."""
        self.lines += [f"  br label %{label}", f"{label}:"]

    def do(self, instruction: str) -> None:
        self.lines.append(f"  {instruction}")

    def end(self, terminator: str) -> None:
        """What is written next is unreachable."""
        self.lines += [f"  {terminator}", f"{self.label()}:"]

    def jump(self, label: str) -> None:
        self.end(f"br label %{label}")

    def jump_unless(self, condition: Value, label: str, is_rare: bool = False) -> None:
        rest = self.label()
        self.lines += [
            f"  br {condition}, label %{rest}, label %{label}{', !prof !0' * is_rare}",
            f"{rest}:",
        ]

    def get(self, dtype: str, lanes: int, instruction: str) -> Value:
        self._count += 1
        self.do(f"%r{self._count} = {instruction}")
        self.types[f"%r{self._count}"] = type_of(dtype, lanes)
        return Value(f"%r{self._count}", dtype, lanes)

    def slot(self, of_type: str, name: str = "") -> Value:
        """Room on the stack, which LLVM turns into registers where it can."""
        name = f"%{name or self.label()}.slot"
        self.entry.append(f"  {name} = alloca {of_type}")
        return Value(name, "ptr")

    def load(self, at: Value, dtype: str, lanes: int = 0) -> Value:
        return self.get(dtype, lanes, f"load {type_of(dtype, lanes)}, {at}, align 1")

    def store(self, at: Value, value: Value) -> None:
        self.do(f"store {value}, {at}, align 1")

    def offset(self, at: Value, by: Value | int) -> Value:
        return self.get(
            "ptr", 0, f"getelementptr i8, {at}, {integer(by) if isinstance(by, int) else by}"
        )

    def intrinsic(self, name: str, dtype: str, lanes: int, *arguments: Value) -> Value:
        result, listed = type_of(dtype, lanes), ", ".join(map(str, arguments))
        self.declarations[
            f"declare {result} @llvm.{name}({', '.join(x.type for x in arguments)})"
        ] = None
        if dtype == "void":
            self.do(f"call void @llvm.{name}({listed})")
            return Value("", dtype)
        return self.get(dtype, lanes, f"call {result} @llvm.{name}({listed})")

    def prefetch(self, at: Value) -> None:
        """It never faults, whatever the address."""
        self.intrinsic("prefetch.p0", "void", 0, at, *(integer(n, "int32") for n in (0, 3, 1)))

    def splat(self, x: Value, lanes: int) -> Value:
        vector = type_of(x.dtype, lanes)
        first = self.get(x.dtype, lanes, f"insertelement {vector} poison, {x}, i32 0")
        return self.get(
            x.dtype,
            lanes,
            f"shufflevector {first}, {vector} poison, <{lanes} x i32> zeroinitializer",
        )

    def ramp(self, dtype: str, lanes: int, step: int = 1) -> Value:
        return Value(
            f"<{', '.join(str(integer(lane * step, dtype)) for lane in range(lanes))}>",
            dtype,
            lanes,
        )

    def convert(self, instruction: str, x: Value, dtype: str) -> Value:
        return self.get(dtype, x.lanes, f"{instruction} {x} to {type_of(dtype, x.lanes)}")

    def cast(self, x: Value, dtype: str) -> Value:
        own, sign = x.dtype, "s" if is_signed(x.dtype) else "u"
        if type_of(own) == type_of(dtype):
            return x._replace(dtype=dtype)
        if dtype == "bool":
            return self.op("not_equal", x, x._replace(name="zeroinitializer"))
        if is_float(own) and not is_float(dtype):
            types = f"{mangled(dtype, x.lanes)}.{mangled(own, x.lanes)}"
            name = f"fpto{'s' if is_signed(dtype) else 'u'}i.sat.{types}"
            return self.intrinsic(name, dtype, x.lanes, x)
        widens = own == "bool" or SIZES[dtype] > SIZES[own]
        if is_float(dtype):
            return self.convert(
                ("fpext" if widens else "fptrunc") if is_float(own) else f"{sign}itofp", x, dtype
            )
        return self.convert({"s": "sext", "u": "zext"}[sign] if widens else "trunc", x, dtype)

    def op(self, op: str, a: Value, *others: Value) -> Value:
        """Any operation of the IR but casts and calls of math functions."""
        dtype, lanes, b = a.dtype, a.lanes, others[0].name if others else ""
        sign = "s" if is_signed(dtype) else "u"
        if op == "copy":
            return a
        if op == "select":
            return self.get(
                others[0].dtype, others[0].lanes, f"select {a}, {others[0]}, {others[1]}"
            )
        if op in INTRINSICS:
            return self.intrinsic(
                f"{INTRINSICS[op]}.{mangled(dtype, lanes)}", dtype, lanes, a, *others
            )
        if op in PREDICATES:
            prefix = (
                ("fcmp u" if op == "not_equal" else "fcmp o")
                if is_float(dtype)
                else f"icmp {sign * op.startswith('less')}"
            )
            return self.get("bool", lanes, f"{prefix}{PREDICATES[op]} {a}, {b}")
        if op == "negative":
            return self.get(dtype, lanes, f"fneg {a}")
        signed = {"quotient": f"{sign}div", "shift_right": "ashr" if sign == "s" else "lshr"}
        return self.get(
            dtype, lanes, f"{signed.get(op) or 'f' * is_float(dtype) + ARITHMETIC[op]} {a}, {b}"
        )
