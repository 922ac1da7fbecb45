"""Reductions along axes, against NumPy."""

import itertools

import numpy as np
import pytest
import raddle as rd
from hypothesis import given
from hypothesis import strategies as st
from support import strategies as sts
from support.oracle import (
    NUMPY_DTYPES,
    assert_equal,
    assert_same_order,
    check,
    outcome,
    random_array,
)

from axes.common import assert_total, dtypes, fewer, shapes, widened

pytestmark = pytest.mark.sweep


def draw_axes(data, ndim):
    axes = data.draw(st.permutations(range(ndim)))[: data.draw(st.integers(0, ndim))]
    return data.draw(st.sampled_from([None, tuple(axes), *(axis - ndim for axis in axes)]))


@fewer
@pytest.mark.parametrize("name", ["max", "min", "argmax", "argmin", "any", "all", "count_nonzero"])
@given(data=st.data(), special=st.booleans(), keepdims=st.booleans())
def test_exact_reductions(target, name, data, special, keepdims):
    x = data.draw(sts.twins(target, shapes, dtypes, special))
    axis = draw_axes(data, x.numpy.ndim)
    if name.startswith("arg") and isinstance(axis, tuple):
        axis = None

    # NumPy does not specify which zero or which complex NaN it returns, so normalize both.
    def normalized(xp, result):
        return (
            xp.where(xp.isnan(result), np.nan, result + 0) if result.dtype.kind in "fc" else result
        )

    check(
        lambda: normalized(rd, getattr(rd, name)(x.ours, axis=axis, keepdims=keepdims)),
        lambda: normalized(
            np, np.asarray(getattr(np, name)(x.numpy, axis=axis, keepdims=keepdims))
        ),
    )


@fewer
@pytest.mark.parametrize("name", ["sum", "mean", "var", "std"])
@given(data=st.data(), special=st.booleans(), keepdims=st.booleans())
def test_sums(target, name, data, special, keepdims):
    x = data.draw(sts.twins(target, shapes, dtypes, special))
    options = {"axis": draw_axes(data, x.numpy.ndim), "keepdims": keepdims}
    actual, wide = getattr(x.ours, name)(**options), widened(x.numpy)
    expected, exact = (
        np.asarray(outcome(lambda a=a: getattr(a, name)(**options))) for a in (x.numpy, wide)
    )
    terms = {"sum": np.sum, "mean": np.mean}.get(name)
    scale = outcome(
        lambda: (
            terms(abs(wide), **options)
            if terms
            else exact + np.mean(abs(wide), **options) ** (1 + (name == "var")) / 100
        )
    )
    assert_total(actual, expected, exact, scale)


def test_products_and_chosen_dtypes(device, rng):
    for dtype, wanted in itertools.product(
        NUMPY_DTYPES[:-2], [None, "int8", "float32", "bool", "complex128"]
    ):
        a = rng.integers(0, 3, (3, 5)).astype(dtype)
        x = rd.asarray(a, device=device)
        for name in ("prod", "sum", "cumsum", "cumprod"):
            assert_equal(getattr(x, name)(1, wanted), getattr(a, name)(1, wanted))


@pytest.mark.parametrize("shape", [(2**24 + 2,), (2**24 + 2, 2), (2**20, 17)], ids=str)
def test_long_sums_do_not_drift(device, shape):
    x = rd.full(shape, 0.1, "f4", device=device)
    for total in (x.sum(axis=0), x.cumsum(axis=0)[-1]):
        np.testing.assert_allclose(total, shape[0] / 10, rtol=1e-4)


@pytest.mark.parametrize(
    "shape", [(300_001,), (70_001, 3), (3, 70_001), (501, 403), (41, 50, 67)], ids=str
)
def test_the_same_bits_on_any_thread_count_and_simd_level(rng, shape):
    x = rd.asarray(random_array(rng, shape, "f4"), device="cpu")

    def everything():
        for axis in range(x.ndim):
            yield from (x.sum(axis), x.var(axis), x.cumsum(axis), rd.vecdot(x, x, axis=axis))
        matrix = x.reshape(max(shape), -1)
        yield from (x.mean(), matrix.T @ matrix)

    expected = [result.numpy() for result in everything()]
    for level, threads in itertools.product(rd.simd_levels(), (1, 2, 7)):
        rd.set_simd_level(level)
        rd.set_num_threads(threads)
        for actual, wanted in zip(everything(), expected, strict=True):
            assert_equal(actual, wanted)


@pytest.mark.parametrize("position", [0, 20_000, 700_000, -1, None])
def test_one_element_decides_any_and_all(target, position):
    x = rd.zeros(1_500_001, "i1", device=target)
    if position is not None:
        x[position] = 3
    assert x.any().item() == (x != 0).any().item() == (position is not None)
    assert (x == 0).all().item() == (position is None)


@pytest.mark.parametrize("width", [16, 17, 47, 80])
@pytest.mark.parametrize("dtype", ["u1", "f4", "f8"])
def test_the_first_extreme_of_each_column(target, rng, width, dtype):
    a = rng.integers(0, 250, (2100, width)).astype(dtype)
    a[:, 3] = 0
    if dtype != "u1":
        a[[1500, 1700], -1], a[:, 5] = np.nan, -np.inf
    x = rd.asarray(a, device=target)
    assert_equal(x.argmax(0), a.argmax(0))
    assert_equal(x.argmin(0), a.argmin(0))


def test_options_of_reductions(device, rng):
    a = np.asfortranarray(rng.integers(0, 9, (3, 4, 5)).astype(float))
    x, out = rd.asarray(a, device=device), np.zeros((4, 5))
    assert_same_order(x.sum(axis=1), a.sum(axis=1))
    assert rd.max(x, 0, out) is out
    assert (out == a.max(0)).all()
    assert_equal(np.sum(x, axis=0), a.sum(axis=0))
    np.testing.assert_allclose([x.var(ddof=1), rd.var(x, correction=1)], a.var(ddof=1))
    for order in (0, 1, 2, 3, -1, np.inf, -np.inf):
        norms = rd.linalg.vector_norm(x * 1j - 1, axis=(0, 2), ord=order)
        np.testing.assert_allclose(norms, np.linalg.vector_norm(a * 1j - 1, axis=(0, 2), ord=order))
    with pytest.raises(np.exceptions.AxisError, match="sum: axis 3 is out of bounds"):
        x.sum(3)
    with pytest.raises(ValueError, match=r"max: axes \(0,\) of shape \(0, 4, 5\) are empty"):
        x[:0].max(0)


@pytest.mark.parametrize("name", ["sum", "mean", "cumsum", "var"])
@pytest.mark.parametrize(("dtype", "wider"), [("f4", "f8"), ("i4", "f8")])
def test_totals_are_taken_in_the_precision_of_out(device, name, dtype, wider):
    a = np.array([1e8, 1, -1e8], dtype)
    expected = getattr(np, name)(a, dtype=wider)
    out = rd.zeros(expected.shape, wider, device=device)
    np.testing.assert_allclose(getattr(rd, name)(a, out=out), expected, 1e-15)


def test_the_dtypes_that_out_accepts(device):
    x = rd.full((3, 2), 1.5, device=device)
    assert rd.sum(x, 0, out=rd.zeros(2, int, device=device)).tolist() == [4, 4]
    with pytest.raises(TypeError, match="float32"):
        rd.argmax(x, 0, out=rd.zeros(2, "f4", device=device))


def test_extreme_arguments(device):
    assert rd.diff(rd.zeros((0, 2**40), "u1", device=device), 2**40).shape == (0, 0)
    assert not rd.eye(2, k=10**40, device=device).any()
    x = rd.ones((2, 3), device=device)
    assert rd.tensordot(x, x.T, np.array([[0], [1]])).shape == (3, 3)
    assert rd.concat([x.astype(dtype) for dtype in ("i1", "u1", "f2")]).dtype == "f2"
