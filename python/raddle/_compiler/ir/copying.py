"""Copies statements, for the passes that keep two versions of the same code."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

from raddle._compiler.ir.nodes import Block, Exit, Id, Statement, Var
from raddle._compiler.ir.vectors import Address


def copy_statements(body: list[Statement], renamed: Mapping[Any, Any]) -> list[Statement]:
    """Returns a deep copy, in which each key of ``renamed`` is replaced by its value.

    A key is a variable, an id, or a block that encloses the statements.
    """
    replacements = dict(renamed)

    def copied(x: Any) -> Any:
        match x:
            case Var() | Id():
                return replacements.get(x, x)
            case Exit(block):
                return replace(x, block=replacements.get(block, block))
            case Block(inner):
                # The copy must exist before the exits that are nested in it.
                replacements[x] = block = replace(x, body=[])
                block.body += copied(inner)
                return block
            case Address():
                return Address._make(map(copied, x))
            case Statement():
                return replace(x, **{own.name: copied(getattr(x, own.name)) for own in fields(x)})
        return type(x)(map(copied, x)) if type(x) in (list, tuple) else x

    return [*map(copied, body)]
