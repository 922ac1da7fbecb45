"""Estimates how long a work-item takes, both alone and as one lane of a SIMD batch."""

from __future__ import annotations

from typing import NamedTuple

from raddle._compiler import ir
from raddle._compiler.ir import Access, Block, Const, For, If, Let, Loop, Space, Statement, ops
from raddle._compiler.ir.uniformity import Uniformity

# The number of iterations that is assumed for a loop with no known trip count.
USUAL_TRIP_COUNT = 32
# Lanes wait for the lane with the most iterations, which makes a divergent loop this much slower.
DIVERGENCE_FACTOR = 1.5
_SLOW_INSTRUCTIONS = (ops.DIVIDE, ops.SQRT, ops.UNCHECKED_DIVIDE)


class Cost(NamedTuple):
    """The time of one work-item, where a scalar addition takes 1."""

    scalar: float
    as_lane: float


def consecutive_axis(access: Access, uniformity: Uniformity) -> int | None:
    """Returns the axis along which the lanes load or store adjacent elements, if there is one."""
    axes = [axis for axis, index in enumerate(access.indices) if not uniformity.is_uniform(index)]
    if len(axes) != 1 or access.array.space is Space.LOCAL or access.kind.is_atomic:
        return None
    is_contiguous = access.array.strides[axes[0]] == Const(access.array.dtype.size)
    return axes[0] if is_contiguous and uniformity.stride(access.indices[axes[0]]) == 1 else None


def estimate(body: list[Statement], uniformity: Uniformity) -> Cost:
    costs = [_of_statement(statement, uniformity) for statement in body]
    return Cost(sum(cost.scalar for cost in costs), sum(cost.as_lane for cost in costs))


def _of_statement(statement: Statement, uniformity: Uniformity) -> Cost:
    match statement:
        case Let(target, op) if op is not ops.COPY:
            scalar: float = 60 if statement.is_math_call else 6 if op in _SLOW_INSTRUCTIONS else 1
            if uniformity.stride(target) is not None:
                return Cost(scalar, scalar / 10)
            # SIMD has no integer division, so each lane divides separately.
            return Cost(scalar, scalar if op is ops.UNCHECKED_DIVIDE else scalar / 4)
        case Access(kind, _, indices):
            is_one_instruction = not kind.is_atomic and (
                uniformity.is_uniform(*indices)
                or consecutive_axis(statement, uniformity) is not None
            )
            return Cost(1 + len(indices), 0.5 if is_one_instruction else 5 + len(indices))
        case If(condition, then, otherwise):
            scalar, as_lane = estimate(then + otherwise, uniformity)
            return Cost(scalar + (0.5 if uniformity.is_uniform(condition) else 1.5), as_lane)
        case Block(inner):
            scalar, as_lane = estimate(inner, uniformity)
            waits = statement in uniformity.divergent and any(isinstance(s, Loop) for s in inner)
            return Cost(scalar, as_lane * DIVERGENCE_FACTOR if waits else as_lane)
        case Loop(inner, trip_count):
            return _repeated(estimate(inner, uniformity), trip_count)
        case For():
            scalar, as_lane = estimate(statement.body, uniformity)
            # Each iteration also increments the counter, tests it and branches.
            if statement in uniformity.divergent:
                iteration = Cost(scalar + 4.5, (as_lane + 0.75) * DIVERGENCE_FACTOR)
            else:
                iteration = Cost(scalar + 3.5, as_lane + 0.3)
            return _repeated(iteration, statement.trip_count)
        case ir.Barrier():
            return Cost(20, 2)
    return Cost(0, 0)


def _repeated(iteration: Cost, trip_count: int | None) -> Cost:
    # The limit keeps the cost of deeply nested loops finite.
    return Cost(*(min(cost * (trip_count or USUAL_TRIP_COUNT), 1e30) for cost in iteration))
