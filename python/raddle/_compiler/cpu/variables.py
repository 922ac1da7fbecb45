"""Stores each variable of a SIMD batch.

A varying variable is a vector. A variable with a known lane stride, such as a uniform one, is a
scalar that holds the first lane's value.
"""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from raddle._compiler import ir
from raddle._compiler.cpu.llvm_writer import POINTER, Value, Writer, constant, ramp
from raddle._compiler.cpu.vectorization import Version
from raddle._compiler.ir import Const, DType, Operand, Var, ops
from raddle._compiler.ir.uniformity import LaneStride


class Strided(NamedTuple):
    """The values of all lanes: a vector if ``stride`` is None, or else the first lane's value."""

    value: Value
    stride: LaneStride


class Variables:
    def __init__(self, out: Writer, version: Version) -> None:
        self._out = out
        self.lanes, self.uniformity = version.lanes, version.uniformity
        self.assignments = Counter(map(ir.assigned_by, ir.walk(version.kernel.top.body)))
        # The value of each `Argument` and `Id`, and the address of each array by name. The module
        # `inputs` computes them ahead of the kernel's body, so that every statement can use them.
        self.inputs: dict[Operand, Value] = {}
        self.array_addresses: dict[str, Value] = {}
        # The address of the batch's private memory.
        self.state = Value("null", POINTER)
        self._slots: dict[Var, Value] = {}

    def lanes_of(self, x: Operand) -> int:
        """Returns the length of the vector that holds the operand, or 0 if a scalar holds it."""
        return self.lanes if self.uniformity.stride(x) is None else 0

    def slot(self, x: Var) -> Value:
        if x not in self._slots:
            name = f"{x.name}.{self._out.label()}"
            self._slots[x] = self._out.slot(x.dtype, self.lanes_of(x), name)
        return self._slots[x]

    def value(self, x: Operand) -> Value:
        """Returns a vector if the operand is varying, and otherwise the first lane's value."""
        if isinstance(x, Var):
            return self._out.load(self.slot(x), x.dtype, self.lanes_of(x))
        return constant(x) if isinstance(x, Const) else self.inputs[x]

    def strided(self, x: Operand) -> Strided:
        return Strided(self.value(x), self.uniformity.stride(x))

    def vector(self, x: Operand | Strided) -> Value:
        """Returns the value of every lane, as a vector."""
        value, stride = x if isinstance(x, Strided) else self.strided(x)
        value = self._out.broadcast(value, self.lanes)
        if not stride:
            return value
        return self._out.op(ops.ADD, value, ramp(DType.INT64, self.lanes, stride))

    def assign(self, target: Var, x: Value) -> None:
        """Sets the variable in all lanes, including the idle ones."""
        self._out.store(self.slot(target), self._out.broadcast(x, self.lanes_of(target)))
