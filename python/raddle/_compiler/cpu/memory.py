"""Writes loads, stores and atomics, with their bounds checks.

An access is one scalar instruction if all lanes use the same element, and one vector instruction if
they use consecutive elements. Any other access takes one instruction for each lane. Those are in a
loop over the active lanes if they are atomic, or if the kernel is long.
"""

from __future__ import annotations

import functools
from collections.abc import Container, Iterator

from raddle._compiler import ir
from raddle._compiler.cpu import accumulation, context, prefetching
from raddle._compiler.cpu.costs import consecutive_axis, find_packed_rows, is_summed_first
from raddle._compiler.cpu.edge_accesses import declare_edge_function
from raddle._compiler.cpu.indices import Indices
from raddle._compiler.cpu.llvm_writer import (
    VOID,
    RawType,
    Value,
    Writer,
    constant,
    integer,
    mangled,
    type_of,
    zeros,
)
from raddle._compiler.cpu.masks import Masks
from raddle._compiler.cpu.prefetching import CACHE_LINE_BYTES
from raddle._compiler.cpu.variables import Variables
from raddle._compiler.ir import Access, AccessKind, Const, DType, Operand, Space, ops

# A vector access prefetches the memory that lies this many bytes further along its row.
PREFETCH_BYTES = 1536

# The operation of `atomicrmw` for signed integers, for unsigned integers and for floats.
_ATOMIC_OPERATIONS = {
    AccessKind.ATOMIC_ADD: ("add", "add", "fadd"),
    AccessKind.ATOMIC_MIN: ("min", "umin", "fmin"),
    AccessKind.ATOMIC_MAX: ("max", "umax", "fmax"),
    AccessKind.ATOMIC_EXCHANGE: ("xchg", "xchg", "xchg"),
}
# The intrinsics that compute the same results without accessing memory.
_MIN_MAX_INTRINSICS = {
    AccessKind.ATOMIC_MIN: ("smin", "umin", "minnum"),
    AccessKind.ATOMIC_MAX: ("smax", "umax", "maxnum"),
}


class Memory:
    def __init__(
        self,
        out: Writer,
        variables: Variables,
        masks: Masks,
        kernel: ir.Kernel,
        is_long: bool,
        accumulated: Container[ir.Array],
    ) -> None:
        self._out, self._variables, self._masks, self._is_long = out, variables, masks, is_long
        self._lanes, self._accumulated = variables.lanes, accumulated
        indirect = prefetching.find_indirect_accesses(kernel) if self._lanes == 1 else {}
        self._chains = prefetching.find_chains(kernel, indirect) if indirect else {}
        # What follows a row that a chain selects is not the next work-item's row.
        self._indirect = {x: load for x, load in indirect.items() if load not in self._chains}
        self._streams = prefetching.find_streams(kernel, variables.uniformity)
        self._read = set(ir.operands_of(kernel.top.body))
        self._private_arguments = context.read(out, "private")
        self._packed_rows = find_packed_rows(kernel, variables.uniformity)
        self.indices = Indices(out, variables, masks)
        # Whether the current code is the version of a run whose bins are all private.
        self._is_run_private = False
        # For each load of the current lockstep loop: its axis, each lane's first position, and the
        # number of steps so far.
        self.walking: dict[Access, tuple[int, list[Value], Value]] = {}

    def prefetch_chains(self) -> None:
        for access, chain in self._chains.items():
            prefetching.prefetch_chain(self._out, self._variables, access, chain)

    def split_into_runs(self, body: list[ir.Statement]) -> list[list[ir.Statement]]:
        return accumulation.split_into_runs(body, self._accumulated if self._lanes == 1 else ())

    def each_version_of(self, run: list[ir.Statement]) -> Iterator[None]:
        """Yields inside the branch where all the run's bins are private, and then the other."""
        arrays = {s.array for s in run if isinstance(s, Access) and s.array in self._accumulated}
        for array in sorted(arrays, key=lambda x: x.name):
            prefetching.prefetch_updates(self._out, self._variables, run, array)
        for is_private in self._branch_on_privacy(arrays):
            self._is_run_private = is_private
            with self.indices.scope():
                yield

    def access(self, access: Access) -> None:
        out, variables, uniformity = self._out, self._variables, self._variables.uniformity
        if access in self._indirect:
            prefetching.prefetch_indirect(out, variables, access, self._indirect[access])
        at, varying_axes = variables.array_addresses[access.array.name], []
        for axis, index in enumerate(access.indices):
            if uniformity.is_uniform(index):
                at = out.offset(at, self._offset(access, axis, self.indices.position(access, axis)))
            else:
                varying_axes.append(axis)

        is_local = access.array.space is Space.LOCAL
        vector_axis = consecutive_axis(access, uniformity)
        has_one_index = not varying_axes and not access.kind.is_atomic
        if self._lanes == 1 or (
            has_one_index and not is_local and uniformity.is_uniform(*access.values)
        ):
            values = [*map(variables.value, access.values)]
            for is_private in self._each_privacy(access):
                old = self._scalar_access(access, at, values, is_private)
                if access.target:
                    variables.assign(access.target, old)
        elif vector_axis is not None or (has_one_index and is_local):
            self._vector_access(access, at, vector_axis)
        elif is_summed_first(access, uniformity, self._accumulated):
            total = self._sum_of_lanes(access.values[0])
            for is_private in self._each_privacy(access):
                self._scalar_access(access, at, [total], is_private)
        else:
            self._scattered_access(access, at, varying_axes)

    def _each_privacy(self, access: Access) -> Iterator[bool]:
        """Yields whether the array is private to this thread, for each branch that needs code."""
        if access.array not in self._accumulated:
            # One thread runs a whole group, so the group's shared memory is private to it.
            yield access.array.space is not Space.GLOBAL
        elif self._is_run_private:
            yield True
        else:
            yield from self._branch_on_privacy({access.array})

    def _branch_on_privacy(self, arrays: set[ir.Array]) -> Iterator[bool]:
        """Tests whether the launcher has replaced all these arrays with this thread's copies."""
        out, is_shared, done = self._out, self._out.label(), self._out.label()
        bits = integer(sum(1 << x.argument for x in arrays if x.argument is not None))
        private = out.op(ops.AND, self._private_arguments, bits)
        out.jump_unless(out.op(ops.EQUAL, private, bits), is_shared, is_rare=True)
        yield True
        out.jump(done)
        out.start(is_shared)
        yield False
        out.start(done)

    def _scattered_access(self, access: Access, base: Value, axes: list[int]) -> None:
        """Accesses each lane's element. ``base`` includes all indices but ``axes``."""
        if access in self.walking:
            axis, starts, step = self.walking[access]
            moved = self._out.offset(base, self._offset(access, axis, step))
            return self._gather(access, moved, [self._offset(access, axis, x) for x in starts])
        if not access.kind.is_atomic and not self._is_long:
            offsets = self._lane_offsets(access, axes)
            if access.target:
                return self._gather(access, base, offsets)
            return self._scatter(access, base, offsets)
        for is_private in self._each_privacy(access):
            if is_private and access.target not in self._read and not self._is_long:
                done = self._out.label()
                self._update_full_batch(access, base, axes, done)
                with self.indices.scope():
                    self._scatter(access, base, self._lane_offsets(access, axes))
                self._out.start(done)
            else:
                self._access_each_lane(access, base, axes, is_private)
        return None

    def _update_full_batch(self, access: Access, base: Value, axes: list[int], done: str) -> None:
        """Updates private elements after scalar checks, and jumps to ``done``.

        The vector units are the bottleneck of a histogram. The code falls through instead if a lane
        is idle, or if its index is negative or too large.
        """
        out, variables, otherwise = self._out, self._variables, self._out.label()
        out.jump_unless(self._masks.all(self._masks.active()), otherwise)
        addresses = [base] * self._lanes
        for axis in axes:
            buffer, length = self._buffer(), variables.value(access.array.shape[axis])
            out.emit(f"store volatile {variables.vector(access.indices[axis])}, {buffer}, align 1")
            for lane, at in enumerate(addresses):
                # `volatile` keeps LLVM from extracting the lane with vector instructions.
                index = out.define(
                    DType.INT64, 0, f"load volatile i64, {out.offset(buffer, 8 * lane)}"
                )
                out.jump_unless(out.is_below_unsigned(index, length), otherwise, is_rare=True)
                addresses[lane] = out.offset(at, self._offset(access, axis, index))
        values = [*map(variables.vector, access.values)]
        for lane, at in enumerate(addresses):
            self._scalar_access(access, at, [out.extract(x, lane) for x in values], is_private=True)
        out.jump(done)
        out.start(otherwise)

    def _lane_offsets(self, access: Access, axes: list[int]) -> list[Value]:
        """Returns the byte offset of an element for each lane. An idle lane's is valid too."""
        out, variables, lanes = self._out, self._variables, range(self._lanes)
        is_local = access.array.space is Space.LOCAL
        offsets = [integer(lane * access.array.dtype.size * is_local) for lane in lanes]
        vectors = {}
        for axis in axes:
            first, stride = variables.strided(access.indices[axis])
            if stride is None or axis not in access.inside_axes:
                vectors[axis] = self.indices.position(access, axis)
                continue
            start, step = (self._offset(access, axis, x) for x in (first, integer(stride)))
            for lane in lanes:
                moved = out.op(ops.ADD, start, out.op(ops.MULTIPLY, step, integer(lane)))
                offsets[lane] = out.op(ops.ADD, offsets[lane], moved)
        if not vectors:
            return offsets
        if len(vectors) == 1:
            [(axis, positions)] = vectors.items()
            parts = [self._offset(access, axis, x) for x in out.split(positions)]
        else:
            terms = (self._offset(access, *pair) for pair in vectors.items())
            parts = out.split(functools.reduce(functools.partial(out.op, ops.ADD), terms))
        return [out.op(ops.ADD, *pair) for pair in zip(offsets, parts, strict=True)]

    def _gather(self, access: Access, base: Value, offsets: list[Value]) -> None:
        """Loads lane by lane, which most processors do as fast as their gather instructions."""
        out, dtype, done = self._out, access.array.dtype, self._out.label()
        assert access.target
        if access in self._packed_rows:
            self._load_packed_rows(access, out.offset(base, offsets[0]), done)
        loaded = zeros(DType.UINT8 if dtype is DType.BOOL else dtype, self._lanes)
        for lane, offset in enumerate(offsets):
            loaded = out.insert(loaded, out.load(out.offset(base, offset), loaded.dtype), lane)
        self._variables.assign(access.target, out.cast(loaded, dtype))
        out.start(done)

    def _load_packed_rows(self, access: Access, first: Value, done: str) -> None:
        """Loads ``x[i, 1]`` by shuffling the lanes' whole rows, and jumps to ``done``.

        ``first`` is the first lane's element. The code falls through if the rows have gaps.
        """
        out, value, array = self._out, self._variables.value, access.array
        width, column, otherwise = self._packed_rows[access], access.indices[-1], out.label()
        is_packed = out.op(ops.EQUAL, value(array.strides[-2]), integer(width * array.dtype.size))
        is_wide = out.op(ops.LESS_EQUAL, integer(width), value(array.shape[-1]))
        out.jump_unless(out.op(ops.AND, is_packed, is_wide), otherwise, is_rare=True)
        assert isinstance(column, Const)
        assert access.target
        start = out.offset(first, -int(column.value) * array.dtype.size)
        rows = out.load_element(start, array.dtype, width * self._lanes)
        picks = range(int(column.value), rows.lanes, width)
        self._variables.assign(access.target, out.pick(rows, picks))
        out.jump(done)
        out.start(otherwise)

    def _scatter(self, access: Access, base: Value, offsets: list[Value]) -> None:
        """Stores lane by lane, or updates private elements whose old values are unused."""
        out, masks, done = self._out, self._masks, self._out.label()
        values = [*map(self._variables.vector, access.values)]
        active, unused = masks.bits(masks.active()), self._buffer()

        def write(lane: int, at: Value) -> None:
            self._scalar_access(access, at, [out.extract(x, lane) for x in values], is_private=True)

        some_idle = out.label()
        if not access.kind.is_atomic:
            out.jump_unless(masks.all(masks.active()), some_idle)
            for lane, offset in enumerate(offsets):
                write(lane, out.offset(base, offset))
            out.jump(done)
        # An idle lane writes to the stack, since a branch around it would be hard to predict.
        out.start(some_idle)
        for lane, offset in enumerate(offsets):
            bit = out.op(ops.AND, active, integer(1 << lane, masks.bits_type))
            is_idle = out.op(ops.EQUAL, bit, integer(0, masks.bits_type))
            sides = out.offset(unused, 8 * lane), out.offset(base, offset)
            write(lane, out.op(ops.SELECT, is_idle, *sides))
        out.start(done)

    def _sum_of_lanes(self, x: Operand) -> Value:
        """Adds up the active lanes' values, in no particular order."""
        out, dtype = self._out, x.dtype
        zero = constant(Const(-0.0 if dtype.is_float else 0, dtype))
        sides = self._variables.vector(x), out.broadcast(zero, self._lanes)
        terms = out.op(ops.SELECT, self._masks.active(), *sides)
        while terms.lanes > 1:
            terms = out.op(ops.ADD, *out.halves(terms))
        return out.extract(terms, 0)

    def _offset(self, access: Access, axis: int, position: Value) -> Value:
        """Converts a position along an axis, or a vector of them, to bytes."""
        out, stride = self._out, self._variables.value(access.array.strides[axis])
        if access.array.space is Space.LOCAL:
            # A local array interleaves the lanes' copies of each element.
            stride = out.op(ops.MULTIPLY, stride, integer(self._lanes))
        return out.op(ops.MULTIPLY, position, out.broadcast(stride, position.lanes))

    def _vector_access(self, access: Access, base: Value, axis: int | None) -> None:
        """Loads or stores elements that are consecutive along ``axis``, with one bounds check.

        If ``axis`` is None, the elements are the lanes' copies of one element of a local array.
        """
        out, variables, masks = self._out, self._variables, self._masks
        dtype, lanes, at = access.array.dtype, self._lanes, base
        near_edge, masked, lane_by_lane, done = (out.label() for _ in range(4))
        # Few processors have masked loads and stores for elements of 8 or 16 bits.
        can_mask = dtype.size >= 4
        is_checked = axis is not None and axis not in access.inside_axes
        stored = None if access.target else out.to_element(variables.vector(access.values[0]))
        if axis is not None:
            first = variables.value(access.indices[axis])
            length = variables.value(access.array.shape[axis])
            at = out.offset(base, out.op(ops.MULTIPLY, first, integer(dtype.size)))
            if is_checked:
                start_limit = out.intrinsic_like("usub.sat", length, integer(lanes - 1))
                out.jump_unless(out.is_below_unsigned(first, start_limit), near_edge, is_rare=True)
            if access in self._streams:
                for line in range(0, lanes * dtype.size, CACHE_LINE_BYTES):
                    out.prefetch(out.offset(at, PREFETCH_BYTES + line))
        if stored and axis is None:
            # No other work-item can see a local array, so the idle lanes may rewrite their values.
            old = out.load(at, stored.dtype, lanes)
            return out.store(at, out.op(ops.SELECT, masks.active(), stored, old))
        if stored:
            out.jump_unless(masks.all(masks.active()), masked)
            out.store(at, stored)
        elif access.target:
            variables.assign(access.target, out.load_element(at, dtype, lanes))
        out.jump(done)

        # Some lanes have an index that is negative or out of bounds. A masked access still works if
        # those lanes are all idle.
        out.start(near_edge)
        if is_checked and self._is_long:
            out.jump(lane_by_lane)
        elif is_checked and can_mask:
            out.jump_unless(out.is_below_unsigned(first, length), lane_by_lane)
            beyond = out.logical_not(masks.lanes_below(out.op(ops.SUBTRACT, length, first)))
            is_any_beyond = masks.any(out.op(ops.AND, masks.active(), beyond))
            out.jump_unless(out.logical_not(is_any_beyond), lane_by_lane)
        out.start(masked)
        if can_mask:
            self._masked_access(access, at, stored)
            out.jump(done)
        out.start(lane_by_lane)
        if axis is not None and self._is_long:
            self._call_edge_function(access, base, axis, stored)
        elif axis is not None:
            self._access_each_lane(access, base, [axis])
        return out.start(done)

    def _masked_access(self, access: Access, at: Value, stored: Value | None) -> None:
        out, dtype, lanes = self._out, access.array.dtype, self._lanes
        types, alignment = f"{mangled(dtype, lanes)}.p0", integer(1, DType.INT32)
        arguments = at, alignment, self._masks.active()
        if stored:
            out.intrinsic(f"masked.store.{types}", VOID, 0, stored, *arguments)
        elif access.target:
            idle = zeros(dtype, lanes)
            loaded = out.intrinsic(f"masked.load.{types}", dtype, lanes, *arguments, idle)
            self._variables.assign(access.target, loaded)

    def _call_edge_function(
        self, access: Access, base: Value, axis: int, stored: Value | None
    ) -> None:
        out, variables, dtype = self._out, self._variables, access.array.dtype
        name, buffer, done = declare_edge_function(out, access), self._buffer(), out.label()
        out.store(buffer, stored or zeros(DType.UINT8, self._lanes * dtype.size))
        first, length = map(variables.value, (access.indices[axis], access.array.shape[axis]))
        mask = out.convert("zext", self._masks.bits(self._masks.active()), DType.INT64)
        call = f"call i1 {name}({context.CONTEXT}, {base}, {first}, {length}, {mask}, {buffer})"
        out.jump_unless(out.logical_not(out.define(DType.BOOL, 0, call)), done)
        context.fail(out, (access.first_check or 0) + axis)
        out.start(done)
        if access.target:
            variables.assign(access.target, out.load_element(buffer, dtype, self._lanes))

    def _buffer(self) -> Value:
        """Reserves stack memory for one element of any dtype in each lane."""
        return self._out.alloca(f"[{self._lanes} x i64]")

    def _access_each_lane(
        self, access: Access, base: Value, axes: list[int], is_private: bool = False
    ) -> None:
        """Loops over the active lanes in order. ``base`` includes all indices but ``axes``."""
        out, variables, masks = self._out, self._variables, self._masks
        dtype, bits_type = access.array.dtype, masks.bits_type
        operands = [*(access.indices[axis] for axis in axes), *access.values]
        buffers = [self._buffer() if variables.lanes_of(x) else None for x in operands]
        for operand, buffer in zip(operands, buffers, strict=True):
            if buffer:
                out.store(buffer, out.to_element(variables.value(operand)))
        results, remaining, head = self._buffer(), out.alloca(bits_type.text), out.label()
        if access.target:
            # Idle lanes get zeros. Arbitrary bits could be subnormal floats, which are slow.
            out.store(results, zeros(DType.UINT8, self._lanes * dtype.size))
        out.store(remaining, masks.bits(masks.active()))

        out.start(head)
        bits = out.load(remaining, bits_type)
        lane = masks.first_lane(bits)

        def lane_address(buffer: Value, dtype: DType) -> Value:
            return out.offset(buffer, out.op(ops.MULTIPLY, lane, integer(dtype.size)))

        def lane_value(x: Operand, buffer: Value | None) -> Value:
            if buffer:
                return out.load_element(lane_address(buffer, x.dtype), x.dtype)
            first, stride = variables.strided(x)
            if not stride:
                return first
            return out.op(ops.ADD, first, out.op(ops.MULTIPLY, lane, integer(stride)))

        scalars = [*map(lane_value, operands, buffers)]
        at = lane_address(base, dtype) if access.array.space is Space.LOCAL else base
        for axis, index in zip(axes, scalars, strict=False):
            position = self.indices.of_scalar(access, axis, index)
            at = out.offset(at, self._offset(access, axis, position))
        old = self._scalar_access(access, at, scalars[len(axes) :], is_private)
        if access.target:
            out.store(lane_address(results, dtype), out.to_element(old))
        rest = out.op(ops.AND, bits, out.op(ops.SUBTRACT, bits, integer(1, bits_type)))
        out.store(remaining, rest)
        out.jump_unless(out.op(ops.EQUAL, rest, integer(0, bits_type)), head)
        if access.target:
            variables.assign(access.target, out.load_element(results, dtype, self._lanes))

    def _scalar_access(
        self, access: Access, at: Value, values: list[Value], is_private: bool
    ) -> Value:
        """Accesses the element at an address. Any access but a store returns the old value."""
        out, kind, dtype = self._out, access.kind, access.array.dtype
        if kind is AccessKind.LOAD:
            return out.load_element(at, dtype)
        x = values[0]
        if kind is AccessKind.STORE:
            out.store(at, out.to_element(x))
            return x
        if kind is AccessKind.ATOMIC_COMPARE_EXCHANGE:
            bits = dtype.unsigned
            new, expected = (out.convert("bitcast", value, bits) for value in values)
            instruction = f"cmpxchg {at}, {expected}, {new} monotonic monotonic"
            pair = out.define(RawType(f"{{{type_of(bits)}, i1}}"), 0, instruction)
            return out.convert("bitcast", out.define(bits, 0, f"extractvalue {pair}, 0"), dtype)
        variant = 2 if dtype.is_float else 0 if dtype.is_signed else 1
        if not is_private:
            operation = _ATOMIC_OPERATIONS[kind][variant]
            return out.define(dtype, 0, f"atomicrmw {operation} {at}, {x} monotonic")
        old = out.load(at, dtype)
        if kind is AccessKind.ATOMIC_ADD:
            x = out.op(ops.ADD, old, x)
        elif kind in _MIN_MAX_INTRINSICS:
            x = out.intrinsic_like(_MIN_MAX_INTRINSICS[kind][variant], old, x)
        out.store(at, x)
        return old
