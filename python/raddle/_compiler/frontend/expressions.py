"""Lowers expressions."""

from __future__ import annotations

import ast
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from raddle._compiler import ir
from raddle._compiler.frontend import accesses, arithmetic, calls, nested, scalar_functions
from raddle._compiler.frontend.accesses import as_number
from raddle._compiler.frontend.builder import Builder
from raddle._compiler.frontend.captures import MISSING
from raddle._compiler.frontend.compound import Compound, compounds_among, unify
from raddle._compiler.frontend.conversions import assign, cast
from raddle._compiler.frontend.errors import LoweringError
from raddle._compiler.frontend.scope import Scope
from raddle._compiler.frontend.values import (
    BOOL,
    INDEX,
    PYTHON_BOOL,
    Nested,
    Number,
    View,
    accumulator,
    describe,
    from_python,
    literal,
    promote,
)
from raddle._compiler.ir import Op, ops

_OPERATORS: dict[type, Op] = {
    ast.Add: ops.ADD,
    ast.Sub: ops.SUBTRACT,
    ast.Mult: ops.MULTIPLY,
    ast.Div: ops.DIVIDE,
    ast.FloorDiv: ops.FLOOR_DIVIDE,
    ast.Mod: ops.REMAINDER,
    ast.Pow: ops.POW,
    ast.BitAnd: ops.AND,
    ast.BitOr: ops.OR,
    ast.BitXor: ops.XOR,
    ast.LShift: ops.LEFT_SHIFT,
    ast.RShift: ops.RIGHT_SHIFT,
    ast.Eq: ops.EQUAL,
    ast.NotEq: ops.NOT_EQUAL,
    ast.Lt: ops.LESS,
    ast.LtE: ops.LESS_EQUAL,
    ast.Gt: ops.GREATER,
    ast.GtE: ops.GREATER_EQUAL,
}
_UNARY: dict[type, tuple[str, Callable[[Builder, Number], Number]]] = {
    ast.UAdd: ("positive", arithmetic.positive),
    ast.USub: ("negative", arithmetic.negative),
    ast.Invert: ("bitwise_invert", arithmetic.invert),
}


def unsupported(node: ast.AST) -> LoweringError:
    return LoweringError(f"{type(node).__name__} is not part of the kernel language")


def op_of(operator: ast.operator | ast.cmpop) -> Op:
    if type(operator) not in _OPERATORS:
        raise unsupported(operator)
    return _OPERATORS[type(operator)]


class ExpressionLowerer:
    """Lowers the expressions of one inlined call. The method ``_Name`` handles ``ast.Name``."""

    def __init__(self, builder: Builder, scope: Scope) -> None:
        self._builder, self._scope = builder, scope

    def value(self, node: ast.expr) -> Any:
        handler = getattr(self, f"_{type(node).__name__}", None)
        if handler is None:
            raise unsupported(node)
        return handler(node)

    def number(self, node: ast.expr) -> Number:
        return as_number(self._builder, self.value(node))

    def condition(self, node: ast.expr) -> Number:
        """Lowers an expression of which only the truth value is needed."""
        if isinstance(node, ast.BoolOp):
            operands = [functools.partial(self.condition, x) for x in node.values]
            return self._short_circuit(node.op, operands)
        if isinstance(value := self.value(node), Compound):
            return cast(self._builder, value.truth(self._builder), BOOL)
        return cast(self._builder, as_number(self._builder, value), BOOL)

    def _delegated(self, op: Op, left: Any, right: Any) -> Any:
        """Lets a compound operand apply an operator. The result is None if there is none."""
        for x in compounds_among(left, right):
            if (result := x.binary(self._builder, op, left, right)) is not NotImplemented:
                return result
        return None

    def operate(self, node: ast.BinOp | ast.AugAssign, left: Any, right: Any) -> Any:
        """Applies the node's operator. A running total that starts from a literal is widened."""
        builder, scope, op = self._builder, self._scope, op_of(node.op)
        if (result := self._delegated(op, left, right)) is not None:
            return result
        a, b = as_number(builder, left), as_number(builder, right)
        if not scope.literal_definitions.isdisjoint(scope.webs.totals.get(node, ())):
            common = promote(a.type, b.type)
            if (wide := accumulator(common)) != common:
                a, b = cast(builder, a, wide), cast(builder, b, wide)
        return arithmetic.binary(builder, op, a, b)

    def _Constant(self, node: ast.Constant) -> Any:
        return from_python(node.value)

    def _Tuple(self, node: ast.Tuple) -> Any:
        return tuple(self._unpacked(node.elts))

    def _unpacked(self, nodes: list[ast.expr]) -> list[Any]:
        """Lowers a list of expressions, in which ``*t`` stands for the items of a tuple."""
        values: list[Any] = []
        for node in nodes:
            value = self.value(node.value) if isinstance(node, ast.Starred) else (self.value(node),)
            if not isinstance(value, tuple):
                raise LoweringError(f"only a tuple can be unpacked, not {describe(value)}")
            values += value
        return values

    def _Name(self, node: ast.Name) -> Any:
        scope = self._scope
        if not scope.is_local(node.id):
            return scope.read_nonlocal(node.id)
        if node.id not in (scope.assigned or ()):
            raise LoweringError(f"{node.id} may be unset here; assign it on every path first")
        return scope.values[scope.webs.reads[node].web]

    def _Attribute(self, node: ast.Attribute) -> Any:
        owner, name = self.value(node.value), node.attr
        match owner, name:
            case Nested(), _:
                return self._loaded(nested.attribute(self._builder, owner, name))
            case View(), "shape":
                return owner.shape
            case View(), "ndim":
                return literal(len(owner.shape))
            case View(), "dtype":
                return np.dtype(owner.dtype.value)
            case View(), "size":
                multiply = functools.partial(arithmetic.binary, self._builder, ops.MULTIPLY)
                return functools.reduce(multiply, owner.shape, Number(ir.Const(1), INDEX))
        if isinstance(owner, Compound):
            if (value := owner.attribute(self._builder, name)) is not MISSING:
                return value
        elif not isinstance(owner, View | Number):
            value = self._scope.captures.attribute(owner, name)
            if value is not MISSING:
                return from_python(value)
        elif (value := scalar_functions.attribute(self._builder, owner, name)) is not MISSING:
            return value
        raise LoweringError(f"{describe(owner)} has no {name} in a kernel")

    def _loaded(self, value: Any) -> Any:
        """Reads a single element. Anything else stays as it is."""
        is_element = isinstance(value, View) and not value.shape
        return accesses.load(self._builder, value) if is_element else value

    def _Subscript(self, node: ast.Subscript) -> Any:
        builder, owner, key = self._builder, self.value(node.value), self.value(node.slice)
        if isinstance(owner, Compound):
            return owner.item(builder, key)
        if not isinstance(owner, tuple):
            return self._loaded(nested.item(builder, owner, key))
        nth = accesses.as_index(builder, key).constant
        if nth is None or not -len(owner) <= nth < len(owner):
            raise LoweringError(f"{describe(owner)} needs a constant index within its length")
        return owner[nth]

    def _Call(self, node: ast.Call) -> Any:
        function, arguments = self.value(node.func), self._unpacked(node.args)
        if any(keyword.arg is None for keyword in node.keywords):
            raise LoweringError("** arguments are not part of the kernel language")
        keywords = {str(keyword.arg): self.value(keyword.value) for keyword in node.keywords}
        return calls.call(self._builder, function, arguments, keywords)

    def _BinOp(self, node: ast.BinOp) -> Any:
        return self.operate(node, self.value(node.left), self.value(node.right))

    def _UnaryOp(self, node: ast.UnaryOp) -> Any:
        builder = self._builder
        if isinstance(node.op, ast.Not):
            truth = Number(self.condition(node.operand).operand, PYTHON_BOOL)
            return arithmetic.logical_not(builder, truth)
        value, (name, on_number) = self.value(node.operand), _UNARY[type(node.op)]
        if isinstance(value, Compound):
            if (result := value.unary(builder, ops.TABLE[name])) is not NotImplemented:
                return result
        return on_number(builder, as_number(builder, value))

    def _Compare(self, node: ast.Compare) -> Any:
        builder, operands = self._builder, [self.value(node.left)]

        def compare_with_next(operator: ast.cmpop, right: ast.expr) -> Any:
            operands.append(self.value(right))
            a, b = operands[-2:]
            if isinstance(operator, ast.Is | ast.IsNot) and (a is None or b is None):
                return literal((a is b) == isinstance(operator, ast.Is))
            if (
                isinstance(operator, ast.Eq | ast.NotEq)
                and isinstance(a, str)
                and isinstance(b, str)
            ):
                return literal((a == b) == isinstance(operator, ast.Eq))
            op = op_of(operator)
            if (result := self._delegated(op, a, b)) is not None:
                return result
            return arithmetic.compare(builder, op, as_number(builder, a), as_number(builder, b))

        pairs = zip(node.ops, node.comparators, strict=True)
        comparisons = [functools.partial(compare_with_next, *pair) for pair in pairs]
        return self._short_circuit(ast.And(), comparisons)

    def _BoolOp(self, node: ast.BoolOp) -> Any:
        operands = [functools.partial(self.number, x) for x in node.values]
        return self._short_circuit(node.op, operands)

    def _short_circuit(self, op: ast.boolop, operands: Sequence[Callable[[], Number]]) -> Number:
        """Lowers ``and`` or ``or``. Each operand is a function that lowers it when called."""
        first = operands[0]()
        if len(operands) == 1:
            return first
        sides = [lambda: self._short_circuit(op, operands[1:]), lambda: first]
        if isinstance(op, ast.Or):
            sides.reverse()
        chosen: Number = self._conditional(cast(self._builder, first, BOOL), *sides)
        return chosen

    def _IfExp(self, node: ast.IfExp) -> Any:
        sides = [functools.partial(self.value, side) for side in (node.body, node.orelse)]
        return self._conditional(self.condition(node.test), *sides)

    def _conditional(self, condition: Number, *sides: Callable[[], Any]) -> Any:
        """Lowers ``a if condition else b``: to a select if both sides are cheap, or to a branch."""
        if condition.constant is not None:
            return sides[not condition.constant]()
        builder, values = self._builder, []
        branch = ir.If(condition.operand, [], [], position=builder.position)
        for side, body in zip(sides, branch.bodies, strict=True):
            with builder.into(body):
                value = side()
                is_whole = isinstance(value, tuple | Compound)
                values.append(value if is_whole else as_number(builder, value))
        with builder.into(branch.then):
            values[0], _ = unify(builder, *values)
        with builder.into(branch.otherwise):
            _, values[1] = unify(builder, *values)
        is_cheap = all(map(ir.is_cheap, branch.bodies))
        builder.body.extend(branch.then + branch.otherwise if is_cheap else [branch])

        def merge(yes: Any, no: Any) -> Any:
            if isinstance(yes, tuple) and isinstance(no, tuple) and len(yes) == len(no):
                return tuple(map(merge, yes, no))
            if isinstance(yes, Compound) and type(yes) is type(no) and yes.static == no.static:
                return yes.with_parts(merge(yes.parts, no.parts))
            if not isinstance(yes, Number) or not isinstance(no, Number):
                raise LoweringError(
                    f"type conflict: one side is {describe(yes)} and the other {describe(no)}"
                )
            if is_cheap:
                return arithmetic.select(builder, condition, yes, no)
            return self._assign_in_both(branch, yes, no)

        return merge(*values)

    def _assign_in_both(self, branch: ir.If, yes: Number, no: Number) -> Number:
        """Returns a new variable, which each side of the branch sets to its own value."""
        builder, common = self._builder, promote(yes.type, no.type)
        is_whole = common.dtype.is_float and yes.serves_as_int and no.serves_as_int
        flag = yes.is_python_int
        if flag.constant is None or flag != no.is_python_int:
            flag = Number(builder.variable(BOOL.dtype), BOOL)
        result = Number(builder.variable(common.storage), common, is_whole, python_int_flag=flag)
        for value, body in [(yes, branch.then), (no, branch.otherwise)]:
            with builder.into(body):
                assign(builder, result, value)
                if flag.constant is None:
                    assign(builder, flag, value.is_python_int)
        return result
