"""``histogram``, as kernels that find each value's bin."""

from __future__ import annotations

import math
import operator
from typing import TYPE_CHECKING, Any, SupportsIndex

import numpy as np

from raddle._api.creation import arange, empty, zeros
from raddle._api.differences import diff
from raddle._api.elementwise import add, minimum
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
# The values outside the edges are spread over this many bins, so that their counts do not contend.
_SPARE_BINS = 8
_MOST_BINS = 1 << 30
# Below this many bins, a float32 can tell the middle of a bin from its edges.
_EXACT_IN_FLOAT32 = 1 << 16


def _bin_of(x: Any, edges: Any, origin: Any, scale: Any, highest: Any, trusted: Any) -> Any:
    """The bin of a value. A value outside the edges gets one of the spare bins after the last.

    ``_plan_guess`` gives the last four arguments. If the inner bins have one width, few values need
    more than the guess.
    """
    count = len(edges) - 1
    guess = min(max(0.5, (x - origin) * scale), highest)
    nth, is_inside = np.int32(guess), (edges[0] <= x) & (x <= edges[count])
    if is_inside & (abs(guess - math.floor(guess) - 0.5) >= trusted):
        is_wrong = x < edges[nth] or x >= edges[nth + 1]
        if is_wrong:
            nth = np.int32(_search(x, edges))
    return nth if is_inside else np.int32(count) + np.int32(global_id(0) & _SPARE_BINS - 1)


def _search(x: Any, edges: Any) -> Any:
    first, left = 0, len(edges) - 1
    while left > 1:
        half = left >> 1
        first += half if x >= edges[first + half] else 0
        left -= half
    return first


@kernel(boundscheck=False, lanes=16)
def _count(counts: Any, values: Any, *bins: Any) -> None:
    atomic.add(counts, _bin_of(values[global_id(0)], *bins), 1)


@kernel(boundscheck=False)
def _count_in_groups(counts: Any, values: Any, *bins: Any) -> None:
    seen = shared(_SHARED_BINS, np.uint32)
    for nth in range(local_id(0), len(counts), local_size(0)):
        seen[nth] = 0
    barrier()
    for position in range(global_id(0), len(values), global_size(0)):
        atomic.add(seen, _bin_of(values[position], *bins), 1)
    barrier()
    for nth in range(local_id(0), len(counts), local_size(0)):
        if seen[nth]:
            atomic.add(counts, nth, seen[nth])


@kernel(boundscheck=False, lanes=16)
def _find_bins(found: Any, values: Any, *bins: Any) -> None:
    found[global_id(0)] = _bin_of(values[global_id(0)], *bins)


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
    has_edges = getattr(bins, "ndim", hasattr(bins, "__len__"))
    on_host = _given_edges(bins) if has_edges else _equal_edges(values, bins, range)
    edges, count = on_host.to_device(values.device), max(len(on_host) - 1, 0)
    # The guess needs more precision and range than a 16-bit float has.
    is_half = values.dtype.itemsize == 2 and values.dtype.kind not in "iu"
    values = values.astype(np.float32) if is_half else values
    arguments = values, edges, *_plan_guess(on_host, values.dtype)
    totals = _tally(count, *arguments) if terms is None else _weigh(terms, count, *arguments)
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
    if edges.ndim != 1 or len(edges) > _MOST_BINS:
        raise ValueError(f"histogram: edges of shape {edges.shape} must be 1-d, and at most 2**30")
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
    if not 0 < count <= _MOST_BINS:
        raise ValueError(f"histogram: bins is {count}, but must be positive and at most 2**30")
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


def _plan_guess(edges: Array, values: np.dtype[Any]) -> tuple[Any, ...]:
    """Returns ``origin``, ``scale``, ``highest`` and ``trusted``.

    ``(x - origin) * scale``, up to ``highest``, is about the bin of ``x``. It never decreases as
    ``x`` grows, even with rounding. So its errors at the edges bound its errors everywhere, and a
    guess that is nearer than ``trusted`` to the middle of a bin is right.
    """
    count = len(edges) - 1
    dtype = result_type(values, np.float32 if count < _EXACT_IN_FLOAT32 else np.float64)
    # The outer bins are left out, because they often run to infinity.
    skipped = int(count > 2)
    inner, origin, scale = count - 2 * skipped, 0.0, 0.0
    if inner > 0 and 0 < (span := float(edges[-1 - skipped]) - float(edges[skipped])) < math.inf:
        origin, scale = float(edges[skipped]) - skipped * span / inner, inner / span
    plan = asarray([origin, scale, count - 0.5, 0], device="cpu").astype(dtype)
    guesses = minimum((edges[1:-1].astype(dtype) - plan[0]) * plan[1], plan[2])
    error = float(abs(guesses - arange(1, count, device="cpu")).max()) if count > 1 else 0
    plan[3] = 0.4999 - error if error < 0.5 else -1
    return tuple(plan.numpy())


def _tally(count: int, values: Array, *bins: Any) -> Array:
    counts = zeros(count + _SPARE_BINS, np.int64, device=values.device)
    if count and len(values):
        groups = -(-len(values) // (_VALUES_PER_BIN * max(count, _GROUP_SIZE)))
        launch = _count_in_groups[min(groups, _MOST_GROUPS), _GROUP_SIZE]
        if values.device == "cpu" or len(counts) > _SHARED_BINS:
            launch = _count.forall(len(values))
        launch(counts, values, *bins)
    return counts[:count]


def _weigh(weights: Array, count: int, values: Array, *bins: Any) -> Array:
    """Sums the weights of each bin in their order, so that the bits never vary."""
    wide = {"c": np.complex128, "i": np.int64, "b": np.int64, "u": np.uint64}
    sums = zeros(
        count + _SPARE_BINS, wide.get(weights.dtype.kind, np.float64), device=values.device
    )
    if count and len(values):
        found = empty(len(values), np.int32, device=values.device)
        _find_bins.forall(len(values))(found, values, *bins)
        add.at(sums, found, weights)
    return sums[:count].astype(weights.dtype)
