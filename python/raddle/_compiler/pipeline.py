"""Runs the passes in order.

``start`` and then ``finish`` rewrite the front end's IR, in place, into the form that the back ends
accept. The CPU back end also uses ``make_interior`` between the two, and ``version_loops`` after.

If the environment variable ``RADDLE_VERIFY_IR`` is 1, as it is in the tests, the verifier checks
the IR before the first pass and after each pass.
"""

from __future__ import annotations

import os
from collections.abc import Callable

from raddle._compiler import ir
from raddle._compiler.ir import verifier
from raddle._compiler.ir.uniformity import Uniformity
from raddle._compiler.passes import (
    appends,
    barriers,
    expansion,
    grid_stride,
    intervals,
    invariant_loads,
    loop_versions,
    magnitudes,
    ownership,
    redundancy,
    simplification,
    speculation,
)
from raddle._compiler.passes.interior import Interior, find_interior


def start(kernel: ir.Kernel) -> None:
    _verify(kernel, "the front end")
    _run(
        kernel,
        ownership.resolve_updates,
        simplification.recognize_global_ids,
        intervals.remove_redundant_checks,
        simplification.fold_constant_branches,
        simplification.remove_dead_code,
    )


def defer_append(kernel: ir.Kernel) -> appends.Deferred | None:
    deferred = appends.defer_append(kernel)
    if deferred:
        expansion.expand_operations(deferred.entry)
        kernel.variable_count = deferred.entry.variable_count
    return deferred


def optimize_for_cpu(kernel: ir.Kernel) -> None:
    """Runs the passes whose work a GPU's own compiler does."""
    _run(kernel, redundancy.remove_redundancy, simplification.remove_unused_operations)
    _run(kernel, magnitudes.compare_squares)


def flatten_grid_stride(kernel: ir.Kernel) -> ir.Operand | None:
    item_count = grid_stride.flatten(kernel)
    if item_count:
        _run(kernel, redundancy.remove_redundancy, simplification.remove_unused_operations)
    return item_count


def finish(kernel: ir.Kernel) -> None:
    _run(
        kernel,
        expansion.expand_operations,
        simplification.remove_unused_operations,
        barriers.check_barriers,
    )


def make_interior(kernel: ir.Kernel) -> Interior:
    interior = find_interior(kernel)
    _verify(interior.kernel, find_interior.__name__)
    finish(interior.kernel)
    _run(interior.setup, expansion.expand_operations)
    return interior


def version_loops(kernel: ir.Kernel, uniformity: Uniformity) -> bool:
    """Returns whether the kernel has changed."""
    has_changed = loop_versions.version_loops(kernel, uniformity)
    if has_changed:
        _run(kernel, expansion.expand_operations)
    return has_changed


def hoist_loads(kernel: ir.Kernel, uniformity: Uniformity) -> None:
    invariant_loads.hoist_loads(kernel, uniformity)
    _verify(kernel, invariant_loads.hoist_loads.__name__)


def speculate(kernel: ir.Kernel, uniformity: Uniformity) -> None:
    speculation.speculate(kernel, uniformity)
    _verify(kernel, speculation.speculate.__name__)


def _run(kernel: ir.Kernel, *passes: Callable[[ir.Kernel], None]) -> None:
    for run in passes:
        run(kernel)
        _verify(kernel, run.__name__)


def _verify(kernel: ir.Kernel, last_stage: str) -> None:
    if os.environ.get("RADDLE_VERIFY_IR") == "1":
        try:
            verifier.verify(kernel)
        except verifier.InvalidIRError as error:
            raise verifier.InvalidIRError(f"after {last_stage}: {error}") from None
