"""The ADL queries of `examples/adl.py`, against Awkward on generated events."""

import json

import numpy as np
import pytest
import raddle as rd
from support.processes import TESTS, python
from support.requirements import library

ak = library("awkward")
library("pyarrow")


@pytest.fixture(scope="module")
def adl():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(TESTS.parent)
        from benchmarks import adl
    return adl


@pytest.fixture(scope="module")
def events(adl):
    """In float64, rounding is very unlikely to move a value to another bin."""
    return ak.values_astype(adl.generate(np.random.default_rng(0), 3000), np.float64)


@pytest.mark.parametrize("query", range(3, 9))
def test_a_query_agrees_with_awkward(adl, events, device, query):
    found = adl.example.histograms(query, rd.from_arrow(events).to_device(device))
    expected = adl.histograms_in_awkward(query, events)
    assert [x.tolist() for x in found.values()] == [x.tolist() for x in expected]
    assert all(x.sum() > 50 for x in expected)


def test_the_script_checks_a_parquet_file(adl, events, tmp_path):
    counts = {}
    for name, values in [("1", events.MET.pt), ("2", ak.flatten(events.Jet.pt))]:
        edges = np.linspace(*adl.example.QUERIES[int(name)][1][name], 101)
        counts[name] = np.histogram(ak.to_numpy(values), [-np.inf, *edges, np.inf])[0]
    for query in range(3, 9):
        names = adl.example.QUERIES[query][1]
        counts |= zip(names, adl.histograms_in_awkward(query, events), strict=True)
    counts["7"][0] += 1
    expected, file = tmp_path / "expected.json", tmp_path / "events.parquet"
    expected.write_text(json.dumps({name: {"counts": x.tolist()} for name, x in counts.items()}))
    ak.to_parquet(events, file)
    finished = python(TESTS.parent / "examples/adl.py", file, "--check", expected)
    assert finished.returncode == 1
    assert finished.stderr.endswith(f"differ from {expected}: 7\n")
