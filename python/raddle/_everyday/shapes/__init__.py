"""Joining, splitting, padding and converting indices."""

from raddle._everyday.shapes.dimensions import (
    atleast_1d,
    atleast_2d,
    atleast_3d,
    fliplr,
    flipud,
    ndim,
    rot90,
    shape,
    size,
)
from raddle._everyday.shapes.joining import append, block, column_stack, dstack, hstack, vstack
from raddle._everyday.shapes.splitting import array_split, dsplit, hsplit, split, vsplit

__all__ = [
    "append",
    "array_split",
    "atleast_1d",
    "atleast_2d",
    "atleast_3d",
    "block",
    "column_stack",
    "dsplit",
    "dstack",
    "fliplr",
    "flipud",
    "hsplit",
    "hstack",
    "ndim",
    "rot90",
    "shape",
    "size",
    "split",
    "vsplit",
    "vstack",
]
