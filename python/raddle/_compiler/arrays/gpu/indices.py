"""Makes a program clamp its checked indices where it reads them, so that it needs no copy of them.

The check still runs first, and reports a bad index. The clamp keeps memory safe if another stream
changes the indices afterwards.
"""

from __future__ import annotations

import copy

from raddle._compiler.arrays.ir import nodes
from raddle._compiler.arrays.ir.graph import Graph
from raddle._compiler.arrays.ir.nodes import Node, Program
from raddle._compiler.arrays.passes.dead_code import remove_dead_code
from raddle._compiler.arrays.passes.rewriting import rewrite
from raddle._compiler.ir import DType, ops


def clamp_indices(program: Program) -> None:
    def clamped(graph: Graph, node: Node) -> Node | None:
        if not isinstance(node, nodes.CheckIndex) or not node.shape:
            return None
        # Such a check only repeats an earlier launch's, and is not worth a wait for its verdict.
        if node.check.message != nodes.ARGUMENT_CHANGED:
            graph.append(copy.copy(node))
        indices, length = node.inputs
        return graph.map(ops.CLAMP_INDEX, graph.cast(indices, DType.INT64), length)

    rewrite(program, clamped)
    remove_dead_code(program)
