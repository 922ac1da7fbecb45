"""The errors for Python's syntax that a kernel cannot hold. Each says what to write instead."""

from __future__ import annotations

import ast

from raddle._compiler.reading.errors import LoweringError

_STATE = "pass an array, and write to that"
_KEYS = "use a tuple, a named tuple or an array"
_SPELLINGS: dict[type, tuple[str, str]] = {
    ast.Try: ("`try`", "test the condition with if"),
    ast.TryStar: ("`try`", "test the condition with if"),
    ast.With: ("`with`", "put it around the launch"),
    ast.Match: ("`match`", "write if and elif"),
    ast.Delete: ("`del`", "leave it out, since a kernel's variables need no freeing"),
    ast.Global: ("`global`", _STATE),
    ast.Nonlocal: ("`nonlocal`", "return the new value"),
    ast.Import: ("`import`", "import at the top of the file"),
    ast.ImportFrom: ("`import`", "import at the top of the file"),
    ast.ClassDef: ("`class`", "define a named tuple outside the kernel"),
    ast.AsyncFunctionDef: ("`async def`", "write an ordinary function"),
    ast.Await: ("`await`", "call an ordinary function"),
    ast.Yield: ("`yield`", "write the loop in the caller, or return a tuple"),
    ast.YieldFrom: ("`yield from`", "write the loop in the caller, or return a tuple"),
    ast.NamedExpr: ("`:=`", "assign on a line of its own"),
    ast.Dict: ("a dict", _KEYS),
    ast.DictComp: ("a dict", _KEYS),
    ast.Set: ("a set", "use a tuple"),
    ast.SetComp: ("a set", "use a tuple"),
    ast.Starred: ("`*` in this place", "name each item"),
    ast.Is: ("`is` between numbers or arrays", "use =="),
    ast.IsNot: ("`is not` between numbers or arrays", "use !="),
    ast.MatMult: ("`@` between numbers", "multiply them with *"),
}


def unsupported(node: ast.AST) -> LoweringError:
    first_line = f"`{ast.unparse(node).partition(chr(10))[0]}`"
    spelling, cure = _SPELLINGS.get(type(node), (first_line, "do that before the launch"))
    return LoweringError(f"{spelling} is not part of the kernel language; {cure}")
