"""Lets the launcher stop a kernel that is in a long loop, after Ctrl-C or another task's error."""

from __future__ import annotations

import math

from raddle._compiler import ir
from raddle._compiler.cpu import context
from raddle._compiler.cpu.llvm_writer import POINTER, Value, Writer, integer
from raddle._compiler.ir import DType, For, Loop, ops

# A loop needs no polling if it and its inner loops have at most this many iterations in all.
SHORT_LOOP = 64
# A poll accesses no memory that the code accesses, so LLVM may still move loads out of the loop.
_EFFECTS = "memory(inaccessiblemem: readwrite)"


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

    def count_iteration(self, loop: Loop | For, carried: list[tuple[Value, DType, int]]) -> None:
        loops = (s for s in ir.walk([loop]) if isinstance(s, Loop | For))
        if math.prod(s.trip_count or SHORT_LOOP + 1 for s in loops) > SHORT_LOOP:
            self.count(carried)

    def count(self, carried: list[tuple[Value, DType, int]]) -> None:
        """``carried`` has the slot, dtype and lanes of each vector that the loop changes."""
        out = self._out
        polls, done = out.label(), out.label()
        remaining = out.op(ops.SUBTRACT, out.load(self._countdown, DType.INT64), integer(1))
        out.store(self._countdown, remaining)
        out.jump_unless(out.op(ops.NOT_EQUAL, remaining, integer(0)), polls, is_rare=True)
        out.jump(done)
        out.start(polls)
        # The call overwrites every vector register. If the vectors were live across it, LLVM would
        # spill them in each iteration.
        values = [out.load(slot, out.stored_dtype(dtype, n), n) for slot, dtype, n in carried]
        copies = [out.alloca(x.type) for x in values]
        for x, copy in zip(values, copies, strict=True):
            out.emit(f"store volatile {x}, {copy}")
        poll = context.read(out, "poll", POINTER)
        renewed = out.define(DType.INT64, 0, f"call i64 {poll.name}({context.CONTEXT}) {_EFFECTS}")
        out.store(self._countdown, renewed)
        for x, copy, (slot, _, _) in zip(values, copies, carried, strict=True):
            out.store(slot, out.define(x.dtype, x.lanes, f"load volatile {x.type}, {copy}"))
        out.jump_unless(out.op(ops.EQUAL, renewed, integer(0)), done)
        out.terminate(f"ret i32 {context.STOPPED}")
        out.start(done)
