"""``per_segment`` functions and their gradients."""

from typing import Any

import numpy as np

import raddle as rd
from raddle._check.case import Case, Inputs, Results, error_of


@rd.per_segment
def _attend(own: Any, neighbors: Any, *, x: Any) -> Any:
    others = x[neighbors]
    weights = np.exp((others * own).sum(axis=1) / 8)
    return (weights[:, None] * others).sum(axis=0) / (weights.sum() + 1)


@rd.per_segment
def _running_sums(x: Any) -> Any:
    return np.cumsum(x), x.sum()


@rd.per_segment
def _best_positives(x: Any) -> Any:
    return np.sort(x[x > 0])[-3:]


def _graph(inputs: Inputs) -> tuple[rd.Array, rd.Ragged, rd.Array]:
    edges = inputs.size // 32
    groups = inputs.segments(edges, 10, is_skewed=True)
    own, x = inputs.floats(len(groups), 32), inputs.floats(len(groups), 32)
    return own, rd.Ragged(inputs.integers(0, len(groups), edges), groups), x


def attention(inputs: Inputs) -> Results:
    own, neighbors, x = _graph(inputs)
    y = _attend(own, neighbors, x=x)
    neighbors.values[7] = len(x)
    return {"y": y, "a bad index": error_of(IndexError, lambda: _attend(own, neighbors, x=x))}


def gradients(inputs: Inputs) -> Results:
    own, neighbors, x = _graph(inputs)
    y, backward = rd.vjp(_attend, own, neighbors, x=x)
    (own_gradient, _), shared = backward(inputs.floats(*y.shape))
    return {"gradient of own": own_gradient, "gradient of x": shared["x"]}


def skewed_scalars(inputs: Inputs) -> Results:
    """Sums of small whole numbers are exact in any order."""
    x = inputs.integers(-3, 4, inputs.size, dtype="float32")
    running, sums = _running_sums(rd.Ragged(x, inputs.segments(inputs.size, 20, is_skewed=True)))
    return {"cumsum": running.values, "sum": sums}


def new_lengths(inputs: Inputs) -> Results:
    best = _best_positives(rd.Ragged(inputs.floats(inputs.size), inputs.segments(inputs.size, 12)))
    return {"values": best.values, "lengths": best.lengths}


CASES = [
    Case(attention, tolerance=1e-4),
    Case(gradients, tolerance=1e-4),
    Case(skewed_scalars),
    Case(new_lengths),
]
