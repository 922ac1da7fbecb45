"""Merges several work-items of a light kernel into one, which runs each statement for all of them.

One work-item with one load in flight cannot use a GPU's bandwidth. Work-items without barriers have
no order among them, so their statements may alternate, and their loads then overlap. Each branch
and exit becomes a bool for each work-item, which guards the statements that have an effect.
"""

from __future__ import annotations

import collections
from collections.abc import Sequence

from raddle._compiler import ir
from raddle._compiler.ir import Access, Block, Const, DType, Let, Operand, Statement, Var, ops
from raddle._compiler.ir.copying import copy_statements

_TRUE, _FALSE = Const(True, DType.BOOL), Const(False, DType.BOOL)
# For each work-item, whether it runs the statements. None means that all do.
Masks = Sequence[Var] | None


def can_interleave(kernel: ir.Kernel) -> bool:
    kinds = Let | Access | ir.Require | ir.If | Block | ir.Exit
    is_simple = all(isinstance(s, kinds) for s in ir.walk(kernel.top.body))
    return is_simple and not kernel.space_bytes[ir.Space.LOCAL]


def interleave(kernel: ir.Kernel, ids: Sequence[dict[Operand, Var]]) -> list[Statement]:
    """``ids`` has, for each work-item, the variables that hold its ids."""
    body: list[Statement] = []
    _Interleaver(kernel, ids).write([kernel.top], None, body)
    return body


class _Interleaver:
    def __init__(self, kernel: ir.Kernel, ids: Sequence[dict[Operand, Var]]) -> None:
        self._kernel, self._position = kernel, kernel.top.position
        self._assignments = collections.Counter(map(ir.assigned_by, ir.walk(kernel.top.body)))
        variables = [x for x in self._assignments if x]
        self._names = [own | {x: self._variable(x.dtype) for x in variables} for own in ids]
        # The statements that enclose the current one, outermost first, and their masks.
        self._scopes: list[tuple[Statement, Sequence[Var]]] = []

    def write(self, statements: list[Statement], masks: Masks, out: list[Statement]) -> None:
        for statement in statements:
            match statement:
                case ir.If(condition, then, otherwise):
                    # Both masks are computed first, because a side may assign the condition.
                    yes = [own.get(condition, condition) for own in self._names]
                    no = [self._let(out, ops.XOR, x, _TRUE) for x in yes]
                    sides = [self._narrowed(masks, x, out) for x in (yes, no)]
                    for body, own in zip((then, otherwise), sides, strict=True):
                        self._enclosed(statement, body, own, out)
                case Block(body):
                    own = self._narrowed(masks, [_TRUE] * len(self._names), out)
                    self._enclosed(statement, body, own, out)
                case ir.Exit(block):
                    depth = [scope for scope, _ in self._scopes].index(block)
                    for nth, mask in enumerate(self._scopes[-1][1]):
                        left = [own[nth] for _, own in self._scopes[depth:]]
                        cleared = [
                            Let(x, ops.COPY, (_FALSE,), position=self._position) for x in left
                        ]
                        out.append(ir.If(mask, [*cleared], [], position=self._position))
                case _:
                    self._repeat(statement, masks, out)

    def _enclosed(
        self, scope: Statement, body: list[Statement], masks: Sequence[Var], out: list[Statement]
    ) -> None:
        self._scopes.append((scope, masks))
        self.write(body, masks, out)
        self._scopes.pop()

    def _repeat(self, statement: Statement, masks: Masks, out: list[Statement]) -> None:
        """A work-item that is masked off may compute a temporary, since it will not read it."""
        is_free = (
            isinstance(statement, Let)
            and self._assignments[statement.target] == 1
            and not statement.is_math_call
        )
        for nth, names in enumerate(self._names):
            copy = copy_statements([statement], names)
            if masks and not is_free:
                copy = [ir.If(masks[nth], copy, [], position=statement.position)]
            out += copy

    def _narrowed(self, masks: Masks, tests: Sequence[Operand], out: list[Statement]) -> list[Var]:
        outer: Sequence[Operand] = [_TRUE] * len(tests) if masks is None else masks
        pairs = zip(outer, tests, strict=True)
        return [self._let(out, ops.AND, mask, test) for mask, test in pairs]

    def _let(self, out: list[Statement], op: ir.Op, *operands: Operand) -> Var:
        out.append(Let(target := self._variable(DType.BOOL), op, operands, position=self._position))
        return target

    def _variable(self, dtype: DType) -> Var:
        return self._kernel.new_variable(dtype, self._position)
