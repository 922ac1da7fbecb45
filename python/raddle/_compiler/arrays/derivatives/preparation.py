"""Turns a traced program into a computation that can be differentiated efficiently.

The gradient of an array has that array's shape. If each group computed a large shared array such as
``x @ w``, each would need a gradient for all of it. So such work becomes a step of its own, and
what is left of it is computed only at the elements that a group reads.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

from raddle._compiler.arrays.derivatives.computation import Computation, Offsets, Step, new_graph
from raddle._compiler.arrays.derivatives.sums import conformed
from raddle._compiler.arrays.frontend.tracing import Traced
from raddle._compiler.arrays.ir import axes, nodes
from raddle._compiler.arrays.ir.copying import Copier
from raddle._compiler.arrays.ir.graph import Graph
from raddle._compiler.arrays.ir.invariance import invariant_nodes
from raddle._compiler.arrays.ir.nodes import Coordinate, Node, Parameter, Program, Shape
from raddle._compiler.arrays.passes.dead_code import remove_dead_code
from raddle._compiler.arrays.passes.masked_reductions import mask_reductions
from raddle._compiler.arrays.passes.shared_work import split_shared_work
from raddle._compiler.arrays.signature import Argument, Kind, Source
from raddle._compiler.ir import DType, Position


class _Narrower(Copier):
    """Moves indexing inside the elementwise work and the reductions on large shared arrays."""

    def __init__(self, graph: Graph, program: Program, known: Mapping[Node, Node]) -> None:
        super().__init__(graph, known)
        self._shared = {
            x
            for x in invariant_nodes(program)
            if isinstance(x, nodes.Map | nodes.Reduce)
            and x.dtype.is_float
            and (nodes.variable_lengths(x.shape) or nodes.fixed_size(x.shape) > 256)
        }
        self._parts: dict[object, Node] = {}

    def rebuilt(self, node: Node) -> Node:
        if isinstance(node, nodes.Index) and node.inputs[0] in self._shared:
            self._parts.clear()
            return self._part(node.inputs[0], self.shape(node.shape), self.coordinates(node))
        return super().rebuilt(node)

    def _part(self, node: Node, shape: Shape, at: Sequence[Coordinate]) -> Node:
        key = node, shape, *at
        if key not in self._parts:
            self._parts[key] = self._computed_part(node, shape, at)
        return self._parts[key]

    def _computed_part(self, node: Node, shape: Shape, at: Sequence[Coordinate]) -> Node:
        graph = self.graph
        if isinstance(node, nodes.Index) and node.inputs[0] in self._shared:
            within = [graph.compose(own, shape, at) for own in self.coordinates(node)]
            return self._part(node.inputs[0], shape, within)
        if node not in self._shared:
            return graph.index(self(node), shape, at if node.shape else ())
        kept = sorted(axes.varying_axes(at, shape))
        if len(kept) < len(shape):
            narrow = [axes.restricted(graph, own, kept) for own in at]
            compact = self._part(node, tuple(shape[axis] for axis in kept), narrow)
            return graph.arrange(compact, shape, kept)
        if isinstance(node, nodes.Map):
            inputs = (self._part(x, shape, at) for x in node.inputs)
            return conformed(graph, graph.map(node.op, *inputs, to=node.dtype), shape)
        assert isinstance(node, nodes.Reduce)
        source, ndim = node.inputs[0], len(shape)
        domain = (*shape, *self.shape(tuple(source.shape[axis] for axis in node.axes)))
        leading = [graph.along(axis, len(domain)) for axis in range(ndim)]
        others = (graph.compose(own, domain, leading) for own in at)
        within = [
            graph.along(ndim + node.axes.index(axis), len(domain))
            if axis in node.axes
            else next(others)
            for axis in range(len(source.shape))
        ]
        return graph.reduce(node.op, self._part(source, domain, within), range(ndim, len(domain)))


def prepare(
    traced: Traced, arguments: Sequence[Argument], position: Position, partitioned: Collection[int]
) -> Computation:
    """``partitioned`` lists the keyword arguments of which no row is gathered twice.

    The inputs follow ``traced.sources``, without the results. Each length that is counted adds a
    last input of shape ``(rows, 0)``, which gives the size of the results that have that length.
    """
    program, count = traced.program, nodes.Number(DType.INT64, ())
    declared = dict(zip(traced.sources, traced.arguments, strict=True))
    mapped = {
        nth: own for nth, own in enumerate(arguments) if own.kind in (Kind.ROWS, Kind.SEQUENCES)
    }
    offsets: dict[Node, Offsets] = {}
    sizes: list[Node] = []
    # The first length of each array that must equal another's.
    equal: dict[tuple[Source, int], nodes.Dim] = {}
    for (source, nth), x in declared.items():
        if source is Source.RESULT_OFFSETS:
            sizes.append(Parameter(DType.BOOL, (nodes.Number(DType.INT64, ()), 0), name="rows"))
            offsets[x] = Offsets(sizes[-1].shape[0], count)
        elif source in (Source.OFFSETS, Source.SHARED_OFFSETS):
            rows = declared[Source.ARGUMENT, nth].shape[0]
            offsets[x] = Offsets(rows, count if source is Source.OFFSETS else None)
    for nth, own in mapped.items():
        sharer = declared.get((Source.OFFSETS, own.detail)) if own.kind is Kind.SEQUENCES else None
        equal[Source.ARGUMENT, nth] = offsets[sharer].row_count if sharer else count
    for source, nth in declared:
        if source is Source.RESULT:
            segments = traced.outputs[nth].segments
            equal[source, nth] = offsets[declared[segments]].row_count if segments else count
        elif source is Source.LENGTHS:
            equal[source, nth] = count
    renamed: dict[Node, Node] = {}
    for key, length in equal.items():
        x = declared[key]
        assert isinstance(x.shape[0], Node)
        assert isinstance(length, Node)
        renamed[x.shape[0]], x.shape = length, (length, *x.shape[1:])

    def narrowed(old: Program) -> Program:
        graph = new_graph(old.name, position)
        _Narrower(graph, old, renamed).region(old.body)
        remove_dead_code(graph.program)
        return graph.program

    for run in (remove_dead_code, mask_reductions, remove_dead_code):
        run(program)
    steps = [
        Step(narrowed(own.program), own.group_count, frozenset([own.result]))
        for own in split_shared_work(program)
    ]
    is_output = {key: key[0] in (Source.RESULT, Source.LENGTHS) for key in declared}
    outputs = [x for key, x in declared.items() if is_output[key] and isinstance(x, Parameter)]
    own_rows = (declared[Source.ARGUMENT, nth] for nth in [*mapped, *partitioned])
    steps.append(Step(narrowed(program), count, frozenset([*own_rows, *outputs])))
    inputs = [x for key, x in declared.items() if not is_output[key]]
    return Computation(program.name, position, [*inputs, *sizes], outputs, steps, offsets)
