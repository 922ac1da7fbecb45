"""Decides comparisons such as ``abs(z) < 2`` and ``hypot(x, y) < r`` from the squares.

The call of ``hypot`` remains for the rare operands that the squares cannot decide, so the results
do not change.
"""

from __future__ import annotations

from collections import Counter

from raddle._compiler import ir
from raddle._compiler.ir import Const, DType, Let, Operand, Statement, Var, ops

# The squares decide if they differ by this share, which is far above all the rounding errors.
_MARGINS = {DType.FLOAT32: 2.0**-17, DType.FLOAT64: 2.0**-40}
# The square of a bound between these limits neither overflows nor comes near underflow.
_LEAST_BOUND, _GREATEST_BOUND = 2.0**-40, 2.0**40


def compare_squares(kernel: ir.Kernel) -> None:
    statements = ir.walk(kernel.top.body)
    if not any(isinstance(s, Let) and s.op is ops.HYPOT for s in statements):
        return
    reads = Counter(ir.operands_of(kernel.top.body))
    assignments = Counter(map(ir.assigned_by, statements))
    replacements: dict[Statement, list[Statement]] = {}
    for body in [kernel.top.body, *(inner for s in statements for inner in s.bodies)]:
        # The calls whose result is read once, and whose operands have not changed since.
        calls: dict[Operand, Let] = {}
        for statement in body:
            if isinstance(statement, Let) and statement.op in (ops.LESS, ops.LESS_EQUAL):
                for call in [calls[x] for x in statement.operands if x in calls][:1]:
                    replacements |= {call: [], statement: _filtered(kernel, call, statement)}
            changed = set(map(ir.assigned_by, ir.walk([statement])))
            match statement:
                case Let(target, ops.HYPOT) if reads[target] == assignments[target] == 1:
                    calls[target] = statement
            calls = {x: call for x, call in calls.items() if changed.isdisjoint(call.operands)}
    ir.rewrite(kernel.top.body, lambda s: replacements.get(s, [s]))


def is_fallback(branch: ir.If) -> bool:
    """Whether the branch only calls ``hypot`` where the squares have not decided."""
    match branch.then, branch.otherwise:
        case [], [Let(_, ops.HYPOT), Let()]:
            return True
    return False


def _filtered(kernel: ir.Kernel, call: Let, comparison: Let) -> list[Statement]:
    code: list[Statement] = []
    position, dtype = comparison.position, call.target.dtype

    def emit(op: ir.Op, *given: Operand | float) -> Var:
        operands = tuple(Const(x, dtype) if isinstance(x, float) else x for x in given)
        result = DType.BOOL if op is ops.LESS else operands[0].dtype
        target = kernel.new_variable(result, position)
        code.append(Let(target, op, operands, position=position))
        return target

    is_left = comparison.operands[0] is call.target
    bound = comparison.operands[is_left]
    square = emit(ops.ADD, *(emit(ops.MULTIPLY, x, x) for x in call.operands))
    limit = emit(ops.MULTIPLY, bound, bound)
    gap = emit(ops.ABS, emit(ops.SUBTRACT, square, limit))
    is_clear = emit(ops.LESS, emit(ops.MULTIPLY, limit, _MARGINS[dtype]), gap)
    is_usual = emit(ops.LESS, _LEAST_BOUND, bound), emit(ops.LESS, bound, _GREATEST_BOUND)
    is_decided = emit(ops.AND, is_clear, emit(ops.AND, *is_usual))
    result = emit(ops.LESS, *((square, limit) if is_left else (limit, square)))
    exact = Let(result, comparison.op, comparison.operands, position=position)
    return [
        *code,
        ir.If(is_decided, [], [call, exact], position=position),
        Let(comparison.target, ops.COPY, (result,), position=position),
    ]
