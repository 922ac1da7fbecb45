"""Keeps each vector of bools in integer lanes as wide as the data's, where -1 means true.

Without AVX-512's mask registers, LLVM packs a vector of bools into narrow lanes and unpacks it
at every use. That can take longer than the arithmetic of a divergent loop.
"""

from __future__ import annotations

from raddle._compiler.cpu.llvm_writer import Scalar, Value, Writer, zeros
from raddle._compiler.ir import DType, Op, ops


class WideMaskWriter(Writer):
    """Gives callers ordinary vectors of bools, but computes and stores the wide form of each.

    LLVM deletes the ordinary forms that nothing uses.
    """

    def __init__(self, mask_dtype: DType) -> None:
        super().__init__()
        self.mask_dtype = mask_dtype
        self._wide: dict[Value, Value] = {}

    def load(self, at: Value, dtype: Scalar, lanes: int = 0) -> Value:
        if dtype is DType.BOOL and lanes > 1:
            return self._narrowed(super().load(at, self.mask_dtype, lanes))
        return super().load(at, dtype, lanes)

    def store(self, at: Value, value: Value) -> None:
        super().store(at, self._widened(value) if _is_mask(value) else value)

    def freeze(self, x: Value) -> Value:
        return (
            self._narrowed(super().freeze(self._widened(x))) if _is_mask(x) else super().freeze(x)
        )

    def op(self, op: Op, a: Value, *others: Value) -> Value:
        if not all(map(_is_mask, (a, *others))):
            return super().op(op, a, *others)
        if op is ops.SELECT:
            sides = (
                self.op(ops.AND, *pair)
                for pair in zip((a, self.logical_not(a)), others, strict=True)
            )
            return self.op(ops.OR, *sides)
        if op in (ops.AND, ops.OR, ops.XOR):
            return self._narrowed(super().op(op, *map(self._widened, (a, *others))))
        return super().op(op, a, *others)

    def keep_wide(self, x: Value) -> Value:
        if not _is_mask(x):
            return x
        real = DType.FLOAT32 if self.mask_dtype.size == 4 else DType.FLOAT64
        # The fence compiles to nothing, but hides the value's origin from the optimizer.
        bits = self.convert("bitcast", super().freeze(self._widened(x)), real)
        fenced = self.intrinsic_like("arithmetic.fence", bits)
        return self._narrowed(self.convert("bitcast", fenced, self.mask_dtype))

    def _widened(self, x: Value) -> Value:
        return self._wide.get(x) or self.convert("sext", x, self.mask_dtype)

    def _narrowed(self, wide: Value) -> Value:
        x = super().op(ops.LESS, wide, zeros(wide.dtype, wide.lanes))
        self._wide[x] = wide
        return x


def _is_mask(x: Value) -> bool:
    return x.dtype is DType.BOOL and x.lanes > 1
