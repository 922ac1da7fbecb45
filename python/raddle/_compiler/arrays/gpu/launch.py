"""Launches one kernel on a GPU, with the status, slabs and heap of ``loop_prelude.h``."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NoReturn

from raddle._api.creation import empty, zeros
from raddle._compiler import ir
from raddle._compiler.arrays import pipeline
from raddle._compiler.arrays.gpu.verdict import STATUS_WORDS, Verdict
from raddle._compiler.arrays.ir.nodes import ARGUMENT_CHANGED, Program
from raddle._compiler.arrays.launching import report, wait_for_compiler
from raddle._compiler.gpu.loop_emitter import extra_arrays, reuses_teams
from raddle._compiler.ir.vectors import MemoryKind
from raddle._raddle import Array, Batch, SegmentLauncher, Segments, argmin, flatnonzero

_FAULT_WORDS = 4
_HEAP_UNIT = 64
# A kernel whose teams take several groups each has this many work-items, which fill a large GPU.
_MAX_REUSED_WORK_ITEMS = 1 << 19
# A launch of any other kernel has at most this many teams, which keeps within the limit on grids.
_MAX_TEAMS = 1 << 30
# The most teams that share a heap, or record their failures. ``loop_prelude.h`` relies on this
# limit and on ``_MAX_HEAP``.
_MAX_TRACKED_TEAMS = 1 << 16
_FIRST_BUFFER_BYTES = 1024
# The heap, or the teams' slabs, grow to this size before fewer teams share them.
_LARGE_HEAP = 1 << 28
_MAX_HEAP = _HEAP_UNIT << 31


def argument_position(program: Program, slot: int) -> int:
    """The position among a launch's arguments of the array whose address has this slot."""
    return slot - 1 - sum(2 * len(x.shape) for x in program.parameters if x.slot < slot)


def segments_of(offsets: Batch | Segments) -> Segments:
    return offsets.segments if isinstance(offsets, Batch) else offsets


class Kernel:
    def __init__(
        self, program: Program, device: str, team: int, longest: int | None, position: ir.Position
    ) -> None:
        lowered, source = pipeline.generate_for_gpu(program, device, team, longest, position)
        loops = lowered.loops
        self._name, self._device, self._position = program.name, device, position
        self._team, self._checks = loops.team, loops.kernel.checks
        self._has_status = "status" in extra_arrays(loops)
        # An order that is empty leaves the groups in theirs.
        self._no_order = [empty(0, "int32", device=device)] * ("order" in extra_arrays(loops))
        scratch_count = sum(x.kind is MemoryKind.SCRATCH for x in loops.memories)
        self._heap_buffer_count = scratch_count - len(loops.slabs)
        # Each slab's bytes for a row or a team, and the argument whose rows it has.
        self._slabs = [
            (size, offsets and argument_position(program, offsets.number))
            for size, offsets in loops.slabs.values()
        ]
        team_bytes = sum(size for size, offsets in self._slabs if offsets is None)
        self._reuses_teams, self._most_teams = reuses_teams(loops), _MAX_TEAMS
        if self._reuses_teams:
            limits = _MAX_REUSED_WORK_ITEMS // self._team, _LARGE_HEAP // max(team_bytes, 1)
            self._most_teams = max(1, min(limits))
        self._launcher = wait_for_compiler(source, lambda: SegmentLauncher.for_gpu(device, source))

    def launch(
        self,
        count: int,
        arguments: list[Any],
        summed: Sequence[Array],
        verdict: Verdict,
        order: Array | None = None,
    ) -> None:
        """Waits only if the kernel has a heap. ``order`` lists the groups in the order to run."""
        if self._heap_buffer_count:
            status = self._launch_and_wait(range(count), arguments, summed, False, order)
            verdict.is_known_failure |= status is not None
            return
        extras = [verdict.status()] if self._has_status else []
        for groups in self._batches(count, self._most_teams):
            self._queue(min(len(groups), self._most_teams), groups, arguments, extras, order)

    def _batches(self, count: int, most_teams: int) -> list[range]:
        """The groups of each launch."""
        if self._reuses_teams or count <= most_teams:
            return [range(count)]
        return [range(at, min(at + most_teams, count)) for at in range(0, count, most_teams)]

    def report_failure(self, count: int, arguments: list[Any]) -> NoReturn:
        """Repeats a launch that failed, to find the first check that fails in the lowest group."""
        for groups in self._batches(count, _MAX_TRACKED_TEAMS):
            if (status := self._launch_and_wait(groups, arguments, (), True)) is not None:
                break
        else:
            raise RuntimeError(self._position.describe(f"{self._name}: {ARGUMENT_CHANGED}"))
        rows = status[STATUS_WORDS:].reshape(-1, _FAULT_WORDS)
        failed = rows[flatnonzero(rows[:, 0])]
        check, *rest = failed[int(argmin(failed[:, 1]))].tolist()
        report(self._name, self._checks, [check - 1, *rest])

    def _queue(
        self,
        teams: int,
        groups: range,
        arguments: list[Any],
        extras: list[Array],
        order: Array | None,
    ) -> None:
        starts, end = [], 0
        for size, offsets in self._slabs:
            starts.append(end)
            items = teams if offsets is None else segments_of(arguments[offsets])._row_count
            end += -(-size * items // _HEAP_UNIT) * _HEAP_UNIT
        if starts:
            extras = [*extras, empty(end + _HEAP_UNIT, "uint8", device=self._device)]
        extras = [*extras, *(x if order is None else order for x in self._no_order)]
        arguments = [*arguments, groups.start, groups.stop, *extras, *starts]
        self._launcher.launch(teams * self._team, arguments)

    def _launch_and_wait(
        self,
        groups: range,
        arguments: list[Any],
        summed: Sequence[Array],
        has_details: bool,
        order: Array | None = None,
    ) -> Array | None:
        """Returns the status array if a check failed.

        If the heap runs out, the launch is repeated with a larger heap or fewer teams. The program
        adds into the ``summed`` arrays, so they are restored first.
        """
        device, buffer_count = self._device, self._heap_buffer_count
        before = [(array, array.copy()) for array in summed]
        teams = min(len(groups), self._most_teams, _MAX_TRACKED_TEAMS)
        heap_bytes = min(teams * buffer_count * _FIRST_BUFFER_BYTES, _LARGE_HEAP) + _HEAP_UNIT
        while True:
            words = STATUS_WORDS + _FAULT_WORDS * teams * has_details
            status = zeros(words, "int64", device=device)
            heap = [empty(heap_bytes, "uint8", device=device)] if buffer_count else []
            self._queue(teams, groups, arguments, [status, *heap], order)
            _, has_fault, wanted = status[:3].tolist()
            del heap
            if not wanted:
                return status if has_fault else None
            for array, copy in before:
                array[...] = copy
            if heap_bytes >= _LARGE_HEAP and teams > 1 and 2 * wanted < heap_bytes:
                teams = max(1, teams // 8)
            else:
                heap_bytes += max(2 * wanted, min(3 * heap_bytes, _LARGE_HEAP))
            if heap_bytes > _MAX_HEAP:
                raise MemoryError(
                    f"per_segment: one group needs over {_MAX_HEAP} bytes on {device}"
                )
