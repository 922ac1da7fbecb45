"""``torch.dtype``, ``torch.device`` and ``torch.Size``."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

COVERAGE = (
    "PyTorch 1.0's indexing, gathers and scatters, with basic creation,"
    " shapes and arithmetic, and no autograd"
)


class dtype:
    def __init__(self, name: str) -> None:
        self.numpy = np.dtype(name)
        self.is_floating_point = self.numpy.kind == "f"

    def __repr__(self) -> str:
        return f"torch.{self.numpy}"


# The dtypes by the C-style name that is used in `x.long()` and `LongTensor`.
BY_C_NAME = {
    "byte": dtype("uint8"),
    "char": dtype("int8"),
    "short": dtype("int16"),
    "int": dtype("int32"),
    "long": dtype("int64"),
    "half": dtype("float16"),
    "float": dtype("float32"),
    "double": dtype("float64"),
}
BY_NUMPY = {own.numpy: own for own in BY_C_NAME.values()}
_default = [BY_C_NAME["float"]]


def get_default_dtype() -> dtype:
    return _default[0]


def set_default_dtype(d: dtype) -> None:
    if not d.is_floating_point:
        raise TypeError(f"set_default_dtype: the dtype must be a floating-point type, not {d}")
    _default[0] = d


class device:
    """A device name. Any name is accepted, but tensors always use raddle's default device."""

    def __init__(self, type: str, index: int | None = None) -> None:
        self.type, _, number = type.partition(":")
        self.index = int(number) if number else index

    def __repr__(self) -> str:
        return self.type if self.index is None else f"{self.type}:{self.index}"

    def __eq__(self, other: object) -> bool:
        return str(self) == str(other)

    def __hash__(self) -> int:
        return hash(str(self))


class Size(tuple[int, ...]):
    def __add__(self, other: Any) -> Size:
        return Size((*self, *other))

    def __repr__(self) -> str:
        return f"torch.Size({list(self)})"


def sizes(given: tuple[Any, ...]) -> list[int]:
    """Returns the shape from the arguments of ``f(2, 3)`` or ``f((2, 3))``."""
    return list(given[0] if len(given) == 1 and isinstance(given[0], Sequence) else given)
