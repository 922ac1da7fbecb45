"""Stands in for the package ``numba`` when Numba is not installed. Defines only the types."""

from __future__ import annotations

from typing import Any, NamedTuple

from raddle._compiler.ir.dtypes import BY_NAME
from raddle.compat._wrappers import unsupported_getattr

__path__: list[str] = []


class Signature(NamedTuple):
    return_type: Type
    args: tuple[Type, ...]


class Type:
    def __init__(self, name: str, ndim: int = 0) -> None:
        self.name = self.dtype = name
        self.ndim = ndim

    def __getitem__(self, axes: Any) -> Type:
        return Type(self.name, len(axes) if isinstance(axes, tuple) else 1)

    def __call__(self, *args: Type) -> Signature:
        return Signature(self, args)


globals().update({name: Type(name) for name in [*BY_NAME, "void"] if name != "bool"})
boolean, intp, uintp, double = map(Type, ["bool", "int64", "uint64", "float64"])
__getattr__ = unsupported_getattr("numba", "number types, hsa and roc; install Numba for the rest")
