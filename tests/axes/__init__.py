"""Tests of operations along axes: reductions, scans, sorting and matrix products."""
