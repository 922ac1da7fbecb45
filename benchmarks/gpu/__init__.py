"""The indexing, segment and math jobs on a GPU, against PyTorch and CuPy.

The goal on real hardware is a geometric mean of 1.3 times the fastest peer's speed, and 80% of copy
bandwidth on the jobs that stream through memory.
"""
