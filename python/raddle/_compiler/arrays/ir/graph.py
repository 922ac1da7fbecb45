"""Builds the array IR. It folds constants, composes indexing, and reuses equal nodes as it goes."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from raddle._compiler.arrays.ir import folding
from raddle._compiler.arrays.ir.nodes import (
    Carried,
    CheckIndex,
    Concatenate,
    Constant,
    Coordinate,
    Dim,
    If,
    Index,
    Iota,
    Loop,
    Map,
    Node,
    Number,
    Parameter,
    Program,
    Reduce,
    Region,
    Require,
    Result,
    Shape,
    Update,
    Write,
)
from raddle._compiler.ir import Check, DType, Op, Position, ops

N = TypeVar("N", bound=Node)
INT64, BOOL = DType.INT64, DType.BOOL
MAX_NODES = 20_000
# The fields in which two nodes may differ and still be equal. Of two equal checks, only the first
# can fail.
_INCIDENTAL = {"position", "region", "bound", "check"}


def unit_steps(axis: int | None, ndim: int, step: int = 1) -> tuple[int, ...]:
    return tuple(step * (own == axis) for own in range(ndim))


def is_constant(node: Node, value: float) -> bool:
    return isinstance(node, Constant) and node.value == value


def as_dim(node: Node) -> Dim:
    return int(node.value) if isinstance(node, Constant) else node


class Graph:
    """Appends nodes to ``region``, each with the source position ``position``."""

    def __init__(self, program: Program, position: Position, limit: int = MAX_NODES) -> None:
        self.program, self.region, self.position = program, program.body, position
        self.group, self._limit = program.group, limit
        self._known: dict[Any, list[Node]] = {}
        self.node_count = 0
        # The least values of some scalars, where the caller knows them.
        self.lower_bounds: dict[Node, int] = {}

    @contextlib.contextmanager
    def inside(self, region: Region) -> Iterator[None]:
        outer, self.region = self.region, region
        try:
            yield
        finally:
            self.region = outer

    def append(self, node: N) -> N:
        self.node_count += 1
        if self.node_count > self._limit:
            raise self.position.error(
                f"with its calls inlined, the function exceeds {self._limit} operations"
            )
        node.position, node.region = self.position, self.region
        self.region.nodes.append(node)
        return node

    def add(self, node: N) -> N:
        """Appends the node, unless an equal one is visible here. Returns the one to use."""
        fields = (f.name for f in dataclasses.fields(node) if f.name not in _INCIDENTAL)
        equals = self._known.setdefault((type(node), *(getattr(node, f) for f in fields)), [])
        for other in equals:
            if self.region.can_see(other):
                assert isinstance(other, type(node))
                return other
        equals.append(node)
        return self.append(node)

    def constant(self, value: float, dtype: DType = INT64) -> Node:
        value = folding.represent(value, dtype)
        # The key holds the text of the value, because 0.0 equals -0.0.
        return self._known.setdefault((repr(value), dtype), [Constant(dtype, (), value=value)])[0]

    def scalar(self, x: Dim) -> Node:
        return self.constant(x) if isinstance(x, int) else x

    def number(self, dtype: DType) -> Number:
        self.program.slot_count += 1
        return Number(dtype, (), slot=self.program.slot_count - 1)

    def parameter(
        self, name: str, dtype: DType, shape: Sequence[int | None], is_contiguous: bool = True
    ) -> Parameter:
        """Declares the launch's next array. A length of None is read from the launch."""
        slot = self.program.slot_count
        self.program.slot_count += 1 + 2 * len(shape)
        lengths = tuple(
            Number(INT64, (), slot=slot + 1 + axis) if length is None else length
            for axis, length in enumerate(shape)
        )
        parameter = Parameter(dtype, lengths, name=name, slot=slot, is_contiguous=is_contiguous)
        self.program.parameters.append(parameter)
        return parameter

    def map(self, op: Op, *given: Node | float, to: DType | None = None) -> Node:
        """Applies an operation. A Python number takes the dtype of the last node, or int64."""
        dtype = next((x.dtype for x in reversed(given) if isinstance(x, Node)), INT64)
        inputs = [x if isinstance(x, Node) else self.constant(x, dtype) for x in given]
        shape = max((x.shape for x in inputs), key=len)
        result = op.signature.result
        to = to or (result if isinstance(result, DType) else dtype)
        # An operand that repeats a scalar is replaced by the scalar, so that constants fold.
        inputs = [x.inputs[0] if isinstance(x, Index) and not x.coordinates else x for x in inputs]
        node = self._simplified(op, inputs, to)
        if node is None:
            node = self.add(Map(to, max((x.shape for x in inputs), key=len), (*inputs,), op=op))
        return node if node.shape == shape else self.index(node, shape, ())

    def _simplified(self, op: Op, inputs: list[Node], to: DType) -> Node | None:
        a, b = inputs[0], inputs[-1]
        values = [x.value for x in inputs if isinstance(x, Constant)]
        if len(values) == len(inputs) and (value := folding.fold(op, values, a.dtype)) is not None:
            return self.constant(value, to)
        if op in (ops.CAST, ops.BITCAST):
            return a if a.dtype is to else None
        if op is ops.SELECT:
            if isinstance(a, Constant) or inputs[1] is b:
                return b if is_constant(a, 0) else inputs[1]
            return None
        return None if a.dtype.is_float or len(inputs) != 2 else self._integer_identity(op, a, b)

    def _integer_identity(self, op: Op, a: Node, b: Node) -> Node | None:
        neutral = {ops.ADD: 0, ops.MULTIPLY: 1, ops.OR: 0, ops.XOR: 0}.get(op)
        absorbing = {ops.MULTIPLY: 0, ops.AND: 0}.get(op)
        if a.dtype is BOOL:
            neutral, absorbing = {ops.AND: (1, 0), ops.OR: (0, 1)}.get(op, (neutral, absorbing))
        for this, other in [(a, b), (b, a)]:
            if neutral is not None and is_constant(this, neutral):
                return other
            if absorbing is not None and is_constant(this, absorbing):
                return this
            is_minimum = op is ops.MINIMUM and other in self.lower_bounds
            if is_minimum and isinstance(this, Constant) and this.value <= self.lower_bounds[other]:
                return this
        if (op is ops.SUBTRACT and is_constant(b, 0)) or (
            op is ops.FLOOR_DIVIDE and is_constant(b, 1)
        ):
            return a
        if a is b and op in (ops.MINIMUM, ops.MAXIMUM, ops.AND, ops.OR):
            return a
        if a is b and op in (ops.EQUAL, ops.LESS_EQUAL, ops.NOT_EQUAL, ops.LESS):
            return self.constant(op in (ops.EQUAL, ops.LESS_EQUAL), BOOL)
        if op is ops.MINIMUM and isinstance(b, Map) and b.op is ops.MAXIMUM and a in b.inputs:
            return a
        if op is ops.SUBTRACT and isinstance(a, Map) and a.op is ops.ADD and b in a.inputs:
            return a.inputs[a.inputs[0] is b]
        return self.constant(0, a.dtype) if op is ops.SUBTRACT and a is b else None

    def cast(self, x: Node, to: DType) -> Node:
        if to is BOOL and x.dtype is not BOOL:
            return self.map(ops.NOT_EQUAL, x, 0)
        return self.map(ops.CAST, x, to=to)

    def dim(self, op: Op, *operands: Dim) -> Dim:
        """Does arithmetic on lengths."""
        return as_dim(self.map(op, *operands))

    def iota(self, length: Dim) -> Node:
        return self.add(Iota(INT64, (length,), bound=length))

    def along(self, axis: int | None, ndim: int, offset: Dim = 0, step: int = 1) -> Coordinate:
        """A coordinate that follows one axis of a domain, or is fixed if ``axis`` is None."""
        return Coordinate(self.scalar(offset), unit_steps(axis, ndim, step))

    def at(self, indices: Node, ndim: int) -> Coordinate:
        """A coordinate that is given by a scalar, or by an array with the shape of the domain."""
        if not indices.shape:
            return self.along(None, ndim, indices)
        return self.along(None, ndim)._replace(indices=indices)

    def arrange(self, source: Node, shape: Shape, axes: Sequence[int | None]) -> Node:
        """Makes axis ``n`` of the source axis ``axes[n]`` of the result. None takes element 0."""
        return self.index(source, shape, [self.along(axis, len(shape)) for axis in axes])

    def index(self, source: Node, shape: Shape, coordinates: Sequence[Coordinate]) -> Node:
        ndim = len(shape)
        if shape == source.shape and all(
            coordinate == self.along(axis, ndim) for axis, coordinate in enumerate(coordinates)
        ):
            return source
        if isinstance(source, Index):
            composed = [self.compose(own, shape, coordinates) for own in source.coordinates]
            return self.index(source.inputs[0], shape, composed)
        if isinstance(source, Concatenate) and (part := self._part(source, coordinates)):
            return self.index(part[0], shape, part[1])
        bound = source.bound
        return self.add(
            Index(source.dtype, shape, (source,), coordinates=(*coordinates,), bound=bound)
        )

    def _part(
        self, source: Concatenate, coordinates: Sequence[Coordinate]
    ) -> tuple[Node, list[Coordinate]] | None:
        """Finds the input that holds a constant position of a concatenation."""
        offset, steps, indices = coordinates[source.axis]
        if indices or any(steps) or not isinstance(offset, Constant):
            return None
        position = int(offset.value)
        for part in source.inputs:
            if not isinstance(length := part.shape[source.axis], int):
                break
            if position < length:
                within = list(coordinates)
                within[source.axis] = Coordinate(self.constant(position), steps)
                return part, within
            position -= length
        return None

    def compose(self, inner: Coordinate, shape: Shape, outer: Sequence[Coordinate]) -> Coordinate:
        """Evaluates ``inner`` at the positions that ``outer`` gives for the domain ``shape``."""
        offset, steps = inner.offset, [0] * len(shape)
        terms = [self.index(inner.indices, shape, outer)] if inner.indices else []
        for step, own in zip(inner.steps, outer, strict=True):
            if step:
                offset = self.map(ops.ADD, offset, self.map(ops.MULTIPLY, own.offset, step))
                steps = [
                    total + step * other for total, other in zip(steps, own.steps, strict=True)
                ]
                terms += [self.map(ops.MULTIPLY, own.indices, step)] if own.indices else []
        indices = None
        for term in terms:
            scalar = term.inputs[0] if isinstance(term, Index) and not term.coordinates else term
            if not scalar.shape:
                offset = self.map(ops.ADD, offset, scalar)
            else:
                indices = self.map(ops.ADD, indices, term) if indices else term
        return Coordinate(offset, tuple(steps), indices)

    def reduce(self, op: Op | None, source: Node, axes: Sequence[int]) -> Node:
        if not axes:
            return source
        shape = tuple(length for axis, length in enumerate(source.shape) if axis not in axes)
        dtype, bound = (source.dtype, None) if op else (INT64, source.shape[axes[0]])
        return self.add(Reduce(dtype, shape, (source,), op, tuple(sorted(axes)), bound=bound))

    def full(self, shape: Shape, value: float, dtype: DType) -> Node:
        return self.index(self.constant(value, dtype), shape, ())

    def sum_of(self, terms: Sequence[Node]) -> Node:
        return functools.reduce(functools.partial(self.map, ops.ADD), terms)

    def update(
        self, old: Node, values: Node, coordinates: Sequence[Coordinate], combine: Op | None = None
    ) -> Node:
        return self.add(Update(old.dtype, old.shape, (old, values), (*coordinates,), combine))

    def write(
        self, to: Node, values: Node, coordinates: Sequence[Coordinate], combine: Op | None = None
    ) -> None:
        self.append(Write(values.dtype, (), (to, values), (*coordinates,), combine))

    def branch(
        self, condition: Node, then: Callable[[], list[Node]], otherwise: Callable[[], list[Node]]
    ) -> Sequence[Node]:
        """Runs one of two computations, whose results have the same dtypes and shapes."""
        if isinstance(condition, Constant):
            return then() if condition.value else otherwise()
        first, second = Region(self.region), Region(self.region)
        for region, compute in [(first, then), (second, otherwise)]:
            with self.inside(region):
                region.results = compute()
        node = self.append(If(BOOL, (), (condition,), then=first, otherwise=second))
        node.outputs = [
            Result(x.dtype, x.shape, owner=node, region=self.region) for x in first.results
        ]
        return node.outputs

    def loop(
        self, count: Dim, first: Sequence[Node], step: Callable[[Node, list[Node]], list[Node]]
    ) -> Sequence[Node]:
        """Repeats ``values = step(counter, values)``. The values keep their dtypes and shapes."""
        node = Loop(BOOL, (), (self.scalar(count), *first), body=Region(self.region))
        node.counter.bound = count
        node.carried = [Carried(x.dtype, x.shape, owner=node, region=node.body) for x in first]
        with self.inside(node.body):
            node.body.results = [self.constant(True, BOOL), *step(node.counter, [*node.carried])]
        self.append(node)
        node.outputs = [Result(x.dtype, x.shape, owner=node, region=self.region) for x in first]
        return node.outputs

    def require(self, condition: Node, error: type[Exception], message: str, *shown: Dim) -> None:
        """Adds a run-time check. ``message`` is a format string for up to two int64."""
        if not is_constant(condition, 1):
            check = Check(self.position, error, message)
            self.add(Require(BOOL, (), (condition, *map(self.scalar, shown)), check=check))

    def checked_index(self, indices: Node, length: Dim, message: str) -> Node:
        """Returns int64 indices from 0. ``message`` is a format string for index and length."""
        bound = indices.bound
        if isinstance(indices, Constant) and isinstance(length, int):
            if -length <= indices.value < length:
                return self.constant(int(indices.value) % length)
        elif bound is length or (
            isinstance(bound, int) and isinstance(length, int) and bound <= length
        ):
            return self.cast(indices, INT64)
        shown = DType.UINT64 if indices.dtype is DType.UINT64 else INT64
        check = Check(self.position, IndexError, message, shown)
        inputs = indices, self.scalar(length)
        return self.add(CheckIndex(INT64, indices.shape, inputs, check=check, bound=length))
