"""Quantiles, moments, grids of bins and the reductions that skip NaN, against NumPy's."""

import warnings

import numpy as np
import pytest
import raddle as rd
from support.oracle import random_array

METHODS = [
    *("linear", "lower", "higher", "nearest", "midpoint", "inverted_cdf", "averaged_inverted_cdf"),
    *("closest_observation", "interpolated_inverted_cdf", "hazen", "weibull", "median_unbiased"),
    "normal_unbiased",
]
REDUCTIONS = ["nansum", "nanprod", "nanmean", "nanvar", "nanstd", "nanmin", "nanmax"]
REDUCTIONS += ["median", "nanmedian", "average", "ptp"]
ALONG_ONE_AXIS = ["nanargmin", "nanargmax", "nancumsum", "nancumprod"]


def check(device, name, a, *args, ulps=0, **options):
    """Asserts NumPy's result, to within `ulps`, or NumPy's type of exception."""

    def ours():
        return getattr(rd, name)(rd.asarray(a, device=device), *args, **options)

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            expected = getattr(np, name)(a, *args, **options)
        except (ValueError, TypeError, IndexError, ZeroDivisionError, RuntimeError) as error:
            with pytest.raises(type(error)):
                ours()
            return
    compare(ours(), expected, device, ulps, f"{name} {args} {options}")


def compare(found, expected, device, ulps, label):
    if isinstance(expected, tuple | list):
        for ours, theirs in zip(found, expected, strict=True):
            compare(ours, theirs, device, ulps, label)
        return
    assert (found.device, found.shape, found.dtype) == (device, expected.shape, expected.dtype), (
        label
    )
    if ulps and expected.dtype.kind in "fc":
        error = ulps * float(np.finfo(expected.dtype).eps)
        np.testing.assert_allclose(found.numpy(), expected, error, error, err_msg=label)
    else:
        np.testing.assert_array_equal(found.numpy(), expected, err_msg=label)


@pytest.fixture
def holes(rng):
    """An array with scattered NaNs, in which `a[0]` has none and `a[1, 2]` is all NaN."""
    a = np.where(rng.random((4, 5, 6)) < 0.2, np.nan, rng.normal(size=(4, 5, 6)))
    a[0], a[1, 2] = rng.normal(size=(5, 6)), np.nan
    return a


def test_reductions(device, holes):
    for name in REDUCTIONS:
        for axis in (None, -1, (2, 0), 3):
            check(device, name, holes, axis, ulps=16, keepdims=axis == (2, 0))
    for name in ALONG_ONE_AXIS:
        for axis in (None, 0, -1):
            check(device, name, holes, axis, ulps=16)


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i8", "u8", "f2", "f4", "c8", "c16"])
def test_dtypes_and_empty_arrays(rng, dtype):
    for shape in [(3, 5), (2, 4), (0, 3), (3, 0), ()]:
        a = np.asarray(rng.integers(0, 9, shape)).astype(dtype)
        if a.dtype.kind in "fc":
            a.ravel()[1::4] = np.nan
        for axis in (None, 1)[: 1 + bool(shape)]:
            for name in REDUCTIONS + ALONG_ONE_AXIS:
                if a.size or name != "average":
                    check("cpu", name, a, axis, ulps=8)
            for q in (0.3, 1, [0.1, 0.5], np.float32([0.7])):
                check("cpu", "quantile", a, q, axis)
                check("cpu", "nanquantile", a, q, axis)
        check("cpu", "nan_to_num", a)


def test_where_initial_ddof_and_out(device, holes):
    kept = np.arange(6) % 3 > 0
    for name in ("nansum", "nanprod", "nanmin", "nanmax"):
        check(device, name, holes, 2, ulps=16, where=kept, initial=0.5)
    check(device, "nanmax", holes, where=kept)
    check(device, "nanmin", holes[:, :0], 1, initial=3)
    check(device, "nanmean", holes, 2, ulps=16, where=kept)
    check(device, "nanmean", holes, dtype=int)
    check(device, "nanvar", holes, 2, ulps=16, ddof=4)
    check(device, "nanstd", holes, 2, ulps=16, where=kept, correction=1, mean=np.ones((4, 5, 1)))
    x = rd.asarray(holes, device=device)
    for out in (np.zeros((4, 6)), rd.zeros((4, 6), device=device)):
        assert rd.nanmedian(x, 1, out) is out
        np.testing.assert_array_equal(np.asarray(out), np.nanmedian(holes, 1))
    with pytest.raises(ValueError, match="out has shape"):
        rd.median(x, 1, np.zeros((2, 4, 6)))


def test_extremes_of_large_arrays(rng):
    a = np.where(rng.random((37, 7, 1201)) < 0.9, np.nan, rng.normal(size=(37, 7, 1201)))
    for axis in (None, 0, 1, 2, (1, 2)):
        check("cpu", "nanmax", a, axis)
    check("cpu", "nanmin", a, 0, keepdims=True)
    check("cpu", "nanmin", np.where(a > 2, np.nan, rng.normal(size=a.shape)), 0)


@pytest.mark.parametrize("method", METHODS)
def test_quantile_methods(device, holes, method):
    q = np.linspace(0, 1, 25)
    check(device, "quantile", holes, q, 2, method=method)
    check(device, "nanquantile", holes, q, 2, method=method)
    check(device, "nanpercentile", holes, 35, method=method, keepdims=True)
    check(device, "percentile", holes[0], [[10, 50]], (1, 0), method=method)


def test_quantiles_of_long_rows(rng):
    for a in (rng.normal(size=(3, 5000)).astype("f4"), rng.integers(0, 2**62, (3, 5001))):
        for axis in (None, 0, 1):
            check("cpu", "median", a, axis)
            check("cpu", "percentile", a, [1, 50, 99.9], axis)


def test_a_quantile_between_distant_integers_does_not_overflow():
    assert rd.quantile(np.array([-100, 100], "int8"), 0.25) == -50


def test_weighted_quantiles(device, rng, holes):
    options = {"method": "inverted_cdf", "weights": rng.integers(0, 3, holes.shape) + np.eye(5, 6)}
    for name in ("quantile", "nanquantile"):
        for axis in (None, 2):
            check(device, name, holes, [0, 0.3, 1], axis, **options)
    for weights in ([0, 1, 2, 0, 1, 0], [0] * 6, [-1] + [1] * 5, [1, 2]):
        check(device, "quantile", holes[0], [0, 0.5], 1, method="inverted_cdf", weights=weights)


def test_no_quantiles(device):
    assert rd.percentile(rd.ones((2, 3), "int64", device=device), [], 1).shape == (0, 2)


def test_bad_quantiles():
    for options in ({"q": 1.5}, {"q": np.nan}, {"method": "best"}, {"weights": [1, 1]}):
        check("cpu", "quantile", np.ones(2), **{"q": 0.5} | options)


def test_average_and_covariance(device, rng):
    a, w = rng.normal(size=(3, 8)), rng.random(8)
    for options in ({"axis": 1}, {"axis": 0}, {}):
        check(device, "average", a, ulps=16, weights=w, returned=True, **options)
    check(device, "average", a, (1, 0), a.T**2, ulps=16, keepdims=True)
    check(device, "average", a, 1, np.zeros(8))
    check(device, "average", a, 0, ulps=16, returned=True)
    counts = np.arange(8)
    for options in (
        *({}, {"rowvar": False}, {"y": w, "bias": True}, {"ddof": 9}, {"ddof": 0.5}),
        *({"fweights": counts}, {"aweights": w}, {"fweights": counts, "aweights": w, "ddof": 2}),
        *({"fweights": w}, {"aweights": -w}, {"aweights": w[1:]}),
    ):
        check(device, "cov", a, ulps=64, **options)
    for x in (a, a[0], a[:0], a[:, :1], a + 1j * a[::-1] ** 2):
        check(device, "cov", x, ulps=64)
        check(device, "corrcoef", x, ulps=64)


def test_nan_to_num(device, rng):
    for dtype in ("float32", "complex128"):
        a = random_array(rng, (9, 9), dtype, special=True)
        check(device, "nan_to_num", a)
        check(device, "nan_to_num", a, nan=1, posinf=2, neginf=-3)
        x = rd.array(a, device=device)
        assert rd.nan_to_num(x, copy=False) is x
        np.testing.assert_array_equal(x.numpy(), np.nan_to_num(a))


@pytest.mark.parametrize("bins", ["auto", "fd", "doane", "scott", "rice", "sturges", "sqrt"])
def test_estimators(device, rng, bins):
    a = rng.exponential(size=700)
    for x in (a, a.astype("f4"), (a * 3).astype(int), a[:1], a[:0]):
        check(device, "histogram", x, bins)
        check(device, "histogram_bin_edges", x, bins, (0.5, 4))


def test_stones_estimator(rng):
    check("cpu", "histogram", rng.normal(size=500), "stone")


def test_grids(device, rng):
    points, edges = rng.normal(size=(17_000, 3)), [-2, -1.5, 0, 0.1, 3]
    check(device, "histogramdd", points, (3, edges, 5), [(-1, 1), None, None])
    x, y, w = points[:500].T
    check(device, "histogramdd", points[:500], 4, ulps=16, density=True)
    check(device, "histogramdd", x)
    for bins in (6, (2, 3), edges, (edges, 4), 0, (2, [1, 0])):
        check(device, "histogram2d", x, y, bins, ulps=16, weights=w)
    check(device, "histogram2d", x, y[1:])
    check(device, "histogram2d", x[:0], y[:0])


def test_digitize(device):
    x = np.array([[-1, 0, 0.5], [1, 3, np.nan]])
    for bins in ([0, 1, 1, 3], [3.0, 1, 0], [1, 1], [], [0, 2, 1]):
        check(device, "digitize", x, bins)
        check(device, "digitize", x, bins, right=True)


def test_a_ragged_is_told_to_use_its_methods():
    r = rd.Ragged.from_list([[1.0, np.nan], []])
    for name in REDUCTIONS:
        with pytest.raises(TypeError, match=f"{name}: .* use its own methods"):
            getattr(rd, name)(r)
    assert rd.nan_to_num(r).tolist() == [[1, 0], []]
