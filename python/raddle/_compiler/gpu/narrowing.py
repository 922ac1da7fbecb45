"""Finds the int64 variables of the loop IR that fit in 32 bits, the size of a GPU's registers.

Counters and masks are most of the work of a short loop, and take twice the instructions in 64 bits.
"""

from __future__ import annotations

import collections
import operator
from collections.abc import Callable
from typing import Any

from raddle._compiler import ir
from raddle._compiler.ir import Const, DType, Op, Operand, Var, ops, vectors

Range = tuple[int, int]
_ANY: Range = DType.INT64.bounds
_LARGEST = 2**31 - 1
# The extremes of these operations lie at the extremes of their operands.
MONOTONIC: dict[Op, Callable[[Any, Any], Any]] = {
    ops.ADD: operator.add,
    ops.SUBTRACT: operator.sub,
    ops.MULTIPLY: operator.mul,
    ops.MINIMUM: min,
    ops.MAXIMUM: max,
}


def narrow_variables(loops: vectors.Loops, longest: int | None) -> set[Var]:
    """``longest`` bounds the length of a group, if it is known."""
    statements = ir.walk(loops.kernel.top.body)
    assignments = collections.Counter(map(ir.assigned_by, statements))
    ranges: dict[Var, Range] = {}

    def range_of(x: Operand) -> Range:
        if isinstance(x, Const):
            return int(x.value), int(x.value)
        return ranges.get(x, _ANY) if isinstance(x, Var) else _ANY

    for statement in statements:
        match statement:
            case ir.Let(target) if target in loops.group_lengths:
                ranges[target] = 0, _ANY[1] if longest is None else longest
            case ir.Let(Var(dtype=DType.INT64) as target, op, (a, b)) if op in MONOTONIC:
                corners = [MONOTONIC[op](x, y) for x in range_of(a) for y in range_of(b)]
                low, high = min(corners), max(corners)
                if assignments[target] == 1 and _ANY[0] <= low and high <= _ANY[1]:
                    ranges[target] = low, high
            case vectors.AcrossLanes(target, vectors.LaneOp.RAMP | vectors.LaneOp.COUNT):
                ranges[target] = 0, loops.team
            case ir.For(counter, start, stop, step):
                # The counter passes `stop` by less than one step before the loop ends.
                (low, first), last = range_of(start), range_of(stop)[1] + range_of(step)[1]
                ranges[counter] = low, min(max(first, last), _ANY[1])
    return {x for x, (low, high) in ranges.items() if low >= -_LARGEST and high <= _LARGEST}
