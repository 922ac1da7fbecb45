"""Lowers ``rd.group.sum``, ``max``, ``min`` and ``cumsum`` to shared arrays and barriers.

Each work-item writes its value to a slot of its own, and the slots are folded in the order that
``ir.fold_order`` defines. Between calls every slot holds the operation's identity, so a work-item
that has returned contributes nothing. Such a work-item cannot help either, so the work goes to
whichever are still running.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

from raddle._compiler import ir
from raddle._compiler.frontend import intrinsics
from raddle._compiler.frontend.builder import Builder
from raddle._compiler.frontend.scalars.accesses import as_number
from raddle._compiler.frontend.scalars.complex_numbers import Complex
from raddle._compiler.frontend.scalars.conversions import cast, unchecked_cast
from raddle._compiler.frontend.scalars.scratch_arrays import declare
from raddle._compiler.frontend.scalars.trusted_code import TrustedCode, Value
from raddle._compiler.frontend.small_arrays import as_numbers, from_numbers, is_array
from raddle._compiler.frontend.values import INDEX, Number, Type, View
from raddle._compiler.ir import AccessKind, Const, DType, Op, Space, ops
from raddle._compiler.ir.fold_order import CUMSUM_CHAIN_LENGTH, SUM_CHAINS
from raddle._compiler.passes.intervals import MAX_GROUP_SIZE
from raddle._compiler.reading.errors import LoweringError

# Each element of an array is folded by itself, with barriers of its own.
_MOST_ELEMENTS = 16
_OPS = {"sum": ops.ADD, "cumsum": ops.ADD, "max": ops.MAXIMUM, "min": ops.MINIMUM}


def _lower(name: str, builder: Builder, value: Any, /) -> Any:
    if is_array(builder, value):
        elements, shape = as_numbers(builder, value, _MOST_ELEMENTS)
        return from_numbers(builder, [_lower(name, builder, x) for x in elements], shape)
    if isinstance(value, Complex):
        if _OPS[name] is not ops.ADD:
            raise LoweringError(f"rd.group.{name} needs real numbers; pass abs(z) or z.real")
        return Complex(*(_lower(name, builder, x) for x in value.parts))
    x = as_number(builder, value)
    x = cast(builder, x, Type(x.dtype))
    return _sum(builder, name, x) if _OPS[name] is ops.ADD else _extreme(builder, name, x)


def _sum(builder: Builder, name: str, x: Number) -> Number:
    is_unsigned = x.dtype.is_integer and not x.dtype.is_signed
    result = x.type if x.dtype.is_float else Type(DType.UINT64 if is_unsigned else DType.INT64)
    term = unchecked_cast(builder, x, Type(result.storage))
    return unchecked_cast(builder, _fold(builder, name, term), result)


def _extreme(builder: Builder, name: str, x: Number) -> Number:
    """Folds integers only: a float becomes a key of the same order, and a NaN the winning key."""
    if not x.dtype.is_float:
        wide = x.type if x.dtype.size >= 4 else Type(DType.INT32)
        extreme = _fold(builder, name, unchecked_cast(builder, x, wide))
        return unchecked_cast(builder, extreme, x.type)
    code, storage = TrustedCode(builder), x.type.storage
    signed = DType.INT32 if storage is DType.FLOAT32 else DType.INT64

    def flipped_if_negative(bits: Number) -> Number:
        sign = code.op(ops.RIGHT_SHIFT, bits, signed.bits - 1)
        return code.op(ops.XOR, bits, code.op(ops.AND, sign, signed.bounds[1]))

    key = flipped_if_negative(code.convert(x, signed, ops.BITCAST))
    winner = Number(Const(signed.bounds[name == "max"], signed), key.type)
    key = builder.let(ops.SELECT, key.type, code.op(ops.EQUAL, x, x), key, winner)
    bits = flipped_if_negative(_fold(builder, name, key))
    return Number(code.convert(bits, storage, ops.BITCAST).operand, x.type)


def _fold(builder: Builder, name: str, x: Number) -> Number:
    # Calls of one kind share their arrays. `facts` outlives an attempt, and the arrays do not.
    key = _Folder, name, x.dtype
    folder: _Folder | None = builder.facts.get(key)
    if folder is None or folder.builder is not builder:
        kind = _CpuFolder if builder.device == "cpu" else _GpuFolder
        with builder.into(builder.prologue):
            folder = builder.facts[key] = kind(builder, name, x.dtype)
    return folder.fold(x)


def _identity(op: Op, dtype: DType) -> Const:
    if op is ops.ADD:
        return Const(-0.0 if dtype.is_float else 0, dtype)
    return Const(dtype.bounds[op is ops.MINIMUM], dtype)


class _Folder:
    """The arrays of one operation and dtype. The constructor writes the code that sets them up."""

    def __init__(self, builder: Builder, name: str, dtype: DType) -> None:
        self.builder, self._code, self._name = builder, TrustedCode(builder), name
        self._op, self._dtype, self._is_scan = _OPS[name], dtype, name == "cumsum"
        self._identity = Number(_identity(self._op, dtype), Type(dtype))
        # The launcher refuses a group that is empty or too large, so any size will do for those.
        axes = range(builder.kernel.ndim)
        given = (Number(ir.GROUP_SIZES[axis], INDEX) for axis in axes)
        sizes = [builder.launch_value(x, MAX_GROUP_SIZE) or 1 for x in given]
        self._size = min(math.prod(sizes), MAX_GROUP_SIZE)
        self._ids = [(Number(ir.Id(ir.IdKind.LOCAL, axis), INDEX), sizes[axis]) for axis in axes]
        self._width = min(CUMSUM_CHAIN_LENGTH, self._size) if self._is_scan else SUM_CHAINS
        self._rows = -(-self._size // self._width)
        self._slots = self._array(self._rows * self._width)
        self._results = self._array(self._rows * self._width if self._is_scan else 1)
        self._set_up()

    def _set_up(self) -> None:
        raise NotImplementedError

    def fold(self, x: Number) -> Number:
        raise NotImplementedError

    def _array(self, length: int, dtype: DType | None = None) -> View:
        return declare(self.builder, Space.SHARED, [length], dtype or self._dtype)

    def _own_position(self) -> Number:
        *faster, (position, _) = self._ids
        for local_id, size in reversed(faster):
            position = self._code.position(position, size, local_id)
        return position

    def _barrier(self) -> None:
        barrier = ir.Barrier(f"rd.group.{self._name}", position=self.builder.position)
        self.builder.body.append(barrier)

    def _take(self, total: Number, at: Number) -> None:
        """Folds a slot into a total, and resets the slot."""
        code = self._code
        code.assign(total, code.op(self._op, total, code.load(self._slots, at)))
        code.store(self._slots, at, self._identity)


class _CpuFolder(_Folder):
    """One thread runs a group's SIMD batches in turn, so the first to resume folds for them all."""

    def _set_up(self) -> None:
        code, own = self._code, self._own_position()
        self._folds_done = self._array(1, DType.INT32)
        code.store(self._slots, own, self._identity)
        if self._size < self._rows * self._width:
            with code.loop(self._size, self._rows * self._width) as at:
                code.store(self._slots, at, self._identity)

    def fold(self, x: Number) -> Number:
        code = self._code
        code.store(self._slots, self._own_position(), x)
        done = code.load(self._folds_done, 0)
        self._barrier()
        with code.only_if(code.op(ops.EQUAL, code.load(self._folds_done, 0), done)):
            code.store(self._folds_done, 0, code.op(ops.ADD, done, 1))
            if self._is_scan:
                self._scan()
            else:
                arrays = self._slots.array, self._results.array
                identity, position = _identity(self._op, self._dtype), self.builder.position
                self.builder.body.append(ir.Fold(self._op, *arrays, identity, position=position))
        return code.load(self._results, self._own_position() if self._is_scan else 0)

    def _scan(self) -> None:
        code = self._code
        earlier = code.copy(self._identity)
        with code.loop(0, self._rows) as row:
            total = code.copy(self._identity)
            with code.loop(0, self._width) as column:
                at = code.position(row, self._width, column)
                self._take(total, at)
                code.store(self._results, at, code.op(ops.ADD, earlier, total))
            code.assign(earlier, code.op(ops.ADD, earlier, total))


class _GpuFolder(_Folder):
    """The first running work-item of each chain folds it, and then all combine the totals."""

    def _set_up(self) -> None:
        chains = self._rows if self._is_scan else SUM_CHAINS
        self._totals, self._leaders = self._array(chains), self._array(chains, DType.INT32)
        self._fill(self._slots, self._rows * self._width, self._identity)
        self._fill(self._totals, chains, self._identity)
        self._fill(self._leaders, chains, MAX_GROUP_SIZE)
        self._barrier()

    def _fill(self, array: View, length: int, value: Value) -> None:
        with self._code.loop(self._own_position(), length, self._size) as at:
            self._code.store(array, at, value)

    def fold(self, x: Number) -> Number:
        code, own = self._code, self._own_position()
        narrow = code.convert(own, DType.UINT32)
        chain = code.op(ops.FLOOR_DIVIDE if self._is_scan else ops.REMAINDER, narrow, self._width)
        chain, candidate = code.convert(chain, DType.INT64), code.convert(own, DType.INT32)
        code.store(self._slots, own, x)
        code.access(AccessKind.ATOMIC_MIN, self._leaders, chain, candidate)
        self._barrier()
        leads = code.op(ops.EQUAL, code.load(self._leaders, chain), candidate)
        with code.only_if(leads):
            self._fold_chain(chain)
        self._barrier()
        with code.only_if(leads):
            code.store(self._leaders, chain, MAX_GROUP_SIZE)
        result = self._scanned(chain, own) if self._is_scan else self._folded_totals()
        self._barrier()
        with code.only_if(leads):
            code.store(self._totals, chain, self._identity)
        return result

    def _fold_chain(self, chain: Number) -> None:
        code = self._code
        total = code.copy(self._identity)
        with code.loop(0, self._width if self._is_scan else self._rows) as nth:
            row, column = (chain, nth) if self._is_scan else (nth, chain)
            at = code.position(row, self._width, column)
            self._take(total, at)
            if self._is_scan:
                code.store(self._results, at, total)
        code.store(self._totals, chain, total)

    def _scanned(self, chain: Number, own: Number) -> Number:
        code = self._code
        earlier = code.copy(self._identity)
        with code.loop(0, chain) as nth:
            code.assign(earlier, code.op(ops.ADD, earlier, code.load(self._totals, nth)))
        return code.op(ops.ADD, earlier, code.load(self._results, own))

    def _folded_totals(self) -> Number:
        totals = [self._code.load(self._totals, chain) for chain in range(SUM_CHAINS)]
        while half := len(totals) // 2:
            totals = [self._code.op(self._op, totals[n], totals[half + n]) for n in range(half)]
        return totals[0]


LOWERINGS: dict[Any, Callable[..., Any]] = {
    getattr(intrinsics.group, name): functools.partial(_lower, name) for name in _OPS
}
