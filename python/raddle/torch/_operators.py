"""Custom operators for ``torch.compile``. Only tensors pass between them, so each plans afresh."""

import functools
from typing import Any

import torch
from torch import Tensor

import raddle as rd
from raddle._raddle import _softmax_backward
from raddle.torch import _compute
from raddle.torch._compute import OFFSETS, Groups, as_tensor, shared

# They use the default stream and wait for it, which a CUDA graph cannot capture.
_operator = functools.partial(
    torch.library.custom_op, mutates_args=(), tags=(torch.Tag.cudagraph_unsafe,)
)


@_operator("raddle::segment_reduce")
def reduce(
    values: Tensor,
    weights: Tensor | None,
    groups: Tensor,
    count: int,
    op: str,
    indices: Tensor | None,
    empty: torch.types.Number | None,
) -> Tensor:
    return _compute.reduce(values, Groups(groups, count).build(), op, indices, weights, empty)


@_operator("raddle::segment_reduce_backward")
def _reduce_backward(
    dy: Tensor,
    values: Tensor,
    weights: Tensor | None,
    groups: Tensor,
    count: int,
    op: str,
    indices: Tensor | None,
) -> list[Tensor]:
    return _compute.gradients(dy, values, Groups(groups, count).build(), op, indices, weights)


@_operator("raddle::segment_softmax")
def softmax(values: Tensor, groups: Tensor, count: int) -> Tensor:
    return as_tensor(rd.segment_softmax(shared(values), Groups(groups, count).build()))


@_operator("raddle::segment_softmax_backward")
def _softmax_gradient(dy: Tensor, result: Tensor, groups: Tensor, count: int) -> Tensor:
    return as_tensor(_softmax_backward(shared(result), Groups(groups, count).build(), shared(dy)))


def _fresh(like: Tensor) -> Tensor:
    return like.new_empty(
        like.shape,
        dtype=like.dtype if like.is_floating_point() or like.is_complex() else torch.float64,
    )


def _reduced_like(
    values: Tensor, weights: Tensor | None, groups: Tensor, count: int, op: str, *_: Any
) -> Tensor:
    """raddle says what the dtype is, for a single element."""
    one, weight = (
        None if x is None else rd.ones(1, str(x.dtype).removeprefix("torch."), device="cpu")
        for x in (values, weights)
    )
    assert one is not None
    dtype = rd.segment_reduce(
        one, rd.Segments.from_lengths([1]), op.replace("row of ", "arg"), weights=weight
    ).dtype
    rows = groups.shape[0] - 1 if count == OFFSETS else count
    return values.new_empty((rows, *values.shape[1:]), dtype=getattr(torch, dtype.name))


def _save_operands(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    values, weights, groups, ctx.count, ctx.op, indices, _ = inputs
    ctx.save_for_backward(values, weights, groups, indices)


def _reduce_gradients(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
    values, weights, groups, indices = ctx.saved_tensors
    return (
        *_reduce_backward(dy, values, weights, groups, ctx.count, ctx.op, indices),
        *[None] * 6,
    )[:7]


def _save_result(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    _, groups, ctx.count = inputs
    ctx.save_for_backward(output, groups)


reduce.register_fake(_reduced_like)
reduce.register_autograd(_reduce_gradients, setup_context=_save_operands)
_reduce_backward.register_fake(
    lambda dy, values, weights, *_: [_fresh(x) for x in (values, weights) if x is not None]
)
softmax.register_fake(lambda values, *_: _fresh(values))
softmax.register_autograd(
    lambda ctx, dy: (_softmax_gradient(dy, *ctx.saved_tensors, ctx.count), None, None),
    setup_context=_save_result,
)
_softmax_gradient.register_fake(lambda dy, result, *_: _fresh(result))
