"""Six programs from graph learning, rendering, particle physics, ranking and monitoring."""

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

TOP_MASS = 172.5


@rd.per_segment
def attend(own: NDArray, neighbors: NDArray, *, x: NDArray, a: NDArray) -> Any:
    others = x[neighbors]
    z = others + own
    scores = (np.maximum(z, 0.2 * z) * a).sum(axis=-1)
    weights = np.exp(scores - scores.max(axis=0))
    return ((weights / weights.sum(axis=0))[:, :, None] * others).sum(axis=0)


@parallel_loop
def attend_loop(offsets: NDArray, sources: NDArray, own: NDArray, x: NDArray, a: NDArray) -> Any:
    count, heads, width = own.shape
    out = np.zeros_like(own)
    longest, slope = np.diff(offsets).max(), np.float32(0.2)
    for chunk in prange(CHUNKS):
        scores = np.empty((longest, heads), np.float32)
        top, total = np.empty(heads, np.float32), np.empty(heads, np.float32)
        for i in range(chunk * count // CHUNKS, (chunk + 1) * count // CHUNKS):
            start, degree = offsets[i], offsets[i + 1] - offsets[i]
            for h in range(heads):
                top[h], total[h] = -1e30, 0
            for e in range(degree):
                j = sources[start + e]
                for h in range(heads):
                    score = np.float32(0)
                    for d in range(width):
                        z = x[j, h, d] + own[i, h, d]
                        score += max(z, slope * z) * a[h, d]
                    scores[e, h], top[h] = score, max(top[h], score)
            for e in range(degree):
                j = sources[start + e]
                for h in range(heads):
                    weight = np.exp(scores[e, h] - top[h])
                    total[h] += weight
                    for d in range(width):
                        out[i, h, d] += weight * x[j, h, d]
            for h in range(heads):
                inverse = np.float32(1) / total[h]
                for d in range(width):
                    out[i, h, d] *= inverse
    return out


def attention(rng: Rng, scale: float) -> Case:
    """GATv2 attention: 40k nodes, power-law degrees of mean 15, 4 heads of 16"""
    count = scaled(40_000, scale)
    offsets = offsets_of(np.minimum(1 + (rng.pareto(2, count) * 14.5).astype(int), 5000))
    sources = rng.integers(0, count, offsets[-1])
    own, x, a = normal32(rng, count, 4, 16), normal32(rng, count, 4, 16), normal32(rng, 4, 16)
    return Case(
        attend,
        [rd.asarray(own), *ragged(offsets, sources)],
        attend_loop,
        [offsets, sources, own, x, a],
        {"x": rd.asarray(x), "a": rd.asarray(a)},
    )


@rd.per_segment
def composite(density: NDArray, step: NDArray, rgb: NDArray) -> Any:
    depth = density * step
    weights = np.exp(-(np.cumsum(depth) - depth)) * (1 - np.exp(-depth))
    return (weights[:, None] * rgb).sum(axis=0)


@parallel_loop
def composite_loop(offsets: NDArray, density: NDArray, step: NDArray, rgb: NDArray) -> Any:
    out = np.empty((len(offsets) - 1, 3), np.float32)
    for i in prange(len(out)):
        # A running product of what passes each sample needs one exponential instead of two.
        light, red, green, blue = np.float32(1), np.float32(0), np.float32(0), np.float32(0)
        for s in range(offsets[i], offsets[i + 1]):
            remaining = light * np.exp(-density[s] * step[s])
            weight, light = light - remaining, remaining
            red += weight * rgb[s, 0]
            green += weight * rgb[s, 1]
            blue += weight * rgb[s, 2]
        out[i, 0], out[i, 1], out[i, 2] = red, green, blue
    return out


def ray_colour(rng: Rng, scale: float) -> Case:
    """colour of a ray: 100k rays of 1 to 95 samples"""
    offsets = offsets_of(rng.integers(1, 96, scaled(100_000, scale)))
    n = offsets[-1]
    columns = uniform32(rng, 0, 2, n), uniform32(rng, 0, 0.1, n), uniform32(rng, 0, 1, n, 3)
    return over_columns(composite, composite_loop, offsets, *columns)


@rd.per_segment
def has_pair(pt: NDArray, eta: NDArray, phi: NDArray, charge: NDArray) -> Any:
    i, j = rd.combinations(len(pt), 2)
    mass = np.sqrt(2 * pt[i] * pt[j] * (np.cosh(eta[i] - eta[j]) - np.cos(phi[i] - phi[j])))
    return ((charge[i] != charge[j]) & (mass > 60) & (mass < 120)).any()


@parallel_loop
def has_pair_loop(
    offsets: NDArray, pt: NDArray, eta: NDArray, phi: NDArray, charge: NDArray
) -> Any:
    out = np.empty(len(offsets) - 1, np.bool_)
    for event in prange(len(out)):
        found, end = False, offsets[event + 1]
        for i in range(offsets[event], end):
            for j in range(i + 1, end):
                if not found and charge[i] != charge[j]:
                    spread = np.cosh(eta[i] - eta[j]) - np.cos(phi[i] - phi[j])
                    found = 60**2 < 2 * pt[i] * pt[j] * spread < 120**2
        out[event] = found
    return out


def _directions(rng: Rng, count: int) -> tuple[NDArray, NDArray]:
    return rng.uniform(-2.4, 2.4, count), rng.uniform(-np.pi, np.pi, count)


def muon_pairs(rng: Rng, scale: float) -> Case:
    """any muon pair in a mass window (ADL 5): 1M events, Poisson(1.6)"""
    offsets = offsets_of(rng.poisson(1.6, scaled(1_000_000, scale)))
    n = offsets[-1]
    columns = rng.uniform(5, 80, n), *_directions(rng, n), rng.choice([-1, 1], n)
    return over_columns(has_pair, has_pair_loop, offsets, *columns, tolerance=0)


@rd.per_segment
def best_triple(pt: NDArray, eta: NDArray, phi: NDArray, mass: NDArray) -> Any:
    if len(pt) < 3:
        return np.nan
    px, py, pz = pt * np.cos(phi), pt * np.sin(phi), pt * np.sinh(eta)
    e = np.sqrt(px**2 + py**2 + pz**2 + mass**2)
    i, j, k = rd.combinations(len(pt), 3)
    x, y, z = px[i] + px[j] + px[k], py[i] + py[j] + py[k], pz[i] + pz[j] + pz[k]
    masses = np.sqrt((e[i] + e[j] + e[k]) ** 2 - x**2 - y**2 - z**2)
    best = np.argmin(np.abs(masses - TOP_MASS))
    return np.hypot(x[best], y[best])


@parallel_loop
def best_triple_loop(
    offsets: NDArray, pt: NDArray, eta: NDArray, phi: NDArray, mass: NDArray
) -> Any:
    count, longest = len(offsets) - 1, np.diff(offsets).max()
    out = np.full(count, np.nan)
    for chunk in prange(CHUNKS):
        px, py, pz, e = np.empty(longest), np.empty(longest), np.empty(longest), np.empty(longest)
        for event in range(chunk * count // CHUNKS, (chunk + 1) * count // CHUNKS):
            start, n = offsets[event], offsets[event + 1] - offsets[event]
            if n < 3:
                continue
            for i in range(n):
                s = start + i
                px[i], py[i] = pt[s] * np.cos(phi[s]), pt[s] * np.sin(phi[s])
                pz[i] = pt[s] * np.sinh(eta[s])
                e[i] = np.sqrt(pt[s] ** 2 + pz[i] ** 2 + mass[s] ** 2)
            nearest, squared_pt = 1e300, 0.0
            for i in range(n):
                for j in range(i + 1, n):
                    for k in range(j + 1, n):
                        x, y = px[i] + px[j] + px[k], py[i] + py[j] + py[k]
                        z, energy = pz[i] + pz[j] + pz[k], e[i] + e[j] + e[k]
                        distance = abs(np.sqrt(energy**2 - x**2 - y**2 - z**2) - TOP_MASS)
                        if distance < nearest:
                            nearest, squared_pt = distance, x**2 + y**2
            out[event] = np.sqrt(squared_pt)
    return out


def jet_triples(rng: Rng, scale: float) -> Case:
    """the jet triple nearest a mass (ADL 6): 200k events, Poisson(4.5)"""
    offsets = offsets_of(rng.poisson(4.5, scaled(200_000, scale)))
    n = offsets[-1]
    columns = rng.uniform(20, 120, n), *_directions(rng, n), rng.uniform(2, 20, n)
    return over_columns(best_triple, best_triple_loop, offsets, *columns, tolerance=1e-9)


@rd.per_segment
def gain(score: NDArray, relevance: NDArray) -> Any:
    top = np.argsort(-score, stable=True)[:10]
    return ((2.0 ** relevance[top] - 1) / np.log2(np.arange(len(top)) + 2)).sum()


@parallel_loop
def gain_loop(offsets: NDArray, score: NDArray, relevance: NDArray) -> Any:
    count, discount = len(offsets) - 1, 1 / np.log2(np.arange(10) + 2)
    out = np.empty(count)
    for chunk in prange(CHUNKS):
        best, rows = np.empty(10, np.float32), np.empty(10, np.int64)
        for query in range(chunk * count // CHUNKS, (chunk + 1) * count // CHUNKS):
            kept = 0
            for row in range(offsets[query], offsets[query + 1]):
                if kept == 10 and score[row] <= best[9]:
                    continue
                kept = min(kept + 1, 10)
                place = kept - 1
                while place > 0 and best[place - 1] < score[row]:
                    best[place], rows[place] = best[place - 1], rows[place - 1]
                    place -= 1
                best[place], rows[place] = score[row], row
            total = 0.0
            for place in range(kept):
                total += (np.exp2(relevance[rows[place]]) - 1) * discount[place]
            out[query] = total
    return out


def dcg(rng: Rng, scale: float) -> Case:
    """DCG of the ten best by score: 40k queries of 1 to 199"""
    offsets = offsets_of(rng.integers(1, 200, scaled(40_000, scale)))
    columns = uniform32(rng, 0, 1, offsets[-1]), rng.integers(0, 5, offsets[-1]).astype(np.float32)
    # Some libraries order tied scores differently.
    return over_columns(gain, gain_loop, offsets, *columns, may_differ=1e-4)


@rd.per_segment
def count_outliers(values: NDArray) -> Any:
    return (np.abs(values - values.mean()) > 1.5 * values.std()).sum()


@parallel_loop
def count_outliers_loop(offsets: NDArray, values: NDArray) -> Any:
    out = np.empty(len(offsets) - 1, np.int64)
    for i in prange(len(out)):
        # Unsigned indices spare Numba the check for negative ones, so these loops are vectorized.
        start, end = np.uint64(offsets[i]), np.uint64(offsets[i + 1])
        n, total, squares, count = np.float32(end - start), np.float32(0), np.float32(0), 0
        for row in range(start, end):
            total += values[row]
        mean = total / n
        for row in range(start, end):
            squares += (values[row] - mean) * (values[row] - mean)
        limit = np.float32(1.5) * np.sqrt(squares / n)
        for row in range(start, end):
            count += abs(values[row] - mean) > limit
        out[i] = count
    return out


def outliers(rng: Rng, scale: float) -> Case:
    """count of values beyond 1.5 standard deviations: 300k series of mean length 32"""
    offsets = offsets_of(1 + rng.poisson(31, scaled(300_000, scale)))
    values = uniform32(rng, 0, 1, offsets[-1])
    return over_columns(count_outliers, count_outliers_loop, offsets, values, may_differ=1e-4)


PROGRAMS: list[Program] = [attention, ray_colour, muon_pairs, jet_triples, dcg, outliers]
