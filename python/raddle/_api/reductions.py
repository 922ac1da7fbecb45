"""Reductions and running totals. Most are also methods of ``Array``.

NaN propagates. Long sums are taken in blocks, and those of 16-bit floats in float32.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from raddle._raddle import Array, _accumulate, _diff, _reduce, asarray, concat

if TYPE_CHECKING:
    from raddle._typing import ArrayLike, DTypeLike, Integers


def sum(
    x: ArrayLike,
    /,
    axis: Integers | None = None,
    dtype: DTypeLike | None = None,
    out: ArrayLike | None = None,
    keepdims: bool = False,
) -> Array:
    """The sum along ``axis``, or of all elements. Integers widen to 64 bits."""
    return _reduce("sum", x, axis, keepdims, out, dtype)


def prod(
    x: ArrayLike,
    /,
    axis: Integers | None = None,
    dtype: DTypeLike | None = None,
    out: ArrayLike | None = None,
    keepdims: bool = False,
) -> Array:
    """The product along ``axis``, or of all elements. Integers widen to 64 bits."""
    return _reduce("prod", x, axis, keepdims, out, dtype)


def mean(
    x: ArrayLike,
    /,
    axis: Integers | None = None,
    dtype: DTypeLike | None = None,
    out: ArrayLike | None = None,
    keepdims: bool = False,
) -> Array:
    """The mean along ``axis``, or of all elements. It is float64 for integers."""
    return _reduce("mean", x, axis, keepdims, out, dtype)


def max(
    x: ArrayLike,
    /,
    axis: Integers | None = None,
    out: ArrayLike | None = None,
    keepdims: bool = False,
) -> Array:
    """The greatest element along ``axis``, or of all."""
    return _reduce("max", x, axis, keepdims, out)


def min(
    x: ArrayLike,
    /,
    axis: Integers | None = None,
    out: ArrayLike | None = None,
    keepdims: bool = False,
) -> Array:
    """The least element along ``axis``, or of all."""
    return _reduce("min", x, axis, keepdims, out)


def any(
    x: ArrayLike,
    /,
    axis: Integers | None = None,
    out: ArrayLike | None = None,
    keepdims: bool = False,
) -> Array:
    """Whether some element is not zero, along ``axis`` or among all."""
    return _reduce("any", x, axis, keepdims, out)


def all(
    x: ArrayLike,
    /,
    axis: Integers | None = None,
    out: ArrayLike | None = None,
    keepdims: bool = False,
) -> Array:
    """Whether no element is zero, along ``axis`` or among all."""
    return _reduce("all", x, axis, keepdims, out)


def argmax(
    x: ArrayLike,
    /,
    axis: int | None = None,
    out: ArrayLike | None = None,
    *,
    keepdims: bool = False,
) -> Array:
    """The position of the first greatest element along ``axis``, or in the flattened array."""
    return _reduce("argmax", x, axis, keepdims, out)


def argmin(
    x: ArrayLike,
    /,
    axis: int | None = None,
    out: ArrayLike | None = None,
    *,
    keepdims: bool = False,
) -> Array:
    """The position of the first least element along ``axis``, or in the flattened array."""
    return _reduce("argmin", x, axis, keepdims, out)


def count_nonzero(
    x: ArrayLike, /, axis: Integers | None = None, *, keepdims: bool = False
) -> Array:
    """How many elements are not zero, along ``axis`` or in all."""
    return _reduce("count_nonzero", x, axis, keepdims)


def var(
    x: ArrayLike,
    /,
    axis: Integers | None = None,
    dtype: DTypeLike | None = None,
    out: ArrayLike | None = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    correction: float = 0.0,
) -> Array:
    """The summed squared gaps from the mean, over the count less ``correction`` or ``ddof``."""
    return _reduce("var", x, axis, keepdims, out, dtype, _either("var", ddof, correction))


def std(
    x: ArrayLike,
    /,
    axis: Integers | None = None,
    dtype: DTypeLike | None = None,
    out: ArrayLike | None = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    correction: float = 0.0,
) -> Array:
    """The square root of ``var``."""
    return _reduce("std", x, axis, keepdims, out, dtype, _either("std", ddof, correction))


def _either(name: str, ddof: float, correction: float) -> float:
    if ddof and correction:
        raise ValueError(f"{name}: ddof={ddof} and correction={correction} mean the same; pass one")
    return ddof or correction


def cumulative_sum(
    x: ArrayLike,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    out: ArrayLike | None = None,
    include_initial: bool = False,
) -> Array:
    """Running sums along ``axis``, if there are several; from zero if ``include_initial``."""
    return _accumulate(False, x, axis, dtype, include_initial, out)


def _flattened(x: ArrayLike, out: ArrayLike | None) -> Array:
    follows_out = isinstance(out, Array) and not isinstance(x, Array)
    return asarray(x, device=getattr(out, "device", None) if follows_out else None).ravel()


def cumsum(
    x: ArrayLike,
    /,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    out: ArrayLike | None = None,
) -> Array:
    """Running sums along ``axis``, or along the flattened array."""
    return _accumulate(False, _flattened(x, out) if axis is None else x, axis, dtype, False, out)


def cumulative_prod(
    x: ArrayLike,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    out: ArrayLike | None = None,
    include_initial: bool = False,
) -> Array:
    """Running products along ``axis``, if there are several; from one if ``include_initial``."""
    return _accumulate(True, x, axis, dtype, include_initial, out)


def cumprod(
    x: ArrayLike,
    /,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    out: ArrayLike | None = None,
) -> Array:
    """Running products along ``axis``, or along the flattened array."""
    return _accumulate(True, _flattened(x, out) if axis is None else x, axis, dtype, False, out)


def diff(
    x: ArrayLike,
    /,
    n: int = 1,
    axis: int = -1,
    prepend: ArrayLike | None = None,
    append: ArrayLike | None = None,
) -> Array:
    """Each element less the one before it along ``axis``, taken ``n`` times over.

    ``prepend`` and ``append`` are first joined to the ends of that axis.
    """
    x = asarray(x)
    if n and x.ndim and (prepend is not None or append is not None):
        edge = tuple(1 if own == axis % x.ndim else length for own, length in enumerate(x.shape))
        parts = [
            asarray(part, device=x.device) for part in (prepend, x, append) if part is not None
        ]
        x = concat([part if part.ndim else part.broadcast_to(edge) for part in parts], axis)
    return _diff(x, n, axis)
