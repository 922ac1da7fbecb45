"""The sweep's operations on groups of rows. A forward pass includes building the ``Segments``."""

from itertools import pairwise
from typing import Any

import numpy as np
import raddle as rd
import torch

from benchmarks.sweep.cases import GROUPS, REALS, Case, NDArray
from benchmarks.sweep.primitive import SMALLER_BASE, Implementation, Primitive

GROUPED = REALS | GROUPS
# NumPy adds float16 values in float16, so its results are not comparable.
SUMMED = GROUPED | {"dtype": [*(own for own in REALS["dtype"] if own != "float16"), "complex128"]}
DIFFERENTIABLE = GROUPED | {"dtype": ["float32", "float64"]}
# A Python loop over the groups can only win if there are few of them.
MOST_LOOPED_GROUPS = 2000


def looped(op: str) -> Implementation:
    def run(x: NDArray, offsets: NDArray) -> NDArray:
        if len(offsets) > MOST_LOOPED_GROUPS:
            raise NotImplementedError
        groups = pairwise(offsets.tolist())
        return np.array([getattr(x[start:end], op)(0) for start, end in groups])

    return run


def reduceat(ufunc: Any) -> Implementation:
    return lambda x, offsets: ufunc.reduceat(x, offsets[:-1])


def broadcast(per_group: NDArray, offsets: NDArray) -> NDArray:
    return per_group.repeat(offsets[1:] - offsets[:-1], 0)


def by_rows(column: NDArray, x: NDArray) -> NDArray:
    return column if x.ndim == 1 else column[:, None]


def argmax(x: NDArray, offsets: NDArray) -> Any:
    is_greatest = x == broadcast(np.maximum.reduceat(x, offsets[:-1]), offsets)
    rows = np.where(is_greatest, by_rows(np.arange(len(x)), x), len(x))
    return np.minimum.reduceat(rows, offsets[:-1]) - by_rows(offsets[:-1], x)


def with_small_values(case: Case) -> list[NDArray]:
    return [case.array(), case.offsets()]


def with_spread_values(case: Case) -> list[NDArray]:
    return [case.laid_out(case.spread_values()), case.offsets()]


def forward(op: str, numpy: Implementation) -> Primitive:
    def in_torch(x: Any, offsets: Any) -> Any:
        return torch.segment_reduce(x, op, offsets=offsets, unsafe=True)

    return Primitive(
        f"segment {op}",
        SUMMED if op == "sum" else GROUPED,
        with_small_values if op == "sum" else with_spread_values,
        lambda x, offsets: rd.segment_reduce(x, rd.Segments.from_offsets(offsets), op),
        [numpy, looped(op)],
        [in_torch] if op in ("sum", "max") else [],
        SMALLER_BASE,
    )


def mean_gradient(x: NDArray, offsets: NDArray, y: NDArray) -> NDArray:
    return broadcast(y / by_rows(np.diff(offsets).astype(x.dtype), x), offsets)


def max_gradient(x: NDArray, offsets: NDArray, y: NDArray, rows: NDArray) -> NDArray:
    dx = np.zeros(x.shape, x.dtype)
    np.put_along_axis(dx, rows, y, 0)
    return dx


def var_gradient(x: NDArray, offsets: NDArray, y: NDArray, mean: NDArray) -> Any:
    return (x - broadcast(mean, offsets)) * mean_gradient(x, offsets, 2 * y)


def backward(op: str, numpy: Implementation, saved: Implementation | None = None) -> Primitive:
    """`saved` gives what NumPy's forward pass would keep for its backward pass."""

    def operands(case: Case) -> list[NDArray]:
        x, offsets = with_spread_values(case)
        return [x, offsets, case.values(len(offsets) - 1), *([saved(x, offsets)] if saved else [])]

    def prepare(x: Any, offsets: Any, dy: Any, *_: Any) -> list[Any]:
        return [rd.segment_reduce_vjp(x, rd.Segments.from_offsets(offsets), op)[1], dy]

    return Primitive(
        f"gradient of segment {op}",
        DIFFERENTIABLE,
        operands,
        lambda backward, dy: backward(dy),
        [numpy],
        base=SMALLER_BASE,
        prepare=prepare,
        tolerance=1e-4,
    )


def with_counts(case: Case) -> list[NDArray]:
    counts = np.diff(case.offsets())
    return [case.laid_out(case.values(len(counts))), counts]


def repeat(label: str, call: Implementation, operands: Any) -> Primitive:
    return Primitive(label, GROUPED, operands, call, [call], base=SMALLER_BASE)


def with_one_count(case: Case) -> list[NDArray]:
    count = min(case.length, case.rows)
    return [case.laid_out(case.values(case.rows // count)), np.array(count)]


PRIMITIVES = {
    "segment-sum": forward("sum", reduceat(np.add)),
    "segment-max": forward("max", reduceat(np.maximum)),
    "segment-argmax": forward("argmax", argmax),
    "segment-any": forward("any", reduceat(np.logical_or)),
    "mean-gradient": backward("mean", mean_gradient),
    "max-gradient": backward(
        "max", max_gradient, lambda x, offsets: argmax(x, offsets) + by_rows(offsets[:-1], x)
    ),
    "var-gradient": backward(
        "var",
        var_gradient,
        lambda x, offsets: (
            np.add.reduceat(x, offsets[:-1]) / by_rows(np.diff(offsets).astype(x.dtype), x)
        ),
    ),
    "repeat": repeat("`repeat(counts, 0)`", lambda x, counts: x.repeat(counts, 0), with_counts),
    "repeat-columns": repeat(
        "`repeat(counts, -1)`", lambda x, counts: x.T.repeat(counts, -1), with_counts
    ),
    "repeat-evenly": repeat("`repeat(n, 0)`", lambda x, n: x.repeat(n, 0), with_one_count),
}
