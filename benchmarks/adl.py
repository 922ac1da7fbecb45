"""The ADL queries 3 to 8 of `examples/adl.py`, beside Awkward, on generated collision events.

Each job runs from the columns in memory to the histograms. The Awkward versions drop events early,
keep only the fields that they use, and compute each particle's momentum once.
"""

import importlib
from collections.abc import Callable
from typing import Any

import awkward as ak
import numpy as np
import raddle as rd

from benchmarks.harness import Job

Rng = np.random.Generator
EVENTS = 1_000_000
example = importlib.import_module("examples.adl")


def generate(rng: Rng, count: int) -> Any:
    """An Awkward array of events, with about the multiplicities of CMS's single-muon data."""

    def particles(lengths: Any, least_pt: float, **others: Callable[[int], Any]) -> Any:
        rows = lengths.sum()
        columns = {
            "pt": least_pt + rng.exponential(18, rows),
            "eta": rng.normal(0, 1.6, rows),
            "phi": rng.uniform(-np.pi, np.pi, rows),
        }
        columns |= {name: make(rows) for name, make in others.items()}
        narrow = {name: x.astype(f"{x.dtype.kind}4") for name, x in columns.items()}
        return ak.unflatten(ak.zip(narrow), lengths)

    def leptons(mean: float, mass: float) -> Any:
        lengths = rng.binomial(8, mean / 8, count)
        return particles(
            lengths, 5, mass=lambda n: np.full(n, mass), charge=lambda n: rng.choice([-1, 1], n)
        )

    jet_counts = rng.negative_binomial(1.5, 1.5 / (1.5 + 1.7), count)
    columns = {
        "MET": ak.flatten(particles(np.ones(count, int), 0)),
        "Jet": particles(jet_counts, 15, mass=lambda n: rng.uniform(2, 15, n), btag=rng.random),
        "Muon": leptons(1.3, 0.106),
        "Electron": leptons(0.2, 0.0),
    }
    return ak.zip(columns, depth_limit=1)


def _with_momenta(particles: Any, **others: Any) -> Any:
    return ak.zip(dict(zip("exyz", example.momenta(particles), strict=True)) | others)


def _query_3(events: Any) -> Any:
    return ak.flatten(events.Jet.pt)[abs(ak.flatten(events.Jet.eta)) < 1]


def _query_4(events: Any) -> Any:
    return events.MET.pt[ak.sum(events.Jet.pt > 40, axis=1) >= 2]


def _query_5(events: Any) -> Any:
    a, b = ak.unzip(ak.combinations(events.Muon[["pt", "eta", "phi", "charge"]], 2))
    squared = 2 * a.pt * b.pt * (np.cosh(a.eta - b.eta) - np.cos(a.phi - b.phi))
    is_z = (a.charge != b.charge) & (squared > 60**2) & (squared < 120**2)
    return events.MET.pt[ak.any(is_z, axis=1)]


def _query_6(events: Any) -> Any:
    jets = events.Jet[ak.num(events.Jet) >= 3]
    a, b, c = ak.unzip(ak.combinations(_with_momenta(jets, btag=jets.btag), 3))
    energy, x, y, z = [a[name] + b[name] + c[name] for name in "exyz"]
    n = ak.argmin(abs(example.invariant_mass(energy, x, y, z) - 172.5), axis=1, keepdims=True)
    n = ak.drop_none(n)
    btag = np.maximum(np.maximum(a[n].btag, b[n].btag), c[n].btag)
    return ak.flatten(np.hypot(x[n], y[n])), ak.flatten(btag)


def _query_7(events: Any) -> Any:
    jets = events.Jet[["pt", "eta", "phi"]][events.Jet.pt > 30]
    for leptons in (events.Muon, events.Electron):
        pairs = ak.cartesian([jets, leptons[["eta", "phi"]][leptons.pt > 10]], nested=True)
        a, b = ak.unzip(pairs)
        squared = example.distance_squared(a.eta - b.eta, a.phi - b.phi)
        jets = jets[~ak.any(squared < 0.4**2, axis=2)]
    return ak.sum(jets.pt, axis=1)[ak.num(jets) > 0]


def _query_8(events: Any) -> Any:
    events = events[ak.num(events.Muon) + ak.num(events.Electron) >= 3]
    parts = [x[example.LEPTON_FIELDS] for x in (events.Muon, events.Electron)]
    leptons = ak.concatenate(parts, axis=1)
    k = ak.local_index(leptons)
    tagged = _with_momenta(leptons, charge=leptons.charge, k=k, is_muon=k < ak.num(events.Muon))
    a, b = ak.unzip(ak.combinations(tagged, 2))
    is_pair = (a.charge != b.charge) & (a.is_muon == b.is_muon)
    a, b = a[is_pair], b[is_pair]
    mass = example.invariant_mass(*[a[name] + b[name] for name in "exyz"])
    n = ak.argmin(abs(mass - 91.2), axis=1, keepdims=True)
    others = leptons[["pt", "phi"]][(k != ak.firsts(a.k[n])) & (k != ak.firsts(b.k[n]))]
    third = ak.firsts(others[ak.argmax(others.pt, axis=1, keepdims=True)])
    squared = 2 * events.MET.pt * third.pt * (1 - np.cos(events.MET.phi - third.phi))
    return ak.drop_none(np.sqrt(squared))


IN_AWKWARD = {3: _query_3, 4: _query_4, 5: _query_5, 6: _query_6, 7: _query_7, 8: _query_8}


def histograms_in_awkward(query: int, events: Any) -> tuple[Any, ...]:
    results, ranges = IN_AWKWARD[query](events), example.QUERIES[query][1].values()
    return tuple(map(_counts, results if len(ranges) > 1 else [results], ranges))


def _counts(values: Any, limits: tuple[int, int]) -> Any:
    """NumPy is much faster with equal bins than with edges, so the outer bins are counted apart."""
    x = ak.to_numpy(values)
    inner, _ = np.histogram(x, 100, limits)
    return np.r_[np.count_nonzero(x < limits[0]), inner, np.count_nonzero(x > limits[1])]


def job(query: int, events: Any) -> Job:
    ours = rd.from_arrow(events)
    # The libraries round their math functions differently, which moves a few values across an edge.
    return Job(
        lambda: tuple(example.histograms(query, ours).values()),
        {"Awkward": lambda: histograms_in_awkward(query, events)},
        tolerance=0.01,
        may_differ=0.02,
        compiles=True,
    )


def adl_central_jets(rng: Rng, scale: float = 1) -> Job:
    """ADL 3, central jets, 1M events"""
    return job(3, generate(rng, int(EVENTS * scale)))


def adl_two_hard_jets(rng: Rng, scale: float = 1) -> Job:
    """ADL 4, two hard jets"""
    return job(4, generate(rng, int(EVENTS * scale)))


def adl_muon_pairs(rng: Rng, scale: float = 1) -> Job:
    """ADL 5, a muon pair in a mass window"""
    return job(5, generate(rng, int(EVENTS * scale)))


def adl_jet_triples(rng: Rng, scale: float = 1) -> Job:
    """ADL 6, the jet triple nearest a mass"""
    return job(6, generate(rng, int(EVENTS * scale)))


def adl_isolated_jets(rng: Rng, scale: float = 1) -> Job:
    """ADL 7, jets far from leptons"""
    return job(7, generate(rng, int(EVENTS * scale)))


def adl_third_lepton(rng: Rng, scale: float = 1) -> Job:
    """ADL 8, a lepton outside the best pair"""
    return job(8, generate(rng, int(EVENTS * scale)))


JOBS = [
    adl_central_jets,
    adl_two_hard_jets,
    adl_muon_pairs,
    adl_jet_triples,
    adl_isolated_jets,
    adl_third_lepton,
]
