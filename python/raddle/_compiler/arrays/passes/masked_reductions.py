"""Turns a reduction of filtered rows, such as ``x[mask].sum()``, into a masked one over all rows.

The positions of the mask are then never listed, and the rows are read in order and not gathered.
"""

from __future__ import annotations

import functools

from raddle._compiler.arrays.ir import nodes
from raddle._compiler.arrays.ir.graph import Graph, is_constant, unit_steps
from raddle._compiler.arrays.ir.nodes import Coordinate, Node, Program
from raddle._compiler.arrays.passes.rewriting import rewrite
from raddle._compiler.ir import ops


class _NotRowWiseError(Exception):
    """A value depends on a row's position among the filtered rows, or on other rows."""


def mask_reductions(program: Program) -> None:
    filters: dict[nodes.Dim, nodes.Filter] = {}

    def masked(graph: Graph, node: Node) -> Node | None:
        if isinstance(node, nodes.Filter):
            filters[node.shape[0]] = node
        if not isinstance(node, nodes.Reduce) or node.op is None:
            return None
        source = node.inputs[0]
        for axis in node.axes:
            if (kept := filters.get(source.shape[axis])) and graph.region.can_see(kept):
                try:
                    whole = _Unfilter(graph, kept).rows(source, axis)
                except (_NotRowWiseError, RecursionError):
                    continue
                mask = graph.arrange(kept.inputs[0], whole.shape, [axis])
                neutral = nodes.identity(node.op, node.dtype)
                return graph.reduce(node.op, graph.map(ops.SELECT, mask, whole, neutral), node.axes)
        return None

    rewrite(program, masked)


class _Unfilter:
    """Rebuilds values over all rows, of which the filter's rows have the values that they had."""

    def __init__(self, graph: Graph, kept: nodes.Filter) -> None:
        self._graph, self._kept = graph, kept
        self.rows = functools.cache(self._rows)

    def _rows(self, node: Node, axis: int) -> Node:
        graph = self._graph
        if not node.shape:
            return node
        shape = (*node.shape[:axis], *self._kept.inputs[0].shape, *node.shape[axis + 1 :])
        if node is self._kept:
            return graph.iota(shape[0])
        if isinstance(node, nodes.Map):
            return graph.map(node.op, *(self.rows(x, axis) for x in node.inputs), to=node.dtype)
        if isinstance(node, nodes.Reduce):
            source = node.inputs[0]
            within = [own for own in range(len(source.shape)) if own not in node.axes][axis]
            return graph.reduce(node.op, self.rows(source, within), node.axes)
        if not isinstance(node, nodes.Index):
            raise _NotRowWiseError
        source, coordinates = node.inputs[0], []
        following = [nth for nth, own in enumerate(node.coordinates) if own.steps[axis]]
        if following:
            offset, steps, indices = node.coordinates[following[0]]
            is_whole = is_constant(offset, 0) and steps == unit_steps(axis, len(shape))
            has_rows = source.shape[following[0]] is node.shape[axis]
            if len(following) > 1 or indices or not is_whole or not has_rows:
                raise _NotRowWiseError
            source = self.rows(source, following[0])
        coordinates = [self._coordinate(own, axis) for own in node.coordinates]
        return graph.index(source, shape, coordinates)

    def _coordinate(self, coordinate: Coordinate, axis: int) -> Coordinate:
        offset, steps, indices = coordinate
        if indices is None:
            return coordinate
        whole = self.rows(indices, axis)
        is_view = isinstance(whole, nodes.Index) and not whole.is_gather
        if isinstance(whole.inputs[0] if is_view else whole, nodes.Iota):
            more = whole.coordinates[0] if isinstance(whole, nodes.Index) else None
            start, extra, _ = more or self._graph.along(0, 1)
            summed = tuple(map(sum, zip(steps, extra, strict=True)))
            return Coordinate(self._graph.map(ops.ADD, offset, start), summed)
        return Coordinate(offset, steps, whole)
