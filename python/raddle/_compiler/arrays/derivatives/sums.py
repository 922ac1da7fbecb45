"""Adds up the contributions to the gradients of one region's nodes."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from raddle._compiler.arrays.ir import axes, nodes
from raddle._compiler.arrays.ir.graph import Graph
from raddle._compiler.arrays.ir.nodes import Coordinate, Node, Parameter, Shape
from raddle._compiler.ir import ops


class Gradient(NamedTuple):
    node: Node
    # Whether some elements may be 0 because nothing used the value there. The value's derivative
    # may be NaN at those elements, and must not spread.
    has_gaps: bool


@dataclass
class _Sum:
    terms: list[Gradient] = field(default_factory=list)
    scatters: list[tuple[Node, list[Coordinate]]] = field(default_factory=list)


def conformed(graph: Graph, x: Node, shape: Shape) -> Node:
    """Gives an array a shape whose lengths equal its own at run time, or broadcasts a scalar."""
    return graph.arrange(x, shape, range(len(x.shape)))


class GradientSums:
    """The keys are nodes of the forward program. ``shape_of`` gives their shapes in ``graph``."""

    def __init__(
        self,
        graph: Graph,
        shape_of: Callable[[Shape], Shape],
        gradients: Mapping[Node, Parameter],
    ) -> None:
        """``gradients`` has the array that receives the gradient of each parameter."""
        self._graph, self._shape_of, self._gradients = graph, shape_of, gradients
        self._sums: dict[Node, _Sum] = {}
        self._writes: dict[tuple[Node, Shape, tuple[Coordinate, ...]], list[Node]] = {}

    def __contains__(self, x: Node) -> bool:
        return x in self._sums

    def add(self, x: Node, gradient: Gradient) -> None:
        """Adds a term with the shape of ``x``. If ``x`` is a scalar, the term may be an array."""
        graph, term = self._graph, gradient.node
        if not x.shape:
            term = graph.reduce(ops.ADD, term, range(len(term.shape)))
        term = conformed(graph, term, self._shape_of(x.shape))
        if isinstance(x, nodes.Parameter):
            ndim = len(x.shape)
            self._write(x, term, [graph.along(axis, ndim) for axis in range(ndim)])
        else:
            self._sums.setdefault(x, _Sum()).terms.append(gradient._replace(node=term))

    def scatter(self, x: Node, gradient: Gradient, coordinates: Sequence[Coordinate]) -> None:
        """Adds each element of a gradient at its coordinates in ``x``."""
        graph, domain = self._graph, gradient.node.shape
        kept = axes.varying_axes(coordinates, domain)
        summed = [axis for axis, n in enumerate(domain) if axis not in kept and n != 1]
        left = [axis for axis in range(len(domain)) if axis not in summed]
        values = graph.arrange(
            graph.reduce(ops.ADD, gradient.node, summed),
            tuple(domain[axis] for axis in kept),
            [kept.index(axis) if axis in kept else None for axis in left],
        )
        at = [axes.restricted(graph, own, kept) for own in coordinates]
        shape = self._shape_of(x.shape)
        long_axes = [axis for axis, n in enumerate(shape) if n != 1]
        is_whole = values.shape == tuple(shape[axis] for axis in long_axes) and all(
            axes.follows(at[axis], nth) for nth, axis in enumerate(long_axes)
        )
        if is_whole:
            self.add(x, gradient._replace(node=graph.arrange(values, shape, long_axes)))
        elif isinstance(x, nodes.Parameter):
            self._write(x, values, at)
        else:
            self._sums.setdefault(x, _Sum()).scatters.append((values, at))

    def _write(self, x: Node, values: Node, coordinates: Sequence[Coordinate]) -> None:
        self._writes.setdefault((x, values.shape, (*coordinates,)), []).append(values)

    def take(self, x: Node) -> Gradient:
        """Removes and returns the sum for ``x``, which is 0 if nothing was added."""
        graph, parts = self._graph, self._sums.pop(x, _Sum())
        zeros = [] if parts.terms else [graph.full(self._shape_of(x.shape), 0, x.dtype)]
        total = graph.sum_of([*zeros, *(term.node for term in parts.terms)])
        for values, coordinates in parts.scatters:
            total = graph.update(total, values, coordinates, ops.ADD)
        return Gradient(total, all(term.has_gaps for term in parts.terms))

    def write_parameters(self) -> None:
        for (x, _, coordinates), terms in self._writes.items():
            self._graph.write(self._gradients[x], self._graph.sum_of(terms), coordinates, ops.ADD)
        self._writes.clear()
