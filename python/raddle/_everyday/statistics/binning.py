"""Finding and counting the bins of values, for histograms."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from raddle._api.creation import arange, empty, full, zeros
from raddle._api.elementwise import maximum, minimum
from raddle._api.shape import where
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
from raddle._raddle import Array, asarray, bincount, result_type, searchsorted

# A GPU's work-group counts up to this many bins in shared memory.
_SHARED_BINS = 4096
_GROUP_SIZE = 256
# A work-group takes at least this many values for each bin, which pays for adding up its counts.
_VALUES_PER_BIN = 8
_MOST_GROUPS = 2048
# The values outside the edges are spread over this many bins, so that their counts do not contend.
SPARE_BINS = 8
# Up to this many values, a few eager calls cost less than compiling a kernel.
_MOST_SEARCHED = 1 << 14
# A table for uneven edges has about this many cells for each bin, within these limits.
_CELLS_PER_BIN = 256
_FEWEST_CELLS, _MOST_CELLS = 1 << 13, 1 << 18
# The table's entry for a cell that holds several edges.
_CROWDED = -1
# The bits of the float32 2**-125. Smaller distances from the table's origin share its first cell,
# since a GPU may flush subnormal numbers to zero.
_LOWEST_KEY = 2 << 23
# Below this many bins, a float32 can tell the middle of a bin from its edges.
_EXACT_IN_FLOAT32 = 1 << 16


def _bin_of(x: Any, edges: Any, finder: Any, *plan: Any) -> Any:
    """The bin of a value. A value outside the edges gets one of the spare bins after the last."""
    count = len(edges) - 1
    is_inside = (edges[0] <= x) & (x <= edges[count])
    nth = finder(x, is_inside, edges, *plan)
    return nth if is_inside else np.int32(count) + np.int32(global_id(0) & SPARE_BINS - 1)


def _guess(
    x: Any, is_inside: Any, edges: Any, origin: Any, scale: Any, highest: Any, trusted: Any
) -> Any:
    """Computes the bin as if all were equally wide, and searches only if that guess is wrong.

    ``_plan_guess`` explains the arguments.
    """
    guess = min(max(0.5, (x - origin) * scale), highest)
    nth = np.int32(guess)
    if is_inside & (abs(guess - math.floor(guess) - 0.5) >= trusted):
        is_wrong = x < edges[nth] or x >= edges[nth + 1]
        if is_wrong:
            nth = np.int32(_search(x, edges))
    return nth


def _look_up(
    x: Any, is_inside: Any, edges: Any, origin: Any, shift: Any, first: Any, table: Any
) -> Any:
    """Finds the bin of ``x`` in the lookup table that ``_plan_table`` builds.

    Each entry covers a range of values. If that range has several edges, a binary search decides.
    """
    key = np.float32(x - origin).view(np.int32) >> shift
    lowest = table[min(max(key, first) - first, np.int32(len(table) - 1))]
    nth = max(lowest, np.int32(0))
    nth += np.int32(x >= edges[nth + np.int32(1)])
    if is_inside & (lowest == _CROWDED):
        nth = np.int32(_search(x, edges))
    return nth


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


def _plan_table(edges: Array, values: np.dtype[Any]) -> tuple[Any, ...]:
    """Returns ``origin``, ``shift``, ``first`` and ``table``, for at least three bins.

    A value's cell is the leading bits of its distance from ``origin``, as a ``float32``, so it
    never falls as the value grows. Cells widen with the distance, which suits logarithmic edges.
    The table has each cell's lowest bin, or ``_CROWDED``.
    """
    inner = edges[1:-1].astype(result_type(values, np.float32))
    if not math.isfinite(origin := inner.numpy()[0]):
        return origin, np.int32(0), np.int32(0), full(1, _CROWDED, np.int32, device="cpu")
    keys = (inner - origin).astype(np.float32).view(np.int32)
    wanted = min(max(_CELLS_PER_BIN * len(edges), _FEWEST_CELLS), _MOST_CELLS)
    highest = max(int(keys[-1]), _LOWEST_KEY)
    lowest = int(where(keys >= _LOWEST_KEY, keys, highest).min())
    shift = ((highest - lowest) // wanted).bit_length()
    first = (lowest >> shift) - 1
    held = bincount(maximum(keys >> shift, first) - first)
    table = where(held > 1, _CROWDED, held.cumsum() - held)
    return origin, np.int32(shift), np.int32(first), table.astype(np.int32)


def _plan(values: Array, edges: Array) -> tuple[Any, ...]:
    """Returns the arguments of ``_bin_of`` after the value."""
    guess, on_device = _plan_guess(edges, values.dtype), edges.to_device(values.device)
    if guess[-1] > 0 or len(edges) < 4:
        return on_device, _guess, *guess
    *numbers, table = _plan_table(edges, values.dtype)
    return on_device, _look_up, *numbers, table.to_device(values.device)


def find_bins(values: Array, edges: Array) -> Array:
    """Returns each value's bin, or one of the ``SPARE_BINS`` after the last for a value outside.

    The ``edges`` must be on the CPU, and the ``values`` must not be 16-bit floats.
    """
    if len(edges) < 2:
        return zeros(len(values), np.int32, device=values.device)
    if len(values) <= _MOST_SEARCHED:
        edges = edges.to_device(values.device)
        is_inside = (edges[:1] <= values) & (values <= edges[-1:])
        return where(is_inside, searchsorted(edges[1:-1], values, "right"), len(edges) - 1)
    found, plan = empty(len(values), np.int32, device=values.device), _plan(values, edges)
    _find_bins.forall(len(values))(found, values, *plan)
    return found


def tally(values: Array, edges: Array) -> Array:
    """Returns the number of values in each bin. The arguments are as for ``find_bins``."""
    count = max(len(edges) - 1, 0)
    if len(values) <= _MOST_SEARCHED or not count:
        return bincount(find_bins(values, edges), minlength=count)[:count]
    counts, plan = zeros(count + SPARE_BINS, np.int64, device=values.device), _plan(values, edges)
    if values.device == "cpu" or len(counts) > _SHARED_BINS:
        launch = _count.forall(len(values))
    else:
        groups = -(-len(values) // (_VALUES_PER_BIN * max(count, _GROUP_SIZE)))
        launch = _count_in_groups[min(groups, _MOST_GROUPS), _GROUP_SIZE]
    launch(counts, values, *plan)
    return counts[:count]
