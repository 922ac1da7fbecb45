"""Runs the array IR with NumPy, one group at a time. This defines what the IR means.

The interpreter also asserts what compiled code takes on trust: that each array has its declared
shape, that coordinates are in bounds, and that each node's `bound` holds.
"""

import numpy as np
import raddle as rd
from raddle._compiler.arrays.frontend.tracing import trace_function
from raddle._compiler.arrays.ir import nodes
from raddle._compiler.arrays.signature import Argument, Source
from raddle._compiler.ir import ops
from raddle._compiler.per_segment import Call

# What a sort gives outside the part of its order that is defined. It is no valid coordinate.
UNSORTED = -(2**40)


def traced(function, args, shared, counts=False):
    """Traces a function for these arguments. The result's `program` has had no pass."""
    call = Call(function.__name__, [*args, *shared.values()], [None] * len(args) + list(shared))
    return trace_function(function, [*(Argument(*own) for own in call.key[-1])], call.sizes, counts)


def interpret(function, args, shared, passes=()):
    """Does what `rd.per_segment(function)(*args, **shared)` does, after only these passes."""
    given, count, made = [*args, *shared.values()], len(args[0]), {}

    def launch(trace):
        for run in passes:
            run(trace.program)
        arguments = [_launch_argument(trace, key, given, made) for key in trace.sources]
        run_program(trace.program, count, arguments)

    main = traced(function, args, shared)
    if main.counted_lengths:
        for nth in range(main.counted_lengths):
            made[Source.LENGTHS, nth] = np.zeros(count, np.int64)
        launch(traced(function, args, shared, counts=True))
        for nth in range(main.counted_lengths):
            made[Source.RESULT_OFFSETS, nth] = np.cumsum([0, *made[Source.LENGTHS, nth]])
    offsets = [
        own.segments and _launch_argument(main, own.segments, given, made) for own in main.outputs
    ]
    for nth, (own, starts) in enumerate(zip(main.outputs, offsets, strict=True)):
        rows = count if starts is None else starts[-1]
        made[Source.RESULT, nth] = np.zeros((rows, *own.row_shape), own.dtype.value)
    launch(main)
    results = [made[Source.RESULT, nth] for nth in range(len(offsets))]
    return main.assemble(
        [
            x if starts is None else rd.Ragged(x, rd.Segments.from_offsets(starts))
            for x, starts in zip(results, offsets, strict=True)
        ]
    )


def _launch_argument(trace, key, given, made):
    source, nth = key
    if source is Source.ARGUMENT:
        return np.asarray(given[nth].values if isinstance(given[nth], rd.Ragged) else given[nth])
    if source in (Source.OFFSETS, Source.SHARED_OFFSETS):
        return np.asarray(given[nth].segments.offsets, np.int64)
    return np.asarray(trace.captured[nth]) if source is Source.CAPTURED else made[key]


def run_program(program, count, arguments):
    """Runs each group. `arguments` has the launch's NumPy arrays and numbers, in order."""
    starts, slots = {parameter.slot for parameter in program.parameters}, [count]
    for x in arguments:
        slots += [x, *x.shape, *x.strides] if len(slots) in starts else [x]
    assert len(slots) == program.slot_count
    deferred = _alternatives(program)
    with np.errstate(all="ignore"):
        for group in range(count):
            _Group(slots, group, deferred).run(program.body)


def _alternatives(program):
    """Finds the views that a `Choose` reads, and their casts. They are valid only if chosen."""
    found = set()
    for node in nodes.walk(program.body):
        for x in node.inputs[1:] if isinstance(node, nodes.Choose) else ():
            view = x.inputs[0] if isinstance(x, nodes.Map) and x.op is ops.CAST else x
            found |= {x, view} if isinstance(view, nodes.Index) else set()
    return found


def cast(x, dtype):
    """Like `astype`, but a float saturates and NaN gives 0."""
    if x.dtype.kind != "f" or dtype.is_float:
        return x.astype(dtype.value)
    least, greatest = np.array(dtype.bounds, dtype.value)
    inside = np.nan_to_num(x).astype(dtype.value)
    return np.where(x >= greatest, greatest, np.where(x <= least, least, inside))


def apply(op, operands, dtype):
    if op is ops.CAST:
        return cast(*operands, dtype)
    if op is ops.BITCAST:
        return operands[0].view(dtype.value)
    if op is ops.SELECT:
        return np.where(*operands)
    if hasattr(np, op.name):
        return getattr(np, op.name)(*operands)
    return np.asarray(getattr(rd, op.name)(*(rd.asarray(x, device="cpu") for x in operands)))


class _Group:
    def __init__(self, slots, group, deferred):
        self.slots, self.group, self.deferred, self.values = slots, group, deferred, {}

    def value(self, x):
        match x:
            case int():
                return np.asarray(x)
            case nodes.Constant():
                return np.asarray(x.value, x.dtype.value)
            case nodes.Number() | nodes.Parameter():
                return np.asarray(self.slots[x.slot], x.dtype.value)
            case nodes.GroupIndex():
                return np.asarray(self.group)
        if x in self.deferred:
            self.define([x], [np.asarray(self.compute(x, *map(self.value, x.inputs)))])
        return self.values[x]

    def shape(self, node):
        return tuple(int(self.value(length)) for length in node.shape)

    def run(self, region):
        for node in region.nodes:
            if node in self.deferred:
                continue
            inputs = [
                *map(self.value, node.inputs[: 1 if isinstance(node, nodes.Choose) else None])
            ]
            match node:
                case nodes.If():
                    self.define(node.outputs, self.run(node.then if inputs[0] else node.otherwise))
                case nodes.Loop():
                    self.loop(node, *inputs)
                case nodes.Require():
                    if not inputs[0]:
                        self.fail(node.check, *inputs[1:])
                case nodes.Write():
                    inputs[0][self.coordinates(node, inputs[1].shape)] = inputs[1]
                case _:
                    self.define([node], [np.asarray(self.compute(node, *inputs))])
        return [*map(self.value, region.results)]

    def define(self, targets, values):
        self.values.update(zip(targets, values, strict=True))
        for node, x in zip(targets, values, strict=True):
            assert (x.shape, x.dtype) == (self.shape(node), node.dtype.value), type(node)
            # A pass may remove the node that gives a bound.
            if node.bound is not None and (
                node.bound in self.values or not _is_computed(node.bound)
            ):
                assert np.all((x == UNSORTED) | ((x >= 0) & (x < self.value(node.bound))))

    def loop(self, node, count, *state):
        for step in range(count):
            self.define([node.counter, *node.carried], [np.asarray(step), *state])
            goes_on, *state = self.run(node.body)
            if not goes_on:
                break
        self.define(node.outputs, state)

    def fail(self, check, *shown):
        raise check.error(
            f"in segment {self.group}, {check.message.format(*map(int, shown), 0, 0)}"
        )

    def coordinates(self, node, domain):
        grid, found = np.indices(domain, sparse=True), []
        lengths = self.shape(node.inputs[0])
        for (offset, steps, indices), length in zip(node.coordinates, lengths, strict=True):
            at = self.value(offset) + sum(step * own for step, own in zip(steps, grid, strict=True))
            found.append(np.broadcast_to(at + self.value(indices or 0), domain))
            assert np.all((found[-1] >= 0) & (found[-1] < length)), "a coordinate is out of bounds"
        return tuple(found)

    def compute(self, node, *inputs):
        shape, dtype, x = self.shape(node), node.dtype.value, inputs[0] if inputs else None
        match node:
            case nodes.Undefined():
                return np.full(shape, 77).astype(dtype)
            case nodes.Iota():
                return np.arange(*shape)
            case nodes.Map():
                return apply(node.op, inputs, node.dtype)
            case nodes.Choose():
                return self.value(node.inputs[1 if x else 2])
            case nodes.Index():
                return np.broadcast_to(x[self.coordinates(node, shape)], shape)
            case nodes.Update():
                return self.update(node, *inputs)
            case nodes.Concatenate():
                return np.concatenate(inputs, node.axis)
            case nodes.Reduce(op=None):
                return np.argmin(x, *node.axes) if x.size else np.zeros(shape, dtype)
            case nodes.Reduce():
                start = nodes.identity(node.op, node.dtype)
                return getattr(np, node.op.name).reduce(x, node.axes, dtype, initial=start)
            case nodes.Scan():
                return getattr(np, node.op.name).accumulate(x, node.axis, dtype)
            case nodes.ArgSort():
                ranks = np.arange(shape[-1])
                is_defined = (inputs[1] <= ranks) & (ranks < inputs[2])
                return np.where(is_defined, np.argsort(x, stable=True), UNSORTED)
            case nodes.Filter():
                return np.flatnonzero(x)
            case nodes.Search():
                return np.searchsorted(*inputs, side="right" if node.counts_equal else "left")
            case nodes.CheckIndex():
                length = int(inputs[1])
                for index in x[(x < -length) | (x >= length)]:
                    self.fail(node.check, index, length)
                return x.astype(np.int64) % max(length, 1)
        raise AssertionError(f"the interpreter lacks {type(node).__name__}")

    def update(self, node, old, values):
        new, at = old.copy(), self.coordinates(node, values.shape)
        if node.combine:
            getattr(np, node.combine.name).at(new, at, values)
        else:
            new[tuple(own.ravel() for own in at)] = values.ravel()
        return new


def _is_computed(length):
    return isinstance(length, nodes.Node) and length.region is not None
