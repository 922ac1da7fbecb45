"""Numba's GPU targets: ``cuda``, and what it shares with ``raddle.compat.hsa``."""
