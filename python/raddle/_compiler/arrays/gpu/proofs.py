"""Finds the checks that cannot fail in a batch of ordinary size, and so are not worth a wait.

Most are the checks that a shape made from a group's length is not negative and not too big.
"""

from __future__ import annotations

import math

from raddle._compiler.arrays.ir import nodes
from raddle._compiler.arrays.ir.lengths import rows_of_group
from raddle._compiler.arrays.ir.nodes import Node, Program
from raddle._compiler.gpu.narrowing import MONOTONIC
from raddle._compiler.ir import DType, ops

Range = tuple[float, float]
# A float's range grows by this share at each operation, which covers its rounding.
_ROUNDING = 1e-6
# Floats are followed only while they are far from overflow.
_LARGEST_FLOAT = 1e30


def proved_checks(program: Program, longest: int) -> frozenset[Node]:
    """Returns the ``Require`` nodes that hold if no group has more than ``longest`` rows."""
    ranges: dict[Node, Range | None] = {}

    def range_of(x: Node) -> Range | None:
        if isinstance(x, nodes.Constant):
            return (x.value, x.value) if math.isfinite(x.value) else None
        return ranges.get(x)

    found = [*nodes.walk(program.body)]
    for node in found:
        if rows_of_group(node):
            ranges[node] = 0, longest
        elif isinstance(node, nodes.Map) and not node.shape:
            operands = [own for x in node.inputs if (own := range_of(x))]
            ranges[node] = _result(node, operands) if len(operands) == len(node.inputs) else None
    checks = (x for x in found if isinstance(x, nodes.Require))
    return frozenset(x for x in checks if range_of(x.inputs[0]) == (1, 1))


def _result(node: nodes.Map, operands: list[Range]) -> Range | None:
    a, b = operands[0], operands[-1]
    if node.op is ops.LESS_EQUAL:
        return (1, 1) if a[1] <= b[0] else None
    if node.op is ops.AND and node.dtype is DType.BOOL:
        return (1, 1) if a == b == (1, 1) else None
    if node.op is ops.CAST and node.dtype.is_float:
        low, high = a
    elif node.op in MONOTONIC:
        corners = [MONOTONIC[node.op](x, y) for x in a for y in b]
        low, high = min(corners), max(corners)
    else:
        return None
    least, greatest = (
        (-_LARGEST_FLOAT, _LARGEST_FLOAT) if node.dtype.is_float else node.dtype.bounds
    )
    if node.dtype.is_float:
        # The 1 covers a result that underflows.
        low, high = low - _ROUNDING * (1 + abs(low)), high + _ROUNDING * (1 + abs(high))
    return (low, high) if least <= low and high <= greatest else None
