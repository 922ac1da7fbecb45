"""Reductions and running reductions."""

from __future__ import annotations

import functools
import math
from typing import Any

from raddle._api.operation_table import BY_ANY_NAME
from raddle._compiler.arrays.frontend.library.conversions import (
    array,
    broadcast_to,
    cast,
    common_dtype,
    concatenated,
    converted,
    normalized_axis,
    rounded,
    tensor,
)
from raddle._compiler.arrays.frontend.library.elementwise import apply, on_bools, select
from raddle._compiler.arrays.frontend.library.indexing import set_item
from raddle._compiler.arrays.frontend.library.registry import implements
from raddle._compiler.arrays.frontend.library.shapes import (
    expand_dims,
    normalized_axes,
    ravel,
    size_of,
)
from raddle._compiler.arrays.frontend.values import (
    Tensor,
    fixed,
    graph,
    held_as,
    number,
    to_dtype,
    trace,
)
from raddle._compiler.arrays.ir import nodes
from raddle._compiler.arrays.ir.nodes import Node
from raddle._compiler.ir import DType, Op, ops
from raddle._compiler.reading.errors import LoweringError

_ASSOCIATIVE = {"add", "multiply", "minimum", "maximum", "bitwise_and", "bitwise_or", "bitwise_xor"}
_ASSOCIATIVE |= {"logical_and", "logical_or", "logical_xor"}


def _fold_of(name: str, x: Tensor, dtype: Any) -> tuple[Op, DType]:
    """Returns the operation and the dtype of a fold by the ufunc ``name``."""
    name = BY_ANY_NAME[name].name if name in BY_ANY_NAME else name
    if name not in _ASSOCIATIVE:
        raise LoweringError(f"{name} cannot reduce or accumulate here; write a loop")
    if name.startswith("logical"):
        dtype = DType.BOOL
    elif dtype is not None:
        dtype = to_dtype(dtype)
    elif name in ("add", "multiply") and not x.dtype.is_float:
        dtype = DType.UINT64 if x.dtype.is_integer and not x.dtype.is_signed else DType.INT64
    else:
        dtype = x.dtype
    if dtype.is_float and name.startswith("bitwise"):
        raise TypeError(f"{name} takes integers or booleans, not {dtype}")
    return on_bools(name) if dtype is DType.BOOL else ops.TABLE[name], dtype


def require_elements(x: Tensor, axes: tuple[int, ...], message: str) -> None:
    for axis in axes:
        graph().require(graph().map(ops.LESS, 0, x.shape[axis]), ValueError, message)


def _finished(result: Tensor, axes: tuple[int, ...], keepdims: bool) -> Tensor:
    return expand_dims(result, axes) if keepdims else result


def fold(
    name: str,
    x: Any,
    axis: Any = None,
    dtype: Any = None,
    *,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = None,
) -> Tensor:
    x = array(x)
    axes, (op, dtype) = normalized_axes(axis, x.ndim), _fold_of(name, x, dtype)
    if name in ("minimum", "maximum") and initial is None:
        if where is not None:
            raise ValueError(f"{name} has no identity, so `where` needs `initial`")
        message = f"zero-size array to reduction operation {name} which has no identity"
        require_elements(x, axes, message)
    terms = cast(x, dtype)
    if where is not None:
        mask = broadcast_to(cast(tensor(where), DType.BOOL), x.shape)
        terms = graph().map(ops.SELECT, mask, terms, nodes.identity(op, held_as(dtype)))
    node = graph().reduce(op, terms, axes)
    if initial is not None:
        node = graph().map(op, node, cast(tensor(initial), dtype))
    return _finished(rounded(node, dtype), axes, keepdims)


for _names, _ufunc in [
    (("sum",), "add"),
    (("prod",), "multiply"),
    (("min", "amin"), "minimum"),
    (("max", "amax"), "maximum"),
    (("any",), "logical_or"),
    (("all",), "logical_and"),
]:
    implements(*_names, f".{_names[0]}")(functools.partial(fold, _ufunc))


@implements("ufunc.reduce")
def _reduce(name: str, x: Any, axis: Any = 0, dtype: Any = None, **options: Any) -> Any:
    return fold(name, x, axis, dtype, **options)


@implements("ufunc.at")
def _at(name: str, x: Any, key: Any, values: Any) -> None:
    if not isinstance(x, Tensor):
        raise TypeError(f"{name}.at: the first operand must be an array")
    if name == "subtract":
        name, values = "add", apply("negative", converted(values, x.dtype))
    op, _ = _fold_of(name, x, x.dtype.value)
    if x.dtype.is_half:
        raise LoweringError(f"{name}.at cannot take {x.dtype} here; use float32")
    set_item(x, key, values, op)


@implements("count_nonzero")
def count_nonzero(x: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return fold("add", converted(x, DType.BOOL), axis, keepdims=keepdims)


@implements("ptp")
def ptp(x: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return fold("maximum", x, axis, keepdims=keepdims) - fold("minimum", x, axis, keepdims=keepdims)


def inexact(x: Any, dtype: Any = None) -> tuple[Any, DType]:
    """Returns ``x`` in the dtype that a mean is computed in, and the dtype of the mean."""
    x = array(x)
    result = to_dtype(dtype) if dtype else x.dtype if x.dtype.is_float else DType.FLOAT64
    return converted(x, held_as(result)), result


def _count(x: Tensor, axis: Any, where: Any, keepdims: bool) -> Any:
    if where is None:
        return number(size_of(tuple(x.shape[own] for own in normalized_axes(axis, x.ndim))))
    mask = Tensor(broadcast_to(tensor(where).node, x.shape))
    return converted(count_nonzero(mask, axis, keepdims=keepdims), x.dtype)


@implements("mean", ".mean")
def mean(
    x: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False, where: Any = None
) -> Any:
    x, result = inexact(x, dtype)
    total = fold("add", x, axis, keepdims=keepdims, where=where)
    return converted(total / _count(x, axis, where, keepdims), result)


@implements("average")
def average(x: Any, axis: Any = None, weights: Any = None, *, keepdims: bool = False) -> Any:
    if weights is None:
        return mean(x, axis, keepdims=keepdims)
    x, weights = array(x), array(weights)
    if weights.ndim != x.ndim:
        if axis is None or weights.ndim != 1:
            raise TypeError("average: weights of another shape must be a vector, and need an axis")
        weights = weights[(..., *[None] * (x.ndim - 1 - normalized_axis(axis, x.ndim)))]
    result = common_dtype(inexact(x)[0] if not x.dtype.is_float else x, weights)
    products = converted(x, held_as(result)) * converted(weights, held_as(result))
    spread = Tensor(broadcast_to(cast(weights, products.dtype), products.shape))
    total = fold("add", spread, axis, keepdims=keepdims)
    message = "Weights sum to zero, can't be normalized"
    graph().require(fold("logical_and", total).node, ZeroDivisionError, message)
    return converted(fold("add", products, axis, keepdims=keepdims) / total, result)


@implements("var", ".var")
def var(
    x: Any,
    axis: Any = None,
    dtype: Any = None,
    *,
    ddof: Any = 0,
    keepdims: bool = False,
    where: Any = None,
    correction: Any = None,
) -> Any:
    x, result = inexact(x, dtype)
    deviations = x - mean(x, axis, keepdims=axis is not None, where=where)
    total = fold("add", deviations * deviations, axis, keepdims=keepdims, where=where)
    freedom = _count(x, axis, where, keepdims) - (ddof if correction is None else correction)
    return converted(total / converted(apply("maximum", freedom, 0), x.dtype), result)


def _root(squares: Any) -> Tensor:
    """The square root of a sum of squares. Where that is 0, its derivative is 0 and not NaN."""
    root = apply("sqrt", squares)
    return select(squares == 0, 0, root) if trace().is_differentiated else root


@implements("std", ".std")
def std(
    x: Any,
    axis: Any = None,
    dtype: Any = None,
    *,
    ddof: Any = 0,
    keepdims: bool = False,
    where: Any = None,
    correction: Any = None,
) -> Tensor:
    x, result = inexact(x, dtype)
    variance = var(x, axis, ddof=ddof, keepdims=keepdims, where=where, correction=correction)
    return converted(_root(variance), result)


def _ignoring_nan(function: Any, x: Any, axis: Any = None, **options: Any) -> Any:
    return function(x, axis, where=apply("equal", x, x), **options)


def _extreme_ignoring_nan(name: str, x: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    x = array(x)
    is_number, start = apply("equal", x, x), nodes.identity(ops.TABLE[name], x.dtype)
    extreme = fold(name, select(is_number, x, converted(start, x.dtype)), axis, keepdims=keepdims)
    has_number = fold("logical_or", is_number, axis, keepdims=keepdims)
    return select(has_number, extreme, math.nan) if x.dtype.is_float else extreme


for _name, _function in [("sum", functools.partial(fold, "add")), ("mean", mean), ("var", var)]:
    implements(f"nan{_name}")(functools.partial(_ignoring_nan, _function))
implements("nanstd")(functools.partial(_ignoring_nan, std))
implements("nanmin")(functools.partial(_extreme_ignoring_nan, "minimum"))
implements("nanmax")(functools.partial(_extreme_ignoring_nan, "maximum"))


@implements("linalg.norm")
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    if len(normalized_axes(axis, array(x).ndim)) > 1 and ord is not None and ord != "fro":
        raise LoweringError("the only norm of a matrix here is Frobenius's; pass one axis")
    return vector_norm(
        x, axis=axis, keepdims=keepdims, ord=2 if ord is None or ord == "fro" else ord
    )


@implements("linalg.vector_norm")
def vector_norm(x: Any, *, axis: Any = None, keepdims: bool = False, ord: Any = 2) -> Any:
    x, dtype = inexact(x)
    total = functools.partial(fold, "add", axis=axis, keepdims=keepdims)
    if isinstance(ord, Tensor) or ord not in (0, 2, math.inf, -math.inf):
        result = total(abs(x) ** ord) ** (1.0 / ord)
    elif ord == 2:
        result = _root(total(x * x))
    elif ord == 0:
        result = total(x != 0)
    else:
        name, initial = ("maximum", 0) if ord > 0 else ("minimum", None)
        result = fold(name, abs(x), axis, keepdims=keepdims, initial=initial)
    return converted(result, dtype)


def ordered_integers(x: Tensor) -> Node:
    """Maps floats to signed integers in the same order. Both zeros give 0, and NaN the greatest."""
    node, emit = x.node, graph().map
    if not x.dtype.is_float:
        return graph().cast(node, DType.UINT8) if x.dtype is DType.BOOL else node
    signed = DType(f"int{node.dtype.bits}")
    bits, greatest = emit(ops.BITCAST, node, to=signed), signed.bounds[1]
    size = emit(ops.AND, bits, greatest)
    keys = emit(ops.SELECT, emit(ops.LESS, bits, 0), emit(ops.SUBTRACT, 0, size), size)
    return emit(ops.SELECT, emit(ops.EQUAL, node, node), keys, greatest)


def extreme_position(name: str, x: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    x, emit = array(x), graph().map
    axes = normalized_axes(axis, x.ndim)
    require_elements(x, axes, f"attempt to get {name} of an empty sequence")
    x, along = (ravel(x), (0,)) if axis is None else (x, axes)
    # The first NaN always wins, so floats are always inverted, and negated first for a minimum.
    keys = ordered_integers(apply("negative", x) if name == "argmin" and x.dtype.is_float else x)
    if name == "argmax" or x.dtype.is_float:
        keys = emit(ops.XOR, keys, nodes.identity(ops.AND, keys.dtype))
    return _finished(Tensor(graph().reduce(None, keys, along)), axes, keepdims)


for _name in ("argmin", "argmax"):
    implements(_name, f".{_name}")(functools.partial(extreme_position, _name))


def _position_ignoring_nan(name: str, x: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    is_number = apply("equal", x, x)
    has_number = fold("logical_and", fold("logical_or", is_number, axis))
    graph().require(has_number.node, ValueError, "All-NaN slice encountered")
    worst = nodes.identity(ops.MINIMUM if name == "argmin" else ops.MAXIMUM, array(x).dtype)
    return extreme_position(name, select(is_number, x, worst), axis, keepdims=keepdims)


implements("nanargmin")(functools.partial(_position_ignoring_nan, "argmin"))
implements("nanargmax")(functools.partial(_position_ignoring_nan, "argmax"))


def _shifted_exponentials(x: Any, axis: Any) -> tuple[Any, Any]:
    """Returns ``exp(x - shift)`` and the shift, which is the maximum wherever that is finite."""
    greatest = fold("maximum", x, axis, keepdims=axis is not None, initial=-math.inf)
    shift = select(apply("isfinite", greatest), greatest, 0)
    return apply("exp", x - shift), shift


@implements("logsumexp")
def logsumexp(x: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    x, dtype = inexact(x)
    terms, shift = _shifted_exponentials(x, axis)
    axes = normalized_axes(axis, x.ndim)
    if axis is not None:
        shift = shift[tuple(0 if own in axes else slice(None) for own in range(x.ndim))]
    result = apply("add", apply("log", fold("add", terms, axis)), shift)
    return _finished(converted(result, dtype), axes, keepdims)


@implements("softmax")
def softmax(x: Any, axis: Any = None) -> Any:
    x, dtype = inexact(x)
    greatest = fold("maximum", x, axis, keepdims=axis is not None, initial=-math.inf)
    terms: Any = apply("exp", x - greatest)
    return converted(terms / fold("add", terms, axis, keepdims=axis is not None), dtype)


@implements("ufunc.accumulate")
def accumulate(name: str, x: Any, axis: Any = 0, dtype: Any = None) -> Tensor:
    x = ravel(x) if axis is None else array(x)
    op, dtype = _fold_of(name, x, dtype)
    terms, axis = cast(x, dtype), normalized_axis(axis or 0, x.ndim)
    return rounded(graph().add(nodes.Scan(terms.dtype, x.shape, (terms,), axis, op=op)), dtype)


def _cumulative(
    name: str, x: Any, axis: Any = None, dtype: Any = None, *, include_initial: bool = False
) -> Tensor:
    result = accumulate(name, x, axis, dtype)
    if not include_initial:
        return result
    return _with_ends(result, axis or 0, converted(name == "multiply", result.dtype), None)


implements("cumsum", ".cumsum", "cumulative_sum")(functools.partial(_cumulative, "add"))
implements("cumprod", ".cumprod", "cumulative_prod")(functools.partial(_cumulative, "multiply"))


def _with_ends(x: Tensor, axis: int, before: Any, after: Any) -> Tensor:
    axis = normalized_axis(axis, x.ndim)
    edge = (*x.shape[:axis], 1, *x.shape[axis + 1 :])
    parts = [array(part) for part in (before, x, after) if part is not None]
    return concatenated(
        [part if part.ndim else part.like(broadcast_to(part.node, edge)) for part in parts], axis
    )


@implements("diff")
def diff(x: Any, n: Any = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Any:
    x, order = array(x), fixed(n, "the order of diff")
    if order < 0 or not x.ndim:
        raise ValueError("diff needs an array with at least one axis, and an order of at least 0")
    x = _with_ends(x, axis, prepend, append) if order else x
    before = [slice(None)] * normalized_axis(axis, x.ndim)
    name = "not_equal" if x.dtype is DType.BOOL else "subtract"
    for _ in range(order):
        x = apply(name, x[(*before, slice(1, None))], x[(*before, slice(-1))])
    return x
