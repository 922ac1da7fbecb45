"""Replaces a region by one call of a compiled ``per_segment`` function."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, fx

from raddle._compiler.arrays.derivatives.function import DifferentiableVariant
from raddle._compiler.arrays.frontend.tracing import Builder
from raddle._compiler.arrays.signature import Argument, Kind, Source
from raddle._compiler.locks import COMPILING
from raddle.torch._backend.graphs import example, is_tensor
from raddle.torch._backend.plans import Plan, SortedRows
from raddle.torch._backend.regions import EDGE_NUMBERS, Leaf, Reference, Region, Role, held_dtype
from raddle.torch._computations import key_of, run_computation

# With fewer elements in the scatter's rows, planning and launching cost more than fusion saves.
_MIN_ELEMENTS = 1 << 17
_HALVES = torch.float16, torch.bfloat16


def _min_elements() -> int:
    return int(os.environ.get("RADDLE_TORCH_MIN_FUSED", _MIN_ELEMENTS))


class Fused:
    """Takes a plan and the leaves of a region, and then the operands of its unfused form."""

    is_pure = True

    def __init__(self, region: Region) -> None:
        self.__name__ = "fused"
        self._roles, self._terms = [leaf.role for leaf in region.leaves], region.terms
        self._described = [_described(leaf) for leaf in region.leaves]
        self._dtype = example(region.sink).dtype
        self._requires_grad = example(region.sink).requires_grad
        self._min_edges = _min_elements() / max(
            1, math.prod(map(int, example(region.sink).shape[1:]))
        )
        self._variants: dict[Any, DifferentiableVariant] = {}
        self._unfused, self.unfused_operands = _unfused(region)
        self._variant(np.int32, [np.int32] * len(self._roles))

    def _variant(self, order_dtype: Any, index_dtypes: Sequence[Any]) -> DifferentiableVariant:
        key = order_dtype, *index_dtypes
        if key not in self._variants:
            arguments = [Argument(None, Kind.SEQUENCES, order_dtype, (), True, 0)]
            for nth, (own, index_dtype) in enumerate(
                zip(self._described, index_dtypes, strict=True)
            ):
                kind, dtype, row_shape = own
                name = None if kind in (Kind.SEQUENCES, Kind.ROWS) else f"leaf{nth}"
                detail = 0 if kind is Kind.SEQUENCES else kind is Kind.NUMBER or self._is_whole(nth)
                arguments.append(
                    Argument(name, kind, dtype or index_dtype, row_shape, True, detail)
                )
            edges = [1 + nth for nth, role in enumerate(self._roles) if role is Role.EDGES]
            with COMPILING:
                self._variants[key] = DifferentiableVariant(
                    Builder(self._formula), arguments, {}, edges
                )
        return self._variants[key]

    def _is_whole(self, nth: int) -> bool:
        """Whether a leaf is read whole. It gets a new first axis, as only that axis may vary."""
        return self._roles[nth] in (Role.WHOLE, Role.TRANSPOSED)

    def _formula(self, edges: Any, *mapped: Any, **shared: Any) -> Any:
        remaining, leaves, values = iter(mapped), [], list[Any]()
        for nth in range(len(self._roles)):
            x = shared[f"leaf{nth}"] if f"leaf{nth}" in shared else next(remaining)
            leaves.append(x[0] if self._is_whole(nth) else x)

        def resolved(x: Any) -> Any:
            if isinstance(x, Reference):
                return edges if x == EDGE_NUMBERS else (leaves if x.is_leaf else values)[x.nth]
            if isinstance(x, dict):
                return {key: resolved(own) for key, own in x.items()}
            return [*map(resolved, x)] if isinstance(x, list | tuple) else x

        for compute, operands in self._terms:
            values.append(compute(*map(resolved, operands)))
        return values[-1][0]

    def __call__(self, plan: Plan, leaves: Sequence[Any], operands: Sequence[Any]) -> Tensor:
        edge_count = plan.index.shape[0]
        if edge_count < self._min_edges:
            return self._unfused(*operands)
        tensors = [plan.order]
        for role, x in zip(self._roles, leaves, strict=True):
            if role is Role.EDGES and x.shape[0] != edge_count:
                raise RuntimeError(f"a tensor has {len(x)} rows, but there are {edge_count} edges")
            tensors.append(_operand(role, x))
        dtypes = [np.int64 if x.dtype is torch.int64 else np.int32 for x in tensors]
        variant = self._variant(dtypes[0], dtypes[1:])
        ordered = [
            tensors[nth] if source is Source.ARGUMENT else plan.offsets
            for source, nth in variant.sources
        ]
        # A leaf that requires a gradient may reach the result only through `detach` or a mask.
        with torch.set_grad_enabled(self._requires_grad):
            return run_computation(key_of(variant), ordered)[0].to(self._dtype)


def _described(leaf: Leaf) -> tuple[Kind, Any, tuple[int, ...]]:
    """A leaf's kind of argument, its dtype unless it holds indices, and the shape of its rows."""
    value = example(leaf.node)
    if leaf.role is Role.NUMBER:
        return Kind.NUMBER, float if isinstance(value, torch.SymFloat) else int, ()
    shape = {Role.WHOLE: value.shape, Role.TRANSPOSED: value.shape[::-1]}.get(leaf.role)
    kind = {Role.SORTED: Kind.SEQUENCES, Role.GROUPS: Kind.ROWS}.get(leaf.role, Kind.WHOLE)
    dtype = None if leaf.gather else held_dtype(value.dtype).value
    return kind, dtype, tuple(map(int, value.shape[1:] if shape is None else shape))


def _operand(role: Role, x: Any) -> Tensor:
    if role is Role.SORTED:
        return x.rows
    if role is Role.NUMBER:
        return torch.tensor(
            x, dtype=torch.float64 if isinstance(x, float) else torch.int64, device="cpu"
        )
    x = x.float() if x.dtype in _HALVES else x
    return x.t()[None] if role is Role.TRANSPOSED else x[None] if role is Role.WHOLE else x


def _unfused(region: Region) -> tuple[Any, list[fx.Node]]:
    """Copies a region's nodes into a function. Returns it, and the nodes that it takes."""
    inside = region.absorbed
    ordered = [node for node in region.sink.graph.nodes if node in inside]
    outside = [*dict.fromkeys(x for own in ordered for x in own.all_input_nodes if x not in inside)]
    graph = fx.Graph()
    copies = {x: graph.placeholder(f"operand{nth}") for nth, x in enumerate(outside)}
    for node in ordered:
        copies[node] = graph.node_copy(node, copies.__getitem__)
        copies[node].meta = {}
    graph.output(copies[region.sink])
    return fx.GraphModule({}, graph).forward, outside


def _length(graph: fx.Graph, x: fx.Node, lengths: dict[Any, fx.Node]) -> Any:
    """The number of rows of a tensor, if possible from a node that belongs to the structure."""
    length = example(x).shape[0]
    if isinstance(length, int) or length.node.expr.is_number:
        return int(length)
    return lengths.get(length.node.expr) or graph.call_method("size", (x, 0))


def fuse(region: Region, structure: set[fx.Node]) -> None:
    sink, scatter, fused = region.sink, region.scatter, Fused(region)
    graph, lengths = sink.graph, dict[Any, fx.Node]()
    for node in graph.nodes:
        if node is sink:
            break
        if node in structure and isinstance(example(node), torch.SymInt):
            lengths.setdefault(example(node).node.expr, node)
    with graph.inserting_before(sink):
        count = _length(graph, scatter.start, lengths)
        plan = graph.call_function(Plan, (scatter.index, count, scatter.wraps))
        leaves = []
        for role, node, gather in region.leaves:
            if role is Role.SORTED:
                length = gather and _length(graph, gather.table, lengths)
                node = graph.call_function(
                    SortedRows, (plan, node, length, gather and gather.wraps)
                )
            leaves.append(node)
        call = graph.call_function(fused, (plan, leaves, fused.unfused_operands))
    call.meta = sink.meta
    assert is_tensor(call)
    sink.replace_all_uses_with(call)
