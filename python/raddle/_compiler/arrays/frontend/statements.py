"""Runs statements, and inlines calls of the user's functions."""

from __future__ import annotations

import ast
import functools
import inspect
from collections.abc import Callable
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from raddle._compiler.arrays.frontend import calls, control_flow, names
from raddle._compiler.arrays.frontend.control_flow import (
    ENDLESS,
    FLAGS,
    RETURNED,
    SKIPS,
    STOPS,
    Frame,
    branch,
    unless,
)
from raddle._compiler.arrays.frontend.expressions import (
    Closure,
    Evaluator,
    operate,
    present,
)
from raddle._compiler.arrays.frontend.library import python
from raddle._compiler.arrays.frontend.library.conversions import (
    converted,
    require_same_kind,
)
from raddle._compiler.arrays.frontend.merging import DEAD, RESULT
from raddle._compiler.arrays.frontend.outside import captured, imported
from raddle._compiler.arrays.frontend.values import (
    MAX_UNROLLED,
    PathError,
    Tensor,
    fixed,
    graph,
    launch_slots,
    trace,
)
from raddle._compiler.ir import DType
from raddle._compiler.reading.captures import record_definition
from raddle._compiler.reading.errors import LoweringError
from raddle._compiler.reading.source import syntax_of

# A loop with at most this many iterations is unrolled, so that its indices are constants.
_ALWAYS_UNROLLED = 4
_BROKE = "$broke"


def call_function(function: Any, arguments: list[Any], keywords: dict[str, Any]) -> Any:
    """Traces the body of a Python function or a ``Closure``, and returns its result."""
    position, stack = graph().position, trace().call_stack
    if isinstance(function, Closure):
        tree, enclosing, signature = function.tree, function.frame, _signature(function)
        function = enclosing.function
    else:
        record_definition(trace().captures, function)
        tree, enclosing = syntax_of(function), None
        signature = inspect.signature(function, follow_wrapped=False)
    name = getattr(tree, "name", "<lambda>")
    if tree in stack:
        raise LoweringError(f"{name} calls itself; write the recursion as a loop")
    bound = signature.bind(*arguments, **keywords)
    given = set(bound.arguments)
    bound.apply_defaults()
    caller = position if stack else None
    frame = Frame(function, name, caller, names.local_names(tree), names.totals(tree), enclosing)
    for own, x in bound.arguments.items():
        is_outside = own not in given and not enclosing and x is signature.parameters[own].default
        frame.variables[own] = captured(x) if is_outside else imported(x)
    body = tree.body if isinstance(tree.body, list) else [ast.Return(tree.body, lineno=tree.lineno)]
    stack.append(tree)
    Interpreter(frame).run([*body, ast.Return(None, lineno=body[-1].lineno)])
    stack.pop()
    if frame.variables[RESULT] is DEAD:
        raise LoweringError(f"{name} never returns; end its loop with break or return")
    graph().position = caller or graph().position
    return frame.variables[RESULT]


def _signature(closure: Closure) -> inspect.Signature:
    given, make = closure.tree.args, inspect.Parameter
    positional = [*given.posonlyargs, *given.args]
    defaults = [make.empty] * (len(positional) - len(closure.defaults)) + closure.defaults
    parameters = [
        make(own.arg, make.POSITIONAL_OR_KEYWORD, default=default)
        for own, default in zip(positional, defaults, strict=True)
    ]
    parameters += [make(given.vararg.arg, make.VAR_POSITIONAL)] if given.vararg else []
    parameters += [
        make(own.arg, make.KEYWORD_ONLY, default=closure.keyword_defaults.get(own.arg, make.empty))
        for own in given.kwonlyargs
    ]
    parameters += [make(given.kwarg.arg, make.VAR_KEYWORD)] if given.kwarg else []
    return inspect.Signature(parameters)


class Interpreter(Evaluator):
    def call(self, function: Any, arguments: list[Any], keywords: dict[str, Any]) -> Any:
        function = getattr(function, "py_func", function)
        if isinstance(function, MethodType) and not calls.is_builtin(function):
            return self.call(function.__func__, [captured(function.__self__), *arguments], keywords)
        if isinstance(function, functools.partial):
            arguments = [*captured(function.args), *arguments]
            return self.call(function.func, arguments, {**captured(function.keywords), **keywords})
        if isinstance(function, Closure) or (
            isinstance(function, FunctionType) and not calls.is_builtin(function)
        ):
            return call_function(function, arguments, keywords)
        keywords = {name: present(x) for name, x in keywords.items()}
        return calls.call_builtin(function, [*map(present, arguments)], keywords)

    def run(self, body: list[ast.stmt]) -> None:
        for nth, statement in enumerate(body):
            if self.frame.variables[SKIPS] is not False:
                unless(self.frame, SKIPS, functools.partial(self.run, body[nth:]))
                return
            self.move_to(statement)
            if not isinstance(statement, ast.If):
                self._execute(statement)
                continue
            then, otherwise, rest = statement.body, statement.orelse, body[nth + 1 :]
            condition = self.condition(statement.test)
            # If one side leaves, the rest belongs to the other side, which saves a second branch.
            takes_rest = any(map(names.always_leaves, (then, otherwise)))
            sides = (side + rest * takes_rest for side in (then, otherwise))
            branch(self.frame, condition, *(functools.partial(self.run, side) for side in sides))
            if takes_rest:
                return

    def _execute(self, statement: ast.stmt) -> None:
        match statement:
            case ast.Expr(value):
                self.evaluate(value)
            case ast.Assign([ast.Name(name)], ast.BinOp(left, op, term)) if names.added_term(
                statement
            ):
                result = self._combined(name, self.value(left), op, self.value(term))
                self.frame.variables[name] = result
            case ast.Assign(targets, assigned):
                result = self.evaluate(assigned)
                for target in targets:
                    self.assign(target, result)
            case ast.AnnAssign(target, _, assigned):
                if assigned:
                    self.assign(target, self.evaluate(assigned))
            case ast.AugAssign():
                self._augment(statement)
            case ast.Return(returned):
                result = returned and self.evaluate(returned)
                if result is None and not self.frame.caller:
                    raise LoweringError("the function must return a value on every path")
                self._leave(FLAGS, result)
            case ast.Break():
                self._leave((SKIPS, STOPS, self._broke))
            case ast.Continue():
                self._leave((SKIPS,))
            case ast.For():
                self._loop(statement, functools.partial(self._for, statement))
            case ast.While():
                self._loop(statement, functools.partial(self._while, statement))
            case ast.Assert(test, message):
                condition = self.condition(test)
                control_flow.require(condition, AssertionError, self._message(message or test))
            case ast.Raise(ast.expr() as raised):
                raise self._failure(raised)
            case ast.FunctionDef(name, decorator_list=[]):
                self.frame.variables[name] = self.closure(statement)
            case ast.With([ast.withitem(ast.Call(manager), None)], body) if (
                self.value(manager) is np.errstate
            ):
                self.run(body)
            case ast.Pass():
                pass
            case _:
                keyword = ast.unparse(statement).split()[0].rstrip(":")
                raise LoweringError(
                    f"a per_segment function cannot hold a `{keyword}` statement;"
                    " use assignments, if, for, while and return"
                )

    def _leave(self, flags: tuple[str, ...], result: Any = DEAD) -> None:
        self.frame.variables.update({RESULT: result, **dict.fromkeys(flags, True)})

    def _failure(self, raised: ast.expr) -> PathError:
        error = self.value(raised.func if isinstance(raised, ast.Call) else raised)
        if not (isinstance(error, type) and issubclass(error, Exception)):
            raise LoweringError("raise takes an exception class, as in `raise ValueError('why')`")
        arguments = raised.args if isinstance(raised, ast.Call) else []
        return PathError(error, " ".join(map(self._message, arguments)) or error.__name__)

    @staticmethod
    def _message(node: ast.expr) -> str:
        """An error's text. Anything but a literal is shown as its source."""
        return str(node.value) if isinstance(node, ast.Constant) else ast.unparse(node)

    def assign(self, target: ast.expr, value: Any) -> None:
        match target:
            case ast.Name(name):
                self.frame.variables[name] = value
            case ast.Tuple(targets) | ast.List(targets):
                self._unpack(targets, present(value))
            case ast.Subscript(container, key):
                self._store(self.value(container), self.value(key), present(value))
            case _:
                raise LoweringError("a per_segment function can assign only names and elements")

    def _store(self, container: Any, key: Any, value: Any) -> None:
        if not isinstance(container, Tensor):
            calls.require_changeable(container)
            key = python.static_key(key)
        container[key] = value

    def _unpack(self, targets: list[ast.expr], value: Any) -> None:
        is_starred = any(isinstance(target, ast.Starred) for target in targets)
        items = python.listed(value, None if is_starred else len(targets))
        for nth, target in enumerate(targets):
            if isinstance(target, ast.Starred) and len(items) >= len(targets) - 1:
                end = len(items) - len(targets) + nth + 1
                items[nth:end] = [imported(items[nth:end])]
        if len(items) != len(targets):
            raise ValueError(f"cannot unpack {len(items)} values into {len(targets)} names")
        for target, item in zip(targets, items, strict=True):
            self.assign(target.value if isinstance(target, ast.Starred) else target, item)

    def _combined(self, name: str, old: Any, op: ast.operator, term: Any) -> Any:
        """Applies an operator. A scalar total takes a wide dtype, so that it does not overflow."""
        is_total = name in self.frame.totals and isinstance(term, Tensor) and not term.is_weak
        if is_total and not term.ndim and isinstance(old, int | float | Tensor):
            wide = DType.FLOAT32 if term.dtype.is_float else DType.INT64
            term = converted(term, wide) if term.dtype.size < wide.size else term
        return operate(op, old, term)

    def _augment(self, statement: ast.AugAssign) -> None:
        target, op = statement.target, statement.op
        if isinstance(target, ast.Subscript):
            container, key = self.value(target.value), self.value(target.slice)
            old = python.item_of(container, key)
        else:
            old = self.value(target)
        term = self.value(statement.value)
        self.move_to(statement)
        if isinstance(old, list):
            calls.require_changeable(old)
            old += python.listed(term)
            return
        new = self._combined(getattr(target, "id", ""), old, op, term)
        is_array = isinstance(old, Tensor) and old.ndim > 0
        if is_array:
            require_same_kind(new, old)
        if isinstance(target, ast.Subscript) and isinstance(container, Tensor):
            container[key] = new
        elif is_array:
            old[...] = new
        elif isinstance(target, ast.Subscript):
            self._store(container, key, new)
        else:
            self.assign(target, new)

    @property
    def _broke(self) -> str:
        """The variable that says whether a ``break`` has left the innermost loop."""
        return f"{_BROKE}{self.frame.loop_depth}"

    def _loop(self, statement: ast.For | ast.While, run: Callable[[], None]) -> None:
        frame = self.frame
        frame.loop_depth += 1
        frame.variables[broke := self._broke] = False
        run()
        frame.loop_depth -= 1
        has_broken = frame.variables.pop(broke)
        frame.variables.update(dict.fromkeys(FLAGS, frame.variables[RETURNED]))
        if statement.orelse:
            branch(frame, has_broken, lambda: None, lambda: self.run(statement.orelse))

    def _while(self, statement: ast.While) -> None:
        def iteration(_: Any) -> None:
            self.move_to(statement)
            condition = self.condition(statement.test)
            leave = functools.partial(self._leave, (SKIPS, STOPS))
            branch(self.frame, condition, lambda: self.run(statement.body), leave)

        control_flow.loop(self.frame, ENDLESS, iteration)
        is_endless = isinstance(statement.test, ast.Constant) and statement.test.value
        if is_endless and not names.has_break(statement.body):
            self.frame.variables[RETURNED] = True

    def _for(self, statement: ast.For) -> None:
        iterable = self.value(statement.iter)
        items = python.counted(iterable)

        def iteration(nth: Any) -> None:
            self.frame.variables[SKIPS] = False
            self.move_to(statement)
            self.assign(statement.target, imported(items.item(nth)))
            self.run(statement.body)

        length, limit = items.length, _ALWAYS_UNROLLED
        if isinstance(iterable, tuple | list | dict):
            limit = MAX_UNROLLED
        if not isinstance(length, int) or length > limit:
            entry = self.frame.save()
            try:
                return control_flow.loop(self.frame, length, iteration)
            except LoweringError:
                # The body may need constant indices, or may append to a list.
                if not isinstance(length, int) and launch_slots(length):
                    length = fixed(length)
                if not isinstance(length, int) or length > MAX_UNROLLED:
                    raise
                self.frame.restore(entry)
        for nth in range(length):
            unless(self.frame, STOPS, functools.partial(iteration, nth))
