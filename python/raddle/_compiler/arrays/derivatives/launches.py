"""Compiles one step of a computation, for the arrays and numbers that it uses."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

from raddle._compiler.arrays import pipeline
from raddle._compiler.arrays.derivatives.computation import Step, new_graph, writes
from raddle._compiler.arrays.executable import compile_program
from raddle._compiler.arrays.gpu.executable import GpuExecutable
from raddle._compiler.arrays.gpu.verdict import Verdict
from raddle._compiler.arrays.ir import nodes
from raddle._compiler.arrays.ir.copying import Copier
from raddle._compiler.arrays.ir.graph import Graph
from raddle._compiler.arrays.ir.nodes import Node
from raddle._compiler.ir import DType, Position
from raddle._raddle import Batch

# The symbols for the number of chunks, and for the number of groups in each.
CHUNK_COUNT, CHUNK_SIZE = (nodes.Number(DType.INT64, ()) for _ in range(2))


class _Assembler(Copier):
    """Gives each symbol a slot in the launch."""

    def __init__(self, graph: Graph, chunked: Collection[Node], stored: Collection[Node]) -> None:
        super().__init__(graph)
        self._chunked, self._stored = chunked, stored
        self.symbols: list[Node] = []

    def argument(self, node: nodes.Number | nodes.Parameter) -> Node:
        made: Node
        if isinstance(node, nodes.Number):
            made = self.graph.number(node.dtype)
        else:
            shape = self.shape((CHUNK_COUNT, *node.shape) if node in self._chunked else node.shape)
            name = f"array{len(self.symbols)}"
            made = self.graph.parameter(name, node.dtype, [None] * len(shape))
            made.shape = shape
        self.symbols.append(node)
        return made

    def write(self, node: nodes.Write) -> None:
        graph, (target, values), at = self.graph, map(self, node.inputs), self.coordinates(node)
        if node.inputs[0] in self._chunked:
            assert graph.program.chunks
            at.insert(0, graph.at(graph.program.chunks.current, len(values.shape)))
        graph.write(target, values, at, None if node.inputs[0] in self._stored else node.combine)


class Launch:
    def __init__(
        self,
        step: Step,
        target: tuple[str, str, Position],
        chunked: Collection[Node],
        stored: Collection[Node],
    ) -> None:
        """``target`` has the device, the SIMD level and the function's position.

        Each of the ``chunked`` arrays gains a first axis, with one copy for each chunk of groups.
        What the step adds to the ``stored`` arrays replaces their contents.
        """
        graph = new_graph(step.program.name, target[2])
        program, copy = graph.program, _Assembler(graph, chunked, stored)
        if chunked:
            size, count = copy(CHUNK_SIZE), copy(graph.scalar(step.group_count))
            program.chunks = nodes.Chunks(nodes.GroupIndex(DType.INT64, ()), size, count)
        copy.region(step.program.body)
        pipeline.simplify(program)
        self._symbols, self._is_chunked = copy.symbols, bool(chunked)
        self._summed = {x.inputs[0] for x in writes(step.program) if x.combine} - {*stored}
        self._executable = compile_program(program, *target)

    def load(self, has_rows: bool) -> None:
        self._executable.load(has_rows and not self._is_chunked, is_heavy=self._is_chunked)

    def run(
        self,
        count: int,
        values: Mapping[Node, Any],
        balanced_by: Collection[Node],
        verdict: Verdict | None,
    ) -> None:
        """Offsets are passed as a ``Batch``. Those of ``balanced_by`` share out the groups.

        On a GPU, a failed check is raised only when the caller settles the verdict.
        """
        arguments = []
        for symbol in self._symbols:
            x = values[symbol]
            is_unmapped = type(x) is Batch and (self._is_chunked or symbol not in balanced_by)
            arguments.append(x.segments if is_unmapped else x)
        if verdict and isinstance(self._executable, GpuExecutable):
            self._executable.queue(count, arguments, [values[x] for x in self._summed], verdict)
        else:
            self._executable.run(count, arguments)
