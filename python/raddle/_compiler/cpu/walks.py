"""Finds the loads that ``lockstep`` speeds up, such as ``x[k]`` in each lane's own range."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from raddle._compiler import ir
from raddle._compiler.ir import Access, AccessKind, Const, For, Let, Operand, Space, ops
from raddle._compiler.ir.uniformity import Uniformity


class Walk(NamedTuple):
    """A load whose only varying index is the loop's counter plus ``offset``, which is fixed."""

    axis: int
    offset: Operand


def find_walks(loop: For, uniformity: Uniformity) -> dict[Access, Walk]:
    """Returns nothing unless the loop is innermost, and its lanes count up through own ranges."""
    statements = ir.walk(loop.body)
    is_innermost = not any(isinstance(s, For | ir.Loop) for s in statements)
    if not is_innermost or loop.step != Const(1) or uniformity.stride(loop.stop) is not None:
        return {}
    assignments = Counter(map(ir.assigned_by, [loop, *statements]))
    offsets: dict[Operand, Operand] = {loop.counter: Const(0)}
    walks = {}
    for statement in statements:
        match statement:
            case Let(target, ops.ADD, operands) if loop.counter in operands:
                offset = operands[operands[0] is loop.counter]
                is_fixed = not isinstance(offset, ir.Var) or offset not in assignments
                if is_fixed and assignments[target] == 1:
                    offsets[target] = offset
            case Access(AccessKind.LOAD, array, indices) if array.space is not Space.LOCAL:
                axes = [axis for axis, x in enumerate(indices) if not uniformity.is_uniform(x)]
                index = indices[axes[0]] if len(axes) == 1 else None
                if index in offsets and uniformity.stride(index) is None:
                    walks[statement] = Walk(axes[0], offsets[index])
    return walks
