"""Defers code such as ``queue[atomic.add(end, 0, 1)] = x``, which appends to a shared list.

Threads that take turns at one counter spend their time waiting for its cache line. So a thread
collects its entries, reserves room for many with one atomic, and then runs the code that uses each
position. Nothing that a work-item does later may depend on that code.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

from raddle._compiler import ir
from raddle._compiler.ir import Access, AccessKind, Const, Operand, Space, Statement, Var
from raddle._compiler.ir.copying import copy_statements

MAX_VALUES = 8


@dataclass(eq=False, slots=True)
class Append(Statement):
    """Saves the values that the deferred code needs."""

    values: tuple[Operand, ...]

    @property
    def reads(self) -> tuple[Operand, ...]:
        return self.values


class Deferred(NamedTuple):
    # Adds `length` times the original addend to the counter, and assigns its old value to `first`.
    reservation: ir.Kernel
    length: Var
    first: Var
    # The code of one entry, which reads its saved `values`, and the counter's value as `position`.
    entry: ir.Kernel
    values: list[Var]
    position: Var
    addend: Const


def defer_append(kernel: ir.Kernel) -> Deferred | None:
    """Replaces the first suitable atomic, and the code that uses its result, with an ``Append``."""
    statements = ir.walk(kernel.top.body)
    has_fence = any(isinstance(s, ir.InlineCode) for s in statements)
    if kernel.uses_groups or has_fence or not kernel.may_assume:
        return None
    for body in [kernel.top.body, *(inner for s in statements for inner in s.bodies)]:
        for start, atomic in enumerate(body):
            if isinstance(atomic, Access) and (addend := _addend(atomic)):
                code = body[start : start + _extent(body[start:])]
                if (
                    len(code) > 1
                    and _is_separable(kernel, code)
                    and len(_inputs(code)) <= MAX_VALUES
                ):
                    append = Append(tuple(_inputs(code)), position=atomic.position)
                    _assume_disjoint(kernel, code)
                    body[start : start + len(code)] = [append]
                    return _deferred(kernel, atomic, addend, code[1:], append.values)
    return None


def _addend(access: Access) -> Const | None:
    """Returns the constant that all work-items add to one integer, if the access does that."""
    match access:
        case Access(AccessKind.ATOMIC_ADD, array, indices, [Const() as addend]):
            if array.dtype.is_integer and all(isinstance(x, Const | ir.Argument) for x in indices):
                return addend
    return None


def _extent(code: list[Statement]) -> int:
    """Counts the statements up to the last one that depends on the first one's result."""
    dependent, count = {ir.assigned_by(code[0])}, 1
    for nth, outer in enumerate(code):
        for statement in ir.walk([outer]):
            if dependent.intersection(statement.reads):
                dependent.add(ir.assigned_by(statement))
                count = nth + 1
    return count


def _inputs(code: list[Statement]) -> list[Operand]:
    assigned = set(map(ir.assigned_by, ir.walk(code)))
    operands = (x for x in ir.operands_of(code) if isinstance(x, Var | ir.Id))
    return [x for x in dict.fromkeys(operands) if x not in assigned]


def _is_separable(kernel: ir.Kernel, code: list[Statement]) -> bool:
    """Whether the code shares no variable and no written array with what may run after it."""
    inside, statements = ir.walk(code), ir.walk(kernel.top.body)
    outside = {*statements}.difference(inside)
    assigned = {x for x in map(ir.assigned_by, inside) if x}
    if any(assigned.intersection([*s.reads, ir.assigned_by(s)]) for s in outside):
        return False
    if not all(isinstance(s, ir.Let | ir.If | ir.Require | Access) for s in inside):
        return False
    counter, *own = (s for s in inside if isinstance(s, Access))
    if any(s.kind.is_atomic or s.array.name == counter.array.name for s in own):
        return False
    if any(s.array.space is not Space.GLOBAL for s in (counter, *own)):
        return False
    in_loops = {x for s in statements if isinstance(s, ir.For | ir.Loop) for x in ir.walk(s.body)}
    # An array with other atomics could get private bins, which the deferred code must not see.
    before = (s for s in statements[: statements.index(counter)] if isinstance(s, Access))
    earlier = {s for s in before if not s.kind.is_atomic} - in_loops
    return not any(
        isinstance(other, Access) and other not in earlier and other.array.name == access.array.name
        for other in outside
        for access in (counter, *own)
        if _writes(access) or _writes(other)
    )


def _writes(statement: Statement) -> bool:
    return isinstance(statement, Access) and statement.kind is not AccessKind.LOAD


def _assume_disjoint(kernel: ir.Kernel, code: list[Statement]) -> None:
    def arguments(body: list[Statement]) -> set[tuple[int, bool]]:
        accesses = (s for s in ir.walk(body) if isinstance(s, Access))
        return {(s.array.argument, _writes(s)) for s in accesses if s.array.argument is not None}

    pairs = {
        (a, b)
        for a, writes_a in arguments(code)
        for b, writes_b in arguments(kernel.top.body)
        if a != b and (writes_a or writes_b)
    }
    kernel.assumptions.disjoint.extend(sorted(pairs))


def _deferred(
    kernel: ir.Kernel,
    atomic: Access,
    addend: Const,
    uses: list[Statement],
    inputs: tuple[Operand, ...],
) -> Deferred:
    where, position = atomic.position, atomic.target
    assert position
    count, total, first = (kernel.new_variable(addend.dtype, where) for _ in range(3))
    values = [kernel.new_variable(x.dtype, where) for x in inputs]
    reserving: list[Statement] = [
        ir.Let(total, ir.ops.MULTIPLY, (count, addend), position=where),
        replace(atomic, values=(total,), target=first),
    ]
    using = copy_statements(uses, dict(zip(inputs, values, strict=True)))
    reservation, entry = (
        replace(kernel, top=ir.Block(x, position=where)) for x in (reserving, using)
    )
    return Deferred(reservation, count, first, entry, values, position, addend)
