"""Reads through index arrays."""

from raddle._check.case import Case, Inputs, Results


def scalars_and_rows(inputs: Inputs) -> Results:
    rows = inputs.size // 24
    x, ids = inputs.floats(rows, 24), inputs.integers(-rows, rows, inputs.size)
    return {"scalars": x.ravel()[ids], "rows": x[ids[:rows]]}


def several_axes(inputs: Inputs) -> Results:
    x, ids = inputs.floats(inputs.size // 50, 50), inputs.integers(0, 50, 2, inputs.size)
    wrapped = x.take(ids[0, :60] * 9, axis=1, mode="wrap")
    return {"x[i, j]": x[ids[0], ids[1]], "wrapped columns": wrapped}


CASES = [Case(scalars_and_rows), Case(several_axes)]
