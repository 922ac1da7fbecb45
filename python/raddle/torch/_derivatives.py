"""The operators' derivatives, of any order and in both modes.

A first-order backward pass is one fused operator. When that pass is itself differentiated, the
formulas here run in its place. The formulas use only differentiable operators, and compute in at
least float32.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from raddle.torch import _operators
from raddle.torch._groups import by_ids
from raddle.torch._operators import LINEAR
from raddle.torch._registration import differentiate_as, differentiate_by

# The reductions whose result is a copy of one of the group's elements.
_SELECTING = ("max", "min", "first", "last")


def _widened(tensor: Tensor, *others: Tensor | None) -> Tensor:
    """Casts ``tensor`` to the common dtype of all the arguments and float32."""
    dtypes = [x.dtype for x in (tensor, *others) if x is not None]
    return tensor.to(functools.reduce(torch.promote_types, dtypes, torch.float32))


def _as_gradient_of(operand: Tensor, gradient: Tensor) -> Tensor:
    if operand.is_complex():
        return gradient.to(operand.dtype)
    return gradient.real.to(operand.dtype if operand.is_floating_point() else torch.float64)


def _column(per_row: Tensor, like: Tensor) -> Tensor:
    """Reshapes numbers for each row, or each row and head, to broadcast against ``like``."""
    return per_row.reshape(*per_row.shape, *[1] * (like.dim() - per_row.dim()))


class _GroupedRows:
    """Describes each row of a reduction: its group (``ids``), its index in ``values``
    (``gather_indices``), and whether the mask keeps it (``where``)."""

    def __init__(
        self,
        values: Tensor,
        offsets: Tensor,
        ids: Tensor | None,
        indices: Tensor | None = None,
        where: Tensor | None = None,
    ) -> None:
        self.groups, self.device = (offsets, ids), values.device
        self.where = None if where is None else where.to(self.device)
        self.size = (values if indices is None else indices).shape[0]
        self.gather_indices = None
        if indices is not None:
            gather_indices = self.masked(indices.to(self.device, torch.int64), 0)
            self.gather_indices = torch.where(
                gather_indices < 0, gather_indices + values.shape[0], gather_indices
            )
        if ids is None:
            numbers = torch.arange(self.size, device=offsets.device)
            ids = torch.searchsorted(offsets, numbers, right=True) - 1
        self.ids = ids.to(self.device, torch.int64)

    def masked(self, rows: Tensor, fill: int) -> Tensor:
        """Replaces the masked-out rows by ``fill``, because they may hold any value, even NaN."""
        return rows if self.where is None else torch.where(_column(self.where, rows), rows, fill)

    def gather(self, values: Tensor) -> Tensor:
        return self.masked(
            values if self.gather_indices is None else values.index_select(0, self.gather_indices),
            0,
        )

    def broadcast(self, per_group: Tensor) -> Tensor:
        return self.masked(per_group.index_select(0, self.ids), 0)

    def reduce(
        self,
        values: Tensor,
        op: str,
        indices: Tensor | None = None,
        weights: Tensor | None = None,
        empty: int = 0,
    ) -> Tensor:
        return _operators.segment_reduce(
            values, *self.groups, op, indices, weights, self.where, None, empty, False
        )

    def total_weights(self, weights: Tensor | None, like: Tensor) -> Tensor:
        """Returns the divisor of each group's mean, as a column. An empty group gives 1."""
        if weights is None:
            weights = torch.ones(self.size, dtype=torch.int64, device=self.device)
        else:
            weights = weights.to(like.dtype.to_real())
        return _column(self.reduce(weights, "sum", empty=1), like)

    def fused_partials(self, rows: Tensor, op: str) -> Tensor:
        """Returns the partial derivative of each group's result with respect to each of its rows,
        using the fused backward operator."""
        ones = rows.new_ones((self.groups[0].shape[0] - 1, *rows.shape[1:]))
        return _operators.segment_reduce_backward(
            ones, rows, *self.groups, op, None, None, self.where, None, True, False
        )[0].conj()

    def is_selected(self, rows: Tensor, op: str) -> Tensor:
        return self.fused_partials(rows.detach(), op) != 0

    def partials(self, rows: Tensor, op: str) -> Tensor:
        """Returns ``fused_partials`` of prod, logsumexp, var or std, in differentiable steps."""
        if op == "median":
            raise ValueError("backward: median has no gradient")
        if op == "prod":
            return self._products_of_others(self.masked(rows, 1))
        if op == "logsumexp":
            greatest = self.reduce(rows.detach(), "max")
            terms = (rows - self.broadcast(greatest.nan_to_num(0, 0, 0))).exp()
            return terms * self.broadcast(self.reduce(terms, "sum", empty=1).reciprocal())
        deviations = rows - self.broadcast(self.reduce(rows, "mean"))
        counts = self.total_weights(None, rows)
        if op == "var":
            return 2 * deviations / counts.index_select(0, self.ids)
        # The gradient of std is zero for a group of equal values. Their mean may be rounded and
        # their variance then not zero, so also compare the group's minimum and maximum.
        variances = self.reduce(rows, "var")
        least, greatest = (self.reduce(rows.detach(), extreme) for extreme in ("min", "max"))
        is_constant = (variances == 0) | (least == greatest)
        scales = (
            torch.where(is_constant, 0, torch.where(is_constant, 1, variances).rsqrt()) / counts
        )
        return deviations * self.broadcast(scales)

    def _products_of_others(self, rows: Tensor) -> Tensor:
        """Returns, for each row, the product of the other rows in its group.

        Dividing the group's product by the row would fail on zeros.
        """
        ids, order = self.ids.sort(stable=True)
        rows = rows.index_select(0, order)
        after = _products_before(rows.flip(0), ids.flip(0)).flip(0)
        return (_products_before(rows, ids) * after).index_select(0, order.argsort())


def _products_before(rows: Tensor, ids: Tensor) -> Tensor:
    """Returns the exclusive running product within each run of equal ids (a Hillis-Steele scan)."""
    numbers = torch.arange(ids.shape[0], device=ids.device)

    def shifted(x: Tensor, step: int) -> Tensor:
        is_same_group = (numbers >= step) & (ids.roll(step) == ids)
        return torch.where(_column(is_same_group, x), x.roll(step, 0), 1)

    products, step = shifted(rows, 1), 1
    while step < ids.shape[0]:
        products, step = products * shifted(products, step), 2 * step
    return products


def _row_gradients(
    rows: _GroupedRows, dy: Tensor, values: Tensor, op: str, weights: Tensor | None
) -> Tensor:
    """Returns the gradient of ``values[indices]``. For a mean, ``dy`` must already be divided by
    the total weights."""
    dy_per_row = rows.broadcast(dy)
    if op in LINEAR:
        return (
            dy_per_row
            if weights is None
            else dy_per_row * _column(rows.masked(weights, 0), dy_per_row)
        )
    gathered = _widened(rows.gather(values), dy)
    if op in _SELECTING:
        return torch.where(rows.is_selected(gathered, op), dy_per_row, 0)
    return rows.masked(dy_per_row * rows.partials(gathered, op).conj(), 0)


def _weight_partials(
    rows: _GroupedRows, values: Tensor, op: str, weights: Tensor, like: Tensor
) -> Tensor:
    """Returns the partial derivative of a group's result with respect to each weight.

    For a mean, the caller must still divide by the total weights.
    """
    gathered = _widened(rows.gather(values), like)
    if op == "sum":
        return gathered
    return gathered - rows.broadcast(rows.reduce(gathered, "mean", weights=weights))


def _scaled_dy_and_weights_gradient(
    rows: _GroupedRows,
    dy: Tensor,
    values: Tensor,
    op: str,
    weights: Tensor | None,
    needs_weights: bool,
) -> tuple[Tensor, Tensor]:
    dy = _widened(dy, values, weights)
    if op == "mean":
        dy = dy / rows.total_weights(weights, dy)
    if weights is None or not needs_weights:
        return dy, values.new_empty((0, *values.shape[1:]))
    products = rows.broadcast(dy) * _weight_partials(rows, values, op, weights, dy).conj()
    return dy, _as_gradient_of(weights, products.unsqueeze(-1).flatten(weights.dim()).sum(-1))


@differentiate_as(_operators.segment_reduce_backward)
def _reduce_backward(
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
    rows = _GroupedRows(values, offsets, ids, indices, where)
    dy, d_weights = _scaled_dy_and_weights_gradient(rows, dy, values, op, weights, needs_weights)
    if not needs_values:
        return values.new_empty((0, *values.shape[1:])), d_weights
    if rows.gather_indices is None:
        return _as_gradient_of(values, _row_gradients(rows, dy, values, op, weights)), d_weights
    # A row of `values` may be gathered many times, and its gradient is the sum over those uses.
    uses = by_ids(rows.gather_indices, values.shape[0])
    if op in LINEAR:
        terms, term_indices = dy, rows.ids
    else:
        terms, term_indices = _row_gradients(rows, dy, values, op, None), None
    d_values = _operators.segment_reduce(
        terms, *uses, "sum", term_indices, weights, rows.where, None, None, False
    )
    return _as_gradient_of(values, d_values), d_weights


@differentiate_as(_operators.segment_reduce_sparse_backward)
def _reduce_sparse_backward(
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
    """The result may list a row several times, as an uncoalesced sparse tensor allows."""
    rows = _GroupedRows(values, offsets, ids, indices, where)
    dy, d_weights = _scaled_dy_and_weights_gradient(rows, dy, values, op, weights, needs_weights)
    d_rows = _as_gradient_of(values, _row_gradients(rows, dy, values, op, weights))
    return rows.gather_indices, d_rows, d_weights


def _save_reduction(
    ctx: Any,
    result: Tensor,
    values: Tensor,
    offsets: Tensor,
    ids: Tensor | None,
    op: str,
    indices: Tensor | None,
    weights: Tensor | None,
    where: Tensor | None,
    empty_row: Tensor | None,
    empty: Any,
    sparse: bool,
) -> None:
    if sparse and indices is None:
        raise ValueError("segment_reduce: sparse=True needs indices")
    # `torch.func` has no sparse tensors.
    ctx.op, ctx.is_sparse = op, sparse and not torch._C._are_functorch_transforms_active()
    ctx.result_dtype = result.dtype
    ctx.save_for_forward(values, offsets, ids, indices, weights, where)
    *_, needs_weights, _, _, _, _ = ctx.needs_input_grad
    if op in (*LINEAR, "first", "last") and not needs_weights:
        # The gradient needs only the shape and dtype of `values`. Saving a placeholder lets the
        # user free or change the real tensor.
        values = values.new_zeros(()).expand(values.shape)
    # Save a copy, because the user may change the result in place, as `relu_` does.
    extremes = result.clone() if op in ("max", "min") else None
    if empty_row is not None:
        empty_row = empty_row.new_zeros(()).expand(empty_row.shape)
    ctx.save_for_backward(values, offsets, ids, indices, weights, where, extremes, empty_row)


def _is_empty(offsets: Tensor, ids: Tensor | None, where: Tensor | None, like: Tensor) -> Tensor:
    """Returns a column that is true for each group that is empty after masking."""
    if where is None:
        has_rows = offsets.diff() > 0
    else:
        has_rows = _operators.segment_reduce(where, offsets, ids, "any", *[None] * 5, False)
    return _column(~has_rows.to(like.device), like)


def _sparse_gradient(ctx: Any, rows: Tensor, d_rows: Tensor, shape: torch.Size) -> Tensor:
    # A backward pass that autograd tracks may list a row several times.
    is_coalesced = not torch.is_grad_enabled()
    table = getattr(ctx.next_functions[0][0], "variable", None)

    def restore_flag() -> None:
        """Autograd drops the flag when it moves a gradient to ``.grad``, so that ``coalesce`` would
        sort the rows again. A sum of several gradients has other indices, and is left alone."""
        gradient = None if table is None else table.grad
        if gradient is not None and gradient.is_sparse and gradient._indices().is_set_to(rows):
            gradient._coalesced_(True)

    if is_coalesced and type(rows) is Tensor:
        torch.autograd.Variable._execution_engine.queue_callback(restore_flag)
    return torch.sparse_coo_tensor(
        rows, d_rows, shape, check_invariants=False, is_coalesced=is_coalesced
    )


def _reduction_vjp(ctx: Any, dy: Tensor, needed: Sequence[bool]) -> tuple[Tensor | None, ...]:
    values, offsets, ids, indices, weights, where, extremes, empty_row = ctx.saved_tensors
    needs_values, _, _, _, _, needs_weights, _, needs_empty_row, _, _ = needed
    operands = dy, values, offsets, ids, ctx.op, indices, weights, where, extremes
    d_values = d_weights = d_empty_row = None
    if needs_values and ctx.is_sparse:
        rows, d_rows, d_weights = _operators.segment_reduce_sparse_backward(
            *operands, needs_weights
        )
        d_values = _sparse_gradient(ctx, rows[None], d_rows, values.shape)
    elif needs_values or needs_weights:
        d_values, d_weights = _operators.segment_reduce_backward(
            *operands, needs_values, needs_weights
        )
    if needs_empty_row:
        received = torch.where(_is_empty(offsets, ids, where, dy), _widened(dy), 0)
        d_empty_row = _as_gradient_of(empty_row, received.sum_to_size(empty_row.shape))
        d_empty_row = d_empty_row.to(empty_row.device)
    d_values, d_weights = d_values if needs_values else None, d_weights if needs_weights else None
    return d_values, None, None, None, None, d_weights, None, d_empty_row, None, None


def _reduction_jvp(ctx: Any, saved: Sequence[Any], *tangents: Any) -> Tensor | None:
    if not (ctx.result_dtype.is_floating_point or ctx.result_dtype.is_complex):
        return None
    values, offsets, ids, indices, weights, where = saved
    d_values, _, _, _, _, d_weights, _, d_empty_row, _, _ = tangents
    rows, op = _GroupedRows(values, offsets, ids, indices, where), ctx.op
    shape = (offsets.shape[0] - 1, *values.shape[1:])
    total = _widened(torch.zeros(shape, dtype=ctx.result_dtype, device=values.device))
    if d_values is not None and op in (*LINEAR, "first", "last"):
        total = total + rows.reduce(_widened(d_values, total), op, indices, weights)
    elif d_values is not None:
        gathered, d_rows = (_widened(rows.gather(x), total) for x in (values, d_values))
        if op in _SELECTING:
            terms = torch.where(rows.is_selected(gathered, op), d_rows, 0)
        else:
            terms = rows.fused_partials(gathered, op) * d_rows
        total = total + rows.reduce(terms, "sum")
    if d_weights is not None:
        partials = _weight_partials(rows, values, op, weights, total)
        change = rows.reduce(partials, "sum", weights=d_weights)
        total = total + (change / rows.total_weights(weights, total) if op == "mean" else change)
    if d_empty_row is not None:
        total = torch.where(_is_empty(offsets, ids, where, total), d_empty_row, total)
    return total.to(ctx.result_dtype)


differentiate_by(_operators.segment_reduce, _save_reduction, _reduction_vjp, _reduction_jvp)


@differentiate_as(_operators.segment_softmax_backward)
def _softmax_backward(dy: Tensor, result: Tensor, offsets: Tensor, ids: Tensor | None) -> Tensor:
    rows, dy = _GroupedRows(result, offsets, ids), _widened(dy, result)
    return (result * (dy - rows.broadcast(rows.reduce(result * dy, "sum")))).to(result.dtype)


def _save_softmax(
    ctx: Any, result: Tensor, values: Tensor, offsets: Tensor, ids: Tensor | None
) -> None:
    ctx.save_for_backward(result, offsets, ids)
    ctx.save_for_forward(result, offsets, ids)


# The Jacobian of a softmax is symmetric, so one operator serves both modes.
differentiate_by(
    _operators.segment_softmax,
    _save_softmax,
    lambda ctx, dy, _: (_operators.segment_softmax_backward(dy, *ctx.saved_tensors), None, None),
    lambda ctx, saved, d_values, *_: _operators.segment_softmax_backward(d_values, *saved),
)
