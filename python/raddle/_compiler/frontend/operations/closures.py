"""A function that is defined inside a kernel."""

from __future__ import annotations

import ast
from dataclasses import dataclass
from types import CellType, CodeType, FunctionType
from typing import Any

from raddle._compiler.frontend.values import describe
from raddle._compiler.reading.errors import LoweringError


@dataclass(frozen=True, eq=False)
class Closure:
    # A function with the code and the defaults. Its cells are empty.
    function: FunctionType
    tree: ast.FunctionDef | ast.Lambda
    # The `Scope` in which it was defined, where it finds its free variables.
    enclosing: Any


describe.register(Closure, lambda x: f"the function {x.function.__name__} of line {x.tree.lineno}")


def define(
    outer: FunctionType,
    tree: ast.FunctionDef | ast.Lambda,
    enclosing: Any,
    defaults: list[Any],
    keyword_defaults: dict[str, Any],
) -> Closure:
    if getattr(tree, "decorator_list", None):
        raise LoweringError("a function inside a kernel takes no decorator; leave it out")
    code = _code_of(outer.__code__, tree)
    cells = tuple(CellType() for _ in code.co_freevars)
    function = FunctionType(code, outer.__globals__, None, tuple(defaults), cells)
    function.__kwdefaults__ = keyword_defaults
    return Closure(function, tree, enclosing)


def _code_of(outer: CodeType, tree: ast.FunctionDef | ast.Lambda) -> CodeType:
    """Finds the code for its names and parameters. The body is read from ``tree``."""
    name = getattr(tree, "name", "<lambda>")
    parameters = {node.arg for node in ast.walk(tree.args) if isinstance(node, ast.arg)}
    names = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)} | parameters
    codes = [outer]
    for code in codes:
        codes += [own for own in code.co_consts if isinstance(own, CodeType)]
    return max(
        (code for code in codes[1:] if (code.co_name, code.co_firstlineno) == (name, tree.lineno)),
        key=lambda code: (
            code.co_varnames[: len(tree.args.args)] == tuple(x.arg for x in tree.args.args),
            names.issuperset(code.co_freevars),
            len(code.co_freevars),
        ),
    )
