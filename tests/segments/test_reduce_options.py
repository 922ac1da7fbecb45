"""`ddof=`, `skipna=`, weights with several axes, and the reductions that order a group."""

import warnings

import numpy as np
import pytest
import raddle as rd
from support.segment_oracle import OPS, groups

LENGTHS = [3, 0, 1, 9, 2, 300, 4]
ROWS = sum(LENGTHS)
MORE_OPS = {"median": np.median, "nunique": lambda x: len(np.unique(x)), "count": len}


def reduce_column(op, column, kept, **options):
    """Reduces the kept values of one column of one group. A group without any gives 1."""
    values = column[kept]
    if len(values) == 0:
        return 1
    if op in ("argmax", "argmin"):
        return np.flatnonzero(kept)[getattr(np, op)(values)]
    simple = {"first": lambda x: x[0], "last": lambda x: x[-1], "logsumexp": np.logaddexp.reduce}
    with warnings.catch_warnings(action="ignore"):
        return ((simple | MORE_OPS).get(op) or getattr(np, op))(values, **options)


def reduce_groups(op, rows, kept, members, **options):
    rows, kept = rows.reshape(ROWS, -1).T, np.broadcast_to(kept.T, rows.T.shape).T
    columns = list(zip(rows, kept.reshape(ROWS, -1).T, strict=True))
    by_column = [
        [reduce_column(op, x[own], keep[own], **options) for x, keep in columns] for own in members
    ]
    return np.reshape(by_column, (len(members), *kept.shape[1:]))


@pytest.fixture(params=["plain", "unsorted, indexed and masked"])
def call(request, rng, device):
    """The segments, each group's rows, the options, and the indices and mask that those imply."""
    ids = np.repeat(np.arange(len(LENGTHS)), LENGTHS)
    if request.param == "plain":
        members = groups(np.arange(ROWS), LENGTHS)
        return rd.Segments.from_ids(ids), members, {}, np.arange(ROWS), np.ones(ROWS, bool)
    rng.shuffle(ids)
    members = groups(np.argsort(ids, kind="stable"), LENGTHS)
    indices, mask = rng.integers(-ROWS, ROWS, ROWS), rng.random(ROWS) < 0.8
    options = {"indices": np.where(mask, indices, 2**62), "where": mask}
    return rd.Segments.from_ids(ids), members, options, indices, mask


def with_nans(rng, shape):
    return np.where(rng.random(shape) < 0.4, np.nan, rng.integers(0, 5, shape) / 2)


@pytest.mark.parametrize("row_shape", [(), (2, 2)])
def test_skipna_leaves_out_each_nan(device, rng, call, row_shape):
    segments, members, options, indices, mask = call
    table = with_nans(rng, (ROWS, *row_shape))
    rows, values = table[indices], rd.asarray(table, device=device)
    kept = (~np.isnan(rows).T & mask).T
    for op in *OPS, *MORE_OPS:
        actual = rd.segment_reduce(values, segments, op, skipna=True, empty=True, **options)
        expected = reduce_groups(op, rows, kept, members)
        np.testing.assert_allclose(actual.numpy(), expected, 1e-12, 1e-15, err_msg=op)


@pytest.mark.parametrize("op", MORE_OPS)
def test_reductions_that_order_or_count(device, rng, call, op):
    segments, members, options, indices, mask = call
    table = rng.integers(0, 9, (ROWS, 2))
    actual = rd.segment_reduce(rd.asarray(table, device=device), segments, op, empty=1, **options)
    expected = reduce_groups(op, table[indices], mask, members)
    np.testing.assert_array_equal(actual.numpy(), expected, strict=True)


@pytest.mark.parametrize("ddof", [1, 2.5])
@pytest.mark.parametrize("op", ["var", "std"])
def test_ddof(device, rng, call, op, ddof):
    segments, members, options, indices, mask = call
    table = rng.standard_normal((ROWS, 2))
    values = rd.asarray(table, device=device)
    actual = rd.segment_reduce(values, segments, op, ddof=ddof, empty=1, **options)
    expected = reduce_groups(op, table[indices], mask, members, ddof=ddof)
    np.testing.assert_allclose(actual.numpy(), expected, 1e-12)


@pytest.mark.parametrize("op", ["sum", "mean"])
@pytest.mark.parametrize(("axes", "skipna"), [((3,), False), ((3, 2), False), ((3,), True)])
def test_weights_with_leading_axes(device, rng, call, op, axes, skipna):
    segments, members, options, indices, mask = call
    table = with_nans(rng, (ROWS, 3, 2)) if skipna else rng.standard_normal((ROWS, 3, 2))
    weights, empty = rng.uniform(1, 2, (ROWS, *axes)), np.arange(6.0).reshape(3, 2)
    actual = rd.segment_reduce(
        rd.asarray(table, device=device),
        segments,
        op,
        weights=weights,
        skipna=skipna,
        empty=empty,
        **options,
    )
    rows = table[indices]
    used = (weights.T * mask * ~np.isnan(rows).T).T
    for ours, own in zip(actual.numpy(), members, strict=True):
        sums, totals = np.nansum(rows[own] * used[own], axis=0), used[own].sum(axis=0)
        expected = np.where(totals > 0, sums / totals if op == "mean" else sums, empty)
        np.testing.assert_allclose(ours, expected, 1e-12, 1e-13)


@pytest.mark.parametrize(
    ("op", "weight_axes", "extra"),
    [
        ("std", None, {"ddof": 0.5}),
        ("var", None, {"ddof": -1, "skipna": True}),
        ("max", None, {"skipna": True}),
        ("sum", (3,), {}),
        ("mean", (3,), {"skipna": True}),
        ("sum", (), {"skipna": True}),
    ],
)
def test_gradients_match_differences(device, rng, call, op, weight_axes, extra):
    segments, _, options, _, _ = call
    operands = [rng.standard_normal((ROWS, 3, 2))]
    if extra.get("skipna"):
        operands[0][rng.random((ROWS, 3, 2)) < 0.3] = np.nan
    if weight_axes is not None:
        operands.append(rng.uniform(1, 2, (ROWS, *weight_axes)))

    def reduce(function, values, weights=None):
        values = rd.asarray(values, device=device)
        return function(values, segments, op, weights=weights, empty=0, **options, **extra)

    y, backward = reduce(rd.segment_reduce_vjp, *operands)
    dy = rng.standard_normal(y.shape)
    gradients = backward(dy) if len(operands) == 2 else [backward(dy)]
    for nth, gradient in enumerate(gradients):
        step = 1e-6 * rng.standard_normal(operands[nth].shape)
        moved = [[*operands[:nth], operands[nth] + s, *operands[nth + 1 :]] for s in (step, -step)]
        after, before = (reduce(rd.segment_reduce, *own).numpy() for own in moved)
        assert gradient.shape == step.shape
        assert (gradient.numpy() * step).sum() == pytest.approx(
            ((after - before) * dy).sum() / 2, 1e-4
        )
    if options:
        sparse = backward(dy, sparse=True)
        rows, d_rows = sparse[0] if len(operands) == 2 else sparse
        dense = np.zeros_like(operands[0])
        dense[rows.numpy()] = d_rows.numpy()
        np.testing.assert_allclose(dense, gradients[0].numpy(), 1e-12)


def test_the_methods_of_ragged_take_the_options(device):
    r = rd.Ragged.from_list([[[1.0, 2], [3, np.nan]], [[5, 6]]], device=device)
    weights = np.array([[1.0, 2], [3, 4], [5, 6]])
    for own in weights, rd.Ragged(rd.asarray(weights, device=device), r.segments):
        assert r.sum(weights=own, skipna=True).tolist() == [[10, 4], [25, 36]]
    np.testing.assert_array_equal(r.var(ddof=1).numpy(), [[2, np.nan], [np.nan] * 2])
    assert r.count(skipna=True).tolist() == [[2, 1], [1, 1]]
    assert r.quantile(1, skipna=True, keepdims=True).tolist() == [[[3, 2]], [[5, 6]]]


def test_skipna_on_many_unsorted_ids(rng):
    values, ids = with_nans(rng, 20_000), rng.integers(0, 50, 20_000)
    actual = rd.segment_reduce(values, rd.Segments.from_ids(ids), "sum", skipna=True)
    assert actual.tolist() == np.bincount(ids, np.nan_to_num(values)).tolist()


@pytest.mark.parametrize(
    ("op", "options", "error", "message"),
    [
        ("mean", {"skipna": True}, ValueError, "segment 1 is empty without its NaNs, and has no"),
        ("mean", {"ddof": 1}, ValueError, "mean takes no ddof; var and std do"),
        ("var", {"ddof": np.nan}, ValueError, "ddof is NaN"),
        ("sum", {"weights": np.ones((2, 3))}, ValueError, r"leading axes of \(2, 2\)"),
        ("sum", {"weights": np.ones((2, 2)), "indices": [0, 5]}, IndexError, "index 5 .* size 2"),
        ("count", {"indices": [0, 5]}, IndexError, "index 5 .* size 2"),
    ],
)
def test_errors(op, options, error, message):
    with pytest.raises(error, match=message):
        rd.segment_reduce([[1, 2], [3, np.nan]], rd.Segments.from_lengths([1, 1]), op, **options)


def test_a_median_has_no_gradient():
    with pytest.raises(ValueError, match="median has no gradient"):
        rd.segment_reduce_vjp([1.0], rd.Segments.from_lengths([1]), "median")
