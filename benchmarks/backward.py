"""The time of each segment reduction's backward pass, over that of the reduction alone."""

import timeit
from functools import partial
from typing import Any

import numpy as np
import raddle as rd

OPS = ["sum", "mean", "prod", "max", "logsumexp", "var", "std", "first"]
# Each case has a number of rows, their shape, the groups' mean length, and a table's length or 0.
CASES: dict[str, tuple[int, tuple[int, ...], int, int]] = {
    "8M scalars, mean length 8": (8_000_000, (), 8, 0),
    "2M rows of 4, mean length 100": (2_000_000, (4,), 100, 0),
    "200k rows of 64, mean length 25": (200_000, (64,), 25, 0),
    "bag: 400k ids into 100k rows of 64": (400_000, (64,), 25, 100_000),
}


def ratio(values: rd.Array, segments: rd.Segments, op: str, **options: Any) -> str:
    y, backward = rd.segment_reduce_vjp(values, segments, op, **options)
    calls = [partial(rd.segment_reduce, values, segments, op, **options), partial(backward, y)]
    rounds = [[min(timeit.repeat(call, number=1, repeat=2)) for call in calls] for _ in range(3)]
    forward_seconds, backward_seconds = np.min(rounds, axis=0)
    return f"{backward_seconds / forward_seconds:.1f}"


def table() -> list[dict[str, str]]:
    rng, rows = np.random.default_rng(0), []
    for name, (count, row, mean, table_rows) in CASES.items():
        segments = rd.Segments.from_lengths(lengths := rng.geometric(1 / mean, count // mean))
        count = int(lengths.sum())
        values = rd.asarray(0.9 + rng.random((table_rows or count, *row), np.float32) / 5)
        indices = rd.asarray(rng.integers(0, table_rows, count)) if table_rows else None
        weights = rd.asarray(rng.random(count, np.float32))
        ratios = {op: ratio(values, segments, op, indices=indices) for op in OPS}
        ratios["weighted sum"] = ratio(values, segments, "sum", indices=indices, weights=weights)
        rows.append({"values": name, **ratios})
    return rows
