"""Value numbering: reuses the results of earlier operations and loads, and propagates copies.

LLVM would remove the same arithmetic, but it cannot see through bounds checks and execution masks.
After this pass, equal indices are one operand, so the back end can check each of them once.
"""

from __future__ import annotations

from collections import ChainMap, Counter
from collections.abc import Hashable

from raddle._compiler import ir
from raddle._compiler.ir import Access, AccessKind, For, Let, Operand, Space, Statement, Var, ops
from raddle._compiler.passes.counter_bounds import CounterBounds

# The statements that neither write memory nor order the accesses around them.
_PURE = (Let, ir.Require, ir.If, ir.Block, ir.Exit, ir.Loop, For)
_TRUE = ir.Const(True, ir.DType.BOOL)


def remove_redundancy(kernel: ir.Kernel) -> None:
    _Numbering(kernel).visit(kernel.top.body, ChainMap())


def _written_spaces(statement: Statement) -> list[Space]:
    """Returns the spaces whose elements the statement itself may change. Arrays may overlap."""
    if isinstance(statement, Access):
        return [] if statement.kind is AccessKind.LOAD else [statement.array.space]
    return [] if isinstance(statement, _PURE) else [*Space]


class _Numbering:
    def __init__(self, kernel: ir.Kernel) -> None:
        self._kernel = kernel
        self._assignments = Counter(map(ir.assigned_by, ir.walk(kernel.top.body)))
        # How often each variable and each space has changed so far, and how many barriers have
        # passed. A key that includes such a count stops matching when the count grows.
        self._changes = Counter[Hashable]()
        self._counters = CounterBounds()
        # How many atomics each argument has had so far, and had at each load. Such an argument
        # seldom overlaps another, so the launcher checks that instead.
        self._atomics, self._atomics_at = Counter[int](), dict[Operand, Counter[int]]()

    def visit(self, body: list[Statement], outer: ChainMap[Hashable, Operand]) -> None:
        """``outer`` maps each computation, and each copy, to the operand that holds its value.

        An entry lasts only to the end of its body. Outside a loop, a variable of the loop holds a
        work-item's last value only if the original code reads it there.
        """
        known, statements = outer.new_child(), body.copy()
        body.clear()
        for statement in statements:
            match statement:
                case Let():
                    body.append(self._let(statement, known))
                case Access():
                    body += self._access(statement, known)
                case ir.Require(condition):
                    condition = known.get(condition, condition)
                    key = ir.Require, self._numbered(condition)
                    body += [statement] * (key not in known and condition != _TRUE)
                    known[key] = condition
                case For():
                    self._counters.note_loop(statement, [known.get(x, x) for x in statement.reads])
                    body.append(statement)
                case _:
                    body.append(statement)
            if isinstance(statement, ir.Loop | For):
                for inner in ir.walk(statement.body):
                    self._note_changes(inner)
            self._note_changes(statement)
            for inner_body in statement.bodies:
                self.visit(inner_body, known)

    def _note_changes(self, statement: Statement) -> None:
        target = ir.assigned_by(statement)
        match statement:
            case Access(kind, ir.Array(argument=int(nth))) if (
                kind.is_atomic and self._kernel.may_assume
            ):
                self._atomics[nth] += 1
            case _:
                self._changes.update(_written_spaces(statement))
        if target and not self._is_constant(target):
            self._changes[target] += 1
        # A value that is reused after a barrier would have to be saved and restored.
        self._changes[ir.Barrier] += isinstance(statement, ir.Barrier)

    def _is_constant(self, x: Operand) -> bool:
        """Whether the operand keeps its value wherever it can be read."""
        return not isinstance(x, Var) or self._assignments[x] <= 1

    def _numbered(self, *operands: Operand) -> Hashable:
        # `Const(0.0)` equals `Const(-0.0)`, but their texts differ.
        return self._changes[ir.Barrier], *(
            repr(x) if isinstance(x, ir.Const) else (x, self._changes[x]) for x in operands
        )

    def _let(self, let: Let, known: ChainMap[Hashable, Operand]) -> Statement:
        let.operands = tuple(known.get(x, x) for x in let.operands)
        if (result := self._counters.simplified(let)) is not None:
            let.op, let.operands = ops.COPY, (result,)
        if not self._is_constant(let.target):
            return let
        if all(map(self._is_constant, let.operands)):
            self._counters.note_definition(let)
        if let.op is ops.COPY and self._is_constant(let.operands[0]):
            known[let.target] = let.operands[0]
            return let
        return self._reused(let, (let.op, let.target.dtype, self._numbered(*let.operands)), known)

    def _access(self, access: Access, known: ChainMap[Hashable, Operand]) -> list[Statement]:
        copies: list[Statement] = []
        indices = [known.get(x, x) for x in access.indices]
        for axis, index in enumerate(indices):
            if not self._is_constant(index):
                copy = self._kernel.new_variable(index.dtype, access.position)
                let = Let(copy, ops.COPY, (index,), position=access.position)
                copies.append(self._let(let, known))
                indices[axis] = known.get(copy, copy)
        access.indices = tuple(indices)
        access.values = tuple(known.get(x, x) for x in access.values)
        target = access.target
        if access.kind is not AccessKind.LOAD or not target or not self._is_constant(target):
            return [*copies, access]
        array, is_checked = access.array, access.first_check is not None
        key = array, is_checked, self._changes[array.space], self._numbered(*indices)
        if key in known and not self._assume_unchanged(array, known[key]):
            known[key] = target
        self._atomics_at[target] = self._atomics.copy()
        return [*copies, self._reused(access, key, known)]

    def _assume_unchanged(self, array: ir.Array, loaded: Operand) -> bool:
        """Whether the atomics since a load leave the array alone. This may add assumptions."""
        updated, disjoint = (
            self._atomics - self._atomics_at[loaded],
            self._kernel.assumptions.disjoint,
        )
        if array.space is not Space.GLOBAL or not updated:
            return True
        if array.argument is None or array.argument in updated:
            return False
        disjoint += sorted({(nth, array.argument) for nth in updated}.difference(disjoint))
        return True

    def _reused(
        self, statement: Let | Access, key: Hashable, known: ChainMap[Hashable, Operand]
    ) -> Statement:
        """Returns a copy of an earlier result if ``key`` has one, and otherwise the statement."""
        target = statement.target
        assert target
        if known.setdefault(key, target) is target:
            return statement
        known[target] = known[key]
        return Let(target, ops.COPY, (known[key],), position=statement.position)
