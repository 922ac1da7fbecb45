"""Makes each iteration of a grid-stride loop a work-item of its own, for the CPU.

In ``for i in range(global_id, n, global_size)``, a work-item jumps far through memory at each step,
which defeats a CPU's caches. If the iterations are independent, they may run in order of ``i``.
"""

from __future__ import annotations

from raddle._compiler import ir
from raddle._compiler.ir import Access, AccessKind, Argument, Const, For, Let, Operand, Space, ops
from raddle._compiler.passes.polynomials import Polynomial, Polynomials

_ID = ir.Id(ir.IdKind.GLOBAL, 0)
_GLOBAL_SIZE = Polynomial.of(ir.GROUP_COUNTS[0]) * Polynomial.of(ir.GROUP_SIZES[0])
_PLAIN = (Let, Access, ir.Require, ir.If, ir.Block, ir.Exit, ir.Loop, For)


def flatten(kernel: ir.Kernel) -> Operand | None:
    """Replaces the loop with its body, and returns ``n``, which is an argument or a constant.

    If the kernel is not one such loop, it stays as it is and the result is None.
    """
    if kernel.ndim > 1 or kernel.uses_groups or not kernel.may_assume or not kernel.top.body:
        return None
    *before, loop = kernel.top.body
    if not isinstance(loop, For):
        return None
    polynomials = Polynomials(kernel)
    start, stop, step = map(polynomials.of, loop.reads)
    if start != Polynomial.of(_ID) or step != _GLOBAL_SIZE or not stop:
        return None
    match [*stop.terms]:
        case [((Argument() as argument,), 1)]:
            count: Operand = argument
        case [((), constant)]:
            count = Const(constant)
        case _:
            return None
    written = _independent_writes(loop)
    if written is None or not _is_self_contained(loop, before):
        return None
    arrays = {s.array.argument for s in ir.walk(loop.body) if isinstance(s, Access)}
    kernel.assumptions.distinct.extend(written)
    kernel.assumptions.disjoint.extend(
        (own, other)
        for own in written
        for other in sorted(x for x in arrays if x is not None)
        if other != own
    )
    counter = Let(loop.counter, ops.COPY, (_ID,), position=loop.position)
    kernel.top.body[:] = [*before, counter, *loop.body]
    return count


def _is_self_contained(loop: For, before: list[ir.Statement]) -> bool:
    """Whether an iteration depends only on its counter, and never ends the loop."""
    statements = ir.walk(loop.body)
    inside = set(map(ir.assigned_by, statements))
    own: set[Operand] = {ir.Id(kind, 0) for kind in ir.IdKind}
    for let in before:
        if not isinstance(let, Let) or let.target in inside:
            return False
        if own.intersection(let.operands):
            own.add(let.target)
    blocks = {s.block for s in statements if isinstance(s, ir.Exit)}
    return own.isdisjoint(ir.operands_of(loop.body)) and blocks.issubset(statements)


def _independent_writes(loop: For) -> list[int] | None:
    """Returns the written arguments, if the iterations may write them in any order."""
    statements, read = ir.walk(loop.body), set(ir.operands_of(loop.body))
    if not all(isinstance(s, _PLAIN) for s in statements):
        return None
    accesses: dict[int, list[Access]] = {}
    for access in (s for s in statements if isinstance(s, Access)):
        if access.array.space is not Space.GLOBAL or access.array.argument is None:
            return None
        accesses.setdefault(access.array.argument, []).append(access)
    written = [
        nth for nth, own in accesses.items() if any(s.kind is not AccessKind.LOAD for s in own)
    ]
    for own in map(accesses.__getitem__, written):
        axes = zip(*(s.indices for s in own), strict=True)
        is_owned = any({*indices} == {loop.counter} for indices in axes)
        is_sum = all(s.kind is AccessKind.ATOMIC_ADD and s.target not in read for s in own)
        if not is_owned and not is_sum:
            return None
    return written
