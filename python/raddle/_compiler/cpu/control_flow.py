"""Writes the statements of a kernel.

Uniform control flow becomes ordinary jumps. Divergent control flow changes the execution mask
instead, and jumps only to skip code that no lane would run.
"""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from raddle._compiler import ir
from raddle._compiler.cpu import context, lockstep
from raddle._compiler.cpu.append_buffer import write_append
from raddle._compiler.cpu.barriers import Barriers
from raddle._compiler.cpu.costs import is_rare_side
from raddle._compiler.cpu.folds import write_fold
from raddle._compiler.cpu.llvm_writer import Value, Writer, integer
from raddle._compiler.cpu.masks import Masks
from raddle._compiler.cpu.memory import Memory
from raddle._compiler.cpu.operations import Operations
from raddle._compiler.cpu.outlining import Outliner
from raddle._compiler.cpu.polling import Polling
from raddle._compiler.cpu.variables import Strided, Variables
from raddle._compiler.cpu.walks import Walk, find_walks
from raddle._compiler.ir import Block, Const, DType, Exit, For, If, Statement, ops
from raddle._compiler.ir.uniformity import Region
from raddle._compiler.passes.appends import Append


@dataclass
class ControlFlow:
    out: Writer
    variables: Variables
    masks: Masks
    operations: Operations
    memory: Memory
    barriers: Barriers
    polling: Polling
    outliner: Outliner
    may_duplicate: bool
    # The label at the end of each region.
    _ends: dict[Region, str] = field(default_factory=dict)
    # Each enclosing divergent region has a slot in one of these two tables. The slot holds either
    # the mask of the lanes that wait at the region's end, or the mask on entry to the region.
    _waiting: dict[Region, Value] = field(default_factory=dict)
    _entered: dict[Region, Value] = field(default_factory=dict)
    # The label to jump to once no lane is active.
    _all_idle: str = ""

    def kernel_body(self, top: Block, end: str) -> None:
        """Writes the whole body. Once all lanes have returned, control reaches ``end``."""
        self._all_idle = self._ends[top] = end
        self.memory.prefetch_chains()
        self._statements(top.body)

    def _statements(self, body: list[Statement]) -> None:
        with self.memory.indices.scope():
            self.outliner.write_all(self.memory.split_into_runs(body), self._run)

    def _run(self, run: list[Statement]) -> None:
        if len(run) == 1:
            return self._statement(run[0])
        for _ in self.memory.each_version_of(run):
            for statement in run:
                self._statement(statement)
        return None

    def _statement(self, statement: Statement) -> None:
        uniformity = self.variables.uniformity
        if any(isinstance(s, ir.Barrier) for s in ir.walk([statement])):
            self.memory.indices.forget()
        match statement:
            case ir.Let():
                self.operations.let(statement)
            case ir.Access():
                self.memory.access(statement)
            case ir.Require():
                self._require(statement)
            case If(condition) if uniformity.is_uniform(condition):
                self._uniform_if(statement)
            case If():
                self._divergent_if(statement)
            case Block(body):
                with self._region(statement):
                    self._statements(body)
            case ir.Loop():
                self._loop(statement)
            case For():
                with self._region(statement):
                    if self.may_duplicate and (walks := find_walks(statement, uniformity)):
                        self._lockstep_loop(statement, walks)
                    self._counted_loop(statement)
            case Exit(block) if statement in uniformity.masked_exits:
                self._wait_at_end(block, self.masks.active())
                self.masks.activate(self.masks.empty)
                self.out.jump(self._all_idle)
            case Exit(block):
                self.out.jump(self._ends[block])
            case ir.Barrier():
                self._barrier(statement)
            case Append():
                write_append(self.out, self.variables, self.masks, statement)
            case ir.Fold():
                write_fold(self.out, self.variables, statement)
            case ir.InlineCode(llvm=instruction):
                self.out.emit(instruction)
            case _:
                raise AssertionError(f"the passes left a {type(statement).__name__}")

    def _require(self, require: ir.Require) -> None:
        out, variables, masks = self.out, self.variables, self.masks
        fails, done, dtype = out.label(), out.label(), require.shown.dtype
        is_uniform = variables.uniformity.is_uniform(*require.reads)
        if is_uniform:
            holds = variables.value(require.condition)
        else:
            condition = masks.freeze(variables.vector(require.condition))
            failing = out.op(ops.AND, masks.active(), out.logical_not(condition))
            holds = out.logical_not(masks.any(failing))
        out.jump_unless(holds, fails, is_rare=True)
        out.jump(done)
        out.start(fails)
        if is_uniform:
            shown = variables.value(require.shown)
        else:
            vector, lane = variables.vector(require.shown), masks.first_lane(masks.bits(failing))
            shown = out.define(dtype, 0, f"extractelement {vector}, {lane}")
        if dtype.is_float:
            shown = out.convert("bitcast", shown, dtype.unsigned)
        context.fail(out, require.check, out.cast(shown, DType.INT64))
        out.start(done)

    def _uniform_if(self, branch: If) -> None:
        out = self.out
        otherwise, done = out.label(), out.label()
        out.jump_unless(self.variables.value(branch.condition), otherwise)
        self._statements(branch.then)
        out.jump(done)
        out.start(otherwise)
        self._statements(branch.otherwise)
        out.start(done)

    def _divergent_if(self, branch: If) -> None:
        out, masks = self.out, self.masks
        before, condition = masks.active(), masks.freeze(self.variables.vector(branch.condition))
        sides = [out.op(ops.AND, before, x) for x in (condition, out.logical_not(condition))]
        outer, remaining = self._all_idle, []
        for body, mask in zip(branch.bodies, sides, strict=True):
            masks.activate(mask)
            # A cheap side runs even if its mask is empty, since testing the mask would cost more.
            if body and isinstance(body[-1], Exit) and ir.is_cheap(body[:-1]):
                self._statements(body[:-1])
                self._wait_at_end(body[-1].block, mask)
                masks.activate(masks.empty)
            elif ir.is_cheap(body):
                self._statements(body)
            else:
                self._all_idle = out.label()
                is_unused = out.logical_not(masks.any(mask))
                used = out.label()
                out.jump_unless(is_unused, used, is_rare=is_rare_side(branch, body))
                out.jump(self._all_idle)
                out.start(used)
                self._statements(body)
                out.start(self._all_idle)
            remaining.append(masks.active())
        self._all_idle = outer
        if _exits_outer_block(branch):
            self._continue_with(out.op(ops.OR, *remaining))
        else:
            masks.activate(before)

    def _continue_with(self, mask: Value) -> None:
        self.masks.activate(mask)
        self.out.jump_unless(self.masks.any(mask), self._all_idle)

    def _wait_at_end(self, region: Region, mask: Value) -> None:
        """Records that these lanes have left the region, and become active again at its end."""
        if slot := self._waiting.get(region):
            self.out.store(slot, self.out.op(ops.OR, self.masks.load(slot), mask))

    @contextlib.contextmanager
    def _region(self, region: Region) -> Iterator[None]:
        """Surrounds a region's code with the code that reactivates the lanes that left it early."""
        out, masks = self.out, self.masks
        end = self._ends[region] = out.label()
        if region not in self.variables.uniformity.divergent:
            yield
            out.start(end)
            return
        # If no lane can exit an outer block, every lane that enters the region continues after it.
        loses_lanes = _exits_outer_block(region)
        slots = self._waiting if loses_lanes else self._entered
        slots[region] = masks.new_slot()
        out.store(slots[region], masks.empty if loses_lanes else masks.active())
        outer, self._all_idle = self._all_idle, end
        yield
        self._all_idle = outer
        out.start(end)
        recorded = masks.load(slots.pop(region))
        if loses_lanes:
            self._continue_with(out.op(ops.OR, masks.active(), recorded))
        else:
            masks.activate(recorded)

    def _loop(self, loop: ir.Loop) -> None:
        head = self.out.label()
        self.out.start(head)
        self._statements(loop.body)
        self._count_iteration(loop)
        self.out.jump(head)

    def _counted_loop(self, loop: For) -> None:
        out, variables, counter = self.out, self.variables, loop.counter
        read = variables.vector if variables.lanes_of(counter) else variables.value
        variables.assign(counter, read(loop.start))
        self._leave_unless_before(loop, variables.strided(counter), variables.strided(loop.stop))
        head = out.label()
        out.start(head)
        self._statements(loop.body)
        self._count_iteration(loop)

        # The bounds are read again, since a barrier in the body preserves only variables.
        current, stop = variables.strided(counter), variables.strided(loop.stop)
        variables.assign(counter, out.op(ops.ADD, current.value, read(loop.step)))
        if not loop.may_overflow:
            self._leave_unless_before(loop, variables.strided(counter), stop)
        # The incremented counter may have wrapped around, so the old one is tested instead,
        # against a saturating `stop - step`.
        elif variables.uniformity.is_uniform(loop.stop, loop.step):
            limit = out.intrinsic_like("ssub.sat", stop.value, variables.value(loop.step))
            self._leave_unless_before(loop, current, Strided(limit, 0))
        else:
            vectors = variables.vector(stop), variables.vector(loop.step)
            limit = out.intrinsic_like("ssub.sat", *vectors)
            self._leave_unless_before(loop, current, Strided(limit, None))
        out.jump(head)

    def _lockstep_loop(self, loop: For, walks: dict[ir.Access, Walk]) -> None:
        """Writes a faster version of the loop. The code falls through if that version is unsafe."""
        out, variables, masks = self.out, self.variables, self.masks
        is_safe, steps, starts = lockstep.prepare(out, variables, masks, loop, walks)
        slot, head, unsafe = out.alloca("i64"), out.label(), out.label()
        out.jump_unless(is_safe, unsafe, is_rare=True)

        def continue_at(step: Value) -> None:
            out.store(slot, step)
            narrow = out.broadcast(out.cast(step, DType.INT32), variables.lanes)
            self._continue_where(loop, out.keep_wide(out.op(ops.LESS, narrow, steps)))

        continue_at(integer(0))
        out.start(head)
        step, lanes = out.load(slot, DType.INT64), variables.lanes_of(loop.counter)
        start = variables.vector(loop.start) if lanes else variables.value(loop.start)
        variables.assign(loop.counter, out.op(ops.ADD, start, out.broadcast(step, lanes)))
        self.memory.walking = {load: (*own, step) for load, own in starts.items()}
        self._statements(loop.body)
        self.memory.walking = {}
        self._count_iteration(loop)
        continue_at(out.op(ops.ADD, step, integer(1)))
        out.jump(head)
        out.start(unsafe)

    def _count_iteration(self, loop: ir.Loop | For) -> None:
        variables, statements = self.variables, ir.walk(loop.body)
        carried = []
        if variables.lanes > 1 and not any(isinstance(s, ir.Loop | For) for s in statements):
            inside = Counter(filter(None, map(ir.assigned_by, statements)))
            vectors = [x for x in inside if inside[x] < variables.assignments[x]]
            carried = [
                (variables.slot(x), x.dtype, n) for x in vectors if (n := variables.lanes_of(x))
            ]
            if any(isinstance(s, Exit) for s in statements):
                carried.append((self.masks.slot, DType.BOOL, variables.lanes))
        self.polling.count_iteration(loop, carried)

    def _leave_unless_before(self, loop: For, x: Strided, bound: Strided) -> None:
        """Ends the loop in each lane where ``x`` has reached the bound, in the step's direction."""
        out, variables = self.out, self.variables
        compare = self.operations.compare
        if isinstance(loop.step, Const):
            continues = compare(ops.LESS, *((x, bound) if loop.step.value > 0 else (bound, x)))
        else:
            counts_up = compare(ops.LESS, Strided(integer(0), 0), variables.strided(loop.step))
            sides = compare(ops.LESS, x, bound), compare(ops.LESS, bound, x)
            continues = out.op(ops.SELECT, counts_up, *sides)
        if loop not in variables.uniformity.divergent:
            return out.jump_unless(continues, self._ends[loop])
        return self._continue_where(loop, continues)

    def _continue_where(self, loop: For, continues: Value) -> None:
        out, active, continues = self.out, self.masks.active(), self.masks.freeze(continues)
        self._wait_at_end(loop, out.op(ops.AND, active, out.logical_not(continues)))
        self._continue_with(out.op(ops.AND, active, continues))

    def _barrier(self, barrier: ir.Barrier) -> None:
        self.outliner.mark_boundary()
        self.barriers.suspend(barrier)
        # No lane waits at the end of a region that encloses a barrier, because all lanes that have
        # not returned reach the barrier. So these masks need not be saved.
        for slot in self._waiting.values():
            self.out.store(slot, self.masks.empty)
        for slot in self._entered.values():
            self.out.store(slot, self.masks.active())


def _exits_outer_block(statement: Statement) -> bool:
    """Whether the statement contains an exit from a block that encloses the statement."""
    inside = ir.walk([statement])
    return bool({s.block for s in inside if isinstance(s, Exit)}.difference(inside))
