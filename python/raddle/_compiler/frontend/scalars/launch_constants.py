"""Evaluates an integer that depends only on the launch, such as ``rd.local_size(0) + 2``."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

from raddle._compiler import ir
from raddle._compiler.frontend.builder import Builder
from raddle._compiler.frontend.scalars.arithmetic import BINARY_OPERATORS, COMPARISONS, compare
from raddle._compiler.frontend.values import Number, Type, literal
from raddle._compiler.ir import Op, ops

_FUNCTIONS: dict[Op, Callable[..., Any]] = {
    **BINARY_OPERATORS,
    **COMPARISONS,
    ops.COPY: lambda x: x,
    ops.CAST: lambda x: x,
    ops.SELECT: lambda condition, yes, no: yes if condition else no,
    ops.NEGATIVE: operator.neg,
    ops.ABS: abs,
    ops.MINIMUM: min,
    ops.MAXIMUM: max,
    ops.FLOOR: math.floor,
    ops.CEIL: math.ceil,
    ops.TRUNC: math.trunc,
    ops.RINT: round,
    ops.SQRT: math.sqrt,
}


class _UnknownError(Exception):
    """The value depends on more than the launch."""


def launch_constant(builder: Builder, x: Number) -> int | None:
    """Returns an integer's value in this launch, and compiles in the arguments that it depends on.

    The result is None unless those are lengths, sizes, and integer arguments of 0 or more.
    """
    if x.constant is not None:
        return int(x.constant)
    statements = [statement for body in builder.open_bodies for statement in body]
    try:
        value = int(_Evaluator(builder).value(x.operand, statements))
    except (_UnknownError, ArithmeticError, ValueError):
        return None
    # The rest of an enclosing loop has not been lowered yet, and may assign the variables again.
    is_same = compare(builder, ops.EQUAL, x, literal(value))
    message = f"this length was {value}, and is now {{}}; it must not change during a launch"
    builder.require(is_same, ValueError, message, x)
    return value


class _Evaluator:
    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self._results: dict[ir.Let, Any] = {}

    def value(self, x: ir.Operand, before: list[ir.Statement]) -> Any:
        """Returns the value that an operand has after the statements ``before``."""
        if isinstance(x, ir.Const):
            return x.value
        if isinstance(x, ir.Argument) and not x.dtype.is_float:
            value = self._builder.launch_value(Number(x, Type(x.dtype)), 2**62)
            if value is not None:
                return value
        for nth in reversed(range(len(before)) if isinstance(x, ir.Var) else ()):
            statement, inside = before[nth], ir.walk([before[nth]])
            if not any(ir.assigned_by(own) is x for own in inside):
                continue
            if isinstance(statement, ir.Let) and statement.op in _FUNCTIONS:
                return self._result(statement, before[:nth])
            if isinstance(statement, ir.If):
                is_true = self.value(statement.condition, before[:nth])
                return self.value(x, before[:nth] + statement.bodies[not is_true])
            break
        raise _UnknownError

    def _result(self, let: ir.Let, before: list[ir.Statement]) -> Any:
        if let not in self._results:
            operands = [self.value(x, before) for x in let.operands]
            if let.op in (ops.LEFT_SHIFT, ops.POW) and operands[1] > 64:
                raise _UnknownError
            result = _FUNCTIONS[let.op](*operands)
            self._results[let] = float(result) if let.target.dtype.is_float else int(result)
        return self._results[let]
