"""Finds which values and branches differ between the work-items that run together.

While some of them take a branch or another turn of a loop, the others are *idle*. An assignment
has to spare those only if they will read the variable again; otherwise it can stay uniform.
"""

from __future__ import annotations

from collections.abc import Callable

from raddle._compiler.ir import nodes as ir
from raddle._compiler.ir.nodes import (
    Access,
    Barrier,
    Block,
    Const,
    Exit,
    Id,
    If,
    Let,
    Loop,
    Operand,
    Require,
    Statement,
    Var,
)

# How much a value grows from one work-item to the next: 0 if it is uniform, None if that varies.
Step = int | None


class Flow:
    def __init__(
        self,
        kernel: ir.Kernel,
        step_of_id: Callable[[Id], Step],
        are_private_alike: bool = False,
    ) -> None:
        self.top, self._step_of_id = kernel.top, step_of_id
        self._private_step = 0 if are_private_alike else None
        # What will be read after each statement that needs it, and in each `else`.
        self.live_after: dict[Statement, frozenset[Var]] = {}
        self._live_in_else: dict[If, frozenset[Var]] = {}
        self._live_in_loop: dict[Loop, set[Var]] = {}
        self._exited_in_loop: dict[Loop, frozenset[Block]] = {}
        self._steps: dict[Var, Step] = {}
        # The assignments that must spare idle work-items, and the exits that only some take.
        self.blended: set[Let] = set()
        self.masked_exits: set[Exit] = set()
        self.divergent: set[Block] = set()
        self.split_barriers: list[Barrier] = []

        self._find_live([self.top], set())
        state = None
        while state != (state := (dict(self._steps), dict(self._exited_in_loop))):
            self._visit(self.top.body, frozenset(), (self.top,), ())

    def step(self, operand: Operand) -> Step:
        if isinstance(operand, Var):
            return self._steps.get(operand, 0)
        return self._step_of_id(operand) if isinstance(operand, Id) else 0

    def is_uniform(self, *operands: Operand) -> bool:
        return all(self.step(x) == 0 for x in operands)

    def _find_live(self, body: list[Statement], after: set[Var] | frozenset[Var]) -> set[Var]:
        live = set(after)
        for statement in reversed(body):
            reads: tuple[Operand, ...] = ()
            match statement:
                case Let(target, _, reads):
                    live.discard(target)
                case Access(_, _, indices, values, target):
                    live -= {target}
                    reads = indices + values
                case Require():
                    reads = ir.reads_of(statement)
                case If(condition, then, otherwise):
                    self.live_after[statement] = frozenset(live)
                    self._live_in_else[statement] = frozenset(self._find_live(otherwise, live))
                    live, reads = (
                        self._find_live(then, live) | self._live_in_else[statement],
                        (condition,),
                    )
                case Block(inner):
                    self.live_after[statement] = frozenset(live)
                    live = self._find_live(inner, live)
                case Loop(inner):
                    # Starting from what an earlier visit found keeps nested loops from multiplying.
                    at_head = self._live_in_loop.setdefault(statement, set())
                    while not (live := self._find_live(inner, at_head)) <= at_head:
                        at_head |= live
                case Exit(block):
                    live = set(self.live_after[block])
                case Barrier():
                    self.live_after[statement] = frozenset(live)
            live.update(x for x in reads if isinstance(x, Var))
        return live

    def _visit(
        self,
        body: list[Statement],
        idle_reads: frozenset[Var],
        blocks: tuple[Block, ...],
        split: tuple[Block, ...],
    ) -> frozenset[Block]:
        """Gives the enclosing blocks that some work-items have exited, and wait at the end of.

        Of the enclosing ``blocks``, those in ``split`` have idle work-items.
        """

        def after(exited: frozenset[Block]) -> tuple[frozenset[Var], tuple[Block, ...]]:
            """``idle_reads`` and ``split``, once some work-items have exited these blocks."""
            depth = max([len(split), *(blocks.index(block) + 1 for block in exited)])
            return idle_reads.union(*(self.live_after[block] for block in exited)), blocks[:depth]

        waiting: frozenset[Block] = frozenset()
        for statement in body:
            exited: frozenset[Block] = frozenset()
            match statement:
                case Let(target):
                    if target in idle_reads:
                        self.blended.add(statement)
                    self._learn(
                        target, None if target in idle_reads else self._result_step(statement)
                    )
                case Access(op, array, indices, _, Var() as target):
                    is_shared = (
                        op == "load" and array.space != "local" and self.is_uniform(*indices)
                    )
                    self._learn(target, 0 if is_shared else self._private_step)
                case If(condition, then, otherwise) if self.is_uniform(condition):
                    for side in (then, otherwise):
                        exited |= self._visit(side, idle_reads, blocks, split)
                case If(_, then, otherwise):
                    reads = idle_reads | self._live_in_else[statement]
                    exited = self._visit(then, reads, blocks, blocks)
                    reads, _ = after(exited)
                    if not any(isinstance(s, Exit) for s in then):
                        reads |= self.live_after[statement]
                    exited |= self._visit(otherwise, reads, blocks, blocks)
                case Block(inner):
                    exited = self._visit(inner, idle_reads, (*blocks, statement), split)
                    exited -= {statement}
                case Loop(inner):
                    reads, split_inside = after(self._exited_in_loop.get(statement, exited))
                    exited = self._visit(inner, reads, blocks, split_inside)
                    self._exited_in_loop[statement] = exited
                case Exit(block) if block in split:
                    self.masked_exits.add(statement)
                    if block is not self.top:
                        self.divergent.add(block)
                        exited = frozenset([block])
                case Barrier() if split:
                    self.split_barriers.append(statement)
            if not exited <= waiting:
                waiting |= exited
                idle_reads, split = after(exited)
        return waiting

    def _learn(self, target: Var, step: Step) -> None:
        self._steps[target] = step if self._steps.get(target, step) == step else None

    def _result_step(self, let: Let) -> Step:
        steps = [step for step in map(self.step, let.operands) if step is not None]
        if len(steps) < len(let.operands):
            return None
        if let.op == "copy" or not any(steps):
            return steps[0]
        if let.op in ("add", "subtract"):
            return steps[0] + (steps[1] if let.op == "add" else -steps[1])
        factors = [int(x.value) for x in let.operands if isinstance(x, Const)]
        return (
            sum(steps) * factors[0]
            if let.op == "multiply" and factors and abs(sum(steps) * factors[0]) < 1 << 20
            else None
        )


def check_barriers(kernel: ir.Kernel) -> None:
    flow = Flow(kernel, lambda place: 0 if place.kind == "group" else None)
    if flow.split_barriers:
        raise flow.split_barriers[0].site.error(
            "this barrier is inside a branch or loop whose condition differs within a group"
        )
