"""The operators, calls, attributes, indexing and assignments of arrays."""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from raddle._compiler import ir
from raddle._compiler.arrays.frontend.calls import call_builtin
from raddle._compiler.arrays.frontend.library import indexing, python
from raddle._compiler.arrays.frontend.library.conversions import (
    broadcast_to,
    cast,
    common_dtype,
    require_same_kind,
    tensor,
)
from raddle._compiler.arrays.frontend.library.creation import array_
from raddle._compiler.arrays.frontend.library.registry import IMPLEMENTATIONS, find
from raddle._compiler.arrays.frontend.values import Tensor
from raddle._compiler.frontend.builder import Builder
from raddle._compiler.frontend.extensions import Intrinsic
from raddle._compiler.frontend.scalars import accesses, conversions
from raddle._compiler.frontend.small_arrays import sharing
from raddle._compiler.frontend.small_arrays.bounds import slice_bound
from raddle._compiler.frontend.small_arrays.tracing import Scatter, run
from raddle._compiler.frontend.small_arrays.values import (
    Memory,
    Registers,
    SmallArray,
    as_array,
    is_array,
)
from raddle._compiler.frontend.values import ListValue, Number, Type, View, describe
from raddle._compiler.ir import DType, Op, ops
from raddle._compiler.reading.errors import LoweringError

# For these operations, narrowing the operand first gives the same bits as narrowing the result.
_MODULAR = (ops.ADD, ops.SUBTRACT, ops.MULTIPLY, ops.AND, ops.OR, ops.XOR)
# NumPy's spellings of what the vectors of Taichi and Warp have as attributes.
_SPELLINGS = {name: f"v[{nth}]" for nth, name in enumerate("xyzw")}
_SPELLINGS |= {"norm": "np.linalg.norm(v)", "norm_sqr": "v @ v", "cross": "np.cross(a, b)"}
_SPELLINGS |= {"normalized": "v / np.linalg.norm(v)", "outer_product": "np.outer(a, b)"}


def has_array(builder: Builder, *values: Any) -> bool:
    return any(
        has_array(builder, *x) if isinstance(x, tuple) else is_array(builder, x) for x in values
    )


def is_in_library(function: Any) -> bool:
    return find(function) is not None


def call(builder: Builder, function: Any, arguments: list[Any], keywords: dict[str, Any]) -> Any:
    return run(builder, call_builtin, function, ListValue(arguments), keywords)


def attribute(builder: Builder, owner: Any, name: str) -> Any:
    if cure := _SPELLINGS.get(name):
        raise LoweringError(f"{describe(owner)} has no {name}, as in NumPy; write {cure}")
    if f".{name}" not in IMPLEMENTATIONS:
        return run(builder, python.attribute_of, owner, name, keeps_rows=True)

    def method(x: Tensor, arguments: list[Any], keywords: dict[str, Any]) -> Any:
        return call_builtin(python.Method(name, x), arguments, keywords)

    def lower(builder: Builder, /, *arguments: Any, **keywords: Any) -> Any:
        return run(builder, method, owner, ListValue(arguments), keywords)

    method.__name__ = name
    return Intrinsic(method, lower)


def is_integer_key(key: Any) -> bool:
    """Whether a key holds nothing but numbers, and so selects an element or a row."""
    entries = key if isinstance(key, tuple) and not isinstance(key, ListValue) else (key,)
    return all(isinstance(x, Number) or (isinstance(x, View) and not x.shape) for x in entries)


def selects_one(owner: Any, key: Any) -> bool:
    """Whether ``owner[key]`` is a single element of a small array."""
    count = len(key) if isinstance(key, tuple) else 1
    return isinstance(owner, SmallArray) and is_integer_key(key) and count == len(owner.shape)


def is_gather(builder: Builder, key: Any) -> bool:
    """Whether ``x[key]`` is advanced indexing: by an index array, a list or a boolean mask."""
    entries = key if type(key) is tuple else (key,)
    return any(isinstance(x, tuple) or is_array(builder, x) for x in entries)


def _without_leading_integers(builder: Builder, owner: Any, key: Any) -> tuple[Any, Any]:
    """Applies ``i`` of ``x[i, :3]`` as an ordinary index, which the passes know how to analyse."""
    if not isinstance(owner, View) or type(key) is not tuple or is_gather(builder, key):
        return owner, key
    count = next((nth for nth, x in enumerate(key) if not is_integer_key(x)), len(key))
    count = min(count, len(owner.shape) - 1)
    return accesses.subarray(builder, owner, key[:count]), key[count:]


def item(builder: Builder, owner: Any, key: Any) -> Any:
    entries = key if type(key) is tuple else (key,)
    bounds = [
        slice_bound(builder, x) if x else 1 for x in entries if x is None or isinstance(x, slice)
    ]
    is_basic = not is_gather(builder, key) and not any(x is ... for x in entries)
    owner, key = _without_leading_integers(builder, owner, key)
    result = run(builder, operator.getitem, owner, key, keeps_rows=True)
    if is_basic and isinstance(result, SmallArray):
        pairs = itertools.zip_longest(result.shape, bounds)
        result = replace(result, shape=tuple(replace(x, most=most or x.most) for x, most in pairs))
    return _as_view(result)


def _as_view(x: Any) -> Any:
    """Turns all of a row or an array in memory, such as ``x[i, :]``, back into a plain view."""
    if isinstance(x, SmallArray) and isinstance(x.source, Memory):
        return x.source.view if x == SmallArray.whole(x.source, x.source.view.shape) else x
    return x


def element_in_memory(builder: Builder, owner: SmallArray, key: Any) -> View | None:
    """Returns the element that a key selects, if it selects exactly one and that is in memory."""
    if not isinstance(owner.source, Memory) or not selects_one(owner, key):
        return None
    entries = key if isinstance(key, tuple) else (key,)
    row = run(builder, operator.getitem, owner, (*entries, None), keeps_rows=True)
    return accesses.subarray(builder, owner.source.view, row.offsets)


def _checked(builder: Builder, value: Any, dtype: DType) -> Any:
    """Converts a number, or each one in a tuple, with the range checks of a single store."""
    if isinstance(value, tuple):
        return tuple(_checked(builder, x, dtype) for x in value)
    if isinstance(value, Number):
        return Number(conversions.to_element(builder, value, dtype).operand, Type(dtype))
    return value


def store(builder: Builder, owner: Any, key: Any, value: Any) -> None:
    def assign(target: Tensor, key: Any, value: Any) -> None:
        is_sequence = isinstance(value, tuple | list)
        target[key] = array_(value, target.dtype.value) if is_sequence else value

    owner, key = _without_leading_integers(builder, owner, key)
    dtype = as_array(builder, owner).dtype
    value = _checked(builder, value, dtype) if dtype.is_integer else value
    is_row = isinstance(owner, View) and is_integer_key(key)
    if is_row:
        owner, key = accesses.subarray(builder, owner, key), ...
    run(builder, assign, owner, key, value, keeps_rows=key is not ...)
    if is_row and isinstance(value, SmallArray) and isinstance(value.source, Registers):
        lengths = tuple(length.constant for length in owner.shape)
        if value == SmallArray.whole(value.source, value.shape) and value.source.lengths == lengths:
            sharing.written_back(builder, value.source.name, owner.array.name)


def update(
    builder: Builder,
    owner: Any,
    key: Any,
    apply: Callable[[Any, Any], Any],
    op: Op | None,
    value: Any,
) -> None:
    """Lowers ``owner[key] op= value``. Elements that other work-items see change atomically."""
    owner, key = _without_leading_integers(builder, owner, key)
    if isinstance(owner, View) and is_integer_key(key):
        owner, key = accesses.subarray(builder, owner, key), ...
    source = as_array(builder, owner).source
    is_shared = isinstance(source, Memory) and source.view.array.space is not ir.Space.LOCAL
    function = functools.partial(_updated, apply, op if is_shared else None)
    run(builder, function, owner, key, value, keeps_rows=key is not ...)


def _updated(
    apply: Callable[[Any, Any], Any], atomic: Op | None, target: Tensor, key: Any, value: Any
) -> Scatter | None:
    old, value = target[key], tensor(value)
    require_same_kind(result := apply(old, value), old)
    if not atomic:
        target[key] = result
        return None
    shape, coordinates, _ = indexing.select(target, key)
    is_modular = target.dtype.is_integer and atomic in _MODULAR
    dtype = target.dtype if is_modular else common_dtype(old, value)
    values = broadcast_to(cast(value, dtype), shape)
    entries = key if isinstance(key, tuple) else (key,)
    lists = [tensor(x) for x in entries if isinstance(x, Tensor | list | tuple)]
    may_repeat = any(x.ndim and x.dtype.is_integer for x in lists)
    return Scatter(target.storage, values, dtype, coordinates, atomic, may_repeat)
