"""Whole programs, each written as one ``per_segment`` function and as a parallel Numba loop.

- ``case``: what a program consists of, and helpers that make its data.
- ``featured``: the six programs of the group "programs".
- ``libraries``: those six, written for the array libraries.
- ``others``: the programs of the group "other-programs".
- ``tables``: times them, and reports the results.
"""
