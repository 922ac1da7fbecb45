"""Scans, differences, shifts and rolling windows along each list."""

import warnings

import numpy as np
import pytest
import raddle as rd
from support.list_oracle import REAL_DTYPES, SHORT_LENGTHS, assert_lists, ragged_of, random_lists
from support.segment_oracle import softmax

ROLLING = {
    **{op: getattr(np, op) for op in ("sum", "mean", "prod", "max", "min", "any", "all")},
    **{op: getattr(np, op) for op in ("var", "std", "median")},
    "count": lambda rows, axis: np.full(rows.shape[1:], len(rows)),
    "first": lambda rows, axis: rows[0],
    "last": lambda rows, axis: rows[-1],
}


def rolled(rows, window, op, **options):
    """Reduces each trailing window with NumPy."""
    model = np.asarray(ROLLING[op](np.ones((1, *rows.shape[1:]), rows.dtype), axis=0))
    windows = (rows[max(0, end - window) : end] for end in range(1, len(rows) + 1))
    results = [ROLLING[op](own, axis=0, **options) for own in windows]
    return np.array(results, model.dtype).reshape(rows.shape)


def with_rare_nans(rng, lengths, row_shape=()):
    lists = [rng.uniform(0.5, 1.5, (length, *row_shape)) for length in lengths]
    return [np.where(rng.random(own.shape) < 0.03, np.nan, own) for own in lists]


def check_extremes(lists, device):
    r = ragged_of(lists, device)
    assert_lists(r.cummax(), [np.maximum.accumulate(own) for own in lists])
    assert_lists(r.cummin(), [np.minimum.accumulate(own) for own in lists])


@pytest.mark.parametrize("row_shape", [(), (3,)])
def test_scans(device, rng, row_shape):
    lists = [rng.uniform(0.99, 1.01, (n, *row_shape)) for n in [*SHORT_LENGTHS, 300, 11_000]]
    r = ragged_of(lists, device)
    assert_lists(r.cumsum(), [own.cumsum(0) for own in lists], 1e-12)
    assert_lists(r.cumprod(), [own.cumprod(0) for own in lists], 1e-12)
    assert_lists(r.softmax(), [softmax(own) if len(own) else own for own in lists], 1e-12)
    walks = [(own - 1).cumsum(0) for own in lists]
    walks[-1][7000] = walks[-3][:] = np.nan
    check_extremes(walks, device)


@pytest.mark.sweep
@pytest.mark.parametrize("dtype", REAL_DTYPES)
def test_every_dtype(device, rng, dtype):
    lists = random_lists(rng, [*SHORT_LENGTHS, 300], dtype)
    check_extremes([*lists, *random_lists(rng, [11_000], dtype)], device)
    r = ragged_of(lists, device)
    assert_lists(r.diff(), [np.diff(own) for own in lists])
    for op in "max", "min", "any", *(("sum", "prod") if r.dtype.kind != "f" else ()):
        assert_lists(r.rolling(4, op), [rolled(own, 4, op) for own in lists])
    if r.dtype.kind != "f":
        assert_lists(r.cumprod(), [own.cumprod() for own in lists])
    small = [rng.integers(0, 100, len(own)).astype(dtype) for own in lists]
    for op in "mean", "std", "median":
        expected = [rolled(own, 4, op) for own in small]
        assert_lists(ragged_of(small, device).rolling(4, op), expected, 2e-3)


def test_complex_values(device):
    r = rd.Ragged.from_list([[1j, 2, 1j], [3]], device=device)
    assert r.cumprod().tolist() == [[1j, 2j, -2], [3]]
    assert r.rolling(2, "prod").tolist() == [[1j, 2j, 2j], [3]]
    assert r.rolling(2, "mean").tolist() == [[1j, 1 + 0.5j, 1 + 0.5j], [3]]
    for call in r.cummax, lambda: r.rolling(2, "min"):
        with pytest.raises(TypeError, match=r"real.*complex128"):
            call()


@pytest.mark.parametrize("row_shape", [(), (2,)])
@pytest.mark.parametrize("n", [0, 1, 2, 9, 10**30])
def test_shifts_and_differences(device, rng, n, row_shape):
    lists = random_lists(rng, SHORT_LENGTHS, "int16", row_shape)
    r, fill = ragged_of(lists, device), np.array([7, 8], "int16") if row_shape else 7
    kept = [max(len(own) - n, 0) for own in lists]
    pairs = [(own[:k], own[len(own) - k :]) for own, k in zip(lists, kept, strict=True)]
    fills = [np.full_like(own[k:], fill) for own, k in zip(lists, kept, strict=True)]
    both = list(zip(pairs, fills, strict=True))
    assert_lists(r.diff(lag=n), [later - earlier for earlier, later in pairs])
    assert_lists(r.shift(n, fill), [np.concatenate([pad, pair[0]]) for pair, pad in both])
    assert_lists(r.shift(-n, fill), [np.concatenate([pair[1], pad]) for pair, pad in both])


@pytest.mark.parametrize("op", ROLLING)
@pytest.mark.parametrize("row_shape", [(), (2,)])
def test_rolling_windows(device, rng, op, row_shape):
    lists = with_rare_nans(rng, SHORT_LENGTHS, row_shape)
    r = ragged_of(lists, device)
    for window in 1, 2, 3, 8, 10**30:
        assert_lists(r.rolling(window, op), [rolled(own, window, op) for own in lists], 1e-12)


@pytest.mark.parametrize("op", ["sum", "max", "var", "median"])
@pytest.mark.parametrize("window", [5, 300, 6000])
def test_rolling_windows_of_long_lists(rng, op, window):
    lists = [rng.integers(0, 50, length).astype(float) for length in (3, 40_000, 0, 700)]
    lists[1][20_000] = np.nan
    actual = ragged_of(lists, "cpu").rolling(window, op)
    for nth, own in enumerate(lists):
        ends = [*range(min(len(own), 3)), *range(3, len(own), 97)]
        expected = [ROLLING[op](own[max(0, end + 1 - window) : end + 1]) for end in ends]
        np.testing.assert_allclose(actual[nth].numpy()[ends], expected, 1e-10)
    assert rd.isnan(actual.values).sum() == window


def test_a_huge_value_leaves_no_trace_after_its_windows(device):
    r = rd.Ragged.from_list([[1e300, 1, 2, np.inf, 1e-9, 2e-9, 4e-9]], device=device)
    assert r.rolling(2, "sum").tolist() == [
        [1e300, 1e300, 3, np.inf, np.inf, 1e-9 + 2e-9, 2e-9 + 4e-9]
    ]
    assert r.rolling(2, "std")[0][2] == 0.5


def test_rolling_float32_is_accurate_far_from_zero(device, rng):
    values = (1e6 + rng.standard_normal(1200)).astype("float32")
    r = ragged_of([values], device)
    for op, options in ("mean", {}), ("std", {"ddof": 1}):
        with warnings.catch_warnings(action="ignore"):
            expected = rolled(values.astype(float), 500, op, **options).astype("float32")
        assert_lists(r.rolling(500, op, **options), [expected], 2e-7)


@pytest.mark.parametrize("lengths", [[], [0, 0]])
def test_no_values(device, lengths):
    r = rd.Ragged(rd.zeros(0, device=device), rd.Segments.from_lengths(lengths))
    for result in (
        r.cummax(),
        r.cumprod(),
        r.diff(),
        r.shift(),
        *(r.rolling(3, op) for op in ROLLING),
    ):
        assert result.tolist() == [[]] * len(lengths)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda r: r.rolling(0, "sum"), ValueError, "rolling: window is 0, but must be at least 1"),
        (lambda r: r.rolling(2, "argmax"), ValueError, "argmax has no rolling form; choose from"),
        (lambda r: r.rolling(2, "sum", ddof=1), ValueError, "sum takes no ddof"),
        (lambda r: r.diff(lag=-1), ValueError, "diff: lag is -1"),
        (lambda r: r.shift(1, np.nan), ValueError, "shift: .*NaN"),
        (lambda r: r.shift(1, 2**70), OverflowError, "shift: .*int64"),
        (lambda r: r.shift(1, [1, 2]), ValueError, "shift: .*shape"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call(rd.Ragged.from_list([[1, 2], [3]]))
