"""Writes the loops over a shape, with one axis in SIMD lanes and short axes unrolled."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from raddle._compiler.arrays.lowering.buffers import ZERO, Place, Point
from raddle._compiler.arrays.lowering.writer import LoopWriter
from raddle._compiler.ir import Argument, Const, Operand, ops

# A long loop is cut into blocks of about this many points for each lane, or of this many iterations
# if it encloses another long loop.
BLOCK, _OUTER_BLOCK = 256, 16
# The most points that one iteration handles, which is about the accumulators that fit in registers.
MAX_POINTS = 8

Body = Callable[[list[Point]], None]


class Schedule(NamedTuple):
    vector_axis: int | None = None
    lanes: int = 0
    # Whether the loop over the vector axis encloses the others, which can then reuse its loads.
    is_outermost: bool = False
    # The schedule to run instead if the vector axis does not fill a vector.
    if_short: Schedule | None = None
    # Whether the axis fits in one vector, and so needs no loop. No lane may be active.
    is_one_vector: bool = False

    def fills_vector(self, out: LoopWriter, lengths: Sequence[Operand]) -> Operand:
        assert self.vector_axis is not None
        is_one_vector = self.if_short and self.if_short.is_one_vector
        return out(
            ops.LESS if is_one_vector else ops.LESS_EQUAL, self.lanes, lengths[self.vector_axis]
        )


class _Span(NamedTuple):
    """The part of one axis that a point covers."""

    place: Place
    active: Operand | None = None


def is_long(length: Operand) -> bool:
    return not isinstance(length, Const) or length.value > 16 * BLOCK


def needs_blocks(lengths: Sequence[Operand]) -> bool:
    """Whether a nest may have so many points that a sum must be added in blocks."""
    known = [x.value for x in lengths if isinstance(x, Const)]
    return len(known) < len(lengths) or math.prod(known) > 16 * BLOCK


def lanes_for(length: Operand, most: int) -> int:
    if isinstance(length, Const):
        return min(most, 1 << (int(length.value) - 1).bit_length())
    return most


def candidates(
    lengths: Sequence[Operand], lanes: int, may_be_scalar: bool, is_fold: bool
) -> list[Schedule]:
    found = []
    for axis, length in reversed(list(enumerate(lengths))):
        if not isinstance(length, Const) or length.value > 2:
            found.append(Schedule(axis, lanes_for(length, lanes)))
    variable = [axis for axis, length in enumerate(lengths) if not isinstance(length, Const)]
    if is_fold and len(variable) > 1:
        found += [Schedule(axis, lanes, is_outermost=True) for axis in reversed(variable)]
    is_small = all(isinstance(length, Const) and length.value <= 4 for length in lengths)
    return [*found, Schedule()] if may_be_scalar or is_small or not found else found


def cheapest(costs: dict[Schedule, float], lengths: Sequence[Operand]) -> Schedule:
    """Returns the cheapest schedule.

    An axis of a shared argument may be shorter than a vector at run time. If the schedule
    vectorizes one, another that costs under twice as much becomes its ``if_short``.
    """
    best, *others = sorted(costs, key=costs.__getitem__)
    axis = best.vector_axis
    if axis is not None and isinstance(lengths[axis], Argument):
        rivals = (x for x in others if x.vector_axis != axis and costs[x] < 2 * costs[best])
        return best._replace(if_short=next(rivals, None))
    return best


class Nest:
    """A loop nest, whose body gets the points of one iteration. Scalar points come in C order."""

    def __init__(
        self,
        out: LoopWriter,
        lengths: Sequence[Operand],
        schedule: Schedule,
        max_points: int = MAX_POINTS,
        end_block: Callable[[], None] | None = None,
        most_vectors: int = 1,
    ) -> None:
        """``end_block`` writes what runs between two blocks of a long axis.

        An iteration covers up to ``most_vectors`` of a variable axis, of which some may be idle.
        """
        self._out, self._lengths, self._schedule = out, lengths, schedule
        self._end_block = end_block
        self._unrolled: dict[int, list[_Span]] = {}
        vector_axis, room = schedule.vector_axis, max_points
        others = [axis for axis in range(len(lengths)) if axis != vector_axis]
        self._tile = 1
        if vector_axis is not None and not is_long(lengths[vector_axis]):
            self._tile = max_points
            room //= max(1, -(-int(lengths[vector_axis].value) // schedule.lanes))  # type: ignore[union-attr]
        while others and isinstance(length := lengths[others[-1]], Const) and length.value <= room:
            self._unrolled[others.pop()] = [
                _Span(Place(Const(n))) for n in range(int(length.value))
            ]
            room //= max(1, int(length.value))
        self._vector_count = max(1, min(most_vectors, room))
        self._looped = others
        if vector_axis is not None:
            self._looped.insert(0 if schedule.is_outermost else len(others), vector_axis)
        self._blocks = self._block_sizes()

    def _block_sizes(self) -> dict[int, int]:
        """The iterations in each block, for the axes that are cut into blocks."""
        lengths, vector_axis = self._lengths, self._schedule.vector_axis
        if not self._end_block:
            long_axes = [axis for axis in self._looped if is_long(lengths[axis])]
            return dict.fromkeys(long_axes[:-1], _OUTER_BLOCK)
        blocks = {}
        # About how many terms each lane adds in one iteration of the axis.
        terms = math.prod(map(len, self._unrolled.values()))
        for axis in reversed(self._looped) if needs_blocks(lengths) else ():
            length, step = lengths[axis], self._schedule.lanes if axis == vector_axis else 1
            if isinstance(length, Const) and not is_long(length):
                total = terms * math.ceil(length.value / step)
                if total <= BLOCK or axis == vector_axis:
                    terms = total
                    continue
            blocks[axis], terms = max(1, BLOCK // max(terms, 1)), BLOCK // _OUTER_BLOCK
        return blocks

    def run(self, body: Body) -> None:
        if ZERO not in self._lengths:
            self._loops(self._looped, self._unrolled, body)

    def _loops(self, axes: list[int], spans: dict[int, list[_Span]], body: Body) -> None:
        if not axes:
            body(self._points(spans))
            return
        out, axis, length = self._out, axes[0], self._lengths[axes[0]]
        is_vector = axis == self._schedule.vector_axis
        step = self._schedule.lanes if is_vector else 1

        def inner(own: list[_Span]) -> None:
            self._loops(axes[1:], {**spans, axis: own}, body)

        if is_vector and isinstance(length, Const) and not is_long(length):
            self._tiles(int(length.value), inner)
            return
        if is_vector and self._schedule.is_one_vector:
            inner([_Span(Place(ZERO, 1), length)])
            return
        count = self._vector_count if is_vector else 1
        loop = out.loop(ZERO, length, step * count)
        if block := self._blocks.get(axis):
            end_block = self._end_block or (lambda: None)
            loop = out.blocked_loop(length, step * count, max(1, block // count), end_block)
        with loop as first:
            if not is_vector:
                inner([_Span(Place(first))])
                return
            starts = [out(ops.ADD, first, nth * step) for nth in range(count)]
            lefts = [out(ops.SUBTRACT, length, at) for at in starts]
            pairs = zip(starts, lefts, strict=True)
            inner([_Span(Place(at, 1), out(ops.MINIMUM, left, step)) for at, left in pairs])

    def _tiles(self, length: int, inner: Callable[[list[_Span]], None]) -> None:
        """Covers a fixed axis with tiles of whole vectors, and then one tile for the rest."""
        out, lanes = self._out, self._schedule.lanes
        width = self._tile * lanes

        def tile(start: Operand, size: int) -> list[_Span]:
            return [
                _Span(
                    Place(out(ops.ADD, start, n), 1), Const(size - n) if size - n < lanes else None
                )
                for n in range(0, size, lanes)
            ]

        whole = length - length % width if length > width else 0
        if whole:
            with out.loop(ZERO, Const(whole), width) as start:
                inner(tile(start, width))
        if length > whole:
            inner(tile(Const(whole), length - whole))

    def _points(self, spans: dict[int, list[_Span]]) -> list[Point]:
        vector_axis, lanes = self._schedule.vector_axis, self._schedule.lanes
        return [
            Point(
                tuple(span.place for span in chosen),
                lanes,
                None if vector_axis is None else chosen[vector_axis].active,
            )
            for chosen in itertools.product(*(spans[axis] for axis in range(len(spans))))
        ]
