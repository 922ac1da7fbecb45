"""Replaces short branches that depend on loaded data with selections, for scalar code.

A processor mispredicts a test such as ``if r2 < h2`` often, and each miss costs as much as dozens
of operations.
"""

from __future__ import annotations

from dataclasses import replace

from raddle._compiler import ir
from raddle._compiler.ir import If, Let, Operand, Statement, Var, ops
from raddle._compiler.ir.uniformity import Uniformity

MAX_OPERATIONS = 10
_SLOW = (ops.DIVIDE, ops.SQRT, ops.UNCHECKED_DIVIDE)


def speculate(kernel: ir.Kernel, uniformity: Uniformity) -> None:
    """``uniformity`` tells which conditions differ between work-items. The kernel is expanded."""
    # An operation that all work-items share is usually moved out of the loop, and costs nothing.
    shared = {x for x in map(ir.assigned_by, ir.walk(kernel.top.body)) if x}
    shared = set(filter(uniformity.is_uniform, shared))

    def flattened(branch: Statement) -> list[Statement]:
        if not isinstance(branch, If) or uniformity.is_uniform(branch.condition):
            return [branch]
        both = branch.then + branch.otherwise
        lets = [s for s in both if isinstance(s, Let) and not s.is_math_call and s.op not in _SLOW]
        costly = [s for s in lets if s.op is not ops.COPY and s.target not in shared]
        if len(lets) < len(both) or len(costly) > MAX_OPERATIONS:
            return [branch]
        position = branch.position
        code: list[Statement] = []

        def copied(let: Let, names: dict[Operand, Var]) -> Var:
            target = kernel.new_variable(let.target.dtype, position)
            operands = tuple(names.get(x, x) for x in let.operands)
            code.append(replace(let, target=target, operands=operands))
            return target

        # Each side computes into new variables, and the branch's own variables are assigned last.
        sides: list[dict[Operand, Var]] = [{}, {}]
        for body, names in zip(branch.bodies, sides, strict=True):
            for let in (s for s in body if isinstance(s, Let)):
                names[let.target] = copied(let, names)
        live = uniformity.liveness.after[branch]
        results = []
        for x in dict.fromkeys(let.target for let in lets if let.target in live):
            choices = branch.condition, *(names.get(x, x) for names in sides)
            chosen = copied(Let(x, ops.SELECT, choices, position=position), {})
            results.append(Let(x, ops.COPY, (chosen,), position=position))
        return code + results

    ir.rewrite(kernel.top.body, flattened)
