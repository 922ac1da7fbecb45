"""Multiplies a table by a matrix before it is gathered, since nodes are fewer than edges."""

from __future__ import annotations

import functools
import operator
from typing import Any

import torch
from torch import Tensor, fx

from raddle.torch._backend.graphs import Effects, example, insert, is_tensor, name_of
from raddle.torch._backend.indexing import as_gather

# A product with narrower rows is cheap on the edges. Leaving it there also keeps a difference of
# two nearby positions exact.
_WIDE = 17


def linear_operands(input: Any, weight: Any, bias: Any = None) -> tuple[Any, Any, Any]:
    return input, weight, bias


def gathered_rows(index: Tensor, length: int) -> Tensor:
    """A column that is true for each row of a table that the index selects."""
    found = torch.zeros((length, 1), dtype=torch.bool, device=index.device)
    return found.index_fill_(0, index.long(), True)


gathered_rows.is_pure = True  # type: ignore[attr-defined]


def multiply_before_gathers(graph: fx.Graph) -> None:
    effects = Effects(graph)
    for node in list(graph.nodes):
        if name_of(node) != "linear" or not effects.has_stable_operands(node):
            continue
        rows, weight, bias = linear_operands(*node.args, **node.kwargs)
        is_plain = example(rows).dtype == example(node).dtype and example(rows).element_size() >= 4
        if example(rows).dim() != 2 or example(weight).dim() != 2 or not is_plain:
            continue
        splitter = _Splitter(graph, effects, node)
        if splitter.has_wide_gather(rows):
            with graph.inserting_before(node):
                total = splitter.product(rows, weight)
                total = total if bias is None else insert(graph, operator.add, total, bias)
            total.meta = node.meta
            node.replace_all_uses_with(total)
            effects = Effects(graph)


class _Splitter:
    def __init__(self, graph: fx.Graph, effects: Effects, linear: fx.Node) -> None:
        self._graph, self._effects, self._linear = graph, effects, linear

    def _parts(self, node: fx.Node) -> list[fx.Node]:
        """The operands of a concatenation of columns, a sum or a difference."""
        name, value = name_of(node), example(node)
        if not self._may_move(node):
            return []
        if name == "cat" and [*node.args[1:], *node.kwargs.values()] in ([1], [-1]):
            parts = [*node.args[0]]
        elif name in ("add", "sub") and not node.kwargs:
            parts = [*node.args]
            if not all(is_tensor(x) and example(x).shape == value.shape for x in parts):
                return []
        else:
            return []
        return parts if all(example(x).dtype == value.dtype for x in parts) else []

    def _may_move(self, node: fx.Node) -> bool:
        effects = self._effects
        return effects.is_stable(node) and effects.modes[node] == effects.modes[self._linear]

    def _is_wide_gather(self, node: fx.Node) -> bool:
        gather = as_gather(node, self._effects)
        if gather is None or not self._may_move(node) or example(node).shape[1] < _WIDE:
            return False
        rows, edges = (_hint(example(x).shape[0]) for x in (gather.table, node))
        return edges is None or (rows is not None and 2 * rows <= edges)

    def has_wide_gather(self, node: fx.Node) -> bool:
        return self._is_wide_gather(node) or any(map(self.has_wide_gather, self._parts(node)))

    def product(self, node: fx.Node, weight: fx.Node) -> fx.Node:
        add = functools.partial(insert, self._graph)
        if not self.has_wide_gather(node):
            return add(torch.nn.functional.linear, node, weight)
        if gather := as_gather(node, self._effects):
            # A row that no edge reads may hold a NaN, which must not reach the weight's gradient.
            length = example(gather.table).shape[0]
            length = length if isinstance(length, int) else add("size", gather.table, 0)
            index = (
                add("flatten", gather.index) if example(gather.index).dim() > 1 else gather.index
            )
            is_read = add(gathered_rows, index, length)
            table = add(
                torch.nn.functional.linear, add(torch.where, is_read, gather.table, 0), weight
            )
            if gather.wraps:
                return add(operator.getitem, table, index)
            return add("index_select", table, 0, index)
        parts = self._parts(node)
        if name_of(node) != "cat":
            combine = operator.add if name_of(node) == "add" else operator.sub
            return add(combine, *(self.product(part, weight) for part in parts))
        terms, start = [], 0
        for part in parts:
            width = int(example(part).shape[1])
            terms.append(self.product(part, add("narrow", weight, 1, start, width)))
            start += width
        return functools.reduce(functools.partial(add, operator.add), terms)


def _hint(length: Any) -> int | None:
    """A length in the first call, or None if it depends on the data."""
    return length if isinstance(length, int) else length.node.hint
