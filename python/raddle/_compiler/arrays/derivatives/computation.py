"""A function from whole arrays to whole arrays, as a list of programs, and its derivative.

The programs share their parameters and numbers, which here are symbols with no slot in a launch.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from raddle._compiler.arrays.derivatives.reverse import Reverse, dependents
from raddle._compiler.arrays.ir import nodes
from raddle._compiler.arrays.ir.copying import Copier
from raddle._compiler.arrays.ir.graph import MAX_NODES, Graph
from raddle._compiler.arrays.ir.nodes import Dim, Node, Parameter, Program
from raddle._compiler.arrays.passes.dead_code import remove_dead_code
from raddle._compiler.ir import Position
from raddle._compiler.locks import COMPILING


class Step(NamedTuple):
    program: Program
    group_count: Dim
    # The parameters of which no element is used by two groups.
    partitioned: frozenset[Node] = frozenset()


class Offsets(NamedTuple):
    """What is known about a parameter that holds the offsets of some segments."""

    row_count: Dim
    # It is None unless there is one segment for each group.
    group_count: Dim | None


def new_graph(name: str, position: Position) -> Graph:
    return Graph(Program(name), position, limit=25 * MAX_NODES)


def writes(program: Program) -> list[nodes.Write]:
    return [x for x in nodes.walk(program.body) if isinstance(x, nodes.Write)]


def arguments_read(program: Program) -> dict[Node, None]:
    """The parameters and numbers whose values a program reads, in order."""
    found: list[Node] = []
    for node in nodes.walk(program.body):
        found += [*node.operands][isinstance(node, nodes.Write) :]
        found += (x for region in node.regions for x in region.results)
    return {x: None for x in found if isinstance(x, Parameter | nodes.Number)}


class _Pruner(Copier):
    def __init__(self, graph: Graph, needed: set[Node]) -> None:
        super().__init__(graph)
        self._needed = needed

    def write(self, node: nodes.Write) -> None:
        if node.inputs[0] in self._needed:
            super().write(node)


def pruned(steps: Sequence[Step], outputs: Iterable[Node], position: Position) -> list[Step]:
    """Copies the steps, without the work that the outputs do not need."""
    needed, kept = set(outputs), []
    for step in reversed(steps):
        graph = new_graph(step.program.name, position)
        _Pruner(graph, needed).region(step.program.body)
        remove_dead_code(graph.program)
        if writes(graph.program):
            kept.append(step._replace(program=graph.program))
            needed |= arguments_read(graph.program).keys()
    return kept[::-1]


@dataclass(eq=False)
class Computation:
    name: str
    position: Position
    # Each is a parameter or a number.
    inputs: list[Node]
    # An output that no step writes is 0.
    outputs: list[Parameter]
    steps: list[Step]
    offsets: dict[Node, Offsets]
    _derivatives: dict[Any, Computation] = field(default_factory=dict)

    @functools.cached_property
    def is_read(self) -> list[bool]:
        """For each input, whether more than its shape matters."""
        read = {x for step in self.steps for x in arguments_read(step.program)}
        return [x in read or x in self.offsets for x in self.inputs]

    @functools.cached_property
    def is_written(self) -> list[bool]:
        """For each output, whether it may differ from 0."""
        written = {x.inputs[0] for step in self.steps for x in writes(step.program)}
        return [x in written for x in self.outputs]

    def lengths(self, shapes: Sequence[Sequence[Any]], may_compare: bool = True) -> dict[Node, Any]:
        """Finds the value of each variable length from the input shapes, which may be symbolic."""
        found: dict[Node, Any] = {}
        for x, shape in zip(self.inputs, shapes, strict=True):
            pairs = [*zip(x.shape, shape, strict=True)]
            if x in self.offsets and (count := self.offsets[x].group_count):
                pairs.append((count, shape[0] - 1))
            for length, value in pairs:
                expected = length if isinstance(length, int) else found.setdefault(length, value)
                if may_compare and expected != value:
                    raise ValueError(
                        f"{self.name}: an array of shape {tuple(shape)} has a length of {value},"
                        f" where the other arrays need {expected}"
                    )
        return found

    def vjp(self, wanted: tuple[bool, ...], given: tuple[bool, ...]) -> Computation:
        """The computation of the gradients of the ``wanted`` inputs.

        It takes this one's inputs, and then the gradients of the ``given`` outputs.
        """
        if (wanted, given) not in self._derivatives:
            sources = [x for x, is_wanted in zip(self.inputs, wanted, strict=True) if is_wanted]
            results = [x for x, is_given in zip(self.outputs, given, strict=True) if is_given]
            with COMPILING:
                self._derivatives.setdefault((wanted, given), self._reversed(sources, results))
        return self._derivatives[wanted, given]

    def _reversed(self, sources: list[Node], results: list[Parameter]) -> Computation:
        forward, active = pruned(self.steps, results, self.position), set(sources)
        for step in forward:
            active = dependents(step.program, active)
        gradients: dict[Node, Parameter] = {
            x: Parameter(x.dtype, x.shape, name="gradient")
            for x in [*active, *results]
            if isinstance(x, Parameter)
        }
        backward = []
        for step in reversed(forward):
            graph = new_graph(self.name, self.position)
            Reverse(graph, active, gradients, complete={*results}).program(step.program)
            own = {gradients[x] for x in step.partitioned if x in gradients}
            backward.append(Step(graph.program, step.group_count, step.partitioned | own))
        inputs = [*self.inputs, *(gradients[x] for x in results)]
        outputs = [gradients[x] for x in sources]
        steps = pruned([*forward, *backward], outputs, self.position)
        return Computation(self.name, self.position, inputs, outputs, steps, self.offsets)
