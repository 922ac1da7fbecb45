"""``LogicalType``: what the numbers of a column mean, such as a timestamp or a string.

Stored pickles of ``Records`` name this class, so it never moves, and a new field needs a default.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

# The bits of `LogicalType.flags`.
ORDERED, NULLABLE = 1, 2
# The last letter of a format of Arrow's for each of its units of time.
_UNIT_LETTERS = {"s": "s", "ms": "m", "us": "u", "ns": "n"}
_NOT_A_TIME = np.iinfo(np.int64).min


class LogicalType(NamedTuple):
    """A type in the terms of Arrow's C data interface. It is immutable, and compares by value.

    The type of a column covers all its levels of lists. It only affects how the column is exported,
    so it stays right for any selection of the column's rows.
    """

    format: str
    name: str = ""
    flags: int = NULLABLE
    metadata: tuple[tuple[str, str], ...] = ()
    children: tuple[LogicalType, ...] = ()
    # If this is set, it is the type of the values, and `format` is that of their indices.
    dictionary: LogicalType | None = None
    # The values of an ordered dictionary, in their order: numbers, or the bytes of strings.
    categories: tuple[Any, ...] = ()


def from_numpy(column: Any) -> tuple[Any, LogicalType | None]:
    """Splits ``datetime64`` or ``timedelta64`` data into integers in its own unit, and their type.

    Any other object is returned unchanged, with ``None``. A unit that Arrow lacks, such as hours or
    months, becomes seconds or days. ``NaT`` is a ``ValueError``, as any other null is.
    """
    dtype = getattr(column, "dtype", None)
    if not isinstance(dtype, np.dtype) or dtype.kind not in "mM":
        return column, None
    unit, _ = np.datetime_data(dtype)
    if dtype.kind == "M" and unit in ("Y", "M", "W", "D"):
        unit, format = "D", "tdD"
    elif unit in (*_UNIT_LETTERS, "W", "D", "h", "m"):
        unit = unit if unit in _UNIT_LETTERS else "s"
        format = ("ts{}:" if dtype.kind == "M" else "tD{}").format(_UNIT_LETTERS[unit])
    else:
        raise TypeError(f"Arrow has no unit of time for {dtype}; convert it to s, ms, us or ns")
    times = np.asanyarray(column).astype(f"{dtype.kind}8[{unit}]", copy=False)
    integers = times.view(np.int64)
    if integers.size and integers.min() == _NOT_A_TIME:
        row = np.argwhere(np.atleast_1d(integers) == _NOT_A_TIME)[0, 0]
        raise ValueError(f"there is a null (NaT) at position {row}; fill or drop the nulls first")
    logical = LogicalType(format)
    for size in reversed(integers.shape[1:]):
        logical = LogicalType(f"+w:{size}", children=(logical._replace(name="item"),))
    return integers, logical
