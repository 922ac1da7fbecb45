"""Extremes along an axis, whose search ends at the first value that nothing can beat."""

import numpy as np
import pytest
from support.oracle import REAL
from support.values import LAYOUTS, comparable, with_rare_extremes

pytestmark = pytest.mark.sweep


def check(x, device, layout):
    ours, wide = LAYOUTS[layout](x, device), comparable(x)
    for op in ["max", "min", "argmax", "argmin", "any", "all"]:
        result = getattr(ours, op)(0).numpy()
        assert result.dtype == getattr(np.ones(1, x.dtype), op)().dtype
        np.testing.assert_array_equal(comparable(result), getattr(wide, op)(0), op)


@pytest.mark.parametrize("dtype", REAL, ids=str)
def test_short_lines(target, rng, dtype):
    for length in [1, 7, 8, 16, 17, 33, 64, 65, 129, 1100, 4200]:
        for rest, layout in [((), "C"), ((), "reversed"), ((3,), "C"), ((5, 4), "F")]:
            check(with_rare_extremes(rng, (length, *rest), dtype, 1 / length), target, layout)
    check(with_rare_extremes(rng, (40, 700), dtype), target, "F")
    check(with_rare_extremes(rng, (9, 3000), dtype), target, "stepped")


@pytest.mark.parametrize("dtype", ["bool", "uint8", "float16", "float64"])
@pytest.mark.parametrize(
    ("rest", "layout"), [((), "C"), ((), "reversed"), ((), "stepped"), ((3,), "C"), ((3,), "F")]
)
def test_long_lines(device, rng, dtype, rest, layout):
    length = 700_000 // np.dtype(dtype).itemsize
    for rate in (0, 4 / length, 0.01):
        check(with_rare_extremes(rng, (length, *rest), dtype, rate), device, layout)


@pytest.mark.parametrize("first", [0, 1, 127, 128, 4200, 32_767, 32_768, 163_840, 2_999_999])
def test_the_first_true_wins_over_those_that_other_threads_find(device, first):
    x = LAYOUTS["C"](np.arange(3_000_000) >= first, device)
    assert (x.argmax(), (~x).argmin(), x.any(), (~x).all()) == (first, first, True, False)


def test_any_nonzero_byte_is_true(device):
    x = LAYOUTS["C"](np.array([0] * 70 + [2, 255, 1], "uint8"), device).view("bool")
    assert (x.argmax(), x[70:].argmin(), x[70:].all()) == (70, 0, True)
