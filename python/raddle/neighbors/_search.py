"""``radius`` and ``knn``. This module converts the arguments, and the extension checks them."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any, Literal, SupportsFloat, SupportsIndex, overload

import numpy as np

from raddle._raddle import Array, Batch, _nearest_neighbors, _neighbors_within, _operand
from raddle._ragged import Ragged

if TYPE_CHECKING:
    from collections.abc import Sequence

    from raddle._api.argument_types import ArrayLike

_MAX_COUNT = 2**63 - 1


@overload
def radius(
    points: ArrayLike | Ragged,
    r: SupportsFloat,
    *,
    queries: ArrayLike | Ragged | None = None,
    cell: ArrayLike | None = None,
    periodic: bool | Sequence[bool] | ArrayLike = True,
    max_neighbors: SupportsIndex | None = None,
    return_shifts: Literal[False] = False,
) -> Ragged: ...
@overload
def radius(
    points: ArrayLike | Ragged,
    r: SupportsFloat,
    *,
    queries: ArrayLike | Ragged | None = None,
    cell: ArrayLike | None = None,
    periodic: bool | Sequence[bool] | ArrayLike = True,
    max_neighbors: SupportsIndex | None = None,
    return_shifts: Literal[True],
) -> tuple[Ragged, Ragged]: ...
def radius(
    points: ArrayLike | Ragged,
    r: SupportsFloat,
    *,
    queries: ArrayLike | Ragged | None = None,
    cell: ArrayLike | None = None,
    periodic: bool | Sequence[bool] | ArrayLike = True,
    max_neighbors: SupportsIndex | None = None,
    return_shifts: bool = False,
) -> Ragged | tuple[Ragged, Ragged]:
    """For each query, the rows of the points that are nearer than ``r``, in ascending order.

    ``points`` has shape ``(n, d)``, or is a ``Ragged`` of such clouds, which are searched one by
    one. Without ``queries``, the points are the queries, and a point is not its own neighbour.
    ``max_neighbors`` keeps the nearest, with ties by row.

    ``cell`` has a lattice vector in each row, or is one such matrix for each cloud. ``periodic``
    says which of those vectors repeat. With ``return_shifts``, the result is
    ``(neighbors, shifts)``, and the vector to a neighbour is
    ``points[j] + shift @ cell - points[i]``.
    """
    is_number = getattr(r, "ndim", 0) == 0 and hasattr(r, "__float__")
    if not is_number or isinstance(r, str | bytes | np.complexfloating):
        raise TypeError(f"radius: r must be one real number, not {type(r).__name__}")
    most = None if max_neighbors is None else _count(max_neighbors, "radius", "max_neighbors")
    clouds, sought, lattice = _operands("radius", points, queries, cell)
    neighbors, shifts = _neighbors_within(
        clouds, float(r), sought, lattice, _flags(periodic), most, bool(return_shifts)
    )
    return Ragged._of(neighbors) if shifts is None else (Ragged._of(neighbors), Ragged._of(shifts))


def knn(
    points: ArrayLike | Ragged, k: SupportsIndex, *, queries: ArrayLike | Ragged | None = None
) -> Ragged:
    """For each query, the rows of the ``k`` nearest points: nearest first, with ties by row.

    ``points`` and ``queries`` are as in ``radius``. A cloud with fewer points gives what it has.
    """
    count = _count(k, "knn", "k")
    clouds, sought, _ = _operands("knn", points, queries, None)
    return Ragged._of(_nearest_neighbors(clouds, count, sought))


def _count(value: SupportsIndex, function: str, name: str) -> int:
    try:
        count = operator.index(value)
    except TypeError:
        raise TypeError(f"{function}: {name} must be an integer, not {value!r}") from None
    if count < 0:
        raise ValueError(f"{function}: {name} is {count}, but must be at least 0")
    return min(count, _MAX_COUNT)


def _flags(periodic: Any) -> bool | list[bool]:
    if isinstance(periodic, bool):
        return periodic
    flags = np.asarray(periodic)
    if flags.ndim > 1 or flags.dtype.kind not in "biu" or ((flags != 0) & (flags != 1)).any():
        raise ValueError(f"radius: periodic must be a bool, or one for each axis, not {periodic!r}")
    return bool(flags) if flags.ndim == 0 else [bool(flag) for flag in flags]


def _operands(function: str, points: Any, queries: Any, cell: Any) -> tuple[Any, Any, Array | None]:
    """Converts the arguments. Those that are not raddle's follow the device of those that are."""
    device = next((x.device for x in (points, queries) if isinstance(x, Array | Ragged)), None)
    clouds = _clouds(function, "points", points, device)
    device = (clouds.values if isinstance(clouds, Batch) else clouds).device
    sought = None if queries is None else _clouds(function, "queries", queries, device)
    # The cells are checked on the host, so they need not travel to a GPU first.
    return clouds, sought, None if cell is None else _operand(cell, "cpu")


def _clouds(function: str, name: str, points: Any, device: Any) -> Array | Batch:
    if not isinstance(points, Ragged):
        return points if isinstance(points, Array) else _operand(points, device)
    if not isinstance(points.values, Array):
        raise TypeError(
            f"{function}: {name} must be lists of points, not of {type(points.values).__name__}"
        )
    return points._batch
