"""Uniformity analysis: finds the values and branches that differ between work-items.

The work-items that are compared are called *lanes*: those of a SIMD batch on the CPU, or those of
a group when barriers are checked. While only some lanes run a branch or an iteration, the other
lanes are *idle*. An assignment must preserve the idle lanes' values only if those lanes will read
the variable again. Otherwise the variable can stay uniform.
"""

from __future__ import annotations

from collections.abc import Callable

from raddle._compiler.ir import ops
from raddle._compiler.ir.liveness import Liveness
from raddle._compiler.ir.nodes import (
    Access,
    AccessKind,
    Barrier,
    Block,
    Const,
    Exit,
    For,
    Id,
    If,
    Kernel,
    Let,
    Loop,
    Operand,
    Space,
    Statement,
    Var,
)

# The difference between a value in one lane and in the next. It is 0 for a uniform value, 1 for a
# consecutive value, and None for a varying value, whose lanes follow no known pattern.
LaneStride = int | None
# A statement that lanes can leave at different times. The early lanes wait at its end.
Region = Block | For


class Uniformity:
    def __init__(
        self, kernel: Kernel, stride_of_id: Callable[[Id], LaneStride], has_one_lane: bool = False
    ) -> None:
        self.liveness = Liveness(kernel)
        # The assignments that must preserve the values of idle lanes.
        self.masked_assignments: set[Let] = set()
        # The exits that only some of the lanes in their block may take.
        self.masked_exits: set[Exit] = set()
        # The regions that lanes may leave at different times.
        self.divergent: set[Region] = set()
        # The barriers that only some lanes may reach.
        self.divergent_barriers: list[Barrier] = []

        self._top, self._stride_of_id = kernel.top, stride_of_id
        # The stride of a value that each lane loads for itself.
        self._stride_of_load = 0 if has_one_lane else None
        self._strides: dict[Var, LaneStride] = {}
        self._exited_in_loop: dict[Loop | For, frozenset[Region]] = {}
        state = None
        while state != (state := (dict(self._strides), dict(self._exited_in_loop))):
            self._visit(kernel.top.body, frozenset(), (kernel.top,), 0)

    def stride(self, operand: Operand) -> LaneStride:
        if isinstance(operand, Var):
            return self._strides.get(operand, 0)
        return self._stride_of_id(operand) if isinstance(operand, Id) else 0

    def is_uniform(self, *operands: Operand) -> bool:
        return all(self.stride(x) == 0 for x in operands)

    def _visit(
        self,
        body: list[Statement],
        idle_reads: frozenset[Var],
        regions: tuple[Region, ...],
        idle_depth: int,
    ) -> frozenset[Region]:
        """Returns the enclosing blocks and loops that ``body`` may exit in only some SIMD lanes.

        ``idle_reads`` holds the variables that idle lanes will read later. ``regions`` lists the
        enclosing regions, outermost first, and the first ``idle_depth`` of them have idle lanes.
        """

        def after(exited: frozenset[Region], *inner: Region) -> tuple[frozenset[Var], int]:
            """Returns ``idle_reads`` and ``idle_depth`` once some lanes have exited regions."""
            depth = max([idle_depth, *((regions + inner).index(own) + 1 for own in exited)])
            return idle_reads.union(*(self.liveness.after[own] for own in exited)), depth

        all_exited: frozenset[Region] = frozenset()
        for statement in body:
            exited: frozenset[Region] = frozenset()
            match statement:
                case Let(target) if target in idle_reads:
                    self.masked_assignments.add(statement)
                    self._merge_stride(target, None)
                case Let(target):
                    self._merge_stride(target, self._result_stride(statement))
                case Access(kind, array, indices, _, Var() as target):
                    is_same_element = array.space is not Space.LOCAL and self.is_uniform(*indices)
                    is_uniform = kind is AccessKind.LOAD and is_same_element
                    self._merge_stride(target, 0 if is_uniform else self._stride_of_load)
                case If(condition, then, otherwise) if self.is_uniform(condition):
                    for side in (then, otherwise):
                        exited |= self._visit(side, idle_reads, regions, idle_depth)
                case If(_, then, otherwise):
                    reads = idle_reads | self.liveness.before_else[statement]
                    exited = self._visit(then, reads, regions, len(regions))
                    reads, _ = after(exited)
                    if not any(isinstance(s, Exit) for s in then):
                        reads |= self.liveness.after[statement]
                    exited |= self._visit(otherwise, reads, regions, len(regions))
                case Block(inner):
                    exited = self._visit(inner, idle_reads, (*regions, statement), idle_depth)
                    exited -= {statement}
                case Loop(inner):
                    reads, depth = after(self._exited_in_loop.get(statement, exited))
                    exited = self._visit(inner, reads, regions, depth)
                    self._exited_in_loop[statement] = exited
                case For(counter, start, stop, step, inner):
                    self._merge_stride(
                        counter, self.stride(start) if self.is_uniform(step) else None
                    )
                    exited = self._exited_in_loop.get(statement, exited)
                    if not self.is_uniform(counter, stop):
                        self.divergent.add(statement)
                        exited |= {statement}
                    reads, depth = after(exited, statement)
                    exited = self._visit(inner, reads, (*regions, statement), depth)
                    self._exited_in_loop[statement] = exited
                case Exit(block) if block in regions[:idle_depth]:
                    self.masked_exits.add(statement)
                    # A lane that returns never becomes active again, so it does not count as idle.
                    if block is not self._top:
                        self.divergent.add(block)
                        exited = frozenset([block])
                case Barrier() if idle_depth:
                    self.divergent_barriers.append(statement)
            if not exited <= all_exited:
                all_exited |= exited
                idle_reads, idle_depth = after(exited)
        return all_exited

    def _merge_stride(self, target: Var, stride: LaneStride) -> None:
        """Records one assignment. A variable is varying if its assignments' strides differ."""
        self._strides[target] = stride if self._strides.get(target, stride) == stride else None

    def _result_stride(self, let: Let) -> LaneStride:
        strides = [stride for stride in map(self.stride, let.operands) if stride is not None]
        if len(strides) < len(let.operands):
            return None
        if let.op is ops.COPY or not any(strides):
            return strides[0]
        if let.op is ops.ADD:
            return strides[0] + strides[1]
        if let.op is ops.SUBTRACT:
            return strides[0] - strides[1]
        factors = [int(x.value) for x in let.operands if isinstance(x, Const)]
        if let.op is ops.MULTIPLY and factors and abs(sum(strides) * factors[0]) < 1 << 20:
            return sum(strides) * factors[0]
        return None
