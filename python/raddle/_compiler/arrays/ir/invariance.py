"""Finds the nodes that have the same value for every group."""

from __future__ import annotations

from raddle._compiler.arrays.ir import nodes
from raddle._compiler.arrays.ir.nodes import Node, Program, Region

_ARGUMENTS = nodes.Constant | nodes.Number | nodes.Parameter
_NEVER = nodes.Write | nodes.If | nodes.Loop | nodes.Undefined


def invariant_nodes(program: Program) -> dict[Node, None]:
    """Returns, in order, the nodes that can safely be computed before any group runs."""
    found: dict[Node, None] = {}

    def visit(region: Region) -> None:
        for node in region.nodes:
            for inner in node.regions:
                visit(inner)
            if isinstance(node, _NEVER) or not all(
                x in found or isinstance(x, _ARGUMENTS) for x in node.operands
            ):
                continue
            # A check in a branch or loop may never run, so it cannot move. The nodes after it may
            # rely on it, so they cannot move either.
            if node.has_effect and region is not program.body:
                return
            found[node] = None

    visit(program.body)
    return found
