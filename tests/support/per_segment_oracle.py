"""The meaning of a `per_segment` function: a Python loop that calls it with NumPy arrays."""

import hashlib
import linecache
import math
import textwrap
import warnings

import numpy as np
import raddle as rd

# These lie on both sides of the widths of SIMD registers.
LENGTHS = [3, 1, 2, 8, 17, 5, 40, 16, 4]
WITH_EMPTY = [0, *LENGTHS, 0, 0]
_TOLERANCES = {"float16": 4e-3, "bfloat16": 3e-2, "float32": 3e-5, "float64": 1e-11}


def host(x):
    return np.asarray(x.to_device("cpu") if isinstance(x, rd.Array) else x)


def ragged(lengths, *arrays, device="cpu"):
    """Returns a Ragged for each array. They share one Segments."""
    segments = rd.Segments.from_lengths(rd.asarray(lengths, np.int64, device=device))
    return [rd.Ragged(rd.asarray(x, device=device), segments) for x in arrays]


def function_of(source, **names):
    """Defines the function `f` of a source text, with these globals."""
    source = textwrap.dedent(source).strip() + "\n"
    file = f"<source {hashlib.sha256(source.encode()).hexdigest()[:12]}>"
    linecache.cache[file] = len(source), None, source.splitlines(keepends=True), file
    scope = {"np": np, "rd": rd, "math": math, **names}
    exec(compile(source, file, "exec"), scope)
    return scope["f"]


class _Sequences(list):
    """A Ragged as a list of NumPy arrays."""

    def __init__(self, x):
        self.values, self.lengths = host(x.values), host(x.lengths)
        self.offsets = np.concatenate([[0], np.cumsum(self.lengths)])
        super().__init__(host(x[nth]) for nth in range(len(x)))


def _for_numpy(x):
    if isinstance(x, rd.Ragged):
        return _Sequences(x)
    return host(x) if isinstance(x, rd.Array | list) else x


def loop(function, *args, **shared):
    args, shared = [*map(_for_numpy, args)], {name: _for_numpy(x) for name, x in shared.items()}
    is_mapped = [isinstance(x, list) or (isinstance(x, np.ndarray) and x.ndim > 0) for x in args]
    with warnings.catch_warnings(action="ignore"):
        return [
            function(
                *(x[nth] if own else x for x, own in zip(args, is_mapped, strict=True)), **shared
            )
            for nth in range(len(args[is_mapped.index(True)]))
        ]


def _mismatches(actual, groups, where):
    """Yields a message for each array of a result that differs from what the groups gave."""
    if isinstance(actual, tuple | list | dict):
        assert all(type(own) is type(actual) and len(own) == len(actual) for own in groups)
        for key in actual if isinstance(actual, dict) else range(len(actual)):
            yield from _mismatches(actual[key], [own[key] for own in groups], f"{where}[{key!r}]")
        return
    assert isinstance(actual, rd.Array | rd.Ragged)
    assert len(actual) == len(groups)
    if not groups:
        return
    # The dtype is promoted over all groups, with Python's numbers weak.
    dtype = np.result_type(*(getattr(own, "dtype", own) for own in groups))
    if actual.dtype != dtype:
        yield f"{where} is {actual.dtype}, not {dtype}"
        return
    rows = _Sequences(actual) if isinstance(actual, rd.Ragged) else host(actual)
    for nth, (row, wanted) in enumerate(zip(rows, map(host, groups), strict=True)):
        if row.shape != wanted.shape or not _are_close(row, wanted.astype(dtype)):
            yield f"{where} of group {nth} is {row!r}, not {wanted!r}"
            return


def _are_close(actual, wanted):
    if (tolerance := _TOLERANCES.get(wanted.dtype.name)) is None:
        return np.array_equal(actual, wanted)
    actual, wanted = actual.astype(float), wanted.astype(float)
    return np.allclose(actual, wanted, tolerance, tolerance, equal_nan=True)


def check(function, /, *args, **shared):
    """Asserts that the compiled function agrees with the loop, and returns its result."""
    compiled = function if isinstance(function, rd.PerSegment) else rd.per_segment(function)
    groups = loop(compiled.py_func, *args, **shared)
    actual = compiled(*args, **shared)
    problems = [*_mismatches(actual, groups, "result")]
    assert not problems, "\n".join(problems)
    return actual


def expressions(text):
    """Splits a text at its semicolons and line ends."""
    return [own.strip() for own in text.replace("\n", ";").split(";") if own.strip()]


def check_expressions(texts, mapped, shared=None):
    """Checks expressions of the named arguments, in one function that has a line for each."""
    shared = shared or {}
    lines = "".join(f"        {text!r}: ({text}),\n" for text in texts)
    source = f"def f({', '.join([*mapped, *shared])}):\n    return {{\n{lines}    }}"
    return check(function_of(source), *mapped.values(), **shared)


def check_functions(functions, /, *args, **shared):
    """Checks several functions of the same arguments, with one compilation."""

    def together(*args, **shared):
        return {name: function(*args, **shared) for name, function in by_name.items()}

    by_name = {function.__name__: function for function in functions}
    return check(together, *args, **shared)


class Functions(list):
    """A list of functions, which adds each one that it decorates."""

    def __call__(self, function):
        self.append(function)
        return function
