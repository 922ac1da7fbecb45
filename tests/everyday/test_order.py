"""Partitions, sorts by several keys, distinct rows and sets, against NumPy."""

import numpy as np
import pytest
import raddle as rd
from support.oracle import DTYPES, NUMPY_DTYPES, REAL, assert_equal, check, random_array
from support.values import LAYOUTS, comparable, with_rare_extremes

SETS = ["intersect1d", "union1d", "setdiff1d", "setxor1d"]


def dtypes_for(device, dtypes):
    """A GPU compiles kernels for each dtype, and these functions add none of their own."""
    return dtypes if device == "cpu" else [np.dtype("float32")]


def assert_same_values(actual, expected, device):
    """Compares arrays or tuples of them. Either zero may stand for both in a sorted result."""
    pairs = zip(actual, expected, strict=True) if type(expected) is tuple else [(actual, expected)]
    for ours, theirs in pairs:
        assert ours.device == device
        np.testing.assert_array_equal(ours.numpy(), theirs, strict=True)


def check_partitions(x, ours, kth, axis=-1):
    """Each part, sorted on its own, must equal that part of a stable sort."""
    values, order = rd.partition(ours, kth, axis), rd.argpartition(ours, kth, axis)
    assert (values.dtype, order.dtype) == (x.dtype, np.int64)
    assert values.device == order.device == ours.device
    x, axis = (x.ravel(), 0) if axis is None else (x, axis)
    x, values, order = (
        np.moveaxis(comparable(own), axis, -1) for own in (x, values.numpy(), order.numpy())
    )
    stable = np.argsort(x, stable=True)
    ascending, places = np.take_along_axis(x, stable, -1), np.ravel(kth) % x.shape[-1]
    cuts = np.unique([places, places + 1])
    for actual, expected in [(values, ascending), (order, stable)]:
        for own, theirs in zip(*(np.split(a, cuts, -1) for a in (actual, expected)), strict=True):
            np.testing.assert_array_equal(np.sort(own), np.sort(theirs))


def test_partition_along_any_axis(device):
    rng = np.random.default_rng(0)
    for dtype in dtypes_for(device, DTYPES):
        x = random_array(rng, (3, 140, 2), dtype, special=dtype.kind != "c")
        ours = LAYOUTS["F" if device == "cpu" else "C"](x, device)
        for kth, axis in [(70, 1), ([-1, 3, 4, 3, 90], -2), (0, 0), ((5, 600), None)]:
            check_partitions(x, ours, kth, axis)


@pytest.mark.parametrize("level", rd.simd_levels())
def test_partition_of_long_rows(level):
    rd.set_simd_level(level)
    rng = np.random.default_rng(1)
    for nth, dtype in enumerate(REAL):
        shape = (70_001,) if nth % 2 else (2, 1500)
        ties = with_rare_extremes(rng, shape, dtype, 0.5)
        for x in random_array(rng, shape, dtype, special=True), ties:
            for kth in -1, shape[-1] // 2, rng.integers(shape[-1], size=4):
                check_partitions(x, rd.asarray(x), kth)


def test_partition_of_complex_numbers_whose_real_parts_do_not_decide():
    x = random_array(np.random.default_rng(7), 1500, complex)
    with_nan = np.where(x == x[x.real.argmin()], complex(-99, np.nan), x)
    for own in x, x.real.round() + 1j * x.imag, with_nan:
        check_partitions(own, rd.asarray(own), 700)


@pytest.mark.sweep
@pytest.mark.parametrize("dtype", ["uint32", "int64", "float32", "float64"])
def test_partition_of_patterns(dtype):
    ramp = np.arange(66_000)
    limit = np.iinfo(dtype).max if "int" in dtype else np.nan
    for pattern in ramp, ramp[::-1], ramp % 2, ramp * 0, abs(ramp - 33_000), np.full(66_000, limit):
        x = pattern.astype(dtype)
        for kth in 0, 33_000, [32_999, 33_000, -1], range(0, 66_000, 3000):
            check_partitions(x, rd.asarray(x), kth)


def test_partition_does_not_depend_on_the_thread_count():
    x = rd.asarray(np.random.default_rng(2).integers(50_000, size=(2, 200_000)) / 2)
    for function in rd.partition, rd.argpartition:
        for kth in 70_000, [5, 100_000]:
            results = set()
            for threads in 1, 3, 8:
                rd.set_num_threads(threads)
                results.add(function(x, kth).numpy().tobytes())
            assert len(results) == 1


@pytest.mark.parametrize(
    "call",
    [
        lambda f: f([3, 1], 2),
        lambda f: f([3, 1], [0, -3]),
        lambda f: f([3, 1], 1.0),
        lambda f: f([3, 1], [[0]]),
        lambda f: f([3, 1], True),
        lambda f: f([3, 1], 0, axis=1),
        lambda f: f([3, 1], 0, kind="quick"),
        lambda f: f([3, 1], 0, order="a"),
        lambda f: f([3, 1], rd.asarray(0)),
        lambda f: f(3, 0),
        lambda f: f(3, 0, None),
        lambda f: f(np.zeros((2, 0)), 5),
    ],
)
def test_partition_arguments(call):
    check(lambda: call(rd.partition), lambda: call(np.partition))
    check(lambda: call(rd.argpartition), lambda: call(np.argpartition))


def test_lexsort_follows_the_device_of_any_key(device):
    keys = with_rare_extremes(np.random.default_rng(8), (3, 400), "float32", 0.3)
    mixed = keys[0], rd.asarray(keys[1], device=device), keys[2]
    assert_same_values(rd.lexsort(mixed), np.lexsort(keys), device)


def test_lexsort_of_mixed_dtypes():
    rng = np.random.default_rng(3)
    for dtype in NUMPY_DTYPES:
        for shape, axis in [((3000,), -1), ((40, 3), 0)]:
            own = with_rare_extremes(rng, shape, dtype, 0.3)
            keys = [rng.integers(-2, 2, shape), own, rng.integers(3, size=shape), own.real > 0]
            mixed = (rd.asarray(keys[0]), keys[1], keys[2].tolist(), keys[3])
            assert_equal(rd.lexsort(mixed, axis), np.lexsort(keys, axis))


def test_lexsort_of_integers_that_overflow_one_key():
    rng = np.random.default_rng(4)
    wide = rng.choice([-(2**30), 5, 2**30 - 1], (7, 3000))
    for keys in wide, (wide + 2**30).astype("uint64") + np.uint64(2**63 - 9), wide << 32:
        assert_equal(rd.lexsort(keys), np.lexsort(keys))


@pytest.mark.parametrize(
    ("keys", "axis"),
    [((), 0), (3, 0), ([3, 1], 0), (([1], [1, 2]), 0), (([2, 1],), 1), (([], []), 0)],
)
def test_lexsort_arguments(keys, axis):
    check(lambda: rd.lexsort(keys, axis), lambda: np.lexsort(keys, axis))


@pytest.mark.sweep
def test_unique_along_an_axis(device):
    rng = np.random.default_rng(5)
    for dtype in dtypes_for(device, NUMPY_DTYPES):
        for shape, axis in [((60, 2), 0), ((3, 60, 2), -2), ((60, 90), 0)]:
            # Copies of a few slices, with rare changes, differ only late.
            few = with_rare_extremes(rng, shape, dtype, 0.02)
            x = few.take(rng.integers(5, size=60), axis)
            x.flat[rng.integers(x.size, size=20)] = random_array(rng, 20, dtype, special=True)
            actual = rd.unique(rd.asarray(x, device=device), True, True, True, axis)
            # NumPy puts NaNs first here if they are float16, and last otherwise.
            wide = x.astype("float32") if dtype == "float16" else x
            values, *others = np.unique(wide, True, True, True, axis)
            assert_same_values(actual, (values.astype(dtype), *others), device)


@pytest.mark.parametrize("shape", [(0, 3), (3, 0), (0, 0), (1, 1), (4,), ()])
def test_unique_along_an_axis_of_few_elements(shape):
    x = np.full(shape, np.nan)
    for axis in 0, 1, -1:
        check(lambda a=axis: rd.unique(x, axis=a), lambda a=axis: np.unique(x, axis=a))
    if shape:
        options = {"return_counts": True, "axis": 0}
        assert_same_values(rd.unique(x, **options), np.unique(x, **options), "cpu")


@pytest.mark.sweep
def test_sets(device):
    rng = np.random.default_rng(6)
    for dtype in dtypes_for(device, NUMPY_DTYPES):
        x = random_array(rng, (8, 5), dtype, special=dtype.kind != "c")
        others = [np.concatenate([x[3], random_array(rng, 9, dtype), x[0]])]
        if device == "cpu":
            others += [[], 1, [0, 1, 2], np.float32([np.nan, 1, -0.0])]
        ours = rd.asarray(x, device=device)
        for y in others:
            for name in SETS:
                assert_same_values(getattr(rd, name)(ours, y), getattr(np, name)(x, y), device)
                assert_same_values(getattr(rd, name)(y, ours), getattr(np, name)(y, x), device)
            expected = np.intersect1d(x, y, return_indices=True)
            assert_same_values(rd.intersect1d(ours, y, return_indices=True), expected, device)


@pytest.mark.parametrize("name", ["intersect1d", "setdiff1d", "setxor1d"])
def test_sets_that_are_unique_already(name):
    x, y = [[9, 2], [7, 4]], [4, 1, 3]
    assert_equal(getattr(rd, name)(x, y, True), getattr(np, name)(x, y, True))
