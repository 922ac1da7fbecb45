"""Holds the IR that is being built, and appends statements to it."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from types import FunctionType
from typing import Any, NamedTuple

from raddle._compiler import ir
from raddle._compiler.columns import Layout
from raddle._compiler.frontend import library
from raddle._compiler.frontend.captures import CaptureRecorder
from raddle._compiler.frontend.extensions import Dialect
from raddle._compiler.frontend.values import Number, Type, from_python
from raddle._compiler.ir import DType, Op, Var


class VariableType(NamedTuple):
    """What is known about all the values that are assigned to one variable."""

    type: Type
    serves_as_int: bool
    may_be_python_int: bool


class Builder:
    """The state of one attempt to lower a kernel. ``lower`` retries until no type widens."""

    def __init__(
        self,
        kernel: ir.Kernel,
        dialect: Dialect,
        checks_bounds: bool,
        variable_types: dict[Any, VariableType],
        facts: dict[Any, Any],
        inline_call: Callable[..., Any],
    ) -> None:
        self.kernel, self.dialect, self.checks_bounds = kernel, dialect, checks_bounds
        # This table is shared with the other attempts, which gradually widen its types.
        self.variable_types = variable_types
        # What else an attempt has found out too late to use, and hands to the next one.
        self.facts = facts
        # This is `inlining.inline_call`. Importing it would make a cycle, because arithmetic both
        # inlines library functions and is used to lower them.
        self.inline_call = inline_call
        # The list that receives new statements, and the source position that they get.
        self.body, self.position = kernel.top.body, kernel.top.position
        # The values of the kernel's arguments.
        self.arguments: list[Any] = []
        # Which of those values stand for lists and records. It is empty if none does.
        self.layout: Layout = ()
        self.call_stack: list[FunctionType] = []
        self.captures = CaptureRecorder()
        # The highest dimension of the launch whose id or size the kernel has asked for.
        self.highest_dimension = 0
        # Whether a variable's type changed after this attempt had used the old type.
        self.has_widened = False
        # The error for the first constant that did not fit its type. It is raised only if the last
        # attempt has one, since the type may yet widen.
        self.overflow: Exception | None = None

    @property
    def is_in_library(self) -> bool:
        return bool(self.call_stack) and self.call_stack[-1].__globals__ is vars(library)

    def inline(self, function: Any, *arguments: Any, **keywords: Any) -> Any:
        """Inlines a call of a Python function, and returns its result."""
        return self.inline_call(self, function, [*map(from_python, arguments)], keywords)

    @contextlib.contextmanager
    def into(self, body: list[ir.Statement]) -> Iterator[None]:
        """Sends new statements to ``body`` for the length of a ``with`` block."""
        outer, self.body = self.body, body
        yield
        self.body = outer

    def variable(self, dtype: DType, name: str = "t") -> Var:
        return self.kernel.new_variable(dtype, self.position, name)

    def let(self, op: Op, result: Type, *operands: Number) -> Number:
        """Appends an operation whose operands already have the right dtypes."""
        target = self.variable(result.storage)
        reads = tuple([x.operand for x in operands])
        self.body.append(ir.Let(target, op, reads, position=self.position))
        return Number(target, result)

    def block(self, *body: ir.Statement) -> ir.Block:
        """Makes a block, but does not append it."""
        return ir.Block(list(body), position=self.position)

    def exit_if(self, condition: Number, block: ir.Block) -> None:
        jump = ir.Exit(block, position=self.position)
        self.body.append(ir.If(condition.operand, [jump], [], position=self.position))

    def require(
        self, condition: Number, error: type[Exception], message: str, shown: Number | None = None
    ) -> None:
        """Appends a check that raises ``error`` at run time unless the condition holds.

        ``shown`` fills the ``{}`` in the message. Library code is trusted, and gets no checks.
        """
        if not condition.constant and not self.is_in_library:
            checks, operand = self.kernel.checks, shown.operand if shown else ir.Const(0)
            require = ir.Require(condition.operand, len(checks), operand, position=self.position)
            self.body.append(require)
            checks.append(ir.Check(self.position, error, message, operand.dtype))
