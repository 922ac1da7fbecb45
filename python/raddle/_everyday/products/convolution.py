"""``convolve`` and ``correlate``: the products of a vector with each window of a longer one."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal

from raddle._api.creation import empty, zeros
from raddle._api.elementwise import isfinite
from raddle._compiler.frontend.intrinsics import global_id
from raddle._compiler.kernel import kernel
from raddle._everyday.products.operands import as_arrays, widened
from raddle._raddle import Array, matmul, result_type

if TYPE_CHECKING:
    from raddle._api.argument_types import ArrayLike

    Mode = Literal["valid", "same", "full"]

_MODES = ("valid", "same", "full")
# Fewer products than this do not repay a compilation.
_FEW_PRODUCTS = 1 << 18
# The kernel runs in parallel only across results, so fewer results than this are each a reduction.
_FEW_RESULTS = 256
# From this many weights, a matrix product computes ``_BAND_WIDTH`` results in each row.
_MANY_WEIGHTS = 96
_BAND_WIDTH = 48


def convolve(a: ArrayLike, v: ArrayLike, mode: Mode = "full") -> Array:
    """The convolution of two vectors: at every overlap (``"full"``), at as many as the longer has
    elements (``"same"``), or only at complete overlaps (``"valid"``)."""
    a, v = _vectors("convolve", *(x if x.ndim else x[None] for x in as_arrays(a, v)))
    values, weights = (a, v) if len(a) >= len(v) else (v, a)
    return _slide(values, weights[::-1], *_overhangs("convolve", mode, len(weights)))


def correlate(a: ArrayLike, v: ArrayLike, mode: Mode = "valid") -> Array:
    """The sum of ``a[n + k] * conj(v[n])`` for each shift ``k``. The modes are ``convolve``'s."""
    a, v = _vectors("correlate", *as_arrays(a, v))
    v = v.conj() if v.dtype.kind == "c" else v
    before, after = _overhangs("correlate", mode, min(len(a), len(v)))
    if len(a) >= len(v):
        return _slide(a, v, before, after)
    return _slide(v[::-1], a[::-1], after, before)


def _vectors(function: str, a: Array, v: Array) -> tuple[Array, Array]:
    for name, x in [("a", a), ("v", v)]:
        if x.ndim != 1:
            raise ValueError(f"{function}: {name} is {x.ndim}-d, but must be 1-d")
        if not len(x):
            raise ValueError(f"{function}: {name} cannot be empty")
    return a, v


def _overhangs(function: str, mode: Any, width: int) -> tuple[int, int]:
    """Returns how far the first and the last window reach past the ends of the values."""
    name = _MODES[mode] if type(mode) is int and 0 <= mode < len(_MODES) else mode
    if name not in _MODES:
        error = ValueError if isinstance(mode, str | int) else TypeError
        raise error(f"{function}: mode is {mode!r}, but must be 'valid', 'same' or 'full'")
    if name == "same":
        return width // 2, (width - 1) // 2
    return (0, 0) if name == "valid" else (width - 1, width - 1)


def _slide(values: Array, weights: Array, before: int, after: int) -> Array:
    dtype = result_type(values, weights)
    values, weights = (x.astype(widened(dtype), copy=False) for x in (values, weights))
    count = before + len(values) + after - len(weights) + 1
    is_small = count * len(weights) < _FEW_PRODUCTS or count < _FEW_RESULTS
    suits_band = values.device == "cpu" and values.dtype.kind in "fc"
    # The matrix products multiply the weights by padding zeros, so the weights must be finite.
    if is_small and (before + after == 0 or isfinite(weights).all()):
        padded = _padded(values, before, after)
        result = matmul(padded.as_strided((count, len(weights)), padded.strides * 2), weights)
    elif suits_band and len(weights) >= _MANY_WEIGHTS and isfinite(values.sum() + weights.sum()):
        result = _by_band(values, weights, before, count)
    else:
        result = empty(count, values.dtype, device=values.device)
        arrays = values.ascontiguousarray(), weights.ascontiguousarray()
        _sum_windows.forall(count)(result, *arrays, before)
    return result.astype(dtype, copy=False)


def _padded(x: Array, before: int, after: int) -> Array:
    if before + after == 0:
        return x
    padded = zeros(before + len(x) + after, x.dtype, device=x.device)
    padded[before : before + len(x)] = x
    return padded


def _by_band(values: Array, weights: Array, before: int, count: int) -> Array:
    """Multiplies overlapping rows of values by a band matrix of weights. Both are only views."""
    rows, depth, step = -(-count // _BAND_WIDTH), len(weights) + _BAND_WIDTH - 1, values.itemsize
    after = (rows - 1) * _BAND_WIDTH + depth - before - len(values)
    windows = _padded(values, before, after).ascontiguousarray()
    band = _padded(weights, _BAND_WIDTH - 1, _BAND_WIDTH - 1)[_BAND_WIDTH - 1 :]
    product = matmul(
        windows.as_strided((rows, depth), (_BAND_WIDTH * step, step)),
        band.as_strided((depth, _BAND_WIDTH), (step, -step)),
    )
    return product.ravel()[:count]


@kernel(boundscheck=False, lanes=16)
def _sum_windows(out: Any, values: Any, weights: Any, before: int) -> None:
    start = global_id(0) - before
    total = out.dtype(0)
    if start >= 0 and start + len(weights) <= len(values):
        for nth in range(len(weights)):
            total += values[start + nth] * weights[nth]
    else:
        for nth in range(len(weights)):
            if 0 <= start + nth < len(values):
                total += values[start + nth] * weights[nth]
    out[global_id(0)] = total
