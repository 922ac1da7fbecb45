"""The recording of tasks, and the benchmarks' model that replays them."""

import runpy

import pytest
import raddle as rd
from support.processes import TESTS

MODEL = runpy.run_path(str(TESTS.parent / "benchmarks/scaling/model.py"))
Trace, record, replay = MODEL["Trace"], MODEL["record"], MODEL["replay"]


@pytest.mark.parametrize(
    ("trace", "seconds"),
    [
        (Trace([7], []), 7),
        (Trace([0, 0], [[1] * 8]), 2),
        (Trace([0, 0], [[1] * 9]), 3),
        (Trace([1, 2, 3], [[1, 1], [5, 1, 1]]), 12),
        # The first thread's range holds all the long tasks, which the others must steal.
        (Trace([0, 0], [[4] * 4 + [0] * 12]), 4),
    ],
)
def test_replay_on_four_workers(trace, seconds):
    assert replay(trace, 4) == pytest.approx(seconds, abs=1e-3)


def test_a_recording_divides_the_work_and_computes_the_result():
    x = rd.zeros(2_000_000, device="cpu")
    trace = record(lambda: rd.add(x, 1, out=x), 16)
    assert (x == 1).all()
    assert len(trace.regions) == 1
    assert len(trace.regions[0]) >= 16
    assert min(trace.serial + trace.regions[0]) >= 0
    assert record(x.sum, 1).regions == []
