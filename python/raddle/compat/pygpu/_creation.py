"""Functions that create a ``GpuArray``."""

from __future__ import annotations

from typing import Any

import raddle as rd
from raddle.compat.pygpu._context import GpuContext, context_or_default
from raddle.compat.pygpu._gpu_array import GpuArray, parse_order, unwrapped
from raddle.compat.pygpu._typecodes import as_dtype


def empty(
    shape: Any,
    dtype: Any = "float64",
    order: str = "C",
    context: GpuContext | None = None,
    cls: type[GpuArray] | None = None,
) -> GpuArray:
    context = context_or_default(context)
    return (cls or GpuArray)._of(
        rd.empty(
            shape, as_dtype(dtype), "F" if parse_order(order) == "F" else "C", device=context.device
        ),
        context,
    )


def zeros(
    shape: Any,
    dtype: Any = "float64",
    order: str = "C",
    context: GpuContext | None = None,
    cls: type[GpuArray] | None = None,
) -> GpuArray:
    blank = empty(shape, dtype, order, context, cls)
    blank.array.fill(0)
    return blank


def array(
    obj: Any,
    dtype: Any = None,
    copy: bool = True,
    order: str | None = None,
    ndmin: int = 0,
    context: GpuContext | None = None,
    cls: type[GpuArray] | None = None,
) -> GpuArray:
    """Converts ``obj`` to a ``GpuArray``. ``copy=False`` applies only if ``obj`` is already one."""
    is_own = isinstance(obj, GpuArray)
    context = context_or_default(context or (obj.context if is_own else None))
    cls = cls or (type(obj) if is_own else GpuArray)
    layout: Any = parse_order(order) if is_own or parse_order(order) == "F" else "C"
    wanted = None if dtype is None else as_dtype(dtype)
    may_share = is_own and not copy
    result = rd.asarray(
        unwrapped(obj),
        wanted,
        context.device,
        copy=None if may_share else True,
        order="K" if may_share and layout == "A" else layout,
    )
    if result.ndim < ndmin:
        result = result.reshape((1,) * (ndmin - result.ndim) + result.shape)
    if is_own and result is obj.array and (cls, context) == (type(obj), obj.context):
        unchanged: GpuArray = obj
        return unchanged
    return cls._of(result, context)


def asarray(
    a: Any, dtype: Any = None, order: str = "A", context: GpuContext | None = None
) -> GpuArray:
    return array(a, dtype, False, order, 0, context, GpuArray)


def ascontiguousarray(a: Any, dtype: Any = None, context: GpuContext | None = None) -> GpuArray:
    return array(a, dtype, False, "C", 1, context, GpuArray)


def asfortranarray(a: Any, dtype: Any = None, context: GpuContext | None = None) -> GpuArray:
    return array(a, dtype, False, "F", 1, context, GpuArray)
