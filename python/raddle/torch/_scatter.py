"""The implementation of torch_scatter's reductions.

Each function reshapes ``src`` to rows in groups, calls an operator on the rows, and reshapes the
operator's result to match ``src``.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from raddle.torch import _operators, _row_wise
from raddle.torch._groups import (
    Groups,
    UnplannedGroups,
    by_ids,
    check_integers,
    count_as_shape,
    line_ids,
    plan_lines,
    unplanned,
)
from raddle.torch._registration import scriptable
from raddle.torch._sum_by_ids import sum_by_ids

# torch_scatter adds this to the divisor of a variance.
_STD_EPS = 1e-6
# raddle's name for each of torch_scatter's reductions.
_OPS = {"sum": "sum", "add": "sum", "mul": "prod", "mean": "mean", "min": "min", "max": "max"}


class _Grouping(NamedTuple):
    """How the rows of a flattened ``src`` are grouped, and how to undo the flattening."""

    groups: Groups | UnplannedGroups
    # Reshapes a tensor with one row for each group to the shape that the user expects.
    unflatten: Callable[[Tensor], Tensor]
    # The number of flattened rows for each position along `dim`.
    lines: Any = 1


def _can_rely_on_strides() -> bool:
    """Whether this call may branch on a tensor's strides.

    A recorded graph may be replayed on tensors with other strides, and only Dynamo guards on them.
    """
    if torch.compiler.is_dynamo_compiling():
        return not torch.compiler.is_exporting()
    return not (
        torch.jit.is_tracing()
        or torch._C._len_torch_dispatch_stack()
        or torch._C._is_torch_function_mode_enabled()
    )


def _varying_part(index: Tensor, src: Tensor, dim: int) -> Tensor:
    """Broadcasts ``index`` to ``src`` and moves ``dim`` first.

    Trailing axes along which ``index`` is constant are dropped, so that whole rows share an id.
    """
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
    src: Tensor,
    index: Tensor,
    dim: int,
    out: Tensor | None,
    dim_size: int | None,
    needs_plan: bool = True,
) -> tuple[Tensor, _Grouping]:
    """Returns ``src`` as rows, and their grouping by ``index``.

    The axes along which ``index`` varies are flattened into the row axis, with ``dim`` outermost.
    Unless ``needs_plan``, rows of one number on the CPU get ``UnplannedGroups``.
    """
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
    group = by_ids if needs_plan or index.dim() < src.dim() or not src.is_cpu else unplanned
    if index.dim() == 1:
        return rows, _Grouping(
            group(index, count, src.requires_grad),
            lambda pooled: pooled.movedim(0, dim).contiguous() if dim else pooled,
        )
    ids, line = line_ids(index, count_as_shape(count, index))
    count, others, lines = line.shape[0], index.shape[1:], index.flatten(1).shape[1]

    def unflatten(pooled: Tensor) -> Tensor:
        pooled = pooled.reshape(count, *others, *pooled.shape[1:])
        return pooled.movedim(0, dim).contiguous()

    return rows.flatten(0, len(others)), _Grouping(group(ids, count * lines), unflatten, lines)


def _by_offsets(src: Tensor, indptr: Tensor) -> tuple[Tensor, _Grouping]:
    """Returns ``src`` as rows, and their grouping by the offsets in ``indptr``."""
    check_integers("indptr", indptr)
    if not 1 <= indptr.dim() <= src.dim():
        raise ValueError(f"indptr has {indptr.dim()} dimensions, but needs 1 to {src.dim()}")
    dim = indptr.dim() - 1
    batch = src.shape[:dim]
    offsets = plan_lines(indptr.expand(*batch, -1), count_as_shape(src.shape[dim], indptr))

    def unflatten(pooled: Tensor) -> Tensor:
        pooled = pooled.reshape(*batch, indptr.shape[-1] + 1, *pooled.shape[1:])
        # Drop the groups that `plan_lines` adds before the first offset and after the last.
        return pooled[(*[slice(None)] * dim, slice(1, -1))].contiguous()

    return src.flatten(0, dim), _Grouping(Groups(offsets, None), unflatten)


def _is_inexact(dtype: torch.dtype) -> bool:
    return bool(dtype.is_floating_point or dtype.is_complex)


def _rows_for(out: Tensor | None, rows: Tensor) -> Tensor:
    """Widens ``rows``, so that a result is rounded only once, when it is stored in ``out``."""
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


def _lengths(grouping: _Grouping, rows: Tensor) -> Tensor:
    """Returns the length of each group, in a shape that broadcasts to the result."""
    groups = grouping.groups
    if isinstance(groups, UnplannedGroups):
        one = torch.ones((), dtype=torch.int64, device=rows.device)
        lengths = sum_by_ids(one.expand(rows.shape[0]), *groups)
    else:
        lengths = groups.offsets.diff().to(rows.device)
    return grouping.unflatten(lengths.reshape(lengths.shape[0], *[1] * (rows.dim() - 1)))


def _store_extremes(extremes: Tensor, has_rows: Tensor, op: str, out: Tensor) -> Tensor:
    """Stores each extreme that beats the element of ``out``, and returns a mask of those stored.

    NaN beats any number, and ``out`` wins a tie.
    """
    beats = extremes > out if op == "max" else extremes < out
    wins = has_rows & (beats | (extremes.isnan() & ~out.isnan()))
    out.copy_(torch.where(wins, extremes, out))
    return wins


def _halves(x: Tensor) -> Tensor:
    """Splits integers into their high and low 32 bits, along a new last axis of int64."""
    high = x.long() >> 32
    high = high & 0xFFFFFFFF if x.dtype == torch.uint64 else high
    return torch.stack([high, x.long() & 0xFFFFFFFF], -1)


def _integer_mean(
    sums: Tensor, counts: Tensor, dtype: torch.dtype, start: Tensor | None, rounding: str
) -> Tensor:
    """Returns ``(start + sums) / counts`` exactly, in int64.

    ``dtype`` is that of the summed rows. If it has 64 bits, ``sums`` holds sums of ``_halves``.
    """
    sums = sums.long()
    if dtype.itemsize < 8:
        return (sums if start is None else sums + start.long()).div(counts, rounding_mode=rounding)
    high, low = (sums if start is None else sums + _halves(start)).unbind(-1)
    rest = ((high % counts) << 32) + low
    floor = ((high // counts) << 32) + rest // counts
    if rounding == "floor" or dtype == torch.uint64:
        return floor
    return floor + ((floor < 0) & (rest % counts != 0))


def _finish(
    pooled: Tensor, rows: Tensor, grouping: _Grouping, op: str, out: Tensor | None, rounding: str
) -> Tensor:
    """Completes ``_reduce``: divides a mean's sums, combines with ``out``, and casts."""
    if op == "mean" and not _is_inexact(rows.dtype):
        counts = _lengths(grouping, rows).clamp(min=1)
        mean = _integer_mean(pooled, counts, rows.dtype, out, rounding)
        return mean.to(rows.dtype) if out is None else out.copy_(mean)
    if out is None:
        return pooled if pooled.dtype == rows.dtype else pooled.to(rows.dtype)
    if op in ("min", "max"):
        _store_extremes(pooled, _lengths(grouping, rows) > 0, op, out)
        return out
    if op == "mean":
        return out.copy_((out + pooled) / _lengths(grouping, rows).clamp(min=1))
    pooled = pooled if _is_inexact(out.dtype) else pooled.to(out.dtype)
    return out.mul_(pooled) if op == "prod" else out.add_(pooled)


def _reduce(
    rows: Tensor, grouping: _Grouping, reduce: str, out: Tensor | None, rounding: str = "floor"
) -> Tensor:
    """Reduces each group of ``rows``, with one call of the operator.

    The elements of ``out`` take part in the reduction, but a mean does not count them.
    ``rounding`` is the ``rounding_mode`` of an integer mean.
    """
    if reduce not in _OPS:
        raise ValueError(f"reduce is {reduce!r}, but must be sum, add, mul, mean, min or max")
    op = operator_op = _OPS[reduce]
    rows = terms = _rows_for(out, rows)
    if op == "mean" and not (out is None and _is_inexact(rows.dtype)):
        # `_finish` divides, after adding `out` or with integer rounding.
        operator_op = "sum"
        if not _is_inexact(rows.dtype) and rows.element_size() == 8:
            # A sum of 64-bit integers may overflow, so sum their 32-bit halves separately.
            terms = _halves(rows)
    if isinstance(grouping.groups, UnplannedGroups):
        sums = sum_by_ids(terms, *grouping.groups)
        # The lengths must have the same size as the sums, even if that size depends on the data.
        grouping = grouping._replace(groups=unplanned(grouping.groups.ids, sums.shape[0]))
        sums = grouping.unflatten(sums)
        if operator_op == "mean":
            sums = sums / _lengths(grouping, rows).clamp(min=1)
        return _finish(sums, rows, grouping, op, out, rounding)
    empty = None if operator_op in ("sum", "prod") else 0
    pooled = _operators.segment_reduce(
        terms, *grouping.groups, operator_op, None, None, None, None, empty, False
    )
    return _finish(grouping.unflatten(pooled), rows, grouping, op, out, rounding)


def _extremes(
    rows: Tensor, grouping: _Grouping, op: str, out: Tensor | None
) -> tuple[Tensor, Tensor]:
    """Returns each group's ``max`` or ``min``, and the position of that extreme along ``dim``."""
    extremes, no_row = _reduce(_rows_for(out, rows), grouping, op, None), rows.shape[0]
    winners = grouping.unflatten(_operators.segment_extreme_rows(rows, *grouping.groups, op))
    if out is not None:
        wins = _store_extremes(extremes, winners < no_row, op, out)
        extremes, winners = out, torch.where(wins, winners, no_row)
    return extremes, winners // grouping.lines


@scriptable
def scatter(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    reduce: str = "sum",
) -> Tensor:
    """Reduces the elements of ``src`` that have the same ``index``, along ``dim``."""
    needs_plan = reduce not in ("sum", "add", "mean")
    rows, grouping = _by_index(src, index, dim, out, dim_size, needs_plan)
    return _reduce(rows, grouping, reduce, out)


@scriptable
def scatter_extremes(
    src: Tensor, index: Tensor, dim: int, out: Tensor | None, dim_size: int | None, op: str
) -> tuple[Tensor, Tensor]:
    return _extremes(*_by_index(src, index, dim, out, dim_size), op, out)


@scriptable
def segment_coo(
    src: Tensor, index: Tensor, out: Tensor | None, dim_size: int | None, reduce: str
) -> Tensor:
    rows, grouping = _by_index(src, index, index.dim() - 1, out, dim_size)
    return _reduce(rows, grouping, reduce, out, "trunc")


def _overwrite(out: Tensor | None, result: Tensor) -> Tensor:
    if out is not None and out.shape != result.shape:
        raise ValueError(
            f"out has shape {tuple(out.shape)}, but the result has {tuple(result.shape)}"
        )
    return result if out is None else out.copy_(result)


@scriptable
def segment_csr(src: Tensor, indptr: Tensor, out: Tensor | None, reduce: str) -> Tensor:
    rows = _rows_for(out, src)
    if out is not None and not _is_inexact(out.dtype) and src.element_size() < 8:
        rows = rows.long()
    return _overwrite(out, _reduce(*_by_offsets(rows, indptr), reduce, None, "trunc"))


@scriptable
def segment_csr_extremes(
    src: Tensor, indptr: Tensor, out: Tensor | None, op: str
) -> tuple[Tensor, Tensor]:
    extremes, winners = _extremes(*_by_offsets(_rows_for(out, src), indptr), op, None)
    dim = indptr.dim() - 1
    if dim:
        # Count from the start of each line. An empty group's position is past the last line.
        batch, length = src.shape[:dim], src.shape[dim]
        lines = torch.arange(winners.flatten(0, dim - 1).shape[0], device=winners.device)
        starts = lines.reshape(*batch, *[1] * (src.dim() - dim)) * length
        winners = (winners - starts).clamp(max=length)
    return _overwrite(out, extremes), winners


def _pooled(rows: Tensor, grouping: _Grouping, op: str) -> Tensor:
    """Reduces each group to one row, which is zero for an empty group."""
    return _operators.segment_reduce(rows, *grouping.groups, op, None, None, None, None, 0, False)


def _check_floats(function: str, **tensors: Tensor | None) -> None:
    for name, tensor in tensors.items():
        if tensor is not None and not tensor.is_floating_point():
            raise ValueError(f"{function}: {name} must hold floats, not {tensor.dtype}")


def _at_least_float32(rows: Tensor) -> Tensor:
    return rows.to(torch.promote_types(rows.dtype, torch.float32))


def _like_src(rows: Tensor, src: Tensor, dim: int) -> Tensor:
    """Undoes the reshaping of ``src`` to rows."""
    return rows.to(src.dtype).reshape(src.movedim(dim, 0).shape).movedim(0, dim).contiguous()


@scriptable
def scatter_std(
    src: Tensor, index: Tensor, dim: int, out: Tensor | None, dim_size: int | None, unbiased: bool
) -> Tensor:
    _check_floats("scatter_std", out=out)
    rows, grouping = _by_index(src, index, dim, out, dim_size)
    # Integers keep their dtype, because the operator reduces them in float64.
    rows = _at_least_float32(_rows_for(out, rows)) if src.is_floating_point() else rows
    pooled = grouping.unflatten(_pooled(rows, grouping, "std" if out is None else "var"))
    lengths = _lengths(grouping, rows).to(pooled.dtype)
    divisors = (lengths - int(unbiased)).clamp(min=1) + _STD_EPS
    if out is None:
        dtype = src.dtype if src.is_floating_point() else torch.get_default_dtype()
        return (pooled * (lengths / divisors).sqrt()).to(dtype)
    variances = (out + pooled * lengths) / divisors
    # The square root has no derivative at zero, so keep zeros out of it.
    is_zero = variances == 0
    return out.copy_(torch.where(is_zero, 0, torch.where(is_zero, 1, variances).sqrt()))


def _with_eps(log_sums: Tensor, greatest: Tensor | float, eps: float) -> Tensor:
    """Returns ``log(sum(exp(x - greatest)) + eps) + greatest``, given ``logsumexp(x)``."""
    return log_sums + (eps * (greatest - log_sums).nan_to_num(0, 0, 0).exp()).log1p()


def _matters(eps: float, rows: Tensor) -> bool:
    """Whether adding ``eps`` can change a sum that is at least 1."""
    return bool(abs(eps) > torch.finfo(rows.dtype).eps / 4)


@scriptable
def scatter_logsumexp(
    src: Tensor, index: Tensor, dim: int, out: Tensor | None, dim_size: int | None, eps: float
) -> Tensor:
    _check_floats("scatter_logsumexp", src=src, out=out)
    rows, grouping = _by_index(src, index, dim, out, dim_size)
    rows = _at_least_float32(_rows_for(out, rows))
    result = grouping.unflatten(_pooled(rows, grouping, "logsumexp"))
    if _matters(eps, rows):
        greatest = grouping.unflatten(_pooled(rows, grouping, "max"))
        result = torch.where(_lengths(grouping, rows) > 0, _with_eps(result, greatest, eps), 0)
    if out is None:
        return result.to(src.dtype)
    # Autograd saves the operands of `logaddexp`, so that call must not read `out` itself.
    start, has_rows = out.to(result.dtype, copy=True), _lengths(grouping, rows) > 0
    return out.copy_(torch.where(has_rows, torch.logaddexp(start, result), start))


@scriptable
def scatter_softmax(src: Tensor, index: Tensor, dim: int, dim_size: int | None) -> Tensor:
    _check_floats("scatter_softmax", src=src)
    rows, grouping = _by_index(src, index, dim, None, dim_size)
    return _like_src(_operators.segment_softmax(rows, *grouping.groups), src, dim)


@scriptable
def scatter_log_softmax(
    src: Tensor, index: Tensor, dim: int, eps: float, dim_size: int | None
) -> Tensor:
    _check_floats("scatter_log_softmax", src=src)
    rows, grouping = _by_index(src, index, dim, None, dim_size)
    rows, count = _at_least_float32(rows), count_as_shape(rows.shape[0], rows)

    def for_each_row(per_group: Tensor) -> Tensor:
        return _row_wise.segment_broadcast(per_group, *grouping.groups, count)

    # Subtracting the rounded logsumexp of large values directly would lose their differences. The
    # result depends on this shift only through `eps`.
    uses_eps = _matters(eps, rows)
    rows = rows - for_each_row(_pooled(rows if uses_eps else rows.detach(), grouping, "max"))
    log_sums = _pooled(rows, grouping, "logsumexp")
    log_sums = _with_eps(log_sums, 0, eps) if uses_eps else log_sums
    return _like_src(rows - for_each_row(log_sums), src, dim)
