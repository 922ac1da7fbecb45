"""Functions that join arrays or rearrange their elements, against NumPy."""

import itertools

import numpy as np
import pytest
import raddle as rd
from hypothesis import given
from hypothesis import strategies as st
from support import strategies as sts
from support.oracle import NUMPY_DTYPES, assert_equal, check

pytestmark = pytest.mark.sweep

axes = st.integers(-4, 3)
counts = st.integers(0, 3)
ARGUMENTS = {
    "roll": st.tuples(
        st.integers(-9, 9) | st.tuples(axes, axes), st.none() | axes | st.tuples(axes, axes)
    ),
    "tile": st.tuples(counts | st.lists(counts, max_size=3)),
    "repeat": st.tuples(
        st.integers(-1, 3) | st.lists(counts, min_size=1, max_size=4), st.none() | axes
    ),
    "moveaxis": st.tuples(axes, axes) | st.tuples(st.tuples(axes, axes), st.tuples(axes, axes)),
    "tril": st.tuples(st.integers(-9, 9)),
    "triu": st.tuples(st.integers(-9, 9)),
}


@pytest.mark.parametrize("name", ARGUMENTS)
@given(data=st.data())
def test_against_numpy(device, name, data):
    x, arguments = (
        data.draw(sts.twins(device, sts.small_shapes.filter(len))),
        data.draw(ARGUMENTS[name]),
    )
    check(
        lambda: getattr(rd, name)(x.ours, *arguments),
        lambda: getattr(np, name)(x.numpy, *arguments),
    )


@given(data=st.data(), name=st.sampled_from(["concat", "stack"]), axis=axes)
def test_joining(device, data, name, axis):
    shape = data.draw(sts.small_shapes)
    shapes = st.sampled_from([shape, shape, (2, *shape[1:])])
    parts = data.draw(
        st.lists(sts.twins(device, shapes, st.sampled_from(NUMPY_DTYPES)), max_size=2)
    )
    axis = None if name == "concat" and axis == 3 else axis
    check(
        lambda: getattr(rd, name)([x.ours for x in parts], axis=axis),
        lambda: getattr(np, name)([x.numpy for x in parts], axis=axis),
    )


def test_grids_and_diagonals(device):
    for rows, columns, k in itertools.product([0, 3], [None, 0, 2, 5], [-4, -1, 0, 2, 2**62]):
        assert_equal(rd.eye(rows, columns, k, "i2", device=device), np.eye(rows, columns, k, "i2"))
    lines = [np.arange(2), np.arange(3.0), [5]]
    ours = [rd.asarray(lines[0], device=device), *lines[1:]]
    for actual, expected in [
        (rd.meshgrid(*ours), np.meshgrid(*lines)),
        (rd.meshgrid(*ours, indexing="ij"), np.meshgrid(*lines, indexing="ij")),
        (rd.broadcast_arrays(*ours[::2]), np.broadcast_arrays(*lines[::2])),
        (rd.unstack(rd.eye(2, 3, device=device), axis=1), np.unstack(np.eye(2, 3), axis=1)),
    ]:
        for x, a in zip(actual, expected, strict=True):
            assert x.device == device
            assert_equal(x, a)
