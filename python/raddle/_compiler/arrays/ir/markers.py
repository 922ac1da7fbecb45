"""Elementwise operations that only differentiation needs. They are expanded before lowering."""

from __future__ import annotations

from collections.abc import Sequence

from raddle._compiler.arrays.ir.graph import Graph
from raddle._compiler.arrays.ir.nodes import Node
from raddle._compiler.ir import Op, ops
from raddle._compiler.ir.dtypes import FLOATS

_BINARY = ops.Signature((ops.T, ops.T), ops.T, FLOATS)

# Has the derivative of its first operand, and the value of its second.
WITH_DERIVATIVE_OF = Op("with_derivative_of", _BINARY)
# A product that is 0 if either factor is, even if the other is infinite or NaN.
ZERO_WINS_PRODUCT = Op("zero_wins_product", _BINARY)


def expanded(graph: Graph, op: Op, inputs: Sequence[Node]) -> Node | None:
    """Returns the value of a marker, or None for any other operation."""
    if op is WITH_DERIVATIVE_OF:
        return inputs[1]
    if op is not ZERO_WINS_PRODUCT:
        return None
    a, b = (graph.map(ops.NOT_EQUAL, x, 0) for x in inputs)
    return graph.map(ops.SELECT, graph.map(ops.AND, a, b), graph.map(ops.MULTIPLY, *inputs), 0)
