"""torch_scatter's spellings.

Each lays its tensor out as rows in groups, and the result out again.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from raddle.torch._compute import OFFSETS, Groups
from raddle.torch._pooling import by_ids, planned, segment_reduce, segment_softmax


class Layout(NamedTuple):
    rows: Tensor
    groups: Any
    # From a row for each group to the caller's shape.
    restored: Callable[[Tensor], Tensor]
    # How many rows there are for each place along `dim`.
    lines: int = 1


def _check_integers(name: str, numbers: Tensor) -> None:
    if numbers.is_floating_point() or numbers.is_complex() or numbers.dtype == torch.bool:
        raise TypeError(f"{name} must be integers, not {numbers.dtype}")


def _check_range(name: str, numbers: Tensor, most: int) -> None:
    """It names the caller's own number. In a compiled graph, the segments do the checking."""
    if numbers.numel() and not torch.compiler.is_compiling():
        for number in map(int, numbers.aminmax()):
            if not 0 <= number <= most:
                raise ValueError(f"{name} holds {number}, which is outside 0 to {most}")


def _by_index(
    src: Tensor, index: Tensor, dim: int, out: Tensor | None, dim_size: int | None
) -> Layout:
    """The axes along which ``index`` varies are flattened, with ``dim`` outermost."""
    _check_integers("index", index)
    if not -src.dim() <= dim < src.dim():
        raise IndexError(f"dim is {dim}, but src has {src.dim()} dimensions")
    dim %= src.dim()
    if out is not None and (
        out.dim() != src.dim() or out.movedim(dim, 0).shape[1:] != src.movedim(dim, 0).shape[1:]
    ):
        raise ValueError(
            f"out has shape {tuple(out.shape)}, but must match"
            f" {tuple(src.shape)} except in dim {dim}"
        )
    index = index.reshape([1] * dim + [index.numel()]) if index.dim() == 1 else index
    index = (
        index.reshape(index.shape + (1,) * (src.dim() - index.dim())).expand_as(src).movedim(dim, 0)
    )
    src = src.movedim(dim, 0)
    varying = [
        axis
        for axis in range(1, src.dim())
        if src.shape[axis] == 0 or (src.shape[axis] > 1 and index.stride(axis) != 0)
    ]
    flattened = max([0, *varying]) + 1
    ids, others = index[(..., *[0] * (src.dim() - flattened))], src.shape[1:flattened]
    count, lines = by_ids(ids, dim_size if out is None else out.shape[dim]).size, math.prod(others)
    if others:
        _check_range("index", ids, count - 1)
        ids = ids.long().clamp(-1, count) * lines + torch.arange(lines, device=ids.device).reshape(
            others
        )

    def restored(pooled: Tensor) -> Tensor:
        return (
            pooled
            if dim == 0 and not others
            else pooled.reshape(count, *others, *pooled.shape[1:]).movedim(0, dim).contiguous()
        )

    return Layout(
        src.flatten(0, flattened - 1),
        planned(ids.flatten(), count * lines),
        restored,
        max(lines, 1),
    )


def _by_offsets(src: Tensor, indptr: Tensor) -> Layout:
    """Each line gets two more groups, for the rows before its first offset and after its last."""
    dim = indptr.dim() - 1
    batch, length = src.shape[:dim], src.shape[dim]
    _check_integers("indptr", indptr)
    _check_range("indptr", indptr, length)
    if not torch.compiler.is_compiling() and (indptr.diff() < 0).any():
        raise ValueError("indptr falls along its last dimension")
    lines, count = math.prod(batch), indptr.shape[-1] + 1
    starts = torch.nn.functional.pad(indptr.long().expand(*batch, -1), (1, 0)).reshape(lines, count)
    starts = starts + torch.arange(lines, device=starts.device)[:, None] * length
    offsets = torch.cat([starts.flatten(), starts.new_full((1,), lines * length)])

    def restored(pooled: Tensor) -> Tensor:
        return (
            pooled.reshape(*batch, count, *pooled.shape[1:])
            .narrow(dim, 1, max(count - 2, 0))
            .contiguous()
        )

    return Layout(src.flatten(0, dim), planned(Groups(offsets, OFFSETS)), restored)


def _extremes(layout: Layout, op: str, out: Tensor | None) -> tuple[Tensor, Tensor]:
    rows, total = segment_reduce(layout.rows, layout.groups, f"row of {op}"), len(layout.rows)
    candidates = (
        layout.rows
        if total
        else torch.cat([layout.rows, rows.new_zeros((1, *rows.shape[1:]), dtype=layout.rows.dtype)])
    )
    extremes = layout.restored(
        candidates.gather(0, rows.clamp(max=len(candidates) - 1)).masked_fill(rows == total, 0)
    )
    rows = layout.restored(rows)
    if out is not None:
        wins = (rows < total) & (extremes > out if op == "max" else extremes < out)
        extremes, rows = out.copy_(torch.where(wins, extremes, out)), torch.where(wins, rows, total)
    return extremes, rows // layout.lines


def _reduced(layout: Layout, reduce: str, out: Tensor | None, rounding: str = "floor") -> Tensor:
    """``out`` takes part in the reduction, but is not counted by a mean."""
    rows = layout.rows
    if reduce in ("min", "max"):
        return _extremes(layout, reduce, out)[0]
    if reduce not in ("sum", "add", "mul", "mean"):
        raise ValueError(f"reduce is {reduce!r}, but must be sum, add, mul, mean, min or max")
    if reduce == "mean" and out is None and rows.is_floating_point():
        return layout.restored(segment_reduce(rows, layout.groups, "mean", empty=0))
    total = layout.restored(
        segment_reduce(rows, layout.groups, "prod" if reduce == "mul" else "sum")
    ).to(rows.dtype)
    if out is not None:
        total = out.mul_(total) if reduce == "mul" else out.add_(total)
    if reduce != "mean":
        return total
    ones = rows.new_ones((len(rows), *[1] * (rows.dim() - 1)), dtype=torch.int64)
    counts = layout.restored(segment_reduce(ones, layout.groups, "sum", empty=1))
    is_inexact = total.is_floating_point() or total.is_complex()
    return total.copy_(total.div(counts, rounding_mode=None if is_inexact else rounding))


def scatter(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    reduce: str = "sum",
) -> Tensor:
    """Reduces the elements of ``src`` that have the same ``index``, along ``dim``."""
    return _reduced(_by_index(src, index, dim, out, dim_size), reduce, out)


def scatter_sum(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> Tensor:
    """``scatter`` by sums."""
    return scatter(src, index, dim, out, dim_size, "sum")


scatter_add = scatter_sum


def scatter_mul(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> Tensor:
    """``scatter`` by products."""
    return scatter(src, index, dim, out, dim_size, "mul")


def scatter_mean(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> Tensor:
    """``scatter`` by means, which are rounded down for integers. An empty group gives 0."""
    return scatter(src, index, dim, out, dim_size, "mean")


def scatter_max(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> tuple[Tensor, Tensor]:
    """The maxima and their places along ``dim``. An empty group gives 0 and ``src.size(dim)``."""
    return _extremes(_by_index(src, index, dim, out, dim_size), "max", out)


def scatter_min(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> tuple[Tensor, Tensor]:
    """The minima and their places along ``dim``. An empty group gives 0 and ``src.size(dim)``."""
    return _extremes(_by_index(src, index, dim, out, dim_size), "min", out)


def scatter_softmax(
    src: Tensor, index: Tensor, dim: int = -1, dim_size: int | None = None
) -> Tensor:
    """The softmax over the elements of ``src`` that have the same ``index``, along ``dim``."""
    if not src.is_floating_point():
        raise ValueError(f"scatter_softmax: it takes floats, not {src.dtype}")
    layout = _by_index(src, index, dim, None, dim_size)
    return (
        segment_softmax(layout.rows, layout.groups)
        .reshape(src.movedim(dim, 0).shape)
        .movedim(0, dim)
        .contiguous()
    )


def segment_coo(
    src: Tensor,
    index: Tensor,
    out: Tensor | None = None,
    dim_size: int | None = None,
    reduce: str = "sum",
) -> Tensor:
    """``scatter`` along the last dimension of ``index``."""
    return _reduced(_by_index(src, index, index.dim() - 1, out, dim_size), reduce, out, "trunc")


def segment_csr(
    src: Tensor, indptr: Tensor, out: Tensor | None = None, reduce: str = "sum"
) -> Tensor:
    """Reduces the ranges between the offsets along the last dimension of ``indptr``."""
    result = _reduced(_by_offsets(src, indptr), reduce, None, "trunc")
    return result if out is None else out.copy_(result)
