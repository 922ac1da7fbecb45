"""The operators ``torch.ops.raddle.segment_*``.

Each has a kernel, which calls raddle, and a fake kernel, which only gives shapes and dtypes.
``offsets`` and ``ids`` are the fields of a ``Groups``. ``_derivatives`` adds the autograd formulas.
"""

from __future__ import annotations

import functools
from typing import Any

import torch
from torch import Tensor
from torch.types import Number

import raddle as rd
from raddle._raddle import (
    _gradients_into,
    _reduce_backward,
    _softmax_backward_into,
    _softmax_into,
)
from raddle.torch._groups import check_integers, plan_of
from raddle.torch._linear_backward import LinearBackward, kept_rows
from raddle.torch._memory import as_array, beside, copy_to_tensor, dtype_name
from raddle.torch._registration import operator, without_derivative
from raddle.torch._transposed import (
    cached_uses,
    is_worth_caching,
    uses_of_all_rows,
    uses_of_used_rows,
    without_negatives,
)
from raddle.torch._weighted import reduce_into

LINEAR = ("sum", "mean")


@functools.cache
def result_dtype(op: str, values: torch.dtype, weights: torch.dtype | None) -> torch.dtype:
    """Finds a reduction's result dtype by reducing one element. Raises if raddle refuses ``op``."""

    def one(dtype: torch.dtype) -> rd.Array:
        return rd.ones(1, dtype_name(dtype), device="cpu")

    group = rd.Segments.from_lengths(rd.ones(1, rd.int64, device="cpu"))
    result = rd.segment_reduce(one(values), group, op, weights=weights and one(weights))
    return getattr(torch, result.dtype.name)


def _inexact_like(tensor: Tensor) -> Tensor:
    """Returns an uninitialized tensor like ``tensor``, but float64 for integers and bools."""
    is_inexact = tensor.is_floating_point() or tensor.is_complex()
    return tensor.new_empty(tensor.shape, dtype=tensor.dtype if is_inexact else torch.float64)


def check_rows(values: Tensor, indices: Tensor | None, **per_row: Tensor | None) -> None:
    """Checks the operands' shapes in a fake kernel. In a real kernel, raddle does the checking."""
    if values.dim() == 0:
        raise ValueError("values is 0-d, but needs an axis of rows")
    rows = values.shape[0] if indices is None else indices.numel()
    for name, operand in {"indices": indices, **per_row}.items():
        if operand is not None:
            message = f"{name} has shape {tuple(operand.shape)}, but needs one number for each row"
            torch._check_value(operand.dim() == 1 and operand.shape[0] == rows, message.__str__)


def _has_heads(weights: Tensor | None) -> bool:
    return weights is not None and weights.dim() > 1


def _empty_result(
    values: Tensor, offsets: Tensor, op: str, weights: Tensor | None = None
) -> Tensor:
    dtype = result_dtype(op, values.dtype, None if weights is None else weights.dtype)
    return values.new_empty((offsets.shape[0] - 1, *values.shape[1:]), dtype=dtype)


def _fake_reduce(
    values: Tensor,
    offsets: Tensor,
    ids: Tensor | None,
    op: str,
    indices: Tensor | None,
    weights: Tensor | None,
    where: Tensor | None,
    *_: Any,
) -> Tensor:
    check_rows(
        values, indices, ids=ids, weights=None if _has_heads(weights) else weights, where=where
    )
    if weights is not None and weights.dim() > 1:
        if indices is not None:
            check_integers("segment_reduce: indices", indices)
        rows = values.shape[0] if indices is None else indices.shape[0]
        torch._check_value(
            weights.shape == (rows, *values.shape[1 : weights.dim()]),
            lambda: (
                f"segment_reduce: weights has shape {tuple(weights.shape)}, but needs {rows} rows,"
                f" and then leading axes of a row of shape {tuple(values.shape[1:])}"
            ),
        )
    return _empty_result(values, offsets, op, weights)


@operator(_fake_reduce, columnwise=["values"], vectors=["weights"])
def segment_reduce(
    values: Tensor,
    offsets: Tensor,
    ids: Tensor | None,
    op: str,
    indices: Tensor | None,
    weights: Tensor | None,
    where: Tensor | None,
    empty_row: Tensor | None,
    empty: Number | None,
    sparse: bool,
) -> Tensor:
    """Reduces each group. An empty group gives ``empty_row`` or ``empty``.

    Only the autograd formula reads ``sparse``.
    """
    array, plan = as_array(values), plan_of(offsets, ids)
    if _has_heads(weights):
        out = _fake_reduce(values, offsets, ids, op, indices, weights, where)
    else:
        out = _empty_result(values, offsets, op, weights)
    fill_value = empty if empty_row is None else as_array(empty_row)
    options = as_array(indices), as_array(weights), as_array(where), fill_value
    reduce_into(as_array(out), array, plan, op, options)
    return out


def _gradient_for(operand: Tensor | None, is_needed: bool, values: Tensor) -> Tensor:
    """Allocates the gradient of ``operand``.

    An absent or unneeded gradient has no rows, but keeps the column axes for the ``vmap`` rule.
    """
    if operand is None or not is_needed:
        return values.new_empty((0, *values.shape[1:]))
    return _inexact_like(operand)


def _fake_reduce_backward(
    dy: Tensor,
    values: Tensor,
    offsets: Tensor,
    ids: Tensor | None,
    op: str,
    indices: Tensor | None,
    weights: Tensor | None,
    where: Tensor | None,
    result: Tensor | None,
    needs_values: bool,
    needs_weights: bool,
) -> tuple[Tensor, Tensor]:
    return _gradient_for(values, needs_values, values), _gradient_for(
        weights, needs_weights, values
    )


@operator(_fake_reduce_backward, columnwise=["dy", "values", "result"], unless=["weights"])
def segment_reduce_backward(
    dy: Tensor,
    values: Tensor,
    offsets: Tensor,
    ids: Tensor | None,
    op: str,
    indices: Tensor | None,
    weights: Tensor | None,
    where: Tensor | None,
    result: Tensor | None,
    needs_values: bool,
    needs_weights: bool,
) -> tuple[Tensor, Tensor]:
    """Returns the gradients of ``values`` and ``weights``, if they are needed.

    ``result`` is the forward result of ``max`` or ``min``, passed to avoid computing it again.
    """
    d_values = _gradient_for(values, needs_values, values)
    d_weights = _gradient_for(weights, needs_weights, values)
    operands = as_array(values), plan_of(offsets, ids), op, as_array(indices), as_array(weights)
    has_cached_plan = indices is not None and where is None and is_worth_caching(indices)
    needs_all = needs_values and (weights is None or needs_weights)
    if op in LINEAR and (has_cached_plan or _has_heads(weights) or not needs_all):
        steps = LinearBackward(as_array(dy), *operands, as_array(where))
        if needs_values:
            uses = None
            if has_cached_plan:
                uses = cached_uses(indices, len(values), values.device)
            elif steps.indices is not None:
                uses = uses_of_all_rows(steps.indices, len(values))
            steps.store_values_gradient(as_array(d_values), uses)
        if needs_weights and weights is not None:
            steps.store_weights_gradient(as_array(d_weights))
    elif needs_values:
        backward = _reduce_backward(*operands, as_array(result), as_array(where))
        found = _gradients_into(as_array(d_values), backward, as_array(dy))
        d_weights = d_weights if found is None else copy_to_tensor(found)
    return d_values, d_weights


def _rows_like(values: Tensor, count: int) -> Tensor:
    return _inexact_like(values.new_empty(()).expand(count, *values.shape[1:]))


def _fake_reduce_sparse_backward(
    dy: Tensor, values: Tensor, *args: Any
) -> tuple[Tensor, Tensor, Tensor]:
    *_, weights, _, _, needs_weights = args
    used = torch.library.get_ctx().new_dynamic_size()
    rows = dy.new_empty(used, dtype=torch.int64)
    return rows, _rows_like(values, used), _gradient_for(weights, needs_weights, values)


@operator(_fake_reduce_sparse_backward)
def segment_reduce_sparse_backward(
    dy: Tensor,
    values: Tensor,
    offsets: Tensor,
    ids: Tensor | None,
    op: str,
    indices: Tensor,
    weights: Tensor | None,
    where: Tensor | None,
    result: Tensor | None,
    needs_weights: bool,
) -> tuple[Tensor, Tensor, Tensor]:
    """Returns the gathered rows' distinct indices in ascending order, their gradients, and the
    weights' gradient. No step takes time in proportion to the table."""
    table, plan = as_array(values), plan_of(offsets, ids)
    used, mask = beside(table, as_array(indices), as_array(where))
    d_weights = _gradient_for(weights, needs_weights, values)
    if op in LINEAR:
        steps = LinearBackward(as_array(dy), table, plan, op, used, as_array(weights), mask)
        assert steps.indices is not None
        rows, uses = uses_of_used_rows(steps.indices, len(table))
        d_rows = _rows_like(values, len(rows))
        steps.store_values_gradient(as_array(d_rows), uses)
        if needs_weights and weights is not None:
            steps.store_weights_gradient(as_array(d_weights))
        return copy_to_tensor(rows), d_rows, d_weights
    if where is not None:
        _, plan, used = kept_rows(plan, used, mask)
    # The dense gradient of a table that has only the gathered rows.
    rows, renumbered = rd.unique_inverse(without_negatives(used, len(table)))
    backward = _reduce_backward(table[rows], plan, op, renumbered, None, as_array(result))
    return copy_to_tensor(rows), copy_to_tensor(backward(as_array(dy))), d_weights


def _fake_extreme_rows(values: Tensor, offsets: Tensor, ids: Tensor | None, op: str) -> Tensor:
    return _empty_result(values, offsets, f"arg{op}")


@without_derivative
@operator(_fake_extreme_rows, columnwise=["values"])
def segment_extreme_rows(values: Tensor, offsets: Tensor, ids: Tensor | None, op: str) -> Tensor:
    """Returns the row index of each group's first ``max`` or ``min``.

    An empty group gives ``len(values)``.
    """
    array, plan = as_array(values), plan_of(offsets, ids)
    positions = rd.segment_reduce(array, plan, f"arg{op}", empty=0)
    bounds = plan.offsets.to_device(array.device).reshape((-1,) + (1,) * (array.ndim - 1))
    rows = bounds[:-1] + positions
    if ids is not None and len(array):
        order = rd.Ragged(rd.arange(len(array), device=array.device), plan).values
        rows = rd.take(order, rows, mode="clip")
    return copy_to_tensor(rd.where(bounds[:-1] < bounds[1:], rows, len(array)))


def _fake_softmax(values: Tensor, offsets: Tensor, ids: Tensor | None) -> Tensor:
    check_rows(values, None, ids=ids)
    return _inexact_like(values)


@operator(_fake_softmax, columnwise=["values"])
def segment_softmax(values: Tensor, offsets: Tensor, ids: Tensor | None) -> Tensor:
    out = _inexact_like(values)
    _softmax_into(as_array(out), as_array(values), plan_of(offsets, ids))
    return out


@operator(lambda dy, result, *_: _inexact_like(result), columnwise=["dy", "result"])
def segment_softmax_backward(
    dy: Tensor, result: Tensor, offsets: Tensor, ids: Tensor | None
) -> Tensor:
    out = _inexact_like(result)
    _softmax_backward_into(as_array(out), as_array(result), plan_of(offsets, ids), as_array(dy))
    return out
