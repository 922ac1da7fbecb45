"""Lowers ``assert``, ``raise``, ``print`` and f-strings. The host formats all text."""

from __future__ import annotations

import ast
import copy
import functools
import io
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from raddle._compiler import ir
from raddle._compiler.frontend.builder import Builder
from raddle._compiler.frontend.functions.journals import ErrorJournal, PrintJournal
from raddle._compiler.frontend.operations.recipes import (
    Deferred,
    Recipe,
    deferred,
    formatted,
    joined,
)
from raddle._compiler.frontend.scalars.arithmetic import logical_not
from raddle._compiler.frontend.scalars.trusted_code import TrustedCode
from raddle._compiler.frontend.values import FALSE, Number, describe, literal
from raddle._compiler.reading.errors import LoweringError

_CONVERSIONS: dict[int, Callable[[Any], str]] = {ord("s"): str, ord("r"): repr, ord("a"): ascii}


def lower_f_string(builder: Builder, expressions: Any, node: ast.JoinedStr) -> str | Deferred:
    def piece(part: ast.expr) -> Any:
        if not isinstance(part, ast.FormattedValue):
            return expressions.value(part)
        value = expressions.value(part.value)
        if part.conversion in _CONVERSIONS:
            value = formatted(builder, _CONVERSIONS[part.conversion], value)
        specification = expressions.value(part.format_spec) if part.format_spec else ""
        return formatted(builder, format, value, specification)

    return formatted(builder, joined, *map(piece, node.values))


def lower_assert(builder: Builder, expressions: Any, node: ast.Assert) -> None:
    if sys.flags.optimize:
        return
    condition = expressions.condition(node.test)
    if condition.constant:
        return
    # As in Python, the message is computed only if the assertion fails.
    on_failure: list[ir.Statement] = []
    with builder.into(on_failure):
        message = [expressions.value(node.msg)] if node.msg else []
        error = deferred(builder, AssertionError, *message)
    if len(error.numbers) <= 1 and ir.is_cheap(on_failure):
        builder.body += on_failure
        return _require(builder, condition, error)
    with TrustedCode(builder).only_if(logical_not(builder, condition)):
        builder.body += on_failure
        _require(builder, FALSE, error)


def lower_raise(builder: Builder, expressions: Any, node: ast.Raise) -> None:
    """The caller treats the rest of the path as unreachable, and exits the kernel."""
    if node.exc is None or (node.cause and expressions.value(node.cause) is not None):
        raise LoweringError("a kernel catches no exception; write raise ValueError(...)")
    call = node.exc if isinstance(node.exc, ast.Call) else ast.Call(node.exc, [], [])
    raised = expressions.value(call.func)
    if isinstance(raised, BaseException) and call is not node.exc:
        return _require(builder, FALSE, deferred(builder, copy.copy, raised))
    if not isinstance(raised, type) or not issubclass(raised, BaseException):
        raise LoweringError(f"raise needs an exception class, not {describe(raised)}")
    if any(keyword.arg is None for keyword in call.keywords):
        raise LoweringError("an exception in a kernel takes no ** arguments; name each one")
    arguments = expressions.value(ast.Tuple(call.args, ast.Load()))
    keywords = {str(keyword.arg): expressions.value(keyword.value) for keyword in call.keywords}
    _require(builder, FALSE, deferred(builder, raised, *arguments, **keywords))


def _require(builder: Builder, condition: Number, error: Deferred) -> None:
    """A check can show one number. More need the journal, and a condition that is false."""
    checks, position = builder.kernel.checks, builder.position
    error = Deferred(Recipe(_located, (position, error.recipe)), error.numbers)
    shown = error.numbers[0] if error.numbers else literal(0)
    if len(error.numbers) > 1:
        shown = ErrorJournal.record(builder, error)
        builder.launch_buffer(ErrorJournal)[0].checks.add(len(checks))
    builder.body.append(
        ir.Require(condition.operand, len(checks), shown.operand, position=position)
    )
    make_error = functools.partial(_error_of, error.recipe)
    checks.append(ir.Check(position, RuntimeError, "", shown.operand.dtype, make_error))


def _error_of(recipe: Recipe, shown: np.generic) -> BaseException:
    error: BaseException = recipe.evaluate(iter([shown]))
    return error


def _located(position: ir.Position, error: BaseException) -> BaseException:
    """Adds the file and line to an exception's message, or to its notes if it holds other data."""
    is_plain = type(error).__str__ is BaseException.__str__ and not vars(error)
    match error.args:
        case () if is_plain:
            is_assertion = type(error) is AssertionError
            error.args = (position.describe("assertion failed" * is_assertion),)
        case (str(message),) if is_plain:
            error.args = (position.describe(message),)
        case _:
            error.__notes__ = [*getattr(error, "__notes__", ()), position.describe("").lstrip("\n")]
    return error


def _printed(*values: Any, **options: Any) -> str:
    text = io.StringIO()
    print(*values, **options, file=text)
    return text.getvalue()


def _print(
    builder: Builder,
    *values: Any,
    sep: Any = None,
    end: Any = None,
    file: Any = None,
    flush: Any = None,
) -> None:
    if file is not None and not hasattr(file, "write"):
        raise LoweringError(f"print needs a file to write to, not {describe(file)}")
    text = formatted(builder, _printed, *values, sep=sep, end=end)
    PrintJournal.record(builder, deferred(builder, print, text, end="", file=file))


def _text(function: Callable[..., str], builder: Builder, /, *arguments: Any) -> str | Deferred:
    return formatted(builder, function, *arguments)


def _breakpoint(builder: Builder) -> None:
    raise LoweringError("breakpoint() needs plain Python; launch the kernel through k.interpret")


LOWERINGS: dict[Any, Callable[..., Any]] = {
    print: _print,
    breakpoint: _breakpoint,
    **{function: functools.partial(_text, function) for function in (str, repr, format)},
}
