"""Recognizes the length of a group's rows, and finds upper bounds for other lengths."""

from __future__ import annotations

from typing import NamedTuple

from raddle._compiler.arrays.ir import nodes
from raddle._compiler.arrays.ir.graph import is_constant
from raddle._compiler.arrays.ir.nodes import Dim, Node, Parameter
from raddle._compiler.ir import DType, ops

# A constant bound above this is less useful than the group's rows, which are usually far fewer.
_TIGHT = 512
_MAX_DEPTH = 8


class GroupRows(NamedTuple):
    """The rows of one group, among those of a mapped ``Ragged``."""

    offsets: Parameter
    start: Node
    length: Node


def rows_of_group(length: Dim) -> GroupRows | None:
    """Recognizes ``offsets[group + 1] - offsets[group]``.

    A user's code cannot name the group's number, so the array is always a plan's checked offsets.
    """
    match length:
        case nodes.Map(
            op=ops.SUBTRACT,
            inputs=(
                nodes.Index(inputs=(Parameter() as array,), coordinates=[(after, _, None)]),
                nodes.Index(inputs=(same,), coordinates=[(nodes.GroupIndex(), _, None)]) as start,
            ),
        ) if array is same and array.dtype is DType.INT64:
            is_next = isinstance(after, nodes.Map) and after.op is ops.ADD
            if is_next and isinstance(after.inputs[0], nodes.GroupIndex):
                return GroupRows(array, start, length) if is_constant(after.inputs[1], 1) else None
    return None


def upper_bound(length: Dim, depth: int = 0) -> int | GroupRows | None:
    """Returns a constant that the length never exceeds, or rows whose number it never exceeds."""
    if isinstance(length, int):
        return length
    if rows := rows_of_group(length):
        return rows
    if depth > _MAX_DEPTH:
        return None
    match length:
        case nodes.Constant():
            return max(int(length.value), 0)
        case nodes.Reduce() if _is_count(length):
            return upper_bound(length.inputs[0].shape[0], depth + 1)
        case nodes.Map(op=ops.MINIMUM):
            bounds = [upper_bound(x, depth + 1) for x in length.inputs]
            least = min((x for x in bounds if isinstance(x, int)), default=None)
            rows = next((x for x in bounds if isinstance(x, GroupRows)), None)
            return least if least is not None and (least <= _TIGHT or not rows) else rows
        case nodes.Map(op=ops.MAXIMUM):
            a, b = (upper_bound(x, depth + 1) for x in length.inputs)
            if isinstance(a, int) and isinstance(b, int):
                return max(a, b)
            return a if b in (0, a) else b if a == 0 else None
        # The first operand must not be negative either, or the difference could wrap around.
        case nodes.Map(op=ops.SUBTRACT, inputs=(first, second)):
            if _is_natural(first) and _is_natural(second):
                return upper_bound(first, depth + 1)
        case nodes.Map(op=ops.ADD):
            for first, second in (length.inputs, length.inputs[::-1]):
                if _is_natural(first) and isinstance(second, nodes.Constant) and second.value < 0:
                    return upper_bound(first, depth + 1)
    return None


def _is_count(node: nodes.Reduce) -> bool:
    match node.op, node.inputs[0]:
        case ops.ADD, nodes.Map(op=ops.CAST, shape=[_], inputs=[mask]):
            return mask.dtype is DType.BOOL
    return False


def _is_natural(x: Node, depth: int = 0) -> bool:
    match x:
        case nodes.Constant():
            return x.value >= 0
        case nodes.Reduce():
            return _is_count(x)
        case nodes.Map(op=ops.MINIMUM | ops.MAXIMUM) if depth < _MAX_DEPTH:
            combine = all if x.op is ops.MINIMUM else any
            return combine(_is_natural(own, depth + 1) for own in x.inputs)
    return rows_of_group(x) is not None
