"""``unique`` along an axis: each row becomes one integer, and the integers keep the rows' order."""

from __future__ import annotations

import math

import numpy as np

from raddle._api.creation import arange, zeros
from raddle._api.elementwise import isnan
from raddle._raddle import Array, _unique, asarray, concat, moveaxis, stack, vecdot

# Integers that span at most this many values serve as digits without being ranked.
_MAX_UNRANKED_SPAN = 2**31
# The first round reads this many columns, and each later one this many times more. Rows usually
# differ early, so most columns are only compared, and never sorted.
_WIDTH = 8


def unique_rows(x: Array, axis: int, wanted: tuple[bool, bool, bool]) -> list[Array]:
    """Returns the distinct slices, then the wanted ones of first indices, inverse and counts."""
    moved = moveaxis(x, axis, 0)
    codes = _row_codes(moved.reshape(len(moved), math.prod(moved.shape[1:])))
    _, first, *others = _unique(codes, True, (True, *wanted[1:]))
    return [moveaxis(moved[first], 0, axis), *[first] * wanted[0], *others]


def small_digits(x: Array) -> tuple[Array, int] | None:
    """For integers in a narrow range, returns their distances from the least as a new ``int64``
    array, and the length of the range. ``x`` must not be empty."""
    if x.dtype.kind not in "biu":
        return None
    least, greatest = map(int, stack([x.min(), x.max()]).tolist())
    if greatest - least >= _MAX_UNRANKED_SPAN:
        return None
    # Casting to int64 wraps large uint64 values, so the minimum is wrapped in the same way.
    digits = x.astype(np.int64)
    digits -= (least + 2**63) % 2**64 - 2**63
    return digits, greatest - least + 1


def _row_codes(rows: Array) -> Array:
    """Returns an ``int64`` for each row. As in NumPy, a row with a NaN differs from every other."""
    count, device = len(rows), rows.device
    if not rows.size:
        return zeros(count, np.int64, device=device)
    rest, width = _as_real(rows), _WIDTH
    codes = _joined(rest[:, :width])
    while (rest := rest[:, width:]).size:
        distinct, first, ranks = _unique(codes, True, (True, True, False))
        if len(distinct) == count:
            return ranks
        # A column matters only if it tells apart rows that are equal so far.
        rest, width = rest[:, (rest != rest[first[ranks]]).any(axis=0)], width * _WIDTH
        if rest.size:
            codes = _joined(stack([ranks, _ranked(_joined(rest[:, :width]))[0]], axis=1))
    if rows.dtype.kind not in "biu" and (is_nan := isnan(rows)).any():
        apart = is_nan.any(axis=1) * arange(count, device=device)
        codes = _joined(stack([_ranked(codes)[0], apart], axis=1))
    return codes


def _as_real(rows: Array) -> Array:
    """Gives a complex number its three sort keys: which parts are NaN, then each part."""
    if rows.dtype.kind != "c":
        return rows
    real, imag = rows.real, rows.imag
    nans = isnan(real).astype(real.dtype) * 2 + isnan(imag)
    return stack([nans, real, imag], axis=2).reshape(len(rows), -1)


def _ranked(x: Array) -> tuple[Array, int]:
    """Returns the rank of each element among the distinct ones, and how many those are."""
    distinct, ranks = _unique(x, True, (False, True, False))
    return ranks, len(distinct)


def _joined(columns: Array) -> Array:
    """Returns an ``int64`` for each row, with the same order. All NaNs are equal.

    Each round reads as many neighbouring columns as fit as the digits of one number.
    """
    count, device = len(columns), columns.device
    while True:
        digits, base = small_digits(columns) or _ranked(columns)
        width = digits.shape[1]
        fitting = min(width, 63 // max((base - 1).bit_length(), 1))
        if fitting == 1 < width:
            raise ValueError(f"unique: {base} distinct elements are over the limit of 2**31")
        if spare := -width % fitting:
            digits = concat([digits, zeros((count, spare), np.int64, device=device)], axis=1)
        powers = asarray([base**nth for nth in reversed(range(fitting))], np.int64, device)
        columns = vecdot(digits.reshape(count, -1, fitting), powers)
        if fitting == width:
            return columns[:, 0]
