"""Splits a variable whose assignments never reach the same read.

A name that is reused, say for a loop counter and later for an id, can then be uniform in one place
and not in the other.
"""

from __future__ import annotations

from collections import Counter

from raddle._kernel import ir
from raddle._kernel.ir import Access, Block, Exit, If, Let, Loop, Operand, Statement, Var

# The assignments whose value each variable may have. None stands for a place that is not reached.
Reaching = dict[Var, frozenset[Let]] | None


def _join(*states: Reaching) -> Reaching:
    reached = [state for state in states if state is not None]
    if not reached:
        return None
    return {
        x: frozenset().union(*(state.get(x, ()) for state in reached))
        for state in reached
        for x in state
    }


class _Search:
    def __init__(self, reused: set[Var]) -> None:
        self._reused = reused
        self._at: dict[Block | Loop, Reaching] = {}
        self.reads: dict[tuple[Statement, Operand], frozenset[Let]] = {}

    def visit(self, body: list[Statement], state: Reaching) -> Reaching:
        for statement in body:
            if state is None:
                break
            self.reads.update(
                {
                    (statement, x): state[x]
                    for x in ir.reads_of(statement)
                    if isinstance(x, Var) and x in state
                }
            )
            match statement:
                case Let(target) if target in self._reused:
                    state = state | {target: frozenset([statement])}
                case If(_, then, otherwise):
                    state = _join(self.visit(then, state), self.visit(otherwise, state))
                case Block(inner):
                    state = _join(self.visit(inner, state), self._at.pop(statement, None))
                case Loop(inner):
                    # Starting from what an earlier visit found keeps nested loops from multiplying.
                    head = _join(state, self._at.get(statement))
                    while head != (head := _join(head, self.visit(inner, head))):
                        pass
                    self._at[statement], state = head, None
                case Exit(block):
                    self._at[block], state = _join(self._at.get(block), state), None
        return state


def split_variables(kernel: ir.Kernel) -> None:
    lets = [statement for statement in ir.walk(kernel.top.body) if isinstance(statement, Let)]
    search = _Search({x for x, count in Counter(let.target for let in lets).items() if count > 1})
    search.visit(kernel.top.body, {})

    webs = {let: {let} for let in lets}
    for assignments in set(search.reads.values()):
        web = set().union(*(webs[let] for let in assignments))
        webs.update(dict.fromkeys(web, web))
    earlier: Counter[Var] = Counter()
    for let in lets:
        if let in webs:
            old = let.target
            new = Var(f"{old.name}v{earlier[old]}", old.dtype) if earlier[old] else old
            earlier[old] += 1
            for member in webs[let]:
                member.target = new
                del webs[member]

    for statement in ir.walk(kernel.top.body):
        own = [
            next(iter(search.reads[statement, x])).target if (statement, x) in search.reads else x
            for x in ir.reads_of(statement)
        ]
        match statement:
            case Let():
                statement.operands = tuple(own)
            case Access(indices=indices):
                statement.indices, statement.values = (
                    tuple(own[: len(indices)]),
                    tuple(own[len(indices) :]),
                )
            case If():
                statement.condition = own[0]
