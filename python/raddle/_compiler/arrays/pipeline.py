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
from raddle._compiler.passes import expansion, simplification
from raddle._raddle import _has_float64

PASSES: list[Callable[[Program], None]] = [
    remove_dead_code,
    mask_reductions,
    narrow_sorts,
    remove_dead_code,
]


def optimize(program: Program) -> list[Prologue]:
    """Returns the programs that must run before this one."""
    _verify(program)
    for run in PASSES:
        run(program)
        _verify(program)
    prologues = split_shared_work(program)
    _verify(program, *(prologue.program for prologue in prologues))
    return prologues


def _verify(*programs: Program) -> None:
    if os.environ.get("RADDLE_VERIFY_IR") == "1":
        for program in programs:
            verifier.verify(program)


def generate(
    program: Program, device: str, level: str, position: ir.Position
) -> tuple[Lowered, str]:
    """Returns an optimized program's loops, and their LLVM or C source."""
    # A Python thread's stack may have only 32 KiB, and a GPU's private memory is scarcer still.
    target = Target(True, True, 2048, 8192, has_byte_masks=level == "avx512")
    if device != "cpu":
        target = Target(False, _has_float64(device), 256, 1024)
    lowered = lower(program, target, position)
    kernel = lowered.loops.kernel
    expansion.expand_operations(kernel)
    simplification.remove_unused_operations(kernel)
    if device == "cpu":
        return lowered, cpu_emitter.emit_module(lowered.loops, level)
    dtypes = {x.dtype for x in ir.operands_of(kernel.top.body)}
    if ir.DType.FLOAT64 in dtypes and not target.has_float64:
        raise TypeError(
            f"per_segment: the code needs float64, which {device} lacks; pass float32 arguments"
        )
    return lowered, gpu_emitter.emit_source(lowered.loops)
