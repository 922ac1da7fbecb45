"""The derivatives of the nodes that combine several elements: reductions, scans and updates.

Each function takes nodes of the graph that it appends to, and the gradient of the node's result.
"""

from __future__ import annotations

from collections.abc import Sequence

from raddle._compiler.arrays.derivatives.elementwise import times
from raddle._compiler.arrays.derivatives.sums import Gradient, conformed
from raddle._compiler.arrays.ir import axes
from raddle._compiler.arrays.ir.graph import Graph
from raddle._compiler.arrays.ir.nodes import Coordinate, Dim, Node, Scan, Shape
from raddle._compiler.ir import DType, Op, ops

_NO_POSITION = 2**63 - 1


def _whole(graph: Graph, ndim: int, axis: int, changed: Coordinate) -> list[Coordinate]:
    """The coordinates that take all of every axis but one."""
    return [changed if own == axis else graph.along(own, ndim) for own in range(ndim)]


def _with_length(shape: Shape, axis: int, length: Dim) -> Shape:
    return (*shape[:axis], length, *shape[axis + 1 :])


def sliced(graph: Graph, x: Node, axis: int, start: Dim, length: Dim, step: int = 1) -> Node:
    ndim = len(x.shape)
    coordinates = _whole(graph, ndim, axis, graph.along(axis, ndim, start, step))
    return graph.index(x, _with_length(x.shape, axis, length), coordinates)


def _flipped(graph: Graph, x: Node, axis: int) -> Node:
    return sliced(graph, x, axis, graph.dim(ops.SUBTRACT, x.shape[axis], 1), x.shape[axis], -1)


def _shifted(graph: Graph, x: Node, axis: int, first: float) -> Node:
    """Moves each element one place later along an axis."""
    ndim = len(x.shape)
    length = graph.dim(ops.MAXIMUM, graph.dim(ops.SUBTRACT, x.shape[axis], 1), 0)
    later = _whole(graph, ndim, axis, graph.along(axis, ndim, 1))
    filled = graph.full(x.shape, first, x.dtype)
    return graph.update(filled, sliced(graph, x, axis, 0, length), later)


def _scanned(graph: Graph, op: Op, x: Node, axis: int) -> Node:
    return graph.add(Scan(x.dtype, x.shape, (x,), axis, op=op))


def _products_before(graph: Graph, x: Node, axis: int) -> Node:
    return _scanned(graph, ops.MULTIPLY, _shifted(graph, x, axis, 1), axis)


def _positions(graph: Graph, shape: Shape, along: Sequence[int]) -> Node:
    """Numbers the elements in C order, counting only some axes."""
    total = graph.full(shape, 0, DType.INT64)
    for axis in along:
        own = graph.arrange(graph.iota(shape[axis]), shape, [axis])
        total = graph.map(ops.ADD, graph.map(ops.MULTIPLY, total, shape[axis]), own)
    return total


def _is_extreme(graph: Graph, x: Node, extreme: Node) -> Node:
    """A NaN counts too, because it is what a maximum or minimum that meets it gives."""
    return graph.map(ops.OR, graph.map(ops.EQUAL, x, extreme), graph.map(ops.NOT_EQUAL, x, x))


def of_reduction(
    graph: Graph, op: Op, x: Node, reduced: Sequence[int], result: Node, gradient: Gradient
) -> Gradient:
    kept = [axis for axis in range(len(x.shape)) if axis not in reduced]
    if op is ops.MULTIPLY and len(reduced) > 1:
        inner = graph.reduce(op, x, reduced[-1:])
        gradient = of_reduction(graph, op, inner, reduced[:-1], result, gradient)
        return of_reduction(graph, op, x, reduced[-1:], inner, gradient)
    gradient = gradient._replace(node=graph.arrange(gradient.node, x.shape, kept))
    if op is ops.ADD:
        return gradient
    if op is ops.MULTIPLY:
        # Dividing the product by each element would fail on zeros.
        axis = reduced[0]
        after = _flipped(graph, _products_before(graph, _flipped(graph, x, axis), axis), axis)
        others = graph.map(ops.MULTIPLY, _products_before(graph, x, axis), after)
        return times(graph, gradient, others)
    positions = _positions(graph, x.shape, reduced)
    is_extreme = _is_extreme(graph, x, graph.arrange(result, x.shape, kept))
    candidates = graph.map(ops.SELECT, is_extreme, positions, _NO_POSITION)
    first = graph.arrange(graph.reduce(ops.MINIMUM, candidates, reduced), x.shape, kept)
    return times(graph, gradient, graph.map(ops.EQUAL, positions, first))


def of_scan(graph: Graph, op: Op, x: Node, axis: int, result: Node, gradient: Gradient) -> Gradient:
    emit, ndim = graph.map, len(x.shape)
    if op is ops.ADD:
        totals = _scanned(graph, op, _flipped(graph, gradient.node, axis), axis)
        return gradient._replace(node=_flipped(graph, totals, axis))
    if op is ops.MULTIPLY:
        later = _discounted_sums(graph, gradient, x, axis)
        return times(graph, gradient._replace(node=later), _shifted(graph, result, axis, 1))
    before = _shifted(graph, result, axis, 0)
    is_new = emit(ops.AND, emit(ops.NOT_EQUAL, result, before), emit(ops.EQUAL, before, before))
    records = emit(ops.SELECT, is_new, _positions(graph, x.shape, [axis]), 0)
    at = _whole(graph, ndim, axis, graph.at(_scanned(graph, ops.MAXIMUM, records, axis), ndim))
    zeros = graph.full(x.shape, 0, x.dtype)
    return Gradient(graph.update(zeros, gradient.node, at, ops.ADD), has_gaps=True)


def _discounted_sums(graph: Graph, gradient: Gradient, x: Node, axis: int) -> Node:
    """Solves ``s[i] = gradient[i] + x[i + 1] * s[i + 1]`` along an axis."""
    ndim, length = len(x.shape), x.shape[axis]
    row_shape = (*x.shape[:axis], *x.shape[axis + 1 :])

    def step(counter: Node, state: list[Node]) -> list[Node]:
        position = graph.map(ops.SUBTRACT, graph.map(ops.SUBTRACT, length, 1), counter)
        at = [graph.along(own - (own > axis), ndim - 1) for own in range(ndim)]
        at[axis] = graph.at(position, ndim - 1)
        total = graph.map(ops.ADD, graph.index(gradient.node, row_shape, at), state[1])
        scaled = times(graph, gradient._replace(node=total), graph.index(x, row_shape, at))
        return [graph.update(state[0], total, at), scaled.node]

    zeros = [graph.full(shape, 0, x.dtype) for shape in (x.shape, row_shape)]
    return graph.loop(length, zeros, step)[0]


def of_update(
    graph: Graph,
    combine: Op | None,
    old: Node,
    values: Node,
    at: Sequence[Coordinate],
    gradient: Gradient,
) -> tuple[Gradient, Gradient]:
    """Returns the gradients of the old array and of the values that were stored into it."""
    emit, domain = graph.map, values.shape
    stored = gradient._replace(node=graph.index(gradient.node, domain, at))
    if combine is ops.ADD:
        return gradient, stored
    if combine is ops.MULTIPLY:
        raise graph.position.error("multiply.at has no derivative here; use prod with a mask")
    positions = _positions(graph, domain, range(len(domain)))
    no_writers = graph.full(old.shape, _NO_POSITION, DType.INT64)
    if combine:
        result = graph.update(old, values, at, combine)
        keeps_old = _is_extreme(graph, old, result)
        beats_old = emit(
            ops.AND,
            _is_extreme(graph, values, graph.index(result, domain, at)),
            graph.index(emit(ops.XOR, keeps_old, True), domain, at),
        )
        candidates = emit(ops.SELECT, beats_old, positions, _NO_POSITION)
        writers = graph.update(no_writers, candidates, at, ops.MINIMUM)
        remaining = times(graph, gradient, keeps_old)
    else:
        cleared = graph.update(gradient.node, graph.full(domain, 0, old.dtype), at)
        remaining = Gradient(conformed(graph, cleared, old.shape), has_gaps=True)
        if _are_distinct(at, domain):
            return remaining, stored
        writers = graph.update(no_writers, positions, at)
    return remaining, times(
        graph, stored, emit(ops.EQUAL, graph.index(writers, domain, at), positions)
    )


def _are_distinct(at: Sequence[Coordinate], domain: Shape) -> bool:
    """Whether each axis of the domain has a coordinate that it alone moves."""
    lone = {
        moved[0]
        for own in at
        if not own.indices and len(moved := axes.varying_axes([own], domain)) == 1
    }
    return all(axis in lone or length == 1 for axis, length in enumerate(domain))
