"""torch_scatter's gathers, which copy each group's value back to the group's rows."""

from __future__ import annotations

import torch
from torch import Tensor

from raddle.torch._groups import (
    by_ids,
    check_integers,
    count_as_shape,
    last_offset,
    line_ids,
    plan_lines,
)
from raddle.torch._registration import scriptable
from raddle.torch._row_wise import segment_broadcast


def _last_dim(function: str, name: str, numbers: Tensor, src: Tensor) -> int:
    check_integers(f"{function}: {name}", numbers)
    if not 1 <= numbers.dim() <= src.dim():
        raise ValueError(
            f"{function}: {name} has {numbers.dim()} dimensions, but needs 1 to {src.dim()}"
        )
    return int(numbers.dim() - 1)


def _check_out(function: str, out: Tensor, shape: tuple[int, ...], dtype: torch.dtype) -> None:
    if out.shape != shape:
        raise ValueError(
            f"{function}: out has shape {tuple(out.shape)}, but the result has {tuple(shape)}"
        )
    if out.dtype != dtype:
        raise TypeError(f"{function}: out is {out.dtype}, but src is {dtype}")


@scriptable
def gather_coo(src: Tensor, index: Tensor, out: Tensor | None) -> Tensor:
    dim = _last_dim("gather_coo", "index", index, src)
    if dim == 0:
        groups = by_ids(index, src.shape[0], src.requires_grad)
        result = segment_broadcast(src, *groups, count_as_shape(index.shape[0], index))
    else:
        index = index.expand(*src.shape[:dim], -1).movedim(dim, 0)
        ids, _ = line_ids(index, count_as_shape(src.shape[dim], index))
        per_group = src.movedim(dim, 0).flatten(0, dim)
        groups = by_ids(ids, per_group.shape[0])
        rows = segment_broadcast(per_group, *groups, count_as_shape(ids.shape[0], ids))
        result = rows.reshape(*index.shape, *rows.shape[1:]).movedim(0, dim).contiguous()
    if out is None:
        return result
    _check_out("gather_coo", out, result.shape, src.dtype)
    return out.copy_(result)


@scriptable
def gather_csr(src: Tensor, indptr: Tensor, out: Tensor | None) -> Tensor:
    dim = _last_dim("gather_csr", "indptr", indptr, src)
    batch, row = src.shape[:dim], src.shape[dim + 1 :]
    if indptr.shape[-1] == 0:
        indptr = indptr.new_zeros(1)
    if src.shape[dim] != indptr.shape[-1] - 1:
        raise ValueError(
            f"gather_csr: indptr describes {indptr.shape[-1] - 1} groups,"
            f" but src has {src.shape[dim]} in dim {dim}"
        )
    if out is None:
        line = last_offset(indptr)
    else:
        _check_out("gather_csr", out, (*batch, *out.shape[dim : dim + 1], *row), src.dtype)
        line = count_as_shape(out.shape[dim], indptr)
    offsets = plan_lines(indptr.expand(*batch, -1), line)
    rows = line.expand(*batch, -1, -1).flatten(0, dim)

    def repeated(per_group: Tensor) -> Tensor:
        # `plan_lines` adds a group before each line's first offset, and one after its last.
        zeros = per_group.new_zeros((*batch, 1, *per_group.shape[dim + 1 :]))
        padded = torch.cat([zeros, per_group, zeros], dim).flatten(0, dim)
        flat = segment_broadcast(padded, offsets, None, rows)
        return flat.reshape(*batch, line.shape[0], *flat.shape[1:]) if dim else flat

    if out is None:
        return repeated(src)
    ones = src.new_ones((*src.shape[: dim + 1], *[1] * len(row)), dtype=torch.bool)
    return out.copy_(torch.where(repeated(ones), repeated(src), out))
