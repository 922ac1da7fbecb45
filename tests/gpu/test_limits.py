"""GPU limits on argument size and group size, which PoCL does not enforce, and on math range."""

import math
import re

import numpy as np
import pytest
import raddle as rd
from raddle._raddle import _built_kernels
from support.oracle import assert_equal, random_array
from support.processes import python, succeeds


def argument_bytes(definitions):
    """Returns the total size of a built-in kernel's arguments: its pointers and scalar struct."""
    parameters = re.search(r"#define PARAMETERS (.*)", definitions)[1]
    numbers = int(re.search(r"i64 at\[(\d+)\]", definitions)[1])
    return 8 * (parameters.count("*") + numbers * parameters.endswith("Numbers numbers"))


def test_arguments_fit_in_the_1024_bytes_that_opencl_guarantees(gpu, rng):
    a, b = (random_array(rng, (2,) * 13, "i2") for _ in range(2))
    x, y = rd.asarray(a, device=gpu), rd.asarray(b, device=gpu)
    earlier = _built_kernels()
    assert_equal(rd.where(x > 0, x.T, y), np.where(a > 0, a.T, b))
    sizes = [argument_bytes(kernel[0]) for kernel in _built_kernels() if kernel not in earlier]
    assert max(sizes) <= (4096 if gpu.startswith("cuda") else 1024)


def test_built_in_kernels_can_use_smaller_groups(gpu):
    script = """
        x = rd.arange(5000)
        assert x[x % 3 == 0].sum().item() == sum(range(0, 5000, 3))
        assert all("#define GROUP 64\\n" in kernel[0] for kernel in rd._raddle._built_kernels())
    """
    succeeds(script, RADDLE_DEVICE=gpu, RADDLE_GROUP_SIZE=64)


def test_a_group_size_must_be_one_that_the_kernels_support():
    finished = python("-c", "import raddle", RADDLE_GROUP_SIZE=100)
    assert "RADDLE_GROUP_SIZE: 100 is not 64, 128 or 256" in finished.stderr


def hypot_in_kernel(a, b):
    return math.hypot(a, b)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_hypot_over_the_whole_range(gpu, rng, dtype):
    limits = np.finfo(dtype)
    edges = np.array([0, limits.smallest_subnormal, 1, limits.max, np.inf, np.nan], dtype)
    exponents = rng.uniform(limits.minexp - 20, limits.maxexp - 4, 2000)
    a = np.append(np.repeat(edges, 6), np.exp2(exponents)).astype(dtype)
    b = np.append(np.tile(-edges, 6), np.exp2(exponents + rng.uniform(-30, 3, 2000))).astype(dtype)
    for hypot in (rd.hypot, rd.vectorize(hypot_in_kernel)):
        np.testing.assert_allclose(
            hypot(rd.asarray(a, device=gpu), b).numpy(),
            np.hypot(a, b),
            rtol=4 * limits.eps,
            atol=limits.smallest_subnormal,
        )
