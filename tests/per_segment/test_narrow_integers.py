"""Functions that give floats convert narrow integers first, where NumPy does, and never wrap."""

import numpy as np
import pytest
from support.per_segment_oracle import check_expressions, expressions, ragged

EXPRESSIONS = """
    np.average(x, weights=w); np.average(x, weights=w.astype(np.float32))
    np.average(x.astype(np.float32), weights=w); np.mean(x); np.var(x); np.std(x); np.median(x)
    np.linalg.norm(x); np.cov(x, w); np.corrcoef(x, w); np.trapezoid(x, w); np.trapezoid(x)
    np.interp(x, np.array([0, 127], x.dtype), np.array([120, 3], x.dtype)); np.isclose(x, w)
    np.nanmean(x); np.convolve(x, np.ones(2)); np.linspace(x[0], w[0], 3); np.hypot(x, w)
"""


@pytest.mark.parametrize("dtype", ["uint8", "int8", "int32"])
def test_values_near_the_limit(rng, dtype):
    greatest, lengths = np.iinfo(dtype).max, [3, 5, 20]
    x, w = rng.integers(greatest // 2, greatest, (2, sum(lengths)), dtype)
    mapped = dict(zip("xw", ragged(lengths, x, w), strict=True))
    check_expressions(expressions(EXPRESSIONS), mapped)
