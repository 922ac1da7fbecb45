"""Finds each ``&`` or ``|`` of masks in which a cheap operand can make a math call needless."""

from __future__ import annotations

from typing import NamedTuple

from raddle._compiler.arrays.ir import nodes
from raddle._compiler.arrays.ir.nodes import Node, Program
from raddle._compiler.arrays.passes.rewriting import readers
from raddle._compiler.ir import DType, Op, ops


class Guard(NamedTuple):
    """The operands of a chain such as ``a & b & c``."""

    cheap: list[Node]
    costly: list[Node]


def find_guards(program: Program, inlined: set[Node]) -> dict[Node, Guard]:
    readers_of = readers(program)
    # The math calls that computing an element of each inlined node makes.
    calls: dict[Node, frozenset[Node]] = {}
    guards: dict[Node, Guard] = {}
    for node in nodes.walk(program.body):
        own = [node] if _is_math_call(node) else []
        if node in inlined:
            calls[node] = frozenset(own).union(*(calls.get(x, ()) for x in node.inputs))
        if not (isinstance(node, nodes.Map) and node.shape and node.dtype is DType.BOOL):
            continue
        if node.op not in (ops.AND, ops.OR):
            continue
        operands = _chain(node, node.op, inlined)
        guard = Guard(
            [x for x in operands if not calls.get(x)], [x for x in operands if calls.get(x)]
        )
        is_useful = any(x.shape for x in guard.cheap) and guard.costly
        if is_useful and _only_feed(node, [c for x in guard.costly for c in calls[x]], readers_of):
            guards[node] = guard
    return guards


def _is_math_call(node: Node) -> bool:
    return isinstance(node, nodes.Map) and node.op.is_math_function and node.dtype.is_float


def _chain(node: Node, op: Op, inlined: set[Node]) -> list[Node]:
    found: dict[Node, None] = {}
    pending, seen = list(node.inputs), set()
    while pending:
        if (x := pending.pop()) in seen:
            continue
        seen.add(x)
        if x in inlined and isinstance(x, nodes.Map) and x.op is op:
            pending += x.inputs
        else:
            found[x] = None
    return list(found)


def _only_feed(last: Node, calls: list[Node], readers_of: dict[Node, list[Node]]) -> bool:
    """Whether the calls' results serve ``last`` alone. Any other reader would repeat the calls."""
    pending, seen = list(calls), {last}
    while pending:
        if (x := pending.pop()) in seen:
            continue
        seen.add(x)
        if not isinstance(x, nodes.Map | nodes.Index) or x not in readers_of:
            return False
        pending += readers_of[x]
    return True
