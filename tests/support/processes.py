"""Processes of their own, and the programs that some tests need."""

import importlib.util
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

TESTS = Path(__file__).parents[1]


def need(found, what):
    """Skips the test without `what`, unless the run has asked that nothing be skipped."""
    if not found:
        stop = pytest.fail if os.environ.get("RADDLE_TEST_REQUIRE_TOOLS") else pytest.skip
        stop(f"needs {what}")


def library(name):
    """An optional library. Without it the whole file is skipped, on the same terms."""
    if importlib.util.find_spec(name) is None and not os.environ.get("RADDLE_TEST_REQUIRE_TOOLS"):
        pytest.skip(f"needs {name}", allow_module_level=True)
    return importlib.import_module(name)


def python(*arguments, **environment):
    # The inherited path leads to the CUDA stand-in's NVRTC, so a test's own path only adds to it.
    if "PYTHONPATH" in environment and os.environ.get("PYTHONPATH"):
        environment["PYTHONPATH"] = (
            f"{environment['PYTHONPATH']}{os.pathsep}{os.environ['PYTHONPATH']}"
        )
    return subprocess.run(
        [sys.executable, *arguments],
        env=os.environ | {name: str(value) for name, value in environment.items()},
        capture_output=True,
        text=True,
        timeout=900,
        check=False,
    )


def succeeds(script, **environment):
    """Runs a script, and returns what it printed."""
    preamble = "import os, sys, threading, numpy as np, pytest, raddle as rd\n"
    defaults = {"RADDLE_NUM_THREADS": "3", "RADDLE_DEVICE": "cpu"}
    finished = python("-c", preamble + textwrap.dedent(script), **defaults | environment)
    assert finished.returncode == 0, finished.stderr
    return finished.stdout
