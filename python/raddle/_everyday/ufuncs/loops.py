"""Folds and scans with any binary function, for the functions that have no primitive.

Each takes an array of three axes, and works along the middle one.
"""

from __future__ import annotations

from typing import Any

from raddle._api.creation import empty
from raddle._api.elementwise import _where, isnan, maximum, minimum
from raddle._compiler.frontend.intrinsics import global_id
from raddle._compiler.kernel import Kernel, kernel
from raddle._raddle import Array, Function

# Up to this many steps, one eager call for each is cheaper than compiling a loop.
_FEW_STEPS = 16
# Eager calls also win up to this many steps, if the array is small.
_SMALL_SIZE = 512
# On the CPU, a call for each row this wide beats a loop that walks down the columns.
_WIDE_ROW = 1000


def _is_eager(x: Array) -> bool:
    if x.device == "cpu" and x.shape[2] >= _WIDE_ROW:
        return True
    return x.shape[1] <= _FEW_STEPS or max(x.size, x.shape[1]) <= _SMALL_SIZE


def _complex_maximum(a: Any, b: Any) -> Any:
    is_greater = a.real > b.real or (a.real == b.real and a.imag >= b.imag)
    return a if isnan(a) or (is_greater and not isnan(b)) else b


def _complex_minimum(a: Any, b: Any) -> Any:
    return -_complex_maximum(-a, -b)


def _launch(loop: Kernel, grid: tuple[int, ...], function: Any, out: Array, *rest: Any) -> None:
    if out.dtype.kind == "c":
        # Kernels have no order of their own for complex numbers.
        function = {maximum: _complex_maximum, minimum: _complex_minimum}.get(function, function)
    # With one column, launch over the other axes only, so that SIMD lanes are not idle.
    columns = None if grid[-1] == 1 else grid[-1]
    loop.forall(grid[:-1] if columns is None else grid)(out, *rest, function, columns)


@kernel
def _fold_lines(totals: Any, x: Any, mask: Any, function: Any, columns: Any) -> None:
    i, j = global_id(0), 0 if columns is None else global_id(1)
    total = totals[i, j]
    for step in range(x.shape[1]):
        if mask is None or mask[i, step, j]:
            total = function(total, x[i, step, j])
    totals[i, j] = total


@kernel
def _scan_lines(out: Any, x: Any, function: Any, columns: Any) -> None:
    i, j = global_id(0), 0 if columns is None else global_id(1)
    total = x[i, 0, j]
    out[i, 0, j] = total
    for step in range(1, x.shape[1]):
        total = function(total, x[i, step, j])
        out[i, step, j] = total


@kernel
def _fold_pieces(out: Any, x: Any, starts: Any, stops: Any, function: Any, columns: Any) -> None:
    i, piece, j = global_id(0), global_id(1), 0 if columns is None else global_id(2)
    total = x[i, starts[piece], j]
    for step in range(starts[piece] + 1, stops[piece]):
        total = function(total, x[i, step, j])
    out[i, piece, j] = total


def fold_in_order(function: Function, first: Array, x: Array, mask: Array | None) -> Array:
    """Folds each line from left to right, starting from its element of the matrix ``first``."""
    totals = first.copy()
    if not _is_eager(x):
        _launch(_fold_lines, totals.shape, function, totals, x, mask)
        return totals
    for step in range(x.shape[1]):
        folded = function(totals, x[:, step])
        totals = folded if mask is None else _where(mask[:, step], folded, totals)
    return totals


def fold_in_halves(function: Function, x: Array) -> Array:
    """Folds lines that are not empty with a function whose order does not matter."""
    while (length := x.shape[1]) > 1:
        half = length // 2
        folded = function(x[:, :half], x[:, half : 2 * half])
        if length % 2:
            function(folded[:, 0], x[:, -1], out=folded[:, 0])
        x = folded
    return x[:, 0].copy()


def scan_in_order(function: Function, x: Array) -> Array:
    """The running results of a fold from left to right."""
    out = empty(x.shape, x.dtype, device=x.device)
    if not _is_eager(x):
        _launch(_scan_lines, x.shape[::2], function, out, x)
        return out
    out[:, :1] = x[:, :1]
    for step in range(1, x.shape[1]):
        function(out[:, step - 1], x[:, step], out=out[:, step])
    return out


def fold_pieces(function: Function, x: Array, starts: Array, stops: Array) -> Array:
    """Folds each piece from left to right. A piece has at least its first element."""
    out = empty((x.shape[0], len(starts), x.shape[2]), x.dtype, device=x.device)
    _launch(_fold_pieces, out.shape, function, out, x, starts, stops)
    return out
