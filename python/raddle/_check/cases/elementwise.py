"""Elementwise functions, casts and copies."""

import raddle as rd
from raddle._check.case import Case, Inputs, Results


def arithmetic(inputs: Inputs) -> Results:
    x, y = inputs.floats(inputs.size), inputs.floats(inputs.size)
    return {"x + y": x + y, "x[1:] * y[:-1]": x[1:] * y[:-1], "where": rd.where(x > y, x, 0)}


def transposes(inputs: Inputs) -> Results:
    x = inputs.floats(inputs.size // 130, 130)
    pixels = inputs.integers(0, 256, 2, inputs.size // 6, 3, dtype="uint8")
    return {"x.T": x.T.copy("C"), "pixels.mT": pixels.mT.copy("C")}


def functions(inputs: Inputs) -> Results:
    x = inputs.floats(inputs.size)
    return {"exp": rd.exp(x), "tanh": rd.tanh(x)}


def casts(inputs: Inputs) -> Results:
    x = inputs.floats(inputs.size)
    return {"float16": x.astype("float16"), "bfloat16": x[::-2].astype(rd.bfloat16)}


def integers(inputs: Inputs) -> Results:
    x, row = inputs.integers(-99, 99, inputs.size // 12, 12), inputs.integers(1, 9, 12)
    return {"x // row": x // row, "arange": rd.arange(3, inputs.size, 2, device=inputs.device)}


def doubles(inputs: Inputs) -> Results:
    x = inputs.floats(inputs.size, dtype="float64")
    return {"sin": rd.sin(x), "x / 3": x / 3}


CASES = [
    Case(arithmetic),
    Case(transposes),
    Case(functions, tolerance=1e-6),
    Case(casts),
    Case(integers),
    Case(doubles, tolerance=1e-14, needs_float64=True),
]
