"""`take`, `take_along_axis`, `put_along_axis`, `nonzero` and `oindex`, against NumPy."""

import numpy as np
import pytest
import raddle as rd
from hypothesis import given
from hypothesis import strategies as st
from support import strategies as sts
from support.oracle import Twins, assert_equal, check, on_device, random_array

pytestmark = pytest.mark.sweep

any_shapes = st.one_of(sts.small_shapes, sts.small_shapes, sts.large_shapes())


@given(data=st.data(), mode=st.sampled_from(["raise", "wrap", "clip"]))
def test_take(device, data, mode):
    x = data.draw(sts.twins(device))
    axis = data.draw(st.none() | st.integers(-3, 3))
    reach = data.draw(st.sampled_from([1, 2, 20]))
    ids = np.asarray(data.draw(sts.positions(reach, data.draw(sts.small_shapes), False)))
    check(
        lambda: rd.take(x.ours, on_device(ids, device), axis, mode=mode),
        lambda: np.take(x.numpy, ids.astype(int), axis, mode=mode),
    )


@pytest.mark.parametrize("mode", ["wrap", "clip"])
def test_take_modes_at_the_extremes(target, rng, mode):
    x = rd.arange(7, device=target)
    for ids in (rng.integers(-(2**63), 2**63, 200_000), np.array([2**64 - 1, 3], np.uint64)):
        fit = (lambda i: i % 7) if mode == "wrap" else (lambda i: min(max(i, 0), 6))
        assert x.take(ids, mode=mode).tolist() == [fit(i) for i in ids.tolist()]


def test_take_into_out(device):
    out = rd.zeros(2, int, device=device)
    assert rd.take(rd.arange(5, device=device), [4, 1], out=out) is out
    assert out.tolist() == [4, 1]
    with pytest.raises(ValueError, match="take: out has shape"):
        rd.take(out, [0], out=out)


@given(data=st.data())
def test_along_axis(device, data):
    x = data.draw(sts.twins(device, sts.small_shapes.filter(len)))
    axis = data.draw(st.integers(-x.numpy.ndim, x.numpy.ndim - 1))
    shape = list(x.numpy.shape)
    shape[axis] = data.draw(sts.small_lengths)
    may_fail = data.draw(st.integers(0, 9)) == 0
    ids = np.array(data.draw(sts.positions(x.numpy.shape[axis], shape, may_fail)), order="C")
    check(
        lambda: rd.take_along_axis(x.ours, ids, axis),
        lambda: np.take_along_axis(x.numpy, ids, axis),
    )
    values = random_array(data.draw(sts.generators), shape, x.numpy.dtype)
    x.check_write(
        lambda ours: rd.put_along_axis(ours, ids, values, axis),
        lambda theirs: np.put_along_axis(theirs, ids, values, axis),
    )


def test_along_the_flattened_array(device):
    x = Twins(np.arange(6).reshape(2, 3), device, lambda a: a.T)
    assert rd.take_along_axis(x.ours, [1, 4], None).tolist() == [3, 2]
    rd.put_along_axis(x.ours, [1, 4], [-1, -2], None)
    assert x.ours.tolist() == [[0, -1], [1, 4], [-2, 5]]


@given(data=st.data())
def test_nonzero(target, data):
    x = data.draw(sts.twins(target, any_shapes.filter(len), special=True))
    for actual, expected in zip(rd.nonzero(x.ours), np.nonzero(x.numpy != 0), strict=True):
        assert_equal(actual, expected)
    assert_equal(rd.flatnonzero(x.ours), np.flatnonzero(x.numpy != 0))


@given(data=st.data())
def test_oindex_indexes_one_axis_at_a_time(device, data):
    x = data.draw(sts.twins(device, sts.small_shapes.filter(lambda shape: 0 not in shape)))
    key = tuple(
        data.draw(
            sts.slices(length)
            | st.integers(0, length - 1)
            | sts.masks([length])
            | sts.positions(length, data.draw(st.sampled_from([(3,), (0,), (2, 2)])), False)
        )
        for length in x.numpy.shape
    )
    numbers = np.arange(x.numpy.size).reshape(x.numpy.shape)
    for axis in reversed(range(len(key))):
        numbers = numbers[(*[slice(None)] * axis, key[axis])]
    flat = x.numpy.flatten()
    assert_equal(x.ours.oindex[key], flat[numbers])

    values = random_array(data.draw(sts.generators), numbers.shape, flat.dtype)
    x.ours.oindex[key] = values
    flat[np.ravel(numbers)] = values.ravel()
    assert_equal(x.ours, flat.reshape(x.numpy.shape))


def test_oindex_takes_a_mask_over_several_axes(device):
    x = Twins(np.arange(24).reshape(2, 3, 4), device)
    mask = x.numpy[0] % 5 == 0
    assert_equal(x.ours.oindex[[1, 0], mask], x.numpy[[1, 0]][:, mask])
