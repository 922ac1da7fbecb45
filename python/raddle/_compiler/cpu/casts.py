"""Converts between vectors of floats and of int64, for which AVX2 has no instruction.

LLVM would convert each lane separately. Most such integers are indices, which fit 32 bits.
"""

from __future__ import annotations

from raddle._compiler.cpu.llvm_writer import Value, Writer, constant
from raddle._compiler.cpu.masks import Masks
from raddle._compiler.ir import Const, DType, ops


def cast_vector_on_avx2(out: Writer, masks: Masks, x: Value, to: DType) -> Value:
    """Gives the result of ``Writer.cast`` in each active lane."""

    def splat(value: float, dtype: DType) -> Value:
        return out.broadcast(constant(Const(value, dtype)), x.lanes)

    source = x.dtype
    assert isinstance(source, DType)
    if source is DType.INT64 and to is DType.FLOAT64:
        # Adding 2**63 makes the number unsigned. Each half then fills the low bits of a float, and
        # only the last addition rounds.
        high = out.op(ops.UNCHECKED_RIGHT_SHIFT, out.cast(x, DType.UINT64), splat(32, source))
        high = out.op(ops.XOR, high, splat(0x4530_0000_8000_0000, source))
        low = out.op(ops.AND, x, splat(0xFFFF_FFFF, source))
        low = out.op(ops.OR, low, splat(0x4330_0000_0000_0000, source))
        high, low = (out.convert("bitcast", half, to) for half in (high, low))
        return out.op(ops.ADD, out.op(ops.SUBTRACT, high, splat(2.0**84 + 2**63 + 2**52, to)), low)
    if source is DType.INT64 and to.is_float:
        narrow = out.cast(x, DType.INT32)
        fits = out.op(ops.EQUAL, out.cast(narrow, source), x)
    elif source.is_float and to is DType.INT64:
        # The conversion of an idle lane may be undefined.
        narrow = out.freeze(out.convert("fptosi", x, DType.INT32))
        fits = out.op(ops.LESS, out.op(ops.ABS, x), splat(2.0**31, source))
    else:
        return out.cast(x, to)
    result, separately, done = out.cast(narrow, to), out.label(), out.label()
    slot = out.alloca(result.type)
    out.store(slot, result)
    is_needed = masks.any(
        out.op(ops.AND, masks.active(), out.logical_not(masks.freeze(out.keep_wide(fits))))
    )
    out.jump_unless(out.logical_not(is_needed), separately, is_rare=True)
    out.jump(done)
    out.start(separately)
    out.store(slot, out.cast(x, to))
    out.start(done)
    return out.load(slot, to, x.lanes)
