"""Jobs beside NumPy: other names that scripts use."""

from collections.abc import Callable

from benchmarks.harness import Job

JOBS: list[Callable[..., Job]] = []
