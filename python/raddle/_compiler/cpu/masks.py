"""The execution mask: a vector of bools that is true in the active lanes.

Code runs only while at least one lane is active. Once none is, control skips ahead.
"""

from __future__ import annotations

from raddle._compiler.cpu.llvm_writer import RawType, Value, Writer, integer, ramp, type_of, zeros
from raddle._compiler.ir import DType, ops


class Masks:
    """Reads and sets the execution mask, and tests any vector of bools."""

    def __init__(self, out: Writer, lanes: int) -> None:
        self._out, self._lanes = out, lanes
        self.slot = self.new_slot()
        self.empty = zeros(DType.BOOL, lanes)
        # The integer type that has one bit for each lane.
        self.bits_type = RawType(f"i{lanes}")

    def new_slot(self) -> Value:
        return self._out.alloca(type_of(DType.BOOL, self._lanes))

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
        return self._out.define(DType.BOOL, self._lanes, f"freeze {condition}")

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
        count = out.cast(out.intrinsic_like("smin", count, integer(lanes)), DType.INT8)
        return out.op(ops.LESS, ramp(DType.INT8, lanes), out.broadcast(count, lanes))
