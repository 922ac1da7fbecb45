"""Jobs beside NumPy: products, diagonals, convolution and interpolation."""

from collections.abc import Callable

from benchmarks.harness import Job

JOBS: list[Callable[..., Job]] = []
