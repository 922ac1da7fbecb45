"""Neighbour lists by brute force, and clouds on which any order of float operations is exact."""

import itertools

import numpy as np
import raddle as rd


def grid_points(rng, count, dimensions, side, dtype="f4"):
    """Returns multiples of 1/4 in [-side, side], which have many duplicates and tied distances."""
    return (rng.integers(-4 * side, 4 * side + 1, (count, dimensions)) / 4).astype(dtype)


def place(clouds, device):
    """Returns one cloud as an array, or a list of clouds as a `Ragged`."""
    if clouds is None:
        return None
    if not isinstance(clouds, list):
        return rd.asarray(clouds, device=device)
    lengths = rd.asarray([len(cloud) for cloud in clouds], device=device)
    return rd.Ragged(place(np.concatenate(clouds), device), rd.Segments.from_lengths(lengths))


def _shifts_near(vectors, cell, periodic, r):
    """Returns, for each vector, the shifts that might make it shorter than `r`."""
    inverse = np.zeros_like(cell)
    inverse[:, periodic] = np.linalg.pinv(cell[periodic])
    reach = np.where(periodic, np.ceil(r * np.linalg.norm(inverse, axis=0) + 0.5), 0).astype(int)
    steps = np.array(list(itertools.product(*(range(-n, n + 1) for n in reach))))
    return steps - np.rint(vectors @ inverse).astype(int)[:, None]


def _candidates(points, queries, cell=None, periodic=True, r=0):
    """Yields each query's squared distances, rows and shifts, in order of row and then shift."""
    clouds = points if isinstance(points, list) else [points]
    asked = clouds if queries is None else queries if isinstance(queries, list) else [queries]
    first, dimensions = 0, clouds[0].shape[1]
    periodic = np.broadcast_to(periodic, dimensions)
    for nth, (cloud, own_queries) in enumerate(zip(clouds, asked, strict=True)):
        for own, query in enumerate(own_queries.astype(float)):
            vectors, rows = cloud.astype(float) - query, np.arange(len(cloud))
            shifts = np.zeros(vectors.shape, int)
            if cell is not None and periodic.any():
                lattice = np.broadcast_to(cell, (len(clouds), dimensions, dimensions))[nth]
                shifts = _shifts_near(vectors, lattice.astype(float), periodic, r)
                rows = rows.repeat(shifts.shape[1])
                shifts = shifts.reshape(-1, dimensions)
                vectors = vectors[rows] + shifts @ lattice
            kept = (rows != own) | shifts.any(1) | (queries is not None)
            yield (vectors[kept] ** 2).sum(1), rows[kept] + first, shifts[kept]
        first += len(cloud)


def radius(points, r, queries=None, cell=None, periodic=True, max_neighbors=None):
    """Returns the list of rows, and the list of shifts, of each query."""
    all_rows, all_shifts = [], []
    for squares, rows, shifts in _candidates(points, queries, cell, periodic, r):
        near = np.flatnonzero(squares < r * r)
        near = np.sort(near[np.argsort(squares[near], kind="stable")[:max_neighbors]])
        all_rows.append(rows[near].tolist())
        all_shifts.append(shifts[near].tolist())
    return all_rows, all_shifts


def knn(points, k, queries=None):
    """Returns the list of rows of each query."""
    return [
        rows[np.argsort(squares, kind="stable")[:k]].tolist()
        for squares, rows, _ in _candidates(points, queries)
    ]


def as_searched(points, r=1, in_cell=False):
    """Returns the points in the dtype that the manual says raddle computes in."""
    largest = float(abs(points).max(initial=0))
    is_far = in_cell and largest > 16384 * r
    is_wide = r < 1e-11 or is_far or (largest and not 1e-11 <= largest <= 1e15)
    return points.astype(float) if is_wide else points
