"""Autograd outside ``torch.compile``, where the backward pass reuses the forward pass's plan.

Tensors reach that pass only as saved tensors, so that PyTorch can free, check or recompute them.
"""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

import raddle as rd
from raddle._raddle import _softmax_backward
from raddle.torch._compute import as_tensor, gradients, reduce, shared


class Reduce(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        values: Tensor,
        weights: Tensor | None,
        segments: rd.Segments,
        op: str,
        indices: Tensor | None,
        empty: Any,
        sparse: bool,
    ) -> Tensor:
        result = reduce(values, segments, op, indices, weights, empty)
        ctx.segments, ctx.op, ctx.sparse = segments, op, sparse
        if op in ("sum", "mean") and weights is None:
            # Only their shape and dtype matter.
            values = values.new_zeros(()).expand(values.shape)
        ctx.save_for_backward(
            values, indices, weights, result.clone() if op in ("max", "min") else None
        )
        return result

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        values, indices, weights, result = ctx.saved_tensors
        if not torch.is_grad_enabled():
            found = gradients(
                dy, values, ctx.segments, ctx.op, indices, weights, result, ctx.sparse
            )
        elif ctx.sparse or not (ctx.op == "sum" or (ctx.op == "mean" and weights is None)):
            raise NotImplementedError(
                f"segment_reduce: {ctx.op} has no second derivative here;"
                " dense sums and unweighted means have"
            )
        else:
            found = _tracked_gradients(dy, values, ctx.segments, ctx.op, indices, weights)
        return (*found, *[None] * 6)[:7]


def _ids(segments: rd.Segments, like: Tensor) -> Tensor:
    return as_tensor(segments.ids).to(like.device)


def _tracked_gradients(
    dy: Tensor,
    values: Tensor,
    segments: rd.Segments,
    op: str,
    indices: Tensor | None,
    weights: Tensor | None,
) -> list[Tensor]:
    """The same gradients from PyTorch's own operations, which can be differentiated again."""
    column = (-1,) + (1,) * (dy.dim() - 1)
    if op == "mean":
        dy = dy / as_tensor(segments.lengths).to(dy.device).clamp(min=1).reshape(column)
    rows, others = dy[_ids(segments, dy)], []
    picks = None if indices is None else indices.long() % max(len(values), 1)
    if weights is not None:
        products = rows * (values if picks is None else values[picks]).conj()
        others = [products.real.unsqueeze(-1).flatten(1).sum(1)]
        rows = rows * weights.reshape(column)
    return [
        rows if picks is None else rows.new_zeros(values.shape).index_add(0, picks, rows),
        *others,
    ]


class Softmax(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, segments: rd.Segments) -> Tensor:
        result, ctx.segments = as_tensor(rd.segment_softmax(shared(values), segments)), segments
        ctx.save_for_backward(result)
        return result

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor, None]:
        (result,) = ctx.saved_tensors
        if not torch.is_grad_enabled():
            return as_tensor(_softmax_backward(shared(result), ctx.segments, shared(dy))), None
        totals = Reduce.apply(result * dy, None, ctx.segments, "sum", None, None, False)
        return result * (dy - totals[_ids(ctx.segments, dy)]), None
