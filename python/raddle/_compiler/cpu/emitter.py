"""Writes the LLVM module of a kernel, whose function ``run`` the launcher calls.

One call runs a range of work-items along axis 0 in each of several rows, one SIMD batch after
another. If the kernel uses groups, one call instead runs one group.

A kernel with an interior has two loops over batches. The function alternates between them: a span
of the interior, and then a batch of the general version at the span's edge.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

from raddle._compiler import ir
from raddle._compiler.cpu import append_buffer, context, inputs, outlining
from raddle._compiler.cpu.accumulation import find_accumulated
from raddle._compiler.cpu.barriers import Barriers
from raddle._compiler.cpu.control_flow import ControlFlow
from raddle._compiler.cpu.llvm_writer import POINTER, Value, Writer, constant, integer
from raddle._compiler.cpu.masks import Masks
from raddle._compiler.cpu.memory import Memory
from raddle._compiler.cpu.operations import Operations
from raddle._compiler.cpu.polling import Polling
from raddle._compiler.cpu.variables import Variables
from raddle._compiler.cpu.vectorization import Plan, Version, mask_dtype, uniformity_of
from raddle._compiler.cpu.wide_masks import WideMaskWriter
from raddle._compiler.ir import DType, ops
from raddle._compiler.passes.appends import Deferred
from raddle._compiler.passes.interior import Interior

# Each search that finds no interior doubles the number of work-items that run before the next
# search, up to this limit. A kernel may have no interior at all for its arguments.
MOST_EDGE_ITEMS = 1024

_PARAMETERS = f"ptr noalias readonly {context.NUMBERS.name}, ptr noalias {context.CONTEXT.name}"
_FOOTER = """attributes #0 = { nounwind "min-legal-vector-width"="512" }
!0 = !{!"branch_weights", i32 2000, i32 1}
"""


class Module(NamedTuple):
    text: str
    # The size of the private memory that each SIMD batch needs.
    state_bytes: int


def emit_module(plan: Plan, level: str) -> Module:
    function = _Function(plan, level)
    out = function.out
    state_bytes = function.write()
    parts = function.outliner.outline()
    if plan.deferred:
        flush = _Function(plan, level)
        flush.write_flush(plan.deferred)
        out.declarations |= flush.out.declarations
        parameters = f"{_PARAMETERS}, ptr noalias {append_buffer.BUFFER.name}"
        parts += _definition(f"internal i32 @items({parameters})", out)
        parts += _definition(f"internal i32 @flush({parameters}) noinline", flush.out)
        parts.append(append_buffer.RUN)
    else:
        parts = [*_definition(f"i32 @run({_PARAMETERS})", out), *parts]
    return Module("\n".join([*parts, *out.declarations, _FOOTER]), state_bytes)


def _definition(signature: str, out: Writer) -> list[str]:
    return [f"define {signature} #0 {{", *out.allocas, *out.lines, "  unreachable\n}"]


class _Function:
    def __init__(self, plan: Plan, level: str) -> None:
        dtype = mask_dtype(plan.main, level)
        self.out = out = Writer() if dtype is DType.BOOL else WideMaskWriter(dtype)
        self._plan, self._level = plan, level
        is_short = plan.interior or plan.deferred
        self._is_long = not is_short and outlining.is_long(plan.general.kernel)
        self._polling, self.outliner = Polling(out), outlining.Outliner(out, self._is_long)
        self._accumulated = find_accumulated(plan.general.kernel)
        self._start, self._end = (context.read(out, name) for name in ("start", "end"))
        self._first = out.alloca("i64", "first")
        self._polling.load_countdown()
        self._row = [context.read(out, "row", nth=nth) for nth in range(2)]
        self._group = [context.read(out, "group", nth=nth) for nth in range(3)]

    def write(self) -> int:
        """Writes the function's body, and returns the size of a SIMD batch's private memory."""
        plan = self._plan
        general = self._prepare(plan.general)
        main = self._prepare(plan.main) if plan.interior else general
        if plan.item_count:
            self._stretch_range(plan.item_count)
        with self._each_row():
            if plan.interior:
                self._run_spans(plan.interior, main, general)
            elif plan.general.kernel.uses_groups:
                self._run_group(plan.general, general)
            else:
                self._run_batches(plan.general, general, self._end)
        self._polling.write_return(context.DONE)
        return main.barriers.state_bytes

    def write_flush(self, deferred: Deferred) -> None:
        """Writes, instead of the kernel's body, a function that runs the entries in the buffer."""
        out, dtype = self.out, deferred.addend.dtype
        reservation, entry = map(self._prepare_scalar, (deferred.reservation, deferred.entry))
        count = out.load(append_buffer.BUFFER, DType.INT64)
        out.store(append_buffer.BUFFER, integer(0))
        out.jump_unless(out.op(ops.LESS, integer(0), count), "flushed")
        reservation.variables.assign(deferred.length, out.cast(count, dtype))
        reservation.kernel_body(deferred.reservation.top, "flushed")
        first = reservation.variables.value(deferred.first)
        with out.counting(count, 1) as nth:
            addresses = append_buffer.addresses(out, nth, len(deferred.values))
            for x, at in zip(deferred.values, addresses, strict=True):
                entry.variables.assign(x, out.load_element(at, x.dtype))
            offset = out.op(ops.MULTIPLY, out.cast(nth, dtype), constant(deferred.addend))
            entry.variables.assign(deferred.position, out.op(ops.ADD, first, offset))
            entry.kernel_body(deferred.entry.top, "flushed")
        out.start("flushed")
        out.terminate(f"ret i32 {context.DONE}")

    def _prepare_scalar(self, kernel: ir.Kernel) -> ControlFlow:
        return self._prepare(Version(kernel, 1, uniformity_of(kernel, 1), 0))

    def _stretch_range(self, item_count: ir.Operand) -> None:
        """Replaces the task's range of work-items with its share of ``item_count`` iterations."""
        out, one, is_due = self.out, integer(1), self.out.label()
        operands = item_count, ir.GROUP_COUNTS[0], ir.GROUP_SIZES[0]
        count, *factors = (inputs.load_number(out, x) for x in operands)
        count = out.intrinsic_like("smax", count, integer(0))
        size = out.op(ops.MULTIPLY, *factors)
        share = out.op(
            ops.ADD, out.op(ops.UNCHECKED_DIVIDE, out.op(ops.SUBTRACT, count, one), size), one
        )
        self._start, self._end = (
            out.intrinsic_like("umin", out.op(ops.MULTIPLY, x, share), count)
            for x in (self._start, self._end)
        )
        out.jump_unless(out.op(ops.EQUAL, self._start, self._end), is_due)
        self._polling.write_return(context.DONE)
        out.start(is_due)

    @contextlib.contextmanager
    def _each_row(self) -> Iterator[None]:
        """Surrounds the code of one row with a loop, so that LLVM can hoist the common work."""
        out, kernel = self.out, self._plan.general.kernel
        start = self._start
        if kernel.ndim == 1 or kernel.uses_groups:
            out.store(self._first, start)
            yield
            return
        slot, stop = (
            out.alloca("i64", "row"),
            out.op(ops.ADD, self._row[0], context.read(out, "rows")),
        )
        out.store(slot, self._row[0])
        out.start("row")
        self._row[0] = out.load(slot, DType.INT64)
        out.store(self._first, start)
        yield
        following = out.op(ops.ADD, self._row[0], integer(1))
        out.store(slot, following)
        out.jump_unless(out.op(ops.EQUAL, following, stop), "row")

    def _run_spans(self, interior: Interior, main: ControlFlow, general: ControlFlow) -> None:
        out, plan = self.out, self._plan
        setup = self._prepare_scalar(interior.setup)
        edge_slot, batch = out.alloca("i64", "edge"), integer(plan.main.lanes)
        out.store(edge_slot, batch)
        out.start("span")
        first = out.load(self._first, DType.INT64)
        stop = self._find_span(interior, setup, main.variables, first, "edge")
        self._run_batches(plan.main, main, stop, are_full=True)
        out.store(edge_slot, batch)
        out.jump("span.end")
        out.start("edge")
        edge = out.load(edge_slot, DType.INT64)
        # The number of lanes decides which of several errors comes first. If it differs between
        # the versions, a batch's version must not depend on where its task starts.
        if plan.general.lanes == plan.main.lanes:
            doubled = out.op(ops.ADD, edge, edge)
            out.store(edge_slot, out.intrinsic_like("smin", doubled, integer(MOST_EDGE_ITEMS)))
        stop = out.op(ops.ADD, first, edge)
        self._run_batches(plan.general, general, out.intrinsic_like("smin", stop, self._end))
        out.start("span.end")
        is_done = out.op(ops.LESS_EQUAL, self._end, out.load(self._first, DType.INT64))
        out.jump_unless(is_done, "span")

    def _prepare(self, version: Version) -> ControlFlow:
        """Loads the arguments of a version, and returns the writer of its statements."""
        out, kernel = self.out, version.kernel
        variables, masks = Variables(out, version), Masks(out, version.lanes)
        barriers = Barriers(out, variables, masks, kernel)
        operations = Operations(out, variables, masks, self._level)
        memory = Memory(out, variables, masks, kernel, self._is_long, self._accumulated)
        inputs.load_arguments(out, variables, kernel, self._plan.general.kernel.slot_count)
        if not kernel.uses_groups:
            inputs.use_state(out, variables, kernel, context.read(out, "state", POINTER))
        parts = operations, memory, barriers, self._polling, self.outliner
        return ControlFlow(out, variables, masks, *parts, outlining.may_duplicate(kernel))

    def _find_span(
        self, interior: Interior, setup: ControlFlow, main: Variables, first: Value, otherwise: str
    ) -> Value:
        """Returns the end of the full batches from ``first`` that are in the interior.

        If there is no such batch, the code jumps to ``otherwise``.
        """
        out, lanes, value = self.out, integer(main.lanes), setup.variables.value
        remaining = out.op(ops.SUBTRACT, self._end, first)
        out.jump_unless(out.op(ops.LESS_EQUAL, lanes, remaining), otherwise)
        inputs.compute_ids(out, setup.variables, interior.setup, [first, *self._row], self._group)
        setup.kernel_body(interior.setup.top, otherwise)
        out.jump_unless(value(interior.is_inside), otherwise)
        count = out.intrinsic_like("smin", value(interior.length), remaining)
        out.jump_unless(out.op(ops.LESS_EQUAL, lanes, count), otherwise)
        for argument, result in interior.results.items():
            main.inputs[argument] = value(result)
        return out.op(ops.ADD, first, out.op(ops.AND, count, integer(-main.lanes)))

    def _run_batches(
        self, version: Version, flow: ControlFlow, stop: Value, are_full: bool = False
    ) -> None:
        """Runs one batch, and then more until ``stop``."""
        out, kernel, masks = self.out, version.kernel, flow.masks
        resized, head, end, done = (out.label() for _ in range(4))
        lanes = integer(version.lanes)
        out.start(resized)
        count = (
            lanes if are_full else out.op(ops.SUBTRACT, stop, out.load(self._first, DType.INT64))
        )
        masks.activate(masks.lanes_below(count))
        out.start(head)
        first = out.load(self._first, DType.INT64)
        inputs.compute_ids(out, flow.variables, kernel, [first, *self._row], self._group)
        flow.kernel_body(kernel.top, end)
        out.start(end)
        if self._plan.item_count:
            self._polling.count([])
        following = out.op(ops.ADD, first, lanes)
        out.store(self._first, following)
        # The weights give the registers to the interior's loop, where most of the time goes.
        is_full = out.op(ops.LESS_EQUAL, following, out.op(ops.SUBTRACT, stop, lanes))
        out.jump_unless(is_full, done, is_rare=are_full)
        masks.activate(masks.lanes_below(lanes))
        out.jump(head)
        out.start(done)
        if not are_full and version.lanes > 1:
            out.jump_unless(out.op(ops.LESS_EQUAL, stop, following), resized)

    def _run_group(self, version: Version, flow: ControlFlow) -> None:
        """Runs the group in rounds, each of which takes every batch to its next barrier."""
        out, kernel, barriers = self.out, version.kernel, flow.barriers
        sizes = [flow.variables.inputs[size] for size in ir.GROUP_SIZES[: kernel.ndim]]
        state_slot, is_waiting, is_first = out.alloca("ptr"), out.alloca("i1"), out.alloca("i1")
        false, true = (integer(n, DType.BOOL) for n in range(2))
        out.store(is_first, true)
        out.start("round")
        out.store(state_slot, context.read(out, "state", POINTER))
        out.store(is_waiting, false)
        with contextlib.ExitStack() as loops:
            steps = zip(sizes, [version.lanes, 1, 1], strict=False)
            first = [loops.enter_context(out.counting(*x)) for x in reversed([*steps])][::-1]
            state = out.load(state_slot, POINTER)
            inputs.use_state(out, flow.variables, kernel, state)
            inputs.compute_ids(out, flow.variables, kernel, first, self._group)
            sides = integer(0), out.load(barriers.progress(), DType.INT64)
            progress = out.op(ops.SELECT, out.load(is_first, DType.BOOL), *sides)
            dispatch_line = len(out.lines) - 1
            out.start("batch")
            flow.masks.activate(flow.masks.lanes_below(out.op(ops.SUBTRACT, sizes[0], first[0])))
            flow.kernel_body(kernel.top, "returned")
            labels = enumerate(["batch", *barriers.resume_labels])
            cases = " ".join(f"i64 {nth}, label %{label}" for nth, label in labels)
            # Append the switch to an existing entry of `lines`. A new entry would shift the line
            # numbers that the outliner has recorded.
            switch = f"\n  switch {progress}, label %batch.end [{cases}]\n{out.label()}:"
            out.lines[dispatch_line] += switch
            out.start("returned")
            out.store(barriers.progress(), integer(-1))
            out.jump("batch.end")
            out.start(barriers.suspended)
            out.store(is_waiting, true)
            out.start("batch.end")
            out.store(state_slot, out.offset(state, barriers.state_bytes))
        out.store(is_first, false)
        out.jump_unless(out.logical_not(out.load(is_waiting, DType.BOOL)), "round")
