"""Choosing elements by conditions or by the number of an alternative."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from raddle._api.broadcasting import broadcast_arrays, on_one_device
from raddle._api.placement import device_of
from raddle._everyday.shapes.dimensions import with_rank
from raddle._everyday.shapes.operands import Mode, as_indices, confine, operand, promoted
from raddle._everyday.shapes.writing import copyto, write_where
from raddle._raddle import Array, broadcast_shapes, flatnonzero, stack, take, take_along_axis

if TYPE_CHECKING:
    from raddle._api.argument_types import ArrayLike


def compress(
    condition: ArrayLike, a: ArrayLike, axis: int | None = None, out: ArrayLike | None = None
) -> Array:
    """The slices along ``axis`` where a vector is true. The vector may be shorter than the axis."""
    mask, x = on_one_device([condition, a])
    if mask.ndim != 1:
        raise ValueError(f"compress: the condition must be 1-d, not {mask.ndim}-d")
    if out is None and (axis is None or (axis == 0 and x.ndim == 1)) and len(mask) == x.size:
        return x.ravel()[mask.astype(bool, copy=False)]
    return take(x, flatnonzero(mask), axis, out)


def extract(condition: ArrayLike, arr: ArrayLike) -> Array:
    """The elements of ``arr`` where ``condition`` is true, with both flattened."""
    mask, x = on_one_device([condition, arr])
    return compress(mask.ravel(), x)


def select(
    condlist: Sequence[ArrayLike], choicelist: Sequence[ArrayLike], default: ArrayLike = 0
) -> Array:
    """For each element, the choice of the first condition that is true, or else ``default``."""
    if len(condlist) != len(choicelist) or len(condlist) == 0:
        raise ValueError(
            f"select: there are {len(condlist)} conditions and {len(choicelist)} choices, but it "
            "takes the same number of each, and at least one"
        )
    device = device_of(*condlist, *choicelist, default)
    masks = [operand(mask, device) for mask in condlist]
    *choices, rest = promoted([*choicelist, default], device, wraps=True)
    for nth, mask in enumerate(masks):
        if mask.dtype != bool:
            raise TypeError(f"select: condition {nth} must have the dtype bool, not {mask.dtype}")
    lengths = broadcast_shapes(*(x.shape for x in (*masks, *choices, rest)))
    result = rest.broadcast_to(lengths).copy()
    for mask, choice in zip(masks[::-1], choices[::-1], strict=True):
        write_where(result, mask, choice)
    return result


def choose(a: ArrayLike, choices: Any, out: Any = None, mode: Mode = "raise") -> Array:
    """For each element of ``a``, the element of the choice with that number. All broadcast."""
    if len(choices) == 0:
        raise ValueError("choose: there must be at least one choice")
    is_table = hasattr(choices, "dtype")
    device = device_of(a, *([choices] if is_table else choices), out)
    numbers = confine("choose", as_indices("choose", a, device), len(choices), mode)
    if is_table:
        table = operand(choices, device)
    else:
        table = stack(broadcast_arrays(*promoted(list(choices), device, wraps=True)))
    if table.ndim == 1:
        result = take(table, numbers)
    else:
        rank = len(broadcast_shapes(numbers.shape, table.shape[1:])) + 1
        table = table.expand_dims(range(1, 1 + rank - table.ndim))
        result = take_along_axis(table, with_rank(numbers, rank), 0)[0]
    if out is None:
        return result
    if getattr(out, "shape", None) != result.shape:
        raise TypeError(f"choose: out must be an array of the shape {result.shape}")
    copyto(out, result, "unsafe")
    return out  # type: ignore[no-any-return]
