"""Compares kernels with their Python functions, run on NumPy arrays for one work-item at a time."""

import runpy
import textwrap
from unittest import mock

import numpy as np
import pytest
import raddle as rd

from support.kernel_source import HEADER

ITEMS = 19


def load(folder, source):
    """Writes a module to a file, where the compiler can read its source, and returns its names."""
    path = folder / f"module{len(list(folder.iterdir()))}.py"
    path.write_text(source)
    return runpy.run_path(str(path), run_name="kernels")


def run_in_python(function, count, *arguments):
    for i in range(count):
        with mock.patch.multiple(rd, global_id=lambda _: i, local=np.zeros):
            function(*arguments)


def copies(arguments):
    """Copies the arrays, and keeps their memory order and a negative first stride."""
    return [
        x if isinstance(x, tuple) else np.copy(x[::-1])[::-1] if x.strides[0] < 0 else np.copy(x)
        for x in arguments
    ]


def run_both(function, count, arguments, device, lanes=None, group_size=None):
    """Returns the arrays after a launch, and after running the function in Python.

    If an `assert` fails in Python, one must fail in the launch, and there are no arrays.
    """
    kernel, ours, pythons = rd.kernel(function, lanes=lanes), copies(arguments), copies(arguments)
    shape = group_size and (count // group_size, group_size)
    launch = kernel[shape] if shape else kernel.forall(count)
    ours[-1] = rd.asarray(ours[-1], device=device)
    try:
        if shape:
            kernel.interpret[shape](*pythons)
        else:
            run_in_python(function, count, *pythons)
    except AssertionError as error:
        with pytest.raises(AssertionError, match=str(error)):
            launch(*ours)
        return [], []
    launch(*ours)
    ours[-1] = ours[-1].numpy()
    return [[x for x in side if not isinstance(x, tuple)] for side in (ours, pythons)]


def inputs():
    """Returns the read-only arrays that a case may use, by name."""
    rng = np.random.default_rng(0)

    def quarters(*row):
        return rng.integers(-20, 21, (ITEMS, *row)) / 4

    return {
        "x": quarters(3).astype("f4"),
        "y": np.asfortranarray(quarters(3)),
        "n": rng.integers(-100, 100, (ITEMS, 4), "i1"),
        "u": rng.integers(100, 256, (ITEMS, 3), "u1"),
        "m": quarters(3, 3) + 16 * np.eye(3),
        "wide": quarters(70).astype("f4"),
        "ids": rng.integers(0, 3, (ITEMS, 2)),
    }


PARAMETERS = ", ".join(inputs())


def lines(text):
    """Splits text into cases of one line each."""
    return textwrap.dedent(text).strip().splitlines()


def paragraphs(text):
    """Splits text into cases at its blank lines."""
    return textwrap.dedent(text).strip().split("\n\n")


def function_of(nth, case):
    """Returns the source of a function that runs the case and returns its last expression."""
    *statements, last = case.replace("; ", "\n").splitlines()
    body = textwrap.indent("\n".join([*statements, f"return {last}"]), "    ")
    return f"def case{nth}(i, w, {PARAMETERS}):\n{body}\n"


def leaves(text, value):
    """Yields the expression and value of each array or number in nested tuples and lists."""
    if isinstance(value, tuple | list):
        for nth, item in enumerate(value):
            yield from leaves(f"{text}[{nth}]", item)
    else:
        yield text, value


def check_cases(folder, device, cases, definitions=""):
    """Runs all the cases in one kernel, and compares each with Python.

    A case is some statements and then an expression. It may read the work-item's id `i` and the
    arrays of `inputs`. It may write the row `w[i]`, of four floats, which is compared too.
    """
    source = HEADER + textwrap.dedent(definitions) + "\n"
    source += "".join(function_of(nth, case) for nth, case in enumerate(cases))
    names, arrays = load(folder, source), inputs()
    written = np.tile(np.arange(ITEMS * 4.0).reshape(ITEMS, 4) % 11, (len(cases), 1, 1))

    body, owners = ["i = rd.global_id(0)"], []
    for nth in range(len(cases)):
        with mock.patch.object(rd, "local", np.zeros):
            sample = names[f"case{nth}"](0, written[nth].copy(), **arrays)
        body.append(f"result{nth} = case{nth}(i, written[{nth}], {PARAMETERS})")
        for text, value in leaves(f"result{nth}", sample):
            if isinstance(value, np.ndarray | np.generic):
                body.append(f"assert {text}.dtype == np.{value.dtype}")
            if shape := np.shape(value):
                body.append(f"assert {text}.shape == {shape}")
            for index in np.ndindex(shape):
                element = f"{text}{list(index) or ''}"
                body.append(f"out[{len(owners)}, i] = {element}")
                owners.append((nth, element))
    source += f"def program({PARAMETERS}, written, out):\n"
    source += textwrap.indent("\n".join(body), "    ")

    arguments = [*arrays.values(), written, np.zeros((len(owners), ITEMS))]
    found, expected = run_both(load(folder, source)["program"], ITEMS, arguments, device)
    for (nth, text), ours, pythons in zip(owners, found[-1], expected[-1], strict=True):
        np.testing.assert_allclose(ours, pythons, 3e-6, 1e-6, err_msg=f"{text} of\n{cases[nth]}")
    for case, ours, pythons in zip(cases, found[-2], expected[-2], strict=True):
        np.testing.assert_array_equal(ours, pythons, f"w after\n{case}")
    for ours, original in zip(found, arrays.values(), strict=False):
        np.testing.assert_array_equal(ours, original)
