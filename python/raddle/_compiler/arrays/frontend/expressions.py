"""Evaluates expressions."""

from __future__ import annotations

import ast
import builtins
import functools
import inspect
import operator
from collections.abc import Callable
from dataclasses import dataclass
from types import FunctionType
from typing import Any

import numpy as np

from raddle._compiler.arrays.frontend import names
from raddle._compiler.arrays.frontend.control_flow import Frame, branch, loop, negation, truth
from raddle._compiler.arrays.frontend.library import python
from raddle._compiler.arrays.frontend.library.conversions import filled, is_numeric, tensor
from raddle._compiler.arrays.frontend.library.reductions import fold
from raddle._compiler.arrays.frontend.merging import DEAD, UNBOUND, Maybe
from raddle._compiler.arrays.frontend.outside import captured, imported
from raddle._compiler.arrays.frontend.values import (
    Counted,
    LocalDict,
    LocalList,
    Nested,
    Opaque,
    PathError,
    Tensor,
    Unusable,
    graph,
    number,
    trace,
)
from raddle._compiler.arrays.ir import nodes
from raddle._compiler.ir import DType, Position
from raddle._compiler.reading.captures import MISSING
from raddle._compiler.reading.errors import LoweringError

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
_VALUE, _COUNT = "$value", "$count"


@dataclass(eq=False, repr=False)
class Closure(Opaque):
    """A function that is defined inside a traced one."""

    tree: names.Function
    frame: Frame
    defaults: list[Any]
    keyword_defaults: dict[str, Any]

    def __repr__(self) -> str:
        return "a function"


def operate(op: ast.AST, *operands: Any) -> Any:
    """Applies one of Python's operators."""
    for x in operands:
        if isinstance(x, Opaque):
            raise LoweringError(f"an operator cannot take {x!r}; make an array first")
        if x is None and not isinstance(op, ast.Eq | ast.NotEq):
            raise PathError(TypeError, "an operand is None")
        if hasattr(type(x), "__len__"):
            python.require_container(x)
    try:
        return imported(OPERATORS[type(op)](*operands))
    except ZeroDivisionError as error:
        raise PathError(ZeroDivisionError, str(error)) from None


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
            if isinstance(item, ast.Starred):
                found += python.listed(self.value(item.value))
            else:
                found.append(self.evaluate(item))
        return found

    def condition(self, node: ast.expr) -> Any:
        if isinstance(node, ast.BoolOp):
            return self._short_circuit(node.op, node.values, self.condition)
        return self._truth(self.evaluate(node))

    def _truth(self, value: Any) -> Any:
        if isinstance(value, Maybe) and value.absent is None:
            return self._choose(value.is_present, lambda: self._truth(value.value), lambda: False)
        value = present(value)
        return truth(python.len_(value) if isinstance(value, Counted | Nested) else value)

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
                return LocalDict(
                    (python.static_key(self.value(key)), self.evaluate(item)) for key, item in pairs
                )
            case ast.Slice(lower, upper, step):
                return slice(*(part and self.value(part) for part in (lower, upper, step)))
            case ast.UnaryOp(ast.Not(), operand):
                return negation(self.condition(operand))
            case ast.UnaryOp(op, operand):
                return self._at(node, operate, op, self.value(operand))
            case ast.BinOp(left, op, right):
                return self._at(node, operate, op, self.value(left), self.value(right))
            case ast.BoolOp(op, operands):
                return self._short_circuit(op, operands, self.evaluate)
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
                return imported(self._nested_scope()._comprehension(item, loops, may_vary=True))
            case ast.DictComp(key, item, loops):
                found = self._nested_scope()._comprehension(
                    ast.Tuple([key, item], ast.Load()), loops
                )
                return LocalDict((python.static_key(own), x) for own, x in found)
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
                raise PathError(UnboundLocalError, f"{name} is unassigned")
            frame = frame.enclosing
        function, captures = self.frame.function, trace().captures
        if name in function.__code__.co_freevars:
            cell = (function.__closure__ or ())[function.__code__.co_freevars.index(name)]
            return captured(captures.field(cell, "cell_contents"))
        for scope in (function.__globals__, vars(builtins)):
            if (value := captures.item(scope, name)) is not MISSING:
                return captured(value)
        raise LoweringError(f"name {name!r} is not defined")

    def _attribute(self, owner: Any, name: str) -> Any:
        if isinstance(owner, Tensor | Nested):
            return imported(python.attribute_of(owner, name))
        if owner is None:
            raise PathError(AttributeError, f"None has no attribute {name}")
        # These are immutable or the function's own, so their attributes need no check at each call.
        is_fixed = isinstance(owner, tuple | LocalList | LocalDict | str | np.ufunc | np.dtype)
        if is_fixed or isinstance(owner, np.finfo | np.iinfo | Opaque):
            value = MISSING if isinstance(owner, Opaque) else getattr(owner, name, MISSING)
        elif isinstance(inspect.getattr_static(type(owner), name, None), FunctionType):
            # A bound method is a new object at each access, so the class's function is recorded.
            value = getattr(owner, name)
            trace().captures.attribute(type(owner), name)
        else:
            value = captured(trace().captures.attribute(owner, name))
        if value is MISSING:
            raise LoweringError(f"{owner!r} has no attribute {name}")
        return imported(value)

    def _call(self, node: ast.Call) -> Any:
        function, arguments = self.value(node.func), self.values(node.args)
        keywords: dict[str, Any] = {}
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
        return self._choose(self._truth(first), *sides[:: 1 if isinstance(op, ast.And) else -1])

    def _chain(self, left: Any, operators: list[ast.cmpop], operands: list[ast.expr]) -> Any:
        right = self._operand(operators[0], operands[0])
        self.move_to(operands[0])
        result = self._compare(operators[0], left, right)
        if len(operators) == 1:
            return result
        return self._choose(
            truth(result), lambda: self._chain(right, operators[1:], operands[1:]), lambda: result
        )

    def _operand(self, op: ast.cmpop, node: ast.expr) -> Any:
        if isinstance(node, ast.Set) and isinstance(op, ast.In | ast.NotIn):
            return tuple(self.values(node.elts))
        return self.evaluate(node)

    def _compare(self, op: ast.cmpop, left: Any, right: Any) -> Any:
        if isinstance(op, ast.Is | ast.IsNot | ast.Eq | ast.NotEq):
            if isinstance(right, Maybe) and not isinstance(left, Maybe):
                left, right = right, left
            if isinstance(left, Maybe) and left.absent is None:
                return self._choose(
                    left.is_present,
                    lambda: self._compare(op, left.value, right),
                    lambda: self._compare(op, None, right),
                )
        left, right = present(left), present(right)
        if isinstance(op, ast.Is | ast.IsNot):
            if left is not None and right is not None and Tensor in (type(left), type(right)):
                raise LoweringError("`is` compares only with None here; use ==")
            return (left is right) == isinstance(op, ast.Is)
        if isinstance(op, ast.In | ast.NotIn):
            found = self._contains(right, left)
            return found if isinstance(op, ast.In) else negation(found)
        if isinstance(left, tuple) and isinstance(right, tuple):
            return self._compare_tuples(op, left, right)
        return operate(op, left, right)

    def _compare_tuples(self, op: ast.cmpop, left: tuple[Any, ...], right: tuple[Any, ...]) -> Any:
        if (
            not left
            or not right
            or (isinstance(op, ast.Eq | ast.NotEq) and len(left) != len(right))
        ):
            return operate(op, len(left), len(right))
        return self._choose(
            truth(self._compare(ast.Eq(), left[0], right[0])),
            lambda: self._compare_tuples(op, left[1:], right[1:]),
            lambda: truth(self._compare(op, left[0], right[0])),
        )

    def _contains(self, container: Any, wanted: Any) -> Any:
        if isinstance(container, str):
            return wanted in container
        if isinstance(container, Counted) and container.elements is not None:
            container = container.elements
        if isinstance(container, Tensor):
            return truth(fold("logical_or", container == wanted))
        matches = (truth(self._compare(ast.Eq(), x, wanted)) for x in python.listed(container))
        return functools.reduce(operator.or_, matches, False)

    def _nested_scope(self) -> Evaluator:
        frame = self.frame
        return type(self)(
            Frame(frame.function, frame.name, frame.caller, frozenset(), enclosing=frame)
        )

    def _comprehension(
        self, item: ast.expr, clauses: list[ast.comprehension], may_vary: bool = False
    ) -> Any:
        """Returns a list, or a ``Counted`` if the number of items depends on the data."""
        if not clauses:
            return [self.evaluate(item)]
        clause = clauses[0]
        found: list[Any] = []
        items = python.counted(self.value(clause.iter))
        may_vary &= len(clauses) == 1
        if may_vary and not python.can_list(items):
            return self._collect(item, clause, items)
        for value in python.listed(items):
            self.assign(clause.target, value)
            if isinstance(is_kept := self._filter(clause), Tensor):
                if may_vary:
                    return self._collect(item, clause, items)
                raise LoweringError(
                    "this comprehension cannot filter by the data; index with a mask"
                )
            found += self._comprehension(item, clauses[1:]) if is_kept else []
        return found

    def _filter(self, clause: ast.comprehension) -> Any:
        return self._short_circuit(ast.And(), clause.ifs, self.condition) if clause.ifs else True

    def _collect(self, item: ast.expr, clause: ast.comprehension, items: Counted) -> Counted:
        """Runs a comprehension as a loop that stores its items in an array."""
        frame, entry, outer = self.frame, self.frame.save(), graph().region
        # This first evaluation finds the items' type. Its region is not part of the program.
        with graph().inside(nodes.Region(outer)):
            nth = number(graph().append(nodes.Undefined(DType.INT64, ())))
            self.assign(clause.target, items.item(nth))
            sample = self.value(item)
        frame.restore(entry)
        lengths = nodes.variable_lengths(tensor(sample).shape) if is_numeric(sample) else None
        if lengths is None or not all(map(outer.can_see, lengths)):
            raise LoweringError(
                "a comprehension of varying length must give numbers, or arrays of one shape;"
                " write a for loop"
            )
        sample = tensor(sample)
        rows = filled((items.length, *sample.shape), 0, sample.dtype)

        def keep(position: Any) -> None:
            rows[position] = self.value(item)
            frame.variables[_COUNT] = position + 1 if clause.ifs else 0

        def iteration(nth: Any) -> None:
            self.assign(clause.target, items.item(nth))
            position = frame.variables[_COUNT] if clause.ifs else nth
            branch(frame, self._filter(clause), lambda: keep(position), lambda: None)

        frame.variables[_COUNT] = 0
        loop(frame, items.length, iteration)
        return python.as_list(
            rows[: frame.variables[_COUNT]] if clause.ifs else rows, sample.is_weak
        )
