"""Stores into arrays that the function made, and what their views and aliases then hold."""

import numpy as np
import pytest
import raddle as rd
from support.per_segment_oracle import (
    WITH_EMPTY,
    Functions,
    check,
    check_functions,
    function_of,
    ragged,
)

stores, views = Functions(), Functions()


@stores
def every_kind_of_key(x, i):
    y, table = x.copy(), np.zeros((6, 3), np.float32)
    y[y < 0] = 0
    y[::2] *= 2
    y[i > 3] = x[i > 3] - 1
    y[:1] = 7
    table[i, 0] = x
    table[1] = [1, 2, 3]
    table[..., -1] += 0.5
    table[table[:, 0] > 0] -= 1
    table[len(x) % 6, 1] = len(x)
    np.put_along_axis(table, table.argmin(1)[:, None], 4, 1)
    return y, table


@stores
def repeated_indices(x, i):
    once, counts, greatest = np.zeros(6, int), np.zeros(6, int), np.full(6, -np.inf)
    once[i] += 1
    np.add.at(counts, i, 2)
    np.subtract.at(counts, i[1:], 1)
    np.maximum.at(greatest, i, x)
    return once, counts, greatest


@stores
def overlapping(x, i):
    y, z = x + 1, x + 2
    y[1:] = y[:-1]
    z[:] = z[::-1]
    z[1:] += z[:-1]
    z -= z.sum()
    return y, z


@stores
def conversions(x, i):
    y = np.zeros(3, np.int16)
    y[0], y[1] = x.sum() * 5, True
    y[2] += 2.9
    y *= np.int64(2)
    return y


@stores
def in_loops_and_branches(x, i):
    smooth, counts = np.empty_like(x), np.zeros(6, int)
    for nth in range(len(x)):
        smooth[nth] = x[nth] if nth == 0 else 0.9 * smooth[nth - 1] + 0.1 * x[nth]
        if x[nth] > 0:
            counts[i[nth]] += 1
    return smooth, counts


@stores
def insertion_sort(x, i):
    y = x.copy()
    for nth in range(1, len(y)):
        while nth > 0 and y[nth - 1] > y[nth]:
            y[nth - 1], y[nth] = y[nth], y[nth - 1]
            nth -= 1
    return y


@stores
def earlier_values_stay(x, i):
    y = np.arange(4.0)
    first, doubled, gathered, total = y[0], y * 2, y[[1, 2]], y.sum()
    y += x.sum()
    z = y.copy()
    z.sort()
    y.fill(3)
    return first, doubled, gathered, total, y, z


def _clear_negatives(y):
    for nth in range(len(y)):
        if y[nth] < 0:
            y[nth] = 0
            if nth > 5:
                return


@views
def through_views(x, i):
    y = np.zeros((3, 4))
    row, column, flat, same = y[1], y.T[2], y.reshape(-1), y
    row += x.sum()
    column[::-1][0] = 5
    flat[3::4] = len(x)
    same *= 2
    for own in y:
        own[0] -= 1
    return y, row, column, flat


@views
def through_a_helper(x, i):
    y = x * 2
    _clear_negatives(y[1:])
    return y


@views
def copies_are_separate(x, i):
    y = np.zeros((2, 3))
    copies = [y.flatten(), np.array(y), y.astype(float), y[[0, 1]], +y, y.clip(-1, 1), np.sort(y)]
    y[0, 1] = len(x)
    copies[0][0] = 1
    return y, copies


@views
def swapped_buffers(x, i):
    old, new = np.zeros(4), np.ones(4)
    for value in x:
        new[0] = value
        new[1:] = old[:-1]
        old, new = new, old
    return old, new


def _arguments(device="cpu"):
    rng, rows = np.random.default_rng(0), sum(WITH_EMPTY)
    return ragged(WITH_EMPTY, rng.normal(size=rows), rng.integers(0, 6, rows), device=device)


@pytest.mark.sweep
@pytest.mark.parametrize("functions", [stores, views], ids=["stores", "views"])
def test_stores(functions, device):
    check_functions(functions, *_arguments(device))


ALIASES = [
    "c = a if len(x) > 3 else b; c[0] = 9",
    "c = a if len(x) > 3 else b; a[0] = 9",
    "c = a[1:] if len(x) > 3 else a[:1]; c += 1",
    "c = a if len(x) > 3 else b; b = a if len(x) > 9 else a + 1; b[0] = 9",
    "c = a.T.ravel(); c[1] = 9",
    "c = a.T.reshape(-1); a[0, 1] = 9",
    "b = a.T + 1; c = b.reshape(-1); c[1] = 9",
    "b = a + 1; c = b.reshape(-1); c[1] = 9",
    "c = a[:, 0].ravel(); c[1] = 9",
    "c = np.diagonal(a); a[1, 1] = 9",
    "c = np.broadcast_to(a, (2, 2, 3)); a[1, 1] = 9",
    "c = np.ascontiguousarray(a); c[0] = 9",
    "c = np.asarray(a); c[0] = 9",
    "c = np.einsum('ij->ji', a); c[0] = 9",
    "c = np.lib.stride_tricks.sliding_window_view(a[0], 2); a[0] = 9",
    "c = [a, b][len(x) % 2]; c[0] = 9",
    "c = [1, 2]; b = c if len(x) > 3 else [3, 4]; b[0] = 9",
    "c = b\n    for v in x: c[0] += v; c = a",
    "c = b\n    for v in x: c = a[::-1]; a[0] += v",
    "c = b\n    for v in x: a[0] += v; c += 1; c = a",
    "c = b\n    for v in x: b = c; c = a; a = a + 1; b[0] += v",
]


@pytest.mark.parametrize("statements", ALIASES)
def test_an_uncertain_alias_is_right_or_refused(statements):
    start = "def f(x, i):\n    a = np.zeros((2, 3)); b = np.ones((2, 3))"
    refusal = None
    try:
        check(function_of(f"{start}\n    {statements}\n    return a, b, c"), *_arguments())
    except rd.KernelError as error:
        refusal = str(error)
    assert refusal is None or "copy" in refusal or "an array takes any index" in refusal
