"""Lowers expressions."""

from __future__ import annotations

import ast
import contextlib
import functools
from collections.abc import Iterator
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from raddle._compiler import ir
from raddle._compiler.frontend.builder import Builder
from raddle._compiler.frontend.compound import Compound
from raddle._compiler.frontend.extensions import Intrinsic
from raddle._compiler.frontend.functions import calls, debugging, scalar_functions
from raddle._compiler.frontend.operations import choices, closures, indexing, iteration, operators
from raddle._compiler.frontend.operations.array_choice import ArrayChoice
from raddle._compiler.frontend.operations.unsupported import unsupported
from raddle._compiler.frontend.scalars import accesses, arithmetic, nested
from raddle._compiler.frontend.scalars.accesses import as_number
from raddle._compiler.frontend.scalars.conversions import cast
from raddle._compiler.frontend.small_arrays import SmallArray, is_array, operations
from raddle._compiler.frontend.small_arrays.values import Registers, as_array
from raddle._compiler.frontend.syntax import generators
from raddle._compiler.frontend.syntax.def_use import names_in
from raddle._compiler.frontend.syntax.scope import Scope
from raddle._compiler.frontend.values import (
    INDEX,
    ListValue,
    Nested,
    Number,
    View,
    accumulator,
    describe,
    from_python,
    literal,
    promote,
)
from raddle._compiler.ir import ops
from raddle._compiler.reading.captures import MISSING
from raddle._compiler.reading.errors import LoweringError


class ExpressionLowerer:
    """Lowers the expressions of one inlined call. The method ``_Name`` handles ``ast.Name``."""

    def __init__(self, builder: Builder, scope: Scope) -> None:
        self._builder, self._scope = builder, scope
        # Values that hide the function's variables, such as those of a comprehension.
        self._overrides: dict[str, Any] = {}

    @contextlib.contextmanager
    def overriding(self, values: dict[str, Any]) -> Iterator[None]:
        outer, self._overrides = self._overrides, self._overrides | values
        yield
        self._overrides = outer

    def value(self, node: ast.expr) -> Any:
        handler = getattr(self, f"_{type(node).__name__}", None)
        if handler is None:
            raise unsupported(node)
        return handler(node)

    def number(self, node: ast.expr) -> Number:
        return as_number(self._builder, self.value(node))

    def condition(self, node: ast.expr) -> Number:
        """Lowers an expression of which only the truth value is needed."""
        if not isinstance(node, ast.BoolOp):
            return choices.truth(self._builder, self.value(node))
        operands = [functools.partial(self.condition, x) for x in node.values]
        result: Number = choices.short_circuit(
            self._builder, isinstance(node.op, ast.And), operands
        )
        return result

    def operate(self, node: ast.BinOp | ast.AugAssign, left: Any, right: Any) -> Any:
        """Applies the node's operator. A running total that starts from a literal is widened."""
        builder, scope = self._builder, self._scope
        if (result := operators.on_other_values(builder, node.op, left, right)) is not None:
            return result
        a, b, op = as_number(builder, left), as_number(builder, right), operators.op_of(node.op)
        assert op
        if not scope.literal_definitions.isdisjoint(scope.webs.totals.get(node, ())):
            common = promote(a.type, b.type)
            if (wide := accumulator(common)) != common:
                a, b = cast(builder, a, wide), cast(builder, b, wide)
        return arithmetic.binary(builder, op, a, b)

    def place(self, node: ast.Subscript) -> tuple[Any, Any]:
        """Lowers the container and the key of a subscript."""
        owner, key = self.value(node.value), self.value(node.slice)
        in_registers = isinstance(owner, SmallArray) and isinstance(owner.source, Registers)
        if (in_registers or isinstance(owner, tuple)) and self._scope.ask_to_unroll(node.slice):
            # The next attempt has a constant here, and this one only needs some item.
            key = literal(0) if isinstance(key, Number) and isinstance(owner, tuple) else key
        return owner, key

    def closure(self, tree: ast.FunctionDef | ast.Lambda) -> closures.Closure:
        scope, pairs = self._scope, zip(tree.args.kwonlyargs, tree.args.kw_defaults, strict=True)
        defaults = [scope.snapshot(self.value(x)) for x in tree.args.defaults]
        keywords = {own.arg: scope.snapshot(self.value(x)) for own, x in pairs if x}
        parameters = {x.arg for x in ast.walk(tree.args) if isinstance(x, ast.arg)}
        body = tree.body if isinstance(tree.body, list) else [tree.body]
        for x in (x for part in body for x in names_in(part)):
            if x.id in self._overrides and x.id not in parameters:
                raise LoweringError(
                    f"a function in a comprehension cannot read {x.id}; pass it as a default"
                )
        return closures.define(scope.function, tree, scope, defaults, keywords)

    def _Lambda(self, node: ast.Lambda) -> Any:
        return self.closure(node)

    def _Constant(self, node: ast.Constant) -> Any:
        return from_python(node.value)

    def _JoinedStr(self, node: ast.JoinedStr) -> Any:
        return debugging.lower_f_string(self._builder, self, node)

    def _Tuple(self, node: ast.Tuple) -> Any:
        return tuple(self._unpacked(node.elts))

    def _List(self, node: ast.List) -> Any:
        return ListValue(self._unpacked(node.elts))

    def _Slice(self, node: ast.Slice) -> Any:
        return slice(*(part and self.value(part) for part in (node.lower, node.upper, node.step)))

    def _unpacked(self, nodes: list[ast.expr]) -> list[Any]:
        """Lowers a list of expressions, in which ``*x`` stands for the items of ``x``."""
        values: list[Any] = []
        for node in nodes:
            if isinstance(node, ast.Starred):
                values += iteration.listed(self._builder, self.value(node.value))
            else:
                values.append(self.value(node))
        return values

    def _ListComp(self, node: ast.ListComp | ast.GeneratorExp) -> Any:
        return ListValue(self._comprehension(node.elt, node.generators))

    def _GeneratorExp(self, node: ast.GeneratorExp) -> Any:
        return iteration.items_of(self._builder, self._ListComp(node))

    def _argument(self, node: ast.expr) -> list[Any]:
        return (
            [self._ListComp(node)] if isinstance(node, ast.GeneratorExp) else self._unpacked([node])
        )

    def _comprehension(self, item: ast.expr, clauses: list[ast.comprehension]) -> list[Any]:
        if not clauses:
            return [self.value(item)]
        found, clause = [], clauses[0]
        for value in iteration.listed(self._builder, self.value(clause.iter)):
            with self.overriding(self._matched(clause.target, value)):
                tests = [self.condition(test).constant for test in clause.ifs]
                if None in tests:
                    raise LoweringError(
                        "a comprehension cannot filter by the data; write a for loop"
                    )
                found += self._comprehension(item, clauses[1:]) if all(tests) else []
        return found

    def _matched(self, target: ast.expr, value: Any) -> dict[str, Any]:
        if isinstance(target, ast.Name):
            return {target.id: value}
        pairs = self.unpack(target, value)
        return {name: x for pair in pairs for name, x in self._matched(*pair).items()}

    def unpack(self, target: ast.expr, value: Any) -> list[tuple[ast.expr, Any]]:
        """Pairs each of the targets in ``a, b, *rest`` with its part of the value."""
        if not isinstance(target, ast.Tuple | ast.List):
            raise LoweringError(
                f"a kernel cannot assign to {ast.unparse(target)}; write to an array"
            )
        targets, builder = list(target.elts), self._builder
        star = next((nth for nth, x in enumerate(targets) if isinstance(x, ast.Starred)), None)
        items: list[Any] = []
        if not isinstance(value, Number):
            items += iteration.listed(builder, value, len(targets) if star is None else None)
        if star is not None and len(items) >= len(targets) - 1:
            end = len(items) - (len(targets) - star - 1)
            items[star:end] = [ListValue(items[star:end])]
        if len(items) != len(targets):
            count = "" if isinstance(value, Number | tuple) else f", which has {len(items)} items,"
            raise LoweringError(
                f"{describe(value)}{count} cannot be unpacked into {len(targets)} targets"
            )
        return [
            (x.value if isinstance(x, ast.Starred) else x, item)
            for x, item in zip(targets, items, strict=True)
        ]

    def _Name(self, node: ast.Name) -> Any:
        return self._overrides[node.id] if node.id in self._overrides else self._scope.read(node)

    def _Attribute(self, node: ast.Attribute) -> Any:
        owner = self.value(node.value)
        value = self._attribute(owner, node.attr)
        # A method that is not called at once must not see later assignments to its owner.
        return (
            self._attribute(self._scope.snapshot(owner), node.attr)
            if isinstance(value, Intrinsic)
            else value
        )

    def _attribute(self, owner: Any, name: str) -> Any:
        builder = self._builder
        if isinstance(owner, ArrayChoice):
            return choices.for_each_array(builder, owner, lambda view: self._attribute(view, name))
        if is_array(builder, owner) or isinstance(owner, View):
            value = self._array_attribute(owner, name)
        elif isinstance(owner, Nested):
            value = accesses.loaded(builder, nested.attribute(builder, owner, name))
        elif isinstance(owner, Compound):
            value = owner.attribute(builder, name)
        elif isinstance(owner, Number):
            value = scalar_functions.attribute(builder, owner, name)
        elif isinstance(owner, tuple) and not isinstance(
            getattr(type(owner), name, None), property
        ):
            value = getattr(owner, name, MISSING)
        elif isinstance(owner, tuple):
            value = builder.inline(getattr(type(owner), name).fget, owner)
        else:
            value = self._scope.read_attribute(owner, name)
        if value is MISSING:
            if isinstance(owner, ListValue) and hasattr(list, name):
                raise LoweringError(f"a kernel's lists have no {name}; fill an array from np.zeros")
            fields = getattr(owner, "_fields", None)
            known = f"; its fields are {list(fields)}" if fields else ""
            where = "" if isinstance(owner, ModuleType) else " in a kernel"
            raise LoweringError(f"{describe(owner)} has no {name}{where}{known}")
        return value

    def _array_attribute(self, owner: Any, name: str) -> Any:
        builder = self._builder
        array = owner if isinstance(owner, View) else as_array(builder, owner)
        match name:
            case "shape":
                return array.shape
            case "ndim":
                return literal(len(array.shape))
            case "dtype":
                return np.dtype(array.dtype.value)
            case "size":
                multiply = functools.partial(arithmetic.binary, builder, ops.MULTIPLY)
                return functools.reduce(multiply, array.shape, Number(ir.Const(1), INDEX))
        value = (
            scalar_functions.attribute(builder, owner, name) if isinstance(owner, View) else MISSING
        )
        return operations.attribute(builder, owner, name) if value is MISSING else value

    def _Subscript(self, node: ast.Subscript) -> Any:
        return indexing.item(self._builder, *self.place(node))

    def _Call(self, node: ast.Call) -> Any:
        if not isinstance(node.func, ast.Attribute):
            return self._call(self.value(node.func), node)
        owner, name = self.value(node.func.value), node.func.attr
        if isinstance(owner, ArrayChoice):
            return choices.for_each_array(
                self._builder, owner, lambda view: self._call(self._attribute(view, name), node)
            )
        return self._call(self._attribute(owner, name), node)

    def _call(self, function: Any, node: ast.Call) -> Any:
        first, others = next(iter(node.args), None), node.args[1:]
        options = [
            *others,
            *(own.value for own in node.keywords if own.arg in ("start", "default")),
        ]
        is_fold = any(function is own for own in (sum, any, all, min, max))
        if (
            is_fold
            and isinstance(first, ast.GeneratorExp)
            and len(options) == len(others + node.keywords) < 2
        ):
            start = self.value(options[0]) if options else 0 if function is sum else None
            return self._fold(function.__name__, first, start)
        arguments = [x for own in node.args for x in self._argument(own)]
        if any(keyword.arg is None for keyword in node.keywords):
            raise LoweringError("** arguments are not part of the kernel language; name each one")
        keywords = {str(keyword.arg): self.value(keyword.value) for keyword in node.keywords}
        result = calls.call(self._builder, function, arguments, keywords)
        self._scope.detach_closures(result)
        return result

    def _fold(self, name: str, generator: ast.GeneratorExp, start: Any) -> Any:
        outer = self._scope.function
        tree, code, free_names = generators.as_loop(name, generator, outer.__code__.co_filename)
        closure = closures.Closure(FunctionType(code, outer.__globals__), tree, self._scope)
        return self._builder.inline(closure, start, *map(self.value, free_names))

    def _BinOp(self, node: ast.BinOp) -> Any:
        return self.operate(node, self.value(node.left), self.value(node.right))

    def _UnaryOp(self, node: ast.UnaryOp) -> Any:
        if isinstance(node.op, ast.Not):
            return operators.negation(self._builder, self.condition(node.operand))
        return operators.unary(self._builder, node.op, self.value(node.operand))

    def _Compare(self, node: ast.Compare) -> Any:
        operands = [self.value(node.left)]

        def compare_with_next(operator: ast.cmpop, right: ast.expr) -> Any:
            is_set = isinstance(right, ast.Set) and isinstance(operator, ast.In | ast.NotIn)
            operands.append(self.value(ast.Tuple(right.elts, ast.Load()) if is_set else right))  # type: ignore[attr-defined]
            return operators.compare(self._builder, operator, *operands[-2:])

        pairs = zip(node.ops, node.comparators, strict=True)
        comparisons = [functools.partial(compare_with_next, *pair) for pair in pairs]
        return choices.short_circuit(self._builder, True, comparisons)

    def _BoolOp(self, node: ast.BoolOp) -> Any:
        def operand(x: ast.expr) -> Any:
            return accesses.loaded(self._builder, self.value(x))

        operands = [functools.partial(operand, x) for x in node.values]
        return choices.short_circuit(self._builder, isinstance(node.op, ast.And), operands)

    def _IfExp(self, node: ast.IfExp) -> Any:
        sides = [functools.partial(self.value, side) for side in (node.body, node.orelse)]
        return choices.choose(self._builder, self.condition(node.test), *sides)
