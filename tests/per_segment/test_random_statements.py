"""Random branches, loops and stores into arrays that may be one another."""

import random

import numpy as np
import pytest
import raddle as rd
from support.per_segment_oracle import check, function_of, ragged

START = """
def bump(y, n):
    for step in range(n % 3):
        if y[step] % 2:
            return step
        y[step] += 1
def f(x):
    a, b, c, s, t, p = np.arange(3), np.ones(3, int), np.zeros(3, int), len(x), 1, None
"""
RESULT = "return a, b, c, s, t, -1 if p is None else p"
# In these, A and B stand for any of the arrays, and S and T for any of the numbers.
STATEMENTS = [
    *["A = B + S", "A = B.copy()", "A[S % 3] = T", "A += B % 5", "A[1:] = B[:-1]", "S = T + 1"] * 2,
    *["S = int(A.sum()) % 11", "S, T = T, S + 2", "p = S", "p = None", "p = bump(A, S)"],
    *["A = B", "A = B[::-1]", "A, B = B, A", "A = A if S % 2 else B", "A[A % 2 == 0] = S"],
]
CONDITIONS = ["S % 2", "S > T", "A[0] % 3 == 1", "p is None", "p and S % 3", "len(x) > 2 or p == 1"]
LOOPS = ["for v in x:", "for v in range(2):", "for v in range(5):", "for v in range(S % 3):"]


def _block(draw, depth, is_in_loop):
    lines = []
    for _ in range(draw.randint(1, 3) + 2 * (not depth)):
        kind = draw.random() if depth < 3 else 1
        if kind < 0.4:
            is_loop = kind < 0.15
            lines.append(draw.choice(LOOPS) if is_loop else f"if {draw.choice(CONDITIONS)}:")
            lines += _block(draw, depth + 1, is_in_loop or is_loop)
            if draw.random() < 0.3:
                lines += ["else:", *_block(draw, depth + 1, is_in_loop)]
        else:
            lines.append(draw.choice(STATEMENTS))
    if depth and draw.random() < 0.25:
        lines.append(draw.choice([RESULT, *["break", "continue"] * is_in_loop]))
    return [f"    {line}" for line in lines]


def _source(seed):
    draw = random.Random(seed)
    lines = [
        line.translate(str.maketrans("ABST", "".join(draw.sample("abc", 2) + draw.sample("st", 2))))
        for line in _block(draw, 0, False)
    ]
    return START + "\n".join([*lines, f"    {RESULT}"])


def _agrees(seed):
    """Whether the program compiled. It may be refused only for an uncertain alias."""
    (x,) = ragged(list(range(7)), np.arange(21))
    try:
        check(function_of(_source(seed)), x)
    except rd.KernelError as error:
        if ".copy()" not in str(error):
            raise
        return False
    except AssertionError as error:
        error.add_note(f"seed {seed}:{_source(seed)}")
        raise
    return True


@pytest.mark.parametrize("seeds", [range(12), pytest.param(range(12, 300), marks=pytest.mark.long)])
def test_random_statements(seeds):
    assert sum(map(_agrees, seeds)) >= len(seeds) // 2
