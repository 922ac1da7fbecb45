"""The functions that make arrays."""

from __future__ import annotations

import functools
from typing import Any

from raddle._compiler.arrays.frontend.library.conversions import (
    array,
    cast,
    common_dtype,
    converted,
    filled,
    length_of,
    same_length,
    tensor,
)
from raddle._compiler.arrays.frontend.library.elementwise import apply, select
from raddle._compiler.arrays.frontend.library.indexing import set_item
from raddle._compiler.arrays.frontend.library.registry import implements
from raddle._compiler.arrays.frontend.library.shapes import checked_shape, new_shape
from raddle._compiler.arrays.frontend.values import Tensor, graph, is_natural, number, to_dtype
from raddle._compiler.arrays.ir.graph import as_dim
from raddle._compiler.arrays.ir.nodes import Dim, Map
from raddle._compiler.ir import DType, ops
from raddle._compiler.reading.errors import LoweringError


@implements("array")
def array_(x: Any, dtype: Any = None, *, copy: bool | None = True) -> Tensor:
    if not copy:
        return asarray(x, dtype)
    if dtype is not None and isinstance(x, list | tuple) and x:
        return tensor([array_(item, dtype) for item in x])
    source = tensor(x)
    return converted(source, source.dtype if dtype is None else to_dtype(dtype))


@implements("asarray", "asanyarray")
def asarray(x: Any, dtype: Any = None) -> Tensor:
    is_same = isinstance(x, Tensor) and not x.is_weak
    return x if is_same and (dtype is None or to_dtype(dtype) is x.dtype) else array_(x, dtype)


@implements("full")
def full(shape: Any, fill_value: Any, dtype: Any = None) -> Tensor:
    value = tensor(fill_value)
    return filled(new_shape(shape), value, value.dtype if dtype is None else to_dtype(dtype))


@implements("full_like")
def full_like(x: Any, fill_value: Any, dtype: Any = None, *, shape: Any = None) -> Tensor:
    x = array(x)
    lengths = x.shape if shape is None else new_shape(shape)
    result = filled(lengths, fill_value, x.dtype if dtype is None else to_dtype(dtype))
    result.storage.is_c_order = x.storage.is_c_order and x.coordinates is None
    return result


def _constant_array(value: int, shape: Any, dtype: Any = None) -> Tensor:
    return full(shape, value, float if dtype is None else dtype)


def _constant_like(value: int, x: Any, dtype: Any = None, *, shape: Any = None) -> Tensor:
    return full_like(x, value, dtype, shape=shape)


# `empty` is filled too, so that a result never depends on the run.
for _name, _value in [("zeros", 0), ("empty", 0), ("ones", 1)]:
    implements(_name)(functools.partial(_constant_array, _value))
    implements(f"{_name}_like")(functools.partial(_constant_like, _value))


def range_length(start: Dim, stop: Dim, step: Dim) -> Dim:
    """The length of ``range(start, stop, step)``, or the greatest int64 if it is longer."""
    dim = graph().dim
    is_nonzero = graph().map(ops.NOT_EQUAL, step, 0)
    graph().require(is_nonzero, ValueError, "the step of a range must not be zero")
    if step == 1 and start == 0:
        return stop if is_natural(stop) else dim(ops.MAXIMUM, stop, 0)
    if not (_is_small(start) and _is_small(stop)):
        return _wide_range_length(start, stop, step)
    if step == 1:
        return dim(ops.MAXIMUM, dim(ops.SUBTRACT, stop, start), 0)
    floor = dim(ops.FLOOR_DIVIDE, dim(ops.SUBTRACT, start, stop), step)
    return dim(ops.MAXIMUM, dim(ops.SUBTRACT, 0, floor), 0)


def _is_small(x: Dim, depth: int = 4) -> bool:
    """Whether a scalar is a short sum of lengths, indices and constants, far from overflow."""
    if isinstance(x, int):
        return abs(x) < 2**48
    if is_natural(x) or (x.bound is not None and _is_small(x.bound, depth)):
        return True
    is_sum = isinstance(x, Map) and x.op in (ops.ADD, ops.SUBTRACT, ops.MINIMUM, ops.MAXIMUM)
    return is_sum and depth > 0 and all(_is_small(as_dim(term), depth - 1) for term in x.inputs)


def _wide_range_length(start: Dim, stop: Dim, step: Dim) -> Dim:
    """Counts in uint64, which holds the distance between any two int64s."""
    apply_op, ends = graph().map, [graph().scalar(x) for x in (start, stop)]
    ascends = apply_op(ops.LESS, 0, step)
    low, high = apply_op(ops.SELECT, ascends, *ends), apply_op(ops.SELECT, ascends, *ends[::-1])
    size = apply_op(ops.SELECT, ascends, graph().scalar(step), apply_op(ops.SUBTRACT, 0, step))
    distance, stride = (
        apply_op(ops.CAST, x, to=DType.UINT64) for x in (apply_op(ops.SUBTRACT, high, low), size)
    )
    steps = apply_op(ops.FLOOR_DIVIDE, apply_op(ops.SUBTRACT, distance, 1), stride)
    count = apply_op(ops.ADD, apply_op(ops.MINIMUM, steps, 2**63 - 2), 1)
    length = apply_op(ops.CAST, count, to=DType.INT64)
    return as_dim(apply_op(ops.SELECT, apply_op(ops.LESS, low, high), length, 0))


@implements("arange")
def arange(start: Any, stop: Any = None, step: Any = 1, dtype: Any = None) -> Tensor:
    given = (0, start, step) if stop is None else (start, stop, step)
    if any(tensor(x).dtype.is_float for x in given):
        first, last, stride = (converted(x, DType.FLOAT64) for x in given)
        span = apply("ceil", apply("divide", apply("subtract", last, first), stride))
        count = graph().dim(ops.MAXIMUM, cast(span, DType.INT64), 0)
        if not any(isinstance(x, Tensor) for x in given):
            count = max(0, -int((given[0] - given[1]) / given[2] // 1))
    else:
        bounds = [*map(length_of, given)]
        count, first, stride = range_length(*bounds), *map(tensor, map(number, bounds[::2]))
    (count,) = new_shape(number(count))
    result = apply("add", apply("multiply", Tensor(graph().iota(count)), stride), first)
    return result if dtype is None else converted(result, to_dtype(dtype))


@implements("linspace")
def linspace(start: Any, stop: Any, num: Any = 50, endpoint: bool = True, dtype: Any = None) -> Any:
    dtype_of_ends = common_dtype(*map(tensor, (start, stop, 1.0)))
    first, last = converted(start, dtype_of_ends), converted(stop, dtype_of_ends)
    if first.ndim or last.ndim:
        raise LoweringError("linspace takes numbers here; scale np.linspace(0, 1, n) by the arrays")
    positions = arange(number(new_shape(num)[0]))
    span = last - first
    step = span / converted(apply("maximum", num - bool(endpoint), 1), span.dtype)
    result = converted(positions, span.dtype) * step + first
    if endpoint:
        result = select((positions == num - 1) & (positions > 0), last, result)
    return result if dtype is None else converted(result, to_dtype(dtype))


@implements("eye", "identity")
def eye(n: Any, m: Any = None, k: Any = 0, dtype: Any = float) -> Tensor:
    rows, columns = (arange(number(length)) for length in new_shape((n, n if m is None else m)))
    return converted(apply("equal", apply("add", rows[:, None], k), columns), to_dtype(dtype))


def _triangle(comparison: str, x: Any, k: Any = 0) -> Tensor:
    x = array(x)
    rows, columns = (Tensor(graph().iota(length)) for length in (x.shape[-1], *x.shape)[-2:])
    is_kept = apply(comparison, columns, apply("add", rows[:, None], k))
    return select(is_kept, x, converted(0, x.dtype))


implements("tril")(functools.partial(_triangle, "less_equal"))
implements("triu")(functools.partial(_triangle, "greater_equal"))


@implements("bincount")
def bincount(x: Any, weights: Any = None, minlength: Any = 0) -> Tensor:
    x, emit = array(x), graph().map
    if x.ndim != 1 or x.dtype.is_float:
        raise (TypeError if x.ndim == 1 else ValueError)(
            f"bincount takes a vector of integers, not {x!r}"
        )
    ids, (least_length,) = cast(x, DType.INT64), checked_shape(minlength)
    # The extremes are found in the given dtype, of which more elements fit in a vector.
    narrow = ids if x.dtype in (DType.BOOL, DType.UINT64) else x.node
    least, greatest = (
        graph().cast(graph().reduce(op, narrow, [0]), DType.INT64)
        for op in (ops.MINIMUM, ops.MAXIMUM)
    )
    if narrow.dtype.is_signed:
        message = "bincount takes no negative elements, but one is {}"
        graph().require(emit(ops.LESS_EQUAL, 0, least), ValueError, message, least)
    greatest = emit(ops.SELECT, emit(ops.EQUAL, x.shape[0], 0), -1, greatest)
    needed = emit(ops.ADD, emit(ops.MINIMUM, emit(ops.MAXIMUM, greatest, -1), 2**62), 1)
    length = as_dim(emit(ops.MAXIMUM, needed, least_length))
    counts = full(number(length), 0, int if weights is None else float)
    if weights is not None:
        if array(weights).ndim != 1:
            raise ValueError(f"bincount takes a vector of weights, not {array(weights)!r}")
        same_length(x.shape[0], array(weights).shape[0], "{} elements have {} weights")
    # The clamp changes nothing, unless another thread writes to the input. It replaces a check.
    ids = emit(ops.MINIMUM, emit(ops.MAXIMUM, ids, 0), graph().dim(ops.SUBTRACT, length, 1))
    ids.bound = length
    set_item(counts, Tensor(ids), 1 if weights is None else weights, ops.ADD)
    return counts
