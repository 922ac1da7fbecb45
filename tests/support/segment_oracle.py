"""Strategies for random segments, and simple NumPy versions of the segment operations."""

import numpy as np
import raddle as rd
from hypothesis import strategies as st

from support import strategies as sts

row_shapes = st.sampled_from(
    [
        (),
        (),
        (1,),
        (2,),
        (3,),
        (4,),
        (5,),
        (7,),
        (8,),
        (9,),
        (17,),
        (2, 3),
        (5, 8),
        (96,),
        (131,),
        (0,),
        (1100,),
    ]
)


@st.composite
def lengths(draw, most_rows, least=0):
    """Draws equal or geometric segment lengths, sometimes adding very long or empty segments."""
    rng = draw(sts.generators)
    mean = draw(st.sampled_from([1, 3, 8, 40, 300]))
    count = min(draw(st.sampled_from([0, 1, 5, 60, 700])), most_rows // mean + 1)
    drawn = (
        np.full(count, mean) if draw(st.booleans()) else rng.geometric(1 / (mean + 1), count) - 1
    )
    if draw(st.integers(0, 3)) == 0:
        giant = draw(st.sampled_from([255, 256, 257, 513, 70_000]))
        drawn = np.insert(drawn, rng.integers(count + 1), min(giant, most_rows))
    return np.maximum([0, *drawn, 0] if draw(st.booleans()) else drawn, least).astype(int)


OPS = [
    "sum",
    "mean",
    "prod",
    "max",
    "min",
    "first",
    "last",
    "argmax",
    "argmin",
    "logsumexp",
    "var",
    "std",
    "any",
    "all",
]


@st.composite
def segments(draw, most_rows):
    """Draws a `Segments` from lengths or shuffled ids, and a list of each segment's row numbers."""
    counts = draw(lengths(most_rows))
    ids = np.repeat(np.arange(len(counts)), counts)
    if draw(st.booleans()):
        return rd.Segments.from_lengths(counts), groups(np.arange(len(ids)), counts)
    draw(sts.generators).shuffle(ids)
    return rd.Segments.from_ids(ids, len(counts)), groups(np.argsort(ids, kind="stable"), counts)


def groups(rows, lengths):
    """Splits `rows` into consecutive segments of these lengths."""
    return np.split(rows, np.cumsum(lengths)[:-1]) if len(lengths) else []


def reduce_group(op, rows, weights=None):
    """Reduces the rows of one segment with NumPy."""
    if weights is not None:
        total = (rows.T * weights).T.sum(axis=0)
        return total / weights.sum() if op == "mean" else total
    if op in ("first", "last"):
        return rows[0 if op == "first" else -1]
    return np.logaddexp.reduce(rows, axis=0) if op == "logsumexp" else getattr(np, op)(rows, axis=0)


def softmax(rows):
    exponentials = np.exp(rows - rows.max(axis=0))
    return exponentials / exponentials.sum(axis=0)


def row_count(members):
    return sum(map(len, members))


def result_dtype(op, dtype):
    """Returns the dtype that the segment reduction `op` should give for values of `dtype`."""
    if dtype == rd.bfloat16 and op not in ("argmax", "argmin", "any", "all"):
        return dtype
    like = {"first": "max", "last": "max", "logsumexp": "mean"}.get(op, op)
    return getattr(np, like)(np.ones(1, dtype)).dtype


def tolerance(dtype):
    """Returns the relative error to allow: a few ULP for 16-bit floats, and more for wider ones."""
    by_name = {"float16": 2e-3, "bfloat16": 1.6e-2, "float32": 1e-5, "complex64": 1e-5}
    return by_name.get(np.dtype(dtype).name, 1e-12)


def sum_in_documented_order(rows):
    """Sums the rows of a float matrix in the order of additions that docs/segments.md specifies."""
    if len(rows) > 256:
        pieces = [sum_in_documented_order(rows[at : at + 256]) for at in range(0, len(rows), 256)]
        return sum_in_documented_order(np.array(pieces))
    count = {1: 8, 2: 4, 3: 2, 4: 2}.get(rows.shape[1], 1)
    totals = np.zeros((count, rows.shape[1]), rows.dtype)
    for number, row in enumerate(rows):
        totals[number % count] += row
    while len(totals) > 1:
        totals = totals[: len(totals) // 2] + totals[len(totals) // 2 :]
    return totals[0]
