"""Suspends a SIMD batch at a barrier, and resumes it.

At a barrier, the code saves its live variables in the batch's private memory and returns the
barrier's number. The launcher runs the group's other batches, and then calls the code again with
that number in the context's ``resume`` field.
"""

from __future__ import annotations

from collections.abc import Callable

from raddle._compiler import ir
from raddle._compiler.cpu import context
from raddle._compiler.cpu.llvm_writer import POINTER, Writer
from raddle._compiler.cpu.masks import Masks
from raddle._compiler.cpu.variables import Variables
from raddle._compiler.ir import DType, Space


class Barriers:
    def __init__(self, out: Writer, variables: Variables, masks: Masks, kernel: ir.Kernel) -> None:
        self._out, self._variables, self._masks = out, variables, masks
        self._local_bytes = kernel.space_bytes[Space.LOCAL] * variables.lanes
        # The size of a batch's private memory, which holds the local arrays and then saved values.
        self.state_bytes = self._local_bytes
        # The label at which the code resumes after each barrier. Barriers are numbered from 1.
        self.resume_labels: list[str] = []

    def suspend(self, barrier: ir.Barrier, write_return: Callable[[int], None]) -> None:
        """Writes code that saves the live values and returns, and code that reloads them."""
        out, variables = self._out, self._variables
        live = sorted(variables.uniformity.liveness.after[barrier], key=lambda x: x.name)
        values = [(variables.slot(x), x.dtype, variables.lanes_of(x)) for x in live]
        values.append((self._masks.slot, DType.BOOL, variables.lanes))
        saved, end = [], self._local_bytes
        for slot, dtype, lanes in values:
            saved.append((slot, dtype, lanes, end))
            end += dtype.size * (lanes or 1)
        # Each batch's memory is a whole number of 64-byte cache lines.
        self.state_bytes = max(self.state_bytes, -(-end // 64) * 64)

        state = context.read(out, "state", POINTER)
        for slot, dtype, lanes, offset in saved:
            out.store(out.offset(state, offset), out.to_element(out.load(slot, dtype, lanes)))
        self.resume_labels.append(out.label())
        write_return(len(self.resume_labels))

        out.start(self.resume_labels[-1])
        state = context.read(out, "state", POINTER)
        for slot, dtype, lanes, offset in saved:
            out.store(slot, out.load_element(out.offset(state, offset), dtype, lanes))
