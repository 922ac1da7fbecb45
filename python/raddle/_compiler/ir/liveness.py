"""Liveness analysis: finds the variables whose current value may still be read."""

from __future__ import annotations

from raddle._compiler.ir.nodes import (
    Access,
    Barrier,
    Block,
    Exit,
    For,
    If,
    Kernel,
    Let,
    Loop,
    Statement,
    Var,
)


class Liveness:
    def __init__(self, kernel: Kernel) -> None:
        # The variables that are live after each `If`, `Block`, `For` and `Barrier`.
        self.after: dict[Statement, frozenset[Var]] = {}
        # The variables that are live at the start of each `else` branch.
        self.before_else: dict[If, frozenset[Var]] = {}
        self._at_loop_head: dict[Loop | For, set[Var]] = {}
        self._before([kernel.top], set())

    def _before(self, body: list[Statement], after: set[Var]) -> set[Var]:
        """Returns the variables that are live before the statements, given those live after."""
        live = set(after)
        for statement in reversed(body):
            match statement:
                case Let(target=target) | Access(target=Var() as target):
                    live.discard(target)
                case If(_, then, otherwise):
                    self.after[statement] = frozenset(live)
                    self.before_else[statement] = frozenset(self._before(otherwise, live))
                    live = self._before(then, live) | self.before_else[statement]
                case Block(inner):
                    self.after[statement] = frozenset(live)
                    live = self._before(inner, live)
                case Loop():
                    live = self._at_head(statement, set())
                case For(counter, _, stop, step):
                    self.after[statement] = frozenset(live)
                    live.update(x for x in (counter, stop, step) if isinstance(x, Var))
                    live = self._at_head(statement, live) - {counter}
                case Exit(block):
                    live = set(self.after[block])
                case Barrier():
                    self.after[statement] = frozenset(live)
            live.update(x for x in statement.reads if isinstance(x, Var))
        return live

    def _at_head(self, loop: Loop | For, known: set[Var]) -> set[Var]:
        """Returns the variables that are live between two iterations, which include ``known``."""
        # The search resumes from the result of the previous visit. Starting afresh would take time
        # exponential in the depth of nested loops.
        at_head = self._at_loop_head.setdefault(loop, set())
        at_head |= known
        while not (live := self._before(loop.body, at_head)) <= at_head:
            at_head |= live
        return set(at_head)
