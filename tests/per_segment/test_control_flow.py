"""Branches, loops, helper functions and totals."""

import collections
import functools
import itertools
import math

import numpy as np
import pytest
import raddle as rd
from support.per_segment_oracle import WITH_EMPTY, Functions, check, check_functions, host, ragged

branches, loops, calls = Functions(), Functions(), Functions()
Range = collections.namedtuple("Range", "low high")


@branches
def early_returns(x, i, k):
    if len(x) == 0:
        return 0
    if x[0] > 0:
        return x.max()
    elif len(x) > 4:
        return -1.5
    return x.min()


@branches
def arrays_of_different_lengths(x, i, k):
    y = x[x > 0] if len(x) % 2 else x[:k]
    if len(y) > 3:
        y = np.concatenate([y, y[:1]])
    return y * 2


@branches
def guarded_indices(x, i, k):
    first = len(x) > 0 and x[0] > 0
    return first, not len(x) or x[-1] < 0, 0 < len(i) <= i[0]


@branches
def tuples_and_dicts(x, i, k):
    if len(x):
        found = {"range": Range(x.min(), x.max()), "count": len(x)}
    else:
        found = {"range": Range(0.0, 0.0), "count": -1}
    low, high = found["range"]
    return found, high - low, found["range"].low


@branches
def assigned_on_one_side(x, i, k):
    if len(x) > 2:
        third = x[2]
    return third if len(x) > 2 else 0


@branches
def optional_values(x, i, k):
    best = x.max() if len(x) else None
    return 0 if best is None else best, best or 2.0, best == None  # noqa: E711


@branches
def a_name_changes_its_type(x, i, k):
    y = i
    y = y / 2
    y = (y > 1).sum()
    if (n := len(x)) > k:
        y = y + n
    return y


@branches
def a_literal_that_the_dtype_cannot_hold(x, i, k):
    return np.int64(i.astype(np.uint8)[0] if len(i) else -1)


@branches
def a_branch_that_would_fail(x, i, k):
    zero = 0
    if len(x) > 1000:
        return 1 // zero
    if len(x) > 999:
        raise ValueError("too long")
    return len(x)


@loops
def break_continue_else(x, i, k):
    total = 0.0
    for nth, value in enumerate(x):
        if value < 0:
            continue
        if nth > 9:
            break
        total += value
    else:
        total = -total
    return total


@loops
def return_from_nested_loops(x, i, k):
    for a in range(len(i)):
        for b in range(a + 1, len(i)):
            if i[a] + i[b] == 7:
                return a, b
            if b > a + 5:
                break
    return -1, -1


@loops
def while_loops(x, i, k):
    n, steps = len(x) + 1, 0
    while n != 1:
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        steps += 1
        if steps > 15:
            break
    else:
        steps = -steps
    while True:
        n += 3
        if n % 5 == 0:
            return steps, n


@loops
def the_previous_item(x, i, k):
    previous, runs, rise = None, 0, 0.0
    for nth, (value, label) in enumerate(zip(x, i, strict=True)):
        if label != previous:
            runs += 1
        if nth > 0:
            rise += max(value - last, 0) * (label - previous > 0)  # noqa: F821
        previous, last = label, value  # noqa: F841
    return runs, rise


@loops
def the_best_so_far(x, i, k):
    best, where = None, -1
    for nth in reversed(range(len(x))):
        if best is None or x[nth] > best:
            best, where = x[nth], nth
    return where


@loops
def arrays_as_state(x, i, k):
    total, weights = 0, np.ones(len(x))
    for _ in range(k + 4):
        weights = np.exp(-abs(x - (weights * x).sum() / (weights.sum() + 1)))
    for step in range(7):
        total = total + np.arange(3) * step
    return weights, total


@loops
def a_shrinking_array(x, i, k):
    rounds = 0
    while len(x) > 1:
        x = x[x > x.mean()]
        rounds += 1
    return x, rounds


@loops
def swapped_state(x, i, k):
    a, b, u, v = 0, 1, x, -x
    for _ in i:
        a, b, u, v = b, a + b, v, u + 1
    return a, u


@loops
def unrolled(x, i, k):
    parts = []
    for power in range(6):
        parts.append((x**power).sum())
    for nth in range(k):
        parts += [x[nth:].sum()]
    for name, scale in {"a": 1, "b": 2.5}.items():
        parts.append(scale * parts[0] if name == "b" else parts[1])
    for limit in (1, 2, 30):
        if len(x) < limit:
            break
    return np.array(parts[:-2] + [parts[-1]] * k), limit


@loops
def ranges(x, i, k):
    total, nth = 0, -1
    for nth in range(len(i) - 1, -1, -k):
        total = 3 * total % 1000 + int(i[nth])
    for other in range(1, len(i), 3):
        total += other
    return total, nth


@loops
def iterators(x, i, k):
    total = 0.0
    for a, b in itertools.combinations(range(len(x)), 2):
        total += x[a] * b
    for a, (b, c) in itertools.product(i, itertools.pairwise(x)):
        total += a * b - c
    return total, [a - b for a, b in itertools.combinations((k, 1, len(x)), 2)]


class _Model:
    def __init__(self):
        self.weights = np.arange(6.0)
        self.limited = functools.partial(np.clip, a_min=-1, a_max=1)

    def score(self, x, i):
        return self.limited(x) @ self.weights[i]


MODEL = _Model()


@calls
def methods(x, i, k):
    return MODEL.score(x, i)


def _scaled(x, by=2, *, shift=0.0):
    if not len(x):
        return x
    return (x - x[0]) * by + shift


def _position(items, wanted):
    for nth, item in enumerate(items):
        if item == wanted:
            return nth
    return None


@rd.per_segment
def _energy(x):
    return x @ x


@calls
def helpers(x, i, k):
    at = _position(i, k)
    return _scaled(x), _scaled(x, k, shift=1), -1 if at is None else at


@calls
def nested_functions(x, i, k):
    def moment(power, *others, centre=0):
        return ((x - centre) ** power).sum() + sum(others) + offset

    offset = 1
    first = moment(1)
    offset = len(x)
    apply = lambda function, value: function(value)  # noqa: E731
    return first, moment(2, 1, k, centre=first), apply(np.tanh, x), apply(moment, 3)


@calls
def comprehensions(x, i, k):
    first, *rest = [np.sum(i == label) for label in range(4) if label != 2]
    table = {name: function(x) for name, function in [("sum", np.sum), ("size", np.size)]}
    windows = np.array([x[nth : nth + 2].sum() for nth in range(len(x))], np.float32)
    rows = np.ones(2, int) + sum(np.arange(2) * label for label in i if label)
    return first, rest, table, windows, rows, sum(a * b for a, b in zip(sorted(x), i, strict=False))


@calls
def numpy_idioms(x, i, k):
    with np.errstate(divide="ignore"):
        ratios = np.divide(x, i, out=np.zeros(len(x)), where=i != 0)
    scale: float = math.sqrt(2)
    if len(x) == 2:
        a, b = x
        scale = float(a - b)
    return ratios * scale


def _arguments(device):
    rng, rows = np.random.default_rng(0), sum(WITH_EMPTY)
    x, i = rng.normal(size=rows), rng.integers(0, 6, rows, "i4")
    return ragged(WITH_EMPTY, x, i, device=device)


@pytest.mark.sweep
@pytest.mark.parametrize("functions", [branches, loops, calls], ids=["branches", "loops", "calls"])
def test_control_flow(functions, device):
    check_functions(functions, *_arguments(device), k=3)


def test_a_compiled_function_serves_as_a_helper():
    x, _ = _arguments("cpu")
    result = rd.per_segment(lambda x: _energy(x) + 1)(x)
    np.testing.assert_array_equal(result, _energy(x) + 1)


def test_a_total_is_wide_and_other_variables_wrap(device):
    @rd.per_segment
    def f(x, h, start):
        total, small, hashed = 0, 0.0, 0
        for value, half in zip(x, h, strict=True):
            total += value
            small = small + half
            hashed = hashed * 3 + value
            start += value
        return total, small, hashed, start

    x, h = ragged([3000], np.full(3000, 200, "u1"), np.ones(3000, "f2"), device=device)
    total, small, hashed, start = map(host, f(x, h, np.ones(1, "u1")))
    assert (total.dtype, total[0], small.dtype, small[0]) == (np.int64, 600_000, np.float32, 3000)
    assert (hashed.dtype, hashed[0]) == (np.uint8, (3**3000 - 1) // 2 * 200 % 256)
    assert (start.dtype, start[0]) == (np.uint8, 600_001 % 256)


def test_the_dtype_is_promoted_over_all_returns():
    def f(x, i):
        if len(x) > 1000:
            return np.float64(1)
        return i.sum() if len(x) else 0

    def g(x, i):
        return x.astype(np.float32).sum() if len(x) else 0.1

    assert rd.per_segment(f)(*_arguments("cpu")).dtype == np.float64
    assert check(g, *_arguments("cpu")).dtype == np.float32
