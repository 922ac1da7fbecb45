"""Bad indices, which must raise the CPU's error and leave the device usable."""

import numpy as np

import raddle as rd
from raddle._check.case import Case, Inputs, Results, error_of


def _bad_ids(inputs: Inputs, limit: int) -> rd.Array:
    ids = inputs.rng.integers(0, limit, inputs.size)
    ids[inputs.size // 2 :: 1000] = limit + np.arange(len(ids[inputs.size // 2 :: 1000]))
    return inputs.place(ids, f"below {limit}, except for some in the second half")


def reads_and_writes(inputs: Inputs) -> Results:
    x, ids, values = inputs.floats(900), _bad_ids(inputs, 900), inputs.floats(inputs.size)
    return {
        "x[ids]": error_of(IndexError, lambda: x[ids]),
        "x[ids] = values": error_of(IndexError, lambda: x.__setitem__(ids, values)),
        "add.at": error_of(IndexError, lambda: rd.add.at(x, ids, values)),
        "x afterwards": x,
        "a good index afterwards": x[ids[: inputs.size // 2]],
    }


def bags(inputs: Inputs) -> Results:
    x, ids, groups = inputs.floats(900), _bad_ids(inputs, 900), inputs.segments(inputs.size, 8)
    return {"sum": error_of(IndexError, lambda: rd.segment_reduce(x, groups, "sum", indices=ids))}


CASES = [Case(reads_and_writes), Case(bags)]
