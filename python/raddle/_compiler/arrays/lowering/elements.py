"""Computes one element of any array, or one for each lane, from the arrays that are stored."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from raddle._compiler import ir
from raddle._compiler.arrays.ir import nodes
from raddle._compiler.arrays.ir.nodes import Coordinate, Node
from raddle._compiler.arrays.lowering import buffers, nests
from raddle._compiler.arrays.lowering.buffers import ZERO, Buffer, Place, Point
from raddle._compiler.arrays.lowering.nests import Schedule
from raddle._compiler.arrays.lowering.prefetching import Prefetcher
from raddle._compiler.arrays.lowering.reductions import fold_together
from raddle._compiler.arrays.lowering.short_circuits import Guard
from raddle._compiler.arrays.lowering.storage import StoragePlan, own_cost
from raddle._compiler.arrays.lowering.writer import LoopWriter
from raddle._compiler.ir import Argument, Const, DType, Operand, ops

Request = tuple[Node, Point]
# A light loop on a GPU covers this many elements at a time, and does at most this work for each.
_ELEMENTS_IN_FLIGHT, _LIGHT_COST = 32, 16
# The cost of a division, which is less than that of a gather or a math function.
_COSTLY = 8


class Elements:
    def __init__(self, out: LoopWriter, plan: StoragePlan) -> None:
        self.out, self.plan = out, plan
        # The nodes that have been computed.
        self.scalars: dict[Node, Operand] = {}
        self.buffers: dict[Node, Buffer] = {}
        # How many points the next loop nest may unroll, given those that enclose it.
        self.max_points = nests.MAX_POINTS
        self.prefetcher = Prefetcher(self)
        self._schedules: dict[Any, Schedule] = {}

    def scalar(self, x: nodes.Dim) -> Operand:
        match x:
            case int():
                return Const(x)
            case nodes.Constant():
                return Const(x.value, x.dtype)
            case nodes.Number():
                return Argument(x.slot, x.dtype)
            case nodes.Parameter():
                return buffers.load(self.out, self.buffers[x], (), Point())
        return self.scalars[x]

    def lengths(self, shape: nodes.Shape) -> list[Operand]:
        return [*map(self.scalar, shape)]

    def value(self, node: Node, point: Point) -> Operand:
        if not node.shape:
            return self.scalar(node)
        return self.out.remembered((node, point), lambda: self._read(node, point))

    def _read(self, node: Node, point: Point) -> Operand:
        if node in self.plan.inlined:
            return self.compute(node, point)
        self.prefetcher.stream(node, point)
        return buffers.load(self.out, self.buffers[node], self.lengths(node.shape), point)

    def compute(self, node: Node, point: Point) -> Operand:
        """Computes an element from the node's operands, even if the node is stored."""
        out = self.out
        match node:
            case nodes.Map() if guard := self.plan.guards.get(node):
                return self._short_circuit(node, guard, point)
            case nodes.Map():
                self._compute_inputs(node, point)
                operands = [self.value(x, point) for x in node.inputs]
                is_call = node.op.is_math_function and node.inputs[0].dtype.is_float
                if is_call and point.active and not out.target.team:
                    operands = [self._with_idle_lanes_one(x, point.active) for x in operands]
                return out(node.op, *operands, to=node.dtype)
            case nodes.Index():
                within = self.locate(node.coordinates, point)
                self.prefetcher.prefetch(node, point, within)
                return self.value(node.inputs[0], within)
            case nodes.Iota():
                return self.position(point.places[0], point.lanes)
            case nodes.Reduce():
                self.prepare([(node, point)])
                return out.recall((node, point))  # type: ignore[no-any-return]
            case nodes.Concatenate():
                return self._from_stack(node, point)
            case nodes.Choose():
                return self._choose(node, point)
            case nodes.Search():
                return self._search(node, point)
        raise AssertionError(f"{type(node).__name__} is not elementwise")

    def _compute_inputs(self, node: nodes.Map, point: Point) -> None:
        """Computes the inlined operations below this one, deepest first, with no deep recursion."""
        found: set[Node] = set()
        pending = list(node.inputs)
        while pending:
            x = pending.pop()
            is_new = x in self.plan.inlined and x not in found and not self.out.recall((x, point))
            if is_new and isinstance(x, nodes.Map):
                found.add(x)
                pending += () if x in self.plan.guards else x.inputs
        for x in sorted(found, key=self.plan.paths.__getitem__):
            self.value(x, point)

    def _short_circuit(self, node: nodes.Map, guard: Guard, point: Point) -> Operand:
        """Computes the costly operands only if the cheap ones leave some lane undecided."""
        out = self.out

        def joined(operands: Sequence[Node], *known: Operand) -> Operand:
            values = [*known, *(self.value(x, point) for x in operands)]
            return functools.reduce(functools.partial(out, node.op), values)

        cheap = joined(guard.cheap)
        result = out.variable(cheap, point.lanes)
        undecided = cheap if node.op is ops.AND else out(ops.XOR, cheap, True)
        if point.active:
            undecided = out(ops.AND, undecided, out.first_lanes(point.active, point.lanes))
        with out.branch(out.fold_lanes(ops.OR, undecided)) as (needed, _), needed:
            out.assign(result, joined(guard.costly, cheap))
        return out.snapshot(result)

    def _with_idle_lanes_one(self, x: Operand, active: Operand) -> Operand:
        """Math functions take a slow path if any lane is unusual, as idle lanes often are."""
        lanes = ir.lanes_of(x)
        return self.out(ops.SELECT, self.out.first_lanes(active, lanes), x, 1) if lanes else x

    def position(self, place: Place, lanes: int) -> Operand:
        out, result = self.out, place.base
        if place.stride:
            result = out(ops.ADD, out(ops.MULTIPLY, out.ramp(lanes), place.stride), result)
        return out(ops.ADD, place.vector, result) if place.vector else result

    def locate(self, coordinates: Sequence[Coordinate], point: Point) -> Point:
        return point.at([self._place(coordinate, point) for coordinate in coordinates])

    def _place(self, coordinate: Coordinate, point: Point) -> Place:
        out, (offset, steps, indices) = self.out, coordinate
        base, stride, varying = self.scalar(offset), 0, []
        for step, place in zip(steps, point.places, strict=True):
            base = out(ops.ADD, base, out(ops.MULTIPLY, place.base, step))
            stride += step * place.stride
            if step and place.vector:
                varying.append(
                    (out(ops.MULTIPLY, place.vector, step), place.extent if step == 1 else None)
                )
        if indices and ir.lanes_of(value := self.value(indices, point)):
            bound = indices.bound
            # A bound is worth testing only if it may be short, as a shared table's length is not.
            is_known = bound in self.scalars or (isinstance(bound, int) and bound <= 32)
            varying.append((value, self.scalar(bound) if bound and is_known else None))
        elif indices:
            base = out(ops.ADD, base, value)
        if len(varying) < 2:
            return Place(base, stride, *(varying[0] if varying else ()))
        total = varying[0][0]
        for vector, _ in varying[1:]:
            total = out(ops.ADD, total, vector)
        return Place(base, stride, total)

    def _from_stack(self, node: nodes.Concatenate, point: Point) -> Operand:
        places = list(point.places)
        which, places[node.axis] = self.position(places[node.axis], point.lanes), Place(ZERO)
        if isinstance(which, Const):
            return self.value(node.inputs[int(which.value)], point.at(places))
        result, *others = (self.value(part, point.at(places)) for part in node.inputs)
        for nth, other in enumerate(others, 1):
            result = self.out(ops.SELECT, self.out(ops.EQUAL, which, nth), other, result)
        return result

    def _choose(self, node: nodes.Choose, point: Point) -> Operand:
        out, (condition, *choices) = self.out, node.inputs
        result = out.variable(Const(0, node.dtype), point.lanes)
        with out.branch(self.scalar(condition)) as sides:
            for side, choice in zip(sides, choices, strict=True):
                with side:
                    out.assign(result, self.value(choice, point))
        return out.snapshot(result)

    def _search(self, node: nodes.Search, point: Point) -> Operand:
        """A binary search without branches, whose steps are the same in every lane."""
        out, (keys, wanted) = self.out, node.inputs
        target, op = self.value(wanted, point), ops.LESS_EQUAL if node.counts_equal else ops.LESS
        lanes, length = ir.lanes_of(target), self.scalar(keys.shape[0])
        low, left = out.variable(ZERO, lanes), out.variable(length)
        block = ir.Block([], position=out.position)
        out.body.append(block)
        with out.inside(block.body), out.loop(ZERO, Const(65), trips=8):
            with out.branch(out(ops.EQUAL, left, 0), 0) as (done, _), done:
                out.append(ir.Exit, block)
            # With one candidate left, the last step tests that candidate itself.
            half = out(ops.RIGHT_SHIFT, left, 1)
            step = out(ops.MAXIMUM, half, 1)
            at = out(ops.ADD, low, out(ops.ADD, step, -1))
            place = Place(ZERO, 0, at, length) if lanes else Place(at)
            precedes = out(op, self.value(keys, point.at([place])), target)
            out.assign(low, out(ops.SELECT, precedes, out(ops.ADD, low, step), low))
            out.assign(left, out(ops.SUBTRACT, left, step))
        return out.snapshot(low)

    def prepare(self, requests: Iterable[Request]) -> None:
        """Computes the reductions that these elements need. Those of equal lengths share a loop."""
        groups: dict[Any, list[tuple[nodes.Reduce, Point]]] = {}
        for node, point in self._find_reductions(requests):
            extents = tuple(node.inputs[0].shape[axis] for axis in node.axes)
            groups.setdefault((extents, bool(point.lanes)), []).append((node, point))
        for group in groups.values():
            if pending := [request for request in group if self.out.recall(request) is None]:
                for request, result in zip(pending, fold_together(self, pending), strict=True):
                    self.out.remembered(request, lambda result=result: result)  # type: ignore[misc]

    def _find_reductions(self, requests: Iterable[Request]) -> Iterator[tuple[nodes.Reduce, Point]]:
        pending, seen = list(requests)[::-1], set()
        while pending:
            node, point = request = pending.pop()
            if request in seen:
                continue
            seen.add(request)
            inputs = [x for x in node.inputs if self.plan.has_reduction(x)]
            if isinstance(node, nodes.Reduce):
                yield node, point
            elif isinstance(node, nodes.Map):
                pending += [(x, point) for x in inputs]
            elif isinstance(node, nodes.Index) and inputs:
                pending.append((inputs[0], self.locate(node.coordinates, point)))

    def prepare_values(self, requests: Iterable[Request]) -> None:
        """Like ``prepare``, for nodes that ``value`` will read."""
        self.prepare((node, point) for node, point in requests if node in self.plan.inlined)

    def schedule(
        self,
        key: Any,
        roots: Sequence[Node],
        lengths: Sequence[Operand],
        write: Callable[[Schedule], object],
        is_fold: bool = False,
        is_exact: bool = True,
    ) -> Schedule:
        """Chooses how to run a loop nest, by writing each candidate and comparing their costs.

        If the nest ``is_exact``, the number of lanes cannot change its results.
        """
        target = self.out.target
        if not target.has_vectors or (is_fold and not target.has_shuffles):
            return Schedule()
        if key not in self._schedules:
            members = self.plan.expression(roots)
            floats = [x.dtype.size for x in members if x.dtype.is_float]
            loaded = [x.dtype.size for x in members if x not in self.plan.inlined]
            lanes = 8 if max(floats or loaded or [DType.INT64.size]) == 8 else 16
            may_be_scalar = any(
                isinstance(x, nodes.Reduce) or (isinstance(x, nodes.Index) and x.is_gather)
                for x in members
            )
            options = nests.candidates(lengths, lanes, may_be_scalar, is_fold)
            if target.team:
                options = [x._replace(lanes=x.lanes and target.team) for x in options]
            if len(options) > 1:
                costs = {x: self.out.cost_of(functools.partial(write, x)) for x in options}
                options = [nests.cheapest(costs, lengths)]
            self._schedules[key] = options[0]
        chosen = self._schedules[key]
        chosen = self._widened(chosen, roots, lengths) if is_fold else chosen
        is_vector_loop = len(lengths) == 1 and chosen.lanes and isinstance(lengths[0], ir.Var)
        if is_vector_loop and not self.out.is_trial and not target.team:
            return self._for_short_groups(chosen, roots, is_fold, is_exact)
        return chosen

    def _for_short_groups(
        self, schedule: Schedule, roots: Sequence[Node], is_fold: bool, is_exact: bool
    ) -> Schedule:
        """Makes a loop over a group's rows cheaper for a few rows, and keeps its results' bits."""
        members, target = self.plan.expression(roots), self.out.target
        if any(isinstance(x, nodes.Reduce) for x in members):
            return schedule
        if is_fold and target.has_word_masks and all(map(self._is_plain_stream, members)):
            return schedule._replace(if_short=schedule._replace(is_one_vector=True))
        # Without AVX-512, 16 lanes take several registers, which a short group would leave idle.
        is_costly = any(own_cost(x) >= _COSTLY for x in members & self.plan.inlined)
        if is_exact and is_costly and not target.has_byte_masks and schedule.lanes > 8:
            narrow = schedule._replace(lanes=8)
            return narrow if is_fold else schedule._replace(if_short=narrow)
        return schedule

    def _is_plain_stream(self, x: Node) -> bool:
        """Whether an element is cheap, and reads only consecutive rows, by masked loads."""
        if isinstance(x, nodes.Parameter):
            return x.is_contiguous and len(x.shape) == 1 and x.dtype.size >= 4
        if x not in self.plan.inlined or own_cost(x) >= _COSTLY:
            return False
        if isinstance(x, nodes.Index):
            return all(own.steps == (1,) and not own.indices for own in x.coordinates)
        return isinstance(x, nodes.Map | nodes.Iota)

    def _widened(
        self, schedule: Schedule, roots: Sequence[Node], lengths: Sequence[Operand]
    ) -> Schedule:
        """Gives a fold of narrow integers more lanes, if the processor can mask them.

        The fold is exact, so its result stays the same. A trial never sees the wider lanes, because
        their cost could change the schedule of an enclosing sum of floats, and so its bits.
        """
        axis, out = schedule.vector_axis, self.out
        if axis is None or out.is_trial or not out.target.has_byte_masks:
            return schedule
        widest = max((x.dtype.size for x in self.plan.expression(roots)), default=8)
        if widest > 2:
            return schedule
        return schedule._replace(lanes=nests.lanes_for(lengths[axis], 64 // widest))

    def run_nest(
        self,
        roots: Sequence[Node],
        lengths: Sequence[Operand],
        schedule: Schedule,
        body: nests.Body,
        end_block: Callable[[], None] | None = None,
    ) -> None:
        """Runs a nest that computes ``roots``, and unrolls less if their expressions are large."""
        outer = self.max_points
        limit = max(1, min(outer, 512 // (1 + len(self.plan.expression(roots)))))

        def limited(points: list[Point]) -> None:
            self.max_points = max(min(4, limit), outer // len(points))
            body(points)
            self.max_points = outer

        nests.Nest(self.out, lengths, schedule, limit, end_block, self._vectors(roots)).run(limited)

    def _vectors(self, roots: Sequence[Node]) -> int:
        """A small team loads several vectors at once, if that is most of what its loop does."""
        team = self.out.target.team
        if team < 2 or any(map(self.plan.has_reduction, roots)):
            return 1
        members = self.plan.expression(roots)
        reads_argument = any(isinstance(x, nodes.Parameter) for x in members)
        is_light = sum(map(own_cost, members & self.plan.inlined)) <= _LIGHT_COST
        return _ELEMENTS_IN_FLIGHT // team if reads_argument and is_light else 1
