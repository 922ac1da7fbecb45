"""Atomics whose results are unused may go to a copy of the array for each thread."""

import numpy as np
import pytest
import raddle as rd
from numpy.lib.stride_tricks import as_strided
from support.kernel_source import kernel_of
from support.oracle import assert_equal

ITEMS = 100_003


@rd.kernel
def statistics(sums, least, greatest, total, ids, x):
    i = rd.global_id(0)
    sums[ids[i] % 3, ids[i] // 3] += x[i]
    rd.atomic.min(least, ids[i], x[i])
    rd.atomic.max(greatest, -1 - ids[i], x[i])
    if ids[i] % 2:
        total[0] += x[i]


@pytest.mark.parametrize("dtype", ["i4", "u4", "i8", "u8", "f4", "f8"])
def test_sums_and_extremes(device, rng, dtype):
    ids, x = rng.integers(11, size=ITEMS), rng.integers(-50, 50, ITEMS).astype(dtype)
    for count, threads in [(7, 4), (ITEMS, 1), (ITEMS, 3)]:
        rd.set_num_threads(threads)
        base, expected = rd.full((4, 12), 5, dtype, device=device), np.full((4, 12), 5, dtype)
        views = [(own[0].reshape(4, 3).T, own[1], own[2, ::-1], own[3]) for own in (base, expected)]
        statistics.forall(count)(*views[0], ids, x)
        (sums, least, greatest, total), at, values = views[1], ids[:count], x[:count]
        np.add.at(sums, (at % 3, at // 3), values)
        np.minimum.at(least, at, values)
        np.maximum.at(greatest, -1 - at, values)
        total[0] += values[at % 2 == 1].sum(dtype=dtype)
        assert_equal(base, expected)


def test_nan_and_signed_zeros(device):
    ids, x = np.arange(ITEMS) % 2, np.full(ITEMS, -0.0)
    x[1::2], x[77] = np.nan, 3
    sums, total = rd.full((3, 1), -0.0, device=device), rd.zeros(1, device=device)
    least, greatest = (rd.full(3, start, device=device) for start in (9.0, -9.0))
    statistics.forall(ITEMS)(sums, least, greatest, total, ids, x)
    assert str(sums.tolist()) == "[[-0.0], [nan], [-0.0]]"
    assert (least.tolist(), greatest.tolist()) == ([0, 3, 9], [-9, 3, 0])


@pytest.mark.parametrize("lanes", [1, 4, 16])
def test_only_active_lanes_add_to_one_element(tmp_path, device, lanes):
    body = "i = rd.global_id(0)\nif i % 3:\n    out[-1] += i\n    out[0] -= 2"
    for count in [21, ITEMS]:
        out, ids = rd.zeros(2, int, device=device), np.arange(count)
        kernel_of(tmp_path, body, lanes=lanes).forall(count)(out, 0)
        assert out.tolist() == [-2 * np.count_nonzero(ids % 3), ids[ids % 3 > 0].sum()]


def test_another_argument_sees_the_updates(tmp_path):
    body = """
        for k in range(100_000):
            rd.atomic.add(out, 0, 1)
            x[1] = x[0]
    """
    both = np.zeros(2, int)
    kernel_of(tmp_path, body).forall(1)(both[:1], both)
    assert both.tolist() == [100_000, 100_000]


def test_bins_that_overlap_themselves(tmp_path):
    base = np.zeros(3, int)
    kernel = kernel_of(tmp_path, "i = rd.global_id(0)\nout[i % 2, i // 2 % 2] += 1")
    kernel.forall(400_000)(as_strided(base, (2, 2), (8, 8)), 0)
    assert base.tolist() == [100_000, 200_000, 100_000]


def test_the_updates_before_an_error_remain(tmp_path, device):
    ids, out = np.zeros(ITEMS, int), rd.zeros(4, int, device=device)
    ids[-1] = 4
    with pytest.raises(IndexError, match=r"(?s)index 4 .* size 4.*line 6"):
        kernel_of(tmp_path, "out[1] += 1\nout[x[rd.global_id(0)]] += 1").forall(ITEMS)(out, ids)
    if device == "cpu":
        assert out.tolist() == [ITEMS - 1, ITEMS, 0, 0]
    assert out[1] > 0
