"""Traces a function for one signature: declares its arguments, runs it, and writes its results."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from types import FunctionType
from typing import Any, NamedTuple

from raddle._compiler.arrays.frontend.control_flow import UnreachableError
from raddle._compiler.arrays.frontend.expressions import present
from raddle._compiler.arrays.frontend.library import half_floats, nested
from raddle._compiler.arrays.frontend.library.conversions import array, is_numeric
from raddle._compiler.arrays.frontend.outside import captured
from raddle._compiler.arrays.frontend.statements import call_function
from raddle._compiler.arrays.frontend.values import (
    ListColumn,
    Nested,
    PathError,
    RecordColumn,
    SpecializeError,
    Tensor,
    Trace,
    describe_shape,
    held_as,
    launch_slots,
    to_dtype,
    trace,
)
from raddle._compiler.arrays.ir import nodes
from raddle._compiler.arrays.ir.graph import Graph, as_dim
from raddle._compiler.arrays.ir.nodes import Dim, Node, Program
from raddle._compiler.arrays.signature import Argument, Kind, Sizes, Source
from raddle._compiler.columns import FieldNeededError
from raddle._compiler.ir import DType, Position, ops
from raddle._compiler.reading.captures import CaptureRecorder
from raddle._compiler.reading.errors import LoweringError
from raddle._ragged import Ragged, Records

_INT64 = DType.INT64


class Output(NamedTuple):
    dtype: DType
    # The shape of one row of the result's array.
    row_shape: tuple[int, ...]
    # For a ragged result, where its segments come from: an argument, or a counted length.
    segments: tuple[Source, int] | None


class Builder(NamedTuple):
    """A function that is called on the symbolic arrays, so that its source is never read."""

    build: Callable[..., Any]


@dataclass
class Traced:
    program: Program
    captures: CaptureRecorder = field(default_factory=CaptureRecorder)
    # For each argument of the launch: the kind of source that supplies it, and its index there.
    sources: list[tuple[Source, int]] = field(default_factory=list)
    # The parameter or number for each of the sources.
    arguments: list[Node] = field(default_factory=list)
    # The arrays that the function reads from globals and closures.
    captured: list[Any] = field(default_factory=list)
    outputs: list[Output] = field(default_factory=list)
    # The number of lengths that must be counted before the results can be allocated.
    counted_lengths: int = 0
    # Arranges the list of outputs as the function returns them.
    assemble: Callable[[list[Any]], Any] = list
    # The arguments whose value, or whose length, is compiled in.
    specialized: dict[int, Any] = field(default_factory=dict)


def trace_function(
    function: FunctionType | Builder,
    arguments: Sequence[Argument],
    sizes: Sizes,
    counts: bool,
    is_differentiated: bool = False,
) -> Traced:
    """``sizes`` has each argument's value or length, of which only those needed are compiled in.

    If ``counts``, the program writes the lengths of its ragged results, and not the results. If it
    ``is_differentiated``, the launch passes arrays of 16-bit floats as float32.
    """
    specialized: dict[int, Any] = {}
    code = (function.build if isinstance(function, Builder) else function).__code__
    start = Position.of(code)
    while True:
        tracer = _Tracer(Traced(Program(code.co_name), specialized=specialized), start)
        state = Trace(tracer.graph, tracer.traced.captures, tracer.capture, is_differentiated)
        token = Trace.current.set(state)
        try:
            tracer.run(function, arguments, counts)
        except SpecializeError as request:
            owners = (state.slot_owners[slot] for slot in request.slots)
            specialized |= {nth: sizes[nth] for nth in owners}
        except LoweringError as error:
            raise tracer.graph.position.error(str(error)) from None
        except PathError as failure:
            position = tracer.graph.position
            if failure.error is UnreachableError:
                raise position.error("the function raises an exception on every path") from None
            raise failure.error(position.describe(f"{code.co_name}: {failure.message}")) from None
        except RecursionError:
            raise start.error("the function's calls and branches nest too deeply") from None
        except (ValueError, TypeError, LookupError, ArithmeticError) as error:
            message = tracer.graph.position.describe(f"{code.co_name}: {error}")
            raise type(error)(message) from error
        else:
            return tracer.traced
        finally:
            Trace.current.reset(token)


class _Tracer:
    def __init__(self, traced: Traced, position: Position) -> None:
        self.traced, self.graph = traced, Graph(traced.program, position)
        self._offsets: dict[int, Tensor] = {}
        # For each length that a ragged result can have: its segments, and the group's first row.
        self._ragged: dict[Dim, tuple[tuple[Source, int], Node]] = {}
        self._captured: dict[int, nodes.Parameter] = {}
        # The columns inside the arguments, by their places.
        self._columns: dict[tuple[int, str | None], Tensor | Nested] = {}

    def run(
        self, function: FunctionType | Builder, arguments: Sequence[Argument], counts: bool
    ) -> None:
        # The columns follow the arguments, and each column follows the one that holds it.
        for nth, own in reversed([*enumerate(arguments)]):
            if own.place:
                self._columns[own.place] = self._column(nth, own)
        values = [
            (x.name, self._argument(nth, x)) for nth, x in enumerate(arguments) if not x.place
        ]
        positional = [value for name, value in values if name is None]
        named = {name: x for name, x in values if name}
        if isinstance(function, Builder):
            result = function.build(*positional, **named)
        else:
            result = call_function(function, positional, named)
        leaves: list[Tensor] = []
        self.traced.assemble = _flatten(result, leaves)
        for x in leaves:
            self._output(x, counts)

    def _declare(
        self,
        source: Source,
        nth: int,
        dtype: DType,
        shape: Sequence[int | None],
        is_dense: bool = True,
    ) -> nodes.Parameter:
        self.traced.sources.append((source, nth))
        stored = DType.UINT16 if _is_encoded(dtype) else held_as(dtype)
        parameter = self.graph.parameter(f"{source.value}{nth}", stored, shape, is_dense)
        self.traced.arguments.append(parameter)
        return parameter

    def _readable(self, parameter: nodes.Parameter, dtype: DType, what: str) -> Tensor:
        node = half_floats.decode(parameter, dtype) if _is_encoded(dtype) else parameter
        result = Tensor(node, dtype)
        result.storage.read_only = what
        return result

    def _argument(self, nth: int, argument: Argument) -> Any:
        if argument.kind is Kind.CONSTANT:
            return captured(argument.detail)
        if argument.kind in (Kind.LISTS, Kind.RECORDS):
            column = self._column(nth, argument)
            own_row = self.graph.at(self.graph.group, 0)
            return column if argument.name else nested.rows_at(column, (), own_row)
        dtype, known = to_dtype(argument.dtype), self.traced.specialized.get(nth)
        if argument.kind is Kind.NUMBER:
            return self._number(nth, dtype, known, is_weak=argument.detail)
        length = 1 if argument.kind is Kind.WHOLE and argument.detail else known
        shape = [length if argument.kind is Kind.WHOLE else None, *argument.row_shape]
        if argument.kind is Kind.ZERO_DIMENSIONAL:
            shape = []
        parameter = self._declare(Source.ARGUMENT, nth, dtype, shape, argument.is_contiguous)
        whole = self._readable(parameter, dtype, "its arguments")
        if argument.kind is Kind.ROWS:
            coordinates = [self.graph.along(axis - 1, whole.ndim - 1) for axis in range(whole.ndim)]
            return whole.view(
                whole.shape[1:], [self.graph.at(self.graph.group, whole.ndim - 1), *coordinates[1:]]
            )
        if argument.kind is Kind.SEQUENCES:
            return nested.rows_between(self._mapped_lists(whole, argument.detail), self.graph.group)
        if argument.kind is Kind.WHOLE_RAGGED:
            return nested.whole(self._shared_lists(whole, nth))
        trace().slot_owners[parameter.slot + 1] = nth
        return whole

    def _column(self, nth: int, argument: Argument) -> Tensor | Nested:
        """Declares all the rows of lists, of records, or of an array inside them."""
        if argument.kind is Kind.COLUMN:
            dtype, shape = to_dtype(argument.dtype), [None, *argument.row_shape]
            parameter = self._declare(Source.ARGUMENT, nth, dtype, shape, argument.is_contiguous)
            return self._readable(parameter, dtype, "its arguments")
        if argument.kind is Kind.LISTS:
            values = self._columns[nth, None]
            if argument.detail is None:
                return nested.whole(self._shared_lists(values, nth))
            return nested.whole(self._mapped_lists(values, argument.detail))

        def read(name: str) -> Tensor | Nested:
            if (nth, name) not in self._columns:
                raise FieldNeededError(nth, name)
            return self._columns[nth, name]

        length = self._number(nth, _INT64, self.traced.specialized.get(nth), is_weak=True)
        length = length.node if isinstance(length, Tensor) else length
        return nested.whole(RecordColumn(length, self.graph.region, argument.detail, read))

    def _shared_lists(self, values: Tensor | Nested, nth: int) -> ListColumn:
        known = self.traced.specialized.get(nth)
        shape = [None if known is None else known + 1]
        parameter = self._declare(Source.SHARED_OFFSETS, nth, _INT64, shape)
        trace().slot_owners[parameter.slot + 1] = nth
        return self._lists(self._readable(parameter, _INT64, "its arguments"), values)

    def _mapped_lists(self, values: Tensor | Nested, first_sharer: int) -> ListColumn:
        """Lists of which each group has one. A result with their lengths shares their segments."""
        if first_sharer not in self._offsets:
            parameter = self._declare(Source.OFFSETS, first_sharer, _INT64, [None])
            self._offsets[first_sharer] = Tensor(parameter)
        lists = self._lists(self._offsets[first_sharer], values)
        start, length = nested.span_of(lists, self.graph.group)
        self._ragged[length] = (Source.OFFSETS, first_sharer), start
        return lists

    def _lists(self, offsets: Tensor, values: Tensor | Nested) -> ListColumn:
        length = self.graph.dim(ops.SUBTRACT, offsets.shape[0], 1)
        return ListColumn(length, self.graph.region, offsets, values)

    def _number(self, nth: int, dtype: DType, known: Any, is_weak: bool) -> Any:
        if known is not None:
            return known
        self.traced.sources.append((Source.ARGUMENT, nth))
        number = self.graph.number(DType.FLOAT64 if dtype.is_float else _INT64)
        self.traced.arguments.append(number)
        trace().slot_owners[number.slot] = nth
        return Tensor(self.graph.cast(number, held_as(dtype)), dtype, is_weak)

    def capture(self, outside: Any) -> Tensor:
        if id(outside) not in self._captured:
            dtype, nth = to_dtype(outside.dtype), len(self.traced.captured)
            self.traced.captured.append(outside)
            self._captured[id(outside)] = self._declare(Source.CAPTURED, nth, dtype, outside.shape)
        parameter = self._captured[id(outside)]
        return self._readable(parameter, to_dtype(outside.dtype), "an array from outside it")

    def _output(self, x: Tensor, counts: bool) -> None:
        for length in nodes.variable_lengths(x.shape):
            if slots := launch_slots(length):
                raise SpecializeError(slots)
        if nodes.variable_lengths(x.shape[1:]):
            raise LoweringError(
                f"a result has the shape {describe_shape(x.shape)}, but only its first axis may"
                " vary; reduce, transpose or ravel it"
            )
        is_ragged = bool(nodes.variable_lengths(x.shape))
        row_shape = tuple(n for n in x.shape if isinstance(n, int))
        segments, start = None, self.graph.group
        if is_ragged:
            segments, start = self._ragged.get(x.shape[0]) or self._count(x.shape[0], counts)
        if not counts:
            target = self._declare(
                Source.RESULT, len(self.traced.outputs), x.dtype, [None, *row_shape]
            )
            node = half_floats.encode(x.node, x.dtype) if _is_encoded(x.dtype) else x.node
            self._write(target, start, node, is_ragged)
        self.traced.outputs.append(Output(x.dtype, row_shape, segments))

    def _count(self, length: Dim, counts: bool) -> tuple[tuple[Source, int], Node]:
        """Adds a length that a first launch counts, and that the second reads from offsets."""
        nth, start = self.traced.counted_lengths, self.graph.group
        self.traced.counted_lengths += 1
        if counts:
            target = self._declare(Source.LENGTHS, nth, _INT64, [None])
            self._write(target, start, self.graph.scalar(length), is_ragged=False)
        else:
            offsets = self._declare(Source.RESULT_OFFSETS, nth, _INT64, [None])
            start, end = (
                self.graph.index(offsets, (), [self.graph.at(self.graph.map(ops.ADD, start, n), 0)])
                for n in (0, 1)
            )
            room = as_dim(self.graph.map(ops.SUBTRACT, end, start))
            message = nodes.ARGUMENT_CHANGED
            self.graph.require(self.graph.map(ops.EQUAL, room, length), RuntimeError, message)
        return self._ragged.setdefault(length, ((Source.RESULT_OFFSETS, nth), start))

    def _write(self, target: nodes.Parameter, start: Node, value: Node, is_ragged: bool) -> None:
        ndim = len(value.shape)
        coordinates = [self.graph.along(0 if is_ragged else None, ndim, start)]
        coordinates += [self.graph.along(axis, ndim) for axis in range(is_ragged, ndim)]
        self.graph.write(target, value, coordinates)


def _is_encoded(dtype: DType) -> bool:
    """Whether the launch passes arrays of this dtype as their bits."""
    return dtype.is_half and not trace().is_differentiated


def _flatten(result: Any, leaves: list[Tensor]) -> Callable[[list[Any]], Any]:
    """Appends the arrays of a result. Returns a function that rebuilds it from all the outputs."""
    result = present(result, "the result")
    if is_numeric(result):
        leaves.append(array(result))
        nth = len(leaves) - 1
        return lambda outputs: outputs[nth]
    if isinstance(result, Nested):
        return _flatten_records(result, leaves)
    if isinstance(result, dict):
        named = {key: _flatten(x, leaves) for key, x in result.items()}
        return lambda outputs: {key: build(outputs) for key, build in named.items()}
    if not isinstance(result, tuple | list):
        raise LoweringError(
            f"the function returns {result!r}; return numbers and arrays (np.array makes one of a"
            " comprehension), or tuples and dicts of them"
        )
    parts = [_flatten(x, leaves) for x in result]
    make = list if isinstance(result, list) else getattr(type(result), "_make", tuple)
    return lambda outputs: make([build(outputs) for build in parts])


def _flatten_records(result: Nested, leaves: list[Tensor]) -> Callable[[list[Any]], Any]:
    if not isinstance(result.column, RecordColumn) or not result.column.fields:
        raise LoweringError(
            f"a result may hold one level of lists, so it cannot hold {result!r} for each group;"
            " return its values and its lengths"
        )
    build = _flatten({name: nested.field_of(result, name) for name in result.column.fields}, leaves)
    is_ragged = bool(nodes.variable_lengths(result.positions.shape))

    def assemble(outputs: list[Any]) -> Records | Ragged:
        columns = build(outputs)
        if not is_ragged:
            return Records(columns)
        segments = next(iter(columns.values())).segments
        return Ragged(Records({name: x.values for name, x in columns.items()}), segments)

    return assemble
