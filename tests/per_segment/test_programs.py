"""Programs from several fields, written as a NumPy user would write them for one group."""

import math

import numpy as np
import pytest
from support.per_segment_oracle import LENGTHS, WITH_EMPTY, Functions, check_functions, ragged

graphs, text, finance, genomics, physics, recommenders = (Functions() for _ in range(6))


@graphs
def pagerank_step(node, neighbors, *, graph, rank, features):
    return 0.15 / len(rank) + 0.85 * np.sum(
        rank[neighbors] / np.maximum(graph.lengths[neighbors], 1)
    )


@graphs
def clustering_coefficient(node, neighbors, *, graph, rank, features):
    degree = len(neighbors)
    if degree < 2:
        return 0.0
    links = sum(len(np.intersect1d(neighbors, graph[j])) for j in neighbors)
    return links / (degree * (degree - 1))


@graphs
def label_propagation(node, neighbors, *, graph, rank, features):
    if neighbors.size == 0:
        return node
    labels, counts = np.unique(neighbors % 5, return_counts=True)
    return labels[np.argmax(counts)]


@graphs
def aggregators(node, neighbors, *, graph, rank, features):
    if not len(neighbors):
        return np.zeros(4 * features.shape[1], dtype=features.dtype)
    h = features[neighbors] - features[node]
    return np.concatenate([h.mean(0), h.std(0), h.min(0), h.max(0)]) * math.log(len(h) + 1)


@graphs
def two_hops(node, neighbors, *, graph, rank, features):
    seen = np.zeros(len(graph), dtype=bool)
    for j in neighbors:
        seen[graph[j]] = True
    seen[node] = False
    return np.flatnonzero(seen)


@graphs
def breadth_first_search(node, neighbors, *, graph, rank, features):
    distance = np.full(len(graph), -1)
    queue = np.empty(len(graph), dtype=np.int32)
    distance[node], queue[0], head, tail = 0, node, 0, 1
    while head < tail:
        u = queue[head]
        head += 1
        for v in graph[u][:2]:
            if distance[v] < 0:
                distance[v] = distance[u] + 1
                queue[tail] = v
                tail += 1
    return distance


@text
def bm25(tokens, *, idf, query, embeddings, k1=1.2, b=0.75):
    tf = (tokens[:, None] == query[None, :]).sum(axis=0)
    return np.sum(idf[query] * tf * (k1 + 1) / (tf + k1 * (1 - b + b * len(tokens) / 10)))


@text
def tf_idf(tokens, *, idf, query, embeddings):
    terms, counts = np.unique(tokens, return_counts=True)
    weights = (1 + np.log(counts)) * idf[terms]
    weights /= np.linalg.norm(weights) or 1.0
    return {"terms": terms, "weights": weights}


@text
def edit_distance(tokens, *, idf, query, embeddings):
    previous = np.arange(len(query) + 1)
    for i, a in enumerate(tokens, 1):
        current = np.empty_like(previous)
        current[0] = i
        for j, b in enumerate(query, 1):
            current[j] = min(previous[j] + 1, current[j - 1] + 1, previous[j - 1] + (a != b))
        previous = current
    return previous[-1]


@text
def minhash(tokens, *, idf, query, embeddings):
    shingles = tokens[:-1].astype(np.uint64) * 1_000_003 + tokens[1:].astype(np.uint64)
    seeds = np.arange(1, 9, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    return ((shingles[:, None] * seeds) >> 32).min(axis=0, initial=2**32)


@text
def late_interaction(tokens, *, idf, query, embeddings):
    return np.max(embeddings[query] @ embeddings[tokens].T, axis=1, initial=-np.inf).sum()


@text
def viterbi(tokens, *, idf, query, embeddings):
    n, states = len(tokens), embeddings.shape[1]
    path = np.zeros(n, dtype=np.int64)
    if n == 0:
        return path
    score, back = embeddings[tokens[0]], np.zeros((n, states), dtype=np.int32)
    for t in range(1, n):
        candidates = score[:, None] + embeddings[:states]
        back[t] = candidates.argmax(axis=0)
        score = candidates.max(axis=0) + embeddings[tokens[t]]
    path[-1] = score.argmax()
    for t in range(n - 1, 0, -1):
        path[t - 1] = back[t, path[t]]
    return path


@finance
def risk(price, volume, time):
    returns = np.diff(np.log(price))
    if len(returns) < 2:
        return {"sharpe": np.nan, "drawdown": 0.0, "shortfall": np.nan}
    worst = returns[returns <= np.percentile(returns, 5)]
    return {
        "sharpe": np.sqrt(252) * returns.mean() / returns.std(ddof=1),
        "drawdown": (1 - price / np.maximum.accumulate(price)).max(),
        "shortfall": -worst.mean(),
    }


@finance
def bars(price, volume, time):
    return np.array(
        [price[0], price.max(), price.min(), price[-1], np.average(price, weights=volume)]
    )


@finance
def moving_average(price, volume, time, window=3):
    sums = np.cumsum(np.insert(price, 0, 0.0))
    return (sums[window:] - sums[:-window]) / window


@finance
def trailing_volume(price, volume, time):
    start = np.searchsorted(time, time - 2.0)
    sums = np.concatenate(([0], volume.cumsum()))
    return sums[1:] - sums[start]


@finance
def internal_rate_of_return(price, volume, time):
    flows, rate = np.append(-0.9 * price.sum(), price), 0.01
    periods = np.arange(len(flows))
    for _ in range(50):
        value = np.sum(flows / (1 + rate) ** periods)
        step = value / np.sum(-periods * flows / (1 + rate) ** (periods + 1))
        rate -= step
        if abs(step) < 1e-13:
            break
    return rate


@finance
def regression(price, volume, time):
    if len(price) < 4:
        return np.zeros(2), 0.0, 0.0
    design = np.column_stack([np.ones_like(time), time])
    beta = np.linalg.solve(design.T @ design, design.T @ price)
    return beta, np.corrcoef(price, volume)[0, 1], np.cov(price, time)[0, 1]


@genomics
def gc_content_and_reverse_complement(bases, quality):
    return np.mean((bases == ord("G")) | (bases == ord("C"))), COMPLEMENT[bases[::-1]]


@genomics
def kmer_counts(bases, quality):
    codes = np.searchsorted(np.array([65, 67, 71, 84]), bases)
    return np.bincount(codes[:-2] * 16 + codes[1:-1] * 4 + codes[2:], minlength=64)


@genomics
def longest_homopolymer(bases, quality):
    if bases.size == 0:
        return 0
    edges = np.flatnonzero(np.r_[True, bases[1:] != bases[:-1], True])
    return np.diff(edges).max()


@genomics
def trimmed(bases, quality):
    good = np.where(quality >= 20)[0]
    if len(good) == 0:
        return bases[:0], 0.0
    kept = slice(good[0], good[-1] + 1)
    return bases[kept], (10 ** (-quality[kept].astype(float) / 10)).sum()


@genomics
def smith_waterman(bases, quality):
    motif = b"GATTACA"
    table = np.zeros((len(bases) + 1, len(motif) + 1), np.int32)
    for i in range(1, len(bases) + 1):
        for j in range(1, len(motif) + 1):
            match = 2 if bases[i - 1] == motif[j - 1] else -1
            table[i, j] = max(
                0, table[i - 1, j - 1] + match, table[i - 1, j] - 1, table[i, j - 1] - 1
            )
    return table.max(), np.unravel_index(table.argmax(), table.shape)


COMPLEMENT = np.zeros(256, np.uint8)
COMPLEMENT[[*b"ACGT"]] = [*b"TGCA"]


@physics
def best_pair_mass(position, mass, charge):
    i, j = np.triu_indices(len(mass), k=1)
    opposite = charge[i] != charge[j]
    if not opposite.any():
        return np.nan
    energy = np.sqrt((position**2).sum(axis=1) + mass**2)
    total = position[i] + position[j]
    masses = np.sqrt((energy[i] + energy[j]) ** 2 - np.einsum("ij,ij->i", total, total))[opposite]
    return masses[np.argmin(np.abs(masses - 2.5))]


@physics
def coulomb_forces(position, mass, charge):
    delta = position[:, np.newaxis, :] - position[np.newaxis, :, :]
    distance = np.linalg.norm(delta, axis=-1)
    np.fill_diagonal(distance, np.inf)
    return np.sum((np.outer(charge, charge) / distance**3)[..., None] * delta, axis=1)


@physics
def inertia(position, mass, charge):
    x, y, z = (position - mass @ position / mass.sum()).T
    r = np.stack((x, y, z), axis=-1)
    tensor = np.eye(3) * np.sum(mass * (x * x + y * y + z * z)) - (mass[:, None] * r).T @ r
    return tensor, np.linalg.det(tensor + np.eye(3)), np.linalg.inv(tensor + np.eye(3))


@physics
def polygon_area(position, mass, charge):
    x, y = position[:, 0], position[:, 1]
    return 0.5 * abs(np.dot(x, np.roll(y, 1)) - np.dot(y, np.roll(x, 1)))


@physics
def greedy_suppression(position, mass, charge):
    order, keep = np.argsort(-mass), np.zeros(len(mass), bool)
    while order.size > 0:
        best, order = order[0], order[1:]
        keep[best] = True
        order = order[np.linalg.norm(position[order] - position[best], axis=1) > 1.5]
    return keep


@recommenders
def least_squares_user(items, ratings, user, *, factors):
    v = factors[items]
    return np.linalg.solve(v.T @ v + 0.1 * np.eye(v.shape[1]), v.T @ ratings)


@recommenders
def top_unseen(items, ratings, user, *, factors, k=3):
    scores = factors @ user
    scores[items] = -np.inf
    top = np.argpartition(-scores, k)[:k]
    return top[np.argsort(-scores[top])]


@recommenders
def ranking_metrics(items, ratings, user, *, factors):
    order = np.argsort(factors[items] @ user, kind="stable")[::-1]
    gains, hits = 2 ** ratings[order][:5] - 1, ratings[order] >= 4
    discounts = 1 / np.log2(np.arange(2, len(gains) + 2))
    ideal = (2 ** np.sort(ratings)[::-1][:5] - 1) @ discounts
    precision = np.cumsum(hits) / np.arange(1, len(hits) + 1)
    return (
        gains @ discounts / ideal if ideal > 0 else 0.0,
        precision[hits].mean() if hits.any() else 0.0,
        1 / (np.argmax(hits) + 1) if np.any(hits) else 0,
    )


@recommenders
def pairwise_loss(items, ratings, user, *, factors):
    scores = factors[items].dot(user)
    margins = np.subtract.outer(scores, scores)[ratings[:, None] > ratings]
    return np.logaddexp(0, -margins).sum() / max(margins.size, 1)


@recommenders
def ranks(items, ratings, user, *, factors):
    result = np.empty(len(ratings), int)
    result[ratings.argsort(kind="stable")] = np.arange(len(ratings))
    return result


# Each of these compiles five or more programs, which takes long on a GPU.
pytestmark = pytest.mark.sweep
ROWS, COUNT = sum(WITH_EMPTY), len(WITH_EMPTY)


def test_graphs(rng, device):
    (graph,) = ragged(WITH_EMPTY, rng.integers(0, COUNT, ROWS, "i4"), device=device)
    shared = {"graph": graph, "rank": rng.random(COUNT), "features": rng.normal(size=(COUNT, 4))}
    check_functions(graphs, np.arange(COUNT), graph, **shared)


def test_text(rng, device):
    (tokens,) = ragged(WITH_EMPTY, rng.integers(0, 12, ROWS, "u2"), device=device)
    embeddings = rng.normal(size=(12, 4)).astype("f4")
    check_functions(text, tokens, idf=rng.random(12), query=[3, 1, 4, 1, 5], embeddings=embeddings)


def test_finance(rng, device):
    rows = sum(LENGTHS)
    columns = rng.uniform(90, 110, rows), rng.integers(1, 99, rows), rng.random(rows).cumsum()
    check_functions(finance, *ragged(LENGTHS, *columns, device=device))


def test_genomics(rng, device):
    columns = rng.choice(np.frombuffer(b"ACGT", "u1"), ROWS), rng.integers(0, 41, ROWS, "u1")
    check_functions(genomics, *ragged(WITH_EMPTY, *columns, device=device))


def test_physics(rng, device):
    columns = rng.normal(size=(ROWS, 3)), rng.random(ROWS), rng.choice([-1, 1], ROWS)
    check_functions(physics, *ragged(WITH_EMPTY, *columns, device=device))


def test_recommenders(rng, device):
    columns = rng.integers(0, 60, ROWS), rng.integers(1, 6, ROWS).astype(float)
    users, factors = rng.normal(size=(COUNT, 4)), rng.normal(size=(60, 4))
    check_functions(
        recommenders, *ragged(WITH_EMPTY, *columns, device=device), users, factors=factors
    )
