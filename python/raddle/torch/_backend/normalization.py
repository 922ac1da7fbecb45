"""Rewrites a graph so that a tensor's users are those that read its values, and none changes it."""

from __future__ import annotations

import inspect
import operator
from typing import Any

import torch
from torch import fx

from raddle.torch._backend import formulas
from raddle.torch._backend.graphs import (
    Effects,
    are_equal,
    changed_by,
    example,
    insert,
    is_tensor,
    name_of,
    storage,
)
from raddle.torch._backend.indexing import SCATTERS

_FILLS = {"new_zeros": 0, "new_ones": 1, "zeros_like": 0, "ones_like": 1}
_NUMPY_KEYWORDS = {"axis": "dim", "keepdims": "keepdim"}
_OPERATORS = {operator.iadd: operator.add, operator.isub: operator.sub, operator.ipow: operator.pow}
_OPERATORS |= {operator.imul: operator.mul, operator.itruediv: operator.truediv}
# The operations that draw no random numbers, and whose result depends only on their operands.
_OTHERS = """
    getitem size sym_size sym_sum sym_max sym_min sym_float Size arange zeros ones full eye repeat
    repeat_interleave index_select gather embedding t transpose permute narrow select unbind split
    chunk flip roll long int bool floordiv mod xor logical_and logical_or logical_not max min
    amax amin any all cumsum sort argsort unique bincount nonzero masked_select searchsorted
    bucketize one_hot item numel dim matmul linear broadcast_to isinf isnan full_like new_full
"""
PURE = {*_OTHERS.split(), *_FILLS, *SCATTERS, *formulas.ELEMENTWISE, *formulas.ALONG_AXES}
PURE |= formulas.RESHAPES


def is_pure(node: fx.Node) -> bool:
    is_known = name_of(node) in PURE or getattr(node.target, "is_pure", False)
    return is_known and not changed_by(node)


def remove_dead_code(graph: fx.Graph) -> None:
    for node in reversed(graph.nodes):
        if not node.users and is_pure(node):
            graph.erase_node(node)


def normalize(graph: fx.Graph) -> None:
    for node in graph.nodes:
        _normalize_keywords(node)
    _remove_shape_uses(graph)
    _remove_in_place_operations(graph)
    _separate_dropout_masks(graph)
    remove_dead_code(graph)


def _normalize_keywords(node: fx.Node) -> None:
    """Passes ``inplace`` by name, and gives NumPy's keywords PyTorch's names."""
    if name_of(node) in formulas.ALONG_AXES:
        node.kwargs = {_NUMPY_KEYWORDS.get(key, key): x for key, x in node.kwargs.items()}
    elif name_of(node) and inspect.isfunction(node.target) and node.args:
        names = [*inspect.signature(node.target).parameters]
        if names[len(node.args) - 1 :] == ["inplace"]:
            node.args, node.kwargs = node.args[:-1], {**node.kwargs, "inplace": node.args[-1]}


class _Lengths:
    """Reads each symbolic length from an input or an integer tensor, where one has that length.

    Reading it from a computed tensor of floats would force that tensor to be stored.
    """

    def __init__(self, graph: fx.Graph) -> None:
        self._graph = graph
        self._known: dict[Any, tuple[fx.Node, int | None]] = {}

    def record(self, node: fx.Node) -> None:
        value = example(node)
        if isinstance(value, torch.SymInt) and not any(
            map(_is_computed_float, node.all_input_nodes)
        ):
            self._known.setdefault(value.node.expr, (node, None))
        elif is_tensor(node) and not _is_computed_float(node):
            for axis, length in enumerate(value.shape):
                if isinstance(length, torch.SymInt):
                    self._known.setdefault(length.node.expr, (node, axis))

    def of(self, x: fx.Node, axis: int) -> Any:
        length = example(x).shape[axis]
        if isinstance(length, int) or length.node.expr.is_number:
            return int(length)
        source, within = self._known.get(length.node.expr, (x, axis))
        return source if within is None else insert(self._graph, "size", source, within)

    def shape(self, x: fx.Node) -> list[Any]:
        return [self.of(x, axis) for axis in range(example(x).dim())]


def _is_computed_float(node: fx.Node) -> bool:
    return node.op != "placeholder" and is_tensor(node) and example(node).is_floating_point()


def _replace(node: fx.Node, value: Any) -> None:
    for user in list(node.users):
        swapped = fx.map_arg((user.args, user.kwargs), lambda x: value if x is node else x)
        user.args, user.kwargs = swapped
    node.graph.erase_node(node)


def _remove_shape_uses(graph: fx.Graph) -> None:
    lengths = _Lengths(graph)
    for node in list(graph.nodes):
        name, first = name_of(node), next(iter(node.args), None)
        with graph.inserting_before(node):
            if name in ("size", "sym_size") and is_tensor(first):
                axes = [*node.args[1:], *node.kwargs.values()]
                if not axes:
                    _replace(node, insert(graph, torch.Size, lengths.shape(first)))
                    continue
                if isinstance(axes[0], int):
                    _replace(node, lengths.of(first, axes[0]))
                    continue
            elif name == "getitem" and getattr(first, "target", None) is torch.Size:
                if isinstance(node.args[1], int):
                    _replace(node, node.args[0].args[0][node.args[1]])
                    continue
            elif name in ("expand_as", "view_as") and len(node.args) == 2:
                node.target, node.op = name.removesuffix("_as"), "call_method"
                node.args = first, lengths.shape(node.args[1])
            elif name in _FILLS and node.kwargs.keys() <= {"dtype", "device"} and is_tensor(node):
                is_like = name.endswith("like")
                if not is_like or example(node).is_contiguous():
                    sizes = lengths.shape(first) if is_like else node.args[1:]
                    is_sequence = not is_like and len(sizes) == 1 and _is_sequence(sizes[0])
                    node.op, node.target = "call_function", torch.full
                    node.args = sizes[0] if is_sequence else [*sizes], _FILLS[name]
                    node.kwargs = {"dtype": example(node).dtype, "device": example(node).device}
        lengths.record(node)


def _is_sequence(x: Any) -> bool:
    return isinstance(example(x), tuple | list)


def _remove_in_place_operations(graph: fx.Graph) -> None:
    """Makes an operation give a new tensor, if nothing could see the difference."""
    effects = Effects(graph)
    aliases: dict[int | None, list[fx.Node]] = {}
    for node in list(graph.nodes):
        name, target = name_of(node), next(iter(node.args), None)
        is_known = name.endswith("_") and (name[:-1] in PURE or name == "dropout_")
        # In place, a comparison keeps its operand's dtype. Otherwise it gives booleans.
        gives_booleans = name[:-1] in formulas.COMPARISONS or name.startswith("logical")
        if is_known and is_tensor(target) and not gives_booleans:
            assert isinstance(target, fx.Node)
            sharers = aliases.get(storage(target), [])
            same = [x for x in sharers if example(x) is example(target)]
            if _may_copy(node, sharers, same, effects):
                _make_functional(node, name[:-1], same, effects)
        aliases.setdefault(storage(node), []).append(node)


def _may_copy(node: fx.Node, sharers: list[fx.Node], same: list[fx.Node], effects: Effects) -> bool:
    """Whether an operation in place could give a new tensor without changing any other result.

    ``sharers`` are the earlier nodes that share its target's memory. Those in ``same`` are that
    very tensor, so their later users can be given the new one. The other views must have no later
    user.
    """
    value, position = example(node), effects.positions[node]
    operands = [example(x) for x in node.all_input_nodes if is_tensor(x)]
    keeps_dtype = all(torch.result_type(value, x) == value.dtype for x in operands)
    # Autocast widens some operations, but never their in-place forms.
    is_half = value.is_floating_point() and value.element_size() < 4
    return (
        bool(sharers)
        and keeps_dtype
        and not is_half
        and all(name_of(x) and effects.modes[x] == effects.modes[node] for x in sharers)
        # An element of a tuple may be a view of a tensor that is not among the sharers.
        and all(is_tensor(x.args[0]) for x in sharers if name_of(x) == "getitem")
        and all(
            effects.positions[user] <= position and isinstance(example(user), _NOT_CONTAINERS)
            for x in sharers
            if x not in same
            for user in x.users
        )
    )


_NOT_CONTAINERS = torch.Tensor, int, torch.SymInt


def _make_functional(node: fx.Node, name: str, same: list[fx.Node], effects: Effects) -> None:
    if "inplace" in node.kwargs:
        node.kwargs = {**node.kwargs, "inplace": False}
    elif node.target in _OPERATORS:
        node.target = _OPERATORS[node.target]
    elif hasattr(torch.Tensor, name):
        node.op, node.target = "call_method", name
    elif hasattr(torch.nn.functional, name) and name != "dropout":
        node.target = getattr(torch.nn.functional, name)
    else:
        return
    for old in same:
        old.replace_all_uses_with(node, lambda x: effects.positions[x] > effects.positions[node])


def _dropout(input: Any, p: Any = 0.5, training: Any = True, inplace: Any = False) -> Any:
    return input, p, training


def _separate_dropout_masks(graph: fx.Graph) -> None:
    """Turns dropout into a product, whose mask is drawn once, by the same random numbers."""
    lengths, effects = _Lengths(graph), Effects(graph)
    edge_work = _before_scatters(graph)
    for node in list(graph.nodes):
        lengths.record(node)
        if node.target is not torch.nn.functional.dropout or node not in edge_work:
            continue
        x, chance, is_training = _dropout(*node.args, **node.kwargs)
        if not effects.is_stable(node) or not example(x).is_contiguous():
            continue
        with graph.inserting_before(node):
            if is_training is False or chance == 0:
                _replace(node, x)
                continue
            options = {"dtype": example(x).dtype, "device": example(x).device}
            ones = insert(graph, torch.ones, lengths.shape(x), **options)
            mask = insert(graph, torch.nn.functional.dropout, ones, chance, is_training)
            mask.meta["is_dropout_mask"] = True
            _replace(node, insert(graph, operator.mul, x, mask))


def _before_scatters(graph: fx.Graph) -> set[fx.Node]:
    """The nodes that lead to the rows of a scatter, and have as many rows as those."""
    found: set[fx.Node] = set()
    for node in reversed(graph.nodes):
        if name_of(node) in SCATTERS:
            found.update(x for x in node.all_input_nodes[1:] if is_tensor(x) and example(x).dim())
        elif node in found:
            rows = example(node).shape[0]
            operands = (x for x in node.all_input_nodes if is_tensor(x) and example(x).dim())
            found.update(x for x in operands if are_equal(example(x).shape[0], rows))
    return found


def equal_nodes(graph: fx.Graph) -> dict[fx.Node, fx.Node]:
    """Maps each node to the first one that certainly has the same value."""
    effects, firsts, found = Effects(graph), dict[Any, fx.Node](), dict[fx.Node, fx.Node]()
    for node in graph.nodes:
        found[node] = node
        if is_pure(node) and effects.is_stable(node):
            operands = fx.map_arg((node.args, node.kwargs), found.__getitem__)
            key = node.target, repr(operands), effects.modes[node]
            found[node] = firsts.setdefault(key, node)
    return found
