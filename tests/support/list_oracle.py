"""Random lists, and a check of a method of `Ragged` against NumPy on each list."""

import numpy as np
import raddle as rd

from support.oracle import random_array

# Every length class of the sorts on the CPU and on GPUs, with empty lists at both ends.
MIXED_LENGTHS = [0, *range(20), 33, 48, 49, 64, 65, 129, 255, 256, 257, 0, 0, 700, 1025, 2049, 0]
SHORT_LENGTHS = [0, 1, 2, 3, 0, 5, 8, 9, 17, 1, 40, 0]
REAL_DTYPES = [
    *("bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"),
    *("float16", "float32", "float64"),
]


def random_lists(rng, lengths, dtype, row_shape=()):
    """Returns NumPy arrays that hold distinct values, many ties, or special values such as NaN."""

    def one(length):
        shape, style = (length, *row_shape), rng.integers(3)
        if style == 0:
            return rng.integers(-3, 4, shape).astype(dtype)
        return random_array(rng, shape, dtype, special=style == 1)

    return [one(length) for length in lengths]


def ragged_of(lists, device):
    segments = rd.Segments.from_lengths([len(own) for own in lists])
    return rd.Ragged(rd.asarray(np.concatenate(lists), device=device), segments)


def assert_lists(actual, expected, rtol=0.0, atol=0.0):
    """Asserts that a `Ragged` has the lengths, dtype and values of a list of NumPy arrays."""
    assert actual.lengths.tolist() == [len(own) for own in expected]
    ours, theirs = actual.values.numpy(), np.concatenate(expected)
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    if rtol or atol:
        np.testing.assert_allclose(ours, theirs, rtol, atol)
    else:
        np.testing.assert_array_equal(ours, theirs)


def stable_order(rows, descending=False):
    """Returns the positions that sort each column stably, with NaNs last in either direction."""
    codes = np.unique(rows, return_inverse=True)[1].reshape(rows.shape)
    if descending:
        codes = np.where(np.isnan(rows), 1, -codes)
    return np.argsort(codes, axis=0, kind="stable")
