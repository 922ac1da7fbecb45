"""Writes the loop IR's vector loads and stores, with the best instructions of each SIMD level."""

from __future__ import annotations

from collections.abc import Callable

from raddle._compiler.cpu.llvm_writer import (
    POINTER,
    VOID,
    RawType,
    Value,
    Writer,
    integer,
    mangled,
    ramp,
    type_of,
    zeros,
)
from raddle._compiler.ir import DType, ops

_INT32, _INT64 = DType.INT32, DType.INT64
# The sizes of the elements that each SIMD level can move between any two lanes.
_PERMUTED_SIZES = {"avx2": (4,), "avx512": (4, 8)}


def in_memory(dtype: DType) -> DType:
    return DType.UINT8 if dtype is DType.BOOL else dtype


class VectorMemory:
    def __init__(self, out: Writer, level: str) -> None:
        self._out, self._level = out, level
        self._register_bytes = 64 if level == "avx512" else 32

    def first_lanes(self, count: Value | None, lanes: int) -> Value:
        out = self._out
        if count is None:
            return out.broadcast(integer(1, DType.BOOL), lanes)
        word = _INT32
        if lanes > 16:
            # The lane numbers fit in one register only as bytes.
            count = out.intrinsic_like("smin", count, integer(lanes))
            count = out.intrinsic_like("smax", count, integer(0))
            word = DType.INT8
        return out.op(ops.LESS, ramp(word, lanes), out.broadcast(out.cast(count, word), lanes))

    def count(self, mask: Value) -> Value:
        bits = self._out.define(RawType(f"i{mask.lanes}"), 0, f"bitcast {mask} to i{mask.lanes}")
        widening = "zext" if mask.lanes < 64 else "bitcast"
        return self._out.intrinsic_like("ctpop", self._out.convert(widening, bits, _INT64))

    def _has_masks(self, dtype: DType) -> bool:
        return self._level == "avx512" or (self._level == "avx2" and dtype.size >= 4)

    def _either(self, condition: Value, *sides: Callable[[], Value | None]) -> Value | None:
        """Runs the first side if the condition holds, and otherwise the second."""
        out, slot, result = self._out, None, None
        otherwise, end = out.label(), out.label()
        out.jump_unless(condition, otherwise)
        for side, following in zip(sides, (otherwise, end), strict=True):
            if result := side():
                slot = slot or out.alloca(result.type)
                out.store(slot, result)
            out.jump(end)
            out.start(following)
        return slot and result and out.load(slot, result.dtype, result.lanes)

    def _unless_full(
        self, dtype: DType, lanes: int, active: Value | None, *sides: Callable[[], Value | None]
    ) -> Value | None:
        """Without mask instructions, LLVM tests each lane, so a full vector gets its own branch."""
        whole, masked = sides
        if active is None:
            return whole()
        if self._has_masks(dtype):
            return masked()
        return self._either(self._out.op(ops.LESS_EQUAL, integer(lanes), active), whole, masked)

    def load(self, at: Value, dtype: DType, lanes: int, active: Value | None) -> Value:
        out = self._out

        def masked() -> Value:
            mask, name = self.first_lanes(active, lanes), f"masked.load.{mangled(dtype, lanes)}.p0"
            return out.intrinsic(
                name, dtype, lanes, at, integer(1, _INT32), mask, zeros(dtype, lanes)
            )

        result = self._unless_full(dtype, lanes, active, lambda: out.load(at, dtype, lanes), masked)
        assert result
        return result

    def store(self, at: Value, value: Value, active: Value | None) -> None:
        out, lanes = self._out, value.lanes
        assert isinstance(value.dtype, DType)

        def masked() -> None:
            name = f"masked.store.{mangled(value.dtype, lanes)}.p0"
            out.intrinsic(
                name, VOID, 0, value, at, integer(1, _INT32), self.first_lanes(active, lanes)
            )

        self._unless_full(value.dtype, lanes, active, lambda: out.store(at, value), masked)

    def _pointers(self, at: Value, indices: Value, scale: int) -> Value:
        out = self._out
        if scale not in (1, 2, 4, 8):
            indices = out.op(ops.MULTIPLY, indices, out.broadcast(integer(scale), indices.lanes))
            scale = 1
        return out.define(POINTER, indices.lanes, f"getelementptr i{8 * scale}, {at}, {indices}")

    def gather(
        self,
        at: Value,
        indices: Value,
        scale: int,
        dtype: DType,
        active: Value | None,
        extent: Value | None,
    ) -> Value:
        out, lanes = self._out, indices.lanes

        def gathered() -> Value:
            if self._level != "avx512":
                return self._gather_lane_by_lane(at, indices, scale, dtype, active)
            mask, pointers = self.first_lanes(active, lanes), self._pointers(at, indices, scale)
            name = f"masked.gather.{mangled(dtype, lanes)}.v{lanes}p0"
            return out.intrinsic(
                name, dtype, lanes, pointers, integer(1, _INT32), mask, zeros(dtype, lanes)
            )

        can_permute = dtype.size in _PERMUTED_SIZES.get(self._level, ())
        if extent is None or not can_permute or lanes < 8:
            return gathered()
        width = self._register_bytes // dtype.size
        is_short = out.op(ops.LESS_EQUAL, extent, integer(2 * width))
        result = self._either(is_short, lambda: self._permute(at, indices, dtype, extent), gathered)
        assert result
        return result

    def _gather_lane_by_lane(
        self, at: Value, indices: Value, scale: int, dtype: DType, active: Value | None
    ) -> Value:
        """Extracts indices, not addresses, so that gathers by the same indices share that work."""
        out, lanes = self._out, indices.lanes
        if active is not None:
            # Idle lanes repeat the first lane's index, so that the loads need no branches.
            first = self.shuffle(indices, indices, (0,) * lanes)
            indices = out.op(ops.SELECT, self.first_lanes(active, lanes), indices, first)
        result = zeros(dtype, lanes)
        for lane in range(lanes):
            index = out.define(indices.dtype, 0, f"extractelement {indices}, i32 {lane}")
            offset = out.op(ops.MULTIPLY, out.cast(index, _INT64), integer(scale))
            element = out.load(out.offset(at, offset), dtype)
            result = out.define(dtype, lanes, f"insertelement {result}, {element}, i32 {lane}")
        return result

    def _permute(self, at: Value, indices: Value, dtype: DType, extent: Value) -> Value:
        """Gathers from an array that fits in two registers, which is ten times faster."""
        out, width, lanes = self._out, self._register_bytes // dtype.size, indices.lanes
        word = _INT32 if dtype.size == 4 else _INT64
        low = self.load(at, word, width, extent)
        rest = out.op(ops.SUBTRACT, extent, integer(width))
        high = self.load(out.offset(at, self._register_bytes), word, width, rest)
        indices = out.cast(indices, word)
        parts = [
            self._pick(low, high, self.shuffle(indices, indices, range(first, first + width)))
            for first in range(0, lanes, width)
        ]
        joined = self.shuffle(parts[0], parts[-1], range(lanes))
        return joined if dtype is word else out.convert("bitcast", joined, dtype)

    def _pick(self, low: Value, high: Value, picks: Value) -> Value:
        """Chooses each lane from the lanes of two registers."""
        out, word, width = self._out, picks.dtype, picks.lanes
        if self._level == "avx512":
            name = f"x86.avx512.vpermi2var.{'d' if word is _INT32 else 'q'}.512"
            return out.intrinsic(name, word, width, low, picks, high)
        sides = (out.intrinsic("x86.avx2.permd", word, width, x, picks) for x in (low, high))
        is_low = out.op(ops.LESS, picks, out.broadcast(integer(width, _INT32), width))
        return out.op(ops.SELECT, is_low, *sides)

    def shuffle(self, a: Value, b: Value, picks: range | tuple[int, ...]) -> Value:
        listed = ", ".join(f"i32 {pick}" for pick in picks)
        mask = f"{type_of(_INT32, len(picks))} <{listed}>"
        return self._out.define(a.dtype, len(picks), f"shufflevector {a}, {b}, {mask}")

    def scatter(
        self, at: Value, indices: Value, scale: int, value: Value, active: Value | None
    ) -> None:
        lanes = value.lanes
        name = f"masked.scatter.{mangled(value.dtype, lanes)}.v{lanes}p0"
        pointers, mask = self._pointers(at, indices, scale), self.first_lanes(active, lanes)
        self._out.intrinsic(name, VOID, 0, value, pointers, integer(1, _INT32), mask)

    def compress(self, at: Value, value: Value, mask: Value) -> None:
        out = self._out
        if self._level == "avx512" and value.lanes >= 8:
            # LLVM miscompiles a compress that is wider than a register.
            for first in range(0, value.lanes, 8):
                part, kept = (self.shuffle(x, x, range(first, first + 8)) for x in (value, mask))
                name, empty = "x86.avx512.mask.compress.v8i64", zeros(_INT64, 8)
                out.store(at, out.intrinsic(name, _INT64, 8, part, empty, kept))
                at = out.offset(at, out.op(ops.MULTIPLY, self.count(kept), integer(_INT64.size)))
            return
        for lane in range(value.lanes):
            out.store(at, out.define(value.dtype, 0, f"extractelement {value}, i32 {lane}"))
            is_kept = out.define(DType.BOOL, 0, f"extractelement {mask}, i32 {lane}")
            at = out.offset(at, out.op(ops.SELECT, is_kept, integer(_INT64.size), integer(0)))
