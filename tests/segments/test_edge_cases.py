"""Segment reductions that other array libraries have got wrong."""

import numpy as np
import pytest
import raddle as rd
from support.oracle import assert_equal


def reduce_by_lengths(op, values, lengths, device):
    return rd.segment_reduce(
        rd.asarray(values, device=device), rd.Segments.from_lengths(lengths), op
    )


def test_big_endian(target, n):
    assert_equal(
        reduce_by_lengths("sum", np.array([1, 2] * n, ">f4"), [2] * n, target), np.full(n, 3, "f4")
    )
    assert_equal(rd.asarray(np.array([1, 2] * n, ">f4"), device=target).sum(), np.float32(3 * n))


def test_half_precision_sum(target):
    assert_equal(reduce_by_lengths("sum", np.ones(2050, "f2"), [2050], target), np.float16([2050]))
    assert_equal(rd.ones(2050, "f2", device=target).sum(), np.float16(2050))


def test_all_negative_group(target, n):
    assert_equal(reduce_by_lengths("max", [-2.0, -1.0] * n, [2] * n, target), [-1.0] * n)


def test_empty_first_segment(target, n):
    assert_equal(reduce_by_lengths("sum", [5.0] * n, [0, 1] * n, target), [0.0, 5] * n)


def test_lengths_that_stop_short(target, n):
    with pytest.raises(ValueError, match=f"cover {2 * n} rows, but values has {2 * n + 1}"):
        reduce_by_lengths("mean", np.ones(2 * n + 1), [2] * n, target)


def test_long_float32_sum(target):
    rows = 2**24 + 2
    assert_equal(
        reduce_by_lengths("sum", np.ones(rows, "f4"), [rows], target), np.float32([16777218])
    )


def test_one_nan_stays_in_its_segment(target, n):
    assert_equal(reduce_by_lengths("sum", [np.nan, 1.0] * n, [1, 1] * n, target), [np.nan, 1] * n)


def test_logsumexp_of_only_minus_infinity(target, n):
    assert_equal(reduce_by_lengths("logsumexp", [-np.inf] * n, [1] * n, target), [-np.inf] * n)


def test_nan_in_argmax(target, n):
    assert_equal(reduce_by_lengths("argmax", [0, np.nan, 1] * n, [3] * n, target), [1] * n)
    assert_equal(rd.asarray([0, np.nan, 1] * n, device=target).argmax(), 1)
