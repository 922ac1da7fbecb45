"""Runs a computation on one device.

Several groups may add into one element of a gradient. To keep the order of those additions the same
on any number of threads, each such gradient gets one of two treatments, by the arrays' sizes alone:

- The groups are cut into chunks, each chunk adds into its own copy, and the copies are summed.
- The step is transposed, which suits a table that is too large to copy many times.
"""

from __future__ import annotations

import math
import weakref
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from raddle._api.creation import empty, full, zeros
from raddle._compiler.arrays.derivatives import inversions, transposition
from raddle._compiler.arrays.derivatives.computation import (
    Computation,
    Offsets,
    Step,
    arguments_read,
    writes,
)
from raddle._compiler.arrays.derivatives.launches import CHUNK_COUNT, CHUNK_SIZE, Launch
from raddle._compiler.arrays.derivatives.transposition import Transposed
from raddle._compiler.arrays.gpu.verdict import Verdict
from raddle._compiler.arrays.ir import axes, nodes
from raddle._compiler.arrays.ir.graph import unit_steps
from raddle._compiler.arrays.ir.nodes import Dim, Node, Shape
from raddle._compiler.ir import Position
from raddle._compiler.locks import COMPILING
from raddle._raddle import Array, Batch, get_simd_level


class _Chunking(NamedTuple):
    most_chunks: int
    fewest_rows: int


_ON_CPU, _ON_GPU = _Chunking(256, 512), _Chunking(1 << 16, 16)
# A chunk adds at least this many times as many elements as its copy has.
_WORK_PER_COPY = 4
_COPY_BYTES = 1 << 26
# On the CPU, copies beat a transposition if there is room for this many. Narrow rows are cheap to
# scatter and costly to gather, so they need fewer.
_ENOUGH_CHUNKS, _ENOUGH_NARROW_CHUNKS, _NARROW = 64, 8, 8

Values = dict[Node, Any]


def _chunking(device: str) -> _Chunking:
    return _ON_CPU if device == "cpu" else _ON_GPU


def _known(length: Dim, values: Mapping[Node, Any]) -> int:
    return length if isinstance(length, int) else values[length]


def _shape(shape: Shape, values: Mapping[Node, Any]) -> tuple[int, ...]:
    return tuple([_known(length, values) for length in shape])


class _Shared(NamedTuple):
    """An array that several groups of a step may add into."""

    array: Node
    writes: list[nodes.Write]
    is_transposable: bool
    # Whether a group adds into all of the array, and not into one row for each of its own.
    is_dense: bool

    def chunk_limit(self, values: Values, group_count: int, row_count: int) -> int:
        shape = _shape(self.array.shape, values)
        uses = group_count if self.is_dense else row_count // max(shape[0], 1)
        room = _COPY_BYTES // max(math.prod(shape) * self.array.dtype.size, 1)
        return max(1, min(uses // _WORK_PER_COPY, room))


def _shared_arrays(step: Step, offsets: Mapping[Node, Offsets]) -> list[_Shared]:
    by_array: dict[Node, list[nodes.Write]] = {}
    for write in writes(step.program):
        if write.combine and write.inputs[0] not in step.partitioned:
            by_array.setdefault(write.inputs[0], []).append(write)
    loops = {x.body for x in nodes.walk(step.program.body) if isinstance(x, nodes.Loop)}
    return [
        _Shared(
            array,
            own,
            all(_is_own_row(x) or transposition.is_transposable(x, offsets, loops) for x in own),
            not array.shape or any(x.inputs[1].shape == array.shape for x in own),
        )
        for array, own in by_array.items()
        if not all(map(_is_own_row, own))
    ]


def _is_own_row(write: nodes.Write) -> bool:
    """Whether a write goes to the row that has the number of its group."""
    return any(
        isinstance(offset, nodes.GroupIndex) and not any(steps) and not indices
        for offset, steps, indices in write.coordinates[:1]
    )


def _covered_arrays(step: Step, offsets: Mapping[Node, Offsets]) -> set[Node]:
    """The arrays of which the step adds to every element exactly once."""
    found, targets = set(), [write.inputs[0] for write in writes(step.program)]
    for write in writes(step.program):
        (array, values), at = write.inputs, write.coordinates
        if targets.count(array) > 1 or write.region is not step.program.body or not at:
            continue
        rows = transposition.group_rows(values.shape[0], offsets) if values.shape else None
        if rows:
            has_rows = at[0] == (rows.start, unit_steps(0, len(values.shape)), None)
            has_rows &= array.shape[0] == offsets[rows.offsets].row_count
        else:
            has_rows = _is_own_row(write) and array.shape[0] == step.group_count
        others = [(own, n) for own, n in zip(at[1:], array.shape[1:], strict=True) if n != 1]
        if has_rows and values.shape[bool(rows) :] == tuple(n for _, n in others):
            steps = enumerate(others, bool(rows))
            found |= {array} if all(axes.follows(own, axis) for axis, (own, _) in steps) else set()
    return found


class _Stage:
    """One launch, with the arrays that it allocates and the inversion that it needs."""

    def __init__(
        self,
        step: Step,
        offsets: Mapping[Node, Offsets],
        target: tuple[str, str, Position],
        existing: set[Node],
        transposed: Transposed | None = None,
    ) -> None:
        """``existing`` has the arrays that earlier stages wrote, and gains those of this one."""
        self._step, self._device, self._transposed = step, target[0], transposed
        self._shared = _shared_arrays(step, offsets)
        chunked = {own.array for own in self._shared}
        stored = _covered_arrays(step, offsets) - existing
        # For each new array, whether it must start as zeros.
        self._new = {
            x.inputs[0]: bool(x.combine) and x.inputs[0] not in stored
            for x in writes(step.program)
            if x.inputs[0] not in existing and x.inputs[0] not in chunked
        }
        existing |= self._new.keys() | chunked
        self.used = {*arguments_read(step.program), *(x.inputs[0] for x in writes(step.program))}
        self._balanced_by = _mapped_offsets(step, offsets)
        if transposed:
            self._balanced_by = [transposed.inversion[0]]
            self.used.add(transposed.indices)
        self.launch = Launch(step, target, chunked, stored)

    def load(self) -> None:
        self.launch.load(has_rows=bool(self._balanced_by))

    def run(self, values: Values, out: Mapping[Node, Array], verdict: Verdict | None) -> None:
        """``out`` has uninitialized memory for some of the new arrays.

        On a GPU, the verdict of the stage before is still open, so that one wait can both settle it
        and find this stage's inversion.
        """
        device, count = self._device, _known(self._step.group_count, values)
        if self._transposed:
            self._invert(self._transposed, count, values, verdict)
        if verdict:
            verdict.settle()
        for array, is_zero in self._new.items():
            if array in out:
                values[array] = out[array]
                if is_zero:
                    out[array].fill(0)
            elif array not in values:
                shape, dtype = _shape(array.shape, values), array.dtype.value
                values[array] = (zeros if is_zero else empty)(shape, dtype, device=device)
        if not self._shared:
            self.launch.run(count, values, self._balanced_by, verdict)
            return
        rows, chunking = _row_count(count, self._balanced_by, values), _chunking(device)
        limits = (own.chunk_limit(values, count, rows) for own in self._shared)
        most = max(1, min(chunking.most_chunks, rows // chunking.fewest_rows, *limits))
        size = max(1, -(-count // most))
        chunks = -(-count // size)
        copies = {
            x: zeros((chunks, *_shape(x.shape, values)), x.dtype.value, device=device)
            for x in (own.array for own in self._shared)
        }
        extended = {**values, **copies, CHUNK_COUNT: chunks, CHUNK_SIZE: size}
        self.launch.run(chunks, extended, (), verdict)
        for array, parts in copies.items():
            total = parts[0, ...] if chunks == 1 else parts.sum(axis=0, keepdims=True)[0, ...]
            if array in values:
                total += values[array]
            values[array] = total

    @staticmethod
    def _invert(
        transposed: Transposed, table_length: int, values: Values, verdict: Verdict | None
    ) -> None:
        grouping = values[transposed.grouping] if transposed.grouping else None
        indices = values[transposed.indices]
        rows, groups = inversions.invert(indices, table_length, grouping, verdict)
        offsets, *lists = transposed.inversion
        values |= zip(transposed.inversion, (rows, rows.values, groups), strict=True)
        for symbol, length in [(offsets, table_length + 1), (lists[0], len(groups))]:
            assert isinstance(symbol.shape[0], Node)
            values[symbol.shape[0]] = length


def _mapped_offsets(step: Step, offsets: Mapping[Node, Offsets]) -> list[Node]:
    read = arguments_read(step.program)
    return [x for x, own in offsets.items() if own.group_count is step.group_count and x in read]


def _row_count(group_count: int, mapped: Sequence[Node], values: Values) -> int:
    return max([group_count, *(len(values[x].values) for x in mapped)])


class _Schedule:
    """The compiled programs that run a computation on one device, in order.

    ``moved`` gives, for each step, the scatters that run afterwards as gathers by their target.
    """

    def __init__(
        self, computation: Computation, device: str, level: str, moved: Sequence[set[Node]]
    ) -> None:
        offsets, position, existing = computation.offsets, computation.position, set[Node]()
        self._device, target = device, (device, level, position)
        self.stages: list[_Stage] = []
        self._saved_indices: list[Transposed] = []
        for step, own in zip(computation.steps, moved, strict=True):
            first, seconds = transposition.transpose(step, offsets, own, position)
            # A step that only checks its arguments has nothing to add to the forward pass's checks.
            if writes(first.program) or not own:
                self.stages.append(_Stage(first, offsets, target, existing))
            self.stages += [_Stage(x.step, offsets, target, existing, x) for x in seconds]
            self._saved_indices += [x for x in seconds if x.are_indices_saved]
        last_uses = {x: stage for stage in self.stages for x in stage.used & existing}
        self._freed = [
            [x for x, last in last_uses.items() if last is stage and x not in computation.outputs]
            for stage in self.stages
        ]

    def run(self, values: Values, out: Mapping[Node, Array]) -> None:
        for own in self._saved_indices:
            shape, absent = _shape(own.indices.shape, values), _known(own.step.group_count, values)
            values[own.indices] = full(shape, absent, "int64", device=self._device)
        verdict = None if self._device == "cpu" else Verdict(self._device)
        for stage, freed in zip(self.stages, self._freed, strict=True):
            stage.run(values, out, verdict)
            for array in freed:
                del values[array]
        if verdict:
            verdict.settle()


class _Runner:
    def __init__(self, computation: Computation) -> None:
        offsets = computation.offsets
        self._steps = [
            (
                step.group_count,
                _mapped_offsets(step, offsets),
                [x for x in _shared_arrays(step, offsets) if x.is_transposable],
            )
            for step in computation.steps
        ]
        self.schedules: dict[Any, _Schedule] = {}

    def choices(self, values: Values, device: str) -> tuple[bool, ...]:
        """For each array that can be transposed, whether it is."""
        found = []
        for group_count, mapped, shared in self._steps:
            count = _known(group_count, values)
            rows = _row_count(count, mapped, values) if shared else 0
            for own in shared:
                is_narrow = nodes.fixed_size(own.array.shape[1:]) < _NARROW
                enough = _ENOUGH_NARROW_CHUNKS if is_narrow else _ENOUGH_CHUNKS
                enough = enough if device == "cpu" else _known(own.array.shape[0], values)
                # An inversion numbers its rows in int32.
                is_large = 2 * _chunking(device).fewest_rows <= rows < 2**31
                found.append(is_large and own.chunk_limit(values, count, rows) < enough)
        return (*found,)

    def moved_writes(self, choices: Sequence[bool]) -> list[set[Node]]:
        remaining = iter(choices)
        return [
            {x for own in shared if next(remaining) for x in own.writes if not _is_own_row(x)}
            for _, _, shared in self._steps
        ]


_RUNNERS: weakref.WeakKeyDictionary[Computation, _Runner] = weakref.WeakKeyDictionary()


def _bound(computation: Computation, operands: Sequence[Any], device: str) -> Values:
    """Checks the operands against each other, since the compiled code trusts their lengths."""
    shapes = [
        (len(x) + 1,) if symbol in computation.offsets else getattr(x, "shape", ())
        for symbol, x in zip(computation.inputs, operands, strict=True)
    ]
    values = computation.lengths(shapes)
    for symbol, x in zip(computation.inputs, operands, strict=True):
        if own := computation.offsets.get(symbol):
            x = Batch(empty((_known(own.row_count, values), 0), bool, device=device), x)
        values[symbol] = x
    return values


def run(
    computation: Computation, operands: Sequence[Any], device: str, out: Sequence[Array] = ()
) -> list[Array]:
    """Each operand is a ``Segments``, a number, or a contiguous array of its parameter's dtype.

    ``out`` is empty, or has a contiguous array for each output, which receives it.
    """
    values = _bound(computation, operands, device)
    runner = _RUNNERS.get(computation) or _RUNNERS.setdefault(computation, _Runner(computation))
    key = device, get_simd_level(), runner.choices(values, device)
    if (schedule := runner.schedules.get(key)) is None:
        with COMPILING:
            schedule = _Schedule(computation, *key[:2], runner.moved_writes(key[2]))
            for stage in schedule.stages:
                stage.load()
            runner.schedules[key] = schedule
    given: dict[Node, Array] = dict(zip(computation.outputs, out, strict=False))
    schedule.run(values, given)
    for x, array in given.items():
        if values.get(x) is not array:
            array[...] = values.get(x, 0)
    return [*out] or [
        values[x] if x in values else zeros(_shape(x.shape, values), x.dtype.value, device=device)
        for x in computation.outputs
    ]
