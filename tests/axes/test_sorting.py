"""Sorting, searching, sets and `bincount`, against NumPy."""

import numpy as np
import pytest
import raddle as rd
from hypothesis import given
from hypothesis import strategies as st
from support import strategies as sts
from support.oracle import assert_equal, check, random_array

from axes.common import dtypes, fewer, shapes

pytestmark = pytest.mark.sweep


@fewer
@given(data=st.data(), special=st.booleans())
def test_sorting(device, data, special):
    x = data.draw(sts.twins(device, shapes.filter(len), dtypes, special))
    axis = data.draw(st.sampled_from([None, *range(-1, x.numpy.ndim)]))
    order = np.argsort(x.numpy, axis, stable=True)
    assert_equal(rd.argsort(x.ours, axis), order)
    np.testing.assert_array_equal(rd.sort(x.ours, axis), np.take_along_axis(x.numpy, order, axis))
    if x.numpy.dtype.kind != "c":
        reverse = -x.numpy if x.numpy.dtype.kind == "f" else ~x.numpy
        order = np.argsort(reverse, axis, stable=True)
        assert_equal(rd.argsort(x.ours, axis, descending=True), order)
        np.testing.assert_array_equal(
            rd.sort(x.ours, axis, descending=True), np.take_along_axis(x.numpy, order, axis)
        )


def test_bfloat16_along_axes(device, rng):
    a = random_array(rng, (9, 40), rd.bfloat16)
    x, wide = rd.asarray(a, device=device), a.astype("f4")
    for name in ("max", "sort"):
        assert_equal(getattr(rd, name)(x, axis=1), getattr(np, name)(wide, axis=1).astype(a.dtype))
    assert_equal(x.argmin(0), wide.argmin(0))
    assert_equal(x @ x.T, (x.astype("f4") @ wide.T).astype(a.dtype))
    x.sort(0)
    assert_equal(x, np.sort(wide, 0).astype(a.dtype))


@fewer
@given(data=st.data(), side=st.sampled_from(["left", "right"]))
def test_sets_and_searching(device, data, side):
    # Each example sorts many times, which is slow on a simulated GPU. These sizes still span
    # several tiles, and `test_sorting` has the larger ones.
    sizes = shapes if device == "cpu" else sts.small_shapes | sts.large_shapes(30_000)
    dtype = data.draw(dtypes)
    x, y = (
        data.draw(sts.twins(device, sizes, st.just(dtype), dtype.kind != "c")) for _ in range(2)
    )
    for ours, theirs in zip(
        rd.unique_all(x.ours), np.unique(x.numpy, True, True, True, equal_nan=False), strict=True
    ):
        np.testing.assert_array_equal(ours, theirs.reshape(ours.shape), strict=True)
    np.testing.assert_array_equal(rd.unique(x.ours), np.unique(x.numpy), strict=True)
    assert_equal(rd.isin(x.ours, y.ours), np.isin(x.numpy, y.numpy))
    flat, order = x.ours.flatten(), np.argsort(x.numpy, None)
    assert_equal(
        rd.searchsorted(flat, y.ours, side, order),
        np.searchsorted(x.numpy.ravel(), y.numpy, side, order),
    )


def test_bincount(device, rng):
    ids, weights = rng.integers(0, 50, 2000, "u1"), random_array(rng, 2000, "f4")
    x = rd.asarray(ids, device=device)
    for arguments in [(), (weights,), (None, 70), (weights[:3],)]:
        check(lambda: rd.bincount(x, *arguments), lambda: np.bincount(ids, *arguments))
    with pytest.raises(ValueError, match="bincount: the array holds -1"):
        rd.bincount(rd.asarray([-1], device=device))


@pytest.mark.parametrize(("count", "bins"), [(5, 300_001), (200_000, 40), (200_000, 90_000)])
def test_bincount_of_many_ids_or_bins(device, rng, count, bins):
    ids, weights = rng.integers(0, bins, count, "i4"), random_array(rng, count, "f8")
    x = rd.asarray(ids, device=device)
    for arguments in [(), (weights, bins)]:
        check(lambda: rd.bincount(x, *arguments), lambda: np.bincount(ids, *arguments))


def test_large_integers_of_both_signs_are_told_apart(device):
    ids = [2**62 + 1, 2**62 + 2, 2**62 + 3]
    assert rd.isin(rd.asarray(ids, "u8", device), [-1, *ids[1:]]).tolist() == [False, True, True]
    assert not rd.isin(rd.asarray([-1], device=device), np.array([2**64 - 1], "u8"))


@pytest.mark.parametrize("side", ["left", "right"])
def test_searchsorted_tells_complex_nans_apart(device, side):
    parts = [-0.0, 0.0, 1.0, 2.0, np.nan]
    queries = np.array([complex(real, imaginary) for real in parts for imaginary in parts])
    ordered = np.sort(np.concatenate([queries[::2], queries[::3]]))
    found = rd.searchsorted(rd.asarray(ordered, device=device), queries.reshape(5, 5), side)
    assert found.tolist() == np.searchsorted(ordered, queries.reshape(5, 5), side).tolist()
