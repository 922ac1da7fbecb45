"""Autograd outside ``torch.compile``, where the backward pass reuses the forward pass's plan."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

import raddle as rd
from raddle.torch._compute import as_tensor, reduce_vjp, shared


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
        result, ctx.gradients = reduce_vjp(values, segments, op, indices, weights, empty)
        ctx.sparse = sparse
        # Saving them makes PyTorch notice if what the backward pass reads has been changed.
        ctx.save_for_backward(
            None if op in ("sum", "mean") and weights is None else values, indices, weights
        )
        return result

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        _ = ctx.saved_tensors
        return (*ctx.gradients(dy, ctx.sparse), *[None] * 6)[:7]


class Softmax(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, segments: rd.Segments) -> Tensor:
        result, ctx.gradient = rd.segment_softmax_vjp(shared(values), segments)
        tensor = as_tensor(result)
        ctx.save_for_backward(tensor)
        return tensor

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor, None]:
        _ = ctx.saved_tensors
        return as_tensor(ctx.gradient(shared(dy))), None
