"""torch_scatter's spellings.

Each lays its tensor out as rows in groups, and the result out again.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from raddle.torch import _operators
from raddle.torch._groups import Groups, by_ids, check_integers, extent, line_ids, plan_lines
from raddle.torch._pooling import reduce_groups


class Layout(NamedTuple):
    rows: Tensor
    groups: Groups
    # From a row for each group to the caller's shape.
    restored: Callable[[Tensor], Tensor]
    # How many rows there are for each place along `dim`.
    lines: Any = 1

    def reduce(self, rows: Tensor, op: str, empty: int | None = None) -> Tensor:
        return self.restored(reduce_groups(rows, self.groups, op, empty=empty))


def _can_rely_on_strides() -> bool:
    """A recorded graph may be run on tensors of other strides, which only Dynamo checks."""
    if torch.compiler.is_dynamo_compiling():
        return not torch.compiler.is_exporting()
    return not (
        torch.jit.is_tracing()
        or torch._C._len_torch_dispatch_stack()
        or torch._C._is_torch_function_mode_enabled()
    )


def _varying_part(index: Tensor, src: Tensor, dim: int) -> Tensor:
    """``index`` broadcast to ``src`` with ``dim`` first, less the last axes on which it repeats."""
    if index.dim() == 1:
        return index.expand(src.shape[dim])
    given = index.dim()
    index = index.reshape(index.shape + (1,) * (src.dim() - given))
    others = [axis for axis in range(src.dim()) if axis != dim]
    expanded = index.expand_as(src)
    while others and (
        others[-1] >= given
        or index.shape[others[-1]] == 1
        or (
            _can_rely_on_strides() and index.shape[others[-1]] > 1 and index.stride(others[-1]) == 0
        )
    ):
        others.pop()
    index = index.movedim(dim, 0)[(..., *[0] * (src.dim() - 1 - len(others)))]
    return index.expand([expanded.shape[axis] for axis in (dim, *others)])


def _by_index(
    src: Tensor, index: Tensor, dim: int, out: Tensor | None, dim_size: int | None
) -> Layout:
    """The axes along which ``index`` varies are flattened, with ``dim`` outermost."""
    check_integers("index", index)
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
    count = dim_size if out is None else out.shape[dim]
    index, rows = _varying_part(index, src, dim), src.movedim(dim, 0) if dim else src
    if index.dim() == 1:
        return Layout(
            rows,
            by_ids(index, count, src),
            lambda pooled: pooled.movedim(0, dim).contiguous() if dim else pooled,
        )
    ids, line = line_ids(index, extent(count, index))
    count, others, lines = line.shape[0], index.shape[1:], index.flatten(1).shape[1]

    def restored(pooled: Tensor) -> Tensor:
        pooled = pooled.reshape(count, *others, *pooled.shape[1:])
        return pooled.movedim(0, dim).contiguous()

    return Layout(rows.flatten(0, len(others)), by_ids(ids, count * lines), restored, lines)


def _by_offsets(src: Tensor, indptr: Tensor) -> Layout:
    check_integers("indptr", indptr)
    if not 1 <= indptr.dim() <= src.dim():
        raise ValueError(f"indptr has {indptr.dim()} dimensions, but needs 1 to {src.dim()}")
    dim = indptr.dim() - 1
    batch = src.shape[:dim]
    offsets = plan_lines(indptr.expand(*batch, -1), extent(src.shape[dim], indptr))

    def restored(pooled: Tensor) -> Tensor:
        pooled = pooled.reshape(*batch, indptr.shape[-1] + 1, *pooled.shape[1:])
        return pooled[(*[slice(None)] * dim, slice(1, -1))].contiguous()

    return Layout(src.flatten(0, dim), Groups(offsets, None), restored)


def _is_inexact(dtype: torch.dtype) -> bool:
    return bool(dtype.is_floating_point or dtype.is_complex)


def _rows_for(out: Tensor | None, rows: Tensor) -> Tensor:
    """``rows`` in a dtype whose results round only once, when they are stored in ``out``."""
    if out is None:
        return rows
    if _is_inexact(out.dtype):
        fits = torch.can_cast(rows.dtype, out.dtype)
    else:
        fits = rows.dtype == out.dtype or torch.promote_types(rows.dtype, out.dtype) == out.dtype
    if not fits:
        raise TypeError(f"out is {out.dtype}, which cannot hold results of {rows.dtype}")
    if not _is_inexact(out.dtype):
        return rows
    return rows.to(torch.promote_types(torch.promote_types(rows.dtype, out.dtype), torch.float32))


def _extremes(layout: Layout, op: str, out: Tensor | None) -> tuple[Tensor, Tensor]:
    """NaN beats any number, and ``out`` wins a tie."""
    rows, total = _rows_for(out, layout.rows), layout.rows.shape[0]
    extremes = layout.reduce(rows, op, empty=0)
    winners = layout.restored(_operators.segment_extreme_rows(layout.rows, *layout.groups, op))
    if out is not None:
        beats = extremes > out if op == "max" else extremes < out
        wins = (winners < total) & (beats | (extremes.isnan() & ~out.isnan()))
        extremes = out.copy_(torch.where(wins, extremes, out))
        winners = torch.where(wins, winners, total)
    return extremes, winners // layout.lines


def _counts(layout: Layout) -> Tensor:
    """The length of each group, or 1 for an empty one, in a shape that broadcasts to the result."""
    lengths = layout.groups.offsets.diff().clamp(min=1)
    return layout.restored(lengths.reshape(lengths.shape[0], *[1] * (layout.rows.dim() - 1)))


def _integer_mean(layout: Layout, start: Tensor | None, rounding: str) -> Tensor:
    """The exact mean, in int64. The sum of 64-bit values may overflow, so it is taken in halves."""

    def high_half(x: Tensor) -> Tensor:
        half = x.long() >> 32
        return half & 0xFFFFFFFF if x.dtype == torch.uint64 else half

    def low_half(x: Tensor) -> Tensor:
        return x.long() & 0xFFFFFFFF

    def total(part: Callable[[Tensor], Tensor]) -> Tensor:
        sums = layout.reduce(part(layout.rows), "sum").long()
        return sums if start is None else sums + part(start).long()

    counts = _counts(layout)
    if layout.rows.element_size() < 8:
        return total(lambda x: x).div(counts, rounding_mode=rounding)
    high = total(high_half)
    rest = ((high % counts) << 32) + total(low_half)
    floor = ((high // counts) << 32) + rest // counts
    if rounding == "floor" or layout.rows.dtype == torch.uint64:
        return floor
    return floor + ((floor < 0) & (rest % counts != 0))


def _reduced(layout: Layout, reduce: str, out: Tensor | None, rounding: str = "floor") -> Tensor:
    """``out`` takes part in the reduction, but is not counted by a mean."""
    if reduce in ("min", "max"):
        if out is None:
            return layout.reduce(layout.rows, reduce, empty=0)
        return _extremes(layout, reduce, out)[0]
    if reduce not in ("sum", "add", "mul", "mean"):
        raise ValueError(f"reduce is {reduce!r}, but must be sum, add, mul, mean, min or max")
    rows = _rows_for(out, layout.rows)
    if reduce == "mean" and not _is_inexact(rows.dtype):
        mean = _integer_mean(layout, out, rounding)
        return mean.to(rows.dtype) if out is None else out.copy_(mean)
    if reduce == "mean" and out is None:
        return layout.reduce(rows, "mean", empty=0)
    total = layout.reduce(rows, "prod" if reduce == "mul" else "sum")
    if out is None:
        return total if total.dtype == rows.dtype else total.to(rows.dtype)
    if reduce == "mean":
        return out.copy_((out + total) / _counts(layout))
    total = total if _is_inexact(out.dtype) else total.to(out.dtype)
    return out.mul_(total) if reduce == "mul" else out.add_(total)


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
        _operators.segment_softmax(layout.rows, *layout.groups)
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
    rows = _rows_for(out, src)
    if out is not None and not _is_inexact(out.dtype) and src.element_size() < 8:
        rows = rows.long()
    result = _reduced(_by_offsets(rows, indptr), reduce, None, "trunc")
    if out is not None and out.shape != result.shape:
        raise ValueError(
            f"out has shape {tuple(out.shape)}, but the result has {tuple(result.shape)}"
        )
    return result if out is None else out.copy_(result)
