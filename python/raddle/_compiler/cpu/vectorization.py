"""Chooses the versions of a kernel, and how many work-items each runs at once as SIMD lanes."""

from __future__ import annotations

import math
from collections import Counter
from typing import NamedTuple

from raddle._compiler import ir, pipeline
from raddle._compiler.cpu import costs, lane_axis, outlining
from raddle._compiler.cpu.walks import find_walks
from raddle._compiler.ir import DType, For, Id, IdKind, Let, ops
from raddle._compiler.ir.uniformity import LaneStride, Uniformity
from raddle._compiler.passes.appends import Deferred
from raddle._compiler.passes.interior import Interior

# The interior version costs compilation time, so it must take at most this share of the general
# version's time.
WORTHWHILE_SHARE = 0.9
# The lanes run along another axis than axis 0 only if that takes at most this share of the time.
OTHER_AXIS_SHARE = 0.7
# A loop with at most this many iterations does not decide the width of the vectors.
SHORT_LOOP = 16
_COMPARISONS = (ops.LESS, ops.LESS_EQUAL, ops.EQUAL, ops.NOT_EQUAL)


class Version(NamedTuple):
    """One body of the compiled function."""

    kernel: ir.Kernel
    lanes: int
    uniformity: Uniformity
    # The estimated time of one work-item, where a scalar addition takes 1.
    time: float


class Plan(NamedTuple):
    # The version that can run any work-item. It has one lane, or as many as `main`.
    general: Version
    # The version that runs most work-items. It is `general`, unless there is an `interior`.
    main: Version
    interior: Interior | None
    # The axis of the launch that the code treats as axis 0, and the reverse. The launcher must swap
    # the group counts, and the group sizes, of those two axes.
    lane_axis: int
    # If the work-items are the iterations of a grid-stride loop, the number of those iterations.
    item_count: ir.Operand | None
    deferred: Deferred | None

    @property
    def cost(self) -> int:
        """The estimated time of one work-item, in the thread pool's units."""
        return int(min(4 * self.main.time + 4, 1 << 30))


def plan(kernel: ir.Kernel, level: str, lanes: int | None) -> Plan:
    """Runs the remaining passes, and plans the kernel for a SIMD level.

    ``lanes`` is the user's choice, if there is one.
    """
    deferred = pipeline.defer_append(kernel) if outlining.may_duplicate(kernel) else None
    pipeline.optimize_for_cpu(kernel)
    item_count = pipeline.flatten_grid_stride(kernel)
    axis = _lane_axis(kernel) if lanes != 1 and kernel.may_assume and not deferred else 0
    if axis:
        lane_axis.move_to_front(kernel, axis)
    may_duplicate = outlining.may_duplicate(kernel)
    interior = pipeline.make_interior(kernel) if may_duplicate and not kernel.uses_groups else None
    pipeline.finish(kernel)
    main = general = _version(kernel, level, lanes)
    if interior:
        main = _version(interior.kernel, level, lanes)
        if main.time > WORTHWHILE_SHARE * general.time:
            main, interior = general, None
        elif general.lanes not in (1, main.lanes):
            general = _version(kernel, level, main.lanes)
    if main.lanes == 1:
        pipeline.speculate(main.kernel, uniformity_of(main.kernel, lanes=2))
    elif may_duplicate:
        pipeline.hoist_loads(main.kernel, main.uniformity)
    main = main._replace(uniformity=uniformity_of(main.kernel, main.lanes))
    if may_duplicate and pipeline.version_loops(main.kernel, main.uniformity):
        main = main._replace(uniformity=uniformity_of(main.kernel, main.lanes))
    return Plan(general if interior else main, main, interior, axis, item_count, deferred)


def _lane_axis(kernel: ir.Kernel) -> int:
    if kernel.ndim == 1:
        return 0
    times = [
        costs.estimate(kernel, uniformity_of(kernel, 2, axis)).as_lane
        for axis in range(kernel.ndim)
    ]
    times[0] *= OTHER_AXIS_SHARE
    return times.index(min(times))


def uniformity_of(kernel: ir.Kernel, lanes: int, axis: int = 0) -> Uniformity:
    def stride_of_id(x: Id) -> LaneStride:
        if x.axis != axis or lanes == 1:
            return 0
        if kernel.uses_groups:
            return 0 if x.kind is IdKind.GROUP else 1
        # If the kernel does not use groups, one SIMD batch may span several of them.
        return 1 if x.kind is IdKind.GLOBAL else None

    return Uniformity(kernel, stride_of_id, has_one_lane=lanes == 1)


def mask_dtype(version: Version, level: str) -> DType:
    """Returns the type of a stored mask's lanes. See ``wide_masks``."""
    stride, statements = version.uniformity.stride, ir.walk(version.kernel.top.body)
    tests = [
        s for s in statements if isinstance(s, For) or (isinstance(s, Let) and s.op in _COMPARISONS)
    ]
    compares_data = any(stride(x) is None for test in tests for x in test.reads)
    if level not in ("avx2", "neon") or not compares_data:
        return DType.BOOL
    sizes = _vector_sizes(version.kernel, version.uniformity)
    return DType.INT64 if sizes[8] > sizes[4] and version.lanes <= 8 else DType.INT32


def _version(kernel: ir.Kernel, level: str, lanes: int | None) -> Version:
    """Chooses the number of lanes, unless ``lanes`` gives it.

    SIMD speeds up arithmetic and consecutive accesses, but scattered accesses and uneven loops are
    faster in scalar code. So a kernel gets one lane if its estimated cost is lower that way.
    """
    uniformity = uniformity_of(kernel, lanes=2)
    cost = costs.estimate(kernel, uniformity)
    if lanes is None:
        lanes = _vector_lanes(kernel, uniformity, level) if cost.as_lane < cost.scalar else 1
    if lanes == 1:
        return Version(kernel, 1, uniformity_of(kernel, 1), cost.scalar)
    return Version(kernel, lanes, uniformity, cost.as_lane)


def _vector_sizes(kernel: ir.Kernel, uniformity: Uniformity) -> Counter[int]:
    """Counts the vector operations of each element size, in the most deeply nested long loops."""
    statements, depths = costs.usual_statements(kernel.top.body), Counter[ir.Statement]()
    walking = set[ir.Operand]()
    for loop in statements:
        if isinstance(loop, For | ir.Loop) and (loop.trip_count or math.inf) > SHORT_LOOP:
            depths.update(ir.walk(loop.body))
        if isinstance(loop, For):
            walking.update(x for load in find_walks(loop, uniformity) for x in load.indices)
    deepest = max(depths.values(), default=0)
    return Counter(
        s.target.dtype.size
        for s in statements
        if isinstance(s, Let) and depths[s] == deepest
        if uniformity.stride(s.target) is None and s.target not in walking
    )


def _vector_lanes(kernel: ir.Kernel, uniformity: Uniformity, level: str) -> int:
    """Returns enough lanes to fill two registers, so that one hides the other's latency."""
    statements = costs.usual_statements(kernel.top.body)
    has_wide_vectors = _vector_sizes(kernel, uniformity)[8] > 0
    # A call of a math function has a fixed cost, which more lanes amortize better.
    is_halved = has_wide_vectors and not any(
        isinstance(s, Let) and s.is_math_call for s in statements
    )
    lanes = {"avx512": 16, "avx2": 8 if is_halved else 16, "neon": 4 if is_halved else 8}
    return lanes.get(level, 1)
