"""The kinds of result."""

import collections

import numpy as np
import pytest
import raddle as rd
from support.per_segment_oracle import (
    WITH_EMPTY,
    check,
    check_expressions,
    expressions,
    host,
    ragged,
)

Pair = collections.namedtuple("Pair", "first second")


@pytest.fixture
def x(rng):
    return ragged(WITH_EMPTY, rng.normal(size=sum(WITH_EMPTY)))[0]


def _share_segments(a, b):
    return a._batch.shares_segments(b._batch)


def test_containers_nest(x):
    result = check(lambda x: {"a": (x.sum(), [x, 1]), 2: Pair(True, {"b": x[1:]}), "c": ()}, x)
    assert type(result[2]) is Pair


def test_a_result_of_the_inputs_length_shares_its_segments(x):
    texts = """
        x; x * 2; x[::-1]; np.sort(x); x.cumsum(); np.arange(len(x)); np.zeros((x.size, 2))
        x[np.argsort(x)]; x if len(x) > 2 else -x; np.array([v + 1 for v in x]); np.roll(x, 1)
        np.ones(x.shape[0]); np.stack([x, x], axis=1); np.where(x > 0, 1, 0)
        x[:len(x)]; np.linspace(0, 1, len(x))
    """
    for text, result in check_expressions(expressions(texts), {"x": x}).items():
        assert _share_segments(result, x), text


def test_results_of_one_new_length_share_their_segments(x):
    kept, positions = check(lambda x: (x[x > 0], np.flatnonzero(x > 0)), x)
    assert _share_segments(kept, positions)


def test_the_kind_of_a_result_does_not_depend_on_the_data():
    (x,) = ragged([2, 2], np.ones(4))
    results = check(lambda x: (x[:2], np.bincount(x > 0), np.ones(2), np.ones(2)[:1]), x)
    assert [type(own) for own in results] == [rd.Ragged, rd.Ragged, rd.Array, rd.Array]


def test_results_are_new_arrays(x):
    rows = rd.ones((len(x), 2))
    a, b, c = rd.per_segment(lambda x, row: (x, row, row))(x, rows)
    assert not rd.may_share_memory(a.values, x.values)
    assert not rd.may_share_memory(b, rows)
    assert not rd.may_share_memory(b, c)


def test_results_are_on_the_arguments_device(device):
    a, b = rd.per_segment(lambda x, y: (x + y, x.sum()))(*ragged([2], [1, 2], device=device), [3])
    assert str(a.device) == str(b.device) == device


def test_the_bits_depend_on_neither_threads_nor_other_groups(rng, target):
    f = rd.per_segment(lambda x: np.array([np.exp(x).sum(), x.std(), x @ x, x.cumsum().sum()]))
    lengths = rng.integers(1, 300, 500)
    values = rng.normal(size=lengths.sum()).astype("f4")
    (x,) = ragged(lengths, values, device=target)
    together = host(f(x))
    rd.set_num_threads(1)
    np.testing.assert_array_equal(host(f(x)), together)
    np.testing.assert_array_equal(host(f(x[7:8])), together[7:8])


def test_one_long_group(rng):
    (x,) = ragged([3, 300_000, 0], rng.normal(size=300_003))
    check(lambda x: (x.sum(), x[x > 1], np.sort(x), np.median(x), x.cumsum()), x)
