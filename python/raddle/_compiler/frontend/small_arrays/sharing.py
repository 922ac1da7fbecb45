"""Refuses a kernel that could tell a copy of an array from the view that NumPy would have.

A variable that is assigned several arrays holds a copy of each. A long array expression, a
*formula*, is computed where it is used, and not where it is written. Neither differs from NumPy
unless one side is written and the other is then read. A dataflow analysis looks for that.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from raddle._compiler import ir
from raddle._compiler.frontend.builder import Builder
from raddle._compiler.ir import AccessKind, DType, Space, ops

# A fact is a kind, the name of an array, and two details:
#   "alias", a, b, None     `a` and `b` may be one array in NumPy
#   "needs", a, b, None     the formula `a` reads `b`
#   "widened", a, old, None `a` holds an array that NumPy keeps in the narrower dtype `old`
#   "stale", a, b, where    `a` has missed the write to `b` at `where`
#   "overlap", a, b, c      `a` has missed a write if the arguments `b` and `c` overlap
Facts: TypeAlias = frozenset[tuple[str, str, Any, Any]]


@dataclass
class _Log:
    # The array that each variable is an element of.
    owners: dict[ir.Operand, str] = field(default_factory=dict)
    # What happens at each marker, which is a statement whose result is unused.
    markers: dict[ir.Statement, Callable[[Facts], Facts]] = field(default_factory=dict)
    # The arrays in memory of which a part other than a whole row has been copied.
    sliced: set[str] = field(default_factory=set)
    # The loops of whole-array assignments, which read all their operands before they write.
    assignments: set[ir.Statement] = field(default_factory=set)
    # The user's name for each array that has one.
    labels: dict[str, str] = field(default_factory=dict)
    has_copies: bool = False


def _log(builder: Builder) -> _Log:
    log: _Log = builder.facts.setdefault((_Log, builder), _Log())
    return log


def _mark(builder: Builder, effect: Callable[[Facts], Facts]) -> None:
    target = builder.variable(DType.BOOL)
    marker = ir.Let(target, ops.COPY, (ir.Const(False, DType.BOOL),), position=builder.position)
    builder.body.append(marker)
    _log(builder).markers[marker] = effect


def declare(builder: Builder, name: str, elements: Iterable[ir.Operand]) -> None:
    _log(builder).owners |= dict.fromkeys(elements, name)


def label(builder: Builder, name: str, variable: str) -> None:
    _log(builder).labels.setdefault(name, variable)


def _named(builder: Builder, name: str) -> str:
    return _log(builder).labels.get(name, "this array")


def assignment(builder: Builder, loops: list[ir.Statement]) -> None:
    """Marks loops in which no iteration reads what an earlier one has stored."""
    _log(builder).assignments.update(loops)


def widened(builder: Builder, name: str, old: DType) -> None:
    """Marks the point where ``name`` has been given the elements of a narrower array."""
    _mark(builder, lambda facts: facts | {("widened", name, old, None)})


def begin(builder: Builder, name: str) -> None:
    """Marks the point where an array's storage starts to hold a new array."""
    position = builder.position

    def forget(facts: Facts) -> Facts:
        kept = {x for x in facts if x[1] != name and (x[0], x[2]) != ("alias", name)}
        readers = [x[1] for x in kept if (x[0], x[2]) == ("needs", name)]
        return frozenset(kept | {("stale", reader, name, position) for reader in readers})

    _mark(builder, forget)


def copied(builder: Builder, name: str, original: str, is_row: bool) -> None:
    """Marks the point where ``name`` has become a copy of what NumPy would only refer to."""
    log = _log(builder)
    log.has_copies = True
    log.sliced |= set() if is_row else {original}

    def link(facts: Facts) -> Facts:
        others = {original, *(x[2] for x in facts if x[:2] == ("alias", original))} - {name}
        pairs = [pair for other in others for pair in [(name, other), (other, name)]]
        return facts | {("alias", *pair, None) for pair in pairs}

    _mark(builder, link)


def deferred(builder: Builder, name: str, operands: list[str]) -> None:
    """Marks the point where NumPy would compute the formula ``name``."""
    _log(builder).has_copies = True
    begin(builder, name)
    _mark(builder, lambda facts: facts | {("needs", name, other, None) for other in operands})


def read(builder: Builder, name: str) -> None:
    """Marks a use of a formula, whose elements no variable holds."""
    position = builder.position
    _mark(builder, lambda facts: _refuse_if_stale(builder, name, facts, position))


def written_back(builder: Builder, name: str, memory: str) -> None:
    """Marks a store of ``name`` into a row of ``memory``.

    That store leaves ``name`` up to date: if NumPy's view is that row, it gets its own values.
    """
    log = _log(builder)

    def refresh(facts: Facts) -> Facts:
        if memory in log.sliced:
            return facts
        return frozenset(x for x in facts if x[:3] != ("stale", name, memory))

    _mark(builder, refresh)


def may_share(builder: Builder, a: ir.Array, b: ir.Array) -> bool:
    """Whether two arrays may overlap.

    Where assumptions are allowed, arguments are taken as disjoint, and each launch checks that.
    """
    if a.name == b.name or a.argument is None or b.argument is None:
        return a.name == b.name
    if (
        builder.kernel.may_assume
        and (a.argument, b.argument) not in builder.kernel.assumptions.disjoint
    ):
        builder.kernel.assumptions.disjoint.append((a.argument, b.argument))
    return not builder.kernel.may_assume


def check(builder: Builder) -> None:
    """Analyses the finished kernel, unless it is about to be lowered again."""
    if _log(builder).has_copies and not builder.has_widened:
        _Analysis(builder).run(builder.kernel.top.body, frozenset())


def _refuse_if_stale(builder: Builder, name: str, facts: Facts, position: ir.Position) -> Facts:
    for kind, _, first, second in (x for x in facts if x[1] == name):
        if kind == "stale":
            cause = f"an array that line {second.line} has written"
        elif kind == "overlap" and may_share(builder, first, second):
            cause = "an argument that may overlap another that has been written"
        else:
            continue
        raise position.error(
            f"{_named(builder, name)} may be a view of, or be computed from, {cause} since;"
            " use it before the write, or, if its length is fixed, assign it with .copy()"
        )
    return facts


class _Analysis:
    def __init__(self, builder: Builder) -> None:
        self._builder, self._log = builder, _log(builder)
        self._arrays = {array.name: array for array in builder.kernel.arrays}
        self._at_exits: dict[ir.Block, Facts] = {}
        self._written_by_others = {
            x.array.name
            for x in ir.walk(builder.kernel.top.body)
            if isinstance(x, ir.Access)
            if x.kind is not AccessKind.LOAD and x.array.space is not Space.LOCAL
        }

    def run(self, body: list[ir.Statement], facts: Facts) -> Facts:
        for statement in body:
            facts = self._after(statement, facts)
        return facts

    def _after(self, statement: ir.Statement, facts: Facts) -> Facts:
        log, position = self._log, statement.position
        for operand in statement.reads:
            if name := log.owners.get(operand):
                _refuse_if_stale(self._builder, name, facts, position)
        match statement:
            case ir.Let() if statement in log.markers:
                return log.markers[statement](facts)
            case ir.Let(target) if target in log.owners:
                return self._write(log.owners[target], facts, position)
            case ir.Access(kind, array):
                _refuse_if_stale(self._builder, array.name, facts, position)
                return (
                    facts if kind is AccessKind.LOAD else self._write(array.name, facts, position)
                )
            case ir.Update():
                return self.run(statement.non_atomic, facts)
            case ir.Barrier():
                return facts.union(
                    *(self._write(x, facts, position) for x in self._written_by_others)
                )
            case ir.If(_, then, otherwise):
                return self.run(then, facts) | self.run(otherwise, facts)
            case ir.Block(body):
                return self.run(body, facts) | self._at_exits.pop(statement, frozenset())
            case ir.Exit(block):
                self._at_exits[block] = self._at_exits.get(block, frozenset()) | facts
                return frozenset()
            case ir.For() if statement in log.assignments:
                inside = (x for x in ir.walk(statement.body) if not x.bodies)
                return facts.union(*(self._after(x, facts) for x in inside))
            case ir.Loop() | ir.For():
                while not (at_end := self.run(statement.body, facts)) <= facts:
                    facts |= at_end
        return facts

    def _is_private(self, name: str) -> bool:
        return name not in self._arrays or self._arrays[name].space is Space.LOCAL

    def _is_argument(self, name: str) -> bool:
        return name in self._arrays and self._arrays[name].argument is not None

    def _write(self, name: str, facts: Facts, position: ir.Position) -> Facts:
        found: set[tuple[str, str, Any, Any]] = set()
        for kind, holder, other, _ in facts:
            if (kind, holder) == ("widened", name):
                raise position.error(
                    f"{_named(self._builder, name)} is written while it holds {other}, but has a"
                    " wider dtype elsewhere; give it that dtype from the start"
                )
            if kind not in ("alias", "needs"):
                continue
            if other == name and not self._is_private(holder):
                raise position.error(
                    f"{_named(self._builder, name)} is a copy, where NumPy may have a view of an"
                    " argument or a shared array; assign the view with .copy(), and store it back"
                )
            if other == name:
                found.add(("stale", holder, name, position))
            elif self._is_argument(other) and self._is_argument(name):
                found.add(("overlap", holder, self._arrays[other], self._arrays[name]))
        return facts | found
