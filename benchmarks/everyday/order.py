"""Jobs beside NumPy: partial sorts, sorts by several keys, and sets."""

from collections.abc import Callable

from benchmarks.harness import Job

JOBS: list[Callable[..., Job]] = []
