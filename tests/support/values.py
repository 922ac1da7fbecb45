"""Inputs for the tests of extremes, and the layouts to try them in."""

import numpy as np
import raddle as rd

# Each function puts a NumPy array on a device, with the same values in another layout.
LAYOUTS = {
    "C": lambda x, device: rd.asarray(x, device=device),
    "F": lambda x, device: rd.asarray(x.T.copy(), device=device).transpose(),
    "reversed": lambda x, device: rd.asarray(x[::-1].copy(), device=device)[::-1],
    "stepped": lambda x, device: rd.asarray(x.repeat(2, 0), device=device)[::2],
}


def with_rare_extremes(rng, shape, dtype, rate=0.01):
    """Returns values with many ties. The fraction `rate` of them are zeros, NaNs or limits."""
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        common, rare = [rng.random() < 0.5], [False, True]
    elif dtype.kind in "iu":
        limits = np.iinfo(dtype)
        common, rare = [1, 2, 100, limits.max - 1, limits.min + 1], [0, limits.min, limits.max]
    else:
        common = [[1, 2.5, 1e-7], [-1, -2.5, -1e-7], [-3, 3]][rng.integers(3)]
        rare = [0.0, -0.0, np.nan, -np.nan, np.inf, -np.inf, 9, -9]
    common, rare = (np.array(own, dtype) for own in (common, rare))
    x = common[rng.integers(len(common), size=shape, dtype="uint8")]
    count = round(rate * x.size)
    x.flat[rng.integers(x.size, size=count)] = rare[rng.integers(len(rare), size=count)]
    return x


def comparable(x):
    """Widens bfloat16, whose NaNs NumPy's `argmax` and `assert_array_equal` do not recognize."""
    return x.astype("float32") if x.dtype == rd.bfloat16 else x
