"""``diff``: the differences between adjacent elements."""

from __future__ import annotations

from typing import TYPE_CHECKING

from raddle._raddle import Array, _diff, asarray, concat

if TYPE_CHECKING:
    from raddle._api.argument_types import ArrayLike


def diff(
    x: ArrayLike,
    /,
    n: int = 1,
    axis: int = -1,
    prepend: ArrayLike | None = None,
    append: ArrayLike | None = None,
) -> Array:
    """Each element minus the previous element along ``axis``, repeated ``n`` times.

    ``prepend`` and ``append`` are first joined to the ends of that axis.
    """
    x = asarray(x)
    if n and x.ndim and (prepend is not None or append is not None):
        edge = tuple(1 if own == axis % x.ndim else length for own, length in enumerate(x.shape))
        parts = [
            asarray(part, device=x.device) for part in (prepend, x, append) if part is not None
        ]
        x = concat([part if part.ndim else part.broadcast_to(edge) for part in parts], axis)
    return _diff(x, n, axis)
