"""Skipping tests that need a missing tool or library."""

import importlib.util
import os
import sys

import pytest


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


on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits and /proc")
