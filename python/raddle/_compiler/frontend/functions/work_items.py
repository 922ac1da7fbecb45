"""Lowers the intrinsics: ids and sizes, barriers, shared and local arrays, and atomics."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from raddle._compiler import ir
from raddle._compiler.frontend import intrinsics
from raddle._compiler.frontend.builder import Builder
from raddle._compiler.frontend.operations import indexing
from raddle._compiler.frontend.scalars import accesses
from raddle._compiler.frontend.scalars.accesses import as_index, as_number
from raddle._compiler.frontend.scalars.arithmetic import binary, compare, select
from raddle._compiler.frontend.scalars.scratch_arrays import allocate
from raddle._compiler.frontend.values import INDEX, Number, View, describe, literal
from raddle._compiler.ir import AccessKind, Const, IdKind, Space, ops
from raddle._compiler.reading.errors import LoweringError


def along_dimension(
    builder: Builder, d: Any, of_axis: Callable[[int], Number], beyond: int
) -> Number:
    """Returns an id or size along the user's dimension ``d``, or ``beyond`` if there is none.

    The user's last dimension varies fastest, so it is the IR's axis 0.
    """
    dimension, ndim = as_index(builder, literal(0) if d is None else d), builder.kernel.ndim
    builder.highest_dimension = max(builder.highest_dimension, dimension.constant or 0)
    result = Number(Const(beyond), INDEX)
    for own in range(ndim):
        if dimension.constant in (None, own):
            matches = compare(builder, ops.EQUAL, dimension, literal(own))
            result = select(builder, matches, of_axis(ndim - 1 - own), result)
    return result


def _id(kind: IdKind, builder: Builder, d: Any = None, /) -> Number:
    return along_dimension(builder, d, lambda axis: Number(ir.Id(kind, axis), INDEX), 0)


def _size(sizes: tuple[ir.Argument, ...], builder: Builder, d: Any = None, /) -> Number:
    return along_dimension(builder, d, lambda axis: Number(sizes[axis], INDEX), 1)


def _global_size(builder: Builder, d: Any = None, /) -> Number:
    def of_axis(axis: int) -> Number:
        groups, size = Number(ir.GROUP_COUNTS[axis], INDEX), Number(ir.GROUP_SIZES[axis], INDEX)
        return binary(builder, ops.MULTIPLY, groups, size)

    return along_dimension(builder, d, of_axis, 1)


def _barrier(builder: Builder) -> None:
    builder.kernel.first_group_use = builder.kernel.first_group_use or builder.position
    builder.body.append(ir.Barrier(position=builder.position))


def _atomic_element(builder: Builder, array: Any, index: Any) -> View:
    view = indexing.element_in_memory(builder, array, index)
    if view is None:
        raise LoweringError(
            "an atomic updates one real element of an argument or shared array, but the index"
            f" selects no such element of {describe(array)}; `x[i] += v` is atomic for a row too"
        )
    if view.dtype.size < 4 or view.array.space is Space.LOCAL:
        raise LoweringError(
            "atomics need an argument or shared array of 32 or 64 bits,"
            f" not a {view.array.space.value} one of {view.dtype}"
        )
    return view


def _atomic(kind: AccessKind, builder: Builder, array: Any, index: Any, value: Any) -> Number:
    view = _atomic_element(builder, array, index)
    return accesses.access(builder, kind, view, as_number(builder, value))


def _compare_exchange(
    builder: Builder, array: Any, index: Any, expected: Any, value: Any
) -> Number:
    view = _atomic_element(builder, array, index)
    old, new = as_number(builder, expected), as_number(builder, value)
    return accesses.access(builder, AccessKind.ATOMIC_COMPARE_EXCHANGE, view, new, old)


# The lowering of each intrinsic. It receives the builder, and then the call's arguments.
LOWERINGS: dict[Any, Callable[..., Any]] = {
    intrinsics.global_id: functools.partial(_id, IdKind.GLOBAL),
    intrinsics.local_id: functools.partial(_id, IdKind.LOCAL),
    intrinsics.group_id: functools.partial(_id, IdKind.GROUP),
    intrinsics.global_size: _global_size,
    intrinsics.local_size: functools.partial(_size, ir.GROUP_SIZES),
    intrinsics.num_groups: functools.partial(_size, ir.GROUP_COUNTS),
    intrinsics.barrier: _barrier,
    intrinsics.shared: functools.partial(allocate, Space.SHARED),
    intrinsics.local: functools.partial(allocate, Space.LOCAL),
    intrinsics.atomic.add: functools.partial(_atomic, AccessKind.ATOMIC_ADD),
    intrinsics.atomic.min: functools.partial(_atomic, AccessKind.ATOMIC_MIN),
    intrinsics.atomic.max: functools.partial(_atomic, AccessKind.ATOMIC_MAX),
    intrinsics.atomic.exchange: functools.partial(_atomic, AccessKind.ATOMIC_EXCHANGE),
    intrinsics.atomic.compare_exchange: _compare_exchange,
}
