"""``interp``: linear interpolation between sample points."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from raddle._api.creation import empty
from raddle._api.elementwise import isnan
from raddle._api.shape import where
from raddle._compiler.frontend.intrinsics import global_id
from raddle._compiler.kernel import kernel
from raddle._everyday.products.operands import as_arrays, scalar_or_array
from raddle._raddle import Array, _operand, concat, stack

if TYPE_CHECKING:
    from raddle._api.argument_types import ArrayLike

# Fewer points than this do not repay a compilation.
_FEW_POINTS = 1 << 15
# A work-item on the CPU takes this many consecutive points, which often share an interval.
_RUN = 512
# `_has_runs` looks at about this many pairs of neighbouring points.
_SAMPLES = 256


def interp(
    x: ArrayLike,
    xp: ArrayLike,
    fp: ArrayLike,
    left: ArrayLike | None = None,
    right: ArrayLike | None = None,
    period: float | None = None,
) -> Array:
    """The values at ``x`` of the straight lines between the points ``(xp, fp)``, in double
    precision. ``xp`` must increase, unless there is a ``period``. Outside ``xp`` the result is
    ``left`` or ``right``, which default to the ends of ``fp``."""
    x, xp, fp = as_arrays(x, xp, fp)
    if "c" in (x.dtype.kind, xp.dtype.kind):
        raise TypeError(f"interp: x and xp must be real, not {x.dtype} and {xp.dtype}")
    if xp.ndim != 1 or xp.shape != fp.shape:
        raise ValueError(
            f"interp: xp and fp have shapes {xp.shape} and {fp.shape}, but must be 1-d and of the"
            " same length"
        )
    if period is not None and period == 0:
        raise ValueError("interp: period must not be 0")
    dtype = np.dtype(np.complex128 if fp.dtype.kind == "c" else np.float64)
    if not len(xp):
        if x.size:
            raise ValueError("interp: the array of sample points is empty")
        return empty(x.shape, dtype, device=x.device)
    x, xp = x.astype(np.float64, copy=False), xp.astype(np.float64, copy=False)
    fp = fp.astype(dtype, copy=False)
    if period is not None:
        x, left, right = x % abs(period), None, None
        xp, fp = _one_period(xp, fp, abs(period))
    outside = stack([_end(left, fp[0]), _end(right, fp[-1])])
    result = empty(x.size, dtype, device=x.device)
    points = x.ravel()
    _interpolate(result.real, points, xp, fp.real, outside.real)
    if dtype.kind == "c":
        _interpolate(result.imag, points, xp, fp.imag, outside.imag)
        if len(xp) > 1:
            result.imag[isnan(points)] = 0
    return scalar_or_array(result.reshape(x.shape))


def _one_period(xp: Array, fp: Array, period: float) -> tuple[Array, Array]:
    """Sorts the samples within one period, and repeats one sample beyond each end."""
    xp = xp % period
    order = xp.argsort()
    xp, fp = xp[order], fp[order]
    return concat([xp[-1:] - period, xp, xp[:1] + period]), concat([fp[-1:], fp, fp[:1]])


def _end(given: Any, default: Array) -> Array:
    if given is None:
        return default
    value = _operand(given, default.device)
    if value.size != 1 or (value.dtype.kind == "c" and default.dtype.kind != "c"):
        raise TypeError(f"interp: left and right must each be one number that fits {default.dtype}")
    return value.reshape(()).astype(default.dtype)


def _interpolate(out: Array, x: Array, xp: Array, fp: Array, outside: Array) -> None:
    if len(xp) == 1:
        out[...] = where(x < xp[0], outside[0], where(x > xp[0], outside[1], fp[0]))
        return
    xp, fp = xp.ascontiguousarray(), fp.ascontiguousarray()
    if len(x) < _FEW_POINTS:
        nth = _intervals(x, xp)
        out[...] = _on_line(x, xp[nth], xp[1:][nth], fp[nth], fp[1:][nth], outside)
    elif x.device == "cpu" and _has_runs(x, xp):
        _interpolate_runs.forall(-(-len(x) // _RUN))(out, x, xp, fp, outside)
    else:
        _interpolate_each.forall(len(x))(out, x, _intervals(x, xp), xp, fp, outside)


def _intervals(x: Array, xp: Array) -> Array:
    """The interval that holds each point, or is nearest to it."""
    return xp[1:-1].searchsorted(x, "right")


def _has_runs(x: Array, xp: Array) -> bool:
    """Whether nine in ten points share an interval with the next, to judge by a sample."""
    step = len(x) // _SAMPLES
    return bool((_intervals(x[:-1:step], xp) == _intervals(x[1::step], xp)).mean() > 0.9)


def _on_line(x: Any, x0: Any, x1: Any, y0: Any, y1: Any, outside: Any) -> Any:
    """The result for ``x`` and the ends of its interval, which are numbers or arrays."""
    slope = (y1 - y0) / (x1 - x0)
    y = slope * (x - x0) + y0
    # An infinite sample can make this NaN. NumPy then computes from the interval's other end.
    y = where(isnan(y), slope * (x - x1) + y1, y)
    y = where(isnan(y) & (y0 == y1) & ~isnan(x), y0, y)
    y = where(x == x1, y1, where(x == x0, y0, y))
    return where(x < x0, outside[0], where(x > x1, outside[1], y))


@kernel(boundscheck=False)
def _interpolate_each(out: Any, x: Any, intervals: Any, xp: Any, fp: Any, outside: Any) -> None:
    position = global_id(0)
    nth = intervals[position]
    out[position] = _on_line(x[position], xp[nth], xp[nth + 1], fp[nth], fp[nth + 1], outside)


@kernel(boundscheck=False, lanes=1)
def _interpolate_runs(out: Any, points: Any, xp: Any, fp: Any, outside: Any) -> None:
    """Searches only for a point that has left the previous point's interval."""
    first, lowest, highest = global_id(0) * _RUN, xp[0], xp[len(xp) - 1]
    x0 = x1 = y0 = slope = np.float64(0)
    for position in range(first, min(first + _RUN, len(points))):
        x = points[position]
        y = slope * (x - x0) + y0
        if (x0 < x) & (x < x1) & ~isnan(y):
            out[position] = y
        elif (x < lowest) | (x > highest):
            out[position] = outside[int(x > highest)]
        elif (x0 < x1) & (x == x0):
            out[position] = y0
        else:
            nth, span = 0, len(xp) - 1
            while span > 1:
                half = span >> 1
                nth += half * (x >= xp[nth + half])
                span -= half
            x0, x1, y0, y1 = xp[nth], xp[nth + 1], fp[nth], fp[nth + 1]
            slope = (y1 - y0) / (x1 - x0)
            out[position] = _on_line(x, x0, x1, y0, y1, outside)
