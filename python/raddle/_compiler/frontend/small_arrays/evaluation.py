"""Writes nodes of the array IR as the statements of one work-item.

Scalars and small arrays are computed in the order of the nodes. An element of a long array is
computed where it is needed, so that ``((x[i] - y[j]) ** 2).sum()`` is one loop with no temporary.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from raddle._compiler import ir
from raddle._compiler.arrays.ir import nodes
from raddle._compiler.arrays.ir.nodes import Coordinate, Dim, Node, Region
from raddle._compiler.frontend.builder import Builder
from raddle._compiler.frontend.scalars.conversions import assign
from raddle._compiler.frontend.small_arrays import sharing
from raddle._compiler.frontend.small_arrays.bounds import upper_bound
from raddle._compiler.frontend.small_arrays.storing import allocate, fill, for_each, try_allocate
from raddle._compiler.frontend.small_arrays.values import (
    MAX_REGISTERS,
    MAX_SHORT_AXIS,
    Indices,
    SmallArray,
    advanced,
    compiled_in,
    constant,
    is_small,
    snapshot,
)
from raddle._compiler.frontend.values import BOOL, INDEX, Number, Type
from raddle._compiler.ir import Const, DType, Op, ops
from raddle._compiler.reading.errors import LoweringError

# The elements that have been computed so far for one element of a result.
Known = dict[tuple[Node, Indices], Number]
_SIZE = " with size {}"


def live_nodes(roots: Iterable[Node]) -> set[Node]:
    found, pending = set[Node](), list(roots)
    while pending:
        if (node := pending.pop()) not in found:
            found.add(node)
            pending += node.operands
            pending += [node.owner] if isinstance(node, nodes.Result) else []
            for region in node.regions:
                pending += [*region.results, *(x for x in region.nodes if x.has_effect)]
    return found


class Evaluator:
    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self.scalars: dict[Node, Number] = {}
        # The arrays that are held somewhere: the operands, and the results that have been stored.
        self.arrays: dict[Node, SmallArray] = {}
        self._live: set[Node] = set()

    def run(self, region: Region, roots: Sequence[Node]) -> None:
        """Lowers the checks, and whatever the roots need that is not computed on demand."""
        self._live = live_nodes([*roots, *(node for node in region.nodes if node.has_effect)])
        # A long root is computed later, when the operands' variables may hold other values.
        if not all(map(_is_small, roots)):
            self.arrays = {
                x: self._detached(own) for x, own in self.arrays.items() if x in self._live
            }
        self._region(region)

    def _detached(self, array: SmallArray) -> SmallArray:
        builder = self._builder
        if is_small(array.shape):
            storage = allocate(builder, array.dtype, array.shape)
            return fill(builder, storage, functools.partial(array.load, builder))
        view, *numbers = array.parts
        view = view and replace(view, indices=tuple(snapshot(builder, x) for x in view.indices))
        return array.with_parts((view, *(snapshot(builder, x) for x in numbers)))

    def scalar(self, x: Dim) -> Number:
        if isinstance(x, int):
            return constant(x)
        if isinstance(x, nodes.Constant):
            return Number(Const(x.value, x.dtype), Type(x.dtype))
        return self.scalars[x]

    def index(self, x: Dim) -> Number:
        most = None if isinstance(x, int) else upper_bound(x, self.scalars)
        return Number(self.scalar(x).operand, INDEX, most=most)

    def shape(self, shape: nodes.Shape) -> Indices:
        return tuple(map(self.index, shape))

    def sources(self, node: Node) -> list[str]:
        """The names of the arrays that computing an element of ``node`` may read."""
        names, seen, pending = [], set(), [node]
        while pending:
            if (own := pending.pop()) in self.arrays:
                names.append(self.arrays[own].source.name)
            elif own.shape and own not in seen:
                seen.add(own)
                pending += own.operands
        return names

    def element(self, node: Node, at: Indices, known: Known | None = None) -> Number:
        if not node.shape:
            return self.scalar(node)
        known = {} if known is None else known
        if (node, at) not in known:
            is_held = node in self.arrays
            found = (
                self.arrays[node].load(self._builder, at)
                if is_held
                else self._compute(node, at, known)
            )
            known[node, at] = Number(found.operand, Type(node.dtype))
        return known[node, at]

    def locate(self, coordinates: Sequence[Coordinate], at: Indices, known: Known) -> Indices:
        builder, located = self._builder, []
        for offset, steps, indices in coordinates:
            position = self.index(offset)
            for step, index in zip(steps, at, strict=True):
                position = advanced(builder, position, step, index)
            if indices:
                position = advanced(builder, position, 1, self.element(indices, at, known))
            located.append(Number(position.operand, INDEX))
        return tuple(located)

    def _let(self, op: Op, dtype: DType, *operands: Number) -> Number:
        return self._builder.let(op, Type(dtype), *operands)

    def _variable(self, first: Number) -> Number:
        own = Type(first.dtype)
        return self._builder.let(ops.COPY, own, first)

    def _region(self, region: Region) -> None:
        for node in region.nodes:
            if node in self._live:
                self._node(node)

    def _node(self, node: Node) -> None:
        builder = self._builder
        match node:
            case nodes.Require():
                return self._require(self.scalar(node.inputs[0]), node.check, node.inputs[1:])
            case nodes.If():
                return self._branch(node)
            case nodes.Loop():
                return self._unrolled_loop(node)
            case _ if not node.shape:
                self.scalars[node] = self._compute(node, (), {})
                return
        shape, storage = self.shape(node.shape), None
        if writer := _WRITERS.get(type(node)):
            # The result of a filter has at most as many elements as its input.
            room = self.shape(node.inputs[0].shape) if isinstance(node, nodes.Filter) else shape
            storage = allocate(builder, node.dtype, room)
            sharing.begin(builder, storage.source.name)
            writer(self, node, storage)
            self.arrays[node] = storage
            return
        if isinstance(node, nodes.Reduce) or (
            is_small(shape) and not isinstance(node, nodes.Index | nodes.Iota)
        ):
            storage = try_allocate(builder, node.dtype, shape)
        if storage:
            known: Known = {}
            is_unrolled = is_small(storage.shape)
            fill(builder, storage, lambda at: self._compute(node, at, known if is_unrolled else {}))
            self.arrays[node] = storage
        elif node.has_effect:
            for_each(builder, shape, functools.partial(self.element, node))

    def _compute(self, node: Node, at: Indices, known: Known) -> Number:
        match node:
            case nodes.Map():
                operands = [self.element(x, at, known) for x in node.inputs]
                return self._let(node.op, node.dtype, *operands)
            case nodes.Index():
                return self.element(node.inputs[0], self.locate(node.coordinates, at, known), known)
            case nodes.Iota():
                return at[0]
            case nodes.Concatenate():
                return self._from_parts(node, at, known)
            case nodes.Choose():
                return self._chosen(node, at)
            case nodes.Reduce():
                return self._reduce(node, at, known)
            case nodes.Search():
                return self._search(node, self.element(node.inputs[1], at, known))
            case nodes.CheckIndex():
                return self._checked(node, self.element(node.inputs[0], at, known))
        raise AssertionError(f"{type(node).__name__} is not elementwise")

    def _require(self, condition: Number, check: ir.Check, shown: Sequence[Dim | Number]) -> None:
        """Emits a check. Its message can show any constants, but only one run-time number."""
        numbers = [x if isinstance(x, Number) else self.scalar(x) for x in shown]
        varying = [x for x in numbers if x.constant is None]
        if len(varying) < 2:
            message = check.message.format(*("{}" if x in varying else x.constant for x in numbers))
        elif check.message.endswith(_SIZE):
            message = check.message.removesuffix(_SIZE)
        else:
            message = "the shapes of these arrays do not match; one has an axis of length {}"
        self._builder.require(condition, check.error, message, *varying[:1])

    def _checked(self, node: nodes.CheckIndex, given: Number) -> Number:
        length, index = self.index(node.inputs[1]), self._let(ops.CAST, DType.INT64, given)
        if given.dtype.is_signed:
            is_negative = self._let(ops.LESS, DType.BOOL, index, constant(0))
            from_end = self._let(ops.ADD, DType.INT64, index, length)
            index = self._let(ops.SELECT, DType.INT64, is_negative, from_end, index)
        if self._builder.checks_bounds:
            unsigned = [self._let(ops.CAST, DType.UINT64, x) for x in (index, length)]
            self._require(self._let(ops.LESS, DType.BOOL, *unsigned), node.check, [given, length])
        return index

    def _chosen(self, node: nodes.Choose, at: Indices) -> Number:
        builder, (condition, *choices) = self._builder, node.inputs
        result = self._variable(Number(Const(0, node.dtype), Type(node.dtype)))
        branch = ir.If(self.scalar(condition).operand, [], [], position=builder.position)
        for choice, body in zip(choices, branch.bodies, strict=True):
            with builder.into(body):
                assign(builder, result, self.element(choice, at))
        builder.body.append(branch)
        return result

    def _from_parts(self, node: nodes.Concatenate, at: Indices, known: Known) -> Number:
        builder, axis = self._builder, node.axis
        position, block = at[axis], builder.block()
        result = self._variable(Number(Const(0, node.dtype), Type(node.dtype)))
        for part in node.inputs:
            length, within = self.index(part.shape[axis]), (*at[:axis], position, *at[axis + 1 :])
            if position.constant is not None and length.constant is not None:
                if position.constant < length.constant:
                    return self.element(part, within, known)
                position = constant(position.constant - length.constant)
                continue
            with builder.into(block.body):
                is_here = builder.let(ops.LESS, BOOL, position, length)
                branch = ir.If(is_here.operand, [], [], position=builder.position)
                builder.body.append(branch)
                position = builder.let(ops.SUBTRACT, INDEX, position, length)
            with builder.into(branch.then):
                assign(builder, result, self.element(part, within))
                builder.body.append(ir.Exit(block, position=builder.position))
        builder.body.append(block)
        return result

    def _reduce(self, node: nodes.Reduce, at: Indices, known: Known) -> Number:
        """Folds from the first element to the last, as a loop over scalars would."""
        builder, source = self._builder, node.inputs[0]
        lengths = self.shape(tuple(source.shape[axis] for axis in node.axes))
        op, dtype = node.op or ops.MINIMUM, source.dtype
        start = Number(Const(nodes.identity(op, dtype), dtype), Type(dtype))

        def term(inner: Indices) -> Number:
            outer, folded = list(at), list(inner)
            whole = [
                (folded if axis in node.axes else outer).pop(0) for axis in range(len(source.shape))
            ]
            return self.element(source, tuple(whole), known if is_small(lengths) else {})

        if node.op and is_small(lengths):
            terms: list[Number] = []
            for_each(builder, lengths, lambda inner: terms.append(term(inner)))
            # NumPy's sum starts from 0.0, which matters only if every term is -0.0.
            if not terms or (op is ops.ADD and dtype.is_float and not _is_square(source)):
                terms.insert(0, start)
            return functools.reduce(functools.partial(self._let, op, dtype), terms)
        total, best = self._variable(start), self._variable(constant(0))

        def fold(inner: Indices) -> None:
            x = term(inner)
            if not node.op:
                is_less = self._let(ops.LESS, DType.BOOL, x, total)
                assign(builder, best, self._let(ops.SELECT, DType.INT64, is_less, inner[0], best))
            assign(builder, total, self._let(op, dtype, total, x))

        for_each(builder, lengths, fold)
        return total if node.op else best

    def _search(self, node: nodes.Search, wanted: Number) -> Number:
        builder, keys = self._builder, node.inputs[0]
        low, high = self._variable(constant(0)), self._variable(self.index(keys.shape[0]))
        loop = ir.Loop([], trip_count=8, position=builder.position)
        done = builder.block(loop)
        with builder.into(loop.body):
            builder.exit_if(builder.let(ops.LESS_EQUAL, BOOL, high, low), done)
            middle = builder.let(
                ops.RIGHT_SHIFT, INDEX, advanced(builder, low, 1, high), constant(1)
            )
            op = ops.LESS_EQUAL if node.counts_equal else ops.LESS
            precedes = builder.let(op, BOOL, self.element(keys, (middle,)), wanted)
            after = advanced(builder, middle, 1, constant(1))
            assign(builder, low, builder.let(ops.SELECT, INDEX, precedes, after, low))
            assign(builder, high, builder.let(ops.SELECT, INDEX, precedes, high, middle))
        builder.body.append(done)
        return low

    def _copy(self, node: Node, storage: SmallArray) -> SmallArray:
        return fill(self._builder, storage, functools.partial(self.element, node))

    def _held(self, node: Node) -> Number | SmallArray:
        """Computes a value now, into variables or storage of its own."""
        if not node.shape:
            return self._variable(self.scalar(node))
        return self._copy(node, allocate(self._builder, node.dtype, self.shape(node.shape)))

    def _define(self, targets: Sequence[Node], values: Sequence[Number | SmallArray]) -> None:
        for node, value in zip(targets, values, strict=True):
            if isinstance(value, Number):
                self.scalars[node] = value
            else:
                self.arrays[node] = value

    def _branch(self, node: nodes.If) -> None:
        builder = self._builder
        branch = ir.If(self.scalar(node.inputs[0]).operand, [], [], position=builder.position)
        with builder.into(branch.then):
            self._region(node.then)
            outputs = [*map(self._held, node.then.results)]
        with builder.into(branch.otherwise):
            self._region(node.otherwise)
            for output, result in zip(outputs, node.otherwise.results, strict=True):
                if isinstance(output, Number):
                    assign(builder, output, self.scalar(result))
                else:
                    self._copy(result, output)
        builder.body.append(branch)
        self._define(node.outputs, outputs)

    def _unrolled_loop(self, node: nodes.Loop) -> None:
        """Unrolls the only kind of loop that the library makes, which is over a matrix's rows."""
        count = compiled_in(self._builder, self.index(node.inputs[0]), MAX_SHORT_AXIS).constant
        if count is None or count > MAX_SHORT_AXIS:
            raise LoweringError(
                f"linear algebra in a kernel takes at most {MAX_SHORT_AXIS} rows; use per_segment"
            )
        values = [*map(self._held, node.inputs[1:])]
        for nth in range(count):
            self._define([node.counter, *node.carried], [constant(nth), *values])
            self._region(node.body)
            values = [*map(self._held, node.body.results[1:])]
        self._define(node.outputs, values)

    def _update(self, node: nodes.Update, storage: SmallArray) -> None:
        old, values = node.inputs

        def store(at: Indices) -> None:
            place = self.locate(node.coordinates, at, {})
            storage.put(self._builder, place, self.element(values, at), node.combine)

        self._copy(old, storage)
        for_each(self._builder, self.shape(values.shape), store)

    def _scan(self, node: nodes.Scan, storage: SmallArray) -> None:
        builder, axis, shape = self._builder, node.axis, storage.shape
        is_sum = node.op is ops.ADD and node.dtype.is_float
        start = Const(-0.0 if is_sum else nodes.identity(node.op, node.dtype), node.dtype)

        def scan_line(others: Indices) -> None:
            total = self._variable(Number(start, Type(node.dtype)))

            def step(position: Indices) -> None:
                at = (*others[:axis], *position, *others[axis:])
                term = self.element(node.inputs[0], at)
                assign(builder, total, self._let(node.op, node.dtype, total, term))
                storage.put(builder, at, total)

            for_each(builder, shape[axis : axis + 1], step)

        for_each(builder, shape[:axis] + shape[axis + 1 :], scan_line)

    def _argsort(self, node: nodes.ArgSort, storage: SmallArray) -> None:
        """Ranks each key by counting those that sort before it: quadratic, but branch-free."""
        builder, keys = self._builder, node.inputs[0]

        def place(at: Indices) -> None:
            own, rank = self.element(keys, at), self._variable(constant(0))

            def count(other: Indices) -> None:
                key = self.element(keys, (*at[:-1], *other))
                tests = [builder.let(op, BOOL, key, own) for op in (ops.LESS_EQUAL, ops.LESS)]
                is_earlier = builder.let(ops.LESS, BOOL, other[0], at[-1])
                precedes = builder.let(ops.SELECT, BOOL, is_earlier, *tests)
                assign(
                    builder,
                    rank,
                    advanced(builder, rank, 1, builder.let(ops.CAST, INDEX, precedes)),
                )

            for_each(builder, storage.shape[-1:], count)
            storage.put(builder, (*at[:-1], rank), at[-1])

        fill(builder, storage, lambda _: constant(0))
        for_each(builder, storage.shape, place)

    def _filter(self, node: nodes.Filter, storage: SmallArray) -> None:
        builder, count = self._builder, self._variable(constant(0))
        if isinstance(length := node.shape[0], Node):
            (room,) = storage.shape
            most = room.most if room.constant is None else room.constant
            self.scalars[length] = replace(self.scalars[length], most=most)

        def keep(at: Indices) -> None:
            storage.put(builder, (count,), at[0])
            is_kept = builder.let(ops.CAST, INDEX, self.element(node.inputs[0], at))
            assign(builder, count, advanced(builder, count, 1, is_kept))

        fill(builder, storage, lambda _: constant(0))
        for_each(builder, storage.shape, keep)


# The nodes whose elements can only be computed together, into storage.
_WRITERS: dict[type, Callable[..., None]] = {
    nodes.Update: Evaluator._update,
    nodes.Scan: Evaluator._scan,
    nodes.ArgSort: Evaluator._argsort,
    nodes.Filter: Evaluator._filter,
}


def _is_square(node: Node) -> bool:
    if not isinstance(node, nodes.Map):
        return False
    return node.op.name == "square" or (node.op is ops.MULTIPLY and len(set(node.inputs)) == 1)


def _is_small(node: Node) -> bool:
    is_fixed = not nodes.variable_lengths(node.shape)
    return is_fixed and nodes.fixed_size(node.shape) <= MAX_REGISTERS
