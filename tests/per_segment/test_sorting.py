"""Sorts and their slices, at each length where the method changes, with keys that nearly tie."""

import numpy as np
import pytest
from support.per_segment_oracle import check, ragged

LENGTHS = [*range(42), 63, 64, 65, 200, 255, 256, 257, 1000]


def orders(x, *, k):
    # Each sort has its own keys and one reader, so that each can be narrowed to its slice.
    return (
        np.argsort(x, stable=True),
        np.argsort(x[::-1], stable=True)[:k],
        np.argsort(x[1:], stable=True)[::-1][:k],
        np.argsort(x[2:], stable=True)[k : 2 * k],
    )


@pytest.mark.parametrize("dtype", ["float32", "float64", "int64", "uint64"])
def test_sorts_are_exact_and_stable(target, rng, dtype):
    count, bits = sum(LENGTHS), f"uint{8 * np.dtype(dtype).itemsize}"
    anything = rng.integers(0, np.iinfo(bits).max, count, bits, endpoint=True)
    # These differ from a few far-apart values only in their last bits.
    close = rng.choice(anything[:4], count) ^ rng.integers(0, 4, count, bits)
    few = rng.integers(0, 3, count).astype(dtype).view(bits)
    for values in (anything, close, few):
        for k in (1, 3, 10):
            check(orders, *ragged(LENGTHS, values.view(dtype), device=target), k=k)
