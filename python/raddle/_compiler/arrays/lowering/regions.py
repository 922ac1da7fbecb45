"""Lowers a program's nodes in order, with its branches and loops.

A pure node waits until something needs it, so that those with the same lengths can share a loop.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from raddle._compiler import ir
from raddle._compiler.arrays.ir import nodes
from raddle._compiler.arrays.ir.lengths import rows_of_group
from raddle._compiler.arrays.ir.nodes import Node, Program, Region
from raddle._compiler.arrays.lowering import buffers
from raddle._compiler.arrays.lowering.arrays import ArrayWriter
from raddle._compiler.arrays.lowering.buffers import ZERO, Buffer, Point
from raddle._compiler.arrays.lowering.elements import Elements
from raddle._compiler.arrays.lowering.storage import StoragePlan, is_elementwise
from raddle._compiler.arrays.lowering.team_writer import TeamWriter
from raddle._compiler.arrays.lowering.writer import TYPICAL_LENGTH, LoopWriter, Target
from raddle._compiler.ir import Const, DType, Operand, Position, ops, vectors

# The most arrays or reductions that share one loop nest.
_MAX_FUSED = 8


class Lowered(NamedTuple):
    loops: vectors.Loops
    plan: StoragePlan
    # The nodes that each loop nest computes, in the order in which the nests run.
    nests: list[list[Node]]
    # How many of the first nests run once for each task, and not for each group.
    hoisted_count: int
    # The estimated cycles for a group of typical length.
    cost: float


def lower(program: Program, target: Target, position: Position) -> Lowered:
    writer = TeamWriter if target.team > 1 else LoopWriter
    out, plan = (
        writer(target, position, program.slot_count),
        StoragePlan(program, is_for_gpu=target.team > 0),
    )
    body = ir.Block([], position=position)
    loops = vectors.Loops(
        out.kernel, body, memories=out.memories, team=target.team, slabs=out.slabs
    )
    lowerer = _Lowerer(elements := Elements(out, plan), program)
    lowerer.sequence(plan.hoisted)
    hoisted_count, out.cost = len(lowerer.nests), 0
    out.body.append(body)
    with out.inside(body.body), lowerer.each_group(program, loops.group):
        out.append(vectors.Poll, 1)
        lowerer.region(program.body)
    loops.group_lengths = {own for x, own in elements.scalars.items() if rows_of_group(x)}
    return Lowered(loops, plan, lowerer.nests, hoisted_count, out.cost)


def _quotient_rounded_up(out: LoopWriter, a: Operand, b: Operand) -> Operand:
    return out(ops.UNCHECKED_DIVIDE, out(ops.ADD, a, out(ops.SUBTRACT, b, 1)), b)


def _fusion_key(node: Node) -> Any:
    if isinstance(node, nodes.Reduce):
        return node.shape, tuple(node.inputs[0].shape[axis] for axis in node.axes)
    return node.shape if node.shape and is_elementwise(node) else node


def _has_layout_of(array: Node, like: Node) -> bool:
    pairs = zip(array.shape, like.shape, strict=True)
    return all(isinstance(a, int) == isinstance(b, int) for a, b in pairs)


class _Lowerer:
    def __init__(self, elements: Elements, program: Program) -> None:
        self._elements, self._out, self._plan = elements, elements.out, elements.plan
        self._arrays, self._proved = ArrayWriter(elements), program.proved
        # The pure nodes that wait, each with the stored nodes that it reads.
        self._waiting: dict[Node, frozenset[Node]] = {}
        self.nests: list[list[Node]] = []
        for parameter in program.parameters:
            elements.buffers[parameter] = buffers.for_parameter(self._out, parameter)

    @contextlib.contextmanager
    def each_group(self, program: Program, item: Operand) -> Iterator[None]:
        """Encloses one group's statements. ``item`` is the launch's group, or its chunk of them."""
        out, scalars = self._out, self._elements.scalars
        with contextlib.ExitStack() as loop:
            if chunks := program.chunks:
                scalars[chunks.current] = item
                size, count = map(self._elements.scalar, (chunks.size, chunks.group_count))
                if out.target.team:
                    stride = _quotient_rounded_up(out, count, size)
                    turns = _quotient_rounded_up(out, out(ops.SUBTRACT, count, item), stride)
                    turn = loop.enter_context(out.loop(ZERO, turns, trips=1))
                    item = out(ops.ADD, item, out(ops.MULTIPLY, turn, stride))
                else:
                    start = out(ops.MULTIPLY, item, size)
                    end = out(ops.MINIMUM, out(ops.ADD, start, size), count)
                    item = loop.enter_context(out.loop(start, end, trips=1))
            if program.takes_order:
                item = out(ops.GROUP_AT, item)
            out.group = scalars[program.group] = item
            if limit := program.limit:
                loop.enter_context(self._if_short(limit))
            yield

    @contextlib.contextmanager
    def _if_short(self, limit: nodes.LengthLimit) -> Iterator[None]:
        out, offsets = self._out, self._elements.buffers[limit.offsets].memory
        start, end = (buffers.load_offset(out, offsets, out(ops.ADD, out.group, n)) for n in (0, 1))
        length, longest = out(ops.SUBTRACT, end, start), self._elements.scalar(limit.longest)
        with out.branch(out(ops.LESS_EQUAL, length, longest)) as (short, _), short:
            yield

    def region(self, region: Region) -> None:
        self.sequence([node for node in region.nodes if node not in self._plan.hoisted])

    def sequence(self, ordered: Iterable[Node]) -> None:
        for node in ordered:
            if node in self._plan.inlined or node in self._proved:
                continue
            sources = self._plan.sources(node.operands)
            if is_elementwise(node):
                self._waiting[node] = sources
                self._lower_ready_scalars()
            else:
                # These may change an array in place, so everything that reads it must run first.
                is_barrier = isinstance(node, nodes.Update | nodes.If | nodes.Loop)
                self._flush(self._waiting if is_barrier else sources)
                self._lower([node])
        self._flush(self._waiting)

    def _is_ready(self, node: Node) -> bool:
        return self._waiting[node].isdisjoint(self._waiting)

    def _lower_ready_scalars(self) -> None:
        for node in list(self._waiting):
            if not node.shape and not isinstance(node, nodes.Reduce) and self._is_ready(node):
                self._lower([node])

    def _flush(self, wanted: Iterable[Node]) -> None:
        needed = set(wanted)
        for node, sources in reversed(self._waiting.items()):
            needed |= sources if node in needed else set()
        for node in list(self._waiting):
            if node in needed and node in self._waiting:
                key = _fusion_key(node)
                ready = (x for x in self._waiting if _fusion_key(x) == key and self._is_ready(x))
                self._lower([node, *(x for x in ready if x is not node)][:_MAX_FUSED])
                self._lower_ready_scalars()

    def _lower(self, group: list[Node]) -> None:
        elements, out, arrays, node = self._elements, self._out, self._arrays, group[0]
        out.position, elements.prefetcher.reader = node.position or out.position, node
        if not node.regions and any(x.shape for x in [node, *node.inputs[-1:]]):
            is_element = not node.shape and isinstance(node, nodes.Index)
            self.nests += [] if is_element else [group]
        match node:
            case nodes.If():
                self._if(node)
            case nodes.Loop():
                self._loop(node)
            case nodes.Require():
                condition, *shown = map(elements.scalar, node.inputs)
                out.fail_unless(condition, node.check, *shown)
            case nodes.CheckIndex():
                arrays.check_index(node)
            case nodes.Write():
                arrays.scatter(node, elements.buffers[node.inputs[0]], node.inputs[1])
            case nodes.Update():
                elements.buffers[node] = self._update(node)
            case nodes.Concatenate():
                elements.buffers[node] = arrays.concatenate(node)
            case nodes.Scan():
                elements.buffers[node] = arrays.scan(node)
            case nodes.ArgSort():
                elements.buffers[node] = arrays.argsort(node)
            case nodes.Filter():
                elements.buffers[node] = arrays.filter(node)
            case nodes.Undefined():
                elements.scalars[node] = Const(0, node.dtype)
            case _ if node.shape:
                arrays.compute(group)
            case _:
                elements.prepare((own, Point()) for own in group)
                elements.scalars.update((own, elements.compute(own, Point())) for own in group)
        for own in group:
            self._waiting.pop(own, None)

    def _take(self, array: Node, like: Node, reader: Node | Region, taken: list[Any]) -> Buffer:
        """Returns a buffer that holds an array and may be changed. It copies only if it must."""
        buffer = self._elements.buffers.get(array)
        if (
            buffer is not None
            and buffer.is_private
            and buffer not in taken
            and buffer.order == buffers.axis_order(like.shape)
            and _has_layout_of(array, like)
            and (array.shape == like.shape or buffers.can_grow(self._out, buffer))
            and self._plan.is_last_use(array, reader)
        ):
            return buffer
        lengths = self._layout_lengths(array, like)
        buffer = buffers.new_buffer(self._out, like.dtype, like.shape)
        buffers.reserve(self._out, buffer, lengths)
        return self._arrays.fill(buffer, array, lengths)

    def _layout_lengths(self, array: Node, like: Node) -> list[Operand]:
        """Returns an array's lengths.

        Where ``like`` has a variable axis, a constant is wrapped in a variable, so that both arrays
        get the same padding.
        """
        out, lengths = self._out, self._elements.lengths(array.shape)
        return [
            out.snapshot(out.variable(n))
            if isinstance(n, Const) and not isinstance(own, int)
            else n
            for n, own in zip(lengths, like.shape, strict=True)
        ]

    def _take_all(
        self, arrays: Sequence[Node], like: Sequence[Node], reader: Node | Region
    ) -> list[Any]:
        """Returns a buffer for each array, and an operand for each scalar."""
        taken: list[Any] = []
        for array, own in zip(arrays, like, strict=True):
            if not array.shape:
                taken.append(self._elements.scalar(array))
            elif isinstance(array, nodes.Undefined) and isinstance(reader, Region):
                taken.append(None)
            else:
                taken.append(self._take(array, own, reader, taken))
        return taken

    def _update(self, node: nodes.Update) -> Buffer:
        elements, (old, values) = self._elements, node.inputs
        indices = [own.indices for own in node.coordinates if own.indices]
        if values.shape and old in self._plan.sources([values]):
            copy = nodes.Undefined(values.dtype, values.shape)
            elements.buffers[copy] = self._arrays.fill(self._arrays.allocate(values), values)
            values = copy
        in_use = [elements.buffers.get(old)] if old in self._plan.sources(indices) else []
        target = self._take(old, node, node, in_use)
        self._arrays.scatter(node, target, values)
        return target

    def _move(self, target: Buffer, source: Buffer | None, array: Node, like: Node) -> None:
        if source != target:
            lengths = self._layout_lengths(array, like)
            buffers.reserve(self._out, target, lengths)
            if source:
                self._arrays.move(target, source, lengths)

    def _if(self, node: nodes.If) -> None:
        elements, out = self._elements, self._out
        variables = {x: out.variable(Const(0, x.dtype)) for x in node.outputs if not x.shape}
        bodies: list[list[ir.Statement]] = [[], []]
        out.append(ir.If, elements.scalar(node.inputs[0]), *bodies)
        sides = []
        for body, region in zip(bodies, node.regions, strict=True):
            with out.inside(body, 0.5):
                self.region(region)
                sides.append(self._take_all(region.results, node.outputs, region))
        for output, a, b in zip(node.outputs, *sides, strict=True):
            if output.shape:
                # If both sides have the array in one buffer, as after a store, nothing is copied.
                shared = a if a == b else None
                elements.buffers[output] = shared or buffers.new_buffer(
                    out, output.dtype, output.shape
                )
        for body, region, values in zip(bodies, node.regions, sides, strict=True):
            with out.inside(body, 0.5):
                for output, result, value in zip(node.outputs, region.results, values, strict=True):
                    if output.shape:
                        self._move(elements.buffers[output], value, result, output)
                    else:
                        out.assign(variables[output], value)
        elements.scalars.update((x, out.snapshot(own)) for x, own in variables.items())

    def _loop(self, node: nodes.Loop) -> None:
        elements, out, (goes_on, *results) = self._elements, self._out, node.body.results
        states = self._take_all(node.inputs[1:], node.carried, node)
        states = [own if isinstance(own, Buffer) else out.variable(own) for own in states]

        def bind(values: Sequence[Node]) -> None:
            for value, state in zip(values, states, strict=True):
                if isinstance(state, Buffer):
                    elements.buffers[value] = state
                else:
                    elements.scalars[value] = out.snapshot(state)

        block = ir.Block([], position=out.position)
        out.body.append(block)
        count = elements.scalar(node.inputs[0])
        trips = min(count.value, 1024) if isinstance(count, Const) else TYPICAL_LENGTH
        with out.inside(block.body), out.loop(ZERO, count, trips=trips) as counter:
            elements.scalars[node.counter] = counter
            first_nest = len(self.nests)
            bind(node.carried)
            self.region(node.body)
            self._carry(node, states, self._take_all(results, node.carried, node.body))
            is_innermost = not any(isinstance(x, nodes.Loop) for x in nodes.walk(node.body))
            out.poll_every(4096 if is_innermost and len(self.nests) == first_nest else 8, counter)
            if (proceeds := elements.scalar(goes_on)) != Const(1, DType.BOOL):
                with out.branch(proceeds) as (_, leaves), leaves:
                    out.append(ir.Exit, block)
        bind(node.outputs)

    def _carry(self, node: nodes.Loop, states: list[Any], values: list[Any]) -> None:
        items = list(zip(node.carried, node.body.results[1:], states, strict=True))
        for nth, (carried, result, state) in enumerate(items):
            # An array in another variable's buffer is set aside before that buffer is overwritten.
            if carried.shape and values[nth] != state and values[nth] in states:
                aside = buffers.new_buffer(self._out, carried.dtype, carried.shape)
                self._move(aside, values[nth], result, carried)
                values[nth] = aside
        for (carried, result, state), value in zip(items, values, strict=True):
            if carried.shape:
                self._move(state, value, result, carried)
            else:
                self._out.assign(state, value)
