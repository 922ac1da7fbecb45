"""A group's bits depend on nothing but its own values, and a very long group is accurate."""

import numpy as np
import pytest
import raddle as rd
from support.per_segment_oracle import host, ragged

LENGTHS = [5, 1, 300, 16, 2, 9000, 17, 64, 3, 33] * 4


@rd.per_segment
def statistics(x, narrow, wide):
    weights = np.exp(x - x.max())
    weights = weights / weights.sum()
    few = x[:40]
    return (
        x.std() + x[x > 0].sum() + np.cumsum(x)[-1] + np.sort(x)[:7].sum(),
        np.tanh(few[:, None] - few[None, :] * 0.3).sum(),
        (weights[:, None] * narrow).sum(axis=0),
        weights @ wide,
        (wide * wide).sum(),
    )


def columns(lengths, dtype):
    rng = np.random.default_rng(0)
    return [rng.normal(size=(sum(lengths), *row)).astype(dtype) for row in [(), (3,), (20,)]]


def bits(arguments, groups=slice(None)):
    return [host(result)[groups].tobytes() for result in statistics(*arguments)]


@pytest.fixture(params=["float32", pytest.param("float64", marks=pytest.mark.long)])
def arrays(request):
    return columns(LENGTHS, request.param)


def test_the_thread_count_changes_no_bit(arrays):
    expected = bits(ragged(LENGTHS, *arrays))
    for threads in (1, 2, 3, 7):
        rd.set_num_threads(threads)
        assert bits(ragged(LENGTHS, *arrays)) == expected


def test_the_simd_level_changes_no_bit(arrays):
    expected = bits(ragged(LENGTHS, *arrays))
    for level in rd.simd_levels():
        rd.set_simd_level(level)
        assert bits(ragged(LENGTHS, *arrays)) == expected, level


def test_strides_change_no_bit(arrays, device):
    spaced = [
        rd.asarray(np.repeat(x[::-1], 2, -1), device=device)[::-1, ..., ::2] for x in arrays[1:]
    ]
    x = rd.asarray(np.repeat(arrays[0], 3), device=device)[::3]
    expected = bits(ragged(LENGTHS, *arrays, device=device))
    assert bits(ragged(LENGTHS, x, *spaced, device=device)) == expected


def test_other_groups_change_no_bit(arrays, device):
    together, offsets = (
        statistics(*ragged(LENGTHS, *arrays, device=device)),
        np.cumsum([0, *LENGTHS]),
    )
    for first, end in [(0, 1), (2, 3), (5, 6), (3, 9), (7, 40)]:
        part = [x[offsets[first] : offsets[end]] for x in arrays]
        expected = [host(result)[first:end].tobytes() for result in together]
        assert bits(ragged(LENGTHS[first:end], *part, device=device)) == expected


def test_unsorted_ids_change_no_bit(arrays, device, rng):
    ids = rng.permutation(np.repeat(np.arange(len(LENGTHS)), LENGTHS))
    segments = rd.Segments.from_ids(rd.asarray(ids, device=device), len(LENGTHS))
    places = np.argsort(np.argsort(ids, stable=True))
    shuffled = [rd.Ragged(rd.asarray(x[places], device=device), segments) for x in arrays]
    assert bits(shuffled) == bits(ragged(LENGTHS, *arrays, device=device))


@rd.per_segment
def long_totals(x):
    pairs = x[:, None] * np.array([1, 2], np.float32)
    return x.sum(), x.var(), x @ x, x[x > 0.5].mean(), pairs.sum(axis=0), x.argmax()


def check_ten_million_rows(device):
    x = np.random.default_rng(0).random(10_000_000, np.float32)
    actual = long_totals(*ragged([len(x)], x, device=device))
    for result, wanted in zip(actual, long_totals.py_func(x.astype(np.float64)), strict=True):
        np.testing.assert_allclose(host(result)[0], wanted, rtol=2e-7)


def test_sums_of_ten_million_float32_are_accurate():
    check_ten_million_rows("cpu")


@pytest.mark.slow
def test_sums_of_ten_million_float32_are_accurate_on_a_gpu(gpu):
    check_ten_million_rows(gpu)
