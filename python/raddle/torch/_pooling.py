"""raddle's own spellings, and the choice between eager and compiled calls."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

import raddle as rd
from raddle.torch import _compute, _eager, _operators
from raddle.torch._compute import OFFSETS, Groups

WITHOUT_GRADIENT = ("argmax", "argmin", "any", "all", "row of max", "row of min")


def by_ids(ids: Tensor, count: int | None) -> Groups:
    if count is None:
        return Groups(ids, max(int(ids.max()) + 1, 0) if ids.numel() else 0)
    if count < 0:
        raise ValueError(f"there cannot be {count} groups")
    return Groups(ids, count)


def planned(
    groups: Groups | rd.Segments | Tensor, count: int | None = None
) -> Groups | rd.Segments:
    """Built now, unless the call is being compiled."""
    groups = by_ids(groups, count) if isinstance(groups, Tensor) else groups
    return (
        groups.build()
        if isinstance(groups, Groups) and not torch.compiler.is_compiling()
        else groups
    )


def _outside_graph(function: Any) -> Any:
    """A ``Segments`` cannot be traced, so a graph breaks around a call that has one."""
    return torch.compiler.disable(function) if torch.compiler.is_compiling() else function


def segment_reduce(
    values: Tensor,
    segments: rd.Segments | Tensor,
    op: str,
    *,
    indices: Tensor | None = None,
    weights: Tensor | None = None,
    empty: Any = None,
    count: int | None = None,
    sparse: bool = False,
) -> Tensor:
    """``raddle.segment_reduce``, with gradients for ``values`` and ``weights``.

    ``segments`` may also be a tensor of ids, for ``count`` groups. With ``indices``, ``sparse``
    makes the gradient of ``values`` a sparse tensor.
    """
    groups = planned(segments, count)
    if isinstance(groups, Groups) and not sparse:
        return _operators.reduce(values, weights, *groups, op, indices, empty)
    return _outside_graph(_reduce_now)(values, weights, groups, op, indices, empty, sparse)


def _reduce_now(
    values: Tensor,
    weights: Tensor | None,
    groups: Any,
    op: str,
    indices: Tensor | None,
    empty: Any,
    sparse: bool,
) -> Tensor:
    segments = groups.build() if isinstance(groups, Groups) else groups
    is_tracked = torch.is_grad_enabled() and any(
        x is not None and x.requires_grad for x in (values, weights)
    )
    if is_tracked and op not in WITHOUT_GRADIENT:
        return _eager.Reduce.apply(values, weights, segments, op, indices, empty, sparse)
    return _compute.reduce(values, segments, op, indices, weights, empty)


def segment_softmax(
    values: Tensor, segments: rd.Segments | Tensor, *, count: int | None = None
) -> Tensor:
    """The softmax over each group's rows.

    ``segments`` may also be a tensor of ids, for ``count`` groups.
    """
    groups = planned(segments, count)
    if isinstance(groups, Groups):
        return _operators.softmax(values, *groups)
    return _outside_graph(_softmax_now)(values, groups)


def _softmax_now(values: Tensor, segments: rd.Segments) -> Tensor:
    return _eager.Softmax.apply(values, segments)


def embedding_bag(
    input: Tensor,
    weight: Tensor,
    offsets: Tensor | None = None,
    *,
    mode: str = "mean",
    sparse: bool = False,
    per_sample_weights: Tensor | None = None,
    include_last_offset: bool = False,
) -> Tensor:
    """``torch.nn.functional.embedding_bag``. ``mode`` may be any of raddle's reductions."""
    if input.dim() != (2 if offsets is None else 1):
        raise ValueError(
            f"embedding_bag: input has {input.dim()} dimensions,"
            " but needs 1 with offsets and 2 without"
        )
    if offsets is None:
        offsets = torch.arange(len(input) + 1, device=input.device) * input.shape[1]
    elif not include_last_offset:
        offsets = torch.cat([offsets, offsets.new_full((1,), len(input))])
    if torch.compiler.is_compiling():
        input = input.masked_fill(input < 0, len(weight))
    elif input.numel() and (least := int(input.min())) < 0:
        raise IndexError(f"embedding_bag: input holds {least}, but an id is at least 0")
    weights = None if per_sample_weights is None else per_sample_weights.flatten()
    return segment_reduce(
        weight,
        Groups(offsets, OFFSETS),
        mode,
        indices=input.flatten(),
        weights=weights,
        empty=0,
        sparse=sparse,
    )
