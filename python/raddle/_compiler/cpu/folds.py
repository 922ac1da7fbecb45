"""Writes a ``Fold`` with vectors, whatever the kernel's number of lanes and its execution mask."""

from __future__ import annotations

from raddle._compiler import ir
from raddle._compiler.cpu.llvm_writer import Value, Writer, constant
from raddle._compiler.cpu.variables import Variables
from raddle._compiler.ir import ops
from raddle._compiler.ir.fold_order import SUM_CHAINS


def write_fold(out: Writer, variables: Variables, fold: ir.Fold) -> None:
    source, dtype, (length,) = fold.source, fold.source.dtype, fold.source.shape
    assert isinstance(length, ir.Const)

    def combine(a: Value, b: Value) -> Value:
        if fold.op is ops.ADD:
            return out.op(ops.ADD, a, b)
        name = ("s" if dtype.is_signed else "u") + ("max" if fold.op is ops.MAXIMUM else "min")
        return out.intrinsic_like(name, a, b)

    totals = identities = out.broadcast(constant(fold.identity), SUM_CHAINS)
    for first in range(0, int(length.value), SUM_CHAINS):
        at = out.offset(variables.array_addresses[source.name], first * dtype.size)
        totals = combine(totals, out.load(at, dtype, SUM_CHAINS))
        out.store(at, identities)
    while totals.lanes > 1:
        totals = combine(*out.halves(totals))
    out.store(variables.array_addresses[fold.target.name], out.extract(totals, 0))
