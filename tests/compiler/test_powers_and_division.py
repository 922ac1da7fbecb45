"""Constant powers are products, and the CPU divides vectors of integers as floats."""

from fractions import Fraction

import numpy as np
import pytest
import raddle as rd
from support.kernel_source import kernel_of
from support.oracle import assert_equal


def powers(folder, device, x, exponents):
    """Returns a row for each exponent, which the kernel has as a constant."""
    lines = [f"out[{row}, i] = x[i] ** {n}" for row, n in enumerate(exponents)]
    out = rd.zeros((len(lines), len(x)), x.dtype, device=device)
    kernel_of(folder, "\n".join(["i = rd.global_id(0)", *lines])).forall(len(x))(out, x)
    return np.array(out.tolist(), x.dtype)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_the_error_of_a_power(tmp_path, device, rng, dtype):
    exponents = [1, 2, 3, 3.0, 6, 12, 31, 32, -1, -2, -7, -32]
    x = (rng.uniform(0.8, 1.3, 50) * rng.choice([-1, 1], 50)).astype(dtype)
    for n, row in zip(exponents, powers(tmp_path, device, x, exponents), strict=True):
        for base, found in zip(x.tolist(), row, strict=True):
            error = abs(Fraction(float(found)) - Fraction(base) ** int(n))
            assert error <= (0.51 if dtype == "f2" else abs(n)) * float(np.spacing(abs(found)))


def test_powers_of_special_values(tmp_path, device):
    x, exponents = np.array([0, -0.0, np.inf, -np.inf, np.nan, -1, 2.0**600]), [0, 3, 4, -3, -4, 33]
    for n, row in zip(exponents, powers(tmp_path, device, x, exponents), strict=True):
        assert str(row.tolist()) == str((x**n).tolist())


@pytest.mark.parametrize("dtype", ["i1", "u4", "i8"])
def test_integer_powers_wrap_around(tmp_path, device, dtype):
    x, exponents = np.arange(-20, 20).astype(dtype), [0, 1, 3, 12, 32, 33]
    assert powers(tmp_path, device, x, exponents).tolist() == [(x**n).tolist() for n in exponents]


@pytest.mark.parametrize("dtype", ["i1", "u2", "i4", "u4", "i8", "u8"])
def test_division_at_the_limits_of_floats(tmp_path, target, dtype):
    body = """
        i, j = rd.global_id(0), rd.global_id(1)
        a, b = x[i], x[j]
        if b != 0:
            out[0, i, j], out[1, i, j], out[2, i, j] = a // b, a % b, b % 7
        if a != 0:
            out[3, i, j] = b % a
    """
    edges = [1, 3, 7, *(2**n for n in (7, 15, 16, 24, 30, 31, 32, 51, 52, 53, 54, 63, 64))]
    values = {sign * (edge + near) for edge in edges for near in (-2, -1, 0, 1) for sign in (1, -1)}
    limits = np.iinfo(dtype)
    x = np.array(sorted((n for n in values if limits.min <= n <= limits.max), key=abs), dtype)
    out, (a, b) = rd.zeros((4, len(x), len(x)), dtype, device=target), np.meshgrid(x, x)[::-1]
    kernel_of(tmp_path, body, lanes=4).forall(a.shape)(out, x)
    assert_equal(out, np.stack([a // b, a % b, b % 7, b % a]))
