"""A kernel's errors use the user's names and Python's spellings, and say what to write instead."""

import ast
import re
import textwrap

import numpy as np
import pytest
import raddle as rd
from support.kernel_oracle import load
from support.kernel_source import HEADER

DEFINITIONS = """
import random
TABLE, WEIGHTS = np.ones(3), (1, 2, 3)
def helper(value): return value
"""
SYNTAX_CLASSES = {name for name, kind in vars(ast).items() if isinstance(kind, type)}

# Each row has a kernel's body, and then the phrases that its error must have.
SYNTAX = [
    ("speeds[0] = 1 in i", "`in`", "tuple or an array"),
    ("speeds[0] = i is speeds[0]", "`is`", "use =="),
    ("speeds[0] = i @ i", "`@`", "with *"),
    ("speeds[0] = {1: 2}[i]", "a dict", "use a tuple"),
    ("speeds[0] = len({1, 2})", "a set", "use a tuple"),
    ("try: pass\nfinally: pass", "`try`", "with if"),
    ("with helper(1): pass", "`with`", "around the launch"),
    ("import os", "`import`", "top of the file"),
    ("del i", "`del`", "leave it out"),
    ("global WEIGHTS", "`global`", "pass an array"),
    ("class Point: pass", "`class`", "named tuple"),
    ("match i:\n    case 1: pass", "`match`", "if and elif"),
    ("yield 1", "`yield`", "return a tuple"),
    ("positions.shape = 3", "positions.shape"),
    ("return speeds[0]", "returns nothing", "vectorize"),
    ("speeds[0] = postions[0, 0]", "postions is not defined"),
]
ARRAYS = [
    (
        "v = np.arange(3)\nv[0] = speeds[i]\nif i: v = v / 2\nspeeds[0] = v[0]",
        "v is written",
        "int64",
    ),
    ("def f(v): return lambda: v\ng = f(1)\nif i: g = f(2)\nspeeds[0] = g()", "g is the function"),
    ("k = 5\nspeeds[0] = [lambda: k for k in (1, 2)][0]()", "cannot read k", "default"),
    ("speeds[0] = positions[i]", "positions", "index it"),
    ("speeds[0] = positions[i] + 1", "shape (3,)", "np.sum"),
    ("speeds[0] = positions[i].x", "positions", "v[0]"),
    ("speeds[0] = positions[i].norm()", "positions", "np.linalg.norm"),
    ("speeds[0] = positions[i, 0, 0]", "3 indices", "2-d array positions"),
    ("speeds[0] = positions[i / 2, 0]", "float64", "int()"),
    ("positions[i] = (1, 2)", "(2,)", "(3,)"),
    ("positions[i] += np.ones(2)", "(2,)", "(3,)"),
    ("a, b = positions[i]", "positions", "3 items", "2 targets"),
    ("if positions[i] > 0: pass", ".any()", ".all()"),
    ("speeds[0] = math.sqrt(positions[i])", "NumPy"),
    ("speeds[0] = positions[i].sum(axis=1)", "axis 1 is out of bounds"),
    ("count = np.zeros(3, int)\ncount += positions[i]", "float64", "int64"),
    ("force = np.zeros(2)\nif i: force = np.zeros(3)\nspeeds[0] = force[0]", "force", "two names"),
    (
        "grid = spectra * 2\nif i: grid = spectra\nspeeds[0] = grid[0, 0]",
        "grid",
        "one name for each",
    ),
    ("v = positions[i]\nif i: v = v + 1\nv[0] = 1", "view", ".copy()"),
    ("a, b = np.zeros(2), np.ones(2)\n(a if i else b)[0] = 1\nspeeds[0] = a[0]", ".copy()"),
    ("speeds[0] = np.sort(speeds[:i])[0]", "length varies", "per_segment"),
]
LOOPS_AND_TABLES = [
    ("for value in i: pass", "range, a tuple or an array"),
    ("for value in range(speeds[i]): pass", "float64", "int()"),
    ("for value in map(abs, speeds): pass", "map", "comprehension"),
    ("pairs = zip(speeds, speeds)", "pairs", "in the for statement"),
    ("twice = (2 * value for value in WEIGHTS)", "twice", "in the for statement"),
    ("if (speed := speeds[i]) > 1: pass", "`:=`", "line of its own"),
    ("fast = [value for value in speeds if value > 0]", "for loop"),
    ("best = [1, 2]\nbest[i] = 3", "cannot change", "np.array"),
    ("TABLE[0] = 1", "TABLE", "pass it as an argument"),
    ("TABLE[:] += 1", "TABLE", "pass it as an argument"),
]
CALLS = [
    ("speeds[0] = speeds(i)", "speeds", "[]"),
    ("speeds[0] = random.random()", "rd.random.stream"),
    ("speeds[0] = np.random.rand()", "rd.random.stream"),
    ("speeds[0] = rd.random.rand()", "rd.random.stream"),
    ("speeds[0] = rd.random.default_rng(i).random()", "rd.random.stream"),
    ("rd.atomic.add(positions, i, positions[0])", "positions", "+="),
    ("speeds[0] = helper()", "helper", "'value'"),
    ("speeds[0] = isinstance(i, int)", "isinstance", "pass a bool"),
]


@pytest.mark.parametrize("row", SYNTAX + ARRAYS + LOOPS_AND_TABLES + CALLS, ids=lambda row: row[0])
def test_a_refusal_names_the_cause_and_the_cure(tmp_path, row):
    body, *phrases = row
    source = f"{HEADER}{DEFINITIONS}def step(positions, speeds, spectra):\n"
    source += textwrap.indent(f"i = rd.global_id(0)\n{body}", "    ")
    kernel = rd.kernel(load(tmp_path, source)["step"])
    with pytest.raises(rd.KernelError) as raised:
        kernel.forall(2)(np.ones((50, 3)), np.ones(50), np.ones((50, 70)))

    message, place, text = str(raised.value).splitlines()[:3]
    assert [phrase for phrase in phrases if phrase not in message] == [], message
    assert not SYNTAX_CLASSES & set(re.findall(r"\b[A-Z]\w+", message))
    assert not re.search(r"argument\d|case\d|Tensor|SmallArray|View|\bnodes?\b", message)
    assert re.fullmatch(r'  File ".*", line \d+, in step', place)
    assert text.strip() in body


def test_an_error_in_a_helper_shows_both_lines(tmp_path):
    source = f"""{HEADER}
def length(vector):
    return math.sqrt(vector * vector)
def step(positions):
    positions[0, 0] = length(positions[1])
"""
    with pytest.raises(rd.KernelError, match=r"(?s)in length\n.*vector \* vector.*in step\n"):
        rd.kernel(load(tmp_path, source)["step"]).forall(1)(np.ones((2, 3)))
