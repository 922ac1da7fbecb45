"""Fuzz targets. Each target takes a seeded `random.Random`, and raises if it finds a bug.

Usage: `PYTHONPATH=tests python -m fuzz [TARGET...] [--seeds FIRST:END]`
"""

from fuzz.arrays import functions, indices, layouts, segments
from fuzz.imports import arrow, dlpack, pickles
from fuzz.kernels import kernels

TARGETS = {
    target.__name__: target
    for target in (indices, layouts, segments, functions, pickles, dlpack, arrow, kernels)
}
