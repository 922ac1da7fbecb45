"""Turns a program into the programs that run its long groups in pieces.

This works if each array with a row for each of the group's rows is computed row by row, so that
rows meet only in reductions. The *level* of a value is the length of the longest chain of such
reductions that it needs. One *phase* for each level runs on every piece: it recomputes the rows,
reads the totals of the earlier levels, and writes the piece's partial reductions, which
``segment_reduce`` then combines. A last phase writes each long group's results of fixed shape.
"""

from __future__ import annotations

import copy
import math
from typing import NamedTuple

from raddle._compiler.arrays.ir import axes, nodes
from raddle._compiler.arrays.ir.copying import Copier
from raddle._compiler.arrays.ir.graph import Graph, is_constant, unit_steps
from raddle._compiler.arrays.ir.lengths import GroupRows, rows_of_group
from raddle._compiler.arrays.ir.nodes import Coordinate, Node, Parameter, Program, Region, Shape
from raddle._compiler.arrays.passes.dead_code import remove_dead_code
from raddle._compiler.ir import DType, Position, ops

_INT64 = DType.INT64
_NO_LIMIT = 2**62
_REDUCTIONS = {ops.ADD: "sum", ops.MULTIPLY: "prod", ops.MINIMUM: "min", ops.MAXIMUM: "max"}
_BOOL_REDUCTIONS = {ops.AND: "min", ops.OR: "max"}
# Each level takes a launch and a pass over the rows, so a longer chain is left uncut.
_MAX_LEVELS = 8


class Partials(NamedTuple):
    """A matrix with a row for each piece, which holds all of a level's reductions of one kind."""

    reduction: str
    dtype: DType
    width: int


class Phase(NamedTuple):
    """After the original program's arguments, its launch passes these:

    - the long groups, the segments of their pieces, and each piece's segment;
    - the number of items in a chunk, and in the launch;
    - the totals of every earlier phase's partials, and then its own partials.
    """

    program: Program
    # Whether the launch has an item for each piece, and not for each long group.
    is_per_piece: bool
    partials: list[Partials]


def cuttable_rows(program: Program) -> GroupRows | None:
    """Returns the rows that the program can run in pieces, if there are such rows."""
    found = [*nodes.walk(program.body)]
    arrays = [*found, *(x for own in found if isinstance(own, nodes.If) for x in own.outputs)]
    lengths = {n for x in arrays for n in nodes.variable_lengths(x.shape)}
    lengths = {n for n in lengths if not isinstance(n, nodes.Number)}
    rows = rows_of_group(lengths.pop()) if len(lengths) == 1 else None
    if not rows or any(x.shape.count(rows.length) > 1 for x in arrays):
        return None
    can_cut = all(_is_row_by_row(x, rows.length) for x in found)
    if not can_cut or not _have_own_elements(program, rows.length):
        return None
    return rows if max(_levels(program, rows.length).values()) <= _MAX_LEVELS else None


def _domain(node: Node) -> Shape:
    """The shape that a node's loop runs over."""
    if isinstance(node, nodes.Update | nodes.Write):
        return node.inputs[1].shape
    return node.inputs[0].shape if isinstance(node, nodes.Reduce) else node.shape


def _reduces_rows(node: Node, length: Node) -> bool:
    return isinstance(node, nodes.Reduce) and length in _domain(node) and length not in node.shape


def _reduction_name(node: nodes.Reduce) -> str | None:
    known = _BOOL_REDUCTIONS if node.dtype is DType.BOOL else _REDUCTIONS
    return known.get(node.op or ops.MINIMUM)


def _is_row_by_row(node: Node, length: Node) -> bool:
    domain = _domain(node)
    match node:
        case nodes.Loop() | nodes.Filter():
            return False
        case nodes.Reduce() if _reduces_rows(node, length):
            return not nodes.variable_lengths(node.shape) and _reduction_name(node) is not None
        case nodes.Index() | nodes.Update() if length in node.inputs[0].shape:
            along_rows = node.coordinates[node.inputs[0].shape.index(length)]
            return length in domain and axes.follows(along_rows, domain.index(length))
        case nodes.Update():
            return length not in domain
        case nodes.Concatenate() | nodes.Scan():
            return all(x.shape[node.axis] is not length for x in (node, *node.inputs))
        case nodes.ArgSort():
            return domain[-1] is not length
        case nodes.Search():
            return length not in node.inputs[0].shape
    return True


def _have_own_elements(program: Program, length: Node) -> bool:
    """Whether no two pieces of one phase write the same element."""
    first_rows: dict[Node, Node] = {}
    for node in nodes.walk(program.body):
        if not isinstance(node, nodes.Write) or length not in (domain := _domain(node)):
            continue
        if not node.coordinates:
            return False
        offset, steps, indices = node.coordinates[0]
        if program.chunks and offset is program.chunks.current:
            continue
        # A scatter by whole-array indices that needs no chunks never repeats an index.
        if indices and is_constant(offset, 0) and not any(steps):
            continue
        follows_rows = not indices and steps == unit_steps(domain.index(length), len(domain))
        if not follows_rows or first_rows.setdefault(node.inputs[0], offset) is not offset:
            return False
    return True


def _levels(program: Program, length: Node) -> dict[Node, int]:
    levels: dict[Node, int] = {}

    def visit(region: Region, least: int) -> None:
        for node in region.nodes:
            level = max([least, *(levels.get(x, 0) for x in node.operands)])
            levels[node] = level + _reduces_rows(node, length)
            if isinstance(node, nodes.If):
                for inner in node.regions:
                    visit(inner, level)
                for nth, output in enumerate(node.outputs):
                    results = (levels.get(own.results[nth], 0) for own in node.regions)
                    levels[output] = max(level, *results)

    visit(program.body, 0)
    return levels


def phases(program: Program, piece_rows: int, has_float64: bool, position: Position) -> list[Phase]:
    """The program must have ``cuttable_rows``."""
    program, length = _prepared(program, position)
    levels = _levels(program, length)
    layout, found = _Layout(levels, length, has_float64), []
    has_row_effects = {
        level for x, level in levels.items() if x.has_effect and length in _domain(x)
    }
    for level in sorted(has_row_effects | layout.partials.keys()):
        builder = _PhaseBuilder(program, length, levels, layout, level, position)
        found.append(builder.per_piece(piece_rows))
    if any(x.has_effect and length not in _domain(x) for x in levels):
        last = max(levels.values())
        found.append(_PhaseBuilder(program, length, levels, layout, last, position).per_group())
    return found


def _graph_like(program: Program, position: Position) -> Graph:
    """An empty graph whose launch starts with the arguments of another program."""
    made = Program(program.name, parameters=[*program.parameters], slot_count=program.slot_count)
    return Graph(made, position, limit=_NO_LIMIT)


def _prepared(program: Program, position: Position) -> tuple[Program, Node]:
    """Finds the first minimum of the rows by two reductions, and drops the proved checks.

    Returns the copy of the program, and the length of its rows.
    """
    rows, graph = cuttable_rows(program), _graph_like(program, position)
    assert rows
    length = rows.length

    class Rewriter(Copier):
        def rebuilt(self, node: Node) -> Node:
            if node in program.proved:
                return graph.constant(True, DType.BOOL)
            if not (isinstance(node, nodes.Reduce) and not node.op and _reduces_rows(node, length)):
                return super().rebuilt(node)
            keys, count = self(node.inputs[0]), self(length)
            kept = [axis for axis in range(len(keys.shape)) if axis not in node.axes]
            least = graph.arrange(graph.reduce(ops.MINIMUM, keys, node.axes), keys.shape, kept)
            numbers = graph.arrange(graph.iota(count), keys.shape, node.axes)
            candidates = graph.map(ops.SELECT, graph.map(ops.EQUAL, keys, least), numbers, count)
            # The totals are arbitrary after a failed check, but the result is a trusted index.
            first = graph.reduce(ops.MINIMUM, candidates, node.axes)
            return graph.map(ops.CLAMP_INDEX, first, count)

    graph.program.chunks = chunks = program.chunks
    rewriter = Rewriter(graph, {chunks.current: chunks.current} if chunks else {})
    rewriter.region(program.body)
    return graph.program, rewriter(length)


class _Layout:
    """Gives each reduction over the rows its columns in a matrix of partials."""

    def __init__(self, levels: dict[Node, int], length: Node, has_float64: bool) -> None:
        self.partials: dict[int, list[Partials]] = {}
        # For each reduction, the level that computes it, its matrix there, and its first column.
        self.places: dict[Node, tuple[int, int, int]] = {}
        for node, level in levels.items():
            if isinstance(node, nodes.Reduce) and _reduces_rows(node, length):
                self._add(node, level - 1, has_float64)

    def _add(self, node: nodes.Reduce, level: int, has_float64: bool) -> None:
        name, dtype, own = _reduction_name(node), node.dtype, self.partials.setdefault(level, [])
        assert name
        if not dtype.is_float and dtype is not DType.UINT64:
            dtype = _INT64
        elif dtype.is_float and name == "sum" and has_float64:
            dtype = DType.FLOAT64
        nth = next((nth for nth, x in enumerate(own) if x[:2] == (name, dtype)), len(own))
        if nth == len(own):
            own.append(Partials(name, dtype, 0))
        self.places[node] = level, nth, own[nth].width
        own[nth] = own[nth]._replace(width=own[nth].width + nodes.fixed_size(node.shape))


class _PhaseBuilder(Copier):
    """Copies the work of one level. What a later level computes is undefined, and is never used."""

    def __init__(
        self,
        program: Program,
        length: Node,
        levels: dict[Node, int],
        layout: _Layout,
        level: int,
        position: Position,
    ) -> None:
        super().__init__(graph := _graph_like(program, position))
        self._original, self._length = program, length
        self._levels, self._layout, self._level = levels, layout, level
        self._long_groups, self._piece_offsets, self._owners = (
            graph.parameter(name, _INT64, [None]) for name in ("long_groups", "pieces", "owners")
        )
        current = nodes.GroupIndex(_INT64, ())
        self._chunks = nodes.Chunks(current, graph.number(_INT64), graph.number(_INT64))
        if program.chunks:
            self.copies[program.chunks.current] = current
        self._matrices = {
            (own, nth): graph.parameter(f"partials{own}_{nth}", x.dtype, [None, x.width])
            for own in sorted(layout.partials)
            for nth, x in enumerate(layout.partials[own])
            if own <= level
        }
        # The position of the group among the long groups.
        self._owner = graph.group
        # In a phase for each piece, its first row within the group, and the most rows that it has.
        self._piece: tuple[Node, int] | None = None

    def per_piece(self, piece_rows: int) -> Phase:
        graph = self.graph
        self._owner = self._item(self._owners, graph.group)
        nth = graph.map(ops.SUBTRACT, graph.group, self._item(self._piece_offsets, self._owner))
        self._piece = graph.map(ops.MULTIPLY, nth, piece_rows), piece_rows
        return Phase(self._copied(), True, self._layout.partials.get(self._level, []))

    def per_group(self) -> Phase:
        return Phase(self._copied(), False, [])

    def _item(self, vector: Parameter, nth: Node) -> Node:
        return self.graph.index(vector, (), [self.graph.at(nth, 0)])

    def _copied(self) -> Program:
        self.copies[self._original.group] = self._item(self._long_groups, self._owner)
        self.region(self._original.body)
        remove_dead_code(program := self.graph.program)
        if any(self._chunks.current in x.operands for x in nodes.walk(program.body)):
            program.chunks = self._chunks
        return program

    def _copy_length(self) -> Node:
        graph, whole = self.graph, super().rebuilt(self._length)
        self._row_count = whole
        if self._piece:
            first, most = self._piece
            # The lower bound never applies, but shows that the count fits in 32 bits.
            left = graph.map(ops.MAXIMUM, graph.map(ops.SUBTRACT, whole, first), 0)
            self._row_count = graph.map(ops.MINIMUM, left, most)
        return whole

    def shape(self, shape: Shape) -> Shape:
        """An axis of rows gets the piece's length. Used as a number, the length is the group's."""
        return nodes.replaced_shape(
            shape, lambda x: self._row_count if x is self._length else self(x)
        )

    def coordinates(self, node: nodes.Addressed) -> list[Coordinate]:
        """Moves on to the piece's first row, except in an array that has only the piece's rows."""
        graph, found, domain = self.graph, super().coordinates(node), _domain(node)
        if self._piece and self._length in domain:
            axis, (first, _) = domain.index(self._length), self._piece
            for nth, (own, extent) in enumerate(zip(found, node.inputs[0].shape, strict=True)):
                if extent is not self._length:
                    skipped = graph.map(ops.MULTIPLY, first, own.steps[axis])
                    found[nth] = own._replace(offset=graph.map(ops.ADD, own.offset, skipped))
        return found

    def write(self, node: nodes.Write) -> None:
        if self._length in _domain(node):
            is_due = self._piece is not None and self._levels[node] == self._level
        else:
            is_due = self._piece is None
        if is_due:
            super().write(node)

    def rebuilt(self, node: Node) -> Node:
        graph = self.graph
        if place := self._layout.places.get(node):
            if place[0] < self._level:
                return self._total(node, *place)
            if place[0] == self._level:
                self._write_partial(node, *place)
        has_rows = self._length in node.shape
        if self._levels[node] > self._level or (has_rows and not self._piece):
            return graph.append(nodes.Undefined(node.dtype, self.shape(node.shape)))
        if node is self._length:
            return self._copy_length()
        if isinstance(node, nodes.Iota) and has_rows and self._piece:
            return graph.map(ops.ADD, graph.iota(self._row_count), self._piece[0])
        if not has_rows or isinstance(node, nodes.Map | nodes.Index):
            return super().rebuilt(node)
        made = copy.copy(node)
        made.bound = None
        made.replace_operands(self)
        made.shape = self.shape(node.shape)
        if isinstance(made, nodes.Update) and isinstance(node, nodes.Update):
            made.coordinates = (*self.coordinates(node),)
        return graph.add(made)

    def _columns(self, row: Node, first_column: int, shape: Shape) -> list[Coordinate]:
        lengths = [length for length in shape if isinstance(length, int)]
        steps = tuple(math.prod(lengths[axis + 1 :]) for axis in range(len(shape)))
        return [
            self.graph.at(row, len(shape)),
            Coordinate(self.graph.constant(first_column), steps),
        ]

    def _write_partial(self, node: Node, level: int, nth: int, column: int) -> None:
        assert isinstance(node, nodes.Reduce)
        graph, matrix = self.graph, self._matrices[level, nth]
        partial = graph.cast(graph.reduce(node.op, self(node.inputs[0]), node.axes), matrix.dtype)
        graph.write(matrix, partial, self._columns(graph.group, column, node.shape))

    def _total(self, node: Node, level: int, nth: int, column: int) -> Node:
        at = self._columns(self._owner, column, node.shape)
        total = self.graph.index(self._matrices[level, nth], node.shape, at)
        return self.graph.cast(total, node.dtype)
