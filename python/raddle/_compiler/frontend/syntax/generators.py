"""Rewrites a fold of a generator, such as ``sum(x for ...)``, as a function with a loop."""

from __future__ import annotations

import ast
import copy
import functools
from types import CodeType
from typing import NamedTuple

from raddle._compiler.frontend.syntax.def_use import names_in

_RETURN_BEST = """
if _has_item: return _best
if _start is not None: return _start
raise ValueError("{}() arg is an empty sequence")
"""
# The statements before the loop, for each item, and after the loop. Two names for the sum keep it
# from being a running total, which would have a wider type than Python's.
_TEMPLATES = {
    "sum": ("_total = _start", "_before = _total; _total = _before + _item", "return _total"),
    "any": ("", "if _item: return True", "return False"),
    "all": ("", "if not _item: return False", "return True"),
    **{
        name: (
            "_best = _has_item = False",
            f"if not _has_item or _item {is_better} _best: _best = _item\n_has_item = True",
            _RETURN_BEST.format(name),
        )
        for name, is_better in [("min", "<"), ("max", ">")]
    },
}


class Loop(NamedTuple):
    tree: ast.FunctionDef
    code: CodeType
    # The names that the generator reads from outside. They are the parameters after `_start`.
    free_names: list[ast.Name]


@functools.lru_cache(256)
def as_loop(fold: str, generator: ast.GeneratorExp, file: str) -> Loop:
    before, step, after = (ast.parse(text).body for text in _TEMPLATES[fold])
    own = copy.deepcopy(generator)
    body: list[ast.stmt] = [ast.Assign([ast.Name("_item", ast.Store())], own.elt), *step]
    for clause in reversed(own.generators):
        for test in reversed(clause.ifs):
            body = [ast.If(test, body, [])]
        body = [ast.For(clause.target, clause.iter, body, [])]
    names = names_in(generator)
    bound = {x.id for x in names if isinstance(x.ctx, ast.Store)}
    bound |= {x.arg for x in ast.walk(generator) if isinstance(x, ast.arg)}
    free = {x.id: x for x in names if x.id not in bound}
    free |= {x.id: x for x in names_in(generator.generators[0].iter)}
    module = ast.parse(f"def {fold}({', '.join(['_start', *free])}): pass")
    (tree,) = module.body
    assert isinstance(tree, ast.FunctionDef)
    tree.body = [*before, *body, *after]
    for node in ast.walk(tree):
        ast.copy_location(node, generator)
    codes = compile(module, file, "exec").co_consts
    return Loop(tree, next(x for x in codes if isinstance(x, CodeType)), [*free.values()])
