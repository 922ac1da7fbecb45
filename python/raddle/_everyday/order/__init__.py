"""Partial sorts, sorts by several keys, and sets."""

from raddle._everyday.order.lexsort import lexsort
from raddle._everyday.order.partition import argpartition, partition
from raddle._everyday.order.sets import intersect1d, setdiff1d, setxor1d, union1d

__all__ = [
    "argpartition",
    "intersect1d",
    "lexsort",
    "partition",
    "setdiff1d",
    "setxor1d",
    "union1d",
]
