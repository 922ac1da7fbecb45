"""Checks that the IR is well formed. A failure is a bug in the compiler, not in the kernel."""

from __future__ import annotations

from typing import NoReturn

from raddle._compiler.ir.dtypes import FLOATS, INTEGERS, SCALARS, DType
from raddle._compiler.ir.nodes import (
    Access,
    AccessKind,
    Argument,
    Barrier,
    Block,
    Const,
    Exit,
    For,
    Id,
    If,
    Kernel,
    Let,
    Loop,
    Operand,
    Require,
    Space,
    Statement,
    Update,
    Var,
)
from raddle._compiler.ir.positions import Position
from raddle._compiler.ir.printer import format_kernel, format_operand

# The variables that are assigned on every path to a point, or None if no path reaches that point.
Assigned = set[Var] | None

_ATOMIC_DTYPES = {dtype for dtype in INTEGERS | FLOATS if dtype.size >= 4}


class InvalidIRError(Exception):
    """The IR breaks one of its rules."""


def verify(kernel: Kernel) -> None:
    """Raises ``InvalidIRError`` at the first statement that breaks a rule of the IR."""
    _Verifier(kernel).body([kernel.top], set())


def _intersect(*paths: Assigned) -> Assigned:
    reached = [path for path in paths if path is not None]
    return set.intersection(*reached) if reached else None


class _Verifier:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._arrays = {array.name: array for array in kernel.arrays}
        self._statement: Statement = kernel.top
        self._seen: set[Statement] = set()
        self._variables: dict[str, Var] = {}
        self._counters: set[Var] = set()
        # The enclosing counted loops.
        self._loops: list[For] = []
        # For each enclosing block, the variables that are assigned at every exit seen so far.
        self._at_exits: dict[Block, Assigned] = {}

    def _fail(self, message: str) -> NoReturn:
        raise InvalidIRError(f"{message}\n{format_kernel(self._kernel, self._statement)}")

    def body(self, body: list[Statement], assigned: Assigned) -> Assigned:
        """Verifies the statements, and returns the variables that are assigned after them."""
        assigned = None if assigned is None else set(assigned)
        for statement in body:
            self._statement = statement
            if statement in self._seen:
                self._fail("the statement occurs twice")
            self._seen.add(statement)
            position = statement.position
            if not isinstance(position, Position) or not position.file or position.line < 1:
                self._fail("the statement has no source position")
            for operand in statement.reads:
                self._read(operand, assigned)
            assigned = self._visit(statement, assigned)
        return assigned

    def _visit(self, statement: Statement, assigned: Assigned) -> Assigned:
        match statement:
            case Let(target, op, operands):
                if mismatch := op.mismatch([x.dtype for x in operands], target.dtype):
                    self._fail(mismatch)
                self._assign(target, assigned)
            case Access():
                self._access(statement, assigned)
            case Require(condition, check):
                self._expect(condition, DType.BOOL, "a condition")
                self._expect_checks(check, 1)
            case If() | Update():
                for condition in statement.reads:
                    self._expect(condition, DType.BOOL, "a condition")
                return _intersect(*(self.body(side, assigned) for side in statement.bodies))
            case Block(inner):
                self._at_exits[statement] = None
                return _intersect(self.body(inner, assigned), self._at_exits.pop(statement))
            case Exit(block):
                if block not in self._at_exits:
                    self._fail("the exit's block does not enclose it")
                self._at_exits[block] = _intersect(self._at_exits[block], assigned)
                return None
            case Loop(inner):
                self.body(inner, assigned)
                return None
            case For():
                return self._for(statement, assigned)
            case Barrier() if not self._kernel.uses_groups:
                self._fail("the kernel has a barrier, but is not marked as using groups")
        return assigned

    def _for(self, loop: For, assigned: Assigned) -> Assigned:
        for operand in (loop.counter, *loop.reads):
            self._expect(operand, DType.INT64, "a loop's counter or bound")
        if loop.step == Const(0):
            self._fail("the loop's step is 0")
        if loop.counter.name in self._variables:
            self._fail(f"the counter {loop.counter.name} is also assigned outside its loop")
        inside = None if assigned is None else set(assigned)
        self._assign(loop.counter, inside)
        self._counters.add(loop.counter)
        self._loops.append(loop)
        at_end = self.body(loop.body, inside)
        self._loops.pop()
        if not loop.trip_count:
            return assigned
        return None if at_end is None else at_end - {loop.counter}

    def _access(self, access: Access, assigned: Assigned) -> None:
        kind, array = access.kind, access.array
        declared = self._arrays.get(array.name)
        # An access may reinterpret the elements as another dtype of the same size.
        if not declared or declared._replace(dtype=array.dtype) != array:
            self._fail(f"the kernel does not declare the array {array.name}")
        if array.dtype.size != declared.dtype.size:
            self._fail(f"{array.name} holds {declared.dtype}, not {array.dtype}")
        if len(access.indices) != len(array.shape):
            self._fail(f"{array.name} has {len(array.shape)} axes, not {len(access.indices)}")
        for index in access.indices:
            self._expect(index, DType.INT64, "an index")
        if access.first_check is not None:
            self._expect_checks(access.first_check, len(access.indices))

        compares = kind is AccessKind.ATOMIC_COMPARE_EXCHANGE
        value_count = 0 if kind is AccessKind.LOAD else 2 if compares else 1
        if len(access.values) != value_count:
            self._fail(f"{kind.value} takes {value_count} values, not {len(access.values)}")
        if (access.target is None) != (kind is AccessKind.STORE):
            self._fail("every access but a store must have a target, and a store must have none")
        for value in filter(None, (*access.values, access.target)):
            self._expect(value, array.dtype, f"an element of {array.name}")
        atomic_dtypes = _ATOMIC_DTYPES | INTEGERS if compares else _ATOMIC_DTYPES
        if kind.is_atomic and (array.space is Space.LOCAL or array.dtype not in atomic_dtypes):
            self._fail(f"a {array.space.value} array of {array.dtype} has no atomic {kind.value}")
        if access.target:
            self._assign(access.target, assigned)

    def _read(self, x: Operand, assigned: Assigned) -> None:
        if x.dtype not in SCALARS:
            self._fail(f"{format_operand(x)} has the dtype {x.dtype}, which the IR lacks")
        match x:
            case Var(name) if assigned is not None and x not in assigned:
                self._fail(f"{name} may be read before it is assigned")
            case Const(value, dtype) if not dtype.is_float:
                if not isinstance(value, int) or not dtype.bounds[0] <= value <= dtype.bounds[1]:
                    self._fail(f"{value} is not a value of {dtype}")
            case Argument(slot) if not 0 <= slot < self._kernel.slot_count:
                self._fail(f"the launch has no slot {slot}")
            case Id(_, axis) if not 0 <= axis < self._kernel.ndim:
                self._fail(f"the launch has no axis {axis}")

    def _assign(self, target: Var, assigned: Assigned) -> None:
        if self._variables.setdefault(target.name, target) is not target:
            self._fail(f"two variables are named {target.name}")
        if target in self._counters or any(target in loop.reads for loop in self._loops):
            self._fail(f"{target.name} is the counter or a bound of a loop, and cannot be assigned")
        if assigned is not None:
            assigned.add(target)

    def _expect(self, x: Operand, dtype: DType, role: str) -> None:
        if x.dtype is not dtype:
            self._fail(f"{role} must be {dtype}, but {format_operand(x)} is {x.dtype}")

    def _expect_checks(self, first: int, count: int) -> None:
        if not 0 <= first <= len(self._kernel.checks) - count:
            self._fail(f"the kernel has no check {first + count - 1}")
