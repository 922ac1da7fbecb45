"""Writes one loop nest for several reductions over equal lengths."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from raddle._compiler.arrays.ir import nodes
from raddle._compiler.arrays.ir.lengths import upper_bound
from raddle._compiler.arrays.lowering import nests
from raddle._compiler.arrays.lowering.buffers import ZERO, Point
from raddle._compiler.arrays.lowering.nests import Schedule
from raddle._compiler.ir import Const, DType, Operand, Var, ops

if TYPE_CHECKING:
    from raddle._compiler.arrays.lowering.protocol import ElementSource


def fold_together(
    elements: ElementSource, requests: Sequence[tuple[nodes.Reduce, Point]]
) -> list[Operand]:
    """If the points are single elements, the lanes may run along a reduced axis."""
    first, point = requests[0]
    extents = tuple(first.inputs[0].shape[axis] for axis in first.axes)
    lengths, most_terms = elements.lengths(extents), _most_terms(elements, extents)
    sources = [*dict.fromkeys(node.inputs[0] for node, _ in requests)]

    def write(schedule: Schedule) -> list[Operand]:
        is_short = most_terms <= nests.BLOCK * max(schedule.lanes, 1)
        is_long = nests.needs_blocks(lengths) and not is_short
        folds = [_Fold(elements, *request, schedule.lanes, is_long) for request in requests]

        def body(points: list[Point]) -> None:
            terms = [
                (fold, inner, fold.point_in_source(inner)) for inner in points for fold in folds
            ]
            elements.prepare_values((fold.node.inputs[0], at) for fold, _, at in terms)
            for fold, inner, at in terms:
                fold.add(inner, at)

        def end_block() -> None:
            for fold in folds:
                fold.end_block()

        elements.run_nest(sources, lengths, schedule, body, None if is_short else end_block)
        return [fold.result() for fold in folds]

    if point.lanes:
        return write(Schedule())
    key = "fold", *dict.fromkeys(node for node, _ in requests)
    rounds = any(x.dtype.is_float and x.op in (ops.ADD, ops.MULTIPLY) for x, _ in requests)
    schedule = elements.schedule(key, sources, lengths, write, is_fold=True, is_exact=not rounds)
    if not schedule.if_short:
        return write(schedule)
    out, schedules = elements.out, (schedule, schedule.if_short)
    results = [out.variable(Const(0, node.dtype)) for node, _ in requests]
    with out.branch(schedule.fills_vector(out, lengths)) as sides:
        for side, own in zip(sides, schedules, strict=True):
            with side:
                for result, value in zip(results, write(own), strict=True):
                    out.assign(result, value)
    return [*map(out.snapshot, results)]


def _most_terms(elements: ElementSource, extents: nodes.Shape) -> float:
    """Bounds the terms of a fold on a GPU, where a sum without blocks needs fewer registers."""
    if not elements.out.target.team:
        return math.inf
    limit = elements.plan.limit
    bounds = [limit.usual if limit and x is limit.length else upper_bound(x) for x in extents]
    return math.prod(max(x, 1) if isinstance(x, int) else math.inf for x in bounds)


class _Fold:
    """The accumulators of one reduction at one point."""

    def __init__(
        self, elements: ElementSource, node: nodes.Reduce, point: Point, lanes: int, is_long: bool
    ) -> None:
        self._elements, self.node, self._point = elements, node, point
        self._is_across_lanes, out, dtype = lanes > 0, elements.out, node.inputs[0].dtype
        self._start = Const(nodes.identity(node.op or ops.MINIMUM, dtype), dtype)
        source = node.inputs[0]
        # The true lanes of a mask are counted in one instruction, with no vector of integers. On
        # a GPU, that is a vote of the team, which costs more than an addition in each lane.
        is_cast = isinstance(source, nodes.Map) and source.op is ops.CAST
        self._counts = (
            self._is_across_lanes
            and not out.target.team
            and (node.op, dtype) == (ops.ADD, DType.INT64)
            and is_cast
            and source.inputs[0].dtype is DType.BOOL
            and source in elements.plan.inlined
        )
        lanes = 0 if self._counts else lanes or point.lanes
        self._partial = out.variable(self._start, lanes)
        self._position = None if node.op else out.variable(ZERO, lanes)
        # A long sum of floats is added in blocks, which keeps its rounding error small.
        self._total: Var | None = None
        if node.op is ops.ADD and dtype.is_float and is_long:
            wide = DType.FLOAT64 if out.target.has_float64 and not point.lanes else dtype
            self._total = out.variable(Const(0, wide), lanes)

    def point_in_source(self, inner: Point) -> Point:
        reduced, kept = iter(inner.places), iter(self._point.places)
        axes = range(len(self.node.inputs[0].shape))
        places = [next(reduced if axis in self.node.axes else kept) for axis in axes]
        return (inner if inner.lanes else self._point).at(places)

    def add(self, inner: Point, at: Point) -> None:
        elements, out, op = self._elements, self._elements.out, self.node.op
        source, old = self.node.inputs[0], self._partial
        mask = out.first_lanes(inner.active, inner.lanes) if inner.active else None
        if self._counts:
            flags = out(
                ops.AND,
                elements.value(source.inputs[0], at),
                out.first_lanes(inner.active or Const(inner.lanes), inner.lanes),
            )
            out.assign(old, out(ops.ADD, old, out.count(flags)))
            return
        is_product = isinstance(source, nodes.Map) and source.op is ops.MULTIPLY
        if (
            op is ops.ADD
            and source.dtype.is_float
            and is_product
            and source in elements.plan.inlined
        ):
            new = out(ops.FMA, *(elements.value(x, at) for x in source.inputs), old)
        elif op:
            new = out(op, old, elements.value(source, at))
        else:
            assert self._position
            new = elements.value(source, at)
            is_less = out(ops.LESS, new, old)
            mask = out(ops.AND, is_less, mask) if mask else is_less
            position = elements.position(inner.places[0], inner.lanes)
            out.assign(self._position, out(ops.SELECT, mask, position, self._position))
        out.assign(old, out(ops.SELECT, mask, new, old) if mask else new)

    def _folded(self) -> Operand:
        out = self._elements.out
        partial = out.snapshot(self._partial)
        return (
            out.fold_lanes(self.node.op or ops.MINIMUM, partial)
            if self._is_across_lanes
            else partial
        )

    def end_block(self) -> None:
        out, total = self._elements.out, self._total
        if total:
            out.assign(total, out(ops.ADD, total, out.cast(self._partial, total.dtype)))
            out.assign(self._partial, self._start)

    def result(self) -> Operand:
        out = self._elements.out
        if self._total:
            earlier = out.cast(self._total, self.node.dtype)
            out.assign(self._partial, out(ops.ADD, self._partial, earlier))
        if not self._position:
            return self._folded()
        if not self._is_across_lanes:
            return out.snapshot(self._position)
        is_least = out(ops.EQUAL, self._partial, self._folded())
        return out.fold_lanes(ops.MINIMUM, out(ops.SELECT, is_least, self._position, 2**63 - 1))
