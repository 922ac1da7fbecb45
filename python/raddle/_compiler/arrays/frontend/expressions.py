"""Evaluates expressions."""

from __future__ import annotations

import ast
import builtins
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from raddle._compiler.arrays.frontend import names
from raddle._compiler.arrays.frontend.control_flow import Frame, branch, negation, truth
from raddle._compiler.arrays.frontend.library import python
from raddle._compiler.arrays.frontend.library.conversions import tensor
from raddle._compiler.arrays.frontend.library.reductions import fold
from raddle._compiler.arrays.frontend.merging import DEAD, UNBOUND, Maybe
from raddle._compiler.arrays.frontend.values import (
    LocalDict,
    LocalList,
    SharedRagged,
    Tensor,
    Unusable,
    graph,
    trace,
)
from raddle._compiler.frontend.captures import MISSING
from raddle._compiler.frontend.errors import LoweringError
from raddle._compiler.ir import Position
from raddle._raddle import Array

OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.MatMult: operator.matmul,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Invert: operator.invert,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_VALUE = "$value"


class Closure(NamedTuple):
    """A function that is defined inside a traced one."""

    tree: names.Function
    frame: Frame
    defaults: list[Any]
    keyword_defaults: dict[str, Any]


def imported(value: Any) -> Any:
    """Converts NumPy's and raddle's values, so that their own code never computes with them."""
    if isinstance(value, np.ndarray | Array) or (
        isinstance(value, np.generic) and not isinstance(value, np.str_)
    ):
        return tensor(value)
    return value


def present(value: Any, name: str = "a value") -> Any:
    """Returns a value that some paths lack, and makes those paths fail."""
    if isinstance(value, Unusable):
        raise LoweringError(f"{name} cannot be used here, because {value.reason}")
    if not isinstance(value, Maybe):
        return value
    error, how = (TypeError, "None") if value.absent is None else (UnboundLocalError, "unassigned")
    graph().require(tensor(value.is_present).node, error, f"{name} is {how}")
    return present(value.value, name)


class Evaluator:
    """Evaluates expressions in one frame. A subclass supplies calls and assignment."""

    def __init__(self, frame: Frame) -> None:
        self.frame = frame

    def call(self, function: Any, arguments: list[Any], keywords: dict[str, Any]) -> Any:
        raise NotImplementedError

    def assign(self, target: ast.expr, value: Any) -> None:
        raise NotImplementedError

    def move_to(self, node: ast.expr | ast.stmt) -> None:
        file = self.frame.function.__code__.co_filename
        graph().position = Position(file, node.lineno, self.frame.name, self.frame.caller)

    def value(self, node: ast.expr) -> Any:
        return present(self.evaluate(node), node.id if isinstance(node, ast.Name) else "a value")

    def values(self, items: list[ast.expr]) -> list[Any]:
        found = []
        for item in items:
            is_starred = isinstance(item, ast.Starred)
            found += python.listed(self.value(item.value)) if is_starred else [self.evaluate(item)]  # type: ignore[attr-defined]
        return found

    def condition(self, node: ast.expr) -> Any:
        if isinstance(node, ast.BoolOp):
            return self._short_circuit(node.op, node.values, self.condition)
        return truth(self.value(node))

    def evaluate(self, node: ast.expr) -> Any:
        """Like ``value``, but the result may be None on some paths only."""
        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name):
                return self._variable(name)
            case ast.Tuple(items):
                return tuple(self.values(items))
            case ast.List(items):
                return LocalList(self.values(items))
            case ast.Dict(keys, items) if None not in keys:
                pairs = zip(filter(None, keys), items, strict=True)
                return LocalDict((self.value(key), self.evaluate(item)) for key, item in pairs)
            case ast.Slice(lower, upper, step):
                return slice(*(part and self.value(part) for part in (lower, upper, step)))
            case ast.UnaryOp(ast.Not(), operand):
                return negation(self.condition(operand))
            case ast.UnaryOp(op, operand):
                return self._at(node, OPERATORS[type(op)], self.value(operand))
            case ast.BinOp(left, op, right):
                return self._at(node, OPERATORS[type(op)], self.value(left), self.value(right))
            case ast.BoolOp(op, operands):
                return self._short_circuit(op, operands, self.value)
            case ast.Compare(left, operators, operands):
                return self._chain(self.evaluate(left), operators, operands)
            case ast.IfExp(test, yes, no):
                return self._choose(
                    self.condition(test), lambda: self.evaluate(yes), lambda: self.evaluate(no)
                )
            case ast.Subscript(container, key):
                return imported(
                    self._at(node, python.item_of, self.value(container), self.value(key))
                )
            case ast.Attribute(owner, name):
                return self._attribute(self.value(owner), name)
            case ast.Call():
                return self._call(node)
            case ast.NamedExpr(target, assigned):
                self.assign(target, result := self.evaluate(assigned))
                return result
            case ast.Lambda():
                return self.closure(node)
            case ast.ListComp(item, loops) | ast.GeneratorExp(item, loops):
                return LocalList(self._comprehension(item, loops))
            case ast.DictComp(key, item, loops):
                return LocalDict(self._comprehension(ast.Tuple([key, item], ast.Load()), loops))
        raise LoweringError(
            f"a per_segment function cannot hold `{ast.unparse(node)}`;"
            " compute with numbers, arrays, tuples and dicts"
        )

    def _at(self, node: ast.expr, function: Callable[..., Any], *operands: Any) -> Any:
        self.move_to(node)
        return function(*operands)

    def _variable(self, name: str) -> Any:
        frame: Frame | None = self.frame
        while frame:
            value = frame.variables.get(name, UNBOUND)
            if isinstance(value, Maybe) and value.absent is None:
                return value
            if value is not UNBOUND and value is not DEAD:
                return present(value, name)
            if name in frame.local_names:
                raise LoweringError(f"{name} is read before it is assigned; give it a first value")
            frame = frame.enclosing
        function, captures = self.frame.function, trace().captures
        if name in function.__code__.co_freevars:
            cell = (function.__closure__ or ())[function.__code__.co_freevars.index(name)]
            return imported(captures.field(cell, "cell_contents"))
        for scope in (function.__globals__, vars(builtins)):
            if (value := captures.item(scope, name)) is not MISSING:
                return imported(value)
        raise LoweringError(f"name {name!r} is not defined")

    def _attribute(self, owner: Any, name: str) -> Any:
        if isinstance(owner, Tensor | SharedRagged):
            return python.attribute_of(owner, name)
        # These are immutable or the function's own, so their attributes need no check at each call.
        is_fixed = isinstance(owner, tuple | LocalList | LocalDict | str | np.ufunc | np.dtype)
        if is_fixed or isinstance(owner, np.finfo | np.iinfo):
            value = getattr(owner, name, MISSING)
        else:
            value = trace().captures.attribute(owner, name)
        if value is MISSING:
            raise LoweringError(f"{owner!r} has no attribute {name}")
        return imported(value)

    def _call(self, node: ast.Call) -> Any:
        function, arguments, keywords = self.value(node.func), self.values(node.args), {}
        for keyword in node.keywords:
            value = self.evaluate(keyword.value)
            keywords.update({keyword.arg: value} if keyword.arg else value)
        self.move_to(node)
        return imported(self.call(function, arguments, keywords))

    def closure(self, tree: names.Function) -> Closure:
        pairs = zip(tree.args.kwonlyargs, tree.args.kw_defaults, strict=True)
        keyword_defaults = {own.arg: self.value(default) for own, default in pairs if default}
        return Closure(tree, self.frame, self.values(tree.args.defaults), keyword_defaults)

    def _choose(self, condition: Any, yes: Callable[[], Any], no: Callable[[], Any]) -> Any:
        def keeping(compute: Callable[[], Any]) -> Callable[[], None]:
            def run() -> None:
                value = compute()
                self.frame.variables[_VALUE] = value

            return run

        branch(self.frame, condition, keeping(yes), keeping(no))
        return self.frame.variables.pop(_VALUE)

    def _short_circuit(
        self, op: ast.boolop, operands: list[ast.expr], evaluate: Callable[[ast.expr], Any]
    ) -> Any:
        first = evaluate(operands[0])
        if len(operands) == 1:
            return first
        sides = [lambda: self._short_circuit(op, operands[1:], evaluate), lambda: first]
        return self._choose(truth(first), *sides[:: 1 if isinstance(op, ast.And) else -1])

    def _chain(self, left: Any, operators: list[ast.cmpop], operands: list[ast.expr]) -> Any:
        right = self.evaluate(operands[0])
        self.move_to(operands[0])
        result = _compare(operators[0], left, right)
        if len(operators) == 1:
            return result
        return self._choose(
            truth(result), lambda: self._chain(right, operators[1:], operands[1:]), lambda: result
        )

    def _comprehension(self, item: ast.expr, loops: list[ast.comprehension]) -> list[Any]:
        if not loops:
            return [self.evaluate(item)]
        loop, found = loops[0], []
        targets = [own.id for own in ast.walk(loop.target) if isinstance(own, ast.Name)]
        hidden = {name: self.frame.variables.get(name, UNBOUND) for name in targets}
        for value in python.listed(self.value(loop.iter)):
            self.assign(loop.target, value)
            conditions = [self.condition(own) for own in loop.ifs]
            if any(isinstance(own, Tensor) for own in conditions):
                raise LoweringError("a comprehension cannot filter by the data; index with a mask")
            found += self._comprehension(item, loops[1:]) if all(conditions) else []
        self.frame.variables.update(hidden)
        return found


def _compare(op: ast.cmpop, left: Any, right: Any) -> Any:
    if isinstance(op, ast.Is | ast.IsNot):
        if isinstance(left, Maybe) and right is None:
            return negation(left.is_present) if isinstance(op, ast.Is) else left.is_present
        if isinstance(present(left), Tensor) and isinstance(present(right), Tensor | bool):
            raise LoweringError("`is` compares only with None here; use ==")
        return (left is right) == isinstance(op, ast.Is)
    left, right = present(left), present(right)
    if not isinstance(op, ast.In | ast.NotIn):
        return OPERATORS[type(op)](left, right)
    items = right if isinstance(right, Tensor | dict | str) else python.listed(right)
    if (
        isinstance(left, Tensor)
        or isinstance(items, Tensor)
        or any(isinstance(x, Tensor) for x in items)
    ):
        found = truth(fold("logical_or", tensor(items) == left))
    else:
        found = left in items
    return found if isinstance(op, ast.In) else negation(found)
