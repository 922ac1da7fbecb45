"""The functions that change an array's shape, or join arrays."""

from __future__ import annotations

from typing import Any

import numpy as np

from raddle._compiler.arrays.frontend.library import conversions
from raddle._compiler.arrays.frontend.library.conversions import (
    array,
    concatenated,
    length_of,
    normalized_axis,
    require_size,
    stacked,
    with_new_axis,
)
from raddle._compiler.arrays.frontend.library.registry import implements
from raddle._compiler.arrays.frontend.values import (
    Counted,
    Tensor,
    as_length,
    describe_shape,
    fixed,
    graph,
    is_natural,
    number,
    to_dtype,
)
from raddle._compiler.arrays.ir.nodes import Coordinate, Dim, Shape
from raddle._compiler.ir import ops
from raddle._compiler.reading.errors import LoweringError


def size_of(shape: Shape) -> Dim:
    """The number of elements. A broadcast array takes no memory, so this may be too many."""
    if len([length for length in shape if length != 1]) > 1:
        require_size(shape)
    size: Dim = 1
    for length in shape:
        size = graph().dim(ops.MULTIPLY, size, length)
    return size


def normalized_axes(axis: Any, ndim: int) -> tuple[int, ...]:
    if axis is None:
        return tuple(range(ndim))
    return tuple(np.lib.array_utils.normalize_axis_tuple(axis, ndim))


def lengths_of(shape: Any) -> Shape:
    return tuple(map(length_of, shape if isinstance(shape, tuple | list) else [shape]))


def checked_shape(given: Any) -> Shape:
    shape = lengths_of(given)
    for length in shape:
        if not is_natural(length):
            message = "negative dimensions are not allowed: {}"
            graph().require(graph().map(ops.LESS_EQUAL, 0, length), ValueError, message, length)
            as_length(length)
    return shape


def new_shape(given: Any) -> Shape:
    """Checks a shape that the function computed."""
    require_size(shape := checked_shape(given))
    return shape


@implements("shape")
def shape_of(x: Any) -> tuple[Any, ...]:
    return tuple(map(as_length, array(x).shape))


@implements("size")
def size(x: Any, axis: Any = None) -> Any:
    return as_length(size_of(array(x).shape)) if axis is None else shape_of(x)[axis]


implements("ndim")(lambda x: array(x).ndim)


@implements("transpose", "permute_dims")
def transpose(x: Any, axes: Any = None) -> Tensor:
    x = array(x)
    order = tuple(reversed(range(x.ndim))) if axes is None else normalized_axes(axes, x.ndim)
    if len(order) != x.ndim:
        raise ValueError("axes don't match array")
    coordinates = [graph().along(order.index(axis), x.ndim) for axis in range(x.ndim)]
    result: Tensor = x.view(tuple(x.shape[axis] for axis in order), coordinates)
    return result


implements(".transpose")(lambda x, *axes: transpose(x, axes[0] if len(axes) == 1 else axes or None))


@implements("moveaxis")
def moveaxis(x: Any, source: Any, destination: Any) -> Tensor:
    x = array(x)
    source, destination = (normalized_axes(axes, x.ndim) for axes in (source, destination))
    order = [axis for axis in range(x.ndim) if axis not in source]
    for to, moved in sorted(zip(destination, source, strict=True)):
        order.insert(to, moved)
    return transpose(x, order)


@implements("swapaxes", ".swapaxes")
def swapaxes(x: Any, axis1: int, axis2: int) -> Tensor:
    order = list(range(array(x).ndim))
    a, b = (normalized_axis(axis, len(order)) for axis in (axis1, axis2))
    order[a], order[b] = b, a
    return transpose(x, order)


implements("matrix_transpose")(lambda x: swapaxes(x, -1, -2))


@implements("expand_dims")
def expand_dims(x: Any, axis: Any) -> Tensor:
    result = array(x)
    added = axis if isinstance(axis, tuple | list) else [axis]
    for own in sorted(normalized_axes(added, result.ndim + len(added))):
        result = with_new_axis(result, own)
    return result


@implements("squeeze", ".squeeze")
def squeeze(x: Any, axis: Any = None) -> Any:
    x = array(x)
    axes = [own for own in normalized_axes(axis, x.ndim) if axis is not None or x.shape[own] == 1]
    for own in axes:
        conversions.same_length(x.shape[own], 1, "cannot squeeze an axis of length {}, only of {}")
    return x[tuple(0 if own in axes else slice(None) for own in range(x.ndim))]


@implements("flip")
def flip(x: Any, axis: Any = None) -> Any:
    x = array(x)
    axes = normalized_axes(axis, x.ndim)
    return x[tuple(slice(None, None, -1 if own in axes else 1) for own in range(x.ndim))]


@implements("broadcast_to")
def broadcast_to(x: Any, shape: Any) -> Tensor:
    source = array(x)
    node = conversions.broadcast_to(source.node, new_shape(shape))
    return source.possible_view(node, "a broadcast array")


@implements("reshape")
def reshape(x: Any, shape: Any) -> Tensor:
    source, lengths = array(x), list(lengths_of(shape))
    message = f"cannot reshape an array of shape {describe_shape(source.shape)}"
    if lengths.count(-1) > 1:
        raise ValueError("can only specify one unknown dimension")
    checked_shape([number(length) for length in lengths if length != -1])
    # Lengths that both shapes have are cancelled first, so that the rest is often constant.
    old, new = list(source.shape), [length for length in lengths if length != -1]
    for length in [own for own in new if own != 0]:
        if length in old:
            old.remove(length)
            new.remove(length)
    have, want = size_of((*old,)), size_of((*new,))
    if -1 in lengths:
        lengths[lengths.index(-1)] = unknown = _quotient((*old,), want)
        want = graph().dim(ops.MULTIPLY, unknown, want)
    conversions.same_length(have, want, message + ": the new shape cannot hold exactly {} elements")
    coordinates = _reshaped_coordinates(source.shape, (*lengths,))
    keeps_axes = [n for n in source.shape if n != 1] == [n for n in lengths if n != 1]
    if keeps_axes or _is_contiguous(source) or source.storage.read_only:
        return source.view((*lengths,), coordinates)
    return source.possible_view(graph().index(source.node, (*lengths,), coordinates))


def _is_contiguous(x: Tensor) -> bool:
    return x.coordinates is None and (
        x.storage.is_c_order or (x.ndim == 1 and not x.storage.aliases)
    )


def _quotient(shape: Shape, divisor: Dim) -> Dim:
    variable = tuple(length for length in shape if not isinstance(length, int))
    known = size_of(tuple(length for length in shape if isinstance(length, int)))
    if isinstance(known, int) and isinstance(divisor, int) and divisor and known % divisor == 0:
        return size_of((*variable, known // divisor))
    return graph().dim(ops.FLOOR_DIVIDE, size_of(shape), divisor)


def _reshaped_coordinates(old: Shape, new: Shape) -> list[Coordinate]:
    """Axes that both shapes have at their ends pass through. The others go through a flat index."""
    ndim, emit = len(new), graph().map
    coordinates = [graph().along(None, ndim) for _ in old]
    ours, theirs = ([axis for axis, n in enumerate(shape) if n != 1] for shape in (old, new))
    for end in (0, -1):
        while ours and theirs and old[ours[end]] == new[theirs[end]]:
            coordinates[ours.pop(end)] = graph().along(theirs.pop(end), ndim)
    strides = {axis: size_of(tuple(new[own] for own in theirs if own > axis)) for axis in theirs}
    constant_strides = [strides.get(axis, 0) for axis in range(ndim)]
    if len(ours) == 1 and all(isinstance(stride, int) for stride in constant_strides):
        coordinates[ours[0]] = Coordinate(graph().constant(0), tuple(map(fixed, constant_strides)))
        return coordinates
    rest = graph().constant(0)
    for axis, stride in strides.items():
        positions = graph().arrange(graph().iota(new[axis]), new, [axis])
        rest = emit(ops.ADD, rest, emit(ops.MULTIPLY, positions, stride))
    for axis in reversed(ours):
        within = rest if axis == ours[0] else emit(ops.REMAINDER, rest, old[axis])
        coordinates[axis], rest = graph().at(within, ndim), emit(ops.FLOOR_DIVIDE, rest, old[axis])
    return coordinates


implements(".reshape")(lambda x, *shape: reshape(x, shape[0] if len(shape) == 1 else shape))


@implements("ravel", ".ravel")
def ravel(x: Any) -> Tensor:
    x = array(x)
    return ascontiguousarray(x) if x.ndim == 1 else reshape(x, -1)


@implements("ascontiguousarray")
def ascontiguousarray(x: Any) -> Tensor:
    source = array(x)
    if not source.ndim:
        return reshape(source, 1)
    is_same = _is_contiguous(source) or source.storage.read_only
    return source if is_same else source.possible_view(source.node)


@implements("copy")
def copy(x: Any) -> Tensor:
    return array(x).like(array(x).node)


@implements(".copy")
def _copy_in_c_order(x: Tensor) -> Tensor:
    result = copy(x)
    result.storage.is_c_order = True
    return result


implements("flatten", ".flatten")(lambda x: copy(ravel(x)))


@implements("atleast_1d")
def atleast_1d(x: Any) -> Tensor:
    x = array(x)
    return x if x.ndim else ravel(x)


def _arrays(parts: Any) -> list[Tensor]:
    if not isinstance(parts, tuple | list):
        raise LoweringError("pass a fixed number of arrays to join, as a tuple or a list")
    if not parts:
        raise ValueError("need at least one array to concatenate")
    return [*map(array, parts)]


def concatenate(arrays: Any, axis: Any = 0, *, dtype: Any = None) -> Tensor:
    parts = [*map(ravel if axis is None else array, _arrays(arrays))]
    parts = parts if dtype is None else [conversions.converted(x, to_dtype(dtype)) for x in parts]
    if not parts[0].ndim:
        raise ValueError("zero-dimensional arrays cannot be concatenated")
    return concatenated(parts, normalized_axis(axis or 0, parts[0].ndim))


@implements("stack")
def stack(arrays: Any, axis: int = 0) -> Tensor:
    if isinstance(arrays, Tensor | Counted):
        return copy(moveaxis(arrays, 0, axis))
    parts = _arrays(arrays)
    return stacked(parts, normalized_axis(axis, parts[0].ndim + 1))


@implements("append")
def append(x: Any, values: Any, axis: Any = None) -> Tensor:
    return concatenate([x, values], axis)


@implements("hstack")
def hstack(arrays: Any) -> Tensor:
    parts = _arrays(arrays)
    return concatenate(parts, 1 if parts[0].ndim > 1 else None)


@implements("vstack")
def vstack(arrays: Any) -> Tensor:
    return concatenate([x if x.ndim > 1 else reshape(x, (1, -1)) for x in _arrays(arrays)])


@implements("column_stack")
def column_stack(arrays: Any) -> Tensor:
    return concatenate([x if x.ndim > 1 else reshape(x, (-1, 1)) for x in _arrays(arrays)], 1)


@implements("roll")
def roll(x: Any, shift: Any, axis: Any = None) -> Any:
    x = array(x)
    if axis is None and x.ndim != 1:
        return reshape(roll(ravel(x), shift), shape_of(x))
    if array(shift).ndim:
        raise LoweringError("roll takes one shift here; call it once for each axis")
    axis, emit = normalized_axis(axis or 0, x.ndim), graph().map
    length = x.shape[axis]
    moved = emit(ops.SUBTRACT, graph().iota(length), emit(ops.REMAINDER, length_of(shift), length))
    positions = emit(ops.SELECT, emit(ops.LESS, moved, 0), emit(ops.ADD, moved, length), moved)
    positions.bound = length
    return x[(*[slice(None)] * axis, Tensor(positions))]
