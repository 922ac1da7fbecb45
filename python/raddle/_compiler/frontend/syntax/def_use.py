"""Splits each name of a function into variables, and finds the running totals among them.

Two assignments belong to the same *def-use web* if both can reach one read, directly or through a
chain of such pairs. Each web is one variable with one type. So a name that is used first for a
count and later for a byte is two variables.
"""

from __future__ import annotations

import ast
import functools
from collections import Counter
from dataclasses import dataclass, field


@dataclass(eq=False)
class Definition:
    """An assignment, a parameter, or a merge of definitions where paths meet (a phi in SSA)."""

    is_merge: bool = False
    # For a merge, the definitions that it merges. For an assignment, the earlier definitions of
    # the same name that its right side reads.
    inputs: list[Definition] = field(default_factory=list)
    # The `+` and `-` nodes of an assignment that only adds to or subtracts from the name's old
    # value, such as `t += x` or `t = t - x`. None for any other definition.
    additions: list[ast.AST] | None = None
    # The union-find parent. The root, which has none, represents the whole web.
    parent: Definition | None = None

    @property
    def web(self) -> Definition:
        root = self
        while root.parent:
            root.parent, root = root.parent.parent or root.parent, root.parent
        return root


# The definition of each name at one point in the function, or None if no path reaches that point.
State = dict[str, Definition] | None


class DefUseWebs:
    def __init__(self, function: ast.FunctionDef | ast.Lambda) -> None:
        # The definition that reaches each read of a name.
        self.reads: dict[ast.Name, Definition] = {}
        # Each definition, keyed by its assignment's target node or by its parameter's name.
        self.writes: dict[ast.Name | ast.FunctionDef | str, Definition] = {
            node.arg: Definition() for node in ast.walk(function.args) if isinstance(node, ast.arg)
        }
        self._merges: list[Definition] = []
        self._breaks: list[list[State]] = []
        self._continues: list[list[State]] = []
        state = {str(name): definition for name, definition in self.writes.items()}
        if isinstance(function, ast.Lambda):
            self._read(function.body, state)
        else:
            self._visit(function.body, state)
        self._unite_webs()
        # The number of assignments in each web.
        self.sizes = Counter(definition.web for definition in self.writes.values())
        # The webs of which a read may see the value from another path or an earlier iteration.
        self.merged = {own.web for own in self.reads.values() if own.is_merge}
        self.read_webs = {definition.web for definition in self.reads.values()}
        # For each addition to a running total, the assignments that the total may start from.
        self.totals = self._find_totals()

    def definitions_of(self, name: str) -> list[Definition]:
        def name_of(key: ast.Name | ast.FunctionDef | str) -> str:
            return (
                key if isinstance(key, str) else key.id if isinstance(key, ast.Name) else key.name
            )

        return [own for key, own in self.writes.items() if name_of(key) == name]

    def _visit(self, body: list[ast.stmt], state: State) -> State:
        for statement in body:
            if state is None:
                break
            match statement:
                case ast.Assign(targets, value):
                    self._read(value, state)
                    for target in targets:
                        self._assign(target, value, state)
                case ast.AnnAssign(target, _, ast.expr() as value):
                    self._read(value, state)
                    self._assign(target, value, state)
                case ast.AugAssign(ast.Name() as target, op, value):
                    self._read(statement, state)
                    self._assign(target, ast.BinOp(target, op, value), state)
                    if self.writes[target].additions:
                        self.writes[target].additions = [statement]
                case ast.FunctionDef(name, parameters):
                    self._read(parameters, state)
                    self.writes[statement] = state[name] = Definition()
                case ast.If(test, then, otherwise):
                    self._read(test, state)
                    state = self._merge(
                        [self._visit(then, dict(state)), self._visit(otherwise, state)]
                    )
                case ast.While() | ast.For():
                    state = self._loop(statement, state)
                case ast.Break() | ast.Continue():
                    jumps = self._breaks if isinstance(statement, ast.Break) else self._continues
                    jumps[-1].append(state)
                    state = None
                case _:
                    self._read(statement, state)
                    state = None if isinstance(statement, ast.Return | ast.Raise) else state
        return state

    def _loop(self, loop: ast.While | ast.For, state: dict[str, Definition]) -> State:
        if isinstance(loop, ast.For):
            self._read(loop.iter, state)
        assigned = {node.id for node in names_in(loop) if isinstance(node.ctx, ast.Store)}
        heads = {
            name: Definition(True, [state[name]] if name in state else []) for name in assigned
        }
        self._merges += heads.values()
        state |= heads
        inside = dict(state)
        if isinstance(loop, ast.For):
            self._assign(loop.target, None, inside)
        else:
            self._read(loop.test, state)

        self._breaks.append([])
        self._continues.append([])
        for end in filter(None, [self._visit(loop.body, inside), *self._continues.pop()]):
            for name, head in heads.items():
                head.inputs.append(end[name])
        breaks = self._breaks.pop()
        match loop:
            case ast.While(ast.Constant(value)) if value:
                return self._merge(breaks)
        return self._merge([self._visit(loop.orelse, state), *breaks])

    def _read(self, node: ast.AST, state: dict[str, Definition]) -> None:
        self.reads |= {name: state[name.id] for name in names_in(node) if name.id in state}

    def _assign(
        self, target: ast.expr, value: ast.expr | None, state: dict[str, Definition]
    ) -> None:
        if isinstance(target, ast.Name):
            own = [name for name in names_in(value) if name.id == target.id] if value else []
            inputs = [self.reads[name] for name in own if name in self.reads]
            additions = _additions(value, target.id) if value and own else None
            self.writes[target] = state[target.id] = Definition(False, inputs, additions)
        elif isinstance(target, ast.Starred):
            self._assign(target.value, value, state)
        elif isinstance(target, ast.Tuple | ast.List):
            parts = value.elts if isinstance(value, ast.Tuple) else []
            for nth, part in enumerate(target.elts):
                self._assign(part, parts[nth] if len(parts) == len(target.elts) else value, state)
        else:
            self._read(target, state)

    def _merge(self, states: list[State]) -> State:
        reached = [state for state in states if state is not None]
        if not reached:
            return None
        merged = dict(reached[0])
        for state in reached[1:]:
            for name, definition in state.items() - merged.items():
                if name in merged:
                    definition = Definition(True, [merged[name], definition])
                    self._merges.append(definition)
                merged[name] = definition
        return merged

    def _unite_webs(self) -> None:
        """Unites each merge with its inputs, skipping dead merges, whose value is never read."""
        pending, seen = list(self.reads.values()), set()
        while pending:
            merge = pending.pop()
            if merge.is_merge and merge not in seen:
                seen.add(merge)
                pending += merge.inputs
                for definition in merge.inputs:
                    if definition.web is not merge.web:
                        definition.web.parent = merge.web

    def _find_totals(self) -> dict[ast.AST, set[Definition]]:
        """Maps each addition to a running total to the assignments that initialize the total.

        A variable that other operations also update, such as a hash, is not a running total.
        """
        sums = [definition for definition in self.writes.values() if definition.additions]
        users: dict[Definition, list[Definition]] = {}
        for user in [*self._merges, *self.writes.values()]:
            if user.is_merge or user.additions is not None:
                for definition in user.inputs:
                    users.setdefault(definition, []).append(user)
        starts: dict[Definition, set[Definition]] = {}
        for start in self.writes.values():
            pending = [start] if start.additions is None else []
            while pending:
                for user in users.get(pending.pop(), ()):
                    if start not in starts.setdefault(user, set()):
                        starts[user].add(start)
                        pending.append(user)
        return {
            addition: starts[total]
            for total in sums
            if total in starts and not any(start.inputs for start in starts[total])
            for addition in total.additions or ()
        }


@functools.lru_cache(256)
def webs_of(function: ast.FunctionDef | ast.Lambda) -> DefUseWebs:
    return DefUseWebs(function)


def names_in(node: ast.AST) -> list[ast.Name]:
    return [name for name in ast.walk(node) if isinstance(name, ast.Name)]


def _additions(value: ast.expr, name: str) -> list[ast.AST] | None:
    """Returns the ``+`` and ``-`` nodes that ``value`` applies to ``name``.

    The result is None if ``value`` also applies any other operation to ``name``.
    """

    def mentions(side: ast.expr) -> bool:
        return any(own.id == name for own in names_in(side))

    match value:
        case ast.Name():
            return []
        case ast.BinOp(left, ast.Add() | ast.Sub(), right) if mentions(left) != mentions(right):
            inner = _additions(left if mentions(left) else right, name)
            return None if inner is None else [*inner, value]
        case ast.IfExp(_, yes, no):
            sides = [_additions(side, name) for side in (yes, no) if mentions(side)]
            return None if None in sides else [step for side in sides for step in side or ()]
    return None
