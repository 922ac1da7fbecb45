"""Writes the LLVM module of a kernel, whose function ``run`` the launcher calls.

One call runs a range of work-items along axis 0, one SIMD batch after another. If the kernel uses
groups, one call instead runs a single batch up to its next barrier.
"""

from __future__ import annotations

from typing import NamedTuple

from raddle._compiler import ir
from raddle._compiler.cpu import context, inputs, outlining
from raddle._compiler.cpu.barriers import Barriers
from raddle._compiler.cpu.control_flow import ControlFlow
from raddle._compiler.cpu.llvm_writer import Writer, integer
from raddle._compiler.cpu.masks import Masks
from raddle._compiler.cpu.memory import Memory
from raddle._compiler.cpu.operations import Operations
from raddle._compiler.cpu.polling import Polling
from raddle._compiler.cpu.variables import Variables
from raddle._compiler.cpu.vectorization import Plan
from raddle._compiler.ir import DType, ops

_HEADER = (
    f"define i32 @run(ptr noalias readonly {context.NUMBERS.name},"
    f" ptr noalias {context.CONTEXT.name}) #0 {{"
)
_FOOTER = """attributes #0 = { nounwind "min-legal-vector-width"="512" }
!0 = !{!"branch_weights", i32 2000, i32 1}
"""


class Module(NamedTuple):
    text: str
    # The size of the private memory that each SIMD batch needs.
    state_bytes: int


def emit_module(kernel: ir.Kernel, plan: Plan, level: str) -> Module:
    out, is_long = Writer(), outlining.is_long(kernel)
    variables, masks = Variables(out, plan), Masks(out, plan.lanes)
    barriers, polling = Barriers(out, variables, masks, kernel), Polling(out)
    operations = Operations(out, variables, masks, level)
    memory = Memory(out, variables, masks, kernel, is_long)
    outliner = outlining.Outliner(out, is_long)
    flow = ControlFlow(out, variables, masks, operations, memory, barriers, polling, outliner)

    inputs.load_arguments(out, variables, kernel)
    end, first_slot = context.read(out, "end"), out.alloca("i64", "first")
    out.store(first_slot, context.read(out, "start"))
    polling.load_countdown()
    row = [context.read(out, "row", nth=nth) for nth in range(2)]
    group = [context.read(out, "group", nth=nth) for nth in range(3)]
    resume = context.read(out, "resume")

    out.start("batch")
    first = out.load(first_slot, DType.INT64)
    inputs.compute_ids(out, variables, kernel, [first, *row], group)
    masks.activate(masks.lanes_below(out.op(ops.SUBTRACT, end, first)))
    line_before_body = len(out.lines) - 1
    flow.kernel_body(kernel.top, "batch.end")
    if barriers.resume_labels:
        labels = enumerate(barriers.resume_labels, 1)
        cases = " ".join(f"i64 {nth}, label %{label}" for nth, label in labels)
        # Append the switch to an existing entry of `lines`. A new entry would shift the line
        # numbers that the outliner has recorded.
        out.lines[line_before_body] += f"\n  switch {resume}, label %body [{cases}]\nbody:"

    out.start("batch.end")
    if not kernel.uses_groups:
        following = out.op(ops.ADD, first, integer(plan.lanes))
        out.store(first_slot, following)
        out.jump_unless(out.op(ops.LESS_EQUAL, end, following), "batch")
    polling.write_return(context.DONE)

    parts = outliner.outline()
    run = [_HEADER, *out.allocas, *out.lines, "  unreachable\n}"]
    return Module("\n".join([*run, *parts, *out.declarations, _FOOTER]), barriers.state_bytes)
