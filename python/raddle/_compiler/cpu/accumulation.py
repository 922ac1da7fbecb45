"""Finds the arrays that a kernel only accumulates into, such as the bins of a histogram.

The launcher may give each thread a private copy of such an array, which needs no atomics. See
``crates/raddle-cpu/src/native/private_bins.rs``.
"""

from __future__ import annotations

from collections.abc import Container

from raddle._compiler import ir
from raddle._compiler.ir import Access, AccessKind

# The context's field `private` has one bit for each argument.
MAX_ARGUMENTS = 64
# A longer run would make a function that LLVM compiles slowly.
MAX_RUN_LENGTH = 600
_COMMUTATIVE = (AccessKind.ATOMIC_ADD, AccessKind.ATOMIC_MIN, AccessKind.ATOMIC_MAX)


def find_accumulated(kernel: ir.Kernel) -> dict[ir.Array, AccessKind]:
    """Finds the arguments whose accesses are all atomics of one kind, with unused results."""
    statements = ir.walk(kernel.top.body)
    # Inline code may be a fence, which orders the atomics around it.
    if any(isinstance(s, ir.InlineCode) for s in statements):
        return {}
    used = set(ir.operands_of(kernel.top.body))
    kinds: dict[str, set[AccessKind]] = {}
    for access in statements:
        if isinstance(access, Access):
            kind = AccessKind.LOAD if access.target in used else access.kind
            kinds.setdefault(access.array.name, set()).add(kind)
    return {
        array: kind
        for array in kernel.arrays
        for kind in _COMMUTATIVE
        if kinds.get(array.name) == {kind} and array.argument in range(MAX_ARGUMENTS)
    }


def split_into_runs(
    body: list[ir.Statement], accumulated: Container[ir.Array]
) -> list[list[ir.Statement]]:
    """Groups straight-line code that has several updates, so that one test of privacy serves all.

    A run starts and ends with an update. Every other statement is a run by itself.
    """
    runs: list[list[ir.Statement]] = []
    # The index of the last run that has an update, if only straight-line code has followed it.
    last: int | None = None
    for statement in body:
        runs.append([statement])
        if isinstance(statement, Access) and statement.array in accumulated:
            if last is not None and len(runs[last]) + len(runs) - last <= MAX_RUN_LENGTH:
                runs[last:] = [[s for run in runs[last:] for s in run]]
            last = len(runs) - 1
        elif not isinstance(statement, ir.Let | Access | ir.Require):
            last = None
    return runs
