"""Speeds up a loop in which each lane walks its own range, such as ``range(starts[i], ends[i])``.

All lanes advance by one element at each step. So one test before the loop can check their indices,
and a load such as ``x[k]`` adds the same offset to each lane's first address. A lane that has
finished keeps loading, so the test must also cover the elements after its range.
"""

from __future__ import annotations

import functools
from typing import NamedTuple

from raddle._compiler.cpu.llvm_writer import Value, Writer, integer, zeros
from raddle._compiler.cpu.masks import Masks
from raddle._compiler.cpu.variables import Variables
from raddle._compiler.cpu.walks import Walk
from raddle._compiler.ir import Access, DType, For, ops


class Lockstep(NamedTuple):
    # Whether every lane stays within bounds for as many steps as the longest range has.
    is_safe: Value
    # Each lane's number of steps, as int32.
    steps: Value
    # For each load, its axis, and each lane's first position.
    starts: dict[Access, tuple[int, list[Value]]]


def prepare(
    out: Writer, variables: Variables, masks: Masks, loop: For, walks: dict[Access, Walk]
) -> Lockstep:
    zero = zeros(DType.INT64, variables.lanes)
    start, stop = variables.vector(loop.start), variables.vector(loop.stop)
    is_due = out.op(ops.AND, masks.active(), masks.freeze(out.op(ops.LESS, start, stop)))
    steps = out.op(ops.SELECT, is_due, out.op(ops.SUBTRACT, stop, start), zero)
    # The `or` of the lengths is at least the longest, and is quicker to find.
    bound = _or_of_lanes(out, steps)
    # The loop is safe if none of these is negative.
    scalars, vectors, starts = [bound, out.op(ops.SUBTRACT, integer(2**31 - 1), bound)], [], {}
    for access, (axis, offset) in walks.items():
        first = out.op(ops.SELECT, is_due, out.op(ops.ADD, start, variables.vector(offset)), zero)
        room = out.op(ops.SUBTRACT, variables.value(access.array.shape[axis]), bound)
        scalars.append(room)
        vectors += [first, out.op(ops.SUBTRACT, out.broadcast(room, variables.lanes), first)]
        starts[access] = axis, out.split(first)
    either = functools.partial(out.op, ops.OR)
    is_outside = masks.any(out.op(ops.LESS, functools.reduce(either, vectors), zero))
    is_too_long = out.op(ops.LESS, functools.reduce(either, scalars), integer(0))
    is_safe = out.logical_not(either(is_outside, is_too_long))
    return Lockstep(is_safe, out.cast(steps, DType.INT32), starts)


def _or_of_lanes(out: Writer, x: Value) -> Value:
    while x.lanes > 1:
        x = out.op(ops.OR, *out.halves(x))
    return out.extract(x, 0)
