"""Turns a scatter, which adds rows into a table, into a second step that sums them for each target.

The second step has one group for each row of the table, so no two threads add into one row. It
recomputes wide values from the arguments, and the first step saves only what is narrow.
"""

from __future__ import annotations

import functools
from collections.abc import Collection, Mapping
from typing import NamedTuple

from raddle._compiler.arrays.derivatives.computation import Offsets, Step, new_graph
from raddle._compiler.arrays.derivatives.sums import conformed
from raddle._compiler.arrays.ir import axes, markers, nodes
from raddle._compiler.arrays.ir.copying import Copier
from raddle._compiler.arrays.ir.graph import Graph, is_constant
from raddle._compiler.arrays.ir.lengths import GroupRows, rows_of_group
from raddle._compiler.arrays.ir.nodes import Coordinate, Dim, Node, Parameter, Region
from raddle._compiler.arrays.passes.dead_code import remove_dead_code
from raddle._compiler.ir import DType, Position, ops

_INT64 = DType.INT64
# A longer chain of operations is saved, which bounds the recursion.
_MAX_DEPTH = 60


def group_rows(length: Dim, offsets: Mapping[Node, Offsets]) -> GroupRows | None:
    """Recognizes the length of a group's rows, among those of a mapped ``Ragged``."""
    rows = rows_of_group(length)
    return rows if rows and rows.offsets in offsets and offsets[rows.offsets].group_count else None


def is_transposable(
    write: nodes.Write, offsets: Mapping[Node, Offsets], loops: set[Region]
) -> bool:
    """Whether a write adds one row for each row of the group, or a single row, by an index."""
    target, values = write.inputs
    assert write.region
    if not target.shape or nodes.variable_lengths((*target.shape[1:], *values.shape[1:])):
        return False
    if any(map(write.region.is_within, loops)):
        return False
    first, *others = write.coordinates
    if any(own.indices or not isinstance(own.offset, nodes.Constant) for own in others):
        return False
    varying = axes.varying_axes([first], values.shape)
    if not first.indices:
        is_fixed = not nodes.variable_lengths(values.shape)
        return is_fixed and not varying and not isinstance(first.offset, nodes.Constant)
    return (
        varying == [0]
        and is_constant(first.offset, 0)
        and not any(own.steps[0] for own in write.coordinates)
        and group_rows(values.shape[0], offsets) is not None
    )


class Transposed(NamedTuple):
    """A second step, and the inversion of indices that must run before it."""

    step: Step
    indices: Node
    # Whether the first step writes the indices, which must start as the table's length.
    are_indices_saved: bool
    # The offsets that group the indices, or None if each group has one.
    grouping: Node | None
    # The parameters for the offsets, the rows and the groups of an inversion.
    inversion: tuple[Parameter, Parameter, Parameter]


class _SecondStep:
    """Rebuilds values of the first step with a new first axis: the rows that add into one target.

    A value loses its axis of the group's rows, if it has one.
    """

    def __init__(
        self,
        first: Graph,
        rows: GroupRows | None,
        indices: Node,
        sizes: tuple[Dim, Dim, Dim],
    ) -> None:
        """``sizes`` has the number of groups, of their rows, and of the table's rows."""
        self._first, self._rows, self._indices = first, rows, indices
        self._group_count, self._row_count, self._table_length = sizes
        self._graph = graph = new_graph(first.program.name, first.position)
        kept = nodes.Number(_INT64, ())
        self._inversion = (
            Parameter(_INT64, (nodes.Number(_INT64, ()),), name="offsets"),
            Parameter(DType.INT32, (kept,), name="rows"),
            Parameter(DType.INT32, (kept,), name="groups"),
        )
        self._start, end = (
            graph.index(self._inversion[0], (), [graph.at(graph.map(ops.ADD, graph.group, n), 0)])
            for n in (0, 1)
        )
        self._length = graph.map(ops.SUBTRACT, end, self._start)
        self._values: dict[Node, Node] = {}
        self._saved_for = functools.cache(self._find_saved)
        self._source = self._indices_argument() or self._save(indices)
        self._are_indices_saved = self._source is not self._indices_argument()

    def _indices_argument(self) -> Node | None:
        """The argument that holds the indices, if every group reads all of its own."""
        checked, first = self._indices, self._first
        if not isinstance(checked, nodes.CheckIndex) or first.region is not first.program.body:
            return None
        view = checked.inputs[0]
        if not isinstance(view, nodes.Index) or not isinstance(view.inputs[0], Parameter):
            return None
        own = first.along(0, 1, self._rows.start) if self._rows else first.at(first.group, 0)
        is_whole = view.inputs[0].shape == (self._row_count,) and view.coordinates == (own,)
        return view.inputs[0] if is_whole else None

    def add(self, target: Node, values: Node, coordinates: list[Coordinate]) -> None:
        graph, skipped = self._graph, bool(self._rows)
        graph.position = self._first.position
        total = graph.reduce(ops.ADD, self._value(values, 0), [0])
        others = [
            Coordinate(self._fixed(own.offset), own.steps[skipped:]) for own in coordinates[1:]
        ]
        graph.write(target, total, [graph.at(graph.group, len(total.shape)), *others], ops.ADD)

    def finish(self) -> Transposed:
        remove_dead_code(self._graph.program)
        step, grouping = Step(self._graph.program, self._table_length), self._rows
        return Transposed(
            step,
            self._source,
            self._are_indices_saved,
            grouping.offsets if grouping else None,
            self._inversion,
        )

    def _listed(self, is_row: bool) -> Node:
        """The row, or else the group, that each position along the new axis stands for."""
        graph, source = self._graph, self._inversion[1 if is_row else 2]
        listed = graph.index(source, (self._length,), [graph.along(0, 1, self._start)])
        return graph.checked_index(
            listed, self._row_count if is_row else self._group_count, nodes.ARGUMENT_CHANGED
        )

    def _row_axis(self, node: Node) -> int | None:
        length = self._rows and self._rows.length
        return node.shape.index(length) if length and length in node.shape else None

    def _has_row_shape(self, node: Node) -> bool:
        variable = nodes.variable_lengths(node.shape)
        return not variable or (self._rows is not None and variable == [self._rows.length])

    def _is_fixed(self, node: Node) -> bool:
        """Whether a scalar is the same for all groups."""
        if node.shape or not isinstance(node, nodes.Map):
            return not node.shape and isinstance(node, nodes.Constant | nodes.Number | Parameter)
        return node.op is ops.CAST and self._is_fixed(node.inputs[0])

    def _fixed(self, node: Node) -> Node:
        if isinstance(node, nodes.Map):
            return self._graph.cast(self._fixed(node.inputs[0]), node.dtype)
        return Copier(self._graph)(node)

    def _parts(self, node: Node) -> list[Node] | None:
        """The values that recomputing a node reads, or None if it cannot be recomputed."""
        axis = self._row_axis(node)
        if isinstance(node, nodes.CheckIndex) and self._is_fixed(node.inputs[1]):
            return [node.inputs[0]]
        if isinstance(node, nodes.Map) and axis is not None:
            return [*node.inputs]
        if not isinstance(node, nodes.Index):
            return None
        source = node.inputs[0]
        if isinstance(source, Parameter):
            parts = []
            for own in node.coordinates:
                if axis is not None and own.steps[axis]:
                    assert self._rows
                    if own.steps[axis] != 1 or own.offset is not self._rows.start:
                        return None
                elif not isinstance(own.offset, nodes.GroupIndex):
                    parts.append(own.offset)
                parts += [own.indices] if own.indices else []
            return parts
        within = self._row_axis(source)
        for nth, own in enumerate(node.coordinates):
            if nth == within:
                fits = axis is not None and axes.follows(own, axis)
            else:
                moves = axis is not None and own.steps[axis]
                fits = not own.indices and not moves and self._is_fixed(own.offset)
            if not fits:
                return None
        return [source] if self._has_row_shape(source) else None

    def _find_saved(self, node: Node, depth: int) -> frozenset[Node]:
        """The arrays with a row axis that must be saved to get this node, at the least cost."""
        if self._is_fixed(node) or node is self._indices:
            return frozenset()
        itself = frozenset([node])
        parts = self._parts(node) if depth < _MAX_DEPTH else None
        if parts is None:
            return itself
        saved = frozenset().union(*(self._saved_for(x, depth + 1) for x in parts))
        width = sum(nodes.fixed_size(x.shape) for x in saved if self._row_axis(x) is not None)
        return saved if width < nodes.fixed_size(node.shape) or not width else itself

    def _value(self, node: Node, depth: int) -> Node:
        if node not in self._values:
            self._values[node] = self._rebuilt(node, depth)
        return self._values[node]

    def _rebuilt(self, node: Node, depth: int) -> Node:
        graph, axis = self._graph, self._row_axis(node)
        shape: nodes.Shape = (self._length, *(n for n in node.shape if isinstance(n, int)))
        ndim = len(shape)

        def spread(x: Node) -> Node:
            value = self._value(x, depth + 1)
            return graph.arrange(value, shape, range(len(value.shape)))

        if node is self._indices or self._is_fixed(node):
            return conformed(
                graph, graph.group if node is self._indices else self._fixed(node), shape
            )
        if node in self._saved_for(node, depth):
            which = graph.arrange(self._listed(axis is not None), shape, [0])
            at = [graph.at(which, ndim), *(graph.along(own, ndim) for own in range(1, ndim))]
            return graph.index(self._save(node), shape, at)
        if isinstance(node, nodes.CheckIndex):
            length = self._fixed(node.inputs[1])
            return graph.checked_index(spread(node.inputs[0]), length, nodes.ARGUMENT_CHANGED)
        if isinstance(node, nodes.Map):
            return conformed(
                graph, graph.map(node.op, *map(spread, node.inputs), to=node.dtype), shape
            )
        assert isinstance(node, nodes.Index)
        source, at = node.inputs[0], []
        for nth, (offset, steps, indices) in enumerate(node.coordinates):
            if not isinstance(source, Parameter) and nth == self._row_axis(source):
                continue
            is_row = axis is not None and bool(steps[axis])
            if is_row or isinstance(offset, nodes.GroupIndex):
                terms = [graph.arrange(self._listed(is_row), shape, [0])]
            else:
                terms = [spread(offset)]
            terms += [spread(indices)] if indices else []
            kept_steps = (0, *(step for own, step in enumerate(steps) if own != axis))
            at.append(_coordinate(graph, kept_steps, terms))
        if isinstance(source, Parameter):
            return graph.index(source, shape, at)
        return graph.index(self._value(source, depth + 1), shape, [graph.along(0, ndim), *at])

    def _save(self, node: Node) -> Parameter:
        """Makes the first step write a value, with a row for each of its rows or for each group."""
        first, axis = self._first, self._row_axis(node)
        rest = [own for own in range(len(node.shape)) if own != axis]
        count = self._group_count if axis is None else self._row_count
        saved = Parameter(node.dtype, (count, *(node.shape[own] for own in rest)), name="saved")
        start = self._rows.start if self._rows and axis is not None else first.group
        ndim = len(node.shape)
        at = [first.along(axis, ndim, start), *(first.along(own, ndim) for own in rest)]
        first.write(saved, node, at)
        return saved


def _coordinate(graph: Graph, steps: tuple[int, ...], terms: list[Node]) -> Coordinate:
    """Adds up arrays of indices. Those that repeat one scalar become the offset."""
    scalars = [x.inputs[0] for x in terms if isinstance(x, nodes.Index) and not x.coordinates]
    arrays = [x for x in terms if not isinstance(x, nodes.Index) or x.coordinates]
    offset = graph.sum_of([graph.constant(0), *scalars])
    return Coordinate(offset, steps, graph.sum_of(arrays) if arrays else None)


class _Splitter(Copier):
    def __init__(
        self, graph: Graph, step: Step, offsets: Mapping[Node, Offsets], moved: Collection[Node]
    ) -> None:
        super().__init__(graph)
        self._group_count, self._offsets, self._moved = step.group_count, offsets, moved
        self.second_steps: dict[object, _SecondStep] = {}

    def rebuilt(self, node: Node) -> Node:
        if isinstance(node, nodes.Map):
            value = markers.expanded(self.graph, node.op, [*map(self, node.inputs)])
            if value:
                return conformed(self.graph, value, self.shape(node.shape))
        return super().rebuilt(node)

    def write(self, node: nodes.Write) -> None:
        if node not in self._moved:
            super().write(node)
            return
        graph, (target, values), at = self.graph, map(self, node.inputs), self.coordinates(node)
        rows, indices, row_count = None, at[0].offset, self._group_count
        if at[0].indices:
            rows = group_rows(values.shape[0], self._offsets)
            listed = axes.restricted(graph, at[0], [0]).indices
            assert rows
            assert listed
            indices, row_count = listed, self._offsets[rows.offsets].row_count
        key = graph.region, indices, target.shape[0]
        if key not in self.second_steps:
            sizes = self._group_count, row_count, target.shape[0]
            self.second_steps[key] = _SecondStep(graph, rows, indices, sizes)
        self.second_steps[key].add(target, values, at)


def transpose(
    step: Step, offsets: Mapping[Node, Offsets], moved: Collection[Node], position: Position
) -> tuple[Step, list[Transposed]]:
    """Takes the scatters in ``moved`` out of a step. Returns the rest, and a step for each target.

    Those later steps loop over the target's rows, so no two threads add to one row. The operations
    of ``ir/markers.py`` are expanded first, so that no value is stored that they would discard.
    """
    graph = new_graph(step.program.name, position)
    splitter = _Splitter(graph, step, offsets, moved)
    splitter.region(step.program.body)
    remove_dead_code(graph.program)
    second_steps = [own.finish() for own in splitter.second_steps.values()]
    return step._replace(program=graph.program), second_steps
