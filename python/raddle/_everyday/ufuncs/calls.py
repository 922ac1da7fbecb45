"""The options of an elementwise call, its ``outer`` form, and the options that cast operands."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from raddle._api import elementwise
from raddle._api.operation_table import OPERATIONS
from raddle._api.placement import device_of
from raddle._everyday.shapes.operands import is_python_number
from raddle._everyday.ufuncs.operands import (
    Ufunc,
    as_array,
    as_mask,
    cast,
    dtype_of,
    loop_dtypes,
    store,
)
from raddle._raddle import Array, Device, Function, asarray, result_type
from raddle._ragged import Ragged
from raddle._ragged.numpy_dispatch import _on_leaves

if TYPE_CHECKING:
    from raddle._api.argument_types import ArrayLike, DTypeLike

_OPTIONS = {"where", "dtype", "casting", "order", "subok"}
_CASTINGS = ("no", "equiv", "safe", "same_kind", "unsafe")


def call(function: Function, operands: tuple[Any, ...], out: Any, options: dict[str, Any]) -> Any:
    """Implements ``function(*operands, out=out, **options)``."""
    name = function.__name__
    if unknown := options.keys() - _OPTIONS:
        raise TypeError(f"{name}: there is no option {min(unknown)}=")
    where = options.get("where")
    order: Any = options.get("order") or "K"
    if any(isinstance(item, Ragged) for item in (*operands, where)):
        return _on_leaves(function, operands, options | {"out": out})
    if order not in [*"CFAK"]:
        raise ValueError(f'{name}: order must be "C", "F", "A" or "K", not {order!r}')

    device = device_of(*operands, out, where)
    inputs = [x if is_python_number(x) else as_array(x, device) for x in operands]
    given = [x.dtype if isinstance(x, Array) else type(x) for x in inputs]
    dtype, casting = options.get("dtype"), options.get("casting", "same_kind")
    if casting not in _CASTINGS:
        raise ValueError(f"{name}: casting must be one of {', '.join(_CASTINGS)}, not {casting!r}")
    # The two mean the same for native byte order, and "equiv" with a Python number crashes NumPy.
    casting = "no" if casting == "equiv" else casting
    *dtypes, _ = loop_dtypes(function, (*given, dtype_of(out)), dtype, casting=casting)
    if dtype is not None and not OPERATIONS[name].returns_bool:
        inputs = _promoting_to(dtypes, inputs, device)
    mask = as_mask(name, where, device)
    if mask is not None and function is elementwise.pow and dtypes[1].kind == "i":
        # A negative exponent is an error only where it is used.
        inputs[1] = elementwise._where(mask, inputs[1], dtypes[1].type(1))
    result = function(*inputs)
    if device is not None:
        result = result.to_device(device)
    if out is not None:
        return store(result, out, mask)
    if mask is not None:
        result = elementwise._where(mask, result, result.dtype.type(0))
    if order == "A":
        arrays = [x for x in inputs if isinstance(x, Array)]
        order = "F" if all(x.flags.f_contiguous for x in arrays) else "C"
    return asarray(result, order=order) if result.ndim else result[()]


def _promoting_to(dtypes: list[Any], inputs: list[Any], device: Device | None) -> list[Any]:
    """Casts the operands for a loop of these dtypes. The call itself can widen the last one."""
    operands = [
        x if isinstance(x, Array) else asarray(x, own, device)
        for x, own in zip(inputs, dtypes, strict=True)
    ]
    *others, largest = sorted(range(len(operands)), key=lambda nth: operands[nth].size)
    is_widened = others and {*dtypes, result_type(operands[largest], dtypes[0])} == {dtypes[0]}
    for nth in others if is_widened else [*others, largest]:
        operands[nth] = cast(operands[nth], dtypes[nth])
    return operands


def outer(function: Ufunc, a: ArrayLike, b: ArrayLike, /, **options: Any) -> Array:
    """Applies the function to every pair of elements. The axes of ``a`` come first."""
    if function.nin != 2:
        raise ValueError(f"{function.__name__}.outer: the function must take two operands")
    device = device_of(a, b, options.get("out"))
    a, b = as_array(a, device), as_array(b, device)
    result: Array = function(a.reshape(a.shape + (1,) * b.ndim), b, **options)
    return result


def check_cast(x: Array, dtype: DTypeLike, casting: Any) -> None:
    if not np.can_cast(x.dtype, dtype, casting):
        raise TypeError(f"casting={casting!r} forbids a cast from {x.dtype} to {np.dtype(dtype)}")


def join(
    function: Callable[..., Array],
    arrays: Iterable[ArrayLike],
    axis: int | None,
    out: Any,
    dtype: DTypeLike | None,
    casting: str | None,
) -> Array:
    """Implements ``dtype=`` and ``casting=`` for ``concat`` or ``stack``."""
    if dtype is not None and out is not None:
        raise TypeError(f"{function.__name__}: pass either out or dtype, not both")
    items = list(arrays)
    device = device_of(*items, out)
    parts = [as_array(item, device) for item in items]
    if dtype is None and parts:
        dtype = result_type(*parts) if out is None else dtype_of(out)
    for part in parts:
        check_cast(part, np.dtype(dtype), casting or "same_kind")
    return function([cast(part, np.dtype(dtype)) for part in parts], axis, out)
