"""Checks indices against their axes, and turns a negative index into a position from the start.

The accesses of a row, such as ``x[j, 0]`` and ``x[j, 1]``, share one check of ``j``.
"""

from __future__ import annotations

import contextlib
from collections import ChainMap
from collections.abc import Iterator

from raddle._compiler.cpu import context
from raddle._compiler.cpu.llvm_writer import Value, Writer, integer, type_of, zeros
from raddle._compiler.cpu.masks import Masks
from raddle._compiler.cpu.variables import Variables
from raddle._compiler.ir import Access, DType, Operand, Var, ops


class Indices:
    def __init__(self, out: Writer, variables: Variables, masks: Masks) -> None:
        self._out, self._variables, self._masks = out, variables, masks
        # The stack slot of each position that is known here, by its index, the length of its axis,
        # and whether it was checked.
        self._known = ChainMap[tuple[Operand, Operand, bool], Value]()

    @contextlib.contextmanager
    def scope(self) -> Iterator[None]:
        """Surrounds code that some work-items skip, so that later code cannot rely on it."""
        self._known = self._known.new_child()
        yield
        self._known = self._known.parents

    def forget(self) -> None:
        """Forgets all positions, because a barrier does not preserve them."""
        for positions in self._known.maps:
            positions.clear()

    def position(self, access: Access, axis: int) -> Value:
        """Returns a scalar for a uniform index, and otherwise a vector.

        Every lane of the vector is within the axis, even an idle lane.
        """
        out, variables, index = self._out, self._variables, access.indices[axis]
        lanes = 0 if variables.uniformity.is_uniform(index) else variables.lanes
        if axis in access.inside_axes:
            return self._of_active_lanes(index) if lanes else variables.value(index)
        key = index, access.array.shape[axis], access.first_check is not None
        slot = self._known.get(key)
        if slot is None:
            slot = out.alloca(type_of(DType.INT64, lanes))
            if lanes:
                self._store_positions(slot, access, axis)
            else:
                out.store(slot, self.of_scalar(access, axis, variables.value(index)))
            if not isinstance(index, Var) or variables.assignments[index] == 1:
                self._known[key] = slot
        return out.load(slot, DType.INT64, lanes)

    def of_scalar(self, access: Access, axis: int, index: Value) -> Value:
        """Returns the position of one work-item's index."""
        out, length = self._out, self._variables.value(access.array.shape[axis])
        if axis in access.inside_axes:
            return index
        wrapped = self._wrapped(index, length)
        if access.first_check is None:
            return wrapped
        # A uniform index that is not the last gets one bounds test, which LLVM can hoist out of a
        # loop. Any other index is first tested as given, so that only a negative index pays for
        # adding the length.
        is_last = axis + 1 == len(access.indices)
        is_row = not is_last and self._variables.uniformity.is_uniform(access.indices[axis])
        slot, done = out.alloca("i64"), out.label()
        for candidate in [wrapped] if is_row else [index, wrapped]:
            otherwise = out.label()
            out.store(slot, candidate)
            out.jump_unless(out.is_below_unsigned(candidate, length), otherwise, is_rare=True)
            out.jump(done)
            out.start(otherwise)
        context.fail(out, access.first_check + axis, index, length)
        out.start(done)
        return out.load(slot, DType.INT64)

    def _store_positions(self, slot: Value, access: Access, axis: int) -> None:
        out, variables, masks = self._out, self._variables, self._masks
        length = variables.vector(access.array.shape[axis])
        index = self._of_active_lanes(access.indices[axis])
        if access.first_check is None:
            return out.store(slot, self._wrapped(index, length))
        unusual, fails, done = (out.label() for _ in range(3))
        out.store(slot, index)
        # The sign of `index | (last - index)` is set exactly if the index is outside the axis.
        # AVX2 has no unsigned comparison.
        last = out.op(ops.SUBTRACT, length, out.broadcast(integer(1), variables.lanes))
        signs = out.op(ops.OR, index, out.op(ops.SUBTRACT, last, index))
        is_outside = masks.any(out.op(ops.LESS, signs, zeros(DType.INT64, variables.lanes)))
        out.jump_unless(out.logical_not(is_outside), unusual, is_rare=True)
        out.jump(done)
        out.start(unusual)
        wrapped = self._wrapped(index, length)
        out.store(slot, wrapped)
        failing = out.op(
            ops.AND, masks.active(), out.logical_not(out.is_below_unsigned(wrapped, length))
        )
        out.jump_unless(out.logical_not(masks.any(failing)), fails)
        out.jump(done)
        out.start(fails)
        lane = masks.first_lane(masks.bits(failing))
        shown = out.define(DType.INT64, 0, f"extractelement {index}, {lane}")
        context.fail(out, access.first_check + axis, shown, out.extract(length, 0))
        return out.start(done)

    def _of_active_lanes(self, index: Operand) -> Value:
        sides = self._variables.vector(index), zeros(DType.INT64, self._variables.lanes)
        return self._out.op(ops.SELECT, self._masks.active(), *sides)

    def _wrapped(self, index: Value, length: Value) -> Value:
        out = self._out
        is_negative = out.op(ops.LESS, index, zeros(DType.INT64, index.lanes))
        return out.op(ops.SELECT, is_negative, out.op(ops.ADD, index, length), index)
