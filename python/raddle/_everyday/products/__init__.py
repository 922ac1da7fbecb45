"""Products, diagonals, convolution and interpolation."""

from raddle._everyday.products.calculus import gradient, polyval, trapezoid
from raddle._everyday.products.convolution import convolve, correlate
from raddle._everyday.products.diagonals import diag, diagonal, trace
from raddle._everyday.products.interpolation import interp
from raddle._everyday.products.subscripts import einsum
from raddle._everyday.products.vectors import cross, inner, kron, outer, vdot

__all__ = [
    "convolve",
    "correlate",
    "cross",
    "diag",
    "diagonal",
    "einsum",
    "gradient",
    "inner",
    "interp",
    "kron",
    "outer",
    "polyval",
    "trace",
    "trapezoid",
    "vdot",
]
