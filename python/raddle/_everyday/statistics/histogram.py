"""Histograms of one or more dimensions, and ``digitize``."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, SupportsIndex

import numpy as np

from raddle._api.creation import zeros
from raddle._api.differences import diff
from raddle._api.elementwise import add, isnan, minimum
from raddle._everyday.statistics.binning import SPARE_BINS, find_bins, tally
from raddle._everyday.statistics.edges import (
    are_edges,
    bin_count,
    equal_edges,
    given_edges,
    outer_edges,
    spaced,
)
from raddle._everyday.statistics.operands import dense, widened
from raddle._raddle import Array, _operand, bincount, result_type, searchsorted
from raddle._ragged import Ragged

if TYPE_CHECKING:
    from raddle._api.argument_types import ArrayLike


def histogram(
    a: ArrayLike | Ragged,
    bins: SupportsIndex | str | ArrayLike = 10,
    range: tuple[float, float] | None = None,
    density: bool | None = None,
    weights: ArrayLike | Ragged | None = None,
) -> tuple[Array, Array]:
    """Counts the values of an array or a ``Ragged`` in bins, and returns the counts and the edges.

    ``bins`` is the number of equal bins over ``range``, an estimator such as ``"auto"``, or the
    edges. A bin includes its lower edge, and the last bin its upper edge too. NaN is never counted.
    """
    values, terms = _operands(a, weights, bins)
    on_host = _edges(values, bins, range, terms)
    edges, values = on_host.to_device(values.device), widened(values)
    totals = tally(values, on_host) if terms is None else _weigh(terms, values, on_host)
    if density:
        return totals / diff(edges).astype(np.float64) / totals.sum(), edges
    return totals, edges


def histogram_bin_edges(
    a: ArrayLike | Ragged,
    bins: SupportsIndex | str | ArrayLike = 10,
    range: tuple[float, float] | None = None,
    weights: ArrayLike | Ragged | None = None,
) -> Array:
    """The edges that ``histogram`` would use."""
    values, terms = _operands(a, weights, bins)
    return _edges(values, bins, range, terms).to_device(values.device)


def _edges(values: Array, bins: Any, limits: Any, weights: Array | None) -> Array:
    if isinstance(bins, str) and weights is not None:
        raise TypeError(f"histogram: bins={bins!r} cannot estimate the bins of weighted data")
    return given_edges(bins) if are_edges(bins) else equal_edges(values, bins, limits)


def _operands(a: Any, weights: Any, bins: Any) -> tuple[Array, Array | None]:
    """Returns the values and their weights as vectors."""
    device = next((x.device for x in (a, weights, bins) if isinstance(x, Array | Ragged)), None)
    if isinstance(a, Ragged) and isinstance(weights, Ragged):
        a._innermost._batch.check_same_lengths(weights._innermost._batch)
    values, terms = (
        x._numbers("histogram")[0] if isinstance(x, Ragged) else x for x in (a, weights)
    )
    values = _operand(values, device)
    if values.dtype.kind == "c":
        raise TypeError(f"histogram: the values must be real, not {values.dtype}")
    if terms is not None and (terms := _operand(terms, values.device)).shape != values.shape:
        raise ValueError(
            f"histogram: weights has shape {terms.shape}, but the values have {values.shape}"
        )
    values = values.astype(np.uint8) if values.dtype == np.bool else values
    return values.ravel(), None if terms is None else terms.ravel()


def _weigh(weights: Array, values: Array, edges: Array) -> Array:
    """Sums the weights of each bin in their order, so that the bits never vary."""
    wide = {"c": np.complex128, "i": np.int64, "b": np.int64, "u": np.uint64}
    count = max(len(edges) - 1, 0)
    sums = zeros(count + SPARE_BINS, wide.get(weights.dtype.kind, np.float64), device=values.device)
    add.at(sums, find_bins(values, edges), weights)
    return sums[:count].astype(weights.dtype)


def histogramdd(
    sample: Any,
    bins: Any = 10,
    range: Any = None,
    density: bool | None = None,
    weights: ArrayLike | None = None,
) -> tuple[Array, list[Array]]:
    """Counts points in a grid, and returns ``float64`` counts and each dimension's edges.

    ``sample`` is an array with a row for each point, or a sequence of each dimension's coordinates.
    """
    others = weights, *(bins if isinstance(bins, list | tuple) else [bins])
    if isinstance(sample, list | tuple) and sample and are_edges(sample[0]):
        columns = [dense("histogramdd", x, *sample, *others) for x in sample]
    else:
        points = dense("histogramdd", sample, *others)
        columns = list(points.T) if points.ndim > 1 else [points.ravel()]
    return _grid("histogramdd", columns, bins, range, density, weights)


def histogram2d(
    x: ArrayLike,
    y: ArrayLike,
    bins: Any = 10,
    range: Any = None,
    density: bool | None = None,
    weights: ArrayLike | None = None,
) -> tuple[Array, Array, Array]:
    """Counts points in a grid with a row for each bin of ``x``, and returns both edges too.

    ``bins`` is a number of bins or their edges, or a pair of those.
    """
    others = x, y, weights, *(bins if isinstance(bins, list | tuple) else [bins])
    columns = [dense("histogram2d", own, *others) for own in (x, y)]
    bins = [bins, bins] if are_edges(bins) and len(bins) > 2 else bins
    counts, (x_edges, y_edges) = _grid("histogram2d", columns, bins, range, density, weights)
    return counts, x_edges, y_edges


def _grid(
    function: str, columns: list[Array], bins: Any, limits: Any, density: Any, weights: Any
) -> tuple[Array, list[Array]]:
    shapes = [x.shape for x in columns]
    if len(set(shapes)) != 1 or len(shapes[0]) != 1:
        raise ValueError(f"{function}: the coordinates must have the same length, not {shapes}")
    if (dtype := result_type(*(x.dtype for x in columns))).kind == "c":
        raise TypeError(f"{function}: the coordinates must be real, not {dtype}")
    columns = [x.astype(np.uint8 if dtype == np.bool else dtype, "C", copy=False) for x in columns]
    bins = bins if are_edges(bins) else [bins] * len(columns)
    limits = [None] * len(columns) if limits is None else limits
    for name, given in ("bins", bins), ("range", limits):
        if len(given) != len(columns):
            raise ValueError(
                f"{function}: {name} has {len(given)} entries for {len(columns)} dimensions"
            )
    edges = [
        given_edges(own) if are_edges(own) else spaced(*outer_edges(x, ends), bin_count(own))
        for x, own, ends in zip(columns, bins, limits, strict=True)
    ]
    counts = _cells(function, columns, edges, weights)
    edges = [own.to_device(counts.device) for own in edges]
    if density:
        total = counts.sum()
        for nth, own in enumerate(edges):
            counts /= diff(own).reshape(-1, *[1] * (len(edges) - 1 - nth))
        counts /= total
    return counts, edges


def _cells(function: str, columns: list[Array], edges: list[Array], weights: Any) -> Array:
    """Counts the points of each cell. Each dimension gets a last bin for the points outside."""
    shape = [max(len(own), 1) for own in edges]
    if (size := math.prod(shape)) >> 60:
        raise ValueError(f"{function}: a grid of {[own - 1 for own in shape]} bins is too large")
    cells = zeros(len(columns[0]), np.int64 if size >> 31 else np.int32, device=columns[0].device)
    for x, own, length in zip(columns, edges, shape, strict=True):
        found = find_bins(widened(x), own)
        cells *= length
        cells += minimum(found, length - 1, out=found)
    terms = None if weights is None else dense(function, weights, cells)
    counts = bincount(cells, terms, size).reshape(shape)
    return counts[(slice(-1),) * len(shape)].astype(np.float64)


def digitize(x: ArrayLike, bins: ArrayLike, right: bool = False) -> Array:
    """The index of each value's bin, among edges that rise or fall. 0 is before the first edge.

    A bin includes its lower edge, or with ``right`` its upper edge.
    """
    values, edges = dense("digitize", x, bins), dense("digitize", bins, x)
    if "c" in (values.dtype.kind, edges.dtype.kind):
        raise TypeError(f"digitize: x and bins must be real, not {values.dtype} and {edges.dtype}")
    if edges.ndim != 1:
        raise ValueError(f"digitize: bins has shape {edges.shape}, but must be 1-d")
    for rising in edges, edges[::-1]:
        if ((rising[:-1] <= rising[1:]) | isnan(rising[1:])).all():
            found = searchsorted(rising, values, "left" if right else "right")
            return found if rising is edges else len(edges) - found
    raise ValueError("digitize: bins must be monotonically increasing or decreasing")
