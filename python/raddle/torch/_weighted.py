"""Weighted sums with a weight for each attention head, and the gradient of any weights.

The axes of the weights after the first are the heads. They match the leading axes of a row of the
values. Large calls on real floats run compiled loops, which never store the gathered rows.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

import raddle as rd
from raddle._raddle import _reduce_into
from raddle.torch._memory import beside, rows_in_bounds

# A call with fewer products than this would not repay the time to compile or load its loop.
_FEWEST_COMPILED = 1 << 20


@functools.cache
def _compiled(function: Callable[..., Any]) -> Any:
    return rd.per_segment(function)


def _sum_of_heads(indices: Any, weights: Any, *, table: Any) -> Any:
    return (weights[:, :, None] * table[indices]).sum(axis=0)


def _dot_of_heads(index: Any, group: Any, *, table: Any, per_group: Any) -> Any:
    return (table[index] * per_group[group]).sum(axis=-1)


def _is_worth_compiling(values: rd.Array, rows: int) -> bool:
    is_float = values.dtype in (rd.float16, rd.bfloat16, rd.float32, rd.float64)
    return is_float and rows * math.prod(values.shape[1:]) >= _FEWEST_COMPILED


def _by_head(rows: rd.Array, heads: tuple[int, ...]) -> rd.Array:
    """Gives ``rows`` three axes: the row, the head, and the element within the head."""
    return rows.reshape((len(rows), math.prod(heads), math.prod(rows.shape[1 + len(heads) :])))


def reduce_into(
    out: rd.Array, values: rd.Array, plan: rd.Segments, op: str, options: tuple[Any, ...]
) -> None:
    """Stores a reduction in ``out``. ``options`` are its indices, weights, mask and ``empty``."""
    indices, weights, where, empty = options
    if weights is None or weights.ndim <= 1:
        _reduce_into(out, values, plan, op, options)
        return
    heads = weights.shape[1:]
    if (
        op == "sum"
        and where is None
        and empty is None
        and _is_worth_compiling(values, len(weights))
    ):
        indices, weights = beside(values, indices, weights)
        if indices is None:
            indices = rd.arange(len(values), device=values.device)
        weights = weights.astype(rd.result_type(out, rd.float32), copy=False)
        ragged = rd.Ragged(indices, plan), rd.Ragged(weights.reshape((len(weights), -1)), plan)
        sums = _compiled(_sum_of_heads)(*ragged, table=_by_head(values, heads))
        out[...] = sums.reshape(out.shape)
        return
    if isinstance(empty, rd.Array):
        empty = rd.broadcast_to(empty, (1, *out.shape[1:]))
    for head in np.ndindex(heads):
        key = (slice(None), *head)
        own = indices, weights[key], where, empty[key] if isinstance(empty, rd.Array) else empty
        _reduce_into(out[key], values[key], plan, op, own)


def row_dots(
    values: rd.Array,
    indices: rd.Array | None,
    per_group: rd.Array,
    ids: rd.Array,
    heads: tuple[int, ...],
) -> rd.Array:
    """Returns the real dot product of ``values[indices]`` and ``per_group[ids]``, for each row and
    head. The dtype of ``per_group`` must be at least that of ``values``."""
    per_group = _by_head(per_group, heads)
    if _is_worth_compiling(values, len(ids)):
        if indices is None:
            indices = rd.arange(len(values), device=values.device)
        table = _by_head(values, heads)
        dots = _compiled(_dot_of_heads)(indices, ids, table=table, per_group=per_group)
    else:
        rows = _by_head(values if indices is None else values[indices], heads)
        rows = rows.astype(per_group.dtype, copy=False)
        dots = rd.real(rd.vecdot(rows, rows_in_bounds(per_group, ids)))
    result: rd.Array = dots.reshape((len(ids), *heads))
    return result
