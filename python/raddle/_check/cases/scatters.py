"""Writes through index arrays with duplicates."""

import raddle as rd
from raddle._check.case import Case, Inputs, Results


def skewed_sums(inputs: Inputs) -> Results:
    count = inputs.size // 8
    x, ids = inputs.floats(count), inputs.skewed_ids(count, inputs.size)
    rd.add.at(x, ids, inputs.floats(inputs.size))
    return {"add.at": x}


def rows(inputs: Inputs) -> Results:
    count = inputs.size // 16
    x, y, values = (inputs.floats(length, 16) for length in (count // 4, count // 4, count))
    ids = inputs.skewed_ids(len(x), count)
    x[ids] = values
    rd.add.at(y, ids, values)
    return {"x[ids] = values": x, "add.at": y}


def extremes_and_counts(inputs: Inputs) -> Results:
    x, ids = inputs.floats(1000), inputs.skewed_ids(1000, inputs.size)
    rd.maximum.at(x, ids, inputs.floats(inputs.size))
    return {"maximum.at": x, "bincount": rd.bincount(ids)}


def unordered_sums(inputs: Inputs) -> Results:
    """Sums of small whole numbers are exact, so the order of the atomics cannot show."""
    x, ids = rd.zeros(1000, "float32", device=inputs.device), inputs.skewed_ids(1000, inputs.size)
    rd.add.at(x, ids, inputs.integers(-3, 4, inputs.size, dtype="float32"), ordered=False)
    return {"add.at": x}


CASES = [Case(skewed_sums), Case(rows), Case(extremes_and_counts), Case(unordered_sums)]
