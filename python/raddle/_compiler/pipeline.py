"""Runs the passes in order.

If the environment variable ``RADDLE_VERIFY_IR`` is 1, as it is in the tests, the verifier checks
the IR before the first pass and after each pass.
"""

from __future__ import annotations

import os
from collections.abc import Callable

from raddle._compiler import ir
from raddle._compiler.ir import verifier
from raddle._compiler.passes import barriers, expansion, intervals, ownership, simplification

PASSES: list[Callable[[ir.Kernel], None]] = [
    ownership.resolve_updates,
    simplification.recognize_global_ids,
    intervals.remove_redundant_checks,
    simplification.fold_constant_branches,
    expansion.expand_operations,
    simplification.remove_dead_code,
    barriers.check_barriers,
]


def run_passes(kernel: ir.Kernel) -> None:
    """Rewrites the front end's IR, in place, into the form that the back ends accept."""
    _verify(kernel, "the front end")
    for run in PASSES:
        run(kernel)
        _verify(kernel, run.__name__)


def _verify(kernel: ir.Kernel, last_stage: str) -> None:
    if os.environ.get("RADDLE_VERIFY_IR") == "1":
        try:
            verifier.verify(kernel)
        except verifier.InvalidIRError as error:
            raise verifier.InvalidIRError(f"after {last_stage}: {error}") from None
