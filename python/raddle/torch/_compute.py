"""raddle's calls on tensors, outside autograd.

DLPack shares the memory and orders CUDA's streams.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import torch
from torch import Tensor

import raddle as rd
from raddle._raddle import _reduce_backward

# A count that says that a tensor holds offsets, and not ids.
OFFSETS = -1


class Groups(NamedTuple):
    """What a ``Segments`` is made from, in a form that ``torch.compile`` can trace."""

    tensor: Tensor
    size: int

    def build(self) -> rd.Segments:
        numbers = shared(self.tensor)
        return (
            rd.Segments.from_offsets(numbers)
            if self.size == OFFSETS
            else rd.Segments.from_ids(numbers, self.size)
        )


def shared(tensor: Tensor | None) -> Any:
    if tensor is None:
        return None
    # PyTorch only exports from its current GPU.
    with torch.cuda.device_of(tensor):
        return rd.from_dlpack(tensor.detach().resolve_conj())


def as_tensor(array: rd.Array) -> Tensor:
    return torch.from_dlpack(rd.asarray(array, order="C"))


def reduce(
    values: Tensor,
    segments: rd.Segments,
    op: str,
    indices: Tensor | None,
    weights: Tensor | None,
    empty: Any,
) -> Tensor:
    if op in ("row of max", "row of min"):
        return as_tensor(_extreme_rows(shared(values), segments, op[-3:]))
    return as_tensor(
        rd.segment_reduce(
            shared(values),
            segments,
            op,
            indices=shared(indices),
            weights=shared(weights),
            empty=empty,
        )
    )


def gradients(
    dy: Tensor,
    values: Tensor,
    segments: rd.Segments,
    op: str,
    indices: Tensor | None,
    weights: Tensor | None,
    result: Tensor | None = None,
    sparse: bool = False,
) -> list[Tensor]:
    """Those of the values and of any weights."""
    backward = _reduce_backward(
        shared(values), segments, op, shared(indices), shared(weights), shared(result)
    )
    found = backward(shared(dy), sparse)
    d_values, *others = [found] if weights is None else found
    if not sparse:
        return [as_tensor(x) for x in (d_values, *others)]
    rows, d_rows = map(as_tensor, d_values)
    table = torch.sparse_coo_tensor(rows[None].long(), d_rows, values.shape, check_invariants=False)
    return [table, *map(as_tensor, others)]


def _extreme_rows(values: rd.Array, segments: rd.Segments, op: str) -> rd.Array:
    """The row of each group's first extreme, or ``len(values)`` if it has none.

    As in torch_scatter, a NaN does not count, and nor does anything at or beyond the dtype's limit.
    """
    if values.dtype.kind in "bc":
        raise TypeError(f"{op}: it takes integers or real floats, not {values.dtype}")
    limits: Any = rd.iinfo(values) if values.dtype.kind in "iu" else rd.finfo(values)
    worst, beats = (limits.min, rd.greater) if op == "max" else (limits.max, rd.less)
    column = (-1,) + (1,) * (values.ndim - 1)
    starts, has_rows = (
        x.to_device(values.device).reshape(column)
        for x in (segments.offsets[:-1], segments.lengths > 0)
    )
    order = rd.Ragged(rd.arange(len(values), device=values.device), segments).values
    if len(values) == 0:
        return rd.zeros((len(segments), *values.shape[1:]), rd.int64, device=values.device)

    def winners(candidates: rd.Array) -> tuple[rd.Array, rd.Array]:
        rows = rd.take(
            order,
            starts + rd.segment_reduce(candidates, segments, f"arg{op}", empty=0),
            mode="clip",
        )
        return rows, rd.take_along_axis(candidates, rows, 0)

    rows, extremes = winners(values)
    if rd.isnan(extremes).any():
        rows, extremes = winners(rd.where(rd.isnan(values), worst, values))
    return rd.where(has_rows & beats(extremes, worst), rows, len(values))
