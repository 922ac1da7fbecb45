"""Moves the bounds checks of an innermost loop, such as those of ``x[k + 1]``, before the loop.

The loop gets a second version without those checks, which runs if none of them would fail. This
serves the loops whose bounds are loaded from an array, which ``interior`` cannot analyse.
"""

from __future__ import annotations

from collections import Counter

from raddle._compiler import ir
from raddle._compiler.ir import Access, Const, DType, For, Statement, ops
from raddle._compiler.ir.copying import copy_statements
from raddle._compiler.ir.uniformity import Uniformity
from raddle._compiler.passes.spans import Affine, Span


def version_loops(kernel: ir.Kernel, uniformity: Uniformity) -> bool:
    """Returns whether any loop has changed. The new statements are not expanded yet."""
    reads, assignments = _uses(kernel.top.body)
    versions: dict[Statement, list[Statement]] = {}
    for loop in ir.walk(kernel.top.body):
        if not isinstance(loop, For) or not uniformity.is_uniform(*loop.reads):
            continue
        is_innermost = not any(
            isinstance(s, For | ir.Loop | ir.Barrier) for s in ir.walk(loop.body)
        )
        if is_innermost and isinstance(loop.step, Const):
            # The copy gets its own temporaries, since analyses rely on their single assignments.
            own_reads, own_assignments = _uses([loop])
            renamed = {
                x: kernel.new_variable(x.dtype, loop.position)
                for x, count in own_assignments.items()
                if x and count == assignments[x] and own_reads[x] == reads[x]
            }
            [copy] = copy_statements([loop], renamed)
            assert isinstance(copy, For)
            if code := _choose_version(kernel, copy, loop, uniformity):
                versions[loop] = code
    ir.rewrite(kernel.top.body, lambda s: versions.get(s, [s]))
    return bool(versions)


def _uses(body: list[Statement]) -> tuple[Counter[ir.Operand], Counter[ir.Var | None]]:
    """Counts the reads of each operand, and the assignments of each variable."""
    return Counter(ir.operands_of(body)), Counter(map(ir.assigned_by, ir.walk(body)))


def _choose_version(
    kernel: ir.Kernel, fast: For, checked: For, uniformity: Uniformity
) -> list[Statement] | None:
    """Removes checks from ``fast``, and returns code that runs one of the two loops."""
    assert isinstance(fast.step, Const)
    # The span has a step for each integer in the range, including those that the counter skips.
    direction = 1 if fast.step.value > 0 else -1
    known: dict[ir.Operand, Affine] = {fast.counter: Affine(fast.start, direction)}
    span = Span(kernel, fast.body, known, uniformity.is_uniform, splits=False)
    if not sum(span.prove_indices(s) for s in ir.walk(fast.body) if isinstance(s, Access)):
        return None
    may_start, most_steps = span.combined_guards()
    steps = span.emit(ops.SUBTRACT, *(fast.stop, fast.start)[::direction])
    # An unsigned comparison also rejects a difference that has overflowed.
    unsigned = (span.emit(ops.CAST, x, to=DType.UINT64) for x in (steps, most_steps))
    is_safe = span.emit(ops.AND, may_start, span.emit(ops.LESS_EQUAL, *unsigned))
    return [*span.setup_of(is_safe), ir.If(is_safe, [fast], [checked], position=fast.position)]
