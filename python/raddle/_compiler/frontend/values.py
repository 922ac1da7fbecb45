"""What an expression stands for while a kernel is compiled, and the rules of promotion."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from raddle._compiler.frontend.source import Refusal
from raddle._compiler.ir.nodes import SIZES, Array, Const, Operand, is_float
from raddle._raddle import result_type


class Type(NamedTuple):
    """A dtype, with a ``weakness`` if the value is a Python number and not a NumPy scalar.

    A ``literal`` takes the other operand's type. An ``index`` is an int64 in integer arithmetic,
    but takes the other operand's type if that is a float.
    """

    dtype: str
    weakness: str = ""

    @property
    def storage(self) -> str:
        """A 16-bit float is held as a float32 that has been rounded to it."""
        return "float32" if is_half(self.dtype) else self.dtype


BOOL = Type("bool")
PYTHON_BOOL = Type("bool", "literal")
INDEX = Type("int64", "index")
INT = Type("int64", "literal")
FLOAT = Type("float64", "literal")


@dataclass(frozen=True, slots=True)
class Number:
    operand: Operand
    type: Type
    # Whether the kernel holds a float where Python has an int, such as a result of `math.floor`.
    is_whole: bool = False
    # Whether that float is known to equal Python's int. Arithmetic on it may round.
    is_exact: bool = False
    # A bool that is true at run time if Python would hold a plain int here, whatever `type` says.
    # After `t = 0` and a loop of `t += x[k]`, it is true only if the loop never ran.
    python_int_flag: Number | None = None

    @property
    def serves_as_int(self) -> bool:
        """Whether this number may still be used as an index if it is promoted to a float type."""
        return self.is_whole or not (is_float(self.type.dtype) or self.type.dtype == "uint64")

    @property
    def is_python_int(self) -> Number:
        """A bool, constant or not: whether the Python function would hold a plain int here."""
        if self.type in (PYTHON_BOOL, INT, INDEX):
            return Number(Const(True, "bool"), BOOL)
        return self.python_int_flag or Number(Const(False, "bool"), BOOL)

    @property
    def constant(self) -> Any:
        """Its value, if that is known, or else ``None``."""
        return self.operand.value if isinstance(self.operand, Const) else None


@dataclass(frozen=True, slots=True)
class View:
    """An array, or what is left of one after its first few indices."""

    array: Array
    # The elements' dtype. For 16-bit floats, `array.dtype` is uint16, since it holds their bits.
    dtype: str
    # The array's position among the kernel's arguments, or None for a shared or local array.
    argument: int | None = None
    indices: tuple[Number, ...] = ()

    @property
    def shape(self) -> tuple[Number, ...]:
        return tuple(Number(length, INDEX) for length in self.array.shape[len(self.indices) :])


def is_half(dtype: str) -> bool:
    return is_float(dtype) and SIZES[dtype] == 2


@functools.cache
def promote(a: Type, b: Type) -> Type:
    if a == b:
        return a
    if a.weakness and b.weakness:
        return max(a, b, key=[PYTHON_BOOL, INT, INDEX, FLOAT].index)
    if not a.weakness and not b.weakness:
        return Type(result_type(a.dtype, b.dtype).name)
    weak, strong = (a, b) if a.weakness else (b, a)
    if is_float(strong.dtype) or weak == PYTHON_BOOL or (weak == INT and strong != BOOL):
        return strong
    if weak == INDEX and strong.dtype == "uint64":
        return strong
    return promote(Type(weak.dtype), strong)


def accumulator(common: Type) -> Type:
    """The type of a running total of such numbers: 64-bit integers, or at least float32."""
    if common.weakness or common.dtype == "uint64":
        return common
    return Type(common.storage if is_float(common.dtype) else "int64")


def from_python(value: Any) -> Any:
    """Numbers become constants. Anything else, such as a module or a function, stays itself."""
    if isinstance(value, np.generic) and value.dtype.name in SIZES:
        own = Type(value.dtype.name)
        return Number(Const(value.item(), own.storage), own)
    if isinstance(value, bool):
        return Number(Const(value, "bool"), PYTHON_BOOL)
    if isinstance(value, int):
        if value.bit_length() > 1000:
            raise Refusal(f"an integer of {value.bit_length()} bits is too large for any dtype")
        return Number(Const(int(value), "int64"), INT)
    if isinstance(value, float):
        return Number(Const(float(value), "float64"), FLOAT)
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(map(from_python, value))
    return value


def describe(value: Any) -> str:
    if isinstance(value, Number):
        return f"a number of {value.type.dtype}"
    if isinstance(value, View):
        return f"the {len(value.shape)}-d array {value.array.name}"
    if isinstance(value, tuple):
        return f"a tuple of {len(value)}"
    if hasattr(value, "__array__") and not isinstance(value, type):
        return "an array that is not an argument"
    return "None" if value is None else getattr(value, "__name__", f"a {type(value).__name__}")
