"""Allocates arrays, loops over their elements, and stores one array into another."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from raddle._compiler import ir
from raddle._compiler.frontend.builder import Builder
from raddle._compiler.frontend.scalars.launch_constants import launch_constant
from raddle._compiler.frontend.scalars.scratch_arrays import LOCAL_LIMIT, declare
from raddle._compiler.frontend.small_arrays import sharing
from raddle._compiler.frontend.small_arrays.values import (
    MAX_REGISTERS,
    Indices,
    Memory,
    Registers,
    SmallArray,
    as_array,
    compiled_in,
    constant,
    fixed_size,
    is_small,
    with_short_axes_fixed,
)
from raddle._compiler.frontend.values import BOOL, INDEX, Number, Type, describe
from raddle._compiler.ir import AccessKind, Const, DType, Op, Space, ops
from raddle._compiler.reading.errors import LoweringError

# The longest axis that is compiled in, so that an array can be stored in local memory.
MAX_STORED_AXIS = 4096


def for_each(builder: Builder, shape: Sequence[Number], body: Callable[[Indices], object]) -> None:
    """Lowers ``body`` for each position in C order. A small shape is unrolled."""
    if any(length.constant is not None and length.constant <= 0 for length in shape):
        return
    if is_small(shape):
        for at in itertools.product(*(range(length.constant) for length in shape)):
            body(tuple(map(constant, at)))
        return
    counter = builder.variable(DType.INT64, "counter")
    loop = ir.For(counter, Const(0), shape[0].operand, Const(1), [], position=builder.position)
    with builder.into(loop.body):
        for_each(builder, shape[1:], lambda rest: body((Number(counter, INDEX), *rest)))
    builder.body.append(loop)


def try_allocate(builder: Builder, dtype: DType, shape: Sequence[Number]) -> SmallArray | None:
    """Returns storage in registers or in local memory, or None if there is not enough."""
    shape = [compiled_in(builder, length, MAX_STORED_AXIS) for length in shape]
    room = [x if x.most is None or x.constant is not None else constant(x.most) for x in shape]
    size, kernel = fixed_size(room), builder.kernel
    if size is None:
        return None
    if is_small(shape):
        own = Type(dtype)
        elements = [Number(builder.variable(own.storage, "element"), own) for _ in range(size)]
        name = builder.variable(dtype, "array").name
        sharing.declare(builder, name, [x.operand for x in elements])
        lengths = tuple(length.constant for length in shape)
        return SmallArray.whole(Registers(name, dtype, lengths, tuple(elements)), shape)
    if kernel.space_bytes[Space.LOCAL] + size * dtype.size > LOCAL_LIMIT:
        return None
    view = declare(builder, Space.LOCAL, [length.constant for length in room], dtype)
    return SmallArray.whole(Memory(view), shape)


def allocate(builder: Builder, dtype: DType, shape: Sequence[Number]) -> SmallArray:
    if storage := try_allocate(builder, dtype, shape):
        return storage
    # A length such as that of `x[i, 1:]` is computed from the launch's numbers.
    lengths = [launch_constant(builder, length) for length in shape]
    shape = [
        x if length is None else constant(length) for x, length in zip(shape, lengths, strict=True)
    ]
    if storage := try_allocate(builder, dtype, shape):
        return storage
    size = fixed_size(shape)
    if size is None:
        raise LoweringError(
            "this needs a temporary array whose length varies or is very large;"
            " write a for loop over the elements, or use per_segment"
        )
    raise LoweringError(
        f"this needs a temporary array of {size * dtype.size} bytes, and a work-item's arrays may"
        f" take {LOCAL_LIMIT} in all; write a for loop over the elements"
    )


def fill(builder: Builder, storage: SmallArray, element: Callable[[Indices], Number]) -> SmallArray:
    """Makes storage hold a new array."""
    sharing.begin(builder, storage.source.name)
    for_each(builder, storage.shape, lambda at: storage.put(builder, at, element(at)))
    return storage


def from_numbers(builder: Builder, numbers: Sequence[Number], shape: Sequence[int]) -> SmallArray:
    """Makes an array of numbers that have one dtype and are listed in C order."""
    dtype = numbers[0].dtype if numbers else DType.FLOAT64
    storage = allocate(builder, dtype, [*map(constant, shape)])
    sharing.begin(builder, storage.source.name)
    for at, x in zip(itertools.product(*map(range, shape)), numbers, strict=True):
        storage.put(builder, tuple(map(constant, at)), x)
    return storage


def as_numbers(builder: Builder, value: Any, most: int = 256) -> tuple[list[Number], list[int]]:
    """Returns the elements of an array in C order, and its shape."""
    array = with_short_axes_fixed(builder, as_array(builder, value))
    lengths = [compiled_in(builder, length, most).constant for length in array.shape]
    if None in lengths or math.prod(lengths) > most:
        raise LoweringError(
            f"this needs a fixed number of elements, at most {most}, unlike {describe(value)};"
            " write a for loop over them"
        )
    positions = itertools.product(*map(range, lengths))
    return [array.load(builder, tuple(map(constant, at))) for at in positions], lengths


class Assignment(NamedTuple):
    """``target[place(p)] = value(p)`` for each position ``p`` of a shape."""

    target: SmallArray
    shape: Indices
    dtype: DType
    place: Callable[[Indices], Indices]
    value: Callable[[Indices], Number]
    # If it is set, each value is combined with the element that it would replace.
    combine: Op | None = None
    # Whether only the last value for a place is combined, as in NumPy's `x[indices] += v`.
    skips_repeats: bool = False


def assign_all(builder: Builder, job: Assignment) -> None:
    """As in NumPy, every value is computed before any is stored."""
    if is_small(job.shape):
        return _assign_unrolled(builder, job)
    if job.skips_repeats:
        raise LoweringError(
            f"an augmented assignment takes at most {MAX_REGISTERS} indices in an array;"
            " use np.add.at, or a for loop"
        )
    loops = _loops(builder, job)
    if _reads_what_it_stored(builder, job.target, loops):
        values = fill(builder, allocate(builder, job.dtype, job.shape), job.value)
        loops = _loops(builder, job._replace(value=lambda at: values.load(builder, at)))
        if _reads_what_it_stored(builder, job.target, loops):
            raise LoweringError("the indices are part of the array that is written; .copy() them")
    sharing.assignment(builder, loops)
    builder.body.extend(loops)


def _assign_unrolled(builder: Builder, job: Assignment) -> None:
    pending: list[tuple[Indices, Number]] = []
    for_each(builder, job.shape, lambda at: pending.append((job.place(at), job.value(at))))
    for nth, (place, value) in enumerate(pending):
        block = builder.block()
        with builder.into(block.body if job.skips_repeats else builder.body):
            for later, _ in pending[nth + 1 :] if job.skips_repeats else ():
                if is_repeat := _are_equal(builder, place, later):
                    builder.exit_if(is_repeat, block)
            job.target.put(builder, place, value, job.combine)
        if job.skips_repeats:
            builder.body.append(block)


def _are_equal(builder: Builder, a: Indices, b: Indices) -> Number | None:
    """Compares two places. The result is None if they are known to differ."""
    result = Number(Const(True, DType.BOOL), BOOL)
    for x, y in zip(a, b, strict=True):
        if x.constant is not None and y.constant is not None and x.constant != y.constant:
            return None
        result = builder.let(ops.AND, BOOL, result, builder.let(ops.EQUAL, BOOL, x, y))
    return result


def _loops(builder: Builder, job: Assignment) -> list[ir.Statement]:
    def store(at: Indices) -> None:
        job.target.put(builder, job.place(at), job.value(at), job.combine)

    loops: list[ir.Statement] = []
    with builder.into(loops):
        for_each(builder, job.shape, store)
    return loops


def _reads_what_it_stored(builder: Builder, target: SmallArray, loops: list[ir.Statement]) -> bool:
    """Whether one iteration may read an element that an earlier one has stored."""
    if not isinstance(target.source, Memory):
        return False
    array, statements = target.source.view.array, ir.walk(loops)
    varying = set(map(ir.assigned_by, statements))
    found = [x for x in statements if isinstance(x, ir.Access)]
    stores = [x for x in found if x.kind is not AccessKind.LOAD]
    prefix = len(target.source.view.indices)
    own_loads = {y for x in statements if isinstance(x, ir.Update) for y in ir.walk([x])}

    def moves_in_step(load: ir.Access) -> bool:
        """Whether a load reads the element that its iteration stores, or one in another row."""
        return load.array.name == array.name and all(
            a == b or (axis < prefix and a not in varying)
            for store in stores[:1]
            for axis, (a, b) in enumerate(zip(load.indices, store.indices, strict=True))
        )

    return any(
        sharing.may_share(builder, load.array, array)
        and not (len(stores) == 1 and moves_in_step(load))
        for load in found
        if load.kind is AccessKind.LOAD and load not in own_loads
    )
