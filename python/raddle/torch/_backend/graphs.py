"""Names a node's operation, and finds what aliases and changes each tensor of Dynamo's graph."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import fx
from torch._subclasses import FakeTensor
from torch.fx.experimental.symbolic_shapes import statically_known_true

# The functions of these modules change only what their names and arguments say they change.
_KNOWN_MODULES = {"torch", "torch.functional", "torch.nn.functional", "_operator", "math"}
_KNOWN_MODULES |= {"torch._C._nn", "torch._C._linalg", "torch._C._special", "builtins"}
# These functions change an argument, although their names do not say so.
_CHANGING = {"batch_norm", "instance_norm", "embedding_bag", "setitem", "delitem", "backward"}
_ALIASES = {"truediv": "div", "true_divide": "div", "divide": "div", "multiply": "mul"}
_ALIASES |= {"subtract": "sub", "negative": "neg", "clip": "clamp", "absolute": "abs"}
_ALIASES |= {"concat": "cat", "concatenate": "cat", "special_expit": "sigmoid", "mm": "matmul"}
_IN_PLACE_OPERATORS = {"iadd": "add_", "isub": "sub_", "imul": "mul_", "itruediv": "div_"}
_IN_PLACE_OPERATORS |= {"ipow": "pow_", "iand": "and_", "ior": "or_", "ixor": "xor_"}
_IN_PLACE_OPERATORS |= {f"i{name}": f"{name}_" for name in ("floordiv", "mod", "lshift", "rshift")}
_LOGICAL_OPERATORS = {"and_": "bitwise_and", "or_": "bitwise_or", "invert": "bitwise_not"}


def name_of(node: Any) -> str:
    """The operation's name, which is the same for a function, a method and an operator.

    It ends in an underscore if the operation is in place, and is empty for an unknown function.
    """
    if not isinstance(node, fx.Node) or node.op not in ("call_function", "call_method"):
        return ""
    target = node.target
    if isinstance(target, torch._ops.OpOverload):
        is_about_sizes = target._opname in ("sym_size", "_assert_scalar")
        return target._opname if is_about_sizes else ""
    if not isinstance(target, str):
        module = getattr(target, "__module__", None)
        is_method = getattr(target, "__objclass__", None) is torch._C.TensorBase
        if not (is_method or module in _KNOWN_MODULES):
            return ""
        target = getattr(target, "__name__", "")
    name = _LOGICAL_OPERATORS.get(target) or _IN_PLACE_OPERATORS.get(target, target)
    return _ALIASES.get(name, name) + "_" * bool(node.kwargs.get("inplace"))


def example(x: Any) -> Any:
    """The fake tensor or the symbolic number that stands for a node's value."""
    return x.meta.get("example_value") if isinstance(x, fx.Node) else x


def is_tensor(x: Any) -> bool:
    """Whether this is a dense tensor, and not of a subclass, which may redefine any operation."""
    value = example(x)
    return type(value) is FakeTensor and value.layout is torch.strided and not value.is_nested


def are_equal(a: Any, b: Any) -> bool:
    """Whether two lengths are equal for every input that the graph accepts."""
    return bool(statically_known_true(a == b))


def storage(node: fx.Node) -> int | None:
    return example(node).untyped_storage()._cdata if is_tensor(node) else None


def insert(graph: fx.Graph, target: Callable[..., Any] | str, *args: Any, **kwargs: Any) -> fx.Node:
    """Adds a call at the graph's insertion point, and finds its example by running it."""
    add = graph.call_method if isinstance(target, str) else graph.call_function
    node = add(target, args, kwargs)
    values, keywords = fx.map_arg((args, kwargs), example)
    if isinstance(target, str):
        target, values = getattr(values[0], target), values[1:]
    examples = (example(x) for x in graph.find_nodes(op="placeholder"))
    with next(x.fake_mode for x in examples if hasattr(x, "fake_mode")), torch.no_grad():
        node.meta["example_value"] = target(*values, **keywords)
    return node


def changed_by(node: fx.Node) -> list[fx.Node]:
    """The tensors that a node may write to."""
    name = name_of(node)
    if node.op in ("placeholder", "get_attr", "output"):
        return []
    if isinstance(node.target, torch._ops.OpOverload):
        return node.all_input_nodes if node.target._schema.is_mutable else []
    if isinstance(node.target, torch._ops.OpOverloadPacket):
        overloads = (getattr(node.target, own) for own in node.target.overloads())
        return node.all_input_nodes if any(x._schema.is_mutable for x in overloads) else []
    renormalizes = name == "embedding" and any(
        isinstance(x, float) for x in (*node.args[3:4], node.kwargs.get("max_norm"))
    )
    if name in ("batch_norm", "instance_norm"):
        return [x for x in node.all_input_nodes if x is not next(iter(node.args), None)]
    if not name or name in _CHANGING or renormalizes or node.kwargs.get("out") is not None:
        return [] if getattr(node.target, "is_pure", False) else node.all_input_nodes
    # An activation may get `inplace` by position, and then returns its operand.
    has_flag = node.op == "call_function" and any(x is True for x in node.args)
    returns_operand = has_flag and example(node) is example(node.args[0])
    is_in_place = (name.endswith("_") and not name.endswith("__")) or name.startswith("__i")
    return node.all_input_nodes[:1] if is_in_place or returns_operand else []


def switches_mode(node: fx.Node) -> bool:
    """Whether a node may turn autograd or autocast on or off. Such nodes take no tensors."""
    is_call = node.op == "call_function" and not name_of(node) and not is_tensor(node)
    is_operator = isinstance(node.target, torch._ops.OpOverload)
    return is_call and not is_operator and not any(map(is_tensor, node.all_input_nodes))


class Effects:
    """What the graph does besides computing values, as it was when this object was made."""

    def __init__(self, graph: fx.Graph) -> None:
        self.positions = {node: nth for nth, node in enumerate(graph.nodes)}
        # Nodes with the same number run under the same modes of autograd and autocast.
        self.modes: dict[fx.Node, int] = {}
        self._last_changes: dict[int | None, int] = {}
        mode = 0
        for node, position in self.positions.items():
            self.modes[node] = mode = mode + switches_mode(node)
            self._last_changes |= {storage(x): position for x in changed_by(node) if is_tensor(x)}

    def changes_from(self, x: fx.Node, start: fx.Node) -> bool:
        """Whether ``start`` or a later node may write to the tensor ``x``."""
        return self._last_changes.get(storage(x), -1) >= self.positions[start]

    def has_stable_operands(self, node: fx.Node) -> bool:
        """Whether the node would give the same value if it ran later."""
        return not any(self.changes_from(x, node) for x in node.all_input_nodes)

    def is_stable(self, node: fx.Node) -> bool:
        """Whether, besides, its users all see that value."""
        return self.has_stable_operands(node) and not self.changes_from(node, node)


def location(node: fx.Node) -> str:
    """The node's name, and the last line of its stack."""
    lines = [line.strip() for line in (node.meta.get("stack_trace") or "").splitlines()]
    places = [line for line in lines if line.startswith("File ")]
    return f"{node.name} ({places[-1]})" if places else node.name
