"""Writes the loop nests that fill stored arrays, check indices, and write results."""

from __future__ import annotations

import contextlib
import functools
import itertools
from collections.abc import Callable, Sequence

from raddle._compiler import ir
from raddle._compiler.arrays.ir import nodes
from raddle._compiler.arrays.ir.nodes import Node
from raddle._compiler.arrays.lowering import buffers
from raddle._compiler.arrays.lowering.buffers import ZERO, Buffer, Place, Point
from raddle._compiler.arrays.lowering.elements import Elements
from raddle._compiler.arrays.lowering.nests import Schedule
from raddle._compiler.ir import Const, DType, Operand, ops, vectors
from raddle._compiler.ir.vectors import Address

_INT64, _UINT64 = DType.INT64, DType.UINT64


def _follows_last_axis(view: nodes.Index) -> bool:
    return any(own.steps[-1] for own in view.coordinates)


def _may_repeat(node: nodes.Addressed, domain: nodes.Shape) -> bool:
    """Whether two positions of a scatter's domain may give the same element."""
    followed = {axis for own in node.coordinates for axis, step in enumerate(own.steps) if step}
    return (
        node.is_gather
        or any(sum(map(bool, own.steps)) > 1 for own in node.coordinates)
        or any(axis not in followed and length != 1 for axis, length in enumerate(domain))
    )


class ArrayWriter:
    def __init__(self, elements: Elements) -> None:
        self._elements, self._out = elements, elements.out

    def allocate(self, like: Node, is_for_sort: bool = False, dtype: DType | None = None) -> Buffer:
        buffer = buffers.new_buffer(self._out, dtype or like.dtype, like.shape, is_for_sort)
        buffers.reserve(self._out, buffer, self._elements.lengths(like.shape))
        return buffer

    def _each(
        self,
        shape: nodes.Shape,
        roots: Sequence[Node],
        body: Callable[[Point], None],
        are_computed: bool = False,
        schedule: Schedule | None = None,
    ) -> None:
        """Runs ``body`` at each point. It reads ``roots``, or computes them if ``are_computed``."""
        elements, lengths = self._elements, self._elements.lengths(shape)
        prepare = elements.prepare if are_computed else elements.prepare_values

        def tile(points: list[Point]) -> None:
            prepare((root, point) for point in points for root in roots)
            for point in points:
                body(point)

        members = [
            x for root in roots for x in ([root, *root.operands] if are_computed else [root])
        ]
        write = functools.partial(elements.run_nest, members, lengths, body=tile)
        schedule = schedule or elements.schedule(object(), members, lengths, write)
        if not schedule.if_short:
            write(schedule)
            return
        with self._out.branch(schedule.fills_vector(self._out, lengths)) as (full, short):
            with full:
                write(schedule)
            with short:
                write(schedule.if_short)

    def compute(self, arrays: Sequence[Node]) -> None:
        """Stores elementwise arrays of one shape, in one loop nest."""
        elements, lengths = self._elements, self._elements.lengths(arrays[0].shape)
        targets = [*map(self.allocate, arrays)]

        def body(point: Point) -> None:
            for node, target in zip(arrays, targets, strict=True):
                buffers.store(
                    self._out, target, lengths, point, elements.compute(node, point), True
                )

        with self._out.storing():
            self._each(arrays[0].shape, arrays, body, are_computed=True)
        elements.buffers.update(zip(arrays, targets, strict=True))

    def fill(self, target: Buffer, source: Node, lengths: Sequence[Operand] = ()) -> Buffer:
        """Stores a node's elements. ``lengths`` are those by which the target is laid out."""
        lengths = lengths or self._elements.lengths(source.shape)

        def body(point: Point) -> None:
            value = self._elements.value(source, point)
            buffers.store(self._out, target, lengths, point, value, fills_buffer=True)

        if not isinstance(source, nodes.Undefined):
            with self._out.storing():
                self._each(source.shape, [source], body)
        return target

    def move(self, target: Buffer, source: Buffer, lengths: Sequence[Operand]) -> None:
        """Copies between two buffers of one layout."""
        out, elements = self._out, self._elements

        def body(points: list[Point]) -> None:
            for point in points:
                value = buffers.load(out, source, lengths, point)
                buffers.store(out, target, lengths, point, value, fills_buffer=True)

        axis, last = target.order[-1], lengths[target.order[-1]]
        lanes = min(8, buffers.padded_length(int(last.value))) if isinstance(last, Const) else 8
        is_vector, lanes = out.target.has_vectors and lanes > 4, out.target.team or lanes
        with out.storing():
            elements.run_nest([], lengths, Schedule(axis, lanes) if is_vector else Schedule(), body)

    def scatter(self, node: nodes.Update | nodes.Write, target: Buffer, values: Node) -> None:
        elements, out = self._elements, self._out
        lengths = elements.lengths(node.inputs[0].shape)
        combine, may_repeat = node.combine, _may_repeat(node, values.shape)
        out.written.add(target.memory)

        def body(point: Point) -> None:
            value, at = elements.value(values, point), elements.locate(node.coordinates, point)
            if combine:
                value = out(combine, buffers.load(out, target, lengths, at), value)
            if not (target.is_private or combine):
                elements.prefetcher.result(target, lengths, at)
            # In a team, only the first lane stores a scalar, so what the others loaded is unused.
            buffers.store(out, target, lengths, at, value)
            if may_repeat and point.lanes:
                out.synchronize()

        schedule = self._scatter_schedule(node, values) if node.is_gather else None
        with out.storing() if target.is_private or combine else contextlib.nullcontext():
            self._each(values.shape, [values], body, schedule=schedule)

    def _scatter_schedule(self, node: nodes.Addressed, values: Node) -> Schedule:
        """Indices may repeat, so the lanes can only run along a row that one index selects."""
        width, last = values.shape[-1], node.coordinates[-1]
        is_row = last.steps[-1] == 1 and all(
            isinstance(x, nodes.Index) and not x.is_gather and not _follows_last_axis(x)
            for x in (own.indices for own in node.coordinates if own.indices)
        )
        if not (self._out.target.has_vectors and is_row and isinstance(width, int) and width >= 8):
            return Schedule()
        lanes = self._out.target.team or (8 if node.dtype.size == 8 or width == 8 else 16)
        return Schedule(len(values.shape) - 1, lanes)

    def concatenate(self, node: nodes.Concatenate) -> Buffer:
        elements, out, target = self._elements, self._out, self.allocate(node)
        lengths = elements.lengths(node.shape)
        # Masked stores are slow on some processors. The parts of a vector are stored in order, so
        # each may run on into the next, and the last into the buffer's spare bytes.
        may_overrun = len(node.shape) == 1 and not isinstance(node.shape[0], int)

        def store(part: Node, start: Operand, point: Point) -> None:
            places = list(point.places)
            place = places[node.axis]
            places[node.axis] = place._replace(base=out(ops.ADD, place.base, start))
            value = elements.value(part, point)
            buffers.store(out, target, lengths, point.at(places), value, may_overrun)

        start: Operand = ZERO
        with out.storing():
            for part in node.inputs:
                self._each(part.shape, [part], functools.partial(store, part, start))
                start = out(ops.ADD, start, elements.scalar(part.shape[node.axis]))
        return target

    def scan(self, node: nodes.Scan) -> Buffer:
        out, order = self._out, buffers.axis_order(node.shape)
        start = nodes.identity(node.op, node.dtype)
        neutral = Const(-0.0 if node.dtype.is_float and node.op is ops.ADD else start, node.dtype)
        is_short = isinstance(length := node.shape[node.axis], int) and length < 8
        with out.storing():
            if out.target.has_vectors and order[-1] == node.axis and not is_short:
                return self._scan_across_lanes(node, neutral)
            return self._scan_in_place(node, neutral)

    def _scan_across_lanes(self, node: nodes.Scan, neutral: Const) -> Buffer:
        """Scans each vector by itself, and then combines it with the total of those before it."""
        elements, out, axis, source = self._elements, self._out, node.axis, node.inputs[0]
        target, lengths = self.allocate(node), elements.lengths(node.shape)
        length = node.shape[axis]
        lanes = 8 if node.dtype.size == 8 or (isinstance(length, int) and length == 8) else 16
        lanes = out.target.team or lanes

        def rows(points: list[Point]) -> None:
            totals = [out.variable(neutral, lanes) for _ in points]

            def vectors_of_rows(parts: list[Point]) -> None:
                for part, (total, row) in itertools.product(
                    parts, zip(totals, points, strict=True)
                ):
                    at = part.at([*row.places[:axis], *part.places, *row.places[axis:]])
                    terms = out.snapshot(out.variable(elements.value(source, at), lanes))
                    own = out.scan_lanes(node.op, terms, neutral)
                    buffers.store(out, target, lengths, at, out(node.op, total, own), True)
                    out.assign(total, out(node.op, total, out.last_lane(own)))

            elements.run_nest([source], [lengths[axis]], Schedule(0, lanes), vectors_of_rows)

        elements.run_nest([source], [*lengths[:axis], *lengths[axis + 1 :]], Schedule(), rows)
        return target

    def _scan_in_place(self, node: nodes.Scan, neutral: Const) -> Buffer:
        """Stores the terms, and then folds them one after another."""
        elements, out, axis = self._elements, self._out, node.axis
        target, lengths = (
            self.fill(self.allocate(node), node.inputs[0]),
            elements.lengths(node.shape),
        )

        def body(points: list[Point]) -> None:
            totals = [out.variable(neutral, point.lanes) for point in points]
            with out.loop(ZERO, lengths[axis]) as step:
                for total, point in zip(totals, points, strict=True):
                    at = point.at([*point.places[:axis], Place(step), *point.places[axis:]])
                    out.assign(total, out(node.op, total, buffers.load(out, target, lengths, at)))
                    buffers.store(out, target, lengths, at, total, fills_buffer=True)

        contiguous, others = target.order[-1], [*lengths[:axis], *lengths[axis + 1 :]]
        last, schedule = lengths[contiguous], Schedule()
        if (
            out.target.has_vectors
            and contiguous != axis
            and not (isinstance(last, Const) and last.value < 8)
        ):
            schedule = Schedule(contiguous - (contiguous > axis), out.target.team or 8)
        elements.run_nest([], others, schedule, body)
        return target

    def argsort(self, node: nodes.ArgSort) -> Buffer:
        elements, out = self._elements, self._out
        keys = self.fill(self.allocate(node, True, _UINT64), node.inputs[0])
        order, lengths = self.allocate(node, True), elements.lengths(node.shape)
        first, end = map(elements.scalar, node.inputs[1:])

        def sort_rows(points: list[Point]) -> None:
            for point in points:
                row = Point((*point.places, Place(ZERO)))
                addresses = (buffers.address_of(out, own, lengths, row) for own in (keys, order))
                out.append(vectors.Sort, *addresses, lengths[-1], first, end, cost=400)

        with out.storing():
            elements.run_nest([], lengths[:-1], Schedule(), sort_rows)
        return order

    def filter(self, node: nodes.Filter) -> Buffer:
        elements, out, mask = self._elements, self._out, node.inputs[0]
        target = buffers.new_buffer(out, _INT64, mask.shape if out.target.team else node.shape)
        buffers.reserve(out, target, elements.lengths(mask.shape))
        count = out.variable(ZERO)

        def body(point: Point) -> None:
            is_kept = elements.value(mask, point)
            if point.lanes:
                active = out.first_lanes(point.active or Const(point.lanes), point.lanes)
                is_kept = out(ops.AND, is_kept, active)
            address = Address(target.memory, out(ops.MULTIPLY, count, _INT64.size))
            position = elements.position(point.places[0], point.lanes)
            out.append(vectors.Compress, address, position, is_kept, cost=4)
            out.assign(count, out(ops.ADD, count, out.count(is_kept)))

        with out.storing():
            self._each(mask.shape, [mask], body)
        # The result's length came from an earlier pass over the mask. If another thread has changed
        # the mask since then, the two counts differ, and later loops would read unwritten indices.
        is_unchanged = out(ops.EQUAL, count, elements.scalar(node.shape[0]))
        check = ir.Check(out.position, RuntimeError, nodes.ARGUMENT_CHANGED)
        out.fail_unless(is_unchanged, check)
        return target

    def check_index(self, node: nodes.CheckIndex) -> None:
        """On the CPU, keeps a private copy of the indices, which other threads cannot change.

        A GPU's program clamps an array of indices wherever it reads them, and needs no copy.
        """
        elements, out, indices = self._elements, self._out, node.inputs[0]
        length = elements.scalar(node.inputs[1])

        def checked(point: Point) -> tuple[Operand, Operand, Operand]:
            given = index = out.cast(elements.value(indices, point), _INT64)
            if indices.dtype.is_signed:
                index = out(ops.SELECT, out(ops.LESS, given, 0), out(ops.ADD, given, length), given)
            return given, index, out(ops.LESS, out.cast(index, _UINT64), out.cast(length, _UINT64))

        if not node.shape:
            given, elements.scalars[node], is_valid = checked(Point())
            out.fail_unless(is_valid, node.check, given, length)
            return
        target = None if out.target.team else self.allocate(node)
        lengths = elements.lengths(node.shape)
        # A team votes only once, after the loop.
        lanes = out.target.team if out.target.has_shuffles and out.target.team > 1 else 0
        has_bad = out.variable(Const(False, DType.BOOL), lanes)

        def body(point: Point) -> None:
            _, index, is_valid = checked(point)
            is_bad = out(ops.XOR, is_valid, True)
            if point.active:
                is_bad = out(ops.AND, is_bad, out.first_lanes(point.active, point.lanes))
            is_bad = is_bad if lanes else out.fold_lanes(ops.OR, is_bad)
            out.assign(has_bad, out(ops.OR, has_bad, is_bad))
            if target:
                buffers.store(out, target, lengths, point, index, fills_buffer=True)

        def report(point: Point) -> None:
            given, _, is_valid = checked(point)
            out.fail_unless(is_valid, node.check, given, length)

        schedule = None if out.target.has_shuffles else Schedule()
        self._each(node.shape, [indices], body, schedule=schedule)
        with out.branch(out.fold_lanes(ops.OR, has_bad), 0) as (failed, _), failed:
            saved, elements.max_points = elements.max_points, 1
            self._each(node.shape, [indices], report, schedule=Schedule())
            elements.max_points = saved
            out.fail(ir.Check(out.position, RuntimeError, nodes.ARGUMENT_CHANGED))
        if target:
            elements.buffers[node] = target
