"""Raises on import, to explain that raddle does not implement ``pygpu.collectives``."""

from raddle.compat.pygpu._context import COVERAGE

raise ImportError(f"raddle's pygpu has no collectives; it covers {COVERAGE}")
