"""Lines up operands with the leaves of lists, for elementwise functions and assignment."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from raddle._raddle import Array, Segments, _allocate_like, _operand, flatnonzero
from raddle._ragged.column import Composite, repeat_rows
from raddle._ragged.nesting import Lists, SomeLists


def map_rows(function: Callable[..., Any], operands: Sequence[Any], out: object = None) -> Any:
    """Applies an elementwise function to operands of which at least one is a ``Ragged``."""
    if out is not None and not isinstance(out, Lists):
        raise TypeError(f"out must be a Ragged, as an operand is, not {type(out).__name__}")
    model, arrays = align_all(operands, out)
    if out is None:
        return model._with_leaves(function(*arrays))
    function(*arrays, out=out._leaves)
    return out


def align_all(operands: Sequence[Any], out: Lists | None = None) -> tuple[Lists, list[Any]]:
    """Returns the lists that the result will have, and operands that broadcast as plain arrays."""
    all_lists = [operand for operand in (out, *operands) if isinstance(operand, Lists)]
    ndim = max(lists._numbers("Ragged")[0].ndim for lists in all_lists)
    model = all_lists[0] if out is not None or len(all_lists) == 1 else max(all_lists, key=_detail)
    return model, [aligned(operand, model, ndim) for operand in operands]


def _detail(lists: Lists) -> tuple[int, int]:
    """Orders operands so that the others broadcast to the greatest."""
    innermost = lists._innermost
    return lists.depth, -len(innermost.values) if innermost._has_kept_axis else 1


def aligned(operand: Any, model: Lists, ndim: int) -> Any:
    """Returns ``operand`` in a form that broadcasts against leaves that have ``ndim`` axes."""
    if isinstance(operand, Lists):
        operand._numbers("Ragged")
        if operand.depth > model.depth:
            raise ValueError(
                f"Ragged: an operand of depth {operand.depth} does not fit depth {model.depth}"
            )
        leaves = rows_like(operand, model)
        # Rows broadcast against rows, so new axes go after the first rather than before it.
        added = ndim - leaves.ndim
        return leaves.expand_dims(range(1, 1 + added)) if added > 0 else leaves
    if isinstance(operand, str):
        raise TypeError(f"Ragged: functions work on each number, so {operand!r} is no operand")
    if not hasattr(operand, "__len__"):
        return operand
    array, rows = _operand(operand, model.device), len(model._leaves)
    if array.ndim == ndim and _has_a_row_for_each_list(array, model):
        raise ValueError(
            f"Ragged: shape {array.shape} has one entry for each of the {len(array)} lists, but a"
            " plain array lines up with the rows. Pass a Ragged operand: r.broadcast(x) for a value"
            " per list, as segment_broadcast gives it, or Ragged(x, r.segments) for a value per row"
        )
    if array.ndim > ndim or (array.ndim == ndim and rows == 1 != len(array)):
        raise ValueError(
            f"Ragged: shape {array.shape} would add rows or axes to {rows} rows of {ndim - 1} axes"
        )
    return array


def assignable(value: Any, model: Lists, ndim: int) -> Any:
    """Like ``aligned``, but host data stays as it is, so that the write checks that it fits."""
    array = aligned(value, model, ndim)
    return array if isinstance(value, Lists) else value


def _has_a_row_for_each_list(array: Array, model: Lists) -> bool:
    """Whether ``array`` may be meant for the lists of a level, which would change a result."""
    is_as_long = False
    for level in model._levels():
        is_as_long |= len(array) == len(level) != 1
        if is_as_long and (level.segments.lengths != 1).any():
            return True
    return False


def rows_like(operand: Lists, model: Lists) -> Any:
    """Returns a column with a row for each of the model's leaves.

    The operand's levels match the model's from the outside. If it has fewer, its leaves repeat.
    """
    column: Any = operand
    for level in model._levels():
        if not isinstance(column, Lists):
            column = repeat_rows(column, level.segments)
        elif column._has_kept_axis and not column._batch.shares_segments(level._batch):
            column = repeat_kept(column, level)
        else:
            level._batch.check_same_lengths(column._batch)
            column = column.values
    return column


def repeat_kept(kept: Lists, model: Lists) -> Any:
    """Repeats the one row of each list. A list may lack it if the model's list is empty too."""
    if len(kept) != len(model):
        raise ValueError(f"Ragged: one batch has {len(model)} sequences and the other {len(kept)}")
    if len(kept.values) == len(kept):
        return repeat_rows(kept.values, model.segments)
    has_row, lengths = kept.segments.lengths > 0, model.segments.lengths
    missing = flatnonzero(~has_row & (lengths > 0))
    if len(missing):
        raise ValueError(
            f"Ragged: list {int(missing[0])} was empty when it was reduced, so it has no value to"
            " broadcast; pass empty= to the reduction"
        )
    return repeat_rows(kept.values, Segments.from_lengths(lengths[has_row]))


def broadcast(lists: SomeLists, per_list: Any) -> SomeLists:
    """Repeats each row of ``per_list`` for every leaf of its list."""
    if isinstance(per_list, Lists):
        if per_list.depth - per_list._innermost._has_kept_axis >= lists.depth:
            raise ValueError(
                f"Ragged.broadcast: a value for each list has a depth below {lists.depth},"
                f" not {per_list.depth}"
            )
        return lists._with_leaves(rows_like(per_list, lists))
    column = as_column(per_list, lists)
    if (isinstance(column, Array) and not column.ndim) or len(column) != len(lists):
        found = f"shape {column.shape}" if isinstance(column, Array) else f"{len(column)} rows"
        hint = "; give a value for each inner list as a Ragged" if lists.depth > 1 else ""
        raise ValueError(f"Ragged.broadcast: there are {len(lists)} lists, but {found}{hint}")
    for level in lists._levels():
        column = repeat_rows(column, level.segments)
    return lists._with_leaves(column)


def as_column(given: Any, model: Lists) -> Any:
    """Converts host data to an array on the model's device. A column must be there already."""
    column = given if isinstance(given, Composite) else _operand(given, model.device)
    if column.device != model.device:
        raise ValueError(
            f"Ragged: the lists are on {model.device}, but an operand is on {column.device};"
            " move it with to_device"
        )
    return column


def allocate_like(arguments: tuple[Any, ...]) -> Any:
    """Implements ``zeros_like`` and its relatives, given the arguments of ``_allocate_like``."""
    function, model, dtype, order, shape, device, fill = arguments
    if shape is not None:
        raise TypeError(f"{function}: a Ragged takes no shape")
    leaves, _ = model._numbers(function)
    fill = assignable(fill, model, leaves.ndim)
    return model._with_leaves(_allocate_like(function, leaves, dtype, order, None, device, fill))
