"""What a variable holds when it is assigned arrays.

A variable with one array refers to it, as in Python. A variable that is assigned different arrays
has storage of its own, and each assignment copies. ``sharing`` checks that this cannot be observed.
"""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

from raddle._compiler.frontend.builder import Builder
from raddle._compiler.frontend.scalars.conversions import cast
from raddle._compiler.frontend.small_arrays import sharing
from raddle._compiler.frontend.small_arrays.storing import (
    MAX_STORED_AXIS,
    allocate,
    fill,
    try_allocate,
)
from raddle._compiler.frontend.small_arrays.values import (
    Formula,
    Memory,
    SmallArray,
    as_array,
    compiled_in,
    constant,
    is_array,
    is_small,
    with_short_axes_fixed,
)
from raddle._compiler.frontend.values import Number, Type, View, describe, promote
from raddle._compiler.ir import DType, Space
from raddle._compiler.reading.errors import LoweringError


class ArrayType(NamedTuple):
    dtype: DType
    shape: tuple[int, ...]

    def allocate(self, builder: Builder) -> SmallArray:
        return allocate(builder, self.dtype, [*map(constant, self.shape)])


def stored_if_possible(builder: Builder, value: Any) -> Any:
    """Stores a formula that is assigned to a name, which may then be read often or written."""
    source = value.source if isinstance(value, SmallArray) else None
    if not isinstance(source, Formula) or source.is_rearrangement:
        return value
    for x in source.sized_by:
        compiled_in(builder, x, MAX_STORED_AXIS)
    storage = try_allocate(builder, value.dtype, value.shape)
    return fill(builder, storage, functools.partial(value.load, builder)) if storage else value


def _type_of(builder: Builder, name: str, value: Any) -> ArrayType:
    array = with_short_axes_fixed(builder, as_array(builder, value))
    is_in_place = (
        isinstance(array.source, Memory) and array.source.view.array.space is not Space.LOCAL
    )
    lengths = tuple(length.constant for length in array.shape)
    if None in lengths or (is_in_place and not is_small(array.shape)):
        raise LoweringError(
            f"type conflict: {name} holds different arrays on different paths, and"
            f" {describe(value)} is too long to copy into it; use one name for each array"
        )
    return ArrayType(array.dtype, lengths)


def common_type(builder: Builder, name: str, a: Any, b: Any) -> ArrayType:
    """The type of a variable that holds both values. A Python number is broadcast."""
    first, second = (_type_of(builder, name, x) if is_array(builder, x) else x for x in (a, b))
    array, other = (first, second) if isinstance(first, ArrayType) else (second, first)
    if isinstance(other, Number) and other.type.weakness:
        return array._replace(dtype=promote(Type(array.dtype), other.type).dtype)
    if isinstance(other, ArrayType) and other.shape == array.shape:
        return array._replace(dtype=promote(Type(array.dtype), Type(other.dtype)).dtype)
    here, before = (
        f"an array of shape {x.shape}" if isinstance(x, ArrayType) else describe(x)
        for x in (second, first)
    )
    cure = "make both arrays, with np.array" if type(other) is tuple else "use two names"
    raise LoweringError(f"type conflict: {name} is {here} here, but {before} before; {cure}")


def copy_into(builder: Builder, storage: SmallArray, value: Any) -> SmallArray:
    """Assigns a number, or an array that ``storage`` is no part of."""
    own = Type(storage.dtype)
    if isinstance(value, Number):
        return fill(builder, storage, lambda _: cast(builder, value, own))
    array = as_array(builder, value)
    fill(builder, storage, lambda at: cast(builder, array.load(builder, at), own))
    is_row = isinstance(value, View) or not isinstance(array.source, Memory)
    sharing.copied(builder, storage.source.name, array.source.name, is_row)
    if array.dtype is not storage.dtype:
        sharing.widened(builder, storage.source.name, array.dtype)
    return storage


def detached(builder: Builder, value: Any) -> SmallArray:
    """Returns a copy that keeps its elements when the variable that holds it gets a new array."""
    array = as_array(builder, value)
    return copy_into(builder, allocate(builder, array.dtype, array.shape), array)
