"""Finds what a function's syntax says about its variables."""

from __future__ import annotations

import ast
import functools
from collections.abc import Iterator

Function = ast.FunctionDef | ast.Lambda


def _own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """Yields the nodes below this one, but not those inside nested functions or comprehensions."""
    for child in ast.iter_child_nodes(node):
        yield child
        if not isinstance(child, Function | ast.comprehension):
            yield from _own_nodes(child)


def _stored_names(function: Function) -> list[ast.Name]:
    names = (node for node in _own_nodes(function) if isinstance(node, ast.Name))
    return [name for name in names if isinstance(name.ctx, ast.Store)]


@functools.lru_cache(256)
def local_names(function: Function) -> frozenset[str]:
    names = {name.id for name in _stored_names(function)}
    names |= {node.name for node in _own_nodes(function) if isinstance(node, ast.FunctionDef)}
    return frozenset(names)


def added_term(statement: ast.AST) -> ast.expr | None:
    """The ``e`` of ``t += e``, ``t -= e``, ``t = t + e`` or ``t = t - e``."""
    match statement:
        case ast.AugAssign(ast.Name(), ast.Add() | ast.Sub(), term):
            return term
        case ast.Assign([ast.Name(name)], ast.BinOp(ast.Name(left), ast.Add() | ast.Sub(), term)):
            return term if name == left else None
    return None


@functools.lru_cache(256)
def totals(function: Function) -> frozenset[str]:
    """The variables that are only set to literals, added to and subtracted from."""
    allowed: set[ast.expr] = set()
    for node in _own_nodes(function):
        if isinstance(node, ast.AugAssign) and added_term(node):
            allowed.add(node.target)
        elif isinstance(node, ast.Assign):
            parts = ast.walk(node.value)
            if added_term(node) or not any(isinstance(part, ast.Name) for part in parts):
                allowed.update(
                    own
                    for target in node.targets
                    for own in ast.walk(target)
                    if isinstance(own, ast.Name)
                )
    others = {name.id for name in _stored_names(function) if name not in allowed}
    others |= {node.arg for node in ast.walk(function.args) if isinstance(node, ast.arg)}
    return local_names(function) - others


def always_leaves(body: list[ast.stmt]) -> bool:
    """Whether the statement after these is never reached from them."""
    match body[-1:]:
        case [ast.Return() | ast.Break() | ast.Continue() | ast.Raise()]:
            return True
        case [ast.If(_, then, otherwise)]:
            return always_leaves(then) and always_leaves(otherwise)
    return False


def has_break(body: list[ast.stmt]) -> bool:
    """Whether a ``break`` leaves the loop that has this body."""
    return any(
        isinstance(own, ast.Break) or (isinstance(own, ast.If) and has_break(own.body + own.orelse))
        for own in body
    )
