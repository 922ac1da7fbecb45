"""Computes all that derives from integer inputs once, and again only when those inputs change.

An input is compared with a kept copy, since a version counter misses an edit through NumPy.
"""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, fx

from raddle.torch._backend.graphs import Effects, example, is_tensor, name_of, storage
from raddle.torch._backend.normalization import equal_nodes, is_pure, remove_dead_code
from raddle.torch._backend.plans import Plan

_ENTRIES_PER_PART, _MAX_BYTES = 2, 1 << 30


def find_structure(graph: fx.Graph) -> set[fx.Node]:
    """Finds the nodes that depend only on integer tensors, sizes and constants."""
    effects, found = Effects(graph), set[fx.Node]()
    returned = {storage(x) for x in graph.output_node().all_input_nodes}
    for node in graph.nodes:
        value = example(node)
        if node.op == "placeholder":
            is_integer = is_tensor(node) and not (value.is_floating_point() or value.is_complex())
            is_structure = isinstance(value, torch.SymInt) or (
                is_integer and value.device.type != "meta" and not effects.changes_from(node, node)
            )
        else:
            is_structure = (
                (is_pure(node) or name_of(node) == "_assert_scalar")
                and found.issuperset(node.all_input_nodes)
                and effects.is_stable(node)
                and not node.kwargs.get("requires_grad")
                # The caller may change what the graph returns, so that must be a new tensor.
                and not (is_tensor(node) and storage(node) in returned)
                and not (isinstance(value, tuple) and _returns_part(node, returned))
                # Autocast would change the dtype of a product.
                and name_of(node) not in ("matmul", "linear")
            )
        if is_structure:
            found.add(node)
    return found


def _returns_part(node: fx.Node, returned: set[int | None]) -> bool:
    return any(
        user.op == "output" or (is_tensor(user) and storage(user) in returned)
        for user in node.users
    )


class _Entry(NamedTuple):
    part: weakref.ref[_Part]
    inputs: list[Any]
    outputs: Sequence[Any]
    size: int


_ENTRIES: list[_Entry] = []
_LOCK = threading.Lock()


def _is_same(kept: Any, given: Any) -> bool:
    if not isinstance(kept, Tensor):
        return bool(kept == given)
    return bool(kept.device == given.device and torch.equal(kept, given))


class _Part:
    """One connected part of the structure, which remembers its latest results."""

    def __init__(self, compute: Callable[..., Sequence[Any]]) -> None:
        self.__name__, self._compute = "structure", compute

    def __call__(self, *inputs: Any) -> Sequence[Any]:
        own = [entry for entry in _ENTRIES if entry.part() is self]
        entry = next((x for x in own if all(map(_is_same, x.inputs, inputs))), None)
        if entry and entry is _ENTRIES[0]:
            return entry.outputs
        if entry is None:
            # Autograd cannot save inference tensors, and a later call may need to save these.
            with torch.inference_mode(False):
                kept = [x.clone() if isinstance(x, Tensor) else x for x in inputs]
                outputs = self._compute(*kept)
            size = sum(getattr(x, "nbytes", 0) for x in [*kept, *outputs] if not _is_view(x))
            entry = _Entry(weakref.ref(self), kept, outputs, size)
        dropped = [x for x in own if x is not entry][_ENTRIES_PER_PART - 1 :]
        with _LOCK:
            others = (
                x for x in _ENTRIES if x.part() and not any(x is y for y in [entry, *dropped])
            )
            recent = [entry, *others]
            while sum(x.size for x in recent) > _MAX_BYTES:
                recent.pop()
            _ENTRIES[:] = recent
        return entry.outputs


def _is_view(x: Any) -> bool:
    return isinstance(x, Tensor) and x._is_view() and 0 in x.stride()


def cache_structure(graph: fx.Graph) -> int:
    """Moves each part of the structure that a plan needs into one call. Returns their number."""
    structure, equal = find_structure(graph), equal_nodes(graph)
    for node in [x for x in graph.nodes if x in structure and equal[x] is not x]:
        node.replace_all_uses_with(equal[node])
        graph.erase_node(node)
    remove_dead_code(graph)
    parts = [
        own for own in _connected_parts(graph, structure) if any(x.target is Plan for x in own)
    ]
    for members in parts:
        _move_into_call(graph, members)
    remove_dead_code(graph)
    return len(parts)


def _connected_parts(graph: fx.Graph, structure: set[fx.Node]) -> list[set[fx.Node]]:
    """Groups the nodes by the input tensors that they depend on. Constants belong to no group."""
    part_of: dict[fx.Node, set[fx.Node]] = {}
    for node in graph.nodes:
        if node not in structure:
            continue
        joined = {node}.union(*(part_of[x] for x in node.all_input_nodes if x in part_of))
        if len(joined) > 1 or (node.op == "placeholder" and is_tensor(node)):
            part_of |= dict.fromkeys(joined, joined)
    return [*{id(part): part for part in part_of.values()}.values()]


def _move_into_call(graph: fx.Graph, members: set[fx.Node]) -> None:
    needed = set(members)
    for node in reversed(graph.nodes):
        needed.update(node.all_input_nodes if node in needed else ())
    ordered = [node for node in graph.nodes if node in needed]
    inputs = [node for node in ordered if node.op == "placeholder"]
    moved = [node for node in ordered if node in members and node.op != "placeholder"]
    outputs = [node for node in moved if not members.issuperset(node.users)]
    inner = fx.Graph()
    copies = {x: inner.placeholder(f"input{nth}") for nth, x in enumerate(inputs)}
    for node in (x for x in ordered if x not in copies):
        copies[node] = inner.node_copy(node, copies.__getitem__)
        copies[node].meta = {}
    inner.output([copies[x] for x in outputs])
    first = next(node for node in graph.nodes if node.op != "placeholder")
    with graph.inserting_before(first):
        call = graph.call_function(_Part(fx.GraphModule({}, inner).forward), (*inputs,))
        for nth, node in enumerate(outputs):
            node.replace_all_uses_with(graph.call_method("__getitem__", (call, nth)))
    for node in reversed(moved):
        graph.erase_node(node)
