"""Lowers expressions."""

from __future__ import annotations

import ast
import functools
from collections.abc import Callable
from types import FunctionType
from typing import Any, cast

import numpy as np

from raddle._compiler.frontend import calls
from raddle._compiler.frontend.builder import Builder
from raddle._compiler.frontend.captures import MISSING, Recorder
from raddle._compiler.frontend.source import Refusal
from raddle._compiler.frontend.values import (
    BOOL,
    INDEX,
    PYTHON_BOOL,
    Number,
    View,
    accumulator,
    describe,
    from_python,
    promote,
)
from raddle._compiler.frontend.variables import Definition, Webs
from raddle._compiler.ir import nodes as ir

OPERATORS: dict[type, str] = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.Div: "divide",
    ast.FloorDiv: "floor_divide",
    ast.Mod: "remainder",
    ast.Pow: "pow",
    ast.BitAnd: "and",
    ast.BitOr: "or",
    ast.BitXor: "xor",
    ast.LShift: "shift_left",
    ast.RShift: "shift_right",
}
# Each with whether its operands are swapped.
COMPARISONS: dict[type, tuple[str, bool]] = {
    ast.Eq: ("equal", False),
    ast.NotEq: ("not_equal", False),
    ast.Lt: ("less", False),
    ast.LtE: ("less_equal", False),
    ast.Gt: ("less", True),
    ast.GtE: ("less_equal", True),
}


def unsupported(node: ast.AST) -> Refusal:
    return Refusal(f"{type(node).__name__} is not part of the kernel language")


def operation(op: ast.operator) -> str:
    if type(op) not in OPERATORS:
        raise unsupported(op)
    return OPERATORS[type(op)]


class Expressions:
    """The expressions of one call of one function."""

    def __init__(self, builder: Builder, function: FunctionType, webs: Webs) -> None:
        self.builder, self.function, self.webs = builder, function, webs
        # The library's globals never change, so no launch need check them.
        self.outside = Recorder() if builder.is_in_library else builder.outside
        # The value of each web, and the assignments that gave one a literal.
        self.variables: dict[Definition, Any] = {}
        self.literals: set[Definition] = set()
        # The names that are set on every path to here, or None if no path leads here.
        self.assigned: set[str] | None = set()

    def value(self, node: ast.expr) -> Any:
        handler = getattr(self, f"_{type(node).__name__}", None)
        if handler is None:
            raise unsupported(node)
        return handler(node)

    def number(self, node: ast.expr) -> Number:
        return calls.number(self.builder, self.value(node))

    def truth(self, node: ast.expr) -> Number:
        if isinstance(node, ast.BoolOp):
            return self._short_circuit(
                node.op, [functools.partial(self.truth, x) for x in node.values]
            )
        return self.builder.cast(self.number(node), BOOL)

    def operate(self, node: ast.BinOp | ast.AugAssign, left: Any, right: Any) -> Number:
        builder, op = self.builder, operation(node.op)
        a, b = calls.number(builder, left), calls.number(builder, right)
        if not self.literals.isdisjoint(self.webs.totals.get(node, ())):
            common = promote(a.type, b.type)
            if (wide := accumulator(common)) != common:
                a, b = builder.cast(a, wide), builder.cast(b, wide)
        return builder.arithmetic(op, a, b)

    def _Constant(self, node: ast.Constant) -> Any:
        return from_python(node.value)

    def _Tuple(self, node: ast.Tuple) -> Any:
        return tuple(self._spread(node.elts))

    def _spread(self, nodes: list[ast.expr]) -> list[Any]:
        values: list[Any] = []
        for node in nodes:
            value = self.value(node.value) if isinstance(node, ast.Starred) else (self.value(node),)
            if not isinstance(value, tuple):
                raise Refusal(f"only a tuple can be unpacked, not {describe(value)}")
            values += value
        return values

    def _Name(self, node: ast.Name) -> Any:
        name, code = node.id, self.function.__code__
        if name in code.co_varnames or name in code.co_cellvars:
            if name not in (self.assigned or ()):
                raise Refusal(f"{name} may be unset here; assign it on every path first")
            return self.variables[self.webs.reads[node].web]
        if name in code.co_freevars:
            cell = (self.function.__closure__ or ())[code.co_freevars.index(name)]
            try:
                value = self.outside.field(cell, "cell_contents")
            except ValueError:
                value = MISSING
        elif (value := self.outside.item(self.function.__globals__, name)) is MISSING:
            value = self.outside.item(cast(Any, self.function).__builtins__, name)
        if value is MISSING:
            raise Refusal(f"{name} is not defined")
        return from_python(value)

    def _Attribute(self, node: ast.Attribute) -> Any:
        owner, name = self.value(node.value), node.attr
        if isinstance(owner, View):
            if name == "size":
                multiply = functools.partial(self.builder.arithmetic, "multiply")
                return functools.reduce(
                    multiply, owner.shape, self.builder.cast(from_python(1), INDEX)
                )
            facts = {
                "shape": owner.shape,
                "ndim": from_python(len(owner.shape)),
                "dtype": np.dtype(owner.dtype),
            }
            if name in facts:
                return facts[name]
        elif not isinstance(owner, Number):
            value = self.outside.attribute(owner, name)
            if value is not MISSING:
                return from_python(value)
        raise Refusal(f"{describe(owner)} has no {name} in a kernel")

    def _Subscript(self, node: ast.Subscript) -> Any:
        owner, key = self.value(node.value), self.value(node.slice)
        if not isinstance(owner, tuple):
            view = calls.indexed(self.builder, owner, key)
            return view if view.shape else self.builder.access("load", view)
        nth = self.builder.index(calls.number(self.builder, key)).constant
        if nth is None or not -len(owner) <= nth < len(owner):
            raise Refusal(f"{describe(owner)} needs a constant index within its length")
        return owner[nth]

    def _Call(self, node: ast.Call) -> Any:
        function, arguments = self.value(node.func), self._spread(node.args)
        if any(keyword.arg is None for keyword in node.keywords):
            raise Refusal("** arguments are not part of the kernel language")
        keywords = {str(keyword.arg): self.value(keyword.value) for keyword in node.keywords}
        return calls.call(self.builder, function, arguments, keywords)

    def _BinOp(self, node: ast.BinOp) -> Any:
        return self.operate(node, self.value(node.left), self.value(node.right))

    def _UnaryOp(self, node: ast.UnaryOp) -> Any:
        if isinstance(node.op, ast.Not):
            return self.builder.logical_not(Number(self.truth(node.operand).operand, PYTHON_BOOL))
        x = self.number(node.operand)
        if isinstance(node.op, ast.UAdd):
            return self.builder.positive(x)
        return self.builder.negative(x) if isinstance(node.op, ast.USub) else self.builder.invert(x)

    def _Compare(self, node: ast.Compare) -> Any:
        operands = [self.value(node.left)]

        def link(op: ast.cmpop, right: ast.expr) -> Number:
            operands.append(self.value(right))
            if isinstance(op, ast.Is | ast.IsNot) and any(x is None for x in operands[-2:]):
                return Number(
                    ir.Const((operands[-2] is operands[-1]) == isinstance(op, ast.Is), "bool"),
                    PYTHON_BOOL,
                )
            if isinstance(op, ast.Eq | ast.NotEq) and all(
                isinstance(x, str) for x in operands[-2:]
            ):
                same: Number = from_python((operands[-2] == operands[-1]) == isinstance(op, ast.Eq))
                return same
            if type(op) not in COMPARISONS:
                raise unsupported(op)
            name, swaps = COMPARISONS[type(op)]
            a, b = (calls.number(self.builder, x) for x in operands[-2:])
            return self.builder.compare(name, *((b, a) if swaps else (a, b)))

        links = zip(node.ops, node.comparators, strict=True)
        return self._short_circuit(ast.And(), [functools.partial(link, *pair) for pair in links])

    def _BoolOp(self, node: ast.BoolOp) -> Any:
        return self._short_circuit(
            node.op, [functools.partial(self.number, x) for x in node.values]
        )

    def _short_circuit(self, op: ast.boolop, operands: list[Callable[[], Number]]) -> Number:
        first = operands[0]()
        if len(operands) == 1:
            return first
        sides = [lambda: self._short_circuit(op, operands[1:]), lambda: first]
        chosen: Number = self._choose(
            self.builder.cast(first, BOOL), *sides[:: 1 if isinstance(op, ast.And) else -1]
        )
        return chosen

    def _IfExp(self, node: ast.IfExp) -> Any:
        return self._choose(
            self.truth(node.test), lambda: self.value(node.body), lambda: self.value(node.orelse)
        )

    def _choose(self, condition: Number, *sides: Callable[[], Any]) -> Any:
        builder, branch = self.builder, ir.If(condition.operand, [], [])
        if condition.constant is not None:
            return sides[not condition.constant]()
        values = []
        for side, body in zip(sides, (branch.then, branch.otherwise), strict=True):
            with builder.into(body):
                value = side()
                values.append(value if isinstance(value, tuple) else calls.number(builder, value))
        is_cheap = ir.is_cheap(branch.then) and ir.is_cheap(branch.otherwise)
        builder.body.extend(branch.then + branch.otherwise if is_cheap else [branch])

        def join(yes: Any, no: Any) -> Any:
            if isinstance(yes, tuple) and isinstance(no, tuple) and len(yes) == len(no):
                return tuple(map(join, yes, no))
            if not isinstance(yes, Number) or not isinstance(no, Number):
                raise Refusal(
                    f"type conflict: one side is {describe(yes)} and the other {describe(no)}"
                )
            if is_cheap:
                return builder.select(condition, yes, no)
            common = promote(yes.type, no.type)
            is_whole = ir.is_float(common.dtype) and yes.serves_as_int and no.serves_as_int
            flag = yes.is_python_int
            if flag.constant is None or flag != no.is_python_int:
                flag = Number(builder.variable("bool"), BOOL)
            result = Number(
                builder.variable(common.storage), common, is_whole, python_int_flag=flag
            )
            for value, body in [(yes, branch.then), (no, branch.otherwise)]:
                with builder.into(body):
                    builder.assign(result, value)
                    if flag.constant is None:
                        builder.assign(flag, value.is_python_int)
            return result

        return join(*values)
