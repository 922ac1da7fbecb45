"""The operators behind torch_cluster's functions, which run ``raddle.neighbors`` on tensors."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

import raddle as rd
from raddle._raddle import Batch
from raddle.torch._memory import as_array, beside, move_to_tensor
from raddle.torch._registration import operator, without_derivative

_FLOWS = ("source_to_target", "target_to_source")


def _fake_edges(x: Tensor, *_: Any) -> Tensor:
    return x.new_empty((2, torch.library.get_ctx().new_dynamic_size()), dtype=torch.int64)


def _fake_rows(x: Tensor, *_: Any) -> Tensor:
    return x.new_empty(torch.library.get_ctx().new_dynamic_size(), dtype=torch.int64)


@without_derivative
@operator(_fake_edges)
def radius_edges(
    x: Tensor,
    y: Tensor | None,
    batch_x: Tensor | None,
    batch_y: Tensor | None,
    batch_size: int | None,
    r: float,
    most: int,
    ignore_same_index: bool,
    flow: str,
) -> Tensor:
    """The edges from ``x`` to each query in ``y``. Without ``y``, a point is not its own source."""
    with _named("radius"):
        points, queries = _clouds(x, y, batch_x, batch_y, batch_size)
    found = rd.neighbors.radius(points, r, queries=queries, max_neighbors=most)
    if ignore_same_index and queries is not None:
        # A query that has found its own index makes up for that with its next nearest point.
        more = rd.neighbors.radius(points, r, queries=queries, max_neighbors=most + 1)
        own = rd.arange(len(found), device=found.device)
        both: Any = rd.concat([found, more])
        found = both[own + len(own) * (found == found.broadcast(own)).any()]
        found = found[found != found.broadcast(own)]
    return _edges(found, flow)


@without_derivative
@operator(_fake_edges)
def knn_edges(
    x: Tensor,
    y: Tensor | None,
    batch_x: Tensor | None,
    batch_y: Tensor | None,
    batch_size: int | None,
    k: int,
    cosine: bool,
    flow: str,
) -> Tensor:
    """Like ``radius_edges``, for the ``k`` nearest points."""
    with _named("knn"):
        points, queries = _clouds(x, y, batch_x, batch_y, batch_size)
    if cosine:
        points, queries = _directions(points), None if queries is None else _directions(queries)
    return _edges(rd.neighbors.knn(points, k, queries=queries), flow)


@without_derivative
@operator(_fake_rows)
def farthest_rows(
    src: Tensor,
    batch: Tensor | None,
    batch_size: int | None,
    ptr: Tensor | None,
    ratio: Tensor,
    seed: Tensor | None,
) -> Tensor:
    """The farthest-point sample of each cloud. ``seed`` chooses the first points at random."""
    with _named("fps"):
        if ptr is None:
            clouds, _ = _clouds(src, None, batch, None, batch_size)
        else:
            clouds = rd.Ragged(_rows(src), rd.Segments.from_offsets(as_array(ptr)))
        lengths = clouds.segments.lengths
        (ratios,) = beside(lengths, as_array(ratio))
        if ratios.ndim > 1 or ratios.size not in (1, len(lengths)):
            raise ValueError(f"ratio has shape {ratios.shape}, but there are {len(lengths)} clouds")
        if not ((ratios >= 0) & (ratios <= 1)).all():
            raise ValueError(f"ratio must be between 0 and 1, not {ratios.tolist()}")
    # torch_cluster rounds the product to float32, which makes 0.1 of 10 points 1 and not 2.
    counts = rd.ceil(lengths.astype("float32") * ratios.astype("float32")).astype("int64")
    start: Any = 0
    if seed is not None:
        start = rd.neighbors.sample(clouds.local_index(), 1, seed=int(seed)).sum()
    return move_to_tensor(rd.neighbors.farthest_points(clouds, counts, start=start).values)


@contextlib.contextmanager
def _named(name: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None


def _rows(points: Tensor) -> Any:
    if points.dim() == 0:
        raise ValueError("the points are 0-d, but need an axis of rows")
    return as_array(points).reshape(len(points), math.prod(points.shape[1:]))


def _clouds(
    x: Tensor, y: Tensor | None, batch_x: Tensor | None, batch_y: Tensor | None, count: int | None
) -> tuple[rd.Ragged, rd.Ragged | None]:
    """Divides the points, and the queries if there are any, into the same number of clouds."""
    ids_x, ids_y = as_array(batch_x), as_array(batch_y)
    if count is None:
        given = [ids for ids in (ids_x, ids_y) if ids is not None and ids.size]
        count = max([0, *(int(ids.max()) for ids in given)]) + 1
    points = _divided(_rows(x), ids_x, count)
    if y is None:
        return points, None
    queries = _rows(y)
    # A tensor such as `torch.empty(0)` has no points, whatever the other side's dimension.
    if len(queries) == 0:
        queries = points.values[:0]
    elif len(points.values) == 0:
        points = rd.Ragged(queries[:0], points.segments)
    return points, _divided(queries, ids_y, count)


def _divided(rows: rd.Array, ids: rd.Array | None, count: int) -> rd.Ragged:
    if ids is None:
        if count > 1:
            raise ValueError(f"there are {count} clouds, so each set of points needs its batch")
        return rd.Ragged(rows, rd.Segments.from_lengths([len(rows)]))
    if ids.shape != (len(rows),):
        raise ValueError(f"the batch of {len(rows)} points has shape {ids.shape}")
    clouds = rd.Segments.from_ids(ids, count)
    if not Batch.is_consecutive(clouds):
        raise ValueError("the batch must be sorted")
    return rd.Ragged(rows, clouds)


def _directions(clouds: rd.Ragged) -> rd.Ragged:
    """Scales each point to length 1, where a smaller distance means a smaller angle.

    A zero vector points along an added axis, so its cosine with every other direction is 0.
    """
    rows = clouds.values.astype(rd.result_type(clouds.values.dtype, rd.float32))
    if rows.shape[1] == 0:
        return clouds
    largest = abs(rows).max(axis=1, keepdims=True)
    # This scaling keeps the squares in the norm from overflowing or vanishing.
    scaled = rows / rd.where(largest == 0, 1, largest)
    rows = rd.concat([scaled, (largest == 0).astype(rows.dtype)], axis=1)
    return rd.Ragged(rows / rd.linalg.vector_norm(rows, axis=1, keepdims=True), clouds.segments)


def _edges(found: rd.Ragged, flow: str) -> Tensor:
    if flow not in _FLOWS:
        raise ValueError(f"flow is {flow!r}, but must be {_FLOWS[0]!r} or {_FLOWS[1]!r}")
    ends = [found.values, found.segments.ids]
    return move_to_tensor(rd.stack(ends if flow == "source_to_target" else ends[::-1]))
