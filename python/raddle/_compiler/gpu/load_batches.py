"""Makes a loop over rows load several rows before it uses the first.

A gather waits for its index and then for its row. A C compiler cannot overlap those waits across
iterations if the body shuffles or branches, and nor does it in the remainder of an unrolled loop.
"""

from __future__ import annotations

import collections
from collections.abc import Collection

from raddle._compiler import ir
from raddle._compiler.ir import Const, DType, Op, Operand, Statement, Var, ops, vectors
from raddle._compiler.ir.copying import copy_statements

_MOST_ITERATIONS = 4
# The most bytes that a work-item holds in registers for later iterations.
_MOST_BYTES = 128
_BLOCKERS = ir.For | ir.Exit | vectors.Fail | vectors.Reserve | vectors.Sort


def batch_loads(loops: vectors.Loops, read_only: Collection[vectors.Memory]) -> None:
    kernel = loops.kernel
    assignments = collections.Counter(map(_target, ir.walk(kernel.top.body)))

    def batched(loop: Statement) -> list[Statement]:
        if not isinstance(loop, ir.For) or loop.step != Const(1) or loop.trip_count is not None:
            return [loop]
        inner = ir.walk(loop.body)
        if any(isinstance(s, _BLOCKERS) for s in inner):
            return [loop]
        early = _early_statements(loop, assignments, read_only)
        loads = [s for s in early if isinstance(s, vectors.Load)]
        # An index is used up by the loads that follow it.
        indices = {s.target for s in loads}.intersection(ir.operands_of(early))
        held = sum(max(s.target.dtype.size, 4) for s in loads if s.target not in indices)
        count = min(_MOST_ITERATIONS, _MOST_BYTES // max(held, 1))
        if not loads or count < 2:
            return [loop]
        own = [x for x in map(_target, inner) if x and assignments[x] == 1]
        return [_Batch(kernel, loop, [loop.counter, *own]).write(early, count)]

    ir.rewrite(kernel.top.body, batched)


def _target(statement: Statement) -> Var | None:
    if isinstance(statement, vectors.Load | vectors.AcrossLanes):
        return statement.target
    return ir.assigned_by(statement)


def _early_statements(
    loop: ir.For,
    assignments: collections.Counter[Var | None],
    read_only: Collection[vectors.Memory],
) -> list[Statement]:
    """The loads that depend on no earlier iteration, and the statements that they need."""
    late, free = set(map(_target, ir.walk(loop.body))), list[Statement]()
    for statement in loop.body:
        is_load = isinstance(statement, vectors.Load) and statement.address.memory in read_only
        is_pure = is_load or isinstance(statement, ir.Let | vectors.AcrossLanes)
        if is_pure and assignments[_target(statement)] == 1 and late.isdisjoint(statement.reads):
            late.remove(_target(statement))
            free.append(statement)
    needed, early = set[Operand](), list[Statement]()
    for statement in reversed(free):
        if isinstance(statement, vectors.Load) or _target(statement) in needed:
            needed.update(statement.reads)
            early.append(statement)
    return early[::-1]


class _Batch:
    def __init__(self, kernel: ir.Kernel, loop: ir.For, temporaries: list[Var]) -> None:
        self._kernel, self._loop, self._temporaries = kernel, loop, temporaries

    def write(self, early: list[Statement], count: int) -> ir.For:
        loop, position = self._loop, self._loop.position
        first, counters = self._fresh(loop.counter), list[Statement]()
        loaded = {s: s.target for s in early if isinstance(s, vectors.Load)}
        loads: list[list[Statement]] = []
        uses: list[Statement] = []
        body = uses
        for nth in range(count):
            # The uses repeat the arithmetic of the loads, whose results then need no registers.
            ahead, own = ({x: self._fresh(x) for x in self._temporaries} for _ in range(2))
            at = self._let(counters, ops.ADD, first, Const(nth))
            is_inside = self._let(counters, ops.LESS, at, loop.stop)
            ahead[loop.counter] = own[loop.counter] = at
            loads.append(copy_statements(early, ahead))
            for statement in loads[-1]:
                if isinstance(statement, vectors.Load):
                    statement.is_wanted = is_inside if nth else Const(True, DType.BOOL)
            if nth:
                body.append(branch := ir.If(is_inside, [], [], position=position))
                body = branch.then
            own |= {x: ahead[x] for x in loaded.values()}
            body += copy_statements([s for s in loop.body if s not in loaded], own)
        body = [*counters, *(s for copies in zip(*loads, strict=True) for s in copies), *uses]
        return ir.For(first, loop.start, loop.stop, Const(count), body, position=position)

    def _fresh(self, like: Var) -> Var:
        variable = self._kernel.new_variable(like.dtype, self._loop.position)
        variable.lanes = like.lanes
        return variable

    def _let(self, body: list[Statement], op: Op, *operands: Operand) -> Var:
        position = self._loop.position
        target = self._kernel.new_variable(DType.BOOL if op is ops.LESS else DType.INT64, position)
        body.append(ir.Let(target, op, operands, position=position))
        return target
