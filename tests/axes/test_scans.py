"""Cumulative sums and products, and `diff`, against NumPy."""

import itertools

import numpy as np
import pytest
import raddle as rd
from hypothesis import given
from hypothesis import strategies as st
from support import strategies as sts
from support.oracle import (
    assert_equal,
    assert_same_order,
    check,
)

from axes.common import assert_total, dtypes, fewer, shapes, widened

pytestmark = pytest.mark.sweep


LONG_SHAPES = [(70_001,), (20_003, 2), (9001, 3), (5, 9001), (4099, 7), (4500, 131), (3, 4099, 50)]


@pytest.mark.parametrize("shape", [*LONG_SHAPES, (40, 3001), (30_001, 3, 1)], ids=str)
@pytest.mark.parametrize("dtype", ["u1", "i8", "f4", "c16"])
def test_running_totals_across_blocks_and_threads(device, rng, shape, dtype):
    # Sums and products of 1 and -1 are exact in any order, so the results must equal NumPy's.
    a = rng.choice([-1, 1], shape).astype(dtype)
    x = rd.asarray(a, device=device)
    for view in (lambda x: x, lambda x: x.T, lambda x: x[::-1, ...], lambda x: x[..., ::2]):
        for axis, name in itertools.product(range(a.ndim), ["cumsum", "cumprod"]):
            actual, expected = (getattr(view(own), name)(axis) for own in (x, a))
            np.testing.assert_array_equal(actual, expected, strict=True)
            assert_same_order(actual, expected)


@pytest.mark.parametrize("shape", LONG_SHAPES, ids=str)
def test_running_sums_have_the_same_bits_on_every_device(gpu, rng, shape):
    a, axis = rng.random(shape, "f4"), int(np.argmax(shape))
    totals = rd.asarray(a, device="cpu").cumsum(axis).numpy()
    assert (np.diff(totals, axis=axis) >= 0).all()
    assert_equal(rd.asarray(a, device=gpu).cumsum(axis), totals)


@fewer
@given(data=st.data(), include_initial=st.booleans())
def test_running_sums_and_differences(target, data, include_initial):
    x = data.draw(sts.twins(target, shapes.filter(len), dtypes))
    options = {
        "axis": data.draw(st.integers(-1, x.numpy.ndim - 1)),
        "include_initial": include_initial,
    }
    wide = widened(x.numpy)
    totals = (np.cumulative_sum(a, **options) for a in (x.numpy, wide, abs(wide)))
    assert_total(rd.cumulative_sum(x.ours, **options), *totals)
    n, ends = (
        data.draw(st.integers(0, 3)),
        data.draw(st.sampled_from([{}, {"prepend": 1}, {"append": x.numpy}])),
    )
    check(
        lambda: rd.diff(x.ours, n, options["axis"], **ends),
        lambda: np.diff(x.numpy, n, options["axis"], **ends),
    )
