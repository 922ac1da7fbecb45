"""Finds a function's syntax tree, and makes sure that it matches the function's bytecode."""

from __future__ import annotations

import ast
import functools
import inspect
import linecache
import warnings
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any

from raddle._compiler.reading.errors import LoweringError


def syntax_of(function: FunctionType) -> ast.FunctionDef | ast.Lambda:
    code = function.__code__
    return _parse(code, code.co_filename)


@functools.lru_cache(256)
def _parse(code: CodeType, file: str) -> ast.FunctionDef | ast.Lambda:
    """Returns the function's syntax tree.

    ``file`` serves only as part of the cache key, since equal code objects may come from different
    files.
    """
    has_source = False
    for text in filter(None, _texts(code)):
        has_source = True
        if tree := _matching_tree(code, text):
            return tree
    if has_source:
        raise LoweringError(
            f"the source of {code.co_name} is not what Python imported; if the file was edited,"
            " reload the module"
        )
    raise LoweringError(
        f"{code.co_name} has no source to compile; define it in a file, IPython or Jupyter"
    )


def _texts(code: CodeType) -> Iterator[str]:
    """Yields the source file's text as it was first read, and then as it is now."""
    yield "".join(linecache.getlines(code.co_filename))
    try:
        yield "".join(inspect.findsource(code)[0])
    except OSError:
        return


def _matching_tree(code: CodeType, text: str) -> ast.FunctionDef | ast.Lambda | None:
    """Returns the function's tree in ``text``, if that compiles to the function's bytecode."""
    module = _module(text)
    statements = [
        statement
        for statement in module.body
        if _first_line(statement) <= code.co_firstlineno <= (statement.end_lineno or 0)
    ]
    # A function's bytecode depends on the imports of its module, but IPython compiles each
    # statement of a cell alone. So the statement is compiled in each of these contexts.
    imports = [own for own in module.body if isinstance(own, ast.Import | ast.ImportFrom)]
    contexts = [[*imports, *statements], statements, module.body]
    wanted = _fingerprint(code)
    # pytest rewrites each `assert`, so such a function never matches its source's bytecode.
    is_rewritten = "@pytest_ar" in code.co_names
    if not is_rewritten and not any(wanted in _fingerprints(tuple(own)) for own in contexts):
        return None
    part = ast.Module(statements, [])
    if code.co_name == "<lambda>":
        return _find_lambda(code, part)
    functions = (node for node in ast.walk(part) if isinstance(node, ast.FunctionDef))
    place = code.co_firstlineno, code.co_name
    return next((node for node in functions if (_first_line(node), node.name) == place), None)


def _first_line(node: ast.stmt) -> int:
    return min(own.lineno for own in [node, *getattr(node, "decorator_list", ())])


@functools.lru_cache(8)
def _module(text: str) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except (SyntaxError, ValueError):
        return ast.Module([], [])


@functools.lru_cache(32)
def _fingerprints(statements: tuple[ast.stmt, ...]) -> set[Any]:
    """Returns the fingerprint of each function that the statements define, at any depth."""
    module, flags = ast.Module(list(statements), []), ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    try:
        with warnings.catch_warnings(action="ignore"):
            codes = [compile(module, "", "exec", flags, dont_inherit=True)]
    except SyntaxError:
        return set()
    for code in codes:
        codes.extend(own for own in code.co_consts if isinstance(own, CodeType))
    return set(map(_fingerprint, codes[1:]))


def _fingerprint(code: CodeType) -> Any:
    """Summarizes a function's bytecode and first line.

    A lambda's summary includes its columns, since ``_find_lambda`` relies on them.
    """
    constants = tuple(
        own.co_name if isinstance(own, CodeType) else repr(own) for own in code.co_consts
    )
    counts = code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount
    names = code.co_name, code.co_names, code.co_varnames, code.co_freevars, code.co_cellvars
    columns = tuple(code.co_positions()) if code.co_name == "<lambda>" else ()
    return code.co_firstlineno, code.co_code, constants, counts, names, columns


def _find_lambda(code: CodeType, module: ast.Module) -> ast.Lambda | None:
    """Returns the innermost lambda on the code's first line that spans all its instructions."""
    starts = {
        (line, column)
        for line, _, column, end in code.co_positions()
        if line and column is not None and end
    }

    def spans_code(node: ast.Lambda) -> bool:
        return all(
            (node.lineno, node.col_offset)
            <= start
            < (node.end_lineno or 0, node.end_col_offset or 0)
            for start in starts
        )

    on_line = (
        n for n in ast.walk(module) if isinstance(n, ast.Lambda) and n.lineno == code.co_firstlineno
    )
    return max(filter(spans_code, on_line), key=lambda node: node.col_offset, default=None)
