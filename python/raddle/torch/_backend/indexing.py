"""Recognizes gathers and scatters of whole rows, however they are spelled."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import fx

from raddle.torch._backend.graphs import Effects, are_equal, example, is_tensor, name_of

_BROADCASTS = {"view", "reshape", "unsqueeze", "expand", "expand_as", "contiguous", "repeat"}
_BROADCASTS |= {"broadcast_to", "getitem", "long"}
_REDUCTIONS = {"sum", "prod", "mean", "amax", "amin"}


class UnfusableError(Exception):
    """The message says why, and completes a sentence that starts with "because"."""


class Gather(NamedTuple):
    table: fx.Node
    index: fx.Node
    # Whether a negative index counts from the end. Otherwise it is an error.
    wraps: bool = False


class Scatter(NamedTuple):
    start: fx.Node
    index: fx.Node
    rows: fx.Node
    reduction: str = "sum"
    includes_start: bool = True
    wraps: bool = False


def _is_index(x: Any) -> bool:
    return is_tensor(x) and example(x).dtype in (torch.int32, torch.int64)


def _vector(index: Any, effects: Effects) -> fx.Node:
    """Finds the vector that an index repeats along its other axes. It may have axes of length 1."""
    while _repeats_its_operand(index) and effects.is_stable(index):
        index = index.args[0]
    shape = example(index).shape if _is_index(index) else ()
    if not shape or not all(are_equal(length, 1) for length in shape[1:]):
        raise UnfusableError("its index is not one vector that is repeated along the other axes")
    assert isinstance(index, fx.Node)
    return index


def _repeats_its_operand(node: Any) -> bool:
    is_broadcast = _is_index(node) and name_of(node) in _BROADCASTS
    if not (is_broadcast and node.args and _is_index(node.args[0])):
        return False
    new, old, name = example(node).shape, example(node.args[0]).shape, name_of(node)
    if not (new and old and are_equal(new[0], old[0])):
        return False
    if name == "getitem":
        key = node.args[1] if isinstance(node.args[1], tuple) else (node.args[1],)
        return key[0] is not None and all(x is None or x is ... or x == slice(None) for x in key)
    # Broadcasting aligns the last axes, so it keeps the first only if it adds none.
    return len(new) == len(old) or name in ("view", "reshape", "unsqueeze")


def _first_axis(dim: Any, x: fx.Node) -> None:
    if not is_tensor(x) or not example(x).dim():
        raise UnfusableError("its operand is not a dense tensor with rows")
    if not isinstance(dim, int) or dim % example(x).dim():
        raise UnfusableError(f"it works along axis {dim}, and not along the first")


def _same_lengths(a: Any, b: Any) -> None:
    if len(a) != len(b) or not all(map(are_equal, a, b)):
        raise UnfusableError("its operands cover different parts of the rows")


def _index_select(input: Any, dim: Any, index: Any) -> Gather:
    _first_axis(dim, input)
    return Gather(input, _plain_vector(index))


def _plain_vector(index: Any) -> fx.Node:
    if not _is_index(index) or example(index).dim() != 1:
        raise UnfusableError("its index is not a vector of integers")
    assert isinstance(index, fx.Node)
    return index


def _getitem(input: Any, key: Any) -> Gather:
    index, *others = key if isinstance(key, tuple) and key else (key,)
    if not all(x is ... or (isinstance(x, slice) and x == slice(None)) for x in others):
        raise UnfusableError("it indexes several axes")
    return _index_select(input, 0, index)._replace(wraps=True)


def _gather(input: Any, dim: Any, index: Any) -> Gather:
    _first_axis(dim, input)
    _same_lengths(example(index).shape[1:], example(input).shape[1:])
    return Gather(input, index)


def _embedding(
    input: Any,
    weight: Any,
    padding_idx: Any = None,
    max_norm: Any = None,
    norm_type: Any = 2.0,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Gather:
    if padding_idx is not None or max_norm is not None or scale_grad_by_freq or sparse:
        raise UnfusableError("it has options that change its gradient")
    return _index_select(weight, 0, input)


def _index_reduce(
    input: Any, dim: Any, index: Any, source: Any, reduce: str, *, include_self: bool = True
) -> Scatter:
    _first_axis(dim, input)
    return _checked(Scatter(input, _plain_vector(index), source, reduce, include_self))


def _scatter_reduce(
    input: Any, dim: Any, index: Any, src: Any, reduce: str, *, include_self: bool = True
) -> Scatter:
    _first_axis(dim, input)
    _same_lengths(example(index).shape, example(src).shape)
    return _checked(Scatter(input, index, src, reduce, include_self))


def _index_put(input: Any, indices: Any, values: Any, accumulate: bool = False) -> Scatter:
    if not accumulate or len(indices) != 1:
        raise UnfusableError("it does not accumulate along the first axis alone")
    scatter = _index_reduce(input, 0, indices[0], values, "sum")
    _same_lengths(example(scatter.index).shape[:1], example(values).shape[:1])
    return scatter._replace(wraps=True)


def _checked(scatter: Scatter) -> Scatter:
    start, rows = example(scatter.start), example(scatter.rows)
    if not is_tensor(scatter.rows) or not rows.dim() or scatter.reduction not in _REDUCTIONS:
        raise UnfusableError("it does not reduce the rows of a tensor")
    _same_lengths(start.shape[1:], rows.shape[1:])
    if not rows.is_floating_point() or start.dtype != rows.dtype:
        raise UnfusableError(f"it adds {rows.dtype} into {start.dtype}, and not floats of one type")
    return scatter


_GATHERS: dict[str, Callable[..., Gather]] = {
    "index_select": _index_select,
    "getitem": _getitem,
    "gather": _gather,
    "embedding": _embedding,
}
SCATTERS: dict[str, Callable[..., Scatter]] = {
    "index_add": lambda input, dim, index, source: _index_reduce(input, dim, index, source, "sum"),
    "scatter_add": lambda input, dim, index, src: _scatter_reduce(input, dim, index, src, "sum"),
    "index_reduce": _index_reduce,
    "scatter_reduce": _scatter_reduce,
    "index_put": _index_put,
}


def as_gather(node: fx.Node, effects: Effects) -> Gather | None:
    if name_of(node) not in _GATHERS or not is_tensor(node):
        return None
    try:
        gather = _GATHERS[name_of(node)](*node.args, **node.kwargs)
        return gather._replace(index=_vector(gather.index, effects))
    except (UnfusableError, TypeError):
        return None


def as_scatter(node: fx.Node, effects: Effects) -> Scatter:
    """``node`` must have one of the names in ``SCATTERS``."""
    try:
        scatter = SCATTERS[name_of(node)](*node.args, **node.kwargs)
    except TypeError:
        raise UnfusableError(f"it has the arguments {node.kwargs or node.args}") from None
    return scatter._replace(index=_vector(scatter.index, effects))
