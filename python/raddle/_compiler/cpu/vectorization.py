"""Chooses how many work-items the CPU runs at once, as the lanes of a SIMD batch."""

from __future__ import annotations

from typing import NamedTuple

from raddle._compiler import ir
from raddle._compiler.cpu import costs
from raddle._compiler.ir import For, Id, IdKind, Let
from raddle._compiler.ir.uniformity import LaneStride, Uniformity


class Plan(NamedTuple):
    lanes: int
    uniformity: Uniformity
    # The estimated time of one work-item, in the thread pool's units.
    cost: int


def plan(kernel: ir.Kernel, level: str, lanes: int | None) -> Plan:
    """Plans the kernel for a SIMD level. ``lanes`` is the user's choice, if there is one.

    SIMD speeds up arithmetic and consecutive accesses, but scattered accesses are faster in scalar
    code. So a kernel gets one lane if its estimated cost is lower that way.
    """

    def stride_of_id(x: Id) -> LaneStride:
        if x.axis != 0:
            return 0
        if kernel.uses_groups:
            return 0 if x.kind is IdKind.GROUP else 1
        # If the kernel does not use groups, one SIMD batch may span several of them.
        return 1 if x.kind is IdKind.GLOBAL else None

    uniformity = Uniformity(kernel, stride_of_id)
    cost = costs.estimate(kernel.top.body, uniformity)
    if lanes is None:
        lanes = _vector_lanes(kernel, uniformity, level) if cost.as_lane < cost.scalar else 1
    if lanes == 1:
        uniformity = Uniformity(kernel, lambda _: 0, has_one_lane=True)
    time = cost.scalar if lanes == 1 else cost.as_lane
    return Plan(lanes, uniformity, int(min(4 * time + 4, 1 << 30)))


def _vector_lanes(kernel: ir.Kernel, uniformity: Uniformity, level: str) -> int:
    """Returns enough lanes to fill two registers, so that one hides the other's latency."""
    statements = ir.walk(kernel.top.body)
    lets = [s for s in statements if isinstance(s, Let)]
    assigned = [let.target for let in lets] + [s.counter for s in statements if isinstance(s, For)]
    has_wide_vectors = any(x.dtype.size == 8 and uniformity.stride(x) is None for x in assigned)
    # A call of a math function has a fixed cost, which more lanes amortize better.
    is_halved = has_wide_vectors and not any(let.is_math_call for let in lets)
    lanes = {"avx512": 16, "avx2": 8 if is_halved else 16, "neon": 4 if is_halved else 8}
    return lanes.get(level, 1)
