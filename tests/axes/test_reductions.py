"""Reductions, running totals, sorting, sets and products, against NumPy."""

import itertools

import numpy as np
import pytest
import raddle as rd
from hypothesis import given, settings
from hypothesis import strategies as st
from support import segment_oracle
from support import strategies as sts
from support.oracle import DTYPES, assert_equal, assert_same_order, check, outcome, random_array

NUMPYS = [dtype for dtype in DTYPES if dtype != rd.bfloat16]
dtypes = st.sampled_from(NUMPYS)
shapes = st.one_of(sts.small_shapes, sts.small_shapes, sts.large_shapes())
fewer = settings(max_examples=max(settings.default.max_examples // 3, 1))


def draw_axes(data, ndim):
    axes = data.draw(st.permutations(range(ndim)))[: data.draw(st.integers(0, ndim))]
    return data.draw(st.sampled_from([None, tuple(axes), *(axis - ndim for axis in axes)]))


def widened(array):
    return array.astype(complex if array.dtype.kind == "c" else float)


def assert_total(actual, expected, exact, scale):
    """NumPy's dtype, and for floats, an error that is small beside the terms' sizes."""
    if expected.dtype.kind in "biu":
        return assert_equal(actual, expected)
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    error, is_finite = abs(actual.numpy() - exact), abs(exact) < np.finfo(expected.dtype).max
    assert np.all(error <= segment_oracle.tolerance(expected.dtype) * scale + 1e-7, where=is_finite)
    assert not np.any(np.isfinite(actual.numpy()), where=~np.isfinite(exact))


@fewer
@pytest.mark.parametrize("name", ["max", "min", "argmax", "argmin", "any", "all", "count_nonzero"])
@given(data=st.data(), special=st.booleans(), keepdims=st.booleans())
def test_exact_reductions(target, name, data, special, keepdims):
    x = data.draw(sts.twins(target, shapes, dtypes, special))
    axis = draw_axes(data, x.numpy.ndim)
    if name.startswith("arg") and isinstance(axis, tuple):
        axis = None

    # Which zero or which complex NaN NumPy picks is its own affair.
    def plain(xp, result):
        return (
            xp.where(xp.isnan(result), np.nan, result + 0) if result.dtype.kind in "fc" else result
        )

    check(
        lambda: plain(rd, getattr(rd, name)(x.ours, axis=axis, keepdims=keepdims)),
        lambda: plain(np, np.asarray(getattr(np, name)(x.numpy, axis=axis, keepdims=keepdims))),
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
        NUMPYS[:-2], [None, "int8", "float32", "bool", "complex128"]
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


LONG_SHAPES = [(70_001,), (20_003, 2), (9001, 3), (5, 9001), (4099, 7), (4500, 131), (3, 4099, 50)]


@pytest.mark.parametrize("shape", [*LONG_SHAPES, (40, 3001), (30_001, 3, 1)], ids=str)
@pytest.mark.parametrize("dtype", ["u1", "i8", "f4", "c16"])
def test_running_totals_across_blocks_and_threads(device, rng, shape, dtype):
    # Whole numbers, whose totals are exact however they are grouped.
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


@pytest.mark.parametrize("place", [0, 20_000, 700_000, -1, None])
def test_one_element_settles_any_and_all(target, place):
    x = rd.zeros(1_500_001, "i1", device=target)
    if place is not None:
        x[place] = 3
    assert x.any().item() == (x != 0).any().item() == (place is not None)
    assert (x == 0).all().item() == (place is None)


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
    dtype = data.draw(dtypes)
    x, y = (
        data.draw(sts.twins(device, shapes, st.just(dtype), dtype.kind != "c")) for _ in range(2)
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


@fewer
@given(data=st.data())
def test_matmul(target, data):
    m, k, n = (data.draw(st.sampled_from([0, 1, 1, 2, 3, 9, 33, 70, 300])) for _ in range(3))
    batch = data.draw(st.sampled_from([(), (), (3,), (2, 1)]))
    left, right = (
        data.draw(st.sampled_from([(k,), matrix, (*batch, *matrix)])) for matrix in [(m, k), (k, n)]
    )
    a = data.draw(sts.twins(target, st.just(left), dtypes))
    b = data.draw(
        sts.twins(target, st.just(right), st.sampled_from([a.numpy.dtype, np.dtype("f4")]))
    )
    wide = widened(a.numpy), widened(b.numpy)
    assert_total(
        a.ours @ b.ours,
        np.asarray(a.numpy @ b.numpy),
        wide[0] @ wide[1],
        abs(wide[0]) @ abs(wide[1]),
    )


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("length", [33, 128, 5001])
def test_a_product_with_a_vector_is_the_sum_of_its_terms(rng, dtype, length):
    a, v = (rd.asarray(random_array(rng, s, dtype), device="cpu") for s in [(40, length), length])
    expected = np.asarray((a * v).sum(axis=1))
    assert_equal(a @ v, expected)
    assert_equal(v @ a.T, expected)


def test_the_other_products(device, rng):
    a, b = (rng.integers(-9, 9, (*shape, 2)) @ [1, 1j] for shape in [(2, 3, 4), (3, 4, 3)])
    x = rd.asarray(a, device=device)
    for name, other, options in [
        ("tensordot", b, {}),
        ("tensordot", b, {"axes": 0}),
        ("tensordot", b, {"axes": ([2, 1], [1, -1])}),
        ("tensordot", b, {"axes": 1}),
        ("vecdot", b[..., 0], {}),
        ("vecdot", b[..., 0], {"axis": -2}),
        ("dot", b, {}),
        ("dot", b[0], {}),
        ("dot", 2, {}),
        ("matmul", b, {}),
    ]:
        check(
            lambda: getattr(rd, name)(x, other, **options) + 0,
            lambda: getattr(np, name)(a, other, **options) + 0,
        )
    square = rd.asarray([[1, 2], [3, 4]], device=device)
    square @= square
    assert_equal(np.eye(2, dtype=int) @ square, [[7, 10], [15, 22]])
    with pytest.raises(ValueError, match=r"matmul: shapes \(2, 2\) and \(3,\) do not fit"):
        square @ [1, 2, 3]


def test_large_integers_of_both_signs_are_told_apart(device):
    ids = [2**62 + 1, 2**62 + 2, 2**62 + 3]
    assert rd.isin(rd.asarray(ids, "u8", device), [-1, *ids[1:]]).tolist() == [False, True, True]
    assert not rd.isin(rd.asarray([-1], device=device), np.array([2**64 - 1], "u8"))


@pytest.mark.parametrize("name", ["sum", "mean", "cumsum", "var"])
@pytest.mark.parametrize(("dtype", "wider"), [("f4", "f8"), ("i4", "f8")])
def test_totals_are_taken_in_the_precision_of_out(device, name, dtype, wider):
    a = np.array([1e8, 1, -1e8], dtype)
    expected = getattr(np, name)(a, dtype=wider)
    out = rd.zeros(expected.shape, wider, device=device)
    np.testing.assert_allclose(getattr(rd, name)(a, out=out), expected, 1e-15)


def test_what_out_may_be(device):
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


def test_matmul_with_the_most_axes(device):
    x = rd.full((2, *[1] * 62, 1), 3, device=device)
    assert_equal(x @ x, np.full(x.shape, 9))
