"""Represents groups of rows as tensors, because operators cannot take a ``Segments``.

The ``Segments`` object for a set of groups is called its plan. Plans are cached, so the backward
pass does not group the rows again.
"""

from __future__ import annotations

import math
import weakref
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

import raddle as rd
from raddle._raddle import _install_torch_hook
from raddle.torch._memory import as_array, copy_to_tensor, move_to_tensor
from raddle.torch._registration import hidden_from_dynamo, operator, without_derivative
from raddle.torch._streams import check_can_wait


class Groups(NamedTuple):
    # Zero, then the running total of the groups' lengths.
    offsets: Tensor
    # The group of each row, or None if the groups are consecutive.
    ids: Tensor | None


class UnplannedGroups(NamedTuple):
    """Groups for ``sum_by_ids``, which needs no plan."""

    ids: Tensor
    # The number of groups, encoded by `count_as_shape`.
    count_shape: Tensor | None


# Maps each `offsets` tensor that this module made to its plan. Users never get these tensors, so
# a cached plan cannot go stale. A copied tensor, as in a saved graph, is planned again.
_PLANS = WeakIdKeyDictionary()
_GROUPS_OF_SEGMENTS: weakref.WeakKeyDictionary[rd.Segments, Groups] = weakref.WeakKeyDictionary()


def plan_of(offsets: Tensor, ids: Tensor | None) -> rd.Segments:
    """Returns the cached plan for the fields of a ``Groups``, or builds a new plan."""
    plan: rd.Segments | None = _PLANS.get(offsets)
    if plan is not None:
        return plan
    if ids is None:
        return rd.Segments.from_offsets(as_array(offsets))
    return rd.Segments.from_ids(as_array(ids), len(offsets) - 1)


def offsets_of(plan: rd.Segments) -> Tensor:
    """Returns a new tensor of the plan's offsets, and caches the plan for it."""
    offsets = copy_to_tensor(plan.offsets)
    _PLANS[offsets] = plan
    return offsets


def _planned_offsets(offsets: Tensor) -> Tensor:
    """Caches a plan for ``offsets``, which must be a new tensor, and returns ``offsets``."""
    _PLANS[offsets] = rd.Segments.from_offsets(as_array(offsets))
    return offsets


@hidden_from_dynamo
def _groups_of(segments: rd.Segments, twin: rd.Segments, is_consecutive: bool) -> Groups:
    """Computes ``segments._torch_groups``.

    ``twin`` is a second object with the same plan. The cache holds ``twin``, because holding
    ``segments`` would keep the weak key of ``_GROUPS_OF_SEGMENTS`` alive for ever.
    """

    def constant(array: rd.Array) -> Tensor:
        device = array.device if str(array.device).startswith("cuda") else "cpu"
        return move_to_tensor(rd.array(array, device=device))

    groups = _GROUPS_OF_SEGMENTS.get(segments)
    if groups is None:
        check_can_wait("the first use of a Segments", on_cuda=True)
        # Autograd cannot save inference tensors, and a later call may need to save these.
        with torch.inference_mode(False):
            ids = None if is_consecutive else constant(segments.ids)
            groups = Groups(constant(segments.offsets), ids)
        # A fake kernel sees only shapes, so it cannot read the number of rows from the offsets.
        groups.offsets.total_rows = int(segments.offsets[-1])
        _PLANS[groups.offsets], _GROUPS_OF_SEGMENTS[segments] = twin, groups
    return groups


_install_torch_hook(_groups_of)


def count_as_shape(count: int | None, like: Tensor) -> Tensor | None:
    """Encodes ``count`` as a tensor of shape ``(count, 0)``, for passing to an operator.

    ``torch.jit.trace`` records how a shape was computed, but would freeze an integer argument.
    """
    if count is None:
        return None
    if not torch.jit.is_tracing() and count < 0:
        raise ValueError(f"there cannot be {count} groups")
    return torch.empty((count, 0), device=like.device)


def check_integers(name: str, numbers: Tensor) -> None:
    if numbers.is_floating_point() or numbers.is_complex() or numbers.dtype == torch.bool:
        raise TypeError(f"{name} must be integers, not {numbers.dtype}")


def _check_range(name: str, numbers: Tensor, most: int) -> None:
    for number in map(int, numbers.aminmax() if numbers.numel() else ()):
        if not 0 <= number <= most:
            raise ValueError(f"{name} holds {number}, which is outside 0 to {most}")


def fake_count(ids: Tensor, groups: Tensor | None, extra: int = 0) -> Any:
    """Returns the number of groups plus ``extra``, for a fake kernel.

    The caller cannot add ``extra`` itself: PyTorch needs a data-dependent size to be a single
    symbol, not a sum.
    """
    if groups is not None:
        return groups.shape[0] + extra
    if type(ids) is Tensor and ids.is_meta:
        raise ValueError("meta ids have no values to count the groups by; pass count or dim_size")
    return torch.library.get_ctx().new_dynamic_size(min=extra)


def _fake_plan_ids(ids: Tensor, groups: Tensor | None) -> Tensor:
    if ids.dim() != 1:
        raise ValueError(f"ids must be 1-d, not of shape {tuple(ids.shape)}")
    return ids.new_empty(fake_count(ids, groups, 1), dtype=torch.int64)


@without_derivative
@operator(_fake_plan_ids)
def plan_ids(ids: Tensor, groups: Tensor | None) -> Tensor:
    """Groups the rows by ``ids``, caches the plan, and returns the groups' offsets.

    ``groups`` is the number of groups, encoded by ``count_as_shape``.
    """
    plan = rd.Segments.from_ids(as_array(ids), None if groups is None else len(groups))
    return offsets_of(plan)


def by_ids(ids: Tensor, count: int | None, requires_grad: bool = False) -> Groups:
    """Groups the rows by ``ids``. ``requires_grad`` says whether an operand needs a gradient."""
    return Groups(plan_ids(ids, count_as_shape(count, ids)), _to_save(ids, requires_grad))


def unplanned(ids: Tensor, count: int | None, requires_grad: bool = False) -> UnplannedGroups:
    """Works like ``by_ids``, but makes no plan."""
    return UnplannedGroups(_to_save(ids, requires_grad), count_as_shape(count, ids))


def _to_save(ids: Tensor, requires_grad: bool) -> Tensor:
    """Copies ``ids`` if autograd will save them, so that the user may overwrite ``ids`` before the
    backward pass."""
    # A trace must be the same with and without autograd.
    is_saved = torch.jit.is_tracing() or (torch.is_grad_enabled() and requires_grad)
    return ids.clone() if is_saved else ids


def _fake_line_ids(index: Tensor, groups: Tensor | None) -> tuple[Tensor, Tensor]:
    ids = index.new_empty(index.numel(), dtype=torch.int64)
    return ids, index.new_empty((fake_count(index, groups), 0))


@without_derivative
@operator(_fake_line_ids)
def line_ids(index: Tensor, groups: Tensor | None) -> tuple[Tensor, Tensor]:
    """Flattens an n-d ``index`` to one vector of ids, in which each line has its own groups.

    A line is a 1-d slice along the first axis. ``groups`` and the second result are the number of
    groups in a line, encoded by ``count_as_shape``.
    """
    check_can_wait("index", index.is_cuda)
    if groups is not None:
        count = len(groups)
    else:
        count = max(int(index.max()) + 1, 0) if index.numel() else 0
    _check_range("index", index, count - 1)
    lines = torch.arange(math.prod(index.shape[1:]), device=index.device)
    ids = lines.add(index.flatten(1).long(), alpha=len(lines))
    return ids.contiguous().flatten(), index.new_empty((count, 0))


def _fake_last_offset(indptr: Tensor) -> Tensor:
    if type(indptr) is Tensor and indptr.is_meta:
        raise ValueError("a meta indptr has no values to count the rows by; pass out")
    return indptr.new_empty((torch.library.get_ctx().new_dynamic_size(), 0))


@without_derivative
@operator(_fake_last_offset)
def last_offset(indptr: Tensor) -> Tensor:
    """Returns the greatest offset that ends a line of ``indptr``, encoded by ``count_as_shape``."""
    check_can_wait("indptr", indptr.is_cuda)
    return indptr.new_empty((max(int(indptr[..., -1].max()), 0) if indptr.numel() else 0, 0))


def _fake_plan_lines(indptr: Tensor, rows: Tensor) -> Tensor:
    size = math.prod(indptr.shape[:-1]) * (indptr.shape[-1] + 1) + 1
    return indptr.new_empty(size, dtype=torch.int64)


@without_derivative
@operator(_fake_plan_lines)
def plan_lines(indptr: Tensor, rows: Tensor) -> Tensor:
    """Flattens an n-d ``indptr`` to one vector of offsets, and caches the plan.

    Each line (1-d slice along the last axis) of ``indptr`` divides ``len(rows)`` rows. Each line
    gets two extra groups, for the rows before its first offset and after its last.
    """
    check_can_wait("indptr", indptr.is_cuda)
    lines, length = math.prod(indptr.shape[:-1]), len(rows)
    _check_range("indptr", indptr, length)
    indptr = indptr.long().reshape(lines, indptr.shape[-1])
    if (indptr.diff() < 0).any():
        raise ValueError("indptr falls along its last dimension")
    starts = torch.nn.functional.pad(indptr, (1, 0))
    starts += torch.arange(lines, device=starts.device)[:, None] * length
    return _planned_offsets(torch.cat([starts.flatten(), starts.new_full((1,), lines * length)]))


def _fake_plan_bags(
    input: Tensor, offsets: Tensor | None, weights: Tensor | None, include_last_offset: bool
) -> Tensor:
    if input.dim() != (2 if offsets is None else 1):
        raise ValueError(
            f"embedding_bag: input has {input.dim()} dimensions,"
            " but needs 1 with offsets and 2 without"
        )
    if weights is not None and weights.shape != input.shape:
        raise ValueError(
            f"embedding_bag: per_sample_weights has shape {tuple(weights.shape)},"
            f" but input has {tuple(input.shape)}"
        )
    # If any operand is on the meta device, only this fake kernel runs, so the result must be meta.
    device = "meta" if input.is_meta or (weights is not None and weights.is_meta) else None
    if offsets is None:
        return input.new_empty(input.shape[0] + 1, dtype=torch.int64, device=device)
    if offsets.dim() != 1:
        raise ValueError(f"embedding_bag: offsets must be 1-d, not of shape {tuple(offsets.shape)}")
    check_integers("embedding_bag: offsets", offsets)
    size = offsets.shape[0] if include_last_offset else offsets.shape[0] + 1
    return offsets.new_empty(size, dtype=torch.int64, device=device)


@without_derivative
@operator(_fake_plan_bags)
def plan_bags(
    input: Tensor, offsets: Tensor | None, weights: Tensor | None, include_last_offset: bool
) -> Tensor:
    """Checks the operands of ``embedding_bag``, and returns the offsets of the bags."""
    result = _fake_plan_bags(input, offsets, weights, include_last_offset)
    check_can_wait("embedding_bag", input.is_cuda or result.is_cuda)
    if input.numel() and input.is_signed() and (least := int(input.min())) < 0:
        raise IndexError(f"embedding_bag: input holds {least}, but an id is at least 0")
    if offsets is None:
        torch.arange(len(result), out=result).mul_(input.shape[1])
    else:
        result.fill_(len(input))[: len(offsets)] = offsets
    return _planned_offsets(result)
