"""Writes ``Let`` statements: arithmetic, comparisons, and calls of math functions."""

from __future__ import annotations

from raddle._compiler.cpu import context
from raddle._compiler.cpu.casts import cast_vector_on_avx2
from raddle._compiler.cpu.division import divide_vectors
from raddle._compiler.cpu.llvm_writer import POINTER, Value, Writer, integer
from raddle._compiler.cpu.masks import Masks
from raddle._compiler.cpu.variables import Strided, Variables
from raddle._compiler.ir import Const, DType, Let, Op, ops

# The number of bytes that a math loop processes in one step, by SIMD level. Other levels take 16.
_STEP_BYTES = {"avx512": 64, "avx2": 32}
# The math loops that process 64 bytes in one step at every SIMD level.
_ALWAYS_WIDE = ("exp", "log", "erf")
# A buffer for one operand of a math loop. The largest operand has 16 lanes of float64.
_BUFFER = "<128 x i8>"


class Operations:
    def __init__(self, out: Writer, variables: Variables, masks: Masks, level: str) -> None:
        self._out, self._variables, self._masks, self._level = out, variables, masks, level
        self._buffers = [out.alloca(_BUFFER) for _ in range(2)]

    def let(self, let: Let) -> None:
        out, variables = self._out, self._variables
        result = self._result(let)
        if let in variables.uniformity.masked_assignments:
            result = out.broadcast(result, variables.lanes)
            result = out.op(ops.SELECT, self._masks.active(), result, variables.value(let.target))
        variables.assign(let.target, result)

    def _result(self, let: Let) -> Value:
        out, variables, op = self._out, self._variables, let.op
        if op in (ops.LESS, ops.LESS_EQUAL):
            return self.compare(op, *map(variables.strided, let.operands))
        if op is ops.EQUAL and {*map(variables.uniformity.stride, let.operands)} == {0, 1}:
            a, b = sorted(map(variables.strided, let.operands), key=lambda x: x.stride == 1)
            return self._masks.only_lane(out.op(ops.SUBTRACT, a.value, b.value))
        is_scalar = not variables.lanes_of(let.target) or variables.uniformity.is_uniform(
            *let.operands
        )
        operands = [variables.value(x) if is_scalar else variables.vector(x) for x in let.operands]
        if let.is_math_call:
            table = context.read(out, "math", POINTER)
            return call_math(out, op, operands, table, self._buffers, self._level)
        if op is ops.CAST and not is_scalar and self._level == "avx2":
            return cast_vector_on_avx2(out, self._masks, operands[0], let.target.dtype)
        if op is ops.CAST:
            return out.cast(operands[0], let.target.dtype)
        if op is ops.BITCAST:
            return out.convert("bitcast", operands[0], let.target.dtype)
        if op is ops.UNCHECKED_DIVIDE and not is_scalar:
            divisor = let.operands[1]
            # LLVM divides narrow integers by a constant with vector multiplications.
            if divisor.dtype.size == 8 or not isinstance(divisor, Const):
                return divide_vectors(out, self._masks, operands[0], operands[1], self._level)
        result = out.op(op, *operands)
        return result if operands[0].dtype is DType.BOOL else out.keep_wide(result)

    def compare(self, op: Op, a: Strided, b: Strided) -> Value:
        """Computes ``a < b`` or ``a <= b``. The result is a scalar if both operands are uniform."""
        out = self._out
        if a.stride == b.stride == 0:
            return out.op(op, a.value, b.value)
        if {a.stride, b.stride} != {0, 1}:
            return out.keep_wide(out.op(op, self._variables.vector(a), self._variables.vector(b)))
        # A comparison such as `i < n`, of a consecutive value with a uniform one, has one result in
        # the first few lanes and the opposite in the rest. Counting those lanes with scalar
        # arithmetic avoids vectors of int64.
        is_left_consecutive = a.stride == 1
        consecutive, bound = (a, b) if is_left_consecutive else (b, a)
        count = out.intrinsic_like("ssub.sat", bound.value, consecutive.value)
        if (op is ops.LESS_EQUAL) == is_left_consecutive:
            count = out.intrinsic_like("sadd.sat", count, integer(1))
        leading = self._masks.lanes_below(count)
        return leading if is_left_consecutive else out.logical_not(leading)


def call_math(
    out: Writer, op: Op, operands: list[Value], table: Value, buffers: list[Value], level: str
) -> Value:
    """Calls the operation's loop, from the launcher's table, on two buffers on the stack."""
    dtype, lanes = operands[0].dtype, operands[0].lanes
    assert isinstance(dtype, DType)
    assert op.entry
    assert op.entry.loop_index is not None
    # A short operand is repeated to fill one whole step of the loop, whose tail code is slower.
    step_bytes = 64 if op.name in _ALWAYS_WIDE else _STEP_BYTES.get(level, 16)
    count = max(lanes, step_bytes // dtype.size)
    for buffer, x in zip(buffers, operands, strict=False):
        for first in range(0, count, lanes or count):
            out.store(out.offset(buffer, first * dtype.size), out.broadcast(x, count))

    index = 2 * op.entry.loop_index + (dtype is DType.FLOAT64)
    loop, (a, b) = out.load(out.offset(table, 8 * index), POINTER), buffers
    # A loop may overwrite its operand only with results of the same size.
    results = out.alloca(_BUFFER) if op.entry.returns_bool else a
    out.emit(f"call void {loop.name}({results}, {a}, {b}, i64 {count})")
    return out.load_element(results, DType.BOOL if op.entry.returns_bool else dtype, lanes)
