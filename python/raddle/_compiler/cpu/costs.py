"""Estimates how long a work-item takes, both alone and as one lane of a SIMD batch."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container
from typing import NamedTuple

from raddle._compiler import ir
from raddle._compiler.cpu.walks import find_walks
from raddle._compiler.ir import (
    Access,
    AccessKind,
    Array,
    Block,
    Const,
    DType,
    For,
    If,
    Let,
    Loop,
    Operand,
    Space,
    Statement,
    ops,
)
from raddle._compiler.ir.uniformity import Uniformity
from raddle._compiler.passes.appends import Append
from raddle._compiler.passes.magnitudes import is_fallback

# The number of iterations that is assumed for a loop with no known trip count.
USUAL_TRIP_COUNT = 32
# Lanes wait for the lane with the most iterations, which makes a divergent loop this much slower.
DIVERGENCE_FACTOR = 1.5
# The same for each uneven loop around another. The lane with the most outer iterations usually has
# the most inner ones too: triples in lists of mean length 2 keep about one lane in eight busy.
NESTED_DIVERGENCE_FACTOR = 2.25
# The same for a loop whose bounds come from no array of integers, such as one over nearby cells.
COMPUTED_BOUNDS_FACTOR = 1.1
# Wider rows take more shuffles than loads.
MAX_PACKED_WIDTH = 4
_SLOW_INSTRUCTIONS = (ops.DIVIDE, ops.SQRT, ops.UNCHECKED_DIVIDE)
# The accesses that all lanes can usually make at once, if they use the same element.
_SHARED_BY_LANES = (AccessKind.LOAD, AccessKind.STORE, AccessKind.ATOMIC_ADD)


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


def find_packed_rows(kernel: ir.Kernel, uniformity: Uniformity) -> dict[Access, int]:
    """Finds the loads like ``x[i, 1]`` whose lanes read consecutive short rows, all within bounds.

    Each load maps to the likely width of its rows. The code must check that width.
    """
    loads: dict[Access, int] = {}
    widths = Counter[str]()
    for access in ir.walk(kernel.top.body):
        match access:
            case Access(AccessKind.LOAD, array, [*outer, row, Const(int(column))]):
                length = array.shape[-1]
                width = int(length.value) if isinstance(length, Const) else column + 1
                widths[array.name] = max(widths[array.name], width)
                if (
                    uniformity.is_uniform(*outer)
                    and uniformity.stride(row) == 1
                    and len(outer) in access.inside_axes
                    and array.space is not Space.LOCAL
                    and array.strides[-1] == Const(array.dtype.size)
                ):
                    loads[access] = column
    return {
        load: widths[load.array.name]
        for load, column in loads.items()
        if 0 <= column < widths[load.array.name] <= MAX_PACKED_WIDTH
    }


def is_summed_first(access: Access, uniformity: Uniformity, accumulated: Container[Array]) -> bool:
    """Whether the lanes add to one element and ignore the result, so that one update serves all."""
    is_sum = access.kind is AccessKind.ATOMIC_ADD and access.array in accumulated
    return is_sum and uniformity.is_uniform(*access.indices)


def usual_statements(body: list[Statement]) -> list[Statement]:
    """Returns every statement at any depth, except those of branches that are seldom taken."""
    statements = ir.walk(body)
    sides = (side for s in statements for side in s.bodies if is_rare_side(s, side))
    rare = {s for side in sides for s in ir.walk(side)}
    return [s for s in statements if s not in rare]


def is_rare_side(branch: Statement, side: list[Statement]) -> bool:
    """Whether the statement is a branch, and this side of it is a fallback or raises an error."""
    if not isinstance(branch, If):
        return False
    return is_fallback(branch) or any(
        isinstance(s, ir.Require) and s.condition == Const(False, DType.BOOL) for s in side
    )


def estimate(kernel: ir.Kernel, uniformity: Uniformity) -> Cost:
    return _Estimator(kernel, uniformity).of_body(kernel.top.body)


class _Estimator:
    def __init__(self, kernel: ir.Kernel, uniformity: Uniformity) -> None:
        self._uniformity, self._packed_rows = uniformity, find_packed_rows(kernel, uniformity)
        # The rows that have been accessed so far, as an array's name and its variable indices.
        self._rows: set[tuple[object, ...]] = set()
        self._walks: set[Access] = set()
        # The statements of the loops whose bounds differ between lanes, and come from arrays.
        self._in_rows: set[Statement] = set()
        # The variables that are computed from integers in arrays, and so may have any skew.
        self._loaded: set[Operand | None] = set()

    def of_body(self, body: list[Statement]) -> Cost:
        costs = [*map(self._of_statement, body)]
        return Cost(sum(cost.scalar for cost in costs), sum(cost.as_lane for cost in costs))

    def _of_statement(self, statement: Statement) -> Cost:
        uniformity = self._uniformity
        target = ir.assigned_by(statement)
        is_loaded = isinstance(statement, Access) and statement.array.dtype.is_integer
        if is_loaded or not self._loaded.isdisjoint(statement.reads):
            self._loaded.add(target)
        match statement:
            case Let(result, op) if op is not ops.COPY:
                time: float = 60 if statement.is_math_call else 6 if op in _SLOW_INSTRUCTIONS else 1
                if uniformity.stride(result) is not None:
                    return Cost(time, time / 10)
                return Cost(time, time / 2 if op is ops.UNCHECKED_DIVIDE else time / 4)
            case Access():
                return self._of_access(statement)
            case If(condition):
                sides = (side for side in statement.bodies if not is_rare_side(statement, side))
                scalar, as_lane = self.of_body([s for side in sides for s in side])
                return Cost(scalar + (0.5 if uniformity.is_uniform(condition) else 1.5), as_lane)
            case Block(inner):
                scalar, as_lane = self.of_body(inner)
                return Cost(scalar, as_lane * _waiting_factor(statement, uniformity))
            case Loop(inner, trip_count):
                return _repeated(self.of_body(inner), trip_count)
            case For():
                self._walks |= find_walks(statement, uniformity).keys()
                if statement in uniformity.divergent and target in self._loaded:
                    self._in_rows.update(ir.walk(statement.body))
                scalar, as_lane = self.of_body(statement.body)
                # Each iteration also increments the counter, tests it and branches.
                if statement in uniformity.divergent:
                    factor = _waiting_factor(statement, uniformity)
                    if target not in self._loaded:
                        factor = min(factor, COMPUTED_BOUNDS_FACTOR)
                    iteration = Cost(scalar + 4.5, (as_lane + 0.75) * factor)
                else:
                    iteration = Cost(scalar + 3.5, as_lane + 0.3)
                return _repeated(iteration, statement.trip_count)
            case Append(values):
                return Cost(2 + len(values), 1 + len(values))
            case ir.Barrier():
                return Cost(20, 2)
        return Cost(0, 0)

    def _of_access(self, access: Access) -> Cost:
        uniformity, indices = self._uniformity, access.indices
        row = access.array.name, *(x for x in indices if not isinstance(x, Const))
        is_new_row = row not in self._rows
        self._rows.add(row)
        checks = len(indices) - len(access.inside_axes) if is_new_row else 0
        is_one_instruction = consecutive_axis(access, uniformity) is not None or (
            uniformity.is_uniform(*indices) and access.kind in _SHARED_BY_LANES
        )
        if is_one_instruction:
            return Cost(1 + checks, 0.3 + 0.15 * checks)
        if access in self._packed_rows:
            return Cost(1 + checks, 0.5)
        if access in self._walks:
            return Cost(1, 1.25)
        # The first access to a row checks and extracts the indices, and may miss the cache.
        is_costly = access.kind.is_atomic or (is_new_row and not _is_nearby(access, uniformity))
        time = (5 if is_costly else 1.5) + checks
        if access.kind.is_atomic:
            # Each further axis needs a multiplication of int64 vectors, and a work-item's nearby
            # updates no longer follow one another.
            time += 5 * max(sum(not uniformity.is_uniform(x) for x in indices) - 1, 0)
        # In a loop over a row of a sparse matrix, only scalar code can prefetch.
        return Cost(1 + checks, 2 * time if is_costly and access in self._in_rows else time)


def _is_nearby(access: Access, uniformity: Uniformity) -> bool:
    """Whether the lanes access shared or local memory, or evenly spaced elements or short rows."""
    match [uniformity.stride(x) for x in access.indices if not isinstance(x, Const)]:
        case [*outer, int()] if all(stride == 0 for stride in outer):
            return True
    return access.array.space is not Space.GLOBAL


def _waiting_factor(region: Block | For, uniformity: Uniformity) -> float:
    if not _is_uneven_loop(region, uniformity):
        return 1
    is_nest = any(_is_uneven_loop(s, uniformity) for s in ir.walk(region.body))
    return NESTED_DIVERGENCE_FACTOR if is_nest else DIVERGENCE_FACTOR


def _is_uneven_loop(statement: Statement, uniformity: Uniformity) -> bool:
    """Whether lanes may run different numbers of iterations. A ``Loop`` counts as its block."""
    match statement:
        case For(counter, _, stop):
            stride = uniformity.stride(counter)
            return stride is None or stride != uniformity.stride(stop)
        case Block(inner):
            return statement in uniformity.divergent and any(isinstance(s, Loop) for s in inner)
    return False


def _repeated(iteration: Cost, trip_count: int | None) -> Cost:
    # The limit keeps the cost of deeply nested loops finite.
    return Cost(*(min(cost * (trip_count or USUAL_TRIP_COUNT), 1e30) for cost in iteration))
