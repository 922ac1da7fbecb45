"""Writes the compiler's own loops and accesses, which need no checks and no promotion."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from raddle._compiler import ir
from raddle._compiler.frontend.builder import Builder
from raddle._compiler.frontend.values import INDEX, Number, Type, View
from raddle._compiler.ir import AccessKind, Const, DType, Op, ops

# An int stands for a constant of the type that its place needs.
Value = Number | int


def _typed(x: Value, dtype: DType) -> Number:
    return x if isinstance(x, Number) else Number(Const(x, dtype), Type(dtype))


class TrustedCode:
    def __init__(self, builder: Builder) -> None:
        self._builder = builder

    def op(self, op: Op, a: Number, b: Value) -> Number:
        dtype = a.operand.dtype
        result = DType.BOOL if op.signature.result is DType.BOOL else dtype
        return self._builder.let(op, Type(result), a, _typed(b, dtype))

    def position(self, row: Number, width: Value, column: Value) -> Number:
        """Returns ``row * width + column``."""
        return self.op(ops.ADD, self.op(ops.MULTIPLY, row, width), column)

    def convert(self, x: Number, to: DType, op: Op = ops.CAST) -> Number:
        if x.operand.dtype is to:
            return Number(x.operand, Type(to))
        return self._builder.let(op, Type(to), x)

    def copy(self, x: Number) -> Number:
        """Returns a new variable, which ``assign`` may change."""
        return self._builder.let(ops.COPY, x.type, x)

    def assign(self, target: Number, x: Number) -> None:
        assert isinstance(target.operand, ir.Var)
        position = self._builder.position
        self._builder.body.append(ir.Let(target.operand, ops.COPY, (x.operand,), position=position))

    def access(self, kind: AccessKind, view: View, index: Value, *values: Value) -> Number:
        """Accesses an element of a 1-d array. The index must be inside it, and not negative."""
        builder, array = self._builder, view.array
        old, indices = builder.variable(array.dtype), (_typed(index, DType.INT64).operand,)
        operands = tuple(_typed(x, array.dtype).operand for x in values)
        target = None if kind is AccessKind.STORE else old
        fields = kind, array, indices, operands, target, None, frozenset([0])
        builder.body.append(ir.Access(*fields, position=builder.position))
        return Number(old, Type(array.dtype))

    def load(self, view: View, index: Value) -> Number:
        return self.access(AccessKind.LOAD, view, index)

    def store(self, view: View, index: Value, value: Value) -> None:
        self.access(AccessKind.STORE, view, index, value)

    @contextlib.contextmanager
    def only_if(self, condition: Number) -> Iterator[None]:
        branch = ir.If(condition.operand, [], [], position=self._builder.position)
        with self._builder.into(branch.then):
            yield
        self._builder.body.append(branch)

    @contextlib.contextmanager
    def loop(self, start: Value, stop: Value, step: int = 1) -> Iterator[Number]:
        """Yields the counter of a loop over ``range(start, stop, step)``."""
        builder = self._builder
        bounds = (_typed(x, DType.INT64).operand for x in (start, stop, step))
        first, last, stride = bounds
        counter = builder.variable(DType.INT64, "counter")
        loop = ir.For(counter, first, last, stride, [], position=builder.position)
        with builder.into(loop.body):
            yield Number(counter, INDEX)
        builder.body.append(loop)
