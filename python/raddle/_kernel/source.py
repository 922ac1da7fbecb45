"""Finds a function's syntax tree, and names places in it."""

from __future__ import annotations

import ast
import functools
import inspect
import linecache
from types import CodeType, FunctionType
from typing import NamedTuple

from raddle._raddle import KernelError


class Site(NamedTuple):
    file: str
    line: int
    function: str
    caller: Site | None = None

    def describe(self, message: str) -> str:
        """The message, then the file, line and text of this place and of the calls that led to
        it."""
        text = linecache.getline(self.file, self.line).strip()
        message += f'\n  File "{self.file}", line {self.line}, in {self.function}'
        message += f"\n    {text}" if text else ""
        return self.caller.describe(message) if self.caller else message

    def error(self, message: str) -> KernelError:
        return KernelError(self.describe(message))


class Refusal(Exception):
    """A mistake whose place is still to be added."""


def syntax_of(function: FunctionType) -> ast.FunctionDef | ast.Lambda:
    code = function.__code__
    tree = _parse(code, code.co_filename)
    if tree is None:
        raise Refusal(
            f"{code.co_name} has no source to compile; define it in a file, IPython or Jupyter"
        )
    return tree


@functools.lru_cache(256)
def _parse(code: CodeType, file: str) -> ast.FunctionDef | ast.Lambda | None:
    """Equal code objects may come from different files, so the file is part of the key."""
    try:
        if code.co_name == "<lambda>":
            return _find_lambda(code, ast.parse("".join(inspect.findsource(code)[0])))
        lines, first = inspect.getsourcelines(code)
        # Dedenting could change a string that spans lines, so an indented function gets a parent.
        is_indented = lines[0][0].isspace()
        tree = ast.parse(
            "\n" * (first - 1 - is_indented) + "if 1:\n" * is_indented + "".join(lines)
        )
    except (OSError, SyntaxError):
        return None
    found = (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef))
    return next((node for node in found if node.name == code.co_name), None)


def _find_lambda(code: CodeType, module: ast.Module) -> ast.Lambda | None:
    """Of those on its line, the innermost whose body holds all its instructions."""
    starts = {
        (line, column)
        for line, _, column, end in code.co_positions()
        if line and column is not None and end
    }

    def holds(node: ast.Lambda) -> bool:
        return all(
            (node.lineno, node.col_offset)
            <= start
            < (node.end_lineno or 0, node.end_col_offset or 0)
            for start in starts
        )

    on_line = (
        n for n in ast.walk(module) if isinstance(n, ast.Lambda) and n.lineno == code.co_firstlineno
    )
    return max(filter(holds, on_line), key=lambda node: node.col_offset, default=None)
