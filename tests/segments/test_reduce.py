"""Segment reductions, softmax, cumsum and broadcast, against a simple NumPy loop."""

import itertools
import math

import numpy as np
import pytest
import raddle as rd
from hypothesis import given, settings
from hypothesis import strategies as st
from support import segment_oracle
from support import strategies as sts
from support.oracle import DTYPES, REAL, assert_equal, on_device, random_array

pytestmark = pytest.mark.sweep

EXACT = ["max", "min", "first", "last", "argmax", "argmin", "any", "all"]


def assert_close(actual, expected, dtype, scale):
    """Asserts an error within `scale` times the dtype's tolerance, and matching NaNs and infs."""
    assert (actual.shape, actual.dtype) == (expected.shape, dtype)
    actual, rounded = (
        actual.numpy().astype(expected.dtype),
        expected.astype(dtype).astype(expected.dtype),
    )
    is_finite = np.isfinite(rounded)
    assert (np.isfinite(actual) == is_finite).all()
    if dtype.kind != "c":
        np.testing.assert_array_equal(actual[~is_finite], rounded[~is_finite])
    floor = 1e-7 if dtype == np.float16 else 1e-30
    assert (np.abs(actual - expected) <= segment_oracle.tolerance(dtype) * scale + floor)[
        is_finite
    ].all()


@settings(max_examples=max(settings.default.max_examples // 5, 1))
@pytest.mark.parametrize("op", segment_oracle.OPS)
@given(data=st.data(), row=segment_oracle.row_shapes, special=st.booleans())
def test_against_a_plain_loop(target, op, data, row, special):
    segments, members = data.draw(segment_oracle.segments(200_000 // max(math.prod(row), 4)))
    dtypes = st.sampled_from(DTYPES if op in ("sum", "mean", "prod", "first", "last") else REAL)
    indices, weights, count = None, None, segment_oracle.row_count(members)
    if data.draw(st.booleans()):
        indices = np.asarray(data.draw(sts.positions(37, (count,), False)))
    x = data.draw(
        sts.twins(target, st.just((count if indices is None else 37, *row)), dtypes, special)
    )
    common = x.numpy.dtype
    if op == "prod" and common.kind not in "biu":
        # Use factors near 1 in magnitude, so that the product cannot overflow in any order.
        factors = np.where(np.abs(x.numpy) > 0.01, x.numpy / np.abs(x.numpy), x.numpy * 0)
        x.ours[...] = x.numpy[...] = factors * (1 + (x.numpy.real > 20) / 1024)
    if op in ("sum", "mean") and data.draw(st.booleans()):
        weights = (
            data.draw(sts.generators)
            .integers(1, 4, count)
            .astype(data.draw(st.sampled_from(["u1", "f4"])))
        )
        common = (np.ones(1, common) * weights[:0]).dtype
    actual = rd.segment_reduce(
        x.ours, segments, op, indices=on_device(indices, target), weights=weights, empty=1
    )

    dtype = segment_oracle.result_dtype(op, common)
    rows = x.numpy if indices is None else x.numpy[indices]
    is_exact = op in EXACT or dtype.kind in "iu"
    wide = np.dtype(complex if common.kind == "c" else float)
    rows = rows.astype(
        dtype
        if dtype.kind in "iu" and op not in EXACT
        else common
        if common.kind in "biu" and is_exact
        else wide
    )
    expected, scale = (
        np.ones((len(members), *row), dtype if is_exact else wide),
        np.ones((len(members), *row)),
    )
    for number, group in enumerate(members):
        if len(group):
            own_weights = None if weights is None else weights[group].astype(rows.dtype)
            expected[number] = segment_oracle.reduce_group(op, rows[group], own_weights)
            if op in ("sum", "mean"):
                scale[number] = segment_oracle.reduce_group(
                    op, np.abs(rows[group]), own_weights
                ).real
            else:
                growth = {"prod": 1 + len(group) / 100, "logsumexp": 1, "var": 1, "std": 1}.get(
                    op, 0
                )
                scale[number] = growth * np.abs(expected[number]) + (op == "logsumexp")
                if op in ("var", "std"):
                    # Allow for rounding of the mean, which dominates if the values are nearly
                    # equal.
                    drift = np.abs(rows[group]).max(axis=0)
                    scale[number] += (
                        drift if op == "std" else drift**2 * segment_oracle.tolerance(dtype)
                    )
    if is_exact:
        assert_equal(actual + dtype.type(0), expected + dtype.type(0))
    else:
        assert_close(actual, expected, dtype, scale)


@settings(max_examples=max(settings.default.max_examples // 2, 1))
@given(data=st.data(), row=segment_oracle.row_shapes, special=st.booleans(), reverse=st.booleans())
def test_softmax_cumsum_and_broadcast(target, data, row, special, reverse):
    segments, members = data.draw(segment_oracle.segments(200_000 // max(math.prod(row), 4)))
    x = data.draw(
        sts.twins(target, st.just((segment_oracle.row_count(members), *row)), special=special)
    )
    per_segment = data.draw(sts.twins(target, st.just((len(members), *row)), special=True))
    dtype = segment_oracle.result_dtype("sum", x.numpy.dtype)
    sums, shares = np.zeros(x.numpy.shape, dtype), np.zeros(x.numpy.shape)
    repeated = np.zeros(x.numpy.shape, per_segment.numpy.dtype)
    for number, group in enumerate(members):
        if len(group):
            order = group[::-1] if reverse else group
            sums[order] = np.cumsum(x.numpy[order], 0, np.float32 if dtype.itemsize == 2 else dtype)
            shares[group] = segment_oracle.softmax(x.numpy[group].real.astype(float))
            repeated[group] = per_segment.numpy[number]
    assert_equal(rd.segment_cumsum(x.ours, segments, reverse=reverse), sums)
    assert_equal(rd.segment_broadcast(per_segment.ours, segments), repeated)
    if dtype.kind != "c":
        assert_close(
            rd.segment_softmax(x.ours, segments),
            shares,
            segment_oracle.result_dtype("mean", dtype),
            shares,
        )


@pytest.mark.parametrize("op", segment_oracle.OPS)
def test_millions_of_tiny_groups(target, rng, op):
    values, lengths = rng.normal(size=(700_000, 3)), np.tile([1, 0, 2], 700_000)
    actual = rd.segment_reduce(
        rd.asarray(values.ravel(), device=target), rd.Segments.from_lengths(lengths), op, empty=1
    )
    expected = [
        segment_oracle.reduce_group(op, values.T[:1]),
        np.ones(700_000),
        segment_oracle.reduce_group(op, values.T[1:]),
    ]
    np.testing.assert_allclose(actual.numpy().reshape(-1, 3).T, expected, rtol=1e-12, atol=1e-14)


@pytest.mark.parametrize("width", [1, 3, 8, 21])
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_the_same_bits_on_any_thread_count_and_simd_level(rng, dtype, width):
    lengths = np.array([0, *rng.geometric(0.1, 2000), 70_000, 300, 0])
    values = (1 + rng.normal(size=(lengths.sum(), width)) / 50).astype(dtype)
    ids, weights = rng.permutation(np.repeat(np.arange(len(lengths)), lengths)), values[:, 0]

    def everything():
        for segments in (rd.Segments.from_lengths(lengths), rd.Segments.from_ids(ids)):
            for op in ("mean", "prod", "max", "logsumexp", "std"):
                y, backward = rd.segment_reduce_vjp(values, segments, op, empty=0)
                yield from (y, backward(y))
            y, backward = rd.segment_reduce_vjp(
                values, segments, "sum", indices=ids, weights=weights
            )
            yield from (y, *backward(y))
            y, backward = rd.segment_softmax_vjp(values, segments)
            yield from (y, backward(values), rd.segment_cumsum(values, segments))

    expected = [array.numpy() for array in everything()]
    for level, threads in itertools.product(rd.simd_levels(), (1, 2, 7)):
        rd.set_simd_level(level)
        rd.set_num_threads(threads)
        for actual, wanted in zip(everything(), expected, strict=True):
            assert_equal(actual, wanted)


@pytest.mark.parametrize("op", ["sum", "any"])
@pytest.mark.parametrize("row", [[1.0, 1.0], [[1.0], [1.0]]], ids=["evenly spaced", "uneven"])
def test_a_bag_never_copies_a_larger_table(device, op, row):
    table = rd.asarray(row, device=device).broadcast_to((2**40, 2, 2))
    pooled = rd.segment_reduce(table, rd.Segments.from_lengths([1]), op, indices=[2**39])
    assert pooled.tolist() == [[[1, 1], [1, 1]]]


def test_variance_survives_a_large_mean(target, rng):
    values = (1e4 + rng.normal(size=5000)).astype("f4")
    variance = rd.segment_reduce(
        rd.asarray(values, device=target), rd.Segments.from_lengths([5000]), "var"
    )
    assert variance.item() == pytest.approx(values.astype(float).var(), rel=1e-5)


def test_positions_beyond_what_float32_counts(target):
    values = rd.zeros(2**24 + 4, "f4", device=target)
    values[2**24 + 1] = 1
    assert (
        rd.segment_reduce(values, rd.Segments.from_lengths([values.size]), "argmax").item()
        == 2**24 + 1
    )


@pytest.mark.parametrize("width", [1, 2, 3, 4, 5, 8, 9, 40])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_sums_follow_the_documented_order_on_any_thread_count(target, rng, dtype, width):
    lengths = np.array([0, *rng.geometric(0.1, 300), 255, 256, 257, 66_000, 700, 0])
    rows = random_array(rng, (lengths.sum(), width), dtype)
    sums = np.array(
        [segment_oracle.sum_in_documented_order(g) for g in segment_oracle.groups(rows, lengths)]
    )
    segments, order = rd.Segments.from_lengths(lengths), rng.permutation(len(rows))
    shuffled = rd.asarray(rows[np.argsort(order)], device=target)
    for threads in (1, 2, 7):
        rd.set_num_threads(threads)
        for values in (rows, np.asfortranarray(rows)):
            assert_equal(
                rd.segment_reduce(rd.asarray(values, device=target), segments, "sum"), sums
            )
        means = rd.segment_reduce(shuffled, segments, "mean", indices=order, empty=0)
        assert_equal(means, sums / np.maximum(lengths, 1).astype(dtype)[:, None])


@pytest.mark.parametrize("width", [1, 3, 20])
def test_max_prefers_positive_zero(target, width):
    values = rd.asarray([[z] * width for z in (0.0, -0.0, -0.0, 0.0, -0.0, -0.0)], device=target)
    maxima = rd.segment_reduce(values, rd.Segments.from_lengths([2, 2, 2]), "max")
    assert_equal(maxima, [[z] * width for z in (0.0, 0.0, -0.0)])


def test_empty_segments(device):
    values, segments = rd.ones((3, 2), device=device), rd.Segments.from_lengths([1, 2, 0, 0])
    identities = {"sum": 0, "prod": 1, "logsumexp": -np.inf, "any": False, "all": True}
    for op, identity in identities.items():
        assert rd.segment_reduce(values, segments, op)[2].tolist() == [identity] * 2
    assert rd.segment_reduce(values, segments, "max", empty=[7, 8])[3].tolist() == [7, 8]
    for op in set(segment_oracle.OPS) - set(identities):
        with pytest.raises(
            ValueError, match=f"segment_reduce: segment 2 is empty .* {op}; pass empty="
        ):
            rd.segment_reduce(values, segments, op)


@pytest.mark.parametrize("row", [(), (20,), (0,)], ids=str)
@pytest.mark.parametrize("count", [5, 200_000])
def test_the_first_bad_index_is_named(target, row, count):
    indices = np.zeros(count, int)
    indices[[3, -1]] = 11, 12
    segments = rd.Segments.from_lengths([1, count - 1])
    with pytest.raises(IndexError, match=r"segment_reduce: index 11 .* axis 0 with size 10"):
        rd.segment_reduce(rd.ones((10, *row), device=target), segments, "sum", indices=indices)


@pytest.mark.parametrize(
    ("values", "op", "options", "error", "message"),
    [
        (1.0, "sum", {}, ValueError, "values is 0-d"),
        ([1.0, 2], "mode", {}, ValueError, '"mode" is not a reduction; choose from sum, mean'),
        ([1j, 2], "max", {}, TypeError, "max needs real values, not complex128"),
        (
            [1, 2],
            "sum",
            {"weights": [1]},
            ValueError,
            r"weights has shape \(1,\), but needs \(2,\)",
        ),
        ([1, 2], "max", {"weights": [1, 1]}, ValueError, "max takes no weights"),
        ([1.0], "first", {"indices": [0, 4]}, IndexError, "index 4 is out of bounds"),
        (
            [1.0],
            "sum",
            {"indices": [0]},
            ValueError,
            "the segments cover 2 rows, but indices has 1",
        ),
        ([1.0], "sum", {"indices": [0.0, 0.0]}, TypeError, "indices must be integers"),
        ([1, 2], "max", {"empty": np.float32("nan")}, ValueError, "NaN cannot be stored as int64"),
    ],
)
def test_errors(device, values, op, options, error, message):
    with pytest.raises(error, match=f"segment_reduce: {message}"):
        rd.segment_reduce(
            rd.asarray(values, device=device), rd.Segments.from_lengths([2]), op, **options
        )


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize(
    ("dtype", "width"), [("f4", 1), ("f8", 3), ("c8", 1), ("i4", 2), ("f4", 300)]
)
def test_long_cumulative_sums_follow_the_documented_order(device, rng, dtype, width, reverse):
    lengths = [3, 5000, 0, 5001, 900, 10_000] if width > 3 else [3, 5000, 0, 5001, 150_000, 10_000]
    rows, step = random_array(rng, (sum(lengths), width), dtype), -1 if reverse else 1
    expected = []
    for group in filter(len, segment_oracle.groups(rows, lengths)):
        blocks = [b.cumsum(0) for b in np.split(group[::step], range(5000, len(group), 5000))]
        for before, block in itertools.pairwise(blocks):
            block += before[-1]
        expected.append(np.concatenate(blocks)[::step])
    values, segments = rd.asarray(rows, device=device), rd.Segments.from_lengths(lengths)
    assert_equal(rd.segment_cumsum(values, segments, reverse=reverse), np.concatenate(expected))
