"""The function that ``torch.compile(model, backend="raddle")`` calls with each graph."""

from __future__ import annotations

from typing import Any

import torch
import torch._dynamo
from torch import fx

from raddle._raddle import KernelError
from raddle.torch._backend import fusion, normalization, products, structure
from raddle.torch._backend.graphs import Effects, example, location, name_of
from raddle.torch._backend.indexing import SCATTERS, UnfusableError
from raddle.torch._backend.regions import Region

# Without this, Dynamo ends a graph wherever a mask selects edges, as it does to remove self-loops.
# The setting is global, so only a program that asks for this back end imports this module.
torch._dynamo.config.capture_dynamic_output_shape_ops = True

# After one of these, the example values of earlier nodes describe the changed tensor.
_CHANGE_METADATA = {"unsqueeze_", "squeeze_", "t_", "transpose_", "swapaxes_", "swapdims_"}
_CHANGE_METADATA |= {"resize_", "resize_as_", "set_", "as_strided_", "detach_"}


def compile_graph(
    module: fx.GraphModule, _examples: Any, *, options: dict[str, Any] | None = None, **others: Any
) -> Any:
    options = {**(options or {}), **others}
    dense = options.pop("dense", "eager")
    if options or dense not in ("eager", "inductor"):
        raise ValueError(
            'backend="raddle": the only option is "dense", which is "eager" or "inductor",'
            f" but the options are {options or {'dense': dense}}"
        )
    result = rewritten(module, [])
    if dense == "eager":
        return result.forward
    for node in result.graph.nodes:
        if node.op == "call_function" and type(node.target).__module__.startswith("raddle"):
            node.target = torch.compiler.disable(node.target.__call__)
    result.recompile()
    return torch.compile(result, backend="inductor")


def rewritten(module: fx.GraphModule, notes: list[str]) -> fx.GraphModule:
    """Returns the module with its edge work fused, and appends to ``notes`` what was done."""
    if not any(name_of(node).removesuffix("_") in SCATTERS for node in module.graph.nodes):
        return module
    for node in module.graph.nodes:
        if name_of(node) in _CHANGE_METADATA or _is_transformed(example(node)):
            what = (
                "changes a tensor's shape or history"
                if name_of(node) in _CHANGE_METADATA
                else "runs under torch.func"
            )
            notes.append(f"Nothing is fused, because {location(node)} {what}.")
            return module
    try:
        return _with_fused_regions(module, notes)
    # The graph is valid as it stands, so it must still run if it has an unexpected spelling.
    except Exception as error:  # noqa: BLE001
        notes[:] = [f"Nothing is fused, because the rewriting failed with {error!r}."]
        return module


def _is_transformed(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and torch._C._functorch.is_functorch_wrapped_tensor(
        value
    )


def _with_fused_regions(module: fx.GraphModule, notes: list[str]) -> fx.GraphModule:
    graph = fx.Graph()
    graph.output(graph.graph_copy(module.graph, {}))
    normalization.normalize(graph)
    products.multiply_before_gathers(graph)
    normalization.remove_dead_code(graph)
    found: list[list[str]] = []
    is_changed = False
    for sink in reversed(list(graph.nodes)):
        if name_of(sink).removesuffix("_") in SCATTERS and not sink._erased:
            found.append([])
            is_changed |= _fuse(sink, found[-1])
    notes += [line for lines in reversed(found) for line in lines]
    if not is_changed:
        return module
    if structure.cache_structure(graph):
        notes.append("The plans, and all else that derives from the indices, are cached.")
    return fx.GraphModule(module, graph)


def _fuse(sink: fx.Node, notes: list[str]) -> bool:
    graph, place = sink.graph, location(sink)
    cached = structure.find_structure(graph)
    try:
        if sink in cached:
            raise UnfusableError("it derives from the indices alone")
        if name_of(sink).endswith("_"):
            raise UnfusableError("it changes a tensor that is an input, or that has other views")
        region = Region(sink, Effects(graph), normalization.equal_nodes(graph), cached)
        fusion.fuse(region, cached)
    except (UnfusableError, KernelError) as reason:
        notes.append(f"Not fused: {place}, because {reason}.")
        return False
    names = dict.fromkeys(name_of(node) for node in graph.nodes if node in region.absorbed)
    notes.append(f"Fused: {place}, with {', '.join(names)}.")
    notes += [f"  It reads {location(x)}, because {why}." for x, why in region.boundary.items()]
    normalization.remove_dead_code(graph)
    return True
