"""Sorts and searches against NumPy, on lengths and patterns that select each of their methods."""

import numpy as np
import pytest
import raddle as rd
from support.oracle import assert_equal

pytestmark = pytest.mark.sweep

INTEGERS = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"]
DTYPES = [*map(np.dtype, [*INTEGERS, "f2", "f4", "f8"]), np.dtype(rd.bfloat16)]
every_dtype = pytest.mark.parametrize("dtype", DTYPES, ids=str)


def is_float(dtype):
    return dtype.kind not in "biu"


def wide(a):
    """Returns the same values in a dtype that NumPy sorts correctly."""
    return a.astype("f4") if is_float(a.dtype) and a.itemsize == 2 else a


def any_bits(rng, size, dtype):
    if dtype.kind == "b":
        return rng.random(size) < 0.5
    return rng.integers(0, 256, size * dtype.itemsize, "u1").view(dtype)


def extremes(dtype):
    if is_float(dtype):
        return np.array([0.0, -0.0, np.nan, -np.nan, np.inf, -np.inf, 1, -1]).astype(dtype)
    least, greatest = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return np.array([least, least + 1, 0, 1, greatest - 1, greatest], dtype)


def ascending(a):
    return a[np.argsort(wide(a))]


def patterns(rng, size, dtype):
    """Yields vectors of `size` elements, with their names."""
    bits, steps, special = any_bits(rng, size, dtype), np.arange(size), extremes(dtype)
    rising, few = ascending(bits), rng.choice(bits[:7], size)
    yield "any bits", bits
    yield "extremes", rng.choice(special, size)
    yield "narrow range", rng.integers(0, 100, size).astype(dtype)
    yield "ids", rng.integers(0, 5000, size).astype(dtype)
    yield "constant", np.full(size, rng.choice(special))
    yield "frequent and rare", np.where(rng.random(size) < 0.97, few, bits)
    yield "one outlier", np.where(steps == size // 3, bits, bits[0])
    yield "ascending", rising
    yield "descending", rising[::-1].copy()
    yield "descending with ties", ascending(few)[::-1].copy()
    yield "nearly ascending", np.where(steps == size // 2 + 1, rising[0], rising)
    yield "organ pipe", np.concatenate([rising[::2], rising[1::2][::-1]])
    runs = np.array_split(rng.choice(bits[: size // 4 + 1], size), rng.integers(2, 20))
    yield "runs", np.concatenate([ascending(run) for run in runs])
    yield "periodic", bits[steps % 64]
    if dtype.kind != "b":
        unsigned, width = f"u{dtype.itemsize}", 8 * dtype.itemsize
        shifts = rng.integers(0, width, size).astype(unsigned)
        yield "every magnitude", (bits.view(unsigned) >> shifts).view(dtype)
        # Keys that agree in their leading bits defeat a sort by those bits alone.
        centres = rng.choice(bits[: rng.choice([3, 300])], size).view(unsigned)
        yield "clusters", (centres ^ (bits.view(unsigned) >> (width - width // 5))).view(dtype)


def check_sorts(a, device, descending, name):
    keys = wide(a)
    if descending:
        keys = -keys if is_float(a.dtype) else ~keys
    order, x = np.argsort(keys, stable=True), rd.asarray(a, device=device)
    ours = np.asarray(rd.argsort(x, descending=descending).to_device("cpu"))
    assert np.array_equal(ours, order), (name, a.shape)
    ours = np.asarray(rd.sort(x, descending=descending).to_device("cpu"))
    expected = np.take_along_axis(a, order, -1)
    assert ours.dtype == a.dtype
    assert np.array_equal(wide(ours), wide(expected), equal_nan=True), (name, a.shape)
    if is_float(a.dtype):
        # Equality does not show whether the signs of zeros and the bits of NaNs were kept.
        bits = f"u{a.itemsize}"
        assert np.array_equal(np.sort(ours.view(bits)), np.sort(a.view(bits))), (name, a.shape)


@every_dtype
def test_short_rows(target, rng, dtype):
    for length in [*range(1, 35), 47, 63, 64, 65, 127, 128, 129, 255, 256, 257, 512, 513, 1024]:
        rows = np.stack([row for _, row in patterns(rng, length, dtype)])
        check_sorts(rows, target, rng.random() < 0.3, "rows")


@every_dtype
def test_long_vectors(target, rng, dtype):
    for size, share in [
        (1025, 1),
        (rng.integers(4100, 6000), 1),
        (rng.integers(33000, 40000), 0.5),
    ]:
        for name, a in patterns(rng, size, dtype):
            if rng.random() < share:
                check_sorts(a, target, rng.random() < 0.3, name)


@pytest.mark.parametrize("dtype", ["u1", "f2", "i4", "f8"])
def test_sorts_give_the_same_bits_on_any_threads_and_level(rng, dtype):
    levels = rd.simd_levels()
    for name, a in patterns(rng, 140_001, np.dtype(dtype)):
        rows = a if rng.random() < 0.7 else a.reshape(3, -1)
        check_sorts(rows, "cpu", False, name)
        x = rd.asarray(rows, device="cpu")
        expected = [np.asarray(f(x)).tobytes() for f in (rd.sort, rd.argsort)]
        for threads in (1, 2, 3, 16, 64):
            rd.set_num_threads(threads)
            rd.set_simd_level(levels[rng.integers(len(levels))])
            assert [np.asarray(f(x)).tobytes() for f in (rd.sort, rd.argsort)] == expected, name


@pytest.mark.parametrize("threads", [2, 16, 64])
def test_sorts_that_take_several_rounds_of_splitting(rng, threads):
    rd.set_num_threads(threads)
    for name, a in patterns(rng, 800_003, np.dtype("i4")):
        assert np.array_equal(rd.sort(rd.asarray(a, device="cpu")), np.sort(a)), name


def test_strided_sorts(device, rng):
    a = rng.integers(-50, 50, (300, 70)).astype("f4")
    x = rd.asarray(a, device=device)
    for key in [np.s_[::-1, ::2], np.s_[::3, ::-1], np.s_[:, 5]]:
        for axis in (0, -1):
            assert_equal(rd.sort(x[key], axis), np.sort(a[key], axis))
            assert_equal(rd.argsort(x[key], axis), np.argsort(a[key], axis, stable=True))


def with_extremes(rng, size, dtype):
    special = rng.choice(extremes(dtype), size)
    return np.where(rng.random(size) < 0.1, special, any_bits(rng, size, dtype))


@every_dtype
def test_searchsorted(target, rng, dtype):
    for size in (1, 2, 7, 8, 9, 16, 17, 32, 33, 64, 257, 1024, 4099, 20_000):
        table = ascending(with_extremes(rng, size, dtype))
        queries = np.concatenate([rng.choice(table, 400), with_extremes(rng, 400, dtype)])
        x = rd.asarray(table, device=target)
        stepped = rd.asarray(table.repeat(3), device=target)[::3]
        backwards = rd.asarray(table[::-1].copy(), device=target)[::-1]
        for ours, step in [(x, 1), (x, 11), (stepped, 1), (stepped, 90), (backwards, 90)]:
            for side in ("left", "right"):
                expected = np.searchsorted(wide(table), wide(queries[::step]), side)
                assert_equal(rd.searchsorted(ours, queries[::step], side), expected)


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "f2"])
def test_many_more_elements_than_the_dtype_has_values(rng, dtype):
    a = with_extremes(rng, 2**19 + 3, np.dtype(dtype))
    x = rd.asarray(a, device="cpu")
    assert np.array_equal(rd.sort(x), np.sort(wide(a)), equal_nan=True)
    table = ascending(a[:20])
    for side in ("left", "right"):
        assert_equal(rd.searchsorted(table, x, side), np.searchsorted(wide(table), wide(a), side))


def test_searchsorted_does_not_copy_a_strided_array(device):
    huge = rd.broadcast_to(rd.asarray(5, device=device), (2**40,))
    assert rd.searchsorted(huge, [4, 5, 6], "right").tolist() == [0, 2**40, 2**40]


@every_dtype
def test_isin(target, rng, dtype):
    narrow = rng.integers(0, 120, 9001).astype(dtype)
    only_nans = np.full(9001, np.nan if is_float(dtype) else 1).astype(dtype)
    for pool in (with_extremes(rng, 9001, dtype), narrow, only_nans):
        a = np.concatenate([pool, extremes(dtype)])
        x = rd.asarray(a, device=target)
        for count in (1, 3, 8, 9, 70, 5000):
            members = rng.choice(pool, count)
            assert_equal(rd.isin(x, members), np.isin(wide(a), wide(members)))


@pytest.mark.parametrize("dtype", ["?", "u1", "i4", "i8", "f2", "f4"])
def test_isin_with_members_of_a_wider_dtype(device, rng, dtype):
    a = rng.choice([0, 1, 2, 44, 255, 0.1], 10_000).astype(dtype)
    for members in ([1, 300, -1, 2**32 + 2], [0.1, 2.5, 44.0, np.nan, 1e300, -0.0], [1j, 2], [256]):
        assert_equal(rd.isin(rd.asarray(a, device=device), members), np.isin(a, members))


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i4", "u8", "f4"])
def test_unique(device, rng, dtype):
    for name, a in patterns(rng, 3000, np.dtype(dtype)):
        x = rd.asarray(a.reshape(3, -1), device=device)
        values, first, inverse, counts = np.unique(a, True, True, True, equal_nan=False)
        inverse = inverse.reshape(3, -1)
        for results, expected in [
            (rd.unique_all(x), [values, first, inverse, counts]),
            (rd.unique_inverse(x), [values, inverse]),
            (rd.unique_counts(x), [values, counts]),
        ]:
            for ours, theirs in zip(results, expected, strict=True):
                np.testing.assert_array_equal(ours.to_device("cpu"), theirs, name, strict=True)
