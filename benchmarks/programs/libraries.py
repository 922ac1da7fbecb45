"""The featured programs, written for the array libraries.

Each function takes the arrays of the program's Numba loop. Whatever depends only on the lengths of
the groups is planned here, before the clock starts.
"""

import itertools
from collections.abc import Callable
from typing import Any

import awkward as ak
import jax
import jax.numpy as jnp
import numpy as np
import polars as pl
import pyarrow as pa
import torch
from torch.nn.functional import embedding_bag, leaky_relu

from benchmarks.harness import Call
from benchmarks.peers import NDArray, jitted, tensors
from benchmarks.programs.featured import TOP_MASS

Peers = dict[str, Call]


def _ids(offsets: NDArray) -> NDArray:
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def _padded_rows(offsets: NDArray) -> tuple[NDArray, NDArray]:
    """Returns each group's row numbers, padded to one length, and which of them are real."""
    rows = offsets[:-1, None] + np.arange(np.diff(offsets).max())
    return np.minimum(rows, offsets[1:, None] - 1), rows < offsets[1:, None]


def _records(offsets: NDArray, **columns: NDArray) -> Any:
    return ak.unflatten(ak.zip(columns), np.diff(offsets))


def _by_length(
    dense: Callable[..., Any], size: int, default: Any, offsets: NDArray, *columns: NDArray
) -> Peers:
    """Runs ``dense`` on all the groups of each length at once, with NumPy and with JAX.

    It receives the library, the index arrays of the combinations of ``size`` items, and each column
    as a matrix with one row per item and one column per group.
    """
    lengths = np.diff(offsets)
    present = np.unique(lengths[lengths >= size])
    members = [np.flatnonzero(lengths == n) for n in present]
    rows = [offsets[own] + np.arange(n)[:, None] for n, own in zip(present, members, strict=True)]
    choices = [np.array([*itertools.combinations(range(n), size)]).T for n in present]
    places = np.zeros(len(lengths), np.int64)
    places[np.concatenate(members)] = 1 + np.arange(sum(map(len, members)))

    def run(xp: Any, places: Any, *arrays: Any) -> Any:
        data, plans = arrays[: len(columns)], arrays[len(columns) :]
        parts = [
            dense(xp, choice, *(column[plan] for column in data))
            for choice, plan in zip(choices, plans, strict=True)
        ]
        return xp.concatenate([xp.array([default]), *parts])[places]

    return {
        "NumPy": lambda: run(np, places, *columns, *rows),
        "JAX": jitted(lambda *arrays: run(jnp, *arrays), places, *columns, *rows),
    }


def attention(offsets: NDArray, sources: NDArray, own: NDArray, x: NDArray, a: NDArray) -> Peers:
    (count, heads, width), ids = own.shape, _ids(offsets)
    # One bag for each head and node lets embedding_bag do the weighted sum without a temporary.
    bag_rows = (sources * heads + np.arange(heads)[:, None]).ravel()
    bag_starts = (offsets[:-1] + len(sources) * np.arange(heads)[:, None]).ravel()
    toffsets, tids, tsources, trows, tstarts = tensors(offsets, ids, sources, bag_rows, bag_starts)
    inputs = tensors(own, x, a)

    def in_torch(own: Any, x: Any, a: Any) -> Any:
        z = x.index_select(0, tsources).add_(own.index_select(0, tids))
        scores = leaky_relu(z, 0.2, inplace=True).mul_(a).sum(-1)
        top = torch.segment_reduce(scores, "max", offsets=toffsets, unsafe=True)
        weights = (scores - top.index_select(0, tids)).exp_()
        totals = torch.segment_reduce(weights, "sum", offsets=toffsets, unsafe=True)
        sums = embedding_bag(
            trows, x.view(-1, width), tstarts, mode="sum", per_sample_weights=weights.T.flatten()
        )
        return sums.view(heads, count, width).transpose(0, 1) / totals[:, :, None]

    def in_jax(ids: Any, sources: Any, own: Any, x: Any, a: Any) -> Any:
        others = x[sources]
        scores = (jax.nn.leaky_relu(others + own[ids], 0.2) * a).sum(-1)
        weights = jnp.exp(scores - jax.ops.segment_max(scores, ids, count, True)[ids])[:, :, None]
        sums = jax.ops.segment_sum(weights * others, ids, count, True)
        return sums / jax.ops.segment_sum(weights, ids, count, True)

    compiled = torch.compile(in_torch)
    return {
        "PyTorch": lambda: in_torch(*inputs),
        "Inductor": lambda: compiled(*inputs),
        "JAX": jitted(in_jax, ids, sources, own, x, a),
    }


def ray_colour(offsets: NDArray, density: NDArray, step: NDArray, rgb: NDArray) -> Peers:
    tfirsts, tstarts, trows = tensors(offsets[_ids(offsets)], offsets[:-1], np.arange(len(rgb)))
    inputs = tensors(density, step, rgb)

    def in_torch(density: Any, step: Any, rgb: Any) -> Any:
        depth = density * step
        # One sum runs through all the rays, so it needs float64.
        before = depth.cumsum(0, dtype=torch.float64) - depth
        weights = (before.index_select(0, tfirsts) - before).float().exp() * (1 - (-depth).exp())
        return embedding_bag(trows, rgb, tstarts, mode="sum", per_sample_weights=weights)

    def in_jax(rows: Any, is_real: Any, density: Any, step: Any, rgb: Any) -> Any:
        depth = jnp.where(is_real, (density * step)[rows], 0)
        weights = jnp.exp(depth - depth.cumsum(1)) * (1 - jnp.exp(-depth))
        return (weights[:, :, None] * rgb[rows]).sum(1)

    compiled = torch.compile(in_torch)
    return {
        "PyTorch": lambda: in_torch(*inputs),
        "Inductor": lambda: compiled(*inputs),
        "JAX": jitted(in_jax, *_padded_rows(offsets), density, step, rgb),
    }


def muon_pairs(offsets: NDArray, pt: NDArray, eta: NDArray, phi: NDArray, charge: NDArray) -> Peers:
    muons = _records(offsets, pt=pt, eta=eta, phi=phi, charge=charge)

    def in_awkward() -> Any:
        a, b = ak.unzip(ak.combinations(muons, 2))
        squared = 2 * a.pt * b.pt * (np.cosh(a.eta - b.eta) - np.cos(a.phi - b.phi))
        return ak.any((a.charge != b.charge) & (squared > 60**2) & (squared < 120**2), axis=1)

    def dense(xp: Any, pairs: NDArray, pt: Any, eta: Any, phi: Any, charge: Any) -> Any:
        i, j = pairs
        squared = 2 * pt[i] * pt[j] * (xp.cosh(eta[i] - eta[j]) - xp.cos(phi[i] - phi[j]))
        return ((charge[i] != charge[j]) & (squared > 60**2) & (squared < 120**2)).any(0)

    return {"Awkward": in_awkward, **_by_length(dense, 2, False, offsets, pt, eta, phi, charge)}


def jet_triples(offsets: NDArray, pt: NDArray, eta: NDArray, phi: NDArray, mass: NDArray) -> Peers:
    def momenta(xp: Any, pt: Any, eta: Any, phi: Any, mass: Any) -> tuple[Any, ...]:
        pz = pt * xp.sinh(eta)
        return pt * xp.cos(phi), pt * xp.sin(phi), pz, xp.sqrt(pt**2 + pz**2 + mass**2)

    def in_awkward() -> Any:
        jets = _records(offsets, **dict(zip("xyze", momenta(np, pt, eta, phi, mass), strict=True)))
        a, b, c = ak.unzip(ak.combinations(jets, 3))
        x, y, z, e = (a[name] + b[name] + c[name] for name in "xyze")
        distance = abs(np.sqrt(e**2 - x**2 - y**2 - z**2) - TOP_MASS)
        best = ak.argmin(distance, axis=1, keepdims=True)
        return ak.fill_none(ak.firsts(np.hypot(x[best], y[best])), np.nan)

    def dense(xp: Any, triples: NDArray, *columns: Any) -> Any:
        i, j, k = triples
        x, y, z, e = (part[i] + part[j] + part[k] for part in momenta(xp, *columns))
        squared_pt = x**2 + y**2
        best = abs(xp.sqrt(e**2 - squared_pt - z**2) - TOP_MASS).argmin(0, keepdims=True)
        return xp.sqrt(xp.take_along_axis(squared_pt, best, 0)[0])

    return {"Awkward": in_awkward, **_by_length(dense, 3, np.nan, offsets, pt, eta, phi, mass)}


def dcg(offsets: NDArray, score: NDArray, relevance: NDArray) -> Peers:
    plan, discount = _padded_rows(offsets), 1 / np.log2(np.arange(10, dtype=np.float32) + 2)
    trows, tis_real, tscore, trelevance, tdiscount = tensors(*plan, score, relevance, discount)

    def in_torch() -> Any:
        top = tscore.take(trows).where(tis_real, -torch.inf).topk(10).indices
        return ((trelevance.take(trows.gather(1, top)).exp2() - 1) * tis_real[:, :10]) @ tdiscount

    def in_jax(rows: Any, is_real: Any, score: Any, relevance: Any) -> Any:
        _, top = jax.lax.top_k(jnp.where(is_real, score[rows], -jnp.inf), 10)
        return ((jnp.exp2(relevance[rows[:, :1] + top]) - 1) * is_real[:, :10]) @ discount

    return {"PyTorch": in_torch, "JAX": jitted(in_jax, *plan, score, relevance)}


def outliers(offsets: NDArray, values: NDArray) -> Peers:
    starts, lengths, ids = offsets[:-1], np.diff(offsets), _ids(offsets)
    sizes = lengths.astype(np.float32)
    series, item = pl.Series(pa.LargeListArray.from_arrays(offsets, values)), pl.element()

    # The temporaries of a block of this many series stay in the cache.
    cuts = itertools.pairwise([*range(0, len(sizes), 2048), len(sizes)])
    blocks = [
        (values[offsets[a] : offsets[b]], starts[a:b] - offsets[a], lengths[a:b], sizes[a:b])
        for a, b in cuts
    ]

    def in_numpy(x: NDArray, starts: NDArray, lengths: NDArray, sizes: NDArray) -> Any:
        squares = np.square(x - np.repeat(np.add.reduceat(x, starts) / sizes, lengths))
        limits = 1.5**2 * np.add.reduceat(squares, starts) / sizes
        return np.add.reduceat(squares > np.repeat(limits, lengths), starts, dtype=np.int32)

    def in_jax(ids: Any, sizes: Any, values: Any) -> Any:
        def total(terms: Any) -> Any:
            return jax.ops.segment_sum(terms, ids, len(sizes), True)

        squares = jnp.square(values - (total(values) / sizes)[ids])
        return total((squares > (1.5**2 * total(squares) / sizes)[ids]).astype(jnp.int32))

    def padded_in_jax(rows: Any, is_real: Any, values: Any) -> Any:
        x = values[rows]
        squares = jnp.square(x - x.mean(1, where=is_real, keepdims=True))
        return (is_real & (squares > 1.5**2 * squares.mean(1, where=is_real, keepdims=True))).sum(1)

    return {
        "NumPy": lambda: in_numpy(values, starts, lengths, sizes),
        "NumPy, in blocks": lambda: np.concatenate([in_numpy(*block) for block in blocks]),
        "JAX": jitted(in_jax, ids, sizes, values),
        "JAX, padded": jitted(padded_in_jax, *_padded_rows(offsets), values),
        "Polars": lambda: series.list.agg(((item - item.mean()).abs() > 1.5 * item.std(0)).sum()),
    }


PEERS: dict[str, Callable[..., Peers]] = {
    peers.__name__: peers
    for peers in (attention, ray_colour, muon_pairs, jet_triples, dcg, outliers)
}
