"""``histogram``, as kernels that find each value's bin."""

from __future__ import annotations

import math
import operator
from typing import TYPE_CHECKING, Any, SupportsIndex

import numpy as np

from raddle._api.creation import arange, empty, zeros
from raddle._api.differences import diff
from raddle._api.elementwise import add
from raddle._compiler.frontend.intrinsics import (
    atomic,
    barrier,
    global_id,
    global_size,
    local_id,
    local_size,
    shared,
)
from raddle._compiler.kernel import kernel
from raddle._raddle import Array, _operand, asarray, result_type
from raddle._ragged import Ragged

if TYPE_CHECKING:
    from raddle._api.argument_types import ArrayLike

# A GPU's work-group counts up to this many bins in shared memory.
_SHARED_BINS = 4096
_GROUP_SIZE = 256
# A work-group takes at least this many values for each bin, which pays for adding up its counts.
_VALUES_PER_BIN = 8
_MOST_GROUPS = 2048


def _bin_of(x: Any, edges: Any, origin: Any, scale: Any) -> Any:
    """The bin of a value that lies within the edges.

    The first guess is right for nearly every value if the inner bins have one width. The edges
    decide, so rounding never moves a value to another bin.
    """
    last = len(edges) - 2
    nth = np.int64(np.int32(min(max(0.0, (x - origin) * scale), 1e9)))
    nth = min(nth, last)
    if x < edges[nth] or (x >= edges[nth + 1] and nth < last):
        nth, end = 0, last + 1
        while end - nth > 1:
            middle = (nth + end) >> 1
            is_above = x >= edges[middle]
            nth, end = middle if is_above else nth, end if is_above else middle
    return nth


@kernel(boundscheck=False)
def _count(counts: Any, values: Any, edges: Any, origin: Any, scale: Any) -> None:
    x = values[global_id(0)]
    if edges[0] <= x <= edges[len(edges) - 1]:
        atomic.add(counts, _bin_of(x, edges, origin, scale), 1)


@kernel(boundscheck=False)
def _count_in_groups(counts: Any, values: Any, edges: Any, origin: Any, scale: Any) -> None:
    seen = shared(_SHARED_BINS, np.uint32)
    for nth in range(local_id(0), len(counts), local_size(0)):
        seen[nth] = 0
    barrier()
    for position in range(global_id(0), len(values), global_size(0)):
        x = values[position]
        if edges[0] <= x <= edges[len(edges) - 1]:
            atomic.add(seen, _bin_of(x, edges, origin, scale), 1)
    barrier()
    for nth in range(local_id(0), len(counts), local_size(0)):
        if seen[nth]:
            atomic.add(counts, nth, seen[nth])


@kernel(boundscheck=False)
def _find_bins(bins: Any, values: Any, edges: Any, origin: Any, scale: Any) -> None:
    """A value outside the edges goes to one more bin, after the last."""
    x, nth = values[global_id(0)], len(edges) - 1
    if edges[0] <= x <= edges[len(edges) - 1]:
        nth = _bin_of(x, edges, origin, scale)
    bins[global_id(0)] = nth


def histogram(
    a: ArrayLike | Ragged,
    bins: SupportsIndex | ArrayLike = 10,
    range: tuple[float, float] | None = None,
    density: bool | None = None,
    weights: ArrayLike | Ragged | None = None,
) -> tuple[Array, Array]:
    """Counts the values of an array or a ``Ragged`` in bins, and returns the counts and the edges.

    ``bins`` is the number of equal bins over ``range``, or the edges, which may be infinite. A bin
    includes its lower edge, and the last bin its upper edge too. NaN is never counted.
    """
    values, terms = _operands(a, weights, bins)
    if isinstance(bins, str):
        raise TypeError(f"histogram: bins is {bins!r}, but must be a number of bins or their edges")
    on_host = _given_edges(bins) if np.ndim(bins) else _equal_edges(values, bins, range)
    edges, count = on_host.to_device(values.device), max(len(on_host) - 1, 0)
    # The guess needs more precision and range than a 16-bit float has.
    is_half = values.dtype.itemsize == 2 and values.dtype.kind not in "iu"
    values = values.astype(np.float32) if is_half else values
    arguments = values, edges, *_guess(on_host, values.dtype, edges.dtype)
    if terms is None:
        totals = zeros(count, np.int64, device=values.device)
        _count_into(totals, *arguments)
    else:
        totals = _weigh(terms, count, *arguments)
    if density:
        return totals / diff(edges).astype(np.float64) / totals.sum(), edges
    return totals, edges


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


def _given_edges(bins: Any) -> Array:
    edges = asarray(bins, device="cpu", copy=True)
    if edges.ndim != 1:
        raise ValueError(f"histogram: the edges must be 1-d, not of shape {edges.shape}")
    if edges.dtype.kind == "c":
        raise TypeError(f"histogram: the edges must be real, not {edges.dtype}")
    if not (edges[:-1] <= edges[1:]).all():
        raise ValueError("histogram: the edges must increase monotonically, and hold no NaN")
    return edges


def _equal_edges(values: Array, bins: Any, limits: Any) -> Array:
    try:
        count = operator.index(bins)
    except TypeError:
        raise TypeError(f"histogram: bins must be an integer or the edges, not {bins!r}") from None
    if count < 1:
        raise ValueError(f"histogram: bins is {count}, but must be positive")
    if limits is None:
        limits = (values.min(), values.max()) if len(values) else (0, 1)
    low, high = (x.to_device("cpu") if isinstance(x, Array) else x for x in limits)
    if low > high or not (math.isfinite(low) and math.isfinite(high)):
        raise ValueError(f"histogram: the range [{low}, {high}] must be finite, and not decrease")
    if low == high:
        low, high = low - 0.5, high + 0.5
    dtype = result_type(low, high, values.dtype)
    dtype = np.dtype(np.float64) if dtype.kind in "iu" else dtype
    edges = _spaced(low, high, count).astype(dtype)
    if not (edges[:-1] < edges[1:]).all():
        raise ValueError(
            f"histogram: the range [{low}, {high}] is too narrow for {count} bins of {dtype}"
        )
    return edges


def _spaced(low: Any, high: Any, count: int) -> Array:
    """NumPy rounds each step in the limits' own float type, whereas ``linspace`` rounds once."""
    dtype = result_type(low, high, 1.0, np.bool)
    first, last = (asarray(x, dtype, device="cpu") for x in (low, high))
    edges = arange(count + 1, device="cpu").astype(dtype) * ((last - first) / count) + first
    edges[-1] = last
    return edges


def _guess(edges: Array, *dtypes: np.dtype[Any]) -> tuple[Any, Any]:
    """Returns ``origin`` and ``scale``, for which ``(x - origin) * scale`` is about the bin."""
    # The outer bins are left out, because they often run to infinity.
    skipped = int(len(edges) > 3)
    count, origin, scale = len(edges) - 1 - 2 * skipped, 0.0, 0.0
    if count > 0 and 0 < (span := float(edges[-1 - skipped]) - float(edges[skipped])) < math.inf:
        origin, scale = float(edges[skipped]) - skipped * span / count, count / span
    # A device that lacks float64 can still count float32 values.
    needs_float64 = any(own.itemsize > 4 or own.kind in "iu" for own in dtypes)
    pair = asarray([origin, scale], device="cpu").astype("f8" if needs_float64 else "f4").numpy()
    return pair[0], pair[1]


def _count_into(counts: Array, values: Array, *arguments: Any) -> None:
    if not len(counts) or not len(values):
        return
    if values.device == "cpu" or len(counts) > _SHARED_BINS:
        _count.forall(len(values))(counts, values, *arguments)
        return
    groups = -(-len(values) // (_VALUES_PER_BIN * max(len(counts), _GROUP_SIZE)))
    _count_in_groups[min(groups, _MOST_GROUPS), _GROUP_SIZE](counts, values, *arguments)


def _weigh(weights: Array, count: int, values: Array, *arguments: Any) -> Array:
    """Sums the weights of each bin in their order, so that the bits never vary."""
    wide = {"c": np.complex128, "i": np.int64, "b": np.int64, "u": np.uint64}
    sums = zeros(count + 1, wide.get(weights.dtype.kind, np.float64), device=values.device)
    if count and len(values):
        bins = empty(len(values), np.int32 if count < 2**31 else np.int64, device=values.device)
        _find_bins.forall(len(values))(bins, values, *arguments)
        add.at(sums, bins, weights)
    return sums[:count].astype(weights.dtype)
