"""Raises on import, to explain that raddle does not implement ``pygpu.blas``."""

from raddle.compat.pygpu._context import COVERAGE

raise ImportError(f"raddle's pygpu has no blas; it covers {COVERAGE}")
