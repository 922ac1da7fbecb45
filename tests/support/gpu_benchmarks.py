"""Runs `python -m benchmarks.gpu` at a small scale."""

import importlib.util

from support.processes import TESTS, python
from support.requirements import need


def race(*arguments, **environment):
    """Returns the finished process, and the cells of each row of its tables."""
    need(importlib.util.find_spec("tqdm"), "tqdm")
    environment["PYTHONPATH"] = TESTS.parent
    # Inductor takes minutes to compile for a CPU.
    options = ("--scale=0.001", "--without=Inductor")
    finished = python("-m", "benchmarks.gpu", *options, *arguments, **environment)
    rows = [line.strip("|").split(" | ") for line in finished.stdout.splitlines() if " | " in line]
    return finished, [row for row in rows if row[1] == "0.001"]
