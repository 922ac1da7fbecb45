"""NumPy's functions that are short formulas of the others."""

from __future__ import annotations

import functools
import math
from typing import Any

from raddle._compiler.arrays.frontend.library import conversions
from raddle._compiler.arrays.frontend.library.combinations import combinations
from raddle._compiler.arrays.frontend.library.conversions import (
    array,
    common_dtype,
    concatenated,
    converted,
    filled,
    length_of,
    normalized_axis,
    same_length,
    tensor,
)
from raddle._compiler.arrays.frontend.library.creation import arange, linspace
from raddle._compiler.arrays.frontend.library.elementwise import apply, clip, isclose, select
from raddle._compiler.arrays.frontend.library.indexing import nonzero, set_item
from raddle._compiler.arrays.frontend.library.products import diagonal, matmul
from raddle._compiler.arrays.frontend.library.reductions import (
    accumulate,
    diff,
    fold,
    inexact,
    mean,
)
from raddle._compiler.arrays.frontend.library.registry import implements
from raddle._compiler.arrays.frontend.library.shapes import (
    checked_shape,
    copy,
    moveaxis,
    new_shape,
    normalized_axes,
    ravel,
    size_of,
    transpose,
    vstack,
)
from raddle._compiler.arrays.frontend.library.sorting import searchsorted
from raddle._compiler.arrays.frontend.values import Tensor, as_length, graph, held_as, number
from raddle._compiler.arrays.ir.nodes import Coordinate, Dim
from raddle._compiler.ir import DType, ops
from raddle._compiler.reading.errors import LoweringError


def _require(condition: Any, message: str) -> None:
    graph().require(fold("logical_and", condition).node, ValueError, message)


def _vector(name: str, x: Any) -> Tensor:
    if (result := array(x)).ndim != 1:
        raise ValueError(f"{name} takes a vector here, not {result!r}")
    return result


def _positions(length: Dim) -> Tensor:
    return Tensor(graph().iota(length))


@implements("select")
def first_match(condlist: Any, choicelist: Any, default: Any = 0) -> Tensor:
    dtype = common_dtype(*map(tensor, [*choicelist, default]))
    result = converted(default, dtype)
    for condition, choice in reversed([*zip(condlist, choicelist, strict=True)]):
        result = select(condition, converted(choice, dtype), result)
    return result


@implements("array_equal")
def array_equal(a: Any, b: Any) -> Any:
    a, b = array(a), array(b)
    if a.ndim != b.ndim:
        return False
    pairs = [(as_length(m), as_length(n)) for m, n in zip(a.shape, b.shape, strict=True)]
    shape = tuple(length_of(apply("minimum", *pair)) for pair in pairs)
    left, right = (x.like(graph().arrange(x.node, shape, range(x.ndim))) for x in (a, b))
    result = fold("logical_and", left == right)
    for m, n in pairs:
        result &= m == n
    return Tensor(result.node, is_weak=True)


@implements("allclose")
def allclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Tensor:
    return Tensor(fold("logical_and", isclose(a, b, rtol, atol, equal_nan)).node, is_weak=True)


@implements("polyval")
def polyval(p: Any, x: Any) -> Tensor:
    x = array(x)
    result = filled(x.shape, 0, x.dtype)
    for coefficient in array(p):
        result = result * x + coefficient
    return result


@implements("trapezoid")
def trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Tensor:
    y = moveaxis(y, axis, -1)
    if x is not None:
        dx = diff(x if array(x).ndim == 1 else moveaxis(x, axis, -1))
    return fold("add", dx * (y[..., 1:] + y[..., :-1]) / 2.0, -1)


@implements("repeat", ".repeat")
def repeat(x: Any, repeats: Any, axis: Any = None) -> Tensor:
    source = ravel(x) if axis is None else array(x)
    axis, counts = normalized_axis(axis or 0, source.ndim), array(repeats)
    length = source.shape[axis]
    if counts.ndim:
        counts = Tensor(conversions.broadcast_to(counts.node, (length,)))
        message = "repeats may not contain negative values, or ones above 2**32"
        _require((counts >= 0) & (counts <= 2**32), message)
        (total,) = new_shape(fold("add", counts))
        positions = searchsorted(accumulate("add", counts), _positions(total), "right")
    else:
        count = new_shape((repeats, as_length(length)))[0]
        positions = apply("floor_divide", _positions(size_of((length, count))), number(count))
    return source[(*[slice(None)] * axis, positions)]


@implements("tile")
def tile(x: Any, reps: Any) -> Tensor:
    source, counts = array(x), checked_shape(reps)
    source = source[(*[None] * (len(counts) - source.ndim), ...)]
    for axis, count in enumerate(counts, source.ndim - len(counts)):
        length = source.shape[axis]
        total = size_of(new_shape((number(count), as_length(length))))
        source = source[
            (*[slice(None)] * axis, apply("remainder", _positions(total), number(length)))
        ]
    return copy(source)


@implements("pad")
def pad(x: Any, pad_width: Any, mode: str = "constant", *, constant_values: Any = 0) -> Tensor:
    if mode != "constant" or tensor(constant_values).ndim:
        raise LoweringError("pad takes only one constant value here; use np.concatenate")
    result = array(x)
    widths = Tensor(conversions.broadcast_to(tensor(pad_width).node, (result.ndim, 2)))
    for axis in range(result.ndim):
        shape = result.shape
        before, after = (
            filled(
                (*shape[:axis], *new_shape(width), *shape[axis + 1 :]),
                constant_values,
                result.dtype,
            )
            for width in widths[axis]
        )
        result = concatenated([before, result, after], axis)
    return result


@implements("diag")
def diag(x: Any) -> Tensor:
    if (values := array(x)).ndim != 1:
        return diagonal(values)
    positions = _positions(values.shape[0])
    return select(positions[:, None] == positions, values, converted(0, values.dtype))


@implements("fill_diagonal")
def fill_diagonal(a: Any, val: Any) -> None:
    if not isinstance(a, Tensor) or a.ndim != 2 or array(val).ndim:
        raise LoweringError("fill_diagonal takes a matrix and a number here; store by indices")
    a[_positions(a.shape[0])[:, None] == _positions(a.shape[1])] = val


@implements("put_along_axis")
def put_along_axis(arr: Any, indices: Any, values: Any, axis: int) -> None:
    target = array(arr)
    key = [
        _positions(n)[(..., *[None] * (target.ndim - 1 - own))]
        for own, n in enumerate(target.shape)
    ]
    key[normalized_axis(axis, target.ndim)] = array(indices)
    target[tuple(key)] = values


@implements("insert")
def insert(arr: Any, obj: Any, values: Any) -> Tensor:
    x, at = ravel(arr), length_of(obj, "insert's position")
    position, length = number(at), as_length(x.shape[0])
    graph().require(
        tensor(abs(position) <= length).node, IndexError, "index {} is out of bounds", at
    )
    return concatenated([x[:position], converted(ravel(values), x.dtype), x[position:]], 0)


@implements("delete")
def delete(arr: Any, obj: Any, axis: Any = None) -> Tensor:
    x = ravel(arr) if axis is None else array(arr)
    axis = normalized_axis(axis or 0, x.ndim)
    is_kept = filled((x.shape[axis],), True, DType.BOOL)
    is_kept[obj] = False
    return x[(*[slice(None)] * axis, is_kept)]


@implements("unravel_index")
def unravel_index(indices: Any, shape: Any) -> tuple[Tensor, ...]:
    rest, lengths = converted(indices, DType.INT64), new_shape(shape)
    _require((rest >= 0) & (rest < number(size_of(lengths))), "an index is out of bounds")
    found = []
    for length in map(number, reversed(lengths)):
        found.append(apply("remainder", rest, length))
        rest = apply("floor_divide", rest, length)
    return tuple(reversed(found))


@implements("cov")
def cov(m: Any, y: Any = None, rowvar: bool = True, bias: bool = False, ddof: Any = None) -> Tensor:
    given = [converted(x, DType.FLOAT64) for x in (m, y) if x is not None]
    rows = vstack([x if rowvar else transpose(x) for x in given])
    deviations = rows - mean(rows, 1, keepdims=True)
    freedom = number(rows.shape[1]) - (int(not bias) if ddof is None else ddof)
    result = matmul(deviations, transpose(deviations)) / apply("maximum", freedom, 0)
    return result[0, 0] if rows.shape[0] == 1 else result


@implements("corrcoef")
def corrcoef(x: Any, y: Any = None, rowvar: bool = True) -> Any:
    covariances = cov(x, y, rowvar)
    if not covariances.ndim:
        return covariances / covariances
    deviations = apply("sqrt", diagonal(covariances))
    return clip(covariances / deviations[:, None] / deviations, -1, 1)


@implements("broadcast_arrays")
def broadcast_arrays(*arrays: Any) -> tuple[Tensor, ...]:
    given = [*map(array, arrays)]
    shape = conversions.broadcast_shape([x.shape for x in given])
    return tuple(
        x.possible_view(conversions.broadcast_to(x.node, shape), "a broadcast array") for x in given
    )


implements("unstack")(lambda x, *, axis=0: tuple(moveaxis(x, axis, 0)))


@implements("meshgrid")
def meshgrid(*arrays: Any, indexing: str = "xy") -> tuple[Tensor, ...]:
    vectors, axes = [*map(ravel, arrays)], list(range(len(arrays)))
    if indexing == "xy":
        axes[:2] = axes[:2][::-1]
    shape = tuple(vectors[axis].shape[0] for axis in axes)
    pairs = zip(vectors, axes, strict=True)
    return tuple(x.like(graph().arrange(x.node, shape, [axis])) for x, axis in pairs)


@implements("triu_indices")
def triu_indices(n: Any, k: Any = 0) -> tuple[Tensor, ...]:
    if isinstance(k, int) and k == 1:
        return combinations(n, 2)
    positions = arange(n)
    return nonzero(positions[:, None] + k <= positions)


@implements("lib.stride_tricks.sliding_window_view")
def sliding_window_view(x: Any, window_shape: Any, axis: Any = None) -> Tensor:
    source, widths = array(x), checked_shape(window_shape)
    axes = normalized_axes(axis, source.ndim)
    if len(widths) != 1 or len(axes) != 1:
        raise LoweringError("sliding_window_view takes one axis here; pass axis=")
    (width,), (axis,), ndim = widths, axes, source.ndim + 1
    count = number(source.shape[axis]) - number(width) + 1
    _require(count > 0, "window shape cannot be larger than input array shape")
    shape = (*source.shape[:axis], length_of(count), *source.shape[axis + 1 :], width)
    coordinates = [graph().along(own, ndim) for own in range(source.ndim)]
    steps = tuple(int(own in (axis, ndim - 1)) for own in range(ndim))
    coordinates[axis] = Coordinate(graph().constant(0), steps)
    return source.possible_view(graph().index(source.node, shape, coordinates), "sliding windows")


def _correlation(name: str, a: Any, v: Any, mode: str) -> Tensor:
    signal, taps = _vector(name, a), _vector(name, v)
    n, m = as_length(signal.shape[0]), as_length(taps.shape[0])
    shorter, longer = apply("minimum", n, m), apply("maximum", n, m)
    _require(shorter > 0, f"{name} cannot take an empty array")
    # With an even overlap, `correlate` centres its result differently if the taps are the longer.
    centre = (shorter - 1 + (n < m if name == "correlate" else 0)) >> 1
    ranges = {
        "full": (0, n + m - 1),
        "same": (centre, longer),
        "valid": (shorter - 1, longer - shorter + 1),
    }
    if mode not in ranges:
        raise ValueError(f"{name}: mode is {mode!r}, but must be 'full', 'same' or 'valid'")
    start, count = ranges[mode]
    at = _positions(length_of(count))[:, None] + (start - m + 1) + _positions(taps.shape[0])
    terms = signal[clip(at, 0, n - 1)] * (taps[::-1] if name == "convolve" else taps)
    return fold("add", terms, 1, terms.dtype.value, where=(at >= 0) & (at < n))


implements("convolve")(lambda a, v, mode="full": _correlation("convolve", a, v, mode))
implements("correlate")(lambda a, v, mode="valid": _correlation("correlate", a, v, mode))


@implements("interp")
def interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Tensor:
    at, knots, values = (converted(own, DType.FLOAT64) for own in (x, xp, fp))
    lengths = (_vector("interp", own).shape[0] for own in (knots, values))
    last = number(same_length(next(lengths), next(lengths), "xp has {} points, but fp has {}")) - 1
    _require(last >= 0, "array of sample points is empty")
    low = clip(searchsorted(knots, at, "right") - 1, 0, last)
    high = apply("minimum", low + 1, last)
    slope = (values[high] - values[low]) / (knots[high] - knots[low])
    result = select(at == knots[low], values[low], slope * (at - knots[low]) + values[low])
    result = select(at < knots[0], values[0] if left is None else left, result)
    return select(at > knots[-1], values[-1] if right is None else right, result)


@implements("digitize")
def digitize(x: Any, bins: Any, right: bool = False) -> Tensor:
    edges = _vector("digitize", bins)
    _require(edges[1:] >= edges[:-1], "digitize takes only increasing bins here")
    return searchsorted(edges, x, "left" if right else "right")


@implements("histogram")
def histogram(
    a: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> tuple[Tensor, Tensor]:
    x = ravel(a)
    edges = copy(_vector("histogram", bins)) if array(bins).ndim else _equal_bins(x, bins, range)
    _require(edges[1:] >= edges[:-1], "`bins` must increase monotonically")
    count = edges[1:].shape[0]
    # What lies outside the edges goes to an extra bin.
    found = apply("minimum", searchsorted(edges, x, "right"), number(count)) - 1
    found = select((x >= edges[0]) & (x <= edges[-1]), found, number(count))
    terms = converted(1, DType.INT64) if weights is None else ravel(weights)
    sums = filled((graph().dim(ops.ADD, count, 1),), 0, held_as(terms.dtype))
    set_item(sums, found, terms, ops.ADD)
    counts = converted(sums.like(graph().arrange(sums.node, (count,), [0])), terms.dtype)
    if density:
        counts = counts / converted(diff(edges), DType.FLOAT64) / fold("add", counts)
    return counts, edges


def _equal_bins(x: Tensor, count: Any, limits: Any) -> Tensor:
    _require(count > 0, "`bins` must be positive, when an integer")
    values, dtype = inexact(x)
    if limits is None:
        is_empty = as_length(x.shape[0]) == 0
        low = select(is_empty, 0, fold("minimum", values, initial=math.inf))
        high = select(is_empty, 1, fold("maximum", values, initial=-math.inf))
    else:
        low, high = (apply("multiply", own, 1.0) for own in limits)
    is_range = apply("isfinite", high - low) & (low <= high)
    _require(is_range, "the range of a histogram must be finite, and must not decrease")
    margin = converted(low == high, low.dtype) * 0.5
    return converted(linspace(low - margin, high + margin, count + 1), dtype)


@implements("einsum")
def einsum(subscripts: Any, *operands: Any, optimize: Any = False) -> Tensor:
    if not isinstance(subscripts, str) or "." in subscripts:
        raise LoweringError("einsum takes a string with a letter for every axis here")
    inputs, arrow, output = subscripts.replace(" ", "").partition("->")
    if not arrow:
        output = "".join(sorted(own for own in inputs if own != "," and inputs.count(own) == 1))
    terms, arrays = inputs.split(","), [*map(array, operands)]
    if [*map(len, terms)] != [x.ndim for x in arrays] or not set(output) <= set(inputs):
        raise ValueError(f"einsum: the subscripts {subscripts!r} do not fit the operands")
    lengths: dict[str, Dim] = {}
    for term, x in zip(terms, arrays, strict=True):
        for letter, length in zip(term, x.shape, strict=True):
            message = f"einsum: the axis {letter} has the lengths {{}} and {{}}"
            lengths[letter] = same_length(lengths.get(letter, length), length, message)
    letters = [*output, *(own for own in lengths if own not in output)]
    shape, dtype = tuple(lengths[own] for own in letters), common_dtype(*arrays)
    factors = (
        Tensor(
            graph().arrange(converted(x, held_as(dtype)).node, shape, [*map(letters.index, term)])
        )
        for term, x in zip(terms, arrays, strict=True)
    )
    product = functools.reduce(functools.partial(apply, "multiply"), factors)
    result = fold("add", product, tuple(range(len(output), len(shape))), held_as(dtype).value)
    if len(arrays) == 1 and len(output) == len(shape):
        return arrays[0].possible_view(result.node)
    return converted(result, dtype)


@implements("tensordot")
def tensordot(a: Any, b: Any, axes: Any = 2) -> Tensor:
    left, right = array(a), array(b)
    if not isinstance(axes, tuple | list):
        axes = tuple(range(-axes, 0)), tuple(range(axes))
    letters = [chr(ord("a") + nth) for nth in range(left.ndim + right.ndim)]
    ours, theirs = letters[: left.ndim], letters[left.ndim :]
    for i, j in zip(
        normalized_axes(axes[0], left.ndim), normalized_axes(axes[1], right.ndim), strict=True
    ):
        theirs[j] = ours[i]
    return einsum(f"{''.join(ours)},{''.join(theirs)}", left, right)
