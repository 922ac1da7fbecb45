"""Lowers Python's operators, by finding the module for each kind of operand."""

from __future__ import annotations

import ast
import functools
import operator
from typing import Any

import numpy as np

from raddle._compiler.arrays.frontend.expressions import OPERATORS
from raddle._compiler.arrays.frontend.library import python, reductions
from raddle._compiler.frontend.builder import Builder
from raddle._compiler.frontend.compound import Compound, compounds_among
from raddle._compiler.frontend.operations import choices, recipes, sequences
from raddle._compiler.frontend.operations.array_choice import ArrayChoice
from raddle._compiler.frontend.operations.unsupported import unsupported
from raddle._compiler.frontend.scalars import accesses, arithmetic
from raddle._compiler.frontend.scalars.accesses import as_number
from raddle._compiler.frontend.scalars.ranges import Range
from raddle._compiler.frontend.small_arrays import is_array, tracing
from raddle._compiler.frontend.values import PYTHON_BOOL, Nested, Number, View, describe, literal
from raddle._compiler.ir import Op, ops
from raddle._compiler.reading.errors import LoweringError

_OPS: dict[Any, Op] = {
    function: op for op, function in (arithmetic.BINARY_OPERATORS | arithmetic.COMPARISONS).items()
}
_UNARY = {
    ast.UAdd: ("positive", arithmetic.positive),
    ast.USub: ("negative", arithmetic.negative),
    ast.Invert: ("bitwise_invert", arithmetic.invert),
}


def op_of(node: ast.AST) -> Op | None:
    """Returns the operation that an operator applies to numbers, if it takes numbers."""
    return _OPS.get(OPERATORS.get(type(node)))


def on_other_values(builder: Builder, node: ast.AST, left: Any, right: Any) -> Any:
    """Applies a binary operator or a comparison, unless the operands are just real numbers.

    For those, the result is None.
    """
    operate = functools.partial(on_other_values, builder, node)
    if isinstance(left, ArrayChoice):
        return choices.for_each_array(builder, left, lambda view: operate(view, right))
    if isinstance(right, ArrayChoice):
        return choices.for_each_array(builder, right, lambda view: operate(left, view))
    if is_array(builder, left) or is_array(builder, right):
        return tracing.run(builder, OPERATORS[type(node)], left, right)
    if isinstance(left, str) and isinstance(node, ast.Mod):
        return recipes.formatted(builder, operator.mod, left, right)
    if isinstance(node, ast.operator) and (isinstance(left, tuple) or isinstance(right, tuple)):
        return sequences.operate(builder, node, left, right)
    if not (op := op_of(node)):
        raise unsupported(node)
    for x in compounds_among(left, right):
        if (result := x.binary(builder, op, left, right)) is not NotImplemented:
            return result
    return None


def unary(builder: Builder, node: ast.unaryop, value: Any) -> Any:
    name, on_number = _UNARY[type(node)]
    if isinstance(value, ArrayChoice):
        return choices.for_each_array(builder, value, functools.partial(unary, builder, node))
    if is_array(builder, value):
        return tracing.run(builder, OPERATORS[type(node)], value)
    result = (
        value.unary(builder, ops.TABLE[name]) if isinstance(value, Compound) else NotImplemented
    )
    return on_number(builder, as_number(builder, value)) if result is NotImplemented else result


def negation(builder: Builder, value: Any) -> Number:
    """Lowers ``not value``."""
    truth = Number(choices.truth(builder, value).operand, PYTHON_BOOL)
    return arithmetic.logical_not(builder, truth)


def _is_static(value: Any) -> bool:
    return not isinstance(value, Number | View | Nested | Compound | tuple)


def compare(builder: Builder, node: ast.cmpop, a: Any, b: Any) -> Any:
    is_negated = isinstance(node, ast.IsNot | ast.NotEq | ast.NotIn)
    if isinstance(node, ast.In | ast.NotIn):
        found = _contains(builder, b, a)
        return negation(builder, found) if is_negated else found
    if isinstance(node, ast.Is | ast.IsNot):
        if not _is_static(a) and not _is_static(b):
            raise unsupported(node)
        return literal((a is b) != is_negated)
    if isinstance(node, ast.Eq | ast.NotEq):
        if isinstance(a, tuple) and isinstance(b, tuple):
            are_equal = _are_equal(builder, a, b)
            return negation(builder, are_equal) if is_negated else are_equal
        if _is_static(a) and _is_static(b):
            return literal(bool(a == b) != is_negated)
        if any(x is None or isinstance(x, str | np.dtype) for x in (a, b)):
            return literal(is_negated)
    if isinstance(a, tuple) and isinstance(b, tuple):
        raise LoweringError("a kernel cannot order tuples; compare their items")
    if (result := on_other_values(builder, node, a, b)) is not None:
        return result
    op = op_of(node)
    assert op
    return arithmetic.compare(builder, op, as_number(builder, a), as_number(builder, b))


def _equality(builder: Builder, a: Any, b: Any) -> Number:
    return Number(choices.truth(builder, compare(builder, ast.Eq(), a, b)).operand, PYTHON_BOOL)


def _are_equal(builder: Builder, a: tuple[Any, ...], b: tuple[Any, ...]) -> Any:
    if len(a) != len(b) or not a:
        return literal(len(a) == len(b))
    tests = [functools.partial(_equality, builder, *pair) for pair in zip(a, b, strict=True)]
    return choices.short_circuit(builder, True, tests)


def _contains(builder: Builder, container: Any, wanted: Any) -> Any:
    if isinstance(container, Range) and len(container.arguments) < 3:
        x, (low, high) = accesses.as_index(builder, wanted), (literal(0), *container.arguments)[-2:]
        tests = [(ast.LtE(), low, x), (ast.Lt(), x, high)]
        return choices.short_circuit(
            builder, True, [functools.partial(compare, builder, *x) for x in tests]
        )
    if is_array(builder, container):
        return tracing.run(builder, _array_contains, container, wanted)
    if not isinstance(container, tuple):
        raise LoweringError(
            f"`in` looks in a tuple or an array, not {describe(container)}; compare with < and =="
        )
    matches = [functools.partial(_equality, builder, wanted, x) for x in container]
    return choices.short_circuit(builder, False, matches) if matches else literal(False)


def _array_contains(array: Any, wanted: Any) -> Any:
    return python.bool_(reductions.fold("logical_or", array == wanted))
