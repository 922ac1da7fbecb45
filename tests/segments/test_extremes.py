"""Each group's extremes, their positions and its truth values, in every real dtype and layout."""

import numpy as np
import pytest
import raddle as rd
from support import segment_oracle
from support.oracle import REAL, assert_equal
from support.values import LAYOUTS, comparable, with_rare_extremes

pytestmark = pytest.mark.sweep

OPS = ["max", "min", "argmax", "argmin", "any", "all"]


def check(x, lengths, device, layout="C", **options):
    values, segments = LAYOUTS[layout](x, device), rd.Segments.from_lengths(lengths)
    groups = segment_oracle.groups(comparable(x)[options.get("indices", ...)], lengths)
    for op in OPS:
        result = rd.segment_reduce(values, segments, op, empty=1, **options)
        expected = [getattr(rows, op)(0) if len(rows) else np.ones(x.shape[1:]) for rows in groups]
        assert result.dtype == segment_oracle.result_dtype(op, x.dtype)
        expected = np.array([row.astype(result.dtype) for row in expected])
        np.testing.assert_array_equal(comparable(result.numpy()), comparable(expected), op)


@pytest.mark.parametrize("dtype", REAL, ids=str)
def test_lengths_widths_and_layouts(target, rng, dtype):
    for row, layout in [((), "C"), ((), "reversed"), ((3,), "C"), ((70,), "C"), ((19,), "F")]:
        for lengths in ([*range(20), 300, 0], [1, 31, 32, 33, 0, 64, 65, 255, 256, 257, 1100]):
            x = with_rare_extremes(rng, (sum(lengths), *row), dtype)
            check(x, lengths, target, layout)
        check(x, lengths, target, layout, indices=rng.integers(-len(x), len(x), len(x)))


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int16", "float32"])
@pytest.mark.parametrize(("row", "layout"), [((), "C"), ((2,), "C"), ((40,), "C"), ((40,), "F")])
def test_groups_that_threads_share(device, rng, dtype, row, layout):
    rows = 2_000_000 // (row[0] if row else 1)
    lengths = [3, rows // 2, 0, rows // 8, 300, rows // 3]
    x = with_rare_extremes(rng, (sum(lengths), *row), dtype, rate=8 / rows)
    check(x, lengths, device, layout)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("length", [2, 100])
@pytest.mark.parametrize("row", [(), (40,)])
def test_zeros_of_both_signs_tie_for_the_position(target, dtype, length, row):
    x = np.zeros((2, length, *row), dtype)
    x[0, 0] = x[1, 1:] = -0.0
    values = rd.asarray(x.reshape(-1, *row), device=target)
    segments = rd.Segments.from_lengths([length] * 2)
    for op, extreme in [("max", 0.0), ("min", -0.0)]:
        assert_equal(rd.segment_reduce(values, segments, op), np.full((2, *row), extreme, dtype))
        assert not rd.segment_reduce(values, segments, f"arg{op}").any()
    assert not rd.segment_reduce(values, segments, "any").any()


@pytest.mark.parametrize("op", OPS)
def test_an_index_after_the_deciding_row_is_still_checked(device, op):
    indices = np.arange(20_000) % 2
    indices[-1] = 2
    values = rd.asarray([True, False], device=device)
    with pytest.raises(IndexError, match="index 2 is out of bounds"):
        rd.segment_reduce(values, rd.Segments.from_lengths([len(indices)]), op, indices=indices)


@pytest.mark.parametrize("width", [17, 40])
def test_fortran_order_does_not_change_the_order_of_additions(device, rng, width):
    x, lengths = rng.normal(size=(1000, width)).astype("float32"), [3, 700, 297]
    sums = rd.segment_reduce(LAYOUTS["F"](x, device), rd.Segments.from_lengths(lengths), "sum")
    groups = segment_oracle.groups(x, lengths)
    assert_equal(sums, [segment_oracle.sum_in_documented_order(rows) for rows in groups])


@pytest.mark.parametrize("dtype", ["bool", "int16", "uint64"])
@pytest.mark.parametrize("layout", ["F", "C"])
def test_integer_totals_of_long_columns(target, rng, dtype, layout):
    x, lengths = rng.integers(0, 4, (2100, 11)).astype(dtype), [700, 0, 40, 1360]
    values, segments = LAYOUTS[layout](x, target), rd.Segments.from_lengths(lengths)
    for op in ("sum", "prod"):
        expected = [getattr(rows, op)(0) for rows in segment_oracle.groups(x, lengths)]
        assert_equal(rd.segment_reduce(values, segments, op), expected)


@pytest.mark.parametrize("layout", ["C", "reversed"])
def test_long_groups_that_their_first_rows_settle(device, layout):
    lengths = [300_000] * 4 + [5000, 2, 0] + [300_000] * 4
    x = np.arange(sum(lengths)) % 7 == 3
    # These two groups are too short to be sampled, and have their only true value at the end.
    x[1_200_000:1_205_002] = False
    x[[1_204_999, 1_205_001]] = True
    check(x, lengths, device, layout)
