"""`Segments.from_ids` on enough rows to use many threads, and the sums that need no sorting."""

import pickle

import numpy as np
import pytest
import raddle as rd
from support.oracle import assert_equal, random_array

ROWS = 150_000
IDS = {
    "few groups": lambda rng: rng.integers(0, 2, ROWS, "u1"),
    "whole pieces": lambda rng: rng.permutation(np.arange(256 * 500) % 250).astype("i2"),
    "many groups": lambda rng: rng.integers(0, 100_000, 2 * ROWS)[::-2],
    "skewed": lambda rng: (rng.zipf(1.4, ROWS) % 30_000).astype("i4"),
    "sparse": lambda rng: rng.integers(0, 700_000, ROWS, "u4"),
    "sorted": lambda rng: np.sort(rng.zipf(1.4, ROWS) % 30_000),
    "sorted but for one": lambda rng: np.append(np.arange(ROWS) // 3, 7),
}


@pytest.fixture(params=IDS)
def ids(request, rng):
    return IDS[request.param](rng)


@pytest.mark.parametrize("threads", [1, 3, 64])
def test_rows_keep_their_order_within_a_group(ids, threads):
    rd.set_num_threads(threads)
    segments = rd.Segments.from_ids(ids)
    assert len(segments) == int(ids.max()) + 1
    assert_equal(segments.lengths, np.bincount(ids))
    assert_equal(rd.Ragged(np.arange(len(ids)), segments).values, np.argsort(ids, kind="stable"))


@pytest.mark.sweep
@pytest.mark.parametrize("dtype", ["f4", "f8", "i2"])
def test_sums_have_the_bits_of_sorted_rows(device, rng, ids, dtype):
    values = random_array(rng, len(ids), dtype)[::-1]
    count = int(ids.max()) + 3
    in_order = rd.asarray(values[np.argsort(ids, kind="stable")], device="cpu")
    lengths = rd.Segments.from_lengths(np.bincount(ids, minlength=count))
    calls = [("sum", None), ("sum", 5), ("mean", -1)]
    expected = [rd.segment_reduce(in_order, lengths, op, empty=empty) for op, empty in calls]
    for threads in (1, 3, 64) if device == "cpu" else (2,):
        rd.set_num_threads(threads)
        segments, x = rd.Segments.from_ids(ids, count), rd.asarray(values, device=device)
        for (op, empty), sums in zip(calls, expected, strict=True):
            assert_equal(rd.segment_reduce(x, segments, op, empty=empty), sums.numpy())


def test_segments_own_their_ids(rng):
    ids = rng.integers(0, 100, ROWS, "i4")
    segments, expected = rd.Segments.from_ids(ids), ids.astype(int)
    ids[:] = 10**9
    assert repr(segments) == f"Segments(100 groups of {ROWS} rows in all)"
    assert_equal(rd.segment_reduce(np.ones(ROWS, int), segments, "sum"), np.bincount(expected))
    assert_equal(pickle.loads(pickle.dumps(segments)).ids, expected)


@pytest.mark.parametrize("bad", [-1, 100, 2**32 + 1])
def test_a_bad_id_is_reported_at_once(rng, bad):
    ids = rng.integers(0, 100, ROWS)
    ids[-3] = bad
    with pytest.raises(ValueError, match=rf"ids\[{ROWS - 3}\] is {bad}"):
        rd.Segments.from_ids(ids, 100)


def test_mistakes_in_a_sum_are_reported(rng):
    segments = rd.Segments.from_ids(rng.integers(0, 100, ROWS), 101)
    with pytest.raises(ValueError, match="segment 100 is empty"):
        rd.segment_reduce(np.ones(ROWS), segments, "mean")
    with pytest.raises(ValueError, match=f"cover {ROWS} rows, but values has 5"):
        rd.segment_reduce(np.ones(5), segments, "sum")
