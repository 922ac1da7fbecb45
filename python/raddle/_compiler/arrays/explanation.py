"""Describes a compiled program for its author: the loops, what each fuses, and what is stored."""

from __future__ import annotations

import itertools
import linecache
from collections.abc import Iterator

from raddle._compiler.arrays.ir import nodes
from raddle._compiler.arrays.ir.nodes import Dim, Node, Shape
from raddle._compiler.arrays.ir.printer import operation_name
from raddle._compiler.arrays.lowering.regions import Lowered

# The operations that a user did not write.
_UNLISTED = "view", "clamp_index"


class _Lengths:
    """Names the variable lengths n, m, k, and so on."""

    def __init__(self) -> None:
        self._names: dict[Dim, str] = {}
        self._unused = itertools.chain("nmk", (f"n{nth}" for nth in itertools.count(4)))

    def name(self, length: Dim) -> str:
        if isinstance(length, int):
            return str(length)
        if length not in self._names:
            self._names[length] = next(self._unused)
        return self._names[length]

    def shape(self, shape: Shape) -> str:
        return f"({', '.join(map(self.name, shape))}{',' * (len(shape) == 1)})"

    def size(self, node: Node) -> str:
        known = node.dtype.size * nodes.fixed_size(node.shape)
        return " * ".join([str(known), *map(self.name, nodes.variable_lengths(node.shape))])


def explain(lowered: Lowered) -> Iterator[str]:
    lengths, plan, stored = _Lengths(), lowered.plan, []
    for number, nest in enumerate(lowered.nests, 1):
        node = nest[0]
        is_input_shape = isinstance(node, nodes.Reduce | nodes.Write | nodes.Update | nodes.Filter)
        shape = node.inputs[-1].shape if is_input_shape else node.shape
        when = ", before the first group only" * (number <= lowered.hoisted_count)
        results = ", ".join(map(operation_name, nest))
        yield f"  loop {number} over {lengths.shape(shape)}{when}: {results}"
        for file, line in dict.fromkeys(
            x.position[:2] for x in nest if x.position and not isinstance(x, nodes.Write)
        ):
            yield f"    line {line}: {linecache.getline(file, line).strip()}"
        members = plan.expression(x for own in nest for x in own.operands) & plan.inlined
        names = (operation_name(x) for x in sorted(members, key=plan.paths.__getitem__))
        if fused := [name for name in dict.fromkeys(names) if name not in _UNLISTED]:
            yield f"    fuses {', '.join(fused)}"
        unstored = (nodes.Update, nodes.CheckIndex) if lowered.loops.team else nodes.Update
        for array in (own for own in nest if own.shape and not isinstance(own, unstored)):
            stored.append(array)
            kind = f"{array.dtype}{lengths.shape(array.shape)}"
            yield f"    stores {kind}, {lengths.size(array)} bytes"
    if not lowered.nests:
        yield "  no loop over an array"
    if not stored:
        yield "  no intermediate array is stored"
