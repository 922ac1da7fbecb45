"""Random arguments for the fuzzers, biased towards boundary values."""

import contextlib

import numpy as np
import raddle as rd
from support.oracle import DTYPES

EDGES = [
    sign * (2**bits - less) for bits in (31, 32, 62, 63, 64) for less in (0, 1) for sign in (1, -1)
]
INTEGERS = [dtype for dtype in DTYPES if dtype.kind in "iu"]
REFUSALS = (ValueError, TypeError, IndexError, OverflowError, MemoryError, BufferError)


def refusable(*others):
    """Suppresses the exceptions with which raddle may reject bad input."""
    return contextlib.suppress(*REFUSALS, *others)


def integer(rng, wild=0.12):
    """Returns a small integer or, with probability `wild`, one near a limit of an integer type."""
    return rng.choice(EDGES) if rng.random() < wild else rng.randint(-3, 6)


def integers(rng, most=4, wild=0.12):
    return tuple(integer(rng, wild) for _ in range(rng.randint(0, most)))


def small_shape(rng):
    return tuple(
        rng.choice([0, 1, 1, 2, 3, 3, 5, 17, 70][: 9 - 2 * axis])
        for axis in range(rng.randint(0, 3))
    )


def strided(rng, array):
    """Returns the same values, half of the time as a stepped or reversed view."""
    if array.ndim == 0 or rng.random() < 0.5:
        return array
    step = rng.choice([-1, 2, -2])
    wider = np.zeros(
        (*array.shape[:-1], array.shape[-1] * abs(step)), array.dtype, rng.choice("CF")
    )
    wider[..., ::step] = array
    return wider[..., ::step]


def positions(rng, shape, wild=0.02):
    numbers = [integer(rng, wild) % 2**64 for _ in range(int(np.prod(shape)))]
    return strided(rng, np.array(numbers, "u8").astype(rng.choice(INTEGERS)).reshape(shape))


def numbers(rng, shape=None, dtype=None):
    shape = small_shape(rng) if shape is None else shape
    values = np.random.default_rng(rng.getrandbits(32)).integers(0, 4, shape)
    return strided(rng, np.array(values, dtype or rng.choice(DTYPES)))


def anything(rng):
    return rng.choice(
        [
            *[lambda: rd.asarray(numbers(rng))] * 5,
            *[lambda: integer(rng)] * 2,
            lambda: rd.asarray(positions(rng, small_shape(rng), 0.2)),
            lambda: integers(rng),
            lambda: [rd.asarray(numbers(rng)) for _ in range(rng.randint(0, 3))],
            lambda: rng.choice(DTYPES),
            lambda: rng.choice([None, True, 0.5, np.nan, np.inf, -1e300, 1j, "F", "sum", b"", ...]),
        ]
    )()


def touch(x):
    """Copies all of a small array, or the corners of a large one, to expose an invalid view."""
    if 0 < x.size <= 100_000:
        return x.copy()
    return x[tuple(slice(None, None, max(length - 1, 1)) for length in x.shape)].copy()
