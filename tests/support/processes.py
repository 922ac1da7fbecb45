"""Running Python in a subprocess, for tests that crash, fork or need their own environment."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

TESTS = Path(__file__).parents[1]


def python(*arguments, **environment):
    """Runs Python with these arguments and extra environment variables, and captures its output."""
    # Keep the inherited PYTHONPATH too, because the CUDA stand-in's NVRTC is found through it.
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
    """Runs a script in a subprocess, asserts that it exits with status 0, and returns its output.

    The script starts with `os`, `sys`, `threading`, `np`, `pytest` and `rd` imported.
    """
    preamble = "import os, sys, threading, numpy as np, pytest, raddle as rd\n"
    defaults = {"RADDLE_NUM_THREADS": "3", "RADDLE_DEVICE": "cpu"}
    finished = python("-c", preamble + textwrap.dedent(script), **defaults | environment)
    assert finished.returncode == 0, finished.stderr
    return finished.stdout
