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
    ReduceBackward,
    _gradients_into,
    _reduce_backward,
    _reduce_into,
    _softmax_backward_into,
    _softmax_into,
)
from raddle.torch._groups import plan_of
from raddle.torch._memory import as_array, copy_to_tensor, dtype_name, write_into
from raddle.torch._registration import operator, without_derivative


@functools.cache
def _result_dtype(op: str, values: torch.dtype, weights: torch.dtype | None) -> torch.dtype:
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


def _check_rows(values: Tensor, indices: Tensor | None, **per_row: Tensor | None) -> None:
    """Checks the operands' shapes in a fake kernel. In a real kernel, raddle does the checking."""
    if values.dim() == 0:
        raise ValueError("values is 0-d, but needs an axis of rows")
    rows = values.shape[0] if indices is None else indices.numel()
    for name, operand in {"indices": indices, **per_row}.items():
        if operand is not None:
            message = f"{name} has shape {tuple(operand.shape)}, but needs one number for each row"
            torch._check_value(operand.dim() == 1 and operand.shape[0] == rows, message.__str__)


def _empty_result(
    values: Tensor, offsets: Tensor, op: str, weights: Tensor | None = None
) -> Tensor:
    dtype = _result_dtype(op, values.dtype, None if weights is None else weights.dtype)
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
    _check_rows(values, indices, ids=ids, weights=weights, where=where)
    return _empty_result(values, offsets, op, weights)


@operator(_fake_reduce, columnwise=["values"])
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
    out = _empty_result(values, offsets, op, weights)
    fill_value = empty if empty_row is None else as_array(empty_row)
    options = as_array(indices), as_array(weights), as_array(where), fill_value
    write_into(out, _reduce_into, array, plan, op, options)
    return out


def _backward_pass(
    values: Tensor,
    plan: rd.Segments,
    op: str,
    indices: Tensor | None,
    weights: Tensor | None,
    where: Tensor | None,
    result: Tensor | None,
) -> ReduceBackward:
    return _reduce_backward(
        as_array(values),
        plan,
        op,
        as_array(indices),
        as_array(weights),
        as_array(result),
        as_array(where),
    )


def _fake_weights_gradient(values: Tensor, weights: Tensor | None) -> Tensor:
    """Allocates the gradient of ``weights``.

    Without weights, the result has no rows, but keeps the column axes for the ``vmap`` rule.
    """
    return values.new_empty((0, *values.shape[1:])) if weights is None else _inexact_like(weights)


def _fake_reduce_backward(
    dy: Tensor,
    values: Tensor,
    offsets: Tensor,
    ids: Tensor | None,
    op: str,
    indices: Tensor | None,
    weights: Tensor | None,
    *_: Any,
) -> tuple[Tensor, Tensor]:
    return _inexact_like(values), _fake_weights_gradient(values, weights)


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
) -> tuple[Tensor, Tensor]:
    """Returns the gradients of ``values`` and ``weights``.

    ``result`` is the forward result of ``max`` or ``min``, passed to avoid computing it again.
    """
    backward = _backward_pass(values, plan_of(offsets, ids), op, indices, weights, where, result)
    d_values = _inexact_like(values)
    d_weights = write_into(d_values, _gradients_into, backward, as_array(dy))
    if weights is None:
        return d_values, _fake_weights_gradient(values, None)
    return d_values, copy_to_tensor(d_weights)


def _fake_reduce_sparse_backward(dy: Tensor, *args: Any) -> tuple[Tensor, Tensor, Tensor]:
    d_values, d_weights = _fake_reduce_backward(dy, *args)
    used = torch.library.get_ctx().new_dynamic_size()
    rows = dy.new_empty(used, dtype=torch.int64)
    return rows, d_values.new_empty((used, *d_values.shape[1:])), d_weights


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
) -> tuple[Tensor, Tensor, Tensor]:
    """Returns the indices of the gathered rows, their gradients, and the weights' gradient."""
    backward = _backward_pass(values, plan_of(offsets, ids), op, indices, weights, where, result)
    found = backward(as_array(dy), sparse=True)
    if weights is None:
        return (
            copy_to_tensor(found[0]),
            copy_to_tensor(found[1]),
            _fake_weights_gradient(values, None),
        )
    (rows, d_rows), d_weights = found
    return copy_to_tensor(rows), copy_to_tensor(d_rows), copy_to_tensor(d_weights)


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
    _check_rows(values, None, ids=ids)
    return _inexact_like(values)


@operator(_fake_softmax, columnwise=["values"])
def segment_softmax(values: Tensor, offsets: Tensor, ids: Tensor | None) -> Tensor:
    out = _inexact_like(values)
    write_into(out, _softmax_into, as_array(values), plan_of(offsets, ids))
    return out


@operator(lambda dy, result, *_: _inexact_like(result), columnwise=["dy", "result"])
def segment_softmax_backward(
    dy: Tensor, result: Tensor, offsets: Tensor, ids: Tensor | None
) -> Tensor:
    out = _inexact_like(result)
    write_into(out, _softmax_backward_into, as_array(result), plan_of(offsets, ids), as_array(dy))
    return out
