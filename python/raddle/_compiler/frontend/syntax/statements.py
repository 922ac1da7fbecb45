"""Lowers statements."""

from __future__ import annotations

import ast
import contextlib
from collections.abc import Callable
from types import CodeType
from typing import Any, NamedTuple

from raddle._compiler import ir
from raddle._compiler.arrays.frontend.expressions import OPERATORS
from raddle._compiler.frontend.builder import Builder
from raddle._compiler.frontend.functions import debugging
from raddle._compiler.frontend.operations import indexing, iteration, operators
from raddle._compiler.frontend.operations.array_choice import ArrayChoice
from raddle._compiler.frontend.operations.sequences import MAX_UNROLLED
from raddle._compiler.frontend.operations.unsupported import unsupported
from raddle._compiler.frontend.scalars import arithmetic, ranges
from raddle._compiler.frontend.small_arrays import is_array
from raddle._compiler.frontend.small_arrays.values import MAX_REGISTERS, constant
from raddle._compiler.frontend.syntax.def_use import Definition, names_in
from raddle._compiler.frontend.syntax.expressions import ExpressionLowerer
from raddle._compiler.frontend.syntax.scope import Scope
from raddle._compiler.frontend.values import INDEX, ListValue, Number, View
from raddle._compiler.ir import Position
from raddle._compiler.reading.errors import LoweringError

# A function's result is a variable too, which each `return` assigns.
_RESULT = Definition()


class _LoopExits(NamedTuple):
    """The blocks that ``break`` and ``continue`` exit, and the names assigned at each."""

    on_break: ir.Block
    on_continue: ir.Block
    assigned_at_breaks: list[set[str] | None]
    assigned_at_continues: list[set[str] | None]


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
            self._set_result(None)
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

    def _assign(self, target: ast.expr, value: Any) -> None:
        if isinstance(target, ast.Name):
            self._scope.bind(target.id, self._scope.webs.writes[target], value)
        elif isinstance(target, ast.Subscript):
            indexing.store(self._builder, *self._expressions.place(target), value)
        else:
            for pair in self._expressions.unpack(target, value):
                self._assign(*pair)

    def _Assign(self, node: ast.Assign) -> None:
        value = self._expressions.value(node.value)
        # In `a, b = b, a`, the first assignment must not change the second value.
        is_unpacked = isinstance(node.targets[0], ast.Tuple | ast.List)
        if isinstance(value, tuple) or is_unpacked or len(node.targets) > 1:
            value = self._scope.snapshot(value)
        for target in node.targets:
            self._assign(target, value)

    def _FunctionDef(self, node: ast.FunctionDef) -> None:
        self._scope.bind(node.name, self._scope.webs.writes[node], self._expressions.closure(node))

    def _AnnAssign(self, node: ast.AnnAssign) -> None:
        if node.value:
            self._Assign(ast.Assign([node.target], node.value))

    def _AugAssign(self, node: ast.AugAssign) -> None:
        expressions, target = self._expressions, node.target

        def update(owner: Any, key: Any) -> None:
            op, apply = operators.op_of(node.op), OPERATORS[type(node.op)]
            indexing.update(
                self._builder, owner, key, op, apply, lambda: expressions.value(node.value)
            )

        if isinstance(target, ast.Subscript):
            return update(*expressions.place(target))
        old = expressions.value(target)
        if isinstance(old, ListValue):
            raise LoweringError("a list cannot change in a kernel; use a tuple, or an array")
        if not is_array(self._builder, old) and not isinstance(old, View | ArrayChoice):
            return self._assign(
                target, expressions.operate(node, old, expressions.value(node.value))
            )
        update(old, ())
        self._assign(target, old)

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
        builder, scope, iterable = self._builder, self._scope, self._iterable(node)
        item: Callable[[Number], Any]
        if isinstance(iterable, ranges.Range):
            webs = scope.webs
            is_read = (
                not isinstance(node.target, ast.Name)
                or webs.writes[node.target].web in webs.read_webs
            )
            loop, item = ranges.counted_loop(builder, [*iterable.arguments], is_read), lambda x: x
            prefers_constants = False
        else:
            items = iteration.items_of(builder, iterable)
            loop, item = ranges.counted_loop(builder, [items.length], True), items.item
            prefers_constants = items.prefers_constants
        count, before = loop.trip_count, scope.assigned
        is_short = count is not None and count <= (
            MAX_UNROLLED if prefers_constants else MAX_REGISTERS
        )
        with scope.in_short_loop(node, count or 1) if is_short else contextlib.nullcontext():
            if is_short and (prefers_constants or scope.should_unroll(node)):
                start, stop, step = (int(x.value) for x in loop.reads if isinstance(x, ir.Const))
                return self._unrolled(node, range(start, stop, step), item)
            with builder.into(loop.body):
                self._assign(node.target, item(Number(loop.counter, INDEX)))
            self._loop(node, loop, loop.body, before, has_iterations=bool(count))

    def _iterable(self, node: ast.For) -> Any:
        """Lowers what a loop runs over, from copies of the variables that its body assigns."""
        scope, expressions = self._scope, self._expressions
        assigned = {x.id for x in names_in(node) if isinstance(x.ctx, ast.Store)}
        reads = [x for x in names_in(node.iter) if x.id in assigned & (scope.assigned or set())]
        with expressions.overriding({x.id: scope.snapshot(scope.read(x)) for x in reads}):
            return expressions.value(node.iter)

    def _unrolled(self, node: ast.For, counters: range, item: Callable[[Number], Any]) -> None:
        builder, scope = self._builder, self._scope
        on_break, assigned_at_breaks = builder.block(), list[set[str] | None]()
        for nth, counter in enumerate(counters):
            if scope.assigned is None:
                break
            exits = _LoopExits(on_break, builder.block(), assigned_at_breaks, [])
            on_break.body.append(exits.on_continue)
            self._loops.append(exits)
            with scope.in_iteration(nth), builder.into(exits.on_continue.body):
                self._move_to(node)
                self._assign(node.target, item(constant(counter)))
                self._statements(node.body)
            self._loops.pop()
            scope.assigned = _assigned_on_all([scope.assigned, *exits.assigned_at_continues])
        self._finish_loop(node, on_break, assigned_at_breaks)

    def _loop(
        self,
        node: ast.While | ast.For,
        loop: ir.Statement,
        body: list[ir.Statement],
        assigned_when_finished: set[str] | None,
        has_iterations: bool = False,
    ) -> None:
        """Adds the node's statements to ``body``, and appends the loop with its ``else`` clause."""
        builder, scope = self._builder, self._scope
        exits = _LoopExits(builder.block(loop), builder.block(), [], [])
        body.append(exits.on_continue)
        self._loops.append(exits)
        with builder.into(exits.on_continue.body):
            self._statements(node.body)
        self._loops.pop()
        at_ends = _assigned_on_all([scope.assigned, *exits.assigned_at_continues])
        scope.assigned = at_ends if has_iterations else assigned_when_finished
        self._finish_loop(node, exits.on_break, exits.assigned_at_breaks)

    def _finish_loop(
        self, node: ast.While | ast.For, block: ir.Block, assigned_at_breaks: list[set[str] | None]
    ) -> None:
        with self._builder.into(block.body):
            self._statements(node.orelse)
        self._builder.body.append(block)
        self._scope.assigned = _assigned_on_all([self._scope.assigned, *assigned_at_breaks])

    def _exit(self, block: ir.Block) -> None:
        self._builder.body.append(ir.Exit(block, position=self._builder.position))
        self._scope.assigned = None

    def _Break(self, node: ast.Break) -> None:
        self._loops[-1].assigned_at_breaks.append(self._scope.assigned)
        self._exit(self._loops[-1].on_break)

    def _Continue(self, node: ast.Continue) -> None:
        self._loops[-1].assigned_at_continues.append(self._scope.assigned)
        self._exit(self._loops[-1].on_continue)

    def _Return(self, node: ast.Return) -> None:
        value = self._expressions.value(node.value) if node.value else None
        if self._block is self._builder.kernel.top and value is not None:
            raise LoweringError(
                "a kernel returns nothing; write the result to an array, or use vectorize"
            )
        self._set_result(value)
        self._exit(self._block)

    def _set_result(self, value: Any) -> None:
        if value is not None or not self._builder.dialect.allows_unset:
            self._scope.bind("the result", _RESULT, value)
