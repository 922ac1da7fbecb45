"""Backward passes, against finite differences of a simple NumPy loop."""

import math

import numpy as np
import pytest
import raddle as rd
from hypothesis import given, settings
from hypothesis import strategies as st
from support import segment_oracle
from support import strategies as sts
from support.oracle import assert_equal

pytestmark = pytest.mark.sweep

OPS = ["sum", "mean", "prod", "max", "min", "first", "last", "logsumexp", "var", "std"]
fewer = settings(max_examples=max(settings.default.max_examples // 10, 1))


def assert_slope(function, x, dy, gradient, rng):
    """Asserts that `gradient` gives the slope of `sum(function(x) * dy)` in a random direction."""
    direction, step = rng.normal(size=x.shape).astype(x.dtype), 1e-6
    if x.dtype.kind == "c":
        direction += 1j * rng.normal(size=x.shape)
    slopes = (
        (function(x + step * direction) - function(x - step * direction)) / (2 * step) * dy.conj()
    )
    assert (gradient.shape, gradient.dtype) == (x.shape, x.dtype)
    predicted = np.vdot(gradient.numpy(), direction).real
    assert predicted == pytest.approx(slopes.real.sum(), abs=1e-6 * (1 + np.abs(slopes).sum()))


def well_apart(rng, shape):
    """Returns values near 1, spaced so that a finite-difference step cannot change their order."""
    size = math.prod(shape)
    # The segments may come from the same seed. With their permutation, each group would get
    # neighbouring values, where a standard deviation curves too sharply for a finite difference.
    (rng,) = rng.spawn(1)
    return 1 + (rng.permutation(size).reshape(shape) - size / 2) * max(2e-5, 1 / (size + 1))


@fewer
@pytest.mark.parametrize("op", OPS)
@given(data=st.data(), row=segment_oracle.row_shapes, rng=sts.generators)
def test_reductions(target, op, data, row, rng):
    segments, members = data.draw(
        segment_oracle.segments(1500 if op == "prod" else 70_000 // max(math.prod(row), 1))
    )
    count, indices, weights = segment_oracle.row_count(members), None, None
    if data.draw(st.booleans()):
        indices = rng.integers(-20, 20, count)
    x = well_apart(rng, (count if indices is None else 20, *row))
    if op == "prod":
        x = np.where(rng.random(x.shape) < 0.03, 0, 1 + (x - 1) / (10 * x.max(initial=1)))
    if op in ("sum", "mean", "prod", "first", "last") and data.draw(st.integers(0, 3)) == 0:
        x = x * np.exp(1j * rng.random(x.shape))
    if op in ("sum", "mean") and data.draw(st.booleans()):
        weights = 0.5 + rng.random(count)

    def loop(values, weights):
        rows, result = (
            values if indices is None else values[indices],
            np.zeros((len(members), *row), x.dtype),
        )
        for number, group in enumerate(members):
            if len(group):
                result[number] = segment_oracle.reduce_group(
                    op, rows[group], None if weights is None else weights[group]
                )
        return result

    y, backward = rd.segment_reduce_vjp(
        rd.asarray(x, device=target), segments, op, indices=indices, weights=weights, empty=0
    )
    dy = rng.normal(size=y.shape) * (1 + 2j if x.dtype.kind == "c" else 1)
    dx = backward(dy)
    if weights is not None:
        dx, d_weights = dx
        assert_slope(lambda w: loop(x, w), weights, dy, d_weights, rng)
    assert_slope(lambda values: loop(values, weights), x, dy, dx, rng)
    if indices is not None:
        sparse = backward(dy, sparse=True)
        rows, d_rows = sparse if weights is None else sparse[0]
        assert_equal(rows, np.unique(indices % 20))
        assert_equal(d_rows, dx[rows].numpy())


@fewer
@pytest.mark.parametrize("name", ["softmax", "cumsum", "broadcast"])
@given(data=st.data(), row=segment_oracle.row_shapes, rng=sts.generators)
def test_row_for_row_operations(target, name, data, row, rng):
    segments, members = data.draw(segment_oracle.segments(70_000 // max(math.prod(row), 1)))
    count = segment_oracle.row_count(members)
    x = rng.normal(size=(len(members) if name == "broadcast" else count, *row))

    def loop(values):
        result = np.zeros((count, *row))
        for number, group in enumerate(members):
            if name == "broadcast":
                result[group] = values[number]
            elif len(group):
                result[group] = (
                    segment_oracle.softmax(values[group])
                    if name == "softmax"
                    else values[group].cumsum(0)
                )
        return result

    y, backward = getattr(rd, f"segment_{name}_vjp")(rd.asarray(x, device=target), segments)
    dy = rng.normal(size=y.shape)
    assert_slope(loop, x, dy, backward(dy), rng)
    with pytest.raises(
        ValueError, match=rf"backward: dy has shape \({count + 1},.* has shape \({count},"
    ):
        backward(np.zeros((count + 1, *row)))


@pytest.mark.parametrize("op", OPS)
def test_millions_of_tiny_groups(target, rng, op):
    x = 1 + rng.permuted(np.tile([0.1, 0.5], (1_000_000, 1)), axis=1)
    y, backward = rd.segment_reduce_vjp(
        rd.asarray(x.ravel(), device=target), rd.Segments.from_lengths(np.full(len(x), 2)), op
    )
    dy = rng.normal(size=y.shape)
    assert_slope(
        lambda v: segment_oracle.reduce_group(op, v.T), x, dy, backward(dy).reshape(-1, 2), rng
    )


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "int16"])
@pytest.mark.parametrize("op", OPS)
def test_narrow_dtypes_agree_with_float64(target, rng, op, dtype):
    x, segments = rng.integers(1, 4, (30, 11)), rd.Segments.from_lengths([3, 0, 5, 2] * 3)
    dy = rng.integers(-2, 3, (12, 11))
    narrow, wide = (
        rd.segment_reduce_vjp(rd.asarray(x, kind, target), segments, op, empty=0)[1](dy).numpy()
        for kind in (dtype, float)
    )
    assert narrow.dtype == (float if dtype == "int16" else dtype)
    np.testing.assert_allclose(narrow.astype(float), wide, segment_oracle.tolerance(dtype), 1e-6)


@pytest.mark.parametrize("width", [1, 4, 30])
def test_ties_nans_and_infinities(target, width):
    def gradient(op, column, lengths):
        values = rd.asarray([[value] * width for value in column], device=target)
        y, backward = rd.segment_reduce_vjp(values, rd.Segments.from_lengths(lengths), op)
        return backward(rd.ones_like(y))[:, -1]

    inf, nan = np.inf, np.nan
    assert_equal(
        gradient("max", [1, 3, 3, 0, nan, nan, -inf, -inf], [3, 3, 2]), [0.0, 1, 0, 0, 1, 0, 1, 0]
    )
    assert_equal(gradient("min", [2.0, 1, 1], [3]), [0.0, 1, 0])
    assert_equal(gradient("sum", [nan, inf, 1], [2, 1]), [1.0, 1, 1])
    assert_equal(gradient("logsumexp", [-inf, 0, nan, 5], [2, 1, 1]), [0, 1, nan, 1])
    assert_equal(
        gradient("prod", [inf, 2, nan, 3, 1e-200, 1e-200], [2] * 3),
        [2, inf, 3, nan, 1e-200, 1e-200],
    )
    assert_equal(gradient("std", [4.0, 4], [2]), [0.0, 0])


def test_errors(device):
    values, segments = rd.ones((3, 2), device=device), rd.Segments.from_lengths([1, 2])
    _, backward = rd.segment_reduce_vjp(values, segments, "sum")
    with pytest.raises(
        ValueError, match=r"backward: dy has shape \(1, 2\), but the result has shape \(2, 2\)"
    ):
        backward([[1, 1]])
    with pytest.raises(ValueError, match="sparse=True needs"):
        backward(np.ones((2, 2)), sparse=True)
    with pytest.raises(ValueError, match="segment_reduce_vjp: argmax has no gradient"):
        rd.segment_reduce_vjp(values, segments, "argmax")


def test_the_gradient_of_a_maximum_after_its_operand_has_changed(device):
    x = rd.asarray([1.0, 5, 2], device=device)
    _, backward = rd.segment_reduce_vjp(x, rd.Segments.from_lengths([3]), "max")
    x[:] = [10, 4, 2]
    assert backward([1]).tolist() == [0, 1, 0]


@pytest.mark.parametrize("table_rows", [None, 3, 9])
@pytest.mark.parametrize(
    ("op", "is_weighted"),
    [
        (op, False)
        for op in ["sum", "mean", "prod", "max", "min", "first", "last", "logsumexp", "var", "std"]
    ]
    + [("sum", True), ("mean", True)],
)
def test_backward_does_not_see_later_changes(device, rng, op, is_weighted, table_rows):
    segments, dy = rd.Segments.from_ids([1, 0, 1, 1, 0, 0]), rng.normal(size=(2, 2))
    operands = {"values": rng.normal(size=(table_rows or 6, 2)), "where": None}
    operands["indices"] = table_rows and rng.integers(0, table_rows, 6)
    operands["weights"] = rng.random(6) if is_weighted else None
    for where in (None, np.arange(6) != 2):
        own = {
            name: rd.array(array, device=device)
            for name, array in (operands | {"where": where}).items()
            if array is not None
        }
        y, backward = rd.segment_reduce_vjp(segments=segments, op=op, **own)
        before = backward(dy)
        for array in (y, *own.values()):
            array[...] = 1
        after = backward(dy)
        for now, then in zip(after, before, strict=True):
            assert rd.array_equal(now, then)


def test_softmax_backward_does_not_see_a_change_to_the_result(device):
    x = rd.asarray([1.0, 5, 2], device=device)
    y, backward = rd.segment_softmax_vjp(x, rd.Segments.from_lengths([3]))
    before = backward([1, 0, 0])
    y *= 2
    assert backward([1, 0, 0]).tolist() == before.tolist()


def test_equal_values_whose_mean_is_rounded_have_no_std_gradient(device):
    x = rd.full(3, 0.1, device=device)
    _, backward = rd.segment_reduce_vjp(x, rd.Segments.from_lengths([3]), "std")
    assert backward([1]).tolist() == [0, 0, 0]


@pytest.mark.parametrize("width", [1, 2, 3, 4, 5, 8, 9, 20, 130])
def test_products_of_the_other_rows_are_exact(target, rng, width):
    lengths = [*range(28), 256, 257, 1000, *([70_000] if width <= 3 else [])]
    ids = np.repeat(np.arange(len(lengths)), lengths)
    rates = np.minimum(0.2, 6 / np.repeat(lengths, lengths))[:, None]
    draws = rng.random((len(ids), width)) / rates
    x = np.select([draws < 0.1, draws < 0.5, draws < 1], [0, -2, 0.5], 1).astype("float32")
    dy = rng.integers(1, 9, (len(lengths), width))
    expected = []
    for rows, scale in zip(segment_oracle.groups(x, lengths), dy, strict=True):
        before, after = (np.cumprod([np.ones(width), *own], 0)[:-1] for own in (rows, rows[::-1]))
        expected.extend(before * after[::-1] * scale)
    for order in (np.arange(len(ids)), rng.permutation(len(ids))):
        segments = rd.Segments.from_ids(ids[order], len(lengths))
        _, backward = rd.segment_reduce_vjp(rd.asarray(x[order], device=target), segments, "prod")
        assert_equal(backward(dy), np.array(expected, "float32")[order])


@pytest.mark.parametrize("op", OPS)
@pytest.mark.parametrize("table_rows", [30, 5000])
def test_a_table_gets_the_sum_of_its_rows_gradients(device, rng, op, table_rows):
    table = rd.asarray(rng.integers(1, 9, (table_rows, 5)), float, device)
    segments = rd.Segments.from_ids(rng.integers(1, 20, 200), 22)
    indices, dy = rng.integers(-15, 15, 200), rng.normal(size=(22, 5))
    # The groups without rows pass nothing on.
    dy[[0, 20, 21]] = np.nan
    expected = np.zeros(table.shape)
    per_row = rd.segment_reduce_vjp(table[indices], segments, op, empty=0)[1](dy)
    np.add.at(expected, indices, per_row.numpy())
    _, backward = rd.segment_reduce_vjp(table, segments, op, indices=indices, empty=0)
    dense, (rows, d_rows) = backward(dy).numpy(), backward(dy, sparse=True)
    np.testing.assert_allclose(dense, expected, 1e-12, 1e-12)
    assert_equal(rows, np.unique(indices % table_rows))
    assert_equal(d_rows, dense[rows.numpy()])


def test_the_gradient_of_many_max_bags(device, rng):
    table, indices = rng.random((50, 40), "float32"), rng.integers(0, 50, (60_000, 2))
    segments = rd.Segments.from_lengths(np.full(len(indices), 2))
    y, backward = rd.segment_reduce_vjp(
        rd.asarray(table, device=device), segments, "max", indices=indices.ravel()
    )
    winners = np.take_along_axis(indices, table[indices].argmax(1), 1)
    expected = np.array([np.bincount(column, minlength=50) for column in winners.T], "float32")
    assert_equal(backward(rd.ones_like(y)), expected.T)


@pytest.mark.parametrize("op", ["sum", "max"])
def test_a_sparse_gradient_never_plans_the_whole_table(op):
    table = rd.broadcast_to(rd.ones(3, device="cpu"), (10**15, 3))
    segments, indices = rd.Segments.from_lengths([1, 2]), [10**14, -1, 10**14]
    _, backward = rd.segment_reduce_vjp(table, segments, op, indices=indices)
    rows, d_rows = backward([[1] * 3, [2] * 3], sparse=True)
    assert rows.tolist() == [10**14, 10**15 - 1]
    assert d_rows.tolist() == [[3 if op == "sum" else 1] * 3, [2] * 3]


@pytest.mark.parametrize("width", [1, 2, 7, 8, 13, 64, 259, 600])
def test_the_gradient_of_weights_adds_in_the_documented_order(target, rng, width):
    x, dy = (rng.normal(size=(rows, width)).astype("float32") for rows in (30, 4))
    for ids in (np.arange(30) // 8, rng.integers(0, 4, 30)):
        values, weights = rd.asarray(x, device=target), np.ones(30, "float32")
        segments = rd.Segments.from_ids(ids, 4)
        _, backward = rd.segment_reduce_vjp(values, segments, "sum", weights=weights)
        expected = [segment_oracle.sum_in_documented_order(row[:, None])[0] for row in x * dy[ids]]
        assert_equal(backward(dy)[1], expected)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("width", [1, 9])
def test_only_groups_of_equal_values_have_no_std_gradient(device, rng, dtype, width):
    close = 1 + 8 * np.finfo(dtype).eps
    table = np.tile(np.array([[0.1], [1 / 3], [1e5 / 7], [1], [close], [5]], dtype), width)
    groups = [[3, 5], [0] * 3, [], [1] * 255, [3, 4], [2] * 70_000]
    order = rng.permutation(sum(map(len, groups)))
    indices = np.array([index for group in groups for index in group])[order]
    ids = np.repeat(np.arange(len(groups)), [len(group) for group in groups])[order]
    values, segments = rd.asarray(table, device=device), rd.Segments.from_ids(ids)
    y, backward = rd.segment_reduce_vjp(values, segments, "std", indices=indices, empty=0)
    expected = np.tile(np.array([[0], [0], [0], [-1], [0.5], [0.5]], dtype), width)
    assert_equal(backward(rd.ones_like(y)) + 0, expected)
