"""Writes the loop IR for a team of a GPU's work-items, each of which is one lane of a vector."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from raddle._compiler import ir
from raddle._compiler.arrays.lowering.writer import LoopWriter
from raddle._compiler.ir import Const, DType, Op, Operand, ops, vectors
from raddle._compiler.ir.vectors import LaneOp


class TeamWriter(LoopWriter):
    """Every work-item computes the scalars, so a scalar operation costs as much as a vector one."""

    def operation_cost(self, op: Op, operands: tuple[Operand, ...], lanes: int) -> float:
        dtype = operands[-1].dtype
        if dtype.is_float and op.is_math_function:
            return 20
        if op in (ops.DIVIDE, ops.SQRT, ops.FLOOR_DIVIDE, ops.REMAINDER, ops.FMOD):
            return 10
        return 0 if op in (ops.COPY, ops.BITCAST) else 1

    def fold_lanes(self, op: Op, x: Operand) -> Operand:
        """Both lanes of each pair do the same commutative operation, so all get the result."""
        lanes, dtype = ir.lanes_of(x), x.dtype
        if not lanes or (dtype is DType.BOOL and op is not ops.XOR):
            return super().fold_lanes(op, x)
        distance = lanes
        while distance := distance // 2:
            x = self(op, x, self.across(LaneOp.SWAP, dtype, lanes, x, picks=[distance]))
        # A float64 NaN keeps the sign of one operand, and lanes must never disagree on a scalar.
        if dtype is DType.FLOAT64:
            return self.across(LaneOp.PICK, dtype, 0, x, picks=[0])
        return self.across(LaneOp.SAME, dtype, 0, x)

    def scan_lanes(self, op: Op, x: Operand, neutral: Const) -> Operand:
        lanes, distance = ir.lanes_of(x), 1
        while distance < lanes:
            earlier = self.across(LaneOp.SHIFT, x.dtype, lanes, x, picks=[distance])
            x = self(ops.SELECT, self.first_lanes(Const(distance), lanes), x, self(op, earlier, x))
            distance *= 2
        return x

    def last_lane(self, x: Operand) -> Operand:
        lanes = ir.lanes_of(x)
        return self.across(LaneOp.PICK, x.dtype, lanes, x, picks=[lanes - 1])

    def synchronize(self) -> None:
        if not (self.body and isinstance(self.body[-1], vectors.Synchronize)):
            self.append(vectors.Synchronize)

    @contextlib.contextmanager
    def storing(self) -> Iterator[None]:
        self.synchronize()
        yield
        self.synchronize()
