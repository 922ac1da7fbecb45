"""Lays arrays out in memory, and loads and stores their elements."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

from raddle._compiler.arrays.ir import nodes
from raddle._compiler.arrays.ir.lengths import GroupRows, upper_bound
from raddle._compiler.arrays.lowering.writer import LoopWriter
from raddle._compiler.ir import Argument, Const, DType, Operand, ops, vectors
from raddle._compiler.ir.vectors import Address, LaneOp, Memory, MemoryKind, Slab

MAX_LANES = 16
# Private memory has this many spare bytes at its end, so that any vector can be loaded whole.
_SLACK = 8 * MAX_LANES
# Rows of up to this many elements are loaded whole, and their columns are separated by shuffles.
_MAX_INTERLEAVED = 8
# The most bytes of all slabs for each row, and of one slab for each team. The heap takes the rest.
_MAX_ROW_BYTES, _MAX_TEAM_BYTES = 256, 1 << 20
_SECTOR = 32
ZERO: Operand = Const(0)


class Place(NamedTuple):
    """A position along one axis for each lane ``n``: ``base + stride * n + vector[n]``."""

    base: Operand
    stride: int = 0
    vector: Operand | None = None
    # If it is set, the elements of `vector` lie in `range(extent)`.
    extent: Operand | None = None

    @property
    def is_uniform(self) -> bool:
        return not self.stride and self.vector is None


class Point(NamedTuple):
    """One element of an array, or one for each lane. On the CPU, the first lane is active."""

    places: tuple[Place, ...] = ()
    lanes: int = 0
    # The number of active lanes, or None for all.
    active: Operand | None = None

    def at(self, places: Sequence[Place]) -> Point:
        """The same lanes at other places. If those are uniform, the point is a single element."""
        if all(place.is_uniform for place in places):
            return Point(tuple(places))
        return Point(tuple(places), self.lanes, self.active)


class Buffer(NamedTuple):
    memory: Memory
    dtype: DType
    # The axes from the outermost to the contiguous one.
    order: tuple[int, ...]
    # The strides of an argument that is not contiguous. Others follow from the order and lengths.
    strides: tuple[Operand, ...] | None = None

    @property
    def is_private(self) -> bool:
        return self.memory.kind is not MemoryKind.ARGUMENT


def padded_length(length: int) -> int:
    multiple = min(MAX_LANES, 1 << max(length - 1, 0).bit_length())
    return -(-length // multiple) * multiple


def axis_order(shape: nodes.Shape) -> tuple[int, ...]:
    """C order, but with narrow rows the last variable axis is contiguous, so that vectors fill."""
    axes = list(range(len(shape)))
    variable = [axis for axis in axes if not isinstance(shape[axis], int)]
    if variable and nodes.fixed_size(shape[variable[-1] :]) < 8:
        axes.append(axes.pop(variable[-1]))
    return tuple(axes)


def for_parameter(out: LoopWriter, parameter: nodes.Parameter) -> Buffer:
    memory, ndim = (
        out.memory(MemoryKind.ARGUMENT, parameter.slot, parameter.name),
        len(parameter.shape),
    )
    strides = tuple(Argument(parameter.slot + 1 + ndim + axis) for axis in range(ndim))
    order = tuple(range(ndim))
    return Buffer(memory, parameter.dtype, order, None if parameter.is_contiguous else strides)


def new_buffer(
    out: LoopWriter, dtype: DType, shape: nodes.Shape, is_for_sort: bool = False
) -> Buffer:
    """Declares private memory for arrays of this shape. ``reserve`` gives it its size."""
    order = tuple(range(len(shape))) if is_for_sort else axis_order(shape)
    if out.target.team:
        return Buffer(_gpu_memory(out, dtype, shape, is_for_sort), dtype, order)
    if not nodes.variable_lengths(shape) and not is_for_sort:
        last = nodes.fixed_size(shape[-1:])
        size = dtype.size * nodes.fixed_size(shape[:-1]) * padded_length(last)
        if _fits_on_stack(out, size):
            return Buffer(out.memory(MemoryKind.STACK, size + _SLACK), dtype, order)
    return Buffer(_scratch_memory(out), dtype, order)


def _fits_on_stack(out: LoopWriter, size: int) -> bool:
    used = sum(own.number for own in out.memories if own.kind is MemoryKind.STACK)
    return size <= out.target.stack_array_bytes and used + size <= out.target.stack_bytes


def _scratch_memory(out: LoopWriter) -> Memory:
    count = sum(own.kind is MemoryKind.SCRATCH for own in out.memories)
    return out.memory(MemoryKind.SCRATCH, count)


def _gpu_memory(out: LoopWriter, dtype: DType, shape: nodes.Shape, is_for_sort: bool) -> Memory:
    """Avoids the heap if it can, because the host must wait to learn whether a heap sufficed."""
    bounds = [*map(upper_bound, shape)]
    size = dtype.size * math.prod(x for x in bounds if isinstance(x, int))
    varying = [x for x in bounds if not isinstance(x, int)]
    if not varying and not is_for_sort and _fits_on_stack(out, size):
        return out.memory(MemoryKind.STACK, size)
    memory, row_bytes = _scratch_memory(out), sum(x.size for x in out.slabs.values() if x.offsets)
    match varying:
        case [] if size <= _MAX_TEAM_BYTES:
            out.slabs[memory] = Slab(-(-size // 8) * 8)
        case [GroupRows(offsets)] if row_bytes + size <= _MAX_ROW_BYTES:
            out.slabs[memory] = Slab(size, Memory(offsets.name, MemoryKind.ARGUMENT, offsets.slot))
    return memory


def can_grow(out: LoopWriter, buffer: Buffer) -> bool:
    """Whether a buffer may hold an array with other variable lengths than it was declared for."""
    is_heap = buffer.memory.kind is MemoryKind.SCRATCH and buffer.memory not in out.slabs
    return is_heap or not out.target.team


def _extents(out: LoopWriter, buffer: Buffer, lengths: Sequence[Operand]) -> list[Operand]:
    """The lengths in the buffer's order. On the CPU, a private row holds whole vectors."""
    extents = [lengths[axis] for axis in buffer.order]
    if buffer.is_private and extents and not out.target.team:
        last = extents[-1]
        if isinstance(last, Const):
            extents[-1] = Const(padded_length(int(last.value)))
        else:
            extents[-1] = out(ops.AND, out(ops.ADD, last, MAX_LANES - 1), -MAX_LANES)
    return extents


def reserve(out: LoopWriter, buffer: Buffer, lengths: Sequence[Operand]) -> None:
    if buffer.memory.kind is not MemoryKind.SCRATCH:
        return
    extents = _extents(out, buffer, lengths) if len(lengths) > 1 else list(lengths)
    known = math.prod(int(x.value) for x in extents if isinstance(x, Const))
    size: Operand = Const(min(known * buffer.dtype.size, 2**60))
    for extent in (x for x in extents if not isinstance(x, Const)):
        # The product saturates at a size that no allocation can have, so that it never wraps.
        room = out(ops.FLOOR_DIVIDE, 2**60, out(ops.MAXIMUM, size, 1))
        size = out(ops.MULTIPLY, size, out(ops.MINIMUM, extent, room))
    first_row = None
    if (slab := out.slabs.get(buffer.memory)) and slab.offsets:
        first_row = load_offset(out, slab.offsets, out.group)
    size = out(ops.ADD, size, 0 if out.target.team else _SLACK)
    out.append(vectors.Reserve, buffer.memory, size, first_row, cost=2)


def load_offset(out: LoopWriter, offsets: Memory, nth: Operand) -> Operand:
    return out.load(Address(offsets, out(ops.MULTIPLY, nth, DType.INT64.size)), DType.INT64, 0)


def strides_of(out: LoopWriter, buffer: Buffer, lengths: Sequence[Operand]) -> list[Operand]:
    # A trial treats every argument as contiguous, so that strides never change the schedule.
    if buffer.strides is not None and not out.is_trial:
        return list(buffer.strides)
    extents = _extents(out, buffer, lengths) if len(lengths) > 1 else list(lengths)
    strides: list[Operand] = [Const(buffer.dtype.size)] * len(lengths)
    for nth in range(len(lengths) - 1, 0, -1):
        strides[buffer.order[nth - 1]] = out(ops.MULTIPLY, strides[buffer.order[nth]], extents[nth])
    return strides


def address_of(
    out: LoopWriter, buffer: Buffer, lengths: Sequence[Operand], point: Point
) -> Address:
    pairs = list(zip(point.places, strides_of(out, buffer, lengths), strict=True))
    add, size = functools.partial(out, ops.ADD), buffer.dtype.size
    offset = functools.reduce(add, (out(ops.MULTIPLY, at.base, by) for at, by in pairs), ZERO)
    if not point.lanes:
        return Address(buffer.memory, offset)
    step = functools.reduce(add, (out(ops.MULTIPLY, by, at.stride) for at, by in pairs), ZERO)
    gathered = [(at, by) for at, by in pairs if at.vector]
    if not gathered and step == Const(size):
        return Address(buffer.memory, offset, active=point.active)
    if len(gathered) == 1 and step == ZERO and isinstance(scale := gathered[0][1], Const):
        place = gathered[0][0]
        extent = place.extent if scale.value == size else None
        return Address(buffer.memory, offset, place.vector, int(scale.value), point.active, extent)
    terms = [out(ops.MULTIPLY, at.vector or ZERO, by) for at, by in gathered]
    ramp = out.ramp(point.lanes)
    indices = functools.reduce(
        add, terms, ramp if step == Const(1) else out(ops.MULTIPLY, ramp, step)
    )
    return Address(buffer.memory, offset, indices, 1, point.active)


def load(out: LoopWriter, buffer: Buffer, lengths: Sequence[Operand], point: Point) -> Operand:
    if not out.target.team and (column := _load_column(out, buffer, lengths, point)):
        return column
    address = address_of(out, buffer, lengths, point)
    if address.indices == ZERO:
        return out.load(Address(address.memory, address.offset), buffer.dtype, 0)
    if out.target.team:
        return out.load(address, buffer.dtype, point.lanes, _team_cost(out, buffer, lengths, point))
    cost = 1 if point.lanes else 0.5
    if buffer.is_private and not address.indices:
        address = address._replace(active=None)
        # The cost discourages loading a tiny array whole. The load would wait for the stores of its
        # single elements, and its padding may hold a subnormal, which makes arithmetic slow.
        cost = 12 if point.lanes == 4 and point.active else cost
    if address.indices:
        cost = 6 if address.extent else 8 + 1.5 * point.lanes
    return out.load(address, buffer.dtype, point.lanes, cost)


def _team_cost(out: LoopWriter, buffer: Buffer, lengths: Sequence[Operand], point: Point) -> float:
    """The cost of a team's access grows with the sectors that it touches."""
    step = 0
    for place, stride in zip(point.places, strides_of(out, buffer, lengths), strict=True):
        if place.vector or (place.stride and not isinstance(stride, Const)):
            step += _SECTOR
        elif isinstance(stride, Const):
            step += abs(place.stride * int(stride.value))
    return 1 + 2 * max(1, point.lanes * min(step, _SECTOR) / _SECTOR)


def _load_column(
    out: LoopWriter, buffer: Buffer, lengths: Sequence[Operand], point: Point
) -> Operand | None:
    """Loads one column of consecutive narrow rows, such as ``points[i:i + 16, 0]``."""
    if not point.lanes or buffer.is_private or (buffer.strides and not out.is_trial):
        return None
    first, *others = point.places
    if first.stride != 1 or first.vector or not all(isinstance(n, Const) for n in lengths[1:]):
        return None
    width, column = 1, 0
    for length, place in zip(lengths[1:], others, strict=True):
        if (
            not place.is_uniform
            or not isinstance(place.base, Const)
            or not isinstance(length, Const)
        ):
            return None
        width, column = (
            width * int(length.value),
            column * int(length.value) + int(place.base.value),
        )
    if not 1 < width <= _MAX_INTERLEAVED:
        return None
    lanes, dtype = point.lanes, buffer.dtype
    start, result = out(ops.MULTIPLY, first.base, width * dtype.size), None
    for nth in range(width):
        offset = out(ops.ADD, start, nth * lanes * dtype.size)
        active = point.active and out(ops.ADD, out(ops.MULTIPLY, point.active, width), -nth * lanes)
        part = out.load(Address(buffer.memory, offset, active=active), dtype, lanes)
        within = (lane * width + column - nth * lanes for lane in range(lanes))
        picks = [lanes + at if 0 <= at < lanes else lane for lane, at in enumerate(within)]
        result = out.across(LaneOp.SHUFFLE, dtype, lanes, result or part, part, picks=picks)
    return result


def store(
    out: LoopWriter,
    buffer: Buffer,
    lengths: Sequence[Operand],
    point: Point,
    value: Operand,
    fills_buffer: bool = False,
) -> None:
    """If the loop ``fills_buffer``, the padding of each row may be overwritten."""
    address = address_of(out, buffer, lengths, point)
    cost = 4 + 1.5 * point.lanes if address.indices else 1
    if out.target.team:
        cost = _team_cost(out, buffer, lengths, point)
    elif fills_buffer and point.lanes and point.places[buffer.order[-1]].stride:
        address = address._replace(active=None)
    out.append(vectors.Store, address, value, point.lanes, cost=cost)
