"""Writes a kernel for the CPU: work-items are SIMD lanes, under a mask of the active ones.

The function runs a row of gangs. If the kernel has group features, it runs one gang up to its next
barrier instead, saves what is live, and is called again to go on from there.
"""

from __future__ import annotations

import math

from raddle._api.operation_table import OPERATIONS
from raddle._compiler.cpu import outlining as llvm_parts
from raddle._compiler.cpu.llvm_writer import Value, integer, type_of
from raddle._compiler.cpu.memory import Memory
from raddle._compiler.cpu.vectorization import Plan
from raddle._compiler.ir import nodes as ir
from raddle._compiler.ir.nodes import (
    SIZES,
    Access,
    Argument,
    Barrier,
    Block,
    Exit,
    Id,
    If,
    Let,
    Loop,
    Require,
    Statement,
)

# A loop with no more turns than this need not ask whether to stop.
SHORT_LOOP = 64
# The math functions that take 64 bytes at a time on every level.
WIDE_MATH = ("exp", "log", "erf")
VECTOR_BYTES = {"avx512": 64, "avx2": 32}


class Emitter(Memory):
    def __init__(self, kernel: ir.Kernel, plan: Plan, level: str) -> None:
        super().__init__(kernel, plan)
        self._level, self._countdown = level, self.slot("i64", "countdown")
        # Local arrays come first in a gang's memory, and what barriers save follows.
        self.state_bytes = self._local_bytes = kernel.space_bytes["local"] * plan.lanes
        self._ends: dict[Block, str] = {}
        # For each divergent block that is open: the lanes that exited it, or those that entered.
        self._waiting: dict[Block, Value] = {}
        self._entered: dict[Block, Value] = {}
        self._resumptions: list[str] = []
        # The ranges of lines that become functions of their own.
        self._parts: list[range] = []
        self._math_room = [self.slot("<128 x i8>") for _ in range(2)]
        # Where to go once no lane is active.
        self._idle = self._ends[kernel.top] = "gang.end"

    def module(self) -> str:
        self._read_arguments()
        end, first_slot = self.load(self.work("end"), "int64"), self.slot("i64", "first")
        self.store(first_slot, self.load(self.work("start"), "int64"))
        self.store(self._countdown, self.load(self.work("countdown"), "int64"))
        places = [
            self.load(self.work(name, nth), "int64")
            for name, count in [("row", 2), ("group", 3)]
            for nth in range(count)
        ]
        resume = self.load(self.work("resume"), "int64")

        self.start("gang")
        first = self.load(first_slot, "int64")
        self._find_ids([first, *places[:2]], places[2:])
        self.store(self.mask_slot, self.lanes_below(self.op("subtract", end, first)))
        switch_at = len(self.lines)
        self._statements(self.kernel.top.body)
        if self._resumptions:
            cases = " ".join(
                f"i64 {nth}, label %{label}" for nth, label in enumerate(self._resumptions, 1)
            )
            self.lines[switch_at - 1] += f"\n  switch {resume}, label %fresh [{cases}]\nfresh:"

        self.start("gang.end")
        if not self.kernel.group_site:
            following = self.op("add", first, integer(self.lanes))
            self.store(first_slot, following)
            self.jump_unless(self.op("less_equal", end, following), "gang")
        self._pause(0)
        parts = llvm_parts.outline(self, self._parts) if self._parts else []
        header = "define i32 @run(ptr noalias readonly %numbers, ptr noalias %work) #0 {"
        footer = [
            'attributes #0 = { nounwind "min-legal-vector-width"="512" }',
            '!0 = !{!"branch_weights", i32 2000, i32 1}',
        ]
        return "\n".join(
            [
                header,
                *self.entry,
                *self.lines,
                "  unreachable\n}",
                *parts,
                *self.declarations,
                *footer,
                "",
            ]
        )

    def _read_arguments(self) -> None:
        operands: list[ir.Operand] = [*map(Argument, range(6))]
        for array in self.kernel.arrays:
            operands += array.shape + array.strides
            at = (
                self.offset(Value("%numbers", "ptr"), 8 * array.start)
                if array.space == "global"
                else self.work("state" if array.space == "local" else "shared")
            )
            before = {"global": 0, "shared": array.start, "local": array.start * self.lanes}[
                array.space
            ]
            self.starts[array.name] = self.offset(self.load(at, "ptr"), before)
        for operand in dict.fromkeys([*operands, *ir.operands_of(self.kernel.top.body)]):
            if isinstance(operand, Argument):
                self.known[operand] = self.read(
                    self.offset(Value("%numbers", "ptr"), 8 * operand.slot), operand.dtype
                )

    def _find_ids(self, place: list[Value], group: list[Value]) -> None:
        """``place`` is the first lane's: in its group if the kernel has group features."""
        used = set(ir.operands_of(self.kernel.top.body))
        for axis in range(3):
            size, own = self.known[Argument(3 + axis)], place[axis]
            if self.kernel.group_site:
                ids = [
                    self.op("add", self.op("multiply", group[axis], size), own),
                    own,
                    group[axis],
                ]
            elif {Id("local", axis), Id("group", axis)} & used:
                groups = self.op("quotient", own, size)
                ids = [own, self.op("subtract", own, self.op("multiply", groups, size)), groups]
                if axis == 0 and self.lanes > 1:
                    ids[1:] = self._across_groups(ids[1], groups, size)
            else:
                ids = [own]
            self.known.update(
                zip((Id(kind, axis) for kind in ("global", "local", "group")), ids, strict=False)
            )

    def _across_groups(self, first_local: Value, first_group: Value, size: Value) -> list[Value]:
        """The local and group ids of the lanes. Floats divide numbers this small exactly."""
        lanes = self.lanes
        counted = self.op(
            "add", self.splat(self.cast(first_local, "int32"), lanes), self.ramp("int32", lanes)
        )
        sizes = self.splat(self.cast(size, "int32"), lanes)
        passed = self.convert(
            "fptosi",
            self.op("divide", self.cast(counted, "float32"), self.cast(sizes, "float32")),
            "int32",
        )
        local = self.op("subtract", counted, self.op("multiply", passed, sizes))
        return [
            self.cast(local, "int64"),
            self.op("add", self.splat(first_group, lanes), self.cast(passed, "int64")),
        ]

    def _pause(self, barrier: int) -> None:
        self.store(self.work("countdown"), self.load(self._countdown, "int64"))
        self.end(f"ret i32 {barrier}")

    def _statements(self, body: list[Statement]) -> None:
        """In a long kernel, runs of statements become parts. None holds a part or a barrier."""
        start = first = len(self.lines)
        runs = []
        for statement in body:
            before, boundaries = len(self.lines), len(self._parts) + len(self._resumptions)
            self._statement(statement)
            if len(self._parts) + len(self._resumptions) > boundaries:
                runs.append(range(first, before))
                first = len(self.lines)
            elif len(self.lines) - first >= llvm_parts.PART_LINES:
                runs.append(range(first, len(self.lines)))
                first = len(self.lines)
        if self.is_long and len(self.lines) - start >= llvm_parts.PART_LINES:
            runs.append(range(first, len(self.lines)))
            self._parts += [run for run in runs if len(run) >= llvm_parts.FEWEST_LINES]

    def _statement(self, statement: Statement) -> None:
        match statement:
            case Let():
                self._let(statement)
            case Access():
                self.access(statement)
            case Require():
                self._require(statement)
            case If(condition) if self.flow.is_uniform(condition):
                self._uniform_if(statement)
            case If():
                self._masked_if(statement)
            case Block():
                self._block(statement)
            case Loop():
                self._loop(statement)
            case Exit(block) if statement in self.flow.masked_exits:
                self._leave(block, self.mask())
                self._set_mask(self._no_lanes())
                self.jump(self._idle)
            case Exit(block):
                self.jump(self._ends[block])
            case Barrier():
                self._barrier(statement)
            case ir.Fence():
                self.do("fence seq_cst")

    def _let(self, let: Let) -> None:
        is_scalar = not self.lanes_of(let.target) or self.flow.is_uniform(*let.operands)
        if (
            not is_scalar
            and let.op in ("less", "less_equal")
            and {*map(self.flow.step, let.operands)} == {0, 1}
        ):
            result = self._compare_consecutive(let)
        else:
            operands = [*map(self.value if is_scalar else self.vector, let.operands)]
            if let.op in ir.MATH:
                result = self._math(let.op, operands)
            elif let.op == "cast":
                result = self.cast(operands[0], let.target.dtype)
            elif let.op == "bitcast":
                result = self.convert("bitcast", operands[0], let.target.dtype)
            else:
                result = self.op(let.op, *operands)
        if let in self.flow.blended:
            result = self.op(
                "select",
                self.mask(),
                result if result.lanes else self.splat(result, self.lanes),
                self.value(let.target),
            )
        self.assign(let.target, result)

    def _require(self, require: Require) -> None:
        fails, done = self.label(), self.label()
        is_uniform = self.flow.is_uniform(require.condition, require.shown)
        if is_uniform:
            holds = self.value(require.condition)
        else:
            condition = self.get("bool", self.lanes, f"freeze {self.vector(require.condition)}")
            failing = self.op("and", self.mask(), self.inverse(condition))
            holds = self.inverse(self.any(failing))
        self.jump_unless(holds, fails, True)
        self.jump(done)
        self.start(fails)
        if is_uniform:
            shown = self.value(require.shown)
        else:
            lanes, lane = self.vector(require.shown), self.first_lane(self.bits(failing))
            shown = self.get(lanes.dtype, 0, f"extractelement {lanes}, {lane}")
        if ir.is_float(shown.dtype):
            shown = self.convert("bitcast", shown, f"uint{8 * SIZES[shown.dtype]}")
        self.store(self.work("fault"), self.cast(shown, "int64"))
        self.end(f"ret i32 {-2 - require.check}")
        self.start(done)

    def _compare_consecutive(self, let: Let) -> Value:
        """Such as ``i < n``, which holds for the first few lanes: that takes no 64-bit vectors."""
        is_rising = self.flow.step(let.operands[0]) == 1
        rising, bound = map(self.value, let.operands[:: 1 if is_rising else -1])
        count = self.intrinsic("ssub.sat.i64", "int64", 0, bound, rising)
        if (let.op == "less_equal") == is_rising:
            count = self.intrinsic("sadd.sat.i64", "int64", 0, count, integer(1))
        return self.lanes_below(count) if is_rising else self.inverse(self.lanes_below(count))

    def _math(self, name: str, operands: list[Value]) -> Value:
        """A short vector is repeated up to the length that the function takes without a tail."""
        dtype, lanes, size = operands[0].dtype, operands[0].lanes, SIZES[operands[0].dtype]
        vector_bytes = 64 if name in WIDE_MATH else VECTOR_BYTES.get(self._level, 16)
        count = max(lanes, vector_bytes // size)
        for room, x in zip(self._math_room, operands, strict=False):
            for first in range(0, count, lanes or count):
                self.store(self.offset(room, first * size), x if lanes else self.splat(x, count))
        place = 8 * (
            2 * (OPERATIONS[{"tgamma": "gamma"}.get(name, name)].loop_index or 0) + (size == 8)
        )
        function = self.load(self.offset(self.load(self.work("math"), "ptr"), place), "ptr")
        a, b = self._math_room
        self.do(f"call void {function.name}({a}, {a}, {b}, i64 {count})")
        return self.load(a, dtype, lanes)

    def _no_lanes(self) -> Value:
        return Value("zeroinitializer", "bool", self.lanes)

    def _set_mask(self, mask: Value) -> None:
        self.store(self.mask_slot, mask)

    def _leave(self, block: Block, lanes: Value) -> None:
        if block in self._waiting:
            self.store(
                self._waiting[block],
                self.op("or", self.load(self._waiting[block], "bool", self.lanes), lanes),
            )

    def _uniform_if(self, branch: If) -> None:
        otherwise, done = self.label(), self.label()
        self.jump_unless(self.value(branch.condition), otherwise)
        self._statements(branch.then)
        self.jump(done)
        self.start(otherwise)
        self._statements(branch.otherwise)
        self.start(done)

    def _masked_if(self, branch: If) -> None:
        # An idle lane's condition may come from a variable that was never set.
        before, condition = self.mask(), self.vector(branch.condition)
        condition = self.get("bool", self.lanes, f"freeze {condition}")
        masks = [self.op("and", before, condition), self.op("and", before, self.inverse(condition))]
        outer, left = self._idle, []
        for body, mask in zip((branch.then, branch.otherwise), masks, strict=True):
            self._set_mask(mask)
            if body and isinstance(body[-1], Exit) and ir.is_cheap(body[:-1]):
                self._statements(body[:-1])
                self._leave(body[-1].block, mask)
                self._set_mask(self._no_lanes())
            elif ir.is_cheap(body):
                self._statements(body)
            else:
                self._idle = self.label()
                self.jump_unless(self.any(mask), self._idle)
                self._statements(body)
                self.start(self._idle)
            left.append(self.mask())
        self._idle = outer
        if _escapes([branch]):
            self._go_on_with(self.op("or", *left))
        else:
            self._set_mask(before)

    def _go_on_with(self, mask: Value) -> None:
        self._set_mask(mask)
        self.jump_unless(self.any(mask), self._idle)

    def _block(self, block: Block) -> None:
        end, outer = self.label(), self._idle
        self._ends[block] = end
        if block not in self.flow.divergent:
            self._statements(block.body)
            return self.start(end)
        # Unless some lanes go further out, those that came in are those that go on.
        loses_lanes, slot = _escapes([block]), self.slot(type_of("bool", self.lanes))
        open_blocks = self._waiting if loses_lanes else self._entered
        open_blocks[block] = slot
        self.store(slot, self._no_lanes() if loses_lanes else self.mask())
        self._idle = end
        self._statements(block.body)
        self._idle = outer
        self.start(end)
        lanes = self.load(open_blocks.pop(block), "bool", self.lanes)
        if loses_lanes:
            self._go_on_with(self.op("or", self.mask(), lanes))
        else:
            self._set_mask(lanes)

    def _loop(self, loop: Loop) -> None:
        head, polls = self.label(), self.label()
        self.start(head)
        self._statements(loop.body)
        if (
            math.prod(s.turns or SHORT_LOOP + 1 for s in ir.walk([loop]) if isinstance(s, Loop))
            > SHORT_LOOP
        ):
            left = self.op("subtract", self.load(self._countdown, "int64"), integer(1))
            self.store(self._countdown, left)
            self.jump_unless(self.op("not_equal", left, integer(0)), polls, True)
            self.jump(head)
            self.start(polls)
            stops = self.get(
                "int32", 0, f"call i32 {self.load(self.work('poll'), 'ptr').name}(ptr %work)"
            )
            self.store(self._countdown, self.load(self.work("countdown"), "int64"))
            self.jump_unless(self.op("not_equal", stops, integer(0, "int32")), head)
            self.end("ret i32 -1")
        self.jump(head)

    def _barrier(self, barrier: Barrier) -> None:
        live = sorted(self.flow.live_after[barrier], key=lambda variable: variable.name)
        saved = [(self.slot_of(x), x.dtype, self.lanes_of(x)) for x in live] + [
            (self.mask_slot, "bool", self.lanes)
        ]
        places, used = [], self._local_bytes
        for _, dtype, lanes in saved:
            places.append(used)
            used += SIZES[dtype] * (lanes or 1)
        self.state_bytes = max(self.state_bytes, -(-used // 64) * 64)

        state = self.load(self.work("state"), "ptr")
        for (slot, dtype, lanes), place in zip(saved, places, strict=True):
            self.store(self.offset(state, place), self.in_memory(self.load(slot, dtype, lanes)))
        self._resumptions.append(self.label())
        self._pause(len(self._resumptions))
        self.start(self._resumptions[-1])
        state = self.load(self.work("state"), "ptr")
        for (slot, dtype, lanes), place in zip(saved, places, strict=True):
            self.store(slot, self.read(self.offset(state, place), dtype, lanes))
        # No lane can have exited a block that is open at a barrier.
        for slot in self._waiting.values():
            self.store(slot, self._no_lanes())
        for slot in self._entered.values():
            self.store(slot, self.mask())


def _escapes(body: list[Statement]) -> bool:
    """Whether something in it exits a block that lies outside it."""
    inside = list(ir.walk(body))
    return bool(
        {s.block for s in inside if isinstance(s, Exit)}
        - {s for s in inside if isinstance(s, Block)}
    )
