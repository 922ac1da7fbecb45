"""``x[key]`` and ``x[key] = value``, for every kind of key."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from raddle._compiler.arrays.frontend.library.conversions import (
    array,
    broadcast_shape,
    broadcast_to,
    cast,
    length_of,
    normalized_axis,
    same_length,
    tensor,
)
from raddle._compiler.arrays.frontend.library.registry import implements
from raddle._compiler.arrays.frontend.library.shapes import ravel
from raddle._compiler.arrays.frontend.values import Tensor, graph, is_natural
from raddle._compiler.arrays.ir import nodes
from raddle._compiler.arrays.ir.nodes import Coordinate, Dim, Node, Shape
from raddle._compiler.ir import DType, Op, ops

_MASK_MISMATCH = "boolean index did not match indexed array: the axis has {} items and the mask {}"


class Selection(NamedTuple):
    shape: Shape
    coordinates: list[Coordinate]
    is_view: bool


def known_rows(x: Tensor, indices: Tensor) -> Any:
    """``x[indices]``, for indices that the caller has checked. A GPU then need not wait."""
    return x[Tensor(graph().checked_index(indices.node, x.shape[0], nodes.ARGUMENT_CHANGED))]


def true_positions(mask: Tensor) -> list[Node]:
    """The coordinates of the nonzero elements, in C order."""
    emit, flat = graph().map, cast(ravel(mask), DType.BOOL)
    count = graph().reduce(ops.ADD, graph().cast(flat, DType.INT64), [0])
    rest: Node = graph().add(nodes.Filter(DType.INT64, (count,), (flat,), bound=flat.shape[0]))
    coordinates = []
    for length in reversed(mask.shape[1:]):
        coordinates.append(emit(ops.REMAINDER, rest, length))
        coordinates[-1].bound, rest = length, emit(ops.FLOOR_DIVIDE, rest, length)
    rest.bound = mask.shape[0] if mask.ndim > 1 and rest.bound is None else rest.bound
    return [rest, *reversed(coordinates)]


def slice_range(key: slice, length: Dim) -> tuple[Dim, Dim, Dim]:
    """Returns the first position, the step and the count of a slice."""
    start, stop, step = (
        None if x is None else length_of(x, "a slice's bound")
        for x in (key.start, key.stop, key.step)
    )
    step, dim = 1 if step is None else step, graph().dim
    # The clamp lets the step be negated. Any step this negative selects at most one element.
    step = dim(ops.MAXIMUM, step, -(2**62))
    if step == 0:
        raise ValueError("slice step cannot be zero")
    if not isinstance(step, int):
        graph().require(graph().cast(step, DType.BOOL), ValueError, "slice step cannot be zero")
        forwards, backwards = (_ends(start, stop, length, is_up) for is_up in (True, False))
        is_up = graph().map(ops.LESS, 0, step)
        start, extent = (
            graph().map(ops.SELECT, is_up, *map(graph().scalar, pair))
            for pair in zip(forwards, backwards, strict=True)
        )
        return start, step, _ceiling(extent, dim(ops.MAXIMUM, step, dim(ops.SUBTRACT, 0, step)))
    first, span = _ends(start, stop, length, step > 0)
    return first, step, _ceiling(span, abs(step))


def _ceiling(span: Dim, stride: Dim) -> Dim:
    dim = graph().dim
    if stride == 1:
        return span
    return dim(ops.ADD, dim(ops.FLOOR_DIVIDE, dim(ops.SUBTRACT, span, 1), stride), 1)


def _ends(start: Dim | None, stop: Dim | None, length: Dim, is_up: bool) -> tuple[Dim, Dim]:
    """Returns a slice's first position, and how many positions it spans."""
    dim, emit = graph().dim, graph().map
    low, high = (0, length) if is_up else (-1, dim(ops.SUBTRACT, length, 1))

    def clamped(x: Dim) -> Dim:
        from_end = dim(ops.MAXIMUM, dim(ops.ADD, x, length), low)
        from_start = 0 if x == 0 and is_up else dim(ops.MINIMUM, x, high)
        if isinstance(x, int) or is_natural(x):
            return from_start if is_natural(x) else from_end
        return emit(ops.SELECT, emit(ops.LESS, x, 0), *map(graph().scalar, (from_end, from_start)))

    first = (low if is_up else high) if start is None else clamped(start)
    last = (high if is_up else low) if stop is None else clamped(stop)
    if start in (None, 0) and is_up:
        return 0, last
    if start is None and stop is None:
        return first, length
    # This form gives `x[1:]` the same length node as `x[:-1]`, so that they need no check.
    if is_up and stop is None and isinstance(start, int) and start > 0:
        return first, dim(ops.MAXIMUM, dim(ops.ADD, -start, length), 0)
    span = dim(ops.SUBTRACT, last, first) if is_up else dim(ops.SUBTRACT, first, last)
    return first, dim(ops.MAXIMUM, span, 0)


def _expanded(x: Tensor, key: Any) -> list[Any]:
    """Converts a key to one entry for each axis and each None. An Ellipsis stays, for no axis."""
    entries: list[Any] = [
        entry if entry is None or entry is ... or isinstance(entry, slice) else _as_index(entry)
        for entry in (key if isinstance(key, tuple) else (key,))
    ]
    used = sum(
        entry.ndim if _is_mask(entry) else entry is not None and entry is not ...
        for entry in entries
    )
    if used > x.ndim:
        raise IndexError(
            f"too many indices for array: array is {x.ndim}-dimensional, but {used} were indexed"
        )
    ellipses = sum(entry is ... for entry in entries)
    if ellipses > 1:
        raise IndexError("an index can only have a single ellipsis ('...')")
    result: list[Any] = []
    axis = 0
    for entry in entries if ellipses else [*entries, ...]:
        if entry is ...:
            parts = [..., *[slice(None)] * (x.ndim - used)]
        elif _is_mask(entry):
            for own, length in zip(entry.shape, x.shape[axis:], strict=False):
                same_length(length, own, _MASK_MISMATCH, IndexError)
            parts = [*true_positions(entry)]
        elif isinstance(entry, Tensor):
            message = f"index {{}} is out of bounds for axis {axis} with size {{}}"
            parts = [graph().checked_index(entry.node, x.shape[axis], message)]
        else:
            parts = [entry]
        result += parts
        axis += sum(part is not None and part is not ... for part in parts)
    return result


def _as_index(entry: Any) -> Tensor:
    index = tensor(entry)
    if isinstance(entry, list | tuple) and not entry:
        return Tensor(cast(index, DType.INT64))
    if index.dtype.is_float or (index.dtype is DType.BOOL and not index.ndim):
        raise IndexError(f"an index must be integers, a slice or a boolean array, not {index!r}")
    return index


def _is_mask(entry: Any) -> bool:
    return isinstance(entry, Tensor) and entry.dtype is DType.BOOL


def select(x: Tensor, key: Any) -> Selection:
    entries = _expanded(x, key)
    advanced = [nth for nth, entry in enumerate(entries) if isinstance(entry, Node)]
    gathered = broadcast_shape([entries[nth].shape for nth in advanced], IndexError)
    are_adjacent = not advanced or advanced[-1] - advanced[0] == len(advanced) - 1
    shape: list[Dim] = [] if are_adjacent else list(gathered)
    gathered_axis = 0
    # For each axis of `x`: its indices, or the axis of the result, the first position and the step.
    plans: list[Any] = []
    for nth, entry in enumerate(entries):
        if entry is None:
            shape.append(1)
        elif isinstance(entry, slice):
            first, step, count = slice_range(entry, x.shape[len(plans)])
            plans.append((len(shape), first, step))
            shape.append(count)
        elif entry is not ...:
            plans.append(entry)
            if are_adjacent and nth == advanced[0]:
                gathered_axis = len(shape)
                shape += gathered
    domain = tuple(shape)
    within = range(gathered_axis, gathered_axis + len(gathered))
    return Selection(domain, [_coordinate(plan, domain, within) for plan in plans], not gathered)


def _coordinate(plan: Any, domain: Shape, gathered_axes: Sequence[int]) -> Coordinate:
    ndim = len(domain)
    if isinstance(plan, nodes.Iota):
        is_repeated = plan.shape[0] == 1
        return graph().along(None if is_repeated else gathered_axes[-1], ndim)
    if isinstance(plan, Node):
        axes = gathered_axes[len(gathered_axes) - len(plan.shape) :]
        kept = [None if n == 1 else axis for axis, n in zip(axes, plan.shape, strict=True)]
        return graph().at(graph().arrange(plan, domain, kept) if plan.shape else plan, ndim)
    axis, first, step = plan
    if isinstance(step, int):
        return graph().along(axis, ndim, first, step if domain[axis] != 1 else 1)
    positions = graph().arrange(graph().iota(domain[axis]), domain, [axis])
    scaled = graph().map(ops.MULTIPLY, positions, step)
    return graph().along(None, ndim, first)._replace(indices=scaled)


def get_item(x: Tensor, key: Any) -> Tensor:
    shape, coordinates, is_view = select(x, key)
    if is_view:
        return x.view(shape, coordinates)
    return x.like(graph().index(x.node, shape, coordinates))


def set_item(x: Tensor, key: Any, value: Any, combine: Op | None = None) -> None:
    if not x.ndim:
        raise TypeError("a number does not support item assignment")
    value = tensor(value)
    if _is_mask(key) and key.ndim <= x.ndim and not value.ndim and not combine:
        for own, length in zip(key.shape, x.shape, strict=False):
            same_length(length, own, _MASK_MISMATCH, IndexError)
        mask = graph().arrange(key.node, x.shape, range(key.ndim))
        value, key = x.like(graph().map(ops.SELECT, mask, cast(value, x.dtype), x.node)), ...
    shape, coordinates, _ = select(x, key)
    node, old = broadcast_to(cast(value, x.dtype), shape), x.contents
    coordinates = [*x.in_storage(shape, coordinates)]
    whole = [graph().along(axis, len(shape)) for axis in range(len(shape))]
    if combine or shape != old.shape or coordinates != whole:
        node = graph().update(old, node, coordinates, combine)
    x.replace_contents(node)


@implements("nonzero", ".nonzero")
def nonzero(x: Any) -> tuple[Tensor, ...]:
    if not array(x).ndim:
        raise ValueError("nonzero needs an array with at least one axis")
    return tuple(map(Tensor, true_positions(array(x))))


@implements("flatnonzero")
def flatnonzero(x: Any) -> Tensor:
    return nonzero(ravel(x))[0]


@implements("take", ".take")
def take(x: Any, indices: Any, axis: Any = None) -> Tensor:
    if _is_mask(indices := _as_index(indices)):
        indices = Tensor(cast(indices, DType.INT64))
    x = ravel(x) if axis is None else array(x)
    taken = get_item(x, (*[slice(None)] * normalized_axis(axis or 0, x.ndim), indices))
    return taken.like(taken.node)


@implements("take_along_axis")
def take_along_axis(x: Any, indices: Any, axis: Any = -1) -> Tensor:
    x, indices = ravel(x) if axis is None else array(x), array(indices)
    if not indices.dtype.is_integer:
        raise IndexError("`indices` must be an integer array")
    axis = normalized_axis(axis or 0, x.ndim)
    if indices.ndim != x.ndim:
        raise ValueError("`indices` and `arr` must have the same number of dimensions")
    others = [(*own.shape[:axis], 1, *own.shape[axis + 1 :]) for own in (x, indices)]
    shape = list(broadcast_shape(others, IndexError))
    shape[axis] = indices.shape[axis]
    message = f"index {{}} is out of bounds for axis {axis} with size {{}}"
    checked = broadcast_to(graph().checked_index(indices.node, x.shape[axis], message), (*shape,))
    coordinates = [graph().along(None if n == 1 else own, x.ndim) for own, n in enumerate(x.shape)]
    coordinates[axis] = graph().at(checked, x.ndim)
    return Tensor(graph().index(x.node, (*shape,), coordinates), x.dtype)
