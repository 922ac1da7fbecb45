"""Copies nodes into a graph, which simplifies them again."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence

from raddle._compiler.arrays.ir import nodes
from raddle._compiler.arrays.ir.graph import Graph
from raddle._compiler.arrays.ir.nodes import Coordinate, Node, Region, Shape


class Copier:
    """Calling it gives a node's latest copy. A subclass can change what a copy is."""

    def __init__(self, graph: Graph, known: Mapping[Node, Node] | None = None) -> None:
        self.graph, self.copies = graph, dict(known or {})

    def __call__(self, node: Node) -> Node:
        if node not in self.copies:
            match node:
                case nodes.Constant():
                    return self.graph.constant(node.value, node.dtype)
                case nodes.GroupIndex():
                    return self.graph.group
                case nodes.Number() | nodes.Parameter():
                    self.copies[node] = self.argument(node)
        return self.copies[node]

    def argument(self, node: nodes.Number | nodes.Parameter) -> Node:
        return node

    def shape(self, shape: Shape) -> Shape:
        return nodes.replaced_shape(shape, self)

    def coordinates(self, node: nodes.Addressed) -> list[Coordinate]:
        return [own.replaced(self) for own in node.coordinates]

    def region(self, region: Region) -> list[Node]:
        """Copies the nodes into the graph's current region, and returns the results."""
        for node in region.nodes:
            self.graph.position = node.position or self.graph.position
            if isinstance(node, nodes.Write):
                self.write(node)
            elif isinstance(node, nodes.If):
                self._copy_branch(node)
            elif isinstance(node, nodes.Loop):
                self.loop(node)
            else:
                self.copies[node] = made = self.rebuilt(node)
                if made.shape and made.region and made.bound is None:
                    made.bound = self._bound(node)
        return [*map(self, region.results)]

    def write(self, node: nodes.Write) -> None:
        target, values = map(self, node.inputs)
        self.graph.write(target, values, self.coordinates(node), node.combine)

    def rebuilt(self, node: Node) -> Node:
        if isinstance(node, nodes.Map):
            made = self.graph.map(node.op, *map(self, node.inputs), to=node.dtype)
            return made if made.shape else self.graph.index(made, self.shape(node.shape), ())
        if isinstance(node, nodes.Index):
            source = self(node.inputs[0])
            return self.graph.index(source, self.shape(node.shape), self.coordinates(node))
        made = copy.copy(node)
        made.bound = None
        made.replace_operands(self)
        return self.graph.add(made)

    def _bound(self, node: Node) -> nodes.Dim | None:
        if not isinstance(node.bound, Node):
            return node.bound
        bound = self.copies.get(node.bound)
        return bound if bound and self.graph.region.can_see(bound) else None

    def _define(self, old: Sequence[Node], region: Region, **owner: nodes.If | nodes.Loop) -> None:
        """Copies the outputs or the carried values of a node. One may be the length of another."""
        for value in old:
            shape = self.shape(value.shape)
            self.copies[value] = type(value)(value.dtype, shape, region=region, **owner)  # type: ignore[arg-type]

    def _copy_branch(self, node: nodes.If) -> None:
        graph, position = self.graph, self.graph.position
        then, otherwise = Region(graph.region), Region(graph.region)
        for old, new in zip(node.regions, (then, otherwise), strict=True):
            with graph.inside(new):
                new.results = self.region(old)
        graph.position, condition = position, self(node.inputs[0])
        made = graph.append(nodes.If(node.dtype, (), (condition,), then=then, otherwise=otherwise))
        self._define(node.outputs, graph.region, owner=made)
        made.outputs = [self(x) for x in node.outputs]  # type: ignore[misc]

    def loop(self, node: nodes.Loop) -> nodes.Loop:
        graph, position = self.graph, self.graph.position
        made = nodes.Loop(node.dtype, (), (*map(self, node.inputs),), body=Region(graph.region))
        made.counter.bound = self._bound(node.counter)
        self.copies[node], self.copies[node.counter] = made, made.counter
        self._define(node.carried, made.body, owner=made)
        made.carried = [self(x) for x in node.carried]  # type: ignore[misc]
        with graph.inside(made.body):
            made.body.results = self.region(node.body)
        graph.position = position
        graph.append(made)
        self._define(node.outputs, graph.region, owner=made)
        made.outputs = [self(x) for x in node.outputs]  # type: ignore[misc]
        return made
