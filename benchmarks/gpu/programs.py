"""The CPU's featured programs on a GPU, with their own data and ``per_segment`` functions.

The peers get the spellings that suit a GPU's compilers: gathers and scatters by id, or padded rows.
Whatever depends only on the lengths of the groups is planned before the clock starts.
"""

import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import raddle as rd

from benchmarks.gpu.job import CUPY, PROGRAMS, Bench, Job, NDArray, Spelling, ids_of
from benchmarks.programs import featured
from benchmarks.programs.case import Program


def _padded_rows(library: Any, starts: Any, ends: Any, steps: Any) -> tuple[Any, Any]:
    """Returns each group's row numbers, padded to one length, and which of them are real."""
    rows = starts[:, None] + steps
    return library.xp.minimum(rows, ends[:, None] - 1), rows < ends[:, None]


def _padding(offsets: NDArray) -> list[NDArray]:
    return [offsets[:-1], offsets[1:], np.arange(np.diff(offsets).max())]


def _combinations(offsets: NDArray, size: int) -> list[NDArray]:
    """The group of each combination of ``size`` rows within a group, and then each of its rows."""
    lengths = np.diff(offsets)
    longest = int(lengths.max())
    # In this order, the combinations of a short group are a prefix of those of a longer one.
    table = sorted(itertools.combinations(range(longest), size), key=lambda rows: rows[::-1])
    counts = np.array([math.comb(n, size) for n in range(longest + 1)])[lengths]
    groups = ids_of(counts)
    ranks, starts = np.arange(len(groups)) - (np.cumsum(counts) - counts)[groups], offsets[groups]
    return [groups, *(starts + column[ranks] for column in np.array(table).T)]


def attend(library: Any, sources: Any, targets: Any, own: Any, x: Any, a: Any) -> Any:
    xp, count, others = library.xp, len(own), library.take(x, sources)
    z = others + library.take(own, targets)
    scores = (xp.where(z > 0, z, 0.2 * z) * a).sum(-1)
    weights = xp.exp(scores - library.take(library.segment_max(scores, targets, count), targets))
    sums = library.segment_sum(weights[:, :, None] * others, targets, count)
    return sums / library.segment_sum(weights, targets, count)[:, :, None]


def _attention(offsets: NDArray, sources: NDArray, *floats: NDArray) -> Spelling:
    return Spelling(PROGRAMS, attend, [sources, ids_of(np.diff(offsets)), *floats])


def _ray_colour(offsets: NDArray, *columns: NDArray) -> Spelling:
    def composite(library: Any, density: Any, step: Any, rgb: Any, *padding: Any) -> Any:
        xp, (rows, is_real) = library.xp, _padded_rows(library, *padding)
        depth = (density * step)[rows] * is_real
        weights = xp.exp(depth - depth.cumsum(1)) * (1 - xp.exp(-depth))
        return (weights[:, :, None] * rgb[rows]).sum(1)

    return Spelling(PROGRAMS, composite, [*columns, *_padding(offsets)])


def _muon_pairs(offsets: NDArray, *columns: NDArray) -> Spelling:
    count = len(offsets) - 1

    def has_pair(library: Any, pt: Any, eta: Any, phi: Any, charge: Any, *plan: Any) -> Any:
        xp, (events, i, j) = library.xp, plan
        squared = 2 * pt[i] * pt[j] * (xp.cosh(eta[i] - eta[j]) - xp.cos(phi[i] - phi[j]))
        is_found = (charge[i] != charge[j]) & (squared > 60**2) & (squared < 120**2)
        return library.segment_sum(squared * is_found, events, count) > 0

    return Spelling(PROGRAMS, has_pair, [*columns, *_combinations(offsets, 2)])


def _jet_triples(offsets: NDArray, *columns: NDArray) -> Spelling:
    count = len(offsets) - 1

    def best_triple(library: Any, pt: Any, eta: Any, phi: Any, mass: Any, *plan: Any) -> Any:
        xp, (events, i, j, k) = library.xp, plan
        pz = pt * xp.sinh(eta)
        momenta = pt * xp.cos(phi), pt * xp.sin(phi), pz, xp.sqrt(pt**2 + pz**2 + mass**2)
        x, y, z, e = [part[i] + part[j] + part[k] for part in momenta]
        squared_pt = x**2 + y**2
        closeness = -abs(xp.sqrt(e**2 - squared_pt - z**2) - featured.TOP_MASS)
        # A compiler may evaluate `closeness` twice, and round it differently.
        is_best = closeness > library.segment_max(closeness, events, count)[events] - 1e-10
        # An event with no triple gets the root of minus infinity, which is NaN.
        return xp.sqrt(library.segment_max(squared_pt * is_best, events, count))

    # CuPy's `maximum.at` rounds float64 to float32, and so picks other triples.
    libraries = [name for name in PROGRAMS if name != CUPY]
    return Spelling(libraries, best_triple, [*columns, *_combinations(offsets, 3)])


def _dcg(offsets: NDArray, *columns: NDArray) -> Spelling:
    def gain(library: Any, score: Any, relevance: Any, discount: Any, *padding: Any) -> Any:
        xp, (rows, is_real) = library.xp, _padded_rows(library, *padding)
        top = library.top_positions(xp.where(is_real, score[rows], -math.inf), 10)
        chosen = xp.minimum(rows[:, :1] + top, rows[:, -1:])
        return ((xp.exp2(relevance[chosen]) - 1) * is_real[:, :10] * discount).sum(1)

    discount = 1 / np.log2(np.arange(10, dtype=np.float32) + 2)
    return Spelling(PROGRAMS, gain, [*columns, discount, *_padding(offsets)])


def _outliers(offsets: NDArray, values: NDArray) -> Spelling:
    def count_outliers(library: Any, values: Any, sizes: Any, *padding: Any) -> Any:
        rows, is_real = _padded_rows(library, *padding)
        x = values[rows] * is_real
        squares = (x - (x.sum(1) / sizes)[:, None]) ** 2 * is_real
        return (squares > (1.5**2 * squares.sum(1) / sizes)[:, None]).sum(1)

    sizes = np.diff(offsets).astype(np.float32)
    return Spelling(PROGRAMS, count_outliers, [values, sizes, *_padding(offsets)])


def _on_gpu(program: Program, spell: Callable[..., Spelling]) -> Callable[[Bench], Job]:
    def job(bench: Bench) -> Job:
        case = program(bench.rng, bench.scale)
        count = len(case.args)

        def ours(*arrays: Any) -> Any:
            shared = dict(zip(case.shared, arrays[count:], strict=True))
            result = case.function(*arrays[:count], **shared)
            return result.values if isinstance(result, rd.Ragged) else result

        prepare = bench.ours(ours, *case.args, *case.shared.values())
        return Job(prepare, [spell(*case.arrays)], 0, case.tolerance, case.may_differ)

    # The rest of the program's description gives the CPU's sizes.
    job.__name__, job.__doc__ = program.__name__, str(program.__doc__).partition(":")[0]
    return job


JOBS = [
    _on_gpu(featured.attention, _attention),
    _on_gpu(featured.ray_colour, _ray_colour),
    _on_gpu(featured.muon_pairs, _muon_pairs),
    _on_gpu(featured.jet_triples, _jet_triples),
    _on_gpu(featured.dcg, _dcg),
    _on_gpu(featured.outliers, _outliers),
]
