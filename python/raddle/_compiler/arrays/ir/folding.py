"""Evaluates operations on constants at compile time."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable

import numpy as np

from raddle._api import elementwise
from raddle._compiler.ir import DType, Op, ops
from raddle._raddle import asarray

_EXACT: dict[Op, Callable[..., int | float]] = {
    ops.EQUAL: operator.eq,
    ops.NOT_EQUAL: operator.ne,
    ops.LESS: operator.lt,
    ops.LESS_EQUAL: operator.le,
}
_ON_INTEGERS: dict[Op, Callable[..., int | float]] = {
    ops.ADD: operator.add,
    ops.SUBTRACT: operator.sub,
    ops.MULTIPLY: operator.mul,
    ops.FLOOR_DIVIDE: lambda a, b: a // b if b else 0,
    ops.REMAINDER: lambda a, b: a % b if b else 0,
    ops.MINIMUM: min,
    ops.MAXIMUM: max,
    ops.AND: operator.and_,
    ops.OR: operator.or_,
    ops.XOR: operator.xor,
}


def represent(value: float, dtype: DType) -> int | float:
    """Converts a number as the IR's ``cast`` does."""
    if dtype is DType.BOOL:
        return int(value != 0)
    if dtype is DType.FLOAT32:
        with np.errstate(over="ignore"):
            return float(np.array(value).astype(np.float32))
    if dtype.is_float:
        return float(value)
    least, greatest = dtype.bounds
    if isinstance(value, float):
        return 0 if math.isnan(value) else int(min(max(value, least), greatest))
    return (value - least) % (1 << dtype.bits) + least


def fold(op: Op, values: list[int | float], operand_dtype: DType) -> int | float | None:
    """Returns the result before its conversion to the result's dtype, or None if it is unknown."""
    if op is ops.CAST:
        return values[0]
    if operand_dtype.is_float and op.entry and op not in _EXACT and op.name != "clip":
        operands = (asarray(value, operand_dtype.value, "cpu") for value in values)
        return float(getattr(elementwise, op.name)(*operands))
    function = _EXACT.get(op) or _ON_INTEGERS.get(op)
    return function(*values) if function else None
