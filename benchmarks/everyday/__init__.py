"""The functions that ordinary scripts use, each beside NumPy's."""

from benchmarks.everyday import draws, extras, order, products, shapes, statistics, ufuncs

JOBS = [
    job for own in (draws, statistics, order, ufuncs, products, shapes, extras) for job in own.JOBS
]
