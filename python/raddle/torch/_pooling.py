"""raddle's segment functions for tensors, and ``gather``."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch import Tensor

import raddle as rd
from raddle.torch import _operators, _row_wise
from raddle.torch._groups import Groups, by_ids, count_as_shape

_FAKE = torch._C._TorchDispatchModeKey.FAKE


def groups_of(segments: rd.Segments | Tensor, count: int | None, *operands: object) -> Groups:
    if isinstance(segments, Tensor):
        requires_grad = any(isinstance(x, Tensor) and x.requires_grad for x in operands)
        return by_ids(segments, count, requires_grad)
    if not isinstance(segments, rd.Segments):
        raise TypeError(
            f"segments is a {type(segments).__name__}, but must be a Segments or a tensor of ids"
        )
    groups: Groups = segments._torch_groups
    if count is not None and count != groups.offsets.shape[0] - 1:
        raise ValueError(f"count is {count}, but there are {len(segments)} segments")
    if not torch.compiler.is_compiling() and torch._C._get_dispatch_mode(_FAKE) is not None:
        # Fake mode accepts a real tensor only after `lift_fresh_copy` marks it as a constant.
        return Groups(*(x if x is None else torch.ops.aten.lift_fresh_copy(x) for x in groups))
    return groups


def reduce_groups(
    values: Tensor,
    groups: Groups,
    op: str,
    *,
    indices: Tensor | None = None,
    weights: Tensor | None = None,
    where: Tensor | None = None,
    empty: Any = None,
    sparse: bool = False,
) -> Tensor:
    if not (empty is None or isinstance(empty, (Tensor, int, float, complex))):
        empty = torch.tensor(np.asarray(empty), device=values.device)
    row, number = (empty, None) if isinstance(empty, Tensor) else (None, empty)
    if row is not None and row.dim() >= values.dim() > 0 and row.shape[0] != 1:
        raise ValueError(
            f"segment_reduce: empty has shape {tuple(row.shape)},"
            f" but must broadcast to a row of shape {tuple(values.shape[1:])}"
        )
    reduce = _operators.segment_reduce
    if sparse and values.requires_grad and torch.compiler.is_dynamo_compiling():
        # A compiled graph cannot return a sparse gradient, so the graph breaks here.
        reduce = torch.compiler.disable(reduce)
    return reduce(values, *groups, op, indices, weights, where, row, number, sparse)


def segment_reduce(
    values: Tensor,
    segments: rd.Segments | Tensor,
    op: str,
    *,
    indices: Tensor | None = None,
    weights: Tensor | None = None,
    where: Tensor | None = None,
    empty: Any = None,
    count: int | None = None,
    sparse: bool = False,
) -> Tensor:
    """``raddle.segment_reduce``, with derivatives for ``values``, ``weights`` and ``empty``.

    ``segments`` may also be a tensor of ids, for ``count`` groups. With ``indices``, ``sparse``
    makes the gradient of ``values`` a sparse tensor. ``weights`` may have a number for each
    attention head: its axes after the first then match the leading axes of a row.
    """
    groups = groups_of(segments, count, values, weights, empty)
    return reduce_groups(
        values,
        groups,
        op,
        indices=indices,
        weights=weights,
        where=where,
        empty=empty,
        sparse=sparse,
    )


def segment_softmax(
    values: Tensor, segments: rd.Segments | Tensor, *, count: int | None = None
) -> Tensor:
    """The softmax over each group's rows.

    ``segments`` may also be a tensor of ids, for ``count`` groups.
    """
    return _operators.segment_softmax(values, *groups_of(segments, count, values))


def segment_cumsum(
    values: Tensor,
    segments: rd.Segments | Tensor,
    *,
    reverse: bool = False,
    count: int | None = None,
) -> Tensor:
    """The running sums within each group, starting from the group's end if ``reverse``.

    ``segments`` may also be a tensor of ids, for ``count`` groups.
    """
    return _row_wise.segment_cumsum(values, *groups_of(segments, count, values), reverse)


def segment_broadcast(per_segment: Tensor, segments: rd.Segments | Tensor) -> Tensor:
    """Copies row ``g`` of ``per_segment`` to every row of group ``g``.

    ``segments`` may also be a tensor of ids.
    """
    if per_segment.dim() == 0:
        raise ValueError("segment_broadcast: per_segment is 0-d, but needs a row for each group")
    if isinstance(segments, Tensor):
        groups, rows = groups_of(segments, per_segment.shape[0], per_segment), segments.shape[0]
    else:
        groups, rows = groups_of(segments, None), segments._torch_groups.offsets.total_rows
    return _row_wise.segment_broadcast(per_segment, *groups, count_as_shape(rows, per_segment))


def gather(values: Tensor, indices: Tensor) -> Tensor:
    """``values[indices]``, for a tensor of integers of any shape.

    The gradient is a segment sum, which has the same bits on every run.
    """
    if indices.dim() == 1:
        return _row_wise.gather_rows(values, indices)
    rows = _row_wise.gather_rows(values, indices.flatten())
    return rows.reshape((*indices.shape, *values.shape[1:]))
