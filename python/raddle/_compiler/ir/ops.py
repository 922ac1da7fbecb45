"""The operations of the IR, each with its signature.

The elementwise operations are the entries of raddle's one table of operations, and mean what the
eager functions mean. This module adds only the primitives that have no eager counterpart.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from raddle._api.operation_table import OPERATIONS, Operation
from raddle._compiler.ir.dtypes import FLOATS, INTEGERS, SCALARS, DType


class Generic(Enum):
    """A dtype in a signature that depends on the use."""

    # One of the signature's `dtypes`, and the same wherever it occurs.
    T = "T"
    # Any integer or float dtype.
    ANY_NUMBER = "any number"
    # Any integer or float dtype with the size of T.
    SAME_SIZE = "a number of the same size"


T = Generic.T


class Signature(NamedTuple):
    operands: tuple[DType | Generic, ...]
    result: DType | Generic
    # The dtypes that T can stand for.
    dtypes: frozenset[DType]


@dataclass(frozen=True, eq=False, slots=True)
class Op:
    name: str
    signature: Signature
    # The entry in the table of operations, or None for a primitive.
    entry: Operation | None = None

    @property
    def is_math_function(self) -> bool:
        """Whether the back ends compute this operation on floats by calling the table's code."""
        has_loop = self.entry is not None and self.entry.loop_index is not None
        return has_loop and self not in FLOAT_INSTRUCTIONS and self.name not in EXPANDED_ON_FLOATS

    def mismatch(self, operands: Sequence[DType], result: DType) -> str | None:
        """Says how these dtypes break the signature, or returns None if they fit."""
        expected, expected_result, dtypes = self.signature
        if len(operands) != len(expected):
            return f"{self.name} takes {len(expected)} operands, not {len(operands)}"
        t = operands[expected.index(T)]
        if t not in dtypes or list(operands) != [t if own is T else own for own in expected]:
            return f"{self.name} cannot take ({', '.join(map(str, operands))})"
        if expected_result in (Generic.ANY_NUMBER, Generic.SAME_SIZE):
            size_fits = expected_result is Generic.ANY_NUMBER or result.size == t.size
            result_fits = size_fits and result in INTEGERS | FLOATS
        else:
            result_fits = result is (t if expected_result is T else expected_result)
        return None if result_fits else f"{self.name} of {t} cannot give {result}"


def _from_table(entry: Operation) -> Op:
    dtypes = FLOATS if "f" in entry.kinds else frozenset()
    if "i" in entry.kinds:
        dtypes |= INTEGERS
    # Only the logical and bitwise operations take bools. For the rest, bools are cast to integers.
    if "b" in entry.kinds and "f" not in entry.kinds:
        dtypes |= {DType.BOOL}
    result = DType.BOOL if entry.returns_bool else T
    return Op(entry.name, Signature((T,) * entry.arity, result, dtypes), entry)


TABLE = {name: _from_table(entry) for name, entry in OPERATIONS.items()}

# The entries that the compiler creates or analyses itself.
ADD = TABLE["add"]
SUBTRACT = TABLE["subtract"]
MULTIPLY = TABLE["multiply"]
DIVIDE = TABLE["divide"]
FLOOR_DIVIDE = TABLE["floor_divide"]
REMAINDER = TABLE["remainder"]
FMOD = TABLE["fmod"]
POW = TABLE["pow"]
NEGATIVE = TABLE["negative"]
ABS = TABLE["abs"]
MINIMUM = TABLE["minimum"]
MAXIMUM = TABLE["maximum"]
EQUAL = TABLE["equal"]
NOT_EQUAL = TABLE["not_equal"]
LESS = TABLE["less"]
LESS_EQUAL = TABLE["less_equal"]
GREATER = TABLE["greater"]
GREATER_EQUAL = TABLE["greater_equal"]
AND = TABLE["bitwise_and"]
OR = TABLE["bitwise_or"]
XOR = TABLE["bitwise_xor"]
LEFT_SHIFT = TABLE["bitwise_left_shift"]
RIGHT_SHIFT = TABLE["bitwise_right_shift"]
FLOOR = TABLE["floor"]
CEIL = TABLE["ceil"]
TRUNC = TABLE["trunc"]
RINT = TABLE["rint"]
COPYSIGN = TABLE["copysign"]
SQRT = TABLE["sqrt"]
HYPOT = TABLE["hypot"]
LOG = TABLE["log"]

# The entries that the back ends write as single instructions.
_ARITHMETIC = {ADD, SUBTRACT, MULTIPLY, EQUAL, NOT_EQUAL, LESS, LESS_EQUAL}
INTEGER_INSTRUCTIONS = _ARITHMETIC | {AND, OR, XOR}
FLOAT_INSTRUCTIONS = _ARITHMETIC | {DIVIDE, NEGATIVE, ABS, COPYSIGN, SQRT, FLOOR, CEIL, TRUNC, RINT}
# The entries that the expansion pass rewrites as a few float instructions, which cost less than a
# call. Every other float entry is a call, so a new entry needs no change to the compiler.
EXPANDED_ON_FLOATS = {"sign", "square", "reciprocal", "minimum", "maximum", "clip"}
EXPANDED_ON_FLOATS |= {"isnan", "isinf", "isfinite", "signbit"}

# `x ** n` is computed by multiplication, if `n` is a whole constant of at most this magnitude. For
# a float, the error grows with `n`, to about `abs(n)` units in the last place.
MAX_MULTIPLIED_POWER = 32

COPY = Op("copy", Signature((T,), T, SCALARS))
# Converts as `astype` does: an integer wraps around, a float saturates, and NaN gives 0.
CAST = Op("cast", Signature((T,), Generic.ANY_NUMBER, SCALARS))
BITCAST = Op("bitcast", Signature((T,), Generic.SAME_SIZE, INTEGERS | FLOATS))
SELECT = Op("select", Signature((DType.BOOL, T, T), T, SCALARS))
# `a * b + c` with one rounding.
FMA = Op("fma", Signature((T, T, T), T, FLOATS))
# Counts a negative index from the end of an axis of this length, and moves a bad one inside it.
CLAMP_INDEX = Op("clamp_index", Signature((T, T), T, frozenset([DType.INT64])))
# On a GPU, the group at this position of the order in which a launch runs its groups.
GROUP_AT = Op("group_at", Signature((T,), T, frozenset([DType.INT64])))

# The processor's own integer division and shifts, which the expansion pass uses. The quotient is
# truncated. It is undefined if the divisor is 0 or the result overflows, and a shift is undefined
# unless its count is at least 0 and less than the number of bits.
UNCHECKED_DIVIDE = Op("unchecked_divide", Signature((T, T), T, INTEGERS))
UNCHECKED_LEFT_SHIFT = Op("unchecked_left_shift", Signature((T, T), T, INTEGERS))
UNCHECKED_RIGHT_SHIFT = Op("unchecked_right_shift", Signature((T, T), T, INTEGERS))
