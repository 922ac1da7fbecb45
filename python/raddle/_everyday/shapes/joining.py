"""Joining arrays side by side, end to end and in blocks."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from raddle._api.broadcasting import on_one_device
from raddle._api.creation import empty
from raddle._everyday.shapes.dimensions import with_depth, with_rank
from raddle._everyday.shapes.operands import Casting
from raddle._raddle import Array, concat, result_type

if TYPE_CHECKING:
    from raddle._api.argument_types import ArrayLike, DTypeLike


def _parts(function: str, arrays: Sequence[ArrayLike] | Array) -> list[Array]:
    if not hasattr(arrays, "__getitem__"):
        kind = type(arrays).__name__
        raise TypeError(f"{function}: the arrays to stack must be a sequence, not a {kind}")
    return on_one_device(list(arrays))


def vstack(
    tup: Sequence[ArrayLike] | Array,
    *,
    dtype: DTypeLike | None = None,
    casting: Casting = "same_kind",
) -> Array:
    """Joins arrays along their first axis. A vector counts as a row."""
    parts = [with_rank(x, 2) for x in _parts("vstack", tup)]
    return concat(parts, dtype=dtype, casting=casting)


def hstack(
    tup: Sequence[ArrayLike] | Array,
    *,
    dtype: DTypeLike | None = None,
    casting: Casting = "same_kind",
) -> Array:
    """Joins arrays along their second axis, or vectors end to end."""
    parts = [with_rank(x, 1) for x in _parts("hstack", tup)]
    return concat(parts, 1 if parts and parts[0].ndim > 1 else 0, dtype=dtype, casting=casting)


def dstack(tup: Sequence[ArrayLike] | Array) -> Array:
    """Joins arrays along their third axis, after ``atleast_3d``."""
    return concat([with_depth(x) for x in _parts("dstack", tup)], 2)


def column_stack(tup: Sequence[ArrayLike] | Array) -> Array:
    """Joins arrays along their second axis. A vector counts as a column."""
    return concat([x if x.ndim > 1 else x.reshape(-1, 1) for x in _parts("column_stack", tup)], 1)


def append(arr: ArrayLike, values: ArrayLike, axis: int | None = None) -> Array:
    """A copy of ``arr`` followed by ``values``. Without ``axis``, both are flattened."""
    return concat(on_one_device([arr, values]), axis)


def _leaves(nested: Any, path: tuple[int, ...]) -> list[tuple[tuple[int, ...], Any]]:
    """Returns each array of the nested lists, with the indices that lead to it."""
    if isinstance(nested, tuple):
        raise TypeError(f"block: {_spell(path)} is a tuple, but only lists can arrange blocks")
    if not isinstance(nested, list):
        return [(path, nested)]
    if not nested:
        raise ValueError(f"block: the list at {_spell(path)} cannot be empty")
    return [leaf for nth, item in enumerate(nested) for leaf in _leaves(item, (*path, nth))]


def _spell(path: tuple[int, ...]) -> str:
    return "arrays" + "".join(f"[{nth}]" for nth in path)


def _lay_out(
    blocks: list[tuple[tuple[int, ...], Array]], axis: int
) -> tuple[list[int], list[tuple[slice, ...]]]:
    """Returns the shape that the blocks fill, and the slices of each from ``axis`` onwards."""
    if not blocks[0][0]:
        return list(blocks[0][1].shape), [()]
    groups: dict[int, list[tuple[tuple[int, ...], Array]]] = {}
    for path, x in blocks:
        groups.setdefault(path[0], []).append((path[1:], x))
    total: list[int] = []
    places: list[tuple[slice, ...]] = []
    for group in groups.values():
        lengths, inner = _lay_out(group, axis + 1)
        total = total or [*lengths[:axis], 0, *lengths[axis + 1 :]]
        start = total[axis]
        if [*lengths[:axis], start, *lengths[axis + 1 :]] != total:
            raise ValueError(
                f"block: the shapes {tuple(total)} and {tuple(lengths)} cannot be joined along "
                f"axis {axis}"
            )
        total[axis] += lengths[axis]
        places += [(slice(start, total[axis]), *place) for place in inner]
    return total, places


def block(arrays: Any) -> Array:
    """Assembles nested lists of blocks. The innermost lists run along the last axis."""
    paths, leaves = zip(*_leaves(arrays, ()), strict=True)
    depth = len(paths[0])
    for path in paths:
        if len(path) != depth:
            raise ValueError(
                f"block: list depths are mismatched: {_spell(paths[0])} is at depth {depth}, "
                f"but {_spell(path)} is at depth {len(path)}"
            )
    parts = on_one_device(leaves)
    rank = max(depth, *(x.ndim for x in parts))
    parts = [with_rank(x, rank) for x in parts]
    lengths, places = _lay_out(list(zip(paths, parts, strict=True)), rank - depth)
    is_fortran = all(x.flags.f_contiguous for x in parts) and not all(
        x.flags.c_contiguous for x in parts
    )
    result = empty(lengths, result_type(*parts), "F" if is_fortran else "C", device=parts[0].device)
    for place, x in zip(places, parts, strict=True):
        result[(..., *place)] = x
    return result
