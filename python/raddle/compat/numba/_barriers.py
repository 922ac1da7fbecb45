"""Rewrites a kernel so that all work-items of a group reach each barrier, or have returned.

raddle refuses a barrier under a condition that may differ within a group. CUDA programs have many,
either because the condition is uniform in fact, or because the other threads are about to end.
"""

from __future__ import annotations

import itertools
from dataclasses import replace

from raddle._compiler import ir
from raddle._compiler.frontend import intrinsics
from raddle._compiler.frontend.builder import Builder
from raddle._compiler.frontend.functions import calls
from raddle._compiler.frontend.scalars import accesses
from raddle._compiler.frontend.scalars.arithmetic import compare, logical_not, select
from raddle._compiler.frontend.scalars.conversions import assign
from raddle._compiler.frontend.scalars.scratch_arrays import declare
from raddle._compiler.frontend.values import BOOL, INDEX, Number, literal
from raddle._compiler.ir import AccessKind, DType, Space, Statement, ops
from raddle._compiler.ir.uniformity import Uniformity


def count_in_group(builder: Builder, predicate: Number) -> Number:
    """Waits for the group, and returns the number of its work-items whose predicate holds."""
    cell = accesses.subarray(builder, declare(builder, Space.SHARED, [1], DType.INT32), literal(0))
    accesses.store(builder, cell, literal(0))
    calls.call(builder, intrinsics.barrier, [], {})
    vote = ir.If(predicate.operand, [], [], position=builder.position)
    with builder.into(vote.then):
        accesses.access(builder, AccessKind.ATOMIC_ADD, cell, literal(1))
    builder.body.append(vote)
    calls.call(builder, intrinsics.barrier, [], {})
    count = accesses.load(builder, cell)
    # In a loop, the next vote must not clear the counter while it is still being read.
    calls.call(builder, intrinsics.barrier, [], {})
    return count


def make_uniform(builder: Builder) -> None:
    kernel = builder.kernel
    body = kernel.top.body
    while kernel.uses_groups:
        uniformity = Uniformity(kernel, lambda x: 0 if x.kind is ir.IdKind.GROUP else None)
        if not uniformity.divergent_barriers:
            return
        barrier = uniformity.divergent_barriers[0]
        nth = next(nth for nth, s in enumerate(body) if barrier in ir.walk([s]))
        statement, replacement = body[nth], list[Statement]()
        builder.position = statement.position
        with builder.into(replacement):
            is_last = all(isinstance(s, ir.Exit) for s in body[nth + 1 : nth + 2])
            if not (is_last and _leave_by_returning(builder, statement)):
                _Predication(builder).emit([statement])
        body[nth : nth + 1] = replacement


def _has_barrier(*statements: Statement) -> bool:
    return any(isinstance(s, ir.Barrier) for s in ir.walk([*statements]))


def _leave_by_returning(builder: Builder, last: Statement) -> bool:
    """Emits the kernel's last statement so that a work-item returns instead of skipping a barrier.

    This costs nothing at run time. Returns False if the statement cannot be rewritten that way.
    """
    top = builder.kernel.top
    match last:
        case ir.Block(body):
            for statement in ir.walk(body):
                if isinstance(statement, ir.Exit) and statement.block is last:
                    statement.block = top
            builder.body += body
        case ir.If(_, then, otherwise) if _has_barrier(*then) != _has_barrier(*otherwise):
            stay = then if _has_barrier(*then) else otherwise
            leave = otherwise if stay is then else then
            builder.body += [last, *stay]
            stay.clear()
            if not (leave and isinstance(leave[-1], ir.Exit)):
                leave.append(ir.Exit(top, position=last.position))
        case ir.For():
            builder.body += _as_open_loop(builder, last)
        case _:
            return False
    return True


def _as_open_loop(builder: Builder, loop: ir.For) -> list[Statement]:
    counter, start, stop, step = (Number(x, INDEX) for x in (loop.counter, *loop.reads))
    statements: list[Statement] = []
    repeated = ir.Loop([], position=loop.position)
    finished = builder.block(repeated)
    with builder.into(statements):
        assign(builder, counter, start)
    with builder.into(repeated.body):
        is_past = [
            compare(builder, op, counter, stop) for op in (ops.GREATER_EQUAL, ops.LESS_EQUAL)
        ]
        is_upward = compare(builder, ops.GREATER, step, literal(0))
        builder.exit_if(select(builder, is_upward, *is_past), finished)
        builder.body += loop.body
        assign(builder, counter, builder.let(ops.ADD, INDEX, counter, step))
    return [*statements, finished]


class _Predication:
    """Emits statements so that every work-item passes each of their barriers.

    A work-item that skips a branch, or has left a block, goes through it without running anything
    but the barriers. A loop repeats for as long as any work-item of the group is still in it.
    """

    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        # The number of the branch or block whose end this work-item waits for, or 0 if none.
        self._waiting_for = Number(builder.variable(INDEX.dtype, "waiting_for"), INDEX)
        self._numbers = map(literal, itertools.count(1))
        self._blocks: dict[ir.Block, Number] = {}
        assign(builder, self._waiting_for, literal(0))

    def emit(self, body: list[Statement]) -> None:
        for has_barrier, statements in itertools.groupby(body, _has_barrier):
            if not has_barrier:
                self._if_active([*statements])
                continue
            for statement in statements:
                self._builder.position = statement.position
                self._with_barrier(statement)

    def _with_barrier(self, statement: Statement) -> None:
        builder = self._builder
        match statement:
            case ir.Block(body):
                self._blocks[statement] = number = next(self._numbers)
                self.emit(body)
                self._resume(number)
            case ir.If():
                self._branch(statement)
            case ir.For():
                self.emit(_as_open_loop(builder, statement))
            case ir.Loop(body):
                loop = replace(statement, body=[])
                finished = builder.block(loop)
                with builder.into(loop.body):
                    builder.exit_if(logical_not(builder, self._any(self._is_active())), finished)
                    self.emit(body)
                builder.body.append(finished)
            case _:
                builder.body.append(statement)

    def _branch(self, branch: ir.If) -> None:
        builder = self._builder
        holds = Number(branch.condition, BOOL)
        takes = [
            builder.let(ops.AND, BOOL, self._is_active(), x)
            for x in (holds, logical_not(builder, holds))
        ]
        if all(_has_barrier(*side) for side in branch.bodies):
            is_split = builder.let(ops.AND, BOOL, *map(self._any, takes))
            message = "the threads of a block reach different barriers; move them out of the branch"
            builder.require(logical_not(builder, is_split), RuntimeError, message)
        for side, skips in zip(branch.bodies, reversed(takes), strict=True):
            number = next(self._numbers)
            is_skipping = builder.let(ops.AND, BOOL, self._is_active(), skips)
            assign(
                builder, self._waiting_for, select(builder, is_skipping, number, self._waiting_for)
            )
            self.emit(side)
            self._resume(number)

    def _if_active(self, statements: list[Statement]) -> None:
        builder = self._builder
        block = builder.block(*statements)

        def wait_instead(statement: Statement) -> list[Statement]:
            if not isinstance(statement, ir.Exit) or statement.block not in self._blocks:
                return [statement]
            waits: list[Statement] = []
            with builder.into(waits):
                assign(builder, self._waiting_for, self._blocks[statement.block])
            return [*waits, replace(statement, block=block)]

        ir.rewrite(block.body, wait_instead)
        builder.body.append(ir.If(self._is_active().operand, [block], [], position=block.position))

    def _resume(self, number: Number) -> None:
        builder, waiting_for = self._builder, self._waiting_for
        is_at_end = compare(builder, ops.EQUAL, waiting_for, number)
        assign(builder, waiting_for, select(builder, is_at_end, literal(0), waiting_for))

    def _is_active(self) -> Number:
        return compare(self._builder, ops.EQUAL, self._waiting_for, literal(0))

    def _any(self, predicate: Number) -> Number:
        count = count_in_group(self._builder, predicate)
        return compare(self._builder, ops.NOT_EQUAL, count, literal(0))
