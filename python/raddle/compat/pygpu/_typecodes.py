"""pygpu's integer type codes and C type names for dtypes."""

from typing import Any

import numpy as np

SIZE, SSIZE = 24, 25
FIRST_REGISTERED = 512
_BUILT_IN = {
    0: "bool bool",
    1: "int8 byte",
    2: "uint8 ubyte",
    3: "int16 short",
    4: "uint16 ushort",
    5: "int32 int",
    6: "uint32 uint",
    7: "int64 long",
    8: "uint64 ulong",
    11: "float32 float",
    12: "float64 double",
    14: "complex64 cfloat",
    15: "complex128 cdouble",
    23: "float16 half",
    SIZE: "uint64 size",
    SSIZE: "int64 ssize",
}
_TYPES: dict[int, tuple[np.dtype[Any], str]] = {
    code: (np.dtype(names.split()[0]), f"ga_{names.split()[1]}")
    for code, names in _BUILT_IN.items()
}


def dtype_to_typecode(dtype: Any) -> int:
    if isinstance(dtype, int) and dtype in _TYPES:
        return dtype
    wanted = np.dtype(dtype).newbyteorder("=")
    for code, (own, _) in _TYPES.items():
        if own == wanted:
            return code
    raise ValueError(f"pygpu has no type for {wanted}")


def dtype_to_ctype(dtype: Any) -> str:
    return _TYPES[dtype_to_typecode(dtype)][1]


def as_dtype(dtype: Any) -> np.dtype[Any]:
    """Converts a type code, or anything that ``np.dtype`` accepts, to a dtype."""
    return _TYPES[dtype_to_typecode(dtype)][0]


def register_dtype(dtype: Any, cname: str) -> None:
    """Gives a dtype a C name. Arrays still hold only raddle's own dtypes."""
    _TYPES[FIRST_REGISTERED + len(_TYPES)] = (np.dtype(dtype), cname)
