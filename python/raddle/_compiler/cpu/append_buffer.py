"""The buffer of the entries that ``passes.appends`` defers: a count, and then 8 bytes per value."""

from __future__ import annotations

from raddle._compiler.cpu import context
from raddle._compiler.cpu.llvm_writer import POINTER, Value, Writer, integer
from raddle._compiler.cpu.masks import Masks
from raddle._compiler.cpu.variables import Variables
from raddle._compiler.ir import DType, ops
from raddle._compiler.passes.appends import MAX_VALUES, Append

BUFFER = Value("%buffer", POINTER)
PARAMETERS = f"{context.NUMBERS}, {context.CONTEXT}, {BUFFER}"
# The buffer is flushed once it has this many entries. It has room for one more SIMD batch.
FULL = 256

# Calls the kernel's function and then flushes, even after an error. A failed entry came earlier.
RUN = f"""define i32 @run({context.NUMBERS}, {context.CONTEXT}) #0 {{
  {BUFFER.name} = alloca [{1 + (FULL + 16) * MAX_VALUES} x i64]
  store i64 0, {BUFFER}
  %code = call i32 @items({PARAMETERS})
  %flushed = call i32 @flush({PARAMETERS})
  %is_done = icmp eq i32 %flushed, {context.DONE}
  %result = select i1 %is_done, i32 %code, i32 %flushed
  ret i32 %result
}}"""


def addresses(out: Writer, entry: Value, width: int) -> list[Value]:
    """Returns the address of each value of an entry."""
    start = out.offset(BUFFER, out.op(ops.MULTIPLY, entry, integer(8 * width)))
    return [out.offset(start, 8 + 8 * nth) for nth in range(width)]


def write_append(out: Writer, variables: Variables, masks: Masks, append: Append) -> None:
    count, done = out.load(BUFFER, DType.INT64), out.label()
    vectors = [variables.vector(x) for x in append.values]
    active = out.convert("zext", masks.bits(masks.active()), DType.INT64)
    # The next entry overwrites that of an idle lane.
    for lane in range(variables.lanes):
        for at, vector in zip(addresses(out, count, len(vectors)), vectors, strict=True):
            out.store(at, out.to_element(out.extract(vector, lane)))
        bit = out.op(ops.AND, out.op(ops.UNCHECKED_RIGHT_SHIFT, active, integer(lane)), integer(1))
        count = out.op(ops.ADD, count, bit)
    out.store(BUFFER, count)
    is_full = out.label()
    out.jump_unless(out.op(ops.LESS, count, integer(FULL)), is_full, is_rare=True)
    out.jump(done)
    out.start(is_full)
    code = out.define(DType.INT32, 0, f"call i32 @flush({PARAMETERS})")
    out.jump_unless(out.op(ops.NOT_EQUAL, code, integer(context.DONE, DType.INT32)), done)
    out.terminate(f"ret {code}")
    out.start(done)
