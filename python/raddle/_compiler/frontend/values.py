"""What a Python expression stands for during compilation, and the rules of type promotion."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, NamedTuple

import numpy as np

from raddle._compiler import ir
from raddle._compiler.ir import Const, DType, Operand, dtypes
from raddle._compiler.reading.errors import LoweringError
from raddle._raddle import result_type


class Weakness(Enum):
    """How a Python number, a "weak" scalar in NumPy 2's terms, adopts the other operand's type."""

    # The number takes the other operand's type.
    LITERAL = "literal"
    # The number is an int64 in integer arithmetic, but takes the type of a float operand.
    INDEX = "index"

    __hash__ = object.__hash__


class Type(NamedTuple):
    """A dtype, with a ``weakness`` if the value is a Python number and not a NumPy scalar."""

    dtype: DType
    weakness: Weakness | None = None

    @property
    def storage(self) -> DType:
        """The dtype in the IR. A 16-bit float is held in a float32, rounded to 16-bit precision."""
        return DType.FLOAT32 if self.dtype.is_half else self.dtype


BOOL = Type(DType.BOOL)
PYTHON_BOOL = Type(DType.BOOL, Weakness.LITERAL)
INDEX = Type(DType.INT64, Weakness.INDEX)
INT = Type(DType.INT64, Weakness.LITERAL)
FLOAT = Type(DType.FLOAT64, Weakness.LITERAL)


@dataclass(frozen=True, slots=True)
class Number:
    operand: Operand
    type: Type
    # Whether the kernel holds a float where Python has an int, such as a result of `math.floor`.
    is_whole: bool = False
    # Whether such a float is known to equal Python's int. Arithmetic on the float may round.
    is_exact: bool = False
    # A bool that is true at run time if Python would hold an `int` here, whatever `type` says.
    # After `t = 0` and a loop of `t += x[k]`, the flag is true only if the loop never ran.
    python_int_flag: Number | None = None
    # For a length that varies, the greatest value that it can have, if that is known.
    most: int | None = field(default=None, compare=False)

    @property
    def dtype(self) -> DType:
        return self.type.dtype

    @property
    def serves_as_int(self) -> bool:
        """Whether this number may still be used as an index if it is promoted to a float type."""
        return self.is_whole or not (self.dtype.is_float or self.dtype is DType.UINT64)

    @property
    def is_python_int(self) -> Number:
        """A bool, constant or not, that says whether Python would hold an ``int`` here."""
        if self.type in (PYTHON_BOOL, INT, INDEX):
            return TRUE
        return self.python_int_flag or FALSE

    @property
    def constant(self) -> Any:
        """The number's value if it is known at compile time, and otherwise None."""
        return self.operand.value if isinstance(self.operand, Const) else None


TRUE, FALSE = (Number(Const(value, DType.BOOL), BOOL) for value in (True, False))


@dataclass(frozen=True, slots=True)
class View:
    """An array, or the subarray that its first few indices select."""

    array: ir.Array
    # The elements' dtype. For 16-bit floats, `array.dtype` is uint16, since it holds their bits.
    dtype: DType
    indices: tuple[Number, ...] = ()
    # The number of leading axes that the user cannot see, such as a complex array's two parts.
    hidden_axes: int = 0

    @property
    def shape(self) -> tuple[Number, ...]:
        return tuple(Number(length, INDEX) for length in self.array.shape[len(self.indices) :])


@dataclass(frozen=True, slots=True)
class Nested:
    """Rows of a ``Ragged`` or a ``Records``, or the rows of an array that one list holds."""

    # The position of the column in the launch's layout.
    column: int
    # The fields that were chosen through lists, which apply once the lists have been indexed.
    path: tuple[str, ...]
    # Nothing for all rows, the row of one record, or the first row and the number of rows.
    indices: tuple[Number, ...]


class ListValue(tuple[Any, ...]):
    """A list, which a kernel cannot change. As an index, it means what a tuple does not."""


def like(model: tuple[Any, ...], items: Iterable[Any]) -> tuple[Any, ...]:
    """Makes a tuple, a named tuple or a list, whichever ``model`` is."""
    make: Callable[..., tuple[Any, ...]] = getattr(model, "_make", type(model))
    return make(items)


def named_dtype(value: Any) -> DType | None:
    """Returns the dtype of an object with a ``name``, such as a NumPy dtype or a Numba type."""
    name = getattr(value, "name", None)
    return dtypes.BY_NAME.get(name) if isinstance(name, str) else None


def as_dtype(value: Any) -> DType:
    """Returns the dtype that a kernel's code means by a dtype, a scalar type or a string."""
    try:
        dtype = named_dtype(np.dtype(value) if isinstance(value, type | str) else value)
    except (TypeError, ValueError, SyntaxError):
        dtype = None
    if dtype is None:
        raise LoweringError(f"{describe(value)} is not a real dtype")
    return dtype


def dtype_in_memory(dtype: DType) -> DType:
    """Returns the IR's dtype for an element or argument. A 16-bit float is held as its bits."""
    return DType.UINT16 if dtype.is_half else dtype


@functools.cache
def promote(a: Type, b: Type) -> Type:
    if a == b:
        return a
    if a.weakness and b.weakness:
        return max(a, b, key=[PYTHON_BOOL, INT, INDEX, FLOAT].index)
    if not a.weakness and not b.weakness:
        return Type(DType(result_type(a.dtype.value, b.dtype.value).name))
    weak, strong = (a, b) if a.weakness else (b, a)
    if strong.dtype.is_float or weak == PYTHON_BOOL or (weak == INT and strong != BOOL):
        return strong
    if weak == INDEX and strong.dtype is DType.UINT64:
        return strong
    return promote(Type(weak.dtype), strong)


def accumulator(term: Type) -> Type:
    """Returns the type of a running total of such terms: a 64-bit integer, or at least float32."""
    if term.weakness or term.dtype is DType.UINT64:
        return term
    return Type(term.storage if term.dtype.is_float else DType.INT64)


def literal(value: float) -> Number:
    """Returns the constant for a Python bool, int or float."""
    if isinstance(value, bool):
        return Number(Const(value, DType.BOOL), PYTHON_BOOL)
    if isinstance(value, int):
        if value.bit_length() > 1000:
            bits = value.bit_length()
            raise LoweringError(f"an integer of {bits} bits is too large for any dtype")
        return Number(Const(int(value)), INT)
    return Number(Const(float(value), DType.FLOAT64), FLOAT)


@functools.singledispatch
def from_python(value: Any) -> Any:
    """Turns numbers into constants. Any other object, such as a module or function, is kept."""
    if isinstance(value, np.generic) and (dtype := dtypes.BY_NAME.get(value.dtype.name)):
        return Number(Const(value.item(), Type(dtype).storage), Type(dtype))
    if isinstance(value, int | float):
        return literal(value)
    if isinstance(value, tuple):
        return like(value, map(from_python, value))
    return value


@functools.singledispatch
def describe(value: Any) -> str:
    """Names a value for an error message."""
    if isinstance(value, Number):
        return f"a number of {value.dtype}"
    if isinstance(value, View):
        if not value.array.label:
            return f"a {len(value.shape)}-d {value.array.space.value} array"
        row = "[...]" * (len(value.indices) > value.hidden_axes)
        return f"the {len(value.shape)}-d array {value.array.label}{row}"
    if isinstance(value, Nested):
        return "a record" if len(value.indices) == 1 else "a list or a table"
    if isinstance(value, tuple):
        kind = type(value).__name__ if hasattr(value, "_fields") else "tuple"
        return f"a {'list' if isinstance(value, ListValue) else kind} of {len(value)}"
    return "None" if value is None else getattr(value, "__name__", f"this {type(value).__name__}")
