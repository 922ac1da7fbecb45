"""Moves a load such as ``pos[i]`` in ``for j in ...: pos[j] - pos[i]`` before its loop.

``promotion`` needs indices that are proved to be within bounds. This pass takes any indices. It
loads only if they are valid, and otherwise the original load stays in the loop, where it fails.
"""

from __future__ import annotations

import functools
from dataclasses import replace

from raddle._compiler import ir
from raddle._compiler.ir import Access, AccessKind, Const, DType, For, Let, Operand, Statement, ops
from raddle._compiler.ir.uniformity import Uniformity

# More values than this would not stay in registers.
MAX_LOADS = 16
_FALSE = Const(False, DType.BOOL)


def hoist_loads(kernel: ir.Kernel, uniformity: Uniformity) -> None:
    """Moves the loads whose indices differ between SIMD lanes. The others are cheap."""

    def visit(body: list[Statement]) -> None:
        replaced: list[Statement] = []
        for statement in body:
            if isinstance(statement, For | ir.Loop):
                replaced += _hoisted(kernel, statement, _invariant(kernel, statement, uniformity))
            replaced.append(statement)
            for inner in statement.bodies:
                visit(inner)
        body[:] = replaced

    visit(kernel.top.body)


def _invariant(kernel: ir.Kernel, loop: For | ir.Loop, uniformity: Uniformity) -> list[Access]:
    statements = ir.walk([loop])
    accesses = [s for s in statements if isinstance(s, Access) and s.array.space is ir.Space.GLOBAL]
    # An argument that atomics update seldom overlaps another, so the launcher checks that.
    updated = {s.array.argument for s in accesses if s.kind is not AccessKind.LOAD}
    if (
        any(isinstance(s, ir.Barrier | ir.InlineCode) for s in statements)
        or any(s.kind is AccessKind.STORE for s in accesses)
        or (updated and not kernel.may_assume)
    ):
        return []
    changing = set(map(ir.assigned_by, statements))
    failing = {x for s in statements if isinstance(s, ir.If) and _fails(s) for x in s.otherwise}
    loads = [
        s
        for s in accesses
        if s.array.argument not in updated and s not in failing
        if changing.isdisjoint(s.indices) and not uniformity.is_uniform(*s.indices)
    ][:MAX_LOADS]
    pairs = {(a, s.array.argument) for a in updated for s in loads}
    disjoint = kernel.assumptions.disjoint
    disjoint += sorted(
        (a, b) for a, b in pairs if a is not None and b is not None and (a, b) not in disjoint
    )
    return loads


def _fails(branch: ir.If) -> bool:
    return any(isinstance(s, ir.Require) and s.condition == _FALSE for s in branch.otherwise)


def _hoisted(kernel: ir.Kernel, loop: Statement, loads: list[Access]) -> list[Statement]:
    """Replaces the loads in the loop, and returns the statements that must precede it."""
    code: list[Statement] = []
    position = loop.position

    @functools.cache
    def emit(op: ir.Op, *operands: Operand) -> Operand:
        target = kernel.new_variable(DType.INT64 if op is ops.SUBTRACT else DType.BOOL, position)
        code.append(Let(target, op, operands, position=position))
        return target

    def is_valid(index: Operand, length: Operand) -> Operand:
        least = emit(ops.SUBTRACT, Const(0), length)
        return emit(ops.AND, emit(ops.LESS_EQUAL, least, index), emit(ops.LESS, index, length))

    values: dict[Statement, tuple[Operand, ir.Var]] = {}
    for load in loads:
        tests = [
            is_valid(index, length)
            for index, length in zip(load.indices, load.array.shape, strict=True)
            if not (
                isinstance(index, Const)
                and isinstance(length, Const)
                and 0 <= index.value < length.value
            )
        ]
        condition, dtype = (
            functools.reduce(functools.partial(emit, ops.AND), tests),
            load.array.dtype,
        )
        loaded, value = (kernel.new_variable(dtype, position) for _ in range(2))
        then = [replace(load, target=loaded, first_check=None), _copy(value, loaded, load)]
        otherwise: list[Statement] = [
            _copy(value, Const(0.0 if dtype.is_float else 0, dtype), load)
        ]
        code.append(ir.If(condition, then, otherwise, position=position))
        values[load] = condition, value

    for body in [inner for s in ir.walk([loop]) for inner in s.bodies] if loads else []:
        statements, tested = body.copy(), set[Operand]()
        body.clear()
        for statement in statements:
            if not isinstance(statement, Access) or statement not in values:
                body.append(statement)
                continue
            (condition, value), check = values[statement], statement.first_check
            if check is not None and condition not in tested:
                tested.add(condition)
                # The `Require` is never reached. It tells the back end that the branch is rare.
                failing = replace(statement, target=kernel.new_variable(value.dtype, position))
                end = ir.Require(_FALSE, check, Const(0), position=statement.position)
                body.append(ir.If(condition, [], [failing, end], position=statement.position))
            assert statement.target
            body.append(_copy(statement.target, value, statement))
    return code


def _copy(target: ir.Var, source: Operand, like: Statement) -> Statement:
    return Let(target, ops.COPY, (source,), position=like.position)
