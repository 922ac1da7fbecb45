"""Removes the nodes whose values are not needed, and the unused outputs of branches and loops."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import compress

from raddle._compiler.arrays.ir import nodes
from raddle._compiler.arrays.ir.nodes import Node, Program, Region


def remove_dead_code(program: Program) -> None:
    _sweep(program.body, needed_by(_effects(program.body)))


def needed_by(roots: Iterable[Node]) -> set[Node]:
    """Returns the roots and every node that they depend on."""
    live, pending = set(), list(roots)
    while pending:
        if (node := pending.pop()) not in live:
            live.add(node)
            pending += _needs(node)
    return live


def _effects(region: Region) -> list[Node]:
    """Lists the nodes that have an effect, with the branches and loops that contain them."""
    found = []
    for node in region.nodes:
        inner = [effect for own in node.regions for effect in _effects(own)]
        found += [node, *inner] if inner or node.has_effect else []
    return found


def _needs(node: Node) -> Iterator[Node]:
    if isinstance(node, nodes.Loop):
        yield from (node.inputs[0], node.body.results[0])
        return
    yield from node.operands
    if isinstance(node, nodes.Result | nodes.Carried):
        yield (owner := node.owner)
        if isinstance(owner, nodes.If):
            assert isinstance(node, nodes.Result)
            yield from (region.results[owner.outputs.index(node)] for region in owner.regions)
        elif node is not owner.counter:
            is_result = isinstance(node, nodes.Result)
            nth = [*(owner.outputs if is_result else owner.carried)].index(node)
            yield from (owner.carried[nth], owner.inputs[1 + nth], owner.body.results[1 + nth])
            yield owner.outputs[nth]


def _sweep(region: Region, live: set[Node]) -> None:
    region.nodes = [node for node in region.nodes if node in live]
    for node in region.nodes:
        if isinstance(node, nodes.If | nodes.Loop):
            kept = [output in live for output in node.outputs]
            node.outputs = [*compress(node.outputs, kept)]
            if isinstance(node, nodes.Loop):
                node.carried, kept = [*compress(node.carried, kept)], [True, *kept]
                node.inputs = (*compress(node.inputs, kept),)
            for inner in node.regions:
                inner.results = [*compress(inner.results, kept)]
                _sweep(inner, live)
