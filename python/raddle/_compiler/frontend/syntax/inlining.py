"""Inlines a call of a Python function."""

from __future__ import annotations

import ast
import functools
import inspect
from collections.abc import Callable
from types import FunctionType
from typing import Any

from raddle._compiler.frontend.builder import Builder
from raddle._compiler.frontend.operations import outside
from raddle._compiler.frontend.operations.closures import Closure
from raddle._compiler.frontend.small_arrays import sharing
from raddle._compiler.frontend.syntax.def_use import webs_of
from raddle._compiler.frontend.syntax.scope import Scope
from raddle._compiler.frontend.syntax.statements import StatementLowerer
from raddle._compiler.reading.captures import record_definition
from raddle._compiler.reading.errors import LoweringError
from raddle._compiler.reading.source import syntax_of


def inline_call(
    builder: Builder,
    callee: FunctionType | Closure,
    arguments: list[Any],
    keywords: dict[str, Any],
    is_kernel: bool = False,
    convert: Callable[[list[Any]], list[Any]] = list,
) -> Any:
    """Lowers the function's body at the current point, and returns its result.

    ``convert`` may check and cast the arguments, which it receives in the parameters' order.
    """
    closure = callee if isinstance(callee, Closure) else None
    function = callee.function if isinstance(callee, Closure) else callee
    position, code = builder.position, function.__code__
    caller = position if builder.call_stack else None
    if function in builder.call_stack:
        raise LoweringError(
            f"recursion is not part of the kernel language, and {code.co_name} calls itself;"
            " write a loop"
        )
    tree = closure.tree if closure else syntax_of(function)
    signature = inspect.signature(function, follow_wrapped=False)
    try:
        bound = signature.bind(*arguments, **keywords)
    except TypeError as mistake:
        # For the outermost function, the mistake is in the launch and not in the kernel.
        raise (LoweringError if caller else TypeError)(f"{code.co_name}: {mistake}") from None
    bound.apply_defaults()
    builder.call_stack.append(function)
    if not builder.is_in_library and not closure:
        record_definition(builder.captures, function)
    values = convert([outside.imported(builder, x, name) for name, x in bound.arguments.items()])
    named = dict(zip(bound.arguments, values, strict=True))
    scope = Scope(builder, function, webs_of(tree), named, closure.enclosing if closure else None)
    lowerer, result = StatementLowerer(builder, scope, code, caller), None
    body, return_count = _body_of(tree)
    if is_kernel:
        lowerer.kernel_body(body)
    else:
        result = lowerer.function_body(body, return_count)
    scope.has_returned = True
    builder.call_stack.pop()
    builder.position = position
    if not builder.call_stack:
        sharing.check(builder)
    return result


@functools.lru_cache(256)
def _body_of(tree: ast.FunctionDef | ast.Lambda) -> tuple[list[ast.stmt], int]:
    """Returns a function's statements, and the number of ``return`` statements written in it."""
    if isinstance(tree, ast.Lambda):
        return [ast.copy_location(ast.Return(tree.body), tree)], 0
    return tree.body, sum(isinstance(node, ast.Return) for node in ast.walk(tree))
