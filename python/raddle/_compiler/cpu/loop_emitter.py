"""Writes the loop IR as an LLVM module, for ``crates/raddle-cpu/src/native/per_segment.rs``."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable

from raddle._compiler import ir
from raddle._compiler.cpu.context import CONTEXT, DONE, NUMBERS, STOPPED
from raddle._compiler.cpu.llvm_writer import (
    POINTER,
    Scalar,
    Value,
    Writer,
    constant,
    integer,
    ramp,
    type_of,
)
from raddle._compiler.cpu.operations import call_math
from raddle._compiler.cpu.vector_memory import VectorMemory, in_memory
from raddle._compiler.ir import Argument, Const, DType, Operand, Statement, Var, ops, vectors
from raddle._compiler.ir.vectors import Address, LaneOp, Memory, MemoryKind
from raddle._raddle import segment_layout

_OFFSETS = segment_layout()
_INT32, _INT64 = DType.INT32, DType.INT64
_SLOT_BYTES = 16


def emit_module(loops: vectors.Loops, level: str) -> str:
    out = Writer()
    _Emitter(out, loops, level).function()
    attributes = (
        '"min-legal-vector-width"="512" "prefer-vector-width"="512" "probe-stack"="inline-asm"'
    )
    return "\n".join(
        [
            f"define i32 @run(ptr %numbers, ptr %context) nounwind {attributes} {{",
            *out.allocas,
            *out.lines,
            "}",
            *out.declarations,
            '!0 = !{!"branch_weights", i32 2000, i32 1}\n',
        ]
    )


class _Emitter:
    def __init__(self, out: Writer, loops: vectors.Loops, level: str) -> None:
        self._out, self._loops, self._level = out, loops, level
        self._vectors = VectorMemory(out, level)
        self._values: dict[Operand, Value] = {}
        statements = ir.walk(loops.kernel.top.body)
        assignments = Counter(s.target for s in statements if isinstance(s, ir.Let))
        # A variable with one assignment is an SSA value. LLVM promotes the others to registers.
        self._slots = {
            x: out.alloca(type_of(x.dtype, x.lanes)) for x, n in assignments.items() if n > 1
        }
        for x in dict.fromkeys(x for s in statements for x in s.reads if isinstance(x, Argument)):
            self._values[x] = out.load(out.offset(NUMBERS, 8 * x.slot), x.dtype)
        self._ends: dict[ir.Block, str] = {}
        self._starts = {memory: self._declare(memory) for memory in loops.memories}
        self._capacities = {
            memory: self._variable(integer(0))
            for memory in loops.memories
            if memory.kind is MemoryKind.SCRATCH
        }
        self._countdown = self._variable(self._read("countdown"))
        self._math = self._read("math", POINTER)
        self._math_buffers = [out.alloca("<128 x i8>") for _ in range(2)]

    def _variable(self, first: Value) -> Value:
        self._out.store(slot := self._out.alloca(first.type), first)
        return slot

    def _field(self, name: str, nth: int = 0) -> Value:
        return self._out.offset(CONTEXT, _OFFSETS[name] + 8 * nth)

    def _read(self, name: str, dtype: Scalar = _INT64) -> Value:
        return self._out.load(self._field(name), dtype)

    def _declare(self, memory: Memory) -> Value:
        """Returns a variable that holds the memory's address."""
        out = self._out
        if memory.kind is MemoryKind.ARGUMENT:
            return self._variable(out.load(out.offset(NUMBERS, 8 * memory.number), POINTER))
        if memory.kind is MemoryKind.SCRATCH:
            return self._variable(Value("null", POINTER))
        return self._variable(out.alloca(f"[{memory.number} x i8], align 64"))

    def function(self) -> None:
        loops = self._loops
        self._statements([s for s in loops.kernel.top.body if s is not loops.body])

        def group(number: Value) -> None:
            self._values[loops.group] = number
            self._statement(loops.body)

        self._counted_loop(self._read("start"), self._read("end"), 1, group)
        self._out.emit(f"ret i32 {DONE}")

    def _value(self, x: Operand, lanes: int = 0) -> Value:
        if isinstance(x, Const):
            value = constant(x)
        elif isinstance(x, Var) and x in self._slots:
            value = self._out.load(self._slots[x], x.dtype, x.lanes)
        else:
            value = self._values[x]
        return self._out.broadcast(value, lanes)

    def _optional(self, x: Operand | None) -> Value | None:
        return self._value(x) if x else None

    def _assign(self, target: Var, value: Value) -> None:
        value = self._out.broadcast(value, target.lanes)._replace(dtype=target.dtype)
        if target in self._slots:
            self._out.store(self._slots[target], value)
        else:
            self._values[target] = value

    def _pointer(self, address: Address) -> Value:
        start = self._out.load(self._starts[address.memory], POINTER)
        return self._out.offset(start, self._value(address.offset))

    def _statements(self, body: list[Statement]) -> None:
        for statement in body:
            self._statement(statement)

    def _statement(self, statement: Statement) -> None:
        out = self._out
        match statement:
            case ir.Let(target):
                self._assign(target, self._operation(statement))
            case vectors.AcrossLanes(target):
                self._assign(target, self._across_lanes(statement))
            case vectors.Load(target, address):
                self._assign(target, out.cast(self._load(target, address), target.dtype))
            case vectors.Store(address, value, lanes):
                self._store(address, out.to_element(self._value(value, lanes)))
            case vectors.Compress(address, value, mask) if ir.lanes_of(value):
                self._vectors.compress(
                    self._pointer(address), self._value(value), self._value(mask)
                )
            case vectors.Compress(address, value):
                out.store(self._pointer(address), self._value(value))
            case vectors.Prefetch(address):
                out.prefetch(self._pointer(address))
            case vectors.Reserve(memory, size):
                self._reserve(memory, self._value(size))
            case vectors.Sort(keys, order, length, first, end):
                arguments = [self._pointer(keys), self._value(length), self._pointer(order)]
                arguments += map(self._value, (first, end))
                function = self._read("argsort", POINTER)
                out.emit(f"call void {function.name}({', '.join(map(str, arguments))})")
            case vectors.Fail(check):
                for nth, x in enumerate(statement.reads):
                    out.store(self._field("fault", nth), self._value(x))
                out.terminate(f"ret i32 {-2 - check}")
            case vectors.Poll(weight):
                self._poll(weight)
            case ir.If():
                self._branch(statement)
            case ir.Block(body):
                self._ends[statement] = out.label()
                self._statements(body)
                out.start(self._ends[statement])
            case ir.Exit(block):
                out.jump(self._ends[block])
            case ir.For(counter, start, stop, Const(step), body):

                def iteration(value: Value) -> None:
                    self._values[counter] = value
                    self._statements(body)

                self._counted_loop(self._value(start), self._value(stop), int(step), iteration)
            case _:
                raise AssertionError(f"the loop IR has no {type(statement).__name__}")

    def _operation(self, let: ir.Let) -> Value:
        out, lanes = self._out, ir.lanes_of(*let.operands)
        operands = [self._value(x, lanes) for x in let.operands]
        if let.is_math_call:
            return call_math(out, let.op, operands, self._math, self._math_buffers, self._level)
        if let.op is ops.CAST:
            return out.cast(operands[0], let.target.dtype)
        if let.op is ops.BITCAST:
            return out.convert("bitcast", operands[0], let.target.dtype)
        return out.op(let.op, *operands)

    def _across_lanes(self, statement: vectors.AcrossLanes) -> Value:
        out, target, picks = self._out, statement.target, statement.picks
        operands = [*map(self._value, statement.operands)]
        if statement.op is LaneOp.RAMP:
            return ramp(_INT64, target.lanes)
        if statement.op is LaneOp.FIRST:
            return self._vectors.first_lanes(operands[0], target.lanes)
        if statement.op is LaneOp.COUNT:
            return self._vectors.count(operands[0])
        if not target.lanes:
            return out.define(target.dtype, 0, f"extractelement {operands[0]}, i32 {picks[0]}")
        return self._vectors.shuffle(operands[0], operands[1], picks)

    def _load(self, target: Var, address: Address) -> Value:
        at, dtype, active = (
            self._pointer(address),
            in_memory(target.dtype),
            self._optional(address.active),
        )
        if not target.lanes:
            return self._out.load(at, dtype)
        if not address.indices:
            return self._vectors.load(at, dtype, target.lanes, active)
        indices, extent = self._value(address.indices, target.lanes), self._optional(address.extent)
        return self._vectors.gather(at, indices, address.scale, dtype, active, extent)

    def _store(self, address: Address, value: Value) -> None:
        at, active = self._pointer(address), self._optional(address.active)
        if not value.lanes:
            self._out.store(at, value)
        elif address.indices:
            indices = self._value(address.indices, value.lanes)
            self._vectors.scatter(at, indices, address.scale, value, active)
        else:
            self._vectors.store(at, value, active)

    def _call_or_stop(self, name: str, *arguments: Value) -> None:
        """Calls a function of the context, and stops if its result is not zero."""
        out, listed = self._out, ", ".join(map(str, (CONTEXT, *arguments)))
        status = out.define(_INT32, 0, f"call i32 {self._read(name, POINTER).name}({listed}) cold")
        rest = out.label()
        out.jump_unless(out.op(ops.NOT_EQUAL, status, integer(0, _INT32)), rest)
        out.terminate(f"ret i32 {STOPPED}")
        out.start(rest)

    def _rarely_unless(self, condition: Value, write: Callable[[], None]) -> None:
        out = self._out
        rare, end = out.label(), out.label()
        out.jump_unless(condition, rare, is_rare=True)
        out.jump(end)
        out.start(rare)
        write()
        out.start(end)

    def _reserve(self, memory: Memory, size: Value) -> None:
        out, capacity = self._out, self._capacities[memory]

        def grow() -> None:
            self._call_or_stop("reserve", integer(memory.number), size)
            slot = out.offset(self._read("slots", POINTER), _SLOT_BYTES * memory.number)
            out.store(self._starts[memory], out.load(slot, POINTER))
            out.store(capacity, out.load(out.offset(slot, 8), _INT64))

        self._rarely_unless(out.op(ops.LESS_EQUAL, size, out.load(capacity, _INT64)), grow)

    def _poll(self, weight: int) -> None:
        out = self._out
        left = out.op(ops.SUBTRACT, out.load(self._countdown, _INT64), integer(weight))
        out.store(self._countdown, left)

        def poll() -> None:
            self._call_or_stop("poll")
            out.store(self._countdown, self._read("countdown"))

        self._rarely_unless(out.op(ops.LESS, integer(0), left), poll)

    def _branch(self, branch: ir.If) -> None:
        out = self._out
        otherwise, end = out.label(), out.label()
        is_rare = any(isinstance(s, vectors.Fail | vectors.Poll) for s in branch.otherwise)
        out.jump_unless(self._value(branch.condition), otherwise, is_rare=is_rare)
        self._statements(branch.then)
        out.jump(end)
        out.start(otherwise)
        self._statements(branch.otherwise)
        out.start(end)

    def _counted_loop(
        self, start: Value, stop: Value, step: int, body: Callable[[Value], None]
    ) -> None:
        out, counter = self._out, self._variable(start)
        head, end = out.label(), out.label()
        out.start(head)
        value = out.load(counter, _INT64)
        out.jump_unless(out.op(ops.LESS, value, stop), end)
        body(value)
        out.store(counter, out.define(_INT64, 0, f"add nsw {value}, {step}"))
        out.jump(head)
        out.start(end)
