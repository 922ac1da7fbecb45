"""Sorting, and the functions that are built on an order: quantiles, sets and searches."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from raddle._compiler.arrays.frontend.library.conversions import (
    array,
    common_dtype,
    concatenated,
    converted,
    same_length,
    tensor,
)
from raddle._compiler.arrays.frontend.library.elementwise import apply, clip, select
from raddle._compiler.arrays.frontend.library.indexing import flatnonzero, set_item, take_along_axis
from raddle._compiler.arrays.frontend.library.reductions import (
    accumulate,
    diff,
    fold,
    inexact,
    ordered_integers,
)
from raddle._compiler.arrays.frontend.library.registry import implements
from raddle._compiler.arrays.frontend.library.shapes import (
    copy,
    expand_dims,
    moveaxis,
    normalized_axes,
    ravel,
    reshape,
    shape_of,
)
from raddle._compiler.arrays.frontend.values import Tensor, graph, number
from raddle._compiler.arrays.ir import nodes
from raddle._compiler.arrays.ir.nodes import Dim
from raddle._compiler.ir import DType, ops
from raddle._compiler.reading.errors import LoweringError

_INT64, _UINT64 = DType.INT64, DType.UINT64
# Up to this many test elements, comparing with each is faster than sorting and searching them.
_MAX_COMPARED = 192
# NumPy does not export the named tuples that these functions return.
_UniqueCounts: Any = type(np.unique_counts([]))
_UniqueInverse: Any = type(np.unique_inverse([]))
_UniqueAll: Any = type(np.unique_all([]))


def _order(x: Tensor, first: Dim = 0, end: Dim | None = None, descending: bool = False) -> Tensor:
    """Positions ``first`` to ``end`` of the stable order along the last axis."""
    if descending:
        x = apply("negative" if x.dtype.is_float else "bitwise_invert", x)
    keys = ordered_integers(x)
    wide = graph().cast(keys, _UINT64)
    if keys.dtype.is_signed:
        # Narrow keys stay below 2**32, which lets the CPU compare twice as many at once.
        wide = graph().map(ops.ADD, wide, 2 ** (8 * keys.dtype.size - 1))
    inputs = wide, graph().scalar(first), graph().scalar(x.shape[-1] if end is None else end)
    return Tensor(graph().add(nodes.ArgSort(_INT64, x.shape, inputs, bound=x.shape[-1])))


@implements("argsort", ".argsort")
def argsort(
    x: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None, descending: bool = False
) -> Tensor:
    if axis is None:
        x, axis = ravel(x), 0
    return copy(moveaxis(_order(moveaxis(x, axis, -1), descending=descending), -1, axis))


@implements("sort")
def sort(
    x: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None, descending: bool = False
) -> Tensor:
    return take_along_axis(x, argsort(x, axis, descending=descending), axis)


@implements(".sort")
def _sort_in_place(x: Tensor, axis: int = -1, kind: Any = None, *, stable: Any = None) -> None:
    set_item(x, ..., sort(x, axis))


# A full sort is one of the orders that a partition may give.
implements("partition")(lambda x, kth, axis=-1: sort(x, axis))
implements("argpartition", ".argpartition")(lambda x, kth, axis=-1: argsort(x, axis))


def _along_last_axis(x: Any, axis: Any) -> tuple[Tensor, tuple[int, ...]]:
    """Merges the axes into one, at the end."""
    x = array(x)
    axes = normalized_axes(axis, x.ndim)
    moved = moveaxis(x, axes, tuple(range(-len(axes), 0)))
    kept = shape_of(moved)[: x.ndim - len(axes)]
    return moved if len(axes) == 1 else reshape(moved, (*kept, -1)), axes


def _ranked(x: Tensor, low: Any, high: Any) -> tuple[Any, Any]:
    """The elements of ranks ``low`` and ``high`` along the last axis, or NaN if there are none.

    The ranks are in range unless the axis is empty. Their axes come first in the results.
    """
    emit, length = graph().map, x.shape[-1]
    order = _order(x) if low.ndim else _order(x, low.node, emit(ops.ADD, high.node, 1))
    shape = (*low.shape, *x.shape[:-1])
    ndim, has_elements = len(shape), emit(ops.LESS, 0, length)
    rows = [graph().along(axis, ndim) for axis in range(low.ndim, ndim)]
    has_nan = fold("logical_or", apply("isnan", x), -1)

    def element(rank: Tensor) -> nodes.Node:
        at = graph().arrange(rank.node, shape, range(low.ndim)) if low.ndim else rank.node
        positions = graph().index(order.node, shape, [*rows, graph().at(at, ndim)])
        return graph().index(x.node, shape, [*rows, graph().at(positions, ndim)])

    found = graph().branch(
        has_elements,
        lambda: [element(low), element(high)],
        lambda: [graph().index(graph().constant(math.nan, x.dtype), shape, ())] * 2,
    )
    a, b = (select(has_nan, math.nan, Tensor(own)) for own in found)
    return a, b


@implements("median")
def median(x: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    x, dtype = inexact(x)
    x, axes = _along_last_axis(x, axis)
    count: Any = array(number(x.shape[-1]))
    a, b = _ranked(x, apply("maximum", (count - 1) >> 1, 0), count >> 1)
    result = converted(select(count & 1, a, (a + b) / 2), dtype)
    return expand_dims(result, axes) if keepdims else result


@implements("nanmedian")
def nanmedian(x: Any) -> Any:
    flat = ravel(x)
    return median(flat[~apply("isnan", flat)])


@implements("quantile")
def quantile(
    x: Any, q: Any, axis: Any = None, *, method: str = "linear", keepdims: bool = False
) -> Any:
    q, source = tensor(q), array(x)
    if method not in ("linear", "lower", "higher", "nearest", "midpoint"):
        raise LoweringError(f"quantile has no method {method!r} here; use 'linear'")
    x, dtype = inexact(source)
    if method in ("lower", "higher", "nearest"):
        dtype = source.dtype
    elif not q.is_weak:
        x, dtype = inexact(x, common_dtype(converted(0, dtype), q).value)
    x, axes = _along_last_axis(x, axis)
    is_fraction = fold("logical_and", (q >= 0) & (q <= 1))
    graph().require(is_fraction.node, ValueError, "Quantiles must be in the range [0, 1]")
    has_elements = graph().map(ops.LESS, 0, x.shape[-1])
    graph().require(has_elements, IndexError, "a quantile needs at least one element")
    last: Any = array(number(x.shape[-1]) - 1)
    place = converted(q, DType.FLOAT64) * last
    rounding = {"higher": "ceil", "nearest": "rint"}.get(method, "floor")
    low: Any = clip(converted(apply(rounding, place), _INT64), 0, last)
    result, above = _ranked(x, low, apply("minimum", low + 1, last))
    if method in ("linear", "midpoint"):
        part = place - low if method == "linear" else select(place == low, 0.0, 0.5)
        part = converted(part, x.dtype)[(..., *[None] * (x.ndim - 1))]
        gap = above - result
        result = select(part >= 0.5, above - gap * (1 - part), result + gap * part)
    result = converted(result, dtype)
    return expand_dims(result, [q.ndim + own for own in axes]) if keepdims else result


@implements("percentile")
def percentile(x: Any, q: Any, axis: Any = None, **options: Any) -> Any:
    return quantile(x, tensor(q) / 100, axis, **options)


def _comparable(a: Any, b: Any) -> tuple[nodes.Node, nodes.Node]:
    dtype = common_dtype(array(a), array(b))
    return ordered_integers(converted(a, dtype)), ordered_integers(converted(b, dtype))


@implements("searchsorted", ".searchsorted")
def searchsorted(a: Any, v: Any, side: str = "left", sorter: Any = None) -> Tensor:
    a = array(a) if sorter is None else array(a)[sorter]
    if side not in ("left", "right") or a.ndim != 1:
        raise ValueError("searchsorted takes a vector, and the side 'left' or 'right'")
    keys, wanted = _comparable(a, v)
    return Tensor(graph().add(nodes.Search(_INT64, wanted.shape, (keys, wanted), side == "right")))


@implements("isin")
def isin(
    element: Any, test_elements: Any, assume_unique: bool = False, invert: bool = False
) -> Any:
    x, others, emit = array(element), ravel(test_elements), graph().map
    count = others.shape[0]

    def by_comparing() -> list[nodes.Node]:
        return [fold("logical_or", apply("equal", x[..., None], others), -1).node]

    def by_searching() -> list[nodes.Node]:
        ordered = sort(others)
        at = emit(ops.MINIMUM, searchsorted(ordered, x).node, graph().dim(ops.SUBTRACT, count, 1))
        nearest = graph().index(ordered.node, x.shape, [graph().at(at, x.ndim)])
        return [apply("equal", ordered.like(nearest), x).node]

    (node,) = graph().branch(emit(ops.LESS_EQUAL, count, _MAX_COMPARED), by_comparing, by_searching)
    found = Tensor(node)
    return ~found if invert else found


@implements("unique", "unique_values")
def unique(
    x: Any, return_index: bool = False, return_inverse: bool = False, return_counts: bool = False
) -> Any:
    flat = ravel(x)
    order = argsort(flat)
    values, positions = flat[order], Tensor(graph().iota(flat.shape[0]))
    keys = Tensor(ordered_integers(values))
    before = graph().map(ops.MAXIMUM, graph().map(ops.SUBTRACT, positions.node, 1), 0)
    before.bound = flat.shape[0]
    is_first = (keys != keys[Tensor(before)]) | (positions == 0)
    starts = flatnonzero(is_first)
    results = [values[starts]]
    if return_index:
        results.append(order[starts])
    if return_inverse:
        inverse = copy(positions)
        set_item(inverse, order, apply("subtract", accumulate("add", is_first), 1))
        results.append(reshape(inverse, shape_of(x)))
    if return_counts:
        counts = diff(starts, append=number(flat.shape[0])).node
        results.append(Tensor(graph().arrange(counts, starts.shape, [0])))
    return results[0] if len(results) == 1 else tuple(results)


implements("unique_counts")(lambda x: _UniqueCounts(*unique(x, return_counts=True)))
implements("unique_inverse")(lambda x: _UniqueInverse(*unique(x, return_inverse=True)))
implements("unique_all")(lambda x: _UniqueAll(*unique(x, True, True, True)))


@implements("lexsort")
def lexsort(keys: Any) -> Tensor:
    first, *others = keys if isinstance(keys, tuple | list) else array(keys)
    first, others = array(first), [*map(array, others)]
    order = argsort(first)
    for key in others:
        same_length(key.shape[-1], first.shape[-1], "lexsort's keys have the lengths {} and {}")
        order = take_along_axis(order, argsort(take_along_axis(key, order)))
    return order


@implements("union1d")
def union1d(a: Any, b: Any) -> Any:
    return unique(concatenated([ravel(a), ravel(b)], 0))


@implements("intersect1d")
def intersect1d(a: Any, b: Any, assume_unique: bool = False) -> Tensor:
    values = unique(a)
    return converted(values[isin(values, b)], common_dtype(values, array(b)))


@implements("setdiff1d")
def setdiff1d(a: Any, b: Any, assume_unique: bool = False) -> Any:
    values = ravel(a) if assume_unique else unique(a)
    return values[isin(values, b, invert=True)]
