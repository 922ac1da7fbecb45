"""`add.at` and its like with `ordered=False`."""

import numpy as np
import pytest
import raddle as rd
from support.oracle import DTYPES, Twins, assert_equal, random_array

NAMES = ["add", "subtract", "multiply", "maximum", "minimum"]


def check(twins, name, key, values):
    twins.check_write(
        lambda x: getattr(rd, name).at(x, key, values, ordered=False),
        lambda a: getattr(np, name).at(a, key, values),
    )


def exact_values(rng, name, shape, dtype):
    """Returns values whose sums or products are exact, and so are the same in any order."""
    if name == "multiply":
        return rng.choice([1, -1, 2], shape, p=[0.6, 0.395, 0.005]).astype(dtype)
    return rng.integers(-2, 3, shape).astype(dtype)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(("dtype", "values_dtype"), [("f4", "f8"), ("f8", "f8"), ("i4", "i4")])
def test_exact_results_match_numpy(device, rng, name, dtype, values_dtype):
    count = 200_000 if device == "cpu" else 3000
    twins = Twins(np.ones(count // 100, dtype), device)
    ids = rng.integers(-(count // 100), count // 100 - 5, count)
    check(twins, name, ids, exact_values(rng, name, count, values_dtype))


@pytest.mark.sweep
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_dtype_and_key(device, rng, dtype):
    rows, columns = rng.integers(0, 500, (2, 30_000 if device == "cpu" else 300))
    for name, key in [("add", rows), ("maximum", (rows, columns % 4)), ("add", np.s_[::2])]:
        twins = Twins(np.ones((4, 500), dtype), device, lambda x: x.T[::-1])
        check(twins, name, key, exact_values(rng, name, twins.numpy[key].shape, dtype))


@pytest.mark.parametrize("name", ["maximum", "minimum"])
@pytest.mark.parametrize("ordered", [False, True])
def test_extremes_of_special_values(device, rng, name, ordered):
    specials = np.array([0.0, np.inf, np.nan, 1.0, 1e-40], "f4")
    specials = np.concatenate([specials, -specials])
    start, values = rng.choice(specials, 400), rng.choice(specials, (3, 400))
    x = rd.array(start, device=device)
    getattr(rd, name).at(x, np.tile(np.arange(400), 3), values.ravel(), ordered=ordered)
    expected = rd.asarray(start, device="cpu")
    for row in values:
        expected = getattr(rd, name)(expected, row)
    assert_equal(x, expected.numpy())


def test_a_float_sum_is_close(device, rng):
    count = 300_000 if device == "cpu" else 5000
    ids, values = rng.zipf(1.5, count) % 1000, random_array(rng, count, "f4")
    x = rd.zeros(1000, "f4", device=device)
    rd.add.at(x, ids, values, ordered=False)
    error = abs(x.numpy() - np.bincount(ids, values, 1000))
    assert (error <= 1e-5 * np.bincount(ids, abs(values), 1000)).all()


def test_a_bad_index_changes_nothing(device):
    x, ids = rd.zeros(10, device=device), np.arange(100_000) % 10
    ids[-1] = 10
    with pytest.raises(IndexError, match="index 10 is out of bounds"):
        rd.add.at(x, ids, 1.0, ordered=False)
    assert not x.any()
