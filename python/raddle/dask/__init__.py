"""Dask arrays with raddle's arrays as chunks, and tables in partitions."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import dask
import dask.array as da
import numpy as np
from dask.array.chunk_types import register_chunk_type
from dask.array.dispatch import percentile_lookup
from dask.tokenize import normalize_token

import raddle as rd
from raddle.dask import _partial_reductions
from raddle.dask._parquet import read_parquet
from raddle.dask._partitions import Partitions, compute
from raddle.dask._summaries import group_by, histogram, merge_in_tree

if TYPE_CHECKING:
    from raddle._api.argument_types import ArrayLike, DeviceLike

__all__ = [
    "Partitions",
    "asarray",
    "compute",
    "group_by",
    "histogram",
    "read_parquet",
    "segment_reduce",
    "select",
]

register_chunk_type(rd.Array)


def _token(x: rd.Array) -> tuple[Any, ...]:
    contents = x.to_device("cpu").ravel().view(np.uint8).numpy()
    return "raddle.Array", str(x.device), x.dtype.name, x.shape, normalize_token(contents)


def _ragged_token(x: rd.Ragged) -> tuple[Any, ...]:
    return "raddle.Ragged", _token(x.segments.offsets), normalize_token(x.values)


def _records_token(x: rd.Records) -> tuple[Any, ...]:
    fields = [(name, x._logical_type(name), normalize_token(x[name])) for name in x.fields]
    return "raddle.Records", len(x), fields


normalize_token.register(rd.Array, _token)
normalize_token.register(rd.Ragged, _ragged_token)
normalize_token.register(rd.Records, _records_token)
# Reuse Dask's NumPy implementation. It calls `np.percentile`, which accepts raddle's CPU arrays.
percentile_lookup.register(rd.Array, percentile_lookup.dispatch(np.ndarray))


def _meta(ndim: int, dtype: Any, device: DeviceLike | None = None) -> rd.Array:
    return rd.empty((0,) * ndim, rd.result_type(dtype), device=device)


def asarray(x: Any, chunks: Any = None, device: DeviceLike | None = None) -> da.Array:
    """Converts a Dask array or an in-memory array to a Dask array with raddle arrays as chunks."""
    if not isinstance(x, da.Array):
        device = device or (x.device if isinstance(x, rd.Array) else None)
        # Convert a NumPy array chunk by chunk, because the array may map a large file.
        host = x if isinstance(x, np.ndarray) else rd.asarray(x, device="cpu").numpy()
        x = da.from_array(host, chunks or "auto")
    elif chunks is not None:
        x = x.rechunk(chunks)
    if isinstance(x._meta, rd.Array) and device in (None, x._meta.device):
        return x
    return x.map_blocks(
        functools.partial(rd.asarray, device=device), meta=_meta(x.ndim, x.dtype, device)
    )


def _by_rows(
    operation: str, function: Any, values: Any, per_row: Any, keeps_axes: bool, meta: Any
) -> da.Array:
    """Maps ``function(rows, entries)`` over chunks of whole rows of ``values``.

    ``per_row`` is a vector with one entry for each row, and is rechunked to match ``values``.
    """
    values = asarray(values)
    values = values.rechunk(dict.fromkeys(range(1, values.ndim), -1)) if values.ndim > 1 else values
    per_row = per_row if isinstance(per_row, da.Array) else asarray(per_row, -1)
    # A length may be NaN (unknown). Unlike `!=`, the comparison below then reports no mismatch.
    if values.ndim == 0 or per_row.ndim != 1 or abs(per_row.shape[0] - values.shape[0]) > 0:
        raise ValueError(
            f"{operation}: shape {per_row.shape} does not give"
            f" one entry for each row of {values.shape}"
        )
    if not np.isnan(values.shape[0] + per_row.shape[0]):
        per_row = per_row.rechunk(values.chunks[:1])
    elif per_row.numblocks[0] != values.numblocks[0]:
        raise ValueError(
            f"{operation}: {values.numblocks[0]} and {per_row.numblocks[0]} chunks of"
            " unknown sizes cannot be aligned; call compute_chunk_sizes"
        )
    axes = tuple(range(values.ndim))
    return da.blockwise(
        function,
        axes if keeps_axes else axes[:1],
        values,
        axes,
        per_row,
        axes[:1],
        align_arrays=False,
        adjust_chunks={0: lambda _: np.nan},
        concatenate=True,
        meta=meta,
    )


def _selected(rows: rd.Array, mask: Any) -> rd.Array:
    return rows[mask]


def select(values: Any, mask: Any) -> da.Array:
    """The rows of ``values`` where the vector ``mask`` is true. The chunk sizes are unknown."""
    values, mask = asarray(values), mask if isinstance(mask, da.Array) else asarray(mask, -1)
    if mask.dtype != np.bool and mask.size != 0:
        raise TypeError(f"select: the mask must be bool, not {mask.dtype}")
    return _by_rows("select", _selected, values, mask, True, values._meta)


def segment_reduce(
    values: Any,
    ids: Any,
    op: str,
    count: int,
    *,
    empty: ArrayLike | None = None,
    split_every: int = 8,
) -> da.Array:
    """``raddle.segment_reduce`` for ``count`` groups given by ``ids``. The result is one chunk.

    Each chunk is reduced separately, and the partial results are merged ``split_every`` at a time.
    Sums may round differently from a single call, but do not depend on Dask's schedule.
    """
    if split_every < 2:
        raise ValueError(f"segment_reduce: split_every is {split_every}, but must be at least 2")
    _partial_reductions.check_mergeable("segment_reduce", op)
    values = asarray(values)
    dtype = _partial_reductions.result_dtype(values.dtype, op)
    start = functools.partial(_partial_reductions.reduce_chunk, op=op, count=count)
    parts = list(
        _by_rows("segment_reduce", start, values, ids, False, np.empty(0, object)).to_delayed()
    )
    merge = functools.partial(_partial_reductions.merge, op=op, count=count)
    finish = dask.delayed(_partial_reductions.finish, pure=True)
    result = finish(merge_in_tree(parts, merge, split_every), op, count, dtype, empty)
    return da.from_delayed(
        result, (count, *values.shape[1:]), meta=_meta(values.ndim, dtype, values._meta.device)
    )
