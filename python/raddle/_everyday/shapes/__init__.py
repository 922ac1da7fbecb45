"""Joining, splitting, padding and converting indices."""

from raddle._everyday.shapes.angles import angle, deg2rad, degrees, rad2deg, radians
from raddle._everyday.shapes.choosing import choose, compress, extract, select
from raddle._everyday.shapes.coordinates import argwhere, ravel_multi_index, unravel_index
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
from raddle._everyday.shapes.editing import delete, insert, resize
from raddle._everyday.shapes.grids import indices, ix_, mgrid, ndindex, ogrid
from raddle._everyday.shapes.joining import append, block, column_stack, dstack, hstack, vstack
from raddle._everyday.shapes.padding import pad
from raddle._everyday.shapes.shorthand import c_, r_, s_
from raddle._everyday.shapes.spacing import geomspace, logspace
from raddle._everyday.shapes.splitting import array_split, dsplit, hsplit, split, vsplit
from raddle._everyday.shapes.triangles import (
    diag_indices,
    diag_indices_from,
    identity,
    tri,
    tril_indices,
    tril_indices_from,
    triu_indices,
    triu_indices_from,
)
from raddle._everyday.shapes.writing import copyto, fill_diagonal, place, put, putmask

__all__ = [
    "angle",
    "append",
    "argwhere",
    "array_split",
    "atleast_1d",
    "atleast_2d",
    "atleast_3d",
    "block",
    "c_",
    "choose",
    "column_stack",
    "compress",
    "copyto",
    "deg2rad",
    "degrees",
    "delete",
    "diag_indices",
    "diag_indices_from",
    "dsplit",
    "dstack",
    "extract",
    "fill_diagonal",
    "fliplr",
    "flipud",
    "geomspace",
    "hsplit",
    "hstack",
    "identity",
    "indices",
    "insert",
    "ix_",
    "logspace",
    "mgrid",
    "ndim",
    "ndindex",
    "ogrid",
    "pad",
    "place",
    "put",
    "putmask",
    "r_",
    "rad2deg",
    "radians",
    "ravel_multi_index",
    "resize",
    "rot90",
    "s_",
    "select",
    "shape",
    "size",
    "split",
    "tri",
    "tril_indices",
    "tril_indices_from",
    "triu_indices",
    "triu_indices_from",
    "unravel_index",
    "vsplit",
    "vstack",
]
