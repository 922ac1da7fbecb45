"""Assertions that compare raddle with NumPy, and random arrays to use as their inputs."""

import warnings

import numpy as np
import pytest
import raddle as rd

INTEGERS = [np.dtype(f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)]
FLOATS = [np.dtype(kind) for kind in (np.float16, rd.bfloat16, np.float32, np.float64)]
COMPLEX = [np.dtype(np.complex64), np.dtype(np.complex128)]
REAL = [np.dtype(bool), *INTEGERS, *FLOATS]
DTYPES = REAL + COMPLEX
NUMPY_DTYPES = [dtype for dtype in DTYPES if dtype != rd.bfloat16]
ONE_PER_SIZE = [np.dtype(name) for name in ("uint8", "int16", "float32", "int64", "complex128")]

NUMPY = np.lib.NumpyVersion(np.__version__)
SPECIAL = [0.0, -0.0, np.inf, -np.inf, np.nan, 1.0, -1.0, 1e-7, 6e4, 1e-40]


def random_array(rng, shape, dtype, special=False):
    """Returns a random NumPy array. `special` mixes in small integers, or zeros, NaN and inf."""
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return np.asarray(rng.random(shape) < 0.5)
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        values = rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)
        return np.where(rng.random(shape) < 0.5, values, values % 5) if special else values
    parts = rng.normal(size=(*np.broadcast_shapes(shape), 2)) * 10
    if special:
        parts = np.where(rng.random(parts.shape) < 0.3, rng.choice(SPECIAL, parts.shape), parts)
    return (parts.view(complex) if dtype.kind == "c" else parts)[..., 0].astype(dtype)


def outcome(call):
    """Returns the result of a NumPy call, or the exception that the call raises.

    A deprecation warning counts as the exception that a future NumPy will raise.
    """
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        warnings.simplefilter("error", DeprecationWarning)
        try:
            return call()
        except DeprecationWarning as warning:
            return IndexError() if "Out of bound" in str(warning) else ValueError()
        except (IndexError, ValueError, TypeError, OverflowError) as error:
            return error


def assert_equal(actual, expected):
    """Asserts equal shapes, dtypes and values, including the signs of zeros but not of NaNs."""
    assert isinstance(actual, rd.Array)
    actual, expected = actual.numpy(), np.asarray(expected)
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    if actual.tobytes() == expected.tobytes():
        return
    if expected.dtype.kind not in "biu":
        actual, expected = (np.ravel(x.astype(complex)).view(float) for x in (actual, expected))
        numbers = ~np.isnan(expected)
        np.testing.assert_array_equal(np.signbit(actual[numbers]), np.signbit(expected[numbers]))
    np.testing.assert_array_equal(actual, expected)


def assert_same_layout(actual, expected):
    assert actual.strides == expected.strides
    for flag in ("c_contiguous", "f_contiguous", "writeable"):
        assert getattr(actual.flags, flag) == getattr(expected.flags, flag), flag


def assert_same_order(actual, expected):
    """Asserts equal strides, ignoring axes of length 1 and empty arrays."""
    if expected.size:
        for length, ours, theirs in zip(
            expected.shape, actual.strides, expected.strides, strict=True
        ):
            assert length == 1 or ours == theirs


def check(ours, numpys):
    """Asserts that raddle's call and NumPy's give equal arrays, or raise the same exception type.

    Returns both results, or `None, None` if the calls raised.
    """
    expected = outcome(numpys)
    if isinstance(expected, Exception):
        # Expect the nearest public base class, as NumPy raises private types like UFuncTypeError.
        kind = next(kind for kind in type(expected).__mro__ if "._" not in kind.__module__)
        with pytest.raises(kind if kind.__name__ != "UFuncTypeError" else TypeError):
            ours()
        return None, None
    actual = ours()
    if expected is None:
        assert actual is None
    else:
        assert_equal(actual, expected)
    return actual, expected


class Twins:
    """The same view of the same data in both libraries: `ours` in raddle, and `numpy` in NumPy."""

    def __init__(self, base, device, make_view=lambda array: array):
        self.numpy_base, self.base = base.copy(), rd.array(base, device=device)
        self.numpy, self.ours = make_view(self.numpy_base), make_view(self.base)

    def check_write(self, write_ours, write_numpy):
        """Applies a write to both views, and compares their whole underlying buffers.

        If NumPy's write raises, raddle's must raise too, and must leave its buffer unchanged.
        """
        before = self.numpy_base.copy()
        expected = outcome(lambda: write_numpy(self.numpy))
        if isinstance(expected, Exception):
            self.numpy_base[...] = before

        def run_ours():
            write_ours(self.ours)

        def replay():
            if isinstance(expected, Exception):
                raise expected

        check(run_ours, replay)
        assert_equal(self.base, self.numpy_base)


def on_device(key, device):
    """Returns an indexing key with its NumPy arrays copied to `device`."""
    if isinstance(key, tuple):
        return tuple(on_device(entry, device) for entry in key)
    return rd.asarray(key, device=device) if isinstance(key, np.ndarray) else key


# Together, these views of a matrix exercise every copy loop.
VIEWS = {
    "contiguous": lambda x: x,
    "transposed": lambda x: x.T,
    "stepped": lambda x: x[::2, ::3],
    "reversed": lambda x: x[::-1, ::-1],
    "cropped": lambda x: x[1:, 1:-1],
}
