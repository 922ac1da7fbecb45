"""Runs the stages from a traced program to the source code for one device.

If the environment variable ``RADDLE_VERIFY_IR`` is 1, as it is in the tests, the verifier checks
the array IR before the first pass and after each pass.
"""

from __future__ import annotations

import os
from collections.abc import Callable

from raddle._compiler import ir
from raddle._compiler.arrays.ir import verifier
from raddle._compiler.arrays.ir.nodes import Program
from raddle._compiler.arrays.lowering.regions import Lowered, lower
from raddle._compiler.arrays.lowering.writer import Target
from raddle._compiler.arrays.passes.dead_code import remove_dead_code
from raddle._compiler.arrays.passes.masked_reductions import mask_reductions
from raddle._compiler.arrays.passes.partial_sorts import narrow_sorts
from raddle._compiler.arrays.passes.shared_work import Prologue, split_shared_work
from raddle._compiler.cpu import loop_emitter as cpu_emitter
from raddle._compiler.gpu import loop_emitter as gpu_emitter
from raddle._compiler.gpu.load_batches import batch_loads
from raddle._compiler.gpu.narrowing import narrow_variables
from raddle._compiler.gpu.offsets import Offsets
from raddle._compiler.gpu.scratch_sharing import share_slabs
from raddle._compiler.passes import expansion, simplification
from raddle._raddle import _has_float64

_CHUNKED_NOTE = (
    "// Low occupancy: the loop over a chunk's groups keeps its invariants in registers, and a"
    " limit would spill them.\n"
)

PASSES: list[Callable[[Program], None]] = [
    remove_dead_code,
    mask_reductions,
    narrow_sorts,
    remove_dead_code,
]


def simplify(program: Program) -> None:
    _verify(program)
    for run in PASSES:
        run(program)
        _verify(program)


def optimize(program: Program) -> list[Prologue]:
    """Returns the programs that must run before this one."""
    simplify(program)
    prologues = split_shared_work(program)
    _verify(program, *(prologue.program for prologue in prologues))
    return prologues


def _verify(*programs: Program) -> None:
    if os.environ.get("RADDLE_VERIFY_IR") == "1":
        for program in programs:
            verifier.verify(program)


def generate_for_cpu(program: Program, level: str, position: ir.Position) -> tuple[Lowered, str]:
    """Returns an optimized program's loops, and their LLVM source."""
    # A Python thread's stack may have only 32 KiB.
    target = Target(True, True, 2048, 8192, level == "avx512", level in ("avx2", "avx512"))
    lowered = lower(program, target, position)
    _finish(lowered.loops.kernel)
    return lowered, cpu_emitter.emit_module(lowered.loops, level)


def generate_for_gpu(
    program: Program, device: str, team: int, longest: int | None, position: ir.Position
) -> tuple[Lowered, str]:
    """Returns an optimized program's loops, and their C source.

    No group may be longer than ``longest``, if that is given. If the team would have to exchange
    values on a device without warps, it gets one work-item.
    """
    _verify(program)
    # A lone work-item keeps small arrays in registers, and a team keeps them in shared memory.
    shared = team * gpu_emitter.SHARED_BYTES_PER_WORK_ITEM
    stack = (256, 1024) if team == 1 else (shared // 3, shared // 2)
    has_shuffles = has_warps(device)
    target = Target(team > 1, _has_float64(device), *stack, team=team, has_shuffles=has_shuffles)
    lowered = lower(program, target, position)
    kernel = lowered.loops.kernel
    # A lone work-item has no barrier to keep C from reordering accesses of different types.
    if team > 1:
        share_slabs(lowered.loops)
    if team > 1 and has_shuffles:
        batch_loads(lowered.loops, gpu_emitter.read_only_arguments(lowered.loops))
    narrow = narrow_variables(lowered.loops, longest)
    offsets = Offsets(lowered.loops, narrow)
    if has_shuffles:
        gpu_emitter.use_extreme_instructions(kernel)
    elif gpu_emitter.needs_warps(lowered.loops):
        return generate_for_gpu(program, device, 1, longest, position)
    _finish(kernel)
    dtypes = {x.dtype for x in ir.operands_of(kernel.top.body)}
    if ir.DType.FLOAT64 in dtypes and not target.has_float64:
        raise TypeError(
            f"per_segment: the code needs float64, which {device} lacks; pass float32 arguments"
        )
    source = gpu_emitter.emit_source(lowered.loops, narrow, offsets, has_shuffles)
    return lowered, _CHUNKED_NOTE + source if program.chunks else source


def has_warps(device: str) -> bool:
    return device.startswith("cuda")


def _finish(kernel: ir.Kernel) -> None:
    expansion.expand_operations(kernel)
    simplification.remove_unused_operations(kernel)
