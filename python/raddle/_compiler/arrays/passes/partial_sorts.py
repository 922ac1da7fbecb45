"""Narrows a sort to the one slice of its order that is read, as in ``argsort(x)[:10]``."""

from __future__ import annotations

from raddle._compiler.arrays.ir import nodes
from raddle._compiler.arrays.ir.graph import Graph
from raddle._compiler.arrays.ir.nodes import Node, Program
from raddle._compiler.arrays.passes.rewriting import readers, rewrite
from raddle._compiler.ir import ops


def narrow_sorts(program: Program) -> None:
    readers_of = readers(program)

    def narrowed(graph: Graph, view: Node) -> Node | None:
        if not isinstance(view, nodes.Index) or not isinstance(view.inputs[0], nodes.ArgSort):
            return None
        sort = view.inputs[0]
        # A view in a loop would sort again in each iteration.
        if view.region is not sort.region:
            return None
        offset, steps, indices = view.coordinates[-1]
        if indices or readers_of.get(sort) != [view]:
            return None
        first = last = offset
        for step, length in zip(steps, view.shape, strict=True):
            span = graph.map(ops.MULTIPLY, graph.map(ops.SUBTRACT, length, 1), step)
            if step < 0:
                first = graph.map(ops.ADD, first, span)
            else:
                last = graph.map(ops.ADD, last, span)
        inputs = sort.inputs[0], first, graph.map(ops.ADD, last, 1)
        part = graph.append(nodes.ArgSort(sort.dtype, sort.shape, inputs, bound=sort.bound))
        view.inputs = (part,)
        return None

    rewrite(program, narrowed)
