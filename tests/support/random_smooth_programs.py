"""Writes random `per_segment` functions that have derivatives almost everywhere.

The text runs on NumPy's arrays, and on PyTorch's tensors if `np` is `TorchAsNumpy`.
"""

import random

import numpy as np

WIDTH, TABLE_ROWS = 3, 40
# The kinds of value: a scalar, a row of fixed width, and one of either for each row of the group.
SCALAR, ROW, COLUMN, MATRIX = "s", "r", "c", "m"

_ELEMENTWISE = [
    "np.tanh({0})",
    "np.sin({0}) * {1}",
    "{0} / (1 + {1} ** 2)",
    "np.sqrt(1 + {0} * {0}) - {1}",
    "np.exp(-{0} * {0}) + np.cos({1})",
    "np.maximum({0}, 0.3 * {1} + 0.1)",
    "np.where({0} > 0.2, np.log(1.5 + np.tanh({1})), {0})",
    "abs({0} - 0.1) * {s}",
]
_FORMULAS = {
    SCALAR: [
        "{c}.sum()",
        "{r}.max()",
        "{c} @ {c}",
        "{c}[{c} > 0.1].sum()",
        "{r}[1] * {s}",
        "np.tanh({m}).prod()",
    ],
    ROW: [
        "{m}.sum(0)",
        "{c} @ {m}",
        "square @ {r}",
        "{r}.cumsum(0)",
        "table[len(ids)]",
        "{r}[[2, 0, 0]]",
        "np.sort({r})",
    ],
    COLUMN: [
        "{m} @ {r}",
        "{m}[:, 2]",
        "{c}.cumsum(0)",
        "np.sort({c})",
        "np.cos({c}).cumprod(0)",
        "np.sin({c}[:, None] - {c}).sum(1)",
        "table[ids, 1]",
        "np.amax({m}, 1)",
        "{c}[np.argsort(x)]",
    ],
    MATRIX: [
        "table[ids]",
        "(table @ square)[ids]",
        "np.tanh(table)[ids]",
        "{m} * {r}",
        "{c}[:, None] * {m}",
        "{m} @ square",
        "np.stack([{c}, {c}, {c}], 1)",
    ],
}


class TorchAsNumpy:
    def __init__(self, torch):
        self._torch = torch

    def __getattr__(self, name):
        return getattr(self._torch, name)

    def sort(self, x):
        return x.sort().values


class _Names(dict):
    """Formats each use of a kind as a different variable of that kind."""

    def __init__(self, pick):
        self._pick = pick

    def __missing__(self, kind):
        return self._pick(kind)


def random_source(seed, size=9):
    """The source of `f(x, m, ids, r, *, table, square)`, which returns one value of each kind."""
    rng, lines = random.Random(seed), ["    s = r[0]"]
    names = {SCALAR: ["s"], ROW: ["r"], COLUMN: ["x"], MATRIX: ["m"]}

    def pick(kind):
        return rng.choice(names[kind][-3:])

    def formula(kind):
        if rng.random() < 0.4:
            return rng.choice(_ELEMENTWISE).format(pick(kind), pick(kind), s=pick(SCALAR))
        return rng.choice(_FORMULAS[kind]).format_map(_Names(pick))

    for nth in range(size):
        kind, name, style = rng.choice(list(names)), f"v{nth}", rng.random()
        if style < 0.15:
            lines += [f"    if {pick(SCALAR)} > 0.1:", f"        {name} = {formula(kind)}"]
            lines += ["    else:", f"        {name} = {formula(kind)}"]
        elif style < 0.3:
            column = pick(COLUMN)
            lines += [f"    {name} = {pick(kind)}", "    for k in range(len(x)):"]
            lines += [f"        if {column}[k] > 1.2:", "            break"] * (style < 0.22)
            lines += [f"        {name} = np.tanh({name} * {column}[k] + {formula(kind)})"]
        else:
            lines += [f"    {name} = {formula(kind)}"]
        names[kind].append(name)
    results = ", ".join(own[-1] for own in names.values())
    return "\n".join(["def f(x, m, ids, r, *, table, square):", *lines, f"    return {results}"])


def random_arrays(seed, lengths):
    """The rows of `x`, `m`, `ids` and `r`, and then `table` and `square`."""
    rng, rows = np.random.default_rng(seed), sum(lengths)
    shapes = [(rows,), (rows, WIDTH), (len(lengths), WIDTH), (TABLE_ROWS, WIDTH), (WIDTH, WIDTH)]
    x, m, *others = (rng.normal(size=shape) for shape in shapes)
    return x, m, rng.integers(0, TABLE_ROWS, rows), *others
