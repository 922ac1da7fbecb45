"""Prefetches what a loop will soon read or write, even if that belongs to the next group."""

from __future__ import annotations

from collections.abc import Sequence

from raddle._compiler.arrays.ir import nodes
from raddle._compiler.arrays.ir.nodes import Node
from raddle._compiler.arrays.lowering import buffers
from raddle._compiler.arrays.lowering.buffers import ZERO, Buffer, Place, Point
from raddle._compiler.arrays.lowering.protocol import ElementSource
from raddle._compiler.ir import DType, Operand, ops, vectors
from raddle._compiler.ir.vectors import Address

# About this many cache lines are requested ahead of their use.
_LINES_AHEAD = 48
_LINE = 64
_STREAM_BYTES_AHEAD = 2048


class Prefetcher:
    def __init__(self, elements: ElementSource) -> None:
        self._elements = elements
        # The node whose loop nest is being written.
        self.reader: Node | None = None
        # The first nest that read each argument. Later nests find the rows in the cache.
        self._first_readers: dict[tuple[Node, Node], Node | None] = {}
        # The arguments of which each group reads the rows after those of the group before.
        self.streamed: set[Node] = set()

    @property
    def _is_off(self) -> bool:
        """A GPU hides the latency of loads by running other groups."""
        return self._elements.out.is_trial or self._elements.out.target.team > 0

    def stream(self, array: Node, point: Point) -> None:
        """Prefetches consecutive rows, since a mispredicted end of a group stalls the loads."""
        elements, out = self._elements, self._elements.out
        if self._is_off or array not in self.streamed or not point.lanes:
            return
        if self._first_readers.setdefault((array, array), self.reader) is not self.reader:
            return
        buffer, first = elements.buffers[array], point.places[0]
        if buffer.strides:
            return
        row_bytes = nodes.fixed_size(array.shape) * array.dtype.size
        if first.vector:
            start, size = out(ops.MULTIPLY, first.base, row_bytes), _LINE
        elif first.stride:
            start, size = out(ops.MULTIPLY, first.base, row_bytes), row_bytes * point.lanes
        else:
            start = buffers.address_of(out, buffer, elements.lengths(array.shape), point).offset
            size = _LINE
        for line in range(0, min(size, 8 * _LINE), _LINE):
            self._request(Address(buffer.memory, out(ops.ADD, start, _STREAM_BYTES_AHEAD + line)))

    def result(self, target: Buffer, lengths: Sequence[Operand], point: Point) -> None:
        """Prefetches a result's rows. A store that misses the cache delays all later stores."""
        out = self._elements.out
        if not self._is_off and point.lanes * target.dtype.size >= _LINE // 2:
            start = buffers.address_of(out, target, lengths, point).offset
            for line in range(0, point.lanes * target.dtype.size, _LINE):
                ahead = out(ops.ADD, start, _STREAM_BYTES_AHEAD + line)
                self._request(Address(target.memory, ahead))

    def _request(self, address: Address) -> None:
        def write() -> Address:
            self._elements.out.append(vectors.Prefetch, address)
            return address

        self._elements.out.hoisted(address, [address.offset], write)

    def prefetch(self, gather: nodes.Index, point: Point, within: Point) -> None:
        """``within`` is the point of the table that the gather reads at ``point``."""
        elements, out, table = self._elements, self._elements.out, gather.inputs[0]
        is_table = isinstance(table, nodes.Parameter) and nodes.variable_lengths(table.shape)
        if is_table and _follows_groups(gather.coordinates[0].offset):
            self.streamed.add(table)
        if self._is_off or not is_table:
            return
        if within.places[0].stride == 1 and not gather.is_gather and table not in self.streamed:
            self._within_slice(gather, point, within)
        listed = _listed_indices(gather.coordinates[0].indices)
        if listed is None or not within.places[0].is_uniform:
            return
        sequence, axis = listed
        if self._first_readers.setdefault((table, sequence), self.reader) is not self.reader:
            return
        row_bytes = nodes.fixed_size(table.shape) * table.dtype.size
        distance = max(2, min(16, _LINES_AHEAD * _LINE // max(row_bytes, 1)))
        column, start = sequence.inputs[0], elements.scalar(sequence.coordinates[0].offset)
        ahead = out(ops.ADD, out(ops.ADD, start, distance), point.places[axis].base)
        ahead = out(ops.MINIMUM, ahead, out(ops.ADD, elements.scalar(column.shape[0]), -1))
        row = out.cast(elements.value(column, Point((Place(ahead),))), DType.INT64)
        rest = [Place(place.base if row_bytes > _LINE else ZERO) for place in within.places[1:]]
        lengths, at = elements.lengths(table.shape), Point((Place(row), *rest))
        address = buffers.address_of(out, elements.buffers[table], lengths, at)
        self._request(address)

    def _within_slice(self, part: nodes.Index, point: Point, within: Point) -> None:
        """Prefetches the rest of a slice, because masked loads may not train the hardware's
        prefetcher."""
        elements, out, table = self._elements, self._elements.out, part.inputs[0]
        if len(table.shape) > 1 or len(part.shape) > 1 or isinstance(part.shape[0], int):
            return
        left = out(ops.SUBTRACT, elements.scalar(part.shape[0]), point.places[0].base)
        distance = out(ops.MINIMUM, left, _STREAM_BYTES_AHEAD // table.dtype.size)
        ahead = Point((Place(out(ops.ADD, within.places[0].base, distance)),))
        lengths = elements.lengths(table.shape)
        self._request(buffers.address_of(out, elements.buffers[table], lengths, ahead))


def _follows_groups(offset: Node) -> bool:
    """Whether an offset is the group's number or its first row, plus anything."""
    if isinstance(offset, nodes.Map) and offset.op is ops.ADD:
        offset = offset.inputs[0]
    if isinstance(offset, nodes.Index) and offset.coordinates:
        offset = offset.coordinates[0].offset
    return isinstance(offset, nodes.GroupIndex)


def _listed_indices(indices: Node | None) -> tuple[nodes.Index, int] | None:
    """If indices are a group's part of an argument, returns that part and the axis they follow."""
    axis = 0
    if isinstance(indices, nodes.Index) and len(indices.coordinates) == 1 and not indices.is_gather:
        steps = indices.coordinates[0].steps
        if sorted(steps)[-1:] != [1] or sum(map(abs, steps)) != 1:
            return None
        indices, axis = indices.inputs[0], steps.index(1)
    if not isinstance(indices, nodes.CheckIndex):
        return None
    sequence = indices.inputs[0]
    if not isinstance(sequence, nodes.Index) or not isinstance(sequence.inputs[0], nodes.Parameter):
        return None
    is_slice = [own.steps for own in sequence.coordinates] == [(1,)] and not sequence.is_gather
    return (sequence, axis) if is_slice else None
