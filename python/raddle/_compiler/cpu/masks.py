"""The execution mask: a vector of bools that is true in the active lanes.

Code runs only while at least one lane is active. Once none is, control skips ahead.
"""

from __future__ import annotations

from raddle._compiler.cpu.llvm_writer import RawType, Value, Writer, integer, ramp, zeros
from raddle._compiler.ir import DType, Op, ops


class Masks:
    """Reads and sets the execution mask, and tests any vector of bools."""

    def __init__(self, out: Writer, lanes: int) -> None:
        self._out, self._lanes = out, lanes
        self.slot = self.new_slot()
        self.empty = zeros(DType.BOOL, lanes)
        # The integer type that has one bit for each lane.
        self.bits_type = RawType(f"i{lanes}")

    def new_slot(self) -> Value:
        return self._out.slot(DType.BOOL, self._lanes)

    def load(self, slot: Value) -> Value:
        return self._out.load(slot, DType.BOOL, self._lanes)

    def active(self) -> Value:
        return self.load(self.slot)

    def activate(self, mask: Value) -> None:
        self._out.store(self.slot, mask)

    def freeze(self, condition: Value) -> Value:
        """Gives each undefined lane an arbitrary value, so that branching on the vector is defined.

        An idle lane's condition may come from a variable that was never assigned.
        """
        return self._out.freeze(condition)

    def bits(self, mask: Value) -> Value:
        return self._out.define(self.bits_type, 0, f"bitcast {mask} to {self.bits_type.text}")

    def first_lane(self, bits: Value) -> Value:
        """Returns the index of the lowest bit that is set. At least one bit must be set."""
        lane = self._out.intrinsic_like("cttz", bits, integer(1, DType.BOOL))
        return self._out.convert("zext", lane, DType.INT64)

    def any(self, mask: Value) -> Value:
        return self._out.op(ops.NOT_EQUAL, self.bits(mask), integer(0, self.bits_type))

    def all(self, mask: Value) -> Value:
        return self._out.op(ops.EQUAL, self.bits(mask), integer(-1, self.bits_type))

    def lanes_below(self, count: Value) -> Value:
        """Returns the mask of the first ``count`` lanes. The count may be any int64."""
        out, lanes = self._out, self._lanes
        count = out.intrinsic_like("smax", count, integer(0))
        count = out.intrinsic_like("smin", count, integer(lanes))
        return self._compare_lanes(ops.LESS, count)

    def only_lane(self, lane: Value) -> Value:
        """Returns the mask of one lane, which is empty if the int64 ``lane`` is out of range."""
        lane = self._out.intrinsic_like("umin", lane, integer(self._lanes))
        return self._compare_lanes(ops.EQUAL, lane)

    def _compare_lanes(self, op: Op, x: Value) -> Value:
        out = self._out
        dtype = DType.INT8 if out.mask_dtype is DType.BOOL else out.mask_dtype
        return out.op(op, ramp(dtype, self._lanes), out.broadcast(out.cast(x, dtype), self._lanes))
