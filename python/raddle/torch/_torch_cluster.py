"""Five functions of torch_cluster, with its signatures. Each ignores ``num_workers``.

``torch.jit.script`` compiles these functions, so each only calls an operator of ``_neighbors``.
"""

from __future__ import annotations

import torch
from torch import Tensor

from raddle.torch import _neighbors  # noqa: F401 (importing it registers the operators)


def radius(
    x: Tensor,
    y: Tensor,
    r: float,
    batch_x: Tensor | None = None,
    batch_y: Tensor | None = None,
    max_num_neighbors: int = 32,
    num_workers: int = 1,
    batch_size: int | None = None,
    ignore_same_index: bool = False,
) -> Tensor:
    """The pairs nearer than ``r``, with the indices into ``y`` above those into ``x``.

    A point of ``y`` with more than ``max_num_neighbors`` neighbours keeps the nearest.
    """
    flow = "target_to_source"
    edges: Tensor = torch.ops.raddle.radius_edges(
        x, y, batch_x, batch_y, batch_size, r, max_num_neighbors, ignore_same_index, flow
    )
    return edges


def radius_graph(
    x: Tensor,
    r: float,
    batch: Tensor | None = None,
    loop: bool = False,
    max_num_neighbors: int = 32,
    flow: str = "source_to_target",
    num_workers: int = 1,
    batch_size: int | None = None,
) -> Tensor:
    """The ``edge_index`` that joins each point to the nearest of those within ``r``."""
    edges: Tensor = torch.ops.raddle.radius_edges(
        x, x if loop else None, batch, batch, batch_size, r, max_num_neighbors, False, flow
    )
    return edges


def knn(
    x: Tensor,
    y: Tensor,
    k: int,
    batch_x: Tensor | None = None,
    batch_y: Tensor | None = None,
    cosine: bool = False,
    num_workers: int = 1,
    batch_size: int | None = None,
) -> Tensor:
    """The ``k`` points of ``x`` nearest to each of ``y``, as a row of indices into ``y`` above a
    row of indices into ``x``."""
    edges: Tensor = torch.ops.raddle.knn_edges(
        x, y, batch_x, batch_y, batch_size, k, cosine, "target_to_source"
    )
    return edges


def knn_graph(
    x: Tensor,
    k: int,
    batch: Tensor | None = None,
    loop: bool = False,
    flow: str = "source_to_target",
    cosine: bool = False,
    num_workers: int = 1,
    batch_size: int | None = None,
) -> Tensor:
    """The ``edge_index`` that joins each point to its ``k`` nearest points."""
    edges: Tensor = torch.ops.raddle.knn_edges(
        x, x if loop else None, batch, batch, batch_size, k, cosine, flow
    )
    return edges


def fps(
    src: Tensor,
    batch: Tensor | None = None,
    ratio: Tensor | float | None = None,
    random_start: bool = True,
    batch_size: int | None = None,
    ptr: Tensor | list[int] | None = None,
) -> Tensor:
    """The rows of the farthest-point sample of each cloud, which has ``ratio`` of its points,
    rounded up. The default is half. A random start follows ``torch.manual_seed``."""
    if isinstance(ratio, Tensor):
        ratios = ratio
    else:
        ratios = torch.tensor(0.5 if ratio is None else ratio, dtype=torch.float32)
    offsets: Tensor | None = None
    if isinstance(ptr, Tensor):
        offsets = ptr
    elif ptr is not None:
        offsets = torch.tensor(ptr, dtype=torch.int64, device=src.device)
    seed = torch.randint(1 << 62, ()) if random_start else None
    rows: Tensor = torch.ops.raddle.farthest_rows(src, batch, batch_size, offsets, ratios, seed)
    return rows
