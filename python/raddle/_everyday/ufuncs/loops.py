"""Folds and scans with any binary function, for the functions that have no primitive.

A function without an ``axis`` parameter takes an array of three axes, and works along the middle
one.
"""

from __future__ import annotations

from functools import partial
from typing import Any

from raddle._api.creation import empty
from raddle._api.elementwise import _where, isnan
from raddle._compiler.frontend.intrinsics import global_id
from raddle._compiler.kernel import Kernel, kernel
from raddle._compiler.per_segment import per_segment
from raddle._compiler.vectorize import vectorize
from raddle._everyday.ufuncs.operands import Ufunc
from raddle._raddle import Array

# Up to this many steps, one eager call for each is cheaper than compiling a loop.
_FEW_STEPS = 16
# Eager calls also win up to this many steps, if the array is small.
_SMALL_SIZE = 512
# From this many elements, a compiled loop saves enough time to be worth compiling.
LARGE_SIZE = 1 << 17
# From this many columns, reading one whole column at a time causes cache misses on the CPU.
_WIDE_ROW = 1000
# One pass reads this many rows or slices side by side, which the hardware can still prefetch.
_STREAMS = 16
# The length of the blocks that a long scan is cut into. It is odd, so that the blocks do not
# compete for the same cache sets.
_SCAN_BLOCK = 255


def _has_wide_rows(x: Array) -> bool:
    return x.device == "cpu" and x.shape[2] >= _WIDE_ROW


def _is_eager(x: Array) -> bool:
    return x.shape[1] <= _FEW_STEPS or max(x.size, x.shape[1]) <= _SMALL_SIZE


def _complex_maximum(a: Any, b: Any) -> Any:
    is_greater = a.real > b.real or (a.real == b.real and a.imag >= b.imag)
    return a if isnan(a) or (is_greater and not isnan(b)) else b


def _complex_minimum(a: Any, b: Any) -> Any:
    return -_complex_maximum(-a, -b)


def _complex_fmax(a: Any, b: Any) -> Any:
    return a if isnan(b) else b if isnan(a) else _complex_maximum(a, b)


def _complex_fmin(a: Any, b: Any) -> Any:
    return -_complex_fmax(-a, -b)


# Kernels have no order of their own for complex numbers.
_ON_COMPLEX = {
    "maximum": _complex_maximum,
    "minimum": _complex_minimum,
    "fmax": _complex_fmax,
    "fmin": _complex_fmin,
}


def _real_fmax(a: Any, b: Any) -> Any:
    return b if (b > a) | isnan(a) else a


def _real_fmin(a: Any, b: Any) -> Any:
    return b if (b < a) | isnan(a) else a


# These versions do not order -0.0 before 0.0, which saves comparisons. Nor do NumPy's reductions.
_ON_REALS = {"fmax": _real_fmax, "fmin": _real_fmin}


def _compilable(function: Ufunc, x: Array) -> Any:
    """Returns what a kernel calls for ``function``: a version for the dtype of ``x``, or itself."""
    return (_ON_COMPLEX if x.dtype.kind == "c" else _ON_REALS).get(function.__name__, function)


def _launch(loop: Kernel, grid: tuple[int, ...], function: Ufunc, out: Array, *rest: Any) -> None:
    # With one column, launch over the other axes only, so that SIMD lanes are not idle.
    columns = None if grid[-1] == 1 else grid[-1]
    loop.forall(grid[:-1] if columns is None else grid)(
        out, *rest, _compilable(function, out), columns
    )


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


@vectorize
def _fold_operands(function: Any, *values: Any) -> Any:
    total = values[0]
    for x in values[1:]:
        total = function(total, x)
    return total


def fold_in_order(function: Ufunc, first: Array, x: Array, mask: Array | None) -> Array:
    """Folds each line from left to right, starting from its element of the matrix ``first``."""
    totals = first.copy()
    if _is_eager(x):
        for step in range(x.shape[1]):
            folded = function(totals, x[:, step])
            totals = folded if mask is None else _where(mask[:, step], folded, totals)
        return totals
    steps = _STREAMS if _has_wide_rows(x) else x.shape[1]
    for start in range(0, x.shape[1], steps):
        rows = slice(None), slice(start, start + steps)
        chosen = None if mask is None else mask[rows]
        _launch(_fold_lines, totals.shape, function, totals, x[rows], chosen)
    return totals


def axis_to_slice(x: Array, axes: tuple[int, ...]) -> int | None:
    """Chooses the axis for ``fold_slices``, or ``None`` if all of ``axes`` have length one.

    A long axis shrinks the array most. Among long axes, the outermost gives contiguous slices.
    """
    longer = [axis for axis in axes if x.shape[axis] > 1]
    return max(longer, key=lambda n: (min(x.shape[n], _STREAMS), abs(x.strides[n])), default=None)


def fold_slices(function: Ufunc, x: Array, axis: int) -> Array:
    """Shortens an axis of two or more elements, by combining slices of it in one pass.

    The order of the function's operands must not matter.
    """
    length, whole = x.shape[axis], (slice(None),) * axis
    is_compiled = x.size >= LARGE_SIZE and length >= _STREAMS
    count = _STREAMS if is_compiled else 2
    step = length // count
    slices = [x[(*whole, slice(start, start + step))] for start in range(0, length, step)]
    combine = partial(_fold_operands, _compilable(function, x)) if is_compiled else function
    folded: Array = combine(*slices[:count])
    for extra in slices[count:]:
        part = folded[(*whole, slice(extra.shape[axis]))]
        function(part, extra, out=part)
    return folded


def scan_in_order(function: Ufunc, x: Array) -> Array:
    """The running results of a fold from left to right."""
    out = empty(x.shape, x.dtype, device=x.device)
    if not _is_eager(x) and not _has_wide_rows(x):
        _launch(_scan_lines, x.shape[::2], function, out, x)
        return out
    out[:, :1] = x[:, :1]
    for step in range(1, x.shape[1]):
        function(out[:, step - 1], x[:, step], out=out[:, step])
    return out


def scan_in_blocks(function: Ufunc, x: Array) -> Array:
    """Like ``scan_in_order``, for an associative function. It scans blocks of a long line in
    parallel, and then combines each block with the total of those before it."""
    outer, length, inner = x.shape
    if x.size < LARGE_SIZE or length < max(2 * _SCAN_BLOCK, outer * inner):
        return scan_in_order(function, x)
    out = empty(x.shape, x.dtype, device=x.device)
    end = length - length % _SCAN_BLOCK
    blocks = scan_in_order(function, x[:, :end].reshape(-1, _SCAN_BLOCK, inner))
    blocks = blocks.reshape(outer, -1, _SCAN_BLOCK, inner)
    totals = scan_in_blocks(function, blocks[:, :, -1])
    out[:, :_SCAN_BLOCK] = blocks[:, 0]
    later = out[:, _SCAN_BLOCK:end].reshape(outer, -1, _SCAN_BLOCK, inner, copy=False)
    function(totals[:, :-1, None], blocks[:, 1:], out=later)
    function(totals[:, -1:], scan_in_order(function, x[:, end:]), out=out[:, end:])
    return out


def fold_pieces(function: Ufunc, x: Array, starts: Array, stops: Array) -> Array:
    """Folds each piece from left to right. A piece has at least its first element."""
    out = empty((x.shape[0], len(starts), x.shape[2]), x.dtype, device=x.device)
    _launch(_fold_pieces, out.shape, function, out, x, starts, stops)
    return out


@per_segment
def reduce_overlapping(start: Any, stop: Any, *, rows: Any, reduction: Any) -> Any:
    """Reduces the rows of one piece of real numbers, of which there is at least one."""
    return reduction(rows[start : max(stop, start + 1)], axis=0)
