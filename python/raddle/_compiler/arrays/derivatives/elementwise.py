"""The derivatives of elementwise operations. Most are formulas in the table of operations."""

from __future__ import annotations

import ast
import math
from collections.abc import Sequence
from typing import Any

from raddle._compiler.arrays.derivatives.sums import Gradient
from raddle._compiler.arrays.ir import markers, nodes
from raddle._compiler.arrays.ir.graph import Graph, is_constant
from raddle._compiler.arrays.ir.nodes import Node
from raddle._compiler.ir import DType, Op, ops

_OPERATORS: dict[type, Op] = {
    ast.Add: ops.ADD,
    ast.Sub: ops.SUBTRACT,
    ast.Mult: ops.MULTIPLY,
    ast.Div: ops.DIVIDE,
    ast.Pow: ops.POW,
    ast.BitAnd: ops.AND,
    ast.Eq: ops.EQUAL,
    ast.Lt: ops.LESS,
    ast.LtE: ops.LESS_EQUAL,
}


def times(graph: Graph, gradient: Gradient, factor: Node) -> Gradient:
    """Multiplies a gradient by a partial derivative, or keeps it where a mask is true."""
    if factor.dtype is DType.BOOL:
        return Gradient(graph.map(ops.SELECT, factor, gradient.node, 0), has_gaps=True)
    if is_constant(factor, 1):
        return gradient
    is_finite = isinstance(factor, nodes.Constant) and math.isfinite(factor.value)
    op = markers.ZERO_WINS_PRODUCT if gradient.has_gaps and not is_finite else ops.MULTIPLY
    return gradient._replace(node=graph.map(op, gradient.node, factor))


def operand_gradient(
    graph: Graph, op: Op, operands: Sequence[Node], result: Node, nth: int, gradient: Gradient
) -> Gradient | None:
    """Returns the gradient of operand ``nth`` in the shape of the result, or None if it is 0."""
    emit, this = graph.map, operands[nth]
    if op is ops.CAST:
        return gradient._replace(node=graph.cast(gradient.node, this.dtype))
    if op is ops.SELECT:
        sides = (gradient.node, 0) if nth == 1 else (graph.constant(0, this.dtype), gradient.node)
        return Gradient(emit(ops.SELECT, operands[0], *sides), has_gaps=True)
    if op is markers.WITH_DERIVATIVE_OF:
        return None if nth else gradient
    if op is markers.ZERO_WINS_PRODUCT:
        return times(graph, gradient._replace(has_gaps=True), operands[1 - nth])
    if op in (ops.MINIMUM, ops.MAXIMUM):
        # The table's formula gives NaN for two equal infinities, and costs more.
        other, zero = operands[1 - nth], graph.constant(0, this.dtype)
        loses = emit(ops.LESS, *((this, other) if op is ops.MAXIMUM else (other, this)))
        halved = emit(ops.MULTIPLY, gradient.node, 0.5)
        share = emit(ops.SELECT, emit(ops.EQUAL, *operands), halved, gradient.node)
        return Gradient(emit(ops.SELECT, loses, zero, share), has_gaps=True)
    if op.name in ("gamma", "lgamma"):
        slope = _digamma(graph, this)
        return times(
            graph, gradient, emit(ops.MULTIPLY, slope, result) if op.name == "gamma" else slope
        )
    if not (op.entry and op.entry.derivatives):
        raise graph.position.error(f"{op.name} has no derivative")
    formula = op.entry.derivatives[nth]
    if formula == "0":
        return None
    names = {**dict(zip("abc", operands, strict=False)), "y": result}
    names["pi"] = graph.constant(math.pi, result.dtype)
    return times(graph, gradient, _evaluate(graph, ast.parse(formula, mode="eval").body, names))


def _digamma(graph: Graph, x: Node) -> Node:
    """Reflects a negative number, moves it above 10 by recurrence, and sums Stirling's series."""
    emit, is_negative = graph.map, graph.map(ops.LESS, x, 0)
    z = emit(ops.SELECT, is_negative, emit(ops.SUBTRACT, 1, x), x)
    steps = graph.sum_of([emit(ops.DIVIDE, 1, emit(ops.ADD, z, n)) for n in range(10)])
    far = emit(ops.ADD, z, 10)
    inverse_square, series = (
        emit(ops.DIVIDE, 1, emit(ops.MULTIPLY, far, far)),
        graph.constant(0, x.dtype),
    )
    for coefficient in (1 / 12, -691 / 32760, 1 / 132, -1 / 240, 1 / 252, -1 / 120, 1 / 12):
        series = emit(ops.MULTIPLY, emit(ops.ADD, series, coefficient), inverse_square)
    angle = emit(ops.MULTIPLY, emit(ops.SUBTRACT, x, emit(ops.RINT, x)), math.pi)
    reflection = emit(
        ops.SELECT, is_negative, emit(ops.DIVIDE, math.pi, emit(ops.TABLE["tan"], angle)), 0
    )
    lower = graph.sum_of([series, emit(ops.DIVIDE, 0.5, far), steps, reflection])
    return emit(ops.SUBTRACT, emit(ops.LOG, far), lower)


def _evaluate(graph: Graph, formula: ast.expr, names: dict[str, Node]) -> Node:
    op: Op
    parts: list[Any]
    match formula:
        case ast.Name(name):
            return names[name]
        case ast.Constant(int(value) | float(value)):
            return graph.constant(value, names["y"].dtype)
        case ast.UnaryOp(ast.USub(), operand):
            op, parts = ops.NEGATIVE, [operand]
        case ast.BinOp(left, operator, right) | ast.Compare(left, [operator], [right]):
            op, parts = _OPERATORS[type(operator)], [left, right]
        case ast.Call(ast.Name(name), parts):
            op = ops.SELECT if name == "where" else ops.TABLE[name]
        case _:
            raise AssertionError(f"a derivative in the table uses {ast.dump(formula)}")
    return graph.map(op, *(_evaluate(graph, part, names) for part in parts))
