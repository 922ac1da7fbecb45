"""Runs each fuzzer on fixed seeds."""

import pytest
from support.processes import TESTS, python
from support.requirements import on_linux

from fuzz import TARGETS


@on_linux
@pytest.mark.parametrize("target", TARGETS)
def test_fuzzing_finds_nothing(target):
    seeds = 200 if target == "kernels" else 4000
    finished = python(
        "-m", "fuzz", target, f"--seeds=0:{seeds}", PYTHONPATH=TESTS, RADDLE_DEVICE="cpu"
    )
    assert finished.returncode == 0, finished.stderr
