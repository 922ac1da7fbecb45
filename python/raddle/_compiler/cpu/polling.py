"""Lets the launcher stop a kernel that is in a long loop, after Ctrl-C or another task's error."""

from __future__ import annotations

import math

from raddle._compiler import ir
from raddle._compiler.cpu import context
from raddle._compiler.cpu.llvm_writer import Writer, integer
from raddle._compiler.ir import DType, For, Loop, ops

# A loop needs no polling if it and its inner loops have at most this many iterations in all.
SHORT_LOOP = 64
# A poll accesses no memory that the code accesses, so LLVM may still move loads out of the loop.
_EFFECTS = "memory(inaccessiblemem: readwrite)"
# This wrapper saves the registers itself, so that the loops around a poll need not spill them.
_POLL = f"""define internal preserve_allcc i64 @poll(ptr %context) noinline optnone #0 {{
  %field = getelementptr i8, ptr %context, i64 {context.OFFSETS["poll"]}
  %function = load ptr, ptr %field
  %countdown = call i64 %function(ptr %context)
  ret i64 %countdown
}}"""


def is_open_loop(statement: ir.Statement) -> bool:
    """Whether the statement is a loop whose number of iterations is unknown."""
    return isinstance(statement, Loop | For) and statement.trip_count is None


class Polling:
    """Counts loop iterations down to zero, and then calls the launcher's ``poll`` function."""

    def __init__(self, out: Writer) -> None:
        # A copy of the context's `countdown` field, which LLVM can keep in a register.
        self._out, self._countdown = out, out.alloca("i64", "countdown")

    def load_countdown(self) -> None:
        self._out.store(self._countdown, context.read(self._out, "countdown"))

    def write_return(self, code: int) -> None:
        """Returns from the function, and saves the countdown for the next call."""
        out = self._out
        out.store(context.field(out, "countdown"), out.load(self._countdown, DType.INT64))
        out.terminate(f"ret i32 {code}")

    def count_iteration(self, loop: Loop | For) -> None:
        loops = (s for s in ir.walk([loop]) if isinstance(s, Loop | For))
        if math.prod(s.trip_count or SHORT_LOOP + 1 for s in loops) <= SHORT_LOOP:
            return
        out = self._out
        polls, done = out.label(), out.label()
        remaining = out.op(ops.SUBTRACT, out.load(self._countdown, DType.INT64), integer(1))
        out.store(self._countdown, remaining)
        out.jump_unless(out.op(ops.NOT_EQUAL, remaining, integer(0)), polls, is_rare=True)
        out.jump(done)
        out.start(polls)
        out.declarations[_POLL] = None
        call = f"call preserve_allcc i64 @poll({context.CONTEXT}) {_EFFECTS}"
        renewed = out.define(DType.INT64, 0, call)
        out.store(self._countdown, renewed)
        out.jump_unless(out.op(ops.EQUAL, renewed, integer(0)), done)
        out.terminate(f"ret i32 {context.STOPPED}")
        out.start(done)
