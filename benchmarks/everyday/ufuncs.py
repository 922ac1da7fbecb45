"""Jobs beside NumPy: the methods and options of elementwise functions."""

from collections.abc import Callable

from benchmarks.harness import Job

JOBS: list[Callable[..., Job]] = []
