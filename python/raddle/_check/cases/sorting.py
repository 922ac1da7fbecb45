"""Sorts and searches."""

import raddle as rd
from raddle._check.case import Case, Inputs, Results


def long_rows(inputs: Inputs) -> Results:
    # Only a row of many tiles needs a separate scan of its counts.
    x, ids = inputs.floats(max(inputs.size, 150_003)), inputs.skewed_ids(30_000, inputs.size)
    return {"sort": rd.sort(x), "argsort": rd.argsort(ids, stable=True)}


def short_rows(inputs: Inputs) -> Results:
    x, y = inputs.floats(inputs.size // 60, 60), inputs.floats(inputs.size // 1500, 1500)
    return {"sort": rd.sort(x), "argsort": rd.argsort(y, stable=True)}


def sets(inputs: Inputs) -> Results:
    keys = inputs.integers(0, 5000, inputs.size, dtype="int32")
    values, inverse = rd.unique_inverse(keys)
    places = rd.searchsorted(values[::7], keys)
    return {"unique": values, "inverse": inverse, "searchsorted": places}


def wide_keys(inputs: Inputs) -> Results:
    keys = inputs.integers(0, 2**63, inputs.size)
    ordered = rd.sort(keys)
    return {"sort": ordered, "searchsorted": rd.searchsorted(ordered, keys)}


def lists(inputs: Inputs) -> Results:
    short = rd.Ragged(inputs.floats(inputs.size), inputs.segments(inputs.size, 20))
    long = rd.Ragged(short.values, inputs.segments(inputs.size, 1000))
    return {"sort": short.sort().values, "argsort": long.argsort()[:, :3].values}


CASES = [Case(long_rows), Case(short_rows), Case(sets), Case(wide_keys), Case(lists)]
