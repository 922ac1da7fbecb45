"""Lowers statements."""

from __future__ import annotations

import ast
from dataclasses import replace
from types import CodeType
from typing import Any, NamedTuple

from raddle._compiler import ir
from raddle._compiler.frontend import accesses, arithmetic, debugging, nested, ranges, updates
from raddle._compiler.frontend.builder import Builder
from raddle._compiler.frontend.compound import Compound
from raddle._compiler.frontend.def_use import Definition
from raddle._compiler.frontend.errors import LoweringError
from raddle._compiler.frontend.expressions import ExpressionLowerer, op_of, unsupported
from raddle._compiler.frontend.scope import Scope
from raddle._compiler.frontend.values import INDEX, Nested, Number, View, describe
from raddle._compiler.ir import AccessKind, Position, ops

# A function's result is a variable too, which each `return` assigns.
_RESULT = Definition()


class _LoopExits(NamedTuple):
    """The blocks that ``break`` and ``continue`` exit, and the names assigned at each ``break``."""

    on_break: ir.Block
    on_continue: ir.Block
    assigned_at_breaks: list[set[str] | None]


def _assigned_on_all(paths: list[set[str] | None]) -> set[str] | None:
    reached = [path for path in paths if path is not None]
    return set.intersection(*reached) if reached else None


class StatementLowerer:
    """Lowers the statements of one inlined call. The method ``_If`` handles ``ast.If``."""

    def __init__(
        self, builder: Builder, scope: Scope, code: CodeType, caller: Position | None
    ) -> None:
        self._builder, self._scope, self._code, self._caller = builder, scope, code, caller
        self._expressions = ExpressionLowerer(builder, scope)
        # The block that `return` exits.
        self._block = builder.kernel.top
        self._loops: list[_LoopExits] = []

    def kernel_body(self, body: list[ast.stmt]) -> None:
        self._statements(body)

    def function_body(self, body: list[ast.stmt], return_count: int) -> Any:
        """Lowers the body of a function that the kernel calls, and returns the result."""
        builder, scope = self._builder, self._scope
        *first, last = body
        # A single `return` at the end needs no block to exit, and no variable for the result.
        if return_count == 1 and isinstance(last, ast.Return) and last.value:
            self._statements(first)
            self._move_to(last)
            return self._expressions.value(last.value)
        self._block = builder.block()
        with builder.into(self._block.body):
            self._statements(body)
        builder.body.append(self._block)
        if scope.assigned is not None:
            scope.bind("the result", _RESULT, None)
        return scope.values.get(_RESULT)

    def _move_to(self, node: ast.stmt) -> None:
        """Sets the source position. Library code keeps the position of the user's line."""
        if not self._builder.is_in_library:
            code = self._code
            self._builder.position = Position(
                code.co_filename, node.lineno, code.co_name, self._caller
            )

    def _statements(self, nodes: list[ast.stmt]) -> None:
        for node in nodes:
            if self._scope.assigned is None:
                return
            self._move_to(node)
            handler = getattr(self, f"_{type(node).__name__}", None)
            if handler is None:
                raise unsupported(node)
            handler(node)

    def _snapshot(self, value: Any) -> Any:
        """Returns a copy of a value that later assignments to its variables cannot change."""
        if isinstance(value, tuple):
            return getattr(value, "_make", tuple)(map(self._snapshot, value))
        if isinstance(value, View | Nested):
            return replace(value, indices=self._snapshot(value.indices))
        if isinstance(value, Compound):
            return value.with_parts(self._snapshot(value.parts))
        if isinstance(value, Number) and isinstance(value.operand, ir.Var):
            copy = self._builder.let(ops.COPY, value.type, value).operand
            flag = self._snapshot(value.python_int_flag)
            return replace(value, operand=copy, python_int_flag=flag)
        return value

    def _place(self, target: ast.Subscript) -> tuple[Any, Any]:
        return self._expressions.value(target.value), self._expressions.value(target.slice)

    def _assign(self, target: ast.expr, value: Any) -> None:
        if isinstance(target, ast.Name):
            self._scope.bind(target.id, self._scope.webs.writes[target], value)
        elif isinstance(target, ast.Subscript):
            owner, key = self._place(target)
            if isinstance(owner, Compound):
                return owner.store(self._builder, key, value)
            view = nested.element(self._builder, owner, key)
            accesses.store(self._builder, view, accesses.as_number(self._builder, value))
        elif isinstance(target, ast.Tuple | ast.List):
            if not isinstance(value, tuple) or len(value) != len(target.elts):
                raise LoweringError(
                    f"{describe(value)} cannot be unpacked into {len(target.elts)} targets"
                )
            for pair in zip(target.elts, value, strict=True):
                self._assign(*pair)
        else:
            raise LoweringError(f"a kernel cannot assign to {ast.unparse(target)}")

    def _Assign(self, node: ast.Assign) -> None:
        value = self._expressions.value(node.value)
        # In `a, b = b, a`, the first assignment must not change the second value.
        value = self._snapshot(value) if isinstance(value, tuple | Compound) else value
        for target in node.targets:
            self._assign(target, value)

    def _AnnAssign(self, node: ast.AnnAssign) -> None:
        if node.value:
            self._Assign(ast.Assign([node.target], node.value))

    def _AugAssign(self, node: ast.AugAssign) -> None:
        builder, expressions, target = self._builder, self._expressions, node.target
        if not isinstance(target, ast.Subscript):
            old = expressions.value(target)
            if isinstance(old, View):
                raise LoweringError(
                    f"a kernel updates one element at a time; index {describe(old)}"
                )
            return self._assign(
                target, expressions.operate(node, old, expressions.value(node.value))
            )
        owner, key = self._place(target)
        if isinstance(owner, Compound):
            return owner.update(builder, key, op_of(node.op), expressions.value(node.value))
        view, start = nested.element(builder, owner, key), len(builder.body)
        value = expressions.number(node.value)
        # Python reads the element before the right side runs, but an atomic reads it afterwards.
        if any(
            s.kind is not AccessKind.LOAD and s.array.name == view.array.name
            for s in ir.walk(builder.body[start:])
            if isinstance(s, ir.Access)
        ):
            raise LoweringError(
                "the right side writes to the same array; assign it to a variable first"
            )
        updates.update(builder, view, op_of(node.op), value)

    def _Expr(self, node: ast.Expr) -> None:
        self._expressions.value(node.value)

    def _Assert(self, node: ast.Assert) -> None:
        debugging.lower_assert(self._builder, self._expressions, node)

    def _Raise(self, node: ast.Raise) -> None:
        debugging.lower_raise(self._builder, self._expressions, node)
        self._exit(self._builder.kernel.top)

    def _Pass(self, node: ast.Pass) -> None:
        pass

    def _If(self, node: ast.If) -> None:
        builder, scope = self._builder, self._scope
        condition = self._expressions.condition(node.test)
        if condition.constant is not None:
            return self._statements(node.body if condition.constant else node.orelse)
        branch = ir.If(condition.operand, [], [], position=builder.position)
        before, after = scope.assigned, []
        for nodes, body in [(node.body, branch.then), (node.orelse, branch.otherwise)]:
            scope.assigned = before
            with builder.into(body):
                self._statements(nodes)
            after.append(scope.assigned)
        builder.body.append(branch)
        scope.assigned = _assigned_on_all(after)

    def _While(self, node: ast.While) -> None:
        builder = self._builder
        loop = ir.Loop([], position=builder.position)
        finished = builder.block(loop)
        with builder.into(loop.body):
            condition = self._expressions.condition(node.test)
            if not condition.constant:
                builder.exit_if(arithmetic.logical_not(builder, condition), finished)
        self._loop(node, finished, loop.body, None if condition.constant else self._scope.assigned)

    def _For(self, node: ast.For) -> None:
        scope, call = self._scope, node.iter
        if (
            not isinstance(call, ast.Call)
            or self._expressions.value(call.func) is not range
            or call.keywords
            or not 1 <= len(call.args) <= 3
        ):
            raise LoweringError(
                "a kernel's for loop goes over range(stop) or range(start, stop, step)"
            )
        is_read = (
            not isinstance(node.target, ast.Name)
            or scope.webs.writes[node.target].web in scope.webs.read_webs
        )
        bounds, before = [*map(self._expressions.number, call.args)], scope.assigned
        loop = ranges.counted_loop(self._builder, bounds, is_read)
        with self._builder.into(loop.body):
            self._assign(node.target, Number(loop.counter, INDEX))
        self._loop(node, loop, loop.body, scope.assigned if loop.trip_count else before)

    def _loop(
        self,
        node: ast.While | ast.For,
        loop: ir.Statement,
        body: list[ir.Statement],
        assigned_when_finished: set[str] | None,
    ) -> None:
        """Adds the node's statements to ``body``, and appends the loop with its ``else`` clause."""
        builder, scope = self._builder, self._scope
        exits = _LoopExits(builder.block(loop), builder.block(), [])
        body.append(exits.on_continue)
        self._loops.append(exits)
        with builder.into(exits.on_continue.body):
            self._statements(node.body)
        self._loops.pop()
        scope.assigned = assigned_when_finished
        with builder.into(exits.on_break.body):
            self._statements(node.orelse)
        builder.body.append(exits.on_break)
        scope.assigned = _assigned_on_all([scope.assigned, *exits.assigned_at_breaks])

    def _exit(self, block: ir.Block) -> None:
        self._builder.body.append(ir.Exit(block, position=self._builder.position))
        self._scope.assigned = None

    def _Break(self, node: ast.Break) -> None:
        self._loops[-1].assigned_at_breaks.append(self._scope.assigned)
        self._exit(self._loops[-1].on_break)

    def _Continue(self, node: ast.Continue) -> None:
        self._exit(self._loops[-1].on_continue)

    def _Return(self, node: ast.Return) -> None:
        value = self._expressions.value(node.value) if node.value else None
        if self._block is self._builder.kernel.top and value is not None:
            raise LoweringError(
                "a kernel returns nothing; write the result to an array, or use vectorize"
            )
        self._scope.bind("the result", _RESULT, value)
        self._exit(self._block)
