"""Sorts, top-k, ranks, distinct values and quantiles of each list."""

import numpy as np
import pytest
import raddle as rd
from support.list_oracle import (
    MIXED_LENGTHS,
    REAL_DTYPES,
    SHORT_LENGTHS,
    assert_lists,
    ragged_of,
    random_lists,
    stable_order,
)

METHODS = ["linear", "lower", "higher", "nearest", "midpoint"]


def check_sorts(lists, device, ks=(3,)):
    r = ragged_of(lists, device)
    for descending in (False, True):
        orders = [stable_order(own, descending) for own in lists]
        ordered = [np.take_along_axis(*pair, 0) for pair in zip(lists, orders, strict=True)]
        assert_lists(r.argsort(descending=descending), orders)
        assert_lists(r.sort(descending=descending), ordered)
    for k in ks:
        values, positions = r.top_k(k)
        assert_lists(positions, [order[:k] for order in orders])
        assert_lists(values, [own[:k] for own in ordered])


def check_statistics(lists, device, fractions=(0.3,)):
    r = ragged_of(lists, device)
    distinct = [np.unique(own) for own in lists]
    assert_lists(r.unique(), distinct)
    assert r.nunique().tolist() == [len(own) for own in distinct]
    dtype = r.dtype if r.dtype.kind == "f" else np.dtype(float)
    # `sort` puts a NaN last, and `lower` and `higher` need no arithmetic.
    ordered = [np.sort(own).astype(dtype) if len(own) else np.array([7], dtype) for own in lists]
    ordered = [own[-1:] if np.isnan(own[-1]) else own for own in ordered]
    for q in fractions:
        for method, rounded in ("lower", np.floor), ("higher", np.ceil):
            expected = np.array([own[int(rounded(q * (len(own) - 1)))] for own in ordered])
            actual = r.quantile(q, method=method, empty=7).numpy()
            np.testing.assert_array_equal(actual, expected, strict=True)
    middles = [own[[(len(own) - 1) // 2, len(own) // 2]].astype(np.longdouble) for own in ordered]
    expected = np.array([own.mean() for own in middles]).astype(dtype)
    np.testing.assert_array_equal(r.median(empty=7).numpy(), expected, strict=True)


@pytest.mark.parametrize("dtype", ["int8", "float32", "int64"])
def test_every_length_class(target, rng, dtype):
    lists = random_lists(rng, rng.permutation(MIXED_LENGTHS), dtype)
    check_sorts(lists, target, ks=(0, 1, 3, 100, 10**30))
    check_statistics(lists, target, fractions=(0, 0.3, 1))


@pytest.mark.sweep
@pytest.mark.parametrize("dtype", REAL_DTYPES)
def test_every_dtype(device, rng, dtype):
    lists = random_lists(rng, [*MIXED_LENGTHS, 5000, 70_000], dtype)
    check_sorts(lists, device)
    check_statistics(lists, device)


@pytest.mark.parametrize("dtype", ["int16", "float32", "float64"])
def test_many_short_lists_of_each_length(target, rng, dtype):
    lengths = rng.permutation([*range(140), *rng.geometric(1 / 4, 300), *[128] * 17])
    lists = random_lists(rng, lengths, dtype)
    r = ragged_of(lists, target)
    assert_lists(r.sort(), [np.sort(own) for own in lists])
    check_statistics(lists, target)


def test_lists_that_are_too_long_for_a_work_group(device, rng):
    lists = random_lists(rng, [3, 2400, 0, 2305, 4000, 300, 9000, 2304], "float32")
    check_sorts(lists, device)
    # The signs of zeros are in the same order as in an array's sort.
    zeros = [np.where(rng.random(length) < 0.5, 0.0, -0.0) for length in (9, 300, 2400, 2500)]
    signs = np.signbit(ragged_of(zeros, device).sort().values.numpy())
    assert signs.tolist() == np.concatenate([np.signbit(rd.sort(own)) for own in zeros]).tolist()


@pytest.mark.parametrize("threads", [1, 4])
@pytest.mark.parametrize(
    "pattern",
    [
        lambda rng, n: rng.standard_normal(n),
        lambda rng, n: np.arange(n, dtype="float32"),
        lambda rng, n: np.arange(n)[::-1] % 1000,
        lambda rng, n: rng.choice([-(2**62), 5, 2**62], n),
        lambda rng, n: rng.choice(rng.integers(0, 2**62, 9000), n),
        lambda rng, n: np.where(np.arange(n) == n // 3, np.nan, 1.0),
    ],
)
def test_one_huge_list_among_many_empty_ones(rng, pattern, threads):
    rd.set_num_threads(threads)
    lengths = [*rng.poisson(0.1, 1500), 300_000, *rng.poisson(3, 500)]
    lists = [pattern(rng, length) for length in lengths]
    check_sorts(lists, "cpu", ks=(5, 3000, 20_000))
    check_statistics(lists, "cpu", fractions=(0, 0.999))
    _, dense, counts = np.unique(lists[1500], return_inverse=True, return_counts=True)
    r = ragged_of(lists, "cpu")
    np.testing.assert_array_equal(r.rank("dense")[1500], dense + 1)
    np.testing.assert_array_equal(r.rank()[1500], (counts.cumsum() - (counts - 1) / 2)[dense])


@pytest.mark.parametrize("middle", [0, 2**40, 2**63 - 2**31, -(2**63)])
@pytest.mark.parametrize("spread", [2**31 - 1, 2**31, 2**32])
def test_wide_integers_that_are_close_together(middle, spread):
    values = (np.array([0, spread, -spread, 1, -1, -spread - 1, 0]) + np.int64(middle))[:, None]
    check_sorts([values, values[:3]], "cpu")


@pytest.mark.parametrize("row_shape", [(3,), (2, 1, 2), (0,)])
def test_each_column_is_ordered_on_its_own(device, rng, row_shape):
    lists = random_lists(rng, SHORT_LENGTHS, "float32", row_shape)
    check_sorts(lists, device)
    r = ragged_of(lists, device)
    for column in np.ndindex(row_shape):
        key = (slice(None), *column)
        alone = rd.Ragged(r.values[key], r.segments)
        np.testing.assert_array_equal(r.rank().values[key].numpy(), alone.rank().values.numpy())
        for method, options in ("nunique", {}), ("median", {"empty": 0}):
            ours, theirs = getattr(r, method)(**options)[key], getattr(alone, method)(**options)
            np.testing.assert_array_equal(ours.numpy(), theirs.numpy())


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize("dtype", ["float32", "int64"])
def test_ranks(device, rng, dtype, descending):
    lists = random_lists(rng, [*SHORT_LENGTHS, 300, 1100], dtype)
    expected = {method: [] for method in ("average", "min", "max", "dense", "ordinal")}
    for own in lists:
        ordinal = np.argsort(stable_order(own, descending)) + 1
        ties = (own[:, None] == own) | (np.isnan(own)[:, None] & np.isnan(own))
        least = np.where(ties, ordinal, len(own)).min(axis=1, initial=len(own))
        greatest = least + ties.sum(axis=1) - 1
        dense = np.unique(least, return_inverse=True)[1] + 1
        ranks = (least + greatest) / 2, least, greatest, dense, ordinal
        for method, own_ranks in zip(expected, ranks, strict=True):
            expected[method].append(own_ranks)
    for method, ranks in expected.items():
        assert_lists(ragged_of(lists, device).rank(method, descending=descending), ranks)


@pytest.mark.parametrize("method", METHODS)
def test_quantiles_match_numpy(device, rng, method):
    lists = [rng.standard_normal((length, 2)) for length in SHORT_LENGTHS]
    r, fractions, empty = ragged_of(lists, device), [0, 0.1, 0.5, 0.75, 1], [5.0, 6.0]
    expected = [
        np.quantile(own if len(own) else [empty], fractions, 0, method=method) for own in lists
    ]
    expected = np.moveaxis(expected, 1, -1)
    together = r.quantile(fractions, method=method, empty=empty).numpy()
    np.testing.assert_allclose(together, expected)
    for nth, q in enumerate(fractions):
        actual = r.quantile(q, method=method, empty=empty).numpy()
        np.testing.assert_allclose(actual, expected[..., nth], strict=True)
        np.testing.assert_array_equal(actual, together[..., nth])


def test_quantiles_of_extreme_values(device):
    inf, big = np.inf, 1.5e308
    lists = [[1, inf], [-inf, 1], [inf, inf], [big, big], [-big, big], [5e-324], [1, np.nan, 2]]
    r = ragged_of([np.array(own) for own in lists], device)
    expected = [inf, -inf, inf, big, 0, 5e-324, np.nan]
    np.testing.assert_array_equal(r.median().numpy(), expected)
    np.testing.assert_array_equal(r.quantile(0.5).numpy(), expected)
    assert r.quantile(0.25, skipna=True)[-1] == 1.25


@pytest.mark.parametrize("lengths", [[], [0, 0]])
def test_no_values(device, lengths):
    r = rd.Ragged(rd.zeros(0, device=device), rd.Segments.from_lengths(lengths))
    for result in r.sort(), r.argsort(), r.rank(), r.unique(), *r.top_k(2):
        assert result.tolist() == [[]] * len(lengths)
    assert r.nunique().tolist() == r.quantile(0.2, empty=0).tolist() == lengths


@pytest.mark.parametrize(
    "convert",
    [
        lambda x: np.repeat(x[::-1], 2)[::-2],
        lambda x: x.astype(">f8"),
        lambda x: x.astype(rd.bfloat16),
        lambda x: np.frombuffer(b"\0" + x.tobytes(), offset=1),
    ],
    ids=["strided", "big-endian", "bfloat16", "misaligned"],
)
def test_data_as_users_hold_it(rng, convert):
    values = np.where(rng.random(400) < 0.1, np.nan, rng.integers(-9, 9, 400))
    segments = rd.Segments.from_lengths([0, 7, 300, 93])
    clean, held = (rd.Ragged(own, segments) for own in (values, convert(values)))
    for call in (
        lambda r: r.sort().values,
        lambda r: r.top_k(4)[0].values,
        lambda r: r.rank().values,
        lambda r: r.nunique(),
        lambda r: r.median(skipna=True, empty=0),
        lambda r: r.rolling(4, "median").values,
        lambda r: r.rolling(4, "sum").values,
        lambda r: r.diff().cummin().shift().values,
    ):
        np.testing.assert_array_equal(call(held).astype(float).numpy(), call(clean).numpy())


def test_nested_lists_are_ordered_innermost(device):
    inner = rd.Ragged.from_list([[3, 1, 3], [], [2, 5]], device=device)
    r = rd.Ragged(inner, rd.Segments.from_lengths([2, 0, 1]))
    assert r.sort().tolist() == [[[1, 3, 3], []], [], [[2, 5]]]
    assert r.top_k(1)[1].tolist() == [[[0], []], [], [[1]]]
    assert r.unique().tolist() == [[[1, 3], []], [], [[2, 5]]]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda r: r.top_k(-1), ValueError, "top_k: k is -1, but must be at least 0"),
        (lambda r: r.top_k(1.5), TypeError, "top_k: .*float"),
        (lambda r: r.rank("first"), ValueError, 'rank: "first" is not a method; choose from'),
        (lambda r: r.quantile(1.5), ValueError, "quantile: q is 1.5, but must be from 0 to 1"),
        (lambda r: r.quantile(np.nan), ValueError, "q is NaN"),
        (lambda r: r.quantile(0.5, method="cubic"), ValueError, '"cubic" is not a method'),
        (lambda r: r.quantile(0.5), ValueError, "segment 1 is empty and has no quantile"),
        (lambda r: r.median(), ValueError, "segment 1 is empty and has no median; pass empty="),
        (lambda r: (r * 1j).sort(), TypeError, "sort: the values must be real, not complex128"),
        (lambda r: rd.Ragged([[1, 2]] * 2, r.segments).unique(), ValueError, r"shape \(2,\)"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call(rd.Ragged.from_list([[1, 2], []]))
