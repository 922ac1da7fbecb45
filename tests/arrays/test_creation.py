"""The functions that create arrays, against NumPy."""

import numpy as np
import pytest
import raddle as rd
from hypothesis import given
from hypothesis import strategies as st
from support import strategies as sts
from support.oracle import assert_equal, assert_same_layout, assert_same_order, check


@given(shape=sts.small_shapes, dtype=sts.dtypes, order=st.sampled_from("CF"))
def test_creation(device, shape, dtype, order):
    for name, fill in [("zeros", ()), ("ones", ()), ("full", (3,))]:
        actual = getattr(rd, name)(shape, *fill, dtype, order, device=device)
        expected = getattr(np, name)(shape, *fill, dtype, order)
        assert_equal(actual, expected)
        assert_same_layout(actual, expected)
    assert_same_layout(rd.empty(shape, dtype, order, device=device), expected)


@given(data=st.data(), order=st.sampled_from("CFAK"), shape=st.none() | sts.small_shapes)
def test_creation_like(device, data, order, shape):
    x = data.draw(sts.twins(device))
    for name, fill in [("zeros_like", ()), ("ones_like", ()), ("full_like", (3,))]:
        actual = getattr(rd, name)(x.ours, *fill, order=order, shape=shape)
        expected = getattr(np, name)(x.numpy, *fill, order=order, shape=shape)
        assert_equal(actual, expected)
        assert_same_order(actual, expected)
        assert actual.device == device


def test_zeros_never_shows_recycled_memory(device):
    for size in (100, 10_000, 1_000_000):
        rd.ones(size, device=device)
        assert not rd.zeros(size, device=device).numpy().any()


numbers = st.integers(-100, 100) | st.floats(-100, 100)


@given(
    start=numbers,
    stop=numbers,
    step=numbers.filter(lambda step: abs(step) > 0.01),
    dtype=st.sampled_from([None, "int16", "uint8", "float16", "float32", "float64", "complex64"]),
)
def test_arange(device, start, stop, step, dtype):
    check(
        lambda: rd.arange(start, stop, step, dtype, device=device),
        lambda: np.arange(start, stop, step, dtype),
    )


@given(
    start=numbers,
    stop=numbers,
    num=st.integers(-1, 70),
    endpoint=st.booleans(),
    dtype=st.sampled_from([None, "int32", "float32"]),
)
def test_linspace(device, start, stop, num, endpoint, dtype):
    check(
        lambda: rd.linspace(start, stop, num, endpoint, dtype=dtype, device=device),
        lambda: np.linspace(start, stop, num, endpoint, dtype=dtype),
    )


def test_full_of_none_and_arange_past_int64(device):
    assert_equal(rd.full(2, None, "f4", device=device), np.full(2, np.nan, "f4"))
    assert_equal(rd.arange(0, 2**64, 2**62, device=device), np.arange(4.0) * 2**62)


def test_shape_whose_product_overflows(device):
    with pytest.raises(ValueError, match="exceeds the limit"):
        rd.empty((2**32, 2**32), rd.uint8, device=device)
