"""Elementwise operations that other array libraries have got wrong."""

import numpy as np
import pytest
import raddle as rd
from support.oracle import assert_equal


@pytest.mark.parametrize("side", [2, 701])
def test_adding_its_own_transpose(target, side):
    start = np.arange(side * side).reshape(side, side)
    a = rd.array(start, device=target)
    a += a.T
    assert_equal(a, start + start.T)


def test_integer_division_never_traps(target, n):
    assert_equal(rd.full(n, -(2**63), device=target) // -1, [-(2**63)] * n)
    assert_equal(rd.ones(n, int, device=target) // 0, [0] * n)
