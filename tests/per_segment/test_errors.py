"""Bad data raises NumPy's exceptions, and code outside the language raises KernelError."""

import re

import numpy as np
import pytest
import raddle as rd
from support.per_segment_oracle import function_of, host, loop, ragged


def _function(body):
    source = "def f(x, i, *, w, graph):\n    " + body.replace("\n", "\n    ")
    return function_of(source, TABLE=[1], LISTS=rd.Ragged.from_list([[1]]))


def _arguments(device="cpu"):
    x, i = ragged([3, 2, 1, 0, 1, 0], np.arange(7.0), [0, 1, 2, 1, 9, -7, 0], device=device)
    return (x, i), {"w": np.ones((4, 3)), "graph": i}


# The code, and the first segment that fails.
FAILURES = [
    ("return w[i]", 1),
    ("return x[1]", 2),
    ("return x.max()", 3),
    ("return x + x[:2].repeat(2)[1:]", 1),
    ("return len(w) // len(x)", 3),
    ("if len(x) < 2: raise KeyError('short')\nreturn 1", 2),
]
MORE_FAILURES = [
    ("return x[-3]", 1),
    ("return w[0, i[0] + 2]", 1),
    ("return graph[i[-1]]", 1),
    ("return x.argmin()", 3),
    ("return np.quantile(x, len(x) / 2)", 0),
    ("return x[x[:2] > 0]", 0),
    ("return x @ w[0]", 1),
    ("return np.stack([x, x[:2]], axis=1)", 0),
    ("return x.reshape(3, 1)", 1),
    ("return np.zeros(len(x) - 2)", 2),
    ("return np.bincount(i)", 2),
    ("return i ** i", 2),
    ("return i.astype(np.uint8) + (len(x) - 1)", 3),
    ("return x[:: len(x) - 1]", 2),
    ("return int(x.mean())", 3),
    ("return sum(x) / len(x) if len(x) else 1 / 0", 3),
    ("total = 0\nfor v in x: total += v\nreturn total / len(x)", 3),
    ("y = np.zeros(3); y[i] = 1; return y", 1),
    ("y = np.zeros(3); y[:] = x; return y", 1),
    ("a, b, c = x; return a", 1),
    ("for v in x: last = v\nreturn last", 3),
    ("best = x[0] if len(x) else None\nreturn best + 1", 3),
    ("assert len(x) > 1, 'too {short}'; return 1", 2),
    ("for v in i:\n    if v > 5: raise ValueError\nreturn 1", 1),
    ("return max(v for v in x if v < 4)", 2),
    ("return x.min() + x[2]", 1),
    ("x.max(); return 1", 3),
    ("return np.linalg.inv(np.eye(2) * len(x))", 3),
]


def _check_failure(body, segment, device):
    f, (args, shared) = _function(body), _arguments(device)
    loop(f, *(own[:segment] for own in args), **shared)
    with pytest.raises(Exception) as expected:  # noqa: PT011 (NumPy chooses the type)
        loop(f, *(own[: segment + 1] for own in args), **shared)
    with pytest.raises(expected.type, match=f"f: in segment {segment}, ") as caught:
        rd.per_segment(f)(*args, **shared)
    line = next(own for own in reversed(expected.traceback) if own.name == "f").lineno
    assert f"line {line + 1}, in f" in str(caught.value).replace("\\n", "\n")
    assert body.split("\n")[line - 1].strip()[:12] in str(caught.value)


@pytest.mark.parametrize(("body", "segment"), FAILURES)
def test_bad_data(body, segment, device):
    _check_failure(body, segment, device)


@pytest.mark.parametrize(("body", "segment"), MORE_FAILURES)
def test_more_bad_data(body, segment):
    _check_failure(body, segment, "cpu")


def test_the_lowest_of_many_failing_segments_is_reported(device):
    f = rd.per_segment(lambda i, *, w: w[i])
    indices = np.zeros(200_000, int)
    indices[77_777:] = np.arange(5, 5 + 200_000 - 77_777)
    message = "in segment 77777, index 5 is out of bounds for axis 0 with size 3"
    with pytest.raises(IndexError, match=message):
        f(rd.asarray(indices, device=device), w=np.ones(3))
    assert host(f(rd.asarray(indices[:5], device=device), w=np.ones(3))).sum() == 5


@pytest.mark.parametrize(
    "expression",
    [
        "np.zeros((k, k, k))[0, 0, 0]",
        "(np.arange(k)[:, None] + np.arange(k)).ravel()[-1]",
        "np.broadcast_to(k, (k, k, 4)).size",
        "np.concatenate([huge] * 8 + [np.ones(1, bool)])[-1]",
        "np.repeat(np.arange(k), k)[-1]",
        "np.tile(np.arange(k), k)[-1]",
    ],
)
def test_a_size_never_wraps_around(expression):
    f = rd.per_segment(function_of(f"def f(k, *, huge): return {expression}"))
    with pytest.raises(ValueError, match="array is too big"):
        f(np.array([2**31]), huge=rd.broadcast_to(rd.ones(1, bool), (2**61,)))


def test_an_array_beyond_memory():
    with pytest.raises(MemoryError):
        rd.per_segment(lambda k: np.arange(k).cumsum()[-1])(np.array([2**48]))


def test_a_sequence_of_one_row_does_not_broadcast():
    x, y = rd.Ragged.from_list([[1, 2], [3, 4]]), rd.Ragged.from_list([[1, 2], [3]])
    with pytest.raises(ValueError, match=r"in segment 1, .*2 elements in one and 1 in another"):
        rd.per_segment(lambda x, y: x + y)(x, y)


def test_integer_division_by_zero_raises_only_for_scalars():
    x = rd.Ragged.from_list([[4, 2], [4, 0]])
    assert rd.per_segment(lambda x: 8 // x)(x).tolist() == [[2, 4], [2, 0]]
    with pytest.raises(ZeroDivisionError, match="in segment 1"):
        rd.per_segment(lambda x: x[0] % x[1])(x)


def test_an_error_in_a_helper_shows_both_lines():
    def second(x):
        return x[1]

    with pytest.raises(IndexError, match=r"(?s)in second\n +return x\[1\].*second\(x\) \+ 1"):
        rd.per_segment(lambda x: second(x) + 1)(rd.Ragged.from_list([[1]]))


@pytest.mark.parametrize(
    "body",
    [
        "return x[0, 0]",
        "return x[0.5]",
        "return x.sum(axis=1)",
        "return w[0] + w[:2, 0]",
        "return w[0] @ w[0, :2]",
        "return w[0].reshape(2, 2)",
        "return x & 1",
        "return -(x > 0)",
        "return i.astype(np.int8) + 300",
        "return len(x[0])",
        "return 1 if w[0] > 0 else 0",
        "return range(x[0])",
        "y = i.copy(); y += 0.5; return y",
        "a, b = w[0]; return a",
        "return np.concatenate([x, w])",
        "return float(w)",
        "return {'a': 1}['b']",
        "return None + x",
        "y = y + 1; return y",
        "raise NotImplementedError('no')",
    ],
)
def test_a_mistake_in_the_code_raises_numpys_error_with_the_line(body):
    f, (args, shared) = _function(body), _arguments()
    with pytest.raises(Exception) as expected:  # noqa: PT011 (NumPy chooses the type)
        loop(f, *args, **shared)
    builtin = next(own for own in expected.type.__mro__ if own.__module__ == "builtins")
    with pytest.raises(builtin, match="line 2, in f"):
        rd.per_segment(f)(*args, **shared)


# The code, and a part of the advice.
OUTSIDE = [
    ("x[0] = 1; return x", ".copy()"),
    ("x -= 1; return x", ".copy()"),
    ("x[1:].fill(0); return x", ".copy()"),
    ("x.sort(); return x", ".copy()"),
    ("w.T[0] = 1; return x", ".copy()"),
    ("graph[0][:] = 1; return x", ".copy()"),
    ("np.add.at(w, 0, 1); return x", ".copy()"),
    ("np.exp(x, out=x); return x", ".copy()"),
    ("y = x if len(x) else x + 1; y[:] = 0; return y", ".copy()"),
    ("TABLE.append(1); return x", "that it made"),
    ("TABLE[0] = 2; return x", "that it made"),
    ("return LISTS[0]", "by keyword"),
    ("return (LISTS * 2).values", "by keyword"),
    ("w.shape = 12; return x", "only names and elements"),
    ("return x[:, None] * x", "only its first axis may vary"),
    ("return w[0, :, None] * x", "only its first axis may vary"),
    ("pass", "return a value on every path"),
    ("if len(x): return 1", "return a value on every path"),
    ("return x if len(x) else 0", "on one path"),
    ("return (1, 2) if len(x) else 0", "on one path"),
    ("return 'a' if len(x) else 'b'", "on one path"),
    ("return 'text'", "return numbers and arrays"),
    ("return graph", "one level of lists"),
    ("return x.sum", "return numbers and arrays"),
    ("return [v for v in x]", "np.array"),
    ("return [v for v in x] + [1]", "make an array first"),
    ("return [0] * len(x)", "np.full"),
    ("return graph * 2", "make an array first"),
    ("return graph[0, 0]", "takes one index"),
    ("return graph.sum()", "values, lengths and offsets"),
    ("y = []\nfor v in x: y.append(v)\nreturn np.array(y)", "store into an array"),
    ("y = {}\nfor v in i: y[v] = 1\nreturn 1", "store into an array"),
    ("return {1: 2}.get(i[0], 0)", "an array takes any index"),
    ("return np.array([x[:n] for n in i])", "write a for loop"),
    ("return sum(a * b for a in x for b in x)", "a for loop"),
    ("return np.concatenate([x for v in x])", "a fixed number"),
    ("return len(set(i))", "np.unique"),
    ("print(x); return x", ".py_func"),
    ("return np.fft.fft(x)", "the manual lists"),
    ("return np.random.rand()", "the manual lists"),
    ("return x.tobytes()", "the manual lists"),
    ("return x.sum(axis=i[0])", "depends on the data"),
    ("return x.sum(keepdims=x[0] > 0)", "at compile time"),
    ("return np.sum(x, colour=1)", "colour"),
    ("return np.std(x, colour=1)", "colour"),
    ("return np.subtract.reduce(x)", "write a loop"),
    ("return x * 1j", "real number"),
    ("return x.astype(complex)", "real numbers"),
    ("return x + 'a'", "real number"),
    ("return x is i", "use =="),
    ("return f(x, i, w=w, graph=graph)", "as a loop"),
    ("return missing", "not defined"),
    ("return np.missing(x)", "no attribute"),
    ("return f'{x}'", "compute with numbers"),
    ("yield x", "compute with numbers"),
    ("try: return x[0]\nexcept IndexError: return 0", "`try`"),
    ("import os; return x", "`import`"),
    ("global TABLE; return x", "`global`"),
    ("del x; return i", "`del`"),
    ("while True: pass", "never returns"),
]


@pytest.mark.parametrize(("body", "advice"), OUTSIDE)
def test_code_outside_the_language(body, advice):
    args, shared = _arguments()
    with pytest.raises(rd.KernelError, match=re.escape(advice)) as caught:
        rd.per_segment(_function(body))(*args, **shared)
    assert re.search(r"line \d, in f\n", str(caught.value))


def test_only_python_functions_with_source_compile():
    with pytest.raises(TypeError, match="must be a Python function"):
        rd.per_segment(np.sum)
    with pytest.raises(rd.KernelError, match="has no source"):
        rd.per_segment(eval("lambda x: x"))(np.ones(2))
