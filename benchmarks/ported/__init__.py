"""Kernels as their authors would write them for a GPU, beside Numba written for a CPU.

``kernels`` has raddle's side, ``loops`` has Numba's, and ``jobs`` gives both the same data.
``vectors`` compares the kernels that use small vectors with their rewrites in ``scalars``.
"""
