"""Writes single instructions of LLVM's textual IR, on scalars or on vectors of lanes."""

from __future__ import annotations

import contextlib
import struct
from collections.abc import Iterator
from typing import NamedTuple

from raddle._compiler.ir import Const, DType, Op, ops


class RawType(NamedTuple):
    """An LLVM type that is not a dtype, such as a pointer. Any arithmetic on it is unsigned."""

    text: str
    is_float: bool = False
    is_signed: bool = False


POINTER, VOID = RawType("ptr"), RawType("void")
Scalar = DType | RawType

_TYPE_NAMES = {dtype: f"i{dtype.bits}" for dtype in DType}
_TYPE_NAMES |= {DType.BOOL: "i1", DType.FLOAT32: "float", DType.FLOAT64: "double"}

# The instruction for signed integers, for unsigned integers and for floats.
_BINARY_INSTRUCTIONS = {
    ops.ADD: ("add", "add", "fadd"),
    ops.SUBTRACT: ("sub", "sub", "fsub"),
    ops.MULTIPLY: ("mul", "mul", "fmul"),
    ops.DIVIDE: (None, None, "fdiv"),
    ops.UNCHECKED_DIVIDE: ("sdiv", "udiv", None),
    ops.AND: ("and", "and", None),
    ops.OR: ("or", "or", None),
    ops.XOR: ("xor", "xor", None),
    ops.UNCHECKED_LEFT_SHIFT: ("shl", "shl", None),
    ops.UNCHECKED_RIGHT_SHIFT: ("ashr", "lshr", None),
    ops.LESS: ("icmp slt", "icmp ult", "fcmp olt"),
    ops.LESS_EQUAL: ("icmp sle", "icmp ule", "fcmp ole"),
    ops.EQUAL: ("icmp eq", "icmp eq", "fcmp oeq"),
    ops.NOT_EQUAL: ("icmp ne", "icmp ne", "fcmp une"),
}
_FLOAT_INTRINSICS = {
    ops.ABS: "fabs",
    ops.RINT: "roundeven",
    ops.SQRT: "sqrt",
    ops.FMA: "fma",
    ops.FLOOR: "floor",
    ops.CEIL: "ceil",
    ops.TRUNC: "trunc",
    ops.COPYSIGN: "copysign",
}


class Value(NamedTuple):
    name: str
    dtype: Scalar
    # The length of a vector, or 0 for a scalar.
    lanes: int = 0

    @property
    def type(self) -> str:
        return type_of(self.dtype, self.lanes)

    def __str__(self) -> str:
        return f"{self.type} {self.name}"


def type_of(dtype: Scalar, lanes: int = 0) -> str:
    scalar = dtype.text if isinstance(dtype, RawType) else _TYPE_NAMES[dtype]
    return f"<{lanes} x {scalar}>" if lanes else scalar


def mangled(dtype: Scalar, lanes: int = 0) -> str:
    """Returns a type as the name of an intrinsic spells it, such as ``v8f32``."""
    is_float = isinstance(dtype, DType) and dtype.is_float
    scalar = {"float": "f32", "double": "f64"}[type_of(dtype)] if is_float else type_of(dtype)
    return f"v{lanes}{scalar}" if lanes else scalar


def constant(x: Const) -> Value:
    if x.dtype.is_float:
        return Value("0x" + struct.pack(">d", x.value).hex(), x.dtype)
    return Value(str(int(x.value)), x.dtype)


def integer(value: int, dtype: Scalar = DType.INT64) -> Value:
    return Value(str(value), dtype)


def zeros(dtype: Scalar, lanes: int) -> Value:
    return Value("zeroinitializer", dtype, lanes)


def ramp(dtype: DType, lanes: int, stride: int = 1) -> Value:
    """Returns the constant vector ``0, stride, 2 * stride, ...``."""
    items = ", ".join(str(integer(lane * stride, dtype)) for lane in range(lanes))
    return Value(f"<{items}>", dtype, lanes)


class Writer:
    """Collects the lines of one function."""

    def __init__(self) -> None:
        self.allocas: list[str] = []
        self.lines: list[str] = []
        # The module's other functions and declarations. The dictionary serves as an ordered set.
        self.declarations: dict[str, None] = {}
        # The type of each instruction's result, by the result's name.
        self.types: dict[str, str] = {}
        # The type of each lane of a vector of bools in a stack slot. See `wide_masks`.
        self.mask_dtype = DType.BOOL
        self._count = 0

    def label(self) -> str:
        self._count += 1
        return f"b{self._count}"

    def start(self, label: str) -> None:
        """Starts a basic block. The current block falls through to the new one."""
        self.lines += [f"  br label %{label}", f"{label}:"]

    def emit(self, instruction: str) -> None:
        self.lines.append(f"  {instruction}")

    def terminate(self, terminator: str) -> None:
        """Ends the current basic block. The code that follows is unreachable until ``start``."""
        self.lines += [f"  {terminator}", f"{self.label()}:"]

    def jump(self, label: str) -> None:
        self.terminate(f"br label %{label}")

    def jump_unless(self, condition: Value, label: str, is_rare: bool = False) -> None:
        rest = self.label()
        self.lines += [
            f"  br {condition}, label %{rest}, label %{label}{', !prof !0' * is_rare}",
            f"{rest}:",
        ]

    @contextlib.contextmanager
    def counting(self, stop: Value, step: int) -> Iterator[Value]:
        """Surrounds code with a loop over ``range(0, stop, step)``, which must not be empty."""
        slot, head = self.alloca("i64"), self.label()
        self.store(slot, integer(0))
        self.start(head)
        counter = self.load(slot, DType.INT64)
        yield counter
        following = self.op(ops.ADD, counter, integer(step))
        self.store(slot, following)
        self.jump_unless(self.op(ops.LESS_EQUAL, stop, following), head)

    def define(self, dtype: Scalar, lanes: int, instruction: str) -> Value:
        """Writes an instruction that has a result, and returns the result."""
        self._count += 1
        name = f"%r{self._count}"
        self.lines.append(f"  {name} = {instruction}")
        self.types[name] = type_of(dtype, lanes)
        return Value(name, dtype, lanes)

    def alloca(self, of_type: str, name: str = "") -> Value:
        """Reserves a stack slot, which LLVM promotes to registers where it can."""
        name = f"%{name or self.label()}.slot"
        self.allocas.append(f"  {name} = alloca {of_type}")
        return Value(name, POINTER)

    def slot(self, dtype: DType, lanes: int, name: str = "") -> Value:
        """Reserves a stack slot for a scalar or a vector."""
        return self.alloca(type_of(self.stored_dtype(dtype, lanes), lanes), name)

    def stored_dtype(self, dtype: DType, lanes: int) -> DType:
        return self.mask_dtype if dtype is DType.BOOL and lanes > 1 else dtype

    def freeze(self, x: Value) -> Value:
        """Gives each undefined lane an arbitrary value."""
        return self.define(x.dtype, x.lanes, f"freeze {x}")

    def keep_wide(self, x: Value) -> Value:
        """Marks the result of comparing vectors of data. See ``wide_masks``."""
        return x

    def load(self, at: Value, dtype: Scalar, lanes: int = 0) -> Value:
        return self.define(dtype, lanes, f"load {type_of(dtype, lanes)}, {at}, align 1")

    def store(self, at: Value, value: Value) -> None:
        self.emit(f"store {value}, {at}, align 1")

    def load_element(self, at: Value, dtype: DType, lanes: int = 0) -> Value:
        """Loads as from an array, where a bool is a byte that may have any value."""
        return self.cast(self.load(at, DType.UINT8 if dtype is DType.BOOL else dtype, lanes), dtype)

    def to_element(self, x: Value) -> Value:
        """Converts a value to its form in an array, where a bool is a byte."""
        return self.cast(x, DType.UINT8) if x.dtype is DType.BOOL else x

    def offset(self, at: Value, by: Value | int) -> Value:
        """Adds a number of bytes to a pointer."""
        by = integer(by) if isinstance(by, int) else by
        return self.define(POINTER, 0, f"getelementptr i8, {at}, {by}")

    def intrinsic(self, name: str, dtype: Scalar, lanes: int, *arguments: Value) -> Value:
        result, types = type_of(dtype, lanes), ", ".join(x.type for x in arguments)
        self.declarations[f"declare {result} @llvm.{name}({types})"] = None
        call = f"call {result} @llvm.{name}({', '.join(map(str, arguments))})"
        if dtype is not VOID:
            return self.define(dtype, lanes, call)
        self.emit(call)
        return Value("", VOID)

    def intrinsic_like(self, name: str, a: Value, *others: Value) -> Value:
        """Calls an intrinsic whose name and result both depend on the type of ``a``."""
        return self.intrinsic(f"{name}.{mangled(a.dtype, a.lanes)}", a.dtype, a.lanes, a, *others)

    def prefetch(self, at: Value) -> None:
        """Prefetches data for reading, into every cache level. No address makes this fault."""
        self.intrinsic("prefetch.p0", VOID, 0, at, *(integer(n, DType.INT32) for n in (0, 3, 1)))

    def broadcast(self, x: Value, lanes: int) -> Value:
        """Repeats a scalar in every lane. This does nothing to a vector, or if ``lanes`` is 0."""
        if x.lanes or not lanes:
            return x
        vector = type_of(x.dtype, lanes)
        first = self.define(x.dtype, lanes, f"insertelement {vector} poison, {x}, i32 0")
        shuffle = f"shufflevector {first}, {vector} poison, <{lanes} x i32> zeroinitializer"
        return self.define(x.dtype, lanes, shuffle)

    def extract(self, x: Value, lane: int) -> Value:
        return self.define(x.dtype, 0, f"extractelement {x}, i32 {lane}")

    def split(self, x: Value) -> list[Value]:
        return [self.extract(x, lane) for lane in range(x.lanes)]

    def insert(self, x: Value, element: Value, lane: int) -> Value:
        return self.define(x.dtype, x.lanes, f"insertelement {x}, {element}, i32 {lane}")

    def pick(self, x: Value, lanes: range) -> Value:
        """Returns a vector of some lanes of ``x``."""
        picks = f"<{len(lanes)} x i32> <{', '.join(f'i32 {lane}' for lane in lanes)}>"
        return self.define(x.dtype, len(lanes), f"shufflevector {x}, {x.type} poison, {picks}")

    def halves(self, x: Value) -> list[Value]:
        """Splits a vector into its first half and its second half."""
        half = x.lanes // 2
        return [self.pick(x, range(first, first + half)) for first in (0, half)]

    def convert(self, instruction: str, x: Value, dtype: Scalar) -> Value:
        return self.define(dtype, x.lanes, f"{instruction} {x} to {type_of(dtype, x.lanes)}")

    def cast(self, x: Value, to: DType) -> Value:
        """Converts as ``astype`` does: an integer wraps around, and a float saturates."""
        source = x.dtype
        assert isinstance(source, DType)
        if type_of(source) == type_of(to):
            return x._replace(dtype=to)
        if to is DType.BOOL:
            return self.op(ops.NOT_EQUAL, x, zeros(source, x.lanes))
        if source.is_float and not to.is_float and x.lanes:
            return self._saturate_vector(x, source, to)
        if source.is_float and not to.is_float:
            name = "fptosi" if to.is_signed else "fptoui"
            types = f"{mangled(to, x.lanes)}.{mangled(source, x.lanes)}"
            return self.intrinsic(f"{name}.sat.{types}", to, x.lanes, x)
        widens = source is DType.BOOL or to.size > source.size
        if source.is_float:
            return self.convert("fpext" if widens else "fptrunc", x, to)
        if to.is_float:
            return self.convert("sitofp" if source.is_signed else "uitofp", x, to)
        return self.convert(("sext" if source.is_signed else "zext") if widens else "trunc", x, to)

    def _saturate_vector(self, x: Value, source: DType, to: DType) -> Value:
        """LLVM's own saturating conversion handles each lane separately."""

        def splat(value: float, dtype: DType) -> Value:
            return self.broadcast(constant(Const(value, dtype)), x.lanes)

        least, greatest = to.bounds
        # Both limits are 0 or powers of two, and so are exact as floats.
        is_below_top = self.op(ops.LESS, x, splat(greatest + 1, source))
        is_above_bottom = self.op(ops.LESS, splat(least, source), x)
        converted = self.convert("fptosi" if to.is_signed else "fptoui", x, to)
        high = self.op(ops.SELECT, is_above_bottom, splat(greatest, to), splat(0, to))
        low = self.op(ops.SELECT, is_above_bottom, converted, splat(least, to))
        return self.op(ops.SELECT, is_below_top, low, high)

    def op(self, op: Op, a: Value, *others: Value) -> Value:
        """Writes any operation of the expanded IR, except a cast or a call of a math function."""
        dtype, lanes = a.dtype, a.lanes
        if op is ops.COPY:
            return a
        if op is ops.SELECT:
            yes, no = others
            return self.define(yes.dtype, yes.lanes, f"select {a}, {yes}, {no}")
        if op is ops.NEGATIVE:
            return self.define(dtype, lanes, f"fneg {a}")
        if op in _FLOAT_INTRINSICS:
            return self.intrinsic_like(_FLOAT_INTRINSICS[op], a, *others)
        name = _BINARY_INSTRUCTIONS[op][2 if dtype.is_float else 0 if dtype.is_signed else 1]
        result = DType.BOOL if op.signature.result is DType.BOOL else dtype
        return self.define(result, lanes, f"{name} {a}, {others[0].name}")

    def is_below_unsigned(self, x: Value, bound: Value) -> Value:
        """Tests ``0 <= x < bound`` with one comparison, since a negative int64 is a huge uint64."""
        return self.op(ops.LESS, self.cast(x, DType.UINT64), bound)

    def logical_not(self, x: Value) -> Value:
        return self.op(ops.XOR, x, self.broadcast(integer(1, DType.BOOL), x.lanes))
