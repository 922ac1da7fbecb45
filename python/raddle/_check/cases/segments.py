"""Segment reductions, scans and their gradients."""

import raddle as rd
from raddle._check.case import Case, Inputs, Results


def short_sums(inputs: Inputs) -> Results:
    x, groups = inputs.floats(inputs.size), inputs.segments(inputs.size, 8)
    return {"sum": rd.segment_reduce(x, groups, "sum"), "ids": groups.ids}


def skewed_rows(inputs: Inputs) -> Results:
    rows = inputs.size // 24
    x, groups = inputs.floats(rows, 24), inputs.segments(rows, 20, is_skewed=True)
    return {op: rd.segment_reduce(x, groups, op, empty=0) for op in ("sum", "max")}


def unsorted_bags(inputs: Inputs) -> Results:
    rows = inputs.size // 16
    table, indices = inputs.floats(500, 16), inputs.integers(0, 500, rows)
    groups = rd.Segments.from_ids(inputs.skewed_ids(rows // 10, rows))
    return {"sum": rd.segment_reduce(table, groups, "sum", indices=indices)}


def softmax(inputs: Inputs) -> Results:
    rows = inputs.size // 4
    x, groups = inputs.floats(rows, 4), inputs.segments(rows, 16, is_skewed=True)
    return {"softmax": rd.segment_softmax(x, groups)}


def running_sums(inputs: Inputs) -> Results:
    """Sums of small whole numbers are exact in any order."""
    x = inputs.integers(-3, 4, inputs.size, dtype="float32")
    return {"cumsum": rd.segment_cumsum(x, inputs.segments(inputs.size, 30, is_skewed=True))}


def gradient_of_max(inputs: Inputs) -> Results:
    rows = inputs.size // 24
    x, groups = inputs.floats(rows, 24), inputs.segments(rows, 20)
    _, backward = rd.segment_reduce_vjp(x, groups, "max", empty=0)
    return {"gradient": backward(inputs.floats(len(groups), 24))}


CASES = [
    Case(short_sums),
    Case(skewed_rows),
    Case(unsorted_bags),
    Case(softmax, tolerance=1e-5),
    Case(running_sums),
    Case(gradient_of_max),
]
