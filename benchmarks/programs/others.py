"""Programs from other fields, whose loops have other shapes than those of the featured programs."""

from typing import Any

import numpy as np
import raddle as rd
from numba import prange

from benchmarks.programs.case import (
    CHUNKS,
    Case,
    NDArray,
    Program,
    Rng,
    normal32,
    offsets_of,
    over_columns,
    parallel_loop,
    ragged,
    scaled,
    uniform32,
)


def _nearby(rng: Rng, offsets: NDArray, reach: int, count: int) -> NDArray:
    """For each row, an index below ``count`` near its group's position, as in an ordered mesh."""
    groups = len(offsets) - 1
    centres = np.repeat(np.arange(groups) * count // groups, np.diff(offsets))
    indices: NDArray = centres + rng.integers(-reach, reach + 1, len(centres))
    return indices % count


def _zipf(rng: Rng, count: int, size: int) -> NDArray:
    return np.mod(rng.zipf(1.2, size) - 1, count)


@rd.per_segment
def relax(
    columns: NDArray, entries: NDArray, diagonal: float, b: float, own: float, *, x: NDArray
) -> Any:
    return own + 0.8 * ((b - entries @ x[columns]) / diagonal - own)


@parallel_loop
def relax_loop(
    offsets: NDArray, columns: NDArray, entries: NDArray, diagonal: NDArray, b: NDArray, x: NDArray
) -> Any:
    out = np.empty_like(x)
    for i in prange(len(x)):
        total = 0.0
        for k in range(np.uint64(offsets[i]), np.uint64(offsets[i + 1])):
            total += entries[k] * x[np.uint32(columns[k])]
        out[i] = x[i] + 0.8 * ((b[i] - total) / diagonal[i] - x[i])
    return out


def jacobi(rng: Rng, scale: float) -> Case:
    """a damped Jacobi step: 500k sparse rows of 6 to 26, float64"""
    count = scaled(500_000, scale)
    offsets = offsets_of(rng.integers(6, 27, count))
    columns, entries = _nearby(rng, offsets, 5000, count).astype(np.int32), -rng.random(offsets[-1])
    dense = rng.uniform(26, 30, count), rng.normal(size=count), rng.normal(size=count)
    args = [*ragged(offsets, columns, entries), *map(rd.asarray, dense)]
    return Case(relax, args, relax_loop, [offsets, columns, entries, *dense], {"x": args[-1]}, 1e-9)


@rd.per_segment
def vertex_normal(faces: NDArray, *, corners: NDArray, points: NDArray) -> Any:
    p = points[corners[faces]]
    total = np.cross(p[:, 1] - p[:, 0], p[:, 2] - p[:, 0]).sum(axis=0)
    return total / np.linalg.norm(total)


@parallel_loop
def vertex_normal_loop(offsets: NDArray, faces: NDArray, corners: NDArray, p: NDArray) -> Any:
    out = np.empty_like(p)
    for i in prange(len(p)):
        x, y, z = np.float32(0), np.float32(0), np.float32(0)
        for k in range(offsets[i], offsets[i + 1]):
            a, b, c = corners[faces[k], 0], corners[faces[k], 1], corners[faces[k], 2]
            ux, uy, uz = p[b, 0] - p[a, 0], p[b, 1] - p[a, 1], p[b, 2] - p[a, 2]
            vx, vy, vz = p[c, 0] - p[a, 0], p[c, 1] - p[a, 1], p[c, 2] - p[a, 2]
            x += uy * vz - uz * vy
            y += uz * vx - ux * vz
            z += ux * vy - uy * vx
        inverse = np.float32(1) / np.sqrt(x * x + y * y + z * z)
        out[i, 0], out[i, 1], out[i, 2] = x * inverse, y * inverse, z * inverse
    return out


def mesh_normals(rng: Rng, scale: float) -> Case:
    """vertex normals: a terrain of 500k vertices and 1M triangles"""
    side = scaled(707, scale**0.5)
    grid = np.arange(side * side).reshape(side, side)
    a, b, c, d = (q.ravel() for q in (grid[:-1, :-1], grid[:-1, 1:], grid[1:, 1:], grid[1:, :-1]))
    # Each square is cut along a random diagonal, so a vertex has up to 8 triangles.
    corners = np.where(
        rng.random((len(a), 1)) < 0.5,
        np.column_stack([a, b, c, a, c, d]),
        np.column_stack([a, b, d, b, c, d]),
    ).reshape(-1, 3)
    points = np.column_stack([*np.divmod(grid.ravel(), side), rng.random(side * side)])
    points = points.astype(np.float32)
    offsets = offsets_of(np.bincount(corners.ravel()))
    faces = np.argsort(corners.ravel(), stable=True) // 3
    shared = {"corners": rd.asarray(corners), "points": rd.asarray(points)}
    arrays = [offsets, faces, corners, points]
    return Case(vertex_normal, ragged(offsets, faces), vertex_normal_loop, arrays, shared)


@rd.per_segment
def worst_drawdown(returns: NDArray) -> Any:
    wealth = np.cumprod(1 + returns)
    return (1 - wealth / np.maximum.accumulate(wealth)).max()


@parallel_loop
def worst_drawdown_loop(offsets: NDArray, returns: NDArray) -> Any:
    out = np.empty(len(offsets) - 1)
    for i in prange(len(out)):
        wealth, peak, lowest = 1.0, 0.0, 1.0
        for t in range(offsets[i], offsets[i + 1]):
            wealth *= 1 + returns[t]
            peak = max(peak, wealth)
            lowest = min(lowest, wealth / peak)
        out[i] = 1 - lowest
    return out


def _daily_returns(rng: Rng, scale: float) -> tuple[NDArray, NDArray]:
    offsets = offsets_of(rng.integers(20, 500, scaled(20_000, scale)))
    return offsets, rng.normal(0, 0.01, offsets[-1])


def drawdown(rng: Rng, scale: float) -> Case:
    """maximum drawdown: 20k series of 20 to 499 returns, float64"""
    data = _daily_returns(rng, scale)
    return over_columns(worst_drawdown, worst_drawdown_loop, *data, tolerance=1e-9)


@rd.per_segment
def volatility(returns: NDArray) -> Any:
    variances = np.zeros_like(returns)
    variance = returns[0] ** 2
    for t in range(len(returns)):
        variance = 0.94 * variance + 0.06 * returns[t] ** 2
        variances[t] = variance
    return np.sqrt(252 * variances)


@parallel_loop
def volatility_loop(offsets: NDArray, returns: NDArray) -> Any:
    out = np.empty_like(returns)
    for i in prange(len(offsets) - 1):
        variance = returns[offsets[i]] ** 2
        for t in range(offsets[i], offsets[i + 1]):
            variance = 0.94 * variance + 0.06 * returns[t] ** 2
            out[t] = np.sqrt(252 * variance)
    return out


def ewma(rng: Rng, scale: float) -> Case:
    """exponentially weighted volatility: the same series, with a ragged result"""
    return over_columns(volatility, volatility_loop, *_daily_returns(rng, scale), tolerance=1e-9)


@rd.per_segment
def count_codons(bases: NDArray) -> Any:
    return np.bincount(bases[:-2] * 16 + bases[1:-1] * 4 + bases[2:], minlength=64)


@parallel_loop
def count_codons_loop(offsets: NDArray, bases: NDArray) -> Any:
    out = np.zeros((len(offsets) - 1, 64), np.int64)
    for i in prange(len(out)):
        code = bases[offsets[i]] * 4 + bases[offsets[i] + 1]
        for k in range(np.uint64(offsets[i] + 2), np.uint64(offsets[i + 1])):
            code = (code * 4 + bases[k]) & 63
            out[i, code] += 1
    # The length of a bincount depends on its values, so raddle's result is a Ragged.
    return out.ravel()


def kmer_counts(rng: Rng, scale: float) -> Case:
    """counts of 3-mers: 50k DNA reads of 100 to 299 bases"""
    offsets = offsets_of(rng.integers(100, 300, scaled(50_000, scale)))
    bases = rng.integers(0, 4, offsets[-1], np.uint8)
    return over_columns(count_codons, count_codons_loop, offsets, bases, tolerance=0)


@rd.per_segment
def levenshtein(a: NDArray, b: NDArray) -> Any:
    row = np.arange(len(b) + 1)
    for i in range(len(a)):
        diagonal = row[0]
        row[0] = i + 1
        for j in range(len(b)):
            best = min(diagonal + (a[i] != b[j]), row[j] + 1, row[j + 1] + 1)
            diagonal = row[j + 1]
            row[j + 1] = best
    return row[-1]


@parallel_loop
def levenshtein_loop(a_offsets: NDArray, a: NDArray, b_offsets: NDArray, b: NDArray) -> Any:
    count, longest = len(a_offsets) - 1, np.diff(b_offsets).max()
    out = np.empty(count, np.int64)
    for chunk in prange(CHUNKS):
        row = np.empty(longest, np.int64)
        for pair in range(chunk * count // CHUNKS, (chunk + 1) * count // CHUNKS):
            other = b[b_offsets[pair] : b_offsets[pair + 1]]
            for j in range(len(other)):
                row[j] = j + 1
            for i in range(a_offsets[pair + 1] - a_offsets[pair]):
                letter, diagonal, left = a[a_offsets[pair] + i], i, i + 1
                for j in range(len(other)):
                    left = min(diagonal + (letter != other[j]), row[j] + 1, left + 1)
                    diagonal, row[j] = row[j], left
            out[pair] = row[len(other) - 1]
    return out


def edit_distance(rng: Rng, scale: float) -> Case:
    """edit distance: 30k pairs of sequences of 10 to 49 bases"""
    args, arrays = [], []
    for _ in range(2):
        offsets = offsets_of(rng.integers(10, 50, scaled(30_000, scale)))
        bases = rng.integers(0, 4, offsets[-1], np.uint8)
        args += ragged(offsets, bases)
        arrays += [offsets, bases]
    return Case(levenshtein, args, levenshtein_loop, arrays, tolerance=0)


@rd.per_segment
def score_document(tokens: NDArray, *, query: NDArray, idf: NDArray, mean_length: float) -> Any:
    counts = (tokens[:, None] == query).sum(axis=0)
    damping = 1.2 * (0.25 + 0.75 * len(tokens) / mean_length)
    return (idf[query] * counts * 2.2 / (counts + damping)).sum()


@parallel_loop
def score_document_loop(
    offsets: NDArray, tokens: NDArray, query: NDArray, idf: NDArray, mean_length: float
) -> Any:
    out = np.empty(len(offsets) - 1)
    for i in prange(len(out)):
        start, end = np.uint64(offsets[i]), np.uint64(offsets[i + 1])
        damping, score = 1.2 * (0.25 + 0.75 * (end - start) / mean_length), 0.0
        for term in query:
            count = np.int32(0)
            for k in range(start, end):
                count = np.int32(count + (tokens[k] == term))
            score += idf[term] * count * 2.2 / (count + damping)
        out[i] = score
    return out


def bm25(rng: Rng, scale: float) -> Case:
    """BM25 for a query of 6 terms: 100k documents of mean length 120"""
    offsets = offsets_of(rng.geometric(1 / 120, scaled(100_000, scale)))
    tokens = _zipf(rng, 50_000, offsets[-1]).astype(np.int32)
    query, idf = np.array([2, 7, 30, 110, 900, 4000], np.int32), np.log1p(np.arange(50_000))
    shared = {"query": rd.asarray(query), "idf": rd.asarray(idf), "mean_length": 120.0}
    arrays = [offsets, tokens, query, idf, 120.0]
    return Case(score_document, ragged(offsets, tokens), score_document_loop, arrays, shared, 1e-9)


@rd.per_segment
def user_tower(items: NDArray, *, table: NDArray, weights: NDArray, bias: NDArray) -> Any:
    return np.maximum(table[items].mean(axis=0) @ weights + bias, 0)


@parallel_loop
def user_tower_loop(
    offsets: NDArray, items: NDArray, table: NDArray, weights: NDArray, bias: NDArray
) -> Any:
    count, (width, outputs) = len(offsets) - 1, weights.shape
    out, by_output = np.empty((count, outputs), np.float32), weights.T.copy()
    for chunk in prange(CHUNKS):
        pooled = np.empty(width, np.float32)
        for i in range(chunk * count // CHUNKS, (chunk + 1) * count // CHUNKS):
            for d in range(width):
                pooled[d] = 0
            for k in range(offsets[i], offsets[i + 1]):
                item = items[k]
                for d in range(width):
                    pooled[d] += table[item, d]
            inverse = np.float32(1) / np.float32(offsets[i + 1] - offsets[i])
            for o in range(outputs):
                total = np.float32(0)
                for d in range(width):
                    total += pooled[d] * by_output[o, d]
                out[i, o] = max(total * inverse + bias[o], np.float32(0))
    return out


def embedding_bag(rng: Rng, scale: float) -> Case:
    """a mean of embeddings and a dense layer: 100k bags of mean 20, 64 wide, to 32 outputs"""
    offsets = offsets_of(rng.geometric(1 / 20, scaled(100_000, scale)))
    table = normal32(rng, scaled(200_000, scale), 64)
    items = _zipf(rng, len(table), offsets[-1])
    layers = {"table": table, "weights": normal32(rng, 64, 32) / 8, "bias": normal32(rng, 32)}
    shared = {name: rd.asarray(array) for name, array in layers.items()}
    arrays = [offsets, items, *layers.values()]
    return Case(user_tower, ragged(offsets, items), user_tower_loop, arrays, shared)


@rd.per_segment
def potential_energy(position: NDArray, mass: NDArray) -> Any:
    squares = ((position[:, None] - position[None, :]) ** 2).sum(axis=-1)
    return -0.5 * (mass[:, None] * mass[None, :] / np.sqrt(squares + 0.01)).sum()


@parallel_loop
def potential_energy_loop(offsets: NDArray, position: NDArray, mass: NDArray) -> Any:
    out, softening = np.empty(len(offsets) - 1, np.float32), np.float32(0.01)
    x, y, z = position[:, 0].copy(), position[:, 1].copy(), position[:, 2].copy()
    for cloud in prange(len(out)):
        start, end = np.uint64(offsets[cloud]), np.uint64(offsets[cloud + 1])
        energy = np.float32(0)
        for i in range(start, end):
            # The terms are symmetric, so this loop visits each pair once.
            total = np.float32(0.5) * mass[i] / np.sqrt(softening)
            for j in range(start, i):
                dx, dy, dz = x[i] - x[j], y[i] - y[j], z[i] - z[j]
                total += mass[j] / np.sqrt(dx * dx + dy * dy + dz * dz + softening)
            energy -= mass[i] * total
        out[cloud] = energy
    return out


def pair_energy(rng: Rng, scale: float) -> Case:
    """softened gravitational energy: 10k clouds of 5 to 99 particles"""
    offsets = offsets_of(rng.integers(5, 100, scaled(10_000, scale)))
    columns = normal32(rng, offsets[-1], 3), uniform32(rng, 0.5, 2, offsets[-1])
    return over_columns(potential_energy, potential_energy_loop, offsets, *columns)


@rd.per_segment
def neighbourhood_median(neighbors: NDArray, *, signal: NDArray) -> Any:
    return np.median(signal[neighbors])


@parallel_loop
def neighbourhood_median_loop(offsets: NDArray, neighbors: NDArray, signal: NDArray) -> Any:
    count, longest = len(offsets) - 1, np.diff(offsets).max()
    out = np.empty(count, np.float32)
    for chunk in prange(CHUNKS):
        ordered = np.empty(longest + 1, np.float32)
        for i in range(chunk * count // CHUNKS, (chunk + 1) * count // CHUNKS):
            n = offsets[i + 1] - offsets[i]
            # An insertion sort without branches, which random values would mispredict.
            for k in range(n):
                value = signal[neighbors[offsets[i] + k]]
                for j in range(k):
                    ordered[j], value = min(ordered[j], value), max(ordered[j], value)
                ordered[k] = value
            out[i] = (ordered[(n - 1) // 2] + ordered[n // 2]) * np.float32(0.5)
    return out


def median_filter(rng: Rng, scale: float) -> Case:
    """a median filter on a point cloud: 200k points with 5 to 24 neighbours"""
    count = scaled(200_000, scale)
    offsets = offsets_of(rng.integers(5, 25, count))
    neighbors, signal = _nearby(rng, offsets, 1000, count), normal32(rng, count)
    return Case(
        neighbourhood_median,
        ragged(offsets, neighbors),
        neighbourhood_median_loop,
        [offsets, neighbors, signal],
        {"signal": rd.asarray(signal)},
    )


@rd.per_segment
def count_triangles(neighbors: NDArray, *, graph: rd.Ragged) -> Any:
    count = 0
    for j in neighbors:
        count += np.isin(graph[j], neighbors).sum()
    return count


@parallel_loop
def count_triangles_loop(offsets: NDArray, neighbors: NDArray) -> Any:
    count = len(offsets) - 1
    out = np.empty(count, np.int64)
    for chunk in prange(CHUNKS):
        # Marking the neighbours in a table is faster than merging sorted lists.
        is_neighbor = np.zeros(count, np.uint8)
        for i in range(chunk * count // CHUNKS, (chunk + 1) * count // CHUNKS):
            found = 0
            for k in range(offsets[i], offsets[i + 1]):
                is_neighbor[neighbors[k]] = 1
            for k in range(offsets[i], offsets[i + 1]):
                for m in range(offsets[neighbors[k]], offsets[neighbors[k] + 1]):
                    found += is_neighbor[neighbors[m]]
            for k in range(offsets[i], offsets[i + 1]):
                is_neighbor[neighbors[k]] = 0
            out[i] = found
    return out


def triangles(rng: Rng, scale: float) -> Case:
    """triangles from each node: 100k nodes with about 11 later neighbours"""
    count = scaled(100_000, scale)
    sources = np.repeat(np.arange(count), rng.geometric(1 / 12, count))
    targets = sources + rng.integers(1, 150, len(sources))
    sources, targets = np.divmod(np.unique((sources * count + targets)[targets < count]), count)
    offsets = offsets_of(np.bincount(sources, minlength=count))
    [graph] = ragged(offsets, targets)
    arrays = [offsets, targets]
    return Case(count_triangles, [graph], count_triangles_loop, arrays, {"graph": graph}, 0)


PROGRAMS: list[Program] = [
    jacobi,
    mesh_normals,
    drawdown,
    ewma,
    kmer_counts,
    edit_distance,
    bm25,
    embedding_bag,
    pair_energy,
    median_filter,
    triangles,
]
