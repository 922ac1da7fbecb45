"""Suspends a SIMD batch at a barrier, and resumes it.

At a barrier, the code saves its live variables and the barrier's number in the batch's private
memory. It then runs the group's other batches, before it resumes this one.
"""

from __future__ import annotations

from raddle._compiler import ir
from raddle._compiler.cpu.llvm_writer import Value, Writer, integer
from raddle._compiler.cpu.masks import Masks
from raddle._compiler.cpu.prefetching import CACHE_LINE_BYTES
from raddle._compiler.cpu.variables import Variables
from raddle._compiler.ir import DType, Space


class Barriers:
    def __init__(self, out: Writer, variables: Variables, masks: Masks, kernel: ir.Kernel) -> None:
        self._out, self._variables, self._masks = out, variables, masks
        # A batch's private memory has the local arrays, a line for `progress`, and saved values.
        self._local_bytes = _whole_lines(kernel.space_bytes[Space.LOCAL] * variables.lanes)
        self.state_bytes = self._local_bytes + CACHE_LINE_BYTES * kernel.uses_groups
        # The label at which the code resumes after each barrier. Barriers are numbered from 1.
        self.resume_labels: list[str] = []
        # The label to which a batch jumps once it is suspended.
        self.suspended = out.label()

    def progress(self) -> Value:
        """Returns the address of the number of the barrier at which the batch waits."""
        return self._out.offset(self._variables.state, self._local_bytes)

    def suspend(self, barrier: ir.Barrier) -> None:
        """Writes code that saves the live values and leaves, and code that reloads them."""
        out, variables = self._out, self._variables
        live = sorted(variables.uniformity.liveness.after[barrier], key=lambda x: x.name)
        values = [(variables.slot(x), x.dtype, variables.lanes_of(x)) for x in live]
        values.append((self._masks.slot, DType.BOOL, variables.lanes))
        values = [(slot, out.stored_dtype(dtype, lanes), lanes) for slot, dtype, lanes in values]
        # The largest values come first, so that each is aligned.
        values.sort(key=lambda value: -value[1].size * (value[2] or 1))
        saved, end = [], self._local_bytes + CACHE_LINE_BYTES
        for slot, dtype, lanes in values:
            saved.append((slot, dtype, lanes, end))
            end += dtype.size * (lanes or 1)
        self.state_bytes = max(self.state_bytes, _whole_lines(end))

        for slot, dtype, lanes, offset in saved:
            value = out.to_element(out.load(slot, dtype, lanes))
            out.store(out.offset(variables.state, offset), value)
        self.resume_labels.append(out.label())
        out.store(self.progress(), integer(len(self.resume_labels), DType.INT64))
        out.jump(self.suspended)

        out.start(self.resume_labels[-1])
        for slot, dtype, lanes, offset in saved:
            out.store(slot, out.load_element(out.offset(variables.state, offset), dtype, lanes))


def _whole_lines(size: int) -> int:
    return -(-size // CACHE_LINE_BYTES) * CACHE_LINE_BYTES
