"""Embedding bags, as a function and as a module."""

from __future__ import annotations

import torch
from torch import Tensor

from raddle.torch._groups import Groups, plan_bags
from raddle.torch._pooling import reduce_groups
from raddle.torch._registration import scriptable


@scriptable
def pool_bags(
    input: Tensor,
    weight: Tensor,
    offsets: Tensor | None,
    mode: str,
    sparse: bool,
    per_sample_weights: Tensor | None,
    include_last_offset: bool,
    padding_idx: int | None,
) -> Tensor:
    bags = Groups(plan_bags(input, offsets, per_sample_weights, include_last_offset), None)
    ids, where = input.flatten(), None
    if padding_idx is not None:
        rows = weight.shape[0]
        if not -rows <= padding_idx < rows:
            raise IndexError(
                f"embedding_bag: padding_idx is {padding_idx}, but weight has {rows} rows"
            )
        # A narrow dtype would wrap the number that it is compared with.
        where = ids.long() != (padding_idx if padding_idx >= 0 else padding_idx + rows)
    weights = None if per_sample_weights is None else per_sample_weights.flatten()
    return reduce_groups(
        weight, bags, mode, indices=ids, weights=weights, where=where, empty=0, sparse=sparse
    )


def embedding_bag(
    input: Tensor,
    weight: Tensor,
    offsets: Tensor | None = None,
    *,
    mode: str = "mean",
    sparse: bool = False,
    per_sample_weights: Tensor | None = None,
    include_last_offset: bool = False,
    padding_idx: int | None = None,
) -> Tensor:
    """``torch.nn.functional.embedding_bag``. ``mode`` may be any of raddle's reductions.

    Ids equal to ``padding_idx`` are left out of their bags, and that row gets no gradient.
    """
    return pool_bags(
        input, weight, offsets, mode, sparse, per_sample_weights, include_last_offset, padding_idx
    )


class EmbeddingBag(torch.nn.EmbeddingBag):
    """``torch.nn.EmbeddingBag``, with the same arguments and state dict, on ``embedding_bag``.

    ``scale_grad_by_freq`` is not supported.
    """

    def forward(
        self, input: Tensor, offsets: Tensor | None = None, per_sample_weights: Tensor | None = None
    ) -> Tensor:
        if self.scale_grad_by_freq:
            raise ValueError("EmbeddingBag: scale_grad_by_freq is True, but must be False")
        if self.max_norm is not None:
            torch.embedding_renorm_(
                self.weight.detach(), input.flatten(), self.max_norm, self.norm_type
            )
        return pool_bags(
            input,
            self.weight,
            offsets,
            self.mode,
            self.sparse,
            per_sample_weights,
            self.include_last_offset,
            self.padding_idx,
        )
