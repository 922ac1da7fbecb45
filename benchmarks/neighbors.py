"""Neighbour searches, beside SciPy, vesin and pykdtree. Every time includes building the index.

Each peer returns its own format, which is converted only for the comparison. SciPy's
``query_pairs`` lists each pair once, and vesin does not sort its lists.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import raddle as rd
import torch
import vesin
from pykdtree.kdtree import KDTree
from scipy.spatial import cKDTree

from benchmarks.harness import Call, Job
from benchmarks.peers import NDArray, Rng

# At a density of 1, a ball of this radius holds 38 points.
RADIUS = 2.085
SKEWED = np.array([[1.0, 0, 0], [0.3, 1, 0], [0.2, -0.25, 1]])


@dataclass
class Converted:
    """A result, with the function that turns it into an array for the comparison."""

    result: Any
    convert: Callable[[Any], NDArray]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray:
        return np.asarray(self.convert(self.result))


def _pairs(*columns: Any) -> NDArray:
    table = np.column_stack([np.asarray(column) for column in columns])
    return table[np.lexsort(table.T[::-1])]


def _our_pairs(result: Any) -> NDArray:
    lists = result if isinstance(result, tuple) else (result,)
    return _pairs(lists[0].segments.ids, *(each.values for each in lists))


def _scipy_tree(points: NDArray) -> Any:
    return cKDTree(points, balanced_tree=False, compact_nodes=False)


def _vesin(points: NDArray, r: float, cell: NDArray | None, quantities: str) -> Any:
    box = np.zeros((3, 3)) if cell is None else cell
    search = vesin.NeighborList(cutoff=r, full_list=True)
    # Without the copy, the arrays are views that need `search` to stay alive.
    return search.compute(points, box, cell is not None, quantities, copy=False), search


def _radius(points: NDArray, r: float) -> Job:
    def from_lists(lists: Any) -> NDArray:
        owners = np.repeat(np.arange(len(lists)), [len(each) for each in lists])
        rows = np.concatenate(lists)
        return _pairs(owners[owners != rows], rows[owners != rows])

    peers: dict[str, Call] = {
        "SciPy": lambda: Converted(
            _scipy_tree(points).query_ball_point(points, r, workers=-1), from_lists
        ),
        "SciPy, half list": lambda: Converted(
            _scipy_tree(points).query_pairs(r, output_type="ndarray"),
            lambda half: _pairs(np.concatenate([half, half[:, ::-1]])),
        ),
    }
    if points.shape[1] == 3:
        peers["vesin"] = lambda: Converted(_vesin(points, r, None, "P"), lambda x: _pairs(*x[0]))
    ours = rd.asarray(points)
    return Job(lambda: Converted(rd.neighbors.radius(ours, r), _our_pairs), peers)


def _periodic(clouds: list[NDArray], r: float, cell: NDArray) -> Job:
    starts = np.cumsum([0, *map(len, clouds)])[:-1]

    def from_vesin(results: list[Any]) -> NDArray:
        parts = zip(results, starts, strict=True)
        return np.concatenate([_pairs(ij + start, shifts) for ((ij, shifts), _), start in parts])

    ours = rd.Ragged.from_list(clouds, depth=1)
    return Job(
        lambda: Converted(rd.neighbors.radius(ours, r, cell=cell, return_shifts=True), _our_pairs),
        {"vesin": lambda: Converted([_vesin(x, r, cell, "PS") for x in clouds], from_vesin)},
    )


def _knn(clouds: list[NDArray], k: int, queries: NDArray | None = None) -> Job:
    """The peers count a point as its own neighbour. Ties may differ, so distances are compared."""
    points, own = np.concatenate(clouds), int(queries is None)
    starts = np.cumsum([0, *map(len, clouds)])[:-1]

    def distances(rows: Any) -> NDArray:
        sought, columns = points if queries is None else queries, np.asarray(rows).reshape(-1, k).T
        return np.stack([np.linalg.norm(points[column] - sought, axis=1) for column in columns])

    def each_cloud(search: Callable[[NDArray, NDArray], Any]) -> Call:
        def join(found: list[Any]) -> NDArray:
            parts = zip(found, starts, strict=True)
            return distances(np.concatenate([np.asarray(x)[:, own:] + start for x, start in parts]))

        return lambda: Converted(
            [search(x, x if queries is None else queries) for x in clouds], join
        )

    def by_products(cloud: NDArray, sought: NDArray) -> Any:
        x, parts = torch.from_numpy(cloud), torch.from_numpy(sought).split(512)
        norms = (x * x).sum(1)
        scores = (torch.addmm(norms, part, x.T, alpha=-2) for part in parts)
        return torch.cat([each.topk(k + own, largest=False).indices for each in scores])

    peers = {
        "SciPy": each_cloud(lambda x, q: _scipy_tree(x).query(q, k + own, workers=-1)[1]),
        "pykdtree": each_cloud(lambda x, q: KDTree(x).query(q, k + own)[1]),
    }
    if points.shape[1] > 32:
        peers = {"PyTorch": each_cloud(by_products)}
    ours = rd.Ragged.from_list(clouds, depth=1) if len(clouds) > 1 else rd.asarray(points)
    return Job(
        lambda: Converted(
            rd.neighbors.knn(ours, k, queries=queries), lambda x: distances(x.values)
        ),
        peers,
        tolerance=1e-5,
    )


def _uniform(rng: Rng, count: float, dimension: int = 3) -> NDArray:
    """Points at a density of 1."""
    points: NDArray = rng.random((int(count), dimension)) * count ** (1 / dimension)
    return points


def _clustered(rng: Rng, count: float) -> NDArray:
    """200 Gaussian clusters, whose widths differ a hundredfold."""
    centres, widths = rng.random((200, 3)), 10 ** rng.uniform(-3.5, -1.5, (200, 1))
    cluster = rng.integers(0, 200, int(count))
    points: NDArray = centres[cluster] + widths[cluster] * rng.normal(size=(int(count), 3))
    return points


def radius_in_a_box(rng: Rng, scale: float = 1) -> Job:
    """`radius` among 50k points, with about 38 neighbours each"""
    return _radius(_uniform(rng, 50_000 * scale), RADIUS)


def radius_in_a_skewed_cell(rng: Rng, scale: float = 1) -> Job:
    """`radius` among 30k points in a skewed periodic cell, with shifts"""
    cell = SKEWED * (30_000 * scale) ** (1 / 3)
    return _periodic([rng.random((int(30_000 * scale), 3)) @ cell], RADIUS, cell)


def knn_in_clusters(rng: Rng, scale: float = 1) -> Job:
    """the 12 nearest among 100k clustered points"""
    return _knn([_clustered(rng, 100_000 * scale)], 12)


def radius_in_a_plane(rng: Rng, scale: float = 1) -> Job:
    """`radius` among 200k points in 2-d, with 6 neighbours each"""
    return _radius(_uniform(rng, 200_000 * scale, 2), 1.38)


def radius_with_long_lists(rng: Rng, scale: float = 1) -> Job:
    """`radius` among 10k points, with about 400 neighbours each"""
    return _radius(_uniform(rng, 10_000 * scale), 5.0)


def radius_in_small_crystals(rng: Rng, scale: float = 1) -> Job:
    """`radius` in 2,000 cells of 8 points, each smaller than the radius"""
    cell = SKEWED * 2
    return _periodic(list(rng.random((int(2000 * scale), 8, 3)) @ cell), RADIUS, cell)


def knn_in_uniform_points(rng: Rng, scale: float = 1) -> Job:
    """the 12 nearest among 100k uniform points"""
    return _knn([_uniform(rng, 100_000 * scale)], 12)


def knn_with_duplicates(rng: Rng, scale: float = 1) -> Job:
    """the 12 nearest among 100k points, of which half are copies of 100"""
    points = _uniform(rng, 100_000 * scale)
    points[::2] = points[rng.integers(0, 100, len(points[::2]))]
    return _knn([points], 12)


def knn_with_outliers(rng: Rng, scale: float = 1) -> Job:
    """the 12 nearest among 100k points, of which 1% are up to 1e30 times further out"""
    points = _uniform(rng, 100_000 * scale)
    points[::100] *= 10 ** rng.uniform(0, 30, (len(points[::100]), 1))
    return _knn([points], 12)


def knn_in_tiny_clouds(rng: Rng, scale: float = 1) -> Job:
    """the 8 nearest in 5,000 float32 clouds of 10 to 40 points"""
    return _knn(
        [rng.random((n, 3), np.float32) for n in rng.integers(10, 41, int(5000 * scale))], 8
    )


def knn_of_separate_queries(rng: Rng, scale: float = 1) -> Job:
    """the 3 nearest of 1M float32 points to 100k queries"""
    points, queries = (rng.random((int(n * scale), 3), np.float32) for n in (1e6, 1e5))
    return _knn([points], 3, queries)


def knn_in_eight_dimensions(rng: Rng, scale: float = 1) -> Job:
    """the 12 nearest among 30k points in 8-d"""
    return _knn([_uniform(rng, 30_000 * scale, 8)], 12)


def knn_of_embeddings(rng: Rng, scale: float = 1) -> Job:
    """the 10 nearest of 50k float32 vectors of 128 to 2,000 queries"""
    points, queries = (rng.standard_normal((int(n), 128), np.float32) for n in (5e4 * scale, 2000))
    return _knn([points], 10, queries)


JOBS = [radius_in_a_box, radius_in_a_skewed_cell, knn_in_clusters]
OTHER_SHAPES = [
    radius_in_a_plane,
    radius_with_long_lists,
    radius_in_small_crystals,
    knn_in_uniform_points,
    knn_with_duplicates,
    knn_with_outliers,
    knn_in_tiny_clouds,
    knn_of_separate_queries,
    knn_in_eight_dimensions,
    knn_of_embeddings,
]
