"""Finds the kernels in which one work-item's failure could keep the others in a loop for ever.

A work-item that fails a check returns, and so never writes what the others may be waiting for.
"""

from __future__ import annotations

from raddle._compiler import ir
from raddle._compiler.ir import Access, AccessKind, For, If, Let, Loop, Operand, Statement


def may_stall(kernel: ir.Kernel) -> bool:
    """Whether a check can fail, and a loop's length depends on memory that the kernel writes."""
    statements = ir.walk(kernel.top.body)
    if not any(map(ir.may_fail, statements)):
        return False
    dependent = _dependent_variables(statements)

    def is_dependent_exit(x: Statement) -> bool:
        is_dependent = isinstance(x, If) and x.condition in dependent
        return is_dependent and any(isinstance(s, ir.Exit) for s in ir.walk([x]))

    return any(
        not dependent.isdisjoint(s.reads)
        if isinstance(s, For)
        else any(map(is_dependent_exit, ir.walk(s.body)))
        for s in statements
        if isinstance(s, For | Loop) and s.trip_count is None
    )


def _dependent_variables(statements: list[Statement]) -> set[Operand | None]:
    accesses = [s for s in statements if isinstance(s, Access)]
    written = {s.array.name for s in accesses if s.kind is not AccessKind.LOAD}
    dependent: set[Operand | None] = {s.target for s in accesses if s.array.name in written}
    count = 0
    while count != (count := len(dependent)):
        for s in statements:
            if isinstance(s, Let | Access | If | For) and not dependent.isdisjoint(s.reads):
                dependent.update(map(ir.assigned_by, ir.walk([s])))
    return dependent
