"""Keeps an element in a variable while a loop accesses it, as in ``force[i, 0] += f``.

The element is loaded before the loop, so its indices must be proved to be within bounds. It is
stored after the loop, and only if the loop has assigned it. If a check in the loop can fail, the
stores stay in the loop instead, because a kernel's earlier writes must survive an error.

No other access in the loop may reach the element. Guards test that arguments do not overlap.
"""

from __future__ import annotations

import itertools
from collections import Counter
from dataclasses import replace

from raddle._compiler import ir
from raddle._compiler.ir import Access, AccessKind, Const, DType, Let, Operand, Statement, ops
from raddle._compiler.passes.polynomials import Polynomial, Polynomials
from raddle._compiler.passes.spans import Span

# The index along each axis.
Element = tuple[Polynomial, ...]
_FALSE, _TRUE = Const(False, DType.BOOL), Const(True, DType.BOOL)


def promote_elements(kernel: ir.Kernel, span: Span) -> None:
    """Promotes each element in the outermost loop that allows it, and adds guards to ``span``."""
    statements = ir.walk(kernel.top.body)
    if any(map(_is_loop, statements)) and not any(isinstance(s, ir.InlineCode) for s in statements):
        _Promotion(kernel, span).visit(kernel.top.body)


def _is_loop(statement: Statement) -> bool:
    """Whether the statement is a loop, or the block that a loop's ``break`` exits."""
    if isinstance(statement, ir.Block):
        return bool(statement.body) and _is_loop(statement.body[0])
    return isinstance(statement, ir.For | ir.Loop)


class _Promotion:
    def __init__(self, kernel: ir.Kernel, span: Span) -> None:
        self._kernel, self._span, self._polynomials = kernel, span, Polynomials(kernel)
        self._assignments = Counter(map(ir.assigned_by, ir.walk(kernel.top.body)))

    def visit(self, body: list[Statement]) -> None:
        replaced: list[Statement] = []
        for statement in body:
            replaced += self._promoted(statement) if _is_loop(statement) else [statement]
            for inner in statement.bodies:
                self.visit(inner)
        body[:] = replaced

    def _promoted(self, loop: Statement) -> list[Statement]:
        """Returns the loop, with the statements that must precede it and follow it."""
        before, changing = self._hoist_integers(loop)
        statements = ir.walk([loop])
        accesses = [s for s in statements if isinstance(s, Access)]
        arrays = {s.array.name: s.array for s in accesses}
        written = {s.array.name for s in accesses if s.kind is not AccessKind.LOAD}
        may_fail = any(map(ir.may_fail, statements))
        replacements: dict[Statement, list[Statement]] = {}
        stores: list[tuple[Operand, Access]] = []
        for name, array in arrays.items():
            own = [s for s in accesses if s.array.name == name]
            elements = self._fixed_elements(own, changing, name in written)
            if elements:
                for other in arrays if name in written else sorted(written):
                    self._require_disjoint(array, arrays[other])
            for uses in elements:
                position = uses[0].position
                loaded, value = (self._kernel.new_variable(array.dtype, position) for _ in range(2))
                is_assigned = self._kernel.new_variable(DType.BOOL, position)
                before += [
                    replace(uses[0], kind=AccessKind.LOAD, values=(), target=loaded),
                    _copy(value, loaded, uses[0]),
                    _copy(is_assigned, _FALSE, uses[0]),
                ]
                for use in uses:
                    if use.target:
                        replacements[use] = [_copy(use.target, value, use)]
                    else:
                        noted = use if may_fail else _copy(is_assigned, _TRUE, use)
                        replacements[use] = [_copy(value, use.values[0], use), noted]
                if not may_fail and any(use.kind is AccessKind.STORE for use in uses):
                    store = replace(uses[0], kind=AccessKind.STORE, values=(value,), target=None)
                    stores.append((is_assigned, store))

        def write_back() -> list[Statement]:
            return [ir.If(flag, [replace(s)], [], position=s.position) for flag, s in stores]

        for statement in statements:
            if isinstance(statement, ir.Exit) and statement.block not in statements:
                replacements[statement] = [*write_back(), statement]
        ir.rewrite([loop], lambda s: replacements.get(s, [s]))
        return [*before, loop, *write_back()]

    def _hoist_integers(self, loop: Statement) -> tuple[list[Statement], set[Operand | None]]:
        """Takes the integers that do not change out of the loop.

        Returns their assignments, and the variables that the loop still assigns.
        """
        statements = ir.walk([loop])
        changing: set[Operand | None] = set(map(ir.assigned_by, statements))
        hoisted: dict[Statement, None] = {}
        for statement in statements:
            match statement:
                case Let(ir.Var(_, DType.INT64) as target, _, operands):
                    if self._assignments[target] == 1 and changing.isdisjoint(operands):
                        changing.remove(target)
                        hoisted[statement] = None
        ir.rewrite([loop], lambda s: [] if s in hoisted else [s])
        return list(hoisted), changing

    def _fixed_elements(
        self, accesses: list[Access], changing: set[Operand | None], is_written: bool
    ) -> list[list[Access]]:
        """Returns the accesses to each element of one array that can be promoted."""
        elements: dict[Element, list[Access]] = {}
        for access in accesses:
            element = tuple(filter(None, map(self._polynomials.of, access.indices)))
            is_known = len(element) == len(access.inside_axes) == len(access.indices)
            # A compare-and-swap loop reads floats as integers.
            is_plain = not access.kind.is_atomic and access.array in self._kernel.arrays
            if is_known and is_plain and changing.isdisjoint(access.indices):
                elements.setdefault(element, []).append(access)
            elif is_written:
                return []
        if is_written:
            guards = [
                self._apart(accesses[0].array, *x) for x in itertools.combinations(elements, 2)
            ]
            if None in guards:
                return []
            self._span.require(*filter(None, guards))
        return list(elements.values())

    def _apart(self, array: ir.Array, a: Element, b: Element) -> Operand | None:
        """Returns a guard under which two elements share no byte, if they are a fixed way apart."""
        emit = self._span.emit
        distance: Operand = Const(0)
        for x, y, stride in zip(a, b, array.strides, strict=True):
            if (steps := (x - y).constant) is None:
                return None
            distance = emit(ops.ADD, distance, emit(ops.MULTIPLY, steps, stride))
        magnitude = emit(ops.MAXIMUM, distance, emit(ops.SUBTRACT, 0, distance))
        return emit(ops.LESS_EQUAL, array.dtype.size, magnitude)

    def _require_disjoint(self, a: ir.Array, b: ir.Array) -> None:
        if a.name != b.name and a.space is b.space is ir.Space.GLOBAL:
            emit = self._span.emit
            (a_start, a_end), (b_start, b_end) = self._addresses(a), self._addresses(b)
            sides = emit(ops.LESS_EQUAL, a_end, b_start), emit(ops.LESS_EQUAL, b_end, a_start)
            self._span.require(emit(ops.OR, *sides))

    def _addresses(self, array: ir.Array) -> tuple[Operand, Operand]:
        """Returns the lowest address of an argument, and the address after its highest byte."""
        emit = self._span.emit
        start: Operand = ir.Argument(array.start)
        end = emit(ops.ADD, start, array.dtype.size)
        for length, stride in zip(array.shape, array.strides, strict=True):
            reach = emit(ops.MULTIPLY, emit(ops.SUBTRACT, length, 1), stride)
            start = emit(ops.ADD, start, emit(ops.MINIMUM, reach, 0))
            end = emit(ops.ADD, end, emit(ops.MAXIMUM, reach, 0))
        return start, end


def _copy(target: ir.Var, source: Operand, like: Statement) -> Let:
    return Let(target, ops.COPY, (source,), position=like.position)
