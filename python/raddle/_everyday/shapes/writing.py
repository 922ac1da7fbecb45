"""Writing into an existing array, which may be NumPy's."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from raddle._api.creation import arange
from raddle._api.elementwise import _where
from raddle._everyday.shapes.dimensions import require_rank
from raddle._everyday.shapes.editing import cycled
from raddle._everyday.shapes.operands import (
    Casting,
    Mode,
    as_indices,
    confine,
    is_python_number,
    operand,
)
from raddle._raddle import Array, asarray, count_nonzero, put_along_axis, result_type

if TYPE_CHECKING:
    from raddle._api.argument_types import ArrayLike

# With at most one element in this many chosen, visiting those alone beats a pass over all.
_SPARSE = 32
# Below this size, counting the chosen elements costs more than it can save.
_WORTH_COUNTING = 1 << 14


@contextlib.contextmanager
def _writing(function: str, target: Any) -> Iterator[Array]:
    """Gives an array whose changes reach ``target``."""
    if not isinstance(target, Array | np.ndarray):
        raise TypeError(f"{function}: the target must be an array, not a {type(target).__name__}")
    if not target.flags.writeable:
        raise ValueError(f"{function}: the target is read-only")
    x = target if isinstance(target, Array) else asarray(target, device="cpu")
    if x.flags.writeable:
        yield x
    else:
        # raddle cannot share memory that is byte-swapped or misaligned.
        yield (x := x.copy())
        target[...] = x.numpy()


def _check_cast(function: str, source: np.dtype[Any], target: np.dtype[Any], rule: Casting) -> None:
    """Raises ``TypeError`` unless the rule allows the cast."""
    if not np.can_cast(source, target, rule):
        raise TypeError(f"{function}: cannot cast {source} to {target} under the rule {rule!r}")


def _safely(function: str, values: ArrayLike, dtype: np.dtype[Any], target: Array) -> Array:
    """Converts lists and numbers to ``dtype``, but an array only if no value can change."""
    if isinstance(values, Array | np.ndarray) and values.ndim:
        _check_cast(function, values.dtype, dtype, "safe")
    return operand(values, target.device, dtype)


def _mask(function: str, mask: ArrayLike, target: Array) -> Array:
    x = operand(mask, target.device, np.dtype(bool))
    if x.size != target.size:
        raise ValueError(f"{function}: the mask has {x.size} elements, and the array {target.size}")
    return x.reshape(target.shape)


def write_where(x: Array, mask: Array, values: Array) -> None:
    """Copies ``values``, of the dtype of ``x``, where the mask is true. Both are broadcast."""
    mask, spread = mask.broadcast_to(x.shape), values.broadcast_to(x.shape)
    # On a GPU the count would wait for the device.
    is_counted = x.size >= _WORTH_COUNTING and x.device == "cpu" and mask.flags.c_contiguous
    if is_counted and int(count_nonzero(mask)) * _SPARSE <= x.size:
        x[mask] = spread[mask] if values.ndim else values
    else:
        _where(mask, spread, x, out=x)


def copyto(
    dst: ArrayLike, src: ArrayLike, casting: Casting = "same_kind", where: ArrayLike = True
) -> None:
    """Copies ``src``, broadcast, into ``dst`` where ``where`` is true."""
    with _writing("copyto", dst) as x:
        is_weak = is_python_number(src) and casting != "equiv"
        fits = is_weak and result_type(x, src) == x.dtype
        values = operand(src, x.device, x.dtype if fits else None)
        _check_cast("copyto", values.dtype, x.dtype, casting)
        if values.dtype.kind == "c" or where is not True:
            values = values.astype(x.dtype, copy=False)
        if where is True:
            x[...] = values
            return
        while values.ndim > x.ndim and len(values) == 1:
            values = values.squeeze(0)
        write_where(x, _safely("copyto", where, np.dtype(bool), x), values)


def put(a: ArrayLike, ind: ArrayLike, v: ArrayLike, mode: Mode = "raise") -> None:
    """Sets the elements at flat indices to the values ``v``, which repeat as needed."""
    with _writing("put", a) as x:
        places, values = as_indices("put", ind, x.device).ravel(), operand(v, x.device, x.dtype)
        if places.size and not x.size:
            raise IndexError("put: cannot replace elements of an empty array")
        if mode != "raise":
            places = confine("put", places, x.size, mode)
        if values.size:
            values = values.ravel() if values.size == 1 else cycled(values, len(places))
            put_along_axis(x, places, values, None)


def putmask(a: ArrayLike, /, mask: ArrayLike, values: ArrayLike) -> None:
    """Sets ``a.flat[n]`` to ``values[n]`` where ``mask`` is true. The values repeat as needed."""
    with _writing("putmask", a) as x:
        chosen, new = _mask("putmask", mask, x), _safely("putmask", values, x.dtype, x)
        if new.size:
            new = new.reshape(()) if new.size == 1 else cycled(new, x.size).reshape(x.shape)
            write_where(x, chosen, new)


def place(arr: ArrayLike, mask: ArrayLike, vals: ArrayLike) -> None:
    """Sets the elements where ``mask`` is true to successive values, which repeat as needed."""
    with _writing("place", arr) as x:
        chosen, new = _mask("place", mask, x), _safely("place", vals, x.dtype, x)
        if count := int(count_nonzero(chosen)):
            if not new.size:
                raise ValueError("place: cannot insert from an empty array")
            x[chosen] = cycled(new, count)


def fill_diagonal(a: ArrayLike, val: ArrayLike, wrap: bool = False) -> None:
    """Sets the main diagonal to values, which repeat as needed.

    With ``wrap``, the diagonal of a tall matrix starts again after each square and one more row.
    """
    with _writing("fill_diagonal", a) as x:
        if require_rank("fill_diagonal", x, 2).ndim > 2 and len(set(x.shape)) > 1:
            raise ValueError(f"fill_diagonal: the axes must be of equal length, not {x.shape}")
        values = operand(val, x.device, x.dtype)
        if wrap and x.ndim == 2:
            put(x, arange(0, x.size, x.shape[1] + 1, device=x.device), values)
        elif values.size:
            diagonal = x.as_strided(min(x.shape), sum(x.strides))
            diagonal[...] = values.ravel() if values.size == 1 else cycled(values, len(diagonal))
