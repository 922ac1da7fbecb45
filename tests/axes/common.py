"""Strategies and comparisons that the tests of this folder share."""

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st
from support import segment_oracle
from support import strategies as sts
from support.oracle import NUMPY_DTYPES, assert_equal

dtypes = st.sampled_from(NUMPY_DTYPES)
shapes = st.one_of(sts.small_shapes, sts.small_shapes, sts.large_shapes())
fewer = settings(max_examples=max(settings.default.max_examples // 3, 1))


def widened(array):
    return array.astype(complex if array.dtype.kind == "c" else float)


def assert_total(actual, expected, exact, scale):
    """Asserts NumPy's shape and dtype, and its values for integers.

    Floats must be close to `exact`, relative to `scale`, which is the magnitude of the summed
    terms.
    """
    if expected.dtype.kind in "biu":
        return assert_equal(actual, expected)
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    error, is_finite = abs(actual.numpy() - exact), abs(exact) < np.finfo(expected.dtype).max
    assert np.all(error <= segment_oracle.tolerance(expected.dtype) * scale + 1e-7, where=is_finite)
    assert not np.any(np.isfinite(actual.numpy()), where=~np.isfinite(exact))
