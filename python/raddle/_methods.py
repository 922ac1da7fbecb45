"""The methods of ``Array`` that are functions under another spelling."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from raddle import _numpy_dispatch, _raddle
from raddle._api import elementwise, reductions, sorting
from raddle._interchange.arrow import writing
from raddle._raddle import Array

if TYPE_CHECKING:
    from raddle._typing import ArrayLike


def clip(
    self: Array,
    min: ArrayLike | None = None,
    max: ArrayLike | None = None,
    out: ArrayLike | None = None,
) -> Array:
    """Each element, but at least ``min`` and at most ``max``."""
    return _raddle.clip(self, min, max, out)


def conj(self: Array) -> Array:
    """The complex conjugate."""
    return elementwise.conj(self)


def dot(self: Array, other: ArrayLike, /, out: ArrayLike | None = None) -> Array:
    """``raddle.dot(self, other)``."""
    return _raddle.dot(self, other, out)


def repeat(self: Array, repeats: ArrayLike, axis: int | None = None) -> Array:
    """Each element along ``axis``, or of the flattened array, as often as ``repeats`` says."""
    return _raddle.repeat(self, repeats, axis)


def round(self: Array, decimals: int = 0, out: ArrayLike | None = None) -> Array:
    """The nearest multiples of ``10 ** -decimals``, or of two the even one."""
    return _raddle.round(self, decimals, out)


def searchsorted(
    self: Array,
    v: ArrayLike,
    side: Literal["left", "right"] = "left",
    sorter: ArrayLike | None = None,
) -> Array:
    """Where each of ``v`` would go in this sorted vector."""
    return _raddle.searchsorted(self, v, side, sorter)


def sort(
    self: Array,
    axis: int = -1,
    kind: str | None = None,
    *,
    descending: bool = False,
    stable: bool | None = True,
) -> None:
    """Sorts the array in place, along ``axis``."""
    self[...] = sorting.sort(self, axis, descending=descending)


def __sizeof__(self: Array) -> int:
    """It counts the elements in the host's memory, shared or not, for schedulers such as Dask."""
    return object.__sizeof__(self) + (self.nbytes if self.device == "cpu" else 0)


def __arrow_c_array__(self: Array, requested_schema: object = None) -> tuple[object, object]:
    """An Arrow column with a fixed-size list for each axis after the first."""
    return writing.export(self, None, requested_schema)


def _pandas_kind(self: Array) -> str:
    """pandas takes an array for a mask only if it has this tag. Without it, ``frame.iloc[mask]``
    reads the bools as the positions 0 and 1."""
    if self.dtype != bool or self.ndim == 0:
        raise AttributeError("_typ")
    return "npy_extension"


def attach() -> None:
    names = "all any argmax argmin cumprod cumsum max mean min prod std sum var".split()  # noqa: SIM905
    own = [clip, conj, dot, repeat, round, searchsorted, sort, sorting.argsort]
    own += [__sizeof__, __arrow_c_array__]
    methods = {method.__name__: method for method in own} | {
        "conjugate": conj,
        # pandas reads the arrays that have its tag through `to_numpy`.
        "_typ": property(_pandas_kind),
        "to_numpy": Array.numpy,
        "__array_function__": _numpy_dispatch.array_function,
    }
    for name, method in (methods | {name: getattr(reductions, name) for name in names}).items():
        setattr(Array, name, method)
