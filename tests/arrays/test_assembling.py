"""Functions that put arrays together or rearrange them, and questions about dtypes."""

import itertools

import numpy as np
import pytest
import raddle as rd
from hypothesis import given
from hypothesis import strategies as st
from support import strategies as sts
from support.oracle import DTYPES, assert_equal, check

NUMPYS = [dtype for dtype in DTYPES if dtype != rd.bfloat16]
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
    parts = data.draw(st.lists(sts.twins(device, shapes, st.sampled_from(NUMPYS)), max_size=2))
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


def test_promotion_is_numpys():
    for dtypes in itertools.product(NUMPYS, repeat=3):
        assert rd.result_type(*dtypes) == np.result_type(*dtypes), dtypes
    for a, b in itertools.product(NUMPYS, repeat=2):
        assert rd.can_cast(a, b) == np.can_cast(a, b)
    for dtype, number in itertools.product(NUMPYS, [True, 1, 1.0, 1j]):
        assert rd.result_type(rd.zeros(1, dtype), number) == np.result_type(dtype, number)


def test_questions_about_dtypes(device):
    x, info = rd.zeros(1, rd.bfloat16, device=device), rd.__array_namespace_info__()
    assert x.__array_namespace__() is rd
    assert (rd.finfo(x).eps, rd.finfo(rd.complex64).bits, rd.iinfo(rd.int8).min) == (
        2**-7,
        32,
        -128,
    )
    assert [
        rd.isdtype(x.dtype, kind) for kind in ("real floating", "integral", (rd.bool, rd.bfloat16))
    ] == [True, False, True]
    assert list(info.dtypes(device=device, kind="complex floating")) == ["complex64", "complex128"]
    assert device in info.devices()


def test_every_public_name_is_documented():
    for name in rd.__all__:
        assert not callable(getattr(rd, name)) or getattr(rd, name).__doc__ or name == "bfloat16", (
            name
        )
    for name in dir(rd.Array):
        assert name.startswith("_") or getattr(rd.Array, name).__doc__, name
