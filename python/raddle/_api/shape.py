"""The function forms of ``Array``'s methods, which also take NumPy arrays and lists."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, cast, overload

from raddle._api.elementwise import _where
from raddle._raddle import Array, Batch, _fill, asarray, moveaxis

if TYPE_CHECKING:
    from raddle._api.argument_types import ArrayLike, DeviceLike, DTypeLike, Integers, Order


def reshape(
    a: ArrayLike, shape: Integers, order: Order = "C", *, copy: bool | None = None
) -> Array:
    """The same elements in another shape, as a view if possible. One length may be -1."""
    return asarray(a).reshape(shape, order=order, copy=copy)


def transpose(a: ArrayLike, axes: Integers | None = None) -> Array:
    """A view with the axes in the given order, or by default in reverse order."""
    return asarray(a).transpose(axes)


def permute_dims(x: ArrayLike, /, axes: Integers) -> Array:
    """A view with the axes in the given order."""
    return asarray(x).transpose(axes)


def matrix_transpose(x: ArrayLike, /) -> Array:
    """A view with the last two axes exchanged."""
    return asarray(x).mT


def _with_parts(x: Any) -> Array:
    """Converts ``x`` to an array, unless it is a ``Ragged``, whose module imports this package."""
    return cast(Array, x) if isinstance(getattr(x, "_batch", None), Batch) else asarray(x)


def real(x: ArrayLike, /) -> Array:
    """A view of the real parts."""
    return _with_parts(x).real


def imag(x: ArrayLike, /) -> Array:
    """A view of the imaginary parts, or read-only zeros if ``x`` is real."""
    return _with_parts(x).imag


def swapaxes(a: ArrayLike, axis1: int, axis2: int) -> Array:
    """A view with two axes exchanged."""
    return asarray(a).swapaxes(axis1, axis2)


def view(a: ArrayLike, dtype: DTypeLike | None = None) -> Array:
    """The same bytes as another dtype. A change of size rescales the last axis."""
    return asarray(a).view(dtype)


def squeeze(a: ArrayLike, axis: Integers | None = None) -> Array:
    """A view without the given axes of length one, or by default without all such axes."""
    return asarray(a).squeeze(axis)


def expand_dims(a: ArrayLike, axis: Integers = 0) -> Array:
    """A view with axes of length one inserted at these positions of the result."""
    return asarray(a).expand_dims(axis)


def flip(m: ArrayLike, axis: Integers | None = None) -> Array:
    """A view with the given axes reversed, or by default all axes."""
    return asarray(m).flip(axis)


def broadcast_to(array: ArrayLike, shape: Integers) -> Array:
    """A read-only view that repeats the elements to fill ``shape``."""
    return asarray(array).broadcast_to(shape)


def unstack(x: ArrayLike, /, *, axis: int = 0) -> tuple[Array, ...]:
    """A view of each slice along ``axis``, or the scalars of a vector."""
    return tuple(moveaxis(x, axis, 0))


def as_strided(
    x: ArrayLike,
    shape: Integers | None = None,
    strides: Integers | None = None,
    *,
    writeable: bool = True,
) -> Array:
    """A view with any shape and strides, in bytes, that stay inside the array's buffer."""
    return asarray(x).as_strided(shape, strides, writeable=writeable)


def ravel(a: ArrayLike, order: Order = "C") -> Array:
    """The elements as a 1-d array: a view if they are already contiguous in ``order``."""
    return asarray(a).ravel(order)


def flatten(a: ArrayLike, order: Order = "C") -> Array:
    """A copy of the elements, as a 1-d array."""
    return asarray(a).flatten(order)


def copy(a: ArrayLike, order: Order = "K") -> Array:
    """A copy in new memory."""
    return asarray(a).copy(order)


def astype(
    x: ArrayLike, dtype: DTypeLike, *, copy: bool = True, device: DeviceLike | None = None
) -> Array:
    """The elements cast to ``dtype``. A float cast to an integer saturates, and NaN gives 0."""
    return asarray(x).astype(dtype, copy=copy, device=device)


def ascontiguousarray(a: ArrayLike, dtype: DTypeLike | None = None) -> Array:
    """``a`` in C order with at least one axis, copied only if necessary."""
    return asarray(a).ascontiguousarray(dtype)


def asfortranarray(a: ArrayLike, dtype: DTypeLike | None = None) -> Array:
    """``a`` in Fortran order with at least one axis, copied only if necessary."""
    return asarray(a).asfortranarray(dtype)


def fill(a: ArrayLike, value: ArrayLike) -> None:
    """Sets every element of an array, a NumPy array or a buffer to ``value``."""
    _fill(a, value)


def may_share_memory(a: ArrayLike, b: ArrayLike) -> bool:
    """Whether the arrays' address ranges intersect. If so, they may still share no element."""
    return (a if isinstance(a, Array) else asarray(a, device="cpu")).may_share_memory(b)


def nonzero(a: ArrayLike) -> tuple[Array, ...]:
    """The coordinates of the elements that are not zero: one array for each axis."""
    return asarray(a).nonzero()


@overload
def where(condition: ArrayLike, x: None = None, y: None = None, /) -> tuple[Array, ...]: ...
@overload
def where(condition: ArrayLike, x: ArrayLike, y: ArrayLike, /) -> Array: ...
def where(
    condition: ArrayLike, x: ArrayLike | None = None, y: ArrayLike | None = None, /
) -> Array | tuple[Array, ...]:
    """``x`` where ``condition`` is true, otherwise ``y``. With one argument, ``nonzero``."""
    if x is None and y is None:
        return nonzero(condition)
    if x is None or y is None:
        raise ValueError("where: one of x and y was given, but it takes both or neither")
    return _where(condition, x, y)
