"""`softmax`, `logsumexp` and `combinations` outside a compiled function."""

import itertools

import numpy as np
import pytest
import raddle as rd
from support.per_segment_oracle import check, host


@pytest.mark.parametrize("axis", [None, 0, -1, (0, 2)])
def test_softmax_and_logsumexp(axis, rng, device):
    x = rng.normal(size=(3, 4, 5)) * 3
    total = np.exp(x).sum(axis, keepdims=True)
    large = rd.asarray(x + 1000, device=device)
    np.testing.assert_allclose(host(rd.softmax(large, axis)), np.exp(x) / total)
    np.testing.assert_allclose(host(rd.logsumexp(large, axis, keepdims=True)), np.log(total) + 1000)
    assert rd.logsumexp(large, axis=axis).shape == x.sum(axis).shape


@pytest.mark.parametrize(
    ("given", "wanted"), [("?", "f8"), ("i1", "f8"), ("f2", "f2"), ("f4", "f4"), (rd.bfloat16,) * 2]
)
def test_dtypes(given, wanted):
    x = np.ones(3, given)
    assert rd.softmax(x).dtype == rd.logsumexp(x).dtype == np.dtype(wanted)


def test_infinities_nan_and_nothing(device):
    rows = [[-np.inf, -np.inf], [np.inf, 0], [np.nan, 0], [-np.inf, 0]]
    x = rd.asarray(rows, device=device)
    np.testing.assert_array_equal(host(rd.logsumexp(x, 1)), [-np.inf, np.inf, np.nan, 0])
    np.testing.assert_array_equal(host(rd.softmax(x, 1))[3], [0, 1])
    np.testing.assert_array_equal(host(rd.logsumexp(x[:, :0], 1)), [-np.inf] * 4)
    assert rd.softmax(x[:, :0], 1).shape == (4, 0)
    check(lambda row: (rd.softmax(row), rd.logsumexp(row)), x)


def test_lists_and_numbers():
    assert rd.softmax([1, 1]).tolist() == [0.5, 0.5]
    assert (rd.softmax(3.0), rd.logsumexp(3.0)) == (1, 3)
    with pytest.raises(TypeError, match="softmax: x is complex128"):
        rd.softmax([1j])


@pytest.mark.parametrize("k", [1, 2, 3, 5])
def test_combinations(k, device):
    for n in (0, 1, 2, 5, 9):
        columns = rd.combinations(n, k, device=device)
        assert [(x.dtype, str(x.device)) for x in columns] == [(np.int64, device)] * k
        assert [*zip(*map(host, columns), strict=True)] == [*itertools.combinations(range(n), k)]


@pytest.mark.parametrize(("k", "n"), [(2, 700), (3, 90), (4, 40), (5, 26), (8, 19)])
def test_compiled_combinations_agree_for_many_items(k, n):
    check(lambda n: rd.combinations(n, k), np.array([n, k, k - 1, n // 2]))


@pytest.mark.parametrize(("n", "k"), [(-1, 2), (3, 0), (3, 9), (2**40, 2)])
def test_bad_combinations(n, k):
    with pytest.raises(ValueError, match="combinations: "):
        rd.combinations(n, k)
    with pytest.raises(ValueError, match="combinations: "):
        rd.per_segment(lambda n: rd.combinations(n, k))(np.array([n]))
