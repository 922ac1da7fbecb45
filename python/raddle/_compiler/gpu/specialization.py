"""Writes a second form of a kernel, for large launches whose ids and element offsets fit 32 bits.

``crates/raddle-gpu/src/user_kernels/from_python.rs`` compiles it when such a launch first comes.
Besides its narrow arithmetic, this form interleaves the work-items of a light kernel, and stages
the loads of a loop over consecutive ranges.
"""

from __future__ import annotations

import collections
import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from raddle._compiler import ir
from raddle._compiler.gpu import emitter, interleaving, staging
from raddle._compiler.gpu.accesses import AccessWriter, IndexCheck
from raddle._compiler.gpu.expressions import operand
from raddle._compiler.ir import Argument, DType, Id, IdKind, Let, Operand, Var
from raddle._compiler.ir.copying import copy_statements
from raddle._compiler.passes import expansion, simplification
from raddle._compiler.passes.intervals import Intervals

# The launcher's limit on the number of work-items, and on each length.
NARROW_LIMIT = 1 << 30
# A longer kernel would gain too little to be compiled twice.
_MOST_STATEMENTS = 400
# A kernel with more statements or math calls has enough arithmetic to hide its loads.
_LIGHT_STATEMENTS, _LIGHT_MATH_CALLS = 64, 2
# About this many accesses of one work-item fit in the registers of a full multiprocessor.
_ACCESSES_IN_FLIGHT, _MOST_ITEMS = 24, 4


class Specialized(NamedTuple):
    source: str
    # How many of the launch's work-items each of the device's work-items runs.
    items: int


def specialize(general: ir.Kernel, has_warps: bool) -> Specialized | None:
    """``general`` must not have been expanded yet. Returns None if there is nothing to gain."""
    if general.uses_groups or len(ir.walk(general.top.body)) > _MOST_STATEMENTS:
        return None
    kernel = _copied(general)
    items = _item_count(kernel)
    is_staged = has_warps and bool(staging.find_stagings(kernel, AccessWriter()))
    if items == 1 and kernel.ndim == 1 and not is_staged:
        return None
    lines = [f"const u32 count = {' * '.join(_lengths(kernel))}, size = (u32)local_size(0);"]
    lines.append(f"u32 flat = (u32)group_id(0) * size * {items} + (u32)local_id(0);")
    if items > 1:
        lines += _interleaved(kernel, items)
    lines += _one_at_a_time(kernel, items, is_staged)
    preludes = ["staging_prelude.h"] * is_staged
    return Specialized(emitter.wrap_body(kernel, lines, preludes), items)


def _item_count(kernel: ir.Kernel) -> int:
    statements = ir.walk(kernel.top.body)
    calls = [s for s in statements if isinstance(s, Let) and s.is_math_call]
    is_light = len(statements) <= _LIGHT_STATEMENTS and len(calls) <= _LIGHT_MATH_CALLS
    is_light &= all(call.operands[0].dtype is DType.FLOAT32 for call in calls)
    if not is_light or not interleaving.can_interleave(kernel):
        return 1
    accesses = sum(isinstance(s, ir.Access) for s in statements)
    return max(1, min(_MOST_ITEMS, _ACCESSES_IN_FLIGHT // max(accesses, 1)))


def _interleaved(kernel: ir.Kernel, items: int) -> Iterator[str]:
    axes: list[Operand] = [Id(kind, axis) for kind in IdKind for axis in range(kernel.ndim)]
    ids = [{x: Var(f"{operand(x)}_item{nth}", DType.INT64) for x in axes} for nth in range(items)]
    merged = _with_checks_first(kernel)
    merged.top = replace(merged.top, body=interleaving.interleave(merged, ids))
    accesses = _accesses(merged, [x for own in ids for x in own.values()])
    _expand(merged)
    # Until the first write, a bad index can start the work-items again, which takes less code.
    found = (s for s in ir.walk(merged.top.body) if isinstance(s, ir.Access))
    loads = itertools.takewhile(lambda access: access.kind is ir.AccessKind.LOAD, found)
    accesses.escapes = dict.fromkeys(loads, "goto one_at_a_time;")
    yield f"if (flat + {items - 1} * size < count) {{"
    for nth in range(items):
        yield from _ids(kernel, f"(flat + {nth} * size)", f"_item{nth}")
    yield from emitter.declare_variables(merged)
    yield from emitter.StatementWriter(merged, accesses).kernel_body()
    yield from ["return;", "}", "one_at_a_time:;"]


def _with_checks_first(kernel: ir.Kernel) -> ir.Kernel:
    """Returns a copy that starts with the checks that need no load and that every work-item makes.

    A check is a branch, and a load that follows one cannot overlap with the loads before it.
    """
    copy, checks = _copied(kernel), list[ir.Statement]()
    assignments = collections.Counter(map(ir.assigned_by, ir.walk(copy.top.body)))
    known: dict[Operand, Let] = {}

    def are_known(operands: tuple[Operand, ...]) -> bool:
        return all(x in known or not isinstance(x, Var) for x in operands)

    for statement in copy.top.body:
        match statement:
            case Let(target, _, operands) if assignments[target] == 1 and are_known(operands):
                known[target] = statement
            case ir.Access(array=array, indices=indices, first_check=int(check)) if are_known(
                indices
            ):
                fields = ir.AccessKind.LOAD, array, indices, (), None, check
                checks.append(IndexCheck(*fields, position=statement.position))
                statement.first_check = None
            case _ if any(isinstance(s, ir.Exit) for s in ir.walk([statement])):
                break
    first = [*known.values()]
    copy.top.body[:] = [*first, *checks, *(s for s in copy.top.body if s not in first)]
    return copy


def _copied(kernel: ir.Kernel) -> ir.Kernel:
    top = replace(kernel.top, body=[])
    top.body += copy_statements(kernel.top.body, {kernel.top: top})
    return replace(kernel, top=top)


def _one_at_a_time(kernel: ir.Kernel, items: int, is_staged: bool) -> Iterator[str]:
    """After interleaving, this runs only at the end of the launch, or to report a bad index."""
    counters = [s.counter for s in ir.walk(kernel.top.body) if isinstance(s, ir.For)]
    accesses, joint_accesses = _accesses(kernel, []), _accesses(kernel, counters)
    _expand(kernel)
    if items == 1:
        yield "if (flat >= count) return;"
    else:
        yield f"const u32 end = min(count, flat + {items} * size);"
        yield "STAY_ROLLED for (; flat < end; flat += size) {"
        # Its exit must end only this work-item, so the top block becomes an ordinary one.
        kernel = replace(kernel, top=replace(kernel.top, body=[kernel.top]))
    if is_staged:
        yield f"SHARED u64 staged_memory[GROUP * {staging.STAGED_BYTES // 8}];"
        yield "const i32 lane = (i32)local_id(0) & 31;"
        own = f"((u32)local_id(0) & ~31) * {staging.STAGED_BYTES}"
        yield f"char* const staging = (char*)staged_memory + {own};"
    yield from _ids(kernel, "flat", "")
    yield from emitter.declare_variables(kernel)
    stagings = staging.find_stagings(kernel, joint_accesses) if is_staged else {}
    yield from emitter.StatementWriter(kernel, accesses, stagings).kernel_body()
    yield from ["}"] * (items > 1)


def _accesses(kernel: ir.Kernel, narrow: list[Var]) -> AccessWriter:
    """Finds the intervals, which expansion would hide. ``narrow`` has variables as small as ids."""
    ids: list[Operand] = [
        *narrow,
        *(Id(kind, axis) for kind in IdKind for axis in range(kernel.ndim)),
    ]
    lengths = [x for array in kernel.arrays for x in array.shape if isinstance(x, Argument)]
    known: dict[Operand, tuple[int, int]] = dict.fromkeys(ids, (0, NARROW_LIMIT - 1))
    known |= dict.fromkeys(lengths, (0, NARROW_LIMIT))
    return AccessWriter(Intervals(kernel, known))


def _expand(kernel: ir.Kernel) -> None:
    expansion.expand_operations(kernel)
    simplification.remove_unused_operations(kernel)


def _lengths(kernel: ir.Kernel) -> list[str]:
    pairs = zip(ir.GROUP_COUNTS[: kernel.ndim], ir.GROUP_SIZES, strict=False)
    return [f"((u32){operand(count)} * (u32){operand(size)})" for count, size in pairs]


def _ids(kernel: ir.Kernel, flat: str, suffix: str) -> Iterator[str]:
    for axis, length in enumerate(_lengths(kernel)):
        own = flat if axis + 1 == kernel.ndim else f"{flat} % {length}"
        size, flat = f"(u32){operand(ir.GROUP_SIZES[axis])}", f"{flat} / {length}"
        yield f"const i64 global{axis}{suffix} = {own};"
        yield f"const i64 group{axis}{suffix} = {own} / {size};"
        yield f"const i64 local{axis}{suffix} = {own} % {size};"
