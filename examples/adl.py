"""The eight queries of the ADL benchmark, on a Parquet file of collision events. It needs PyArrow.

The queries are from https://github.com/iris-hep/adl-benchmarks-index. Each fills a histogram of 100
equal bins, after an underflow bin and before an overflow bin. A histogram does not count NaN, so a
function of one event returns NaN to leave that event out.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import numpy as np
import raddle as rd

LEPTON_FIELDS = ["pt", "eta", "phi", "mass", "charge"]


def momenta(p: Any) -> tuple[Any, ...]:
    """The energy and the three components of the momentum of particles."""
    x, y, z = p.pt * np.cos(p.phi), p.pt * np.sin(p.phi), p.pt * np.sinh(p.eta)
    return np.sqrt(p.pt**2 + z**2 + p.mass**2), x, y, z


def invariant_mass(energy: Any, x: Any, y: Any, z: Any) -> Any:
    return np.sqrt(np.maximum(energy**2 - x**2 - y**2 - z**2, 0))


def distance_squared(eta: Any, phi: Any) -> Any:
    """The squared distance for differences in eta, and in angles that run from -pi to pi."""
    return eta**2 + (np.pi - abs(np.pi - abs(phi))) ** 2


def met(events: Any) -> Any:
    return events.MET.pt


def jet_pt(events: Any) -> Any:
    return events.Jet.pt


def central_jet_pt(events: Any) -> Any:
    return events.Jet.pt.values[abs(events.Jet.eta.values) < 1]


def met_with_two_hard_jets(events: Any) -> Any:
    return events.MET.pt[(events.Jet.pt > 40).sum() >= 2]


@rd.per_segment
def has_a_z_candidate(event: Any) -> Any:
    a, b = [event.Muon[i] for i in rd.combinations(len(event.Muon), 2)]
    squared = 2 * a.pt * b.pt * (np.cosh(a.eta - b.eta) - np.cos(a.phi - b.phi))
    return np.any((a.charge != b.charge) & (squared > 60**2) & (squared < 120**2))


@rd.per_segment
def top_candidate(event: Any) -> Any:
    if len(event.Jet) < 3:
        return np.nan, np.nan
    i, j, k = rd.combinations(len(event.Jet), 3)
    energy, x, y, z = [p[i] + p[j] + p[k] for p in momenta(event.Jet)]
    n = np.argmin(abs(invariant_mass(energy, x, y, z) - 172.5))
    return np.sqrt(x[n] ** 2 + y[n] ** 2), max(event.Jet[m[n]].btag for m in (i, j, k))


@rd.per_segment
def isolated_jet_pt(event: Any) -> Any:
    if not np.any(is_kept := event.Jet.pt > 30):
        return np.nan
    for x in (event.Muon, event.Electron):
        squared = distance_squared(event.Jet.eta - x.eta[:, None], event.Jet.phi - x.phi[:, None])
        is_kept = is_kept & ~np.any((squared < 0.4**2) & (x.pt[:, None] > 10), axis=0)
    return event.Jet.pt[is_kept].sum() or np.nan


@rd.per_segment
def transverse_mass(event: Any) -> Any:
    leptons: Any = rd.concat([event.Muon[LEPTON_FIELDS], event.Electron[LEPTON_FIELDS]])
    if len(leptons) < 3:
        return np.nan
    i, j = rd.combinations(len(leptons), 2)
    is_one_flavor = (i < len(event.Muon)) == (j < len(event.Muon))
    is_pair = is_one_flavor & (leptons.charge[i] != leptons.charge[j])
    mass = invariant_mass(*[p[i] + p[j] for p in momenta(leptons)])
    n, k = np.argmin(np.where(is_pair, abs(mass - 91.2), np.inf)), np.arange(len(leptons))
    third = leptons[np.argmax(np.where((k == i[n]) | (k == j[n]), -np.inf, leptons.pt))]
    squared = 2 * event.MET.pt * third.pt * (1 - np.cos(event.MET.phi - third.phi))
    return np.sqrt(squared) if is_pair[n] else np.nan


# Each query's function, and the range of each histogram that it fills.
QUERIES: dict[int, tuple[Any, dict[str, tuple[int, int]]]] = {
    1: (met, {"1": (0, 2000)}),
    2: (jet_pt, {"2": (15, 60)}),
    3: (central_jet_pt, {"3": (15, 60)}),
    4: (met_with_two_hard_jets, {"4": (0, 2000)}),
    5: (lambda events: events.MET.pt[has_a_z_candidate(events)], {"5": (0, 2000)}),
    6: (top_candidate, {"6-1": (15, 40), "6-2": (0, 1)}),
    7: (isolated_jet_pt, {"7": (15, 200)}),
    8: (transverse_mass, {"8": (15, 250)}),
}


def histograms(query: int, events: rd.Records) -> dict[str, rd.Array]:
    function, ranges = QUERIES[query]
    results = function(events) if len(ranges) > 1 else [function(events)]
    return {
        name: rd.histogram(values, np.r_[-np.inf, np.linspace(*limits, 101), np.inf])[0]
        for values, (name, limits) in zip(results, ranges.items(), strict=True)
    }


def main() -> None:
    import pyarrow.parquet as pq

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="events with MET, Jet, Muon and Electron")
    parser.add_argument("--check", type=Path, help="a JSON file of the expected `counts`, by name")
    options = parser.parse_args()
    events = rd.from_arrow(pq.read_table(options.file))
    found = {name: x.tolist() for query in QUERIES for name, x in histograms(query, events).items()}
    for name, counts in found.items():
        print(f"{name:4}{sum(counts):9} entries:", *counts)
    if options.check:
        expected = json.loads(options.check.read_text())
        if wrong := [name for name in found if found[name] != expected[name]["counts"]]:
            raise SystemExit(f"These histograms differ from {options.check}: {', '.join(wrong)}")
        print(f"All {len(found)} histograms, from {events.device}, agree with {options.check}")


if __name__ == "__main__":
    main()
