"""Loops run as often as in Python when their counter spans most of its dtype.

NVIDIA's assembler unrolls such loops wrongly, which only a real GPU shows.
"""

import itertools

import numpy as np
import pytest
import raddle as rd
from support.kernel_source import kernel_of

MOST = 2**63 - 1


@pytest.mark.parametrize(
    ("loop", "x"),
    [
        ("for k in range(-x, x, 2**58): n += 1", MOST),
        ("for k in range(x, -x, -(2**58)): n += 1", MOST),
        ("for k in range(-x, 2**62, 2**58): n += 1", MOST),
        ("for k in range(x, 2**62 - 1, 2**62): n += 1", -MOST),
        ("for k in range(x, 2**62, 3 * 2**60): n += 1", 0),
        ("for k in range(-x, x):\n    n += 1\n    if n * n > 400: break", MOST),
        ("for k in range(x, -x, -1):\n    n += 1\n    if k < x - 20: break", MOST),
        ("k = -x\nwhile k < x:\n    n += 1\n    k += 2**58", 2**62 + 2**61),
        ("k = -x\nwhile k < x:\n    n += 1\n    k += np.int32(10**8)", np.int32(2 * 10**9)),
        ("for k in range(-x, x, 10**8): n += 1", np.int32(2 * 10**9)),
    ],
)
def test_a_kernels_loop(tmp_path, device, loop, x):
    kernel, expected = kernel_of(tmp_path, f"n = 0\n{loop}\nout[0] = n"), np.zeros(1)
    kernel.py_func(expected, x)
    out = rd.zeros(1, device=device)
    kernel.forall(1)(out, x)
    assert out.item() == expected[0]


def count(x):
    n, k = 0, -x
    while k < x:
        n, k = n + 1, k + 2**58
    return n


def test_a_loop_in_per_segment(device):
    x = np.array([2**62 + 2**61, 2**60, 0])
    assert rd.per_segment(count)(rd.asarray(x, device=device)).tolist() == [*map(count, x)]


def count_to_ninety(start, stop, step):
    n = 0
    for _ in range(start, stop, step):
        n += 1
        if n == 90:
            break
    return n


def test_a_range_in_per_segment(device):
    ends = [-MOST - 1, -MOST, -(2**62), -7, 0, 5, 2**62, MOST]
    steps = [-MOST - 1, -(2**58), -3, -1, 1, 2, 2**58, MOST]
    cases = list(itertools.product(ends, ends, steps))
    counts = rd.per_segment(count_to_ninety)(*rd.asarray(cases, device=device).T)
    assert counts.tolist() == [count_to_ninety(*case) for case in cases]
