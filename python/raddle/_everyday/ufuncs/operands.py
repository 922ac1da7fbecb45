"""What the options of elementwise functions share: devices, dtypes, masks and ``out``."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from raddle._api.elementwise import _where
from raddle._raddle import Array, Device, _operand, result_type

if TYPE_CHECKING:
    from raddle._api.argument_types import DTypeLike


class Ufunc(Protocol):
    """A ufunc: either a ``Function``, written in Rust, or a ``ComposedUfunc``, in Python."""

    @property
    def __name__(self) -> str: ...

    @property
    def nin(self) -> int: ...

    @property
    def nout(self) -> int: ...

    def __call__(self, *args: Any, **options: Any) -> Any: ...


def as_array(item: Any, device: Device | None) -> Array:
    """Converts an operand onto ``device``. An array stays where it is."""
    return item if isinstance(item, Array) else _operand(item, device)


def as_mask(name: str, where: Any, device: Device | None) -> Array | None:
    """Converts the argument ``where``. The result is ``None`` if it leaves nothing out."""
    if where is None or where is True:
        return None
    mask = as_array(where, device)
    if mask.dtype != bool and isinstance(where, Array | np.ndarray):
        raise TypeError(f"{name}: where has dtype {mask.dtype}, but must be bool")
    return mask.astype(bool, copy=False)


def as_target(name: str, out: Any) -> Any:
    """Unpacks the argument ``out``, which may be a tuple of one."""
    if isinstance(out, tuple) and len(out) != 1:
        raise ValueError(f"{name}: out has {len(out)} entries, not 1")
    return out[0] if isinstance(out, tuple) else out


def dtype_of(out: Any) -> np.dtype[Any] | None:
    return None if out is None else as_array(out, Device("cpu")).dtype


def loop_dtypes(
    function: Ufunc, given: tuple[Any, ...], dtype: DTypeLike | None, **options: Any
) -> tuple[np.dtype[Any], ...]:
    """The dtypes of the operands and the result, by NumPy's rules for the ``given`` ones."""
    # The functions that NumPy lacks, such as `erf`, promote as `exp` does.
    rules: np.ufunc = getattr(np, function.__name__, np.exp)
    if dtype is not None:
        wanted, others = result_type(np.dtype(dtype)), [None] * function.nin
        options["signature"] = (wanted, *others) if "reduction" in options else (*others, wanted)
    return rules.resolve_dtypes(given, **options)


def cast(x: Array, dtype: DTypeLike) -> Array:
    """An unsafe cast, which copies only if it must. A real dtype drops the imaginary parts."""
    if x.dtype.kind == "c" and np.dtype(dtype).kind not in "bc":
        x = x.real
    return x.astype(dtype, copy=False)


def store(result: Array, out: Any, mask: Array | None = None) -> Any:
    """Casts ``result`` into ``out``, wherever ``mask`` is true, and returns ``out``."""
    result = cast(result, as_array(out, Device("cpu")).dtype)
    if mask is None:
        return _where(True, result, result, out=out)
    return _where(mask, result, out, out=out)


def deliver(name: str, result: Array, out: Any) -> Any:
    """Returns ``out``, which must have the result's shape, or without it the result."""
    if out is None:
        return result if result.ndim else result[()]
    shape = as_array(out, Device("cpu")).shape
    if shape != result.shape:
        raise ValueError(f"{name}: out has shape {shape}, but the result has {result.shape}")
    return store(result, out)


def extreme_identity(x: Array, is_max: bool) -> complex:
    """The infinity that leaves a maximum, or a minimum, of these floats unchanged."""
    infinity = -math.inf if is_max else math.inf
    return complex(infinity, infinity) if x.dtype.kind == "c" else infinity


def around_axis(x: Array, axis: int) -> Array:
    """Reshapes ``x`` to three axes, with ``axis`` in the middle."""
    return x.reshape(math.prod(x.shape[:axis]), x.shape[axis], math.prod(x.shape[axis + 1 :]))
