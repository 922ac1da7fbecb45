"""An array inside a kernel: a strided view of registers, of memory, or of a formula."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

from raddle._compiler import ir
from raddle._compiler.frontend.builder import Builder
from raddle._compiler.frontend.compound import Compound
from raddle._compiler.frontend.scalars import accesses, arithmetic, updates
from raddle._compiler.frontend.scalars.conversions import assign, unchecked_cast
from raddle._compiler.frontend.values import BOOL, INDEX, Nested, Number, Type, View, describe
from raddle._compiler.ir import Const, DType, Op, Var, ops
from raddle._compiler.reading.errors import LoweringError

# An argument's axis of at most this length is compiled in, once an operation needs its length.
MAX_SHORT_AXIS = 16
# An array of at most this many elements is held in variables, and its operations are unrolled.
MAX_REGISTERS = 32

Indices: TypeAlias = tuple[Number, ...]


def constant(n: int) -> Number:
    return Number(Const(n), INDEX)


def advanced(builder: Builder, start: Number, step: int, count: Number) -> Number:
    """Returns ``start + step * count``, without operations that do nothing."""
    if count.constant is not None:
        count = constant(step * count.constant)
    elif step != 1:
        count = builder.let(ops.MULTIPLY, INDEX, count, constant(step)) if step else constant(0)
    if start.constant is not None and count.constant is not None:
        return constant(start.constant + count.constant)
    if start.constant == 0 or count.constant == 0:
        return count if start.constant == 0 else start
    return builder.let(ops.ADD, INDEX, start, count)


def snapshot(builder: Builder, x: Number) -> Number:
    """Returns a number that later assignments to its variable do not change."""
    if not isinstance(x.operand, Var):
        return x
    return replace(x, operand=builder.let(ops.COPY, x.type, x).operand)


def fixed_size(shape: Sequence[Number]) -> int | None:
    lengths = [length.constant for length in shape]
    return None if None in lengths else math.prod(max(length, 0) for length in lengths)


def is_small(shape: Sequence[Number]) -> bool:
    size = fixed_size(shape)
    return size is not None and size <= MAX_REGISTERS


@dataclass(frozen=True)
class Memory:
    """The elements of an argument, or of a shared or local array."""

    view: View

    @property
    def name(self) -> str:
        return self.view.array.name

    @property
    def dtype(self) -> DType:
        return self.view.dtype

    def _element(self, at: Indices) -> View:
        return replace(self.view, indices=(*self.view.indices, *at))

    def load(self, builder: Builder, at: Indices) -> Number:
        return accesses.load(builder, self._element(at))

    def store(self, builder: Builder, at: Indices, value: Number, op: Op | None = None) -> None:
        if op:
            return updates.update(builder, self._element(at), op, value)
        accesses.store(builder, self._element(at), value)


@dataclass(frozen=True, eq=False)
class Registers:
    """One variable for each element, in C order. An index that is not constant selects one."""

    name: str
    dtype: DType
    lengths: tuple[int, ...]
    elements: tuple[Number, ...]

    def _position(self, builder: Builder, at: Indices) -> Number:
        position = constant(0)
        for length, index in zip(self.lengths, at, strict=True):
            position = advanced(builder, index, length, position)
        return position

    def load(self, builder: Builder, at: Indices) -> Number:
        position, own = self._position(builder, at), Type(self.dtype)
        # Such a position is out of range only in code that never runs, or after a failed check.
        if position.constant not in (None, *range(len(self.elements))) or not self.elements:
            return unchecked_cast(builder, constant(0), own)
        found = snapshot(builder, self.elements[position.constant or 0])
        for nth, element in enumerate(self.elements if position.constant is None else ()):
            if nth:
                is_here = builder.let(ops.EQUAL, BOOL, position, constant(nth))
                found = builder.let(ops.SELECT, own, is_here, element, found)
        return found

    def store(self, builder: Builder, at: Indices, value: Number, op: Op | None = None) -> None:
        if op:
            value = arithmetic.binary(builder, op, self.load(builder, at), value)
        position, own = self._position(builder, at), Type(self.dtype)
        value = unchecked_cast(builder, value, own)
        for nth, element in enumerate(self.elements):
            if position.constant == nth:
                assign(builder, element, value)
            elif position.constant is None:
                is_here = builder.let(ops.EQUAL, BOOL, position, constant(nth))
                assign(builder, element, builder.let(ops.SELECT, own, is_here, value, element))


@dataclass(frozen=True, eq=False)
class Formula:
    """A long result, each of whose elements is computed where it is needed."""

    name: str
    dtype: DType
    compute: Callable[[Indices], Number]
    # The lengths and integer arguments that decide its shape. Storing it needs them as constants.
    sized_by: tuple[Number, ...]
    # Whether it only rearranges another array, so that storing it would save no work.
    is_rearrangement: bool

    def load(self, builder: Builder, at: Indices) -> Number:
        return self.compute(at)

    def store(self, builder: Builder, at: Indices, value: Number, op: Op | None = None) -> None:
        cure = "index the original instead" if self.is_rearrangement else "write `v = v + ...`"
        raise LoweringError(
            f"this array has no memory to write to, since it is long or its length varies; {cure}"
        )


Source: TypeAlias = Memory | Registers | Formula


@dataclass(frozen=True)
class SmallArray(Compound):
    """Element ``p`` is the source's element at ``offsets[n] + dot(steps[n], p)`` on each axis."""

    source: Source
    shape: Indices
    offsets: Indices
    steps: tuple[tuple[int, ...], ...]

    @classmethod
    def whole(cls, source: Source, shape: Sequence[Number]) -> SmallArray:
        axes = range(len(shape))
        steps = tuple(tuple(int(own == axis) for own in axes) for axis in axes)
        return cls(source, tuple(shape), (constant(0),) * len(shape), steps)

    @property
    def dtype(self) -> DType:
        return self.source.dtype

    def locate(self, builder: Builder, at: Indices) -> Indices:
        located = []
        for position, steps in zip(self.offsets, self.steps, strict=True):
            for step, index in zip(steps, at, strict=True):
                position = advanced(builder, position, step, index)
            located.append(position)
        return tuple(located)

    def load(self, builder: Builder, at: Indices) -> Number:
        return self.source.load(builder, self.locate(builder, at))

    def put(self, builder: Builder, at: Indices, value: Number, op: Op | None = None) -> None:
        self.source.store(builder, self.locate(builder, at), value, op)

    @property
    def description(self) -> str:
        lengths = ["n" if x.constant is None else str(x.constant) for x in self.shape]
        shape = ", ".join(lengths) + "," * (len(lengths) == 1)
        return f"an array of {self.dtype} with shape ({shape})"

    @property
    def parts(self) -> tuple[Any, ...]:
        view = self.source.view if isinstance(self.source, Memory) else None
        return view, *(x for x in self.shape + self.offsets if isinstance(x.operand, Var))

    def with_parts(self, parts: tuple[Any, ...]) -> Self:
        view, *numbers = parts
        shape, offsets = (
            tuple(numbers.pop(0) if isinstance(x.operand, Var) else x for x in own)
            for own in (self.shape, self.offsets)
        )
        source = Memory(view) if view else self.source
        return replace(self, source=source, shape=shape, offsets=offsets)

    @property
    def static(self) -> Hashable:
        operands = [x.operand for x in self.shape + self.offsets]
        return self.source.name, self.steps, *(None if isinstance(x, Var) else x for x in operands)


def is_array(builder: Builder, value: Any) -> bool:
    """Whether a value is an array that has axes. One list of a ``Ragged`` is such an array."""
    if isinstance(value, Nested):
        return builder.layout[value.column].form == "plain" and len(value.indices) == 2
    return isinstance(value, SmallArray) or (isinstance(value, View) and bool(value.shape))


def as_array(builder: Builder, value: Any) -> SmallArray:
    if not is_array(builder, value):
        raise LoweringError(f"an array is needed here, not {describe(value)}")
    if isinstance(value, SmallArray):
        return value
    if isinstance(value, View):
        return SmallArray.whole(Memory(value), value.shape)
    rows, (start, length) = as_array(builder, builder.arguments[value.column]), value.indices
    return replace(rows, shape=(length, *rows.shape[1:]), offsets=(start, *rows.offsets[1:]))


def compiled_in(builder: Builder, x: Number, most: int) -> Number:
    """Returns ``x`` as a constant if the launch fixes it between 0 and ``most``, else as it is."""
    value = builder.launch_value(x, most) if isinstance(x.operand, ir.Argument) else None
    return x if value is None else constant(value)


def with_short_axes_fixed(builder: Builder, x: SmallArray, keeps_rows: bool = False) -> SmallArray:
    """Makes constants of the lengths of short axes.

    ``keeps_rows`` exempts an argument's first axis, whose length often differs between launches.
    """
    rows = x.source.view.array.shape[:1] if keeps_rows and isinstance(x.source, Memory) else ()
    shape = (n if n.operand in rows else compiled_in(builder, n, MAX_SHORT_AXIS) for n in x.shape)
    return replace(x, shape=tuple(shape))
