"""Out of scope."""

from raddle.compat.pygpu._context import COVERAGE

raise ImportError(f"raddle's pygpu has no blas; it covers {COVERAGE}")
