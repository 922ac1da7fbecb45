"""Finds and removes the axes along which an array only repeats its elements."""

from __future__ import annotations

from collections.abc import Sequence

from raddle._compiler.arrays.ir import nodes
from raddle._compiler.arrays.ir.graph import Graph, is_constant, unit_steps
from raddle._compiler.arrays.ir.nodes import Coordinate, Node


def follows(coordinate: Coordinate, axis: int) -> bool:
    """Whether a coordinate is just the position along one axis of its domain."""
    offset, steps, indices = coordinate
    return is_constant(offset, 0) and not indices and steps == unit_steps(axis, len(steps))


def varies(coordinate: Coordinate, axis: int) -> bool:
    """Whether a coordinate may change along an axis of its domain."""
    _, steps, indices = coordinate
    return bool(steps[axis]) or (indices is not None and _may_change(indices, axis))


def _may_change(node: Node, axis: int) -> bool:
    if isinstance(node, nodes.Map):
        return any(_may_change(x, axis) for x in node.inputs if x.shape)
    return not isinstance(node, nodes.Index) or any(varies(x, axis) for x in node.coordinates)


def restricted(graph: Graph, coordinate: Coordinate, axes: Sequence[int]) -> Coordinate:
    """Gives a coordinate the domain of these axes, in this order. It varies along no other."""

    def narrowed(node: Node) -> Node:
        if not node.shape or list(axes) == list(range(len(node.shape))):
            return node
        shape = tuple(node.shape[axis] for axis in axes)
        if isinstance(node, nodes.Map):
            made = graph.map(node.op, *map(narrowed, node.inputs), to=node.dtype)
            return made if made.shape else graph.index(made, shape, ())
        if isinstance(node, nodes.Index):
            within = [restricted(graph, own, axes) for own in node.coordinates]
            return graph.index(node.inputs[0], shape, within)
        places = [axes.index(axis) if axis in axes else None for axis in range(len(node.shape))]
        return graph.arrange(node, shape, places)

    offset, steps, indices = coordinate
    indices = indices and narrowed(indices)
    if indices and not indices.shape:
        offset, indices = graph.sum_of([offset, indices]), None
    return Coordinate(offset, tuple(steps[axis] for axis in axes), indices)


def varying_axes(coordinates: Sequence[Coordinate], shape: nodes.Shape) -> list[int]:
    """The axes of a domain that some coordinate varies along, in the order of the coordinates."""
    axes = [axis for axis, length in enumerate(shape) if length != 1]
    return [*dict.fromkeys(axis for own in coordinates for axis in axes if varies(own, axis))]
