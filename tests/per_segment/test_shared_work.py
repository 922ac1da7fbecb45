"""Work that depends only on shared arguments is done once, and gives the loop's results."""

import numpy as np
import pytest
import raddle as rd
from support.per_segment_oracle import check, ragged

LENGTHS = [3, 0, 40, 1, 17]


@pytest.fixture
def ids(target, rng):
    return ragged(LENGTHS, rng.integers(0, 300, sum(LENGTHS)), device=target)[0]


def test_a_product_of_shared_matrices_is_computed_once(ids, rng):
    @rd.per_segment
    def convolve(neighbors, *, x, w):
        return np.tanh(x @ w)[neighbors].sum(axis=0)

    w = rng.normal(size=(20, 6))
    for rows in (300, 450):
        check(convolve, ids, x=rng.normal(size=(rows, 20)), w=w)
    once, each = convolve.explain(ids, x=np.ones((300, 20)), w=w).split("each group runs")
    assert "multiply" in once
    assert "multiply" not in each
    assert "fuses gather, add.reduce\n" in each + "\n"


def test_reductions_sorts_and_scans_of_a_shared_vector(ids, rng):
    @rd.per_segment
    def describe(items, *, v, stop):
        own = v[items]
        if len(items) == 0:
            return 0.0, 0, 0.0
        ranks = np.searchsorted(np.sort(v), own)
        spread = ((own - v.mean()) / v.std()).sum() + np.median(v)
        return spread, ranks.sum() + np.isin(items, stop).sum(), np.cumsum(v)[items].max()

    shared = {"v": rng.normal(size=300), "stop": rng.integers(0, 300, 250)}
    check(describe, ids, **shared)
    assert "argsort" not in describe.explain(ids, **shared).split("each group runs")[1]


def test_each_group_changes_its_own_copy_of_a_shared_result(ids, rng):
    def mark(items, *, start):
        marks = np.cumsum(np.exp(start))
        for item in items:
            marks[item % 8] += 1
        marks[0] -= 1
        return marks

    check(mark, ids, start=rng.normal(size=(1, 8)))


def test_a_bad_shared_index_fails_only_in_a_group_that_reaches_it(ids):
    @rd.per_segment
    def total(items, *, v, picks, least):
        return v[picks].sum() if len(items) >= least else 0.0

    @rd.per_segment
    def always(items, *, v, picks):
        return v[picks].sum() + len(items)

    shared = {"v": np.ones(5), "picks": np.array([0, 7, 1])}
    check(total, ids, **shared, least=100)
    with pytest.raises(IndexError, match="segment 2, index 7"):
        total(ids, **shared, least=20)
    with pytest.raises(IndexError, match="segment 0, index 7"):
        always(ids, **shared)
    assert always(ids[:0], **shared).shape == (0,)
