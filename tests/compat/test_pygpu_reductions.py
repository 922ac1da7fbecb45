"""`ReductionKernel`, with reduce expressions that raddle has a reduction for and with others."""

import numpy as np
import pytest
from raddle.compat import pygpu
from raddle.compat.pygpu.reduction import ReductionKernel


@pytest.fixture
def context(gpu):
    return pygpu.init(gpu.replace("cuda:", "cuda").replace("opencl:", "opencl0:"))


def check(found, expected):
    assert found.flags.c_contiguous
    np.testing.assert_array_equal(np.asarray(found), expected, strict=True)


@pytest.mark.parametrize(
    ("expression", "neutral", "ufunc"),
    [("a ^ b", 0, np.bitwise_xor), ("max(a, b)", -99, np.maximum)],
)
@pytest.mark.parametrize(
    ("shape", "axes"),
    [
        ((1,), (0,)),
        ((32,), (0,)),
        ((1057,), (0,)),
        ((4099,), (0,)),
        ((2, 200, 131), (1, 2)),
        ((70, 3, 33), (0, 2)),
        ((3, 70, 5), (1,)),
        ((0, 3, 0), (0, 2)),
        ((40, 0), (0,)),
    ],
)
def test_lengths_around_the_fan_in(context, rng, expression, neutral, ufunc, shape, axes):
    a = rng.integers(-999, 999, shape, "i4")
    redux = [axis in axes for axis in range(a.ndim)]
    kernel = ReductionKernel(context, "i4", neutral, expression, redux)
    found = kernel(pygpu.array(a, order="F", context=context))
    check(found, ufunc.reduce(a, axes, initial=neutral))


def test_the_reduce_expression_may_use_a_scalar(context, rng):
    a = rng.integers(0, 99, 5000, "i4")
    kernel = ReductionKernel(context, "i4", 0, "(a + b) % m", [True], "x[i]", "int *x, int m")
    check(kernel(pygpu.array(a, context=context), 1009), np.int32(a.sum() % 1009))


def test_a_term_is_not_cast_before_it_is_combined(context):
    a = np.zeros((2, 100), "f4")
    a[1, 70] = 0.5
    kernel = ReductionKernel(context, "bool", 0, "a || b", [False, True], arguments="float *x")
    check(kernel(pygpu.array(a, context=context)), np.array([False, True]))


def test_broadcast_operands_and_flat_indices(context, rng):
    a, b = rng.integers(0, 9, (3, 1, 70), "i4"), rng.integers(0, 9, (1, 40, 70), "i4")
    kernel = ReductionKernel(
        context, "i8", 0, "a + b", [False, True, True], "x[i] * *y * i", "int *x, int *y"
    )
    found = kernel(*(pygpu.array(x, context=context) for x in (a, b)), broadcast=True)
    check(found, (a * b * np.arange(2800).reshape(40, 70)).sum((1, 2)))
