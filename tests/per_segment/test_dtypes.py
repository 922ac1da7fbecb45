"""NumPy 2's dtypes and promotion."""

import ml_dtypes
import numpy as np
import pytest
import raddle as rd
from support.per_segment_oracle import LENGTHS, check_expressions, expressions, host, ragged

INTEGERS = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
ANY = """
    x + x; x * y; x + 1; x * 0.5; x + k; x * s; x + np.int8(1); x * np.float32(2); x + True; x / y
    x // y; x < y; x == 1; x > -1; abs(x)
    np.maximum(x, y); np.where(x > y, x, 1); np.sqrt(abs(x)); x.astype(bool); x.astype("f4"); x ** 2
    x.sum(); x.max(); x.argmin(); x.any(); np.sort(x); np.argsort(x, stable=True); np.unique(x)
    x[0] + y[0]; x[0] * len(x); np.concatenate([x, y]); x[::-1]; x[x > 0]; np.full_like(x, 1)
"""
NOT_HALF = "x.mean(); x.var(); x.cumsum(); x[:3].prod(); x @ y; np.median(x); np.diff(x)"
WHOLE = """
    x & y; x ^ 1; ~x; x << 1; x >> y % 3; x % y; -x; x - y; x < 300; x == 2**63; x.clip(-5, 2**40)
    np.sign(x); np.floor(x); np.isnan(x); np.searchsorted(np.sort(x), y); np.isin(x, y)
"""


def _values(dtype, rng):
    rows = sum(LENGTHS)
    if dtype in INTEGERS:
        limits = np.iinfo(dtype)
        values = rng.integers(limits.min, limits.max, rows, dtype, endpoint=True)
        return np.where(rng.random(rows) < 0.5, values % 5, values)
    if dtype == "bool":
        return rng.random(rows) < 0.5
    return (rng.integers(-8, 9, rows) / 4).astype(dtype)


def _check(texts, first, second, device="cpu"):
    rng = np.random.default_rng(0)
    x, y = ragged(LENGTHS, _values(first, rng), _values(second, rng), device=device)
    check_expressions(expressions(texts), {"x": x, "y": y}, {"k": 3, "s": 0.25})


QUICK = ["bool", "int8", "uint64", "float16"]
OTHERS = [pytest.param(own, marks=pytest.mark.long) for own in [*INTEGERS[1:-1], "float32"]]


@pytest.mark.sweep
@pytest.mark.parametrize("dtype", [*QUICK, *OTHERS])
def test_each_dtype(dtype, device):
    texts = [ANY, NOT_HALF * (dtype != "float16"), WHOLE * (dtype in INTEGERS)]
    _check("\n".join(texts), dtype, dtype, device)


@pytest.mark.sweep
def test_bfloat16(device):
    texts = """
        x + y; x * 2; x / y; -x; x < y; np.exp(x); np.maximum(x, y); x.astype(float); x.max(); x[0]
        x + np.float32(1); x[x > 0]; np.where(x > 0, x, y); (x.astype(float) / 3).astype(x.dtype)
    """
    _check(texts, ml_dtypes.bfloat16, ml_dtypes.bfloat16, device)


@pytest.mark.parametrize(
    ("first", "second"),
    [("int8", "uint8"), ("uint64", "int64"), ("int32", "float32"), ("float16", "int16")],
)
def test_mixed_dtypes(first, second):
    texts = "x + y; x / y; x < y; x >= y; x == y; np.minimum(x, y); np.where(x > 1, x, y)"
    _check(f"{texts}; np.stack([x, y], 1); np.array([x[0], y[0]]); np.hypot(x, y)", first, second)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_every_16_bit_float_is_read_and_rounded_exactly(dtype, device):
    every = np.arange(2**16, dtype=np.uint16).view(dtype)
    near = every.astype(np.float32) * np.float32(1 + 2.0 ** -ml_dtypes.finfo(dtype).nmant / 2)
    f = rd.per_segment(lambda x, y: (x.astype(np.float32), y.astype(x.dtype)))
    wide, narrow = f(rd.asarray(every, device=device), near)
    np.testing.assert_array_equal(host(wide), every.astype(np.float32))
    np.testing.assert_array_equal(host(narrow).astype("f4"), near.astype(dtype).astype("f4"))


def test_16_bit_floats_are_summed_in_float32():
    (x,) = ragged([5000], np.ones(5000, np.float16))
    total, mean = rd.per_segment(lambda x: (x.sum(), x.mean()))(x)
    assert (total.dtype, total[0], mean.dtype, mean[0]) == (np.float16, 5000, np.float16, 1)
