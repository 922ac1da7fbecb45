"""Segment reductions with `where=`, against the same call on only the selected rows."""

import numpy as np
import pytest
import raddle as rd
from hypothesis import given, settings
from hypothesis import strategies as st
from support import segment_oracle
from support import strategies as sts
from support.oracle import assert_equal

S = rd.Segments
DIFFERENTIABLE = [op for op in segment_oracle.OPS if op not in ("argmax", "argmin", "any", "all")]


def test_padding_is_left_out(device):
    values, keep = rd.asarray([1, np.nan, 2], device=device), [True, False, True]
    assert rd.segment_reduce(values, S.from_lengths([3]), "mean", where=keep).tolist() == [1.5]
    for padding in (-1, 1, 10**12):
        pooled = rd.segment_reduce(
            values,
            S.from_lengths([3]),
            "sum",
            indices=[0, padding, 2],
            weights=[2, np.inf, 1],
            where=keep,
        )
        assert pooled.tolist() == [4]
    r = rd.Ragged(values, S.from_lengths([3]))
    assert r.max(where=~rd.isnan(r)).tolist() == [2]


@settings(max_examples=max(settings.default.max_examples // 3, 1))
@given(
    groups=segment_oracle.segments(700),
    op=st.sampled_from(segment_oracle.OPS),
    row=st.sampled_from([(), (3,), (2, 0)]),
    share=st.sampled_from([0, 0.3, 0.9, 1]),
    is_bag=st.booleans(),
    rng=sts.generators,
)
def test_against_the_kept_rows(device, groups, op, row, share, is_bag, rng):
    segments, members = groups
    count = segment_oracle.row_count(members)
    keep = rng.random(count) < share
    table = rng.integers(-3, 4, (7 if is_bag else count, *row)) / 2
    row_ids = rng.integers(0, 7, count) if is_bag else np.arange(count)
    weights = rng.integers(1, 4, count) / 2 if op in ("sum", "mean") and is_bag else None
    kept = np.concatenate([group[keep[group]] for group in members] or [[]]).astype(int)
    unmasked = {"indices": row_ids[kept], "weights": None if weights is None else weights[kept]}
    unmasked_segments = S.from_lengths([keep[group].sum() for group in members])
    masked = {"where": keep, "weights": weights}
    if is_bag:
        masked["indices"] = np.where(keep, row_ids, 99)
    else:
        table[~keep] = np.nan
    table = rd.asarray(table, device=device)

    expected = rd.segment_reduce(table, unmasked_segments, op, **unmasked, empty=-1).numpy()
    if op.startswith("arg"):
        for positions, group in zip(expected[:, None], members, strict=True):
            if keep[group].any():
                positions[...] = np.flatnonzero(keep[group])[positions]
    assert_equal(rd.segment_reduce(table, segments, op, **masked, empty=-1), expected)
    if op not in DIFFERENTIABLE:
        return
    dy = rng.integers(-3, 4, expected.shape) / 2
    actual = rd.segment_reduce_vjp(table, segments, op, **masked, empty=-1)[1](dy)
    expected = rd.segment_reduce_vjp(table, unmasked_segments, op, **unmasked, empty=-1)[1](dy)
    if weights is not None:
        (actual, d_weights), (expected, d_kept) = actual, expected
        assert_equal(d_weights[kept], d_kept.numpy())
        assert not d_weights[~keep].any()
    np.testing.assert_allclose(actual.numpy(), expected.numpy(), rtol=1e-12, atol=1e-12)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"where": [True]}, ValueError, r"where has shape \(1,\), but needs \(2,\)"),
        ({"where": [1, 0]}, TypeError, "where must be bool, not int64"),
        ({"where": [False, False]}, ValueError, "segment 0 is empty and has no max"),
        ({"where": [True, False], "indices": [7, 0]}, IndexError, "index 7 is out of bounds"),
        ({"where": [True, False], "indices": [0]}, ValueError, "cover 2 rows, but indices has 1"),
    ],
)
def test_errors(device, options, error, message):
    with pytest.raises(error, match=message):
        rd.segment_reduce(rd.ones(2, device=device), S.from_lengths([2]), "max", **options)
