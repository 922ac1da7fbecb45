"""Differentiates one program in reverse mode.

The new program repeats the forward nodes, and then visits them backwards. Each side of a branch and
each iteration of a loop repeats its own nodes, so only a loop's carried values are recorded.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence

from raddle._compiler.arrays.derivatives import rules
from raddle._compiler.arrays.derivatives.elementwise import operand_gradient
from raddle._compiler.arrays.derivatives.sums import Gradient, GradientSums, conformed
from raddle._compiler.arrays.ir import markers, nodes
from raddle._compiler.arrays.ir.copying import Copier
from raddle._compiler.arrays.ir.graph import Graph, is_constant
from raddle._compiler.arrays.ir.nodes import Coordinate, Dim, Node, Parameter, Program, Region
from raddle._compiler.ir import DType, ops


def dependents(program: Program, sources: set[Node]) -> set[Node]:
    """Finds the float nodes, and the written arrays, that may depend smoothly on the sources."""
    found, count = set(sources), -1
    # A loop's carried value may depend on a later node, so the search repeats until it is stable.
    while count != len(found):
        count = len(found)
        _add_dependents(program.body, found)
    return found


def _add_dependents(region: Region, found: set[Node]) -> None:
    def follow(targets: Sequence[Node], *origins: Sequence[Node]) -> None:
        found.update(x for x, *own in zip(targets, *origins, strict=True) if found & {*own})

    for node in region.nodes:
        if isinstance(node, nodes.Loop):
            follow(node.carried, node.inputs[1:], node.body.results[1:])
            _add_dependents(node.body, found)
            follow(node.outputs, node.carried, node.body.results[1:])
        elif isinstance(node, nodes.If):
            for side in node.regions:
                _add_dependents(side, found)
            follow(node.outputs, node.then.results, node.otherwise.results)
        elif isinstance(node, nodes.Write):
            follow(node.inputs[:1], node.inputs[1:])
        elif node.dtype.is_float:
            is_marked = isinstance(node, nodes.Map) and node.op is markers.WITH_DERIVATIVE_OF
            if not found.isdisjoint(node.inputs[:1] if is_marked else node.inputs):
                found.add(node)


class _Replay(Copier):
    def write(self, node: nodes.Write) -> None:
        """The backward program needs the forward values, but does not write the forward results."""


class Reverse:
    def __init__(
        self,
        graph: Graph,
        active: set[Node],
        gradients: Mapping[Node, Parameter],
        complete: set[Node],
    ) -> None:
        """``gradients`` has an array for each active parameter that the program reads or writes.

        The caller supplies the gradients of the written arrays. Those of ``complete`` have no gaps.
        """
        self._graph, self._active, self._gradients = graph, active, gradients
        self._complete, self._new = complete, _Replay(graph)

    def program(self, program: Program) -> None:
        self._region(program.body, [], {})

    def _region(
        self,
        region: Region,
        seeds: Sequence[tuple[Node, Gradient]],
        outer: Mapping[Node, Node],
    ) -> GradientSums:
        """``seeds`` are the gradients of results, and ``outer`` the sums so far for outer nodes."""
        self._new.region(region)
        sums = GradientSums(self._graph, self._new.shape, self._gradients)
        for x, total in outer.items():
            sums.add(x, Gradient(total, has_gaps=True))
        for x, gradient in seeds:
            if x in self._active:
                sums.add(x, gradient)
        for node in reversed(region.nodes):
            self._graph.position = node.position or self._graph.position
            if isinstance(node, nodes.Write):
                self._write(node, sums)
            elif isinstance(node, nodes.If | nodes.Loop):
                if any(x in sums for x in node.outputs) or self._has_active_write(node):
                    self._control_flow(node, sums)
            elif node in sums:
                self._node(node, sums.take(node), sums)
        sums.write_parameters()
        return sums

    def _is_active_write(self, node: Node) -> bool:
        if not isinstance(node, nodes.Write):
            return False
        return node.inputs[0] in self._gradients and node.inputs[1] in self._active

    def _has_active_write(self, node: Node) -> bool:
        return any(self._is_active_write(x) for own in node.regions for x in nodes.walk(own))

    def _write(self, node: nodes.Write, sums: GradientSums) -> None:
        if self._is_active_write(node):
            (target, values), new = node.inputs, self._new
            shape, source = new.shape(values.shape), self._gradients[target]
            received = self._graph.index(source, shape, new.coordinates(node))
            sums.add(values, Gradient(received, has_gaps=target not in self._complete))

    def _node(self, node: Node, gradient: Gradient, sums: GradientSums) -> None:
        graph, new = self._graph, self._new
        inputs, result = [*map(new, node.inputs)], new(node)
        found: Sequence[Gradient | None]
        match node:
            case nodes.Index():
                sums.scatter(node.inputs[0], gradient, new.coordinates(node))
                return
            case nodes.Map():
                found = [
                    operand_gradient(graph, node.op, inputs, result, nth, gradient)
                    if x in self._active
                    else None
                    for nth, x in enumerate(node.inputs)
                ]
            case nodes.Reduce() if node.op:
                found = [rules.of_reduction(graph, node.op, inputs[0], node.axes, result, gradient)]
            case nodes.Scan():
                found = [rules.of_scan(graph, node.op, inputs[0], node.axis, result, gradient)]
            case nodes.Update():
                at = new.coordinates(node)
                found = rules.of_update(graph, node.combine, inputs[0], inputs[1], at, gradient)
            case nodes.Concatenate():
                found = self._parts(gradient, inputs, node.axis)
            case _:
                raise AssertionError(f"{type(node).__name__} has no derivative")
        for x, own in zip(node.inputs, found, strict=True):
            if own and x in self._active:
                sums.add(x, own)

    def _parts(self, gradient: Gradient, parts: Sequence[Node], axis: int) -> list[Gradient]:
        found = []
        start: Dim = 0
        for part in parts:
            piece = rules.sliced(self._graph, gradient.node, axis, start, part.shape[axis])
            found.append(gradient._replace(node=piece))
            start = self._graph.dim(ops.ADD, start, part.shape[axis])
        return found

    def _control_flow(self, node: nodes.If | nodes.Loop, sums: GradientSums) -> None:
        """Differentiates a branch or a loop.

        Its body may read nodes from outside. Their gradients so far go into the reversed body,
        which adds to them and returns them.
        """
        outer = self._outer_nodes(node)
        totals = [sums.take(x).node for x in outer]
        if isinstance(node, nodes.If):
            results = self._branch(node, sums, dict(zip(outer, totals, strict=True)))
        else:
            starts, results = self._loop(node, sums, outer, totals)
            for x, total in starts:
                if x in self._active:
                    sums.add(x, Gradient(total, has_gaps=True))
        for x, total in zip(outer, results, strict=True):
            sums.add(x, Gradient(total, has_gaps=True))

    def _outer_nodes(self, node: Node) -> list[Node]:
        regions = [*node.regions]
        regions += [inner for own in node.regions for x in nodes.walk(own) for inner in x.regions]
        read = (y for own in regions for x in own.nodes for y in x.inputs)
        given = (x for own in regions for x in own.results)
        return [
            x
            for x in dict.fromkeys([*read, *given])
            if x in self._active and x.region and x.region not in regions
        ]

    def _branch(
        self, node: nodes.If, sums: GradientSums, outer: dict[Node, Node]
    ) -> Sequence[Node]:
        received = {nth: sums.take(x) for nth, x in enumerate(node.outputs) if x in sums}

        def side(region: Region) -> list[Node]:
            seeds = [(region.results[nth], gradient) for nth, gradient in received.items()]
            inner = self._region(region, seeds, outer)
            return [inner.take(x).node for x in outer]

        sides = (functools.partial(side, region) for region in node.regions)
        return self._graph.branch(self._new(node.inputs[0]), *sides)

    def _loop(
        self, node: nodes.Loop, sums: GradientSums, outer: list[Node], totals: list[Node]
    ) -> tuple[list[tuple[Node, Node]], Sequence[Node]]:
        """Returns the gradients of the first carried values, and the new sums for ``outer``."""
        graph, new = self._graph, self._new
        lengths = (n for x in node.carried for n in nodes.variable_lengths(x.shape))
        if any(n.region is node.body for n in lengths):
            raise graph.position.error(
                "this loop has no derivative, because an array changes its length from one"
                " iteration to the next; keep the length, and use a mask"
            )
        active = [nth for nth, x in enumerate(node.carried) if x in self._active]
        received = [sums.take(node.outputs[nth]).node for nth in active]
        trips = self._trip_count(node)
        records = self._records(node, trips)

        def step(counter: Node, state: list[Node]) -> list[Node]:
            iteration = graph.map(ops.SUBTRACT, graph.map(ops.SUBTRACT, trips, 1), counter)
            new.copies[node.counter] = iteration
            for x, record in zip(node.carried, records, strict=True):
                row = record.shape[1:]
                new.copies[x] = graph.index(record, row, _row(graph, iteration, len(row)))
            seeds = [
                (node.body.results[1 + nth], Gradient(own, has_gaps=True))
                for nth, own in zip(active, state, strict=False)
            ]
            so_far = dict(zip(outer, state[len(active) :], strict=True))
            inner = self._region(node.body, seeds, so_far)
            return [inner.take(x).node for x in [*(node.carried[nth] for nth in active), *outer]]

        results = graph.loop(trips, [*received, *totals], step)
        starts = [(node.inputs[1 + nth], x) for nth, x in zip(active, results, strict=False)]
        return starts, results[len(active) :]

    def _trip_count(self, node: nodes.Loop) -> Node:
        graph = self._graph
        if is_constant(node.body.results[0], True):
            return graph.map(ops.MAXIMUM, self._new(node.inputs[0]), 0)
        # A loop that can stop early gets one more carried value, which counts its iterations.
        loop = self._new(node)
        assert isinstance(loop, nodes.Loop)
        loop.inputs = (*loop.inputs, graph.constant(0))
        loop.carried.append(nodes.Carried(DType.INT64, (), owner=loop, region=loop.body))
        with graph.inside(loop.body):
            loop.body.results.append(graph.map(ops.ADD, loop.counter, 1))
        loop.outputs.append(nodes.Result(DType.INT64, (), owner=loop, region=loop.region))
        return loop.outputs[-1]

    def _records(self, node: nodes.Loop, trips: Node) -> Sequence[Node]:
        """Runs the loop again, and stores each carried value at the start of each iteration.

        The removal of dead code drops the records that the backward pass does not read.
        """
        graph, new, count = self._graph, self._new, len(node.carried)
        first = [
            conformed(graph, new(x), new.shape(own.shape))
            for x, own in zip(node.inputs[1:], node.carried, strict=True)
        ]

        def step(counter: Node, state: list[Node]) -> list[Node]:
            new.copies |= {node.counter: counter, **dict(zip(node.carried, state, strict=False))}
            pairs = list(zip(state[:count], state[count:], strict=True))
            records = [graph.update(to, x, _row(graph, counter, len(x.shape))) for x, to in pairs]
            results = zip(new.region(node.body)[1:], first, strict=True)
            return [*(conformed(graph, x, like.shape) for x, like in results), *records]

        blanks = [graph.full((trips, *x.shape), 0, x.dtype) for x in first]
        return graph.loop(trips, [*first, *blanks], step)[count:]


def _row(graph: Graph, position: Node, ndim: int) -> list[Coordinate]:
    return [graph.at(position, ndim), *(graph.along(axis, ndim) for axis in range(ndim))]
