"""Lowers ``assert``, ``raise`` and ``print``."""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import Any

from raddle._compiler.frontend.builder import Builder
from raddle._compiler.frontend.errors import LoweringError


def lower_assert(builder: Builder, expressions: Any, node: ast.Assert) -> None:
    builder.require(expressions.condition(node.test), AssertionError, "assertion failed")


def lower_raise(builder: Builder, expressions: Any, node: ast.Raise) -> None:
    """The caller treats the rest of the path as unreachable, and exits the kernel."""
    raise LoweringError("raise is not part of the kernel language")


LOWERINGS: dict[Any, Callable[..., Any]] = {}
