"""Runs one operation on arrays in the front end of ``per_segment``, and lowers what it built."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from raddle._compiler import ir
from raddle._compiler.arrays.frontend.library import python
from raddle._compiler.arrays.frontend.values import (
    Counted,
    PathError,
    SpecializeError,
    Storage,
    Tensor,
    Trace,
    held_as,
    launch_slots,
)
from raddle._compiler.arrays.ir import nodes
from raddle._compiler.arrays.ir.graph import Graph, as_dim
from raddle._compiler.arrays.ir.nodes import Coordinate, Node
from raddle._compiler.frontend.builder import Builder
from raddle._compiler.frontend.compound import Compound
from raddle._compiler.frontend.scalars import accesses
from raddle._compiler.frontend.scalars.ranges import Range
from raddle._compiler.frontend.small_arrays import sharing
from raddle._compiler.frontend.small_arrays.evaluation import Evaluator
from raddle._compiler.frontend.small_arrays.storing import (
    MAX_STORED_AXIS,
    Assignment,
    allocate,
    assign_all,
    fill,
)
from raddle._compiler.frontend.small_arrays.values import (
    MAX_SHORT_AXIS,
    Formula,
    Indices,
    Memory,
    SmallArray,
    as_array,
    compiled_in,
    is_array,
    is_small,
    snapshot,
    with_short_axes_fixed,
)
from raddle._compiler.frontend.values import (
    FLOAT,
    INDEX,
    PYTHON_BOOL,
    ListValue,
    Nested,
    Number,
    Type,
    View,
    describe,
    from_python,
)
from raddle._compiler.ir import DType, Op
from raddle._compiler.reading.errors import LoweringError

_PYTHON_TYPES = {own.dtype: own for own in (PYTHON_BOOL, INDEX, FLOAT)}


class Scatter(NamedTuple):
    """A store into an operand, which a traced function may return instead of a value."""

    target: Storage
    values: Node
    dtype: DType
    # The place of each value, or None if the values replace the whole operand.
    coordinates: Sequence[Coordinate] | None
    combine: Op | None = None
    skips_repeats: bool = False


def run(
    builder: Builder, function: Callable[..., Any], *arguments: Any, keeps_rows: bool = False
) -> Any:
    """Calls ``function`` on tensors that stand for the arguments, and returns a kernel's value.

    If ``keeps_rows``, an argument's number of rows is not compiled in merely for being small.
    """
    # The constant for each length or argument whose value tracing has needed. One that is too
    # large to compile in maps to itself.
    wanted: dict[ir.Operand, Number] = {}
    while True:
        operation = _Operation(builder, wanted, keeps_rows)
        token = Trace.current.set(operation.trace)
        try:
            return operation.finish(function(*map(operation.imported, arguments)))
        except SpecializeError as error:
            for x in operation.numbers_in(error.slots):
                wanted[x.operand] = compiled_in(builder, x, MAX_STORED_AXIS)
        except PathError as error:
            raise LoweringError(error.message) from None
        except (ValueError, TypeError, IndexError, OverflowError) as error:
            raise LoweringError(str(error)) from None
        finally:
            Trace.current.reset(token)


def _tensors(value: Any) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, tuple | list):
        for item in value:
            yield from _tensors(item)


class _Operation:
    def __init__(
        self, builder: Builder, wanted: dict[ir.Operand, Number], keeps_rows: bool
    ) -> None:
        self._builder, self._wanted, self._keeps_rows = builder, wanted, keeps_rows
        self._graph = Graph(nodes.Program("kernel"), builder.position)
        self.trace = Trace(self._graph, builder.captures, self._table, subject="a kernel")
        self._evaluator = Evaluator(builder)
        self._scalars: dict[ir.Operand, nodes.Number] = {}
        self._leaves: dict[SmallArray, Node] = {}
        self._operands: dict[Storage, SmallArray] = {}

    def numbers_in(self, slots: set[int]) -> list[Number]:
        return [Number(x, INDEX) for x, node in self._scalars.items() if node.slot in slots]

    def _table(self, array: Any) -> Any:
        return self.imported(self._builder.capture_array(array))

    def _scalar(self, x: Number) -> Node:
        operand = self._wanted.get(x.operand, x).operand
        if isinstance(operand, ir.Const):
            return self._graph.constant(operand.value, x.type.storage)
        if operand not in self._scalars:
            node = self._scalars[operand] = self._graph.number(operand.dtype)
            self._evaluator.scalars[node] = snapshot(
                self._builder, Number(operand, Type(operand.dtype), most=x.most)
            )
            can_be_fixed = isinstance(operand, ir.Argument) and operand.dtype is DType.INT64
            if can_be_fixed and operand not in self._wanted:
                self.trace.slot_owners[node.slot] = node.slot
        return self._scalars[operand]

    def imported(self, value: Any) -> Any:
        builder = self._builder
        if is_array(builder, value):
            return self._array(
                with_short_axes_fixed(builder, as_array(builder, value), self._keeps_rows)
            )
        if isinstance(value, Number | View):
            x = accesses.as_number(builder, value)
            x = accesses.as_index(builder, x) if x.is_whole else x
            if x.type.weakness and (known := self._wanted.get(x.operand, x).constant) is not None:
                return bool(known) if x.dtype is DType.BOOL else known
            return Tensor(self._scalar(x), x.dtype, is_weak=bool(x.type.weakness))
        if isinstance(value, tuple):
            kind = list if isinstance(value, ListValue) else getattr(value, "_make", tuple)
            return kind(map(self.imported, value))
        if isinstance(value, dict):
            return {name: self.imported(item) for name, item in value.items()}
        if isinstance(value, slice):
            return slice(*map(self.imported, (value.start, value.stop, value.step)))
        if isinstance(value, Range):
            return python.range_(*map(self.imported, value.arguments))
        if isinstance(value, Compound | Nested):
            raise LoweringError(
                f"an operation on whole arrays takes real numbers, not {describe(value)};"
                " work on one element at a time"
            )
        return value

    def _array(self, array: SmallArray) -> Tensor:
        if array not in self._leaves:
            shape = tuple(as_dim(self._scalar(length)) for length in array.shape)
            self.trace.lengths |= dict.fromkeys(nodes.variable_lengths(shape), self._graph.region)
            rows = array.source.view.array.shape[:1] if isinstance(array.source, Memory) else ()
            for length, node in zip(array.shape, shape, strict=True):
                # Short axes have been compiled in, so an axis of unknown length is a long one.
                # That bound shows, for example, that `x[i, :3]` has exactly three elements.
                is_long = not (self._keeps_rows and length.operand in rows)
                if is_long and isinstance(length.operand, ir.Argument) and isinstance(node, Node):
                    self._graph.lower_bounds[node] = MAX_SHORT_AXIS + 1
            leaf = self._leaves[array] = nodes.Parameter(held_as(array.dtype), shape)
            self._evaluator.arrays[leaf] = array
        tensor = Tensor(self._leaves[array], array.dtype)
        self._operands[tensor.storage] = array
        return tensor

    def finish(self, result: Any) -> Any:
        """Lowers the nodes that the result and the stores need, and converts the result."""
        if isinstance(result, Counted):
            result = python.listed(result)
        scatters = [result] if isinstance(result, Scatter) else self._stores()
        result = None if isinstance(result, Scatter) else result
        roots: list[Node] = []
        for x in _tensors(result):
            roots += nodes.variable_lengths(x.shape)
            roots += [own.offset for own in x.coordinates or ()] if self._is_view(x) else [x.node]
        for scatter in scatters:
            places = [(own.offset, own.indices) for own in scatter.coordinates or ()]
            roots += [scatter.values, *(node for pair in places for node in pair if node)]
        self._evaluator.run(self._graph.program.body, roots)
        exported = self._exported(result)
        for scatter in scatters:
            self._scatter(scatter)
        return exported

    def _stores(self) -> list[Scatter]:
        found = []
        for storage, node in self.trace.stores.items():
            if storage in self._operands and isinstance(node, Node):
                dtype = self._operands[storage].dtype
                if isinstance(node, nodes.Update) and node.inputs[0] is storage.initial:
                    found.append(
                        Scatter(storage, node.inputs[1], dtype, node.coordinates, node.combine)
                    )
                else:
                    found.append(Scatter(storage, node, dtype, None))
        return found

    def _element(self, node: Node, dtype: DType, at: Indices) -> Number:
        return Number(self._evaluator.element(node, at).operand, Type(dtype))

    def _scatter(self, scatter: Scatter) -> None:
        target, values, dtype, coordinates, combine, skips_repeats = scatter

        def place(at: Indices) -> Indices:
            return at if coordinates is None else self._evaluator.locate(coordinates, at, {})

        shape = self._evaluator.shape(values.shape)
        value = functools.partial(self._element, values, dtype)
        job = Assignment(self._operands[target], shape, dtype, place, value, combine, skips_repeats)
        assign_all(self._builder, job)

    def _is_view(self, x: Tensor) -> bool:
        is_strided = not any(own.indices for own in x.coordinates or ())
        return bool(x.ndim) and x.storage in self._operands and is_strided

    def _exported(self, value: Any) -> Any:
        if isinstance(value, tuple | list):
            kind = ListValue if isinstance(value, list) else getattr(value, "_make", tuple)
            return kind(map(self._exported, value))
        if not isinstance(value, Tensor):
            return from_python(value)
        if not value.ndim:
            own = _PYTHON_TYPES.get(value.dtype) if value.is_weak else None
            return Number(self._evaluator.scalar(value.node).operand, own or Type(value.dtype))
        return self._view(value) if self._is_view(value) else self._new_array(value)

    def _view(self, x: Tensor) -> SmallArray:
        array = self._operands[x.storage]
        if x.coordinates is None:
            return array
        corner = tuple(self._evaluator.index(own.offset) for own in x.coordinates)
        inner = np.array([own.steps for own in x.coordinates], object)
        steps = tuple(map(tuple, np.array(array.steps, object) @ inner))
        offsets = array.locate(self._builder, corner)
        shape = list(self._evaluator.shape(x.shape))
        # A slice is no longer than the axis that it runs along.
        for own, length in zip(x.coordinates, array.shape, strict=True):
            most = length.most if length.constant is None else length.constant
            for axis in (nth for nth, step in enumerate(own.steps) if step and most is not None):
                shape[axis] = replace(shape[axis], most=most)
        return SmallArray(array.source, tuple(shape), offsets, steps)

    def _new_array(self, x: Tensor) -> SmallArray:
        builder, node, shape = self._builder, x.node, self._evaluator.shape(x.shape)
        element = functools.partial(self._element, node, x.dtype)
        # These are the operands that NumPy's result may be a view of, as after `reshape`.
        bases = [
            self._operands[own] for own in [x.storage, *x.storage.aliases] if own in self._operands
        ]
        if is_small(shape):
            array = fill(builder, allocate(builder, x.dtype, shape), element)
            for base in bases:
                sharing.copied(builder, array.source.name, base.source.name, is_row=False)
            return array
        name = builder.variable(DType.BOOL, "formula").name
        sharing.deferred(builder, name, self._evaluator.sources(node))

        def compute(at: Indices) -> Number:
            sharing.read(builder, name)
            return element(at)

        slots = [launch_slots(length) for length in nodes.variable_lengths(x.shape)]
        sized_by = [] if None in slots else self.numbers_in(set().union(*filter(None, slots)))
        return SmallArray.whole(
            Formula(name, x.dtype, compute, tuple(sized_by), bool(bases)), shape
        )
