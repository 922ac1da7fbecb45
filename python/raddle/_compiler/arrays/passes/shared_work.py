"""Moves large work on shared arguments alone, such as ``x @ w``, into programs that run once."""

from __future__ import annotations

import copy
from typing import NamedTuple

from raddle._compiler.arrays.ir import nodes
from raddle._compiler.arrays.ir.graph import Graph
from raddle._compiler.arrays.ir.invariance import invariant_nodes
from raddle._compiler.arrays.ir.nodes import Dim, Node, Parameter, Program
from raddle._compiler.arrays.passes.dead_code import needed_by, remove_dead_code
from raddle._compiler.arrays.passes.rewriting import readers, rewrite
from raddle._compiler.ir import Position, ops

# Work on fewer elements costs less than a launch, so each task repeats it before its first group.
_LARGE = 1 << 13
_SLOW = (ops.DIVIDE, ops.SQRT)


class Prologue(NamedTuple):
    """A program that takes the main program's arguments, and writes one of them."""

    program: Program
    result: Parameter
    # The number of groups to launch: one for each row of the result, or one for all of it.
    group_count: Dim


def split_shared_work(program: Program) -> list[Prologue]:
    """Appends a parameter to the program for the result of each prologue."""
    invariant, readers_of = invariant_nodes(program), readers(program)
    lengths = {
        length for own in program.parameters if "offsets" not in own.name for length in own.shape
    }
    checks: list[Node] = []
    # The elementwise arrays that take more than a few instructions for each element.
    costly: set[Node] = set()
    prologues: list[Prologue] = []

    def is_worth_moving(node: Node) -> bool:
        variable = nodes.variable_lengths(node.shape)
        if len(variable) > 1 or not lengths.issuperset(variable):
            return False
        if not isinstance(node, nodes.Map | nodes.Index | nodes.Iota | nodes.Choose):
            return any(map(_is_large, [node, *node.inputs[:1]]))
        is_slow = (
            isinstance(node, nodes.Map)
            and node.dtype.is_float
            and (node.op.is_math_function or node.op in _SLOW)
        )
        if node.shape and (is_slow or not costly.isdisjoint(node.inputs)):
            costly.add(node)
        is_last = any(reader not in invariant for reader in readers_of.get(node, ()))
        return node in costly and isinstance(node, nodes.Map) and is_last and _is_large(node)

    def moved(graph: Graph, node: Node) -> Node | None:
        if node not in invariant:
            return None
        if node.has_effect:
            checks.append(node)
        if node.has_effect or not is_worth_moving(node):
            return None
        result = graph.parameter(f"shared{len(prologues)}", node.dtype, [None] * len(node.shape))
        result.shape, result.bound = node.shape, node.bound
        needed = needed_by([*checks, node])
        prologues.append(_prologue(program, [x for x in invariant if x in needed], result))
        return result

    rewrite(program, moved)
    for prologue in prologues:
        prologue.program.slot_count = program.slot_count
    remove_dead_code(program)
    return prologues


def _is_large(node: Node) -> bool:
    return bool(nodes.variable_lengths(node.shape)) or nodes.fixed_size(node.shape) >= _LARGE


def _prologue(main: Program, work: list[Node], result: Parameter) -> Prologue:
    """The last node of ``work`` gives the result."""
    program = Program(main.name, parameters=main.parameters)
    graph, copies = Graph(program, Position("", 0, main.name)), dict[Node, Node]()
    for node in work:
        graph.position = node.position or graph.position
        copies[node] = graph.append(copy.copy(node))
        copies[node].replace_operands(lambda operand: copies.get(operand, operand))
    value = copies[work[-1]]
    ndim = len(value.shape)
    count: Dim = 1
    coordinates = [graph.along(axis, ndim) for axis in range(ndim)]
    if ndim > isinstance(value, nodes.Map) and isinstance(value, nodes.Map | nodes.Reduce):
        count = value.shape[0]
        coordinates = [graph.at(graph.group, ndim - 1)]
        coordinates += [graph.along(axis, ndim - 1) for axis in range(ndim - 1)]
        value = graph.index(value, value.shape[1:], coordinates)
    graph.write(result, value, coordinates)
    return Prologue(program, result, count)
