"""Neighbour searches and sampling."""

import numpy as np

import raddle as rd
from raddle._check.case import Case, Inputs, Results


def _arrays(**lists: rd.Ragged) -> Results:
    offsets = {f"{name} offsets": own.segments.offsets for name, own in lists.items()}
    return offsets | {name: own.values for name, own in lists.items()}


def _cloud(inputs: Inputs) -> tuple[rd.Array, float]:
    """Returns points in a cube, and a radius that gives each about 15 neighbours."""
    count = inputs.size // 16
    return inputs.floats(count, 3), (30 / count) ** (1 / 3)


def one_cloud(inputs: Inputs) -> Results:
    points, r = _cloud(inputs)
    return _arrays(radius=rd.neighbors.radius(points, r), knn=rd.neighbors.knn(points, 12))


def periodic(inputs: Inputs) -> Results:
    (points, r), cell = _cloud(inputs), np.array([[2, 0, 0], [0.7, 1.9, 0], [-0.3, 0.4, 2.1]])
    rows, shifts = rd.neighbors.radius(points, r, cell=cell, return_shifts=True)
    nearest = rd.neighbors.radius(points, r, cell=cell, max_neighbors=6)
    return _arrays(rows=rows, shifts=shifts, nearest=nearest)


def tied_batch(inputs: Inputs) -> Results:
    count = inputs.size // 16
    points = inputs.integers(0, 12, count, 2).astype("float32")
    clouds = rd.Ragged(points, inputs.segments(count, 50, is_skewed=True))
    return _arrays(knn=rd.neighbors.knn(clouds, 40))


def wide_points(inputs: Inputs) -> Results:
    points, queries = inputs.floats(inputs.size // 16, 24), inputs.floats(9, 24)
    return _arrays(
        radius=rd.neighbors.radius(points, 4, queries=queries),
        knn=rd.neighbors.knn(points, 5, queries=queries),
    )


def long_lists(inputs: Inputs) -> Results:
    points, queries = inputs.floats(2400, 9), inputs.floats(2, 9)
    return _arrays(radius=rd.neighbors.radius(points, 9, queries=queries))


def samples(inputs: Inputs) -> Results:
    graph = rd.Ragged(inputs.integers(0, 9999, inputs.size), inputs.segments(inputs.size, 30))
    # The second cloud is too large for one work-group.
    clouds = rd.Ragged(inputs.floats(8800, 3), rd.Segments.from_lengths([300, 8500]))
    return _arrays(
        sample=rd.neighbors.sample(graph, 10, seed=1),
        farthest=rd.neighbors.farthest_points(clouds, 8),
    )


CASES = [*map(Case, [one_cloud, periodic, tied_batch, wide_points, long_lists, samples])]
