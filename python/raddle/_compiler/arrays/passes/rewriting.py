"""Lets a pass replace nodes with new ones, which it builds at the place of the old."""

from __future__ import annotations

from collections.abc import Callable

from raddle._compiler.arrays.ir import nodes
from raddle._compiler.arrays.ir.graph import Graph
from raddle._compiler.arrays.ir.nodes import Node, Program, Region
from raddle._compiler.ir import Position

Rule = Callable[[Graph, Node], Node | None]


def rewrite(program: Program, rule: Rule) -> None:
    """Calls ``rule`` on each node in order. If it returns a node, later nodes read that instead."""
    graph = Graph(program, Position("", 0, program.name))
    replacements: dict[Node, Node] = {}

    def current(node: Node) -> Node:
        return replacements.get(node, node)

    def visit(region: Region) -> None:
        old, region.nodes = region.nodes, []
        with graph.inside(region):
            for node in old:
                node.replace_operands(current)
                if isinstance(node, nodes.If | nodes.Loop):
                    for value in [*node.outputs, *getattr(node, "carried", ())]:
                        value.replace_operands(current)
                for inner in node.regions:
                    visit(inner)
                graph.position = node.position or graph.position
                if replacement := rule(graph, node):
                    replacements[node] = replacement
                else:
                    region.nodes.append(node)
        region.results = [*map(current, region.results)]

    visit(program.body)


def readers(program: Program) -> dict[Node, list[Node]]:
    """Maps each node to its users. An ``If`` or ``Loop`` uses the results of its own bodies."""
    found: dict[Node, list[Node]] = {}
    for node in nodes.walk(program.body):
        for operand in [*node.operands, *(x for inner in node.regions for x in inner.results)]:
            found.setdefault(operand, []).append(node)
    return found
