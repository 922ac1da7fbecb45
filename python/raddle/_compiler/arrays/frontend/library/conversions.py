"""Converts Python values to tensors, and tensors between dtypes and shapes, by NumPy's rules."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from raddle._compiler.arrays.frontend.library import half_floats
from raddle._compiler.arrays.frontend.values import (
    MAX_UNROLLED,
    Counted,
    PathError,
    SpecializeError,
    Tensor,
    describe_shape,
    graph,
    held_as,
    launch_slots,
    to_dtype,
    to_numpy,
    trace,
)
from raddle._compiler.arrays.ir import markers, nodes
from raddle._compiler.arrays.ir.graph import as_dim
from raddle._compiler.arrays.ir.nodes import Dim, Node, Shape
from raddle._compiler.ir import DType, ops
from raddle._compiler.reading.errors import LoweringError
from raddle._raddle import Array, result_type

_PYTHON_DTYPES = {bool: DType.BOOL, int: DType.INT64, float: DType.FLOAT64}
# An array of this many elements exceeds any memory, and its size in bytes still fits an int64.
_MAX_SIZE = 2**50


def is_numeric(x: Any) -> bool:
    return isinstance(x, Tensor | int | float | np.generic)


def tensor(x: Any) -> Tensor:
    """Converts a number, an array, or nested sequences of them. A Python number stays weak."""
    if isinstance(x, Tensor):
        return x
    if isinstance(x, np.generic):
        dtype = to_dtype(x.dtype)
        return Tensor(graph().constant(x.item(), held_as(dtype)), dtype)
    if isinstance(x, int | float):
        dtype = next(dtype for kind, dtype in _PYTHON_DTYPES.items() if isinstance(x, kind))
        if dtype is DType.INT64 and not -(2**63) <= x < 2**63:
            dtype = DType.UINT64 if 0 < x < 2**64 else DType.FLOAT64
        return Tensor(graph().constant(x, dtype), is_weak=True)
    if isinstance(x, np.ndarray | Array):
        captured: Tensor = trace().capture_array(x)
        return captured
    if isinstance(x, list | tuple | range):
        return stacked([array(item) for item in x], 0) if x else filled((0,), 0, DType.FLOAT64)
    if isinstance(x, Counted) and x.elements is not None:
        return x.elements.like(x.elements.node)
    if isinstance(x, Counted) and isinstance(x.length, int) and x.length <= MAX_UNROLLED:
        return tensor([*map(x.item, range(x.length))])
    if x is None:
        raise PathError(TypeError, "an array or a number is needed here, not None")
    raise LoweringError(f"an array or a real number is needed here, not {x!r}")


def array(x: Any) -> Tensor:
    """Like ``tensor``, but a Python number gets its default dtype."""
    x = tensor(x)
    return Tensor(x.node) if x.is_weak else x


def numpy_operand(x: Tensor) -> Any:
    """A value that NumPy promotes as it would ``x``."""
    if x.is_weak:
        return 0.0 if x.dtype.is_float else False if x.dtype is DType.BOOL else 0
    return to_numpy(x.dtype)


def common_dtype(*operands: Tensor) -> DType:
    if all(x.is_weak for x in operands):
        return to_dtype(np.result_type(*map(numpy_operand, operands)))
    return to_dtype(result_type(*map(numpy_operand, operands)))


def literal_of(x: Tensor) -> set[int]:
    """The value of a Python int that is known at compile time, and otherwise nothing."""
    is_int = x.is_weak and x.dtype.is_integer
    return {int(node.value)} if is_int and isinstance(node := x.node, nodes.Constant) else set()


def widened(dtype: DType, literals: set[int]) -> DType:
    """The dtype of a choice between Python ints and values of ``dtype``, such as -1 or a byte."""
    if not dtype.is_integer or dtype.size == 8:
        return dtype
    least, greatest = dtype.bounds
    return dtype if all(least <= own <= greatest for own in literals) else DType.INT64


def require_same_kind(result: Tensor, target: Tensor) -> None:
    """Checks an operation in place. bfloat16 counts as a float."""
    if not np.can_cast(held_as(result.dtype).value, held_as(target.dtype).value, "same_kind"):
        raise TypeError(f"cannot store a {result.dtype} result in an array of {target.dtype}")
    if result.ndim > target.ndim:
        raise ValueError(f"cannot store {result!r} in {target!r}")


def cast(x: Tensor, dtype: DType) -> Node:
    """Returns the node of ``x.astype(dtype)``. A Python int must fit an integer dtype."""
    node = x.node
    if x.dtype is dtype:
        return node
    if x.is_weak and x.dtype.is_integer and dtype.is_integer:
        _require_fit(node, dtype)
    if dtype.is_half:
        nearest = half_floats.decode(half_floats.encode(node, dtype), dtype)
        return with_derivative_of(node, nearest)
    result = graph().cast(node, dtype)
    if node.bound is not None and dtype.is_integer and dtype.size >= node.dtype.size:
        result.bound = node.bound
    return result


def _require_fit(node: Node, dtype: DType) -> None:
    least, greatest = dtype.bounds
    message = f"Python integer {{}} out of bounds for {dtype}"
    if isinstance(node, nodes.Constant):
        if not least <= node.value <= greatest:
            raise OverflowError(message.format(node.value))
        return
    limits = graph().map(ops.MINIMUM, node, min(greatest, 2**63 - 1))
    fits = graph().map(ops.EQUAL, graph().map(ops.MAXIMUM, limits, least), node)
    graph().require(fits, OverflowError, message, node)


def converted(x: Any, dtype: DType) -> Tensor:
    return Tensor(cast(tensor(x), dtype), dtype)


def with_derivative_of(model: Node, value: Node) -> Node:
    """Returns ``value``, which was computed from the bits of ``model`` and is close to it."""
    if not (trace().is_differentiated and model.dtype.is_float):
        return value
    return graph().map(markers.WITH_DERIVATIVE_OF, graph().cast(model, value.dtype), value)


def rounded(node: Node, dtype: DType) -> Tensor:
    """Makes a tensor of a result that may have been computed in a wider dtype."""
    return converted(Tensor(node), dtype)


def filled(shape: Shape, value: Any, dtype: DType) -> Tensor:
    result = Tensor(broadcast_to(cast(tensor(value), dtype), shape), dtype)
    result.storage.is_c_order = True
    return result


def length_of(x: Any, what: str = "a length") -> Dim:
    """Converts an integer to an int64 scalar, or to a Python int if it is known."""
    if isinstance(x, int):
        return int(min(max(x, -(2**63) + 1), 2**63 - 1))
    x = tensor(x)
    if x.ndim or not x.dtype.is_integer:
        raise TypeError(f"{what} must be an integer, not {x!r}")
    node = x.node
    if x.dtype is DType.UINT64:
        node = graph().map(ops.MINIMUM, node, 2**63 - 1)
    return as_dim(graph().cast(node, DType.INT64))


def require_size(shape: Shape) -> None:
    """Checks lengths that are not negative, so that no product of them overflows."""
    emit = graph().map
    # The lengths are multiplied as floats, because an int64 product could overflow.
    size = graph().constant(1, DType.FLOAT32)
    for nth, length in enumerate(shape):
        factor = graph().cast(emit(ops.MAXIMUM, length, 1), DType.FLOAT32)
        size = emit(ops.MULTIPLY, size, factor) if nth else factor
    graph().require(emit(ops.LESS_EQUAL, size, _MAX_SIZE), ValueError, "array is too big")


def normalized_axis(axis: Any, ndim: int) -> int:
    return int(np.lib.array_utils.normalize_axis_index(axis, ndim))


def same_length(a: Dim, b: Dim, message: str, error: type[Exception] = ValueError) -> Dim:
    """Requires two lengths to be equal. ``message`` is a format string for both."""
    if a == b:
        return a
    if isinstance(a, int) and isinstance(b, int):
        raise error(message.format(a, b))
    for this, other in [(a, b), (b, a)]:
        if isinstance(this, int) and isinstance(other, Node) and (slots := launch_slots(other)):
            raise SpecializeError(slots)
    graph().require(graph().map(ops.EQUAL, a, b), error, message, a, b)
    return b if isinstance(b, int) else a


def broadcast_shape(shapes: Sequence[Shape], error: type[Exception] = ValueError) -> Shape:
    """Only a length that is 1 at compile time broadcasts."""
    result: list[Dim] = [1] * max(map(len, shapes), default=0)
    listed = " ".join(map(describe_shape, shapes))
    message = f"operands could not be broadcast together with shapes {listed}"
    message += ", since an axis has {} elements in one and {} in another"
    for shape in shapes:
        for axis, length in enumerate(shape, len(result) - len(shape)):
            if length != 1:
                known = result[axis]
                result[axis] = length if known == 1 else same_length(known, length, message, error)
    return tuple(result)


def broadcast_to(node: Node, shape: Shape) -> Node:
    """Repeats a node to fill ``shape``, which its own shape must broadcast to."""
    extra = len(shape) - len(node.shape)
    message = f"could not broadcast shape {describe_shape(node.shape)} into shape"
    message += f" {describe_shape(shape)}"
    axes: list[int | None] = []
    for axis, length in enumerate(node.shape, extra):
        if axis < 0 and length != 1:
            raise ValueError(message)
        is_repeated = length == 1 and (axis < 0 or shape[axis] != 1)
        if not is_repeated:
            same_length(shape[axis], length, message + ": {} is not {}")
        axes.append(None if is_repeated else axis)
    return graph().arrange(node, shape, axes)


def broadcast(operands: Sequence[Node]) -> list[Node]:
    """Gives all operands one shape, but leaves scalars as they are."""
    shape = broadcast_shape([x.shape for x in operands])

    def stretched(x: Node) -> Node:
        axes = enumerate(x.shape, len(shape) - len(x.shape))
        return graph().arrange(
            x, shape, [None if n == 1 and shape[axis] != 1 else axis for axis, n in axes]
        )

    return [stretched(x) if x.shape else x for x in operands]


def concatenated(parts: Sequence[Tensor], axis: int) -> Tensor:
    dtype, shape = common_dtype(*parts), list(parts[0].shape)
    message = "all the input array dimensions except for the concatenation axis must match exactly"
    for part in parts[1:]:
        if part.ndim != len(shape):
            raise ValueError("all the input arrays must have the same number of dimensions")
        for own, length in enumerate(part.shape):
            if own == axis:
                shape[own] = total = graph().dim(ops.ADD, shape[own], length)
                graph().require(
                    graph().map(ops.LESS_EQUAL, 0, total), ValueError, "array is too big"
                )
            else:
                shape[own] = same_length(shape[own], length, message + ", but {} is not {}")
    inputs = tuple(
        graph().arrange(
            cast(part, dtype),
            (*shape[:axis], part.shape[axis], *shape[axis + 1 :]),
            range(len(shape)),
        )
        for part in parts
    )
    if len(inputs) == 1:
        return Tensor(inputs[0], dtype)
    return Tensor(graph().add(nodes.Concatenate(held_as(dtype), (*shape,), inputs, axis)), dtype)


def with_new_axis(x: Tensor, axis: int) -> Tensor:
    shape = (*x.shape[:axis], 1, *x.shape[axis:])
    return x.view(shape, [graph().along(own + (own >= axis), len(shape)) for own in range(x.ndim)])


def stacked(parts: Sequence[Tensor], axis: int) -> Tensor:
    if len({part.ndim for part in parts}) > 1:
        raise ValueError("all input arrays must have the same shape")
    return concatenated([with_new_axis(part, axis) for part in parts], axis)
