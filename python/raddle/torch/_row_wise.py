"""The operators that give a row for each index or each input row: gather, broadcast and cumsum.

Each is linear, so its tangent is the same operator, and its gradient is the transposed operator.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

import raddle as rd
from raddle._raddle import _reduce_into, _take_into
from raddle.torch._groups import check_integers, count_as_shape, plan_of
from raddle.torch._linear_backward import broadcast_into
from raddle.torch._memory import as_array, copy_to_tensor
from raddle.torch._operators import check_rows, result_dtype, segment_reduce
from raddle.torch._registration import Function, Operator, differentiate_by, operator
from raddle.torch._transposed import cached_uses


def _fake_gather_rows(values: Tensor, indices: Tensor) -> Tensor:
    check_integers("gather: indices", indices)
    check_rows(values, indices)
    return values.new_empty((indices.shape[0], *values.shape[1:]))


@operator(_fake_gather_rows, columnwise=["values"])
def gather_rows(values: Tensor, indices: Tensor) -> Tensor:
    """Returns ``values[indices]``, for a vector of indices."""
    out = _fake_gather_rows(values, indices)
    _take_into(as_array(out), as_array(values), as_array(indices))
    return out


def _fake_gather_rows_backward(dy: Tensor, indices: Tensor, table: Tensor) -> Tensor:
    return dy.new_empty((table.shape[0], *dy.shape[1:]))


@operator(_fake_gather_rows_backward, columnwise=["dy"])
def gather_rows_backward(dy: Tensor, indices: Tensor, table: Tensor) -> Tensor:
    """Sums the rows of ``dy`` that have each index.

    ``table`` is the number of rows to return, encoded by ``count_as_shape``.
    """
    out = _fake_gather_rows_backward(dy, indices, table)
    uses = cached_uses(indices, len(table), dy.device)
    options = uses.order, None, None, None
    _reduce_into(as_array(out), as_array(dy), uses.segments, "sum", options)
    return out


def _fake_broadcast(per_group: Tensor, offsets: Tensor, ids: Tensor | None, rows: Tensor) -> Tensor:
    count = offsets.shape[0] - 1
    torch._check_value(
        per_group.dim() > 0 and per_group.shape[0] == count,
        lambda: (
            f"segment_broadcast: there are {count} segments,"
            f" but the tensor to repeat has shape {tuple(per_group.shape)}"
        ),
    )
    return per_group.new_empty((rows.shape[0], *per_group.shape[1:]))


@operator(_fake_broadcast, columnwise=["per_group"])
def segment_broadcast(
    per_group: Tensor, offsets: Tensor, ids: Tensor | None, rows: Tensor
) -> Tensor:
    """Copies row ``g`` of ``per_group`` to every row of group ``g``.

    ``rows`` is the number of rows in all groups, encoded by ``count_as_shape``.
    """
    out = _fake_broadcast(per_group, offsets, ids, rows)
    broadcast_into(as_array(out), as_array(per_group), plan_of(offsets, ids))
    return out


def _fake_cumsum(values: Tensor, offsets: Tensor, ids: Tensor | None, reverse: bool) -> Tensor:
    check_rows(values, None, ids=ids)
    return values.new_empty(values.shape, dtype=result_dtype("sum", values.dtype, None))


@operator(_fake_cumsum, columnwise=["values"])
def segment_cumsum(values: Tensor, offsets: Tensor, ids: Tensor | None, reverse: bool) -> Tensor:
    plan = plan_of(offsets, ids)
    return copy_to_tensor(rd.segment_cumsum(as_array(values), plan, reverse=reverse))


def _differentiate_linear(op: Operator, transposed: Function) -> None:
    """Gives formulas to ``op``, which is linear in its first operand.

    ``transposed(dy, rows, *others)`` gets the length of that operand, and the other operands.
    """

    def save(ctx: Any, result: Tensor, values: Tensor, *others: Any) -> None:
        tensors = [x for x in others if not isinstance(x, bool)]
        ctx.rows, ctx.flags = values.shape[0], others[len(tensors) :]
        ctx.save_for_backward(*tensors)
        ctx.save_for_forward(*tensors)

    def vjp(ctx: Any, dy: Tensor, needed: Sequence[bool]) -> tuple[Tensor | None, ...]:
        others = *ctx.saved_tensors, *ctx.flags
        return transposed(dy, ctx.rows, *others), *[None] * len(others)

    def jvp(ctx: Any, saved: Sequence[Any], d_values: Tensor, *_: Any) -> Tensor:
        return op(d_values, *saved, *ctx.flags)

    differentiate_by(op, save, vjp, jvp)


_differentiate_linear(
    gather_rows,
    lambda dy, rows, indices: gather_rows_backward(dy, indices, count_as_shape(rows, dy)),
)
_differentiate_linear(gather_rows_backward, lambda dy, _, indices, table: gather_rows(dy, indices))
_differentiate_linear(
    segment_broadcast,
    lambda dy, _, offsets, ids, rows: segment_reduce(dy, offsets, ids, "sum", *[None] * 5, False),
)
_differentiate_linear(
    segment_cumsum,
    lambda dy, _, offsets, ids, reverse: segment_cumsum(dy, offsets, ids, not reverse),
)
