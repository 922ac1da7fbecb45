"""Reductions over segments, against a plain loop."""

import math

import numpy as np
import pooling
import pytest
import raddle as rd
import strategies as sts
from hypothesis import given
from hypothesis import strategies as st
from oracle import DTYPES, REAL, assert_equal, on_device, random_array

OPS = ["sum", "mean", "max"]


@given(data=st.data(), op=st.sampled_from(OPS), row=pooling.row_shapes, special=st.booleans())
def test_against_a_plain_loop(target, data, op, row, special):
    lengths = data.draw(pooling.lengths(300_000 // max(math.prod(row), 4)))
    dtypes = st.sampled_from(REAL if op == "max" else DTYPES)
    indices, count = None, int(lengths.sum())
    if data.draw(st.booleans()):
        indices = np.asarray(data.draw(sts.positions(37, (count,), False)))
    x = data.draw(
        sts.twins(target, st.just((count if indices is None else 37, *row)), dtypes, special)
    )
    segments = rd.Segments.from_lengths(lengths)
    actual = rd.segment_reduce(x.ours, segments, op, indices=on_device(indices, target), empty=1)

    dtype = pooling.result_dtype(op, x.numpy.dtype)
    rows = x.numpy if indices is None else x.numpy[indices]
    is_exact = op == "max" or dtype.kind in "iu"
    rows = rows.astype(dtype if is_exact else complex if dtype.kind == "c" else float)
    expected, scale = np.ones((len(lengths), *row), rows.dtype), np.ones((len(lengths), *row))
    for number, group in enumerate(pooling.groups(rows, lengths)):
        if len(group):
            expected[number] = getattr(np, op)(group, axis=0)
            scale[number] = getattr(np, op)(np.abs(group.astype(complex)), axis=0)
    assert (actual.shape, actual.dtype) == (expected.shape, dtype)
    if is_exact:
        zero = dtype.type(0)
        assert_equal(actual + zero, expected + zero)
    else:
        is_finite = np.isfinite(expected.astype(dtype))
        assert (np.isfinite(actual.numpy()) == is_finite).all()
        error = np.abs(actual.numpy().astype(rows.dtype) - expected)
        assert (error <= pooling.tolerance(dtype) * scale + 1e-7)[is_finite].all()


@pytest.mark.parametrize("width", [1, 2, 3, 4, 5, 8, 9, 40])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_sums_follow_the_documented_order_on_any_thread_count(target, rng, dtype, width):
    lengths = np.array([0, *rng.geometric(0.1, 300), 255, 256, 257, 66_000, 700, 0])
    rows = random_array(rng, (lengths.sum(), width), dtype)
    sums = np.array([pooling.sum_in_documented_order(g) for g in pooling.groups(rows, lengths)])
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
    assert rd.segment_reduce(values, segments, "sum")[2].tolist() == [0, 0]
    assert rd.segment_reduce(values, segments, "max", empty=[7, 8])[3].tolist() == [7, 8]
    for op in ("mean", "max"):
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
        ([1.0, 2], "median", {}, ValueError, '"median" is not a reduction; choose from sum, mean'),
        ([1j, 2], "max", {}, TypeError, "max needs real values, not complex128"),
        (
            [1.0],
            "sum",
            {"indices": [0]},
            ValueError,
            "the segments cover 2 rows, but indices has 1",
        ),
        ([1.0], "sum", {"indices": [0.0, 0.0]}, TypeError, "indices must be integers"),
        ([1, 2], "max", {"empty": np.nan}, ValueError, "NaN cannot be stored as int64"),
    ],
)
def test_errors(device, values, op, options, error, message):
    with pytest.raises(error, match=f"segment_reduce: {message}"):
        rd.segment_reduce(
            rd.asarray(values, device=device), rd.Segments.from_lengths([2]), op, **options
        )
