"""The CPU's values and accesses. Code only ever runs with at least one active lane."""

from __future__ import annotations

from raddle._compiler.cpu import outlining as llvm_parts
from raddle._compiler.cpu.llvm_writer import Value, Writer, constant, integer, mangled, type_of
from raddle._compiler.cpu.vectorization import Plan, consecutive_axis, index_loads
from raddle._compiler.ir import nodes as ir
from raddle._compiler.ir.nodes import (
    SIZES,
    Access,
    Argument,
    Const,
    Id,
    Operand,
    Var,
    is_float,
    is_signed,
)

# The slots of `Work`, in crates/raddle-cpu/src/native.rs.
WORK = {
    "start": 0,
    "end": 1,
    "row": 2,
    "group": 4,
    "resume": 7,
    "state": 8,
    "shared": 9,
    "math": 10,
    "poll": 11,
    "countdown": 12,
    "fault": 13,
}


# How far ahead to fetch: in bytes along a row, and in indices for an array beyond the cache's size.
STREAM_AHEAD, INDEX_AHEAD, CACHED_BYTES = 1536, 32, 1 << 19


class Memory(Writer):
    def __init__(self, kernel: ir.Kernel, plan: Plan) -> None:
        super().__init__()
        self.kernel, self.lanes, self.flow = kernel, plan.lanes, plan.flow
        self.is_long = llvm_parts.is_long(kernel)
        # These are read before the work-items start, so that every place can use them.
        self.known: dict[Operand, Value] = {}
        self.starts: dict[str, Value] = {}
        self._slots: dict[Var, Value] = {}
        self._index_loads = index_loads(kernel) if self.lanes == 1 else {}
        self.mask_slot = self.slot(type_of("bool", self.lanes), "mask")

    def work(self, name: str, nth: int = 0) -> Value:
        return self.offset(Value("%work", "ptr"), 8 * (WORK[name] + nth))

    def lanes_of(self, variable: Operand) -> int:
        return self.lanes if self.flow.step(variable) is None else 0

    def slot_of(self, variable: Var) -> Value:
        if variable not in self._slots:
            self._slots[variable] = self.slot(
                type_of(variable.dtype, self.lanes_of(variable)), variable.name
            )
        return self._slots[variable]

    def value(self, operand: Operand) -> Value:
        """A vector if it varies, and otherwise the first lane's."""
        if isinstance(operand, Const):
            return constant(operand)
        if isinstance(operand, Argument | Id):
            return self.known[operand]
        return self.load(self.slot_of(operand), operand.dtype, self.lanes_of(operand))

    def vector(self, operand: Operand) -> Value:
        x, step = self.value(operand), self.flow.step(operand)
        if x.lanes:
            return x
        first = self.splat(x, self.lanes)
        return self.op("add", first, self.ramp("int64", self.lanes, step)) if step else first

    def assign(self, target: Var, x: Value) -> None:
        self.store(
            self.slot_of(target),
            self.splat(x, self.lanes) if self.lanes_of(target) > x.lanes else x,
        )

    def mask(self) -> Value:
        return self.load(self.mask_slot, "bool", self.lanes)

    def bits(self, mask: Value) -> Value:
        return self.get(f"i{self.lanes}", 0, f"bitcast {mask} to i{self.lanes}")

    def first_lane(self, bits: Value) -> Value:
        """The number of the lowest bit that is set. There must be one."""
        lane = self.intrinsic(f"cttz.{bits.dtype}", bits.dtype, 0, bits, integer(1, "bool"))
        return self.convert("zext", lane, "int64")

    def any(self, mask: Value) -> Value:
        return self.op("not_equal", self.bits(mask), integer(0, f"i{self.lanes}"))

    def all(self, mask: Value) -> Value:
        return self.op("equal", self.bits(mask), integer(-1, f"i{self.lanes}"))

    def inverse(self, mask: Value) -> Value:
        true = integer(1, "bool")
        return self.op("xor", mask, self.splat(true, mask.lanes) if mask.lanes else true)

    def lanes_below(self, count: Value) -> Value:
        clamped = self.intrinsic(
            "smin.i64",
            "int64",
            0,
            self.intrinsic("smax.i64", "int64", 0, count, integer(0)),
            integer(self.lanes),
        )
        return self.op(
            "less",
            self.ramp("int8", self.lanes),
            self.splat(self.cast(clamped, "int8"), self.lanes),
        )

    def read(self, at: Value, dtype: str, lanes: int = 0) -> Value:
        """A bool in memory is a byte, which may have any value."""
        return self.cast(self.load(at, "uint8" if dtype == "bool" else dtype, lanes), dtype)

    def in_memory(self, x: Value) -> Value:
        return self.cast(x, "uint8") if x.dtype == "bool" else x

    def access(self, access: Access) -> None:
        array, flow = access.array, self.flow
        at, varying = self.starts[array.name], []
        if access in self._index_loads:
            self._look_ahead(access)
        for axis, index in enumerate(access.indices):
            if flow.is_uniform(index):
                at = self._advance(at, access, axis, self.value(index))
            else:
                varying.append(axis)

        is_plain, along = access.op in ("load", "store"), consecutive_axis(access, flow)
        is_shared = (
            is_plain and not varying and array.space != "local" and flow.is_uniform(*access.values)
        )
        if self.lanes == 1 or is_shared:
            old = self._element(access, at, [*map(self.value, access.values)])
            if access.target:
                self.assign(access.target, old)
        elif along is not None or (is_plain and not varying and array.space == "local"):
            self._consecutive(access, at, along)
        else:
            self._each_lane(access, at, varying)

    def _advance(self, at: Value, access: Access, axis: int, index: Value) -> Value:
        length, stride = (
            self.value(access.array.shape[axis]),
            self.value(access.array.strides[axis]),
        )
        position = self.op(
            "select", self.op("less", index, integer(0)), self.op("add", index, length), index
        )
        if access.check is not None:
            # A row's index is best left without branches, so that it can leave the loop. Any other
            # is tried as it is first, since a negative one is huge without its sign.
            is_row = axis + 1 < len(access.indices) and self.flow.is_uniform(access.indices[axis])
            slot, done = self.slot("i64"), self.label()
            for candidate in [position] if is_row else [index, position]:
                otherwise = self.label()
                self.store(slot, candidate)
                self.jump_unless(
                    self.op("less", self.cast(candidate, "uint64"), length), otherwise, True
                )
                self.jump(done)
                self.start(otherwise)
            self.store(self.work("fault"), index)
            self.store(self.work("fault", 1), length)
            self.end(f"ret i32 {-2 - access.check - axis}")
            self.start(done)
            position = self.load(slot, "int64")
        if access.array.space == "local":
            stride = self.op("multiply", stride, integer(self.lanes))
        return self.offset(at, self.op("multiply", position, stride))

    def _consecutive(self, access: Access, base: Value, axis: int | None) -> None:
        """One check covers all lanes. A local array has each element once for every lane."""
        dtype, lanes, at = access.array.dtype, self.lanes, base
        edge, partial, slow, done = (self.label() for _ in range(4))
        # Few processors move bytes under a mask.
        can_mask, name = SIZES[dtype] >= 4, f"{mangled(dtype, lanes)}.p0"
        x = None if access.target else self.in_memory(self.vector(access.values[0]))
        if axis is not None:
            first, length = self.value(access.indices[axis]), self.value(access.array.shape[axis])
            at = self.offset(base, self.op("multiply", first, integer(SIZES[dtype])))
            room = self.intrinsic("usub.sat.i64", "uint64", 0, length, integer(lanes - 1))
            self.jump_unless(self.op("less", self.cast(first, "uint64"), room), edge, True)
            if access.array.space == "global":
                for line in range(0, lanes * SIZES[dtype], 64):
                    self.prefetch(self.offset(at, STREAM_AHEAD + line))
        if x:
            self.jump_unless(self.all(self.mask()), partial)
            self.store(at, x)
        elif access.target:
            self.assign(access.target, self.read(at, dtype, lanes))
        self.jump(done)

        self.start(edge)
        if self.is_long and axis is not None:
            self.jump(slow)
        elif axis is not None and can_mask:
            self.jump_unless(self.op("less", self.cast(first, "uint64"), length), slow)
            beyond = self.inverse(self.lanes_below(self.op("subtract", length, first)))
            self.jump_unless(self.inverse(self.any(self.op("and", self.mask(), beyond))), slow)
        self.start(partial)
        if can_mask:
            where = at, integer(1, "int32"), self.mask()
            if x:
                self.intrinsic(f"masked.store.{name}", "void", 0, x, *where)
            elif access.target:
                zeros = Value("zeroinitializer", dtype, lanes)
                self.assign(
                    access.target,
                    self.intrinsic(f"masked.load.{name}", dtype, lanes, *where, zeros),
                )
            self.jump(done)
        self.start(slow)
        if self.is_long and axis is not None:
            self._call_edge_function(access, base, axis, x)
        else:
            self._each_lane(access, base, [] if axis is None else [axis])
        self.start(done)

    def _call_edge_function(self, access: Access, base: Value, axis: int, x: Value | None) -> None:
        dtype, room, done = access.array.dtype, self.slot(f"[{self.lanes} x i64]"), self.label()
        name, text = llvm_parts.edge_function(
            access.op, dtype, access.check is not None, 8 * WORK["fault"]
        )
        self.declarations |= {text: None, "declare i64 @llvm.cttz.i64(i64, i1)": None}
        self.store(room, x or Value("zeroinitializer", "uint8", self.lanes * SIZES[dtype]))
        first, length = self.value(access.indices[axis]), self.value(access.array.shape[axis])
        mask = self.convert("zext", self.bits(self.mask()), "int64")
        call = f"call i1 {name}(ptr %work, {base}, {first}, {length}, {mask}, {room})"
        self.jump_unless(self.inverse(self.get("bool", 0, call)), done)
        self.end(f"ret i32 {-2 - (access.check or 0) - axis}")
        self.start(done)
        if access.target:
            self.assign(access.target, self.read(room, dtype, self.lanes))

    def _look_ahead(self, access: Access) -> None:
        """For ``x[ids[k]]``, fetches the element that a later ``k`` will want, if ``x`` is
        large."""
        source, done = self._index_loads[access], self.label()
        ids, array = source.array, access.array
        stride = self.value(array.strides[0])
        extent = self.op("multiply", self.value(array.shape[0]), stride)
        self.jump_unless(self.op("less", integer(CACHED_BYTES), extent), done)
        later = self.op("add", self.value(source.indices[0]), integer(INDEX_AHEAD))
        self.jump_unless(
            self.op("less", self.cast(later, "uint64"), self.value(ids.shape[0])), done
        )
        at = self.offset(
            self.starts[ids.name], self.op("multiply", later, self.value(ids.strides[0]))
        )
        index = self.cast(self.load(at, ids.dtype), "int64")
        self.prefetch(self.offset(self.starts[array.name], self.op("multiply", index, stride)))
        self.start(done)

    def _each_lane(self, access: Access, base: Value, axes: list[int]) -> None:
        """Takes the active lanes one by one, in order."""
        dtype, lanes, bits_type = access.array.dtype, self.lanes, f"i{self.lanes}"
        operands = [*(access.indices[axis] for axis in axes), *access.values]
        spilled = [self.slot(f"[{lanes} x i64]") if self.lanes_of(x) else None for x in operands]
        for operand, room in zip(operands, spilled, strict=True):
            if room:
                self.store(room, self.in_memory(self.value(operand)))
        results, left, turn = self.slot(f"[{lanes} x i64]"), self.slot(bits_type), self.label()
        if access.target:
            # Idle lanes must hold some value, and a slow one such as a subnormal would not do.
            self.store(results, Value("zeroinitializer", "uint8", lanes * SIZES[dtype]))
        self.store(left, self.bits(self.mask()))

        self.start(turn)
        bits = self.load(left, bits_type)
        lane = self.first_lane(bits)

        def own(room: Value, dtype: str) -> Value:
            return self.offset(room, self.op("multiply", lane, integer(SIZES[dtype])))

        def of_lane(operand: Operand, room: Value | None) -> Value:
            if room:
                return self.read(own(room, operand.dtype), operand.dtype)
            step = self.flow.step(operand)
            return (
                self.op("add", self.value(operand), self.op("multiply", lane, integer(step)))
                if step
                else self.value(operand)
            )

        numbers = [*map(of_lane, operands, spilled)]
        at = own(base, dtype) if access.array.space == "local" else base
        for axis, index in zip(axes, numbers, strict=False):
            at = self._advance(at, access, axis, index)
        old = self._element(access, at, numbers[len(axes) :])
        if access.target:
            self.store(own(results, dtype), self.in_memory(old))
        rest = self.op("and", bits, self.op("subtract", bits, integer(1, bits_type)))
        self.store(left, rest)
        self.jump_unless(self.op("equal", rest, integer(0, bits_type)), turn)
        if access.target:
            self.assign(access.target, self.read(results, dtype, lanes))

    def _element(self, access: Access, at: Value, values: list[Value]) -> Value:
        op, dtype = access.op, access.array.dtype
        if op == "load":
            return self.read(at, dtype)
        x, bits = values[0], f"uint{8 * SIZES[dtype]}"
        if op == "store":
            self.store(at, self.in_memory(x))
            return x
        if op == "compare_exchange":
            new, expected = (self.convert("bitcast", value, bits) for value in values)
            pair = self.get(
                f"{{{type_of(bits)}, i1}}",
                0,
                f"cmpxchg {at}, {expected}, {new} monotonic monotonic",
            )
            return self.convert("bitcast", self.get(bits, 0, f"extractvalue {pair}, 0"), dtype)
        if access.array.space == "global":
            prefix = "f" if is_float(dtype) else "u" if op != "add" and not is_signed(dtype) else ""
            return self.get(
                dtype,
                0,
                f"atomicrmw {'xchg' if op == 'exchange' else prefix + op} {at}, {x} monotonic",
            )
        # A group runs on one thread, so its own memory needs no lock.
        old = self.load(at, dtype)
        if op in ("min", "max"):
            name = f"{op}num" if is_float(dtype) else f"{'s' if is_signed(dtype) else 'u'}{op}"
            x = self.intrinsic(f"{name}.{mangled(dtype, 0)}", dtype, 0, old, x)
        self.store(at, self.op("add", old, x) if op == "add" else x)
        return old
