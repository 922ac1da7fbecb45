"""Decides which arrays are stored, and which are computed inside the loops that read them."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

from raddle._compiler.arrays.ir import axes, nodes
from raddle._compiler.arrays.ir.invariance import invariant_nodes
from raddle._compiler.arrays.ir.nodes import Dim, Node, Program, Region
from raddle._compiler.arrays.lowering.short_circuits import find_guards
from raddle._compiler.arrays.lowering.writer import TYPICAL_LENGTH
from raddle._compiler.ir import ops

# A stack of more arrays than this is stored, since reading an element may compute all of them.
_MAX_STACKED = 8
# An expression with more levels of indexing and reduction is stored, which bounds the recursion.
_MAX_DEPTH = 24
_SHARED_LENGTH = 1 << 16

# A node's place in the program: its number in the body, then for each enclosing branch or loop the
# number of the region and the number within that region.
Path = tuple[int, ...]


def is_elementwise(node: Node) -> bool:
    """Whether any one element can be computed by itself."""
    if isinstance(node, nodes.Concatenate):
        return len(node.inputs) <= _MAX_STACKED and all(
            x.shape[node.axis] == 1 for x in node.inputs
        )
    kinds = nodes.Map | nodes.Index | nodes.Iota | nodes.Reduce | nodes.Search | nodes.Choose
    return isinstance(node, kinds)


def typical_length(length: Dim) -> float:
    """Estimates an axis's length for the cost model, from the expression that gives it."""
    match length:
        case int():
            return length
        case nodes.Constant():
            return length.value
        case nodes.Number():
            return _SHARED_LENGTH
        case nodes.Reduce():
            return typical_size(length.inputs[0].shape) / 2
        case nodes.Map(op=ops.SUBTRACT, inputs=(nodes.Index(), nodes.Index())):
            return TYPICAL_LENGTH
        case nodes.Map(op=ops.MINIMUM):
            return min(TYPICAL_LENGTH, *(max(1, _literal(x)) for x in length.inputs))
        case nodes.Map(op=ops.FLOOR_DIVIDE, inputs=(nodes.Map(op=ops.MULTIPLY), _)):
            return TYPICAL_LENGTH**2 / 2
    return TYPICAL_LENGTH


def _literal(x: Node) -> float:
    return x.value if isinstance(x, nodes.Constant) else math.inf


def typical_size(shape: nodes.Shape) -> float:
    return max(1, math.prod(map(typical_length, shape)))


def own_cost(node: Node) -> float:
    """The work for one element, without that of the inputs, in vector instructions."""
    match node:
        case nodes.Map(op=ops.CLAMP_INDEX):
            # One index serves a whole row, and storing it would need scratch memory.
            return 0
        case nodes.Map():
            is_float = node.inputs[-1].dtype.is_float
            if is_float and node.op.is_math_function:
                return 40
            is_slow = node.op in (ops.DIVIDE, ops.SQRT, ops.FLOOR_DIVIDE, ops.REMAINDER)
            return 8 if is_slow else 1
        case nodes.Index():
            is_row = node.coordinates and not node.coordinates[-1].indices
            is_wide = is_row and typical_size(node.inputs[0].shape[-1:]) >= 8
            return 12 if node.is_gather and not is_wide else 0
        case nodes.Search():
            return 100
    return 0


def _reductions_of_one_gather(ordered: list[Node]) -> set[Node]:
    """Finds the reductions that would each read the same gathered rows.

    If they are stored they share one loop. That matters on a GPU, whose cache has lost the rows by
    the second loop.
    """
    gathers: dict[Node, frozenset[Node]] = {}
    readers: dict[Any, list[Node]] = {}
    for node in ordered:
        read = frozenset[Node]().union(*(gathers.get(x, ()) for x in node.inputs))
        if isinstance(node, nodes.Reduce):
            if node.shape and not nodes.variable_lengths(node.shape):
                for gather in read:
                    readers.setdefault((gather, node.shape, node.region), []).append(node)
        elif isinstance(node, nodes.Index) and any(indices for *_, indices in node.coordinates):
            gathers[node] = frozenset([node])
        elif node.shape and is_elementwise(node):
            gathers[node] = read
    return {x for own in readers.values() if len(own) > 1 for x in own}


class StoragePlan:
    def __init__(self, program: Program, is_for_gpu: bool = False) -> None:
        self.limit, self._is_for_gpu = program.limit, is_for_gpu
        self._order = list(nodes.walk(program.body))
        self._loop_bodies = {n.body for n in self._order if isinstance(n, nodes.Loop)}
        # The nodes that each task computes once, before its first group.
        self.hoisted = {x: None for x in invariant_nodes(program) if x.region is program.body}
        self._costs: dict[Node, float] = {}
        self._find_costs()
        # The elementwise arrays that are computed where they are read.
        self.inlined: set[Node] = set()
        self._fused = _reductions_of_one_gather(self._order) if is_for_gpu else set()
        self._choose(program)
        self.guards = find_guards(program, self.inlined)
        self._sources: dict[Node, frozenset[Node]] = {}
        self._with_reduction: set[Node] = set()
        for node in self._order:
            self._sources[node] = self.sources(node.operands)
            has_loop = isinstance(node, nodes.Reduce) or not self._with_reduction.isdisjoint(
                node.inputs
            )
            if has_loop and node in self.inlined:
                self._with_reduction.add(node)
        self.paths: dict[Node | Region, Path] = {}
        self._uses: dict[Node, list[Path]] = {}
        self._find_uses(program.body, ())

    def sources(self, operands: Iterable[Node]) -> frozenset[Node]:
        """The stored arrays and the scalars that computing these nodes' elements reads."""
        return frozenset().union(
            *(self._sources[x] if x in self.inlined else (x,) for x in operands)
        )

    def has_reduction(self, node: Node) -> bool:
        """Whether computing an element of an inlined node takes a loop."""
        return node in self._with_reduction

    def expression(self, roots: Iterable[Node]) -> set[Node]:
        """The arrays that reading the roots computes or loads."""
        found, pending = set(), list(roots)
        while pending:
            if (node := pending.pop()).shape and node not in found:
                found.add(node)
                pending += node.operands if node in self.inlined else ()
        return found

    def _find_costs(self) -> None:
        depths: dict[Node, int] = {}
        for node in self._order:
            if not node.shape or not is_elementwise(node):
                continue
            deepest = max((depths.get(x, 0) for x in node.operands), default=0)
            depths[node] = deepest + (not isinstance(node, nodes.Map))
            if depths[node] > _MAX_DEPTH:
                depths[node] = 0
                continue
            # Only a choice's first array counts, because the second is a rare fallback.
            read = node.inputs[:2] if isinstance(node, nodes.Choose) else node.operands
            cost = own_cost(node) + sum(self._costs.get(x, 0) for x in set(read))
            if isinstance(node, nodes.Reduce):
                cost = (cost + 2) * typical_size(node.inputs[0].shape) / typical_size(node.shape)
            self._costs[node] = min(cost, 1e6)

    def _choose(self, program: Program) -> None:
        # How often each element of a node is computed, by the loop and the indexing that need it.
        # Two reads with the same key share one computation.
        demands: dict[Node, dict[Any, float]] = {}

        def demand(node: Node, reader: Region | None, weights: dict[Any, float]) -> None:
            repeats = TYPICAL_LENGTH ** self._loops_between(reader, node.region)
            demands.setdefault(node, {}).update({key: w * repeats for key, w in weights.items()})

        for region in [program.body, *(inner for n in self._order for inner in n.regions)]:
            for nth, result in enumerate(region.results):
                demand(result, region, {(region, nth): 1.0})
        for node in reversed(self._order):
            weights = demands.get(node, {})
            if node in self._costs and not self._is_worth_storing(node, sum(weights.values())):
                self.inlined.add(node)
            else:
                weights = {node: 1.0}
            if len(weights) > 32:
                weights = {node: sum(weights.values())}
            for nth, operand in enumerate(node.operands):
                if operand.shape:
                    factor = _reads_per_element(node, nth, operand)
                    if operand in self.hoisted and node not in self.hoisted:
                        factor *= 1 if nodes.variable_lengths(operand.shape) else TYPICAL_LENGTH
                    step = _indexing_step(node, nth)
                    scaled = {
                        (key, step) if step else key: w * factor for key, w in weights.items()
                    }
                    demand(operand, node.region, scaled)

    def _is_worth_storing(self, node: Node, evaluations: float) -> bool:
        if isinstance(node, nodes.Reduce) and (evaluations > 1.01 or node in self._fused):
            return True
        # A GPU has little fast memory, so it stores what a broadcast repeats, and not the repeats.
        if self._is_for_gpu and _is_broadcast(node):
            return False
        # Wide and pairwise arrays fall out of the cache, so recomputing them pays off sooner.
        size, variable_count = typical_size(node.shape), len(nodes.variable_lengths(node.shape))
        is_pairwise = variable_count > 1 or size > 256 * nodes.fixed_size(node.shape)
        penalty = 24 if is_pairwise else 3 if size > 256 else 1
        return (evaluations - 1) * self._costs[node] > penalty * (3 + evaluations)

    def _loops_between(self, inner: Region | None, outer: Region | None) -> int:
        count = 0
        while inner is not None and inner is not outer:
            count, inner = count + (inner in self._loop_bodies), inner.parent
        return count

    def _find_uses(self, region: Region, prefix: Path) -> None:
        for nth, node in enumerate(region.nodes):
            self.paths[node] = path = (*prefix, nth)
            for source in () if node in self.inlined else self._sources[node]:
                self._uses.setdefault(source, []).append(path)
            for side, inner in enumerate(node.regions):
                self._find_uses(inner, (*path, side))
        self.paths[region] = path = (*prefix, len(region.nodes))
        for source in self.sources(region.results):
            self._uses.setdefault(source, []).append(path)

    def is_last_use(self, array: Node, reader: Node | Region) -> bool:
        """Whether nothing reads a stored array after a node, or after a region's results."""
        region = reader if isinstance(reader, Region) else reader.region
        if (
            array in self.inlined
            or array in self.hoisted
            or self._loops_between(region, array.region)
        ):
            return False
        return not any(_may_follow(use, self.paths[reader]) for use in self._uses[array])


def _is_broadcast(node: Node) -> bool:
    return isinstance(node, nodes.Index) and len(
        axes.varying_axes(node.coordinates, node.shape)
    ) < sum(length != 1 for length in node.shape)


def _may_follow(later: Path, earlier: Path) -> bool:
    for depth, (a, b) in enumerate(zip(later, earlier, strict=False)):
        if a != b:
            # An odd item of a path numbers a side of a branch, and only one side runs.
            return a > b and depth % 2 == 0
    return len(later) > len(earlier)


def _indexing_step(reader: Node, nth: int) -> object:
    """Identifies how a reader's position gives its operand's. It is None if they are the same."""
    if isinstance(reader, nodes.Index):
        return None if nth else (reader.coordinates, reader.shape)
    if isinstance(reader, nodes.Reduce):
        return reader.axes, reader.inputs[0].shape
    return reader if isinstance(reader, nodes.Search) and not nth else None


def _reads_per_element(reader: Node, nth: int, operand: Node) -> float:
    """Estimates how many times one pass over ``reader`` reads each element of ``operand``."""
    if isinstance(reader, nodes.Index):
        ratio = typical_size(reader.shape) / typical_size(operand.shape)
        # A gather or a single element cannot use the vectors that a loop over the operand would.
        return ratio * (8 if not reader.shape else 2 if reader.is_gather and not nth else 1)
    is_scatter = isinstance(reader, nodes.Update | nodes.Write) and reader.is_gather
    if is_scatter and nth and nodes.fixed_size(operand.shape[-1:]) < 8:
        # A scatter of narrow rows is a scalar loop, so its operands are better computed beforehand.
        return 8
    if isinstance(reader, nodes.Choose):
        # Storing a choice would compute it when it is not chosen, and may be out of bounds.
        return 0
    if isinstance(reader, nodes.Search) and nth == 0:
        return 16 * typical_size(reader.shape) / typical_size(operand.shape)
    return 1
