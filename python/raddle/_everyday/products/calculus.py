"""Integrals and derivatives of samples, and the values of a polynomial."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from raddle._api.broadcasting import broadcast_arrays
from raddle._api.creation import empty_like, zeros_like
from raddle._api.differences import diff
from raddle._api.elementwise import divide
from raddle._api.placement import device_of
from raddle._everyday.products.operands import as_arrays
from raddle._raddle import Array, _operand, moveaxis, vecdot

if TYPE_CHECKING:
    from raddle._api.argument_types import ArrayLike, Integers


def trapezoid(
    y: ArrayLike, x: ArrayLike | None = None, dx: ArrayLike = 1.0, axis: int = -1
) -> Array:
    """The integral of ``y`` along ``axis`` by the trapezoidal rule. The samples are at ``x``, or
    else ``dx`` apart."""
    y = _operand(y, device_of(y, x, dx))
    own_axis = normalize_axis_index(axis, y.ndim)
    if x is not None:
        x = _operand(x, y.device)
        trailing = (1,) * (y.ndim - 1 - own_axis)
        dx = diff(x).reshape(-1, *trailing) if x.ndim == 1 else diff(x, axis=axis)
    leading = (slice(None),) * own_axis
    heights = y[*leading, 1:] + y[*leading, :-1]
    if heights.dtype not in (np.float32, np.float64):
        return (heights * dx / 2.0).sum(axis)
    if isinstance(dx, int | float):
        return heights.sum(axis) * dx / 2.0
    return vecdot(*broadcast_arrays(heights, _operand(dx, y.device)), axis=axis) / 2.0


def gradient(
    f: ArrayLike, *varargs: ArrayLike, axis: Integers | None = None, edge_order: int = 1
) -> Array | tuple[Array, ...]:
    """The derivative of the samples ``f`` along each axis, by central differences.

    ``varargs`` is one spacing for all axes, or a spacing or the coordinates for each axis.
    """
    f = _operand(f, device_of(f, *varargs))
    axes = normalize_axis_tuple(range(f.ndim) if axis is None else axis, f.ndim)  # type: ignore[arg-type]
    if len(varargs) <= 1 and not any(_operand(x, f.device).ndim for x in varargs):
        varargs = (varargs or (1.0,)) * len(axes)
    if len(varargs) != len(axes):
        raise TypeError(f"gradient: there are {len(varargs)} spacings for {len(axes)} axes")
    if edge_order > 2:
        raise ValueError(f"gradient: edge_order is {edge_order}, but must be 1 or 2")
    if f.dtype.kind == "b":
        raise TypeError("gradient: booleans cannot be subtracted, so convert them with astype")
    f = f.astype(np.float64) if f.dtype.kind in "iu" else f
    results = []
    for own, spacing in zip(axes, varargs, strict=True):
        if f.shape[own] <= max(edge_order, 1):
            raise ValueError(
                f"gradient: axis {own} has length {f.shape[own]}, but needs edge_order + 1 elements"
            )
        results.append(result := empty_like(f))
        samples, out = moveaxis(f, own, 0), moveaxis(result, own, 0)
        _differentiate(out, samples, _steps(spacing, samples), edge_order)
    return results[0] if len(results) == 1 else tuple(results)


def _steps(spacing: Any, f: Array) -> Any:
    """Returns the one distance between the rows of ``f``, or an array of their distances."""
    coordinates = _operand(spacing, f.device)
    if not coordinates.ndim:
        return spacing if type(spacing) in (int, float) else coordinates
    if coordinates.shape != f.shape[:1]:
        raise ValueError(
            f"gradient: the coordinates have shape {coordinates.shape}, but must be scalars or 1d,"
            f" with the axis's length {len(f)}"
        )
    steps = diff(coordinates.astype(np.float64) if coordinates.dtype.kind in "iu" else coordinates)
    return steps[0] if (steps == steps[0]).all() else steps.reshape(-1, *(1,) * (f.ndim - 1))


def _differentiate(out: Array, f: Array, steps: Any, edge_order: int) -> None:
    """Differentiates along the first axis."""
    is_even = not getattr(steps, "ndim", 0)
    if is_even:
        divide(f[2:] - f[:-2], 2.0 * steps, out=out[1:-1])
    else:
        behind, ahead = steps[:-1], steps[1:]
        both = behind + ahead
        total = -ahead / (behind * both) * f[:-2]
        total += (ahead - behind) / (behind * ahead) * f[1:-1]
        total += behind / (ahead * both) * f[2:]
        out[1:-1] = total
    for end, inward in [(0, 1), (-1, -1)]:
        near = steps if is_even else steps[end]
        if edge_order == 1:
            out[end] = (f[1] - f[0] if end == 0 else f[-1] - f[-2]) / near
            continue
        # These weights give the slope at the end of the parabola through three samples.
        if is_even:
            weights = -1.5 / near, 2.0 / near, -0.5 / near
        else:
            far = steps[end + inward]
            both = near + far
            weights = -(2.0 * near + far) / (near * both), both / (near * far), -near / (far * both)
        terms = [inward * weight * f[end + nth * inward] for nth, weight in enumerate(weights)]
        first, second, third = terms[::inward]
        out[end] = first + second + third


def polyval(p: ArrayLike, x: ArrayLike) -> Array:
    """The values at ``x`` of the polynomial with coefficients ``p``, from the highest power."""
    if isinstance(x, np.poly1d):
        raise TypeError("polyval: x is a poly1d, and only numpy.polyval composes polynomials")
    p, x = as_arrays(p, x)
    y = zeros_like(x)
    for nth, coefficient in enumerate(p):
        # The first step gives the result its dtype and shape, so the others can work in place.
        if nth == 0:
            y = y * x + coefficient
        else:
            y *= x
            y += coefficient
    return y
