"""Reads and writes through masks."""

import raddle as rd
from raddle._check.case import Case, Inputs, Results


def selection(inputs: Inputs) -> Results:
    x, mask = inputs.floats(inputs.size), inputs.mask(0.4, inputs.size)
    return {"x[mask]": x[mask], "nonzero": rd.flatnonzero(mask)}


def assignment(inputs: Inputs) -> Results:
    rows = inputs.size // 12
    x, y, mask = inputs.floats(rows, 12), inputs.floats(rows, 12), inputs.mask(0.5, rows)
    x[mask] = y[mask]
    y[inputs.mask(0.1, rows, 12)] = 0
    return {"x[mask] = y[mask]": x, "y[mask] = 0": y}


CASES = [Case(selection), Case(assignment)]
