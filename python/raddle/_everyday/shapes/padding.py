"""``pad``, which copies an array into a larger one and fills the margins, one axis at a time."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from raddle._api.creation import empty, full, linspace, zeros
from raddle._api.elementwise import isnan, rint
from raddle._api.shape import where
from raddle._everyday.shapes.dimensions import layout_of
from raddle._raddle import Array, Segments, _list_quantiles, asarray, moveaxis, sort

if TYPE_CHECKING:
    from raddle._api.argument_types import ArrayLike

_STATISTICS = ("maximum", "minimum", "mean", "median")
# The option that each mode takes, with its default.
_OPTIONS: dict[str, dict[str, Any]] = {
    "constant": {"constant_values": 0},
    "edge": {},
    "empty": {},
    "linear_ramp": {"end_values": 0},
    "reflect": {"reflect_type": "even"},
    "symmetric": {"reflect_type": "even"},
    "wrap": {},
    **{name: {"stat_length": None} for name in _STATISTICS},
}


def _on_host(given: Any) -> Any:
    if isinstance(given, list | tuple):
        return [_on_host(own) for own in given]
    return given.numpy() if isinstance(given, Array) else given


def _pairs(given: Any, ndim: int) -> list[Any]:
    """Broadcasts an argument to a value before and a value after each axis."""
    values = np.asarray(_on_host(given))
    if values.dtype.kind in "OSUMm":
        raise TypeError(f"pad: expected numbers, not {given!r}")
    # In NumPy one value or one pair keeps its dtype, which sets the precision of a ramp.
    if values.ndim < 3 and values.size in (1, 2) and values.shape != (2, 1):
        return [(values.flat[0], values.flat[-1])] * ndim
    return list(np.broadcast_to(values, (ndim, 2)).tolist())


def _widths(given: Any, ndim: int) -> list[tuple[int, int]]:
    if isinstance(given, dict):
        by_axis = {normalize_axis_index(axis, ndim, "pad"): own for axis, own in given.items()}
        given = [_pairs(by_axis.get(axis, 0), 1)[0] for axis in range(ndim)]
    pairs = _pairs(given, ndim)
    for width in itertools.chain(*pairs):
        if isinstance(width, bool) or not isinstance(width, int | np.integer):
            raise TypeError(f"pad: pad_width must be of integral type, not {width}")
        if width < 0:
            raise ValueError(f"pad: pad_width cannot be negative, but has {width}")
    return [(int(before), int(after)) for before, after in pairs]


def _median(x: Array) -> Array:
    count = len(x)
    middles = sorted({(count - 1) // 2, count // 2})
    if x.dtype.kind != "f" or x.itemsize < 4 or x.size == 0:
        ordered = sort(x, axis=0)
        middle = ordered[middles[0] : middles[-1] + 1].mean(axis=0)
        return where(isnan(ordered[-1]), ordered[-1], middle)
    lines = Segments.from_lengths(full(x.size // count, count, device=x.device))
    fractions = [own / max(count - 1, 1) for own in middles]
    found = _list_quantiles(
        moveaxis(x, 0, -1).ravel(), lines, fractions, "nearest", None, None, False
    )
    return found.reshape(*x.shape[1:], len(middles)).mean(axis=-1)


def _statistic(mode: str, x: Array) -> Array:
    if mode in ("maximum", "minimum"):
        return x.max(axis=0) if mode == "maximum" else x.min(axis=0)
    result = _median(x) if mode == "median" and len(x) else x.mean(axis=0)
    return rint(result) if x.dtype.kind in "iu" else result


def _fill_with_statistic(mode: str, x: Array, start: int, stop: int, lengths: Any) -> None:
    before, after = (round(min(own, stop - start)) for own in lengths)
    x[:start] = value = _statistic(mode, x[start : start + before])
    x[stop:] = (
        value if before == after == stop - start else _statistic(mode, x[stop - after : stop])
    )


def _fill_with_copies(mode: str, x: Array, start: int, stop: int, is_odd: bool) -> None:
    """Extends ``x[start:stop]`` by as many whole periods as it holds, until it fills ``x``."""
    # A reflection does not repeat the element at the edge.
    skipped = int(mode == "reflect")
    period = stop - start - skipped
    while start > 0 or stop < len(x):
        reach = (stop - start - skipped) // period * period
        before, after = min(reach, start), min(reach, len(x) - stop)
        if mode == "wrap":
            left, right = x[start : start + reach][reach - before :], x[stop - reach :][:after]
        else:
            left = x[start + skipped :][:before][::-1]
            right = x[: stop - skipped][::-1][:after]
        if is_odd:
            left, right = 2 * x[start] - left, 2 * x[stop - 1] - right
        x[start - before : start], x[stop : stop + after] = left, right
        start, stop = start - before, stop + after


def _fill_margins(mode: str, x: Array, start: int, stop: int, option: Any) -> None:
    """Fills ``x`` outside ``start:stop`` of its first axis."""
    if mode == "constant":
        x[:start], x[stop:] = option
    elif mode == "linear_ramp":
        margins, edges = (x[:start], x[stop:][::-1]), (x[start, None], x[stop - 1, None])
        for margin, end, edge in zip(margins, option, edges, strict=True):
            margin[:, None] = linspace(end, edge, len(margin), False, dtype=x.dtype)
    elif mode in _STATISTICS:
        _fill_with_statistic(mode, x, start, stop, option)
    elif mode == "edge" or stop - start == 1:
        x[:start], x[stop:] = x[start], x[stop - 1]
    else:
        _fill_with_copies(mode, x, start, stop, option == "odd")


def _options_by_axis(mode: str, given: dict[str, Any], ndim: int) -> list[Any]:
    if not isinstance(mode, str) or mode not in _OPTIONS:
        raise ValueError(f"pad: mode '{mode}' is not supported; the modes are {list(_OPTIONS)}")
    if unknown := given.keys() - _OPTIONS[mode].keys():
        raise ValueError(f"pad: unsupported keyword arguments for mode '{mode}': {unknown}")
    option = next(iter((_OPTIONS[mode] | given).values()), None)
    if mode in _STATISTICS:
        lengths = _pairs(np.inf if option is None else option, ndim)
        least = int(mode in ("maximum", "minimum"))
        if any(own < least for own in itertools.chain(*lengths)):
            raise ValueError(f"pad: stat_length must be at least {least} for mode '{mode}'")
        return lengths
    return _pairs(option, ndim) if mode in ("constant", "linear_ramp") else [option] * ndim


def pad(
    array: ArrayLike, pad_width: Any, mode: str | Callable[..., object] = "constant", **kwargs: Any
) -> Array:
    """A copy with margins of ``pad_width`` elements before and after each axis.

    The modes and their options are NumPy's. A function as ``mode`` fills one line in each call.
    """
    x = asarray(array)
    widths = _widths(pad_width, x.ndim)
    inner = [slice(before, before + n) for n, (before, _) in zip(x.shape, widths, strict=True)]
    result = (zeros if callable(mode) else empty)(
        [own.stop + after for own, (_, after) in zip(inner, widths, strict=True)],
        x.dtype,
        layout_of(x),
        device=x.device,
    )
    result[tuple(inner)] = x
    if callable(mode):
        for axis, width in enumerate(widths):
            lines = moveaxis(result, axis, -1)
            for position in np.ndindex(lines.shape[:-1]):
                mode(lines[(*position, ...)], width, axis, kwargs)
        return result
    for axis, option in enumerate(_options_by_axis(mode, kwargs, x.ndim)):
        if mode == "empty" or not any(widths[axis]):
            continue
        if mode != "constant" and x.shape[axis] == 0:
            raise ValueError(
                f"pad: can't extend empty axis {axis} using modes other than 'constant' or 'empty'"
            )
        # The margins of earlier axes are filled already, and so take part in the corners.
        region = moveaxis(result[(..., *inner[axis + 1 :])], axis, 0)
        if region.size:
            _fill_margins(mode, region, inner[axis].start, inner[axis].stop, option)
    return result
