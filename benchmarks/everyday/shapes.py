"""Jobs beside NumPy: joining, splitting, padding and converting indices."""

from collections.abc import Callable

from benchmarks.harness import Job

JOBS: list[Callable[..., Job]] = []
