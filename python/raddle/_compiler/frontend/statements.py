"""Lowers statements."""

from __future__ import annotations

import ast
import functools
from collections.abc import Callable
from dataclasses import replace
from types import FunctionType
from typing import Any, NamedTuple

from raddle._compiler.frontend import calls, ranges, updates
from raddle._compiler.frontend.builder import Builder, VariableType
from raddle._compiler.frontend.expressions import Expressions, operation, unsupported
from raddle._compiler.frontend.source import Refusal, Site
from raddle._compiler.frontend.values import BOOL, FLOAT, INT, Number, View, describe, promote
from raddle._compiler.frontend.variables import Definition, webs_of
from raddle._compiler.ir import nodes as ir

# What a function returns is a variable too, with an assignment at each `return`.
RESULT = Definition()


class Jumps(NamedTuple):
    """The blocks that ``break`` and ``continue`` exit, and what is assigned at each ``break``."""

    leave: ir.Block
    skip: ir.Block
    at_breaks: list[set[str] | None]


def _outline(value: Any, with_types: bool) -> Any:
    """All that is fixed about a value."""
    if isinstance(value, tuple):
        return tuple(_outline(x, with_types) for x in value)
    if isinstance(value, View):
        return value.array.name, len(value.indices)
    if isinstance(value, Number):
        facts = value.type, value.is_whole, value.is_python_int.constant, repr(value.constant)
        return facts if with_types else Number
    return str(value) if isinstance(value, str) or hasattr(value, "itemsize") else id(value)


@functools.lru_cache(256)
def _returns(tree: ast.AST) -> list[ast.Return]:
    return [node for node in ast.walk(tree) if isinstance(node, ast.Return)]


def _meet(states: list[set[str] | None]) -> set[str] | None:
    reached = [state for state in states if state is not None]
    return set.intersection(*reached) if reached else None


class Call(Expressions):
    """The statements of one call of one function."""

    def __init__(
        self,
        builder: Builder,
        function: FunctionType,
        caller: Site,
        given: dict[str, Any],
        tree: ast.FunctionDef | ast.Lambda,
        is_kernel: bool,
    ) -> None:
        super().__init__(builder, function, webs_of(tree))
        self.caller, self.given, self.is_kernel = caller, given, is_kernel
        self.body: list[ast.stmt] = (
            tree.body
            if isinstance(tree, ast.FunctionDef)
            else [ast.copy_location(ast.Return(tree.body), tree)]
        )
        self.returns = _returns(tree)
        self.key = function, _outline(tuple(given.values()), True)
        self.storage: dict[Any, ir.Var] = {}
        self.block = builder.kernel.top if is_kernel else ir.Block()
        self.loops: list[Jumps] = []

    def run(self) -> Any:
        for name, value in self.given.items():
            own = self.webs.writes[name]
            self._bind(name, own, value, self.webs.sizes[own.web] == 1)
        if self.is_kernel:
            return self._statements(self.body)
        *first, last = self.body
        if self.returns == [last] and isinstance(last, ast.Return) and last.value:
            self._statements(first)
            self._locate(last)
            return self.value(last.value)
        with self.builder.into(self.block.body):
            self._statements(self.body)
        self.builder.body.append(self.block)
        if self.assigned is not None:
            self._bind("the result", RESULT, None)
        return self.variables.get(RESULT)

    def _locate(self, node: ast.stmt) -> None:
        """What goes wrong in the library is the fault of the line that needed it."""
        if not self.builder.is_in_library:
            code = self.function.__code__
            self.builder.site = Site(
                code.co_filename,
                node.lineno,
                code.co_name,
                self.caller if self.caller.file else None,
            )

    def _statements(self, nodes: list[ast.stmt]) -> None:
        for node in nodes:
            if self.assigned is None:
                return
            self._locate(node)
            handler = getattr(self, f"_{type(node).__name__}", None)
            if handler is None:
                raise unsupported(node)
            handler(node)

    def _bind(self, name: str, definition: Definition, value: Any, is_fixed: bool = False) -> None:
        web = definition.web
        before = self.variables.get(web, value)
        if _outline(before, False) != _outline(value, False):
            raise Refusal(
                f"type conflict: {name} is {describe(value)} here, but {describe(before)} before"
            )
        if isinstance(value, Number) and value.type in (INT, FLOAT) and value.constant is not None:
            self.literals.add(definition)
        self.variables[web] = value if is_fixed else self._stored(name, web, (), value)
        if name not in (self.assigned or ()):
            self.assigned = {*(self.assigned or ()), name}

    def _stored(self, name: str, web: Definition, path: tuple[int, ...], value: Any) -> Any:
        """The value with each of its numbers in a variable, but for constants that never change."""
        if isinstance(value, tuple):
            parts = (self._stored(name, web, (*path, nth), x) for nth, x in enumerate(value))
            return getattr(value, "_make", tuple)(parts)
        if isinstance(value, View):
            return replace(value, indices=self._stored(name, web, path, value.indices))
        if not isinstance(value, Number) or (
            value.constant is not None and self.webs.sizes[web] == 1
        ):
            return value
        builder, key = self.builder, (self.key, web, path)
        may_be_python_int = value.is_python_int.constant is not False and not builder.is_in_library
        before = builder.types.get(
            key, VariableType(value.type, value.serves_as_int, may_be_python_int)
        )
        own = promote(before.type, value.type)
        builder.types[key] = known = VariableType(
            own,
            before.serves_as_int and value.serves_as_int,
            before.may_be_python_int or may_be_python_int,
        )
        builder.has_widened |= known != before
        stored = Number(
            self._variable(key, own.storage, name),
            own,
            known.serves_as_int and ir.is_float(own.dtype),
            value.is_exact and self.webs.sizes[web] == 1,
        )
        builder.assign(stored, value)
        if known.may_be_python_int and not stored.is_python_int.constant:
            flag = Number(self._variable((key, "flag"), "bool", f"{name}_is_int"), BOOL)
            builder.assign(flag, value.is_python_int)
            return replace(stored, python_int_flag=flag)
        return stored

    def _variable(self, key: Any, dtype: str, name: str) -> ir.Var:
        if key not in self.storage or self.storage[key].dtype != dtype:
            self.storage[key] = self.builder.variable(dtype, name)
        return self.storage[key]

    def _frozen(self, value: Any) -> Any:
        """A copy that assignments cannot change."""
        if isinstance(value, tuple):
            return getattr(value, "_make", tuple)(map(self._frozen, value))
        if isinstance(value, View):
            return View(value.array, value.dtype, value.argument, self._frozen(value.indices))
        if isinstance(value, Number) and isinstance(value.operand, ir.Var):
            copy = self.builder.let("copy", value.type, value).operand
            return replace(value, operand=copy, python_int_flag=self._frozen(value.python_int_flag))
        return value

    def _assign(self, target: ast.expr, value: Any) -> None:
        if isinstance(target, ast.Name):
            self._bind(target.id, self.webs.writes[target], value)
        elif isinstance(target, ast.Subscript):
            view = calls.element(self.builder, self.value(target.value), self.value(target.slice))
            self.builder.access("store", view, calls.number(self.builder, value))
        elif isinstance(target, ast.Tuple | ast.List):
            if not isinstance(value, tuple) or len(value) != len(target.elts):
                raise Refusal(
                    f"{describe(value)} cannot be unpacked into {len(target.elts)} targets"
                )
            for pair in zip(target.elts, value, strict=True):
                self._assign(*pair)
        else:
            raise Refusal(f"a kernel cannot assign to {ast.unparse(target)}")

    def _Assign(self, node: ast.Assign) -> None:
        value = self.value(node.value)
        value = self._frozen(value) if isinstance(value, tuple) else value
        for target in node.targets:
            self._assign(target, value)

    def _AnnAssign(self, node: ast.AnnAssign) -> None:
        if node.value:
            self._Assign(ast.Assign([node.target], node.value))

    def _AugAssign(self, node: ast.AugAssign) -> None:
        builder, target = self.builder, node.target
        if not isinstance(target, ast.Subscript):
            old = self.value(target)
            if isinstance(old, View):
                raise Refusal(f"a kernel updates one element at a time; index {describe(old)}")
            return self._assign(target, self.operate(node, old, self.value(node.value)))
        view = calls.element(builder, self.value(target.value), self.value(target.slice))
        earlier = len(builder.body)
        value = self.number(node.value)
        # Python reads the element before the right side runs, but an atomic reads it afterwards.
        if any(
            isinstance(own, ir.Access) and own.op != "load" and own.array.name == view.array.name
            for own in ir.walk(builder.body[earlier:])
        ):
            raise Refusal("the right side writes to the same array; assign it to a variable first")
        updates.update(builder, view, operation(node.op), value)

    def _Expr(self, node: ast.Expr) -> None:
        self.value(node.value)

    def _Pass(self, node: ast.Pass) -> None:
        pass

    def _If(self, node: ast.If) -> None:
        condition = self.truth(node.test)
        if condition.constant is not None:
            return self._statements(node.body if condition.constant else node.orelse)
        branch, before, after = ir.If(condition.operand, [], []), self.assigned, []
        for nodes, body in [(node.body, branch.then), (node.orelse, branch.otherwise)]:
            self.assigned = before
            with self.builder.into(body):
                self._statements(nodes)
            after.append(self.assigned)
        self.builder.body.append(branch)
        self.assigned = _meet(after)

    def _While(self, node: ast.While) -> None:
        self._loop(node, lambda: self.truth(node.test), lambda: None, None)

    def _For(self, node: ast.For) -> None:
        builder, call = self.builder, node.iter
        if (
            not isinstance(call, ast.Call)
            or self.value(call.func) is not range
            or call.keywords
            or not 1 <= len(call.args) <= 3
        ):
            raise Refusal("a kernel's for loop goes over range(stop) or range(start, stop, step)")
        definition = self.webs.writes.get(node.target)  # type: ignore[call-overload]
        is_read = definition is None or definition.web in self.webs.read_webs
        counter = ranges.Counter(builder, [*map(self.number, call.args)], is_read)
        self._loop(
            node,
            counter.goes_on,
            lambda: self._assign(node.target, counter.advance()),
            counter.turns,
        )

    def _loop(
        self,
        node: ast.While | ast.For,
        goes_on: Callable[[], Number],
        advance: Callable[[], None],
        turns: int | None,
    ) -> None:
        builder, loop, jumps = self.builder, ir.Loop([], turns), Jumps(ir.Block(), ir.Block(), [])
        finished, before = ir.Block([loop]), self.assigned
        with builder.into(loop.body):
            condition = goes_on()
            if not condition.constant:
                builder.body.append(
                    ir.If(builder.logical_not(condition).operand, [ir.Exit(finished)], [])
                )
            advance()
        at_start = self.assigned
        self.loops.append(jumps)
        with builder.into(jumps.skip.body):
            self._statements(node.body)
        self.loops.pop()
        loop.body.append(jumps.skip)
        jumps.leave.body.append(finished)
        self.assigned = None if condition.constant else at_start if turns else before
        with builder.into(jumps.leave.body):
            self._statements(node.orelse)
        builder.body.append(jumps.leave)
        self.assigned = _meet([self.assigned, *jumps.at_breaks])

    def _exit(self, block: ir.Block) -> None:
        self.builder.body.append(ir.Exit(block))
        self.assigned = None

    def _Break(self, node: ast.Break) -> None:
        self.loops[-1].at_breaks.append(self.assigned)
        self._exit(self.loops[-1].leave)

    def _Continue(self, node: ast.Continue) -> None:
        self._exit(self.loops[-1].skip)

    def _Return(self, node: ast.Return) -> None:
        value = self.value(node.value) if node.value else None
        if self.is_kernel and value is not None:
            raise Refusal(
                "a kernel returns nothing; write the result to an array, or use vectorize"
            )
        self._bind("the result", RESULT, value)
        self._exit(self.block)
