"""Jobs beside NumPy: histograms, quantiles, moments, and reductions that skip NaN."""

from collections.abc import Callable

from benchmarks.harness import Job

JOBS: list[Callable[..., Job]] = []
