"""The parts of Numba-CUDA's kernel language that need NVIDIA's hardware or libraries."""

from __future__ import annotations

from typing import Any, NoReturn

from raddle._compiler.frontend.builder import Builder
from raddle._compiler.frontend.extensions import Intrinsic
from raddle._compiler.reading.errors import LoweringError
from raddle.compat.numba._dialect import intrinsic

WARP_FUNCTIONS = frozenset(
    {"activemask", "lanemask_lt", "syncwarp", "match_any_sync", "match_all_sync"}
    | {"all_sync", "any_sync", "eq_sync", "ballot_sync"}
    | {"shfl_sync", "shfl_up_sync", "shfl_down_sync", "shfl_xor_sync"}
)
NO_WARPS = "raddle has no warps; use cuda.shared.array and cuda.syncthreads"


def refused(name: str, reason: str) -> Intrinsic:
    """Returns a function that a program may import, but that no kernel may call."""

    def refuse(builder: Builder, /, *arguments: Any, **keywords: Any) -> NoReturn:
        raise LoweringError(f"cuda.{name} is not supported: {reason}")

    return intrinsic(name, refuse)


class cg:
    this_grid = refused(
        "cg.this_grid", "raddle has no cooperative groups; end the kernel, and launch another"
    )
