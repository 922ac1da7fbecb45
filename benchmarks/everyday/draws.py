"""Jobs beside NumPy: random draws."""

from collections.abc import Callable

from benchmarks.harness import Job

JOBS: list[Callable[..., Job]] = []
