"""Runs one program on a GPU. Each of its kernels is compiled when a batch first needs it."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

from raddle._api.creation import empty
from raddle._compiler import ir
from raddle._compiler.arrays import explanation, pipeline
from raddle._compiler.arrays.gpu import pieces
from raddle._compiler.arrays.gpu.indices import clamp_indices
from raddle._compiler.arrays.gpu.launch import Kernel, argument_position, segments_of
from raddle._compiler.arrays.gpu.proofs import proved_checks
from raddle._compiler.arrays.gpu.teams import Teams
from raddle._compiler.arrays.gpu.verdict import Verdict
from raddle._compiler.arrays.ir import nodes
from raddle._compiler.arrays.ir.lengths import GroupRows, rows_of_group
from raddle._compiler.arrays.ir.nodes import Program
from raddle._compiler.arrays.lowering.regions import Lowered
from raddle._compiler.locks import COMPILING
from raddle._raddle import Array, Segments, _has_float64, segment_reduce

_ANY_LENGTH = 2**63 - 1
# A batch of up to this many rows runs kernels that count rows in 32 bits, and have fewer checks.
_USUAL_ROWS = 1 << 30
# Fewer groups than this do not fill a large GPU, so their order hardly matters.
_FEWEST_ORDERED = 1 << 15
# Groups are sorted by length within windows of this many, whose rows share the L2 cache.
_WINDOW = 4096


class GpuExecutable:
    def __init__(self, program: Program, device: str, position: ir.Position) -> None:
        clamp_indices(program)
        self._program, self._device, self._position = program, device, position
        self._teams = Teams(program, pipeline.has_warps(device))
        self._piece_sizes = self._teams.piece_sizes()
        # The kernel for whole groups, by the size of its teams and the bound on a group's length.
        self._kernels: dict[tuple[int, int | None], Kernel] = {}
        self._phases: dict[int | None, list[tuple[pieces.Phase, Kernel]]] = {}
        rows = pieces.cuttable_rows(program)
        self._main = (
            _for_short_groups(program, rows, self._piece_sizes.longest) if rows else program
        )
        # The positions of the arguments with the groups' offsets. Those of the cut rows are first.
        found = filter(None, [rows, *map(rows_of_group, nodes.walk(program.body))])
        self._offsets = [*dict.fromkeys(argument_position(program, x.offsets.slot) for x in found)]
        if self._offsets:
            self._main = dataclasses.replace(self._main, takes_order=True)

    def _generate(self) -> tuple[Lowered, str]:
        """The kernel for a batch whose groups are neither tiny nor large on average."""
        program, team = _bounded(self._main, _USUAL_ROWS), self._teams.size()
        return pipeline.generate_for_gpu(program, self._device, team, _USUAL_ROWS, self._position)

    @property
    def source(self) -> str:
        return self._generate()[1]

    def explain(self) -> Iterator[str]:
        lowered, _ = self._generate()
        yield from explanation.explain(lowered)
        if (team := lowered.loops.team) > 1:
            yield f"  {team} work-items share each group"
        if self._main.limit:
            longest, rows = self._piece_sizes
            yield f"  a group of more than {longest} rows runs in pieces of {rows}"

    def load(self, has_rows: bool, is_heavy: bool = False) -> None:
        """The kernels depend on the batch, so ``run`` loads them."""

    def run(self, count: int, arguments: list[Any]) -> None:
        verdict = Verdict(self._device)
        self.queue(count, arguments, (), verdict)
        verdict.settle()

    def queue(
        self, count: int, arguments: list[Any], summed: Sequence[Array], verdict: Verdict
    ) -> None:
        """``summed`` has the arguments that the program adds into.

        The caller must settle the verdict before it uses the results, or reuses the verdict.
        """
        if not count:
            return
        segments = [segments_of(arguments[nth]) for nth in self._offsets]
        rows = max([own._row_count for own in segments], default=0)
        team = self._teams.size(rows / len(segments[0]) if segments else None)
        longest = _USUAL_ROWS if rows <= _USUAL_ROWS else None
        kernel, is_cut = self._kernel(team, longest), self._main.limit is not None
        # Pieces may fail out of order, so the search for the first error cuts no group.
        verdict.report = lambda: kernel.report_failure(count, [*arguments, *[_ANY_LENGTH] * is_cut])
        order = self._order(count, arguments, segments[0]) if segments else None
        limits = [self._piece_sizes.longest] * is_cut
        kernel.launch(count, [*arguments, *limits], summed, verdict, order)
        if is_cut and (cut := segments[0]._pieces(*self._piece_sizes)):
            self._run_pieces(self._compiled_phases(longest), count, arguments, summed, verdict, cut)

    def _order(self, count: int, arguments: list[Any], segments: Segments) -> Array | None:
        """A warp and a work-group take as long as their longest group, so like goes with like."""
        if len(segments) < _FEWEST_ORDERED:
            return None
        if not (chunks := self._program.chunks):
            return segments._by_length(_WINDOW, False) if count == len(segments) else None
        # The order decides which groups a chunk sums, so every call must have it to keep its bits.
        total = chunks.group_count
        is_whole = isinstance(total, nodes.Number) and (
            arguments[argument_position(self._program, total.slot)] == len(segments)
        )
        return segments._by_length(len(segments), True) if is_whole else None

    def _kernel(self, team: int, longest: int | None) -> Kernel:
        if (key := (team, longest)) not in self._kernels:
            with COMPILING:
                program = _bounded(self._main, longest)
                self._kernels[key] = Kernel(program, self._device, team, longest, self._position)
        return self._kernels[key]

    def _compiled_phases(self, longest: int | None) -> list[tuple[pieces.Phase, Kernel]]:
        if longest not in self._phases:
            device, position, compiled = self._device, self._position, []
            rows, has_warps = self._piece_sizes.rows, pipeline.has_warps(device)
            with COMPILING:
                program = _bounded(self._program, longest)
                for phase in pieces.phases(program, rows, _has_float64(device), position):
                    team = Teams(phase.program, has_warps).size_for_pieces()
                    compiled.append((phase, Kernel(phase.program, device, team, None, position)))
            self._phases[longest] = compiled
        return self._phases[longest]

    def _run_pieces(
        self,
        phases: list[tuple[pieces.Phase, Kernel]],
        chunk_count: int,
        arguments: list[Any],
        summed: Sequence[Array],
        verdict: Verdict,
        cut: tuple[Array, Segments, Array],
    ) -> None:
        """If a phase adds into copies of an array, each copy gets a share of the items."""
        (long_groups, segments, owners), totals = cut, list[Array]()
        for phase, kernel in phases:
            items = len(owners if phase.is_per_piece else long_groups)
            size = -(-items // chunk_count) if phase.program.chunks else 1
            partials = [
                empty((items, own.width), own.dtype.value, device=self._device)
                for own in phase.partials
            ]
            extended = [*arguments, *cut, size, items, *totals, *partials]
            kernel.launch(-(-items // size), extended, summed, verdict)
            for own, matrix in zip(phase.partials, partials, strict=True):
                totals.append(segment_reduce(matrix, segments, own.reduction))


def _bounded(program: Program, longest: int | None) -> Program:
    if longest is None:
        return program
    return dataclasses.replace(program, proved=proved_checks(program, longest))


def _for_short_groups(program: Program, rows: GroupRows, longest: int) -> Program:
    """The same program with one more argument, the length of the longest group that it runs."""
    number = nodes.Number(ir.DType.INT64, (), slot=program.slot_count)
    limit = nodes.LengthLimit(rows.length, rows.offsets, number, longest)
    return dataclasses.replace(program, slot_count=program.slot_count + 1, limit=limit)
