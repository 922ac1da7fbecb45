"""The real dtypes."""

from __future__ import annotations

from enum import Enum


class DType(Enum):
    """A real dtype, whose value is NumPy's name for it.

    The 16-bit floats exist only in the front end, which stores them as uint16 and computes with
    them as float32.
    """

    BOOL = "bool"
    INT8 = "int8"
    INT16 = "int16"
    INT32 = "int32"
    INT64 = "int64"
    UINT8 = "uint8"
    UINT16 = "uint16"
    UINT32 = "uint32"
    UINT64 = "uint64"
    FLOAT16 = "float16"
    BFLOAT16 = "bfloat16"
    FLOAT32 = "float32"
    FLOAT64 = "float64"

    def __init__(self, name: str) -> None:
        self.bits = 8 if name == "bool" else int(name.lstrip("abfilnotu"))
        self.size = self.bits // 8
        self.is_float = "float" in name
        self.is_half = self.is_float and self.size == 2
        self.is_integer = "int" in name
        self.is_signed = name.startswith("int")

    # Enum's own hash is written in Python, and the passes hash dtypes all the time.
    __hash__ = object.__hash__

    def __str__(self) -> str:
        return self.value

    @property
    def unsigned(self) -> DType:
        """The unsigned integer dtype of the same size."""
        return DType(f"uint{self.bits}")

    @property
    def bounds(self) -> tuple[int, int]:
        """The least and the greatest value of an integer dtype, or of bool."""
        if self.is_signed:
            return -(1 << self.bits - 1), (1 << self.bits - 1) - 1
        return 0, 1 if self is DType.BOOL else (1 << self.bits) - 1


BY_NAME = {dtype.value: dtype for dtype in DType}
INTEGERS = frozenset(dtype for dtype in DType if dtype.is_integer)
FLOATS = frozenset([DType.FLOAT32, DType.FLOAT64])
# The dtypes that a value of the IR can have.
SCALARS = INTEGERS | FLOATS | {DType.BOOL}
