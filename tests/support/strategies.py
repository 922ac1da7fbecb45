"""Hypothesis strategies for shapes, views and indexing keys.

Hypothesis chooses only the structure. The elements come from a seeded NumPy generator, which is
much faster, and so allows arrays large enough to use SIMD loops and threads.
"""

import math

import numpy as np
from hypothesis import strategies as st

from support.oracle import DTYPES, INTEGERS, Twins, random_array

dtypes = st.sampled_from(DTYPES)
generators = st.integers(0, 2**32).map(np.random.default_rng)
small_lengths = st.sampled_from([0, 1, 1, 2, 2, 3, 3, 4, 5, 7])
small_shapes = st.lists(small_lengths, max_size=4).map(tuple)


@st.composite
def large_shapes(draw, most=300_000):
    """Draws a shape of up to about `most` elements, with lengths around SIMD and block sizes."""
    others = draw(st.lists(st.sampled_from([1, 2, 3, 4, 8, 9, 17, 33, 65]), max_size=2))
    size = draw(st.sampled_from([3000, most]))
    others.insert(
        draw(st.integers(0, len(others))), size // math.prod(others) + draw(st.integers(1, 70))
    )
    return tuple(others)


@st.composite
def twins(draw, device, shape=small_shapes, dtype=dtypes, special=False):
    """Draws `Twins` of a random view, which may be stepped, reversed, offset and transposed."""
    shape, dtype = draw(shape), draw(dtype)
    axes = list(range(len(shape)))
    steps, margins = [1] * len(shape), [0] * len(shape)
    if draw(st.booleans()):
        axes = draw(st.permutations(axes))
    if draw(st.booleans()):
        steps = [draw(st.sampled_from([1, 1, -1, 2, -2, 3])) for _ in shape]
        margins = [draw(st.integers(0, 1)) for _ in shape]
    lengths = [shape[axes.index(axis)] for axis in range(len(shape))]
    whole = [
        n * abs(step) + margin for n, step, margin in zip(lengths, steps, margins, strict=True)
    ]
    crop = tuple(slice(margin, None) for margin in margins)
    stride = tuple(slice(None, None, step) for step in steps)
    base = random_array(draw(generators), whole, dtype, special)
    return Twins(base, device, lambda x: x[(*crop, ...)][(*stride, ...)].transpose(axes))


def slices(length):
    bound = st.none() | st.integers(-length - 2, length + 2)
    return st.builds(slice, bound, bound, st.sampled_from([None, None, 1, 2, -1, -3, 50]))


@st.composite
def positions(draw, length, shape, may_fail):
    """Draws indices into an axis of `length`, as an array of any integer dtype or as a list.

    With `may_fail`, one index is out of bounds.
    """
    rng = draw(generators)
    dtype = draw(st.sampled_from([np.dtype(np.int64)] * 4 + INTEGERS))
    limits = np.iinfo(dtype)
    low, high = max(-length, limits.min), min(max(length, 1), limits.max)
    values = rng.integers(low, high, shape).astype(dtype)
    if may_fail and values.size and length < limits.max:
        values.flat[rng.integers(values.size)] = length
    form = draw(st.sampled_from(["array", "array", "fortran", "reversed", "list"]))
    if form == "list" and 0 < values.size < 100 and values.ndim:
        return values.tolist()
    if form == "reversed" and values.ndim:
        return values[..., ::-1]
    return values.copy("F" if form == "fortran" else "C")


@st.composite
def masks(draw, shape):
    density = draw(st.sampled_from([0.0, 0.003, 0.08, 0.5, 0.5, 0.97, 1.0]))
    mask = np.asarray(draw(generators).random(shape) < density)
    return mask.copy("F") if draw(st.integers(0, 4)) == 0 else mask


@st.composite
def keys(draw, shape, index_shapes=small_shapes):
    """Draws an indexing key for an array of `shape`. About one key in ten is invalid."""
    flaw = draw(st.sampled_from([None] * 30 + ["bounds", "extra", "mask"]))
    index_shape = draw(index_shapes)
    kinds = ["int", "slice", "whole", "array", "array", "mask", "none", "ellipsis", "bool"]
    key, axis, has_ellipsis = [], 0, False
    for kind in draw(st.lists(st.sampled_from(kinds), max_size=len(shape) + 2)):
        if kind == "none":
            key.append(None)
        elif kind == "bool":
            key.append(draw(st.sampled_from([True, True, np.True_, False, np.array(True)])))
        elif kind == "ellipsis" and not has_ellipsis:
            has_ellipsis = True
            key.append(...)
            axis += draw(st.integers(0, len(shape) - axis))
        elif axis < len(shape):
            length = shape[axis]
            if kind == "int":
                reach = length + (flaw == "bounds")
                key.append(draw(st.integers(-reach, max(reach - 1, 0))))
            elif kind == "array":
                own = [n if draw(st.integers(0, 3)) else 1 for n in index_shape]
                own = own[draw(st.sampled_from([0, 0, 0, 1])) :]
                key.append(draw(positions(length, own, flaw == "bounds")))
            elif kind == "mask":
                covered = shape[axis : axis + draw(st.integers(1, 3))]
                key.append(draw(masks([n + (flaw == "mask") for n in covered])))
                index_shape = (int(key[-1].sum()),)
                axis += len(covered) - 1
            else:
                key.append(draw(slices(length)) if kind == "slice" else slice(None))
            axis += 1
    if has_ellipsis:
        key += [slice(None)] * (len(shape) - axis)
    if flaw == "extra":
        key.append(0)
    return key[0] if len(key) == 1 and draw(st.booleans()) else tuple(key)


@st.composite
def broadcastable(draw, shape):
    """Draws a shape that broadcasts to `shape`."""
    kind = draw(st.sampled_from(["same", "same", "scalar", "part"]))
    if kind != "part":
        return shape if kind == "same" else ()
    return tuple(n if draw(st.booleans()) else 1 for n in shape[draw(st.integers(0, len(shape))) :])
