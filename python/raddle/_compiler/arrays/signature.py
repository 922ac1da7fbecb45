"""What the code of a ``per_segment`` function depends on, and what a launch passes to it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from enum import Enum
from typing import Any, NamedTuple

# The value or the length of each argument, by its position. Only those compiled in are read.
Sizes = Sequence[Any] | Mapping[int, Any]


class Kind(Enum):
    # A positional Ragged. The detail is the first argument that has the same segments.
    SEQUENCES = "sequences"
    # A positional array.
    ROWS = "rows"
    # A keyword array. The detail is whether its first axis has length 1, and so broadcasts.
    WHOLE = "whole"
    WHOLE_RAGGED = "whole ragged"
    # A Ragged that has been taken apart. If it has a list for each group, the detail is the first
    # argument that has the same segments.
    LISTS = "lists"
    # A Records, of which the launch passes the length. The detail is the names of its fields.
    RECORDS = "records"
    # An array inside lists or records.
    COLUMN = "column"
    ZERO_DIMENSIONAL = "zero-dimensional"
    # An int or a float. The detail is whether it is Python's, and not NumPy's.
    NUMBER = "number"
    # A bool, a string, None, a dtype, or a tuple of them or of numbers. The detail is the value.
    CONSTANT = "constant"

    # Enum's own hash is written in Python, and every call hashes its signature.
    __hash__ = object.__hash__


class Argument(NamedTuple):
    # None for a positional argument.
    name: str | None
    kind: Kind
    dtype: Any
    # The shape without its first axis.
    row_shape: tuple[int, ...]
    is_contiguous: bool
    detail: Any
    # For a column inside an argument: the position of its lists or records, and its field.
    place: tuple[int, str | None] | None = None


class Source(Enum):
    """Where an argument of a launch comes from."""

    ARGUMENT = "argument"
    OFFSETS = "offsets"
    SHARED_OFFSETS = "shared_offsets"
    CAPTURED = "captured"
    RESULT = "result"
    LENGTHS = "lengths"
    RESULT_OFFSETS = "result_offsets"

    __hash__ = object.__hash__
