"""Reductions, scans and matrix products along axes."""

from raddle._check.case import Case, Inputs, Results


def reductions(inputs: Inputs) -> Results:
    x = inputs.integers(-9, 10, inputs.size // 80, 80, dtype="float32")
    return {"sum": x.sum(), "sum(0)": x.sum(0), "argmax(1)": x.argmax(1)}


def scans(inputs: Inputs) -> Results:
    x = inputs.integers(-99, 100, inputs.size // 20, 20)
    return {"cumsum": x.ravel().cumsum(), "cumsum(0)": x.cumsum(0), "cumsum(1)": x.cumsum(1)}


def rounded_sums(inputs: Inputs) -> Results:
    """The order of these additions suits the device, but must be the same on each run."""
    x = inputs.floats(inputs.size) + 1
    return {"sum": x.sum(), "cumsum": x.cumsum()}


def products(inputs: Inputs) -> Results:
    a, b = inputs.floats(inputs.size // 70, 70), inputs.floats(70, 40)
    # cuBLAS cannot take reversed rows, so the second product always uses raddle's own kernel.
    return {"a @ b": a @ b, "a[::-1] @ b": a[::-1] @ b, "a @ b[:, 0]": a @ b[:, 0]}


CASES = [
    Case(reductions),
    Case(scans),
    Case(products, tolerance=2e-5),
    Case(rounded_sums, tolerance=1e-4),
]
