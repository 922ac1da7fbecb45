"""Divides vectors of integers, for which no processor has an instruction.

The truncated float64 quotient is exact if the dividend is below 2**52. A quotient that is not whole
lies at least ``1 / divisor`` from any integer, and the rounding error is less than that.
"""

from __future__ import annotations

from raddle._compiler.cpu.llvm_writer import Value, Writer, integer
from raddle._compiler.cpu.masks import Masks
from raddle._compiler.ir import DType, ops


def divide_vectors(out: Writer, masks: Masks, a: Value, b: Value, level: str) -> Value:
    """Writes ``UNCHECKED_DIVIDE``. Each lane divides separately only if an operand is too large."""
    dtype, lanes = a.dtype, a.lanes
    assert isinstance(dtype, DType)
    if dtype.size < 8:
        return _through_floats(out, a, b)

    def fits(x: Value, bits: int) -> Value:
        """Whether ``abs(x)`` is below ``2**bits``."""
        largest = 2**bits - 1
        if dtype.is_signed:
            x, largest = out.op(ops.ADD, x, out.broadcast(integer(largest), lanes)), 2 * largest
        return out.is_below_unsigned(x, out.broadcast(integer(largest + 1), lanes))

    # AVX2 converts only 32-bit integers to floats.
    is_narrowed = level == "avx2"
    is_exact = out.op(ops.AND, fits(a, 31), fits(b, 31)) if is_narrowed else fits(a, 52)
    is_exact = out.op(ops.OR, masks.freeze(is_exact), out.logical_not(masks.active()))
    slot, separately, done = out.alloca(a.type), out.label(), out.label()
    out.jump_unless(masks.all(is_exact), separately)
    operands = (out.cast(x, DType.INT32 if is_narrowed else dtype) for x in (a, b))
    out.store(slot, out.cast(_through_floats(out, *operands), dtype))
    out.jump(done)
    out.start(separately)
    out.store(slot, out.op(ops.UNCHECKED_DIVIDE, a, b))
    out.start(done)
    return out.load(slot, dtype, lanes)


def _through_floats(out: Writer, a: Value, b: Value) -> Value:
    assert isinstance(a.dtype, DType)
    real = DType.FLOAT32 if a.dtype.size <= 2 else DType.FLOAT64
    quotient = out.op(ops.DIVIDE, out.cast(a, real), out.cast(b, real))
    result = out.convert("fptosi" if a.dtype.is_signed else "fptoui", quotient, a.dtype)
    # The quotient of an idle lane may not fit.
    return out.define(a.dtype, a.lanes, f"freeze {result}")
