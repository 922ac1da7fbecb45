"""Writes the loop IR as the C function ``run``, in which a team of work-items takes whole groups.

Each work-item of a team holds one lane of every vector, and its own copy of every scalar. After the
program's own arguments, a launch passes its first group and its end, then the arrays that
``extra_arrays`` lists, and then the start of each slab.
"""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from raddle._compiler import ir
from raddle._compiler.gpu.emitter import indented
from raddle._compiler.gpu.expressions import c_type, called_functions, expression, operand
from raddle._compiler.gpu.offsets import Offsets
from raddle._compiler.ir import DType, Op, Statement, ops, vectors
from raddle._compiler.ir.vectors import Address, LaneOp, Memory, MemoryKind

# The launcher in `crates/raddle/src/compiled/per_segment.rs` makes no larger work-group.
_LARGEST_WORK_GROUP = 128
# With this much, shared memory allows an occupancy of 75% on an H100, and leaves some L1 cache.
SHARED_BYTES_PER_WORK_ITEM = 128

# Functions of `loop_prelude.h`, which replace the expansion of these operations on float32.
_EXTREMES = {op: Op(f"cuda_{op.name}", op.signature) for op in (ops.MINIMUM, ops.MAXIMUM)}
_FUNCTIONS = {ops.CLAMP_INDEX, *_EXTREMES.values()}
# The dtypes that `load_if` of `team_prelude.h` takes.
_LOADABLE = DType.FLOAT32, DType.FLOAT64, DType.INT32, DType.INT64
_SHUFFLES = {LaneOp.SWAP: "team_swap", LaneOp.SHIFT: "team_shift", LaneOp.PICK: "team_pick"}


def use_extreme_instructions(kernel: ir.Kernel) -> None:
    """CUDA has instructions for the minimum and maximum that treat NaN and zeros as raddle does."""
    for statement in ir.walk(kernel.top.body):
        if isinstance(statement, ir.Let) and statement.target.dtype is DType.FLOAT32:
            statement.op = _EXTREMES.get(statement.op, statement.op)


def needs_warps(loops: vectors.Loops) -> bool:
    """Whether the work-items of a team exchange values, directly or through memory."""
    return any(
        isinstance(s, vectors.Synchronize)
        or (isinstance(s, vectors.AcrossLanes) and s.op not in (LaneOp.RAMP, LaneOp.FIRST))
        for s in ir.walk(loops.kernel.top.body)
    )


def read_only_arguments(loops: vectors.Loops) -> set[Memory]:
    statements = ir.walk(loops.kernel.top.body)
    written = {s.address.memory for s in statements if isinstance(s, vectors.Store)}
    return {x for x in loops.memories if x.kind is MemoryKind.ARGUMENT} - written


def extra_arrays(loops: vectors.Loops) -> list[str]:
    """The vectors that the code needs besides the program's. ``loop_prelude.h`` explains them."""
    has_heap = any(x.kind is MemoryKind.SCRATCH and x not in loops.slabs for x in loops.memories)
    needed = {"status": has_heap or loops.kernel.checks, "heap": has_heap, "slabs": loops.slabs}
    statements = ir.walk(loops.kernel.top.body)
    needed["order"] = any(isinstance(s, ir.Let) and s.op is ops.GROUP_AT for s in statements)
    return [name for name, is_needed in needed.items() if is_needed]


def reuses_teams(loops: vectors.Loops) -> bool:
    """Whether a team runs many groups, because it has work or memory to set up.

    Otherwise each group gets a new team, which saves the registers of the loop's invariants.
    """
    has_own_memory = any(
        x.kind is MemoryKind.SCRATCH and not (x in loops.slabs and loops.slabs[x].offsets)
        for x in loops.memories
    )
    before_groups = ir.walk([s for s in loops.kernel.top.body if s is not loops.body])
    return has_own_memory or any(isinstance(s, ir.For | vectors.Store) for s in before_groups)


def emit_source(
    loops: vectors.Loops, narrow: set[ir.Var], offsets: Offsets, has_warps: bool
) -> str:
    """The ``narrow`` variables are int64 whose values fit in 32 bits."""
    emitter, folder = _Emitter(loops, narrow, offsets, has_warps), Path(__file__).parent
    preludes = ["prelude.h", "loop_prelude.h", *["team_prelude.h"] * (has_warps and loops.team > 1)]
    return "\n".join(
        [
            f"#define TEAM {loops.team}",
            *((folder / name).read_text() for name in preludes),
            *called_functions(loops.kernel),
            f"typedef struct {{ i64 at[{emitter.slot_count}]; }} Numbers;\n",
            # With launch bounds, ptxas spills a register or two to reach a higher occupancy.
            f"KERNEL void run({emitter.parameters()}, const Numbers numbers) {{",
            *indented(emitter.body()),
            "}\n",
        ]
    )


def _shared_sizes(loops: vectors.Loops) -> dict[Memory, int]:
    """Divides a team's shared memory. Scratch memory lives there whenever it fits in its part."""
    if loops.team == 1:
        return {}
    sizes = {x: -(-x.number // 8) * 8 for x in loops.memories if x.kind is MemoryKind.STACK}
    room = loops.team * SHARED_BYTES_PER_WORK_ITEM - sum(sizes.values())
    needs = {x: own.size for x, own in loops.slabs.items() if own.offsets is None}
    for memory in sorted(needs, key=needs.__getitem__):
        if needs[memory] <= room:
            sizes[memory], room = needs[memory], room - needs[memory]
    weights = {
        x: loops.slabs[x].size if x in loops.slabs else 8
        for x in loops.memories
        if x.kind is MemoryKind.SCRATCH and x not in needs
    }
    total = max(1, sum(weights.values()))
    return sizes | {x: max(room, 0) * own // total // 8 * 8 for x, own in weights.items()}


class _Emitter:
    def __init__(
        self, loops: vectors.Loops, narrow: set[ir.Var], offsets: Offsets, has_warps: bool
    ) -> None:
        self._loops, self._shared = loops, _shared_sizes(loops)
        self._has_warps, statements = has_warps, ir.walk(loops.kernel.top.body)
        self._read_only, self._offsets = read_only_arguments(loops), offsets
        # C would shift a narrow variable in 32 bits, which is undefined for a larger count.
        self._narrow = narrow - {
            s.operands[0]
            for s in statements
            if isinstance(s, ir.Let) and s.op is ops.UNCHECKED_RIGHT_SHIFT
        }
        self._labels: dict[ir.Block, str] = {}
        self._first = loops.kernel.slot_count
        # Each vector takes three numbers: its start, its length and its stride.
        self._extras = {x: self._first + 2 + 3 * nth for nth, x in enumerate(extra_arrays(loops))}
        first_slab = self._first + 2 + 3 * len(self._extras)
        self._slab_slots = {x: slot for slot, x in enumerate(loops.slabs, first_slab)}
        self.slot_count = first_slab + len(loops.slabs)

    def parameters(self) -> str:
        # No result overlaps an argument that is only read, so those may use the read-only cache. A
        # result itself is not RESTRICT, which would let its accesses move across a synchronization.
        pointers = [
            f"GLOBAL {'const char* RESTRICT' if x in self._read_only else 'char*'} {x.name}"
            for x in self._loops.memories
            if x.kind is MemoryKind.ARGUMENT
        ]
        extras = (f"GLOBAL char* {name}" for name in self._extras)
        return ", ".join([*pointers, *extras, "GLOBAL i64* unused"])

    def body(self) -> Iterator[str]:
        loops = self._loops
        yield "if (global_id(0) >= numbers.at[0]) return;"
        yield "const i64 team = (u64)global_id(0) / TEAM, team_count = (u64)numbers.at[0] / TEAM;"
        yield "const i32 lane = (i32)(global_id(0) & (TEAM - 1));"
        yield from (f"{name} += numbers.at[{slot}];" for name, slot in self._extras.items())
        yield from self._declarations()
        yield from self._lines([s for s in loops.kernel.top.body if s is not loops.body])
        first, end = f"numbers.at[{self._first}] + team", f"numbers.at[{self._first + 1}]"
        if reuses_teams(loops):
            yield f"for (i64 group = {first}; group < {end}; group += team_count) {{"
        else:
            yield "{"
            yield f"const i64 group = {first};"
        yield from self._lines([loops.body])
        yield "}"

    def _declarations(self) -> Iterator[str]:
        yield from self._declare_shared_memory()
        for memory in self._loops.memories:
            name, kind, number = memory
            shared = f"{name}_shared" if self._shared.get(memory) else "0"
            if kind is MemoryKind.ARGUMENT:
                yield f"{name} += numbers.at[{number}];"
            elif kind is MemoryKind.STACK and self._loops.team == 1:
                yield f"u64 {name}[{number // 8 + 1}];"
            else:
                yield f"GLOBAL char* {name} = {shared};"
                if kind is MemoryKind.SCRATCH and memory not in self._loops.slabs:
                    yield f"i64 {name}_capacity = {self._shared.get(memory, 0)};"
        # All variables are declared at the top, since a `goto` may not jump past a declaration.
        variables = (
            s.counter if isinstance(s, ir.For) else s.target
            for s in ir.walk(self._loops.kernel.top.body)
            if isinstance(s, ir.Let | vectors.Load | vectors.AcrossLanes | ir.For)
        )
        for x in dict.fromkeys(variables):
            yield f"{'i32' if x in self._narrow else c_type(x.dtype)} {x.name} = 0;"

    def _declare_shared_memory(self) -> Iterator[str]:
        team, used = self._loops.team, sum(self._shared.values())
        if not used:
            return
        # The teams of a warp start in different banks.
        stride = used + (4 * team - used) % 128
        yield f"SHARED u64 shared_memory[{_LARGEST_WORK_GROUP // team * stride // 8}];"
        yield f"char* const own_shared = (char*)shared_memory + (u32)local_id(0) / TEAM * {stride};"
        start = 0
        for memory, size in self._shared.items():
            yield f"char* const {memory.name}_shared = own_shared + {start};"
            start += size

    def _pointer(self, address: Address, dtype: DType, lanes: int = 0) -> str:
        (name, kind, _), element = address.memory, "u8" if dtype is DType.BOOL else c_type(dtype)
        offset = operand(address.offset)
        if kind is MemoryKind.STACK and self._loops.team == 1:
            # NVRTC 12.9 drops the stores to a private array that a binary search then reads, unless
            # the accesses with a variable offset are volatile.
            qualifier = "" if isinstance(address.offset, ir.Const) else "volatile "
            return f"({qualifier}PRIVATE {element}*)((PRIVATE char*){name} + {offset})"
        terms, constant = self._offsets.of(address.offset)
        parts = [name, *(_product(x, factor) for x, factor in terms.items())]
        if address.indices:
            parts.append(_product(address.indices, address.scale))
        elif lanes:
            parts.insert(1, f"(u32)lane * {dtype.size}")
        return f"(GLOBAL {element}*)({' + '.join(parts)} + {operand(ir.Const(constant))})"

    def _is_active(self, count: ir.Operand) -> str:
        """The lanes of one iteration's vectors are all tested against one difference."""
        terms, constant = self._offsets.of_active_lanes(count)
        if not -(2**16) < constant <= 0:
            return f"lane < (i32){operand(count)}"
        parts = [f"(u32){operand(x)} * {factor % 2**32}u" for x, factor in terms.items()]
        return f"(i32)({' + '.join(parts or ['0u'])} - (u32)lane) > {-constant}"

    def _lines(self, body: list[Statement]) -> Iterator[str]:
        for statement in body:
            yield from self._statement(statement)

    def _statement(self, statement: Statement) -> Iterator[str]:
        match statement:
            case ir.Let(target, op, operands) if op in _FUNCTIONS:
                yield f"{target.name} = {op.name}({', '.join(map(operand, operands))});"
            case ir.Let(target, ops.GROUP_AT, (position,)):
                order = f"order, numbers.at[{self._extras['order'] + 1}]"
                yield f"{target.name} = group_at({order}, {operand(position)});"
            case ir.Let(target):
                yield f"{target.name} = {expression(statement)};"
            case vectors.AcrossLanes(target, LaneOp.FIRST, (count,)):
                yield f"{target.name} = {self._is_active(count)};"
            case vectors.AcrossLanes(target):
                yield f"{target.name} = {_across_lanes(statement)};"
            case vectors.Load(target):
                yield f"{target.name} = {self._load(statement)};"
            case vectors.Store(address, value, lanes):
                yield self._store(address, value, lanes)
            case vectors.Compress(address, value, mask) if ir.lanes_of(mask):
                before = f"popcount(team_votes({operand(mask)}) & ((1u << lane) - 1))"
                store = f"({self._pointer(address, value.dtype)})[before] = {operand(value)};"
                yield f"{{ const i32 before = {before}; if ({operand(mask)}) {store} }}"
            case vectors.Compress(address, value):
                yield self._store(address, value, 0)
            case vectors.Synchronize():
                yield "team_synchronize();"
            case vectors.Reserve():
                yield from self._reserve(statement)
            case vectors.Sort(keys, order, length, _, end):
                arguments = (
                    self._pointer(keys, DType.UINT64),
                    operand(length),
                    self._pointer(order, DType.INT64),
                )
                function = "argsort" if self._loops.team == 1 else "team_argsort"
                yield f"{function}({', '.join(arguments)}, {operand(end)});"
            case vectors.Fail(check):
                status = f"status, numbers.at[{self._extras['status'] + 1}]"
                shown = ", ".join(map(operand, statement.reads))
                yield f"if (lane == 0) record_fault({status}, {check}, {shown});"
                yield "return;"
            case ir.If(condition, then, otherwise):
                yield f"if ({operand(condition)}) {{"
                yield from self._lines(then)
                if otherwise:
                    yield "} else {"
                    yield from self._lines(otherwise)
                yield "}"
            case ir.Block(inner):
                label = self._labels[statement] = f"end{len(self._labels)}"
                yield from self._lines(inner)
                yield f"{label}:;"
            case ir.Exit(block):
                yield f"goto {self._labels[block]};"
            case ir.For(counter, start, stop, step, inner):
                at, first, limit, stride = map(operand, (counter, start, stop, step))
                if self._should_stay_rolled(statement):
                    yield "STAY_ROLLED"
                yield f"for ({at} = {first}; {at} < {limit}; {at} += {stride}) {{"
                yield from self._lines(inner)
                yield "}"
            case vectors.Poll():
                pass
            case _:
                raise AssertionError(f"a GPU has no {type(statement).__name__}")

    def _should_stay_rolled(self, loop: ir.For) -> bool:
        """Unrolling adds a remainder loop, in which the teams of a warp would part ways.

        That pays for a loop over wide rows, but a small team's loop over vectors is usually short.
        """
        team, statements = self._loops.team, ir.walk(loop.body)
        # A `while` loop compares the user's own numbers; see `STAY_ROLLED` in `prelude.h`.
        if any(isinstance(s, ir.Exit) for s in statements) and loop.step == ir.Const(1):
            return True
        if any(isinstance(s, vectors.Load) and s.is_wanted for s in statements):
            return True
        if team == 1 or loop.trip_count is not None:
            return False
        is_over_vectors = loop.step != ir.Const(1) and team < 32
        return is_over_vectors or any(isinstance(s, vectors.Fail) for s in statements)

    def _load(self, load: vectors.Load) -> str:
        address, target = load.address, load.target
        pointer = self._pointer(address, target.dtype, target.lanes)
        conditions = [operand(load.is_wanted)] if load.is_wanted else []
        conditions += [self._is_active(address.active)] if address.active else []
        if not (is_active := " && ".join(conditions)):
            return f"*{pointer}"
        if self._has_warps and address.memory in self._read_only and target.dtype in _LOADABLE:
            return f"load_if({is_active}, {pointer})"
        return f"{is_active} ? *{pointer} : 0"

    def _store(self, address: Address, value: ir.Operand, lanes: int) -> str:
        store = f"*{self._pointer(address, value.dtype, lanes)} = {operand(value)};"
        if address.active:
            return f"if ({self._is_active(address.active)}) {store}"
        return store if lanes or self._loops.team == 1 else f"if (lane == 0) {store}"

    def _reserve(self, reserve: vectors.Reserve) -> Iterator[str]:
        memory, size = reserve.memory, operand(reserve.size)
        name, slab, room = memory.name, self._loops.slabs.get(memory), self._shared.get(memory, 0)
        if slab:
            nth = operand(reserve.first_row) if reserve.first_row else "team"
            own = f"slabs + numbers.at[{self._slab_slots[memory]}] + {nth} * {slab.size}"
            if not room:
                yield f"{name} = {own};"
            elif reserve.first_row:
                yield f"{name} = {size} <= {room} ? {name}_shared : {own};"
            return
        # The heap is never freed, so a buffer at least doubles, which bounds the waste.
        capacity, heap_bytes = f"{name}_capacity", f"numbers.at[{self._extras['heap'] + 1}]"
        start = f"allocate((GLOBAL i64*)status, {heap_bytes}, {capacity})"
        if self._loops.team > 1:
            start = f"team_pick(lane == 0 ? {start} : 0, 0)"
        yield f"if ({size} > {capacity}) {{"
        yield f"{capacity} = {size} > 2 * {capacity} ? {size} : 2 * {capacity};"
        yield f"const i64 start = {start};"
        yield "if (start < 0) return;"
        yield f"{name} = heap + start;"
        yield "}"


def _product(x: ir.Operand, factor: int) -> str:
    return f"(i64)((u64){operand(x)} * (u64){operand(ir.Const(factor))})"


def _across_lanes(statement: vectors.AcrossLanes) -> str:
    op, operands = statement.op, statement.operands
    if op is LaneOp.RAMP:
        return "lane"
    x = operand(operands[0])
    if op is LaneOp.SAME:
        return x
    if op is LaneOp.COUNT:
        return f"popcount(team_votes({x}))"
    return f"({c_type(statement.target.dtype)}){_SHUFFLES[op]}({x}, {statement.picks[0]})"
