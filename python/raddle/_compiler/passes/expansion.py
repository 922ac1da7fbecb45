"""Rewrites the operations that no processor has as an instruction into ones that it has.

The pass runs late, so that earlier passes can still recognize operations such as ``//`` and ``%``.
Each expansion is branch-free and defined for all operands, since idle SIMD lanes compute it too.
"""

from __future__ import annotations

import math
from collections.abc import Callable

from raddle._compiler import ir
from raddle._compiler.ir import Const, DType, Let, Op, Operand, Statement, ops


def expand_operations(kernel: ir.Kernel) -> None:
    def expanded(statement: Statement) -> list[Statement]:
        if not isinstance(statement, Let) or statement.op.entry is None:
            return [statement]
        op, dtype = statement.op, statement.operands[0].dtype
        if rule := _rule(op, dtype):
            expansion = _Expansion(kernel, statement.position)
            statement.op, statement.operands = ops.COPY, (rule(expansion, *statement.operands),)
            return [*expansion.body, statement]
        instructions = ops.FLOAT_INSTRUCTIONS if dtype.is_float else ops.INTEGER_INSTRUCTIONS
        if op not in instructions and not statement.is_math_call:
            raise statement.position.error(f"{op.name} cannot take {dtype} in a kernel")
        return [statement]

    ir.rewrite(kernel.top.body, expanded)


class _Expansion:
    """Collects the statements that replace one operation."""

    def __init__(self, kernel: ir.Kernel, position: ir.Position) -> None:
        self._kernel, self._position = kernel, position
        self.body: list[Statement] = []

    def __call__(self, op: Op, *given: Operand | float, to: DType | None = None) -> Operand:
        """Appends an operation. Python numbers in ``given`` take the last IR operand's dtype."""
        dtype = [x for x in given if not isinstance(x, int | float)][-1].dtype
        operands = tuple(Const(x, dtype) if isinstance(x, int | float) else x for x in given)
        if rule := _rule(op, dtype):
            return rule(self, *operands)
        result = op.signature.result
        to = to or (result if isinstance(result, DType) else dtype)
        target = self._kernel.new_variable(to, self._position)
        target.lanes = ir.lanes_of(*operands)
        self.body.append(Let(target, op, operands, position=self._position))
        return target


Rule = Callable[..., Operand]


def _rule(op: Op, dtype: DType) -> Rule | None:
    if dtype.is_float:
        return _FLOAT_RULES[op.name] if op.name in ops.EXPANDED_ON_FLOATS else None
    return _INTEGER_RULES.get(op.name)


def _exact_log2(x: Operand) -> int | None:
    """Returns the exponent of a constant that is a power of two, and otherwise None."""
    value = int(x.value) if isinstance(x, Const) else 0
    return value.bit_length() - 1 if value > 0 and not value & value - 1 else None


def _guarded_divide(emit: _Expansion, a: Operand, b: Operand) -> tuple[Operand, Operand]:
    """Returns the truncated quotient, and whether the divisor was replaced by 1 to get it.

    The processor traps on a divisor of 0, and on the least integer divided by -1.
    """
    if isinstance(b, Const) and b.value > 0:
        return emit(ops.UNCHECKED_DIVIDE, a, b), Const(False, DType.BOOL)
    is_replaced = emit(ops.EQUAL, b, 0)
    if b.dtype.is_signed:
        is_replaced = emit(ops.OR, is_replaced, emit(ops.EQUAL, b, -1))
    return emit(ops.UNCHECKED_DIVIDE, a, emit(ops.SELECT, is_replaced, 1, b)), is_replaced


def _floor_divide(emit: _Expansion, a: Operand, b: Operand) -> Operand:
    if (exponent := _exact_log2(b)) is not None:
        return emit(ops.UNCHECKED_RIGHT_SHIFT, a, exponent)
    quotient, is_replaced = _guarded_divide(emit, a, b)
    if a.dtype.is_signed:
        rest = emit(ops.SUBTRACT, a, emit(ops.MULTIPLY, quotient, b))
        signs_differ = emit(ops.LESS, emit(ops.XOR, rest, b), 0)
        rounds_down = emit(ops.AND, emit(ops.NOT_EQUAL, rest, 0), signs_differ)
        quotient = emit(ops.SELECT, rounds_down, emit(ops.SUBTRACT, quotient, 1), quotient)
    # For a divisor of 0 or -1, NumPy's result equals `a * b`: 0, or `-a` with wraparound.
    return emit(ops.SELECT, is_replaced, emit(ops.MULTIPLY, a, b), quotient)


def _remainder(emit: _Expansion, a: Operand, b: Operand) -> Operand:
    if (exponent := _exact_log2(b)) is not None:
        return emit(ops.AND, a, (1 << exponent) - 1)
    rest = emit(ops.SUBTRACT, a, emit(ops.MULTIPLY, emit(ops.FLOOR_DIVIDE, a, b), b))
    return emit(ops.SELECT, emit(ops.EQUAL, b, 0), 0, rest)


def _fmod(emit: _Expansion, a: Operand, b: Operand) -> Operand:
    quotient, is_replaced = _guarded_divide(emit, a, b)
    return emit(ops.SELECT, is_replaced, 0, emit(ops.SUBTRACT, a, emit(ops.MULTIPLY, quotient, b)))


def _shift(emit: _Expansion, unchecked: Op, a: Operand, count: Operand) -> Operand:
    """Expands a shift, in which a count that is negative or too large shifts out every bit."""
    bits = a.dtype.bits
    if isinstance(count, Const) and 0 <= count.value < bits:
        return emit(unchecked, a, count)
    is_in_range = emit(ops.AND, emit(ops.LESS_EQUAL, 0, count), emit(ops.LESS, count, bits))
    keeps_sign = unchecked is ops.UNCHECKED_RIGHT_SHIFT and a.dtype.is_signed
    beyond = emit(unchecked, a, bits - 1) if keeps_sign else 0
    return emit(ops.SELECT, is_in_range, emit(unchecked, a, emit(ops.AND, count, bits - 1)), beyond)


def _sign(emit: _Expansion, a: Operand) -> Operand:
    # Adding 0 turns -0.0 into 0.0, and keeps a NaN.
    otherwise = emit(ops.ADD, a, 0)
    if a.dtype.is_signed or a.dtype.is_float:
        otherwise = emit(ops.SELECT, emit(ops.LESS, a, 0), -1, otherwise)
    return emit(ops.SELECT, emit(ops.LESS, 0, a), 1, otherwise)


def _integer_reciprocal(emit: _Expansion, a: Operand) -> Operand:
    is_unit = emit(ops.EQUAL, a, 1)
    if a.dtype.is_signed:
        is_unit = emit(ops.OR, is_unit, emit(ops.EQUAL, a, -1))
    return emit(ops.SELECT, is_unit, a, 0)


def _lesser(emit: _Expansion, a: Operand, b: Operand) -> Operand:
    return emit(ops.SELECT, emit(ops.LESS, a, b), a, b)


def _float_minimum(emit: _Expansion, a: Operand, b: Operand) -> Operand:
    # `_lesser(a, b)` and `_lesser(b, a)` differ only for a NaN, or for zeros of both signs. The
    # `or` of their bits is then a NaN, or -0.0.
    bits = (
        emit(ops.BITCAST, _lesser(emit, *pair), to=a.dtype.unsigned) for pair in [(a, b), (b, a)]
    )
    return emit(ops.BITCAST, emit(ops.OR, *bits), to=a.dtype)


def _float_maximum(emit: _Expansion, a: Operand, b: Operand) -> Operand:
    # As in `_float_minimum`, but the sign is the `and` of both signs, so that 0.0 beats -0.0.
    greater = (emit(ops.SELECT, emit(ops.LESS, y, x), x, y) for x, y in [(a, b), (b, a)])
    first, second = (emit(ops.BITCAST, x, to=a.dtype.unsigned) for x in greater)
    signs_differ = emit(ops.AND, emit(ops.XOR, first, second), 1 << a.dtype.bits - 1)
    return emit(ops.BITCAST, emit(ops.XOR, emit(ops.OR, first, second), signs_differ), to=a.dtype)


# The expansions for every dtype, for integers and bools, and for floats, by the operation's name.
_COMMON_RULES: dict[str, Rule] = {
    "sign": _sign,
    "square": lambda emit, a: emit(ops.MULTIPLY, a, a),
    "clip": lambda emit, a, low, high: emit(ops.MINIMUM, emit(ops.MAXIMUM, a, low), high),
}
_INTEGER_RULES: dict[str, Rule] = {
    **_COMMON_RULES,
    "floor_divide": _floor_divide,
    "remainder": _remainder,
    "fmod": _fmod,
    "reciprocal": _integer_reciprocal,
    "minimum": _lesser,
    "maximum": lambda emit, a, b: emit(ops.SELECT, emit(ops.LESS, a, b), b, a),
    "bitwise_left_shift": lambda emit, a, b: _shift(emit, ops.UNCHECKED_LEFT_SHIFT, a, b),
    "bitwise_right_shift": lambda emit, a, b: _shift(emit, ops.UNCHECKED_RIGHT_SHIFT, a, b),
    "logical_and": lambda emit, a, b: emit(ops.AND, a, b),
    "logical_or": lambda emit, a, b: emit(ops.OR, a, b),
    "logical_xor": lambda emit, a, b: emit(ops.XOR, a, b),
    "logical_not": lambda emit, a: emit(ops.XOR, a, True),
}
_FLOAT_RULES: dict[str, Rule] = {
    **_COMMON_RULES,
    "reciprocal": lambda emit, a: emit(ops.DIVIDE, 1.0, a),
    "minimum": _float_minimum,
    "maximum": _float_maximum,
    "isnan": lambda emit, a: emit(ops.NOT_EQUAL, a, a),
    "isinf": lambda emit, a: emit(ops.EQUAL, emit(ops.ABS, a), math.inf),
    "isfinite": lambda emit, a: emit(ops.LESS, emit(ops.ABS, a), math.inf),
    "signbit": lambda emit, a: emit(ops.LESS, emit(ops.COPYSIGN, 1.0, a), 0.0),
}
