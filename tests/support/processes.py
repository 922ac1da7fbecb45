"""Processes of their own, and the programs that some tests need."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

TESTS = Path(__file__).parents[1]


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
