"""Skipping tests that need a missing tool or library."""

import importlib.util
import os
import sys

import pytest


def need(found, what):
    """Skips the test unless `found` is true, or fails it if RADDLE_TEST_REQUIRE_TOOLS is set."""
    if not found:
        stop = pytest.fail if os.environ.get("RADDLE_TEST_REQUIRE_TOOLS") else pytest.skip
        stop(f"needs {what}")


def library(name):
    """Imports an optional library, or skips the whole test file if the library is missing.

    With RADDLE_TEST_REQUIRE_TOOLS set, a missing library is an error instead.
    """
    if importlib.util.find_spec(name) is None and not os.environ.get("RADDLE_TEST_REQUIRE_TOOLS"):
        pytest.skip(f"needs {name}", allow_module_level=True)
    return importlib.import_module(name)


on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits and /proc")
