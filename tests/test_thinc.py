"""raddle's Thinc back end, against Thinc's `NumpyOps`."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from support import strategies as sts
from support.oracle import outcome
from thinc.api import NumpyOps, get_ops

dtypes, widths = st.sampled_from(["float32", "float64"]), st.sampled_from([0, 1, 5, 40])


def compare(method, *arguments):
    """Asserts that a method behaves alike on both back ends. Returns Thinc's result, or `None`."""
    ours, theirs = (
        outcome(lambda ops=ops: getattr(ops, method)(*arguments))
        for ops in (get_ops("raddle"), NumpyOps())
    )
    assert type(ours) is type(theirs)
    if isinstance(theirs, Exception):
        return None
    for actual, expected in zip(
        *((r if isinstance(r, tuple) else [r]) for r in (ours, theirs)), strict=True
    ):
        np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5, strict=True)
        assert actual.flags.writeable
        assert actual.flags.c_contiguous
    return theirs


@pytest.mark.parametrize("op", ["sum", "mean", "max", "first", "last"])
@given(
    lengths=st.lists(st.sampled_from([1, 1, 2, 3, 7, 20] * 2 + [0]), max_size=5),
    flaw=st.sampled_from([None] * 5 + ["negative", "long", "short", "nan"]),
    dtype=dtypes,
    width=widths,
    rng=sts.generators,
)
def test_pooling_and_backprop(op, lengths, flaw, dtype, width, rng):
    rows = max(sum(lengths) + {"long": -1, "short": 1}.get(flaw, 0), 0)
    # Thinc fails on an input without rows, because it takes the address of the first row.
    assume(rows > 0 or not (lengths or flaw))
    X = rng.integers(-3, 3, (rows, width)).astype(dtype)
    if flaw == "nan":
        X[rng.random(X.shape) < 0.2] = np.nan
    lengths = np.array(lengths + [-1] * (flaw == "negative"), np.int32)
    result = compare(f"reduce_{op}", X, lengths)
    dY = rng.normal(size=(len(lengths), width)).astype(dtype)
    if op in ("sum", "mean"):
        compare(f"backprop_reduce_{op}", dY, lengths)
    elif result is not None:
        compare(f"backprop_reduce_{op}", dY, result[1], *([lengths] if op == "max" else []))


@pytest.mark.parametrize("op", ["sum", "mean", "max"])
def test_a_gradient_with_too_few_rows(op):
    which = [np.zeros((2, 1), np.int32)] * (op == "max")
    with pytest.raises(ValueError, match="1 rows, but there are 2 sequences"):
        getattr(get_ops("raddle"), f"backprop_reduce_{op}")(
            np.ones((1, 1)), *which, np.int32([1, 3])
        )


def test_sequences_that_are_all_empty():
    assert get_ops("raddle").reduce_mean(np.zeros((0, 2), "f"), np.int32([0])).tolist() == [[0, 0]]


def test_a_position_past_its_sequence():
    assert (
        compare("backprop_reduce_max", np.ones((1, 1), "f"), np.int32([[2]]), np.int32([2])) is None
    )


@given(
    dtype=dtypes, width=widths.filter(bool), rng=sts.generators, kind=st.sampled_from(["i", "I"])
)
def test_gather_add_and_scatter_add(dtype, width, rng, kind):
    table = rng.normal(size=(9, width)).astype(dtype)
    indices = rng.integers(0, 9, (6, 4)).astype(kind)
    assert compare("gather_add", table, indices) is not None
    assert compare("gather_add", table, indices + 10) is None
    ours, values = table.copy(), rng.normal(size=(24, width)).astype(dtype)
    get_ops("raddle").scatter_add(ours, indices.ravel(), values)
    NumpyOps().scatter_add(table, indices.ravel(), values)
    np.testing.assert_array_equal(ours, table)
