"""The GPU's atomic and ordered scatters, with frequent indices and at the edges of their routes."""

import numpy as np
import pytest
import raddle as rd
from support.oracle import DTYPES, Twins, assert_equal, random_array

NAMES = ["add", "subtract", "multiply", "maximum", "minimum"]
UPDATES = [(name, d) for name in NAMES for d in DTYPES if (name, d.kind) != ("subtract", "b")]


def skewed(rng, count, targets):
    return rng.permutation(targets)[(rng.zipf(1.3, count) - 1) % targets]


def check(twins, name, key, values, ordered=True):
    twins.check_write(
        lambda x: getattr(rd, name).at(x, key, values, ordered=ordered),
        lambda a: getattr(np, name).at(a, key, values),
    )


@pytest.mark.parametrize("width", [1, 3, 8, 11])
@pytest.mark.parametrize("targets", [20, 70_000])
def test_runs_of_any_length_keep_index_order(gpu, rng, width, targets):
    """A work-item takes up to 32 updates, or 128 if specialized. A stage has 256 to 2048 rows."""
    lengths = [1, 2, 32, 33, 128, 129, 255, 256, 257, 512, 513, 2048, 2049]
    ids = rng.permutation(np.repeat(rng.choice(targets, len(lengths), replace=False), lengths))
    twins = Twins(random_array(rng, (targets, width), "f4"), gpu)
    check(twins, "add", ids, random_array(rng, (len(ids), width), "f4"))


def test_one_run_of_all_the_updates(gpu, rng):
    for targets in (1, 9000):
        twins = Twins(np.ones(targets, "f4"), gpu)
        check(twins, "add", np.full(5000, -1), random_array(rng, 5000, "f4"))


@pytest.mark.parametrize(("dtype", "values_dtype"), [("f4", "f8"), ("f8", "f4"), ("c8", "c8")])
def test_scalars_keep_index_order(gpu, rng, dtype, values_dtype):
    """A specialized sort moves these values along with their indices."""
    twins, ids = Twins(random_array(rng, 700, dtype), gpu), skewed(rng, 9000, 700).reshape(2, -1)
    check(twins, "add", ids, random_array(rng, ids.shape, values_dtype))


def test_the_last_of_many_wide_rows_wins(gpu, rng):
    ids, values = skewed(rng, 1500, 300), random_array(rng, (1500, 20), "f4")
    twins = Twins(np.zeros((300, 20), "f4"), gpu)
    twins.check_write(lambda x: x.__setitem__(ids, values), lambda a: a.__setitem__(ids, values))


def test_long_runs_with_casts_and_strides(gpu, rng):
    twins = Twins(random_array(rng, (5, 40, 6), "f4"), gpu, lambda x: x[::-2, :, ::2])
    ids = skewed(rng, 1500, 40).reshape(3, 500)
    check(twins, "add", np.s_[:, ids], random_array(rng, (500, 3), "f8"))


@pytest.mark.parametrize("targets", [3000, 2_000_000])
def test_the_last_of_many_writes_wins(gpu, rng, targets):
    ids, values = skewed(rng, 5000, 3000) * (targets // 3000), random_array(rng, 5000, "u1")
    twins = Twins(np.zeros(targets, "u1"), gpu)
    twins.check_write(lambda x: x.__setitem__(ids, values), lambda a: a.__setitem__(ids, values))


@pytest.mark.parametrize("shape", [(40,), (1024,), (5000,), (700, 4), (300, 5)], ids=str)
@pytest.mark.parametrize(
    ("name", "dtype"),
    [("add", "f4"), ("subtract", "i8"), ("maximum", "f4"), ("minimum", "i2"), ("add", "u1")],
)
def test_frequent_indices_with_atomics(gpu, rng, name, dtype, shape):
    """The shapes have a slot for every target, slots for some targets, and no slots."""
    ids = skewed(rng, 3001, shape[0])
    start, values = (rng.integers(-99, 99, s).astype(dtype) for s in (shape, (3001, *shape[1:])))
    check(Twins(start, gpu, lambda x: x[::-1]), name, ids, values, ordered=False)


def test_an_unordered_sum_keeps_the_sign_of_zero(gpu):
    x = rd.asarray(np.full(3, -0.0, "f4"), device=gpu)
    rd.add.at(x, [0] * 9 + [1], np.array([-0.0] * 9 + [0.0], "f4"), ordered=False)
    assert_equal(x, np.array([-0.0, 0.0, -0.0], "f4"))


@pytest.mark.parametrize("size", [7, 8])
def test_a_narrow_update_leaves_its_neighbours(gpu, rng, size):
    twins = Twins(random_array(rng, size, "i1"), gpu, lambda x: x[::2])
    check(twins, "add", rng.integers(0, 4, 100), random_array(rng, 100, "i1"))


@pytest.mark.sweep
@pytest.mark.parametrize(("name", "dtype"), UPDATES, ids=str)
def test_every_dtype_has_the_result_of_the_cpu(gpu, rng, name, dtype):
    ids, is_extreme = skewed(rng, 700, 48), name in ("maximum", "minimum")
    for ordered in (True, False):
        start, values = (random_array(rng, (n, 2), dtype, is_extreme) for n in (48, 700))
        if dtype.kind not in "biu" and not is_extreme and (name == "multiply" or not ordered):
            # Sums and products of these are exact.
            units = [-1, 1, 1j] if dtype.kind == "c" else [-1, 1]
            start, values = (rng.choice(units, x.shape).astype(dtype) for x in (start, values))
        ours, cpus = (rd.array(start, device=device) for device in (gpu, "cpu"))
        for x in (ours, cpus):
            getattr(rd, name).at(x, ids, values, ordered=ordered)
        assert_equal(ours, cpus.numpy())
